//! Best order against trying every order, and coverage against marking every bit.

use fastrand::Rng;
use slabfit_layout::{Bits, HoldReason, Member, Record, RecordKind, Target, Type};

fn member(random: &mut Rng, name: String, depth: u32) -> Member {
    let size = 1 << random.u32(..4);
    let scalar = Type::scalar("scalar", size, size);
    match random.u8(..10) {
        0 => Member::new(name, scalar).with_stated_align(16),
        1 => Member::new(name, scalar.array(Some(random.u64(1..6)))),
        2..=5 => Member::new(name, scalar).with_width(Bits::new(random.u64(1..size * 8))),
        6 if depth > 0 => {
            let kind = if random.bool() { RecordKind::Union } else { RecordKind::Struct };
            Member::unnamed(record(random, kind, Target::X86_64, 3, depth - 1).into())
        }
        _ => Member::new(name, scalar),
    }
}

fn record(random: &mut Rng, kind: RecordKind, target: Target, count: usize, depth: u32) -> Record {
    let members: Vec<Member> =
        (0..count).map(|index| member(random, format!("m{index}"), depth)).collect();
    Record::builder(kind, target).members(members).place().unwrap()
}

fn smallest_of_all_orders(record: &Record, members: &mut [Member], fixed: usize) -> u64 {
    if fixed == members.len() {
        return record.with_members(members.to_vec()).unwrap().size();
    }
    let sizes = (fixed..members.len()).map(|index| {
        members.swap(fixed, index);
        let size = smallest_of_all_orders(record, members, fixed + 1);
        members.swap(fixed, index);
        size
    });
    sizes.min().unwrap()
}

#[test]
fn no_order_beats_the_best() {
    let mut random = Rng::with_seed(1);
    for round in 0..200 {
        let target =
            if round % 4 == 0 { Target::X86_64.with_microsoft_bitfields() } else { Target::X86_64 };
        let record = record(&mut random, RecordKind::Struct, target, 3 + round % 4, 0);
        let best = record.best_order().unwrap();
        let minimum = smallest_of_all_orders(&record, &mut record.members().to_vec(), 0);
        assert!(best.best_size().is_proved_minimal());
        assert_eq!(
            (best.best_size().size(), best.record().size()),
            (minimum, minimum),
            "{record:#?}"
        );
        assert_eq!(best.moved().is_empty(), minimum == record.size());
    }
}

/// The smallest size of any order in which no member crosses one of the `held`.
fn smallest_around(record: &Record, members: &mut [Member], fixed: usize, held: &[bool]) -> u64 {
    if fixed == members.len() {
        return record.with_members(members.to_vec()).unwrap().size();
    }
    let free = held[fixed..].iter().take_while(|is_held| !**is_held).count();
    let sizes = (fixed..fixed + free.max(1)).map(|index| {
        members.swap(fixed, index);
        let size = smallest_around(record, members, fixed + 1, held);
        members.swap(fixed, index);
        size
    });
    sizes.min().unwrap()
}

#[test]
fn the_careful_order_is_the_best_that_crosses_no_hold() {
    let mut random = Rng::with_seed(7);
    let mut proved = 0;
    for round in 0..400 {
        let target =
            if round % 4 == 0 { Target::X86_64.with_microsoft_bitfields() } else { Target::X86_64 };
        let record = record(&mut random, RecordKind::Struct, target, 4 + round % 4, 0);
        let pin = format!("m{}", random.usize(..record.members().len()));
        let holds = record.holds(&[&pin]);
        let is_held = |member: &Member| holds.iter().any(|hold| Some(hold.path()) == member.name());
        let held: Vec<bool> = record.members().iter().map(is_held).collect();
        let careful = record.careful_order(&[&pin]).unwrap();
        let (size, minimum) = (
            careful.best_size().size(),
            smallest_around(&record, &mut record.members().to_vec(), 0, &held),
        );
        assert_eq!(careful.record().size(), size, "{record:#?}");
        assert!(size == minimum || !careful.best_size().is_proved_minimal(), "{record:#?}");
        proved += usize::from(careful.best_size().is_proved_minimal());
        for position in (0..held.len()).filter(|&position| held[position]) {
            let before = |record: &Record| -> Vec<String> {
                let names = record.members()[..position].iter().filter_map(Member::name);
                let mut names: Vec<String> = names.map(str::to_owned).collect();
                names.sort();
                names
            };
            assert_eq!(before(careful.record()), before(&record));
            assert!(is_held(&careful.record().members()[position]));
        }
    }
    assert!(proved > 200, "{proved}");
}

#[test]
fn each_sign_of_intent_holds_a_member() {
    let (byte, word) = (Type::scalar("char", 1, 1), Type::scalar("long", 8, 8));
    let of = |kind, members: Vec<Member>| -> Type {
        Record::builder(kind, Target::X86_64).members(members).place().unwrap().into()
    };
    let twin = of(RecordKind::Struct, vec![Member::new("source", word.clone())]);
    let twins = vec![Member::unnamed(twin.clone()), Member::new("addresses", twin)];
    let packet = of(
        RecordKind::Struct,
        vec![
            Member::new("type", byte.clone()),
            Member::new("natural", word.clone()).with_stated_align(8),
            Member::new("hot", word.clone()).with_stated_align(64),
            Member::new("start", byte.clone().array(Some(0))),
            Member::unnamed(of(RecordKind::Union, twins)),
            Member::new("id", word),
            Member::new("data", byte.array(Some(1))),
        ],
    );
    let holds = packet.record().unwrap().holds(&["id"]);
    let holds: Vec<_> = holds.iter().map(|hold| (hold.path(), hold.reason())).collect();
    let expected = [
        ("type", HoldReason::CastTarget),
        ("hot", HoldReason::Aligned(64)),
        ("start", HoldReason::Marker),
        ("addresses", HoldReason::Group),
        ("id", HoldReason::Pinned),
        ("data", HoldReason::TrailingArray),
    ];
    assert_eq!(holds, expected);
}

#[test]
fn large_structs_get_an_order_that_keeps_its_promise() {
    let mut random = Rng::with_seed(2);
    for count in [20, 40, 80, 300, 3000] {
        let record = record(&mut random, RecordKind::Struct, Target::X86_64, count, 2);
        let best = record.best_order().unwrap();
        let again = record.with_members(best.record().members().to_vec()).unwrap();
        assert!(again.size() <= best.best_size().size() && again.size() < record.size());
        assert_eq!(again.members().len(), count);
    }
}

#[test]
fn few_members_move_and_the_first_stays() {
    let members = [4, 8, 8, 1, 8, 8, 8, 1, 1, 8].into_iter().enumerate();
    let members = members
        .map(|(index, size)| Member::new(format!("m{index}"), Type::scalar("scalar", size, size)));
    let best = Record::builder(RecordKind::Struct, Target::X86_64)
        .members(members)
        .place()
        .unwrap()
        .best_order()
        .unwrap();
    assert_eq!((best.record().size(), best.moved().len()), (56, 3));
    assert_eq!(best.record().members()[0].name(), Some("m0"));
}

/// For each bit: whether some arm uses it, and whether every arm does.
fn marks(record: &Record) -> Vec<(bool, bool)> {
    let is_union = record.kind() == RecordKind::Union;
    let mut all = vec![(false, is_union); record.size() as usize * 8];
    for member in record.members() {
        let range = member.range().unwrap();
        let inner = member
            .transparent_record()
            .map_or(vec![(true, true); range.size().get() as usize], |inner| marks(inner));
        for (bit, (some, every)) in all.iter_mut().enumerate() {
            let within =
                bit.checked_sub(range.start().get() as usize).and_then(|bit| inner.get(bit));
            let (by_some, by_every) = within.copied().unwrap_or_default();
            *some |= by_some;
            *every = if is_union { *every && by_every } else { *every || by_every };
        }
    }
    all
}

#[test]
fn every_bit_gets_one_label() {
    let mut random = Rng::with_seed(3);
    for round in 0..300 {
        let kind = if round % 5 == 0 { RecordKind::Union } else { RecordKind::Struct };
        let record = record(&mut random, kind, Target::X86_64, 8, 2);
        let (coverage, marks) = (record.coverage(), marks(&record));
        let count = |label| Bits::new(marks.iter().filter(|&&mark| mark == label).count() as u64);
        assert_eq!(coverage.always_used(), count((true, true)));
        assert_eq!(coverage.sometimes_used(), count((true, false)));
        assert_eq!(coverage.padding(), count((false, false)));
    }
}

#[test]
fn the_best_order_never_saves_more_than_the_padding() {
    let mut random = Rng::with_seed(4);
    let mut needed_arms = 0;
    for _ in 0..1000 {
        let arm = |number: usize| {
            let scalar = |index: usize| {
                let size = 1 << random.u32(..4);
                Member::new(format!("m{index}"), Type::scalar("scalar", size, size))
            };
            let builder = Record::builder(RecordKind::Struct, Target::X86_64);
            let inner = builder.members((0..5).map(scalar)).place().unwrap();
            Member::new(format!("arm{number}"), inner.into())
        };
        let union = Record::builder(RecordKind::Union, Target::X86_64).members((0..3).map(arm));
        let outer = Record::builder(RecordKind::Struct, Target::X86_64)
            .member(Member::new("named", union.place().unwrap().into()))
            .place()
            .unwrap();
        let saving = Bits::from_bytes(outer.size() - outer.best_size().unwrap().size());
        let coverage = outer.coverage();
        assert!(saving <= coverage.total_padding(), "{outer:#?}");
        assert!(coverage.arm_padding() <= coverage.sometimes_used());
        needed_arms += usize::from(saving > coverage.padding());
    }
    assert!(needed_arms > 100, "{needed_arms}");
}

#[test]
fn go_pads_an_empty_last_member_unless_it_may_move() {
    let (byte, word) = (Type::scalar("bool", 1, 1), Type::scalar("uintptr", 8, 8));
    let members =
        [("a", byte.clone()), ("b", word.clone()), ("c", byte), ("rest", word.array(Some(0)))];
    let record = Record::builder(RecordKind::Struct, Target::X86_64)
        .language(slabfit_layout::Language::Go)
        .members(members.map(|(name, ty)| Member::new(name, ty)))
        .place()
        .unwrap();
    assert_eq!(record.size(), 32);
    let outcome = |order: slabfit_layout::BestOrder| {
        let is_last = order.record().members()[3].name() == Some("rest");
        (order.best_size().size(), order.record().size(), is_last)
    };
    assert_eq!(outcome(record.best_order().unwrap()), (16, 16, false));
    assert_eq!(outcome(record.careful_order(&[]).unwrap()), (24, 24, true));
}
