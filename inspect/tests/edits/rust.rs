//! Rust types: `record_of!` against the DWARF of the same type, and plans against rustc.

use serde_json::json;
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
    folder.run("plan forms.o Shape --bitfields sides").fails_with("is a Rust enum");
    folder.run("plan forms.o Loose --emit c").fails_with("is not a C or C++ type");
}

#[test]
#[allow(dead_code, reason = "the types are only measured")]
fn a_variant_can_be_named_as_the_type() {
    enum Shape {
        Dot,
        Circle(u32, [u64; 3]),
        Named(&'static u8, u16),
    }

    let folder = Folder::new();
    folder.compile_rust("forms.o", "forms.rs");
    let step = &folder.json("plan forms.o Shape::Circle --add 'more: [u64; 3]'")["steps"][1];
    assert_eq!((&step["size"], &step["estimate"]), (&json!(size_of::<Shape>()), &json!(false)));
    assert_eq!(folder.json("plan forms.o Shape::Named --remove name")["steps"][1]["size"], 8);
    folder.run("plan forms.o Shape::Circel").fails_with("Did you mean `Circle`?");
}

#[test]
fn a_box_is_charged_by_how_often_it_is_there() {
    let folder = Folder::new();
    let source = "pub enum Reply { Done, Code(u64), Page { bytes: [u64; 12], length: u32 } }
        pub struct Slot { pub key: u32, pub bytes: [u8; 200] }
        pub async fn fetch(slot: Slot) { std::future::ready(()).await; drop(slot) }
        pub fn keep(_: Reply) {}";
    folder.write("reply.rs", source);
    let flags = ["-g", "--edition=2021", "--crate-type=lib", "--emit=obj", "-Clink-dead-code"];
    folder.tool("rustc", &[&flags[..], &["reply.rs"]].concat());
    let step =
        |rest: &str| folder.json(&format!("plan reply.o {rest} -a jemalloc"))["steps"][1].clone();

    let boxed = step("Reply --box Page --populated 0.25");
    assert_eq!(
        boxed["side_structs"],
        json!([{"name": "ReplyPage", "size": 104, "populated": 0.25}])
    );
    assert_eq!(boxed["cost"][0]["bytes_per_object"], 16.0 + 0.25 * 112.0);
    folder.write("plan.toml", "type = 'Reply'\n[[step]]\nbox.Page = 0.25");
    assert_eq!(step("plan.toml"), boxed);
    let field = step("Slot --box bytes");
    assert_eq!((&field["size"], &field["side_structs"][0]["size"]), (&json!(16), &json!(200)));

    folder.run("plan reply.o Reply --box Done").fails_with("`Done` holds nothing to box");
    folder.run("plan reply.o reply::fetch::{async_fn_env#0} --box slot").fails_with("is a future");
    folder.run("plan entry.h entry --box label").fails_with("only Rust has boxes. Use outline");
}

#[test]
fn types_that_the_program_does_not_use_are_known_as_people_write_them() {
    use std::num::{NonZero, NonZeroU16};
    use std::sync::Arc;

    macro_rules! sizes {
        ($($ty:ty),*) => { [$((stringify!($ty), size_of::<(u64, $ty)>())),*] };
    }
    let cases = sizes![
        Vec<u8>,
        String,
        Option<String>,
        Option<Option<Vec<u8>>>,
        Box<str>,
        Box<[[u8; 2]]>,
        Box<[u8; 9]>,
        Option<Arc<dyn Send>>,
        &[u16],
        &mut u8,
        Option<*const u8>,
        Option<u64>,
        Option<Option<Box<u8>>>,
        Option<NonZero<u64>>,
        [Option<NonZeroU16>; 8],
        (u8, u64, u8),
        Option<(u64, bool)>,
        Option<fn(u8) -> u8>,
        std::boxed::Box<std::path::Path>
    ];
    let folder = Folder::new();
    folder.write("pair.rs", "pub struct Pair(u64, u8); pub fn keep(_: Pair) {}");
    folder.compile_rust("pair.o", "pair.rs");
    let steps = cases.map(|(ty, _)| format!("[[step]]\nretype.1 = {ty:?}\n"));
    folder.write("plan.toml", format!("type = 'Pair'\n{}", steps.concat()));
    let sizes = column(&folder.json("plan pair.o plan.toml")["steps"], "size");
    for ((ty, expected), size) in cases.iter().zip(&sizes[1..]) {
        assert_eq!(size, expected, "{ty}");
    }
}
