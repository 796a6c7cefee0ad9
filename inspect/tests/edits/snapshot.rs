//! A snapshot stands in for its input, for ever.

use std::fmt::Write;

use slabfit_inspect::{Catalog, Reader};

use crate::support::{Folder, cases, corpus};

fn compile_forms(folder: &Folder) {
    folder.compile("c.o", &folder.read("forms.c"), &[]);
    folder.compile("cpp.o", &folder.read("forms.cpp"), &["-xc++"]);
    folder.compile_rust("rust.o", "forms.rs");
    folder.tool("ar", &["rc", "forms.a", "c.o", "cpp.o", "rust.o"]);
}

/// Every field of the model, private ones included. Where an entry lay in the binary is no part
/// of it, and would change a snapshot with every build.
fn in_full(catalog: &Catalog) -> String {
    let text = format!("{:#?}", catalog.definitions());
    text.lines().filter(|line| !line.contains(" entry_offset: ")).collect()
}

#[test]
fn a_snapshot_keeps_the_whole_model() {
    let folder = Folder::new();
    compile_forms(&folder);
    folder.run("snapshot forms.a -o forms.snapshot").text();
    let [binary, snapshot] = ["forms.a", "forms.snapshot"]
        .map(|name| Reader::new().read_all(folder.path(name)).unwrap());
    assert!(binary.definitions().len() > 10);
    assert!(in_full(&binary) == in_full(&snapshot));

    for command in [
        "list @",
        "inspect @ forms boxed Bird Shape",
        "inspect @ boxed_alias",
        "fit @ wire",
        "plan @ gapped --remove c",
    ] {
        for format in ["table", "json"] {
            let output = |input| {
                folder.run(&format!("{} --format {format}", command.replace('@', input))).text()
            };
            assert_eq!(output("forms.a"), output("forms.snapshot"), "{command}");
        }
    }
}

#[test]
fn the_same_types_give_the_same_text() {
    let folder = Folder::new();
    compile_forms(&folder);
    let text = folder.run("snapshot forms.a -o - --jobs 1").text();
    folder.run("snapshot forms.a -o first --jobs 4").text();
    assert_eq!(folder.read("first"), text);
    assert_eq!(folder.run("snapshot first -o -").text(), text);
}

#[test]
fn format_1_reads_as_it_always_has() {
    let folder = Folder::new();
    let mut summary = String::new();
    for definition in
        Reader::new().read_all(cases().join("forms.v1.snapshot")).unwrap().definitions()
    {
        let record = definition.record();
        writeln!(
            summary,
            "{} {} {:?} {:?}",
            definition.name(),
            record.size(),
            record.align(),
            definition.aliases()
        )
        .unwrap();
        for member in record.members() {
            let bits = [member.offset(), member.size()]
                .map(|bits| bits.map_or("?".to_owned(), |bits| bits.get().to_string()));
            writeln!(
                summary,
                "  {} {}: {}",
                member.role().name(),
                bits.join("+"),
                member.ty().declare(member.name().unwrap_or(""))
            )
            .unwrap();
        }
    }
    insta::assert_snapshot!(summary);
    assert_eq!(
        folder.run("snapshot forms.v1.snapshot -o -").text(),
        folder.read("forms.v1.snapshot")
    );
}

#[test]
fn format_2_reads_as_it_always_has() {
    let folder = Folder::new();
    let catalog = Reader::new().read_all(cases().join("forms.v2.snapshot")).unwrap();
    let declared = |name| catalog.declarations().unwrap().iter().find(|it| it.name() == name);
    assert_eq!(declared("named").unwrap().enumerators().unwrap(), [("ONLY".to_owned(), 0)]);
    assert_eq!(declared("{BELOW, ...}").unwrap().enumerators().unwrap()[0].1, -1);
    assert_eq!(declared("boxed").unwrap().aliased().unwrap().to_string(), "struct {...}");
    let origin = catalog.find("wire").unwrap()[0].record().origin().unwrap();
    assert_eq!(origin.path(), "c/forms.c");
    folder.run("diff forms.v1.snapshot forms.v2.snapshot --exit-code").text();
    let copy = folder.run("snapshot forms.v2.snapshot -o -").text();
    assert_eq!(copy, folder.read("forms.v2.snapshot"));
}

#[test]
fn a_snapshot_keeps_what_the_allocator_models_depend_on() {
    let folder = Folder::new();
    let facts = r#"},"postgres_version":18,"postgres_assertions":true,"platform":"macos"},"#;
    let text = folder.read("forms.v2.snapshot").replacen("}},", facts, 1);
    folder.write("mac", &text);
    assert_eq!(folder.run("snapshot mac -o -").text(), text);
}

#[test]
fn a_new_member_changes_only_the_lines_about_it() {
    let folder = Folder::new();
    let before = folder.run("snapshot entry.h entry -o -").text();
    folder.write(
        "entry.h",
        folder.read("entry.h").replace("void *unused;", "void *unused; struct key *next;"),
    );
    let after = folder.run("snapshot entry.h entry -o -").text();
    let lost: Vec<&str> = before.lines().filter(|line| !after.contains(line)).collect();
    assert_eq!(lost.len(), 2, "its size and its source lines: {lost:#?}");
}

#[test]
fn types_that_are_shared_are_stored_once() {
    let folder = Folder::new();
    let levels =
        (1..40).map(|level| format!("struct t{level} {{ struct t{} a, b; }};\n", level - 1));
    folder.write("tree.h", format!("struct t0 {{ char c; }};\n{}", levels.collect::<String>()));
    folder.run("snapshot tree.h t39 -o tree.snapshot").text();
    assert!(folder.read("tree.snapshot").len() < 20_000);
    assert_eq!(folder.json("list tree.snapshot")["types"][0]["size"], 1_u64 << 39);
}

#[test]
fn a_failure_leaves_the_old_file_and_no_other() {
    let folder = Folder::new();
    folder.write("kept", "before");
    let files = || std::fs::read_dir(folder.path("")).unwrap().count();
    let count = files();
    folder.run("snapshot entry.h entri -o kept").fails_with("did you mean `entry`");
    folder.run("snapshot entry.h -o nowhere/file").fails_with("cannot write nowhere/file");
    folder.run("snapshot entry.h -o ./entry.h").fails_with("is the input");
    assert_eq!((folder.read("kept").as_str(), files()), ("before", count));

    // A file that is replaced, and not written over, leaves its other name alone.
    std::fs::hard_link(folder.path("kept"), folder.path("other")).unwrap();
    folder.run("snapshot entry.h -o kept").text();
    assert_eq!((folder.read("other").as_str(), files()), ("before", count + 1));
}

#[test]
fn damage_is_named_with_its_line() {
    let folder = Folder::new();
    let good = folder.read("relationdata-pg18.v1.snapshot");
    for (from, to, complaint) in [
        (r#"snapshot":1,"#, r#"snapshot":4,"new":[],"#, "line 1: this snapshot is in format 4"),
        (
            r#""offset":0}"#,
            r#""ofset":0}"#,
            "line 10: unknown name `ofset` (the nearest is `offset`)",
        ),
        (r#","offset":0}"#, "}", "line 10: missing field `offset`"),
        (
            r#""type":"LockRelId""#,
            r#""type":"LockRelID""#,
            "line 10: unknown type `LockRelID` (the nearest is `LockRelId`)",
        ),
        (
            r#""type":"LockRelId""#,
            r#""type":"struct LockInfoData""#,
            "line 7: `struct LockInfoData` contains itself",
        ),
        (r#""size":488"#, r#""size":48"#, "lies outside it"),
        (
            r#""id":"struct LockRelId""#,
            r#""id":"struct LockInfoData""#,
            "line 12: two entries have the id",
        ),
        ("\"records\"", "<<<<<<< HEAD\n\"records\"", "line 6: a merge left a conflict"),
        ("{", "// Our baseline.\n{", "line 1: there is other text before"),
        (&good[2000..], "", "ends too soon"),
        (&good, r#"{"schema": 1}"#, "is JSON, but not a snapshot"),
    ] {
        folder.write("bad", good.replacen(from, to, 1));
        folder.run("list bad").fails_with(complaint);
    }
}

#[test]
fn a_snapshot_reads_the_same_however_it_was_saved() {
    let folder = Folder::new();
    let text = folder.read("relationdata-pg18.v1.snapshot");
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let sorted =
        serde_json::to_vec_pretty(&serde_json::from_str::<serde_json::Value>(&text).unwrap())
            .unwrap();
    for saved in [marked.into_bytes(), utf16, sorted] {
        folder.write("saved", saved);
        assert_eq!(folder.run("snapshot saved -o -").text(), text);
    }
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_snapshots_give_the_same_results() {
    let folder = Folder::new();
    for name in ["pg18/bin/postgres", "libstdc++.so", "xfs.ko"] {
        let binary = format!("'{}'", corpus(name));
        folder.run(&format!("snapshot {binary} -o all")).text();
        assert!(folder.json(&format!("list {binary}")) == folder.json("list all"), "{name}");
        folder.run(&format!("diff {binary} all --exit-code")).text();
    }
}
