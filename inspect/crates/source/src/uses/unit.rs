//! The search within one unit's preprocessed text.

use std::hash::BuildHasher;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use super::marks::{Marks, Target};
use super::oracle::{Mention, Oracle};
use super::{UseKind, classify, whole};
use crate::compile_commands::CompileCommand;
use crate::declaration::tokens::{Token, TokenKind, lex, text_at};
use crate::unit::{Preprocessed, RealPaths, Stretch, compiler};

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
    /// The files that declare a target.
    pub(super) declaring: HashSet<Arc<Path>>,
    /// For each target, whether any unit declares it.
    pub(super) is_declared: Vec<bool>,
    /// For each target, whether a member of some other type has its name.
    pub(super) has_namesake: Vec<bool>,
    /// The lines that a C unit has settled, by a hash of their place and text.
    settled: HashSet<u64>,
    /// The lines that copy or clear a whole object.
    pub(super) whole: HashSet<(Arc<Path>, u32, UseKind)>,
}

pub(super) struct Searcher<'a> {
    targets: &'a [Target<'a>],
    type_names: &'a [&'a str],
    compiles_all: bool,
    real_paths: RealPaths,
    findings: Mutex<Findings>,
}

pub(super) struct Unit<'a> {
    pub(super) source: Preprocessed<'a>,
    /// Without directives.
    pub(super) tokens: Vec<Token<'a>>,
}

impl<'a> Searcher<'a> {
    pub(super) fn new(
        targets: &'a [Target<'a>],
        type_names: &'a [&'a str],
        compiles_all: bool,
    ) -> Self {
        let none = vec![false; targets.len()];
        let findings =
            Findings { is_declared: none.clone(), has_namesake: none, ..Findings::default() };
        let real_paths = RealPaths::default();
        Self { targets, type_names, compiles_all, real_paths, findings: Mutex::new(findings) }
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
        let source = Preprocessed::new(&text, command, &self.real_paths);
        let mut unit = Unit { source, tokens: Vec::new() };
        if unit.source.stretches.is_empty() {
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
            let oracle = Oracle { unit: &unit, command, marks: &marks };
            error = oracle.settle(&mut mentions).map_err(failure)?;
        } else {
            mentions.retain(|mention| !is_open(&mention));
        }
        // After an error the compiler may have passed over uses, so only those it saw are kept.
        mentions.retain(|mention| error.is_none() || mention.is_use || mention.is_declaration);
        self.record(&unit, &marks, &mentions, is_cpp);
        match error {
            Some(error) => Err(failure(error)),
            None => {
                self.findings().settled.extend(open);
                Ok(())
            }
        }
    }

    fn marks(&self, unit: &Unit<'_>) -> Vec<Marks> {
        // Targets mostly share their file, and nothing outside its stretches needs a look.
        let marks = |target: &Target<'_>| {
            let is_own = |stretch: &Stretch<'_>| target.could_be_in(&stretch.file);
            let (Some(first), Some(last)) = (
                unit.source.stretches.iter().position(is_own),
                unit.source.stretches.iter().rposition(is_own),
            ) else {
                return Marks::default();
            };
            let start_of = |stretch: usize| {
                let at = unit
                    .source
                    .stretches
                    .get(stretch)
                    .map_or(usize::MAX, |stretch| stretch.marker.start);
                unit.tokens.partition_point(|token| token.start < at)
            };
            let is_in_file =
                |index: usize| is_own(unit.source.stretch_at(unit.tokens[index].start));
            target.marks(&unit.tokens, start_of(first)..start_of(last + 1), is_in_file)
        };
        self.targets.iter().map(marks).collect()
    }

    fn mentions(&self, unit: &Unit<'_>, marks: &[Marks]) -> Vec<Mention> {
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

    fn record(&self, unit: &Unit<'_>, marks: &[Marks], mentions: &[Mention], is_cpp: bool) {
        let mut lines: HashMap<Site, Vec<Option<UseKind>>> = HashMap::default();
        let mut namesakes = Vec::new();
        for mention in mentions {
            let (file, line) = unit.source.place(unit.tokens[mention.token].start);
            let dimensions = self.targets[mention.target].dimensions;
            let kind = mention.is_use.then(|| {
                match classify::kind(&unit.tokens, mention.token, dimensions) {
                    UseKind::Read if is_cpp && classify::is_lent(&unit.tokens, mention.token) => {
                        UseKind::Write
                    }
                    kind => kind,
                }
            });
            let is_selected =
                matches!(text_at(&unit.tokens, mention.token.wrapping_sub(1)), "." | "->");
            namesakes.extend((is_selected && !mention.is_use).then_some(mention.target));
            lines.entry((file.clone(), line, mention.target)).or_default().push(kind);
        }
        let has_declaration = marks.iter().any(|marks| !marks.declarators.is_empty());
        let whole = if has_declaration { whole::uses(unit, self.type_names) } else { Vec::new() };
        let mut findings = self.findings();
        findings.whole.extend(whole);
        for &(name, _) in marks.iter().flat_map(|marks| &marks.declarators) {
            findings.declaring.insert(unit.source.place(unit.tokens[name].start).0.clone());
        }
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
        for stretch in unit.source.stretches.iter().filter(|stretch| !stretch.is_system) {
            *findings.files.entry(stretch.file.clone()).or_default() |= has_declaration;
        }
    }
}

impl Unit<'_> {
    fn line_hash(&self, mention: &Mention) -> u64 {
        let position = self.tokens[mention.token].start;
        let start = self.source.text[..position].rfind('\n').map_or(0, |end| end + 1);
        FixedState::default().hash_one((
            self.source.place(position),
            self.source.text[start..].lines().next(),
            mention.target,
        ))
    }
}
