use super::Project;

#[test]
fn access_is_kept_and_constructors_are_rewritten() {
    let source = "namespace store {
template <class A, class B> struct pair { A a; B b; };
class Entry {
public:
  Entry(char kind) : kind(kind), range{}, dirty_(false) {}
  Entry();
  int size() const { return range.a < 3; }
  char kind;
  pair<long, long> range;

private:
  static const int limit = 3;
  /// Whether it needs writing.
  bool dirty_ = true;
};
Entry::Entry() : kind(0), dirty_(false) {}
}
";
    let (text, warnings) = Project::new("entry.cpp", source).patch("Entry", "Entry", 24);
    assert_eq!(warnings, "");
    insta::assert_snapshot!(text);
}

#[test]
fn a_member_stays_after_what_its_type_or_value_needs() {
    let position = |text: &str, part| text.find(part).unwrap();
    for (members, earlier, later) in [
        ("  long b;\n  using byte = char;\n  byte c;", "using", "byte c"),
        ("  long b = 1;\n  char get() { return b; }\n  char c = get();", "long b", "char c"),
        ("  long b = 1;\n  char c = b;", "long b", "char c"),
        ("  long b;\n  char c;\n  S() : b(1), c(b) {}", "long b", "char c"),
    ] {
        let source = format!("struct S {{\n  char a;\n{members}\n}};\nS s;\n");
        let project = Project::new("s.cpp", source);
        let (text, _) = project.patch("S", "S", 16);
        assert!(position(&text, earlier) < position(&text, later));
        project.folder.write("s.cpp", format!("struct S {{\n  int type;\n{members}\n}};\nS s;\n"));
        project.build();
        project.ask("S").fails_with("has to stay after line");
    }
}

#[test]
fn what_an_anonymous_union_cannot_hold_is_refused() {
    let project = Project::new(
        "s.cpp",
        "struct S {\n  long a, b;\n  long c = 1;\nprivate:\n  long d;\n} s;\n",
    );
    project.ask("S --union x=a --union y=c").fails_with("s.cpp:3: `c` has an initialiser");
    project.ask("S --union x=a --union y=d").fails_with("s.cpp:5: `d` has another access");
    project.patch("S --union x=a --union y=b", "S", 24);
}
