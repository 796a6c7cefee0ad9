//! Uses every Rust name of `slabfit-inspect` and `slabfit-layout` that the manual and the examples
//! show, so that none goes unnoticed. The examples in the API's own pages are run as doctests.

use slabfit_inspect::source::{Compiler, Patcher, UseKind, UseSearch};
use slabfit_inspect::{Catalog, Definition, Error, ErrorKind, Input, Reader};
use slabfit_layout::budget::Limit;
use slabfit_layout::diff::{Diff, NamedRecord, TypeSet};
use slabfit_layout::edit::{Edit, Order, Plan};
use slabfit_layout::{Record, assert_fits, assert_no_padding, assert_offset, assert_size};
use tempfile::TempDir;

const SOURCE: &str = "struct entry {\n    char tag;\n    long key;\n    char state;\n};\n\
                      long key_of(struct entry *it) { return it->key; }\n";

fn project() -> (TempDir, Catalog) {
    let folder = tempfile::tempdir().unwrap();
    let commands = serde_json::json!([
        {"directory": folder.path(), "file": "entry.c", "command": "cc -c entry.c"}
    ]);
    std::fs::write(folder.path().join("compile_commands.json"), commands.to_string()).unwrap();
    std::fs::write(folder.path().join("entry.c"), SOURCE).unwrap();
    let input: Input = Compiler::new().compile(folder.path().join("entry.c")).unwrap();
    (folder, Reader::new().read_all_in(&input).unwrap())
}

#[test]
fn a_struct_is_read_planned_compared_and_judged() -> Result<(), Box<dyn std::error::Error>> {
    let (folder, catalog) = project();
    let definition: &Definition = catalog.find("entry")?[0];
    let record = definition.record();
    assert_eq!((record.size(), record.coverage().padding().bytes()), (24, 14));
    let missing: Error = Reader::new().read_named(folder.path().join("no"), &["a"]).unwrap_err();
    assert_eq!(missing.kind(), ErrorKind::Io);

    let outcome = Plan::new("entry", record).step(vec![Edit::Remove(vec!["key".into()])]).run()?;
    let aset = "pg18-aset".parse()?;
    let saving = outcome.last().price(aset)?.saving(&outcome.current_price(aset)?);
    assert_eq!(saving.to_string(), "24");

    let planned = outcome.structs(Order::Careful);
    let [old, new] = [record, planned[0].record()].map(|each| NamedRecord::new("entry", each));
    let diff = Diff::new(&TypeSet::from_iter([old]), &TypeSet::from_iter([new]));
    assert_eq!(diff.changed()[0].growth(), -22);
    assert_eq!(Limit::MaxSize(16).judge(&[old, new])?.breaches().len(), 1);
    Ok(())
}

#[test]
fn a_struct_is_patched_and_its_uses_are_found() -> Result<(), Box<dyn std::error::Error>> {
    let (folder, catalog) = project();
    let record = catalog.find("entry")?[0].record();
    let uses = UseSearch::new("entry", record).find(&["key"], folder.path())?;
    let found: Vec<_> = uses.list().iter().map(|each| (each.line(), each.kind())).collect();
    assert_eq!(found, [(6, UseKind::Read)]);
    let outcome = Plan::new("entry", record).run()?;
    assert_eq!(Patcher::new(record).source_root(folder.path()).patch(&outcome)?.size(), 16);
    Ok(())
}

#[test]
fn the_macros_need_no_debug_info() {
    #[repr(C)]
    struct Tag {
        block: u32,
        fork: u16,
        flags: u16,
    }
    assert_size!(Tag, 8);
    assert_size!(Option<Tag>, <= 16);
    assert_offset!(Tag, fork, 4);
    assert_no_padding!(Tag { block, fork, flags });
    assert_fits!(Tag, "pg18-aset", 16);
    let tag: Record = slabfit_layout::record_of!(Tag { block, fork, flags });
    assert!(tag.coverage().holes().is_empty());
}
