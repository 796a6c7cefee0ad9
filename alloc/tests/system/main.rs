//! What the kernel and the global allocator see, and what happens when they refuse. These are
//! properties of a whole process, so each test runs in one of its own.

#![cfg(target_os = "linux")]

mod fork;
mod global;
#[cfg(not(slabfit_portable))]
mod kernel;
#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

const MIB: usize = 1 << 20;

/// Starts the test program again to run only the calling test, and there runs `test`.
fn in_own_process(test: impl FnOnce()) {
    const MARK: &str = "SLABFIT_TEST_IS_ALONE";
    if std::env::var_os(MARK).is_some() {
        return test();
    }
    let thread = std::thread::current();
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command.args(["--exact", thread.name().unwrap()]).env(MARK, "1").output().unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && report.contains(" 1 passed"), "{report}");
}
