//! A gate never passes by accident, and covers just the types that it is given.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::abi::breaks;
use crate::run::Run;
use crate::support::{Folder, column};

fn layout(folder: &Folder, below: &str, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_layout"));
    command.current_dir(folder.path(below)).args(line.split(' '));
    command
}

fn builds(old: &str, new: &str) -> Folder {
    let folder = Folder::new();
    folder.compile("old.o", old, &[]);
    folder.compile("new.o", new, &[]);
    folder
}

#[test]
fn a_closed_pipe_keeps_the_verdict() {
    let folder = builds("struct s { int a; };", "struct s { int a, b; };");
    for (line, code) in [
        ("diff old.o new.o --exit-code", 1),
        ("diff old.o new.o --exit-code --format json", 1),
        ("diff old.o new.o", 0),
        ("check new.o --baseline old.o --format sarif", 1),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(layout(&folder, "", line).stdout(writer).status().unwrap().code(), Some(code));
    }
}

#[test]
fn an_unreadable_part_gives_no_verdict() {
    let folder = builds("struct s { int a; };", "struct t { int a; };");
    let mut damaged = fs::read(folder.path("new.o")).unwrap();
    damaged.truncate(damaged.len() / 2);
    folder.write("damaged.o", damaged);
    folder.tool("ar", &["rcS", "both.a", "old.o", "damaged.o"]);
    assert_eq!(folder.json("diff old.o both.a")["incomplete"], true);
    for line in ["diff old.o both.a --exit-code", "diff both.a old.o --exit-code"] {
        folder.run(line).fails_with("part of both.a could not be read");
    }
}

#[test]
fn a_vanished_type_is_reported() {
    let folder = builds("struct s { int a; }; struct t { int a; };", "struct s { int a; };");
    let text = folder.run("check new.o --baseline old.o").text();
    assert!(text.ends_with("Gone since the baseline: t.\n"), "{text}");
    assert_eq!(folder.json("check new.o --baseline old.o")["vanished"], json!(["t"]));
    folder.write("layout.toml", "[types.s]\nmax_size = 4");
    assert_eq!(folder.json("check new.o --baseline old.o")["vanished"], json!([]));
}

#[test]
fn rusts_numbers_do_not_decide_a_match() {
    let folder = Folder::new();
    let program = |before: &str, length: u32| {
        format!(
            "pub struct A; pub struct B; {before}
             impl A {{ pub async fn get(&self) {{ let buffer = [0u8; {length}]; wait().await; keep(&buffer); }} }}
             impl B {{ pub async fn get(&self) {{ let buffer = [0u8; 9000]; wait().await; keep(&buffer); }} }}
             fn wait() -> std::future::Pending<()> {{ std::future::pending() }}
             fn keep(_: &[u8]) {{}}
             pub fn start() {{ drop((A.get(), B.get())); }}"
        )
    };
    let further_impl = "impl Default for A { fn default() -> Self { A } }";
    for (object, source) in [
        ("old.o", program("", 100)),
        ("shifted.o", program(further_impl, 100)),
        ("grown.o", program(further_impl, 9000)),
    ] {
        folder.write("app.rs", source);
        let flags =
            ["-g", "--edition=2021", "--crate-type=lib", "--emit=obj", "-o", object, "app.rs"];
        folder.tool("rustc", &flags);
    }
    folder.run("snapshot old.o 'app::*' -o base").text();
    assert_eq!(folder.json("check shifted.o --baseline base")["vanished"], json!([]));
    folder.run("diff base shifted.o 'app::*' --exit-code").text();
    assert_eq!(
        breaks(&folder, "grown.o --baseline base"),
        ["app::{impl#1}::get::{async_fn_env#0}"]
    );

    let log = folder.run("check grown.o --baseline base --format sarif").stdout;
    assert!(log.contains("app::{{impl#1}}::get::{{async_fn_env#0}} grew"), "{log}");
}

#[test]
fn a_budget_or_a_baseline_can_be_standard_input() {
    let folder = builds("struct s { int a; };", "struct s { int a, b; };");
    folder.run("snapshot old.o -o base").text();
    folder.write("budget", "baseline = 'base'\n[types.s]\nmax_size = 99");
    for (line, input) in
        [("check new.o --baseline -", "base"), ("check new.o --budget -", "budget")]
    {
        let input = Stdio::from(fs::File::open(folder.path(input)).unwrap());
        let run = Run::of(layout(&folder, "", line).stdin(input));
        assert!(run.code == 1 && run.stdout.contains("grew from 4 to 8"), "{}", run.stderr);
    }
    folder.run("check - --baseline -").fails_with("only one file can be -");
}

#[test]
fn a_narrower_budget_overrides_a_wildcard_key_by_key() {
    let types = "struct PgBig { char c; long a[9]; }; struct PgMid { long a[3]; }; struct Other { long a[3]; };";
    let folder = builds(&types.replace("[9]", "[8]"), types);
    let rules = |budget: &str, flags: &str| {
        folder
            .write("layout.toml", format!("[types.'*']\nmax_size = 8\nmax_padding = 0\n{budget}"));
        let run = folder.run(&format!("check new.o {flags} --format json"));
        let report: Value = serde_json::from_str(&run.stdout).expect(&run.stderr);
        let each = report["breaches"].as_array().unwrap().iter();
        each.map(|it| format!("{} {}", it["type"], it["rule"]).replace('"', "")).collect::<Vec<_>>()
    };
    let wider = "[types.'Pg*']\nmax_size = 24\n[types.PgBig]\nmax_size = 80\n";
    assert_eq!(rules(wider, ""), ["Other max_size", "PgBig max_padding"]);
    let grown = rules(wider, "--baseline old.o");
    assert_eq!(grown, ["Other max_size", "PgBig max_padding", "PgBig no_growth"]);
    let lifted = rules("[types.PgBig]\nno_growth = false", "--baseline old.o");
    assert!(!lifted.iter().any(|breach| breach.contains("no_growth")), "{lifted:?}");
    // Neither is narrower than the other, so both hold.
    let crossed = rules("[types.'Pg*']\nmax_size = 99\n[types.'*Big']\nmax_size = 9", "");
    assert!(crossed.contains(&"PgBig max_size".to_owned()), "{crossed:?}");
}

#[test]
fn a_flexible_tail_has_no_price_until_its_length_is_given() {
    let folder = builds("struct s { long a[4]; char t[]; };", "struct s { long a[5]; char t[]; };");
    let change = |flags: &str| {
        folder.json(&format!("diff old.o new.o -a kmalloc {flags}"))["changed"][0].clone()
    };
    assert_eq!(
        (&change("")["flexible_tail"], &change("")["crossings"]),
        (&json!(true), &json!([]))
    );
    assert_eq!(change("--tail 8")["crossings"], json!([]));
    assert_eq!(column(&change("--tail 32")["crossings"], "new_chunk_bytes"), [96]);

    folder.write("layout.toml", "[types.s]\nmax_bytes.kmalloc = 64");
    assert!(folder.json("check new.o")["warnings"][0].as_str().unwrap().contains("flexible array"));
    folder.write("layout.toml", "[types.s]\nmax_bytes.kmalloc = 64\ntail = 32");
    assert_eq!(breaks(&folder, "new.o"), ["s"]);
}

#[test]
fn a_model_that_does_not_fit_the_input_warns() {
    let folder = Folder::new();
    folder.write(
        "small",
        folder.read("forms.v1.snapshot").replace("pointer_size\":8", "pointer_size\":4"),
    );
    folder.write("layout.toml", "[types.wire]\nmax_bytes.glibc = 9999");
    for line in ["check small", "diff small small"] {
        assert!(folder.json(line)["warnings"].to_string().contains("32-bit"), "{line}");
    }
}

/// A checkout in which each folder is compiled from inside it, as recursive make does.
fn built_recursively(extra: &str, flags: &[&str]) -> Folder {
    let folder = Folder::new();
    for name in [".git", "include", "src/net", "src/disk"] {
        fs::create_dir_all(folder.path(name)).unwrap();
    }
    folder.write("include/shared.h", format!("struct shared {{ {extra} int a; }};"));
    let map = format!("-ffile-prefix-map={}=.", folder.path("").canonicalize().unwrap().display());
    for part in ["net", "disk"] {
        let source = format!(
            "#include \"../../include/shared.h\"\nstruct {part} {{ {extra} struct shared s; }} {part};"
        );
        folder.write(&format!("src/{part}/main.c"), source);
        let mut compiler = Command::new("cc");
        compiler.current_dir(folder.path(&format!("src/{part}"))).env_remove("PWD");
        compiler.args(flags.iter().map(|flag| flag.replace("MAP", &map)));
        Run::of(compiler.args(["-g", "-c", "main.c", "-o", &format!("../../{part}.o")])).text();
    }
    folder.tool("ar", &["rc", "app.a", "net.o", "disk.o"]);
    folder
}

#[test]
fn sarif_paths_start_at_the_repository_under_recursive_make() {
    for flags in [&[][..], &["MAP"]] {
        let folder = built_recursively("", flags);
        folder.write("layout.toml", "[types.'*']\nmax_size = 1");
        folder.run("snapshot app.a -o saved").text();
        for (below, line) in
            [("", "app.a"), ("", "saved"), ("src/net", "../../app.a --budget ../../layout.toml")]
        {
            let run = Run::of(&mut layout(&folder, below, &format!("check {line} --format sarif")));
            let log: Value = serde_json::from_str(&run.stdout).expect(&run.stderr);
            let uris = |key: &str| -> Vec<Value> {
                let places = column(&log["runs"][0]["results"], key).into_iter();
                places
                    .map(|it| it[0]["physicalLocation"]["artifactLocation"]["uri"].clone())
                    .collect()
            };
            assert_eq!(
                uris("locations"),
                ["src/disk/main.c", "src/net/main.c", "include/shared.h"]
            );
            assert_eq!(uris("relatedLocations"), ["layout.toml"; 3]);
            for rule in log["runs"][0]["tool"]["driver"]["rules"].as_array().unwrap() {
                assert!(
                    rule["fullDescription"]["text"].is_string() && rule["help"]["text"].is_string()
                );
            }
        }
    }
}

#[test]
fn paths_pick_types_for_lists_snapshots_diffs_and_budgets() {
    let (before, folder) = (built_recursively("", &[]), built_recursively("int more;", &[]));
    folder.write("base", before.run("snapshot app.a -o -").text());
    assert!(!folder.read("base").contains("\"directory\":\"/"));

    folder.run("snapshot app.a --path src --exclude-path 'disk/*.c' -o some").text();
    assert_eq!(column(&folder.json("list some")["types"], "name"), ["net"]);
    assert_eq!(column(&folder.json("list app.a --path ./src '*k'")["types"], "name"), ["disk"]);
    let diff = folder.json("diff base app.a --path src/net --path include");
    assert_eq!(column(&diff["changed"], "name"), ["net", "shared"]);
    assert_eq!(breaks(&folder, "app.a --baseline base --exclude-path src"), ["shared"]);
    assert_eq!(breaks(&folder, "app.a --baseline base --abi --path '*.h'"), ["shared moved a"]);
    folder.write("layout.toml", "path = 'src'\n[types.'*']\nmax_size = 1\nexclude_path = ['net']");
    assert_eq!(breaks(&folder, "app.a"), ["disk"]);

    for command in ["list app.a", "snapshot app.a -o -", "diff base app.a", "check app.a"] {
        folder.run(&format!("{command} --path src --path includ")).fails_with("matches `includ`");
        folder.run(&format!("{command} --exclude-path '*'")).fails_with("leave no type");
    }
}
