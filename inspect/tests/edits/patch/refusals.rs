use super::Project;

const PLAIN: &str = "struct s {\n  char a;\n  long b;\n  char c[3];\n  int d:3;\n};\n";

#[test]
fn what_cannot_be_done_safely_is_refused_by_line() {
    let cases = [
        (
            "  char a;\n  FIELD(long, b);\n  char c;",
            "s",
            "s.c:4: to take s to 16 bytes",
            "macro FIELD",
        ),
        ("  char a;\n  FIELD(long, b);", "s --remove b", "s.c:4: the plan changes", "macro FIELD"),
        (
            "  char kind;\n  long b;\n#ifdef X\n  int x;\n#endif\n  char c;",
            "s",
            "s.c:5:",
            "across this #ifdef",
        ),
        (
            "  long a;\n#if 1\n  long b;\n#endif",
            "s --union x=a --union y=b",
            "s.c:4:",
            "across this #if",
        ),
        ("  char a;\n  int :3;\n  long b;\n  char c;", "s", "s.c:4:", "unnamed bitfield"),
        ("  char a;\n  int x:3, :2, y:3;\n  long b;\n  char c;", "s", "s.c:4:", "unnamed bitfield"),
        ("  char a;\n  int :2, y:3;\n  long b;\n  char c;", "s", "s.c:4:", "unnamed bitfield"),
        ("  char a;\n  enum { X } b, c;", "s --remove c", "s.c:4:", "cannot be taken apart"),
    ];
    for (members, words, place, cause) in cases {
        let source = format!("#define FIELD(type, name) type name\nstruct s {{\n{members}\n}};\n");
        let run = Project::new("s.c", source).ask(words);
        assert!(run.stderr.contains(place), "{}", run.stderr);
        run.fails_with(cause);
    }
}

#[test]
fn a_source_that_has_changed_is_refused() {
    let project = Project::new("s.c", PLAIN);
    let changes = [
        ("char a", "short a", 2),
        ("char a", "char *a", 2),
        ("char a", "char z", 2),
        ("char a", "char a, z", 2),
        ("char a", "my_type a", 2),
        ("char a", "_Alignas(16) char a", 2),
        ("  long b;\n", "", 3),
        ("  long b;\n", "  long b;\n  int z;\n", 4),
        ("[3]", "[9]", 4),
        (":3", ":9", 5),
        ("  int d:3;\n", "", 5),
        ("struct", "union", 1),
    ];
    for (old, new, line) in changes {
        project.folder.write("s.c", PLAIN.replace(old, new));
        project
            .ask("s")
            .fails_with(&format!("s.c:{line}: the source no longer matches the binary"));
    }
    std::fs::remove_file(project.folder.path("s.c")).unwrap();
    project.ask("s").fails_with("--source-root");
}

#[test]
fn what_only_the_source_shows_is_heeded() {
    let packed = Project::new("s.c", "#pragma pack(1)\nstruct s { char a, b; };\n");
    packed.ask("s --retype b=long").fails_with("is packed");
    let shared = Project::new("s.c", "/* not uint16_t */\nstruct s { volatile long a; };\n");
    assert!(shared.patch("s --retype a=uint16_t", "s", 2).1.contains("drops a `volatile`"));

    let source = "#[repr(C)]\npub struct S<'a> {\n    a: u32,\n    b: u32,\n    c: &'a u8,\n}\npub fn keep(_: &S) {}\n";
    let project = Project::new("s.rs", source);
    project.ask("S --remove c").fails_with("no field would use `'a`");
    project.patch("S --remove b --add 'z: u8' --order declared", "S", 24);
}
