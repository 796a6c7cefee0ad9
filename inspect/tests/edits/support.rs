use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub(crate) use crate::run::{Run, number};

pub(crate) fn cases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/edits")
}

pub(crate) fn corpus(name: &str) -> String {
    let default = || Path::new(&std::env::var("HOME").unwrap()).join(".cache/slabfit-corpus");
    let folder = std::env::var_os("SLABFIT_CORPUS").map_or_else(default, PathBuf::from);
    folder.join(name).to_str().unwrap().to_owned()
}

/// A scratch folder that starts with a copy of the cases, and in which commands run.
pub(crate) struct Folder(tempfile::TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for case in fs::read_dir(cases()).unwrap().map(Result::unwrap) {
            fs::copy(case.path(), folder.0.path().join(case.file_name())).unwrap();
        }
        folder
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs `layout`. Spaces split the line, except between single quotes.
    pub(crate) fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line))
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let pieces = line.split('\'').enumerate();
        let args = pieces.flat_map(|(index, piece)| match index % 2 {
            0 => piece.split_whitespace().collect(),
            _ => vec![piece],
        });
        let mut command = Command::new(env!("CARGO_BIN_EXE_layout"));
        command.current_dir(self.0.path()).args(args);
        command
    }

    #[track_caller]
    pub(crate) fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} --format json")).json()
    }

    /// Runs another program, which must succeed.
    #[track_caller]
    pub(crate) fn tool(&self, program: &str, args: &[&str]) -> String {
        Run::of(Command::new(program).current_dir(self.0.path()).args(args)).text()
    }

    /// Compiles C, or with `-xc++` among the flags C++, keeping every type.
    #[track_caller]
    pub(crate) fn compile(&self, object: &str, source: &str, flags: &[&str]) {
        let name = format!("{object}.c");
        self.write(&name, source);
        let own = ["-g", "-w", "-fno-eliminate-unused-debug-types", "-c", &name, "-o", object];
        self.tool("cc", &[flags, &own].concat());
    }

    pub(crate) fn compile_rust(&self, object: &str, source: &str) {
        self.tool(
            "rustc",
            &["-g", "--crate-type=lib", "--emit=obj", "-Clink-dead-code", "-o", object, source],
        );
    }
}

/// One key of each entry of a list.
pub(crate) fn column(entries: &Value, key: &str) -> Vec<Value> {
    entries.as_array().unwrap().iter().map(|entry| entry[key].clone()).collect()
}
