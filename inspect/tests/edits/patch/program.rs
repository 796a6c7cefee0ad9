//! A program that is run, patched, built again, and must print the same.

use super::applied;
use crate::support::{Folder, Run};

pub(super) struct Program {
    pub(super) folder: Folder,
    build: String,
    output: String,
}

impl Program {
    /// `command` is the compiler and its flags.
    pub(super) fn new(command: &str, files: &[(&str, &str)]) -> Self {
        let folder = Folder::new();
        let mut build = format!("{command} -g -o app");
        for (name, text) in files {
            std::fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
            folder.write(name, text);
            build.extend([" ", name].into_iter().filter(|_| !name.ends_with(".h")));
        }
        let mut program = Self { folder, build, output: String::new() };
        program.output = program.run();
        program
    }

    #[track_caller]
    fn run(&self) -> String {
        self.folder.tool("sh", &["-c", &format!("{} && ./app", self.build)])
    }

    pub(super) fn ask(&self, words: &str) -> Run {
        let mut command = self.folder.command(&format!("plan app --emit patch {words}"));
        if let Some(clang) = self.build.split(' ').next().filter(|it| it.starts_with("clang")) {
            command.env("CC", clang).env("CXX", clang);
        }
        Run::of(&mut command)
    }

    /// Applies the patch, which must change something, and gives it.
    #[track_caller]
    pub(super) fn apply(&self, run: Run) -> String {
        let diff = run.text();
        println!("{diff}");
        assert!(!diff.is_empty());
        for part in diff.split("--- a/").skip(1) {
            let name = part.lines().next().unwrap();
            self.folder.write(name, applied(self.folder.read(name).as_bytes(), part.as_bytes()));
        }
        assert_eq!(self.run(), self.output);
        diff
    }

    #[track_caller]
    pub(super) fn patch(&self, words: &str) -> String {
        self.apply(self.ask(words))
    }
}
