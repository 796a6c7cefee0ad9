use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) fn case(name: &str) -> String {
    format!("{}/tests/cases/layouts/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// A directory to build in and run from.
pub(crate) struct Scratch(TempDir);

impl Scratch {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn copy_case(&self, name: &str) -> &Self {
        self.write(name, std::fs::read(case(name)).unwrap())
    }

    /// Runs a shell command that must succeed, and gives its output.
    pub(crate) fn sh(&self, script: &str) -> String {
        succeeded(self.command("sh").args(["-ec", script]).output().unwrap())
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path());
        command
    }

    pub(crate) fn layout(&self, args: &[&str]) -> Command {
        let mut command = self.command(Path::new(env!("CARGO_BIN_EXE_layout")));
        for variable in ["COLUMNS", "NO_COLOR", "CLICOLOR_FORCE", "PG_CONFIG", "DEBUGINFOD_URLS"] {
            command.env_remove(variable);
        }
        command.args(args);
        command
    }

    pub(crate) fn text(&self, args: &[&str]) -> String {
        succeeded(self.layout(args).output().unwrap())
    }

    pub(crate) fn json(&self, args: &[&str]) -> Value {
        let args = [&[args[0], "--format", "json"], &args[1..]].concat();
        serde_json::from_str(&self.text(&args)).unwrap()
    }

    /// The one definition of a type.
    pub(crate) fn inspect(&self, input: &str, name: &str) -> Value {
        let document = self.json(&["inspect", input, name]);
        assert_eq!(items(&document["types"]).len(), 1, "{name} in {input}");
        document["types"][0].clone()
    }

    /// The message of a run that must exit with 2.
    pub(crate) fn refusal(&self, args: &[&str]) -> String {
        refused(&mut self.layout(args))
    }
}

pub(crate) fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub(crate) fn refused(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2), "{command:?}: {message}");
    assert!(output.stdout.is_empty(), "{command:?}");
    message
}

#[track_caller]
pub(crate) fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
    }
}

pub(crate) fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// A type's members by name, with anonymous ones opened out as C does.
pub(crate) fn members(entry: &Value) -> BTreeMap<&str, &Value> {
    let mut found = BTreeMap::new();
    for member in items(&entry["members"]) {
        match member["name"].as_str() {
            Some(name) => drop(found.insert(name, member)),
            None => found.extend(members(member)),
        }
    }
    found
}
