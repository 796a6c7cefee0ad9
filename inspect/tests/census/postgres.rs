//! Real PostgreSQL backends, against the server's own figures.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;

/// The server refuses to run as root.
const NOBODY: u32 = 65534;

/// As `benches/make-postgres` or `benches/make-corpus` installs it.
fn with_debug_info(version: u32) -> PathBuf {
    let programs = corpus().join(format!("pg{version}/bin")).canonicalize();
    programs.unwrap_or_else(|_| panic!("run benches/make-postgres {version}"))
}

/// Builds an extension as `module.so`, makes a cluster, and returns the command for a server of one process.
pub(crate) fn single_server(
    scratch: &Scratch,
    programs: &Path,
    compiler: &str,
    source: &str,
) -> Command {
    let is_root = scratch.path("").metadata().unwrap().uid() == 0;
    let program = |name: &str| {
        let mut command = scratch.command(programs.join(name).to_str().unwrap());
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    };
    let headers = Run::of(program("pg_config").arg("--includedir-server")).text();
    scratch.build(&format!("{compiler} -shared -fPIC -I{}", headers.trim()), source, "module.so");
    if is_root {
        chown(scratch.path(""), Some(NOBODY), Some(NOBODY)).unwrap();
    }
    Run::of(program("initdb").args("-D data -A trust --no-locale --no-sync".split(' '))).text();

    let mut server = program("postgres");
    server.args("--single -D data -c jit=off postgres".split(' ')).stdin(Stdio::piped());
    server
}

/// Loads `contexts.c` into a server of one process, which then holds a context of every kind.
fn with_server(programs: &Path, check: impl FnOnce(&Value, &Value, &str)) {
    let scratch = Scratch::new();
    let mut server = single_server(&scratch, programs, "cc", "contexts.c");
    let mut child = server.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let module = scratch.path("module.so");
    writeln!(child.stdin.as_mut().unwrap(), "load '{}'", module.display()).unwrap();
    let mut log = BufReader::new(child.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
    let grand_total = log.find(|line| line.starts_with("Grand total")).unwrap();
    let truth = serde_json::from_str(&log.next().unwrap()).unwrap();
    let mut server = Target { pid: child.id().to_string(), child, truth };

    check(&scratch.census(&["--pid", &server.pid]), &server.truth, &grand_total);
    // So that it removes its shared memory.
    drop(server.child.stdin.take());
    server.child.wait().unwrap();
}

fn totals_are_the_servers(programs: &Path, allocator: &str) {
    with_server(programs, |census, truth, total| assert_totals(census, truth, total, allocator));
}

fn assert_totals(census: &Value, truth: &Value, grand_total: &str, allocator: &str) {
    let heap = &census["heaps"][0];
    let [total, blocks, free, used] =
        ["total_bytes", "blocks", "free_bytes", "used_bytes"].map(|key| number(heap, key));
    let ours =
        [format!(" {total} bytes in {blocks} blocks; {free} free "), format!(" {used} used")];
    assert_says(grand_total, &[&ours[0], &ours[1]]);
    assert_eq!(heap["allocator"], allocator);
    assert!(!census["warnings"].to_string().contains("corrupt"), "{}", census["warnings"]);
    for (name, live) in truth.as_object().unwrap() {
        let found = number(named(census, "contexts", name), "chunk_count");
        // Since version 16, Generation does not mark the chunks that it frees.
        let is_bound = name == "test generation" && allocator != "pg15";
        assert!(found == *live || is_bound && found > live.as_u64().unwrap(), "{name}: {found}");
    }
    // A hash table's context goes by the name that the server shows.
    named(census, "contexts", "Relcache by OID");
    assert!(find(items(census, "contexts"), "name", "dynahash").is_none());
}

#[test]
#[ignore = "needs Debian's PostgreSQL 15 with its headers"]
fn a_stripped_server() {
    totals_are_the_servers(Path::new("/usr/lib/postgresql/15/bin"), "pg15");
}

#[test]
#[ignore = "needs benches/make-postgres 15"]
fn version_15_from_source() {
    totals_are_the_servers(&with_debug_info(15), "pg15");
}

#[test]
#[ignore = "needs benches/make-postgres 18"]
fn version_18_from_source() {
    totals_are_the_servers(&with_debug_info(18), "pg18");
}

/// Only the allocators and the hash table are compiled again, first with the checks of assertions.
#[test]
#[ignore = "needs benches/make-corpus"]
fn a_server_with_assertions_or_with_other_structs() {
    let scratch = Scratch::new();
    let installed = with_debug_info(18).join("..");
    let (installed, programs) = (installed.display(), scratch.path("bin"));
    let relink = |flags: &str| {
        scratch.sh(&format!(
            "source={installed}/../pg18-src/src; here=$PWD; \
             cc -g {flags} -D_GNU_SOURCE -I$source/include -c $source/backend/utils/mmgr/*.c $source/backend/utils/hash/dynahash.c; \
             cd $source/..; others=$(cat src/backend/*/objfiles.txt src/timezone/objfiles.txt | xargs -n1 | grep -Ev '/mmgr/|dynahash'); \
             cc $others $here/*.o src/common/libpgcommon_srv.a src/port/libpgport_srv.a -rdynamic -lm -o $here/bin/postgres"
        ))
    };
    scratch.sh(&format!(
        "chmod a+rx .; mkdir bin; cp {installed}/bin/initdb {installed}/bin/pg_config bin; \
         ln -s {installed}/include {installed}/lib {installed}/share ."
    ));
    let is_refused = |cause: &str| {
        with_server(&programs, |census, _, _| {
            assert_eq!(census["heaps"][0]["allocator"], "glibc");
            assert_says(&census["warnings"].to_string(), &["pg18 cannot be read", cause]);
        });
    };
    relink("-DMEMORY_CONTEXT_CHECKING");
    totals_are_the_servers(&programs, "pg18");
    scratch.sh("strip -g bin/postgres");
    is_refused("built with assertions");
    // As in version 19, a hash table does not say how long its segments are.
    relink("-Dssize=renamed");
    with_server(&programs, |census, _, _| {
        let [entries, relations] =
            ["relidcacheent", "RelationData"].map(|name| named(census, "types", name));
        assert_eq!(
            json!([entries["count_min"], entries["count_max"]]),
            json!([relations["count"], relations["count"]])
        );
        assert_eq!(census["incomplete"], false, "{}", census["warnings"]);
    });
    relink("-DallocChunkLimit=renamed");
    is_refused("no `AllocSetContext.allocChunkLimit`");
}

#[test]
#[ignore = "needs benches/make-postgres 18, Python, gdb"]
fn a_warm_backend() {
    let scratch = Scratch::new();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/make-pg-core");
    Run::of(scratch.command(script).arg(with_debug_info(18)).args([".", "1000"])).text();
    let truth: Value = serde_json::from_slice(&scratch.read("truth.json")).unwrap();

    let census = scratch.census(&["core", "--type", "RelationData"]);
    let heap = &census["heaps"][0];
    for key in ["total_bytes", "used_bytes", "free_bytes", "blocks"] {
        assert_eq!(heap[key], truth[key], "{key}");
    }
    assert_eq!(heap["context_count"], truth["contexts"]);
    assert_counts(&census, &truth);
    for (name, set) in truth["nonzero"]["RelationData"].as_object().unwrap() {
        let member = named(named(&census, "types", "RelationData"), "members", name);
        assert_eq!(&member["nonzero"], set, "{name}");
    }
    assert_typed(&census, 97);

    let advice = scratch.json(&["advise", "core"]);
    let step = |subject: &str, kind: &str| {
        let found = find(items(&advice, "advice"), "type", subject);
        let step = found.and_then(|found| find(items(found, "steps"), "kind", kind));
        step.unwrap_or_else(|| panic!("no {kind} step for {subject}")).clone()
    };
    assert_says(
        &step("RelationData", "union").to_string(),
        &["rd_indam", "rd_indexlist", "relkind"],
    );
    assert!(!step("RelationData", "union").to_string().contains("rd_amcache"));
    assert_ne!(step("RelationData", "slab")["saved_bytes"], 0);
    assert!(!advice.to_string().contains("\"FormData_"));
    for key in ["count", "count_min", "count_max"] {
        let advised = find(items(&advice, "advice"), "type", "catctup").unwrap();
        assert_eq!(advised[key], named(&census, "types", "catctup")[key]);
    }
    step("IndexAmRoutine", "share");
    step("catctup", "slab");
    step("index info", "context");
}
