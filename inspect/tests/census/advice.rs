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

fn kinds(advice: &Value, type_name: &str) -> Vec<String> {
    let steps =
        find(items(advice, "advice"), "type", type_name).map_or(&[][..], |it| items(it, "steps"));
    steps.iter().map(|step| step["kind"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn advice_respects_what_members_and_types_are_for() {
    let scratch = Scratch::new();
    scratch.build("cc -O1 -g -w", "purposes.c", "program");
    let target = scratch.start("exec ./program");
    scratch.write(
        "hints.toml",
        "format = 1\nfrozen = ['struct stored', 'whole', { file = 'disk/*' }]",
    );
    let advise = ["advise", "--pid", &target.pid, "--hints", "hints.toml", "--min-saving", "0"];
    let advice = scratch.json(&advise);
    for name in ["guarded", "lined", "reply", "constant", "twin", "fresh", "call"] {
        assert!(
            kinds(&advice, name).iter().all(|kind| kind == "slab"),
            "{name}: {:?}",
            kinds(&advice, name)
        );
    }
    for name in ["wire", "stored", "part", "request", "page"] {
        assert_eq!(kinds(&advice, name), [""; 0], "{name}");
    }
    assert!(!kinds(&advice, "circle").contains(&"reorder".to_owned()));
    assert!(
        !step(&advice, "circle", "narrow").unwrap()["bits"].as_object().unwrap().contains_key("x")
    );
    assert_eq!(advice["unjudged"]["frozen_bytes"], 3000 * (64 + 4 * 48));
    assert!(
        step(&advice, "pair", "union").is_none() && step(&advice, "painted", "outline").is_none()
    );
    let widths = |name| -> Vec<u64> {
        let bits = step(&advice, name, "narrow").unwrap()["bits"].as_object().unwrap();
        bits.values().map(|width| width.as_u64().unwrap()).collect()
    };
    assert!(widths("tiny").iter().all(|&width| width == 16), "{:?}", widths("tiny"));
    assert!(widths("painted").iter().all(|&width| width == 8), "{:?}", widths("painted"));

    assert_eq!(kinds(&advice, "idle"), ["lazy"]);
    assert_eq!(step(&advice, "idle", "lazy").unwrap()["saved_bytes"], 2700 * 48);
    assert_eq!(step(&advice, "point", "spare").unwrap()["saved_bytes"], 7000 * 16);
    let strings = step(&advice, "char", "share").unwrap();
    assert_eq!((&strings["distinct"], &strings["holder"]), (&json!(2), &json!("names")));
    let duplicates = scratch.census(&["--pid", &target.pid, "--duplicates"]);
    assert_eq!(strings["saved_bytes"], duplicates["duplicates"]["string_bytes"]);

    for (hints, complaint) in [
        (
            "format = 1\n\n[[frozen]]\ntype = 'storred'",
            "hints.toml:3: the program defines no type `storred`",
        ),
        ("\nformat = \"1\"", "hints.toml:2: write `format = 1`, with a whole number and no quotes"),
    ] {
        scratch.write("hints.toml", hints);
        scratch.layout(&advise).fails_with(complaint);
    }
}

#[test]
fn every_declared_enumerator_still_fits() {
    let scratch = Scratch::new();
    scratch.build("cc -O1 -g -w", "counts/enum-narrow.c", "program");
    let target = scratch.start("exec ./program");
    let advice = scratch.json(&["advise", "--pid", &target.pid, "--type", "rsp"]);
    assert_eq!(kinds(&advice, "rsp"), ["slab"]);
}

#[test]
fn small_savings_are_left_out_unless_they_are_asked_for() {
    let scratch = Scratch::with_inventory();
    let target = scratch.start("exec ./inventory");
    let types = |flags: &[&str]| -> Vec<Value> {
        let advice = scratch.json(&[&["advise", "--pid", &target.pid], flags].concat());
        items(&advice, "advice").iter().map(|it| it["type"].clone()).collect()
    };
    assert!(!types(&[]).contains(&json!("supplier")));
    assert!(types(&["--min-saving", "2k"]).contains(&json!("supplier")));
    assert_eq!(types(&["--type", "supplier"]), ["supplier"]);
    assert_eq!(types(&["--min-saving", "20%"]), ["tax_table"]);
    scratch.layout(&["advise", "core", "--min-saving", "101%"]).fails_with("from 0% to 100%");
}

#[test]
fn free_memory_is_advised_on() {
    let scratch = Scratch::new();
    scratch.write(
        "sparse.c",
        r#"#include <stdlib.h>
           #include <unistd.h>
           void *all[9000];
           int main(void) {
               for (int i = 0; i < 9000; i++) all[i] = __builtin_memset(malloc(2000), 1, 2000);
               for (int i = 0; i < 9000; i++) if (i % 10 != 9) free(all[i]), all[i] = 0;
               return write(1, "{}\n", 3) + read(0, all, 1);
           }"#,
    );
    scratch.sh("cc -g sparse.c -o sparse");
    let target = scratch.start("exec ./sparse");
    let (advice, census) =
        (scratch.json(&["advise", "--pid", &target.pid]), scratch.census(&["--pid", &target.pid]));
    let free = step(&advice, "malloc", "free").unwrap();
    let freed = 8100 * 2016;
    assert!(number(free, "saved_bytes").abs_diff(freed) < freed / 50, "{free}");
    assert!(number(free, "saved_bytes") <= number(&census, "free_bytes"));
    assert_eq!(advice["unjudged_bytes"], census["untyped_bytes"]);
}

/// Structs of random members, held alone, in lists, in arrays and with tails, some of them copies.
fn random_program(rng: &mut fastrand::Rng) -> String {
    let (mut types, mut body) = (String::new(), String::new());
    for n in 0..12 {
        let (mut members, mut fill) = (String::new(), String::new());
        for m in 0..rng.usize(1..9) {
            members += &format!(
                "{} m{m}; ",
                rng.choice(["char", "short", "int", "long", "double"]).unwrap()
            );
            let value = rng
                .choice(["0", "7", "i", "i % 5", "i % 2 * i", "!(i % 2) * i", "!(i % 50)"])
                .unwrap();
            fill += &format!("it->m{m} = {value}; ");
        }
        let (count, extra) = (rng.choice([3, 40, 700]).unwrap(), rng.choice([0, 0, 300]).unwrap());
        let each = format!("for (int i = 0; i < {count}; i++) {{ struct t{n} *it =");
        let (link, tail, holder, make) = match rng.usize(..4) {
            0 => (
                "",
                "",
                format!("*all{n}[700]"),
                format!("all{n}[i] = calloc(1, sizeof *it + i % 9 / 8 * {extra});"),
            ),
            1 => (
                "",
                "char text[];",
                format!("*all{n}[700]"),
                format!("all{n}[i] = calloc(1, sizeof *it + i % 40);"),
            ),
            2 => (
                "void *self;",
                "",
                format!("*all{n}[700]"),
                format!("all{n}[i] = calloc(1, sizeof *it); it->self = it;"),
            ),
            _ => {
                body += &format!(
                    "a{n}.items = calloc(a{n}.capacity = {count} + {extra}, sizeof(struct t{n})), a{n}.length = {count};\n"
                );
                (
                    "",
                    "",
                    format!("; struct {{ struct t{n} *items; long length, capacity; }} a{n}"),
                    format!("a{n}.items + i;"),
                )
            }
        };
        types += &format!("struct t{n} {{ {link} {members} {tail} }} {holder};\n");
        body += &format!("{each} {make} {fill} }}\n");
    }
    format!(
        "#include <stdlib.h>\n#include <unistd.h>\n{types}\
         int main(void) {{ {body} char byte; return write(1, \"{{}}\\n\", 3) + read(0, &byte, 1); }}"
    )
}

#[test]
fn advice_is_possible_and_agrees_with_the_census() {
    let (scratch, mut compared) = (Scratch::new(), 0);
    for seed in 0..8 {
        scratch.write("random.c", random_program(&mut fastrand::Rng::with_seed(seed)));
        scratch.sh("cc -g -w random.c -o random");
        let target = scratch.start("exec ./random");
        let census = scratch.census(&["--pid", &target.pid]);
        let advice = scratch.json(&["advise", "--pid", &target.pid, "--min-saving", "0"]);
        assert_eq!(advice["unjudged"]["unreadable_bytes"], 0);
        for each in items(&advice, "advice").iter().filter(|it| it["type"] != "malloc") {
            let row = named(&census, "types", each["type"].as_str().unwrap());
            for key in ["count", "count_min", "count_max"] {
                assert_eq!(each[key], row[key], "seed {seed}: {each}");
            }
            let saved = number(each, "saved_bytes");
            let by_steps: u64 =
                items(each, "steps").iter().map(|step| number(step, "saved_bytes")).sum();
            assert_eq!((&each["current_bytes"], by_steps), (&row["chunk_bytes"], saved));
            assert!(
                number(each, "saved_min") <= saved
                    && saved <= each["saved_max"].as_u64().unwrap_or(saved)
            );
            assert!(saved <= number(row, "chunk_bytes"), "seed {seed}: {each}");
            compared += 1;
        }
    }
    assert!(compared > 30, "{compared}");
}

#[test]
#[ignore = "needs gdb and Python"]
fn a_large_array_takes_little_more_memory_than_its_census() {
    let scratch = Scratch::new();
    scratch.write(
        "array.c",
        r#"#include <stdlib.h>
           #include <unistd.h>
           struct cell { long key, a, b, c, d, e, f, g; };
           struct { struct cell *cells; long length; } table;
           int main(void) {
               table.cells = calloc(table.length = 1000000, sizeof(struct cell));
               for (long i = 0; i < table.length; i++) table.cells[i] = (struct cell){i << 32, i % 9};
               return write(1, "{}\n", 3) + read(0, &table, 1);
           }"#,
    );
    scratch.sh("cc -g array.c -o array");
    scratch.gcore(&scratch.start("exec ./array"), "core");
    let peak = |command: &str| -> u64 {
        let script = "import resource, subprocess, sys\n\
                      subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n\
                      print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";
        let arguments = ["-c", script, env!("CARGO_BIN_EXE_layout"), command, "core"];
        Run::of(scratch.command("python3").args(arguments)).text().trim().parse().unwrap()
    };
    let (census, advise) = (peak("census"), peak("advise"));
    assert!(advise * 2 <= census * 3, "{advise} KiB against {census}");
}

/// Most of Redis's objects have their string in the same chunk, which a slab has no room for.
#[test]
#[ignore = "needs benches/make-real-cores"]
fn objects_with_undeclared_tails_get_no_slab_and_binary_buffers_are_no_strings() {
    let core = corpus().join("real/redis-libc/core");
    let advice = Scratch::new().json(&["advise", core.to_str().unwrap()]);
    assert_eq!([kinds(&advice, "redisObject"), kinds(&advice, "unsigned char")], [[""; 0]; 2]);
    assert_eq!(kinds(&advice, "char"), ["share"]);
}
