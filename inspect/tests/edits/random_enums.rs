//! Random edits to random Rust enums, with rustc as the judge of every size.

use fastrand::Rng;
use slabfit_inspect::Reader;
use slabfit_layout::edit::{Caveat, Declaration, Edit, Plan};

use crate::support::Folder;

const CASES: u64 = 400;
const PRELUDE: &str = "#![allow(warnings)]
pub struct Plain(u64, u32);
pub struct Flagged(u32, bool);
pub enum Colour { Red, Green }
";
const TYPES: [&str; 20] = [
    "u8",
    "u16",
    "u32",
    "u64",
    "u128",
    "bool",
    "char",
    "[u8; 5]",
    "[u32; 7]",
    "[u64; 9]",
    "String",
    "Box<u8>",
    "&'static str",
    "*const u8",
    "Option<u32>",
    "Option<Box<u8>>",
    "Plain",
    "Flagged",
    "Colour",
    "std::cell::Cell<bool>",
];
/// The types of each variant's fields.
type Variants = Vec<Vec<String>>;

#[test]
fn rustc_agrees_with_every_size_that_is_not_an_estimate() {
    let mut source = PRELUDE.to_owned();
    let mut edits = Vec::new();
    for seed in 0..CASES {
        let random = &mut Rng::with_seed(seed);
        let mut variants: Variants = (0..random.u8(2..6)).map(|_| fields(random)).collect();
        let chosen = random.usize(..variants.len());
        variants[chosen].push(TYPES[random.usize(..TYPES.len())].to_owned());
        let repr = ["#[repr(u32)]", "#[repr(C)]", "#[repr(align(32))]"].get(random.usize(..12));
        let repr = repr.copied().unwrap_or_default();
        let before = definition(&format!("Before{seed}"), repr, &variants);
        source += &before;
        edits.push((edit(&mut variants, chosen, random), repr, before));
        source += &definition(&format!("After{seed}"), repr, &variants);
    }
    let folder = Folder::new();
    folder.write("enums.rs", &source);
    folder.compile_rust("enums.o", "enums.rs");
    let catalog = Reader::new().read_all(folder.path("enums.o")).unwrap();
    let record = |name: String| catalog.find(&name).unwrap()[0].record();

    let (mut estimates, mut misses) = (0, 0);
    for (seed, (edit, repr, before)) in edits.into_iter().enumerate() {
        let plan = Plan::new("Before", record(format!("Before{seed}"))).step(vec![edit.clone()]);
        let outcome = plan.run().unwrap();
        let is_right = outcome.last().declared().size() == record(format!("After{seed}")).size();
        // An attribute that changes nothing today cannot be seen, and the plan says what it assumes.
        let is_assumed_away =
            !repr.is_empty() && outcome.caveats(&[]).contains(&Caveat::OrderedByCompiler);
        let is_excused = outcome.last().is_estimate() || is_assumed_away;
        assert!(is_right || is_excused, "{edit:?} on {before}");
        estimates += u64::from(outcome.last().is_estimate());
        misses += u64::from(!is_right);
    }
    assert!(estimates < CASES / 2 && misses < CASES / 25, "{estimates} estimates, {misses} misses");
}

fn fields(random: &mut Rng) -> Vec<String> {
    (0..random.u8(..4)).map(|_| TYPES[random.usize(..TYPES.len())].to_owned()).collect()
}

/// Edits a variant that has a field, and says the same as a plan would.
fn edit(variants: &mut Variants, chosen: usize, random: &mut Rng) -> Edit {
    // Without any field, an enum has no record to compare with.
    let can_lose_one = variants.iter().flatten().count() > 1;
    let fields = &mut variants[chosen];
    let field = random.usize(..fields.len());
    let member = format!("V{chosen}.{field}");
    match random.u8(..5) {
        0 if can_lose_one => {
            fields.remove(field);
            Edit::Remove(vec![member])
        }
        1 => {
            fields[field] = TYPES[random.usize(..16)].to_owned();
            Edit::Retype { member, declaration: Declaration::new(&fields[field]) }
        }
        2 => {
            fields[field] = format!("Box<{}>", fields[field]);
            Edit::Box { member, populated: 1.0 }
        }
        _ => {
            *fields = vec![format!("Box<({},)>", fields.join(", "))];
            Edit::Box { member: format!("V{chosen}"), populated: 1.0 }
        }
    }
}

fn definition(name: &str, repr: &str, variants: &Variants) -> String {
    let variant =
        |(number, fields): (usize, &Vec<String>)| format!("V{number}({}), ", fields.join(", "));
    let body: String = variants.iter().enumerate().map(variant).collect();
    format!("{repr} pub enum {name} {{ {body}}}\npub fn keep_{name}(_: &{name}) {{}}\n")
}
