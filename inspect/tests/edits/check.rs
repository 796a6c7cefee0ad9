//! Budgets: each holds at its limit, and fails one below it.

use serde_json::{Value, json};

use crate::support::{Folder, column};

fn breaches(folder: &Folder, flags: &str) -> Value {
    let run = folder.run(&format!("check {flags} --format json"));
    assert_eq!(run.code, 1, "{}", run.stderr);
    serde_json::from_str::<Value>(&run.stdout).unwrap()["breaches"].clone()
}

/// The budget in format 1, whose limits are exactly met, against a struct that has got worse.
fn worsened() -> Folder {
    let folder = Folder::new();
    let worse = folder
        .read("entry.h")
        .replace("    int (*compare)(const void *, const void *);\n", "    char added[25];\n")
        .replace("void *rules;", "union { void *rules, *compare; };");
    folder.write("worse.h", worse.replace("void *unused;", "void *unused; char last;"));
    folder
}

#[test]
fn a_budget_in_format_1_is_met_exactly() {
    let folder = Folder::new();
    let text = folder.run("check entry.h --budget entry.v1.budget.toml").text();
    assert_eq!(text, "Within budget: 10 checks on 2 types.\n");
    for limit in
        ["max_size = 119", "max_padding = 13", "max_cache_lines = 1", "max_bytes.glibc = 127"]
    {
        folder.write("layout.toml", format!("[types.entry]\n{limit}"));
        assert_eq!(breaches(&folder, "entry.h").as_array().unwrap().len(), 1, "{limit}");
    }
}

#[test]
fn every_breach_is_listed_with_its_source_line() {
    let folder = worsened();
    let run = folder.run("check worse.h --budget entry.v1.budget.toml");
    assert_eq!(run.code, 1);
    let here = folder.path("").canonicalize().unwrap();
    insta::assert_snapshot!(
        run.stdout.replace(&format!("{}/", here.display()), "").replace("./", "")
    );
}

#[test]
fn sarif_points_at_the_source_and_the_budget() {
    let run = worsened().run("check worse.h --budget entry.v1.budget.toml --format sarif");
    let log: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!((run.code, &log["version"]), (1, &json!("2.1.0")));
    let (rules, results) = (&log["runs"][0]["tool"]["driver"]["rules"], &log["runs"][0]["results"]);
    assert!(column(results, "ruleId").iter().all(|id| column(rules, "id").contains(id)));
    let place = |uri: &str, line: u32| json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line}});
    assert_eq!(results[0]["locations"][0]["physicalLocation"], place("worse.h", 6));
    assert_eq!(
        results[0]["relatedLocations"][0]["physicalLocation"],
        place("entry.v1.budget.toml", 6)
    );
}

#[test]
fn a_baseline_forbids_growth_unless_a_budget_allows_it() {
    let folder = worsened();
    folder.run("snapshot entry.h -o base").text();
    assert_eq!(column(&breaches(&folder, "worse.h --baseline base"), "type"), ["entry"]);
    folder.run("check entry.h --baseline worse.h").text();
    folder.write("layout.toml", "[types.entry]\nmax_size = 999");
    assert_eq!(column(&breaches(&folder, "worse.h --baseline base"), "rule"), ["no_growth"]);
    folder.write("layout.toml", "[types.entry]\nmax_size = 999\nno_growth = false");
    folder.run("check worse.h --baseline base").text();
}

#[test]
fn a_rename_cannot_turn_a_check_off() {
    let folder = Folder::new();
    folder.run("snapshot entry.h key -o only-key").text();
    folder.run("check entry.h").fails_with("there is no layout.toml");
    for (budget, complaint) in [
        (
            "[types.entri]\nmax_size = 1",
            "line 1: there is no type named `entri`; did you mean `entry`?",
        ),
        (
            "[types.key]\nmax_size = 1\n[types.'entri*']\nmax_size = 1",
            "line 3: no type matches `entri*`. Did you mean `entry`?",
        ),
        (
            "[types.entry]\nno_overlap = ['rules', 'compar']",
            "line 2: entry has no member `compar`. Did you mean `compare`?",
        ),
        ("[types.entry]\nmax_sise = 1", "line 2: unknown key `max_sise`. Did you mean `max_size`?"),
        ("[type.entry]\nmax_size = 1", "line 1: unknown key `type`. Did you mean `types`?"),
        ("[types.entry]\nmax_size = '1'", "line 2: `max_size` must be a whole number"),
        ("[types.entry]\nmax_bytes = 1", "line 2: name the allocator"),
        ("[types.entry]\nmax_bytes.pg18-asset = 1", "Did you mean `pg18-aset`?"),
        ("[types.entry]\nno_overlap = ['rules']", "at least two members"),
        ("[types.entry]\nno_growth = true", "line 2: `no_growth` needs a baseline"),
        ("baseline = 'only-key'\n[types.entry]\nno_growth = true", "the baseline has no `entry`"),
        ("[types.entry]", "has no limit"),
        ("[types.entry]\nno_growth = false", "has no limit"),
        ("version = 2", "this budget is in format 2"),
        ("", "there is no budget here"),
    ] {
        folder.write("layout.toml", budget);
        folder.run("check entry.h").fails_with(complaint);
    }
}

#[test]
fn patterns_see_past_scopes() {
    let folder = Folder::new();
    folder.write("layout.toml", "[types.'Bi*']\nmax_size = 1");
    assert_eq!(column(&breaches(&folder, "forms.v1.snapshot"), "type"), ["zoo::Bird"]);
    for pattern in ["'Bi*'", "'zoo::B?rd'"] {
        let listed = folder.json(&format!("list forms.v1.snapshot {pattern}"));
        assert_eq!(column(&listed["types"], "name"), ["zoo::Bird"], "{pattern}");
    }
    let containing = folder.json("list forms.v1.snapshot o::Bir");
    assert_eq!(column(&containing["types"], "name"), ["zoo::Bird", "zoo::Cage<zoo::Bird>"]);
}
