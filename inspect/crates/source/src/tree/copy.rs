//! Compiles a unit with some of its files changed, in a temporary copy of all that it includes.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

use foldhash::HashSet;
use slabfit_binary::{hooks, normalised};
use slabfit_layout::Origin;

use super::{Tree, real};
use crate::compile_commands::CompileCommand;
use crate::declaration::{Refusal, SourceError};
use crate::unit::{Preprocessed, compiler, opened_path};

const SEARCH_FLAGS: [&str; 4] = ["-I", "-iquote", "-isystem", "-idirafter"];
const FILE_FLAGS: [&str; 2] = ["-include", "-imacros"];
const SIGN_WARNING: &str = "[-Wsign-compare]";
/// What gcc and clang say when a value is cut off, compared as unsigned, printed as one of another
/// size, or copied for a reference that outlives the copy.
const LOSS_WARNINGS: [&str; 10] = [
    SIGN_WARNING,
    "changes value from",
    "returning reference to",
    "[-Woverflow]",
    "constant-conversion]",
    "[-Wformat]",
    "[-Wformat=]",
    "narrower than values of its type",
    "too small to hold all values",
    "[-Wbitfield-enum-conversion]",
];
/// gcc would refuse the first as a flag, and needs the others for a constant that changes its sign.
const LOSS_PRELUDE: &str = r#"#ifdef __clang__
#pragma clang diagnostic warning "-Wbitfield-enum-conversion"
#else
#pragma GCC diagnostic warning "-Wconversion"
#pragma GCC diagnostic warning "-Wsign-conversion"
#endif
#pragma GCC diagnostic warning "-Wsign-compare"
"#;

/// The new text of some of the tree's files.
pub(crate) type Texts = BTreeMap<PathBuf, String>;

/// A source that includes the declaration.
pub(crate) struct Unit<'t> {
    tree: &'t Tree<'t>,
    pub(crate) command: CompileCommand,
    /// The project's files in it: each as the compiler spells it, and as the tree has it.
    files: Vec<(PathBuf, PathBuf)>,
    /// False if it only lies in the tree, and may be no part of the build.
    pub(crate) is_required: bool,
    /// What the compiler says of it with nothing changed.
    own_faults: OnceLock<Vec<Fault>>,
}

/// An error, or a warning that was looked for.
#[derive(Clone, PartialEq)]
pub(crate) struct Fault {
    /// The line of the project that caused it, if the compiler names one.
    pub(crate) place: Option<(PathBuf, u32)>,
    pub(crate) message: String,
    pub(crate) is_error: bool,
}

impl Fault {
    pub(crate) fn is_assertion(&self) -> bool {
        ["static assertion failed", "static_assert failed"]
            .iter()
            .any(|it| self.message.contains(it))
    }
}

impl<'t> Unit<'t> {
    pub(super) fn new(
        tree: &'t Tree<'t>,
        command: CompileCommand,
        preprocessed: &Preprocessed<'_>,
        is_required: bool,
    ) -> Self {
        let (mut files, mut seen) = (Vec::new(), HashSet::default());
        for stretch in &preprocessed.stretches {
            if seen.insert((stretch.spelled, stretch.is_system)) && stretch.file.is_file() {
                let path = tree.in_root(&stretch.file);
                if !stretch.is_system || path.starts_with(&tree.declaration.file.root) {
                    files.push((opened_path(stretch.spelled, &command), path));
                }
            }
        }
        files.sort();
        files.dedup();
        Self { tree, command, files, is_required, own_faults: OnceLock::new() }
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(_, path)| path.as_path())
    }

    pub(crate) fn source_path(&self) -> PathBuf {
        self.tree.in_root(&real(&self.command.file))
    }

    pub(crate) fn source_text(&self) -> String {
        self.tree.source(&self.source_path()).map(|file| file.text.clone()).unwrap_or_default()
    }

    pub(crate) fn is_cpp(&self) -> bool {
        compiler::is_cpp(&self.command)
    }

    /// Those of `faults` that the unit does not have as it is. `None` if it never compiled, and may
    /// be no part of the build.
    pub(crate) fn new_among(
        &self,
        mut faults: Vec<Fault>,
    ) -> Result<Option<Vec<Fault>>, SourceError> {
        if faults.is_empty() {
            return Ok(Some(faults));
        }
        if self.own_faults.get().is_none() {
            let own = self.compile(&Texts::new(), "")?;
            self.own_faults.get_or_init(|| own);
        }
        let own = self.own_faults.get().map_or(&[][..], Vec::as_slice);
        match own.iter().find(|fault| fault.is_error) {
            Some(error) if self.is_required => {
                let cause = format!("{}: {}", self.origin(error), error.message);
                Err(self.tree.unproved(&self.command, &cause))
            }
            Some(_) => Ok(None),
            None => {
                faults.retain(|fault| !own.contains(fault));
                Ok(Some(faults))
            }
        }
    }

    /// Where a fault is, as a refusal names it.
    pub(crate) fn origin(&self, fault: &Fault) -> Origin {
        let (path, line) = match &fault.place {
            Some((path, line)) => (path.clone(), Some(*line)),
            None => (self.source_path(), None),
        };
        self.tree.origin(&path, line)
    }

    /// The faults of the unit with `texts` in place of its files, and with `prelude` before it.
    /// A value too many in an initialiser is among them, though C only warns of it.
    pub(crate) fn compile(&self, texts: &Texts, prelude: &str) -> Result<Vec<Fault>, SourceError> {
        self.diagnose(texts, prelude, |warning| warning.starts_with("excess elem"))
    }

    /// The first warning of a lost value that `texts` cause.
    pub(crate) fn new_loss(&self, texts: &Texts) -> Result<Option<Fault>, SourceError> {
        let is_loss = |warning: &str| LOSS_WARNINGS.iter().any(|part| warning.contains(part));
        let mut losses = self.diagnose(texts, LOSS_PRELUDE, is_loss)?;
        losses.retain(|fault| !fault.is_error);
        if !losses.is_empty() {
            // Lines have moved, so the old ones are known by their words.
            for old in self.diagnose(&Texts::new(), LOSS_PRELUDE, is_loss)? {
                // A comparison that was mixed before now names the member's new type.
                let is_mixed = |fault: &Fault| fault.message.contains(SIGN_WARNING);
                let same = losses.iter().position(|new| new.message == old.message);
                if let Some(at) =
                    same.or(losses.iter().position(|new| is_mixed(new) && is_mixed(&old)))
                {
                    losses.remove(at);
                }
            }
        }
        Ok(losses.into_iter().next())
    }

    fn diagnose(
        &self,
        texts: &Texts,
        prelude: &str,
        is_wanted: fn(&str) -> bool,
    ) -> Result<Vec<Fault>, SourceError> {
        let failure = |cause: String| SourceError::new(Refusal::Unproved, cause);
        let folder = hooks::temporary_folder().map_err(|error| failure(error.to_string()))?;
        let (top, prelude_path) = (folder.path().join("tree"), folder.path().join("prelude.h"));
        let copied = self.copy(&top, texts).and_then(|()| fs::write(&prelude_path, prelude));
        copied.map_err(|error| failure(format!("cannot copy the source: {error}")))?;
        let mut command = self.moved_to(&top);
        command.words.splice(1..1, ["-include".to_owned(), prelude_path.display().to_string()]);
        let (compiles, diagnostics) = compiler::check_source(&command).map_err(failure)?;
        let mut faults = self.faults(&top, &diagnostics, is_wanted);
        if !compiles && !faults.iter().any(|fault| fault.is_error) {
            let message = compiler::first_error(&diagnostics).to_owned();
            faults.push(Fault { place: None, message, is_error: true });
        }
        Ok(faults)
    }

    fn copy(&self, top: &Path, texts: &Texts) -> io::Result<()> {
        for (spelled, path) in &self.files {
            let copy = under(top, spelled);
            // After a link, `..` could lead out of the copy.
            if !copy
                .ancestors()
                .take_while(|&up| up != top)
                .all(|up| normalised(up).starts_with(top))
            {
                continue;
            }
            fs::create_dir_all(copy.parent().unwrap_or(top))?;
            match texts.get(path).zip(texts.get(path).and_then(|_| self.tree.source(path))) {
                Some((text, file)) => fs::write(copy, file.encode(text))?,
                None => fs::write(copy, fs::read(path)?)?,
            }
        }
        Ok(())
    }

    /// The command with its paths in the copy. The real folders come last, for what only
    /// `__has_include` asks about.
    fn moved_to(&self, top: &Path) -> CompileCommand {
        let original = &self.command;
        let (mut words, mut last) = (vec![original.compiler().to_owned()], Vec::new());
        let mut flags = crate::project::with_response_files(original).into_iter();
        while let Some(flag) = flags.next() {
            let search = SEARCH_FLAGS.into_iter().find(|name| flag.starts_with(name));
            let Some(name) = search.or(FILE_FLAGS.into_iter().find(|name| flag == *name)) else {
                words.push(flag);
                continue;
            };
            let mut path = flag[name.len()..].to_owned();
            words.push(name.to_owned());
            while path.is_empty() || path == "-Xclang" {
                words.extend(Some(path).filter(|word| !word.is_empty()));
                path = flags.next().unwrap_or_else(|| ".".to_owned());
            }
            let copy = under(top, &original.directory.join(&path));
            if copy.exists() {
                words.push(copy.display().to_string());
                last.extend(search.map(|_| format!("-idirafter{path}")));
            } else {
                words.push(path);
            }
        }
        words.extend(last);
        let file = under(top, &original.file);
        CompileCommand { directory: original.directory.clone(), file, words }
    }

    fn faults(&self, top: &Path, diagnostics: &str, is_wanted: fn(&str) -> bool) -> Vec<Fault> {
        let in_tree = |copy: &str| {
            let copy = normalised(Path::new(copy));
            let is_it =
                |(spelled, _): &&(PathBuf, PathBuf)| normalised(&under(top, spelled)) == copy;
            Some(self.files.iter().find(is_it)?.1.clone())
        };
        let lines: Vec<(&str, u32, &str)> = diagnostics.lines().filter_map(located).collect();
        let place = |&(path, line, _): &(&str, u32, &str)| Some((in_tree(path)?, line));
        let mut faults = Vec::new();
        for (index, line @ &(_, _, said)) in lines.iter().enumerate() {
            let error = said.strip_prefix("error: ").or(said.strip_prefix("fatal error: "));
            let warning = said.strip_prefix("warning: ").filter(|it| is_wanted(it));
            let Some(message) = error.or(warning) else { continue };
            // gcc says what asked for a template before the error, and clang after it.
            let notes = lines[index + 1..].iter().take_while(|(_, _, it)| it.starts_with("note: "));
            let askers =
                lines[..index].iter().rev().take_while(|line| line.2.contains("required "));
            let mut askers =
                notes.clone().filter(|it| it.2.contains("requested here")).chain(askers);
            let expansions = notes.take_while(|(_, _, note)| note.contains(" of macro "));
            let call = expansions.filter(|(_, _, note)| note.contains("in expansion of")).last();
            let place = place(call.unwrap_or(line)).or_else(|| askers.find_map(place));
            faults.push(Fault { place, message: message.to_owned(), is_error: error.is_some() });
        }
        faults
    }
}

/// The path, the line and the rest of `a.c:1:2: error: ...`.
fn located(diagnostic: &str) -> Option<(&str, u32, &str)> {
    let (place, said) = diagnostic.split_once(": ").filter(|_| !diagnostic.starts_with(' '))?;
    let (rest, last) = place.rsplit_once(':')?;
    let with_column =
        rest.rsplit_once(':').and_then(|(path, line)| Some((path, line.parse().ok()?)));
    let (path, line) = with_column.or(Some(rest).zip(last.parse().ok()))?;
    Some((path, line, said.trim_start()))
}

/// The place of an absolute path in the copy at `top`.
fn under(top: &Path, path: &Path) -> PathBuf {
    let is_relative =
        |part: &Component<'_>| matches!(part, Component::Normal(_) | Component::ParentDir);
    top.join(path.components().filter(is_relative).collect::<PathBuf>())
}
