//! Rust types: `record_of!` against the DWARF of the same type, and plans against rustc.

use slabfit_inspect::Reader;
use slabfit_layout::{Record, record_of};

use crate::support::{Folder, column};

#[allow(dead_code, unreachable_pub, reason = "the types are only measured")]
#[path = "../cases/edits/forms.rs"]
#[rustfmt::skip]
mod forms;

fn facts(record: &Record) -> impl PartialEq + std::fmt::Debug + use<> {
    let members = record.members().iter();
    let mut members: Vec<_> =
        members.map(|each| (each.range(), each.align(), each.name().map(str::to_owned))).collect();
    members.sort();
    (record.size(), record.align(), record.coverage().padding(), record.best_size(), members)
}

#[test]
fn record_of_agrees_with_the_dwarf_of_the_same_type() {
    let folder = Folder::new();
    folder.compile_rust("forms.o", "forms.rs");
    let catalog = Reader::new().read_all(folder.path("forms.o")).unwrap();
    let from_dwarf = |name| facts(catalog.find(name).unwrap()[0].record());
    assert_eq!(
        from_dwarf("Loose"),
        facts(&record_of!(forms::Loose { small, large, middle, shape }))
    );
    assert_eq!(from_dwarf("Fixed"), facts(&record_of!(forms::Fixed { small, large, middle })));
}

#[test]
#[allow(dead_code, reason = "the types are only measured")]
fn a_plan_predicts_rustc() {
    struct Loose(u8, u32, u16, Option<&'static u8>, [u8; 1]);
    #[repr(C)]
    struct Fixed(u8, u32, u16);

    let folder = Folder::new();
    folder.compile_rust("forms.o", "forms.rs");
    let size = |edits: &str| {
        column(&folder.json(&format!("plan forms.o {edits}"))["steps"], "size").pop().unwrap()
    };
    assert_eq!(size("Loose --add 'more: [u8; 1]' --retype large=u32"), size_of::<Loose>());
    assert_eq!(size("Fixed --retype large=u32"), size_of::<Fixed>());
    assert_eq!(size("Fixed --retype 'small=Option<&u8>'"), 24);
    folder.run("plan forms.o Shape --remove Dot").fails_with("is a Rust enum");
    folder.run("plan forms.o Loose --emit c").fails_with("is a Rust type");
}
