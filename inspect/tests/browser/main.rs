//! Every command's HTML page, in a real browser.

mod advice;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod census;
mod chromium;
mod reading;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use chromium::{Scheme, ask};

const HOSTILE: &str = "</script><img src=x onerror=faults.push(1)><!--\"'&amp;";

const SOURCE: &str = "
struct Entry {
    char kind;
    long id;
    union { struct { long rules, triggers; } table; int index; } as;
    char name[300];
    unsigned valid : 1;
};
struct Entry entry;
";

/// Runs `layout` in a folder that holds `files`.
fn page(files: &[(&str, &str)], args: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        fs::write(folder.path().join(name), content).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_layout"));
    let output =
        command.current_dir(&folder).args(args.split(' ')).arg("--format=html").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Checks what holds for every page, in light and dark, and returns the probe's answer.
fn examine(page: &str, probe: &str) -> Value {
    let probe = format!(
        "const brightness = (colour) => colour.match(/\\d+/g).slice(0, 3).reduce((sum, part) => sum + +part, 0) / 3;
         const {{ color, backgroundColor }} = getComputedStyle(document.body);
         return {{
             contrast: brightness(backgroundColor) - brightness(color),
             links: all('[src], [href]:not([href^=\"#\"])').length + performance.getEntriesByType('resource').length,
             overflows: document.documentElement.scrollWidth > innerWidth,
             drawn: all('figure').length > 0 && all('figure').every((figure) => figure.offsetHeight > 50),
             answer: (() => {{ {probe} }})(),
         }};"
    );
    let [light, dark] = [Scheme::Light, Scheme::Dark].map(|scheme| ask(page, scheme, &probe));
    assert!(
        light["contrast"].as_f64().unwrap() > 150.0 && dark["contrast"].as_f64().unwrap() < -150.0
    );
    assert_eq!(
        json!([light["links"], light["overflows"], light["drawn"]]),
        json!([0, false, true])
    );
    light["answer"].clone()
}

/// Rows as JSON, under a root of 100 bytes.
fn contexts_page(children: impl Iterator<Item = (&'static str, String, u64)>) -> String {
    let row = |name, ident, level, total: u64| {
        format!(
            "{}\n",
            json!({"name": name, "ident": ident, "level": level, "total_bytes": total, "used_bytes": total / 2})
        )
    };
    let rows: String = children.map(|(name, ident, total)| row(name, ident, 1, total)).collect();
    page(&[("view.json", &(row("root", String::new(), 0, 100) + &rows))], "contexts view.json")
}

#[test]
#[ignore = "needs Chromium"]
fn the_icicle_is_to_scale_zooms_and_keeps_text_as_text() {
    let children = [("plan", HOSTILE, 400), ("plan", "select 2", 200), (HOSTILE, "", 300)];
    let page = contexts_page(
        children.into_iter().map(|(name, ident, total)| (name, ident.to_owned(), total)),
    );
    let probe = "
        const boxes = () => all('.levels button');
        const seen = () => boxes().map((box) => [box.firstChild.textContent, Math.round(100 * box.offsetWidth / boxes()[0].offsetWidth)]);
        const start = seen();
        boxes()[1].click();
        const zoomed = seen();
        document.activeElement.blur();
        document.body.dispatchEvent(new KeyboardEvent('keydown', { key: 'Escape', bubbles: true }));
        return [start, zoomed, seen(), all('td').map((cell) => cell.textContent)];";
    let answer = examine(&page, probe);
    assert_eq!(answer[0], json!([["root", 100], ["plan × 2", 60], [HOSTILE, 30]]));
    assert_eq!(answer[1], json!([["plan × 2", 100], [HOSTILE, 67], ["select 2", 33]]));
    assert_eq!(answer[2], answer[0]);
    assert!(answer[3].as_array().unwrap().contains(&json!(HOSTILE)));
}

#[test]
#[ignore = "needs Chromium"]
fn escape_zooms_every_backend_out_starting_with_the_last() {
    let log = include_str!("../cases/contexts/pg18-log-two-backends.log");
    let probe = "
        const depths = () => all('.icicle nav').map((trail) => trail.childElementCount);
        const seen = [];
        for (const order of [all('.levels'), all('.levels').reverse()]) {
            order.forEach((levels) => levels.children[1].click());
            for (let presses = 0; presses < 2; presses++) {
                document.body.dispatchEvent(new KeyboardEvent('keydown', { key: 'Escape', bubbles: true }));
                seen.push(depths());
            }
        }
        return seen;";
    let answer = ask(&page(&[("two.log", log)], "contexts two.log"), Scheme::Light, probe);
    assert_eq!(answer, json!([[2, 1], [1, 1], [1, 2], [1, 1]]));
}

/// The page is quick because it never holds many elements, and that needs no clock to check.
#[test]
#[ignore = "needs Chromium"]
fn any_of_100_000_contexts_is_a_few_clicks_away_on_a_small_page() {
    let page = contexts_page((0..100_000).map(|id| ("index info", format!("index_{id}"), 2048)));
    let probe = "
        let [clicks, elements] = [0, 0];
        for (let boxes; (boxes = all('.levels button')).length > 1 && clicks < 99; clicks++) {
            boxes.at(-1).click();
            elements = Math.max(elements, all('*').length);
        }
        return [all('.details')[0].textContent, clicks, elements];";
    let answer = ask(&page, Scheme::Light, probe);
    assert!(answer[0].as_str().unwrap().ends_with("index_99999"), "{answer}");
    assert!(answer[1].as_u64().unwrap() <= 12 && answer[2].as_u64().unwrap() < 1000, "{answer}");
}

#[test]
#[ignore = "needs Chromium"]
fn the_byte_map_puts_members_holes_and_arms_in_their_places() {
    let probe = "
        const line = all('.line')[0].getBoundingClientRect();
        return all('.row:nth-child(2) :is(.member, .padding)').map((piece) => {
            const { left, width, top, height } = piece.getBoundingClientRect();
            const across = [left - line.left, width].map((pixels) => Math.round(64 * pixels / line.width));
            const down = [top - line.top, height].map((pixels) => Math.round(7 * pixels / line.height));
            return [piece.textContent, ...across, ...down];
        });";
    let expected = json!([
        ["kind", 0, 1, 0, 7],
        ["id", 8, 8, 0, 7],
        ["as.table.rules", 16, 8, 1, 3],
        ["as.table.triggers", 24, 8, 1, 3],
        ["as.index", 16, 4, 4, 3],
        ["name", 32, 32, 0, 7],
        ["7", 1, 7, 0, 7],
    ]);
    assert_eq!(examine(&page(&[("entry.c", SOURCE)], "inspect entry.c Entry"), probe), expected);
}

#[test]
#[ignore = "needs Chromium"]
fn the_staircase_marks_the_size_on_its_step() {
    let probe = "
        return all('svg .mark, svg .goal').map((mark) => {
            const { e, f } = mark.transform.baseVal[0].matrix;
            const isOnStairs = mark.ownerSVGElement.querySelector('.stairs').isPointInStroke(new DOMPoint(e, f));
            return [mark.querySelector('text').textContent, isOnStairs];
        });";
    let marks =
        examine(&page(&[], "fit --size 272 --allocator pg18-aset --allocator jemalloc"), probe);
    let labels = ["256 takes 264", "272 takes 520", "256 takes 256", "272 takes 320"];
    assert_eq!(marks, json!(labels.map(|label| (label, true))));
}

/// Each bar's label, what stays of it and what moved in per cent of the longest, and its words.
const BARS: &str = "
    return all('.bar').map((bar) => [
        bar.previousElementSibling.textContent,
        ...[...bar.children].map((part) => Math.round(100 * part.offsetWidth / bar.offsetWidth)),
        bar.nextElementSibling.textContent,
    ]);";

#[test]
#[ignore = "needs Chromium"]
fn a_plan_shows_each_steps_saving() {
    let source = "struct Entry { char a; long b; char c; long d[2]; } entry;";
    let plan = format!("type = 'Entry'\n[[step]]\nname = {}\nremove = ['d']\n", json!(HOSTILE));
    let page = page(
        &[("entry.c", source), ("plan.toml", &plan)],
        "plan entry.c plan.toml --allocator pg18-aset",
    );
    let step = format!("1 {HOSTILE}");
    let expected = json!([
        ["Now", 56, "40"],
        ["0 Reorder only", 44, 11, "32, saves 8"],
        [step, 22, 22, "16, saves 16"],
        ["Now", 100, "72"],
        ["0 Reorder only", 56, 44, "40, saves 32"],
        [step, 33, 22, "24, saves 16"],
    ]);
    assert_eq!(examine(&page, BARS), expected);
}

#[test]
#[ignore = "needs Chromium"]
fn a_diff_shows_growth_and_both_maps() {
    let files = [
        ("old.c", "struct Entry { long a[4]; } e;"),
        ("new.c", "struct Entry { long a[4], b; } e;"),
    ];
    let page = page(&files, "diff old.c new.c --allocator pg18-aset");
    let expected = json!([["Entry", 44, 11, "40, adds 8"], ["Entry", 56, 44, "72, adds 32"]]);
    assert_eq!(examine(&page, BARS), expected);
    assert_eq!(page.matches("<figure class=\"byte-map\">").count(), 2);
}
