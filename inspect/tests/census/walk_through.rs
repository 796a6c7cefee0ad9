//! The first case of `docs/too-big.md`: an extension that leaks in a PostgreSQL backend.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;

use serde_json::json;

use crate::postgres::single_server;
use crate::support::*;

/// The server is one process, which has called the extension's function 100,000 times.
fn with_leaking_server(programs: &Path, check: impl FnOnce(&Scratch, &str)) {
    let scratch = Scratch::new();
    let mut server = single_server(&scratch, programs, "cc -O2 -g", "graph/audit.c");
    let mut child = server.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let module = scratch.path("module.so");
    let script = format!(
        "create function audit(int) returns void as '{}' language c\n\
         select count(audit(g)) from generate_series(1, 100000) g\nselect 'done'\n",
        module.display()
    );
    child.stdin.as_mut().unwrap().write_all(script.as_bytes()).unwrap();
    let mut answers = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    answers.find(|line| line.contains("\"done\"")).unwrap();
    let mut server = Target { pid: child.id().to_string(), child, truth: json!(null) };
    wait_until("the server to wait", || server.status("State").starts_with('S'));

    check(&scratch, &server.pid);
    // So that it removes its shared memory.
    drop(server.child.stdin.take());
    server.child.wait().unwrap();
}

fn the_struct_is_named(scratch: &Scratch, pid: &str) {
    let run = scratch.layout(&["leaks", "--pid", pid, "--exit-code", "--format=json"]);
    assert_eq!(run.code, 1, "{}", run.stderr);
    let leaks: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
    let [entries, actions, ..] = items(&leaks, "groups") else { panic!("{leaks:#}") };
    assert_eq!(
        json!([entries["type"], entries["context"]]),
        json!(["AuditEntry", "TopMemoryContext"])
    );
    // The latest is kept, and a stale word can keep a few more.
    assert!((99_990..100_000).contains(&number(entries, "root_count")), "{entries}");
    assert!((99_990..100_000).contains(&number(actions, "count")), "{actions}");
    assert_eq!(actions["held_by"], 0);
}

#[test]
#[ignore = "needs benches/make-postgres 18"]
fn a_leaking_extension_as_the_page_shows_it() {
    with_leaking_server(&corpus().join("pg18/bin").canonicalize().unwrap(), |scratch, pid| {
        the_struct_is_named(scratch, pid);
        let page =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/too-big.md"))
                .unwrap();
        for (command, line) in [
            (&["census"][..], "x AuditEntry, mostly under (nothing points to it)."),
            (&["leaks"], "x AuditEntry in TopMemoryContext: 13.0 MiB, holding 2.3 MiB more."),
            (&["why", "AuditEntry"], "136  latest_entry"),
        ] {
            assert_says(&page, &[line]);
            assert_says(&scratch.layout(&[command, &["--pid", pid]].concat()).text(), &[line]);
        }
    });
}

#[test]
#[ignore = "needs Debian's PostgreSQL 15 with its headers"]
fn only_the_extension_needs_debug_info() {
    with_leaking_server(Path::new("/usr/lib/postgresql/15/bin"), the_struct_is_named);
}
