//! Server logs.

use std::io::Write;

use crate::support::*;

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// The two backends' dumps, line about, under another `log_line_prefix`.
fn interleaved(prefix: impl Fn(u32) -> String) -> String {
    let log = case("pg18-log-two-backends.log");
    let mut lines = Vec::new();
    for (order, pid) in [27857, 27855].into_iter().enumerate() {
        let own = log.lines().filter(|line| line.contains(&format!("[{pid}]")));
        let messages = own.filter_map(|line| line.split_once("LOG:  "));
        lines.extend(
            messages
                .enumerate()
                .map(|(at, (_, text))| ((at, order), format!("{}LOG:  {text}\n", prefix(pid)))),
        );
    }
    lines.sort();
    lines.into_iter().map(|(_, line)| line).collect()
}

#[test]
fn backends_are_told_apart_under_any_prefix_with_a_pid() {
    let clean = dumps_of(case("pg18-log-two-backends.log"));
    let prefixes: [fn(u32) -> String; 5] = [
        |pid| format!("{pid} "),
        |pid| format!("2026-12-25 03:41:28 UTC:10.0.0.7(5432):app@shop:[{pid}]:"),
        |pid| format!("2026-12-25 03:41:28 UTC [{pid}]: [7-1] user=app,db=shop,app=my app "),
        |pid| format!("6b2de5df.{pid:x} "),
        |pid| format!("Dec 25 03:41:28 db postgres[{pid}]: [9-1] "),
    ];
    for prefix in prefixes {
        let dumps = dumps_of(interleaved(prefix));
        assert_eq!(dumps.len(), 2, "{}", prefix(1));
        for (dump, clean) in dumps.iter().zip(&clean) {
            assert_eq!(
                (&dump["pid"], &dump["tree"]),
                (&clean["pid"], &clean["tree"]),
                "{}",
                prefix(1)
            );
        }
    }
}

#[test]
fn backends_that_cannot_be_told_apart_are_not_summed() {
    let run = contexts_of(interleaved(|_| String::new()), JSON);
    assert!(run.stderr.contains("%p"), "{}", run.stderr);
    assert!(
        run.json()["dumps"].as_array().unwrap().iter().all(|dump| dump["total_bytes"].is_null())
    );
}

#[test]
fn many_backends_get_a_row_each_and_pid_picks_one() {
    insta::assert_snapshot!(
        contexts(&["pg18-log-two-backends.log", "pg18-oom.log", "--top", "3"]).text()
    );
    let picked = contexts(&["pg18-log-two-backends.log", "--pid", "27857"]).text();
    assert!(picked.contains("1,372,792 bytes") && !picked.contains("27855"), "{picked}");
    assert!(
        contexts(&["pg18-log-two-backends.log", "--dump", "1"]).text().contains("1,372,792 bytes")
    );
    contexts(&["pg18-log-two-backends.log", "--pid", "1"]).fails_with("no dump is of PID 1");
    contexts(&["pg18-log-two-backends.log", "--dump", "3"]).fails_with("has 2 dumps");
}

#[test]
fn hidden_children_hang_under_their_parent() {
    for file in ["pg15-log-truncated.log", "pg18-log-truncated.log", "pg18-oom.log"] {
        let dump = &dumps_of(case(file))[0];
        let cache = named(&dump["tree"]["children"], "CacheMemoryContext");
        let hidden = named(&cache["children"], "(hidden children of CacheMemoryContext)");
        assert_eq!(hidden["count"], dump["hidden_contexts"], "{file}");
    }
}

#[test]
fn gzip_is_read_and_a_cut_one_is_reported() {
    let log = case("pg18-log-truncated.log");
    let packed = gzip(&log);
    assert!(dumps_of(&packed) == dumps_of(&log));
    assert_eq!(dumps_of(packed.repeat(2)).len(), 2);
    assert!(dumps_of(&packed[..packed.len() / 2])[0]["total_bytes"].is_null());
}

#[test]
fn a_lost_line_is_noticed() {
    let log = case("pg18-log-truncated.log").replace("Timezones: 104112 total", "");
    let run = contexts_of(log, JSON);
    assert!(run.stderr.contains("\"Grand total\" is 3,262,008"), "{}", run.stderr);
    assert!(run.json()["dumps"][0]["total_bytes"].is_null());
}

#[test]
fn a_statement_that_quotes_a_dump_is_not_one() {
    let line = "level: 1; TopMemoryContext: 8 total in 1 blocks; 0 free (0 chunks); 8 used";
    let log = format!("[7] LOG:  statement: select 'LOG:  {line}\n\t{line}'\n");
    contexts_of(log, &[]).fails_with("no memory-context dump");
}

#[test]
fn pid_picks_a_backend_even_if_the_prefix_has_none() {
    let log = case("pg15-log-truncated.log").replace("[27778]", "")
        + &case("pg18-log-truncated.log").replace("[27991]", "");
    let report = contexts_of(log, &["--pid", "27778", "--format", "json"]).json();
    let [dump] = &report["dumps"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(dump["total_bytes"], 3_104_928);
}

#[test]
fn a_pid_may_be_rewritten_by_a_log_shipper() {
    let log = case("pg15-jsonlog.json");
    let shipped = log.replace(":20849,", ":\"20849\",").replace(":27771,", ":27771.0,");
    assert!(shipped != log && dumps_of(shipped) == dumps_of(log));
}

#[test]
fn each_backend_has_its_breakdown_on_a_page() {
    let page = contexts(&["pg18-log-two-backends.log", "--format", "html"]).text();
    assert!(page.contains("PID 27855, ") && page.contains("PID 27857, "));
    assert_eq!(page.matches("<figure").count(), 2);
}
