//! Puts what was observed in the form that advice is worked out from.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::advice::{
    Allocation, ContextGroup, Copies, MAX_MEMBERS, MemberUse, Population, Tag, TagValue, ValueKind,
};
use slabfit_layout::Record;

use super::observe::{MemberTally, Observed, TagTally};
use super::selection::Owners;
use crate::memory::Image;
use crate::schema::wrappers::is_library;
use crate::typing::Typing;
use crate::walk::Heap;
use slabfit_binary::program::{Type, TypeId};
use slabfit_binary::{Catalog, Reader};

/// Smaller ones hold too little to be worth a change.
const MAX_TYPES: usize = 60;

/// The first of `by_bytes` that the program's author could change.
pub(super) fn worth_advice(typing: &Typing<'_>, by_bytes: &[TypeId]) -> Vec<TypeId> {
    let is_own = |&id: &TypeId| typing.types[id].is_record() && !is_library(&typing.types[id]);
    by_bytes.iter().copied().filter(is_own).take(MAX_TYPES).collect()
}

pub(super) fn contexts(heap: &Heap, owners: &Owners<'_>) -> Vec<ContextGroup> {
    let sets =
        owners.groups.iter().filter(|group| heap.allocators[group[0].allocator].has_contexts);
    sets.map(|group| ContextGroup {
        name: group[0].name.clone(),
        count: group.len() as u64,
        total_bytes: group.iter().map(|owner| owner.usage.total_bytes).sum(),
        chunk_bytes: group.iter().map(|owner| owner.usage.chunk_bytes).sum(),
        first_block_bytes: group.iter().map(|owner| owner.first_block_bytes).sum(),
    })
    .collect()
}

/// Advice needs each type's whole layout, which the module that defines it is read again for.
pub(super) fn of(
    image: &Image,
    typing: &Typing<'_>,
    observed: Vec<Observed>,
    debug_dirs: &[PathBuf],
) -> Vec<Population> {
    let mut by_module: BTreeMap<usize, Vec<Observed>> = BTreeMap::new();
    for observed in observed {
        if let Some(entry) = typing.types[observed.id].entry {
            by_module.entry(typing.types.program.module_of(entry.unit)).or_default().push(observed);
        }
    }
    let mut reader = debug_dirs.iter().fold(Reader::new(), Reader::debug_dir);
    if let Ok(jobs) = rayon::current_num_threads().try_into() {
        reader = reader.jobs(jobs);
    }
    let mut populations = Vec::new();
    for (module, observed) in by_module {
        let names: Vec<_> = observed.iter().map(|it| typing.types[it.id].name.as_str()).collect();
        let Ok(catalog) = reader.read_named(&image.modules()[module].path, &names) else {
            continue;
        };
        populations.extend(observed.iter().filter_map(|observed| {
            let ty = &typing.types[observed.id];
            Some(population(observed, ty, record_of(&catalog, ty)?))
        }));
    }
    populations
}

fn record_of(catalog: &Catalog, ty: &Type) -> Option<Arc<Record>> {
    let is_same = |record: &&Arc<Record>| {
        let mut named = ty.fields.iter().filter(|field| !field.name.is_empty());
        record.size() == ty.size
            && named.all(|field| record.members().iter().any(|it| it.name() == Some(&field.name)))
    };
    catalog.find(&ty.name).ok()?.into_iter().map(|it| it.record()).find(is_same).cloned()
}

fn population(observed: &Observed, ty: &Type, record: Arc<Record>) -> Population {
    let mut counted: Vec<_> = observed.allocations.iter().collect();
    counted.sort_by_key(|(how, _)| (how.model.map(|model| model.to_string()), how.own_bytes));
    let allocations: Vec<_> = counted
        .iter()
        .filter_map(|&(how, &count)| {
            let (is_element, size) = (how.own_bytes.is_none(), how.own_bytes.unwrap_or(ty.size));
            let allocator = how.model?;
            (size >= ty.size).then_some(Allocation { allocator, is_element, size, count })
        })
        .collect();
    // Only an object with a chunk to itself can give way to a pointer to another.
    let is_shareable = counted
        .iter()
        .all(|(how, _)| how.own_bytes.is_some_and(|bytes| observed.has_tail || bytes == ty.size));
    let used = |tally: &MemberTally| MemberUse {
        name: tally.member.field.name.clone(),
        kind: tally.member.kind,
        range: tally.range,
    };
    let mut patterns: Vec<_> =
        observed.patterns.iter().map(|(&set, &count)| (set, count)).collect();
    patterns.sort_unstable();
    let mut tags: Vec<_> = observed.tags.iter().filter(|tag| tag.index < MAX_MEMBERS).collect();
    // Of several that tell the same, people expect an enum or a letter, and one near at hand.
    tags.sort_by_key(|tag| {
        let member = tag.pointed.as_ref().unwrap_or(&observed.members[tag.index].member);
        (member.kind != ValueKind::Enum && member.type_name != "char", tag.pointed.is_some())
    });
    Population {
        name: ty.name.clone(),
        record,
        allocations,
        has_tail: observed.has_tail,
        members: observed.members.iter().take(MAX_MEMBERS).map(used).collect(),
        patterns,
        tags: tags.into_iter().map(|tag| named_tag(observed, tag)).collect(),
        copies: is_shareable.then_some(Copies {
            compared: observed.copies.compared,
            distinct: observed.copies.distinct,
            repeated_bytes: observed.repeated_bytes,
        }),
    }
}

fn named_tag(observed: &Observed, tag: &TagTally) -> Tag {
    let own = &observed.members[tag.index].member;
    let path = match &tag.pointed {
        Some(pointed) => format!("{}->{}", own.field.name, pointed.field.name),
        None => own.field.name.clone(),
    };
    let mut values = tag.values.clone();
    values.sort_unstable();
    let member = tag.pointed.as_ref().unwrap_or(own);
    let value = |(value, count, set)| TagValue { label: member.label(value), count, set };
    Tag { path, member: tag.index, values: values.into_iter().map(value).collect() }
}
