//! One type's share of a context.

use serde_json::json;

use crate::support::*;

const SOURCE: &str = "struct Entry { char kind; double weights[31]; char flag; } entry;";

fn share(args: &str) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("entry.c");
    std::fs::write(&source, SOURCE).unwrap();
    let fixed = ["pg18-view.csv", "--binary", source.to_str().unwrap(), "--type", "Entry"];
    contexts(&fixed.into_iter().chain(args.split(' ')).collect::<Vec<_>>())
}

#[test]
fn a_slab_and_a_smaller_size_are_priced() {
    let report = share("--count 1000 --resize 100 --format json").json();
    let share = &report["type_share"];
    assert_eq!(share["context"]["name"], "CacheMemoryContext");
    // 264 bytes round up to 512, and 256 stay as they are. Each chunk has 8 bytes of header.
    assert_eq!(share["current"]["used_bytes"], 520_000);
    let alternatives = share["alternatives"].as_array().unwrap();
    let found: Vec<_> =
        alternatives.iter().map(|each| json!([each["change"], each["chunk_bytes"]])).collect();
    let expected = json!([
        ["use a slab", 272],
        ["reorder", 264],
        ["reorder, in a slab", 264],
        ["resize", 136],
        ["resize, in a slab", 112]
    ]);
    assert_eq!(json!(found), expected);
    assert_eq!(alternatives[1]["saved_bytes"], 256_000);
    // 29 fit a block: 35 blocks of 8,192 less 15 free chunks, and the context's own header.
    assert!((282_640..283_000).contains(&number(&alternatives[0], "used_bytes")));
}

#[test]
fn the_share_is_of_the_used_bytes() {
    let report = share("--count 1000").text();
    assert!(report.contains("80.4% of the 646,952 bytes used in CacheMemoryContext"), "{report}");
}

#[test]
fn a_count_or_a_name_that_cannot_be_right_is_pointed_out() {
    assert!(
        share("--count 1000 --context Timezones").text().contains("need more than Timezones uses")
    );
    share("--count 1 --context CacheMemoryContxt").fails_with("nearest name is CacheMemoryContext");
    share("--top 1").fails_with("--count");
}
