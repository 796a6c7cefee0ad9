//! Random structs and unions. The compiler checks our offsets, our placement and our advice.

use std::fmt::Write;

use fastrand::Rng;
use serde_json::Value;

use crate::support::{Scratch, items, text};

const RECORDS: usize = 150;
const SCALARS: [&str; 9] = [
    "char",
    "char",
    "short",
    "int",
    "long long",
    "double",
    "void *",
    "long double",
    "_Complex float",
];
const BITFIELD_TYPES: [(&str, u32); 4] =
    [("unsigned char", 8), ("unsigned short", 16), ("unsigned", 32), ("unsigned long long", 64)];

enum Member {
    Leaf { name: String, declaration: String, is_bitfield: bool },
    Nested { name: Option<String>, keyword: &'static str, members: Vec<Member> },
}

struct Record {
    name: String,
    keyword: &'static str,
    pack: Option<u32>,
    attribute: &'static str,
    members: Vec<Member>,
}

struct Generator {
    random: Rng,
    names: usize,
    /// Records that may be held by value.
    earlier: Vec<String>,
}

impl Generator {
    fn record(&mut self, number: usize) -> Record {
        let keyword = if self.random.u8(..8) == 0 { "union" } else { "struct" };
        let pack = (self.random.u8(..10) == 0).then(|| 1 << self.random.u32(..3));
        let attribute = ["__attribute__((packed))", "__attribute__((aligned(32)))"];
        let attribute = attribute
            .get(self.random.usize(..16))
            .filter(|_| pack.is_none())
            .copied()
            .unwrap_or("");
        let mut members = self.members(0);
        let name = format!("t{number}");
        if keyword == "struct" && self.random.u8(..8) == 0 {
            let declaration = format!("{} tail[];", SCALARS[self.random.usize(..6)]);
            members.push(Member::Leaf { name: "tail".to_owned(), declaration, is_bitfield: false });
        } else if pack.is_none() && attribute.is_empty() && self.earlier.len() < 12 {
            self.earlier.push(format!("{keyword} {name}"));
        }
        Record { name, keyword, pack, attribute, members }
    }

    fn members(&mut self, depth: u32) -> Vec<Member> {
        (0..self.random.usize(2..=if depth == 0 { 12 } else { 4 }))
            .map(|_| self.member(depth))
            .collect()
    }

    fn member(&mut self, depth: u32) -> Member {
        self.names += 1;
        let name = format!("m{}", self.names);
        let scalar = self.random.choice(SCALARS).unwrap();
        let (ty, bits) = self.random.choice(BITFIELD_TYPES).unwrap();
        let declaration = match self.random.u8(..20) {
            0 | 1 if depth < 2 => {
                let keyword = if self.random.bool() { "union" } else { "struct" };
                return Member::Nested {
                    name: self.random.bool().then_some(name),
                    keyword,
                    members: self.members(depth + 1),
                };
            }
            2 => format!("_Alignas({}) {scalar} {name};", 16 << self.random.u32(..2)),
            3 | 4 => format!("{scalar} {name}[{}];", self.random.u32(1..6)),
            5 if !self.earlier.is_empty() => {
                format!("{} {name};", self.random.choice(&self.earlier).unwrap())
            }
            6..=10 => format!("{ty} {name} : {};", self.random.u32(1..bits)),
            _ => format!("{scalar} {name};"),
        };
        Member::Leaf { name, is_bitfield: declaration.contains(':'), declaration }
    }
}

impl Member {
    /// Whether this is the member that a JSON entry describes.
    fn is(&self, entry: &Value) -> bool {
        match self {
            Self::Leaf { name, .. } | Self::Nested { name: Some(name), .. } => {
                entry["name"] == **name
            }
            Self::Nested { members, .. } => {
                entry["name"].is_null()
                    && members.iter().any(|inner| inner.is(&entry["members"][0]))
            }
        }
    }
}

/// The declarations, in the order of `entries` if there are any.
fn body(members: &[Member], entries: &Value) -> String {
    let ordered: Vec<(&Member, &Value)> = match entries.as_array() {
        Some(entries) => entries
            .iter()
            .map(|entry| (members.iter().find(|m| m.is(entry)).unwrap(), entry))
            .collect(),
        None => members.iter().map(|member| (member, &Value::Null)).collect(),
    };
    assert_eq!(ordered.len(), members.len());
    let declare = |(member, entry): (&Member, &Value)| match member {
        Member::Leaf { declaration, .. } => declaration.clone(),
        Member::Nested { name, keyword, members } => {
            format!(
                "{keyword} {{ {} }} {};",
                body(members, &entry["members"]),
                name.as_deref().unwrap_or("")
            )
        }
    };
    ordered.into_iter().map(declare).collect::<Vec<_>>().join(" ")
}

fn definition(record: &Record, suffix: &str, entries: &Value) -> String {
    let Record { name, keyword, attribute, .. } = record;
    let pack = record.pack.map(|limit| limit.to_string()).unwrap_or_default();
    format!(
        "#pragma pack({pack})\n{keyword} {attribute} {name}{suffix} {{ {} }};\n",
        body(&record.members, entries)
    )
}

/// Statements that compare each member's place in `ty` with its JSON entry.
fn checks(ty: &str, prefix: &str, members: &[Member], entries: &Value, out: &mut String) {
    for entry in items(entries) {
        let (offset, size) = (&entry["bit_offset"], &entry["bit_size"]);
        match members.iter().find(|member| member.is(entry)).unwrap() {
            Member::Leaf { name, is_bitfield: true, .. } => {
                writeln!(out, "BITS({ty}, {prefix}{name}, {offset}, {size})")
            }
            Member::Leaf { name, .. } => {
                writeln!(out, "SAME(offsetof({ty}, {prefix}{name}) * 8, {offset})")
            }
            Member::Nested { name, members, .. } => {
                let prefix = format!(
                    "{prefix}{}",
                    name.as_ref().map(|name| format!("{name}.")).unwrap_or_default()
                );
                checks(ty, &prefix, members, &entry["members"], out);
                Ok(())
            }
        }
        .unwrap();
    }
}

const PRELUDE: &str = r#"
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include "types.h"
#define SAME(a, b) if ((a) != (b)) printf("%s is %ld, not %s\n", #a, (long)(a), #b);
#define BITS(type, member, offset, width) \
    { static type v; v.member = -1; SAME(is_run(&v, sizeof v, offset, width), sizeof #member > 0) }
static int is_run(void *object, size_t size, size_t offset, size_t width) {
    for (size_t bit = 0; bit < size * 8; bit++)
        if ((((unsigned char *)object)[bit / 8] >> bit % 8 & 1) != (bit >= offset && bit < offset + width))
            return 0;
    return 1;
}
"#;

fn check_with(compiler: &str, seed: u64) {
    let mut generator = Generator { random: Rng::with_seed(seed), names: 0, earlier: Vec::new() };
    let records: Vec<Record> = (0..RECORDS).map(|number| generator.record(number)).collect();
    let scratch = Scratch::new();
    scratch.write(
        "types.h",
        records.iter().map(|record| definition(record, "", &Value::Null)).collect::<String>(),
    );
    scratch.sh(&format!(
        "{compiler} -w -g -fno-eliminate-unused-debug-types -c -x c types.h -o types.o"
    ));
    let names = records.iter().map(|record| record.name.as_str());
    let document = scratch
        .json(&["inspect", "--expand", "types.o"].into_iter().chain(names).collect::<Vec<_>>());

    let (mut advised, mut statements, mut smaller) = (String::new(), String::new(), 0);
    for (record, entry) in records.iter().zip(items(&document["types"])) {
        let ty = format!("{} {}", record.keyword, text(&entry["name"]));
        let best = &entry["best_order"];
        writeln!(statements, "SAME(sizeof({ty}), {})", entry["size"]).unwrap();
        checks(&ty, "", &record.members, &entry["members"], &mut statements);
        let saving = entry["size"].as_u64().unwrap() - best["size"].as_u64().unwrap();
        assert!(Some(8 * saving) <= entry["padding_bits"].as_u64(), "{ty} saves {saving}");
        // Packing is not recorded, and several packings can give the same offsets.
        if record.pack.is_some() || record.attribute.contains("packed") {
            continue;
        }
        assert_eq!(best["estimate"], false, "{}", definition(record, "", &Value::Null));
        smaller += usize::from(best["size"] != entry["size"]);
        advised += &definition(record, "_best", &best["layout"]);
        writeln!(
            statements,
            "SAME(_Alignof({ty}), {}) SAME(sizeof({ty}_best), {})",
            entry["align"], best["size"]
        )
        .unwrap();
        checks(&format!("{ty}_best"), "", &record.members, &best["layout"], &mut statements);
    }
    assert!(smaller > RECORDS / 4, "only {smaller} could shrink");
    scratch.write("check.c", format!("{PRELUDE}{advised}int main(void) {{\n{statements}}}"));
    assert_eq!(scratch.sh(&format!("{compiler} -w check.c && ./a.out")), "", "seed {seed}");
}

#[test]
fn the_system_compiler_agrees() {
    check_with("cc -gdwarf-5", 1);
    check_with("cc -gdwarf-4", 2);
}

#[test]
#[ignore = "needs clang-19 and gcc-multilib"]
fn clang_and_i386_agree() {
    check_with("clang-19 -gdwarf-5", 3);
    check_with("clang-19 -gdwarf-4", 4);
    check_with("gcc -m32", 5);
}
