//! Dumps as they reach a bug report: quoted, wrapped, reversed, shipped, or short of columns.

use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn only_dump(text: impl AsRef<[u8]>) -> Value {
    let mut dumps = dumps_of(text);
    assert_eq!(dumps.len(), 1, "{:?}", dumps.iter().map(|it| &it["notes"]).collect::<Vec<_>>());
    dumps.remove(0)
}

fn figures(dump: &Value) -> Value {
    ["complete", "context_count", "total_bytes", "used_bytes"].map(|key| dump[key].clone()).into()
}

fn each_line(text: &str, change: impl Fn(usize, &str) -> String) -> String {
    text.lines().enumerate().map(|(at, line)| change(at, line) + "\n").collect()
}

fn reversed(text: &str) -> String {
    text.lines().rev().map(|line| format!("{line}\n")).collect()
}

fn wrapped(text: &str, width: usize) -> String {
    each_line(text, |_, mut line| {
        let mut pieces = Vec::new();
        while let Some(at) = line.get(..=width).and_then(|start| start.rfind(' ')) {
            pieces.push(&line[..at]);
            line = line[at..].trim_start();
        }
        pieces.push(line);
        pieces.join("\n")
    })
}

#[test]
fn each_sample_is_one_whole_dump() {
    for (file, pid, has_tree) in [
        ("first-line-prefix.txt", None, true),
        ("lost-indent.txt", None, false),
        ("rewrapped.txt", None, true),
        ("operator-json.log", Some(731), true),
        ("newest-first.log", Some(731), true),
        ("no-grand-total.txt", None, true),
    ] {
        let dump = only_dump(case(&format!("mangled/{file}")));
        assert_eq!(figures(&dump), json!([true, 8, 420_166_584, 416_919_544]), "{file}");
        assert_eq!((dump["pid"].as_u64(), dump["tree"].is_object()), (pid, has_tree), "{file}");
    }
    let tree = |file: &str| only_dump(case(&format!("mangled/{file}")))["tree"].clone();
    for file in ["rewrapped.txt", "operator-json.log", "newest-first.log"] {
        assert_eq!(tree(file), tree("first-line-prefix.txt"), "{file}");
    }
}

#[test]
fn a_real_indented_dump_survives_the_journey() {
    let log = case("pg18-oom.log");
    let start = log.find("TopMemoryContext").unwrap();
    let end = log.find("Grand total").and_then(|at| Some(at + log[at..].find('\n')?)).unwrap();
    let (text, clean) = (&log[start..=end], only_dump(&log));
    let mut forms = vec![
        each_line(text, |_, line| format!("> > {line}")),
        each_line(text, |_, line| format!("    {line}")),
        each_line(text, |at, line| format!("{}{line}", if at == 0 { "" } else { "    " })),
        each_line(text, |at, line| format!("Dec 25 03:41:28 db postgres[7]: [{at}-1] {line}")),
        each_line(text, |at, line| format!("2026-12-25T03:41:28.{at:03}Z {line}")),
        each_line(text, |_, line| format!("[7] LOG:  {line}")),
        each_line(text, |_, line| json!({"stream": "stderr", "a": {"b": line}}).to_string()),
        json!({"textPayload": text}).to_string(),
        text.replace("  ", "\u{a0} "),
        text.replace(' ', "\u{a0}"),
        text.replace("  ", "\t"),
        each_line(text, |_, line| format!("\x1b[36mdb-1  | \x1b[0m{line}")),
        reversed(text),
        each_line(&wrapped(text, 70), |_, line| format!("> {line}")),
        each_line(text, |_, line| match line.split_at_checked(70) {
            Some((start, rest))
                if !rest.is_empty() && !start.ends_with(' ') && !rest.starts_with(' ') =>
            {
                format!("{start}\n{rest}")
            }
            _ => line.to_owned(),
        }),
    ];
    forms.extend(
        ["(gdb) ", "stderr: ", "2026-12-25 03:41:28 UTC ", "[7] LOG:  ", "\""]
            .map(|first| format!("{first}{text}")),
    );
    forms.extend([56, 64, 72, 78].map(|width| wrapped(text, width).replace('\n', "\r\n")));
    for form in forms {
        let head: String = form.chars().take(300).collect();
        let dumps = dumps_of(&form);
        assert!(
            dumps.len() == 1 && figures(&dumps[0]) == figures(&clean),
            "{head}\n{}",
            dumps[0]["notes"]
        );
        assert!(shape(&dumps[0]) == shape(&clean), "{head}");
    }
    let flat = only_dump(each_line(text, |_, line| line.trim_start().to_owned()));
    assert_eq!(figures(&flat), figures(&clean));
    assert!(flat["notes"][0].as_str().unwrap().contains("lost their indentation"));
}

#[test]
fn a_real_log_survives_the_journey() {
    let log = case("pg18-log-two-backends.log");
    let by_pid = |text: &str| {
        let dumps = dumps_of(text);
        let mut found: Vec<_> = dumps
            .iter()
            .map(|it| {
                (
                    it["pid"].as_u64(),
                    it["complete"] == true,
                    it["tree"].is_object().then(|| shape(it)),
                )
            })
            .collect();
        found.sort();
        found
    };
    let shipped =
        |_, line: &str| json!({"pod": "db-1", "_source": {"log": line, "raw": line}}).to_string();
    let mut forms = vec![
        reversed(&log),
        log.replace("LOG:  ", "SELECT:  LOG:  "),
        log.replace("LOG:  ", "CREATE TABLE:  app LOG:  "),
        log.replace("LOG:  ", ":  LOG:  "),
        each_line(&log, shipped),
        each_line(&each_line(&log, shipped), |_, line| format!("[pod/db-1/postgres] {line}")),
    ];
    forms.extend([48, 60, 72, 78, 100].map(|width| wrapped(&log, width)));
    for form in forms {
        assert!(by_pid(&form) == by_pid(&log), "{}", &form[..400]);
    }
    for file in ["pg18-csvlog.csv", "pg15-jsonlog.json"] {
        assert!(by_pid(&reversed(&case(file))) == by_pid(&case(file)), "{file}");
    }
    let bare_pid = case("pg18-log-truncated.log").replace("[27991]", "27991");
    assert_eq!(by_pid(&reversed(&bare_pid)), by_pid(&bare_pid));
}

#[test]
fn an_incomplete_dump_gets_its_true_reason() {
    let log = case("pg18-log-truncated.log");
    let without = |text: &str, word: &str| {
        each_line(text, |_, line| if line.contains(word) { "" } else { line }.to_owned())
    };
    let repeated = each_line(&log, |_, line| {
        if line.contains("Timezones") { format!("{line}\n{line}") } else { line.to_owned() }
    });
    for (text, reason) in [
        (without(&log, "Timezones"), "Lines were lost or damaged"),
        (without(&log, "TopMemoryContext"), "first lines are missing"),
        (without(&log, "level: "), "Only that line"),
        (without(&log, "Grand total"), "is missing, so lost lines would not show"),
        (repeated, "repeated"),
        (without(&case("mangled/no-grand-total.txt"), "ErrorContext"), "ends before"),
        (case("pg18-top10-unicode.txt"), "so the query left rows out"),
    ] {
        let dump = only_dump(&text);
        let note = dump["notes"][0].as_str().unwrap();
        assert!(
            dump["complete"] == false && note.contains(reason) && !note.contains("%p"),
            "{note}"
        );
        assert_eq!(only_dump(contexts_of(&text, JSON).text())["notes"][0], note);
    }
}

#[test]
fn one_size_column_leaves_the_other_unknown() {
    let totals = case("mangled/total-only.csv");
    let used = totals.replace("total_bytes", "used_bytes");
    assert_eq!(figures(&only_dump(&totals)), json!([true, 8, 420_166_584, null]));
    assert_eq!(figures(&only_dump(&used)), json!([true, 8, null, 420_166_584]));
    assert_eq!(only_dump(contexts_of(&totals, JSON).text()), only_dump(&totals));
    insta::assert_snapshot!(
        contexts(&["mangled/total-only.csv", "--top", "2", "--depth", "1"]).text()
    );

    let against = ["--baseline", "mangled/total-only.csv"];
    let report = contexts(&[&["mangled/rewrapped.txt"], &against[..], JSON].concat()).json();
    let comparison = &report["comparison"];
    assert_eq!(
        json!([comparison["total_bytes_change"], comparison["used_bytes_change"]]),
        json!([0, null])
    );
    contexts_of(&used, &against).fails_with("cannot be compared");
}

#[test]
fn a_count_is_found_under_an_alias_and_other_columns_are_named() {
    let text = case("mangled/count-alias.txt");
    for alias in ["n_contexts", "n", "cnt", "num_contexts", "Context count", "count(*)"] {
        assert_eq!(only_dump(text.replace("n_contexts", alias))["context_count"], 553, "{alias}");
    }
    assert!(only_dump(&text)["notes"].to_string().contains("n_contexts is taken for"));
    let unknown = only_dump(text.replace("n_contexts", "anzahl"));
    assert!(unknown["notes"].to_string().contains("not read: anzahl"), "{unknown}");
    assert_eq!(only_dump("n,name,total_bytes\n1,a,8\n2,b,8\n3,c,8\n")["context_count"], 3);
}

#[test]
fn windows_1252_may_part_thousands_with_no_break_spaces() {
    let dump = only_dump(b"name;total_bytes;used_bytes\r\nr\xe8gles;1\xa0048\xa0576;8\xa0192\r\n");
    assert_eq!(named(&dump["groups"], "r\u{e8}gles")["total_bytes"], 1_048_576);
}

#[test]
fn the_strings_of_json_rows_keep_their_no_break_spaces() {
    let rows = ["a\u{a0}b", "c"].map(|name| format!(r#"{{"name":"{name}","total_bytes":8}}"#));
    for text in [format!("[{}]", rows.join(",")), rows.join("\n"), rows.join("\r\n")] {
        assert_eq!(named(&only_dump(text)["groups"], "a\u{a0}b")["total_bytes"], 8);
    }
}

#[test]
fn an_old_dump_with_its_middle_cut_out_is_not_whole() {
    let old = case("mangled/no-grand-total.txt");
    let cut = each_line(&old, |_, line| {
        if line.contains("ExecutorState") { "[... snip ...]" } else { line }.to_owned()
    });
    assert_eq!(only_dump(cut)["complete"], false);
    for harmless in [old.replace('\n', "\n\n"), wrapped(&old, 64)] {
        assert_eq!(figures(&only_dump(harmless)), figures(&only_dump(&old)));
    }
}

#[test]
fn a_newest_first_log_without_its_total_is_one_dump() {
    let log = case("mangled/newest-first.log");
    let lines: Vec<&str> = log.lines().filter(|line| !line.contains("Grand total")).collect();
    let dump = only_dump(lines.join("\n"));
    assert_eq!(figures(&dump), json!([false, 8, null, null]));
    assert_eq!(dump["pid"], 731);
    assert_eq!(shape(&dump), shape(&only_dump(&log)));

    // In the usual order, a root after the end of one dump starts the next.
    let usual: Vec<&str> =
        lines.into_iter().rev().filter(|line| line.contains("level: ")).collect();
    let dumps = dumps_of([&usual[5..], &usual[..]].concat().join("\n"));
    assert_eq!(dumps.iter().map(|it| &it["context_count"]).collect::<Vec<_>>(), [3, 8]);
}
