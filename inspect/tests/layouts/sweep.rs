//! Random structs and classes on many targets. Whatever is not called an estimate must be what the
//! compiler gives, and most advice must not be one. `--nocapture` shows the share for each target.

use std::fmt::Write;

use fastrand::Rng;
use slabfit_inspect::Reader;
use slabfit_layout::{Record, Role};

use crate::support::Scratch;

const CLANG_TARGETS: [&str; 37] = [
    "x86_64-linux-gnu",
    "x86_64-linux-gnux32",
    "x86_64-linux-gnu -mms-bitfields -grecord-command-line",
    "i386-linux-gnu",
    "i386-linux-gnu -malign-double -mlong-double-64 -grecord-command-line",
    "aarch64-linux-gnu",
    "aarch64_be-linux-gnu",
    "armv7-linux-gnueabihf",
    "thumbv7m-none-eabi",
    "s390x-linux-gnu",
    "mips-linux-gnu",
    "mips64-linux-gnuabin32",
    "mips64-linux-gnuabi64",
    "mips64el-linux-gnuabi64",
    "powerpc-linux-gnu",
    "powerpc64le-linux-gnu",
    "riscv32",
    "riscv64",
    "loongarch64",
    "sparc",
    "sparcv9",
    "bpfel",
    "avr",
    "msp430",
    "x86_64-apple-macos",
    "i386-apple-macos",
    "arm64-apple-macos",
    "armv7-apple-ios",
    "armv7k-apple-watchos",
    "arm64_32-apple-watchos",
    "x86_64-pc-windows-msvc",
    "i686-pc-windows-msvc",
    "aarch64-pc-windows-msvc",
    "thumbv7-pc-windows-msvc",
    "x86_64-w64-mingw32",
    "i686-w64-mingw32",
    "aarch64-w64-mingw32",
];
const RECORDS: usize = 100;

/// Types that a compiler lacks stand in as others.
const PRELUDE: &str = "
#ifdef __SIZEOF_INT128__
typedef __int128 widest;
#else
typedef long long widest;
#endif
#if defined(__clang__) && !defined(__AVR__) && !defined(__MSP430__) && !defined(__bpf__)
#define BIT_INT(width) _BitInt(width)
#else
#define BIT_INT(width) int
#endif
#define VECTOR(size) __attribute__((vector_size(size)))
#define BYTES(size) struct bytes##size { char all[size]; };
BYTES(2) BYTES(3) BYTES(7) BYTES(8) BYTES(12) BYTES(16) BYTES(20)
enum colour { RED, GREEN };
#ifdef __cplusplus
#define _Static_assert static_assert
struct Single { int a; } single;
struct Other { int b; };
struct Multiple : Single, Other {} multiple;
struct Shifted : Single { virtual void f() {} } shifted;
struct Virtual : virtual Single {} shared;
#endif
";
const SCALARS: [&str; 12] = [
    "char",
    "char",
    "short",
    "int",
    "long",
    "long long",
    "float",
    "double",
    "long double",
    "void *",
    "widest",
    "enum colour",
];
const BITFIELDS: [(&str, u32); 4] =
    [("unsigned char", 8), ("unsigned short", 16), ("unsigned long", 32), ("long long", 64)];

/// A record, in pieces that can be put together in another order.
struct Source {
    name: String,
    keyword: &'static str,
    pack: Option<u32>,
    bases: Vec<String>,
    /// What comes before the members, such as a constructor.
    opening: &'static str,
    /// Each name and declaration.
    members: Vec<(String, String)>,
}

impl Source {
    fn definition(&self, name: &str, bases: &[&str], members: &[&str]) -> String {
        let declaration =
            |name: &&str| &self.members.iter().find(|each| each.0 == *name).unwrap().1;
        let body: String = members.iter().map(|name| declaration(name).as_str()).collect();
        let colon = if bases.is_empty() { "" } else { ":" };
        let pack = self.pack.map(|limit| limit.to_string()).unwrap_or_default();
        let (keyword, bases, opening) =
            (self.keyword, bases.join(", "), self.opening.replace('@', name));
        format!(
            "#pragma pack({pack})\n{keyword} {name} {colon} {bases} {{ {opening} {body} }} {name}_v;\n"
        )
    }

    fn as_declared(&self) -> String {
        let bases: Vec<&str> = self.bases.iter().map(String::as_str).collect();
        let members: Vec<&str> = self.members.iter().map(|(name, _)| name.as_str()).collect();
        self.definition(&self.name, &bases, &members)
    }

    fn as_advised(&self, advised: &Record) -> String {
        let with_role =
            |role: Role| advised.members().iter().filter(move |each| each.role() == role);
        let bases: Vec<&str> =
            with_role(Role::Base).map(|base| base.ty().record().unwrap().name().unwrap()).collect();
        let own = advised.members().iter().filter(|member| member.role() != Role::Vtable);
        let members: Vec<&str> = own.filter_map(|member| member.name()).collect();
        self.definition(&format!("{}_best", self.name), &bases, &members)
    }
}

fn c_member(random: &mut Rng, name: &str, earlier: &[Source]) -> String {
    let scalar = random.choice(SCALARS).unwrap();
    match random.u8(..40) {
        0 => format!("char VECTOR({}) {name};", 4 << random.u32(..4)),
        1 => format!("BIT_INT({}) {name};", random.choice([9, 24, 40, 65, 128]).unwrap()),
        2 => format!(
            "_Atomic struct bytes{} {name};",
            random.choice([2, 3, 7, 8, 12, 16, 20]).unwrap()
        ),
        3 => format!("_Atomic({scalar}) {name};"),
        4 => format!("_Complex {} {name};", random.choice(["float", "double"]).unwrap()),
        5 => format!("void (*{name})(void);"),
        _ => common_member(random, name, earlier),
    }
}

fn cpp_member(random: &mut Rng, name: &str, earlier: &[Source]) -> String {
    let class = random.choice(["Single", "Multiple", "Shifted", "Virtual"]).unwrap();
    match random.u8(..30) {
        0 => format!("int {class}::*{name};"),
        1 => format!("void ({class}::*{name})();"),
        2 => format!("decltype(nullptr) {name};"),
        _ => common_member(random, name, earlier),
    }
}

fn common_member(random: &mut Rng, name: &str, earlier: &[Source]) -> String {
    let scalar = random.choice(SCALARS).unwrap();
    let (unit, bits) = random.choice(BITFIELDS).unwrap();
    match (random.u8(..34), random.choice(earlier)) {
        (0, _) => format!("{scalar} {name} __attribute__((aligned(16)));"),
        (1..=3, _) => format!("{scalar} {name}[{}];", random.u32(1..4)),
        (4..=9, _) => format!("{unit} {name} : {};", random.u32(1..bits)),
        (10..=11, Some(held)) => format!("{} {} {name};", held.keyword, held.name),
        _ => format!("{scalar} {name};"),
    }
}

/// Only the first few are held by others, so that one doubt does not spread to all.
const HELD: usize = 12;

fn c_sources(random: &mut Rng) -> Vec<Source> {
    let mut sources: Vec<Source> = Vec::new();
    for number in 0..RECORDS {
        let mut members = Vec::new();
        let is_union = random.u8(..8) == 0;
        let pack =
            (number >= HELD && !is_union && random.u8(..12) == 0).then(|| 1 << random.u32(..2));
        if pack.is_some() {
            // Packing that moves nothing leaves no trace.
            members.extend(
                ["char c;", "widest w;"]
                    .map(|each| (each[each.len() - 2..][..1].to_owned(), each.to_owned())),
            );
        }
        for index in 0..random.usize(2..=8) {
            let name = format!("m{index}");
            let declaration = match pack {
                Some(_) => format!("{} {name};", random.choice(SCALARS).unwrap()),
                None => c_member(random, &name, &sources[..number.min(HELD)]),
            };
            members.push((name, declaration));
        }
        let keyword = if is_union { "union" } else { "struct" };
        sources.push(Source {
            name: format!("t{number}"),
            keyword,
            pack,
            bases: Vec::new(),
            opening: "",
            members,
        });
    }
    sources
}

fn cpp_sources(random: &mut Rng) -> Vec<Source> {
    const OPENINGS: [&str; 9] = [
        "",
        "",
        "@() {}",
        "~@() {}",
        "private:",
        "virtual void f() {}",
        "@() = default;",
        "@() {} @(int);",
        "@() = default; @(int);",
    ];
    let mut sources: Vec<Source> = Vec::new();
    for number in 0..RECORDS {
        // Each of the later bases has a parent of its own, so that none is inherited twice.
        let mut bases: Vec<usize> = match number {
            ..HELD => Vec::new(),
            _ if number < 2 * HELD => vec![number - HELD],
            _ => (0..HELD).map(|base| base + HELD * random.usize(..2)).collect(),
        };
        if number >= 2 * HELD {
            random.shuffle(&mut bases);
            bases.truncate(random.usize(..4));
        }
        let count = if number < 2 * HELD { random.usize(..4) } else { random.usize(..6) };
        let mut members = Vec::new();
        for index in 0..count {
            let name = format!("m{number}_{index}");
            let declaration = cpp_member(random, &name, &sources[..number.min(HELD)]);
            members.push((name, declaration));
        }
        sources.push(Source {
            name: format!("t{number}"),
            keyword: "struct",
            pack: None,
            bases: bases.iter().map(|base| format!("t{base}")).collect(),
            opening: random.choice(OPENINGS).unwrap(),
            members,
        });
    }
    sources
}

/// Assertions of the size and alignment, and of each member's place and size.
fn assertions(ty: &str, record: &Record, out: &mut String) {
    let mut same = |what: String, value: u64| {
        writeln!(out, "_Static_assert({what} == {value}, \"\");").unwrap();
    };
    same(format!("sizeof({ty})"), record.size());
    same(
        format!("__builtin_offsetof(struct after_char_{}, it)", &ty[ty.find(' ').unwrap() + 1..]),
        record.align().unwrap(),
    );
    for member in record.members().iter().filter(|member| member.role() == Role::Data) {
        let name = member.name().unwrap();
        same(format!("__builtin_offsetof({ty}, {name})"), member.offset().unwrap().bytes());
        same(format!("sizeof((({ty} *)0)->{name})"), member.size().unwrap().bytes());
    }
}

fn sweep(compiler: &str, file: &str, seed: u64) {
    let mut random = Rng::with_seed(seed);
    let is_cpp = file.ends_with(".cpp");
    let sources = if is_cpp { cpp_sources(&mut random) } else { c_sources(&mut random) };
    let mut text =
        PRELUDE.to_owned() + &sources.iter().map(Source::as_declared).collect::<String>();
    let scratch = Scratch::new();
    scratch.write(file, &text).sh(&format!("{compiler} -w -gdwarf-5 -c {file} -o all.o"));
    let catalog = Reader::new().read_all(scratch.path("all.o")).unwrap();
    assert!(catalog.is_complete(), "{compiler}: {:?}", catalog.warnings());

    let (mut exact, mut smaller) = (0, 0);
    for source in &sources {
        let record = catalog.find(&source.name).unwrap()[0].record();
        let best = record.best_order().unwrap();
        assert_eq!(best.record().size(), best.best_size().size(), "{}", source.as_declared());
        if best.best_size().doubt().is_some() {
            continue;
        }
        exact += 1;
        smaller += usize::from(best.record().size() < record.size());
        let (keyword, name) = (source.keyword, &source.name);
        text += &source.as_advised(best.record());
        text += &format!(
            "#pragma pack()\nstruct after_char_{name}_best {{ char c; {keyword} {name}_best it; }};\n"
        );
        assertions(&format!("{keyword} {name}_best"), best.record(), &mut text);
    }
    let open_access = if is_cpp { "-fno-access-control" } else { "" };
    scratch.write(file, &text);
    println!(
        "{compiler} {file}: {exact} of {RECORDS} are no estimate, and {smaller} of those shrink"
    );
    scratch.sh(&format!("{compiler} -w {open_access} -fsyntax-only {file}"));
    assert!(4 * exact >= 3 * RECORDS, "{compiler} {file}: only {exact} are no estimate");
    assert!(smaller > 0, "{compiler} {file}");
}

#[test]
fn the_system_compiler_gives_the_advised_sizes() {
    sweep("cc", "all.c", 1);
    sweep("c++ -std=c++17", "all.cpp", 2);
    sweep("c++ -std=c++20", "all.cpp", 3);
}

#[test]
#[ignore = "needs gcc for x86-64"]
fn gcc_gives_the_advised_sizes_under_its_flags() {
    for (seed, flags) in (10..).zip(["-m32", "-mx32", "-m32 -malign-double", "-mms-bitfields"]) {
        sweep(&format!("gcc {flags}"), "all.c", seed);
        sweep(&format!("g++ {flags}"), "all.cpp", seed);
    }
}

#[test]
#[ignore = "needs clang-19"]
fn clang_gives_the_advised_sizes_of_structs_on_every_target() {
    for (seed, target) in (100..).zip(CLANG_TARGETS) {
        sweep(&format!("clang-19 --target={target}"), "all.c", seed);
    }
}

#[test]
#[ignore = "needs clang-19"]
fn clang_gives_the_advised_sizes_of_classes_on_every_target() {
    for (seed, target) in (200..).zip(CLANG_TARGETS) {
        sweep(&format!("clang-19 -fstandalone-debug --target={target}"), "all.cpp", seed);
    }
}
