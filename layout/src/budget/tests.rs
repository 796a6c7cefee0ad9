use super::*;
use crate::diff::ChangeKind;
use crate::diff::tests::{member, of, record, set};
use crate::{Bits, Member, Record, RecordKind};

fn violations(verdict: &Verdict) -> Vec<Violation> {
    verdict.breaches().iter().map(|breach| breach.violation().clone()).collect()
}

fn apart<'a>(names: [&str; 2], records: &'a [Record]) -> Result<Verdict<'a>, BudgetError> {
    Limit::NoOverlap(names.map(str::to_owned).into()).judge(set(records).records())
}

#[test]
fn each_limit_holds_at_its_value_and_fails_below_it() {
    let records = [record("a:1 b:8 c:1")];
    let (line_size, allocator) = (16.try_into().unwrap(), "pg18-aset".parse().unwrap());
    for slack in [0, 1] {
        for limit in [
            Limit::MaxSize(23 + slack),
            Limit::MaxPadding(13 + slack),
            Limit::MaxCacheLines { most: 1 + slack, line_size },
            Limit::MaxChunkBytes { most: 39 + slack, allocator },
        ] {
            let verdict = limit.judge(set(&records).records()).unwrap();
            assert_eq!(verdict.breaches().len() as u64, 1 - slack, "{limit:?}");
        }
    }
}

#[test]
fn members_are_found_by_their_path_or_its_end() {
    let arms = [Member::new("p", record("x:4 y:4").into()), Member::new("q", record("x:8").into())];
    let union = Member::new("u", of(RecordKind::Union, arms).into());
    let records = [of(RecordKind::Struct, [member("id:8"), union]), record("id:8")];

    let verdict = apart(["y", "u.q.x"], &records).unwrap();
    let members = ["y", "u.q.x"].map(str::to_owned);
    let offset = Bits::from_bytes(12);
    assert_eq!(violations(&verdict), [Violation::Overlap { members, offset }]);
    assert!(matches!(verdict.caveats(), [Caveat::PassedOver(miss)] if miss.member() == "y"));
    assert!(apart(["id", "u"], &records).unwrap().breaches().is_empty());
    assert!(matches!(apart(["id", "x"], &records), Err(BudgetError::AmbiguousMember { .. })));
    assert!(matches!(apart(["id", "z"], &records), Err(BudgetError::UnknownMember { .. })));
}

#[test]
fn growth_names_the_members_behind_it() {
    let (old, new) = ([record("a:4 b:4")], [record("a:8 b:4 c:4")]);
    let verdict = Baseline::new(&set(&old)).judge_growth(set(&new).records());
    let culprits = vec![("a".to_owned(), ChangeKind::Resized), ("c".to_owned(), ChangeKind::Added)];
    assert_eq!(violations(&verdict), [Violation::Growth { old_size: 8, size: 16, culprits }]);
    assert!(Baseline::new(&set(&new)).judge_growth(set(&old).records()).breaches().is_empty());
}
