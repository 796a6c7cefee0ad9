//! Baselines and trends.

use serde_json::json;

use crate::support::*;

#[test]
fn a_baseline_shows_what_grew() {
    let args = ["pg18-after.csv", "--baseline", "pg18-before.csv"];
    let comparison = &contexts(&[&args, JSON].concat()).json()["comparison"];
    assert_eq!(comparison["total_bytes_change"], 3_736_512 - 2_352_064);
    assert_eq!(comparison["used_bytes_change"], 2_230_584 - 1_470_696);
    let groups = comparison["groups"].as_array().unwrap();
    let sum: i64 = groups.iter().map(|group| group["total_bytes_change"].as_i64().unwrap()).sum();
    assert_eq!(comparison["total_bytes_change"], sum);

    let report =
        contexts(&["pg18-before.csv", "--baseline", "pg18-after.csv", "--top", "3"]).text();
    insta::assert_snapshot!(report.split("\n\npg18-before.csv").next().unwrap());
}

#[test]
fn an_unclear_or_cut_baseline_is_refused() {
    let log = "pg18-log-two-backends.log";
    contexts(&[log, "--baseline", "pg18-view.csv"]).fails_with("--pid");
    contexts(&["pg18-view.csv", "--baseline", log]).fails_with("--baseline-pid");
    let same = contexts(&[log, "--pid", "27855", "--baseline", log]).text();
    assert!(same.contains("No context changed"), "{same}");
    contexts_of(&case("pg18-log-truncated.log")[..5000], &["--baseline", "pg18-view.csv"])
        .fails_with("incomplete");
}

#[test]
fn a_leak_is_told_from_a_cache_and_a_reset() {
    let dump = |n: u64| {
        logged_dump(n, &[("leak", 100 * n), ("cache", 900 * n.min(2)), ("batch", 500 * (n % 2))])
    };
    // Rotated logs come newest first.
    for order in [[1, 2, 3, 4], [3, 4, 1, 2]] {
        let log = order.map(dump).concat();
        let sizes = [100, 200, 300, 400];
        let leak = json!({"name": "leak", "total_bytes": sizes, "used_bytes": sizes});
        let expected = json!([{"pid": 42, "dump_count": 4, "growing": [leak]}]);
        assert_eq!(contexts_of(&log, JSON).json()["growth"], expected);
        assert!(contexts_of(&log, &[]).text().contains("keep growing"));
    }
    assert_eq!(contexts_of([1, 2].map(dump).concat(), JSON).json()["growth"], json!([]));
}

/// A table of dumps by names would take 3 GB.
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn memory_follows_the_size_of_the_log() {
    let log: String =
        (0..8000).map(|n| logged_dump(0, &[("leak", n), (&format!("job {n}"), 8)])).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, log).unwrap();
    let mut command = std::process::Command::new("sh");
    command.args([
        "-c",
        "ulimit -d 200000; exec \"$0\" contexts \"$1\"",
        env!("CARGO_BIN_EXE_layout"),
    ]);
    assert!(Run::of(command.arg(file.path())).text().contains("\nleak "));
}

#[test]
fn the_measuring_query_is_set_apart() {
    // By the rows of each file: the unnamed portal, and everything below it.
    for (file, count, total) in [("pg15-view.csv", 4, 139_392), ("pg18-view.csv", 6, 237_680)] {
        let query = &dumps_of(case(file))[0]["measuring_query"];
        assert_eq!(
            (number(query, "count"), number(query, "total_bytes")),
            (count, total),
            "{file}"
        );
        let report = contexts(&[file]).text();
        let (tables, _) = report.split_once("Tree").unwrap();
        assert!(tables.contains("(the measuring query)") && !tables.contains("ExecutorState"));
    }
    assert!(dumps_of(case("pg18-log-verbose.log"))[0]["measuring_query"].is_null());
    let at_work =
        case("pg15-view.csv").replace("90240,6,26352,14,63888", "400000000,6,0,0,400000000");
    assert!(dumps_of(at_work)[0]["measuring_query"].is_null());
    let in_function = case("pg15-view.csv").replace("Relcache by OID", "SPI Proc");
    assert!(dumps_of(in_function)[0]["measuring_query"].is_null());

    let reading = |bytes: u64| {
        case("pg15-view.csv").replace("4,8192,1,5704,0,2488", &format!("4,{bytes},1,0,0,{bytes}"))
    };
    let report = contexts_of([9000, 10_000, 11_000].map(reading).concat(), JSON).json();
    assert_eq!(report["growth"][0]["growing"], json!([]));
}
