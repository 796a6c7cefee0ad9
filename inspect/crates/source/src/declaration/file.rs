//! Source files, and which one of a tree holds a declaration.

use std::fs;
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use slabfit_layout::names::stem;
use slabfit_layout::{Origin, Record};

use super::tokens::is_word_character;
use super::{Declaration, Refusal, SourceError, has_word};

/// Enough for the largest projects. It ends a search that was started in `/`.
const MAX_ENTRIES: usize = 2_000_000;

#[derive(Clone)]
pub(crate) struct SourceFile {
    /// Absolute, and through no link.
    pub(crate) path: PathBuf,
    /// The folder that `name` starts from.
    pub(crate) root: PathBuf,
    pub(crate) name: String,
    pub(crate) text: String,
    encoding: &'static Encoding,
    line_starts: Vec<usize>,
}

impl SourceFile {
    pub(crate) fn read(path: &Path, root: &Path) -> Result<Self, SourceError> {
        let bytes = fs::read(path).map_err(|error| unreadable(path, &error))?;
        let encoding = slabfit_binary::text::encoding_of(&bytes);
        let text = encoding.decode_without_bom_handling(&bytes).0.into_owned();
        // A patch must match the file byte for byte.
        if encoding.encode(&text).0 != bytes {
            let message = format!("{} is in no one encoding; save it as UTF-8", path.display());
            return Err(SourceError::new(Refusal::NotFound, message));
        }
        let name = path.strip_prefix(root).unwrap_or(path).to_string_lossy();
        let name = name.replace(std::path::MAIN_SEPARATOR, "/");
        let ends = memchr::memchr_iter(b'\n', text.as_bytes());
        let line_starts = [0].into_iter().chain(ends.map(|end| end + 1)).collect();
        Ok(Self { path: path.to_owned(), root: root.to_owned(), name, text, encoding, line_starts })
    }

    /// `text` in this file's encoding.
    pub(crate) fn encode(&self, text: &str) -> Vec<u8> {
        self.encoding.encode(text).0.into_owned()
    }

    /// Counted from 1.
    pub(crate) fn line(&self, position: usize) -> u32 {
        self.line_starts.partition_point(|&start| start <= position) as u32
    }

    pub(crate) fn line_start(&self, position: usize) -> usize {
        self.line_starts[self.line(position) as usize - 1]
    }

    /// The line with this number, or nothing if there is none.
    pub(crate) fn line_text(&self, line: u32) -> &str {
        let start = self.line_starts.get((line as usize).wrapping_sub(1));
        start.and_then(|&start| self.text[start..].lines().next()).unwrap_or_default()
    }

    /// Whether it could define one of these macros, which is quicker to tell than to lex the file.
    pub(crate) fn may_define(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let lines = memchr::memchr_iter(b'#', self.text.as_bytes()).map(|at| &self.text[at + 1..]);
        let mut names = lines.filter_map(|line| line.trim_start().strip_prefix("define"));
        names.any(|rest| is_wanted(first_word(rest.trim_start())))
    }

    /// Whether it could have one of these names as a designator: `.name`, or GNU C's `name:`.
    pub(crate) fn may_designate(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        memchr::memchr2_iter(b'.', b':', self.text.as_bytes()).any(|at| {
            let before = self.text[..at].rsplit(|each| !is_word_character(each)).next();
            is_wanted(match self.text.as_bytes()[at] {
                b'.' => first_word(self.text[at + 1..].trim_start()),
                _ => before.unwrap_or_default(),
            })
        })
    }

    /// The blanks that start the line that holds `position`.
    pub(crate) fn indent_at(&self, position: usize) -> &str {
        let line = &self.text[self.line_start(position)..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    pub(crate) fn place(&self, position: usize) -> Origin {
        Origin::new(&self.name, Some(self.line(position)))
    }

    pub(crate) fn refuse(
        &self,
        refusal: Refusal,
        at: usize,
        message: impl Into<String>,
    ) -> SourceError {
        SourceError::new(refusal, message).at(self.place(at))
    }

    pub(super) fn mismatch(&self, at: usize, difference: &str) -> SourceError {
        let message =
            format!("the source no longer matches the binary: {difference}. Build it again");
        self.refuse(Refusal::Mismatch, at, message)
    }
}

fn first_word(text: &str) -> &str {
    text.split(|each| !is_word_character(each)).next().unwrap_or_default()
}

fn unreadable(path: &Path, error: &std::io::Error) -> SourceError {
    SourceError::new(Refusal::NotFound, format!("cannot read {}: {error}", path.display()))
}

type Parser = fn(SourceFile, &str, &Record) -> Result<Declaration, SourceError>;

/// Debug info has the paths of the machine that built it, relative ones, or for Rust none. So the
/// file is the one whose path ends most like the recorded one, among those that match the record.
pub(super) fn search(
    name: &str,
    record: &Record,
    root: Option<&Path>,
    parse: Parser,
) -> Result<Declaration, SourceError> {
    let given = root.unwrap_or(Path::new("."));
    let mut tree = given.canonicalize().map_err(|error| unreadable(given, &error))?;
    if !tree.is_dir() {
        let message = format!("the source root {} is not a folder", given.display());
        return Err(SourceError::new(Refusal::NotFound, message));
    }
    let recorded = record.origin().map(|origin| PathBuf::from(origin.path().replace('\\', "/")));
    let exact = recorded.as_ref().and_then(|path| tree.join(path).canonicalize().ok());
    if let Some(exact) = exact.filter(|path| path.is_file()) {
        if root.is_none() && !exact.starts_with(&tree) {
            let mut folders = exact.ancestors().skip(1);
            let checkout = folders.clone().find(|folder| folder.join(".git").exists());
            tree = checkout.or(folders.next()).unwrap_or(&tree).to_owned();
        }
        if exact.starts_with(&tree) {
            match parse(SourceFile::read(&exact, &tree)?, name, record) {
                // A relative path may have been relative to another folder.
                Err(error) if error.refusal() == Refusal::NotFound => {}
                result => return result,
            }
        }
    }
    let is_rust = !record.language().has_c_declarations();
    let paths = files_under(&tree, |path| match &recorded {
        Some(recorded) => path.file_name() == recorded.file_name(),
        None if is_rust => path.extension().is_some_and(|extension| extension == "rs"),
        None => is_c_or_cpp_source(path),
    });
    let (mut found, mut first_error) = (Vec::new(), None);
    for path in paths {
        let Ok(file) = SourceFile::read(&path, &tree) else { continue };
        if recorded.is_none() && !has_word(&file.text, stem(name)) {
            continue;
        }
        let likeness = likeness(&file.name, recorded.as_deref(), name);
        match parse(file, name, record) {
            Err(error) if error.refusal() == Refusal::NotFound => {
                first_error = first_error.or(Some(error));
            }
            result => found.push((likeness, result)),
        }
    }
    // A recorded path outranks a match, or a stale copy would stand in for an edited file.
    let rank = |(likeness, result): &(usize, Result<_, _>)| {
        (recorded.is_none() && result.is_ok(), *likeness, result.is_ok())
    };
    let best = found.iter().map(rank).max();
    found.retain(|each| Some(rank(each)) == best);
    if let [(_, Ok(first)), (_, Ok(second)), ..] = &found[..] {
        let (first, second) = (&first.file.name, &second.file.name);
        let message = format!("both {first} and {second} declare {name}");
        return Err(SourceError::new(Refusal::NotFound, message));
    }
    found.into_iter().next().map(|(_, result)| result).unwrap_or_else(|| {
        let file = recorded.map_or("file".to_owned(), |path| path.display().to_string());
        let message = format!("found no {file} that declares {name} under {}", tree.display());
        Err(first_error
            .filter(|_| record.origin().is_some())
            .unwrap_or(SourceError::new(Refusal::NotFound, message)))
    })
}

/// How many parts of a path agree with the recorded one or, without one, with the type's modules.
fn likeness(path: &str, recorded: Option<&Path>, type_name: &str) -> usize {
    let parts = path.rsplit('/');
    match recorded {
        Some(recorded) => parts.zip(recorded.iter().rev()).take_while(|(a, b)| a == b).count(),
        None => parts
            .filter(|part| has_word(type_name, &part.trim_end_matches(".rs").replace('-', "_")))
            .count(),
    }
}

pub(crate) fn is_c_or_cpp_source(path: &Path) -> bool {
    const EXTENSIONS: [&str; 14] =
        ["c", "h", "cpp", "cc", "cxx", "c++", "C", "mm", "hpp", "hh", "hxx", "ipp", "inl", "tcc"];
    path.extension().is_some_and(|each| EXTENSIONS.iter().any(|known| each == *known))
}

/// The files that are `wanted`, sorted. Links, hidden folders and caches such as Cargo's `target`
/// are passed over.
pub(crate) fn files_under(root: &Path, wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let (mut found, mut folders, mut seen) = (Vec::new(), vec![root.to_owned()], 0);
    while let Some(folder) = folders.pop().filter(|_| seen < MAX_ENTRIES) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            seen += 1;
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            if kind.is_dir() && !is_hidden && !path.join("CACHEDIR.TAG").exists() {
                folders.push(path);
            } else if kind.is_file() && wanted(&path) {
                found.push(path);
            }
        }
    }
    found.sort();
    found
}
