use std::sync::Arc;

use super::*;
use crate::{Form, Member, Qualifier, Record, RecordKind, Target, Type};

fn scalar(name: &str, size: u64) -> Member {
    let ty = ["char", "short", "int", "long"][size.ilog2() as usize];
    Member::new(name, Type::scalar(ty, size, size))
}

fn record(kind: RecordKind, members: impl IntoIterator<Item = Member>) -> Record {
    Record::builder(kind, Target::X86_64).members(members).place().unwrap()
}

fn plan(members: impl IntoIterator<Item = Member>) -> Plan {
    Plan::new("s", &Arc::new(record(RecordKind::Struct, members)))
}

fn names(list: &str) -> Vec<String> {
    list.split(' ').map(str::to_owned).collect()
}

fn union(a: &str, b: &str) -> Edit {
    Edit::Union(vec![("x".into(), names(a)), ("y".into(), names(b))])
}

fn retype(member: &str, ty: &str) -> Edit {
    Edit::Retype { member: member.into(), declaration: Declaration::new(ty) }
}

fn paths(record: &Record) -> Vec<String> {
    record.walk().map(|each| each.path().to_owned()).collect()
}

fn mixed() -> Plan {
    plan([scalar("a", 1), scalar("b", 8), scalar("c", 1), scalar("d", 8), scalar("e", 4)])
}

#[test]
fn a_fault_names_its_step_edit_and_word() {
    let error = mixed()
        .step(vec![Edit::Remove(names("a"))])
        .step(vec![retype("b", "int"), Edit::Remove(names("c a"))])
        .run()
        .unwrap_err();
    assert_eq!(error.fault(), &Fault::AlreadyRemoved { member: "a".into(), step: 0 });
    assert_eq!((error.step(), error.edit(), error.word()), (Some(1), Some(1), Some("a")));

    let add = Edit::Add { name: None, declaration: Declaration::new("int b") };
    let error = mixed().step(vec![add]).run().unwrap_err();
    assert_eq!(error.fault(), &Fault::DuplicateMember("b".into()));
    assert_eq!((error.step(), error.edit()), (Some(0), None));
}

#[test]
fn empty_lists_and_impossible_fractions_are_faults() {
    let fault = |edit| mixed().step(vec![edit]).run().unwrap_err().fault().clone();
    assert_eq!(fault(Edit::Union(Vec::new())), Fault::NoMembers);
    assert_eq!(fault(Edit::Outline(Outline::new("p", Vec::new()))), Fault::NoMembers);
    let too_many = Outline::new("p", names("b")).with_populated(1.5);
    assert_eq!(fault(Edit::Outline(too_many)), Fault::BadFraction(1.5));
}

#[test]
fn a_member_inside_another_is_refused_in_either_order() {
    for list in ["x b", "b x"] {
        let plan = mixed().step(vec![union("a b", "d")]).step(vec![Edit::Remove(names(list))]);
        assert!(matches!(plan.run().unwrap_err().fault(), Fault::Nested { .. }));
    }
}

#[test]
fn members_leave_several_unions_at_once() {
    let inner = Edit::Union(vec![("p".into(), names("a")), ("q".into(), names("b c"))]);
    let steps = vec![union("a b c", "d e"), inner, Edit::MoveOut(names("e c d"))];
    let outcome = mixed().step(steps).run().unwrap();
    assert_eq!(paths(outcome.last().declared()), ["e", "d", "x.c", "x.p.a", "x.q.b"]);
}

#[test]
fn each_final_member_says_where_it_came_from() {
    let outline = Edit::Outline(Outline::new("more", names("d")));
    let outcome = mixed().step(vec![retype("e", "short"), union("a", "c"), outline]).run().unwrap();
    let structs = outcome.structs(Order::Best);
    let [planned, side] = &structs[..] else { panic!("{structs:?}") };
    assert_eq!((planned.record().size(), side.name()), (24, "s_more"));
    assert_eq!(side.members()[0].source(), Some(&[3][..]));

    let named = |name| planned.members().iter().find(|each| each.member().name() == name).unwrap();
    assert_eq!((named(Some("more")).source(), named(Some("more")).side()), (None, Some("s_more")));
    assert_eq!(named(Some("e")).written_type(), Some("short"));
    assert!(named(Some("e")).is_changed() && !named(Some("b")).is_changed());
    let arm = &named(None).inner().unwrap()[1];
    assert!(arm.is_label());
    assert_eq!(arm.inner().unwrap()[0].source(), Some(&[2][..]));
}

#[test]
fn members_are_traced_through_a_reordering_alone() {
    let structs = mixed().run().unwrap().structs(Order::Best);
    assert_eq!(structs[0].record().size(), 24);
    for each in structs[0].members() {
        assert_eq!(each.member().name(), Some(&*names("a b c d e")[each.source().unwrap()[0]]));
    }
}

#[test]
fn a_qualified_struct_takes_the_alignment_of_its_edited_members() {
    let inner = Type::from(record(RecordKind::Struct, [scalar("wide", 8), scalar("narrow", 1)]));
    let constant = Form::Qualified { qualifier: Qualifier::Const, of: inner };
    let members = [scalar("a", 1), Member::new("in", Type::new(constant, Some(16), Some(8)))];
    let outcome = plan(members).step(vec![Edit::Remove(names("wide"))]).run().unwrap();
    assert_eq!(outcome.last().declared().size(), 2);
}

#[test]
fn an_atomic_struct_keeps_its_raised_alignment_when_reordered() {
    let inner = Arc::new(record(RecordKind::Struct, [scalar("a", 4), scalar("b", 4)]));
    let atomic = Form::Qualified { qualifier: Qualifier::Atomic, of: inner.clone().into() };
    assert_eq!(Type::new(atomic, Some(8), Some(8)).with_inline_record(inner).align(), Some(8));
}

#[test]
fn a_named_union_that_ends_in_an_array_stays_last() {
    let tail = Member::new("bytes", Type::scalar("char", 1, 1).array(Some(0)));
    let builder = Record::builder(RecordKind::Union, Target::X86_64).name("payload");
    let payload = builder.members([tail, scalar("word", 4)]).place().unwrap();
    let plan = plan([scalar("a", 4), Member::new("payload", payload.into())]);

    let add = Edit::Add { name: None, declaration: Declaration::new("int b") };
    let outcome = plan.clone().step(vec![add]).run().unwrap();
    assert_eq!(paths(outcome.last().declared()), ["a", "b", "payload"]);
    let error = plan.step(vec![union("a", "payload")]).run().unwrap_err();
    assert_eq!(error.fault(), &Fault::OpenEnded("payload".into()));
}

#[test]
fn other_types_are_known_once_they_are_given() {
    let builder = Record::builder(RecordKind::Struct, Target::X86_64).name("pair");
    let pair = builder.members([scalar("x", 8), scalar("y", 8)]).place().unwrap();
    let plan = plan([scalar("a", 1)]).step(vec![retype("a", "struct pair[2]")]);
    assert!(matches!(plan.run().unwrap_err().fault(), Fault::Type(TypeFault::Unknown { .. })));
    assert_eq!(plan.types([pair.into()]).run().unwrap().last().best_size(), 32);
}

#[test]
fn a_type_that_multiplies_is_not_written_out() {
    let mut ty = Type::scalar("int", 4, 4);
    for _ in 0..40 {
        let parameters = vec![ty.clone(), ty.clone()];
        let function = Form::Function { returns: ty, parameters, variadic: false };
        ty = types::pointer_to(Type::new(function, None, None), Target::X86_64);
    }
    let outcome = plan([Member::new("hook", ty)]).run().unwrap();
    assert_eq!(outcome.c_source(Order::Best), Err(EmitError::TooLong));
}

#[test]
fn the_touched_members_are_those_that_an_edit_reaches() {
    let edits = vec![Edit::Remove(names("a")), retype("e", "short"), union("b", "c")];
    let touched = mixed().step(edits).run().unwrap().touched();
    let facts: Vec<_> = touched.iter().map(|each| (each.path(), each.shares_bytes())).collect();
    assert_eq!(facts, [("a", false), ("b", true), ("c", true), ("e", false)]);
}

#[test]
fn built_in_types_have_the_sizes_of_a_16_bit_target() {
    let builder = Record::builder(RecordKind::Struct, Target::new(2, 2));
    let plan = Plan::new("s", &Arc::new(builder.member(scalar("a", 1)).place().unwrap()));
    let run = |ty| plan.clone().step(vec![retype("a", ty)]).run();
    let sizes = ["int", "long", "uint32_t", "void *"].map(|ty| run(ty).unwrap().last().best_size());
    assert_eq!(sizes, [2, 4, 4, 2]);
    assert!(run("uint32_t").unwrap().c_source(Order::Best).unwrap().contains("unsigned long a;"));
    assert!(run("double").is_err());
}
