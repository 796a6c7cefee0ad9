//! A kernel's caches, joined to its types.

use serde_json::{Value, json};

use crate::support::{Scratch, assert_says, items, text};

const TYPES: &str = "
    struct dentry { char flags; long body[22]; char tail; };
    struct file { char mode; long body[31]; char flag; };
    struct widget { char a; long b; char c; };
    struct gadget { long body[9]; };
    struct secret { char a; long b[3]; char c; };
    struct inode { long body[100]; };";

const SLABINFO: &str = "slabinfo - version: 2.1
# name  <active_objs> <num_objs> <objsize> <objperslab> <pagesperslab> : tunables <limit> <batchcount> <sharedfactor> : slabdata <active_slabs> <num_slabs> <sharedavail>
widget_cache   1700    1700   24  170  1 : tunables 0 0 0 : slabdata    10    10 0
gadget          100     128   32  128  1 : tunables 0 0 0 : slabdata     1     1 0
:0000040      10200   10200   40  102  1 : tunables 0 0 0 : slabdata   100   100 0
inode_cache      14      14  576   14  2 : tunables 0 0 0 : slabdata     1     1 0
dentry       462000  462000  192   21  1 : tunables 0 0 0 : slabdata 22000 22000 0
UDP              21      21  384   21  2 : tunables 0 0 0 : slabdata     1     1 0
kmalloc-256     160     160  256   16  1 : tunables 0 0 0 : slabdata    10    10 0
";

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("k.h", TYPES).write("slabinfo", SLABINFO);
    scratch
}

fn column(entries: &Value, key: &str) -> Value {
    items(entries).iter().map(|entry| entry[key].clone()).collect()
}

#[test]
fn caches_are_joined_to_types_and_ranked_by_what_they_give_back() {
    let scratch = scratch();
    let args = ["list", "k.h", "--slabinfo", "slabinfo", "--cache", ":0000040=secret"];
    let listed = scratch.json(&args);
    let types = &listed["types"];
    assert_eq!(column(types, "name"), json!(["dentry", "secret", "widget", "inode"]));
    assert_eq!(column(types, "matched_by"), json!(["table", "option", "name_and_size", "table"]));
    // 462,000 dentries fill 21,000 pages at 22 to a page, and not 22,000.
    assert_eq!(column(types, "saved_bytes"), json!([1000 * 4096, 83_200, 13_760, null]));
    assert_eq!(column(types, "saved_is_upper_bound"), json!([true, true, false, false]));
    assert_eq!(column(types, "size_differs"), json!([false, false, false, true]));
    assert_eq!(column(&listed["unmatched"], "name"), json!(["kmalloc-256", "UDP", "gadget"]));
    assert_eq!(column(&listed["merged"], "name"), json!([":0000040"]));
    assert!(items(&listed["presumed_merged"]).contains(&json!("filp")));
    assert_eq!(listed["cpus"], 2);
    assert_says(text(&listed["warnings"][0]), &["types of that kernel"]);
    assert_says(&scratch.text(&args), &["<=4,096,000", "secret in :0000040 (merged)", "Unmatched"]);
    let by_cache = scratch.json(&[&args[..], &[":0000040"]].concat());
    assert_eq!(column(&by_cache["types"], "name"), json!(["secret"]));
    assert_says(&scratch.refusal(&[&args[..], &["absent"]].concat()), &["no cache"]);
}

#[test]
fn a_copy_is_read_however_it_was_saved_and_anything_else_is_refused() {
    let scratch = scratch();
    let args = ["list", "k.h", "--slabinfo", "slabinfo"];
    let expected = scratch.json(&args);
    let rows = SLABINFO.splitn(3, '\n').last().unwrap();
    let utf16 = format!("\u{feff}{SLABINFO}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let pasted = format!("$ sudo cat /proc/slabinfo\n\n{}", SLABINFO.replace('\n', "\r\n    "));
    let mut sorted: Vec<&str> = SLABINFO.lines().collect();
    sorted.rotate_left(2);
    for saved in [rows.into(), pasted.into_bytes(), utf16, sorted.join("\n").into_bytes()] {
        assert_eq!(scratch.write("slabinfo", saved).json(&args), expected);
    }
    let damaged = [
        (String::new(), "lists no caches"),
        (SLABINFO.replace(" 192 ", " 19x "), "`dentry"),
        (SLABINFO.replace(" 21 ", " 0 "), "`dentry"),
        (SLABINFO.replace(" 21 ", " 4000000000 "), "more objects than fit"),
        (SLABINFO.repeat(2), "more than one listing"),
        ([rows, SLABINFO].concat(), "more than one listing"),
    ];
    for (saved, cause) in damaged {
        assert_says(&scratch.write("slabinfo", saved).refusal(&args), &[cause]);
    }
    scratch.write("slabinfo", SLABINFO);
    assert_says(
        &scratch.refusal(&[&args[..], &["--cache", "gadgets=gadget"]].concat()),
        &["`gadget`"],
    );
    assert_says(&scratch.refusal(&[&args[..], &["-a", "glibc"]].concat()), &["kmem_cache"]);
}

#[test]
fn a_cache_takes_its_alignment_and_cpus() {
    let per_slab = |flags: &str| {
        let args = format!("fit --size 184 -a kmem_cache {flags}");
        Scratch::new().json(&args.split(' ').collect::<Vec<_>>())["fit"][0]["chunks_per_block"]
            .clone()
    };
    assert_eq!(["--cpus 2", "--cpus 2 --align 64", "--cpus 64"].map(per_slab), [22, 21, 44]);
    assert_says(&Scratch::new().refusal(&["fit", "--size", "8", "--cpus", "2"]), &["kmem_cache"]);
    assert_says(&scratch().refusal(&["list", "k.h", "--align", "64"]), &["kmem_cache"]);
}

#[test]
#[ignore = "needs leave to read /proc/slabinfo, and a kernel with BTF"]
fn the_kernel_recipe_runs_on_this_machine() {
    let page = include_str!("../../../docs/kernel.md");
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let script = format!(
        "layout() {{ '{}' \"$@\"; }}\n{}",
        env!("CARGO_BIN_EXE_layout"),
        String::from_iter(blocks)
    );
    let scratch = Scratch::new();
    assert_says(&scratch.sh(&script), &["Gives back", "struct dentry"]);

    let listed = scratch.json(&["list", "/sys/kernel/btf/vmlinux", "--slabinfo", "/proc/slabinfo"]);
    let types = items(&listed["types"]);
    let dentry = types.iter().find(|entry| entry["name"] == "dentry").unwrap();
    let size = std::fs::read_to_string("/sys/kernel/slab/dentry/object_size").unwrap();
    assert_eq!(dentry["size"].to_string(), size.trim());
    assert!(types.len() > 30 && listed["warnings"] == json!([]), "{}", listed["warnings"]);
}

#[test]
fn a_flexible_tail_makes_the_saving_an_upper_bound() {
    let scratch = scratch();
    assert!(!scratch.text(&["list", "k.h", "--slabinfo", "slabinfo"]).contains("[Brackets]"));
    let flex = "struct flex { char a; long b; char c; long d; char e; long f; char g; long h; char i; int t[]; };";
    let row = "flex 32000 32000 128 32 1 : tunables 0 0 0 : slabdata 1000 1000 0\n";
    scratch.write("flex.h", flex).write("slabinfo", [SLABINFO, row].concat());
    let args = ["list", "flex.h", "--slabinfo", "slabinfo"];
    assert_eq!(scratch.json(&args)["types"][0]["saved_is_upper_bound"], true);
    assert_says(&scratch.text(&args), &["<=2,048,000", "flex [flexible]", "[Brackets]"]);
}
