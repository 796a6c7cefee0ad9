use std::collections::BTreeMap;

use slabfit_layout::{Form, Member, Qualifier, Record, RecordKind, Target, Type};

use super::observed::*;
use super::*;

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
        let pattern = patterns.entry(set).or_insert(Pattern { set, count: 0, samples: 0 });
        (pattern.count, pattern.samples) = (pattern.count + 1, pattern.samples + 1);
        let label = row[0].to_string();
        let value = tag.entry(row[0]).or_insert(TagValue { label, count: 0, set: 0 });
        value.count += 1;
        value.set |= set;
    }
    let member = |(at, name): (usize, &&str)| {
        let values = || rows.iter().map(|row| row[at]);
        let range = values().min().zip(values().max());
        MemberUse { name: name.to_string(), kind: ValueKind::Signed, range, declared: None }
    };
    let (allocator, count, size) = (allocator.parse().ok(), rows.len() as u64, record.size());
    Population {
        name: "thing".to_owned(),
        size,
        layout: Layout::Editable(record.into()),
        totals: Totals {
            count,
            count_min: count,
            count_max: Some(count),
            bytes: count * 1000,
            ..Totals::default()
        },
        allocations: vec![Allocation {
            allocator,
            is_element: false,
            is_lasting: true,
            size,
            count,
        }],
        members: names.iter().enumerate().map(member).collect(),
        patterns: patterns.into_values().collect(),
        tags: vec![Tag {
            path: names[0].to_owned(),
            member: 0,
            values: tag.into_values().collect(),
        }],
        has_tail: false,
        is_in_tables: false,
        header: Vec::new(),
        copies: Copies::default(),
        copied_under: None,
        blanks: Blanks::default(),
    }
}

fn steps(populations: &[&Population]) -> Vec<(&'static str, String, u64)> {
    let snapshot = |it: &&Population| Snapshot { populations: vec![(*it).clone()], owners: vec![] };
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
    let mut population = population("pg18-aset", &names, &rows);
    population.allocations[0].is_lasting = false;
    // 104 bytes, 88 with the union, and 64 with the side struct, which takes a chunk of 40.
    assert_eq!(
        steps(&[&population]),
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
    let mut population = population("pg18-aset", &["kind", "id", "a", "b", "c"], &rows);
    population.allocations[0].is_lasting = false;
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
        population.layout = Layout::Editable(record.place().unwrap().into());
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
        population.layout = Layout::Editable(record.place().unwrap().into());
        (population.size, population.allocations[0].size) = (72, 72);
        assert_eq!(steps(&[&population]).iter().any(|step| step.0 == "outline"), is_moved);
    }
}

#[test]
fn sharing_replaces_the_edits_whose_saving_it_overlaps() {
    let rows: Vec<_> = (0..100).map(|index| vec![1 + index % 2; 4]).collect();
    let mut population = population("glibc", &["kind", "a", "b", "c"], &rows);
    assert_eq!(steps(&[&population])[0].0, "narrow");
    population.copies =
        Copies { compared: 100, distinct: 2, repeated_bytes: 98 * 48, lasting_bytes: 98 * 48 };
    assert_eq!(steps(&[&population]), [("share", String::new(), 98 * 48)]);
    population.copies.lasting_bytes = 0;
    assert_eq!(steps(&[&population])[0].0, "narrow");
}

#[test]
fn objects_of_many_sizes_are_advised_an_exact_one() {
    let mut population = population("pg18-aset", &["kind"], &vec![vec![BIG]; 100]);
    (population.allocations[0].size, population.has_tail) = (272, true);
    assert_eq!(steps(&[&population]), [("slab", String::new(), 100 * (512 - 272))]);
    population.allocations[0].is_lasting = false;
    assert_eq!(steps(&[&population]), []);
}

#[test]
fn contexts_must_be_wasteful_in_every_snapshot() {
    let snapshot = |chunk_bytes| Snapshot {
        populations: Vec::new(),
        owners: vec![OwnerGroup {
            is_context: true,
            free_bytes: 0,
            name: "index info".to_owned(),
            count: 100,
            total_bytes: 204_800,
            chunk_bytes,
            first_block_bytes: 102_400,
            ..OwnerGroup::default()
        }],
    };
    assert_eq!(advise(&[snapshot(100_000)])[0].saved_bytes(), 104_800);
    assert!(advise(&[snapshot(100_000), snapshot(180_000)]).is_empty());
}

#[test]
fn among_contexts_a_slab_is_a_step_before_the_edits() {
    let advised = steps(&[&population("pg18-aset", &NAMES, &two_kinds())]);
    assert_eq!(Vec::from_iter(advised.iter().map(|step| step.0)), ["slab", "union"]);
    assert!(advised.iter().all(|step| step.2 > 0), "{advised:?}");
}

#[test]
fn a_count_that_is_a_range_is_priced_as_one() {
    let mut population = population("pg18-aset", &["kind"], &vec![vec![BIG]; 100]);
    (population.allocations[0].size, population.has_tail) = (272, true);
    (population.totals.count_min, population.totals.count_max) = (25, Some(150));
    let advice = &advise(&[Snapshot { populations: vec![population], owners: vec![] }])[0];
    let saved = (advice.saved_min(), advice.saved_bytes(), advice.saved_max());
    assert_eq!(saved, (25 * 240, 100 * 240, Some(150 * 240)));
}

#[test]
fn a_hash_table_may_be_half_empty() {
    let mut population = population("glibc", &["kind"], &vec![vec![BIG]; 100]);
    population.layout = Layout::Foreign;
    for (is_in_tables, spare_bytes, is_advised) in
        [(false, 60_000, true), (true, 60_000, false), (true, 90_000, true)]
    {
        (population.is_in_tables, population.totals.spare_bytes) = (is_in_tables, spare_bytes);
        assert_eq!(!steps(&[&population]).is_empty(), is_advised);
    }
}
