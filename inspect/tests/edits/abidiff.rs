//! The ABI gate against libabigail's `abidiff`, on seeded random changes.
//!
//! `abidiff` reports every change that it does not deem harmless, additions too, so its exit code
//! is no oracle. Its report is: a break is a line about an offset, a deletion, a type or a value.

use std::collections::BTreeSet;
use std::process::Command;

use crate::abi::breaks;
use crate::run::Run;
use crate::support::Folder;

const CASES: usize = 300;
/// No two are the same type, or differ only by a typedef or a qualifier.
const TYPES: [&str; 9] = [
    "char @",
    "short @",
    "int @",
    "long @",
    "double @",
    "char *@",
    "short @[3]",
    "int (*@)(int)",
    "int (*@)(long, int)",
];
/// What `abidiff` says when something that was there is no longer as it was.
const SIGNS_OF_A_BREAK: [&str; 7] = [
    "offset changed from",
    "data member deletion",
    "' changed:\n",
    "enumerator deletion",
    "enumerator change",
    "name of '",
    "was replaced",
];

#[derive(Clone)]
struct Case {
    members: Vec<String>,
    enumerators: Vec<String>,
    callback: &'static str,
}

impl Case {
    fn new(random: &mut fastrand::Rng) -> Self {
        let members = (0..random.usize(2..7)).map(|at| member(random, &format!("m{at}"))).collect();
        let enumerators = (0..random.usize(2..5)).map(|at| format!("E#_{at}")).collect();
        Self { members, enumerators, callback: "int" }
    }

    fn changed(&self, random: &mut fastrand::Rng) -> Self {
        let mut new = self.clone();
        let (at, count) = (random.usize(..self.members.len()), self.enumerators.len());
        match random.u8(..10) {
            0..=2 => new.members.insert(at + 1, member(random, "added")),
            3 => drop(new.members.remove(at)),
            4 => new.members.swap(at, random.usize(..self.members.len())),
            5 => new.members[at] = member(random, &format!("m{at}")),
            6 | 7 => new.enumerators.insert(random.usize(count - 1..=count), "E#_NEW".to_owned()),
            8 => drop(new.enumerators.remove(random.usize(..count))),
            _ => new.callback = ["int", "long", "int, int"][random.usize(..3)],
        }
        new
    }

    fn source(&self, number: usize) -> String {
        let (members, enumerators) = (self.members.join("; "), self.enumerators.join(", "));
        let text = format!(
            "enum e# {{ {enumerators} }}; typedef void f#({});\n\
             struct s# {{ enum e# kind; f# *call; {members}; }}; void use#(struct s# *it) {{}}\n",
            self.callback
        );
        text.replace('#', &number.to_string())
    }
}

fn member(random: &mut fastrand::Rng, name: &str) -> String {
    TYPES[random.usize(..TYPES.len())].replace('@', name)
}

/// The number in a name such as `s12` or `use12(s12*)`.
fn case_number(text: &str) -> usize {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit());
    numbers.find(|digits| !digits.is_empty()).unwrap().parse().unwrap()
}

#[test]
#[ignore = "needs abidiff"]
fn the_gate_agrees_with_abidiff_on_random_changes() {
    let mut random = fastrand::Rng::with_seed(15);
    let old: Vec<Case> = (0..CASES).map(|_| Case::new(&mut random)).collect();
    let new: Vec<Case> = old.iter().map(|case| case.changed(&mut random)).collect();
    let folder = Folder::new();
    for (name, cases) in [("old.o", &old), ("new.o", &new)] {
        let source: String = cases.iter().enumerate().map(|(at, case)| case.source(at)).collect();
        folder.compile(name, &source, &[]);
    }
    let found = breaks(&folder, "new.o --baseline old.o --abi");
    let ours: BTreeSet<usize> = found.iter().map(|each| case_number(each)).collect();

    let mut abidiff = Command::new("abidiff");
    abidiff.current_dir(folder.path("")).args(["--redundant", "--harmless", "old.o", "new.o"]);
    let report = Run::of(&mut abidiff).stdout;
    let mut theirs = BTreeSet::new();
    for section in report.split("[C] 'function void ").skip(1) {
        if SIGNS_OF_A_BREAK.iter().any(|sign| inside_the_struct(section).contains(sign)) {
            theirs.insert(case_number(section));
        }
    }
    for &case in ours.symmetric_difference(&theirs) {
        eprintln!("{}{}", old[case].source(case), new[case].source(case));
    }
    assert_eq!(ours, theirs);
    assert!((CASES / 3..CASES * 4 / 5).contains(&ours.len()), "{} break", ours.len());
}

/// Less the line that only leads to the enum, which is there for an addition to it too.
fn inside_the_struct(section: &str) -> String {
    let lines = section.lines().filter(|line| !line.contains(" kind' changed:"));
    lines.map(|line| format!("{line}\n")).collect()
}
