//! Where a saving is not what it seems: tails, deliberate layouts, other targets, Rust's enums.

use serde_json::{Value, json};

use crate::support::{Scratch, assert_says, items, text};

fn named<'a>(document: &'a Value, name: &str) -> &'a Value {
    items(&document["types"]).iter().find(|entry| entry["name"] == name).expect(name)
}

fn names(document: &Value) -> Vec<&str> {
    items(&document["types"]).iter().map(|entry| text(&entry["name"])).collect()
}

#[test]
fn a_flexible_tail_has_no_known_saving_until_its_length_is_given() {
    let scratch = Scratch::new();
    scratch.write(
        "a.h",
        "struct fixed { char first[3]; long x; char a; long b[29]; char c; };
         struct flexible { char first[3]; long x; char a; long b[29]; char c; long nodes[]; };
         struct nested { char a; long b[30]; char c; struct { long n; char data[0]; } last; };",
    );
    let saving = |name, tail: &[&str]| {
        let listed = scratch.json(&[&["list", "a.h", "-a", "kmalloc"], tail].concat());
        named(&listed, name)["savings"][0]["bytes_per_object"].clone()
    };
    assert_eq!(saving("fixed", &["--tail", "64"]), 256.0);
    assert_eq!([saving("flexible", &[]), saving("nested", &[])], [Value::Null, Value::Null]);
    assert_eq!(
        [saving("flexible", &["--tail", "8"]), saving("flexible", &["--tail", "16"])],
        [256.0, 0.0]
    );
    assert_says(&scratch.text(&["list", "a.h", "-a", "kmalloc"]), &["?  flexible [flexible]"]);

    for command in ["inspect", "fit"] {
        let report = scratch.text(&[command, "a.h", "flexible", "-a", "kmalloc"]);
        assert!(
            report.contains("no saving under an allocator is known") && !report.contains("saves")
        );
    }
    let report = scratch.text(&["inspect", "a.h", "flexible", "-a", "kmalloc", "--tail", "16"]);
    assert_says(&report, &["with a tail of 16 bytes: reordering saves nothing: 280 and 264 bytes"]);
}

const DELIBERATE: &str = "
    typedef enum { T_Scan } NodeTag;
    struct ring { char head; _Alignas(64) char tail; _Alignas(64) long slots; char closed[60]; };
    struct scan { NodeTag type; long rows; char done; long cost; char flag; };
    struct plain { char a; long b; char c; };
    #line 1 \"include/uapi/linux/abi.h\"
    struct abi { long b; };";

#[test]
fn advice_is_careful_and_says_what_that_costs() {
    let scratch = Scratch::new();
    scratch.write("a.h", DELIBERATE);
    let ring = scratch.inspect("a.h", "ring");
    assert_eq!(
        json!([ring["size"], ring["best_order"]["size"], ring["careful_order"]["size"]]),
        json!([256, 128, 256])
    );
    assert_eq!(ring["held"][0], json!({"member": "tail", "reason": "aligned"}));
    let report = scratch.text(&["inspect", "a.h", "ring"]);
    assert_says(&report, &["tail (aligned to 64 on purpose)", "has 128 bytes, 128 fewer"]);
    assert!(!report.contains("To just after"));
    assert_says(
        &scratch.text(&["inspect", "a.h", "ring", "--ignore-intent"]),
        &["Best order: 128 bytes", "To just after"],
    );
    assert_eq!(scratch.inspect("a.h", "scan")["careful_order"]["members"][0], "type");

    let ranked =
        |flags: &[&str]| scratch.json(&[&["list", "a.h", "--sort", "reorder"], flags].concat());
    assert_eq!(names(&ranked(&[])), ["scan", "plain", "ring", "abi"]);
    assert_eq!(names(&ranked(&["--ignore-intent"]))[0], "ring");
    assert_says(&scratch.text(&["list", "a.h"]), &["ring [aligned]", "abi [uapi]"]);
    assert_says(&scratch.text(&["list", "a.h", "--files"]), &["include/uapi/linux/abi.h:1"]);
}

#[test]
fn a_pin_holds_a_member_and_must_name_one() {
    let scratch = Scratch::new();
    scratch.write("a.h", DELIBERATE);
    let pinned = &scratch.json(&["inspect", "a.h", "plain", "--pin", "b"])["types"][0];
    assert_eq!(
        json!([pinned["best_order"]["size"], pinned["careful_order"]["size"]]),
        json!([16, 24])
    );
    assert_says(&scratch.refusal(&["inspect", "a.h", "scan", "--pin", "row"]), &["`rows`"]);
}

#[test]
fn a_struct_group_is_shown_once() {
    let scratch = Scratch::new();
    scratch.write(
        "a.h",
        "#define group(NAME, ...) union { struct { __VA_ARGS__ }; struct { __VA_ARGS__ } NAME; }
         struct packet { long id; group(header, long length; union { int mark; short room; }; int sum;); };",
    );
    let report = scratch.text(&["inspect", "a.h", "packet"]);
    assert_says(&report, &["header", "struct_group"]);
    assert_eq!(
        [report.matches("length").count(), report.matches("Union {").count()],
        [1, 1],
        "{report}"
    );
}

/// Every command that prices `input`'s type `s` has `warning`, or else none has any.
#[track_caller]
fn assert_warns(scratch: &Scratch, input: &str, flags: &str, warning: Option<&str>) {
    for command in ["inspect {} s", "fit {} s", "list {} --sort allocator"] {
        let command = format!("{} {flags}", command.replace("{}", input));
        let args: Vec<&str> = command.split_whitespace().collect();
        let output = scratch.layout(&args).output().unwrap();
        let in_json = scratch.json(&args)["warnings"].clone();
        let Some(warning) = warning else {
            assert!(output.stderr.is_empty() && in_json == json!([]), "{command}: {in_json}");
            continue;
        };
        for text in [output.stdout, output.stderr, in_json.to_string().into_bytes()] {
            assert!(String::from_utf8(text).unwrap().contains(warning), "{command}: {warning}");
        }
    }
}

const SMALL: &str = "struct s { char a; void *b; char c; } s;";

#[test]
fn a_model_that_does_not_fit_warns_in_the_report_and_in_json() {
    let scratch = Scratch::new();
    scratch.write("a.c", SMALL).sh("cc -m32 -g -c a.c -o 32.o; cc -g -c a.c -o 64.o");
    assert_warns(&scratch, "32.o", "", Some("32-bit"));
    assert_warns(&scratch, "64.o", "", None);

    scratch.sh("mkdir server; cp a.c server/s.h");
    for (version, header, warning) in [
        (13, "", Some("PostgreSQL 13's")),
        (19, "", None),
        (20, "", Some("PostgreSQL 20's")),
        (17, "#define USE_ASSERT_CHECKING 1", Some("assertions")),
        (17, "", None),
    ] {
        let script =
            format!("#!/bin/sh\nprintf '%s\\n' \"$PWD/server\" 'PostgreSQL {version}.1' '' ''");
        scratch
            .write("pg_config", script)
            .write("server/postgres.h", header)
            .sh("chmod +x pg_config");
        assert_warns(&scratch, "pg:s.h", "--pg-config ./pg_config", warning);
    }
}

#[test]
#[ignore = "needs clang"]
fn the_models_warn_of_other_systems() {
    let scratch = Scratch::new();
    for (target, system) in [("arm64-apple-macos", "macOS"), ("x86_64-windows-gnu", "Windows")] {
        scratch.write("a.c", SMALL).sh(&format!("clang-19 --target={target} -g -c a.c"));
        assert_warns(&scratch, "a.o", "", Some(system));
    }
}

/// Each random enum is compiled as it is and with its large variant boxed.
#[test]
fn boxing_gives_rustcs_size_unless_it_is_an_estimate() {
    const FIELDS: [&str; 14] = [
        "u8",
        "u16",
        "u32",
        "u64",
        "u128",
        "[u8; 5]",
        "[u16; 7]",
        "bool",
        "char",
        "String",
        "Box<u8>",
        "&'static str",
        "Option<u32>",
        "(u8, u64)",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let (mut source, mut uses) = (String::from("#![allow(dead_code)]\n"), String::new());
    for number in 0..150 {
        let mut variant = |index| {
            let fields: Vec<&str> =
                (0..random.usize(0..4)).map(|_| FIELDS[random.usize(..FIELDS.len())]).collect();
            format!("V{index}({}),", fields.join(", "))
        };
        let others: String = (0..1 + number % 4).map(&mut variant).collect();
        let large = format!("[u8; 300], {}", FIELDS[number % FIELDS.len()]);
        source += &format!("enum Plain{number} {{ {others} Large({large}) }}\n");
        source += &format!("enum Boxed{number} {{ {others} Large(Box<({large})>) }}\n");
        uses += &format!(
            "let _a: Option<Plain{number}> = None; let _b: Option<Boxed{number}> = None;\n"
        );
    }
    let scratch = Scratch::new();
    scratch.write("e.rs", format!("{source} pub fn all() {{ {uses} }}"));
    scratch.sh("rustc -g --crate-type lib --emit obj e.rs");
    let listed = scratch.json(&["list", "e.o", "e::*", "--sort", "boxing"]);
    let (mut exact, mut right) = (0, 0);
    for number in 0..150 {
        let boxing = &named(&listed, &format!("e::Plain{number}"))["boxing"];
        let is_right = boxing["size"] == named(&listed, &format!("e::Boxed{number}"))["size"];
        assert!(
            boxing["variant"] == "Large" && (is_right || boxing["estimate"] == true),
            "{number}: {boxing}"
        );
        exact += usize::from(boxing["estimate"] == false);
        right += usize::from(is_right);
    }
    assert!(exact >= 50 && right >= 140, "{exact} exact and {right} right");
    assert!(names(&listed)[..150].iter().all(|name| name.starts_with("e::Plain")));
    assert_says(&scratch.text(&["inspect", "e.o", "Plain0"]), &["Boxing Large would make it"]);
}

#[test]
fn a_future_leads_with_what_each_await_holds() {
    let scratch = Scratch::new();
    scratch.write(
        "f.rs",
        "async fn pause() {}
         pub async fn send() -> u8 {
             pause().await;
             let page = [0_u8; 256];
             pause().await;
             page[7]
         }",
    );
    scratch.sh("rustc --edition 2021 -g --crate-type lib --emit obj f.rs");
    let report = scratch.text(&["inspect", "f.o", "send::{async_fn_env#0}"]);
    let rows: Vec<Vec<&str>> =
        report.lines().skip(3).take(2).map(|row| row.split_whitespace().collect()).collect();
    assert_eq!(rows[0][..4], ["5", "258", "page", "(256),"], "{report}");
    assert_eq!(rows[1][..4], ["3", "2", "the", "awaited"], "{report}");
}

#[test]
fn boxing_is_an_estimate_where_a_repr_could_be_hidden() {
    let scratch = Scratch::new();
    scratch.write(
        "q.rs",
        "#[repr(align(32))] pub struct W(u8);
         #[repr(align(32))] pub enum Aligned { X(W, [u8; 200]), Y(u8, u64) }
         #[repr(C, u8)] pub enum Tagged { X([u8; 200]), Y([u8; 15]), Z(u8) }
         pub enum Sure { X([u64; 20]), Y(u8, u64), Z(bool) }
         pub fn keep(_: &Aligned, _: &Tagged, _: &Sure) {}",
    );
    scratch.sh("rustc -g --crate-type lib --emit obj q.rs");
    let listed = scratch.json(&["list", "q.o", "q::*", "--sort", "boxing"]);
    for (name, is_estimate) in [("q::Aligned", true), ("q::Tagged", true), ("q::Sure", false)] {
        assert_eq!(named(&listed, name)["boxing"]["estimate"], is_estimate, "{name}");
    }
}

#[test]
fn an_await_tells_copies_from_shadows_and_counts_what_is_undescribed() {
    let scratch = Scratch::new();
    scratch.write(
        "z.rs",
        "use std::future::ready;
         pub async fn two(x: [u8; 64], y: [u8; 128]) -> u8 { ready(()).await; x[0] + y[0] }
         pub async fn argument(x: [u8; 64]) -> u8 { let x = [x[0]; 200]; ready(()).await; x[0] }
         pub async fn local() -> u8 { let b = [1u8; 100]; let r = &b; let b = [2u8; 300]; ready(()).await; r[0] + b[1] }",
    );
    scratch.sh("rustc --edition 2021 -g --crate-type lib --emit obj z.rs");
    let report = |name| scratch.text(&["inspect", "z.o", name]);
    assert_says(&report("z::two"), &["y (2 x 128, stored twice), x (2 x 64, stored twice), the"]);
    assert_says(&report("z::local"), &["undescribed (300), b (100), r (8)"]);
    let shadowed = report("z::argument");
    assert!(shadowed.contains("x (200), x (64)") && !shadowed.contains("twice"), "{shadowed}");
}

#[test]
fn go_has_a_caveat_for_the_sizes_that_it_treats_specially() {
    let scratch = Scratch::new();
    scratch.write("g.h", "struct tiny { char a; short b; char c; }; struct mid { long a[4]; };");
    for (command, has_caveat) in [
        ("inspect g.h tiny", true),
        ("list g.h tiny", true),
        ("plan g.h tiny --remove c", true),
        ("fit --size 15", true),
        ("fit --size 513", true),
        ("fit --size 16 --size 512", false),
        ("inspect g.h mid", false),
        ("list g.h mid", false),
    ] {
        let args: Vec<&str> = command.split(' ').chain(["-a", "go"]).collect();
        for output in [scratch.text(&args), scratch.json(&args).to_string()] {
            assert_eq!(output.contains("Go packs"), has_caveat, "{command}: {output}");
        }
    }
    assert_says(&scratch.text(&["inspect", "g.h", "tiny", "-a", "go"]), &["an 8-byte chunk"]);
}
