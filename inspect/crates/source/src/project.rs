//! How a project's own build compiles a source file, or the source files that use a header.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use super::compile_commands::{CompileCommand, CompileCommands, FILE_NAME};
use super::compiler::{Dialect, Settings};
use super::includes::{Searched, include_folders, text_before, text_through};
use slabfit_binary::normalised;

/// How many of the nearest source files are searched for one that includes a header.
const MAX_SOURCES_SEARCHED: usize = 2000;

/// The flags that take a path, as the next word or joined to them.
const PATH_FLAGS: [&str; 10] = [
    "-include-pch",
    "-include",
    "-imacros",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-isysroot",
    "--sysroot",
    "-I",
    "-F",
];

/// The nearest `compile_commands.json` above `source`: in a folder, or in a build folder within it.
pub(super) fn find_commands(source: &Path) -> Option<PathBuf> {
    let source = normalised(&std::path::absolute(source).ok()?);
    source.ancestors().skip(1).find_map(|folder| {
        let is_for_builds = |name: &str| {
            name.starts_with("build") || name.starts_with("cmake-build") || name == "out"
        };
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let builds = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_for_builds));
        let mut folders: Vec<PathBuf> = builds.map(|entry| entry.path()).collect();
        folders.sort();
        folders.insert(0, folder.to_owned());
        folders.iter().map(|folder| folder.join(FILE_NAME)).find(|file| is_trusted(file, &source))
    })
}

/// The file names a program to run, and anyone can leave one in a shared folder such as `/tmp`.
fn is_trusted(commands: &Path, source: &Path) -> bool {
    let (Ok(commands), Ok(source)) = (commands.metadata(), source.metadata()) else { return false };
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&commands)
        != std::os::unix::fs::MetadataExt::uid(&source)
    {
        return false;
    }
    commands.is_file() && source.is_file()
}

/// The command to take a file's flags from.
pub(super) enum Model<'a> {
    /// It compiles the file itself.
    Own(&'a CompileCommand),
    /// It compiles a source file that includes the file, after the text `before`. A `rival`
    /// includes it too, with flags that may give another layout.
    Includer { command: &'a CompileCommand, before: String, rival: Option<&'a CompileCommand> },
    /// It compiles a file nearby, and may have nothing to do with this one.
    Neighbour(&'a CompileCommand),
}

impl<'a> Model<'a> {
    /// Unless the user `chose` these commands, a file that lies outside their project gets none.
    pub(super) fn find(commands: &'a CompileCommands, file: &Path, chose: bool) -> Option<Self> {
        if let Some(command) = commands.for_file(file) {
            return Some(Self::Own(command));
        }
        let file = normalised(&std::path::absolute(file).ok()?);
        let real = file.canonicalize().ok()?;
        let shared = |a: &Path, b: &Path| a.iter().zip(b).take_while(|(a, b)| a == b).count();
        let sources = commands.entries.iter().filter(|entry| Dialect::of(&entry.file).is_some());
        let mut nearest: Vec<&CompileCommand> = sources.collect();
        nearest.sort_by_cached_key(|entry| {
            let closeness = shared(&entry.file, &file).max(shared(&entry.file, &real));
            Reverse((entry.file.file_stem() == file.file_stem(), closeness))
        });
        let searched = || nearest.iter().copied().take(MAX_SOURCES_SEARCHED);
        let mut headers = Searched::default();
        let includer =
            searched().find_map(|it| Some((it, text_before(it, &real)?))).or_else(|| {
                searched().find_map(|it| Some((it, text_through(it, &real, &mut headers)?)))
            });
        if let Some((command, before)) = includer {
            let flags = layout_flags(command);
            let rival =
                searched().find(|it| layout_flags(it) != flags && text_before(it, &real).is_some());
            return Some(Self::Includer { command, before, rival });
        }
        let can_reach = |command: &&&CompileCommand| {
            include_folders(command).iter().any(|folder| real.starts_with(folder))
        };
        let reaching = nearest.iter().take(MAX_SOURCES_SEARCHED).find(can_reach);
        let first = nearest.first()?;
        let root_length = nearest.iter().map(|entry| shared(&entry.file, &first.file)).min()?;
        let root_length = root_length.min(first.file.iter().count() - 1);
        let is_inside = shared(&first.file, &file).max(shared(&first.file, &real)) >= root_length;
        reaching.or((chose || is_inside).then_some(first)).map(|command| Self::Neighbour(command))
    }
}

/// The flags that can change a layout, in one order.
fn layout_flags(command: &CompileCommand) -> Vec<String> {
    const PREFIXES: [&str; 5] = ["-D", "-U", "-m", "-fpack", "-fshort"];
    let (mut flags, mut words) = (Vec::new(), with_response_files(command).into_iter());
    while let Some(mut flag) = words.next() {
        if flag == "-D" || flag == "-U" {
            flag.extend(words.next());
        }
        // The kernel's build and CMake give each file or library one of these.
        let only_names = flag.starts_with("-DKBUILD_") || flag.ends_with("_EXPORTS");
        if PREFIXES.iter().any(|prefix| flag.starts_with(prefix)) && !only_names {
            flags.push(flag);
        }
    }
    flags.sort_unstable();
    flags
}

/// The folders that `flags` add to the search for headers, in their order.
pub(super) fn search_path(flags: &[impl AsRef<std::ffi::OsStr>]) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    let mut words = flags.iter().map(AsRef::as_ref);
    while let Some(word) = words.next() {
        let word = word.to_str().unwrap_or_default();
        match ["-I", "-iquote", "-isystem"].iter().find_map(|flag| word.strip_prefix(flag)) {
            Some("") => folders.extend(words.next().map(PathBuf::from)),
            Some(joined) => folders.push(joined.into()),
            None => {}
        }
    }
    folders
}

/// The command as it must be to run from the current folder, where the user's own paths start.
pub(super) fn settings(command: &CompileCommand) -> Settings {
    let rebased = |path: &str| {
        let full = command.directory.join(path);
        // What is not there may be found through the search path, as `-include stdint.h` is.
        if full.exists() { shortened(&full).display().to_string() } else { path.to_owned() }
    };
    let mut flags = Vec::new();
    let mut words = with_response_files(command).into_iter();
    while let Some(word) = words.next() {
        let path_flag = PATH_FLAGS.iter().find_map(|flag| Some((*flag, word.strip_prefix(flag)?)));
        match (path_flag, word.split_once('=')) {
            _ if hides_types(&word) => {}
            (Some((flag, "")), _) => {
                flags.push(flag.to_owned());
                // CMake hands clang both the flag and its path through `-Xclang`.
                for value in words.by_ref() {
                    let is_path = value != "-Xclang";
                    flags.push(if is_path { rebased(&value) } else { value });
                    if is_path {
                        break;
                    }
                }
            }
            (Some((flag, path)), _) if !path.starts_with('=') => {
                flags.push(format!("{flag}{}", rebased(path)));
            }
            (_, Some((flag, value))) if !flag.starts_with("-D") && value.contains(['/', '.']) => {
                flags.push(format!("{flag}={}", rebased(value)));
            }
            _ => flags.push(word),
        }
    }
    let compiler = command.compiler();
    let program =
        if compiler.contains('/') { command.directory.join(compiler) } else { compiler.into() };
    let is_cpp = compiler.contains("++") || Dialect::of(&command.file) == Some(Dialect::Cpp);
    Settings {
        dialect: if is_cpp { Dialect::Cpp } else { Dialect::C },
        program: Some(program.display().to_string()),
        flags: flags.into_iter().map(Into::into).collect(),
    }
}

/// Relative to the current folder if it is below that, so that reports name files briefly.
pub(super) fn shortened(path: &Path) -> PathBuf {
    // After a symbolic link, `..` does not undo the step before it.
    let plain = normalised(path);
    let path = if plain.canonicalize().ok() == path.canonicalize().ok() { &plain } else { path };
    match std::env::current_dir().ok().and_then(|current| path.strip_prefix(current).ok()) {
        Some(relative) if relative.as_os_str().is_empty() => ".".into(),
        Some(relative) => relative.to_owned(),
        None => path.to_owned(),
    }
}

/// The flags, with each `@FILE` replaced by those in it.
pub(super) fn with_response_files(command: &CompileCommand) -> Vec<String> {
    let mut flags = Vec::new();
    for flag in command.flags() {
        let file = flag.strip_prefix('@').map(|file| command.directory.join(file));
        match file.and_then(|file| shlex::split(&std::fs::read_to_string(file).ok()?)) {
            Some(words) => flags.extend(words),
            None => flags.push(flag.to_owned()),
        }
    }
    flags
}

/// The flags with which a build keeps its debug info small.
fn hides_types(flag: &str) -> bool {
    const PREFIXES: [&str; 10] = [
        "-g0",
        "-g1",
        "-ggdb0",
        "-ggdb1",
        "-gline-",
        "-gmlt",
        "-gsplit-dwarf",
        "-femit-struct-debug",
        "-feliminate-unused-debug-types",
        "-fno-standalone-debug",
    ];
    PREFIXES.iter().any(|prefix| flag.starts_with(prefix))
}
