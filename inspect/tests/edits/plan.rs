//! Each kind of edit, what a step says of itself, and the C that comes out.

use serde_json::{Value, json};

use crate::support::{Folder, column};

/// The last step of a plan that flags give, on `struct s` with these members.
fn last_step(members: &str, flags: &str) -> Value {
    let folder = Folder::new();
    folder.write("s.h", format!("struct s {{ {members} }};"));
    folder.json(&format!("plan s.h s {flags}"))["steps"].as_array().unwrap().last().unwrap().clone()
}

fn note(members: &str, flags: &str) -> Value {
    last_step(members, flags)["cost"][0]["note"].clone()
}

/// The emitted source, once it has compiled after the original.
#[track_caller]
fn emitted(folder: &Folder, source: &str, rest: &str) -> String {
    let emitted = folder.run(&format!("plan {source} {rest} --emit c")).text();
    let flags: &[&str] = if source.ends_with(".cpp") { &["-xc++"] } else { &[] };
    folder.compile("planned.o", &format!("#include \"{source}\"\n{emitted}"), flags);
    emitted
}

#[test]
fn a_plan_in_format_1_uses_every_key() {
    let folder = Folder::new();
    insta::assert_snapshot!("every_key", folder.run("plan entry.h entry.v1.plan.toml").text());
    insta::assert_snapshot!("every_key_as_c", emitted(&folder, "entry.h", "entry.v1.plan.toml"));
}

#[test]
fn a_step_that_saves_nothing_says_why() {
    let cases = [
        ("long a[5], b;", "--remove b -a pg18-aset", "saves nothing: the same 64-byte bucket"),
        (
            "long a[130], b;",
            "--remove b -a pg18-slab",
            "saves nothing: the same 7 chunks per block",
        ),
        ("long a; char b, c;", "--remove b", "saves nothing: padding takes the 1 byte freed"),
        ("long a; _Bool b;", "--bitfields b", "saves nothing: padding takes the 7 bits freed"),
        (
            "union { long big[2]; struct { int a, b; } small; };",
            "--remove b",
            "saves nothing: the big arm sets the size",
        ),
        ("long a; char b;", "--add 'int c'", "costs nothing: padding has room for 4 bytes more"),
        ("long a; int b;", "--retype b=float", "saves nothing: it frees no bytes"),
        ("long a[8];", "--add 'char c' -a pg18-aset", "outgrows the 64-byte bucket"),
        (
            "long a[2], b[2];",
            "--outline b -a jemalloc",
            "saves nothing, and the side struct costs more: the same 32-byte bucket",
        ),
    ];
    for (members, flags, expected) in cases {
        assert_eq!(note(members, flags), expected, "{members} {flags}");
    }
}

#[test]
fn a_side_struct_is_charged_by_how_often_it_is_there() {
    let step = last_step("long a, b[12];", "--outline more=b --populated 0.25 -a jemalloc -n 100");
    assert_eq!(step["side_structs"], json!([{"name": "s_more", "size": 96, "populated": 0.25}]));
    assert_eq!(step["cost"][0]["total_bytes"], 100 * 16 + 25 * 96);
}

#[test]
fn side_structs_can_be_edited_nested_and_dropped() {
    let folder = Folder::new();
    let steps = [
        r#"outline = { pointer = "cold", populated = 0.5, members = ["label", "reads", "writes", "hits"] }"#,
        r#"outline = { pointer = "colder", populated = 0.5, members = ["reads", "cold->writes"] }"#,
        r#"remove = "label""#,
        r#"remove = "cold""#,
    ];
    let plan = |steps: &[&str]| format!("type = 'entry'\n[[step]]\n{}", steps.join("\n[[step]]\n"));
    folder.write("plan.toml", plan(&steps));
    let sides = column(&folder.json("plan entry.h plan.toml")["steps"], "side_structs");
    assert_eq!(column(&sides[2], "populated"), [0.5, 0.25]);
    assert_eq!(column(&sides[3], "size"), [16, 16]);
    assert_eq!(sides[4], json!([]));
    folder.write("plan.toml", plan(&steps[..3]));
    emitted(&folder, "entry.h", "plan.toml");
}

#[test]
fn a_pointer_to_members_of_two_arms_goes_where_both_can_reach_it() {
    let step =
        last_step("union { struct { long a, b; }; struct { long c, d; }; };", "--outline b,d");
    assert_eq!((&step["size"], &step["side_structs"][0]["size"]), (&json!(16), &json!(16)));
}

#[test]
fn a_new_union_says_what_a_tag_would_cost() {
    let tag = |rest: &str| {
        last_step(&format!("long a, b; {rest}"), "--union x=a --union y=b")["unions"][0].clone()
    };
    assert_eq!(tag("int c;")["tag_cost"], 0);
    assert_eq!(tag("unsigned long c : 63;")["tag_cost"], 0);
    assert_eq!(tag("long c;")["tag_cost"], 8);
    assert_eq!(tag("")["new_overlaps"], json!([{"a": "x.a", "b": "y.b"}]));
}

#[test]
fn a_signed_flag_of_one_bit_gets_a_warning() {
    assert!(
        last_step("int a, b;", "--bitfields a")["warnings"][0]
            .as_str()
            .unwrap()
            .contains("0 or -1")
    );
    assert_eq!(last_step("unsigned a, b;", "--bitfields a")["warnings"], json!([]));
}

#[test]
fn every_form_of_declaration_survives_emission() {
    let folder = Folder::new();
    let edits = "--remove named --add 'boxed_alias *(*made[2])(enum named, ...)' --retype either.low=int8_t";
    insta::assert_snapshot!(emitted(&folder, "forms.c", &format!("forms {edits}")));
    assert!(emitted(&folder, "forms.c", "wire --remove kind").contains("== 13"));
    assert!(emitted(&folder, "forms.c", "boxed --add 'char more'").contains("== 16"));
    assert!(emitted(&folder, "forms.cpp", "Bird --remove wings").contains("== 16"));
}

#[test]
fn a_macro_for_a_members_path_does_not_break_the_emitted_struct() {
    let folder = Folder::new();
    folder.write("s.h", "struct s { union { int low; long high; } u; };\n#define low u.low\n");
    let source = emitted(&folder, "s.h", "s --add 'char more'");
    let user =
        format!("#include \"s.h\"\n{source}int read(struct s_planned *s) {{ return s->low; }}");
    folder.compile("user.o", &user, &[]);
}

#[test]
fn a_member_that_moves_takes_the_packing_of_its_new_home() {
    let folder = Folder::new();
    let members = "char a; long b; char c; long d; union { char e; struct { char f; long g; }; };";
    folder.write("s.h", format!("struct __attribute__((packed)) s {{ {members} }};"));
    let outlined = folder.json("plan s.h s --outline c,d");
    assert_eq!(outlined["steps"][1]["side_structs"][0]["size"], 16);
    folder.write("plan.toml", "type = 's'\n[[step]]\nmove_out = 'g'");
    assert_eq!(folder.json("plan s.h plan.toml")["steps"][1]["size"], 27);
}

#[test]
fn no_step_takes_credit_for_bytes_that_the_debug_info_leaves_out() {
    let folder = Folder::new();
    let report = folder.json("plan forms.c gapped --retype c=_Bool");
    assert_eq!(column(&report["steps"], "size"), [40, 40]);
    assert_eq!(column(&report["steps"], "best_size"), [32, 32]);
    assert!(report["caveats"][0].as_str().unwrap().contains("estimates"));
    emitted(&folder, "forms.c", "gapped --retype c=_Bool");
}

#[test]
fn a_size_that_an_allocator_refuses_has_no_price() {
    let cost = &last_step("int a, b;", "--remove a -a pg18-slab")["cost"][0];
    assert_eq!(cost["bytes_per_object"], Value::Null);
    assert!(cost["note"].as_str().unwrap().contains("at least 8 bytes"));
}

#[test]
fn ranges_and_patterns_name_what_a_list_would() {
    let folder = Folder::new();
    let emit = |edits: &str| folder.run(&format!("plan entry.h entry {edits} --emit c")).text();
    for (short, long) in [
        ("--remove rules..label", "--remove rules,triggers,label"),
        (
            "--outline *s,reads..hits",
            "--outline references,rules,triggers,columns,reads,writes,hits",
        ),
        ("--bitfields ???id,d*y", "--bitfields valid,dirty"),
        (
            "--union a=rules..label --union b=co*",
            "--union a=rules,triggers,label --union b=compare,columns",
        ),
    ] {
        assert_eq!(emit(short), emit(long), "{short}");
    }
}

#[test]
fn a_range_takes_whole_the_braces_that_lie_within_it() {
    let members = "long a; union { long b, c; }; struct { long d, e; }; long f;";
    let side = |range: &str| {
        last_step(members, &format!("--outline {range}"))["side_structs"][0]["size"].clone()
    };
    assert_eq!([side("b..d"), side("a..c"), side("b..f"), side("e..f")], [16, 16, 32, 16]);
}

#[test]
fn the_twins_of_a_struct_group_are_one_set_of_members() {
    let folder = Folder::new();
    let twins = "#define group(TAG, NAME, ...) union { struct { __VA_ARGS__ }; struct TAG { __VA_ARGS__ } NAME; }";
    let packet = |name: &str, tag: &str, members: &str| {
        format!("struct {name} {{ long id; group({tag}, header, {members}); long z; }};")
    };
    let all = "char a; long b; char c; long d; char e;";
    for tag in ["", "fields"] {
        folder.write("s.h", format!("{twins}\n{}\n", packet("s", tag, all)));
        for (edits, members) in [
            ("--remove b", "char a; char c; long d; char e;"),
            ("--retype header.d=int", "char a; long b; char c; int d; char e;"),
            ("--outline p=b..d", "char a; void *p; char e;"),
            ("--union x=b --union y=d", "char a; union { long b, d; }; char c; char e;"),
        ] {
            let step = &folder.json(&format!("plan s.h s {edits}"))["steps"][1];
            let proof = format!(
                "#include \"s.h\"\n{}\n_Static_assert(sizeof(struct by_hand) == {}, \"{edits}\");",
                packet("by_hand", "", members),
                step["size"]
            );
            folder.compile("proof.o", &proof, &[]);
            emitted(&folder, "s.h", &format!("s {edits}"));
        }
        assert_eq!(folder.json("plan s.h s --remove header")["steps"][1]["size"], 16);
        assert_eq!(folder.json("plan s.h s --remove a")["overlaps"], json!([]));
    }
}

#[test]
fn the_careful_order_is_priced_and_says_what_it_forgoes() {
    let folder = Folder::new();
    folder.write("s.h", "struct s { long x; char a; long start[0]; long y; char b; };\nstruct t { char a; long x; char b; };");
    let sizes = |rest: &str| {
        let step = &folder.json(&format!("plan s.h {rest} -a jemalloc"))["steps"][0];
        assert_eq!(step["fit"][0]["size"], step["priced_size"]);
        [step["best_size"].clone(), step["priced_size"].clone()]
    };
    assert_eq!(sizes("s"), [24, 32]);
    assert_eq!(sizes("s --ignore-intent"), [24, 24]);
    assert_eq!(sizes("t"), [16, 16]);
    assert_eq!(sizes("t --order declared"), [16, 24]);
    assert_eq!(sizes("t --pin x"), [16, 24]);
    folder.write("plan.toml", "type = 't'\npin = ['x']");
    assert_eq!(sizes("plan.toml"), [16, 24]);
    assert!(emitted(&folder, "s.h", "t --pin x").contains("== 24"));

    let report = folder.json("plan s.h s");
    assert_eq!(report["held"], json!([{"member": "start", "reason": "marker"}]));
    assert!(report["caveats"][0].as_str().unwrap().contains("would save 8 bytes more"));
    let pinned_later = folder.json("plan s.h t --outline p=x --pin p");
    assert_eq!(column(&pinned_later["steps"], "priced_size"), [16, 24]);
}

#[test]
fn a_flexible_tail_has_no_saving_until_its_length_is_given() {
    let members = "long a[8]; char b; char tail[];";
    let unknown = &last_step(members, "--remove b -a kmalloc -n 10")["cost"][0];
    assert_eq!(
        (&unknown["saved_per_object"], &unknown["saved_bytes"]),
        (&Value::Null, &Value::Null)
    );
    assert_eq!(unknown["tail_unknown"], true);
    let saved = |tail| {
        last_step(members, &format!("--remove b -a kmalloc --tail {tail}"))["cost"][0]["saved_per_object"].clone()
    };
    assert_eq!([saved(0), saved(16)], [32.0, 0.0]);
}

#[test]
fn the_final_overlaps_are_those_that_the_compiler_finds() {
    let folder = Folder::new();
    let mut proof = emitted(&folder, "entry.h", "entry.v1.plan.toml");
    let overlaps = folder.json("plan entry.h entry.v1.plan.toml")["overlaps"].clone();
    let start = |name| format!("__builtin_offsetof(struct entry_planned, {name})");
    let end = |name| format!("{} + sizeof(((struct entry_planned *)0)->{name})", start(name));
    for a in ["rules", "label"] {
        for b in ["compare", "columns", "hook", "spare"] {
            let pair = json!({"a": format!("table.{a}"), "b": format!("index.{b}")});
            let is_listed = u8::from(overlaps.as_array().unwrap().contains(&pair));
            let shares = format!("{} < {} && {} < {}", start(a), end(b), start(b), end(a));
            proof += &format!("_Static_assert(({shares}) == {is_listed}, \"{a} {b}\");\n");
        }
    }
    folder.compile("proof.o", &format!("#include \"entry.h\"\n{proof}"), &[]);
}

#[test]
fn reordering_a_class_warns_of_its_constructors() {
    let folder = Folder::new();
    let source = "struct s { char a; long b; char c; };";
    let warns = |file: &str, rest: &str| {
        folder.write(file, source);
        folder.json(&format!("plan {file} s {rest}"))["caveats"].to_string().contains("destroyed")
    };
    assert!(warns("s.cpp", ""));
    assert!(!warns("s.cpp", "--order declared") && !warns("s.c", ""));
}

#[test]
fn an_allocator_that_does_not_fit_the_input_is_warned_of() {
    let folder = Folder::new();
    let snapshot = folder.run("snapshot entry.h -o -").text();
    folder.write("small.snapshot", snapshot.replace("\"pointer_size\":8", "\"pointer_size\":4"));
    assert_eq!(folder.json("plan entry.h entry -a glibc")["warnings"], json!([]));
    assert_ne!(folder.json("plan small.snapshot entry -a glibc")["warnings"], json!([]));
}

#[test]
fn odd_names_stay_text_in_emitted_c() {
    let folder = Folder::new();
    let snapshot = folder.run("snapshot entry.h -o -").text();
    let odd = snapshot.replace("\"hits\"", "\"hits */;\\n#error member\"");
    folder.write("odd.snapshot", odd.replace("uint16_t", "u */;\\n#error type"));
    let arms = "union.\"a */\\n#error arm\" = 'rules'\nunion.b = 'triggers'";
    folder.write("plan.toml", format!("type = 'entry'\n[[step]]\n{arms}"));
    let source = folder.run("plan odd.snapshot plan.toml --emit c").text();
    assert_eq!((source.matches("error").count(), source.matches('#').count()), (3, 0), "{source}");
    assert_eq!(source.matches("*/").count(), source.matches("/*").count());
}

#[test]
fn no_table_needs_more_than_72_columns() {
    let folder = Folder::new();
    let mut command = folder.command("plan relationdata-pg18.v1.snapshot relationdata-pg18.toml");
    let report = String::from_utf8(command.env("COLUMNS", "72").output().unwrap().stdout).unwrap();
    assert!(report.lines().all(|line| line.len() <= 72), "{report}");
    let unwrapped = folder.run("plan relationdata-pg18.v1.snapshot relationdata-pg18.toml").text();
    let words = |text: &str| {
        let mut words: Vec<String> =
            text.replace('-', "").split_whitespace().map(Into::into).collect();
        words.sort();
        words
    };
    assert_eq!(words(&report), words(&unwrapped), "no word is split");
}

#[test]
fn a_class_is_found_as_people_write_its_name() {
    let folder = Folder::new();
    let source = "#include <map>\n#include <string>\nstruct s { long a; };
        struct other { std::map<int, int> m; std::string t; } other;";
    folder.write("s.cpp", source);
    for ty in ["std::map<int,int>", "std::string[2]"] {
        let size = &folder.json(&format!("plan s.cpp s --retype a={ty}"))["steps"][1]["size"];
        let proof = format!("{source}\nstatic_assert(sizeof({ty}) == {size}, \"\");");
        folder.compile("proof.o", &proof, &["-xc++"]);
    }
}
