//! Random plans on random structs, with the compiler as the judge of every size.
//!
//! The test edits the C text by itself to check each size as declared. Each best size is checked
//! by compiling what `c_source` writes, which must also still have every member.

mod source;
mod steps;

use std::fmt::Write;

use slabfit_inspect::Reader;
use slabfit_layout::edit::{Order, Plan};
use source::Struct;

use crate::support::Folder;

const STEPS: usize = 4;

#[test]
fn the_compiler_agrees_with_every_predicted_size() {
    // 208 outlines bitfields from a packed struct.
    agree((0..60).chain([208]), &[]);
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn it_agrees_on_a_32_bit_target_too() {
    agree(1000..1025, &["-m32"]);
}

fn agree(seeds: impl Iterator<Item = u64>, flags: &[&str]) {
    let folder = Folder::new();
    let mut cases: Vec<_> = seeds
        .map(|seed| (fastrand::Rng::with_seed(seed), seed))
        .map(|(mut random, seed)| (Struct::random(format!("s{seed}"), &mut random), random))
        .collect();
    let mut header = source::PRELUDE.to_owned();
    cases.iter().for_each(|(subject, _)| header += &subject.definition(&subject.name));
    folder.write("random.h", &header);
    folder.compile("random.o", "#include \"random.h\"\n", flags);
    let catalog = Reader::new().read_all(folder.path("random.o")).unwrap();
    let vocabulary = catalog.find("vocabulary").unwrap()[0].record();

    let mut proof = "#include \"random.h\"\n".to_owned();
    for (number, (subject, random)) in cases.iter_mut().enumerate() {
        let name = subject.name.clone();
        let record = catalog.find(&name).unwrap()[0].record();
        let order = [Order::Careful, Order::Best, Order::Declared][number % 3];
        let mut plan = Plan::new(&name, record).types([vocabulary.clone().into()]);
        plan.order = order;
        for step in 1..=STEPS {
            let edit = steps::apply_random(subject, random);
            writeln!(proof, "/* {edit:?} */").unwrap();
            plan = plan.step(vec![edit]);
            let outcome = plan.run().unwrap();
            let (predicted, emitted) = (outcome.last(), outcome.c_source(order).unwrap());

            let edited = format!("{name}_step{step}");
            proof += &subject.definition(&edited);
            proof += &emitted.replace(&format!("{name}_"), &format!("{edited}_"));
            let mut assert_size = |of: &str, size: u64| {
                writeln!(proof, "_Static_assert(sizeof(struct {of}) == {size}, \"{of}\");")
                    .unwrap();
            };
            assert_size(&edited, predicted.declared().size());
            assert_size(&format!("{edited}_planned"), predicted.priced_size());
            for side in predicted.sides() {
                let side_name = side.name().replacen(&name, &edited, 1);
                assert_size(&side_name, side.size());
            }
            proof += &subject.same_members(&edited, &format!("{edited}_planned"));
            assert!(predicted.priced_size() <= predicted.declared().size());
        }
    }
    folder.compile("proof.o", &proof, flags);
}
