//! Hash tables.

use std::collections::BTreeMap;

use foldhash::HashSet;
use slabfit_binary::program::{Field, TypeId};

use super::arrays::array;
use super::owned_chunk;
use crate::graph::Object;
use crate::memory::words_in;
use crate::schema::Formula;
use crate::schema::shapes::{ChainedTable, Occupancy, OpenTable, Placement};
use crate::typing::claims::{Evidence, Proposal, Via};
use crate::typing::plausibility::{SAMPLE_SIZE, Verdict, judge_at};
use crate::typing::ranking::sole_leader;
use crate::typing::tracer::Tracer;

/// The control bytes are followed by copies of at least this many.
const GROUP_WIDTH: u64 = 8;
const ENTRY_ALIGN: u64 = 8;
const MAX_ENTRY_SIZE: u64 = 1 << 30;

pub(super) fn open(
    tracer: &mut Tracer<'_>,
    table: &OpenTable,
    this: Object<'_>,
    via: Via,
) -> Option<()> {
    let (chunks, size) = (tracer.chunks, tracer.size_of(table.element));
    let value = |formula: &Formula| formula.unsigned(chunks.image, this);
    let (start, buckets) = (value(&table.slots)?, value(&table.buckets)?);
    let slot_bytes = buckets.checked_mul(size)?;
    let (chunk, offset, requested, slots): (_, _, _, Vec<u32>) = match &table.occupancy {
        Occupancy::Status(status) => {
            let chunk =
                owned_chunk(tracer, start, via).filter(|&it| chunks.fills(it, slot_bytes))?;
            let entries = chunks.content(chunk).bytes.chunks_exact(size.max(1) as usize);
            let is_full = |entry| status.read(entry, tracer.size_of(status.ty)) == Some(1);
            let full = (0..buckets as u32).zip(entries).filter(|(_, entry)| is_full(entry));
            (chunk, 0, slot_bytes, full.map(|(slot, _)| slot).collect())
        }
        Occupancy::ControlBytes { control, length, is_reversed } => {
            let control = value(control)?;
            let (chunk, before) = chunks.around(control)?;
            let offset = start.checked_sub(chunks.address(chunk))?;
            let requested = before
                .checked_add(buckets)?
                .checked_add(GROUP_WIDTH)?
                .max(offset.checked_add(slot_bytes)?);
            // Some tables keep one bucket as a sentinel.
            let is_shaped = buckets.is_power_of_two() || (buckets + 1).is_power_of_two();
            if !is_shaped
                || !chunks.fills(chunk, requested)
                || tracer.sink.pass.slots.contains_key(&chunk)
            {
                return None;
            }
            let full =
                (0..).zip(chunks.image.bytes(control, buckets)?).filter(|(_, byte)| **byte < 0x80);
            let mut slots: Vec<u32> = full
                .map(|(index, _)| if *is_reversed { buckets as u32 - 1 - index } else { index })
                .collect();
            slots.sort_unstable();
            if value(length).is_some_and(|length| length != 0 && length != slots.len() as u64) {
                tracer.sink.note_stale(via.edge);
                return None;
            }
            (chunk, offset, requested, slots)
        }
    };
    let objects = tracer.packed(table.element, offset);
    let spare = buckets.saturating_sub(slots.len() as u64) * size;
    tracer.propose_slots(
        chunk,
        via,
        Proposal::new(objects, Evidence::Container, 0, requested).with_spare(spare),
        slots,
    );
    Some(())
}

/// `None` also for a table in shared memory.
pub(super) fn chained(
    tracer: &mut Tracer<'_>,
    table: &ChainedTable,
    this: Object<'_>,
    via: Via,
) -> Option<()> {
    let chunks = tracer.chunks;
    let value = |formula: &Formula| formula.unsigned(chunks.image, this);
    let entry_size = value(&table.entry_size).filter(|size| (1..MAX_ENTRY_SIZE).contains(size))?;
    let heads = buckets(tracer, table, this, via)?;
    let mut seen = HashSet::default();
    let mut chains = |heads: &[u64]| {
        let mut links = Vec::new();
        for mut link in heads.iter().copied() {
            while link != 0 && seen.insert(link) {
                links.push(link);
                link = chunks.image.word(link).unwrap_or(0);
            }
        }
        links
    };
    let (live, free) = (chains(&heads), chains(&[value(&table.first_free)?]));

    let stride = table.link_size + entry_size.next_multiple_of(ENTRY_ALIGN);
    let mut batches: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
    for (index, &link) in live.iter().chain(&free).enumerate() {
        let (chunk, offset) = chunks.around(link).filter(|(_, offset)| offset % stride == 0)?;
        let is_live = index < live.len() && offset + stride <= chunks.capacity(chunk);
        batches.entry(chunk).or_default().extend(is_live.then_some((offset / stride) as u32));
    }
    let heading = tracer.sink.tables.holders[via.holder as usize].edge;
    let (hinted, unit) = (tracer.schema.edge(heading).holds, tracer.schema.edge(heading).unit);
    let hinted = hinted.filter(|&(ty, _)| tracer.size_of(ty) <= entry_size);
    let sample: Vec<u64> = live.iter().take(SAMPLE_SIZE).map(|it| it + table.link_size).collect();
    let sizes = (value(&table.key_size)?, entry_size);
    let Some(ty) = hinted.map(|(ty, _)| ty).or_else(|| entry_type(tracer, sizes, &sample, unit))
    else {
        batches.into_keys().for_each(|chunk| tracer.note_untyped((chunk, 0), via));
        return None;
    };
    let objects = Placement { ty, offset: table.link_size, stride };
    let evidence = if hinted.is_some() { Evidence::Hint } else { Evidence::Container };
    let batch_bytes = value(&table.batch_length)?.saturating_mul(stride);
    for (chunk, mut slots) in batches {
        slots.sort_unstable();
        let requested = if chunks.fills(chunk, batch_bytes) { batch_bytes } else { 0 };
        let proposal = Proposal::new(objects, evidence, 0, requested)
            .hinted(hinted.and_then(|(_, hint)| hint));
        let spare = requested.saturating_sub(slots.len() as u64 * stride);
        tracer.propose_slots(chunk, via, proposal.with_spare(spare), slots);
    }
    Some(())
}

/// The first link of each bucket. The header, the directory and the segments are claimed on the way.
fn buckets(
    tracer: &mut Tracer<'_>,
    table: &ChainedTable,
    this: Object<'_>,
    via: Via,
) -> Option<Vec<u64>> {
    let chunks = tracer.chunks;
    let words =
        |chunk: u32, length: u64| words_in(chunks.content(chunk).bytes).take(length as usize);
    array(tracer, &table.header, this, via)?;
    let (directory, _) = array(tracer, &table.directory, this, via)?;
    let mut segments: Vec<u64> =
        words(directory, table.directory.length.unsigned(chunks.image, this)?).collect();
    segments.sort_unstable();
    segments.dedup();
    let length = table.segment_length.unsigned(chunks.image, this)?;
    let proposal = Proposal::new(
        tracer.packed(table.bucket, 0),
        Evidence::Container,
        length,
        length.checked_mul(8)?,
    );
    let mut heads = Vec::new();
    for segment in segments {
        let chunk =
            chunks.starting_at(segment).filter(|&it| proposal.requested <= chunks.capacity(it))?;
        tracer.propose(chunk, via, proposal.followed(true));
        heads.extend(words(chunk, length).filter(|&head| head != 0));
    }
    Some(heads)
}

/// The struct of the entries' size that starts with a key of the keys' size. Of several, the one
/// whose members make sense, and that is declared closest to the table.
fn entry_type(
    tracer: &mut Tracer<'_>,
    (key_size, entry_size): (u64, u64),
    sample: &[u64],
    unit: Option<u32>,
) -> Option<TypeId> {
    let mut scored = Vec::new();
    for ty in tracer.schema.types.records_sized(unit, entry_size..=entry_size) {
        let record = tracer.schema.types.get(ty);
        let ends_key = |field: &Field| field.offset + tracer.size_of(field.ty) == key_size;
        let starts_with_key = record.fields.first().is_some_and(ends_key);
        if record.size != key_size && !record.fields.iter().any(ends_key) {
            continue;
        }
        let verdict: Verdict = sample.iter().map(|&entry| judge_at(tracer, ty, entry)).sum();
        let is_local =
            record.entry.is_some_and(|it| tracer.schema.types.program.is_in_main_file(it));
        scored.push(((starts_with_key, is_local, verdict.rank()), ty));
    }
    let ((starts_with_key, is_local, (faults, hits)), ty) = sole_leader(scored)?;
    (is_local || starts_with_key && (faults.0 == 0 || hits > 0)).then_some(ty)
}
