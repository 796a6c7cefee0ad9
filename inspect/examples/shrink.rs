//! Plans, diffs and checks a struct: `cargo run --example shrink -- BINARY TYPE MEMBER LIMIT`.

use slabfit_inspect::Reader;
use slabfit_layout::budget::Limit;
use slabfit_layout::diff::{Diff, NamedRecord, TypeSet};
use slabfit_layout::edit::{Edit, Order, Plan};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [binary, name, member, limit] = &arguments[..] else {
        return Err("give a binary, a type, a member to remove and a size limit".into());
    };
    let catalog = Reader::new().read_named(binary, &[name])?;
    let record = catalog.find(name)?[0].record();

    let outcome = Plan::new(name, record).step(vec![Edit::Remove(vec![member.clone()])]).run()?;
    let glibc = "glibc".parse()?;
    let saving = outcome.last().price(glibc)?.saving(&outcome.current_price(glibc)?);
    println!("glibc saves {saving} bytes per object");

    let planned = outcome.structs(Order::Careful);
    let [old, new] = [record, planned[0].record()].map(|each| NamedRecord::new(name, each));
    let diff = Diff::new(&TypeSet::from_iter([old]), &TypeSet::from_iter([new]));
    diff.changed().iter().for_each(|change| println!("the size changes by {}", change.growth()));

    let breaches = Limit::MaxSize(limit.parse()?).judge(&[new])?.breaches().len();
    println!("{breaches} breaches of the limit");
    Ok(())
}
