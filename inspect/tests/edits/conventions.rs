//! Breaks of an ABI that move no member, which `check --abi` must fail and `diff` must show.

use crate::abi::breaks;
use crate::support::{Folder, column};

/// An old source, a text in it, what that becomes, and the breaches.
type Case<'a> = (&'a str, &'a str, &'a str, &'a [&'a str]);

/// Against the old object and against its snapshot.
#[track_caller]
fn assert_cases(compiler: &str, cases: &[Case]) {
    let folder = Folder::new();
    for &(old, from, to, expected) in cases {
        assert!(old.contains(from), "{from}");
        for (name, source) in [("old", old), ("new", &old.replacen(from, to, 1))] {
            folder.write("source.c", source);
            let flags = "-g -w -fno-eliminate-unused-debug-types -c source.c";
            folder.tool("sh", &["-c", &format!("{compiler} {flags} -o {name}.o")]);
        }
        folder.run("snapshot old.o -o base").text();
        for baseline in ["old.o", "base"] {
            let found = breaks(&folder, &format!("new.o --baseline {baseline} --abi"));
            assert_eq!(found, expected, "{old}: {to}, against {baseline}");
        }
        if !expected.is_empty() {
            assert_eq!(folder.run("diff base new.o --exit-code").code, 1, "{old}: {to}");
        }
    }
}

const ARRAY: &str = "struct s { struct { int x, y; } p[2]; };";
const POINTER: &str = "struct s { struct { int x, y; } *p; struct { long z; } *q; };";
const HANDLE: &str = "typedef struct { int x, y; } *H;";
const GLOBAL: &str = "extern struct { int x, y; } table[]; __typeof__(table[0]) table[2]; \
                      struct { long z; } one; static struct { int a, b; } own[2]; struct s { int a; };";
const TYPEDEFS: &str = "typedef struct { long a, b; } Q/**/; struct t { long a, b; }; typedef struct t T/**/; \
                        typedef long Wide __attribute__((aligned(16))); typedef long Plain;";
const UNION_TAIL: &str = "struct s { int n; union { char d[1]; int w[1]; } u; };";
const PASSED: &str = "typedef struct { long a, b; } made; made make(void) { made it = {0}; return it; } \
    struct inner { float f; double d; }; struct taken { struct inner in[1]; }; void take(const struct taken it) {} \
    struct pointed { int p; }; void point(struct pointed *it) {} \
    struct local { int l; }; __attribute__((used)) static void keep(struct local it) {} \
    struct hidden { int h; }; __attribute__((visibility(\"hidden\"))) void hide(struct hidden it) {}";
const C: &[Case] = &[
    (ARRAY, "x, y", "y, x", &["s moved x", "s moved y"]),
    (ARRAY, "x, y", "x; float y", &["s retyped y"]),
    (POINTER, "x, y", "y, x", &["s moved x", "s moved y"]),
    (POINTER, "long", "double", &["s retyped z"]),
    (POINTER, "x, y", "x, y, more", &["s resized p"]),
    (HANDLE, "x, y", "x, y, more", &[]),
    ("typedef struct { int x; } S, *P; struct s { P p; S *q; };", "x;", "x, y;", &[]),
    ("typedef struct { int x; } T[2];", "x;", "x, y;", &["T resized"]),
    (GLOBAL, "x, y", "y, x", &["typeof(table) moved x", "typeof(table) moved y"]),
    (GLOBAL, "x, y", "x, y, more", &["typeof(table) resized"]),
    (GLOBAL, "long z", "double z", &["typeof(one) retyped z"]),
    (GLOBAL, "a, b", "b, a", &[]),
    (TYPEDEFS, "Q/**/", "Q __attribute__((aligned(16)))", &["Q realigned"]),
    (TYPEDEFS, "T/**/", "T __attribute__((aligned(16)))", &["T realigned"]),
    (TYPEDEFS, "T/**/", "T __attribute__((aligned(__alignof__(long))))", &[]),
    (TYPEDEFS, "aligned(16)", "aligned(32)", &["Wide realigned"]),
    (TYPEDEFS, "long Plain", "Wide Plain", &["Plain realigned"]),
    (UNION_TAIL, "u;", "u; int x;", &["s tail x"]),
    (UNION_TAIL, "u;", "u; union { int x; };", &["s tail x"]),
    (UNION_TAIL, "int w[1];", "int w[1], whole;", &[]),
    (PASSED, "a, b;", "a, b, c;", &["made passing c"]),
    (PASSED, "float f;", "float f; int in_hole;", &["inner passing in_hole", "taken passing"]),
    (PASSED, "int p;", "int p, more;", &[]),
    (PASSED, "int l;", "int l, more;", &[]),
    (PASSED, "int h;", "int h, more;", &[]),
    (PASSED, "int p; };", "int p, more; }; void fresh(struct pointed it) {}", &[]),
    (HANDLE, "x, y", "x; float y", &["H retyped y"]),
    ("struct s { int n; char d[1]; };", "[1];", "[1]; char flag;", &["s tail flag"]),
    ("struct s { int n; char d[0]; };", "[0];", "[0]; int more;", &["s tail more"]),
    (
        "struct t { char d[1]; }; struct s { int n; struct t t; };",
        "t t;",
        "t t; int x;",
        &["s tail x"],
    ),
    ("struct s { char c; int n; char d[1]; };", "c;", "c, in_hole;", &[]),
    ("struct s { int n; char d[2]; };", "[2];", "[2]; char flag;", &[]),
    (
        "struct s { long a, b; };",
        "long a",
        "_Alignas(16) long a; long b; }; struct t { long a",
        &["s realigned"],
    ),
    ("union s { char c[8]; };", "[8];", "[8]; long wide;", &["s realigned"]),
    ("struct s { int a; };", "a;", "a; long at_end;", &[]),
    ("struct s { int a; char b; } x;", "} x", "} __attribute__((packed)) x", &["s resized"]),
];

const POINT: &str = "struct s { double x; /**/ }; struct o { s in[2]; };";
const SHAPE: &str = "struct b { virtual void f(int) {} virtual void f(long) {} virtual int g() const { return 0; } long id; }; \
                     struct s : b { /**/ virtual void h() {} } it;";
const WIDGET: &str = "struct s { s() {} char c; long a; int id; } it;";
const METHOD: &str =
    "namespace n { struct s { long a; }; struct o { s get(); }; s o::get() { return {}; } }";
const LAMBDAS: &str = "template <class F> struct held { F f; }; template <class F> void hold(F f) { held<F> it{f}; } \
    /**/ void run(int a, long b) { hold([a] {}); hold([b] {}); }";
const CPP: &[Case] = &[
    (METHOD, "long a", "long a, b", &["n::s passing b"]),
    (POINT, "/**/", "s(const s &, int = 0) {}", &["o passing", "s passing"]),
    (POINT, "/**/", "s(const s &, int) {} s(const s &) = default;", &[]),
    (
        "struct s { virtual void f() & {} virtual void f() && {} } it;",
        "& {} virtual void f() &&",
        "&& {} virtual void f() &",
        &["s vtable f &", "s vtable f &&"],
    ),
    ("struct s { virtual ~s() {} long id; } it;", "id;", "id, shown;", &["s tail shown"]),
    ("struct s { void f(); } it;", "f();", "f(); char shown;", &["s tail shown"]),
    ("struct s { void f(); } it;", "f();", "f(), g(); static int count;", &[]),
    (POINT, "/**/", "~s() {}", &["o passing", "s passing"]),
    (POINT, "/**/", "s(const s &) {}", &["o passing", "s passing"]),
    (POINT, "/**/", "s(const s &) = delete;", &["o passing", "s passing"]),
    (POINT, "/**/", "~s() = default; s(const s &) = default; s(int) {} s() = default;", &[]),
    (POINT, "/**/", "s(const s &) = delete; s(s &&) = default;", &[]),
    (
        SHAPE,
        "f(int) {} virtual void f(long)",
        "f(long) {} virtual void f(int)",
        &["b vtable f", "b vtable f"],
    ),
    (SHAPE, "g() const", "g()", &["b vtable g", "b vtable g const"]),
    (SHAPE, "h()", "h(int)", &["s vtable h"]),
    (SHAPE, "/**/", "virtual void early() {}", &["s vtable early", "s vtable h"]),
    (SHAPE, "h() {}", "h() {} virtual ~s() {}", &["s vtable"]),
    (SHAPE, "/**/", "void f(long) override {} void plain() {}", &[]),
    (WIDGET, "id;", "id, shown;", &["s tail shown"]),
    (WIDGET, "c;", "c, in_hole;", &[]),
    (WIDGET, "s() {}", "", &["s tail"]),
    ("struct s { long a; protected: int id; } it;", "protected:", "", &["s tail"]),
    ("struct s { s() {} long a; } it;", "s() {}", "", &[]),
    (
        "struct s { virtual void f(char *) {} virtual void f(const char *) {} } it;",
        "(char *) {} virtual void f(const char *)",
        "(const char *) {} virtual void f(char *)",
        &["s vtable f", "s vtable f"],
    ),
    ("struct s { virtual void f(char *) {} } it;", "char", "const char", &[]),
    (LAMBDAS, "/**/", "\n\n", &[]),
    ("struct s { long a; int id; } it;", "id;", "id, shown;", &[]),
];

#[test]
fn breaks_in_c() {
    assert_cases("cc", C);
}

#[test]
fn breaks_in_cpp() {
    assert_cases("c++ -xc++", CPP);
}

#[test]
#[ignore = "needs gcc and clang"]
fn breaks_that_one_compiler_records() {
    let order = "__attribute__((scalar_storage_order(\"big-endian\"))) s";
    assert_cases(
        "gcc",
        &[(
            "struct  s { int a; short b[2]; };",
            " s ",
            &format!("{order} "),
            &["s convention a", "s convention b"],
        )],
    );
    let calls = "struct s { int (*call)(int); }; typedef int (*hook)(int);";
    assert_cases(
        "clang-19",
        &[
            (calls, "(*call", "(__attribute__((ms_abi)) *call", &["s convention call"]),
            (calls, "(*hook", "(__attribute__((ms_abi)) *hook", &["hook convention"]),
        ],
    );
    assert_cases("clang++-19 -xc++ -fstandalone-debug", CPP);
}

#[test]
#[ignore = "needs clang"]
fn breaks_in_c_with_clang() {
    assert_cases("clang-19", C);
}

#[test]
#[ignore = "needs clang"]
fn a_standard_class_may_be_described_in_one_build_only() {
    let folder = Folder::new();
    folder.write(
        "k.cpp",
        "#include <string>\nstruct K { std::string text; }; long f(K k) { return sizeof k; }",
    );
    folder.tool("clang++-19", &["-g", "-c", "k.cpp", "-o", "old.o"]);
    folder.tool("clang++-19", &["-g", "-c", "k.cpp", "-o", "new.o", "-fstandalone-debug"]);
    assert!(!folder.run("snapshot old.o K -o -").stdout.contains("_M_string_length"));
    assert_eq!(breaks(&folder, "new.o --baseline old.o --abi"), [""; 0]);
}

/// The client is the oracle: it prints something else with the new library, or crashes.
#[test]
fn what_breaks_a_real_client_fails_the_gate() {
    let folder = Folder::new();
    for (case, expected) in [
        ("abi-align.cpp", &["Quad realigned"][..]),
        ("abi-tail.cpp", &["Widget tail shown"]),
        ("abi-trivial.cpp", &["Point passing"]),
    ] {
        let script = format!(
            "c++ -g -O1 -c {case} -o client.o
             c++ -g -O1 -c -DLIB {case} -o old.o; c++ client.o old.o -o old
             c++ -g -O1 -c -DLIB -DNEW {case} -o new.o; c++ client.o new.o -o new
             ulimit -c 0; ./old > expected; ! ./new | cmp -s - expected || ! [ $(uname -m) = x86_64 ]"
        );
        folder.tool("sh", &["-ec", &script]);
        assert_eq!(breaks(&folder, "new.o --baseline old.o --abi"), expected);
        assert_eq!(folder.run("diff old.o new.o --exit-code").code, 1);
    }
}

#[test]
fn a_change_in_one_unit_of_several_is_found() {
    let folder = Folder::new();
    let source = "struct s { int a, b; }; enum e { A, B };";
    folder.compile("same.o", source, &[]);
    folder.compile(
        "changed.o",
        &source.replace("int a", "int first, a").replace("A,", "A, N,"),
        &[],
    );
    folder.compile("unrelated.o", "struct s { char *text; int a, length, hash; };", &[]);
    folder.tool("ar", &["rc", "new.a", "same.o", "changed.o"]);
    folder.tool("ar", &["rc", "more.a", "same.o", "unrelated.o"]);
    assert_eq!(breaks(&folder, "new.a --baseline same.o --abi"), ["e renumbered B", "s moved a"]);
    assert_eq!(column(&folder.json("diff same.o new.a")["changed"], "name"), ["s"]);
    assert!(breaks(&folder, "more.a --baseline same.o --abi").is_empty());
}

#[test]
fn a_diff_names_an_unnamed_struct_by_its_member() {
    let folder = Folder::new();
    folder.write("old.h", ARRAY);
    folder.write("new.h", ARRAY.replace("x, y", "y, x"));
    let changed = &folder.json("diff old.h new.h")["changed"];
    assert_eq!(column(changed, "name"), ["s.p"]);
    assert_eq!(column(&changed[0]["members"], "change"), ["moved", "moved"]);
}

#[test]
fn what_cannot_be_compared_does_not_pass() {
    let folder = Folder::new();
    let old = "struct p { int a; }; typedef struct p P; struct s { void (*f)(P); int n; };";
    folder.write("old.h", old);
    folder.run("snapshot old.h s -o base").text();
    assert!(breaks(&folder, "old.h --baseline base --abi").is_empty());
    folder.write("new.h", old.replace("int a", "float a"));
    assert_eq!(breaks(&folder, "new.h --baseline base --abi"), ["p retyped a", "s retyped f"]);

    folder.write("opaque.h", old.replace(" { int a; }", ""));
    folder.run("check old.h --baseline opaque.h --abi").fails_with("s could not be compared");
    folder.write("layout.toml", "[types.s]\nabi_exempt = 'f'");
    assert!(breaks(&folder, "old.h --baseline opaque.h --abi").is_empty());
}

/// No unit has the virtual table of `Held`, so compilers only declare it.
#[test]
fn a_class_that_is_only_declared_does_not_pass() {
    let folder = Folder::new();
    let build = |name: &str, source: &str| {
        folder.write("source.cpp", source);
        folder.tool("c++", &["-g", "-c", "source.cpp", "-o", name]);
    };
    for user in ["struct K { Held held[2]; };", "struct K : Held { ~K(); }; K::~K() {}"] {
        let old = format!(
            "struct Held {{ virtual ~Held(); int x, y; }}; {user} K *k; int size = sizeof *k;"
        );
        build("old.o", &old);
        build("copy.o", &old);
        build("new.o", &format!("{} int more;", old.replace("x, y", "y, x")));
        folder.run("snapshot old.o -o old.snapshot").text();
        folder.run("snapshot new.o -o new.snapshot").text();
        for inputs in ["new.o --baseline old.o", "new.snapshot --baseline old.snapshot"] {
            folder.run(&format!("check {inputs} --abi")).fails_with("Held could not be compared");
        }
        assert!(breaks(&folder, "copy.o --baseline old.o --abi").is_empty());
        folder.write("lift.toml", "[types.'*']\nabi_exempt = 'Held'");
        assert!(breaks(&folder, "new.o --baseline old.o --budget lift.toml").is_empty());
    }

    let standard = "#include <fstream>\n#include <stdexcept>\n\
                    struct K : std::runtime_error { std::string text; std::ofstream out; ~K(); }; K::~K() {}";
    build("old.o", standard);
    build("new.o", &format!("{standard} int more;"));
    assert_eq!(
        folder.json("check new.o --baseline old.o --abi")["warnings"],
        serde_json::json!([])
    );

    build(
        "old.o",
        "struct V { virtual int f() = 0; }; struct K { V *v; }; int call(K &k) { return k.v->f(); }",
    );
    folder.run("snapshot old.o -o base").text();
    let warnings = folder.json("check old.o --baseline base --abi")["warnings"].to_string();
    assert!(warnings.contains("only declares V,"), "{warnings}");
}

#[test]
fn the_templates_that_a_library_uses_do_not_forbid_growth() {
    let folder = Folder::new();
    let old = "#include <algorithm>\nstruct s { long a; }; std::pair<long, s> pair; \
               bool operator<(const s &, const s &); void order(s *all) { std::sort(all, all + 9); }";
    folder.compile("old.o", old, &["-xc++"]);
    folder.compile("new.o", &old.replace("long a;", "long a, b;"), &["-xc++"]);
    assert_eq!(breaks(&folder, "new.o --baseline old.o --abi"), [""; 0]);
}

#[test]
fn a_budget_can_exempt_one_member_or_enumerator() {
    let folder = Folder::new();
    let old = "enum kind { A, B, KIND_COUNT }; struct s { int a, reserved, z; };";
    folder.write("old.h", old);
    folder.write(
        "layout.toml",
        "abi = true\n[types.'*']\nabi_exempt = ['*_COUNT']\n[types.s]\nabi_exempt = 'reserved'",
    );
    for (from, to, expected) in [
        ("B,", "B, C,", &[][..]),
        ("A,", "A, C,", &["kind renumbered B"]),
        ("reserved", "used", &[]),
        ("reserved", "reserved[2]", &["s moved z"]),
        ("a,", "first, a,", &["s moved a"]),
    ] {
        folder.write("new.h", old.replace(from, to));
        assert_eq!(breaks(&folder, "new.h --baseline old.h"), expected, "{to}");
    }
    folder.write("layout.toml", "[types.kind]\nabi_exempt = 'KIND_CONT'");
    folder.run("check new.h --baseline old.h").fails_with("line 2: `kind` has no member");
}

#[test]
fn each_format_is_compared_as_far_as_it_records() {
    let folder = Folder::new();
    let text = folder.read("conventions.v3.snapshot");
    assert_eq!(folder.run("snapshot conventions.v3.snapshot -o -").text(), text);
    let changed = text
        .replace(r#","passed_by_reference":true"#, "")
        .replace(r#""slot":2"#, r#""slot":9"#)
        .replace("ms_abi", "regcall")
        .replace(r#""name":"y","type":"int""#, r#""name":"z","type":"int""#);
    folder.write("v3", &changed);
    assert_eq!(
        breaks(&folder, "conventions.v3.snapshot --baseline v3 --abi"),
        [
            "Point passing",
            "Shape convention call",
            "Shape passing",
            "Shape removed z",
            "Shape vtable area const"
        ]
    );

    folder.compile("new.o", &folder.read("forms.cpp"), &["-xc++"]);
    folder.write("layout.toml", "[types.Bird]\nabi = true");
    let report = folder.json("check new.o --baseline forms.v2.snapshot");
    assert!(report["warnings"][0].as_str().unwrap().contains("does not record virtual methods"));
    assert_eq!(folder.json("diff forms.v2.snapshot new.o Bird")["conventions_compared"], false);
}
