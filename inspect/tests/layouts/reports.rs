//! What the reports say, and how they behave in terminals and pipes.

use std::process::Stdio;

use serde_json::json;

use crate::support::{Scratch, assert_says, case, items, members, succeeded, text};

#[test]
fn the_demo() {
    insta::assert_snapshot!(Scratch::new().text(&["demo", "--count", "8731"]));
}

#[test]
fn a_slab_has_cliffs_too() {
    let (scratch, args) =
        (Scratch::new(), ["fit", "--size", "272", "--count", "8731", "--allocator", "pg18-slab"]);
    let fit = &scratch.json(&args)["fit"][0];
    let expected = json!({"chunk_bytes": 280, "blocks": 302, "total_bytes": 2474160, "used_bytes": 2466600, "shrink_to": 256, "grow_to": 272});
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&fit[key], value, "{key}"));
    assert_says(
        &scratch.text(&args),
        &["2,474,160", "shrinking to 264 saves nothing", "wastes least"],
    );
    let several = scratch.text(&["fit", "--size", "488", "440", "256", "-a", "pg18-aset"]);
    assert_says(&several, &["from 488 to 440 saves nothing", "from 488 to 256 saves 256 bytes"]);
}

#[test]
fn unions_at_any_depth() {
    let scratch = Scratch::new();
    scratch.write(
        "a.h",
        "struct other { char c; union { int i; short s; } u; };
         struct s { long head; union { struct { char a; long b; } x; struct { int c, d; } y; }; struct other o; };",
    );
    let entry = scratch.inspect("a.h", "s");
    let [ours, theirs] = items(&entry["unions"]) else { panic!("{entry}") };
    assert_eq!(ours["overlaps"], json!([{"a": "x.a", "b": "y.c"}]));
    let arms: Vec<_> = items(&ours["arms"])
        .iter()
        .map(|arm| json!([arm["name"], arm["size"], arm["slack_bits"], arm["sets_size"]]))
        .collect();
    assert_eq!(arms, [json!(["x", 16, 0, true]), json!(["y", 8, 64, false])]);
    assert_eq!(ours["arms"][0]["holes"], json!([{"bit_offset": 72, "bit_size": 56}]));
    assert_eq!((&theirs["name"], &theirs["bit_offset"]), (&json!("o.u"), &json!(28 * 8)));
}

#[test]
fn declarators_and_cache_lines() {
    let (scratch, source) = (Scratch::new(), case("hard.c"));
    let entry = scratch.inspect(&source, "callbacks");
    let members = members(&entry);
    let spelled = ["fn", "table", "row", "fwd"].map(|name| text(&members[name]["type"]));
    assert_eq!(
        spelled,
        ["int (*)(const char *, ...)", "void (*[3])(void)", "int (*)[7]", "struct never_defined *"]
    );
    assert_eq!(
        (&members["table"]["pointer"], &members["a"]["pointer"]),
        (&json!(true), &json!(false))
    );
    assert_says(
        &scratch.text(&["inspect", &source, "grid", "--cache-line", "32"]),
        &["straddles cache lines 0-1", "-- cache line 2 --"],
    );
}

#[test]
fn a_type_with_no_listed_members_is_unknown_and_not_padding() {
    let scratch = Scratch::new();
    scratch.write("a.h", "struct reserved { long : 64; long : 64; };");
    let entry = scratch.inspect("a.h", "reserved");
    assert_eq!(
        (&entry["padding_bits"], &entry["unknown_bits"], &entry["best_order"]["size"]),
        (&json!(0), &json!(128), &json!(16))
    );
}

#[test]
fn lists_rank_and_filter() {
    let (scratch, source) = (Scratch::new(), case("reorder.c"));
    let names = |flags: &[&str]| {
        let document = scratch.json(&[&["list", &source], flags].concat());
        items(&document["types"])
            .iter()
            .map(|entry| text(&entry["name"]))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(names(&["--top", "3"]), "r_line r_over r_over2");
    assert_eq!(names(&["--top", "2", "--sort", "padding"]), "r_line r_over");
    assert_eq!(
        names(&["--top", "3", "--sort", "reorder", "--ignore-intent"]),
        "r_over r_over2 r_plain"
    );
    assert_eq!(
        names(&["--top", "4", "--allocator", "pg18-aset", "--ignore-intent"]),
        "r_over r_over2 r_plain r_bits"
    );
    assert_eq!(names(&["bits"]), "r_bits r_bits2");
    assert_eq!(names(&["*2", "--sort", "name"]), "r_bits2 r_over2 r_pack2");
    assert_says(&scratch.text(&["list", &source, "--top", "3"]), &["(7 more)", "10 types"]);
    assert_says(&scratch.refusal(&["list", &source, "zebra"]), &["none of the 10 types"]);
}

#[test]
fn the_two_totals_have_two_names() {
    let args = ["fit", "--size", "488", "256", "--count", "8731", "-a", "pg18-aset"];
    assert_says(
        &Scratch::new().text(&args),
        &["2.1 MiB in the long run", "a fresh context reserves 4.0 MiB less", "Reserved for 8,731"],
    );
    let fit = &Scratch::new().json(&args)["fit"][0];
    assert_eq!(json!([fit["long_run_bytes"], fit["total_bytes"]]), json!([520 * 8731, 8 << 20]));
}

#[test]
fn with_many_sizes_fit_leads_with_the_cheapest_under_each_allocator() {
    let args = ["fit", "--size", "488", "264", "440", "-n", "1000", "-a", "pg18-slab,glibc"];
    let text = Scratch::new().text(&args);
    let (summary, rest) = text.split_once("\nAllocator").unwrap();
    assert_eq!(summary.lines().count(), 2, "{text}");
    assert_says(summary, &["pg18-slab: going from 488 to 264", "glibc: going from 488 to 264"]);
    assert_says(rest, &["glibc: going from 488 to 440", "pg18-slab: at 440 bytes"]);
}

#[test]
fn every_word_of_every_report_is_whole_at_72_columns() {
    let scratch = Scratch::new();
    scratch.sh(&format!(
        "cc -g -c {} -o c.o; c++ -std=c++20 -g -c {} -o cpp.o",
        case("hard.c"),
        case("hard.cpp")
    ));
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");
    let relation = format!("{cases}/edits/relationdata-pg18.v1.snapshot");
    let commands = [
        "demo --count 8731".to_owned(),
        "fit --size 488 4400 --count 1,000,000,000 -a pg18-generation,kmem_cache".to_owned(),
        "list cpp.o --files -a glibc,jemalloc,pg18-generation".to_owned(),
        "inspect c.o callbacks grid --expand".to_owned(),
        format!("plan {relation} {cases}/edits/relationdata-pg18.toml"),
        format!(
            "contexts {cases}/contexts/pg18-after.csv --baseline {cases}/contexts/pg18-before.csv"
        ),
    ];
    for command in commands {
        let args: Vec<&str> = command.split(' ').collect();
        let narrow = succeeded(scratch.layout(&args).env("COLUMNS", "72").output().unwrap());
        assert!(narrow.lines().all(|line| line.chars().count() <= 72), "{narrow}");
        let words: Vec<&str> = narrow.split_whitespace().collect();
        for word in scratch.text(&args).split_whitespace() {
            let is_rule_or_too_long = word.starts_with("---") || word.len() > 68;
            assert!(is_rule_or_too_long || words.contains(&word), "{word} is not in:\n{narrow}");
        }
    }
}

#[test]
fn a_newline_in_a_name_stays_text_in_hints() {
    let scratch = Scratch::new();
    scratch.write("a.c", "struct entryXerror { int fieldXerror; } e;").sh("cc -g -c a.c");
    let mut object = scratch.read("a.o");
    for at in 0..object.len() {
        if object[at..].starts_with(b"Xerror") {
            object[at] = b'\n';
        }
    }
    scratch.write("a.o", object);
    for args in [
        &["inspect", "a.o", "entry_error"][..],
        &["inspect", "a.o", "entry\nerror", "--pin", "field"],
    ] {
        let message = scratch.refusal(args);
        assert!(message.lines().count() == 1 && message.contains("\\nerror`"), "{message}");
    }
}

#[test]
fn terminals_and_pipes() {
    let scratch = Scratch::new();
    let demo = |variables: &[(&str, &str)]| {
        succeeded(scratch.layout(&["demo"]).envs(variables.iter().copied()).output().unwrap())
    };
    assert!(demo(&[("CLICOLOR_FORCE", "1")]).contains('\x1b'));
    assert!(!demo(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]).contains('\x1b'));
    let narrow = demo(&[("COLUMNS", "60")]);
    assert!(narrow.lines().all(|line| line.len() <= 60), "{narrow}");

    let mut child =
        scratch.layout(&["demo"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}
