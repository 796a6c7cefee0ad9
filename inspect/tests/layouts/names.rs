//! Finding types by name, and telling apart those that share one.

use crate::support::{Scratch, assert_says, case, items, text};

#[test]
fn tags_and_typedefs_both_work() {
    let scratch = Scratch::new();
    scratch.write("a.h", "struct tag { int a; }; typedef struct tag alias; typedef const alias second; typedef struct { char c; } bare, *Handle; enum mode { A }; struct vague; struct vague *v;");
    for name in ["tag", "struct tag", "alias", "second"] {
        assert_eq!(scratch.inspect("a.h", name)["name"], "tag");
    }
    assert_eq!(scratch.inspect("a.h", "bare")["size"], 1);
    assert_says(&scratch.refusal(&["inspect", "a.h", "vague"]), &["only declared"]);
    assert_says(&scratch.refusal(&["inspect", "a.h", "mode"]), &["not a struct"]);
    assert_says(&scratch.refusal(&["inspect", "a.h", "Alais"]), &["did you mean `alias`"]);
    scratch.write("b.h", "typedef struct Data *Handle; struct Data { int a; };");
    assert_says(&scratch.refusal(&["inspect", "b.h", "Handle"]), &["pointer to `Data`"]);
}

#[test]
fn a_typedef_finds_a_definition_in_another_unit() {
    let scratch = Scratch::new();
    scratch.write("a.c", "typedef struct hidden Opaque; Opaque *p; int main(void) { return 0; }");
    scratch
        .write("b.c", "struct hidden { long a, b; } h;")
        .sh("cc -g -c a.c b.c && ar rc both.a a.o b.o");
    assert_eq!(scratch.inspect("both.a", "Opaque")["size"], 16);
}

#[test]
fn short_names_must_be_unique() {
    let (scratch, source) = (Scratch::new(), case("hard.cpp"));
    assert_eq!(scratch.inspect(&source, "Part")["name"], "disk::Item::Part");
    assert_eq!(scratch.inspect(&source, "Buffer")["name"], "Buffer<double, 3>");
    assert_says(
        &scratch.refusal(&["inspect", &source, "Item"]),
        &["ambiguous", "disk::Item", "net::Item"],
    );
}

/// Forty units that share a header, in which macros vary a nested type without changing a size.
fn many_units() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("shared.h", "struct inner { VALUE value; }; struct outer { char c; struct inner in; struct outer *next; };\nstruct same { long a; char b; };");
    let mut all = String::new();
    for unit in 0..40 {
        let value = ["int", "float", "int"][unit / 15];
        let source = format!(
            "#define VALUE {value}\n#include \"shared.h\"\nstruct outer o{unit}; struct same s{unit}; struct own{unit} {{ char c; long l; }} w{unit};"
        );
        scratch.write(&format!("u{unit:02}.c"), source);
        all += &format!(" u{unit:02}.c");
    }
    scratch.write("z.c", "int main(void) { return 0; }").sh(&format!("cc -g {all} z.c -o many"));
    scratch
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn duplicates_merge_and_variants_do_not() {
    let scratch = many_units();
    assert_eq!(scratch.inspect("many", "same")["unit"], "u00.c");
    for document in
        [scratch.json(&["inspect", "many", "outer"]), scratch.json(&["list", "many", "outer"])]
    {
        let units: Vec<&str> =
            items(&document["types"]).iter().map(|entry| text(&entry["unit"])).collect();
        assert_eq!(units, ["u00.c", "u15.c"]);
    }
    assert_says(
        &scratch.text(&["inspect", "many", "outer"]),
        &["at shared.h:1 [definition 2 of 2, compiled in u15.c]"],
    );

    for (name, unit) in [("outer", "u00.c"), ("own39", "u39.c")] {
        let first = scratch.json(&["inspect", "many", name, "--first"]);
        assert_eq!((items(&first["types"]).len(), text(&first["types"][0]["unit"])), (1, unit));
    }
    for command in [
        &["list", "many"][..],
        &["inspect", "many", "outer", "own20"],
        &["inspect", "many", "own20", "outer", "--first"],
    ] {
        let output =
            |jobs| scratch.text(&[command, &["--format", "json", "--jobs", jobs]].concat());
        assert!(["2", "3", "16"].iter().all(|jobs| output(jobs) == output("1")), "{command:?}");
    }
}
