//! Puts what was observed in the form that advice is worked out from.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use slabfit_binary::Reader;
use slabfit_binary::program::{Type, TypeId};
use slabfit_layout::{Allocator, Record};

use super::headers::shared_header;
use super::observe::{self, Aim, MemberTally, Observed, TagTally};
use super::resident::{Resident, ResidentKind};
use super::result::{Census, TypeCensus};
use super::selection::Owners;
use crate::advice::observed::{
    Allocation, Layout, MAX_MEMBERS, MemberUse, OwnerGroup, Population, Tag, TagValue, Totals,
    ValueKind,
};
use crate::schema::Restraints;
use crate::schema::wrappers::is_library;
use crate::typing::Typing;
use crate::walk::Heap;

/// No more types than this can each hold the half per cent that advice starts at.
pub(super) const MAX_TYPES: usize = 200;
/// Tails on fewer objects than one in this many are strays, and leave the type's size fixed.
const STRAY_TAILS: u64 = 100;
/// A malloc hands out a larger chunk than was needed to fewer objects than one in this many.
const STRAY_ROOM: u64 = 4;

pub(super) fn owner_groups(
    heap: &Heap,
    owners: &Owners<'_>,
    resident: &Resident,
) -> Vec<OwnerGroup> {
    let groups = owners.groups.iter().map(|group| OwnerGroup {
        name: group[0].name.clone(),
        is_context: heap.allocators[group[0].allocator].has_contexts,
        count: group.len() as u64,
        total_bytes: group.iter().map(|owner| owner.usage.total_bytes).sum(),
        free_bytes: group.iter().map(|owner| owner.usage.free_bytes).sum(),
        chunk_bytes: group.iter().map(|owner| owner.usage.chunk_bytes).sum(),
        first_block_bytes: group.iter().map(|owner| owner.first_block_bytes).sum(),
        resident_free_bytes: resident.bytes_of(ResidentKind::Free),
        returnable_bytes: resident.returnable_bytes,
        pinned_by: resident.pinned.first().map(|it| it.type_name.clone()),
    });
    groups.collect()
}

/// One for each of `rows`, which are the census's, with their types.
pub(super) fn of(
    typing: &mut Typing<'_>,
    owners: &Owners<'_>,
    census: &Census,
    holder_rows: &[Option<usize>],
    rows: &[(&TypeCensus, TypeId)],
    restraints: &Restraints,
) -> Vec<Population> {
    let ids: Vec<TypeId> = rows.iter().map(|(_, id)| *id).collect();
    let records = records(typing, &ids);
    let layout = |&id: &TypeId| {
        let ty = &typing.types[id];
        match records.get(&id) {
            _ if !ty.is_record() && ty.size == 1 => Layout::Text,
            _ if !ty.is_record() || is_library(ty) || ty.name.ends_with("(anonymous)") => {
                Layout::Foreign
            }
            None => Layout::Unreadable,
            Some(record) if restraints.freezes(ty, record) => Layout::Frozen,
            Some(record)
                if record.origin().is_some_and(|it| it.file().starts_with("/usr/include/")) =>
            {
                Layout::Foreign
            }
            Some(record) => Layout::Editable(Arc::clone(record)),
        }
    };
    let layouts: Vec<Layout> = ids.iter().map(layout).collect();
    let is_looked_into = |layout: &Layout| matches!(layout, Layout::Editable(_) | Layout::Text);
    let wanted = ids.iter().zip(&layouts).filter(|(_, layout)| is_looked_into(layout));
    let wanted: Vec<TypeId> = wanted.map(|(id, _)| *id).collect();

    let is_lasting = typing.heap.owners.iter().map(|owner| {
        // Contexts that grow in blocks are made to be emptied all at once.
        let is_emptied = owner.model.is_some_and(Allocator::has_block_sizes);
        !owner.is_arena && (!is_emptied || restraints.is_lasting(&owner.name))
    });
    let aim = Aim::Advice { is_lasting: &is_lasting.collect::<Vec<_>>() };
    let mut all = observe::all(typing, owners, &wanted, aim).into_iter();
    let populations = rows.iter().zip(layouts).map(|((row, id), layout)| {
        let observed = is_looked_into(&layout).then(|| all.next()).flatten().unwrap_or_default();
        let is_editable = matches!(layout, Layout::Editable(_));
        let header = if is_editable { shared_header(&mut typing.types, *id) } else { Vec::new() };
        let mut in_tables =
            typing.views.iter().filter(|it| it.kind.is_sparse).flat_map(|it| &it.counted);
        let is_in_tables = in_tables.any(|part| typing.types[part.ty].identity == *id);
        let most_copied =
            observed.copied_under.iter().max_by_key(|&(holder, bytes)| (bytes, holder));
        let holder = most_copied.and_then(|(&holder, _)| holder_rows[holder as usize]);
        let copied_under = holder.map(|row| census.holders[row].path.clone());
        Population {
            is_in_tables,
            header,
            copied_under,
            ..population(&observed, row, totals(row, census), layout)
        }
    });
    populations.collect()
}

/// Advice needs each type's whole layout, which the module that defines it is read again for.
fn records(typing: &Typing<'_>, ids: &[TypeId]) -> HashMap<TypeId, Arc<Record>> {
    let (types, image) = (&typing.types, typing.image);
    let mut by_module: BTreeMap<usize, Vec<(TypeId, usize)>> = BTreeMap::new();
    for &id in ids.iter().filter(|&&id| types[id].is_record() && !is_library(&types[id])) {
        if let Some(entry) = types[id].entry {
            let place = (id, types.program.section_offset(entry));
            by_module.entry(types.program.module_of(entry.unit)).or_default().push(place);
        }
    }
    let mut reader = image.debug_dirs().iter().fold(Reader::new(), Reader::debug_dir);
    if let Ok(jobs) = rayon::current_num_threads().try_into() {
        reader = reader.jobs(jobs);
    }
    let mut records = HashMap::default();
    for (module, places) in by_module {
        let offsets: Vec<usize> = places.iter().map(|(_, offset)| *offset).collect();
        // A failure shows as bytes that were not judged.
        let found = reader.read_at(&image.modules()[module].path, &offsets).unwrap_or_default();
        for (id, offset) in places {
            let mut alike =
                found.iter().filter(|(at, record)| *at == offset && is_same(&types[id], record));
            records.extend(alike.next().map(|(_, record)| (id, Arc::clone(record))));
        }
    }
    records
}

/// Split and shared debug files each have an entry at any one offset.
fn is_same(ty: &Type, record: &Record) -> bool {
    let mut named = ty.fields.iter().filter(|field| !field.name.is_empty());
    record.size() == ty.size
        && named.all(|field| record.members().iter().any(|it| it.name() == Some(&field.name)))
}

fn totals(row: &TypeCensus, census: &Census) -> Totals {
    let holders = census.holders.iter().filter(|holder| holder.type_name == row.name);
    Totals {
        count: row.count,
        count_min: row.count_min,
        count_max: row.count_max,
        bytes: row.chunk_bytes,
        spare_bytes: row.spare_bytes,
        spare_holder: holders
            .max_by_key(|holder| holder.unused_bytes)
            .map(|holder| holder.path.clone()),
    }
}

fn population(observed: &Observed, row: &TypeCensus, totals: Totals, layout: Layout) -> Population {
    let counted = observed.allocations.iter().map(|(how, &count)| Allocation { count, ..*how });
    let mut allocations: Vec<_> = counted.collect();
    allocations.sort_by_cached_key(|it| {
        (it.allocator.map(|it| it.to_string()), it.size, it.is_element, it.is_lasting)
    });
    let used = |tally: &MemberTally| MemberUse {
        name: tally.member.field.name.clone(),
        kind: tally.member.kind,
        range: tally.range,
        declared: tally.member.declared,
    };
    let mut patterns: Vec<_> = observed.patterns.values().copied().collect();
    patterns.sort_unstable_by_key(|pattern| pattern.set);
    let mut tags: Vec<_> = observed.tags.iter().filter(|tag| tag.index < MAX_MEMBERS).collect();
    // Of several that tell the same, people expect an enum or a letter, and one near at hand.
    tags.sort_by_key(|tag| {
        let member = tag.pointed.as_ref().unwrap_or(&observed.members[tag.index].member);
        (member.kind != ValueKind::Enum && member.type_name != "char", tag.pointed.is_some())
    });
    Population {
        name: row.name.clone(),
        size: row.size,
        layout,
        totals,
        allocations,
        is_in_tables: false,
        header: Vec::new(),
        has_tail: observed.with_tails * STRAY_TAILS > observed.count
            || observed.with_room * STRAY_ROOM > observed.count,
        members: observed.members.iter().take(MAX_MEMBERS).map(used).collect(),
        patterns,
        tags: tags.into_iter().map(|tag| named_tag(observed, tag)).collect(),
        copies: observed.copies,
        copied_under: None,
        blanks: observed.blanks,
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
