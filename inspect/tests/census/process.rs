//! `--pid` must leave the process as it found it.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use crate::support::*;

#[test]
fn the_process_goes_on_even_if_layout_is_killed() {
    let scratch = Scratch::with_inventory();
    let mut target = scratch.start("exec ./inventory 30");
    let mut was_caught = false;
    while !was_caught {
        let mut layout = scratch.command(env!("CARGO_BIN_EXE_layout"));
        layout.args(["census", "--pid", &target.pid]).stdout(Stdio::null());
        let mut layout = layout.spawn().unwrap();
        wait_until("the stop", || {
            was_caught = target.status("State").starts_with('t');
            was_caught || layout.try_wait().unwrap().is_some()
        });
        layout.kill().unwrap();
        let code = layout.wait().unwrap().code();
        assert!(matches!(code, None | Some(0)), "{code:?}");
    }
    wait_until("the process to go on", || target.status("State").starts_with('S'));
    assert_eq!(target.status("TracerPid"), "0");
    drop(target.child.stdin.take());
    assert!(target.child.wait().unwrap().success());
}

#[test]
fn a_stopped_process_stays_stopped_and_the_pause_is_reported() {
    let scratch = Scratch::with_inventory();
    let target = scratch.start("exec ./inventory");
    scratch.sh(&format!("kill -STOP {}", target.pid));
    wait_until("the stop", || target.status("State").starts_with('T'));
    assert!(scratch.census(&["--pid", &target.pid])["pause_seconds"].as_f64().unwrap() > 0.0);
    wait_until("the stop to hold", || target.status("State").starts_with('T'));
}

#[test]
fn no_signal_is_lost_while_threads_come_and_go() {
    let scratch = Scratch::new();
    scratch.build("cc -O2 -g -pthread", "restless.c", "restless");
    let mut target = scratch.start("exec ./restless");
    for _ in 0..10 {
        scratch.census(&["--pid", &target.pid]);
    }
    target.child.stdin.take().unwrap().write_all(b"\n").unwrap();
    let mut lost = String::new();
    BufReader::new(target.child.stdout.take().unwrap()).read_line(&mut lost).unwrap();
    assert_eq!(lost, "0 lost\n");
}

#[test]
fn a_process_that_is_gone_or_not_ours_gets_a_clear_message() {
    let scratch = Scratch::new();
    scratch.layout(&["census", "--pid", "2147483647"]).fails_with("there is no process");

    // A program that is not dumpable refuses even its own user.
    scratch.write(
        "private.c",
        "#include <sys/prctl.h>\n#include <unistd.h>\nint main(void) { char byte; \
         prctl(PR_SET_DUMPABLE, 0); return write(1, \"{}\\n\", 3) + read(0, &byte, 1); }",
    );
    let layout = env!("CARGO_BIN_EXE_layout");
    scratch.sh("cc private.c -o private; chmod a+rx .");
    let target = scratch.start("exec ./private");
    let mut command = scratch.command(layout);
    if scratch.path("").metadata().unwrap().uid() == 0 {
        std::fs::copy(layout, scratch.path("layout")).unwrap();
        command = scratch.command("sh");
        std::os::unix::process::CommandExt::uid(&mut command, 65534).args([
            "-c",
            "./layout \"$@\"",
            "sh",
        ]);
    }
    Run::of(command.args(["census", "--pid", &target.pid])).fails_with("no permission to attach");
}
