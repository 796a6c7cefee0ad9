//! The files around a C or C++ declaration, and the units that compile it.
//!
//! A patch is proved by compiling, and a large project has too many units to compile them all. So
//! `#include` lines say which files can see the declaration, and callers say which of those matter.

mod commands;
mod copy;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};
use memchr::memmem;
use rayon::prelude::*;
use slabfit_binary::normalised;
use slabfit_layout::{Language, Origin, Record};

use crate::Compiler;
use crate::compile_commands::CompileCommand;
use crate::declaration::{
    Declaration, Refusal, SourceError, SourceFile, files_under, is_c_or_cpp_source,
};
use crate::unit::{Preprocessed, RealPaths, SMALL_PROJECT, compiler};
use commands::{Build, Provenance};
pub(crate) use copy::{Fault, Texts, Unit};

/// How many units are tried for one that really includes a header which they seem to.
const MAX_INCLUDERS_TRIED: usize = 6;

pub(crate) struct Tree<'a> {
    declaration: &'a Declaration,
    /// If the root holds a copy: the folder that was built, and the one that is its copy.
    copied: Option<(PathBuf, PathBuf)>,
    paths: Vec<PathBuf>,
    /// For each file name, the indexes of the paths that include a file of that name.
    includers: HashMap<String, Vec<usize>>,
    /// The files that can see the declaration, with their contents.
    seeing: Vec<(PathBuf, Vec<u8>)>,
    builds: Vec<Build>,
    real_paths: RealPaths,
    sources: Mutex<HashMap<PathBuf, Option<Arc<SourceFile>>>>,
}

impl<'a> Tree<'a> {
    /// `input` is what the record was read from, if that is known.
    pub(crate) fn open(
        declaration: &'a Declaration,
        record: &Record,
        compiler: &Compiler,
        input: Option<&Path>,
    ) -> Result<Self, SourceError> {
        let file = &declaration.file;
        let built = record.origin().map(|origin| real(Path::new(&origin.path())));
        let mut tree = Self {
            declaration,
            copied: built.as_ref().and_then(|built| differing_folders(built, &file.path)),
            paths: files_under(&file.root, is_c_or_cpp_source),
            includers: HashMap::default(),
            seeing: Vec::new(),
            builds: Vec::new(),
            real_paths: RealPaths::default(),
            sources: Mutex::default(),
        };
        let near = [Some(file.path.as_path()), built.as_deref(), input];
        tree.builds = commands::known(&tree, compiler, near.into_iter().flatten(), input)?;
        tree.paths.extend(tree.builds.iter().map(|build| build.path.clone()));
        tree.paths.push(file.path.clone());
        tree.paths.sort();
        tree.paths.dedup();

        let included: Vec<Vec<String>> =
            tree.paths.par_iter().map(|path| included_names(path)).collect();
        let forced = tree.builds.iter().filter_map(|build| {
            Some((tree.paths.binary_search(&build.path).ok()?, build.forced_includes()))
        });
        for (index, names) in included.into_iter().enumerate().chain(forced) {
            names.into_iter().for_each(|name| tree.includers.entry(name).or_default().push(index));
        }
        let read = |path: &&Path| Some((path.to_path_buf(), std::fs::read(path).ok()?));
        let seeing: Vec<&Path> = tree.reaching(&file.path).into_iter().collect();
        tree.seeing = seeing.par_iter().filter_map(read).collect();
        let others = commands::guessed(&tree, compiler);
        tree.builds.extend(others);
        Ok(tree)
    }

    /// The file of the root that stands for one that was built, or else that one itself.
    fn in_root(&self, built: &Path) -> PathBuf {
        let copy = self.copied.as_ref().filter(|_| !built.starts_with(&self.declaration.file.root));
        let copy = copy.and_then(|(from, to)| Some(to.join(built.strip_prefix(from).ok()?)));
        copy.filter(|copy| copy.is_file()).unwrap_or_else(|| built.to_owned())
    }

    /// A line as refusals name it.
    pub(crate) fn origin(&self, path: &Path, line: Option<u32>) -> Origin {
        let path = self.in_root(path);
        let name = path.strip_prefix(&self.declaration.file.root).unwrap_or(&path);
        Origin::new(name.to_string_lossy(), line)
    }

    /// `header` and the files that seem to include it, going by file names alone.
    fn reaching<'s>(&'s self, header: &'s Path) -> BTreeSet<&'s Path> {
        let (mut found, mut pending) = (BTreeSet::from([header]), vec![header]);
        while let Some(path) = pending.pop() {
            let includers = self.includers.get(&*file_name(path)).into_iter().flatten();
            let includers = includers.map(|&index| self.paths[index].as_path());
            pending.extend(includers.filter(|&path| found.insert(path)));
        }
        found
    }

    pub(crate) fn can_see(&self, path: &Path) -> bool {
        let path = &*self.in_root(path);
        self.seeing.binary_search_by(|(seeing, _)| seeing.as_path().cmp(path)).is_ok()
    }

    pub(crate) fn source(&self, path: &Path) -> Option<Arc<SourceFile>> {
        let sources = || self.sources.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = sources().get(path) {
            return known.clone();
        }
        let read = SourceFile::read(path, &self.declaration.file.root).ok().map(Arc::new);
        sources().entry(path.to_owned()).or_insert(read).clone()
    }

    /// The files that can see the declaration and have one of these words.
    pub(crate) fn mentioning(&self, words: &[&str]) -> Vec<Arc<SourceFile>> {
        self.mentioning_before(words, |_| true)
    }

    /// As [`mentioning`](Self::mentioning), where `counts` accepts the text after the word.
    pub(crate) fn mentioning_before(
        &self,
        words: &[&str],
        counts: impl Fn(&[u8]) -> bool + Sync,
    ) -> Vec<Arc<SourceFile>> {
        let finders: Vec<_> = words.iter().map(memmem::Finder::new).collect();
        let has_word = |bytes: &[u8], finder: &memmem::Finder<'_>| {
            let is_part = |at: usize| {
                bytes.get(at).is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
            };
            let mut found = finder.find_iter(bytes).map(|at| (at, at + finder.needle().len()));
            found.any(|(at, end)| {
                !is_part(at.wrapping_sub(1)) && !is_part(end) && counts(&bytes[end..])
            })
        };
        let files = self.seeing.par_iter();
        let files = files.filter(|(_, bytes)| finders.iter().any(|each| has_word(bytes, each)));
        files.filter_map(|(path, _)| self.source(path)).collect()
    }

    /// Whether a file is nearer to another header of the declaration's name, and so is likelier to
    /// include that one, as in a second copy of the project.
    pub(crate) fn has_nearer_namesake(&self, path: &Path) -> bool {
        let own = &self.declaration.file.path;
        let shared = |header: &Path| header.iter().zip(path).take_while(|(a, b)| a == b).count();
        let mut namesakes = self.paths.iter().filter(|other| other.file_name() == own.file_name());
        namesakes.any(|other| shared(other) > shared(own))
    }

    /// Whether few enough units can see the declaration for all of them to be compiled.
    pub(crate) fn is_small(&self) -> bool {
        let seeing = self.builds.iter().filter(|build| self.can_see(&build.path));
        seeing.count() <= SMALL_PROJECT
    }

    /// The units that compile the declaration and are needed to cover `files`, each with what
    /// `examine` makes of its text. C++ can use a type without naming it, so all its units count.
    pub(crate) fn units<T: Send>(
        &self,
        files: &[Arc<SourceFile>],
        examine: impl Fn(&Preprocessed<'_>) -> T + Sync,
    ) -> Result<Vec<(Unit<'_>, T)>, SourceError> {
        let own = self.declaration.file.path.as_path();
        let wanted: BTreeSet<&Path> = files.iter().map(|file| &*file.path).chain([own]).collect();
        let (is_small, is_tiny) = (self.is_small(), self.builds.len() <= SMALL_PROJECT);
        let is_first = |build: &Build| match build.provenance {
            Provenance::HeaderAlone => false,
            _ if is_tiny || wanted.contains(&*build.path) => true,
            _ => (is_small || compiler::is_cpp(&build.command)) && self.can_see(&build.path),
        };
        let (first, mut rest): (Vec<&Build>, Vec<&Build>) =
            self.builds.iter().partition(|build| is_first(build));
        let surveyed: Result<Vec<_>, _> =
            first.par_iter().map(|build| self.survey(build, &examine)).collect();
        let mut units: Vec<_> = surveyed?.into_iter().flatten().collect();
        for header in wanted {
            let is_covered = |units: &[(Unit<'_>, T)]| {
                units.iter().any(|(unit, _)| unit.files().any(|file| file == header))
            };
            if is_covered(&units) {
                continue;
            }
            let reaching = self.reaching(header);
            rest.sort_by_cached_key(|build| {
                (build.provenance, build.path.file_stem() != header.file_stem())
            });
            let includers = rest.iter().filter(|build| reaching.contains(&*build.path));
            let alone = rest.last().filter(|build| build.provenance == Provenance::HeaderAlone);
            for build in includers.take(MAX_INCLUDERS_TRIED).chain(alone.filter(|_| header == own))
            {
                if !is_covered(&units) {
                    units.extend(self.survey(build, &examine)?);
                }
            }
        }
        if units.is_empty() {
            let file = &self.declaration.file;
            let message = "no source of the build includes this file, so no patch can be proved";
            return Err(file.refuse(Refusal::Unproved, self.declaration.head.start, message));
        }
        Ok(units)
    }

    /// `None` if the unit does not have the declaration, or fails and may be no part of the build.
    fn survey<T>(
        &self,
        build: &Build,
        examine: impl Fn(&Preprocessed<'_>) -> T,
    ) -> Result<Option<(Unit<'_>, T)>, SourceError> {
        let is_required = build.provenance != Provenance::Nearby && self.can_see(&build.path);
        let (command, text) = match build.preprocess(self) {
            Ok(preprocessed) => preprocessed,
            Err(cause) if is_required => return Err(self.unproved(&build.command, &cause)),
            Err(_) => return Ok(None),
        };
        let preprocessed = Preprocessed::new(&text, &command, &self.real_paths);
        let unit = Unit::new(self, command, &preprocessed, is_required);
        let has_declaration = unit.files().any(|file| file == self.declaration.file.path);
        Ok(has_declaration.then(|| (unit, examine(&preprocessed))))
    }

    fn unproved(&self, command: &CompileCommand, cause: &str) -> SourceError {
        let unit = crate::project::shortened(&command.file);
        let message = format!(
            "no patch can be proved, since {} does not compile as it is ({cause})",
            unit.display()
        );
        self.declaration.file.refuse(Refusal::Unproved, self.declaration.head.start, message)
    }

    fn is_cpp(&self) -> bool {
        self.declaration.language == Language::Cpp
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| normalised(path))
}

fn file_name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().map(OsStr::to_string_lossy).unwrap_or_default()
}

/// What is left of two paths of one file without the end that they share, if anything.
fn differing_folders(built: &Path, copy: &Path) -> Option<(PathBuf, PathBuf)> {
    let shared = built.iter().rev().zip(copy.iter().rev()).take_while(|(a, b)| a == b).count();
    let folder = |path: &Path| path.ancestors().nth(shared).map(Path::to_owned);
    folder(built).zip(folder(copy)).filter(|_| built.is_absolute() && built != copy)
}

/// The last part of each path that the file includes, under any condition.
fn included_names(path: &Path) -> Vec<String> {
    let bytes = std::fs::read(path).unwrap_or_default();
    let mut names = HashSet::default();
    for at in memchr::memchr_iter(b'#', &bytes) {
        let Some(rest) = bytes[at + 1..].trim_ascii_start().strip_prefix(b"include") else {
            continue;
        };
        let line = rest.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let included = line.split(|byte| b"\"<>".contains(byte)).nth(1).unwrap_or_default();
        let name = included.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        names.insert(String::from_utf8_lossy(name).into_owned());
    }
    names.into_iter().collect()
}
