//! Seeded random programs, full of dangling pointers to chunks that other types have reused.

use std::fmt::Write;

use fastrand::Rng;

use crate::support::*;

const TYPES: usize = 8;
/// In these, a dangling pointer is hard to tell from a live one.
const HARD_SEEDS: [u64; 14] =
    [332, 352, 401, 436, 473, 559, 720, 841, 2069, 2465, 3320, 3713, 6127, 7071];

const PRELUDE: &str = "
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
long live[8];
void *hidden[4000];
int hidden_count;
#define NEW(n) (live[n]++, (struct t##n *)calloc(1, sizeof(struct t##n)))
#define ARRAY(n, used, room) (live[n] += used, (struct t##n *)calloc(room, sizeof(struct t##n)))
#define FREE(n, pointer) (live[n]--, free(pointer))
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
    // malloc takes the chunk that was freed last, which calloc would pass over.
    let names: Vec<String> = (0..TYPES).map(|n| format!("\\\"t{n}\\\": %ld")).collect();
    let counts: Vec<String> = (0..TYPES).map(|n| format!("live[{n}]")).collect();
    format!(
        "#include <stdlib.h>\n#include <string.h>\n#define calloc(n, size) memset(malloc((n) * (size)), 0, (n) * (size))
         {text} int main(void) {{ {body} printf(\"{{{}}}\\n\", {}); fflush(stdout);
         for (char byte; read(0, &byte, 1) > 0;) {{}} }}",
        names.join(", "),
        counts.join(", ")
    )
}

#[test]
fn a_count_that_is_too_high_is_never_called_exact() {
    let seeds = std::env::var("SLABFIT_SEEDS").map_or(120, |seeds| seeds.parse().unwrap());
    let scratch = Scratch::new();
    let (mut exact, mut all, mut wrong) = (0, 0, Vec::new());
    for seed in (0..seeds).chain(HARD_SEEDS) {
        scratch.write("random.c", program(&mut Rng::with_seed(seed)));
        scratch.sh("cc -O0 -fno-builtin -g -w random.c -o random");
        let target = scratch.start("exec ./random");
        let census = scratch.census(&["--pid", &target.pid]);
        for (name, truth) in target.truth.as_object().unwrap() {
            let Some(found) = find(items(&census, "types"), "name", name) else { continue };
            all += 1;
            if found["count_exact"] == true {
                exact += 1;
                if number(found, "count") > truth.as_u64().unwrap() {
                    wrong.push(format!("seed {seed}: {} of {name}, not {truth}", found["count"]));
                }
            }
        }
    }
    assert_eq!(wrong, [""; 0]);
    assert!(exact * 3 > all, "only {exact} of {all} counts are exact");
}
