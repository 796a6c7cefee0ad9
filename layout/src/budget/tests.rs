use super::*;
use crate::diff::tests::{member, of, record, set};
use crate::diff::{ChangeKind, Declaration, NamedRecord, TypeSet};
use crate::{Bits, Form, Member, Record, RecordKind, Type};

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
            Limit::MaxChunkBytes { most: 39 + slack, allocator, tail: None },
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
    let verdict = Baseline::new(&set(&old), &set(&new)).judge_growth(set(&new).records());
    let culprits = vec![("a".to_owned(), ChangeKind::Resized), ("c".to_owned(), ChangeKind::Added)];
    assert_eq!(violations(&verdict), [Violation::Growth { old_size: 8, size: 16, culprits }]);
    let shrunk = Baseline::new(&set(&new), &set(&old));
    assert!(shrunk.judge_growth(set(&old).records()).breaches().is_empty());
}

#[test]
fn a_renumbered_closure_is_held_to_its_own_past() {
    let (small, large) = (record("seen:1"), record("seen:8"));
    let (grown, also_large) = (large.clone(), large.clone());
    let named = |names: [&'static str; 2], records| -> TypeSet {
        names.into_iter().zip(records).map(|(name, it)| NamedRecord::new(name, it)).collect()
    };
    let old = named(["f::{closure#0}", "f::{closure#1}"], [&small, &large]);
    let new = named(["f::{closure#1}", "f::{closure#2}"], [&grown, &also_large]);
    assert_eq!(Baseline::new(&old, &new).judge_growth(new.records()).breaches().len(), 1);

    let unchanged = small.clone();
    let new = named(["f::{closure#1}", "f::{closure#0}"], [&unchanged, &also_large]);
    assert!(Baseline::new(&old, &new).judge_growth(new.records()).breaches().is_empty());
}

#[test]
fn a_further_variant_of_a_type_may_not_be_larger() {
    let (old, new) = ([record("a:4"), record("x:8 y:8")], [record("a:4"), record("a:4 b:4")]);
    let baseline = Baseline::new(&set(&old), &set(&new));
    assert_eq!(baseline.judge_growth(set(&new).records()).breaches().len(), 1);
    let vanished =
        set(&old).records().iter().map(|it| baseline.has_vanished(*it)).collect::<Vec<_>>();
    assert_eq!(vanished, [false, true]);
}

#[test]
fn typedefs_that_lead_in_a_circle_end_the_comparison() {
    let named = |name: &str| Type::new(Form::Named(name.to_owned()), None, None);
    let pointer = |to| Type::new(Form::Pointer { sigil: "*".to_owned(), to }, Some(8), Some(8));
    let circle =
        [Declaration::typedef("a", pointer(named("b"))), Declaration::typedef("b", named("a"))];
    let straight = [Declaration::typedef("a", Type::scalar("int", 4, 4))];
    let [old, new] =
        [(); 2].map(|()| [of(RecordKind::Struct, [Member::new("p", pointer(named("a")))])]);
    let old = set(&old).with_declarations(&circle, []);
    let passes = |declarations| {
        let new = set(&new).with_declarations(declarations, []);
        AbiGate::new(&old, &new).judge(&old).breaches().is_empty()
    };
    assert!(passes(&circle[..]));
    assert!(!passes(&straight[..]));
}
