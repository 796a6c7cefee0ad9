use std::process::Command;

use super::{Project, applied};

#[test]
fn members_move_with_their_comments_macros_and_defines() {
    let source = "#include <stdbool.h>
#define __rcu
#define GUARDED_BY(lock)
typedef struct
{
\tint\t\t\ttype;\t\t/* cast to */
\tvoid __rcu *first;

\t/* the state of the scan */
\tbool\t\tis_done;\t/* set at the end,
\t\t\t\t\t\t\t * and never cleared */
\tlong\t\tposition;\t// in rows
\t/* What it is doing. */
\tchar\t\tflags GUARDED_BY(type);
#define BUSY 1
#define FIELDNO_SCAN_HOOK 5
\tint\t\t\t(*hook) (int flags);

\t/* A paragraph to itself. */
\tshort\t\tretries;
} scan;
";
    let (text, warnings) = Project::new("scan.c", source).patch("scan", "scan", 32);
    assert!(warnings.contains("renumbered") && warnings.lines().count() == 1, "{warnings}");
    insta::assert_snapshot!(text);
}

#[test]
fn a_declaration_is_split_only_when_it_has_to_be() {
    let patched = |source, size| Project::new("s.c", source).patch("s", "s", size).0;
    assert_eq!(
        patched("struct s {\n  char a, b;\n  long c, d;\n  char e, f;\n};\n", 24),
        "struct s {\n  char a, b;\n  char e, f;\n  long c, d;\n};\n"
    );
    assert_eq!(
        patched("struct s {\n  char a, *b, c; /* all */\n};\n", 16),
        "struct s {\n  char a, c, *b; /* all */\n};\n"
    );
    assert_eq!(
        patched("struct s {\n  char a, /* A */\n    *b, /* B */\n    c; /* C */\n};\n", 16),
        "struct s {\n  char a; /* A */\n  char c; /* C */\n  char *b; /* B */\n};\n"
    );
    assert_eq!(
        patched("struct s { char a; long b; char c; };\n", 16),
        "struct s { char a; char c; long b; };\n"
    );
}

#[test]
fn line_ends_and_bytes_that_are_not_utf8_stay() {
    let source = b"struct s {\r\n char a;\r\n long b;\r\n char c; // caf\xe9\r\n};\r\n";
    let project = Project::new("s.c", source);
    let mut command = Command::new(env!("CARGO_BIN_EXE_layout"));
    command.current_dir(project.folder.path("")).args(["plan", "built.o", "s", "--emit", "patch"]);
    let expected = b"struct s {\r\n char a;\r\n char c; // caf\xe9\r\n long b;\r\n};\r\n";
    assert_eq!(applied(source, &command.output().unwrap().stdout), expected);
}

#[test]
fn every_kind_of_edit_is_written() {
    let source = std::fs::read(crate::support::cases().join("entry.h")).unwrap();
    let project = Project::new("entry.c", source);
    let stages = project.folder.json("plan built.o entry.v1.plan.toml --order declared");
    let size = stages["steps"].as_array().unwrap().last().unwrap()["size"].as_u64().unwrap();
    insta::assert_snapshot!(project.patch("entry.v1.plan.toml --order declared", "entry", size).0);
}

#[test]
fn a_new_type_keeps_attributes_and_constants_and_needs_no_header() {
    let source = "struct s {\n  long a __attribute__((unused)), b; /* counts */\n  enum { X, Y } kind;\n};\nint y = Y;\n";
    let (text, _) = Project::new("s.c", source).patch(
        "s --retype a=uint16_t --retype kind=char --order declared",
        "s",
        24,
    );
    assert_eq!(
        text,
        "enum { X, Y };\n\nstruct s {\n  unsigned short a __attribute__((unused)); /* counts */\n  long b;\n  char kind;\n};\nint y = Y;\n"
    );
}

#[test]
fn nothing_passes_what_it_needs_or_an_if_where_another_order_will_do() {
    let source =
        "struct s {\n  char a;\n  long b;\n  enum { N = 2 } e;\n  long c;\n  char d[N];\n};\n";
    Project::new("s.c", source).patch("s", "s", 24);
    let source = "struct s {\n  char a;\n  long b;\n  int c;\n#ifdef X\n  int x;\n#else\n  long x;\n#endif\n};\n";
    let (text, _) = Project::new("s.c", source).patch("s", "s", 24);
    assert!(text.ends_with("#ifdef X\n  int x;\n#else\n  long x;\n#endif\n};\n"));
}

#[test]
fn the_members_of_a_struct_group_move_within_it() {
    let source =
        "#define group(NAME, ...) union { struct { __VA_ARGS__ }; struct { __VA_ARGS__ } NAME; }
struct s {
\tlong id;
\tgroup(header,
\t\tchar a;
\t\tlong b;
\t\tchar c; /* last */
\t);
};
";
    let (text, _) = Project::new("s.c", source).patch("s", "s", 24);
    assert!(text.ends_with("\t\tchar a;\n\t\tchar c; /* last */\n\t\tlong b;\n\t);\n};\n"));
}

#[test]
fn pins_and_markers_hold_unless_intent_is_ignored() {
    let source = "struct s {\n  long a;\n  char b;\n  char start[0];\n  long d;\n  char end[0];\n  char e;\n};\n";
    Project::new("s.c", source).patch("s", "s", 32);
    Project::new("s.c", source).patch("s --ignore-intent", "s", 24);
    let source = "struct s {\n  char a;\n  long b;\n  char c;\n};\n";
    assert_eq!(Project::new("s.c", source).ask("s --pin b").text(), "");
}

#[test]
fn a_copy_of_the_tree_is_patched_even_if_lines_were_added_above() {
    let source = "struct s {\n  char a;\n  long b;\n  char c;\n};\n";
    let project = Project::new("s.c", source);
    std::fs::create_dir_all(project.folder.path("copy/a dir")).unwrap();
    project.folder.write("copy/a dir/s.c", format!("/* new */\n\n{source}"));
    let diff = project.ask("s --source-root copy").text();
    assert!(diff.starts_with("--- a/a dir/s.c\t\n+++ b/a dir/s.c\t\n@@ -2,6 +2,6 @@\n"), "{diff}");
}
