//! `layout plan --emit patch`. Each patch is applied, and the result is given to the compiler.

mod c;
mod cpp;
mod indirect;
mod meaning;
mod postgres;
mod program;
mod refusals;
mod rust;
mod seeded;

use crate::support::{Folder, Run, number};

/// Applies a unified diff of one file, and insists that its context is there.
fn applied(text: &[u8], diff: &[u8]) -> Vec<u8> {
    let old: Vec<&[u8]> = text.split_inclusive(|&byte| byte == b'\n').collect();
    let (mut new, mut next) = (Vec::new(), 0);
    for line in diff.split_inclusive(|&byte| byte == b'\n').skip(2) {
        match line.split_first().unwrap() {
            (b'@', rest) => {
                let header = String::from_utf8_lossy(rest);
                let start: usize = header[3..].split([',', ' ']).next().unwrap().parse().unwrap();
                new.extend(old[next..start - 1].concat());
                next = start - 1;
            }
            (b'+', rest) => new.extend(rest),
            (sign, rest) => {
                assert_eq!(old[next], rest);
                new.extend(if *sign == b' ' { rest } else { &[] });
                next += 1;
            }
        }
    }
    [new, old[next..].concat()].concat()
}

/// A source file, and the object that is built from it.
struct Project {
    folder: Folder,
    file: &'static str,
}

impl Project {
    fn new(file: &'static str, source: impl AsRef<[u8]>) -> Self {
        let project = Self { folder: Folder::new(), file };
        project.folder.write(file, source);
        project.build();
        project
    }

    #[track_caller]
    fn build(&self) {
        if self.file.ends_with(".rs") {
            return self.folder.compile_rust("built.o", self.file);
        }
        let flags =
            ["-g", "-w", "-fno-eliminate-unused-debug-types", "-c", "-o", "built.o", self.file];
        self.folder.tool("cc", &flags);
    }

    fn ask(&self, words: &str) -> Run {
        self.folder.run(&format!("plan built.o {words} --emit patch"))
    }

    /// Patches the file, which must then compile to `size`. Gives its text, and the warnings.
    #[track_caller]
    fn patch(&self, words: &str, name: &str, size: u64) -> (String, String) {
        let before = self.folder.read(self.file);
        let run = self.ask(words);
        assert_eq!(self.folder.read(self.file), before);
        let warnings = run.stderr.clone();
        self.folder.write(self.file, applied(before.as_bytes(), run.text().as_bytes()));
        let after = self.folder.read(self.file);
        println!("{after}");
        self.build();
        assert_eq!(
            number(&self.folder.json(&format!("inspect built.o {name}"))["types"][0], "size"),
            size
        );
        (after, warnings)
    }
}
