//! Seeded random programs, full of dangling pointers to chunks that other types have reused, with
//! pools, `void *` and lists of several types.

use std::fmt::Write;

use fastrand::Rng;

use crate::support::*;

const TYPES: usize = 8;
/// With those that share one intrusive list.
const ALL_TYPES: usize = 11;
/// In these, a dangling pointer is hard to tell from a live one.
const HARD_SEEDS: [u64; 25] = [
    332, 352, 401, 436, 473, 559, 720, 841, 901, 1438, 1556, 1566, 1689, 1789, 1892, 2069, 2381,
    2465, 2487, 2602, 3320, 3713, 6108, 6127, 7071,
];

const PRELUDE: &str = "
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
long live[11];
void *hidden[4000];
int hidden_count;
#define NEW(n) (live[n]++, (struct t##n *)calloc(1, sizeof(struct t##n)))
#define ARRAY(n, used, room) (live[n] += used, (struct t##n *)calloc(room, sizeof(struct t##n)))
#define FREE(n, pointer) (live[n]--, free(pointer))
/* Objects are carved from blocks that nothing else points to. */
char *cursor, *block_end;
void *carve(long size) {
    if (cursor + size > block_end) block_end = (cursor = calloc(1, 2048)) + 2048;
    return (cursor += size) - size;
}
struct link { struct link *next, *prev; } queue = {&queue, &queue};
void enqueue(struct link *it) { *it = (struct link){queue.next, &queue}; queue.next = queue.next->prev = it; }
struct cell { struct cell *next; void *value; } *cells;
void keep(void *value) { struct cell *it = calloc(1, sizeof *it); *it = (struct cell){cells, value}; cells = it; }
";

/// Each type may hold one object, and one array, of a later type. Many share a size class.
fn program(rng: &mut Rng) -> String {
    let (mut text, mut body) = (PRELUDE.to_owned(), String::new());
    for n in (0..TYPES).rev() {
        let (child, element) = (rng.usize(n..TYPES), rng.usize(n..TYPES));
        let [length, capacity] = rng
            .choice([
                ["length", "capacity"],
                ["n", "size"],
                ["a", "b"],
                ["count", "id"],
                ["used", "max"],
            ])
            .unwrap();
        let mut members =
            vec![format!("long data[{}];", rng.usize(1..4)), format!("struct t{n} *next;")];
        let mut fill = "it->data[0] = i;".to_owned();
        if child > n {
            members.push(format!("struct t{child} *child;"));
            write!(fill, "if (i % {}) it->child = NEW({child});", rng.usize(2..5)).unwrap();
        }
        if element > n && rng.bool() {
            members.push(format!("struct t{element} *items; int {length}, {capacity};"));
            let spare = rng.usize(0..6);
            write!(fill, "it->{length} = 1 + i % 9, it->{capacity} = it->{length} + {spare};")
                .unwrap();
            write!(fill, "it->items = ARRAY({element}, it->{length}, it->{capacity});").unwrap();
        }
        rng.shuffle(&mut members);
        writeln!(text, "struct t{n} {{ {} }} *list{n}, *stale{n};", members.concat()).unwrap();
        writeln!(
            text,
            "struct t{n} *make{n}(int i) {{ struct t{n} *it = NEW({n}); {fill} return it; }}"
        )
        .unwrap();
        writeln!(text, "void lose_children{n}(int step) {{ int i = 0;").unwrap();
        if child > n {
            let each = format!("if (it->child && i++ % step == 0) FREE({child}, it->child);");
            writeln!(text, "for (struct t{n} *it = list{n}; it; it = it->next) {each}").unwrap();
        }
        text += "}\n";
    }
    let mut has_lost_children = [false; TYPES];
    for _ in 0..30 {
        let (n, count) = (rng.usize(..TYPES), rng.choice([1, 1, 3, 40, 100]).unwrap());
        let repeat = format!("for (int i = 0; i < {count}; i++)");
        body += &match rng.usize(..8) {
            0..4 => format!(
                "{repeat} {{ struct t{n} *it = make{n}(i); it->next = list{n}, list{n} = it; }}\n"
            ),
            4 => format!("{repeat} hidden[hidden_count++] = make{n}(i);\n"),
            5 if !std::mem::replace(&mut has_lost_children[n], true) => {
                format!("lose_children{n}({});\n", rng.usize(1..30))
            }
            _ => format!("stale{n} = NEW({n}); FREE({n}, stale{n});\n"),
        };
    }
    // Drawn after the rest, so that the hard seeds keep their dangling pointers.
    let has_more = rng.bool();
    for n in TYPES..ALL_TYPES {
        let words = rng.usize(1..7);
        writeln!(
            text,
            "struct t{n} {{ long id; struct link link; long data[{words}]; }} *unused{n};"
        )
        .unwrap();
    }
    for _ in 0..if has_more { 6 } else { 0 } {
        let (n, count) = (rng.usize(..TYPES), rng.choice([1, 3, 40, 100]).unwrap());
        write!(body, "for (int i = 0; i < {count}; i++) ").unwrap();
        body += &match rng.usize(..3) {
            0 => format!(
                "{{ struct t{n} *it = carve(sizeof *it); live[{n}]++; it->data[0] = i + 1, it->next = list{n}, list{n} = it; }}\n"
            ),
            1 => format!("keep(make{n}(i));\n"),
            _ => format!("enqueue(&NEW({})->link);\n", rng.usize(TYPES..ALL_TYPES)),
        };
    }
    // malloc takes the chunk that was freed last, which calloc would pass over.
    let names: Vec<String> = (0..ALL_TYPES).map(|n| format!("\\\"t{n}\\\": %ld")).collect();
    let counts: Vec<String> = (0..ALL_TYPES).map(|n| format!("live[{n}]")).collect();
    format!(
        "#include <stdlib.h>\n#include <string.h>\n#define calloc(n, size) memset(malloc((n) * (size)), 0, (n) * (size))
         {text} int main(void) {{ {body} printf(\"{{{}}}\\n\", {}); fflush(stdout);
         for (char byte; read(0, &byte, 1) > 0;) {{}} }}",
        names.join(", "),
        counts.join(", ")
    )
}

#[test]
fn every_range_holds_the_truth() {
    let seeds = std::env::var("SLABFIT_SEEDS").map_or(120, |seeds| seeds.parse().unwrap());
    let scratch = Scratch::new();
    let (mut sure, mut all, mut wrong) = (0, 0, Vec::new());
    for seed in (0..seeds).chain(HARD_SEEDS) {
        scratch.write("random.c", program(&mut Rng::with_seed(seed)));
        scratch.sh("cc -O0 -fno-builtin -g -w random.c -o random");
        let target = scratch.start("exec ./random");
        let census = scratch.census(&["--pid", &target.pid]);
        let missed = missed_ranges(&census, &target.truth).into_iter();
        wrong.extend(missed.map(|miss| format!("seed {seed}: {miss}")));
        for row in items(&census, "types")
            .iter()
            .filter(|row| target.truth.get(row["name"].as_str().unwrap()).is_some())
        {
            all += 1;
            sure += u32::from(row["count_min"] == row["count"]);
        }
    }
    assert_eq!(wrong, [""; 0]);
    // Most programs hide objects that could be of any type, so few counts can have a close limit.
    assert!(sure * 3 > all, "only {sure} of {all} counts are free of doubt");
}
