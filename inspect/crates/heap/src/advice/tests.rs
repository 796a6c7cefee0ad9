use std::collections::BTreeMap;

use super::*;
use slabfit_layout::{Form, Member, Qualifier, Record, RecordKind, Target, Type};

/// A struct of `long`s, with one object for each row of values. The first member is a tag.
fn population(allocator: &str, names: &[&str], rows: &[Vec<i128>]) -> Population {
    let mut record = Record::builder(RecordKind::Struct, Target::X86_64);
    for name in names {
        record = record.member(Member::new(*name, Type::scalar("long", 8, 8)));
    }
    let record = record.place().unwrap();
    let (mut patterns, mut tag) = (BTreeMap::new(), BTreeMap::new());
    for row in rows {
        let set: MemberSet = (0..row.len()).map(|at| MemberSet::from(row[at] != 0) << at).sum();
        *patterns.entry(set).or_insert(0) += 1;
        let label = row[0].to_string();
        let value = tag.entry(row[0]).or_insert(TagValue { label, count: 0, set: 0 });
        value.count += 1;
        value.set |= set;
    }
    let member = |(at, name): (usize, &&str)| {
        let values = || rows.iter().map(|row| row[at]);
        let range = values().min().zip(values().max());
        MemberUse { name: name.to_string(), kind: ValueKind::Signed, range }
    };
    let (allocator, count) = (allocator.parse().unwrap(), rows.len() as u64);
    Population {
        name: "thing".to_owned(),
        allocations: vec![Allocation { allocator, is_element: false, size: record.size(), count }],
        record: record.into(),
        members: names.iter().enumerate().map(member).collect(),
        patterns: patterns.into_iter().collect(),
        tags: vec![Tag {
            path: names[0].to_owned(),
            member: 0,
            values: tag.into_values().collect(),
        }],
        has_tail: false,
        copies: None,
    }
}

fn steps(populations: &[&Population]) -> Vec<(&'static str, String, u64)> {
    let snapshot =
        |it: &&Population| Snapshot { populations: vec![(*it).clone()], contexts: vec![] };
    let advice = advise(&populations.iter().map(snapshot).collect::<Vec<_>>());
    let steps = advice.iter().flat_map(|advice| &advice.steps);
    steps.map(|it| (it.change.kind(), it.change.members().join(" "), it.saved_bytes)).collect()
}

/// Too large to narrow.
const BIG: i128 = 1 << 40;
const NAMES: [&str; 10] = ["kind", "id", "a", "b", "c", "d", "w", "x", "y", "z"];

/// `a` and `b` go with one kind and `c` and `d` with the other. One in 100 sets the last four.
fn two_kinds() -> Vec<Vec<i128>> {
    let row = |index: i128| {
        let (first, rare) = (index % 2 * BIG, i128::from(index % 200 < 2) * BIG);
        vec![BIG + index % 2, BIG, first, first, BIG - first, BIG - first, rare, rare, rare, rare]
    };
    (0..1000).map(row).collect()
}

#[test]
fn a_union_that_saves_nothing_alone_is_kept_for_the_step_that_needs_it() {
    let mut names = NAMES.to_vec();
    names.extend(["p", "q", "r"]);
    let rows: Vec<_> = two_kinds().into_iter().map(|row| [row, vec![BIG; 3]].concat()).collect();
    // 104 bytes, 88 with the union, and 64 with the side struct, which takes a chunk of 40.
    assert_eq!(
        steps(&[&population("pg18-aset", &names, &rows)]),
        [("union", "a b c d".into(), 0), ("outline", "w x y z".into(), 64_000 - 10 * 40)]
    );
}

#[test]
fn one_object_in_another_snapshot_rules_a_union_out() {
    let first = population("pg18-slab", &NAMES, &two_kinds());
    assert_eq!(steps(&[&first])[0].0, "union");
    let second = population("pg18-slab", &NAMES, &[vec![BIG; 10], vec![BIG + 1; 10]]);
    assert_eq!(steps(&[&first, &second]), []);
}

#[test]
fn a_few_objects_that_happen_to_share_a_kind_make_no_union() {
    let row = |index: i128| {
        vec![BIG + index % 2, BIG * i128::from(index == 0), BIG * i128::from(index == 1)]
    };
    let rows: Vec<_> = (0..100).map(row).collect();
    let advised = steps(&[&population("pg18-slab", &["kind", "a", "b"], &rows)]);
    assert!(advised.iter().all(|step| step.0 != "union"), "{advised:?}");
}

#[test]
fn only_as_many_members_are_narrowed_as_it_takes_and_with_room_to_grow() {
    let rows: Vec<_> = (1..=100).map(|n| vec![BIG, BIG, n, n << 20, n << 22]).collect();
    let population = population("pg18-aset", &["kind", "id", "a", "b", "c"], &rows);
    // `c` needs 30 bits, which leaves just enough room.
    assert_eq!(steps(&[&population]), [("narrow", "c a".into(), 3200)]);
    assert_eq!([bits_for(0, 99, false), bits_for(0, 99, true), bits_for(-128, 0, true)], [7, 8, 8]);
}

#[test]
fn a_volatile_or_atomic_member_keeps_its_type() {
    let long = Type::scalar("long", 8, 8);
    let wrapped = |form| Type::new(form, Some(8), Some(8));
    let qualified = |qualifier| wrapped(Form::Qualified { qualifier, of: long.clone() });
    let hidden = wrapped(Form::Typedef { name: "int64".into(), of: qualified(Qualifier::Atomic) });
    let cases = [(long.clone(), true), (qualified(Qualifier::Volatile), false), (hidden, false)];
    for (ty, is_narrowed) in cases {
        let rows: Vec<_> = (1..=100).map(|n| vec![n; 4]).collect();
        let names = ["kind", "a", "b", "c"];
        let mut population = population("pg18-aset", &names, &rows);
        let members = names.map(|name| Member::new(name, ty.clone()));
        let record = Record::builder(RecordKind::Struct, Target::X86_64).members(members);
        population.record = record.place().unwrap().into();
        assert_eq!(steps(&[&population]).iter().any(|step| step.0 == "narrow"), is_narrowed);
    }
}

#[test]
fn a_lock_that_nobody_holds_is_not_taken_for_unused() {
    for (name, is_moved) in [("history_t", true), ("pthread_mutex_t", false)] {
        let mut population = population("glibc", &["kind", "idle"], &vec![vec![BIG, 0]; 100]);
        let of = Type::scalar("long", 8, 8).array(Some(8));
        let idle = Type::new(Form::Typedef { name: name.into(), of }, Some(64), Some(8));
        let members = [Member::new("kind", Type::scalar("long", 8, 8)), Member::new("idle", idle)];
        let record = Record::builder(RecordKind::Struct, Target::X86_64).members(members);
        population.record = record.place().unwrap().into();
        population.allocations[0].size = 72;
        assert_eq!(steps(&[&population]).iter().any(|step| step.0 == "outline"), is_moved);
    }
}

#[test]
fn sharing_replaces_the_edits_whose_saving_it_overlaps() {
    let rows: Vec<_> = (0..100).map(|index| vec![1 + index % 2; 4]).collect();
    let mut population = population("glibc", &["kind", "a", "b", "c"], &rows);
    assert_eq!(steps(&[&population])[0].0, "narrow");
    population.copies = Some(Copies { compared: 100, distinct: 2, repeated_bytes: 98 * 48 });
    assert_eq!(steps(&[&population]), [("share", String::new(), 98 * 48)]);
}

#[test]
fn objects_of_many_sizes_are_advised_an_exact_one() {
    let mut population = population("pg18-aset", &["kind"], &vec![vec![BIG]; 100]);
    (population.allocations[0].size, population.has_tail) = (272, true);
    assert_eq!(steps(&[&population]), [("slab", String::new(), 100 * (512 - 272))]);
}

#[test]
fn contexts_must_be_wasteful_in_every_snapshot() {
    let snapshot = |chunk_bytes| Snapshot {
        populations: Vec::new(),
        contexts: vec![ContextGroup {
            name: "index info".to_owned(),
            count: 100,
            total_bytes: 204_800,
            chunk_bytes,
            first_block_bytes: 102_400,
        }],
    };
    assert_eq!(advise(&[snapshot(100_000)])[0].saved_bytes(), 104_800);
    assert!(advise(&[snapshot(100_000), snapshot(180_000)]).is_empty());
}
