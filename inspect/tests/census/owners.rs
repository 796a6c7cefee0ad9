//! Retained bytes, duplicates, `layout why`, untyped growth and pprof.

use serde_json::{Value, json};

use crate::support::*;

fn with_owners(flags: &str) -> (Scratch, Target) {
    let scratch = Scratch::new();
    scratch.build(&format!("cc {flags} -g"), "graph/owners.c", "owners");
    let target = scratch.start("exec ./owners");
    (scratch, target)
}

fn holder<'a>(census: &'a Value, label: &str) -> &'a Value {
    find(items(census, "holders"), "label", label).unwrap_or_else(|| panic!("no holder is {label}"))
}

#[test]
fn a_holder_retains_only_what_nothing_else_leads_to() {
    for flags in ["-O0", "-O2"] {
        let (scratch, target) = with_owners(flags);
        let census = scratch.census(&["--pid", &target.pid, "--retained"]);
        // glibc gives 48 bytes to an order, a price, a city and a note, 64 to a style and 32 to a desk.
        for (label, bytes) in [
            ("own", 3 * 48_000 + 640),
            ("order.style", 640),
            ("first_reader", 0),
            ("desks", 32_000 + 2 * 48_000),
            ("desk.mine", 48_000),
            ("desk.ours", 0),
            ("queue.head", 10 * 128),
            ("users.by_id", 0),
            ("arena.base", 2016),
        ] {
            assert_eq!(holder(&census, label)["retained_bytes"], bytes, "{flags} {label}");
        }
        let places: Vec<_> = items(&census, "gatherings").iter().map(|it| &it["path"]).collect();
        assert_eq!(places[..2], ["own", "desks"]);
        let text = scratch.layout(&["census", "--pid", &target.pid, "--retained"]).text();
        assert_says(&text, &["Where memory gathers", "retains the 93.8 KiB under first_reader"]);
    }
}

#[test]
fn the_head_of_a_queue_retains_it_although_it_has_a_tail() {
    let scratch = Scratch::new();
    scratch.build("cc -O0 -g -fno-builtin", "graph/few.c", "few");
    let target = scratch.start("exec ./few");
    let census = scratch.census(&["--pid", &target.pid, "--retained"]);
    assert_eq!(holder(&census, "jobs.tqh_first")["retained_bytes"], 128 * 48);
}

#[test]
fn duplicates_are_counted_and_never_shown() {
    let (scratch, target) = with_owners("-O2");
    let found = &scratch.census(&["--pid", &target.pid, "--duplicates"])["duplicates"];
    // There are 50 different cities, and 4 different prices.
    assert_eq!(json!([found["string_bytes"], found["object_bytes"]]), json!([950 * 48, 996 * 48]));
    assert_eq!(found["holders"][0]["path"], "own -> order.terms.price");
    for format in ["table", "json", "markdown", "html"] {
        let text = scratch
            .layout(&["census", "--pid", &target.pid, "--duplicates", "--format", format])
            .text();
        assert!(text.contains("city") && !text.contains("never printed"));
    }
    // With no types, the same copies are found by their bytes.
    let (scratch, _) = with_owners("-O2 -s");
    let target = scratch.start("exec ./owners 300");
    let found = &scratch.census(&["--pid", &target.pid, "--duplicates"])["duplicates"];
    assert_eq!(found["string_bytes"], 950 * 48);
    assert!(number(found, "object_bytes") >= 996 * 48 + 200 * 1008, "{found}");
}

#[test]
fn why_names_the_place_and_each_member_on_the_way() {
    let (scratch, target) = with_owners("-O2");
    let why = |subject: &str| scratch.json(&["why", "--pid", &target.pid, subject]);
    let paths = |why: &Value| -> Vec<Value> {
        items(why, "paths").iter().map(|it| json!([it["path"], it["count"]])).collect()
    };
    assert_eq!(paths(&why("struct price")), [json!(["own -> order.terms.price", 1000])]);
    assert_eq!(
        paths(&why("note")),
        [json!(["desks -> desk.mine", 1000]), json!(["desks -> desk.ours", 1000])]
    );

    let member = why(target.truth["currency"].as_str().unwrap());
    let place = &member["place"];
    assert_eq!(
        json!([place["type"], place["member"], place["offset"]]),
        json!(["price", "currency", 8])
    );
    assert_eq!(paths(&member)[0], json!(["own -> order.next (x 2) -> order.terms.price", 1]));
    let first_page = why("page")["paths"][0]["steps"][0]["address"].clone();
    let mut readers = paths(&why(first_page.as_str().unwrap()));
    readers[..2].sort_by_key(Value::to_string);
    assert_eq!(readers[..2], [json!(["first_reader", 1]), json!(["second_reader", 1])]);

    assert_eq!(why(target.truth["global"].as_str().unwrap())["place"]["name"], "own in owners");
    assert_eq!(why("0xffffffffffffffff")["place"]["region"], "unknown");
    for (subject, cause) in [("pirce", "`price`"), ("0xg", "no address"), ("1234", "after 0x")] {
        scratch.layout(&["why", "--pid", &target.pid, subject]).fails_with(cause);
    }
    scratch.layout(&["why", "price"]).fails_with("name a core");
}

#[test]
fn a_long_list_takes_no_stack() {
    let scratch = Scratch::new();
    scratch.build("cc -O2 -g", "graph/long-list.c", "list");
    let target = scratch.start("exec ./list 200000");
    let census = scratch.census(&["--pid", &target.pid, "--retained", "--duplicates"]);
    assert_eq!(holder(&census, "head")["retained_bytes"], 180_000 * 32);
    let lost = &scratch.json(&["leaks", "--pid", &target.pid])["groups"][0];
    assert_eq!(json!([lost["count"], lost["root_count"]]), json!([20_000, 1]));
    let why =
        |address: &Value| scratch.json(&["why", "--pid", &target.pid, address.as_str().unwrap()]);
    assert_eq!(why(&target.truth["last"])["paths"][0]["path"], "head -> node.next (x 179,999)");
    assert_eq!(why(&lost["examples"][0])["unreachable_chunks"], 1);
}

#[test]
fn untyped_growth_has_its_holder_context_and_size() {
    let (scratch, _) = with_owners("-O2");
    let [before, after] = [100, 300].map(|count| scratch.start(&format!("exec ./owners {count}")));
    scratch.write("saved.json", scratch.census(&["--pid", &before.pid]).to_string());
    let args = ["census", "--pid", &after.pid, "--baseline", "saved.json"];
    let expected = json!([{
        "holder": "blobs", "context": "malloc", "chunk_size": 1008,
        "count": {"before": 100, "after": 300}, "chunk_bytes": {"before": 100_800, "after": 302_400},
    }]);
    assert_eq!(scratch.json(&args)["growth"]["untyped"], expected);
    assert_says(&scratch.layout(&args).text(), &["Untyped, held by", "+201,600"]);
}

#[test]
#[ignore = "needs Go"]
fn go_tool_pprof_opens_a_census() {
    let (scratch, target) = with_owners("-O2");
    let (layout, pid) = (env!("CARGO_BIN_EXE_layout"), &target.pid);
    scratch.sh(&format!("'{layout}' census --pid {pid} --format pprof > heap.pb.gz"));
    let pprof = |flags: &str| {
        let text = scratch.sh(&format!("go tool pprof -unit=B -nodefraction=0 {flags} heap.pb.gz"));
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    let total = number(&scratch.census(&["--pid", pid]), "chunk_bytes");
    assert_says(&pprof("-top"), &["Type: inuse_space", &format!("of {total}B total")]);
    assert_says(&pprof("-traces"), &["48000B price order.terms.price own -"]);
    scratch
        .layout(&["census", "--pid", pid, "--format=pprof", "--retained"])
        .fails_with("leave out");
}
