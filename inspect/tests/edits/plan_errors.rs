//! Plans that are wrong, and plans that only look unusual.

use crate::support::{Folder, Run, column};

/// A step that starts on line 4, and the complaint about it.
const WRONG_STEPS: &[(&str, &str)] = &[
    ("remov = ['hits']", "line 4: unknown key `remov`. Did you mean `remove`?"),
    (
        "remove = [\n'hits',\n'refrences']",
        "line 6: entry has no member `refrences`. Did you mean `references`?",
    ),
    (
        "union.a = ['hits', 'reads']\nunion.b = ['reads']",
        "line 5: `reads` is in both the `a` and `b` arms",
    ),
    ("union.a = ['hits']", "line 4: a union needs at least two arms"),
    (
        "remove = 'hits'\n[[step]]\nbitfields = 'hits'",
        "line 6: `hits` was already removed, in step 1",
    ),
    ("remove = ['hits', 'hits']", "line 4: `hits` is named twice"),
    ("remove = 'hits..rules'", "line 4: `hits` is declared after `rules`. Swap"),
    ("remove = [\n'hits',\n'rules..lable']", "line 6: entry has no member `lable`. Did you mean"),
    ("remove = 'z*'", "line 4: no member of entry matches `z*`"),
    ("union.a = 'r*'\nunion.b = 'rules..label'", "line 5: `rules` is in both"),
    ("remove = []", "line 4: `remove` must be a list of at least one name"),
    ("remove = 'key.database'", "belongs to `struct key`, which is declared elsewhere"),
    (
        "outline.pointer = 'p'\noutline.members = 'hits'\noutline.populated = 1.5",
        "line 6: `populated` must be a fraction from 0 to 1",
    ),
    ("outline = { pointer = 'p', members = 'hits', populated = nan }", "must be a fraction"),
    ("outline = { pointer = 'p', members = 'hits', populated = -0.1 }", "must be a fraction"),
    ("outline = { pointer = 'reads', members = 'hits' }", "two members are called `reads`"),
    ("outline = { pointer = 'p; int q', members = 'hits' }", "not a name that C allows"),
    ("outline.members = 'hits'", "`outline` needs the key `pointer`"),
    (
        "retype.hits = 'uint32_tt'",
        "line 4: the input does not give the size of `uint32_tt`. Did you mean `uint32_t`?",
    ),
    ("retype.hits = 'key'", "Did you mean `struct key`?"),
    ("retype.hits = 'void'", "`void` has no size"),
    ("retype.hits = 'long short'", "does not give the size"),
    ("retype.hits = 'int (*'", "expected `)`, and found the end"),
    ("retype.hits = 'char[99999999999999999]'", "larger than any address space"),
    ("retype.hits = 'char[]'", "the flexible array `hits` is not the last"),
    ("add = 'int'", "name the new member once"),
    ("add.hits = 'int'", "two members are called `hits`"),
    ("add.x = { type = 'thing', size = 6, align = 4 }", "a power of two that divides the size"),
    ("bitfields = 'rules'", "`void *` is not a plain integer"),
    ("bitfields.valid = 2", "from 1 to 1"),
    ("move.hits = 'reads'", "`hits` is not in a union"),
    ("move_out = 'hits'", "`hits` is not in a union"),
    ("name = 'Nothing'", "line 3: this step has no edit"),
    ("remove = [hits]", "line 4: this is not valid TOML"),
    ("remove = [\u{201c}hits\u{201d}]", "Use straight quotes"),
];

#[test]
fn a_wrong_step_is_named_with_its_line_and_the_nearest_name() {
    let folder = Folder::new();
    folder.run("snapshot entry.h -o entry.snapshot").text();
    for (step, complaint) in WRONG_STEPS {
        folder.write("plan.toml", format!("type = 'entry'\n\n[[step]]\n{step}\n"));
        folder.run("plan entry.snapshot plan.toml").fails_with(complaint);
    }
}

#[test]
fn a_wrong_heading_is_named_too() {
    let folder = Folder::new();
    for (plan, complaint) in [
        ("type = 'entri'", "line 1: there is no type named `entri`; did you mean `entry`?"),
        ("type = 'entry'\ncount = -1", "line 2: `count` must be a whole number"),
        ("type = 'entry'\ncount = 9223372036854775807", "overflows"),
        ("type = 'entry'\nprocesses = 4", "Give --count"),
        ("type = 'entry'\nallocators = ['glib']", "Did you mean `glibc`?"),
        ("future = 1\nversion = 2", "line 2: this plan is in format 2"),
        ("type = 'entry'\npin = 'hit'", "line 2: entry has no member `hit`"),
        ("", "does not say which type"),
    ] {
        folder.write("plan.toml", plan);
        folder.run("plan entry.h plan.toml").fails_with(complaint);
    }
    folder
        .run("plan entry.h missing.toml --remove hits")
        .fails_with("cannot read the plan missing.toml");
    folder.run("plan entry.h entry --remove hit").fails_with("--remove: entry has no member `hit`");
    folder.run("plan entry.h shrink.tml").fails_with("cannot read the plan shrink.tml");
    folder.run("plan entry.h entry --pin hit").fails_with("--pin: entry has no member `hit`");
    folder.run("plan entry.h entry --outline hits --populated 2").fails_with("from 0 to 1");
    folder.run("plan forms.cpp Shared --remove share").fails_with("cannot plan zoo::Shared");
    folder.run("plan forms.c forms --outline tail").fails_with("has a variable length");
}

#[test]
fn namesakes_must_be_told_apart() {
    let folder = Folder::new();
    folder.compile("a.o", "struct s { int a, b; };", &[]);
    folder.compile("b.o", "struct s { long a, b; };", &[]);
    folder.tool("ar", &["rc", "both.a", "a.o", "b.o"]);
    folder.run("plan both.a s --remove b").fails_with("--definition N");
    assert_eq!(folder.json("plan both.a s --remove b --definition 2")["steps"][1]["size"], 8);
}

#[test]
fn a_plan_reads_the_same_however_it_was_saved() {
    let folder = Folder::new();
    let plan = folder.read("entry.v1.plan.toml");
    let expected = folder.json("plan entry.h entry.v1.plan.toml");
    let marked = format!("\u{feff}{}", plan.replace('\n', "\r\n"));
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = [b"# caf\xe9\n", plan.as_bytes()].concat();
    let pasted = format!("```toml\n{plan}```\n").into_bytes();
    for saved in
        [pasted, marked.into_bytes(), utf16, latin1, plan.replace(" = ", "\u{a0}= ").into_bytes()]
    {
        folder.write("plan.toml", saved);
        assert_eq!(folder.json("plan entry.h plan.toml"), expected);
    }
}

#[test]
fn a_file_with_the_types_name_is_a_plan_only_if_it_reads_as_one() {
    let folder = Folder::new();
    folder.compile("x", "struct x { int a, b; };", &[]);
    assert_eq!(folder.json("plan x x --remove b")["steps"][1]["size"], 4);
    folder.write("shrink", "# One step.\ntype = 'x'\n[[step]]\nremove = 'a'");
    assert_eq!(column(&folder.json("plan x shrink --add 'long c'")["steps"], "size"), [8, 4, 16]);
}

#[test]
fn a_dash_reads_the_plan_from_standard_input() {
    let folder = Folder::new();
    let piped = |name: &str| {
        let plan = std::fs::File::open(folder.path(name)).unwrap();
        Run::of(folder.command("plan entry.h -").stdin(plan))
    };
    let expected = folder.run("plan entry.h entry.v1.plan.toml").text();
    assert_eq!(piped("entry.v1.plan.toml").text(), expected);
    piped("entry.h").fails_with("standard input, line 4: this is not valid TOML");
    folder.run("plan - - --type entry").fails_with("can be read only once");
}
