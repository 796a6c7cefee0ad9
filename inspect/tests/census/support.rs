use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) use crate::run::{Run, number};

pub(crate) fn case(name: &str) -> String {
    format!("{}/tests/cases/census/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// Where `benches/make-corpus` and its like put what they build.
pub(crate) fn corpus() -> PathBuf {
    let default = || PathBuf::from(std::env::var_os("HOME").unwrap()).join(".cache/slabfit-corpus");
    std::env::var_os("SLABFIT_CORPUS").map_or_else(default, PathBuf::from)
}

/// A directory to build in and run from.
pub(crate) struct Scratch(TempDir);

/// A program that has built its heap, printed the truth about it as JSON, and waits for its
/// standard input to close.
pub(crate) struct Target {
    pub(crate) child: Child,
    pub(crate) pid: String,
    pub(crate) truth: Value,
}

impl Scratch {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `inventory.c` built as `inventory`.
    pub(crate) fn with_inventory() -> Self {
        let scratch = Self::new();
        scratch.build("cc -O2 -g", "inventory.c", "inventory");
        scratch
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path());
        command
    }

    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        Run::of(self.command("sh").args(["-ec", script])).text()
    }

    #[track_caller]
    pub(crate) fn build(&self, compiler: &str, case_name: &str, program: &str) {
        self.sh(&format!("{compiler} '{}' -o {program}", case(case_name)));
    }

    /// `script` must end by replacing the shell with the program.
    pub(crate) fn start(&self, script: &str) -> Target {
        // Cargo sets it, and the loader allocates a chunk for each of its folders.
        Target::start(self.command("sh").env_remove("LD_LIBRARY_PATH").args(["-ec", script]))
    }

    /// Writes a core of the target under this name.
    pub(crate) fn gcore(&self, target: &Target, name: &str) {
        let pid = &target.pid;
        self.sh(&format!("DEBUGINFOD_URLS= gcore -o {name} {pid}; mv {name}.{pid} {name}"));
    }

    pub(crate) fn layout(&self, args: &[&str]) -> Run {
        Run::of(self.command(env!("CARGO_BIN_EXE_layout")).env_remove("DEBUGINFOD_URLS").args(args))
    }

    #[track_caller]
    pub(crate) fn json(&self, args: &[&str]) -> Value {
        self.layout(&[args, &["--format", "json"]].concat()).json()
    }

    /// Also checks that its parts add up.
    #[track_caller]
    pub(crate) fn census(&self, args: &[&str]) -> Value {
        let census = self.json(&[&["census"], args].concat());
        assert_reconciles(&census);
        census
    }
}

impl Target {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let truth = serde_json::from_str(&line).unwrap_or_else(|_| panic!("{command:?}: {line}"));
        let target = Self { pid: child.id().to_string(), child, truth };
        wait_until("the program to wait", || target.status("State").starts_with('S'));
        target
    }

    /// Waits for its other threads too, which may not yet be where the program means them to stay.
    pub(crate) fn settled(self) -> Self {
        wait_until("every thread to wait", || {
            let mut threads = std::fs::read_dir(format!("/proc/{}/task", self.pid)).unwrap();
            threads.all(|thread| {
                let status = std::fs::read_to_string(thread.unwrap().path().join("status"));
                status.is_ok_and(|status| status.contains("State:\tS"))
            })
        });
        self
    }

    /// A line of `/proc/PID/status`.
    pub(crate) fn status(&self, key: &str) -> String {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid)).unwrap();
        let value = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
        value.unwrap().trim().to_owned()
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    for _ in 0..60_000 {
        if is_done() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    panic!("gave up waiting for {what}");
}

#[track_caller]
pub(crate) fn items<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().unwrap_or_else(|| panic!("{key} is {}", value[key]))
}

/// The entry of a list whose `key` is `name`.
pub(crate) fn find<'a>(list: &'a [Value], key: &str, name: &str) -> Option<&'a Value> {
    list.iter().find(|entry| entry[key] == name)
}

#[track_caller]
pub(crate) fn named<'a>(value: &'a Value, list: &str, name: &str) -> &'a Value {
    find(items(value, list), "name", name)
        .unwrap_or_else(|| panic!("{name} is not among the {list}"))
}

#[track_caller]
pub(crate) fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in:\n{text}");
    }
}

/// Every type in `truth` has its count, and that count is called exact.
#[track_caller]
pub(crate) fn assert_counts(census: &Value, truth: &Value) {
    assert_eq!(census["incomplete"], false, "{}", census["warnings"]);
    for (name, count) in truth["types"].as_object().unwrap() {
        match find(items(census, "types"), "name", name) {
            Some(found) => {
                assert_eq!(
                    (&found["count"], &found["count_exact"]),
                    (count, &true.into()),
                    "{name}"
                );
            }
            None => assert_eq!(count, 0, "{name} was not found"),
        }
    }
}

/// Each type in `truth` that has a row has its true count within that row's range.
#[track_caller]
pub(crate) fn assert_ranges(census: &Value, truth: &Value) {
    assert_eq!(missed_ranges(census, truth), [""; 0]);
}

pub(crate) fn missed_ranges(census: &Value, truth: &Value) -> Vec<String> {
    let missed = |(name, count): (&String, &Value)| {
        let (row, count) = (find(items(census, "types"), "name", name)?, count.as_u64().unwrap());
        let range = number(row, "count_min")..=row["count_max"].as_u64().unwrap_or(u64::MAX);
        (!range.contains(&count)).then(|| format!("{count} of {name}, not {range:?}"))
    };
    truth.as_object().unwrap().iter().filter_map(missed).collect()
}

#[track_caller]
pub(crate) fn assert_typed(census: &Value, least_percent: u64) {
    let [typed, all] = ["typed_bytes", "chunk_bytes"].map(|key| number(census, key));
    assert!(typed * 100 >= all * least_percent, "{}: {typed} of {all} bytes", census["program"]);
}

/// Every byte has one label, whichever way the heap is divided.
#[track_caller]
pub(crate) fn assert_reconciles(census: &Value) {
    let sum = |list, key| items(census, list).iter().map(|entry| number(entry, key)).sum::<u64>();
    let [total, chunks, typed, untyped, free, overhead] =
        ["total", "chunk", "typed", "untyped", "free", "overhead"]
            .map(|part| number(census, &format!("{part}_bytes")));
    assert_eq!(typed + untyped, chunks);
    assert_eq!(chunks + free + overhead, total);
    assert_eq!(sum("heaps", "total_bytes"), total);
    assert_eq!(sum("contexts", "chunk_bytes"), chunks);
    assert_eq!(sum("types", "chunk_bytes"), typed);
    assert_eq!(sum("holders", "chunk_bytes"), typed);
    assert_eq!(sum("untyped", "chunk_bytes"), untyped);
    assert_eq!(sum("holders", "untyped_bytes"), untyped);
    let resident = &census["resident"];
    let sum_in = |list| items(resident, list).iter().map(|it| number(it, "bytes")).sum::<u64>();
    assert_eq!(sum_in("parts"), number(resident, "total_bytes"));
    let free = find(items(resident, "parts"), "kind", "free").unwrap();
    assert_eq!(sum_in("pinned") + number(resident, "returnable_bytes"), number(free, "bytes"));
    for row in items(census, "types") {
        let most = row["count_max"].as_u64().unwrap_or(u64::MAX);
        assert!((number(row, "count_min")..=most).contains(&number(row, "count")), "{row}");
        assert_eq!(row["count_exact"], number(row, "count_min") == most, "{row}");
        assert_eq!(row["count_exact"], items(row, "count_reasons").is_empty(), "{row}");
    }
}
