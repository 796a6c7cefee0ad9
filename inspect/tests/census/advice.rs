//! `layout advise` on the savings that are planted in `inventory.c`.

use serde_json::{Value, json};

use crate::support::*;

fn step<'a>(advice: &'a Value, type_name: &str, kind: &str) -> Option<&'a Value> {
    find(items(find(items(advice, "advice"), "type", type_name)?, "steps"), "kind", kind)
}

#[test]
fn all_four_planted_savings_are_found() {
    let scratch = Scratch::with_inventory();
    let target = scratch.start("exec ./inventory");
    let advice = scratch.json(&["advise", "--pid", &target.pid]);
    let union = step(&advice, "item", "union").unwrap();
    let arms = json!([["weight_g", "shelf", "supplier"], ["url", "download_bytes", "licence"]]);
    assert_eq!((&union["arms"], &union["discriminators"][0]), (&arms, &json!("kind")));
    assert_eq!(step(&advice, "item", "narrow").unwrap()["members"], json!(["quantity"]));
    let outline = step(&advice, "item", "outline").unwrap();
    assert_eq!(
        outline["members"],
        json!(["recall_at", "recall_batch", "recall_cost", "recall_note"])
    );
    assert_says(outline["evidence"].as_str().unwrap(), &["Set in 50 of 4,000"]);
    assert_eq!(step(&advice, "tax_table", "share").unwrap()["saved_bytes"], 3999 * 112);

    let savings: Vec<_> =
        items(&advice, "advice").iter().map(|it| number(it, "saved_bytes")).collect();
    assert!(savings.is_sorted_by(|a, b| a >= b), "{savings:?}");
    insta::assert_snapshot!(scratch.layout(&["advise", "--pid", &target.pid]).text());
    let item = scratch.layout(&["advise", "--pid", &target.pid, "--type", "item"]).text();
    assert_eq!(item.lines().nth(1), Some("item: 3 steps save 185.2 KiB."));
}

#[test]
#[ignore = "needs patch"]
fn the_advised_patch_saves_what_was_promised() {
    let scratch = Scratch::new();
    let build = "cc -O2 -g inventory.c -o inventory";
    scratch.sh(&format!("cp '{}' .; {build}", case("inventory.c")));
    let target = scratch.start("exec ./inventory");
    let before = scratch.census(&["--pid", &target.pid]);
    let advise = ["advise", "--pid", &target.pid, "--type", "item"];
    let promised = number(&scratch.json(&advise)["advice"][0], "saved_bytes");
    scratch.write("plan.toml", scratch.layout(&[&advise[..], &["--emit", "plan"]].concat()).text());
    drop(target);

    let plan = ["plan", "inventory", "plan.toml"];
    let planned = scratch.json(&plan);
    let last = &items(&planned, "steps").last().unwrap()["cost"][0];
    assert_eq!(
        number(&planned["current"][0], "total_bytes") - number(last, "total_bytes"),
        promised
    );

    let patch = scratch.layout(&[&plan[..], &["--emit", "patch", "--source-root", "."]].concat());
    scratch.write("item.patch", patch.text());
    scratch.sh("patch -p1 < item.patch");
    // What the risks of the union and the side struct tell the maintainer to do.
    let adapted = String::from_utf8(scratch.read("inventory.c"))
        .unwrap()
        .replace("free(it->url)", "free(it->kind == DIGITAL ? it->url : NULL)")
        .replace("it->recall_at =", "it->rare = malloc(sizeof *it->rare), it->recall_at =")
        .replace("it->recall_", "it->rare->recall_");
    scratch.write("inventory.c", adapted);
    scratch.sh(build);

    let target = scratch.start("exec ./inventory");
    let after = scratch.census(&["--pid", &target.pid]);
    assert_counts(&after, &target.truth);
    let measured = number(&before, "chunk_bytes") - number(&after, "chunk_bytes");
    assert!(
        promised > 150_000 && measured.abs_diff(promised) * 50 <= promised,
        "{measured}, {promised}"
    );
}

#[test]
#[ignore = "needs gdb"]
fn several_cores_must_agree_and_be_of_one_program() {
    let scratch = Scratch::with_inventory();
    scratch.gcore(&scratch.start("exec ./inventory"), "first");
    let target = scratch.start("exec ./inventory 2");
    scratch.gcore(&target, "second");
    let agreed = scratch.json(&["advise", "first", "second"]);
    assert_says(&step(&agreed, "item", "outline").unwrap().to_string(), &["150 of 12,000"]);

    // One item that sets members of both kinds, and has a large quantity.
    let spoil = "set var items->weight_g = 1, items->shelf = 1, items->url = (char *) 1, \
                 items->download_bytes = 1, items->licence = 1, items->quantity = 1ll << 40";
    scratch.sh(&format!(
        "DEBUGINFOD_URLS= gdb -nx -batch -p {} -ex '{spoil}' -ex 'gcore third'",
        target.pid
    ));
    let contradicted = scratch.json(&["advise", "first", "third"]).to_string();
    assert!(!contradicted.contains("\"weight_g\"") && !contradicted.contains("\"quantity\""));

    scratch.build("cc -O1 -g", "inventory.c", "other");
    scratch.gcore(&scratch.start("exec ./other"), "fourth");
    scratch.layout(&["advise", "first", "fourth"]).fails_with("different programs");
}
