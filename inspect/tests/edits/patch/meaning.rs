//! A patch keeps what a program does, or is refused with the line.

use serde_json::{Value, json};

use super::Project;
use super::program::Program;

const C: &str = "cc -Werror=int-conversion";
const CPP: &str = "c++ -std=c++20 -Werror=reorder";

fn case(name: &str) -> Program {
    let path = crate::support::cases().join("../patches").join(name);
    let text = std::fs::read_to_string(path).unwrap();
    Program::new(if name.ends_with(".c") { C } else { CPP }, &[(name, &text)])
}

#[test]
fn values_by_position_and_designators_follow_their_members() {
    assert!(case("positional.c").patch("by_position").contains("p = {1, 3, 2};"));
    let diff = case("designators.cpp").patch("Target");
    assert!(diff.contains("+Target t{.open = true, .busy = true, .rate = 2.5, .total = 4};"));
}

#[test]
fn an_order_that_has_a_meaning_is_kept_or_the_patch_is_refused() {
    case("positional.c").patch("cleared");
    case("positional.c")
        .ask("cleared --pin a")
        .fails_with("positional.c:27: this treats several members");
    case("positional.c").patch("with_tail");
    case("init-by-method.cpp").patch("Target");
    case("spaceship.cpp").ask("Target").fails_with("spaceship.cpp:9: this comparison");
}

const HEADER: &str = "#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct T { char a; long b; char c; int v[2]; };
struct U { char a; long b; char c; int v[2]; };
#define SHOW(t) printf(\"%d %ld %d %d %d\\n\", (t).a, (t).b, (t).c, (t).v[0], (t).v[1])
";

/// `body` is the second line of `main`'s file.
fn with_main(command: &str, body: &str) -> Program {
    let name = if command.contains("++") { "m.cpp" } else { "m.c" };
    let start = "#include \"t.h\"\n";
    let main =
        if body.contains("main") { body.to_owned() } else { format!("int main() {{ {body} }}") };
    Program::new(command, &[("t.h", HEADER), (name, &format!("{start}{main}\n"))])
}

fn every_form_is_rewritten_by(c: &str, cpp: &str) {
    let in_c = "#define ROW(n) {n, n + 1, n + 2}
#define PLAIN {7, 8}
struct outer { int k; int w[3]; struct T t; struct U u; };
static struct T rows[] = { ROW(1), ROW(4), PLAIN };
static struct outer nested[2] = { [1] = {1, {2, 3, 4}, {5, 6, 7, {8, 9}}, {10, 11, 12}} }, none = {0};
struct T tall = {
    1, /* a */
    2, /* b */
    3  /* c */
};
#ifdef NEVER
struct T left_out = {1, 2, 3};
#endif
int main(void) {
    struct T zero[2] = {0}, mixed = {.b = 2, 3};
    struct U other = {1, 2, 3};
    SHOW(rows[1]); SHOW(rows[2]); SHOW(nested[1].t); SHOW(nested[1].u); SHOW(none.t);
    SHOW(zero[1]); SHOW(mixed); SHOW(other); SHOW(tall);
    SHOW(((struct T){4, 5}));
}";
    let diff = with_main(c, in_c).patch("T");
    for line in ["{n, n + 2, n + 1}", "{7, 0, 8}", "    3, /* c */", "left_out = {1, 3, 2}"] {
        assert!(diff.contains(line), "{line}");
    }
    let in_cpp = "#include <vector>
T made() { return {1, 2, 3}; }
void take(const T &t) { SHOW(t); }
int main() {
    std::vector<T> all = {{1, 2, 3}, {4, 5}};
    all.push_back({6, 7, 8, {9, 10}});
    all.push_back({.b = 7, .c = 8});
    U other{.b = 1, .c = 2};
    take({3, 2, 1});
    for (auto &each : all) SHOW(each);
    SHOW(made()); SHOW(other);
}";
    with_main(cpp, in_cpp).patch("T");
    for (command, body, cause) in [
        (c, "struct T t[] = {1, 2, 3, 4, 5}; SHOW(t[0]);", "m.c:2: this depends on the order"),
        (c, "struct T t = {1, 2, 3, 4, 5}; SHOW(t);", "m.c:2: this depends on the order"),
        (c, "\n#define TWO 1, 2\nstruct T t = {TWO, 3}; SHOW(t);", "m.c:4: this depends on the"),
        (cpp, "T t{}; auto [a, b, c, v] = t; return a;", "m.cpp:2: this structured binding"),
    ] {
        with_main(command, body).ask("T").fails_with(cause);
    }
}

#[test]
fn every_form_of_initialiser_is_rewritten_or_refused() {
    every_form_is_rewritten_by(C, CPP);
}

#[test]
#[ignore = "needs clang"]
fn clang_gives_the_same() {
    every_form_is_rewritten_by("clang-19", "clang++-19 -std=c++20 -Werror=reorder-init-list");
    lost_values_are_refused_by("clang-19");
}

#[test]
fn code_that_relies_on_the_layout_is_named() {
    for (body, cause) in [
        ("struct T t, u; memcpy(&u, &t, offsetof(struct T, c));", "marks where a range"),
        ("struct T t; memset(&t.b, 0, 9);", "one range of bytes"),
        ("struct T t; return ((char *)&t.c - (char *)&t.b) * 0;", "one range of bytes"),
        ("struct T t = {0}; fwrite(&t, sizeof t, 1, stdout);", "stores or sends the bytes"),
        ("static struct T t; return memcmp(&t, &t, sizeof t) < 0;", "sorts by the bytes"),
        ("int n = 0; struct T t = {.b = n++, .c = n++}; SHOW(t);", "computed in the order"),
        ("struct T t; _Static_assert(sizeof t == 32, \"\");", "would not compile once patched"),
    ] {
        let run = with_main(C, body).ask("T --pin a");
        assert!(run.stderr.contains("m.c:2: "), "{body}: {}", run.stderr);
        run.fails_with(cause);
    }
    let harmless = "struct T t = {.c = 3}; size_t table[] = {offsetof(struct T, b)};
        memset(&t.b, 0, sizeof t.b);
        if (memcmp(&t, &t, sizeof t) || memcmp(&t, &t, sizeof t) != 0) return 1;
        SHOW(*(struct T *)((char *)&t.c - offsetof(struct T, c)));";
    with_main(C, harmless).patch("T");
}

#[test]
fn a_last_array_stays_last_if_it_runs_on() {
    let source = "#include <stdlib.h>\nstruct s {\n  char a;\n  long b;\n  char name[2];\n};\n";
    let with = |size: &str| {
        let main = format!("{source}int main(void) {{ struct s *p = malloc({size}); free(p); }}\n");
        Program::new(C, &[("s.c", &main)])
    };
    for size in ["sizeof *p + 40", "100"] {
        assert!(with(size).patch("s").contains("   char name[2];\n };"));
    }
    with("100").ask("s --pin a").fails_with("s.c:5: this short last array may run on");
    with("sizeof *p").patch("s --ignore-intent");
    with("sizeof *p + 40").ask("s --pin a").fails_with("s.c:7: this makes room for the last array");
}

#[test]
fn members_that_another_struct_starts_with_stay_if_the_two_are_mixed() {
    let with = |first: &str, body: &str| {
        let source = format!(
            "#include <stdio.h>
struct head {{ char {first}; long id; char mark; }};
struct s {{ char {first}; long id; char mark; long more; char last; }} it = {{1, 2, 3, 4, 5}};
void show(void *any) {{ struct head *head = any; printf(\"%d\\n\", head->mark); }}
int main(void) {{ {body} }}\n"
        );
        Program::new(C, &[("s.c", &source)])
    };
    for (first, body) in [
        ("kind", "show(&it);"),
        ("a", "printf(\"%d\", ((struct head *) &it)->mark);"),
        ("a", "union { struct head head; struct s s; } u; u.s = it; show(&u.head);"),
    ] {
        with(first, body).ask("s").fails_with("s.c:2: this struct starts with the same members");
    }
    with("a", "").patch("s");
    with("kind", "struct root { char kind; };").patch("s");
    with("kind", "").patch("s --ignore-intent");
}

#[test]
fn members_with_code_of_their_own_run_it_in_the_same_order() {
    let source = "#include <cstdio>
template <class V> struct Loud { V v{}; ~Loud() { printf(\"%zu\\n\", sizeof v); } };
int next() { static int n; return ++n; }
struct Ends { Loud<char> a; Loud<long> b; Loud<short> c; };
struct Counts { char a = next(); long b = next(); char c = next(); };
struct Defaults { char a = 1; long b = 2; char c = 3; };
int main() { Ends e; Counts n; Defaults d{4, 5}; printf(\"%ld %d %ld %d\\n\", n.b, n.c, d.b, d.c); }
";
    let program = Program::new(CPP, &[("s.cpp", source)]);
    program.ask("Ends").fails_with("s.cpp:4: this member's constructor or destructor");
    program.ask("Counts").fails_with("s.cpp:5: the members' values are computed in their order");
    assert!(program.patch("Defaults").contains("d{.a = 4, .b = 5}"));
}

#[test]
fn derived_comparisons_and_drops_keep_the_order_of_a_rust_struct() {
    let ask = |derives: &str, fields: &str| {
        let source = format!("#[repr(C)]\n#[derive({derives})]\npub struct S {{ {fields} }}\n");
        let guard = "#[derive(PartialEq)] pub struct G<T>(T);\npub fn keep(_: &S) {}\n";
        Project::new("s.rs", source + guard).ask("S")
    };
    let plain = "a: u8, b: u64, c: u8";
    assert!(ask("PartialEq", plain).text().contains("a: u8, c: u8, b: u64"));
    ask("PartialEq, PartialOrd", plain).fails_with("s.rs:2: the derived PartialOrd");
    ask("PartialEq", "a: G<u8>, b: G<u64>, c: G<u8>").fails_with("s.rs:3: this field is dropped");
}

#[test]
fn an_edit_that_would_change_a_value_is_refused() {
    let body =
        "struct T t = {.a = 1, .c = 2};\nsscanf(\"5\", \"%ld\", &t.b);\nstruct U u = {.b = 1};";
    let program = with_main(C, body);
    program.ask("T --retype c=int --bitfields c:1").fails_with("t.h:5: `c` is signed");
    program.ask("T --union x=a --union y=c").fails_with("m.c:2: this sets both `a` and `c`");
    program.ask("T --retype b=int").fails_with("m.c:3: this takes the address of `b`");
    program.patch("U --retype b=int --union x=a --union y=c");
}

fn lost_values_are_refused_by(c: &str) {
    let old = "\nchar cut = 1000; printf(\"%d\", cut);\n";
    for body in ["struct T t = {.b = 5000000000};", "struct T t = {.b = -5}; printf(\"%ld\", t.b);"]
    {
        let program = with_main(c, &format!("{old}{body}"));
        program.ask("T --retype b=int").fails_with("m.c:4: this would give another value");
    }
    with_main(c, &format!("{old}struct T t = {{.b = -5}}; printf(\"%ld\", (long) t.b);"))
        .patch("T --retype b=int");
    let source = "enum e { A, B = 9 };\nstruct s { enum e e; char c; } s; void set(enum e e) { s.e = e; }\nint main(void) {}\n";
    let program = Program::new(c, &[("s.c", source)]);
    program.ask("s --bitfields e:3").fails_with("s.c:2: this would give another value");
    program.patch("s --bitfields e:4");
}

#[test]
fn a_value_that_would_be_cut_off_or_misprinted_is_refused() {
    lost_values_are_refused_by(C);
}

#[test]
fn work_that_is_left_is_counted() {
    let program = with_main(C, "struct T t = {1, 2};\nt.b++;\nreturn t.b - 3;");
    let run = program.ask("T --remove b");
    assert!(run.stderr.contains("members that are gone: 2 lines in 1 file."), "{}", run.stderr);
    assert!(run.text().contains("{.a = 1, .b = 2}"));
}

#[test]
fn a_changed_macro_is_caught_by_the_compiled_size() {
    let source =
        "#include \"n.h\"\nstruct s { char a; long b; char c[N]; } s;\nint main(void) {}\n";
    let program = Program::new(C, &[("n.h", "#define N 3\n"), ("s.c", source)]);
    program.folder.write("n.h", "#define N 30\n");
    program.ask("s").fails_with("s.c:2: once patched, s does not compile to the 16 bytes");
}

#[test]
fn another_project_in_the_tree_is_left_alone() {
    let program = with_main(C, "struct T t = {1, 2, 3}; SHOW(t);");
    std::fs::create_dir(program.folder.path("other")).unwrap();
    program.folder.write("other/t.h", "struct T { int x, y, z; };\n");
    program.folder.write("other/o.c", "#include \"t.h\"\nstruct T t = {1, 2, 3};\n");
    assert!(!program.patch("T").contains("other/"));
}

#[test]
fn nested_braces_templates_and_bases_are_followed() {
    let source = "#include <stdio.h>
struct Base { long k; };
template <class V> struct Item : Base { char a; long b; V c; static Item make() { return {{1}, 2, 3, 4}; } };
struct Outer { long id; struct { char d; long e; char f; }; } outer = {1, {2, 3, 4}};
int main() { printf(\"%ld %ld %d\\n\", Item<int>::make().b, outer.e, outer.f); }
";
    let program = Program::new(CPP, &[("s.cpp", source)]);
    assert!(program.patch("Item<int>").contains("return {{1}, 2, 4, 3};"));
    assert!(program.patch("Outer").contains("outer = {1, {2, 4, 3}};"));
}

/// So many units that only those with a telling statement are compiled.
#[test]
fn other_files_are_found_with_or_without_compile_commands() {
    let header = "typedef struct { char a; WIDE b; char c; } T;\nstruct pair { T first; };\n";
    let mut files = vec![
        ("include/lib/t.h".to_owned(), header.to_owned()),
        (
            "include/lib/all.h".to_owned(),
            "#include \"lib/t.h\"\ntypedef struct pair two;\n".to_owned(),
        ),
        ("src/data.c".to_owned(), "#include \"lib/all.h\"\ntwo data = {{1, 2, 3}};\n".to_owned()),
    ];
    let main = "#include <stdio.h>\n#include \"lib/all.h\"\nextern two data;
int main(void) { printf(\"%d\\n\", data.first.c); }\n";
    files.push(("src/main.c".to_owned(), main.to_owned()));
    files.extend((0..32).map(|n| (format!("src/u{n}.c"), "#include \"lib/t.h\"\n".to_owned())));
    let files: Vec<(&str, &str)> = files.iter().map(|(name, text)| (&**name, &**text)).collect();
    let program = Program::new("cc -Iinclude -DWIDE=long", &files);
    program.ask("T").fails_with("give its flags after --");
    let guessed = program.ask("T -- -DWIDE=long").text();

    let sources = files.iter().filter(|(name, _)| name.ends_with(".c"));
    let command = |(name, _): &(&str, &str)| json!({"directory": ".", "file": name, "command": format!("cc -I include -DWIDE=long -c {name}")});
    program
        .folder
        .write("compile_commands.json", Value::from_iter(sources.map(command)).to_string());
    assert_eq!(program.patch("T"), guessed);
    assert!(guessed.contains("+two data = {{1, 3, 2}};"));
}
