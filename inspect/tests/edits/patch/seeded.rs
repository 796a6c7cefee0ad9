//! Random programs that use their struct in ways that depend on its order.

use fastrand::Rng;
use rayon::prelude::*;

use super::program::Program;

const PROGRAMS: u64 = 30;

struct Source {
    random: Rng,
    is_cpp: bool,
    count: usize,
}

impl Source {
    fn values(&mut self) -> String {
        let length = self.random.usize(2..=self.count);
        (0..length).map(|_| self.random.u8(1..100).to_string()).collect::<Vec<_>>().join(", ")
    }

    fn designators(&mut self) -> String {
        let members = (0..self.count).filter(|&index| index == 1 || self.random.bool());
        members.map(|index| format!(".m{index} = {}", index + 1)).collect::<Vec<_>>().join(", ")
    }

    /// Code that a patch must follow.
    fn initialiser(&mut self) -> String {
        let (one, two, named) = (self.values(), self.values(), self.designators());
        match (self.random.u8(..7), self.is_cpp) {
            (0, _) => format!("T t = {{{one}}}; show(t);"),
            (1, _) => format!("static T t[] = {{{{{one}}}, {{{two}}}}}; show(t[0]); show(t[1]);"),
            (2, _) => {
                format!("struct {{ int k[2]; T t; }} o = {{{{1, 2}}, {{{one}}}}}; show(o.t);")
            }
            (3, _) => format!("T t = {{{named}}}; show(t);"),
            (4, _) => format!(
                "Twin t = {{{one}}}, u = {{{named}}}; printf(\"%d\\n\", (int)(t.m1 + u.m1));"
            ),
            (5, _) => "T t = FIRST; show(t);".to_owned(),
            (_, true) => format!("show({{{one}}}); show(T{{{named}}});"),
            (_, false) => format!("show((T){{{one}}});"),
        }
    }

    /// Code that holds some members in their order.
    fn constraint(&mut self) -> String {
        let (member, values) = (self.random.usize(1..self.count), self.values());
        let names: Vec<String> = (0..self.count).map(|index| format!("v{index}")).collect();
        let offset = format!("offsetof(T, m{member})");
        let code = match (self.random.u8(..4), self.is_cpp) {
            (0, _) => format!("memset(&t.m{member}, 0, sizeof t - {offset});"),
            (1, _) => format!("T u = FIRST; memcpy(&t, &u, {offset});"),
            (2, true) => {
                format!("auto [{}] = t; printf(\"%d\\n\", (int)v{member});", names.join(", "))
            }
            _ => "int n = 1; T u = {0, n++, (char)n++}; t = u;".to_owned(),
        };
        format!("T t = {{{values}}}; {code} show(t);")
    }

    fn text(&mut self) -> String {
        let kinds = ["char", "long", "short", "int", "double"];
        // The first three leave room to save.
        let kind = |index| if index < 3 { kinds[index] } else { kinds[self.random.usize(..5)] };
        let mut types: Vec<&str> = (0..self.count).map(kind).collect();
        types[3] = "long";
        let members: String =
            (0..).zip(types).map(|(at, ty)| format!("    {ty} m{at};\n")).collect();
        let shown: String =
            (0..self.count).map(|at| format!("printf(\"%d \", (int)t.m{at}); ")).collect();
        let mut blocks: Vec<String> = (0..5).map(|_| self.initialiser()).collect();
        if self.random.bool() {
            blocks.push(self.constraint());
        }
        let blocks: String = blocks.iter().map(|block| format!("    {{ {block} }}\n")).collect();
        format!(
            "#include <stddef.h>\n#include <stdio.h>\n#include <string.h>
typedef struct T {{\n{members}}} T;\ntypedef struct Twin {{\n{members}}} Twin;
#define FIRST {{{}}}\nstatic void show(T t) {{ {shown}}}\nint main(void) {{\n{blocks}}}\n",
            self.values()
        )
    }
}

#[test]
fn reordering_leaves_the_output_of_random_programs_unchanged() {
    let is_patched = |&seed: &u64| {
        let mut random = Rng::with_seed(seed);
        let (is_cpp, count) = (seed % 2 == 1, random.usize(4..9));
        let text = Source { random, is_cpp, count }.text();
        let (command, name) = if is_cpp { ("c++ -std=c++20", "s.cpp") } else { ("cc", "s.c") };
        let program = Program::new(command, &[(name, &text)]);
        let run = program.ask("T");
        if run.code == 0 && run.stdout.is_empty() {
            return false;
        }
        if run.code == 0 {
            return !program.apply(run).is_empty();
        }
        // Only the block that constrains the order may be in the way, and it comes last.
        let line = text.lines().count() - 1;
        assert!(
            ["memset", "memcpy", "auto [", "n++"].iter().any(|it| text.contains(it)),
            "{text}{}",
            run.stderr
        );
        run.fails_with(&format!("{name}:{line}: "));
        false
    };
    let patched = (0..PROGRAMS).into_par_iter().filter(is_patched).count() as u64;
    println!("{patched} of {PROGRAMS} are patched");
    assert!(patched * 2 > PROGRAMS, "{patched}");
}
