//! What makes a page readable: its opening, long lists, labels, and a phone's width.

use serde_json::{Value, json};

use crate::chromium::{Scheme, ask};
use crate::{SOURCE, examine, page};

/// Whether any two of the boxes overlap by more than their outlines.
const COLLIDE: &str = "
    const collide = (boxes) => boxes.some((a, at) => boxes.slice(0, at).some((b) =>
        Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1.5 &&
        Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1.5));
    const boxes = (elements) => [...elements].map((each) => each.getBoundingClientRect());";

#[test]
#[ignore = "needs Chromium"]
fn a_page_names_its_input_and_leads_with_its_summary_and_contents() {
    let probe = "
        const [summary, contents, figure] = ['h1 + p', 'nav', 'figure'].map((part) => all(part)[0]);
        return [
            all('header code')[0].textContent,
            summary.offsetTop < contents.offsetTop && contents.offsetTop < figure.offsetTop,
            all('nav a').map((link) => all(link.hash)[0].textContent === link.textContent),
        ];";
    let answer = examine(&page(&[("entry.c", SOURCE)], "inspect entry.c Entry"), probe);
    assert_eq!(answer, json!(["entry.c", true, [true, true, true, true]]));
}

#[test]
fn a_page_names_each_of_its_inputs_once() {
    let files = [
        ("entry.c", SOURCE),
        ("plan.toml", "type = 'Entry'"),
        ("budget.toml", "baseline = 'entry.c'\n[types.Entry]\nmax_size = 400"),
    ];
    for (command, second) in
        [("plan entry.c plan.toml", "plan.toml"), ("check entry.c -b budget.toml", "budget.toml")]
    {
        let inputs = format!("read from <code>entry.c</code>, <code>{second}</code></p>");
        assert!(page(&files, command).contains(&inputs), "{command}");
    }
}

#[test]
fn a_diff_has_contents_once_it_has_two_types() {
    let files = [
        ("old.c", "struct A { int a; } a; struct B { int b; } b;"),
        ("new.c", "struct A { long a; } a; struct B { long b; } b;"),
    ];
    let entries = |command| page(&files, command).matches("href=\"#part-").count();
    assert_eq!([entries("diff old.c new.c"), entries("diff old.c new.c A")], [2, 0]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_list_of_70_000_types_sorts_filters_and_keeps_its_headings() {
    let source: String = (1..=70_000)
        .map(|size| format!("struct type_{size} {{ char bytes[{size}]; }};\n"))
        .collect();
    let probe = "
        const names = () => all('tbody tr').map((row) => row.lastChild.textContent);
        const seen = [all('.summary')[0].offsetTop < all('table')[0].offsetTop, names()[0]];
        for (const column of [0, 0, 6]) {
            all('th button')[column].click();
            seen.push(names().slice(0, 2));
        }
        all('.more')[0].click();
        seen.push(names().length);
        scrollTo(0, 20000);
        seen.push(scrollY, Math.round(all('thead')[0].getBoundingClientRect().top));
        all('th button')[0].click();
        seen.push(Math.abs(all('.table')[0].getBoundingClientRect().top) < 1);
        Object.assign(all('input')[0], { value: 'TYPE_6999' }).dispatchEvent(new Event('input'));
        return [...seen, names().length, all('[role=status]')[0].textContent];";
    let expected = json!([
        true,
        "type_70000",
        ["type_70000", "type_69999"],
        ["type_1", "type_2"],
        ["type_1", "type_10"],
        2000,
        20000,
        0,
        true,
        11,
        "11 of 70,000 rows"
    ]);
    assert_eq!(ask(&page(&[("many.h", &source)], "list many.h"), Scheme::Light, probe), expected);
}

#[test]
#[ignore = "needs Chromium"]
fn the_byte_map_names_bitfields_and_arms_and_hatches_every_hole() {
    let source = "struct Flags {
        unsigned dirty : 1, pinned : 2;
        union { struct { char kind; long id; } row; struct { long a, b; } pair; };
        _Alignas(128) char far;
    } flags;";
    let probe = format!(
        "{COLLIDE}
        const texts = (selector) => all(selector).map((each) => each.textContent).filter(Boolean);
        return [
            texts('.magnified .member'),
            texts('.arm'),
            collide(boxes(all('.arm span, .line > .member'))),
            texts('.row:not(.magnified) .padding'),
        ];"
    );
    let holes = ["7", "61 bits", "40 of 104", "64 of 104", "63 of 127", "64 of 127"];
    assert_eq!(
        examine(&page(&[("flags.c", source)], "inspect flags.c Flags"), &probe),
        json!([["dirty", "pinned"], ["row", "pair"], false, holes])
    );
}

#[test]
#[ignore = "needs Chromium"]
fn a_short_union_beside_a_tall_one_fills_its_row() {
    let source = "struct Pair { union { long a, b, c; }; union { long x, y; }; } pair;";
    let probe = "
        const line = all('.line')[0].getBoundingClientRect();
        return all('.line .member').map((piece) => [
            piece.textContent, Math.round(6 * (piece.getBoundingClientRect().bottom - line.top) / line.height),
        ]);";
    assert_eq!(
        examine(&page(&[("pair.c", source)], "inspect pair.c Pair"), probe),
        json!([["a", 2], ["b", 4], ["c", 6], ["x", 3], ["y", 6]])
    );
}

#[test]
#[ignore = "needs Chromium"]
fn a_diff_draws_both_maps_at_one_scale_and_marks_what_changed() {
    let files = [
        ("old.c", "struct Entry { long id; int hits, age; } e;"),
        ("new.c", "struct Entry { long id, added[3]; int hits; float age; } e;"),
    ];
    let probe = "
        const unit = all('.line .member')[0].getBoundingClientRect().width / 8;
        return all('.line .member').map((piece) => [
            piece.textContent, Math.round(piece.getBoundingClientRect().width / unit), piece.classList[1] ?? '',
        ]);";
    let expected = json!([
        ["id", 8, ""],
        ["hits", 4, "moved"],
        ["age", 4, "changed"],
        ["id", 8, ""],
        ["added", 24, "changed"],
        ["hits", 4, "moved"],
        ["age", 4, "changed"],
    ]);
    assert_eq!(examine(&page(&files, "diff old.c new.c"), probe), expected);
}

#[test]
#[ignore = "needs Chromium"]
fn a_diffs_maps_mark_unions_as_its_table_does() {
    let probe = "
        const marked = (map) => [...map.querySelectorAll('.line .member')].map((piece) =>
            `${piece.textContent} ${piece.classList[1] ?? 'same'}`);
        const hasKey = (map) => map.textContent.includes('entered or left a union');
        return all('.byte-map').map((map) => [marked(map).join(', '), hasKey(map)]);";
    let marks = |old: &str, new: &str| {
        let [old, new] = [old, new]
            .map(|members| format!("struct At {{ long x; }}; struct Rel {{ {members} }} rel;"));
        ask(&page(&[("old.c", &old), ("new.c", &new)], "diff old.c new.c"), Scheme::Light, probe)
    };
    let apart = "long id, rules, index, n;";
    let old = ("id same, rules regrouped, index regrouped, n moved", true);
    assert_eq!(marks(apart, "long id; union { long rules, index; }; long n;"), json!([old, old]));
    let new = ("id same, as.rules regrouped, as.index regrouped, n moved", true);
    let named = "long id; union { long rules, index; } as; long n;";
    assert_eq!(marks(apart, named), json!([old, new]));
    assert_eq!(marks(named, apart), json!([new, old]));
    // The map opens `at`, which the diff lists whole.
    assert_eq!(
        marks("union { struct At at; };", "union { struct At at; long more; };"),
        json!([["at.x same", false], ["at.x same, more changed", false]])
    );
}

#[test]
#[ignore = "needs Chromium"]
fn several_sizes_each_get_their_next_saving_and_no_labels_collide() {
    let probe = format!(
        "{COLLIDE}
        const spaced = ({{ left, right, top, bottom }}) => ({{ left: left - 3, right: right + 3, top, bottom }});
        return all('svg').map((svg) => [
            [...svg.querySelectorAll('.goal text')].map((label) => label.textContent),
            svg.querySelectorAll('.mark text').length,
            collide(boxes(svg.querySelectorAll(':is(.goal, .mark) text')).map(spaced)),
        ]);"
    );
    let page = page(&[], "fit --size 488 440 280 272 264 -a pg18-aset,jemalloc");
    let expected = json!([[["256"], 5, false], [["256", "384", "448"], 5, false]]);
    assert_eq!(examine(&page, &probe), expected);
}

/// Chromium's window cannot be as narrow as a phone, so a page goes in a frame that is.
pub(crate) fn on_a_phone(page: &str) -> String {
    let page = page.replace('&', "&amp;").replace('"', "&quot;");
    format!("<iframe width=390 height=800 srcdoc=\"{page}\"></iframe>")
}

#[test]
#[ignore = "needs Chromium"]
fn at_390_pixels_a_name_has_its_own_line_and_its_figures_share_the_next() {
    let view = include_str!("../cases/contexts/pg18-view.csv");
    let frame = on_a_phone(&page(&[("view.csv", view)], "contexts view.csv"));
    let probe = "
        const rows = [...all('iframe')[0].contentDocument.querySelectorAll('tbody tr:has(.code:first-child + .number + .number + .number)')];
        const isAstray = (row) => {
            const figures = [...row.querySelectorAll('.number:not(:empty)')];
            const tops = new Set(figures.map((cell) => cell.offsetTop));
            return row.firstChild.offsetWidth < row.offsetWidth || tops.size > 1;
        };
        return [rows.length > 10, rows.filter(isAstray).map((row) => row.textContent)];";
    let answer = ask(&format!("<html><head></head><body>{frame}"), Scheme::Light, probe);
    assert_eq!(answer, json!([true, []]));
}

#[test]
#[ignore = "needs Chromium"]
fn at_390_pixels_every_column_is_on_the_screen() {
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");
    let relation = format!("{cases}/edits/relationdata-pg18.v1.snapshot");
    let commands = [
        "demo --count 8731".to_owned(),
        "fit --size 488 272 --count 1000000".to_owned(),
        format!("list {relation} --files -a pg18-aset,pg18-slab"),
        "diff old.c new.c".to_owned(),
        format!("plan {relation} {cases}/edits/relationdata-pg18.toml"),
        format!(
            "contexts {cases}/contexts/pg18-after.csv --baseline {cases}/contexts/pg18-before.csv"
        ),
    ];
    let files = [("old.c", SOURCE), ("new.c", &SOURCE.replace("char kind", "long double kind"))];
    let frames: String = commands.iter().map(|each| on_a_phone(&page(&files, each))).collect();
    let probe = "
        return all('iframe').map(({ contentDocument: page }) => {
            const cells = [...page.querySelectorAll('th, td, .outcome, .line > div')];
            const isCut = (cell) => cell.getBoundingClientRect().right > 390 || cell.scrollWidth > cell.offsetWidth + 1;
            const cut = cells.filter(isCut).map((cell) => cell.textContent);
            return [cells.length > 10, cut, page.documentElement.scrollWidth <= 390];
        });";
    let answer = ask(&format!("<html><head></head><body>{frames}"), Scheme::Light, probe);
    assert_eq!(answer, Value::from(vec![json!([true, [], true]); commands.len()]));
}
