//! `layout pahole`, by itself and against the real one.

#[allow(dead_code, reason = "pahole has no JSON")]
#[path = "../common/run.rs"]
mod run;

use std::path::PathBuf;
use std::process::Command;

use run::Run;

const AGREED: &str = include_str!("agreed.c");

struct Object {
    folder: tempfile::TempDir,
}

impl Object {
    fn compile(file: &str, source: &str) -> Self {
        let object = Self { folder: tempfile::tempdir().unwrap() };
        std::fs::write(object.path(file), source).unwrap();
        let flags = ["-g", "-fno-eliminate-unused-debug-types", "-w", "-c", "-o", "types.o", file];
        Run::of(Command::new("cc").current_dir(object.path("")).args(flags)).text();
        object
    }

    fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    fn run(&self, program: &str, line: &str) -> Run {
        Run::of(Command::new(program).current_dir(self.path("")).args(line.split_whitespace()))
    }

    fn ours(&self, flags: &str) -> Run {
        self.run(env!("CARGO_BIN_EXE_layout"), &format!("pahole {flags} types.o"))
    }
}

#[test]
#[ignore = "needs pahole"]
fn the_text_is_that_of_pahole() {
    let object = Object::compile("types.c", AGREED);
    let forms = "-F dwarf;-E;--hex;-E --hex -a;--sort;-c 16;--sizes -j2;-s -j;-H 2;-a -y an;\
        -C ro,in;--class_name=anon_t;-C in_t;-C anon2_t;-R -C good;-i in;-i in_t;-f in;-f undefined;\
        -q;-q -E;-q -R -C good;-I;-I -q -C in;-B 1;-s --bit_holes=2;-S -C in;-F btf,dwarf -s";
    for flags in forms.split(';') {
        let theirs = object.run("pahole", &format!("-c 64 {flags} types.o")).text();
        assert!(!theirs.is_empty(), "{flags}");
        assert_eq!(object.ours(flags).text(), theirs, "{flags}");
    }
}

const ENUMS: &str = "enum color { RED, GREEN = 5, DARKEST = -3 }; typedef enum color color_t;
    enum __attribute__((packed)) small { ONE }; typedef enum { A, B } letter;
    typedef char *text; typedef int (*hook)(int, text); typedef int row[3]; typedef void task(int);";

#[test]
#[ignore = "needs pahole"]
fn enums_several_files_and_btf_are_as_in_pahole() {
    let object =
        Object::compile("types.c", &format!("{ENUMS} struct in {{ char a; long b; }} in;"));
    std::fs::write(
        object.path("more.c"),
        "struct in { char a; long b; } in; struct out { struct in in; } out;",
    )
    .unwrap();
    object.run("cc", "-g -c more.c").text();
    object.run("cp", "types.o base.o").text();
    object.run("pahole", "-J base.o").text();
    object.run("pahole", "--btf_base base.o --btf_encode_detached split.btf more.o").text();
    let lines = "-C color,small,letter,color_t,text,hook,row,task types.o;--hex -C color types.o;\
        types.o more.o;-s types.o more.o;-C out types.o more.o;-F btf -I -C in base.o;\
        --btf_base base.o -C out split.btf";
    for line in lines.split(';') {
        let theirs = object.run("pahole", &format!("-c 64 {line}")).text();
        assert!(!theirs.is_empty(), "{line}");
        assert_eq!(
            object.run(env!("CARGO_BIN_EXE_layout"), &format!("pahole {line}")).text(),
            theirs,
            "{line}"
        );
    }
    object.ours("-F btf").fails_with("has no BTF");
}

#[test]
fn known_names_are_printed_beside_an_unknown_one() {
    let run = Object::compile("types.c", ENUMS).ours("-C color_t,nope,small");
    assert_eq!(
        run.stdout,
        "typedef enum color color_t;\nenum small {\n\tONE = 0,\n} __attribute__((__packed__));\n"
    );
    assert!(run.code == 2 && run.stderr.contains("nope"), "{}", run.stderr);
}

/// pahole 1.24 takes both flags, but ignores the first and crashes on the second.
#[test]
fn containers_nest_and_each_step_is_shown() {
    let source = "struct a { char c; long long l; char d; long long m; short s; };
        struct b { struct a a; }; struct c { struct b one, two; }; struct d { struct a a; };";
    let object = Object::compile("types.c", source);
    assert_eq!(object.ours("--recursive -i a").text(), "b\n\t\tc\nd\n");
    let text = object.ours("-R --show_reorg_steps -C a").text();
    let comments: Vec<&str> = text.lines().filter(|line| line.starts_with("/*")).collect();
    let expected = [
        "/* Moving 'd' from after 'l' to after 'c' */",
        "/* Moving 's' from after 'm' to after 'd' */",
        "/* Final reorganized struct: */",
    ];
    assert_eq!(comments, expected);
    for abbreviated in ["--r -C a", "--re -C a", "--reo -C a"] {
        assert_eq!(object.ours(abbreviated).text(), object.ours("-R -C a").text());
    }
    assert!(text.ends_with(&object.ours("-R -C a").text()) && text.contains("size: 32,"), "{text}");
}

#[test]
fn a_name_cannot_end_a_comment_or_a_line() {
    let object = Object::compile("types.c", "typedef int QQQQQ; struct s { QQQQQ a; };");
    let mut bytes = std::fs::read(object.path("types.o")).unwrap();
    while let Some(at) = bytes.windows(5).position(|word| word == b"QQQQQ") {
        bytes[at..at + 5].copy_from_slice(b"a*/\nb");
    }
    std::fs::write(object.path("types.o"), bytes).unwrap();
    let text = object.ours("-E -C s").text();
    assert!(text.contains("/* typedef a*\\/\\nb */ int"), "{text}");
}

#[test]
fn each_form_keeps_its_text() {
    let object = Object::compile("types.c", AGREED);
    let forms = ["-C bits,hasal,u", "-E --hex -C cl,ro", "-R -C ro", "-s", "-P", "-i in", "-f in"];
    let shown = forms.map(|flags| format!("$ {flags}\n{}", object.ours(flags).text()));
    // gcc says `long int` and clang `long`, so only words and numbers are compared.
    let text = shown.concat().replace("long int", "long").replace("short int", "short");
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    insta::assert_snapshot!(lines.collect::<Vec<_>>().join("\n"));
}

#[test]
fn a_reorganized_struct_compiles_to_the_size_that_it_claims() {
    let source = "struct s { char a[60]; long long b[8]; char c; long long d[7]; char e[60]; };";
    let object = Object::compile("types.c", source);
    // pahole says 244, which is no multiple of the alignment.
    assert_eq!(object.ours("-P").text(), "s\t256\t248\t8\n");
    let text = object.ours("-R -C s").text();
    assert!(text.ends_with("};   /* saved 8 bytes! */\n"), "{text}");
    Object::compile("types.c", &format!("{text} _Static_assert(sizeof(struct s) == 248, \"\");"));
}

#[test]
fn what_pahole_gets_wrong_is_true_here() {
    let source =
        "struct s { char c; _Atomic int a; volatile int v[2]; const struct { int x; } k; };";
    let text = Object::compile("types.c", source).ours("").text();
    for part in ["_Atomic int", "/*     4     4 */", " v[2];", "} k;", "size: 20,"] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
    let source = "struct A { int a; }; struct V { virtual void f(); long v; }; void V::f() {}
        struct D : A, V { int d; } d; struct W : virtual A { long w; } w;";
    let object = Object::compile("types.cc", source);
    let text = object.ours("-C D").text();
    assert!(text.find("struct V").unwrap() < text.find("struct A").unwrap(), "{text}");
    assert!(!text.contains("hole") && text.contains("size: 24,"), "{text}");
    let text = object.ours("-C W").text();
    assert!(text.contains("/*     ?     ? */") && !text.contains("padding"), "{text}");
}

#[test]
fn a_snapshot_keeps_the_order_of_the_input() {
    let object = Object::compile("types.c", "struct z { int a; }; struct a { struct z z; } a;");
    let layout = |line| object.run(env!("CARGO_BIN_EXE_layout"), line).text();
    layout("snapshot types.o -o saved");
    assert_eq!(layout("pahole -s saved"), object.ours("-s").text());
    assert!(object.ours("--sort").text().starts_with("struct a {"));
}

#[test]
fn bad_requests_are_refused_by_name() {
    let object = Object::compile("types.c", AGREED);
    for flag in ["--compile", "-M", "--packed", "--btf_encode"] {
        let run = object.ours(flag);
        assert!(!run.stderr.contains("-- -"), "{}", run.stderr);
        run.fails_with(flag);
    }
    for flags in ["-C nope", "-i nope", "-f nope", "-F nope", "-jnope"] {
        object.ours(flags).fails_with("nope");
    }
    object.ours("-c 0").fails_with("cacheline_size");
}

#[test]
fn expansion_is_bounded() {
    let levels = (1..40).map(|n| format!("struct s{n} {{ struct s{} a, b; }};", n - 1));
    let source = format!("struct s0 {{ char c; }}; {}", levels.collect::<String>());
    Object::compile("types.c", &source).ours("-E -C s39").fails_with("leave out -E");
}

#[test]
fn control_characters_are_spelled_out() {
    let object = Object::compile("types.c", "struct QQQQ1 { int QQQQ2; struct QQQQ1 *p; };");
    let mut bytes = std::fs::read(object.path("types.o")).unwrap();
    while let Some(at) = bytes.windows(4).position(|word| word == b"QQQQ") {
        bytes[at] = 0x1b;
    }
    std::fs::write(object.path("types.o"), bytes).unwrap();
    for flags in ["", "-E", "-s"] {
        let text = object.ours(flags).text();
        assert!(text.contains("\\u{1b}QQQ1") && !text.contains('\x1b'), "{text}");
    }
}
