//! The search within one unit's preprocessed text.

use std::fmt::Write as _;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use super::marks::{Marks, Target};
use super::{UseKind, classify, compiler};
use crate::compile_commands::CompileCommand;
use crate::declaration::tokens::{Token, TokenKind, lex, text_at};
use slabfit_binary::normalised;

const MARK: &str = "slabfit_member_";
/// What the compiler is told that the marked text is called.
const UNIT: &str = "<unit>";

/// A line of a source file, and the index of a target.
pub(super) type Site = (Arc<Path>, u32, usize);

/// What all the units together have shown.
#[derive(Default)]
pub(super) struct Findings {
    /// What each mention of a target's name on a line is, in order. `None` is no use of it. A line
    /// can read differently in different units.
    pub(super) mentions: HashMap<Site, Vec<Vec<Option<UseKind>>>>,
    /// The files that units include, outside the system's, and whether with a target's declaration.
    pub(super) files: HashMap<Arc<Path>, bool>,
    /// For each target, whether any unit declares it.
    pub(super) is_declared: Vec<bool>,
    /// For each target, whether a member of some other type has its name.
    pub(super) has_namesake: Vec<bool>,
    /// The lines that a C unit has settled, by a hash of their place and text.
    settled: HashSet<u64>,
    real_paths: HashMap<PathBuf, Arc<Path>>,
}

pub(super) struct Searcher<'a> {
    targets: &'a [Target<'a>],
    compiles_all: bool,
    findings: Mutex<Findings>,
}

/// A stretch of preprocessed text, from a line marker to the next.
struct Stretch {
    marker: std::ops::Range<usize>,
    file: Arc<Path>,
    line: u32,
    is_system: bool,
}

/// A token that is a target's name.
struct Mention {
    token: usize,
    target: usize,
    is_declaration: bool,
    is_use: bool,
}

struct Unit<'a> {
    text: &'a str,
    stretches: Vec<Stretch>,
    /// Without directives.
    tokens: Vec<Token<'a>>,
}

impl<'a> Searcher<'a> {
    pub(super) fn new(targets: &'a [Target<'a>], compiles_all: bool) -> Self {
        let none = vec![false; targets.len()];
        let findings =
            Findings { is_declared: none.clone(), has_namesake: none, ..Findings::default() };
        Self { targets, compiles_all, findings: Mutex::new(findings) }
    }

    pub(super) fn finish(self) -> Findings {
        self.findings.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.findings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds what the unit shows to the findings. The error says why it does not compile.
    pub(super) fn search(&self, command: &CompileCommand) -> Result<(), String> {
        let failure = |cause: String| format!("{}: {cause}", command.file.display());
        let text = compiler::preprocess(command).map_err(failure)?;
        let mut unit =
            Unit { text: &text, stretches: self.stretches(&text, command), tokens: Vec::new() };
        if unit.stretches.is_empty() {
            return Err(failure("its preprocessor writes no line markers".to_owned()));
        }
        if self
            .targets
            .iter()
            .any(|target| memchr::memmem::find(text.as_bytes(), target.name.as_bytes()).is_some())
        {
            unit.tokens = lex(&text).tokens;
            unit.tokens.retain(|token| token.kind != TokenKind::Directive);
        }
        let marks = self.marks(&unit);
        let mut mentions = self.mentions(&unit, &marks);
        let is_cpp = compiler::is_cpp(command);

        // A line of a C header means the same wherever it is included, but a template does not.
        let is_open = |mention: &&Mention| {
            !mention.is_declaration && !marks[mention.target].declarators.is_empty()
        };
        let open: Vec<u64> =
            mentions.iter().filter(is_open).map(|mention| unit.line_hash(mention)).collect();
        let is_settled = open.is_empty()
            || (!is_cpp && {
                let findings = self.findings();
                open.iter().all(|line| findings.settled.contains(line))
            });
        let mut error = None;
        if self.compiles_all || !is_settled {
            error = unit.ask_compiler(command, &marks, &mut mentions).map_err(failure)?;
            for mention in
                mentions.iter_mut().filter(|mention| !mention.is_use && !mention.is_declaration)
            {
                let marks = &marks[mention.target];
                mention.is_use = !marks.declarators.is_empty()
                    && classify::is_unreported_use(&unit.tokens, mention.token, &marks.type_names);
            }
        } else {
            mentions.retain(|mention| !is_open(&mention));
        }
        // After an error the compiler may have passed over uses, so only those it saw are kept.
        mentions.retain(|mention| error.is_none() || mention.is_use || mention.is_declaration);
        self.record(&unit, &marks, &mentions);
        match error {
            Some(error) => Err(failure(error)),
            None => {
                self.findings().settled.extend(open);
                Ok(())
            }
        }
    }

    fn stretches(&self, text: &str, command: &CompileCommand) -> Vec<Stretch> {
        let starts = [0]
            .into_iter()
            .chain(memchr::memmem::find_iter(text.as_bytes(), "\n# ").map(|at| at + 1));
        let mut paths: HashMap<&str, Arc<Path>> = HashMap::default();
        let mut stretches = Vec::new();
        for start in starts {
            let marker = text[start..].lines().next().unwrap_or_default();
            let Some((line, name, flags)) = line_marker(marker) else { continue };
            let file = paths
                .entry(name)
                .or_insert_with(|| self.real_path(&command.directory.join(unescaped(name))));
            let is_system = flags.contains('3');
            stretches.push(Stretch {
                marker: start..start + marker.len(),
                file: file.clone(),
                line,
                is_system,
            });
        }
        stretches
    }

    fn real_path(&self, path: &Path) -> Arc<Path> {
        let mut findings = self.findings();
        let real = || path.canonicalize().unwrap_or_else(|_| normalised(path)).into();
        findings.real_paths.entry(path.to_owned()).or_insert_with(real).clone()
    }

    fn marks<'t>(&self, unit: &Unit<'t>) -> Vec<Marks<'t>> {
        // Targets mostly share their file, and nothing outside its stretches needs a look.
        let marks = |target: &Target<'_>| {
            let is_own = |stretch: &Stretch| target.could_be_in(&stretch.file);
            let (Some(first), Some(last)) =
                (unit.stretches.iter().position(is_own), unit.stretches.iter().rposition(is_own))
            else {
                return Marks::default();
            };
            let start_of = |stretch: usize| {
                let at =
                    unit.stretches.get(stretch).map_or(usize::MAX, |stretch| stretch.marker.start);
                unit.tokens.partition_point(|token| token.start < at)
            };
            let is_in_file = |index: usize| is_own(unit.stretch_at(unit.tokens[index].start));
            target.marks(&unit.tokens, start_of(first)..start_of(last + 1), is_in_file)
        };
        self.targets.iter().map(marks).collect()
    }

    fn mentions(&self, unit: &Unit<'_>, marks: &[Marks<'_>]) -> Vec<Mention> {
        let mut by_name: HashMap<&str, Vec<usize>> = HashMap::default();
        for (index, target) in self.targets.iter().enumerate() {
            by_name.entry(target.name).or_default().push(index);
        }
        let mut mentions = Vec::new();
        for (token, word) in unit.tokens.iter().enumerate().filter(|(_, token)| token.is_word()) {
            for &target in by_name.get(word.text).into_iter().flatten() {
                let is_declaration =
                    marks[target].declarators.iter().any(|&(name, _)| name == token);
                mentions.push(Mention { token, target, is_declaration, is_use: false });
            }
        }
        mentions
    }

    fn record(&self, unit: &Unit<'_>, marks: &[Marks<'_>], mentions: &[Mention]) {
        let mut lines: HashMap<Site, Vec<Option<UseKind>>> = HashMap::default();
        let mut namesakes = Vec::new();
        for mention in mentions {
            let (file, line) = unit.place(unit.tokens[mention.token].start);
            let dimensions = self.targets[mention.target].dimensions;
            let kind =
                mention.is_use.then(|| classify::kind(&unit.tokens, mention.token, dimensions));
            let is_selected =
                matches!(text_at(&unit.tokens, mention.token.wrapping_sub(1)), "." | "->");
            namesakes.extend((is_selected && !mention.is_use).then_some(mention.target));
            lines.entry((file.clone(), line, mention.target)).or_default().push(kind);
        }
        let mut findings = self.findings();
        for (site, kinds) in lines {
            let readings = findings.mentions.entry(site).or_default();
            if !readings.contains(&kinds) {
                readings.push(kinds);
            }
        }
        namesakes.into_iter().for_each(|target| findings.has_namesake[target] = true);
        for (is_declared, marks) in findings.is_declared.iter_mut().zip(marks) {
            *is_declared |= !marks.declarators.is_empty();
        }
        let has_declaration = marks.iter().any(|marks| !marks.declarators.is_empty());
        for stretch in unit.stretches.iter().filter(|stretch| !stretch.is_system) {
            *findings.files.entry(stretch.file.clone()).or_default() |= has_declaration;
        }
    }
}

impl Unit<'_> {
    fn stretch_at(&self, position: usize) -> &Stretch {
        let after = self.stretches.partition_point(|stretch| stretch.marker.start <= position);
        &self.stretches[after.saturating_sub(1)]
    }

    /// The source file and line of a position.
    fn place(&self, position: usize) -> (&Arc<Path>, u32) {
        let stretch = self.stretch_at(position);
        let before = self.text.get(stretch.marker.end..position).unwrap_or_default();
        let lines = memchr::memchr_iter(b'\n', before.as_bytes()).count() as u32;
        (&stretch.file, stretch.line.saturating_add(lines).saturating_sub(1))
    }

    fn line_hash(&self, mention: &Mention) -> u64 {
        let position = self.tokens[mention.token].start;
        let start = self.text[..position].rfind('\n').map_or(0, |end| end + 1);
        FixedState::default().hash_one((
            self.place(position),
            self.text[start..].lines().next(),
            mention.target,
        ))
    }

    /// Marks the mentions that the compiler calls uses. Gives its first error, if it has one.
    fn ask_compiler(
        &self,
        command: &CompileCommand,
        marks: &[Marks<'_>],
        mentions: &mut [Mention],
    ) -> Result<Option<String>, String> {
        let (text, line_starts) = self.marked(marks, mentions);
        let (compiles, diagnostics) = compiler::check(command, &text)?;
        let position_of = |diagnostic: &str| {
            let line: usize = diagnostic.strip_prefix(UNIT)?.split(':').nth(1)?.parse().ok()?;
            line_starts.get(line.checked_sub(1)?).copied()
        };
        let mut warned = HashSet::default();
        for diagnostic in diagnostics.lines().filter(|line| line.contains(": warning: ")) {
            let number = diagnostic
                .split(MARK)
                .nth(1)
                .and_then(|rest| rest.split('_').next()?.parse::<usize>().ok());
            warned.extend(position_of(diagnostic).zip(number));
        }
        for mention in mentions.iter_mut().filter(|mention| !mention.is_declaration) {
            mention.is_use = warned.contains(&(self.tokens[mention.token].start, mention.target));
        }
        let error = compiler::first_error(&diagnostics);
        Ok((!compiles).then(|| match (position_of(error), error.split_once("error: ")) {
            (Some(position), Some((_, cause))) => {
                let (file, line) = self.place(position);
                format!("{}:{line}: error: {cause}", file.display())
            }
            _ => error.to_owned(),
        }))
    }

    /// The text with the targets deprecated, and where each of its lines starts in the original.
    ///
    /// Each mention starts a line, since compilers' columns cannot be relied on. The line markers
    /// are replaced by the text's own lines, and call nothing with a mention a system header.
    fn marked(&self, marks: &[Marks<'_>], mentions: &[Mention]) -> (String, Vec<usize>) {
        let mut inserts: Vec<(usize, Option<usize>)> =
            mentions.iter().map(|mention| (self.tokens[mention.token].start, None)).collect();
        for (target, marks) in marks.iter().enumerate() {
            inserts.extend(
                marks.declarators.iter().map(|&(_, end)| (self.tokens[end].start, Some(target))),
            );
        }
        inserts.sort_unstable();
        inserts.dedup();
        let mut inserts = inserts.into_iter().peekable();
        let (mut text, mut line_starts) =
            (String::with_capacity(self.text.len() + 1024), Vec::new());
        let mut stretches = self.stretches.iter().peekable();
        let mut start = 0;
        for line in self.text.split_inclusive('\n') {
            let end = start + line.len();
            line_starts.push(start);
            if let Some(stretch) = stretches.next_if(|stretch| stretch.marker.start == start) {
                let next = stretches.peek().map_or(usize::MAX, |next| next.marker.start);
                let is_quiet =
                    stretch.is_system && inserts.peek().is_none_or(|&(at, _)| at >= next);
                let _ = writeln!(
                    text,
                    "# {} \"{UNIT}\"{}",
                    line_starts.len() + 1,
                    if is_quiet { " 3" } else { "" }
                );
            } else if line.starts_with("#pragma")
                && (line.contains("-Wdeprecated") || line.contains("-Weverything"))
            {
                text.push('\n');
            } else {
                while let Some((at, target)) = inserts.next_if(|&(at, _)| at < end) {
                    text += &self.text[start..at];
                    start = at;
                    match target {
                        Some(target) => {
                            text += &format!(" __attribute__((deprecated(\"{MARK}{target}_\")))")
                        }
                        None => {
                            text.push('\n');
                            line_starts.push(at);
                        }
                    }
                }
                text += &self.text[start..end];
            }
            start = end;
        }
        (text, line_starts)
    }
}

/// The parts of `# 12 "file.h" 1 3`.
fn line_marker(marker: &str) -> Option<(u32, &str, &str)> {
    let (line, rest) = marker.strip_prefix("# ")?.split_once(" \"")?;
    let (name, flags) = rest.rsplit_once('"')?;
    Some((line.parse().ok()?, name, flags))
}

/// gcc puts a backslash before a quote or a backslash, and clang writes other bytes in octal too.
fn unescaped(name: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), name.as_bytes());
    while let [first, after @ ..] = rest {
        let octal = after
            .get(..3)
            .and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok());
        let (byte, skipped) = match (first, octal, after.first()) {
            (b'\\', Some(byte), _) => (byte, 3),
            (b'\\', None, Some(&next)) => (next, 1),
            _ => (*first, 0),
        };
        bytes.push(byte);
        rest = &after[skipped..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
