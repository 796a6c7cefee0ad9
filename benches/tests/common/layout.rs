//! Runs the `layout` command.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

pub(crate) const RELCACHE: &str = env!("CARGO_BIN_EXE_relcache");

/// Cargo gives a test only its own package's programs. `cargo test --workspace` has built this one
/// beside them, and otherwise it is built here.
pub(crate) static LAYOUT: LazyLock<PathBuf> = LazyLock::new(|| {
    let name = format!("layout{}", std::env::consts::EXE_SUFFIX);
    let beside = Path::new(RELCACHE).with_file_name(&name);
    if beside.exists() {
        return beside;
    }
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let build = ["build", "--quiet", "-p", "slabfit-inspect", "--target-dir"];
    assert!(Command::new(env!("CARGO")).args(build).arg(target).status().unwrap().success());
    target.join("debug").join(name)
});

pub(crate) fn run(program: &Path, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let mut command = Command::new(program);
    let mut child =
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{arguments:?}");
    output.stdout
}

pub(crate) fn layout(arguments: &[&str], input: &[u8]) -> Value {
    serde_json::from_slice(&run(&LAYOUT, &[arguments, &["--format", "json"]].concat(), input))
        .unwrap()
}
