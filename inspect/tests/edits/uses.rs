//! `layout uses`, on small projects whose every use is known.

use serde_json::{Value, json};

use crate::support::{Folder, cases, corpus};

const HEADER: &str = "#include <stddef.h>
struct row { int id; };
typedef struct table {
    struct row *index, *other;
    char name[8];
    unsigned flags : 3;
    struct { int low, high; } range;
} table;
struct unrelated { struct row *index; };
#define HAS_INDEX(t) ((t)->index != NULL)
#define Assert(condition) ((void)0)
#define CALL(a, b) take(a, b)
void take(const void *, int);
";

/// Each line that uses a member says so in a comment: the member, the kind, and `?` if left out.
const SOURCE: &str = "#include \"table.h\"
table made = { .flags = 1 }; // flags write
int f(table *t, struct unrelated *u, int index) {
    if (t->index) take(0, 0); // index test
    if (u->index) take(0, index);
    if (NULL == t->index) return 0; // index test
    if (t->index == u->index) return 0; // index read
    while (index && !(t->index)) index--; // index test
    index = HAS_INDEX(t); // index test
    t->index->id = 1; // index read
    t[0].index = 0; // index write
    take(&t->index, 0); // index address
    take(t->other, offsetof(table, index)); // index address
    CALL(t->other,
         t->index->id); // index read
    Assert(t->index == NULL); // index test ?
    Assert(HAS_INDEX(t)); // index test ?
#ifdef NEVER
    t->index = 0; // index write ?
#endif
    /* t->index */ take(\"t->index\", 0);
    take(t->name, 0); // name address
    t->name[0] = 0; // name write
    if (t->name[1] != '\\0') return 1; // name test
    t->flags |= 2; // flags write
    if (index & t->flags) return 1; // flags read
    t->range.low++; // range.low write
    if ((u->index = t->index) != NULL) return 1; // index test
    take(0, index = t->flags); // flags read
    index = (_Bool) t->index; // index test
    __asm__(\"\" : \"=r\"(t->index)); // index write
    __asm__(\"\" : : \"r\"(t->index)); // index read
    return t->flags ? t->range.high : 0; // flags test
}
";

const CPP_SOURCE: &str = "struct Base { long count = 0; };
class Cache : public Base {
public:
    Cache(int *slot) : other(0),
        slot(slot) {} // slot write
    bool has() const { return slot != nullptr; } // slot test
    template <class T> long of(T &t) { return t.count; } // count read
    Cache() : other(0), slot{nullptr} {} // slot write
    bool lacks() const { return not slot; } // slot test
    bool cast() const { return static_cast<bool>(slot); } // slot test
    bool made() const { return bool(slot); } // slot test
    void *raw() const { return static_cast<void *>(slot); } // slot read
    bool null() const { return !static_cast<void *>(slot); } // slot test
    int get() const { if (int *p = slot) return *p; return 0; } // slot test
    int other, *slot;
};
struct Other { int *slot; };
long f(Cache &cache, Other other) {
    auto member = &Cache::slot; // slot address
    cache.count += *other.slot; // count write
    return cache.of(cache);
}
";

fn project(compiler: &str, files: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    folder.write("table.h", HEADER);
    let command = |(name, text): &(&str, &str)| {
        folder.write(name, text);
        json!({"directory": ".", "file": name, "command": format!("{compiler} -w -Werror -c {name}")})
    };
    folder.write("compile_commands.json", Value::from_iter(files.iter().map(command)).to_string());
    folder.tool("cc", &["-g", "-w", "-c", files[0].0, "-o", "built.o"]);
    folder
}

fn found(report: &Value) -> Vec<String> {
    let line = |each: &Value| {
        let [member, kind] = ["member", "kind"].map(|key| each[key].as_str().unwrap());
        format!(
            "{}: {member} {kind}{}",
            each["line"],
            if each["compiled"] == true { "" } else { " ?" }
        )
    };
    report["uses"].as_array().unwrap().iter().map(line).collect()
}

fn expected(source: &str) -> Vec<String> {
    let notes = (1..)
        .zip(source.lines())
        .filter_map(|(number, line)| Some((number, line.split_once("// ")?.1)));
    notes.map(|(number, note)| format!("{number}: {note}")).collect()
}

fn every_use_is_found_by(compiler: &str) {
    let folder = project(compiler, &[("a.c", SOURCE), ("b.c", "struct { int index; } b;")]);
    let report = folder.json("uses built.o table index name flags range.low --compile-commands .");
    assert_eq!((found(&report), &report["incomplete"]), (expected(SOURCE), &json!(false)));
    let folder = project(compiler, &[("a.cpp", CPP_SOURCE)]);
    let report = folder.json("uses built.o Cache slot count --compile-commands .");
    assert_eq!(found(&report), expected(CPP_SOURCE));
    uses_that_get_no_warning_are_found_by(compiler);
}

/// Each line of these files that uses the member ends in `//USE`.
fn uses_that_get_no_warning_are_found_by(compiler: &str) {
    let namesakes = "struct other { int hot; } o = { .hot = 1 };
__attribute__((deprecated)) int n(struct other *p, int hot) { return p->hot + hot; }
size_t m = offsetof(struct other, hot);\n";
    let (folder, mut expected) = (Folder::new(), Vec::new());
    for name in ["a.c", "b.cpp", "h.h", "sys.h"] {
        let text = std::fs::read_to_string(cases().join("../uses").join(name)).unwrap();
        let marked = (1..).zip(text.lines()).filter(|(_, line)| line.ends_with("//USE"));
        expected.extend(marked.map(|(number, _)| (name.to_owned(), number)));
        folder.write(name, text + if name.ends_with(".h") { "" } else { namesakes });
    }
    let command = |(name, flags)| json!({"directory": ".", "file": name, "command": format!("{compiler} {flags} -c {name}")});
    let commands = [("a.c", ""), ("b.cpp", "-std=c++20")].map(command);
    folder.write("compile_commands.json", Value::from_iter(commands).to_string());
    folder.tool("cc", &["-g", "-w", "-c", "a.c"]);
    let report = folder.json("uses a.o rec hot");
    let place = |each: &Value| {
        let name = each["file"].as_str().unwrap().rsplit('/').next().unwrap();
        (name.to_owned(), each["line"].as_u64().unwrap())
    };
    let mut found: Vec<_> = report["uses"].as_array().unwrap().iter().map(place).collect();
    found.dedup();
    assert_eq!((expected.len(), &report["incomplete"]), (32, &json!(false)));
    assert_eq!(found, expected);
}

#[test]
fn whole_objects_and_the_macros_of_the_header_are_listed_apart() {
    let source = "#include <string.h>
#include \"table.h\"
#define CLEAR(p, n) do { size_t length = (n); memset(p, 0, length); } while (0)
typedef table *handle;
struct holder { table inner; table *link; };
void f(handle a, table *b, struct holder *h, struct row *r, table all[4]) {
    memcpy(a, b, sizeof(table)); // copy
    memset(a, 0, sizeof *a); // clear
    CLEAR(a, sizeof(table)); // clear
    *a = *b; // copy
    table own = all[1]; // copy
    h->inner = own; // copy
    all[2] = (table){0}; // clear
    a = b, h->link = a, *r = r[1];
    memset(r, 0, sizeof *r), memset(all, 0, sizeof a);
    table fresh = { .flags = 1 }, *pointer = a;
}
typedef struct { struct holder all[2]; } shelf;
struct linked { table *link; };
void g(struct holder *h, shelf *s, struct linked *l, int count) {
    memset(h, 0, sizeof *h); // clear
    s[0] = s[1]; // copy
    l[0] = l[1];
    size_t size = count * sizeof(table);
    memset(h, 0, size); // clear
    memset((char *) l + size, 0, 1);
}
";
    let report = project("cc", &[("a.c", source)]).json("uses built.o table index");
    let lines = |key: &str| -> Vec<String> {
        let line = |each: &Value| format!("{}: {}", each["line"], each["kind"].as_str().unwrap());
        report[key].as_array().unwrap().iter().map(line).collect()
    };
    assert_eq!((lines("whole"), lines("macros")), (expected(source), vec!["10: test".to_owned()]));
}

#[test]
fn every_use_is_found_and_no_namesake() {
    every_use_is_found_by("cc");
}

#[test]
#[ignore = "needs clang"]
fn clang_finds_the_same() {
    every_use_is_found_by("clang-19");
    hidden_uses_are_found_by("clang-19");
}

#[test]
fn a_plan_puts_the_tests_and_writes_of_shared_members_first() {
    let folder = project("cc", &[("a.c", SOURCE)]);
    let plan =
        "type = 'table'\n[[step]]\nremove = ['flags']\nunion.a = ['index']\nunion.b = ['other']";
    folder.write("plan.toml", plan);
    insta::assert_snapshot!(folder.run("uses built.o plan.toml").text());
}

#[test]
fn a_file_that_does_not_compile_makes_the_result_incomplete() {
    for broken in [
        "#include \"missing.h\"",
        "int f( {",
        "#include \"table.h\"\nint g(table *t) { t->index + ; }",
    ] {
        let folder = project("cc", &[("a.c", SOURCE), ("broken.c", broken)]);
        let report = folder.json("uses built.o table index");
        assert_eq!(report["incomplete"], true);
        assert!(report["warnings"][0].as_str().unwrap().contains("broken.c:"));
        assert!(found(&report).contains(&"4: index test".to_owned()));
    }
}

#[test]
fn a_wrong_member_or_project_is_an_error() {
    let folder = project("cc", &[("a.c", SOURCE)]);
    folder.run("uses built.o table indx").fails_with("Did you mean `index`?");
    folder.run("uses built.o table").fails_with("name the members");
    folder.write("a.c", "int index;");
    folder.run("uses built.o table index").fails_with("declares table.index");
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_has_the_three_tests_of_rd_index_in_predicate_c() {
    let [binary, source] = ["pg18/bin/postgres", "pg18-src"].map(corpus);
    let report = Folder::new()
        .json(&format!("uses '{binary}' RelationData rd_index --compile-commands '{source}'"));
    let uses = report["uses"].as_array().unwrap().iter();
    let tests = uses.filter(|each| {
        each["kind"] == "test" && each["file"].as_str().unwrap().ends_with("/predicate.c")
    });
    let compiled: Vec<&Value> = tests.map(|each| &each["compiled"]).collect();
    assert_eq!(compiled, [true, true, false]);
}

fn hidden_uses_are_found_by(compiler: &str) {
    let source = "#include \"table.h\"
#include <system.h>
#define FLAGS flags
template <class T, row *T::*M = &T::index> int pick(T &, int) { return 1; } // index address
template <class T> int pick(T &, long) { return 2; }
template <row *unrelated::*M = &unrelated::index> int namesake();
int f(table &t) {
    row *const &bound = t.index; // index address
#if 0
    t.FLAGS = 1; // flags write ?
#endif
    return pick(t, 0);
}
";
    let system = "static table made = { .index = 0 };
static inline size_t offset(void) { return offsetof(table, index); }
__attribute__((deprecated)) static inline int old(table *t) { return t->flags; }
static struct unrelated other = { .index = 0 };
";
    let in_c = "#include \"table.h\"\n#include <system.h>\ntable t;\n";
    for (name, text) in [("a.c", in_c), ("a.cpp", source)] {
        let folder = project(compiler, &[("first.c", "#include \"table.h\"\ntable t;")]);
        std::fs::create_dir(folder.path("system")).unwrap();
        folder.write("system/system.h", system);
        folder.write(name, text);
        let command = format!("{compiler} -isystem system -c {name}");
        let commands = json!([{"directory": ".", "file": name, "command": command}]);
        folder.write("compile_commands.json", commands.to_string());
        let in_system = ["1: index write", "2: index address", "3: flags read"].map(String::from);
        let report = folder.json("uses built.o table index flags");
        assert_eq!(found(&report), [expected(text), in_system.to_vec()].concat());
    }
}

#[test]
fn system_headers_default_arguments_and_other_spellings_hide_no_use() {
    hidden_uses_are_found_by("cc");
}

#[test]
fn a_member_that_is_cleared_is_written() {
    let source = "#include <string.h>\n#include \"table.h\"
void f(table *t, char *to) {
    memset(&t->index, 0, 8);
    memcpy(to, &t->index, 8);
}";
    let report = project("cc", &[("a.c", source)]).json("uses built.o table index");
    assert_eq!(found(&report), ["4: index write", "4: index address", "5: index address"]);
}

#[test]
fn a_write_through_a_reference_is_a_write() {
    let source = "#include <iostream>\n#include <tuple>\n#include <vector>
struct S { long n, k; } s;
void put(int, long &to), take(const long &, long);
long f(std::vector<long> &all, bool b) {
    put(0, s.n); // n write
    std::swap(s.k, s.n); // n write
    std::tie(s.k, s.n) = std::make_tuple(1, 2); // n write
    std::cin >> s.k >> s.n; // n write
    (b ? s.n : s.k) = 2; // n write
    put(s.n, s.k); // n read
    take(s.n, s.n); // n read
    all.emplace_back(s.n); // n read
    std::cout << std::max(s.n, s.k); // n read
    return s.k >> s.n; // n read
}";
    let report = project("c++", &[("a.cpp", source)]).json("uses built.o S n");
    assert_eq!(found(&report), expected(source));
}
