//! Awkward types, against the answers of running compiled code.

use serde_json::Value;

use crate::support::{Scratch, case, items, members, text};

pub(crate) fn expected(file: &str) -> Value {
    serde_json::from_slice(&std::fs::read(case(file)).unwrap()).unwrap()
}

/// Checks each type in `expected` against the definition of that name that has its size.
pub(crate) fn check(scratch: &Scratch, input: &str, expected: &Value, flags: &[&str]) {
    let expected = expected.as_object().unwrap();
    let names: Vec<&str> = expected.keys().map(String::as_str).collect();
    let document = scratch.json(&[&["inspect", input], names.as_slice(), flags].concat());
    assert_eq!(document["incomplete"], false, "{input}");
    for (name, answer) in expected {
        let is_it = |entry: &&Value| entry["name"] == **name && entry["size"] == answer["size"];
        let found: Vec<&Value> = items(&document["types"]).iter().filter(is_it).collect();
        let [entry] = found[..] else { panic!("{input} has {} of {name}", found.len()) };
        let members = members(entry);
        // Without the second unit, the debug info has only a declaration of this member's class.
        if name == "HoldsRemote" && members["remote"]["bit_size"].is_null() {
            assert!(entry["align"].is_null() && entry["unknown_bits"] != 0, "{input}");
            assert_eq!(members["after"]["bit_offset"], answer["members"]["after"]["bit_offset"]);
            continue;
        }
        assert_eq!(entry["align"], answer["align"], "{name} in {input}");
        for (member, facts) in answer["members"].as_object().unwrap() {
            for (key, value) in facts.as_object().unwrap() {
                assert_eq!(
                    &members[member.as_str()][key],
                    value,
                    "{name}.{member} {key} in {input}"
                );
            }
        }
    }
}

#[test]
#[cfg_attr(not(all(target_arch = "x86_64", target_os = "linux")), ignore = "needs x86-64 Linux")]
fn c_and_cpp_match_the_compiler() {
    let scratch = Scratch::new();
    let (first, second) = (expected("expected-x86_64.json"), expected("second-unit.json"));
    for (source, compiler) in [("hard.c", "cc"), ("hard.cpp", "c++ -std=c++20")] {
        scratch.copy_case(source).sh(&format!(
            "{compiler} -w -gdwarf-4 -c {source} -o four.o
             {compiler} -w -gdwarf-5 -c {source} -o five.o
             {compiler} -w -g -DSECOND_UNIT -c {source} -o second.o
             {compiler} five.o second.o -o linked"
        ));
        for input in [source, "four.o", "five.o", "linked"] {
            check(&scratch, input, &first[source], &[]);
        }
        check(&scratch, "linked", &second["x86_64"][source], &[]);
    }
    assert_eq!(members(&scratch.inspect("linked", "HoldsRemote"))["remote"]["bit_size"], 256);
}

#[test]
fn only_unnamed_bitfields_make_hard_c_an_estimate() {
    let document = Scratch::new().json(&["list", &case("hard.c")]);
    let estimates =
        items(&document["types"]).iter().filter(|entry| entry["best_order"]["estimate"] == true);
    assert_eq!(estimates.map(|entry| text(&entry["name"])).collect::<Vec<_>>(), ["bits_gaps"]);
}

#[test]
fn every_known_minimum_is_reached_and_proved() {
    let minima = [
        ("r_plain", 32, 16),
        ("r_bits", 24, 16),
        ("r_bits2", 12, 8),
        ("r_over", 64, 32),
        ("r_over2", 48, 32),
        ("r_flex", 24, 16),
        ("r_array", 32, 24),
        ("r_complex", 32, 24),
        ("r_line", 64, 64),
        ("r_pack2", 16, 14),
    ];
    let document = Scratch::new().json(&["list", &case("reorder.c")]);
    for (name, declared, minimum) in minima {
        let entry = items(&document["types"]).iter().find(|entry| entry["name"] == name).unwrap();
        assert_eq!(
            (&entry["size"], &entry["best_order"]["size"]),
            (&declared.into(), &minimum.into()),
            "{name}"
        );
        assert_eq!(entry["best_order"]["proved_minimal"], true, "{name}");
    }
}

/// Layouts without a `repr` may change, so the installed rustc gives the answers.
#[test]
fn rust_matches_the_compiler() {
    let listed = expected("expected-x86_64.json");
    let mut prints = String::new();
    for (name, answer) in
        listed["hard.rs"].as_object().unwrap().iter().filter(|(name, _)| !name.contains("Dst"))
    {
        let ty = name.trim_start_matches("hard::");
        let offsets: String = (answer["members"].as_object().unwrap().iter())
            .map(|(field, facts)| {
                format!("({field:?}, std::mem::offset_of!({ty}, {field}), {}),", facts["bit_size"])
            })
            .collect();
        prints += &format!("show({name:?}, size_of::<{ty}>(), align_of::<{ty}>(), &[{offsets}]);");
    }
    let show = r#"fn show(name: &str, size: usize, align: usize, fields: &[(&str, usize, usize)]) {
        let fields: Vec<String> = fields.iter()
            .map(|(field, at, bits)| format!("{field:?}: {{\"bit_offset\": {}, \"bit_size\": {bits}}}", at * 8))
            .collect();
        println!("{name:?}: {{\"size\": {size}, \"align\": {align}, \"members\": {{{}}}}},", fields.join(","));
    }"#;
    let source = std::fs::read_to_string(case("hard.rs")).unwrap();
    let scratch = Scratch::new();
    scratch
        .write("hard.rs", source.replace("fn main() {", &format!("{show} fn main() {{ {prints}")));
    let printed = scratch.sh("rustc -g --edition 2021 hard.rs && ./hard");
    let answers =
        format!(r#"{{ {printed} "hard::Dst<[u32]>": {} }}"#, listed["hard.rs"]["hard::Dst<[u32]>"]);
    check(&scratch, "hard", &serde_json::from_str(&answers).unwrap(), &[]);
}

#[test]
#[ignore = "needs clang-19"]
fn alignment_attributes_under_both_compilers() {
    let source = "typedef int wide __attribute__((aligned(16)));
        typedef long loose __attribute__((aligned(1)));
        struct __attribute__((aligned(4))) a { long x; char c; } a;
        struct b { char c; long x __attribute__((aligned(2))); } b;
        struct __attribute__((packed, aligned(4))) c { long x, y; } c;
        struct d { char c; long x __attribute__((packed, aligned(2))); } d;
        struct e { char c; wide x; } e;
        struct f { char c; loose x; int y; } f;
        struct g { char c; _Atomic struct { char z[3]; } s; } g;
        struct __attribute__((packed)) h { char c; wide x; } h;
        struct i { char c; int x __attribute__((packed)); long y; } i;
        #ifdef __clang__
        struct j { _BitInt(100) x; } j;
        #endif
";
    let scratch = Scratch::new();
    for compiler in ["cc", "clang-19"] {
        scratch.write("a.c", source).sh(&format!("{compiler} -g -c a.c"));
        let mut confirm = source.to_owned();
        for entry in items(&scratch.json(&["list", "a.o"])["types"]) {
            assert_eq!(entry["best_order"]["estimate"], false, "{entry}");
            let (name, align) = (text(&entry["name"]), &entry["align"]);
            confirm += &format!("_Static_assert(_Alignof(struct {name}) == {align}, \"\");\n");
        }
        scratch.write("b.c", confirm).sh(&format!("{compiler} -fsyntax-only b.c"));
    }
}
