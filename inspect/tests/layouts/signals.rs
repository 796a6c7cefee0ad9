//! Files that change under the reader, and interrupts.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::support::{Scratch, assert_says, refused};

/// The binary is mapped before dwz's shared file is fetched, so a pipe in that file's place lets the
/// test choose the moment.
#[test]
fn a_file_that_is_truncated_while_it_is_read_is_an_error() {
    let scratch = Scratch::new();
    scratch.write(
        "a.c",
        "struct s { int a; } v; const char big[200000] = {1}; int main(void) { return 0; }",
    );
    scratch.sh("cc -g a.c -Wl,--build-id=0xabcd -o a; printf 'shared\\0\\022\\064' > link
         objcopy --add-section .gnu_debugaltlink=link a
         cc -g a.c -Wl,--build-id=0x1234 -o shared.debug
         mkdir -p server/buildid/1234; mkfifo server/buildid/1234/debuginfo");
    let mut command = scratch.layout(&["list", "a"]);
    command.env("DEBUGINFOD_URLS", format!("file://{}", scratch.path("server").display()));
    command.env("DEBUGINFOD_CACHE_PATH", scratch.path("cache"));
    let message = std::thread::scope(|scope| {
        let reader = scope.spawn(|| refused(&mut command));
        let mut pipe = File::create(scratch.path("server/buildid/1234/debuginfo")).unwrap();
        File::create(scratch.path("a")).unwrap();
        std::io::Write::write_all(&mut pipe, &scratch.read("shared.debug")).unwrap();
        drop(pipe);
        reader.join().unwrap()
    });
    assert_says(&message, &["error: a was truncated"]);
}

#[test]
fn an_interrupt_leaves_no_temporary_file() {
    let scratch = Scratch::new();
    scratch
        .write("a.h", "struct s { int a; };")
        .write("slow", "#!/bin/sh\necho started > started\nexec sleep 5")
        .sh("chmod +x slow; mkdir temp; mkfifo started");
    let commands: [&[&str]; 3] =
        [&["list", "a.h"], &["demo"], &["contexts", "--connect", "", "--psql", "./slow"]];
    for (args, signal) in
        commands.into_iter().zip([Signal::SIGTERM, Signal::SIGINT, Signal::SIGTERM])
    {
        let mut command = scratch.layout(args);
        command.env("CC", "./slow").env("TMPDIR", scratch.path("temp"));
        let mut child = command.process_group(0).stderr(Stdio::null()).spawn().unwrap();
        File::open(scratch.path("started")).unwrap().read_to_end(&mut Vec::new()).unwrap();
        assert_ne!(fs::read_dir(scratch.path("temp")).unwrap().count(), 0);

        let pid = Pid::from_raw(child.id() as i32);
        kill(pid, signal).unwrap();
        let status = child.wait().unwrap();
        let _ = killpg(pid, Signal::SIGKILL);
        // A shell makes its background jobs ignore SIGINT, and then the command runs to its end.
        assert!(status.signal() == Some(signal as i32) || signal == Signal::SIGINT, "{status}");
        assert_eq!(fs::read_dir(scratch.path("temp")).unwrap().count(), 0, "{args:?}");
    }
}
