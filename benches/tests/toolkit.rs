//! The `layout` command on the relation cache: its types, its dumps and its predicted blocks.

#[path = "common/layout.rs"]
mod layout;

use std::path::Path;

use layout::{LAYOUT, RELCACHE, layout, run};
use serde_json::{Value, json};

fn relcache(arguments: &str) -> Vec<u8> {
    run(Path::new(RELCACHE), &Vec::from_iter(arguments.split(' ')), &[])
}

fn group<'a>(dump: &'a Value, name: &str) -> &'a Value {
    dump["groups"].as_array().unwrap().iter().find(|group| group["name"] == name).unwrap()
}

#[test]
#[cfg_attr(not(all(target_os = "linux", debug_assertions)), ignore = "needs DWARF in the program")]
fn inspect_shows_both_forms() {
    let report = layout(&["inspect", RELCACHE, "CompactRelation", "FlatRelation"], &[]);
    let [compact, flat] = [0, 1].map(|at| &report["types"][at]);
    assert_eq!([&compact["size"], &flat["size"], &flat["padding_bits"]], [272, 496, 0]);
    let members = flat["members"].as_array().unwrap().iter();
    let mut sizes: Vec<_> =
        members.map(|member| (member["name"].as_str(), member["bit_size"].as_u64())).collect();
    sizes.sort();
    let expected = [("common", 144), ("index", 128), ("partitions", 120), ("table", 104)];
    assert_eq!(sizes, expected.map(|(name, bytes)| (Some(name), Some(bytes * 8))));
}

#[test]
fn fit_predicts_the_dump_exactly() {
    // A slot is the descriptor and its pin count.
    for (form, slot) in [("compact", "280"), ("flat", "504")] {
        let text = relcache(&format!("--allocator slab --form {form} --relations 8731"));
        let dump = &layout(&["contexts", "-"], &text)["dumps"][0];
        let fit = &layout(
            &["fit", "--size", slot, "--count", "8731", "--allocator", "slabfit"],
            &[],
        )["fit"][0];
        let descriptors = group(dump, "relation descriptors");
        for figure in ["total_bytes", "used_bytes"] {
            assert_eq!(descriptors[figure].as_u64().unwrap(), fit[figure], "{figure} of {form}");
        }
        let line =
            format!("descriptors: {} total in {} blocks;", fit["total_bytes"], fit["blocks"]);
        assert!(String::from_utf8(text).unwrap().contains(&line), "{line}");
        assert_eq!(dump["context_count"], 6);
    }
}

#[test]
fn only_the_slab_turns_a_smaller_descriptor_into_a_saving() {
    let used = |allocator: &str, form: &str| {
        let dump = relcache(&format!("--allocator {allocator} --form {form} --relations 2000"));
        let report = layout(&["contexts", "-"], &dump);
        group(&report["dumps"][0], "relation descriptors")["used_bytes"].as_u64().unwrap() / 2000
    };
    assert_eq!([used("pow2", "flat"), used("pow2", "compact")], [512, 512]);
    assert!(used("slab", "compact") <= 283);
}

#[test]
fn contexts_names_the_scratch_context_only_if_it_leaks() {
    let growing = |arguments: &str| {
        let report = layout(&["contexts", "-"], &relcache(arguments));
        assert_eq!(report["dumps"].as_array().unwrap().len(), 4);
        let trends = report["growth"].as_array().unwrap().iter();
        let growing = trends.flat_map(|trend| trend["growing"].as_array().unwrap());
        Value::from_iter(growing.map(|context| context["name"].clone()))
    };
    assert_eq!(growing("checks --batch 16"), json!([]));
    assert_eq!(growing("checks --batch 16 --no-reset"), json!(["key check batch"]));
}

#[test]
#[cfg(unix)]
fn the_manual_s_commands_run_as_printed() {
    let manual = include_str!("../../docs/relation-cache.md");
    let folders =
        [&*LAYOUT, Path::new(RELCACHE)].map(|program| program.parent().unwrap().display());
    let path = format!("PATH=\"{}:{}:$PATH\"", folders[0], folders[1]);
    // The first sample builds the programs, which Cargo has done.
    let samples = manual.split("```sh\n").skip(2).map(|rest| rest.split_once("```").unwrap().0);
    let script = format!("{path}\n{}", String::from_iter(samples));
    let output = run(Path::new("bash"), &["-e", "-o", "pipefail", "-c", &script], &[]);
    let output = String::from_utf8(output).unwrap();
    for quoted in ["2,462,400", "key check batch"] {
        assert!(manual.contains(quoted) && output.contains(quoted), "{quoted}: {output}");
    }
    assert!(output.contains("descriptors: 2462400 total in 75 blocks"), "{output}");
}
