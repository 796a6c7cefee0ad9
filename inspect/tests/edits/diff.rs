//! What a diff finds, and that it adds up.

use serde_json::{Value, json};

use crate::support::{Folder, column, corpus};

const OLD: &str = "
struct deep { int a; };
struct inner { struct deep deep; int b; };
struct outer { char tag; struct inner items[2]; long dropped; int a, b, c; short narrow; int same_size; };
struct relation { long id; void *rules; void *index; unsigned flags : 3, mode : 2; };
struct steady { unsigned long a; };
struct gone { int a; };";

const NEW: &str = "
struct deep { int a, added; };
struct inner { struct deep deep; int b; };
struct outer { char tag; struct inner items[2]; int a, b, c; long narrow; float same_size; char extra[20]; };
struct relation { long id; union { struct { void *rules; } table; void *index; }; unsigned flags : 4, mode : 2; };
struct steady { long unsigned int a; };
struct fresh { int a; };";

fn builds(old: &str, new: &str) -> Folder {
    let folder = Folder::new();
    folder.compile("old.o", old, &[]);
    folder.compile("new.o", new, &[]);
    folder
}

fn assert_adds_up(diff: &Value) {
    for change in diff["changed"].as_array().unwrap() {
        let bits = |key: &str| change[key].as_i64().unwrap();
        let members: i64 = column(&change["members"], "growth_bits")
            .iter()
            .map(|bits| bits.as_i64().unwrap())
            .sum();
        let explained = members + bits("shared_growth_bits") + bits("padding_growth_bits");
        assert_eq!(explained, 8 * (bits("new_size") - bits("old_size")), "{change}");
    }
}

#[test]
fn every_kind_of_change_is_shown() {
    let folder = builds(OLD, NEW);
    insta::assert_snapshot!("as_text", folder.run("diff old.o new.o -a pg18-aset").text());
    insta::assert_snapshot!(
        "as_markdown",
        folder.run("diff old.o new.o relation --format markdown").text()
    );

    let diff = folder.json("diff old.o new.o -a pg18-aset");
    assert_adds_up(&diff);
    assert_eq!((&diff["added"], &diff["removed"]), (&json!(["fresh"]), &json!(["gone"])));
    assert_eq!(column(&diff["changed"], "name"), ["outer", "relation", "deep", "inner"]);
    assert_eq!(
        column(&diff["changed"][0]["members"][0]["causes"], "type"),
        ["struct inner", "struct deep"]
    );
    assert_eq!(diff["changed"][1]["new_overlaps"], json!([{"a": "table.rules", "b": "index"}]));
}

#[test]
fn a_bucket_is_crossed_in_either_direction() {
    let folder = builds(OLD, NEW);
    let text = |inputs: &str| folder.run(&format!("diff {inputs} outer -a pg18-aset")).text();
    assert!(text("old.o new.o").contains("rises from the 64-byte bucket to the 128-byte bucket"));
    assert!(text("new.o old.o").contains("drops from the 128-byte bucket to the 64-byte bucket"));
}

#[test]
fn names_and_patterns_narrow_it() {
    let folder = builds(OLD, NEW);
    let diff = folder.json("diff old.o new.o '*er' fresh outer");
    assert_eq!(column(&diff["changed"], "name"), ["outer", "inner"]);
    assert_eq!((&diff["added"], &diff["removed"]), (&json!(["fresh"]), &json!([])));
    folder.run("diff old.o new.o outre").fails_with("did you mean `outer`");
    assert_eq!(
        folder.run("diff old.o new.o steady --exit-code").text(),
        "No differences in 1 type.\n"
    );
    assert_eq!(folder.run("diff old.o new.o --exit-code").code, 1);
}

#[test]
fn members_are_followed_into_an_arm_with_a_struct_of_its_own() {
    let folder = builds(
        "struct s { long a, b; };",
        "struct part { long a; }; struct s { union { struct part p; long b; }; };",
    );
    let change = &folder.json("diff old.o new.o s")["changed"][0];
    assert_eq!(column(&change["members"], "change"), ["moved", "moved"]);
    assert_eq!(change["new_overlaps"], json!([{"a": "p.a", "b": "b"}]));
}

#[test]
fn an_overlap_that_was_there_before_is_not_news() {
    let folder =
        builds("struct s { union { int a, b; }; };", "struct s { int x; union { int a, b; }; };");
    assert_eq!(folder.json("diff old.o new.o")["changed"][0]["new_overlaps"], json!([]));
}

#[test]
fn a_change_of_alignment_alone_is_a_change() {
    let folder = builds("struct s { long a[2]; };", "struct s { _Alignas(16) long a[2]; };");
    assert!(folder.run("diff old.o new.o").text().contains("alignment goes from 8 to 16"));
}

#[test]
fn namesakes_are_paired_by_their_members() {
    let folder = builds("struct s { int a, b; };", "struct s { int a, b, c; };");
    folder.compile("x.o", "struct s { long x; };", &[]);
    folder.compile("y.o", "struct s { long x, y; };", &[]);
    folder.tool("ar", &["rc", "old.a", "old.o", "x.o"]);
    folder.tool("ar", &["rc", "new.a", "y.o", "new.o"]);
    let diff = folder.json("diff old.a new.a");
    assert_eq!(column(&diff["changed"], "new_size"), [16, 12]);
    let last_added = |index: usize| column(&diff["changed"][index]["members"], "name");
    assert_eq!((last_added(0), last_added(1)), (vec![json!("y")], vec![json!("c")]));
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_kernel_is_the_same_as_itself_and_changes_add_up() {
    let (folder, kernel) = (Folder::new(), corpus("vmlinux"));
    assert!(
        folder
            .run(&format!("diff '{kernel}' '{kernel}' --exit-code"))
            .text()
            .starts_with("No differences")
    );
    assert_adds_up(&folder.json(&format!("diff '{kernel}' '{}'", corpus("pg18/bin/postgres"))));
}
