//! One C or C++ unit after preprocessing, and what can be told of code from its tokens.

pub(crate) mod compiler;
pub(crate) mod flow;
pub(crate) mod syntax;
pub(crate) mod typed;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};
use slabfit_binary::normalised;

use crate::compile_commands::CompileCommand;
use crate::declaration::tokens::{Token, TokenKind, lex};

/// In a project no larger, every unit is compiled, so that one with an error is always named.
pub(crate) const SMALL_PROJECT: usize = 32;

/// A unit's text, with line markers.
pub(crate) struct Preprocessed<'a> {
    pub(crate) text: &'a str,
    pub(crate) stretches: Vec<Stretch<'a>>,
}

/// A stretch of preprocessed text, from a line marker to the next.
pub(crate) struct Stretch<'a> {
    pub(crate) marker: Range<usize>,
    /// The path as the marker has it.
    pub(crate) spelled: &'a str,
    /// Absolute, and through no link.
    pub(crate) file: Arc<Path>,
    line: u32,
    pub(crate) is_system: bool,
}

/// Most units include the same headers, whose links are followed only once.
#[derive(Default)]
pub(crate) struct RealPaths(Mutex<HashMap<PathBuf, Arc<Path>>>);

impl RealPaths {
    fn of(&self, path: PathBuf) -> Arc<Path> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| normalised(path)).into();
        known.entry(path).or_insert_with_key(real).clone()
    }
}

/// The path that the compiler opened, given a marker's spelling of it.
pub(crate) fn opened_path(spelled: &str, command: &CompileCommand) -> PathBuf {
    command.directory.join(unescaped(spelled))
}

impl<'a> Preprocessed<'a> {
    pub(crate) fn new(text: &'a str, command: &CompileCommand, real_paths: &RealPaths) -> Self {
        let markers = memchr::memmem::find_iter(text.as_bytes(), "\n# ").map(|at| at + 1);
        let mut paths: HashMap<&str, Arc<Path>> = HashMap::default();
        let mut stretches = Vec::new();
        for start in [0].into_iter().chain(markers) {
            let marker = text[start..].lines().next().unwrap_or_default();
            let Some((line, spelled, flags)) = line_marker(marker) else { continue };
            let file = paths
                .entry(spelled)
                .or_insert_with(|| real_paths.of(opened_path(spelled, command)));
            let (marker, is_system) = (start..start + marker.len(), flags.contains('3'));
            stretches.push(Stretch { marker, spelled, file: file.clone(), line, is_system });
        }
        Self { text, stretches }
    }

    /// The text of the project's own files.
    pub(crate) fn own_ranges(&self) -> Vec<Range<usize>> {
        // gcc calls what a system macro expands to a system header, wherever it is.
        let own = self.stretches.iter().filter(|stretch| !stretch.is_system);
        let own: HashSet<&str> = own.map(|stretch| stretch.spelled).collect();
        let ends = self.stretches.iter().skip(1).map(|next| next.marker.start);
        let stretches = self.stretches.iter().zip(ends.chain([self.text.len()]));
        let stretches = stretches.filter(|(stretch, _)| own.contains(stretch.spelled));
        stretches.map(|(stretch, end)| stretch.marker.end..end).collect()
    }

    /// The tokens of that text, without directives.
    pub(crate) fn own_tokens(&self) -> Vec<Token<'a>> {
        let mut tokens = Vec::new();
        for Range { start, end } in self.own_ranges() {
            let code = lex(&self.text[start..end]).tokens.into_iter();
            let code = code.filter(|token| token.kind != TokenKind::Directive);
            tokens.extend(code.map(|token| Token { start: token.start + start, ..token }));
        }
        tokens
    }

    /// Whether anything is left of a line, in a file that `is_file` accepts.
    pub(crate) fn has_line(&self, line: u32, is_file: impl Fn(&Path) -> bool) -> bool {
        let ends = self.stretches.iter().skip(1).map(|next| next.marker.start);
        self.stretches.iter().zip(ends.chain([self.text.len()])).any(|(stretch, end)| {
            let mut lines = self.text[stretch.marker.start..end].lines().skip(1);
            let text = line.checked_sub(stretch.line).and_then(|nth| lines.nth(nth as usize));
            text.is_some_and(|text| !text.trim().is_empty()) && is_file(&stretch.file)
        })
    }

    pub(crate) fn stretch_at(&self, position: usize) -> &Stretch<'a> {
        let after = self.stretches.partition_point(|stretch| stretch.marker.start <= position);
        &self.stretches[after.saturating_sub(1)]
    }

    /// The source file and line of a position.
    pub(crate) fn place(&self, position: usize) -> (&Arc<Path>, u32) {
        let stretch = self.stretch_at(position);
        let before = self.text.get(stretch.marker.end..position).unwrap_or_default();
        let lines = memchr::memchr_iter(b'\n', before.as_bytes()).count() as u32;
        (&stretch.file, stretch.line.saturating_add(lines).saturating_sub(1))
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
