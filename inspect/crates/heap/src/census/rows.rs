//! Makes a census's lists from the tally.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::members::padding_bytes;
use super::result::{
    Census, ContextCensus, HeapTotals, HolderCensus, TypeCensus, TypeShare, UntypedChunks,
};
use super::selection::Owners;
use super::tally::{self, Sums, Tally};
use crate::memory::Image;
use crate::schema::ELEMENT;
use crate::typing::{Typing, View};
use crate::walk::{HeapAllocator, Usage};
use slabfit_binary::program::{TypeId, Types};

/// With the type of each row of its `types`.
pub(super) fn census(
    image: &Image,
    typing: &Typing<'_>,
    owners: &Owners<'_>,
) -> (Census, Vec<TypeId>) {
    let tally = tally::count(typing, owners);
    let (mut by_type, mut by_context) = (BTreeMap::new(), BTreeMap::new());
    let mut evidence: BTreeMap<TypeId, BTreeMap<_, u64>> = BTreeMap::new();
    let mut add = |group: u32, view: &View, sums: Sums| {
        for (id, share) in shares(&typing.types, view, sums) {
            *by_type.entry(id).or_default() += share;
            *by_context.entry((group, id)).or_default() += share;
            if sums.chunks > 0 {
                let name = view.kind.evidence.name();
                *evidence.entry(id).or_default().entry(name).or_default() += sums.chunks;
            }
        }
    };
    for (key, &sums) in &tally.typed {
        add(key.group, &typing.views[key.view as usize], sums);
    }
    // The chunk stays untyped, but it raises the bound of each type that it may hold.
    for (&chunk, claims) in &typing.undecided {
        let group = owners.group_of[typing.heap.chunks[chunk as usize].owner() as usize];
        for claim in claims {
            if let (Some(group), Some(view)) = (group, claim.view()) {
                let sums =
                    Sums { objects: claim.count.into(), inexact_chunks: 1, ..Sums::default() };
                add(group, &typing.views[view], sums);
            }
        }
    }

    let row = |(id, sums)| (type_row(&typing.types, id, sums, evidence.remove(&id)), id);
    let mut types: Vec<_> = by_type.into_iter().map(row).collect();
    types.sort_by(|(a, _), (b, _)| (b.chunk_bytes, &a.name).cmp(&(a.chunk_bytes, &b.name)));
    let (types, ids): (Vec<_>, _) = types.into_iter().unzip();
    let usage = usage_of(owners, |_| true).1;
    let typed_bytes = types.iter().map(|row| row.chunk_bytes).sum();
    let gaps: Vec<_> = typing.heap.gaps.iter().chain(&typing.gaps).cloned().collect();
    let program = &image.modules()[0];
    let census = Census {
        incomplete: !gaps.is_empty(),
        gaps,
        program: program.file_name().to_owned(),
        build_id: program.build_id(),
        context: owners.limited_to.clone(),
        pause_seconds: image.pause().map(|pause| pause.as_secs_f64()),
        heaps: heaps(typing, owners),
        total_bytes: usage.total_bytes,
        free_bytes: usage.free_bytes,
        overhead_bytes: usage.overhead_bytes(),
        chunk_count: usage.chunk_count,
        chunk_bytes: usage.chunk_bytes,
        typed_bytes,
        untyped_bytes: usage.chunk_bytes - typed_bytes,
        types,
        contexts: contexts(&typing.types, owners, by_context),
        holders: holders(typing, &tally),
        untyped: untyped(typing, owners, &tally),
    };
    (census, ids)
}

/// Divides the bytes of chunks between the types that they hold, by size and to the byte.
fn shares(types: &Types<'_>, view: &View, sums: Sums) -> Vec<(TypeId, Sums)> {
    let parts = if view.counted.is_empty() { &[view.kind.objects][..] } else { &view.counted };
    let weight = |index: usize| u128::from(types[parts[index].ty].size.max(1));
    let before = |index: usize| (0..index).map(weight).sum::<u128>();
    let share = |index: usize| {
        let up_to =
            |bytes: u64, end| (u128::from(bytes) * before(end) / before(parts.len())) as u64;
        let of = |bytes| up_to(bytes, index + 1) - up_to(bytes, index);
        let (bytes, rounding, spare) = (of(sums.bytes), of(sums.rounding), of(sums.spare));
        (types[parts[index].ty].identity, Sums { bytes, rounding, spare, ..sums })
    };
    (0..parts.len()).map(share).collect()
}

fn type_row(
    types: &Types<'_>,
    id: TypeId,
    sums: Sums,
    evidence: Option<BTreeMap<&'static str, u64>>,
) -> TypeCensus {
    TypeCensus {
        name: types[id].name.clone(),
        size: types[id].size,
        count: sums.objects,
        count_exact: sums.inexact_chunks == 0,
        chunk_count: sums.chunks,
        chunk_bytes: sums.bytes,
        rounding_bytes: sums.rounding,
        unmeasured_chunks: sums.unmeasured_chunks,
        padding_bytes: padding_bytes(types, id).map(|bytes| bytes.saturating_mul(sums.objects)),
        spare_bytes: sums.spare,
        evidence: evidence.unwrap_or_default(),
        detail: None,
    }
}

/// How many of the owners that count have an allocator that passes, and their usage.
fn usage_of(owners: &Owners<'_>, passes: impl Fn(usize) -> bool) -> (u64, Usage) {
    let chosen = || owners.groups.iter().flatten().filter(|owner| passes(owner.allocator));
    (chosen().count() as u64, chosen().map(|owner| owner.usage).sum())
}

fn heaps(typing: &Typing<'_>, owners: &Owners<'_>) -> Vec<HeapTotals> {
    let totals = |(index, allocator): (usize, &HeapAllocator)| {
        let has_contexts = allocator.has_contexts;
        let (count, usage) = usage_of(owners, |other| other == index);
        (usage.total_bytes > 0).then_some(HeapTotals {
            allocator: allocator.name.clone(),
            context_count: has_contexts.then_some(count),
            blocks: has_contexts.then_some(usage.blocks),
            total_bytes: usage.total_bytes,
            used_bytes: usage.total_bytes - usage.free_bytes,
            free_bytes: usage.free_bytes,
            chunk_count: usage.chunk_count,
            chunk_bytes: usage.chunk_bytes,
        })
    };
    typing.heap.allocators.iter().enumerate().filter_map(totals).collect()
}

fn contexts(
    types: &Types<'_>,
    owners: &Owners<'_>,
    by_context: BTreeMap<(u32, TypeId), Sums>,
) -> Vec<ContextCensus> {
    let mut rows = Vec::new();
    for group in &owners.groups {
        let usage: Usage = group.iter().map(|owner| owner.usage).sum();
        rows.push(ContextCensus {
            name: group[0].name.clone(),
            context_count: group.len() as u64,
            total_bytes: usage.total_bytes,
            used_bytes: usage.total_bytes - usage.free_bytes,
            chunk_count: usage.chunk_count,
            chunk_bytes: usage.chunk_bytes,
            ..ContextCensus::default()
        });
    }
    for ((group, id), sums) in by_context {
        let row = type_row(types, id, sums, None);
        rows[group as usize].typed_bytes += row.chunk_bytes;
        rows[group as usize].types.push(TypeShare {
            name: row.name,
            count: row.count,
            count_exact: row.count_exact,
            chunk_bytes: row.chunk_bytes,
            rounding_bytes: row.rounding_bytes,
            unmeasured_chunks: row.unmeasured_chunks,
            padding_bytes: row.padding_bytes,
            spare_bytes: row.spare_bytes,
        });
    }
    rows.retain(|row| row.total_bytes > 0);
    rows.iter_mut().for_each(|row| row.types.sort_by_key(|share| Reverse(share.chunk_bytes)));
    rows.sort_by_key(|row| Reverse(row.total_bytes));
    rows
}

fn holders(typing: &Typing<'_>, tally: &Tally) -> Vec<HolderCensus> {
    // Every unit has its own edges, so holders that read alike are merged. Row 0 is the root.
    let mut rows = vec![HolderCensus::default()];
    let (mut row_of, mut known) = (vec![0], foldhash::HashMap::default());
    for holder in typing.holders.iter().skip(1) {
        let (parent, label) =
            (row_of[holder.parent as usize], &typing.labels[holder.edge as usize]);
        let type_name = &typing.types[holder.ty].name;
        row_of.push(*known.entry((parent, label, type_name)).or_insert_with(|| {
            let (parent, label, type_name) = (Some(parent), label.clone(), type_name.clone());
            rows.push(HolderCensus { parent, label, type_name, ..HolderCensus::default() });
            rows.len() - 1
        }));
    }
    for (key, sums) in &tally.typed {
        let row = &mut rows[row_of[key.holder as usize]];
        row.count += sums.objects;
        row.chunk_bytes += sums.bytes;
        row.unused_bytes += sums.rounding + sums.spare;
    }
    let mut children = vec![Vec::new(); rows.len()];
    for index in (1..rows.len()).rev() {
        rows[index].total_bytes += rows[index].chunk_bytes;
        if let (Some(parent), total @ 1..) = (rows[index].parent, rows[index].total_bytes) {
            rows[parent].total_bytes += total;
            children[parent].push(index);
        }
    }
    // The smallest first, as they are taken from the end.
    children.iter_mut().for_each(|below| below.sort_by_key(|&index| rows[index].total_bytes));

    let mut ordered: Vec<HolderCensus> = Vec::new();
    let mut pending: Vec<_> = children[0].iter().map(|&index| (index, None::<usize>)).collect();
    while let Some((index, parent)) = pending.pop() {
        let row = std::mem::take(&mut rows[index]);
        let path = match parent {
            Some(parent) if row.label == ELEMENT => format!("{}{ELEMENT}", ordered[parent].path),
            Some(parent) => format!("{} -> {}", ordered[parent].path, row.label),
            None => row.label.clone(),
        };
        pending.extend(children[index].iter().map(|&child| (child, Some(ordered.len()))));
        ordered.push(HolderCensus { path, parent, ..row });
    }
    ordered
}

fn untyped(typing: &Typing<'_>, owners: &Owners<'_>, tally: &Tally) -> Vec<UntypedChunks> {
    let mut rows = BTreeMap::new();
    for (key, &count) in &tally.untyped {
        let row = rows.entry((key.group, key.chunk_bytes)).or_insert_with(|| UntypedChunks {
            context: owners.groups[key.group as usize][0].name.clone(),
            chunk_size: key.chunk_bytes,
            ..UntypedChunks::default()
        });
        row.count += count;
        row.chunk_bytes += count * key.chunk_bytes;
        if let Some(edge) = key.edge.checked_sub(1) {
            *row.pointed_to_by.entry(typing.labels[edge as usize].clone()).or_default() += count;
        }
    }
    let mut rows: Vec<_> = rows.into_values().collect();
    rows.sort_by_key(|row| Reverse(row.chunk_bytes));
    rows
}
