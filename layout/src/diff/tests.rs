use super::*;
use crate::{Member, Record, RecordKind, Target, Type};

/// A struct from words such as `a:4`: a member's name and the size of its integer type.
pub(crate) fn record(members: &str) -> Record {
    of(RecordKind::Struct, members.split_whitespace().map(member))
}

pub(crate) fn member(word: &str) -> Member {
    let (name, size) = word.split_once(':').unwrap();
    let bytes = size.parse().unwrap();
    Member::new(name, Type::scalar(format!("int{size}"), bytes, bytes))
}

pub(crate) fn of(kind: RecordKind, members: impl IntoIterator<Item = Member>) -> Record {
    Record::builder(kind, Target::X86_64).members(members).place().unwrap()
}

/// Namesakes, all called `s`.
pub(crate) fn set(records: &[Record]) -> TypeSet<'_> {
    records.iter().map(|record| NamedRecord::new("s", record)).collect()
}

fn kinds(change: &TypeChange) -> Vec<String> {
    let members = change.members();
    members.iter().map(|each| format!("{} {}", each.kind().name(), each.latest().path())).collect()
}

#[test]
fn a_removed_member_is_listed_where_it_was() {
    let (old, new) = ([record("a:4 b:4 c:2 d:1")], [record("a:4 c:4 d:1 e:1")]);
    let diff = Diff::new(&set(&old), &set(&new));
    let expected = ["unchanged a", "removed b", "resized c", "moved d", "added e"];
    assert_eq!(kinds(&diff.changed()[0]), expected);
}

#[test]
fn members_that_enter_a_union_newly_overlap() {
    let union = of(RecordKind::Union, ["b:8", "c:8"].map(member));
    let new = [of(RecordKind::Struct, [member("a:8"), Member::unnamed(union.into())])];
    let old = [record("a:8 b:8 c:8")];
    let diff = Diff::new(&set(&old), &set(&new));
    let change = &diff.changed()[0];
    assert_eq!(change.new_overlaps(10), [("b", "c")]);
    assert_eq!((change.growth(), change.shared_growth_bits()), (-8, 64));
}

#[test]
fn namesakes_pair_by_their_members_and_strangers_do_not() {
    let old = [record("a:4 b:4"), record("x:8"), record("same:1"), record("gone:2")];
    let new = [record("same:1"), record("x:8 y:8"), record("fresh:2"), record("a:4 b:4 c:4")];
    let diff = Diff::new(&set(&old), &set(&new));
    assert_eq!(diff.changed().iter().map(TypeChange::growth).collect::<Vec<_>>(), [8, 4]);
    assert_eq!((diff.added().len(), diff.removed().len(), diff.unchanged_count()), (1, 1, 1));
}

#[test]
fn random_changes_add_up_to_the_growth() {
    let mut random = fastrand::Rng::with_seed(10);
    let mut any_record = || {
        let mut members = Vec::new();
        for name in "abcdefgh".chars() {
            let word = format!("{name}:{}", 1 << random.u8(..4));
            match random.u8(..4) {
                0 => {}
                1 => {
                    let arms = [member(&word), member(&format!("{name}{name}:4"))];
                    members.push(Member::unnamed(of(RecordKind::Union, arms).into()));
                }
                _ => members.push(member(&word)),
            }
        }
        [of(RecordKind::Struct, members)]
    };
    for _ in 0..200 {
        let (old, new) = (any_record(), any_record());
        let diff = Diff::new(&set(&old), &set(&new));
        let change = &diff.changed()[0];
        let own: i128 = change.members().iter().map(MemberChange::own_growth_bits).sum();
        let padding = |records: &[Record]| i128::from(records[0].coverage().padding().get());
        assert_eq!(change.padding_growth_bits(), padding(&new) - padding(&old));
        let explained = own + change.shared_growth_bits() + change.padding_growth_bits();
        assert_eq!(explained, 8 * change.growth());
    }
}

#[test]
fn thousands_of_namesakes_find_their_own_past() {
    let build = |extra: &str| -> Vec<Record> {
        (0..2000).map(|index| record(&format!("next:8 own{index}:4 {extra}"))).collect()
    };
    let (old, mut new) = (build(""), build("added:8"));
    fastrand::Rng::with_seed(11).shuffle(&mut new);
    let diff = Diff::new(&set(&old), &set(&new));
    assert_eq!(diff.changed().len(), 2000);
    assert!(diff.changed().iter().all(|change| change.members().len() == 3));
}

#[test]
fn anonymous_enums_are_paired_by_their_enumerators() {
    let anonymous = |names: &str| {
        Declaration::enumeration(
            None,
            Some(4),
            names.split(' ').map(str::to_owned).zip(0..).collect(),
        )
    };
    let old = [anonymous("A B"), anonymous("X Y"), anonymous("GONE")];
    let new = [anonymous("X Y"), anonymous("FIRST A B")];
    let [old, new] = [&old[..], &new[..]].map(|all| TypeSet::default().with_declarations(all, all));
    let diff = Diff::new(&old, &new);
    let changes = diff.changed_enums()[0].enumerators();
    let values: Vec<_> = changes.iter().map(|it| (it.name(), it.before(), it.after())).collect();
    assert_eq!(
        values,
        [("FIRST", None, Some(0)), ("A", Some(0), Some(1)), ("B", Some(1), Some(2))]
    );
    assert_eq!((diff.removed_enums()[0].name(), diff.added_enums().len()), ("{GONE, ...}", 0));
}
