//! What the report says, and what it must never say.

use serde_json::json;

use crate::support::*;

#[test]
#[ignore = "needs gdb"]
fn the_report_reads_well_and_shows_nothing_from_the_heap() {
    let scratch = Scratch::with_inventory();
    scratch.gcore(&scratch.start("exec ./inventory"), "core");
    let text = scratch.layout(&["census", "core", "--type", "struct item"]).text();
    // How many pages the stack and the libraries take differs from run to run.
    let (resident, heap) =
        text.split_at(text[..text.find(" of heap").unwrap()].rfind('\n').unwrap());
    assert_says(resident, &["inventory: about", "Private memory: live chunks", "an estimate"]);
    insta::assert_snapshot!(heap.trim_start());
    for format in ["table", "json", "markdown", "html"] {
        for command in ["census", "advise"] {
            let text =
                scratch.layout(&[command, "core", "--type", "label", "--format", format]).text();
            assert!(
                text.contains("label")
                    && !text.contains("aaaaaaaa")
                    && !text.contains("files/item")
            );
        }
    }
    let page = scratch.layout(&["census", "core", "--format", "html"]).text();
    assert_says(&page, &["class=\"icicle\"", "\".rates: tax_table"]);
}

#[test]
fn a_type_shows_its_members_and_copies() {
    let scratch = Scratch::with_inventory();
    let target = scratch.start("exec ./inventory");
    let types = ["--type", "item", "--type", "tax_table", "--type", "coupon"];
    let census = scratch.census(&[&["--pid", &target.pid], &types[..]].concat());
    let member = |name| named(named(&census, "types", "item"), "members", name);
    // Of 5,000 items every third is digital and every hundredth a recall; a fifth have been freed.
    assert_eq!(member("url")["nonzero"], 1334);
    assert_eq!(member("recall_at")["nonzero"], 50);
    assert_eq!(member("quantity")["bits_needed"], 7);
    assert_eq!(member("kind")["values"][1], json!({"name": "DIGITAL", "count": 1334}));
    assert_eq!(
        named(&census, "types", "tax_table")["copies"],
        json!({"compared": 4000, "distinct": 1})
    );
    assert_eq!(named(&census, "types", "coupon")["count"], 0);

    scratch.layout(&["census", "--pid", &target.pid, "--type", "itme"]).fails_with("`item`");
    scratch
        .layout(&["census", "--pid", &target.pid, "--context", "x"])
        .fails_with("only PostgreSQL");
}

#[test]
fn a_baseline_of_every_schema_shows_what_grew_and_under_which_holder() {
    let scratch = Scratch::with_inventory();
    let small = scratch.start("exec ./inventory");
    let saved = scratch.census(&["--pid", &small.pid]).to_string();
    // As PowerShell saves it.
    let units = "\u{feff}".encode_utf16().chain(saved.encode_utf16());
    scratch.write("saved.json", units.flat_map(u16::to_le_bytes).collect::<Vec<_>>());

    let large = scratch.start("exec ./inventory 3");
    for baseline in ["saved.json", &case("inventory.v1.json")] {
        let args = ["--pid", &large.pid, "--baseline", baseline];
        let census = scratch.census(&args);
        let tables = named(&census["growth"], "types", "tax_table");
        assert_eq!(tables["count"], json!({"before": 4000, "after": 12000}));
        assert_eq!(tables["holders"]["items -> item.rates"]["after"], 12000 * 112);
        let text = scratch.layout(&[&["census"], &args[..]].concat()).text();
        assert_says(&text, &["Since the baseline", "+896,000", "+8,000"]);
        let page = scratch.layout(&[&["census", "--format=html"], &args[..]].concat()).text();
        assert_says(&page, &[&format!("<code>{baseline}</code>")]);
    }
}

#[test]
fn a_baseline_that_is_no_census_is_refused_before_anything_is_read() {
    let scratch = Scratch::new();
    for (content, cause) in [
        ("", "not a whole census"),
        (r#"{"schema": 1, "types": []}"#, "chunk_bytes"),
        (r#"{"schema": 2}"#, "later release"),
    ] {
        scratch.write("saved.json", content);
        scratch.layout(&["census", "no.core", "--baseline", "saved.json"]).fails_with(cause);
    }
}
