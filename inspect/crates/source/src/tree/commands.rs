//! How each source is compiled: as `compile_commands.json` says, or as far as the debug info does.

use std::path::{Path, PathBuf};

use slabfit_binary::built_sources;

use super::{Tree, file_name, real};
use crate::compile_commands::{CompileCommand, CompileCommands};
use crate::compiler::{Dialect, usual_program};
use crate::declaration::{Refusal, SourceError};
use crate::unit::compiler;
use crate::{Commands, Compiler, project};

const MAX_GUESSED_FOLDERS: usize = 32;
/// The flags that gcc records and that change a layout or the language.
const RECORDED_FLAGS: [&str; 8] = [
    "-std=",
    "-m",
    "-fpack-struct",
    "-fshort-",
    "-funsigned-",
    "-fms-extensions",
    "-fpermissive",
    "-fopenmp",
];

/// Why a source is thought to be built. The earlier is the surer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Provenance {
    Listed,
    /// The debug info names it, or the user did.
    Named,
    /// It only lies in the tree, and can see the declaration.
    Nearby,
    /// The declaration's own header, for when no source includes it.
    HeaderAlone,
}

pub(super) struct Build {
    /// The source, in the root if it has a copy there.
    pub(super) path: PathBuf,
    pub(super) command: CompileCommand,
    pub(super) provenance: Provenance,
}

/// The commands of the nearest `compile_commands.json` or, without one, the sources of `input`.
pub(super) fn known<'p>(
    tree: &Tree<'_>,
    compiler: &Compiler,
    mut near: impl Iterator<Item = &'p Path>,
    input: Option<&Path>,
) -> Result<Vec<Build>, SourceError> {
    let list = match &compiler.commands {
        Commands::None => None,
        Commands::Nearest => near.find_map(project::find_commands),
        Commands::At(list) => Some(list.clone()),
    };
    let mut builds = Vec::new();
    if let Some(list) = list {
        let commands = CompileCommands::read(&list)
            .map_err(|error| SourceError::new(Refusal::Unproved, error.to_string()))?;
        for command in commands.entries.into_iter().filter(compiler::is_c_or_cpp) {
            let path = tree.in_root(&real(&command.file));
            let command = with_user_flags(command, compiler);
            builds.push(Build { path, command, provenance: Provenance::Listed });
        }
        // A list that was found further up may be that of another project.
        let root = &tree.declaration.file.root;
        let built = tree.copied.as_ref().map_or(root, |(built, _)| built);
        let is_related = |build: &Build| {
            let folders = crate::includes::include_folders(&build.command);
            let mut paths = folders.iter().chain([&build.path]);
            paths.any(|path| path.starts_with(root) || path.starts_with(built))
        };
        if builds.iter().any(is_related) {
            return Ok(builds);
        }
        builds.clear();
    }
    let Some(input) = input else { return Ok(builds) };
    if is_source(input) {
        return Ok(vec![guess(tree, real(input), "", compiler, Provenance::Named)]);
    }
    for (path, producer) in built_sources(input) {
        let path = Some(tree.in_root(&real(&path))).filter(|path| path.is_file()).or_else(|| {
            let shared = |other: &&PathBuf| {
                other.iter().rev().zip(path.iter().rev()).take_while(|(a, b)| a == b).count()
            };
            tree.paths.iter().max_by_key(shared).filter(|best| shared(best) > 0).cloned()
        });
        let path = path.filter(|path| is_source(path));
        builds.extend(path.map(|path| guess(tree, path, &producer, compiler, Provenance::Named)));
    }
    Ok(builds)
}

/// The sources that nothing names but that may be built, and then the header by itself.
pub(super) fn guessed(tree: &Tree<'_>, compiler: &Compiler) -> Vec<Build> {
    let own = &tree.declaration.file.path;
    let is_listed = tree.builds.iter().any(|build| build.provenance == Provenance::Listed);
    let is_new = |path: &&PathBuf| tree.builds.iter().all(|build| build.path != **path);
    let sources = tree.seeing.iter().map(|(path, _)| path).filter(|path| is_source(path));
    let nearby = sources.filter(|_| !is_listed).filter(is_new);
    let nearby = nearby.map(|path| guess(tree, path.clone(), "", compiler, Provenance::Nearby));
    let mut alone = guess(tree, own.clone(), "", compiler, Provenance::HeaderAlone);
    // Every header of PostgreSQL's server assumes that this one came first.
    let mut preludes = own.ancestors().map(|folder| folder.join("postgres.h"));
    if let Some(prelude) = preludes.find(|path| path.is_file()) {
        alone.command.words.extend(["-include".to_owned(), prelude.display().to_string()]);
    }
    nearby.chain([alone]).collect()
}

fn is_source(path: &Path) -> bool {
    let is_header =
        path.extension().is_some_and(|end| end.as_encoded_bytes()[..].starts_with(b"h"));
    Dialect::of(path).is_some() && !is_header
}

fn guess(
    tree: &Tree<'_>,
    path: PathBuf,
    producer: &str,
    compiler: &Compiler,
    provenance: Provenance,
) -> Build {
    let is_cpp = Dialect::of(&path) == Some(Dialect::Cpp)
        || producer.starts_with("GNU C++")
        || (tree.is_cpp() && path == tree.declaration.file.path);
    let mut words = usual_program(if is_cpp { Dialect::Cpp } else { Dialect::C });
    words.extend(["-x", if is_cpp { "c++" } else { "c" }].map(str::to_owned));
    if is_cpp {
        let standard = producer.strip_prefix("GNU C++").and_then(|rest| rest.split(' ').next());
        let standard = standard.filter(|year| year.len() == 2).unwrap_or("20");
        words.push(format!("-std=gnu++{standard}"));
    }
    let is_kept = |flag: &&str| RECORDED_FLAGS.iter().any(|prefix| flag.starts_with(prefix));
    words.extend(producer.split(' ').filter(is_kept).map(str::to_owned));
    let command = CompileCommand { directory: real(Path::new(".")), file: path.clone(), words };
    Build { path, command: with_user_flags(command, compiler), provenance }
}

fn with_user_flags(mut command: CompileCommand, compiler: &Compiler) -> CompileCommand {
    let folders = project::search_path(&compiler.flags);
    command
        .words
        .splice(1..1, folders.iter().map(|folder| format!("-I{}", real(folder).display())));
    command.words.extend(compiler.flags.iter().map(|flag| flag.to_string_lossy().into_owned()));
    command
}

impl Build {
    /// The names of the files that its flags include.
    pub(super) fn forced_includes(&self) -> Vec<String> {
        let pairs = self.command.words.windows(2).filter(|pair| pair[0] == "-include");
        pairs.map(|pair| file_name(Path::new(&pair[1])).into_owned()).collect()
    }

    /// The command that works, and its output. Debug info has no `-I`, so unless the command was
    /// listed, each header that the compiler misses is looked for in the tree.
    pub(super) fn preprocess(&self, tree: &Tree<'_>) -> Result<(CompileCommand, String), String> {
        let mut command = self.command.clone();
        loop {
            let error = match compiler::preprocess(&command) {
                Ok(text) => return Ok((command, text)),
                Err(error) => error,
            };
            let guesses = command.words.len() - self.command.words.len();
            let may_guess = self.provenance != Provenance::Listed && guesses < MAX_GUESSED_FOLDERS;
            let header = missing_header(&error).filter(|_| may_guess);
            match header.and_then(|header| self.folder_with(tree, Path::new(header))) {
                Some(folder) => command.words.push(format!("-I{}", folder.display())),
                None => return Err(error),
            }
        }
    }

    fn folder_with<'t>(&'t self, tree: &'t Tree<'_>, header: &Path) -> Option<&'t Path> {
        let mut above = tree.declaration.file.path.ancestors().chain(self.path.ancestors());
        above.find(|folder| folder.join(header).is_file()).or_else(|| {
            let shared =
                |path: &&PathBuf| path.iter().zip(&self.path).take_while(|(a, b)| a == b).count();
            let nearest =
                tree.paths.iter().filter(|path| path.ends_with(header)).max_by_key(shared);
            nearest?.ancestors().nth(header.iter().count())
        })
    }
}

/// From gcc's words for it, or clang's.
fn missing_header(error: &str) -> Option<&str> {
    let cause = error.split_once("fatal error: ")?.1;
    let by_clang = || cause.strip_suffix("' file not found")?.strip_prefix('\'');
    cause.strip_suffix(": No such file or directory").or_else(by_clang)
}
