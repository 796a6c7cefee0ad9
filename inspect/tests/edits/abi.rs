//! `check --abi`: additions pass, and whatever old code would misread is a breach.

use serde_json::{Value, json};
use slabfit_inspect::Reader;

use crate::support::{Folder, column, corpus};

const OLD: &str = "
typedef enum Kind { K_A, K_B, K_C } Kind;
typedef enum { OFF, ON } Switch;
enum { FLAG_A = 1, FLAG_B = 2 };
typedef unsigned int Id;
typedef int visit_fn(int);
typedef void (*hook)(Id);
struct Point { int x; };
struct Inner { int first; };
struct Last { int only; };
struct Item { int key; };
typedef struct Ext {
    int a; int b; char flag; long p; Kind k; int (*cb)(int); visit_fn *visit;
    void (*draw)(struct Point); unsigned low : 3, high : 2; struct Inner inner; int after; struct Item items[2];
    union { int i; float f; }; char *name; struct Last last; } Ext;
struct Open { int count; char data[]; };";

/// Each breach as `type change member`, sorted. The exit code must agree.
#[track_caller]
pub(crate) fn breaks(folder: &Folder, arguments: &str) -> Vec<String> {
    let run = folder.run(&format!("check {arguments} --format json"));
    let report: Value = serde_json::from_str(&run.stdout).expect(&run.stderr);
    let each = report["breaches"].as_array().unwrap().iter().map(|breach| {
        let words = ["type", "change", "member"].map(|key| breach[key].as_str());
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    });
    let mut found: Vec<String> = each.collect();
    assert_eq!(run.code, i32::from(!found.is_empty()));
    found.sort();
    found
}

fn with_baseline() -> Folder {
    let folder = Folder::new();
    folder.write("old.h", OLD);
    folder.run("snapshot old.h -o base").text();
    folder
}

#[track_caller]
fn edit(folder: &Folder, from: &str, to: &str) {
    assert!(OLD.contains(from), "{from}");
    folder.write("new.h", OLD.replace(from, to));
}

#[test]
fn additions_and_respellings_pass() {
    let folder = with_baseline();
    for (from, to) in [
        ("char flag;", "char flag; char in_hole;"),
        ("last; }", "last; long at_end; }"),
        ("high : 2", "high : 2, spare : 1"),
        ("K_C }", "K_C, K_D }"),
        ("FLAG_B = 2", "FLAG_NEW = 4, FLAG_B = 2"),
        ("enum { FLAG_A", "enum Flags { FLAG_A"),
        ("float f;", "float f; short s;"),
        ("int only;", "int only, more;"),
        ("int after;", "union { int after; float other; };"),
        ("char *name", "const char *name"),
        ("(Id);", "(unsigned);"),
        ("visit_fn *visit", "int (*visit)(int)"),
        ("long p", "long int p"),
        ("struct Open", "struct New { int x; }; struct Open"),
    ] {
        edit(&folder, from, to);
        assert_eq!(breaks(&folder, "new.h --baseline base --abi"), [""; 0], "{to}");
    }
}

#[test]
fn each_break_is_named() {
    let folder = with_baseline();
    for (from, to, expected) in [
        ("int a; int b;", "int b; int a;", &["Ext moved a", "Ext moved b"][..]),
        ("char flag;", "char before; char flag;", &["Ext moved flag"]),
        ("char flag;", "", &["Ext moved p", "Ext removed flag"]),
        ("int after;", "int renamed;", &["Ext removed after"]),
        ("int a;", "unsigned a;", &["Ext retyped a"]),
        ("char *name", "short *name", &["Ext retyped name"]),
        ("high : 2", "high : 3", &["Ext resized high"]),
        ("(*cb)(int)", "(*cb)(long, int)", &["Ext retyped cb"]),
        ("int (*cb)", "void (*cb)", &["Ext retyped cb"]),
        ("visit_fn(int)", "visit_fn(int, ...)", &["Ext retyped visit", "visit_fn retyped"]),
        ("(Id);", "(Id, Id);", &["hook retyped"]),
        ("unsigned int Id", "unsigned long Id", &["Id retyped"]),
        ("int x;", "int x, y, z;", &["Ext retyped draw"]),
        ("int first;", "int first, second;", &["Ext moved after", "Ext moved name"]),
        ("int key;", "int key, value;", &["Ext moved i", "Ext resized items"]),
        ("int count;", "int count, more;", &["Open moved data"]),
        ("K_A, K_B", "K_A, K_NEW, K_B", &["Kind renumbered K_B"]),
        (", K_C", "", &["Kind removed K_C"]),
        ("OFF, ON", "ON, OFF", &["Switch renumbered OFF", "Switch renumbered ON"]),
        ("FLAG_B = 2", "FLAG_B = -2", &["{FLAG_A, ...} renumbered FLAG_B"]),
        ("typedef enum { OFF, ON } Switch;", "", &["Switch gone"]),
        ("Ext", "Ext2", &["Ext gone"]),
    ] {
        edit(&folder, from, to);
        assert_eq!(breaks(&folder, "new.h --baseline base --abi"), expected, "{to}");
    }
}

#[test]
fn hidden_breaks_are_found_in_headers_and_snapshots() {
    let folder = Folder::new();
    let by_value = "struct i { float x; }; struct p { char a; struct i i; }; \
                    struct s { void (*f)(struct p); }; typedef struct p (*make)(void);";
    let passed = &["make retyped", "s retyped f"][..];
    let bases =
        "struct A { int a; }; struct B { long b; }; struct s : virtual A, virtual B { long x; };";
    let moved = &["s moved (base A)", "s moved (base B)"][..];
    let untagged =
        "typedef struct { int a; } S, *P; typedef enum { A, B } E; struct o { S s, *p; E e; };";
    for (old, from, to, expected) in [
        ("struct s { struct { int a; } x; };", "x;", "z;", &["s removed x.a"][..]),
        ("struct s { int a; int b; };", "int b;", "struct { int b; } in;", &["s removed b"]),
        (
            "struct a { int x; }; struct b { int y; }; typedef struct a T;",
            "a T",
            "b T",
            &["T retyped"],
        ),
        ("typedef unsigned Oid; struct s { int a; };", "unsigned", "long", &["Oid retyped"]),
        (by_value, "char a;", "char a, in_hole;", passed),
        (by_value, "float", "int", &["i retyped x", "make retyped", "s retyped f"]),
        (bases, "A, virtual B", "B, virtual A", moved),
        (bases, "long x;", "long x, y;", moved),
        (untagged, "struct {", "struct St {", &[]),
        (untagged, "enum {", "enum Et {", &[]),
        (untagged, "struct { int", "struct St { float", &["St retyped a"]),
        (untagged, "enum { A,", "enum Et { A, C,", &["E renumbered B"]),
    ] {
        let extension = if old == bases { "hpp" } else { "h" };
        folder.write(&format!("old.{extension}"), old);
        folder.write(&format!("new.{extension}"), old.replace(from, to));
        folder.run(&format!("snapshot old.{extension} -o base")).text();
        for baseline in [&format!("old.{extension}"), "base"] {
            let line = format!("new.{extension} --baseline {baseline} --abi");
            assert_eq!(breaks(&folder, &line), expected, "{to}");
        }
    }
    folder.write("new.hpp", bases.replace("A, virtual B", "B, virtual A"));
    let diff = folder.json("diff old.hpp new.hpp");
    assert_eq!(column(&diff["changed"][0]["members"], "change"), ["moved", "moved"]);
}

#[test]
fn a_typedef_is_guarded_by_its_name() {
    let folder = Folder::new();
    let old = "struct a { int x; }; struct b { int y; }; typedef struct a T; typedef T *P;";
    folder.write("old.h", old);
    folder.write("new.h", old.replace("a T", "b T"));
    folder.run("snapshot old.h T -o base").text();
    folder.write("layout.toml", "[types.T]\nabi = true");
    for baseline in ["old.h", "base"] {
        assert_eq!(breaks(&folder, &format!("new.h --baseline {baseline}")), ["T retyped"]);
    }
    folder.run("snapshot old.h P -o base").fails_with("`P`");
}

#[test]
fn the_flag_lifts_no_budget_and_an_override_is_noted() {
    let folder = Folder::new();
    folder.write("old.h", "struct s { int a; };");
    folder.write("new.h", "struct s { int a, b; };");
    assert!(breaks(&folder, "new.h --baseline old.h --abi").is_empty());
    folder.write("layout.toml", "[types.s]\nmax_size = 99");
    assert_eq!(breaks(&folder, "new.h --baseline old.h --abi"), ["s"]);

    folder.write(
        "layout.toml",
        "[types.'*']\nmax_size = 4\n[types.s]\nmax_size = 8\nno_growth = false",
    );
    let notes = |line| folder.json(line)["warnings"].to_string().matches("overrides").count();
    assert_eq!(
        ["check old.h", "check new.h", "check new.h --baseline old.h"].map(notes),
        [0, 1, 2]
    );
}

#[test]
fn a_header_has_none_of_its_includers_types() {
    let folder = Folder::new();
    folder.write("s.h", "struct s { Id id; };");
    folder.write(
        "m.c",
        "typedef int Id; enum mode { M }; struct own { int q; };\n#include \"s.h\"\n",
    );
    let command = json!([{"directory": folder.path(""), "file": "m.c", "command": "cc -c m.c"}]);
    folder.write("compile_commands.json", command.to_string());
    let text = folder.run("snapshot s.h -o -").text();
    assert!(text.contains("struct s") && !text.contains("own") && !text.contains("mode"), "{text}");
    folder.run("inspect s.h own").fails_with("no type named `own`");
}

#[test]
fn a_fat_box_is_found_by_name() {
    let folder = Folder::new();
    folder.write("app.rs", "pub fn f(_: Box<[u8]>, _: Box<dyn std::fmt::Debug>) {}");
    folder.compile_rust("app.o", "app.rs");
    for name in ["Box<[u8]>", "Box<dyn Debug>"] {
        assert!(
            folder.run(&format!("inspect app.o '{name}'")).text().contains("16 bytes"),
            "{name}"
        );
    }
}

#[test]
fn breaks_read_well() {
    let folder = with_baseline();
    let edited = OLD
        .replace("char flag;", "long wedge; char flag;")
        .replace("K_A, ", "K_NEW, K_A, ")
        .replace("visit_fn(int)", "visit_fn(long)")
        .replace("struct Open", "struct Shut");
    folder.write("new.h", edited);
    let here = format!("{}/", folder.path("").canonicalize().unwrap().display());
    let check = folder.run("check new.h --baseline base --abi").stdout.replace(&here, "");
    insta::assert_snapshot!(check + "\n" + &folder.run("diff base new.h").text());

    let diff = folder.json("diff base new.h Kind visit_fn");
    let added = json!({"name": "K_NEW", "change": "added", "old": null, "new": 0});
    assert_eq!(diff["changed_enums"][0]["enumerators"][0], added);
    assert_eq!(column(&diff["changed_typedefs"], "new_type"), ["int (long int)"]);
    assert_eq!(folder.run("diff base new.h Kind --exit-code").code, 1);
    assert_eq!(folder.run("diff base new.h Switch --exit-code").code, 0);
}

#[test]
fn a_type_brings_along_what_it_holds_and_mentions() {
    let folder = with_baseline();
    folder.run("snapshot old.h Ext -o only-ext").text();
    folder.write("ext.toml", "baseline = 'base'\n[types.Ext]\nabi = true");
    for (from, to, expected) in [
        ("K_A, K_B", "K_B, K_A", &["Kind renumbered K_A", "Kind renumbered K_B"][..]),
        ("int first;", "float first;", &["Inner retyped first"]),
        ("visit_fn(int)", "visit_fn(long)", &["Ext retyped visit", "visit_fn retyped"]),
        ("Ext", "Ext2", &["Ext gone"]),
        ("OFF, ON", "ON, OFF", &[]),
        ("last; }", "last; long at_end; }", &[]),
    ] {
        edit(&folder, from, to);
        assert_eq!(breaks(&folder, "new.h --baseline only-ext --abi"), expected, "{to}");
        assert_eq!(breaks(&folder, "new.h --budget ext.toml"), expected, "{to}");
    }
}

#[test]
fn a_budget_can_exempt_a_type_and_cannot_pass_unchecked() {
    let folder = with_baseline();
    folder.write("new.h", OLD.replace("K_A, K_B", "K_B, K_A").replace("count;", "count, more;"));
    for start in ["abi = true", "[types.'*']\nabi = true"] {
        for (names, left) in [(&["Kind"][..], 1), (&["Open"], 2), (&["Kind", "'Op*'"], 0)] {
            let lifts = names.iter().map(|name| format!("\n[types.{name}]\nabi = false"));
            folder.write("layout.toml", start.to_owned() + &lifts.collect::<String>());
            assert_eq!(breaks(&folder, "new.h --baseline base").len(), left, "{names:?}");
        }
    }
    folder.run("snapshot old.h Point -o point").text();
    for (budget, arguments, complaint) in [
        ("abi = true", "", "line 1: `abi` needs a baseline"),
        ("[types.Ext]\nmax_size = 999", "--abi", "--abi needs a baseline"),
        ("[types.Exx]\nabi = true", "--baseline base", "no type named `Exx`"),
        ("[types.Ext]\nabi = true", "--baseline point", "the baseline has no `Ext`"),
        ("[types.Ext]\nabi = false", "--baseline base", "has no limit"),
        ("[types.Kind]\nmax_size = 4", "--baseline base --abi", "Kind"),
    ] {
        folder.write("layout.toml", budget);
        folder.run(&format!("check new.h {arguments}")).fails_with(complaint);
    }
}

#[test]
fn format_1_is_checked_as_far_as_it_goes_and_says_so() {
    let folder = with_baseline();
    let text = folder.read("base").replace("\"slabfit_snapshot\":3", "\"slabfit_snapshot\":1");
    folder.write("v1", format!("{}}}", text.split_once(",\n\"declarations\"").unwrap().0));
    edit(&folder, "int a; int b;", "int b; int a;");
    assert_eq!(breaks(&folder, "new.h --baseline v1 --abi").len(), 2);
    edit(&folder, "K_A, K_B", "K_B, K_A");
    let report = folder.json("check new.h --baseline v1 --abi");
    assert!(report["warnings"][0].as_str().unwrap().contains("cannot compare enumerators"));
    assert_eq!(folder.json("diff v1 new.h")["enums_compared"], false);
    assert!(breaks(&folder, "forms.v1.snapshot --baseline forms.v2.snapshot --abi").is_empty());
}

#[test]
fn classes_and_rust_enums_keep_their_abi_too() {
    let folder = Folder::new();
    let class = "namespace n { struct Base { int b; }; class C : Base { enum class Mode { A, B } mode; \
                 enum { X, Y }; using fn = void(int); fn *call; }; }";
    folder.compile("old.o", class, &["-xc++"]);
    for (from, to, expected) in [
        ("int b;", "int b, c;", &["n::C moved call", "n::C moved mode"][..]),
        ("A, B", "A", &["n::C::Mode removed B"]),
        ("X, Y", "X, Y = 5", &["{n::C::X, ...} renumbered n::C::Y"]),
        ("void(int)", "void(long)", &["n::C retyped call", "n::C::fn retyped"]),
    ] {
        folder.compile("new.o", &class.replace(from, to), &["-xc++"]);
        assert_eq!(breaks(&folder, "new.o --baseline old.o --abi"), expected, "{to}");
    }

    for (name, variants) in [("old.o", "Go(u32), Stop"), ("new.o", "Go(u32), Wait, Stop")] {
        let source = format!("#[repr(C)] pub enum Order {{ {variants} }} pub fn f(_: &Order) {{}}");
        folder.write("app.rs", source);
        folder.compile_rust(name, "app.rs");
    }
    assert_eq!(breaks(&folder, "new.o --baseline old.o --abi"), ["app::Order renumbered Stop"]);
}

/// Reading every type takes a quicker path through plain C than reading named ones.
#[test]
fn every_variant_of_an_enum_or_a_typedef_is_found_by_either_path() {
    let folder = Folder::new();
    let variant =
        OLD.replace("K_C", "K_C = 7").replace("ON }", "ON = -1 }").replace("B = 2", "B = 4");
    folder.compile("a.o", OLD, &[]);
    folder.compile("b.o", &variant.replace("visit_fn(int)", "visit_fn(long)"), &[]);
    folder.tool("cc", &["-r", "-nostdlib", "a.o", "b.o", "a.o", "-o", "all.o"]);
    let (reader, path) = (Reader::new().with_declarations(), folder.path("all.o"));
    let [all, named] =
        [reader.read_all(&path), reader.read_named(&path, &["Ext"])].map(Result::unwrap);
    assert_eq!(format!("{:?}", all.declarations()), format!("{:?}", named.declarations()));
    let count = |name| all.declarations().unwrap().iter().filter(|it| it.name() == name).count();
    // `Kind` and `Switch` are each two enums and a typedef.
    assert_eq!(["Kind", "Switch", "{FLAG_A, ...}", "visit_fn", "hook"].map(count), [3, 3, 2, 2, 1]);
    assert!(Reader::new().read_all(&path).unwrap().declarations().is_none());
}

#[test]
#[ignore = "needs pahole"]
fn btf_has_enums_and_typedefs_too() {
    let folder = Folder::new();
    let edited = OLD.replace("OFF, ON", "ON, OFF").replace("visit_fn(int)", "visit_fn(long)");
    for (name, source) in [("old", OLD), ("new", &edited)] {
        folder.compile("both.o", source, &[]);
        folder.tool("pahole", &[&format!("--btf_encode_detached={name}.btf"), "both.o"]);
    }
    let expected =
        ["Ext retyped visit", "Switch renumbered OFF", "Switch renumbered ON", "visit_fn retyped"];
    assert_eq!(breaks(&folder, "new.btf --baseline old.btf --abi"), expected);
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_binaries_keep_the_abi_of_their_snapshots() {
    let folder = Folder::new();
    for name in ["pg18/bin/postgres", "libstdc++.so", "xfs.ko"] {
        let binary = format!("'{}'", corpus(name));
        folder.run(&format!("snapshot {binary} -o all")).text();
        assert_eq!(breaks(&folder, &format!("{binary} --baseline all --abi")), [""; 0], "{name}");
    }
}

/// Runs the recipe in the manual, as it is printed there.
#[test]
#[ignore = "needs PostgreSQL's server headers"]
fn the_recipe_for_an_extension_runs() {
    let manual = include_str!("../../../docs/guards.md");
    let recipe = manual.split_once("## Recipe: a PostgreSQL extension").unwrap().1;
    let block = |language: &str| {
        recipe.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
    };
    let folder = Folder::new();
    let source = "#include \"postgres.h\"\n#include \"utils/rel.h\"\n\
                  typedef struct CacheEntry { bool valid; Relation rel; Oid relid; } CacheEntry;";
    folder.write("myext.h", source);
    folder.write("layout.toml", block("toml"));
    let script =
        format!("layout() {{ '{}' \"$@\"; }}\n{}", env!("CARGO_BIN_EXE_layout"), block("sh"));
    let output = folder.tool("sh", &["-ec", &script]);
    assert!(output.contains("CacheEntry") && output.contains("Within budget"), "{output}");

    // As if the installed server had renamed a member since.
    let baseline = folder.read("server.snapshot");
    folder.write("server.snapshot", baseline.replace("\"rd_refcnt\"", "\"rd_old\""));
    let found = breaks(&folder, "pg:utils/rel.h,nodes/execnodes.h");
    assert_eq!(found, ["RelationData removed rd_old"]);
}
