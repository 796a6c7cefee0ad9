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

#[test]
fn cpp_names_are_found_as_people_write_them() {
    let scratch = Scratch::new();
    scratch.write(
        "a.cpp",
        "#include <map>\n#include <string>\n#include <vector>\n#include <cstdio>
         namespace lib { inline namespace v3 { template <class T = long> struct basic { T a, b, c; }; using doc = basic<>; } }
         std::map<int, int> a; std::map<int, int, std::greater<int>> b; std::vector<std::string> c; lib::doc d;
         int main() { std::printf(\"%zu %zu %zu %zu\", sizeof a, sizeof c, sizeof(std::string), sizeof d); }",
    );
    let sizes = scratch.sh("c++ -g -c a.cpp && c++ a.o -o a && ./a");
    let names = ["std::map<int,int>", "std::vector<std::string>", "std::string", "lib::doc"];
    let found = names.map(|name| scratch.inspect("a.o", name));
    assert_eq!(found.each_ref().map(|entry| entry["size"].to_string()).join(" "), sizes);
    assert_says(text(&found[0]["name"]), &["less<int>"]);
    assert_says(&scratch.refusal(&["inspect", "a.o", "std::map<int,char>"]), &["no type named"]);
}

#[test]
#[ignore = "needs nlohmann-json3-dev"]
fn an_alias_in_an_inline_namespace_of_a_real_library() {
    let scratch = Scratch::new();
    scratch.write(
        "a.cpp",
        "#include <nlohmann/json.hpp>\nextern nlohmann::json j; static_assert(sizeof j == 16);",
    );
    assert_eq!(scratch.inspect("a.cpp", "nlohmann::json")["size"], 16);
}

#[test]
fn rust_names_are_found_as_people_write_them() {
    let scratch = Scratch::new();
    scratch.write(
        "app.rs",
        r#"pub struct Reply(u64, u8); pub struct Cache(u8); pub struct Store(u8);
           trait Flush { async fn flush(&self); }
           async fn pause() {}
           impl Cache {
               async fn fetch(&self) -> u8 { let held = [self.0; 100]; pause().await; held[1] }
               async fn open() -> u8 { let held = [1; 200]; pause().await; held[1] }
           }
           impl Store { async fn fetch(&self) -> u8 { let held = [self.0; 300]; pause().await; held[1] } }
           impl Flush for Store { async fn flush(&self) { let held = [self.0; 400]; pause().await; drop(held) } }
           fn show<T>(value: T) { print!("{} ", size_of_val(&value)); }
           fn main() {
               show(vec![1_u8]); show(Some(Reply(1, 2))); show(Cache(1).fetch()); show(Cache::open());
               show(Store(1).fetch()); show(Store(1).flush()); show(pause());
               show(std::collections::HashMap::<String, u8>::new());
               show(Box::<dyn std::error::Error + Send + Sync>::from("why"));
               show(Box::new(|n| n) as Box<dyn Fn(u8) -> u8 + Send>);
               show(Box::new(|_, _| {}) as Box<dyn FnMut(u8, u16)>);
           }"#,
    );
    let sizes = scratch.sh("rustc --edition 2021 -Awarnings app.rs && ./app");
    scratch.sh("rustc --edition 2021 -Awarnings -g --emit obj app.rs");
    scratch.text(&["snapshot", "app.o", "-o", "saved"]);
    let names = [
        "Vec<u8>",
        "Option<Reply>",
        "Cache::fetch",
        "Cache::open",
        "app::Store::fetch",
        "Store::flush",
        "pause",
        "HashMap<String,u8>",
        "Box<dyn Error + Send + Sync>",
        "Box<dyn Fn(u8) -> u8 + Send>",
        "Box<dyn FnMut(u8, u16)>",
    ];
    for input in ["app.o", "saved"] {
        let found = names.map(|name| scratch.inspect(input, name)["size"].to_string());
        assert_eq!(found.join(" "), sizes.trim(), "{input}");
    }
    assert_says(
        &scratch.refusal(&["inspect", "app.o", "fetch"]),
        &["ambiguous", "app::Cache::fetch"],
    );
    assert_says(&scratch.refusal(&["inspect", "app.o", "Store::open"]), &["no type named"]);
    assert_says(&scratch.refusal(&["inspect", "app.o", "Option<Reply>::Some"]), &["a variant"]);
    assert_says(&scratch.text(&["list", "app.o", "Option<Reply>"]), &["Option<app::Reply>"]);
    let excluding = scratch.refusal(&["list", "app.o", "--exclude-path", "other.rs"]);
    assert_says(&excluding, &["pick them by name"]);
    assert_eq!(scratch.inspect("app.o", "crate::Reply")["unit"], "app.rs");

    scratch.sh("rustc --edition 2021 -Awarnings -Cstrip=symbols app.rs -o bare");
    let message = scratch.refusal(&["list", "bare"]);
    assert_says(&message, &["no debug info", "debug = true", "Cargo.toml"]);
    assert!(!message.contains(" -g"), "{message}");
}

#[test]
fn many_names_at_once_find_what_each_finds_alone() {
    let scratch = Scratch::new();
    let source: String =
        (1..=100).map(|n| format!("typedef struct {{ char c[{n}]; }} t{n};")).collect();
    scratch.write("a.h", source);
    let names: Vec<String> = (1..=100).map(|n| format!("t{n}")).collect();
    let mut args = vec!["inspect", "a.h"];
    args.extend(names.iter().map(String::as_str));
    let sizes: Vec<_> =
        items(&scratch.json(&args)["types"]).iter().map(|it| it["size"].clone()).collect();
    assert_eq!(sizes, (1..=100).collect::<Vec<u64>>());
}
