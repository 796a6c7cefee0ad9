//! The structs of PostgreSQL that another order shrinks, patched and given to the compiler.
//!
//! Each patch is proved by compiling, which for all of them takes many minutes. So one in
//! [`SAMPLE_STEP`] is tried, unless `$SLABFIT_EVERY_STRUCT` is set.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rayon::prelude::*;
use serde_json::Value;
use slabfit_inspect::source::{Patch, Patcher};
use slabfit_inspect::{Definition, Reader};
use slabfit_layout::edit::Plan;
use slabfit_layout::{Form, Record};

use crate::support::{Folder, corpus};

const SAMPLE_STEP: usize = 20;

struct Case<'a> {
    definition: &'a Definition,
    patch: Patch,
}

impl Case<'_> {
    fn assertion(&self, tree: &Path) -> String {
        let (name, record) = (self.definition.name(), self.definition.record());
        let keyword = if record.name().is_some() { record.kind().keyword() } else { "" };
        // Several units can have the name of the one that the type was found in.
        let (file, text) = (self.file(), fs::read_to_string(tree.join(self.file())).unwrap());
        let first_directive = text.lines().find(|line| line.starts_with('#'));
        let is_guarded = first_directive.is_some_and(|line| line.starts_with("#ifndef"));
        let header = file.strip_prefix("src/include/").filter(|_| is_guarded);
        let header = header.map(|file| format!("#include {file:?}\n"));
        let (header, size) = (header.unwrap_or_default(), self.patch.size());
        format!("{header}_Static_assert(sizeof({keyword} {name}) == {size}, \"{name}\");\n")
    }

    fn file(&self) -> String {
        let diff = String::from_utf8_lossy(self.patch.diff());
        diff.lines().next().unwrap().strip_prefix("--- a/").unwrap().to_owned()
    }
}

/// Whether the size of `outer` depends on that of `inner`.
fn holds(outer: &Record, inner: &Record) -> bool {
    outer.members().iter().any(|member| {
        let mut ty = member.ty().underlying();
        while let Form::Array { of, .. } = ty.form() {
            ty = of.underlying();
        }
        ty.record().is_some_and(|each| each.origin() == inner.origin() || holds(each, inner))
    })
}

fn apply(tree: &Path, patch: &Patch, flags: &[&str]) -> bool {
    let file = tree.join("next.patch");
    fs::write(&file, patch.diff()).unwrap();
    let mut command = Command::new("patch");
    command.current_dir(tree).args(["-p1", "-F0", "-f", "--no-backup-if-mismatch", "-i"]).arg(file);
    command.args(flags).output().unwrap().status.success()
}

/// Compiles a unit of the copy with `assertions` after it, and gives the compiler's complaints.
fn compile(command: &Value, tree: &Path, assertions: &str) -> Option<String> {
    let in_copy = |key: &str| {
        let original = Path::new(command[key].as_str().unwrap());
        let inside: PathBuf =
            original.iter().skip_while(|part| *part != "pg18-src").skip(1).collect();
        tree.join(inside)
    };
    let wrapper = in_copy("file").with_extension("asserted.c");
    fs::write(&wrapper, format!("#include {:?}\n{assertions}", in_copy("file"))).unwrap();
    let words = command["arguments"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
    let flags = words.filter(|word| word.starts_with("-I") || word.starts_with("-D"));
    let mut compiler = Command::new("cc");
    compiler.current_dir(in_copy("directory")).args(flags).args(["-w", "-fsyntax-only"]);
    let output = compiler.arg(wrapper).output().unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_structs_get_a_patch_of_the_promised_size_or_a_refusal() {
    let (folder, source) = (Folder::new(), corpus("pg18-src"));
    let copy = format!("tar -C '{source}' --exclude='*.[oa]' --exclude=test -cf - src | tar xf -");
    folder.tool("sh", &["-c", &copy]);
    let tree = folder.path("");
    let commands = fs::read(Path::new(&source).join("compile_commands.json")).unwrap();
    let commands: Vec<Value> = serde_json::from_slice(&commands).unwrap();

    let catalog = Reader::new().read_all(corpus("pg18/bin/postgres")).unwrap();
    let shrinking = catalog.definitions().iter().filter(|definition| {
        let record = definition.record();
        let is_own = record.origin().is_some_and(|origin| !origin.file().starts_with("/usr/"));
        is_own && record.best_size().is_some_and(|best| best.size() < record.size())
    });
    let (mut pending, mut total) = (Vec::new(), 0);
    let step = if std::env::var_os("SLABFIT_EVERY_STRUCT").is_some() { 1 } else { SAMPLE_STEP };
    for definition in shrinking.step_by(step) {
        let (name, record) = (definition.name(), definition.record());
        let outcome = Plan::new(name, record).run().unwrap();
        total += 1;
        match Patcher::new(record).source_root(&tree).patch(&outcome) {
            Ok(patch) if patch.diff().is_empty() => println!("{name} is held as it is"),
            Ok(patch) => {
                assert_eq!(patch.size(), record.careful_size(&[]).unwrap().size(), "{name}");
                pending.push(Case { definition, patch });
            }
            Err(refusal) => {
                println!("{name}: {refusal}");
                assert!(refusal.place().is_some_and(|place| place.line().is_some()));
            }
        }
    }
    let patched = pending.len();
    println!("{patched} of {total} structs get a patch");
    assert!(patched * 10 >= total * 9 && (step > 1 || patched >= 350));

    // Patches are tried together, unless one changes the other's size or context.
    let mut failures = Vec::new();
    while !pending.is_empty() {
        let mut batch: Vec<Case<'_>> = Vec::new();
        for case in std::mem::take(&mut pending) {
            let record = case.definition.record();
            let mut others = batch.iter().map(|other| other.definition.record());
            let is_apart = others.all(|other| !holds(record, other) && !holds(other, record));
            if is_apart && apply(&tree, &case.patch, &["--dry-run"]) {
                assert!(apply(&tree, &case.patch, &[]));
                batch.push(case);
            } else {
                assert!(!batch.is_empty(), "the patch of {} does not apply", case.file());
                pending.push(case);
            }
        }
        let mut by_unit: BTreeMap<usize, String> = BTreeMap::new();
        for case in &batch {
            let (file, unit) = (case.file(), case.definition.unit().unwrap());
            let is_unit = |command: &&Value, end: &str| {
                Path::new(command["file"].as_str().unwrap()).ends_with(end)
            };
            let in_server =
                |command: &Value| !command["arguments"].to_string().contains("-DFRONTEND");
            let units = || commands.iter().enumerate().filter(|(_, command)| in_server(command));
            let own = units().find(|(_, command)| is_unit(command, &file));
            let is_backend =
                |command: &Value| !command["file"].as_str().unwrap().contains("/src/interfaces/");
            let first =
                || units().find(|(_, command)| is_backend(command) && is_unit(command, unit));
            *by_unit.entry(own.or_else(first).unwrap().0).or_default() += &case.assertion(&tree);
        }
        let complaints =
            by_unit.par_iter().filter_map(|(&unit, text)| compile(&commands[unit], &tree, text));
        failures.extend(complaints.collect::<Vec<_>>());
        assert!(batch.iter().rev().all(|case| apply(&tree, &case.patch, &["-R"])));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_relation_data_is_patched_to_240_bytes_with_its_comments() {
    let folder = Folder::new();
    folder.tool("cp", &["-rL", &corpus("pg18-src/src/include"), "include"]);
    let before = folder.read("include/utils/rel.h");
    let line = format!(
        "plan '{}' relationdata-pg18.toml --emit patch --source-root include",
        corpus("pg18/bin/postgres")
    );
    let run = folder.run(&line);
    println!("{}", run.stderr);
    assert!(run.stderr.contains("members that are gone") && run.stderr.contains("now share bytes"));
    folder.write("rel.patch", run.text());
    folder.tool("patch", &["-p1", "-d", "include", "-i", "../rel.patch"]);
    let check = "#include \"postgres.h\"\n#include \"utils/rel.h\"\n_Static_assert(sizeof(RelationData) == 240, \"\");";
    folder.compile("check.o", check, &["-Iinclude"]);

    // The generator wants its headers in the order in which it lists them.
    let generator = corpus("pg18-src/src/backend/nodes/gen_node_support.pl");
    let script = fs::read_to_string(&generator).unwrap();
    let headers = script.split("@all_input_files = qw(").nth(1).unwrap().split(')').next().unwrap();
    let headers: Vec<&str> = headers.split_whitespace().collect();
    let generate = format!("cd include && perl '{generator}' -o .. {}", headers.join(" "));
    folder.tool("sh", &["-c", &generate]);
    assert_eq!(folder.read("nodetags.h"), folder.read("include/nodes/nodetags.h"));

    let after = folder.read("include/utils/rel.h");
    let is_kept = |line: &&str| after.lines().any(|other| other.trim() == line.trim());
    let lost: Vec<&str> = before.lines().filter(|line| !is_kept(line)).collect();
    assert_eq!(lost.len(), 3, "{lost:#?}");
    assert!(
        ["rd_lockInfo;", "rd_fkeyvalid;", "rd_index;"]
            .iter()
            .zip(lost)
            .all(|(name, line)| line.contains(name))
    );
}
