//! Random plans on random structs, with the compiler as the judge of every size.
//!
//! The test edits the C text by itself to check each size as declared. Each best size is checked
//! by compiling what `--emit c` prints, which must also still have every member.

mod source;
mod steps;

use std::fmt::Write;

use source::Struct;

use crate::support::{Folder, number};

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

    let mut proof = "#include \"random.h\"\n".to_owned();
    for (subject, random) in &mut cases {
        let name = subject.name.clone();
        let mut plan = format!("type = \"{name}\"\n");
        for step in 1..=STEPS {
            plan += &format!("[[step]]\n{}\n", steps::apply_random(subject, random));
            folder.write("plan.toml", &plan);
            let predicted = &folder.json("plan random.o plan.toml")["steps"][step];
            let emitted = folder.run("plan random.o plan.toml --emit c").text();

            let edited = format!("{name}_step{step}");
            writeln!(proof, "/*\n{plan}*/\n{}", subject.definition(&edited)).unwrap();
            proof += &emitted.replace(&format!("{name}_"), &format!("{edited}_"));
            let mut assert_size = |of: &str, size: u64| {
                writeln!(proof, "_Static_assert(sizeof(struct {of}) == {size}, \"{of}\");")
                    .unwrap();
            };
            assert_size(&edited, number(predicted, "size"));
            assert_size(&format!("{edited}_planned"), number(predicted, "best_size"));
            for side in predicted["side_structs"].as_array().unwrap() {
                let side_name = side["name"].as_str().unwrap().replacen(&name, &edited, 1);
                assert_size(&side_name, number(side, "size"));
            }
            proof += &subject.same_members(&edited, &format!("{edited}_planned"));
            assert!(number(predicted, "best_size") <= number(predicted, "size"));
        }
    }
    folder.compile("proof.o", &proof, flags);
}
