//! Cargo projects, and sources with a `compile_commands.json`.

use serde_json::{Value, json};

use crate::support::{Scratch, assert_says, items, refused, succeeded, text};

fn listed(document: &Value) -> Vec<&str> {
    let mut names: Vec<&str> =
        items(&document["types"]).iter().map(|it| text(&it["name"])).collect();
    names.sort_unstable();
    names
}

/// Runs the first block of commands under a heading of the manual, in `folder`.
fn run_recipe(scratch: &Scratch, heading: &str, folder: &str) -> String {
    let (_, section) = include_str!("../../../docs/inputs.md").split_once(heading).unwrap();
    let commands = section.split("```").nth(1).unwrap().strip_prefix("sh").unwrap();
    let programs = std::path::Path::new(env!("CARGO_BIN_EXE_layout")).parent().unwrap().display();
    scratch.sh(&format!("PATH='{programs}':$PATH; unset CARGO_TARGET_DIR; cd {folder}; {commands}"))
}

/// A program, a library that it does not use in full, and a dependency from outside the workspace.
fn workspace() -> Scratch {
    let package =
        |name: &str| format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n");
    let scratch = Scratch::new();
    scratch
        .write("outside/Cargo.toml", package("outside"))
        .write("outside/src/lib.rs", "#[derive(Default)] pub struct Entry(pub [u8; 29]);")
        .write("shop/wire-types/Cargo.toml", package("wire-types"))
        .write(
            "shop/wire-types/src/lib.rs",
            "#[derive(Clone)] pub struct Reply { pub body: Vec<u8> }
             #[derive(Default)] pub struct Spare(pub u16);",
        )
        .write(
            "shop/Cargo.toml",
            package("shop")
                + "[workspace]\n[features]\nstats = []\n[profile.dev]\ndebug = false\nstrip = true\n\
                   [dependencies]\nwire-types.path = 'wire-types'\noutside.path = '../outside'\n",
        )
        .write(
            "shop/src/main.rs",
            r#"pub struct Entry { key: u64, #[cfg(feature = "stats")] hits: u64 }
               pub struct Cache(Vec<Entry>, outside::Entry);
               impl Cache { async fn fetch(&self) -> Option<wire_types::Reply> { None } }
               fn main() { drop(Cache(Vec::new(), Default::default()).fetch()); }"#,
        );
    scratch
}

#[test]
fn a_cargo_project_is_built_and_its_own_types_are_listed() {
    let scratch = workspace();
    let output = run_recipe(&scratch, "## A Cargo project", "shop");
    assert_says(&output, &["core::option::Option<wire_types::Reply>", "fetch::{async_fn_env#0}"]);
    assert!(
        scratch.path("shop/target/slabfit").is_dir() && !scratch.path("shop/target/debug").exists()
    );

    let own = [
        "shop::Cache",
        "shop::Entry",
        "shop::{impl#0}::fetch::{async_fn_env#0}",
        "wire_types::Reply",
        "wire_types::Spare",
    ];
    // A test that is not built lends its name to no crate.
    scratch.write("shop/tests/alloc.rs", "");
    assert_eq!(listed(&scratch.json(&["list", "shop/Cargo.toml"])), own);
    assert_eq!(listed(&scratch.json(&["list", "shop/wire-types"])), own[3..]);
    assert!(listed(&scratch.json(&["list", "shop", "--all-types"])).contains(&"outside::Entry"));
    assert_eq!(scratch.inspect("shop", "Entry")["size"], 8);
    assert_eq!(scratch.inspect("shop", "outside::Entry")["size"], 29);
    let with_stats = scratch.json(&["inspect", "shop", "Entry", "--", "--features", "stats"]);
    assert_eq!(with_stats["types"][0]["size"], 16);

    scratch.write("shop/src/main.rs", "fn main() { absent() }");
    assert_says(&scratch.refusal(&["list", "shop"]), &["shop does not build", "`absent`"]);
    scratch.write("shop/Cargo.toml", "[package");
    assert_says(&scratch.refusal(&["list", "shop"]), &["Cargo cannot read shop"]);
}

#[test]
fn a_program_that_needs_a_feature_is_named() {
    let scratch = Scratch::new();
    let manifest = "[package]\nname = 'tool'\nversion = '0.1.0'\nedition = '2021'\n[workspace]
        [features]\ncli = []\n[[bin]]\nname = 'tool'\nrequired-features = ['cli']";
    scratch.write("Cargo.toml", manifest).write("src/main.rs", "fn main() {}");
    assert_says(&scratch.refusal(&["list", "."]), &["no program", "--features cli"]);
    scratch.write("src/lib.rs", "#[derive(Default)] pub struct Spare(pub u16);");
    assert_says(text(&scratch.json(&["list", "."])["warnings"][0]), &["--features cli"]);
}

/// Its header compiles only with the build's flags, and after the source's own definitions.
fn c_project() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .write("app/include/app/key.h", "typedef struct { char bytes[KEY_SIZE]; } key;")
        .write(
            "app/include/app/entry.h",
            "#include <app/key.h>\nstruct entry { key key;\n#ifdef WITH_FLAG\nchar flag;\n#endif\n};",
        )
        .write("app/src/config.h", "#define WITH_FLAG")
        .write("app/src/cache.c", "#include \"config.h\"\n#if 1\n#include <app/entry.h>\n#endif\nstruct cache { struct entry e[2]; };");
    scratch
}

#[test]
fn flags_come_from_the_nearest_compile_commands() {
    let scratch = c_project();
    let command = "cc -g0 -DKEY_SIZE=6 -I ../include -MD -MF cache.d -o cache.o -c ../src/cache.c";
    let entry = json!({"directory": scratch.path("app/build"), "file": "../src/cache.c", "command": command});
    scratch.write("app/build/compile_commands.json", json!([entry]).to_string());

    let cache = scratch.inspect("app/src/cache.c", "cache");
    assert_eq!((&cache["size"], text(&cache["file"])), (&json!(14), "app/src/cache.c"));
    assert_eq!(scratch.inspect("app/include/app/entry.h", "entry")["size"], 7);
    assert_eq!(listed(&scratch.json(&["list", "app/include/app/entry.h"])), ["entry", "key"]);
    assert_eq!(scratch.inspect("app/include/app/key.h", "key")["size"], 6);
    let changed =
        scratch.json(&["inspect", "app/src/cache.c", "key", "--", "-UKEY_SIZE", "-DKEY_SIZE=9"]);
    assert_eq!(changed["types"][0]["size"], 9);
    assert_eq!(scratch.sh("ls app/build"), "compile_commands.json\n");
    assert_says(
        &scratch.refusal(&["list", "app/src/cache.c", "--no-compile-commands"]),
        &["does not compile"],
    );

    scratch.sh("mv app/build app/elsewhere; mkdir app/build");
    let named =
        scratch.json(&["inspect", "app/src/cache.c", "key", "--compile-commands", "app/elsewhere"]);
    assert_eq!(named["types"][0]["size"], 6);
    scratch.write("app/compile_commands.json", "[{");
    assert_says(
        &scratch.refusal(&["list", "app/src/cache.c"]),
        &["compile_commands.json is not a list"],
    );
}

#[test]
fn a_header_has_the_flags_of_a_source_that_uses_it_or_a_warning() {
    let scratch = Scratch::new();
    for name in ["deep", "shared", "unused"] {
        let header = format!("#pragma once\nstruct {name} {{ char bytes[WIDTH]; }};");
        scratch.write(&format!("include/{name}.h"), header);
    }
    scratch
        .write("include/all.h", "#include \"deep.h\"")
        .write("src/a.c", "/*\n#include <deep.h>\n*/\n#include <shared.h>")
        .write("src/b.c", "#include <all.h>\n#include <shared.h>");
    let entry = |file: &str, width: u32| {
        let command = format!("cc -Iinclude -D WIDTH={width} -c {file}");
        json!({"directory": scratch.path(""), "file": file, "command": command})
    };
    let commands = json!([entry("src/a.c", 1), entry("src/b.c", 2)]);
    scratch.write("compile_commands.json", commands.to_string());
    let report = |name: &str| scratch.json(&["inspect", &format!("include/{name}.h"), name]);
    assert_eq!(
        (&report("deep")["types"][0]["size"], &report("deep")["warnings"]),
        (&json!(2), &json!([]))
    );
    assert_says(text(&report("shared")["warnings"][0]), &["flags of src/a.c", "src/b.c includes"]);
    assert_says(text(&report("unused")["warnings"][0]), &["does not use", "flags of src/a.c"]);
}

#[test]
fn another_projects_flags_and_compiler_are_never_taken_silently() {
    let scratch = c_project();
    let entry = json!({"directory": scratch.path("app"), "file": "src/cache.c",
                       "command": "absent-cross-cc -Iinclude -DKEY_SIZE=6 -fpack-struct -c src/cache.c"});
    scratch.write("build/compile_commands.json", json!([entry]).to_string());
    scratch.write("stray.h", "struct stray { char c; int i; };");
    assert_eq!(scratch.inspect("stray.h", "stray")["size"], 8);

    let mut command = scratch.layout(&["inspect", "app/src/cache.c", "cache"]);
    assert_says(&refused(command.env_remove("CC")), &["`absent-cross-cc`", "$CC"]);
    assert_says(&succeeded(command.env("CC", "cc").output().unwrap()), &["14 bytes"]);
}

#[test]
#[ignore = "needs cmake"]
fn the_cmake_recipe_runs() {
    let scratch = c_project();
    scratch.write(
        "app/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.10)\nproject(app C)\nadd_library(app src/cache.c)
         target_include_directories(app PUBLIC include)\ntarget_compile_definitions(app PUBLIC KEY_SIZE=6)",
    );
    assert_says(&run_recipe(&scratch, "## A CMake project", "app"), &["struct entry", "7 bytes"]);
}
