use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub(crate) use crate::run::{Run, number};

pub(crate) fn cases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/contexts")
}

pub(crate) fn case(name: &str) -> String {
    std::fs::read_to_string(cases().join(name)).unwrap()
}

/// Runs in the folder of cases, so that they go by their bare names.
pub(crate) fn contexts(args: &[&str]) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_layout"));
    Run::of(command.current_dir(cases()).arg("contexts").args(args))
}

pub(crate) fn contexts_of(content: impl AsRef<[u8]>, args: &[&str]) -> Run {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), content).unwrap();
    contexts(&[&[file.path().to_str().unwrap()], args].concat())
}

pub(crate) fn logged_dump(second: u64, children: &[(&str, u64)]) -> String {
    let line = |text: String| format!("2026-12-25 03:00:0{second} UTC [42] LOG:  {text}\n");
    let figures = |used: u64| format!("1 blocks; 0 free (0 chunks); {used} used");
    let mut log = line("logging memory contexts of PID 42".to_owned());
    log += &line(format!("level: 1; TopMemoryContext: 8 total in {}", figures(8)));
    for (name, used) in children {
        log += &line(format!("level: 2; {name}: {used} total in {}", figures(*used)));
    }
    let total = 8 + children.iter().map(|(_, used)| used).sum::<u64>();
    log + &line(format!("Grand total: {total} bytes in {}", figures(total)))
}

pub(crate) const JSON: &[&str] = &["--format", "json"];

/// The dumps, less their source, so that two files can be compared.
#[track_caller]
pub(crate) fn dumps_of(content: impl AsRef<[u8]>) -> Vec<Value> {
    let mut dumps = contexts_of(content, JSON).json()["dumps"].as_array().unwrap().clone();
    dumps.iter_mut().for_each(|dump| dump["source"] = Value::Null);
    dumps
}

pub(crate) fn named<'a>(entries: &'a Value, name: &str) -> &'a Value {
    let found = entries.as_array().unwrap().iter().find(|entry| entry["name"] == name);
    found.unwrap_or_else(|| panic!("no {name}"))
}

/// Each context's path of names with its bytes, which is the tree without its idents.
pub(crate) fn shape(dump: &Value) -> Vec<(String, u64, u64)> {
    let mut pending = vec![(String::new(), &dump["tree"])];
    let mut shape = Vec::new();
    while let Some((above, node)) = pending.pop() {
        let path = format!("{above}/{}", node["name"].as_str().unwrap());
        pending
            .extend(node["children"].as_array().unwrap().iter().map(|child| (path.clone(), child)));
        shape.push((path, number(node, "total_bytes"), number(node, "used_bytes")));
    }
    shape.sort();
    shape
}
