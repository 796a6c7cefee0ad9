//! Makes a census's lists from the tally.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::holders::holders;
use super::members::padding_bytes;
use super::resident;
use super::result::{
    Census, ContextCensus, HeapTotals, Inferred, TypeCensus, TypeShare, UntypedChunks,
};
use super::selection::Owners;
use super::tally::{self, Sums, Tally};
use crate::memory::Image;

use crate::Gap;
use crate::schema::ELEMENT;
use crate::typing::{Range, Reason, Typing, View, beyond_found};
use crate::walk::{HeapAllocator, Usage};
use slabfit_binary::program::{TypeId, Types};

/// With the type of each row of its `types`, and the row of each of typing's holders.
pub(super) fn census(
    image: &Image,
    typing: &Typing<'_>,
    owners: &Owners<'_>,
) -> (Census, Vec<TypeId>, Vec<Option<usize>>) {
    let (tally, resident) = rayon::join(|| tally::count(typing, owners), || resident::of(typing));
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
    for &(chunk, claim) in &typing.guesses {
        let chunk = typing.chunks.get(chunk);
        if let (Some(group), Some(view)) = (owners.group_of[chunk.owner() as usize], claim.view()) {
            let objects =
                Range::of(&typing.views[view], claim, chunk.capacity(), Some(Reason::LargerChunk));
            add(group, &typing.views[view], Sums { objects, ..Sums::default() });
        }
    }
    let ids: Vec<TypeId> = by_type.keys().copied().collect();
    for (group, id, objects) in beyond_found(typing, &owners.group_of, &ids) {
        let sums = Sums { objects, ..Sums::default() };
        *by_type.entry(id).or_default() += sums;
        by_context.entry((group, id)).and_modify(|known| *known += sums);
    }

    let row = |(id, sums)| {
        let row = type_row(typing, id, sums);
        let evidence = evidence.remove(&id).unwrap_or_default();
        (
            TypeCensus {
                inferred: inferred(typing, id)
                    .filter(|_| evidence.contains_key("inferred") || evidence.contains_key("pool")),
                evidence,
                ..row
            },
            id,
        )
    };
    let mut types: Vec<_> = by_type.into_iter().map(row).collect();
    types.sort_by(|(a, _), (b, _)| (b.chunk_bytes, &a.name).cmp(&(a.chunk_bytes, &b.name)));
    let (types, ids): (Vec<_>, _) = types.into_iter().unzip();
    let usage = usage_of(owners, |_| true).1;
    let typed_bytes = types.iter().map(|row| row.chunk_bytes).sum();
    let gaps: Vec<_> = typing.heap.gaps.iter().chain(&typing.gaps).cloned().collect();
    let program = &image.modules()[0];
    let (holders, holder_rows) = holders(typing, &tally);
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
        contexts: contexts(typing, owners, by_context),
        holders,
        untyped: untyped(typing, owners, &tally),
        hints: typing.hints.clone(),
        resident,
        ..Census::default()
    };
    (census, ids, holder_rows)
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

/// The row of a type of which no object was found.
pub(super) fn empty_row(typing: &Typing<'_>, owners: &Owners<'_>, id: TypeId) -> TypeCensus {
    let mut sums = Sums::default();
    beyond_found(typing, &owners.group_of, &[id])
        .into_iter()
        .for_each(|(.., it)| sums.objects += it);
    type_row(typing, id, sums)
}

fn inferred(typing: &Typing<'_>, id: TypeId) -> Option<Inferred> {
    let own = typing.inferences.iter().filter(|it| typing.types[it.ty].identity == id);
    let rounded = |points: f32| (f64::from(points) * 10.0).round() / 10.0;
    own.max_by_key(|it| it.objects).map(|it| Inferred {
        objects: it.objects,
        fit: rounded(it.fit),
        runner_up: it.runner_up.map(|other| typing.types[other].name.clone()),
        margin: it.margin.map(rounded),
    })
}

fn type_row(typing: &Typing<'_>, id: TypeId, sums: Sums) -> TypeCensus {
    let (types, mut objects) = (&typing.types, sums.objects);
    // Without a library, chunks only lack their types. Any other gap hides the chunks themselves.
    if typing.heap.gaps.iter().any(|gap| !matches!(gap, Gap::MissingLibrary { .. })) {
        objects += Range::unbounded(Reason::UnwalkedHeap);
    }
    if typing.mapped_types.contains(&id) {
        objects += Range::unbounded(Reason::OwnMapping);
    }
    TypeCensus {
        name: types[id].name.clone(),
        size: types[id].size,
        count: objects.found,
        count_min: objects.least,
        count_max: objects.limit(),
        count_exact: objects.is_exact(),
        count_reasons: objects.reasons(),
        chunk_count: sums.chunks,
        chunk_bytes: sums.bytes,
        rounding_bytes: sums.rounding,
        unmeasured_chunks: sums.unmeasured_chunks,
        padding_bytes: padding_bytes(types, id).map(|bytes| bytes.saturating_mul(objects.found)),
        spare_bytes: sums.spare,
        ..TypeCensus::default()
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
    typing: &Typing<'_>,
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
        let row = type_row(typing, id, sums);
        rows[group as usize].typed_bytes += row.chunk_bytes;
        rows[group as usize].types.push(TypeShare {
            name: row.name,
            count: row.count,
            count_min: row.count_min,
            count_max: row.count_max,
            count_exact: row.count_exact,
            chunk_bytes: row.chunk_bytes,
            rounding_bytes: row.rounding_bytes,
            unmeasured_chunks: row.unmeasured_chunks,
            padding_bytes: row.padding_bytes,
            spare_bytes: row.spare_bytes,
        });
    }
    rows.retain(|row| row.total_bytes > 0);
    rows.iter_mut().for_each(|row| {
        row.types.sort_by(|a, b| (b.chunk_bytes, &a.name).cmp(&(a.chunk_bytes, &b.name)))
    });
    rows.sort_by_key(|row| Reverse(row.total_bytes));
    rows
}

fn untyped(typing: &Typing<'_>, owners: &Owners<'_>, tally: &Tally) -> Vec<UntypedChunks> {
    let mut rows = BTreeMap::new();
    for (key, &(count, bytes)) in &tally.untyped {
        let row = rows.entry((key.group, key.chunk_bytes)).or_insert_with(|| UntypedChunks {
            context: owners.groups[key.group as usize][0].name.clone(),
            chunk_size: key.chunk_bytes,
            ..UntypedChunks::default()
        });
        row.count += count;
        row.chunk_bytes += bytes;
        // An element of an array goes by the array's name.
        let path = std::iter::successors(Some(&typing.holders[key.holder as usize]), |it| {
            Some(&typing.holders[it.parent as usize]).filter(|_| it.parent > 0)
        });
        let label =
            path.map(|it| &typing.edges[it.edge as usize].label).find(|label| *label != ELEMENT);
        *row.pointed_to_by.entry(label.map_or(ELEMENT, String::as_str).to_owned()).or_default() +=
            count;
    }
    let mut rows: Vec<_> = rows.into_values().collect();
    rows.sort_by_key(|row| Reverse(row.chunk_bytes));
    rows
}
