//! What C++ and Rust add.

use serde_json::{Value, json};

use crate::support::{Scratch, assert_says, case, items, members};

fn holes(entry: &Value) -> Vec<(u64, u64)> {
    let bytes = |hole: &Value, key: &str| hole[key].as_u64().unwrap() / 8;
    items(&entry["holes"])
        .iter()
        .map(|hole| (bytes(hole, "bit_offset"), bytes(hole, "bit_size")))
        .collect()
}

#[test]
fn bases_are_seen_through() {
    let scratch = Scratch::new();
    scratch.sh(&format!("c++ -std=c++20 -g -c '{}' -o hard.o", case("hard.cpp")));
    let reuses = scratch.inspect("hard.o", "ReusesTail");
    assert_eq!((holes(&reuses), &reuses["tail_padding_bits"]), (vec![], &json!(32)));
    assert_eq!(holes(&scratch.inspect("hard.o", "KeepsTail")), [(9, 7)]);
    assert_eq!(scratch.inspect("hard.o", "EmptyBases")["padding_bits"], 24);
    assert_eq!(scratch.inspect("hard.o", "NoUnique")["padding_bits"], 24);
    assert_eq!(scratch.inspect("hard.o", "Poly")["members"][0]["role"], "vtable");
    assert_eq!(
        members(&scratch.inspect("hard.o", "WithStatics")).into_keys().collect::<Vec<_>>(),
        ["a", "b"]
    );
    assert_eq!(
        members(&scratch.inspect("hard.o", "MemberPointers"))["method"]["type"],
        "int (Poly::*)(void)"
    );

    let diamond = scratch.inspect("hard.o", "Diamond");
    assert_eq!((holes(&diamond), &diamond["tail_padding_bits"]), (vec![(9, 7)], &json!(0)));
    assert_eq!(diamond["unknown"], json!([{"bit_offset": 29 * 8, "bit_size": 11 * 8}]));
    assert_eq!(members(&diamond)["Left"]["bit_size"], 9 * 8);
    assert_eq!(diamond["best_order"]["estimate"], true);
}

#[test]
fn advice_for_derived_classes_compiles_to_its_size() {
    let bases = "struct Plain { long a; char b; }; struct Loose { Loose(); long a; char b; };
                 struct Poly { virtual void f(); char b; }; struct Empty {};";
    let fields =
        [("c", "char c;"), ("l", "long l;"), ("d", "char d;"), ("p", "void *p;"), ("i", "int i;")];
    let scratch = Scratch::new();
    for base in ["Plain", "Loose", "Poly", "Empty"] {
        let declared: String = fields.iter().map(|(_, field)| *field).collect();
        scratch.write("a.cpp", format!("{bases} struct T : {base} {{ {declared} }};"));
        let entry = scratch.inspect("a.cpp", "T");
        let best = &entry["best_order"];
        assert!(
            best["size"].as_u64() < entry["size"].as_u64() && best["proved_minimal"] == true,
            "{base}"
        );
        let field = |name: &Value| fields.iter().find(|(each, _)| name == each).unwrap().1;
        let advised: String = items(&best["members"]).iter().map(field).collect();
        let check = format!(
            "{bases} struct T : {base} {{ {advised} }}; static_assert(sizeof(T) == {}, \"\");",
            best["size"]
        );
        scratch.write("b.cpp", check).sh("c++ -std=c++17 -fsyntax-only b.cpp");
    }
}

const RUST: &str = r#"
#![allow(dead_code)]
pub enum Tagged { Nothing, Small(u8), Large { x: u64, y: u16 } }
pub enum Niche { Nothing, Something(std::num::NonZeroU32, u32) }
pub struct Sorted { a: u8, b: u64, c: u8 }
#[repr(C)] pub struct Kept { a: u8, b: u64, c: u8 }
#[repr(C)] pub struct Packet { id: u64, kind: u8, rest: [u8] }
pub struct Call<F: ?Sized> { f: F } #[repr(C, packed)] pub struct Tight { a: u8, f: fn() } async fn pause() {}
async fn task() -> u8 {
    let small = [1u8; 16];
    pause().await;
    let large = [small[0]; 512];
    pause().await;
    large[0]
}
fn keep<T: ?Sized>() { let pointer: Option<&T> = None; std::hint::black_box(&pointer); }
fn main() {
    keep::<Tagged>(); keep::<Niche>(); keep::<Sorted>(); keep::<Kept>(); keep::<Packet>();
    let shown: &Call<dyn std::fmt::Debug> = &Call { f: 1 };
    std::hint::black_box((&Call { f: main }, &Tight { a: 0, f: main }, shown));
    let future = task();
    print!("{}", size_of_val(&future));
}
"#;

#[test]
fn rust_enums_tails_and_futures() {
    let scratch = Scratch::new();
    let future_size = scratch.write("app.rs", RUST).sh("rustc -g --edition 2021 app.rs && ./app");
    let report = |name| scratch.text(&["inspect", "app", name]);
    assert_says(
        &report("Tagged"),
        &["enum app::Tagged", "Largest variant: Large", "The tag takes 1 byte at offset 0"],
    );
    assert_says(&report("app::Niche"), &["The tag is a niche in Something.__0"]);
    assert_eq!(scratch.inspect("app", "Tagged")["padding_bits"], 4 * 8);

    assert!(scratch.inspect("app", "Sorted")["best_order"].is_null());
    assert_eq!(scratch.inspect("app", "Kept")["best_order"]["size"], 16);
    let rest = members(&scratch.inspect("app", "Packet"))["rest"].clone();
    assert_eq!(
        (&rest["type"], &rest["role"], &rest["bit_size"]),
        (&json!("[u8]"), &json!("flexible_array"), &json!(0))
    );

    let only_field = |name| members(&scratch.inspect("app", name))["f"].clone();
    assert_eq!(only_field("Call<fn()>")["bit_size"], 0);
    assert_eq!(only_field("Tight")["bit_size"], 64);
    assert_eq!(only_field("Call<dyn core::fmt::Debug>")["role"], "flexible_array");
    assert_eq!(scratch.json(&["list", "app"])["incomplete"], false);

    let future = "app::task::{async_fn_env#0}";
    assert_eq!(scratch.inspect("app", future)["size"].to_string(), future_size);
    assert_says(
        &report(future),
        &["Largest variant: Suspend1", "await at line 11", "await at line 13", "[u8; 512]"],
    );
    assert_says(&scratch.text(&["inspect", "app", "task"]), &[future]);
}
