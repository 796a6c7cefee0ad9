//! Repairs the states of a Rust future.
//!
//! rustc describes each name once per state, and repeats that description for every other value of
//! the name. An argument that is held across an await is two values: the future keeps it where it
//! was passed, and the body moves it to a local of the same name.

use std::sync::Arc;

use foldhash::HashSet;
use slabfit_layout::{Form, Member, Record, Role, Type};

use crate::dwarf::Fault;

/// Does nothing to the variants of an ordinary enum, whose names never repeat.
pub(super) fn separate_namesakes(members: &mut [Member]) -> Result<(), Fault> {
    let first_state = members.iter().find(|member| member.name() == Some("Unresumed"));
    let Some(unresumed) = first_state.and_then(|state| state.ty().record()).map(Arc::clone) else {
        return Ok(());
    };
    for state in members.iter_mut().filter(|member| member.role() == Role::Variant) {
        if let Some(record) = state.ty().record()
            && let Some(repaired) = repaired(record, unresumed.members())
        {
            *state = with_type(state, with_fields(record, repaired)?.into());
        }
    }
    Ok(())
}

/// Each state lists its locals and then the `arguments`, which the first state has right.
fn repaired(state: &Record, arguments: &[Member]) -> Option<Vec<Member>> {
    let local_count = state.members().len().checked_sub(arguments.len())?;
    let mut seen = HashSet::default();
    let mut fields = state.members().to_vec();
    let mut is_changed = false;
    for (index, field) in state.members().iter().enumerate() {
        if seen.insert((field.name(), field.offset())) {
            continue;
        }
        let argument = index.checked_sub(local_count).map(|index| &arguments[index]);
        fields[index] = match argument.filter(|argument| argument.name() == field.name()) {
            Some(argument) => argument.clone(),
            // Nothing says where a shadowed local is, or what.
            None => Member::new(field.name()?, Type::new(Form::Named("?".to_owned()), None, None)),
        };
        is_changed = true;
    }
    is_changed.then_some(fields)
}

fn with_fields(state: &Record, fields: Vec<Member>) -> Result<Record, Fault> {
    Record::builder(state.kind(), state.target())
        .language(state.language())
        .name(state.name().unwrap_or_default())
        .stated_align(state.stated_align())
        .origin(state.origin().cloned())
        .members(fields)
        .build(state.size())
        .map_err(|error| Fault::new(error.to_string()))
}

fn with_type(state: &Member, ty: Type) -> Member {
    Member::new(state.name().unwrap_or_default(), ty)
        .with_role(Role::Variant)
        .with_stated_align(state.stated_align())
        .at(state.offset().unwrap_or_default())
        .with_line(state.line())
        .with_discriminant(state.discriminant())
}
