//! The figures agree with the servers', and every part of a report adds up to them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::*;

fn expected() -> BTreeMap<String, Vec<String>> {
    let mut files: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for line in case("expected.csv").lines().skip(1) {
        let (file, figures) = line.split_once(',').unwrap();
        files.entry(file.to_owned()).or_default().push(figures.to_owned());
    }
    files
}

#[test]
fn every_case_has_the_servers_totals() {
    for (file, rows) in expected() {
        let keys = ["pid", "context_count", "hidden_contexts", "total_bytes", "used_bytes"];
        let dumps = dumps_of(case(&file));
        let row =
            |dump: &Value| keys.map(|key| dump[key].to_string().replace("null", "")).join(",");
        let mut found: Vec<String> = dumps.iter().map(row).collect();
        found.sort();
        assert_eq!(found, rows, "{file}");
        assert!(dumps.iter().all(|dump| dump["complete"] != file.contains("top10")), "{file}");
    }
}

/// Returns the subtree's contexts.
fn check_subtree(node: &Value) -> u64 {
    let children = node["children"].as_array().unwrap();
    for (own, subtree) in
        [("total_bytes", "subtree_total_bytes"), ("used_bytes", "subtree_used_bytes")]
    {
        let below: u64 = children.iter().map(|child| number(child, subtree)).sum();
        assert_eq!(number(node, own) + below, number(node, subtree));
    }
    number(node, "count") + children.iter().map(check_subtree).sum::<u64>()
}

#[test]
fn remainders_keep_the_totals() {
    for file in ["pg15-view.csv", "pg18-view.csv", "pg18-oom.log", "pg15-log-truncated.log"] {
        for (top, depth) in [("0", "9"), ("2", "0"), ("3", "2"), ("999", "99")] {
            let report =
                contexts(&[file, "--top", top, "--depth", depth, "--format", "json"]).json();
            let dump = &report["dumps"][0];
            let groups = dump["groups"].as_array().unwrap();
            let sum = |key| groups.iter().map(|group| number(group, key)).sum::<u64>();
            let count = number(dump, "context_count") + number(dump, "hidden_contexts");
            assert!(groups.len() <= top.parse::<usize>().unwrap() + 1);
            assert_eq!((sum("count"), check_subtree(&dump["tree"])), (count, count));
            assert_eq!(sum("total_bytes"), number(dump, "total_bytes"));
            assert_eq!(sum("used_bytes"), number(dump, "used_bytes"));
            assert_eq!(dump["tree"]["subtree_total_bytes"], dump["total_bytes"]);
        }
    }
}

#[test]
fn like_contexts_are_one_group() {
    let view = case("pg18-view.csv");
    let rows = view.lines().filter(|line| line.starts_with("index info,"));
    let used: Vec<u64> = rows.map(|row| row.rsplit(',').next().unwrap().parse().unwrap()).collect();
    let dumps = dumps_of(&view);
    let group = named(&dumps[0]["groups"], "index info");
    assert_eq!(number(group, "count"), used.len() as u64);
    assert_eq!(number(group, "used_bytes"), used.iter().sum::<u64>());
}

#[test]
fn the_report_reads_well() {
    insta::assert_snapshot!(contexts(&["pg18-oom.log", "--top", "3", "--depth", "2"]).text());
}

#[test]
fn a_very_deep_tree_is_summed_up() {
    let rows: String = (0..20_000).map(|level| format!("c,{level},10,4\n")).collect();
    let dumps = dumps_of(format!("name,level,total_bytes,used_bytes\n{rows}"));
    assert_eq!(check_subtree(&dumps[0]["tree"]), 20_000);
}

#[test]
fn a_saved_report_reads_back() {
    for file in ["pg18-view.csv", "pg18-oom.log", "pg15-jsonlog.json"] {
        let saved = contexts(&[file, "--format", "json"]).text();
        assert_eq!(dumps_of(saved), dumps_of(case(file)), "{file}");
    }
}

#[test]
fn slabfits_two_reports_agree() {
    let dumps = dumps_of(case("slabfit.txt"));
    assert_eq!(dumps, dumps_of(case("slabfit.json")));
    assert_eq!(
        (number(&dumps[0], "total_bytes"), number(&dumps[0], "used_bytes")),
        (345_136, 330_472)
    );
    assert!(shape(&dumps[0]).contains(&(
        "/server/caches: shared/relations".to_owned(),
        279_616,
        274_176
    )));
    // A program may borrow the name of PostgreSQL's root without having its other contexts.
    assert_eq!(
        dumps_of(case("slabfit.json").replace("server", "TopMemoryContext"))[0]["complete"],
        true
    );
}

#[test]
fn every_report_fits_an_email() {
    let folder = tempfile::tempdir().unwrap();
    let [source, leak] = ["entry.c", "leak.log"].map(|name| folder.path().join(name));
    std::fs::write(&source, "struct Entry { char a; double b[31]; char c; } entry;").unwrap();
    let dump = |n| logged_dump(n, &[("Type information cache of an extension", n << 32)]);
    std::fs::write(&leak, [1, 2, 3].map(dump).concat()).unwrap();
    let [source, leak] = [&source, &leak].map(|path| path.to_str().unwrap());
    let runs: [&[&str]; 6] = [
        &["pg18-oom.log"],
        &["pg18-log-two-backends.log"],
        &["pg18-long-ident.csv"],
        &["pg18-after.csv", "--baseline", "pg18-before.csv"],
        &["pg18-view.csv", "--binary", source, "--type", "Entry", "--count", "1000"],
        &[leak],
    ];
    for args in runs {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_layout"));
        command.current_dir(cases()).env("COLUMNS", "72").arg("contexts").args(args);
        let narrow = String::from_utf8(command.output().unwrap().stdout).unwrap();
        assert!(narrow.lines().all(|line| line.chars().count() <= 72), "{narrow}");
        let words: std::collections::BTreeSet<&str> = narrow.split_whitespace().collect();
        let wide = contexts(args).text();
        let split =
            wide.split_whitespace().find(|word| !word.starts_with("--") && !words.contains(word));
        assert_eq!(split, None, "{narrow}");
    }
}
