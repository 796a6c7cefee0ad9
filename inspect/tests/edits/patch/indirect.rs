//! Code that depends on a layout by way of a variable, another type, an operator or a flag.

use super::Project;
use super::program::Program;

const HEADER: &str = "#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct T { char a; long b; char c; long d; };
#define SHOW(t) printf(\"%d %ld %d %ld\\n\", (t).a, (long) (t).b, (t).c, (t).d)
";

/// `outside` is on line 2, and `body` on line 4 if that is one line.
fn program(command: &str, outside: &str, body: &str) -> Program {
    let name = if command.contains("++") { "m.cpp" } else { "m.c" };
    let start = "int main() { struct T t = {.a = 1, .b = 2, .c = 3, .d = 4};";
    let main = format!("#include \"t.h\"\n{outside}\n{start}\n{body} SHOW(t); }}\n");
    Program::new(command, &[("t.h", HEADER), (name, &main)])
}

#[track_caller]
fn keeps_its_output_or_names(program: &Program, words: &str, place: &str) {
    let run = program.ask(words);
    if run.stderr.contains("error") {
        run.fails_with(place);
    } else {
        program.apply(run);
    }
}

#[test]
fn a_short_array_stays_last_through_the_members_that_end_with_it() {
    for last in ["struct S name", "struct { char n; char s[1]; } name", "union U name"] {
        let source = format!(
            "#include <stdio.h>\n#include <stdlib.h>
struct S {{ char n; char s[1]; }};
union U {{ char s[2]; short n; }};
struct T {{ char a; long b; int c; long d; {last}; }};
int main(void) {{
    struct T *t = calloc(1, 100);
    for (char *at = t->name.s; at < (char *) t + sizeof *t; at++) *at = 'x';
    printf(\"%d %ld %d %ld\\n\", t->a, t->b, t->c, t->d);
}}\n"
        );
        keeps_its_output_or_names(&Program::new("cc", &[("m.c", &source)]), "T", "m.c:5: ");
    }
}

#[test]
fn a_range_of_bytes_is_followed_through_variables_and_numbers() {
    let compare = "int order(void *x, void *y, size_t n) { return memcmp(x, y, n); }";
    for (outside, body, line) in [
        ("enum { HEAD = offsetof(struct T, c) };", "memset(&t, 0, HEAD);", 2),
        ("size_t head[] = { offsetof(struct T, c) };", "memset(&t, 0, head[0]);", 2),
        (
            "struct { size_t n; } rows[] = { {1}, {.n = offsetof(struct T, c)} };",
            "size_t n = rows[1].n; memset(&t, 0, n);",
            2,
        ),
        ("", "memset(&t, 0, 16);", 4),
        ("", "struct T *p = &t; size_t n = 2 * 8; memset(p, 0, n);", 4),
        ("", "void *p = &t; memset(p, 0, 0x20);", 4),
        ("", "memset(&t, 0, sizeof t - sizeof t.d - 8);", 4),
        ("", "((char *) &t)[16] = 0;", 4),
        ("", "void *from = &t.b; memset(from, 0, sizeof t.b + sizeof t.c);", 4),
        ("", "char *from = &t.c, *to = (char *) (&t + 1); while (from < to) *from++ = 0;", 4),
        (
            compare,
            "static struct T u = {.b = 1, .c = 9}, v = {.b = 2}; t.d = order(&u, &v, sizeof u) < 0;",
            4,
        ),
    ] {
        println!("{body}");
        keeps_its_output_or_names(&program("cc", outside, body), "T", &format!("m.c:{line}: "));
    }
}

#[test]
fn pointers_and_sizes_that_stay_within_a_member_hold_nothing() {
    let outside = "size_t fields[] = { offsetof(struct T, b), offsetof(struct T, c) };";
    let body = "long *p = &t.b; if (*p < 5) *p = *p + p[0]; (*p)++;
        size_t n = sizeof t.c; memset(&t.c, 0, n);
        struct T *u = malloc(sizeof t); n = sizeof t; memcpy(u, &t, n);
        memset((char *) u + fields[0], 0, 8); SHOW(*u);";
    program("cc", outside, body).patch("T");
}

#[test]
fn values_by_position_in_code_that_is_left_out_are_refused() {
    let outer = "struct O { int k; struct T t; };";
    for left_out in [
        "struct O o = {0, {1, 2, 3, 4}};",
        "struct O o[] = {{.t = {1, 2, 3, 4}}};",
        "struct O o = {0, 1, 2, 3, 4};",
        "typedef struct T Alias; Alias o = {1, 2, 3, 4};",
        "struct { struct T t; } o = {{1, 2, 3, 4}};",
        "struct T first = {1, 2, 3, 4}, o = {1, 2, 3, 4};",
    ] {
        let outside = format!("{outer}\n#ifdef WIDE\n{left_out}\n#endif");
        let program = program("cc -DWIDE", &outside, "");
        program.ask("T").fails_with("m.c:4: this may give the type values by position");
        keeps_its_output_or_names(&program, "T -- -DWIDE", "m.c:4: this depends on the order");
    }
    let harmless = "#ifndef WIDE\nstruct O seen = {7};\n#else
        struct O zero = {0}, named = {.k = 1, .t = {.b = 2}};
        struct O *links[] = {&zero, &named};
        int numbers[] = {1, sizeof(struct O)};\n#endif";
    program("cc", &format!("{outer}\n{harmless}"), "").patch("T");
}

fn narrowing_keeps_values_with(c: &str, cpp: &str) {
    for (command, body, edit, cause) in [
        (c, "t.b = 200;", "--bitfields b:8", "would give another value"),
        (c, "t.b = 40000;", "--retype b=short", "would give another value"),
        (c, "t.b = 30000; t.d = t.b * t.b * t.b;", "--retype b=short", "multiplies or shifts"),
        (c, "t.d = t.b << 40;", "--retype b=int", "multiplies or shifts"),
        (c, "int n = 70000; t.b = n; t.d = n * t.b;", "--retype b=int", "multiplies or shifts"),
        (c, "t.b = 2000000000; t.d = t.b + t.b;", "--retype b=int", "adds or subtracts"),
        (c, "t.d = (t.b) - 3;", "--retype b=unsigned", "adds or subtracts"),
        (c, "t.d &= ~t.b;", "--retype b=unsigned", "negates or complements"),
        (c, "unsigned n = 2; t.b = -4; t.d = t.b / n;", "--retype b=int", "divides with"),
        (
            c,
            "unsigned n = 3; t.b = -5; t.d = t.b < n;",
            "--retype b=int",
            "would give another value",
        ),
        (c, "t.b |= 1LL << 40;", "--retype b=int", "does not fit `b`"),
        (
            cpp,
            "auto sum = t.b; sum += 1L << 40; t.d = sum;",
            "--retype b=int",
            "could then overflow",
        ),
        (cpp, "const auto n = t.b; t.d = n << 40;", "--retype b=int", "multiplies or shifts"),
        (cpp, "const long &r = t.b; t.b = 5; t.d = r;", "--retype b=int", "takes the address"),
    ] {
        let run = program(command, "", body).ask(&format!("T {edit}"));
        assert!(run.stderr.contains(".c:4: ") || run.stderr.contains(".cpp:4: "), "{}", run.stderr);
        run.fails_with(cause);
    }
    let getter = "const long &get(const T &t) { return t.b; }";
    program(cpp, getter, "").ask("T --retype b=int").fails_with("m.cpp:2: ");
    let body = "const auto &r = t.b; t.b = 5; t.d = (long) t.b * r + t.b * sizeof(int);";
    program(cpp, "", body).patch("T --retype b=int");
    let square = "#define SQUARE(x) ((x) * (x))";
    program(c, square, "t.d = SQUARE(t.b);").ask("T --retype b=int").fails_with("m.c:4: ");
    let run = program(cpp, "#include <iostream>", "std::cout << t.b;").ask("T --retype b=char");
    run.fails_with("as a character");
    let body = "const char *text = \"abcdef\"; size_t n = 9; int i = 1; t.b++;
        t.d = *(text + t.b) + (t.b - 1) / 2 + (t.d + t.b) + (t.b < n) + (i < t.b) + (t.b >> 1);";
    program(c, "", body).patch("T --retype b=int");
}

#[test]
fn narrowing_keeps_values() {
    narrowing_keeps_values_with("cc", "c++ -std=c++20");
}

#[test]
#[ignore = "needs clang"]
fn narrowing_keeps_values_with_clang() {
    narrowing_keeps_values_with("clang-19", "clang++-19 -std=c++20");
}

#[test]
fn a_constructor_keeps_the_order_of_what_its_parameters_may_do() {
    let with = |constructor: &str, arguments: &str| {
        let source = format!(
            "extern \"C\" int printf(const char *, ...);
struct G {{ int n = 0; int next() {{ return ++n; }} int operator*() {{ return ++n; }} operator int() {{ return ++n; }} }} g;
struct T {{ char a; long b; char c; long d; {constructor} {{}} }};
int main() {{ T t({arguments}); printf(\"%d %ld %d %ld\\n\", t.a, t.b, t.c, t.d); }}\n"
        );
        Program::new("c++", &[("m.cpp", &source)])
    };
    for (constructor, arguments) in [
        ("T(G in) : a(*in), b(*in), c(*in), d(*in)", "g"),
        ("T(G &x, G &y) : a(0), b(x), c(y), d(0)", "g, g"),
        ("T(G *x) : a(*x), b(*x), c(*x), d(*x)", "&g"),
        ("T(G &x, G &y) : a(0), b(x.next()), c(y.n), d(0)", "g, g"),
        ("T(const T *self) : a(1), b(2), c(self->b), d(4)", "&t"),
    ] {
        keeps_its_output_or_names(&with(constructor, arguments), "T", "m.cpp:3: ");
    }
    let plain = "T(const G &x, long n) : a(x.n), b(n), c(n + x.n), d(n) {}
        T(const T &other) : a(other.a), b(other.b), c(other.c), d(other.d)";
    with(plain, "g, 5").patch("T --pin d");
}

#[test]
fn values_with_hidden_effects_keep_their_order() {
    let members = "char a; long b; char c; long d;";
    for (outside, inside, arguments) in [
        (
            "struct R { template <class V> V get() { return ++n; } } r;",
            format!(
                "{members} T(R *r) : a(0), b(static_cast<long>(r->get<int>())), c(static_cast<char>(r->get<int>())), d(0) {{}}"
            ),
            "(&r)",
        ),
        ("", format!("{members} T(int *p) : a(0), b(p ? 1 : throw 1), c(*p), d(0) {{}}"), "(0)"),
        (
            "#define TWICE (b * 2)",
            format!("{members} T(int v) : a(0), b(v), c(TWICE), d(0) {{}}"),
            "(21)",
        ),
        (
            "#define TWICE (b * 2)",
            "char a = 0; long b = 21; char c = TWICE; long d = 0;".into(),
            "",
        ),
        (
            "#define NEXT (++n)",
            "char a = NEXT; long b = NEXT; char c = NEXT; long d = NEXT;".into(),
            "",
        ),
        (
            "struct Id { char v = ++n; };",
            "char a = Id{}.v; long b = Id{}.v; char c = Id{}.v; long d = 0;".into(),
            "",
        ),
        ("", members.into(), " = {__COUNTER__, __COUNTER__, __COUNTER__, __COUNTER__}"),
        ("#define NEXT (++n)", members.into(), " = {NEXT, NEXT, NEXT, NEXT}"),
        (
            "template <class V> struct Id { operator V() { return v; } V v = ++n; };",
            "Id<char> a; Id<long> b; Id<char> c; Id<long> d;".into(),
            "",
        ),
        (
            "template <class V> struct Id { V v; template <int = 0> Id() { v = ++n; } operator V() { return v; } };",
            "Id<char> a; Id<long> b; Id<char> c; Id<long> d;".into(),
            "",
        ),
    ] {
        let source = format!(
            "extern \"C\" int printf(const char *, ...); char n;\n{outside}\nstruct T {{ {inside} }};
int main() {{ try {{ T t{arguments}; printf(\"%d %ld %d %ld\", +t.a, +t.b, +t.c, +t.d); }} catch (int) {{}} }}\n"
        );
        println!("{source}");
        keeps_its_output_or_names(&Program::new("c++", &[("m.cpp", &source)]), "T", "m.cpp:");
    }
}

#[test]
fn an_array_or_a_holder_that_is_written_out_keeps_the_order() {
    for (command, outside, body) in [
        ("cc", "struct T all[2];", "fwrite(all, sizeof all, 0, stdout);"),
        ("cc", "struct F { int magic; struct T t; } f;", "fwrite(&f, sizeof f, 0, stdout);"),
        ("cc", "typedef struct { struct T t[2]; } F;", "fwrite(&t, sizeof(F), 0, stdout);"),
        (
            "c++",
            "#include <vector>",
            "std::vector<T> v(3); fwrite(v.data(), sizeof(v[0]), 0, stdout);",
        ),
    ] {
        let program = program(command, outside, body);
        program.ask("T").fails_with(":4: this stores or sends the bytes");
        program.patch("T --ignore-intent");
    }
    let outside = "struct P { int magic; struct T *t; } p;";
    program("cc", outside, "fwrite(&p, sizeof p, 0, stdout); fwrite(&t.b, sizeof t.b, 0, stdout);")
        .patch("T");
}

#[test]
fn a_value_by_position_for_a_removed_member_is_named() {
    let source = "struct T { char a; long b; char c; };\nstruct T t = {1, 2, 3};\nint main() {}\n";
    let run = Program::new("cc", &[("m.c", source)]).ask("T --remove b");
    assert!(run.stderr.contains("m.c:2: adapt this initialiser by hand"), "{}", run.stderr);
}

#[test]
fn offsets_and_what_derives_show_keep_the_order_of_a_rust_struct() {
    let project = |derives: &str, body: &str| {
        let source = format!(
            "#[repr(C)]\n#[derive({derives})]\npub struct S {{ a: u8, b: u64, c: u8 }}
pub unsafe fn keep(s: &S, p: *const u8) {{ let _ = {body}; }}\n"
        );
        Project::new("s.rs", source)
    };
    for derive in ["Hash", "Debug"] {
        let project = project(derive, "0");
        project.ask("S").fails_with(&format!("s.rs:2: the derived {derive}"));
        project.patch("S --ignore-intent", "S", 16);
    }
    project("", "std::mem::offset_of!(S, b)").ask("S").fails_with("s.rs:4: this offset marks");
    project("", "p.sub(std::mem::offset_of!(S, b))").patch("S", "S", 16);
}
