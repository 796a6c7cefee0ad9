//! `compile_commands.json`, in which CMake, Meson, Bear and the kernel record how each file is built.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use slabfit_binary::normalised;
use slabfit_binary::text;
use slabfit_binary::{Error, ErrorKind};

pub(crate) const FILE_NAME: &str = "compile_commands.json";

/// Programs that only pass the rest of the command on to the compiler.
const LAUNCHERS: [&str; 4] = ["ccache", "sccache", "distcc", "icecc"];

pub(crate) struct CompileCommands {
    pub(crate) path: PathBuf,
    /// In the order of the file. A source that is built twice has two.
    pub(crate) entries: Vec<CompileCommand>,
}

/// How one source file is compiled.
#[derive(Clone)]
pub(crate) struct CompileCommand {
    /// Absolute. Paths in the flags are relative to it.
    pub(crate) directory: PathBuf,
    /// Absolute, and free of `.` and `..`.
    pub(crate) file: PathBuf,
    /// The compiler and then its arguments. Never empty.
    pub(crate) words: Vec<String>,
}

#[derive(Deserialize)]
struct StoredCommand {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

impl CompileCommands {
    /// `path` is the file, or the directory that holds it.
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let path = if path.is_dir() { path.join(FILE_NAME) } else { path.to_owned() };
        let bytes = std::fs::read(&path).map_err(|error| Error::io(&path, &error))?;
        let invalid = |cause: String| {
            let message = format!(
                "{} is not a list of compile commands ({cause}); have the build system write it again",
                path.display()
            );
            Error::new(ErrorKind::Damaged, message)
        };
        let stored: Vec<StoredCommand> = serde_json::from_str(&text::decode(&bytes))
            .map_err(|error| invalid(error.to_string()))?;
        let absolute = std::path::absolute(&path).map_err(|error| Error::io(&path, &error))?;
        let base = absolute.parent().unwrap_or(&absolute);

        let mut entries = Vec::with_capacity(stored.len());
        for entry in stored {
            let words = entry.arguments.or_else(|| shlex::split(entry.command.as_deref()?));
            let Some(mut words) = words.filter(|words| !words.is_empty()) else {
                return Err(invalid(format!("{} has no whole command", entry.file.display())));
            };
            while words.len() > 1 && is_launcher(&words[0]) && !words[1].starts_with('-') {
                words.remove(0);
            }
            let directory = base.join(entry.directory);
            let file = normalised(&directory.join(entry.file));
            entries.push(CompileCommand { directory, file, words });
        }
        Ok(Self { path, entries })
    }

    /// The first command that compiles this very file.
    pub(crate) fn for_file(&self, file: &Path) -> Option<&CompileCommand> {
        let real = file.canonicalize().ok()?;
        let mut namesakes = self.entries.iter().filter(|entry| {
            [file, &real].iter().any(|file| entry.file.file_name() == file.file_name())
        });
        namesakes.find(|entry| entry.file.canonicalize().is_ok_and(|other| other == real))
    }
}

impl CompileCommand {
    pub(crate) fn compiler(&self) -> &str {
        &self.words[0]
    }

    /// The arguments, less the source file and those that choose an action or write a file. With
    /// them, running the compiler in [`directory`](Self::directory) leaves the build as it is.
    pub(crate) fn flags(&self) -> Vec<&str> {
        const WITH_VALUE: [&str; 7] =
            ["-o", "-MF", "-MT", "-MQ", "-MJ", "--output", "--serialize-diagnostics"];
        const ALONE: [&str; 11] =
            ["-c", "-S", "-E", "-M", "-MM", "-MD", "-MMD", "-MP", "-MG", "-gsplit-dwarf", "--"];
        const PREFIXES: [&str; 11] = [
            "-o",
            "-MF",
            "-MT",
            "-MQ",
            "-MJ",
            "--output=",
            "-Wp,-MD",
            "-Wp,-MMD",
            "-save-temps",
            "-fdeps-",
            "-fmodule-output",
        ];
        let mut flags = Vec::new();
        let mut words = self.words[1..].iter().map(String::as_str);
        while let Some(word) = words.next() {
            let is_source =
                !word.starts_with('-') && normalised(&self.directory.join(word)) == self.file;
            if WITH_VALUE.contains(&word) {
                words.next();
            } else if !is_source
                && !ALONE.contains(&word)
                && !PREFIXES.iter().any(|prefix| word.starts_with(prefix))
            {
                flags.push(word);
            }
        }
        flags
    }
}

fn is_launcher(program: &str) -> bool {
    Path::new(program).file_stem().is_some_and(|name| LAUNCHERS.iter().any(|known| name == *known))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_the_flags_that_write_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let json = r#"[
          {"directory": "build", "file": "../a b.c",
           "command": "ccache gcc -DNAME=\"\\\"x y\\\"\" -I inc -MD -MF a.d -o a.o -c '../a b.c'"},
          {"directory": "build", "file": "../c.c",
           "arguments": ["clang", "-Wp,-MMD,c.d", "-m32", "-oc.o", "-c", "./../c.c"]}]"#;
        std::fs::write(folder.path().join(FILE_NAME), json).unwrap();
        std::fs::write(folder.path().join("c.c"), "").unwrap();
        let commands = CompileCommands::read(folder.path()).unwrap();
        let first = &commands.entries[0];
        assert_eq!(first.file, folder.path().join("a b.c"));
        assert_eq!((first.compiler(), first.flags()), ("gcc", vec!["-DNAME=\"x y\"", "-I", "inc"]));
        assert_eq!(commands.for_file(&folder.path().join("c.c")).unwrap().flags(), ["-m32"]);
    }
}
