//! Intrusive lists and trees, whose links point into the middle of their objects.
//!
//! The objects' type is the record that has such a link at the offset that is observed, and the
//! size of the chunks.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use slabfit_binary::program::TypeId;

use super::pointers::one_object;
use super::populations::search::{self, Population};
use super::populations::{self, Lead};
use crate::memory::ReadAhead;
use crate::schema::records;
use crate::typing::batches::BATCH_SIZE;
use crate::typing::claims::{Evidence, Strength, Via};
use crate::typing::plausibility::SAMPLE_SIZE;
use crate::typing::sink::{CONFIRMED, HAS_UNTYPED_POINTER};
use crate::typing::tracer::Tracer;

/// A member with larger values is data, whatever it is called.
const MAX_TAG: u64 = 256;
/// After so many short lists of one shape have told nothing, the rest are only decided together.
const MAX_FAILURES: u32 = 4;

#[derive(Default)]
pub(super) struct Lists {
    heads: Vec<(u64, TypeId, Via)>,
    seen: Links,
    /// By link, offset and capacity, the searches in a row that have found no type.
    failures: HashMap<(TypeId, u64, u64), u32>,
}

/// A set of places in chunks. Nearly every chunk has at most one, near its start, which needs no hashing.
#[derive(Default)]
struct Links {
    /// For each chunk, one more than the offset of its first.
    first: Vec<u8>,
    others: HashSet<(u32, u64)>,
}

impl Links {
    fn contains(&self, (chunk, offset): (u32, u64)) -> bool {
        self.first.get(chunk as usize).is_some_and(|&first| u64::from(first) == offset + 1)
            || !self.others.is_empty() && self.others.contains(&(chunk, offset))
    }

    /// Returns whether it is new.
    fn insert(&mut self, (chunk, offset): (u32, u64)) -> bool {
        match (&mut self.first[chunk as usize], u8::try_from(offset + 1)) {
            (first @ 0, Ok(place)) => {
                *first = place;
                true
            }
            (first, place) => Ok(*first) != place && self.others.insert((chunk, offset)),
        }
    }
}

pub(super) fn defer(tracer: &mut Tracer<'_>, address: u64, link: TypeId, via: Via) {
    if tracer.chunks.around(address).is_none_or(|place| !tracer.agenda.lists.seen.contains(place)) {
        tracer.sink.pass.findings += 1;
        tracer.agenda.lists.heads.push((address, link, via));
    }
}

/// Whether any were pending.
pub(super) fn settle(tracer: &mut Tracer<'_>) -> bool {
    let heads = std::mem::take(&mut tracer.agenda.lists.heads);
    // The chunks with a link at one offset, of all the lists that one member heads.
    let mut groups: BTreeMap<(Via, TypeId, u64), Vec<u32>> = BTreeMap::new();
    let mut ahead = ReadAhead::default();
    for &(head, link, via) in &heads {
        tracer.agenda.lists.seen.first.resize(tracer.chunks.numbers().len(), 0);
        let offsets = records::links(&mut tracer.schema.types, link);
        let mut pending = vec![head];
        while let Some(node) = pending.pop() {
            if let Some((chunk, offset)) = tracer.chunks.around(node)
                && tracer.agenda.lists.seen.insert((chunk, offset))
            {
                ahead.visit(tracer.chunks.image, node);
                groups.entry((via, link, offset)).or_default().push(chunk);
                pending.extend(
                    offsets.iter().filter_map(|offset| tracer.chunks.image.word(node + offset)),
                );
            }
        }
    }
    for ((via, link, offset), chunks) in groups {
        settle_group(tracer, via, link, offset, &chunks);
    }
    !heads.is_empty()
}

fn settle_group(tracer: &mut Tracer<'_>, via: Via, link: TypeId, offset: u64, chunks: &[u32]) {
    // A chunk whose type explains the link needs nothing more. It may hold the list's head.
    let (mut unexplained, mut known) = (Vec::new(), None);
    for &chunk in chunks {
        let claim = tracer.sink.claim_on(chunk);
        let objects = claim.view().map(|view| tracer.sink.tables.views[view].kind.objects);
        let explains = objects.filter(|objects| {
            let within = offset.checked_sub(objects.offset).map(|at| at % objects.stride.max(1));
            within.is_some_and(|within| tracer.schema.explains(objects.ty, within, link))
        });
        // A pointer to the link alone does not explain a larger chunk.
        let explains = explains.filter(|objects| {
            tracer.schema.types[objects.ty].identity != tracer.schema.types[link].identity
                || tracer.sink.strength_on(chunk) >= Some(Strength::Owned)
                || tracer.chunks.is_usual(chunk, tracer.schema.types[link].size)
                || claim.requested > 0 && claim.count > 1
                || offset > 0 && tracer.sink.strength_on(chunk) > Some(Strength::Loose)
        });
        match explains {
            Some(objects) if claim.count == 1 && objects.offset == 0 => {
                known = Some(objects.ty);
                tracer.sink.mark(chunk, CONFIRMED);
            }
            Some(_) => {}
            None if tracer.sink.strength_on(chunk) >= Some(Strength::Owned) => {}
            None => unexplained.push(chunk),
        }
    }
    if unexplained.is_empty() {
        return;
    }
    let heading_edge = tracer.sink.tables.holders[via.holder as usize].edge;
    let hinted = tracer.schema.edge(via.edge).holds.or(tracer.schema.edge(heading_edge).holds);
    // A plain pointer to chunks that the link alone fills is a tree with no data, and no list's head.
    let size = tracer.schema.types[link].size;
    let is_link_alone = offset == 0
        && known.is_none()
        && !tracer.schema.edge(via.edge).is_in_plumbing
        && unexplained.iter().all(|&chunk| tracer.chunks.is_usual(chunk, size));
    if let Some((ty, hint)) = hinted.or(is_link_alone.then_some((link, None))) {
        let evidence =
            hinted.map_or(Evidence::List, |_| hint.map_or(Evidence::Container, |_| Evidence::Hint));
        let descriptor = tracer.schema.descriptor(ty);
        for chunk in unexplained {
            if descriptor.size <= tracer.chunks.capacity(chunk)
                && records::has_part(&tracer.schema.types, ty, offset, link)
            {
                let proposal = one_object(tracer, &descriptor, (chunk, 0), evidence);
                tracer.propose(chunk, via, proposal.hinted(hint));
            }
        }
        return;
    }
    // A list may hold several types, so each size of chunk and each value of a tag is decided apart,
    // the commonest first.
    let (chunks, descriptor) = (tracer.chunks, tracer.schema.descriptor(link));
    let tags = descriptor.selectors.first().filter(|(it, _)| records::is_named_as_tag(it));
    let kind_of = |&chunk: &u32| {
        let tag =
            tags.and_then(|(tag, size)| tag.read(chunks.content(chunk).from(offset).bytes, *size));
        (chunks.capacity(chunk), tag.filter(|&value| value < MAX_TAG))
    };
    let mut kinds: BTreeMap<(u64, Option<u64>), Vec<u32>> = BTreeMap::new();
    unexplained.iter().for_each(|chunk| kinds.entry(kind_of(chunk)).or_default().push(*chunk));
    let mut sizes: Vec<Vec<u32>> = kinds.into_values().collect();
    sizes.sort_by_key(|alike| std::cmp::Reverse(alike.len()));
    let mut familiar = Vec::from_iter(known);
    for alike in sizes {
        let addresses: Vec<u64> =
            alike.iter().take(SAMPLE_SIZE).map(|&it| chunks.address(it) + offset).collect();
        let population = Population {
            addresses: &addresses,
            declared: Some(link),
            spacing: None,
            holder: link,
            familiar: &familiar,
            excluded: None,
        };
        // One link in a large chunk is more likely that of a pool, which is decided as a whole later.
        let may_be_pool = alike.len() == 1 && offset > search::MAX_HEADER;
        let shape = (tracer.schema.types[link].identity, offset, chunks.capacity(alike[0]));
        let failures = tracer.agenda.lists.failures.get(&shape).copied().unwrap_or(0);
        let is_worth_trying = !may_be_pool
            && (alike.len() >= SAMPLE_SIZE || failures < MAX_FAILURES || !familiar.is_empty());
        let choice = is_worth_trying.then(|| search::choose(tracer, &population)).flatten();
        tracer.agenda.lists.failures.insert(shape, if choice.is_some() { 0 } else { failures + 1 });
        familiar.extend(choice.as_ref().map(|choice| choice.best.ty));
        for batch in alike.chunks(BATCH_SIZE) {
            let lead =
                |&chunk: &u32| Lead { chunk, selector: 0, offset, via, declared: Some(link) };
            let leads: Vec<Lead> = batch.iter().map(lead).collect();
            let verdicts =
                choice.as_ref().map(|choice| (choice, populations::check(tracer, choice, &leads)));
            for (index, lead) in leads.into_iter().enumerate() {
                if let Some((choice, verdicts)) = &verdicts
                    && let Some(is_sure) = verdicts[index]
                {
                    populations::propose(tracer, choice, &lead, Evidence::List, is_sure);
                } else {
                    tracer.sink.mark(lead.chunk, HAS_UNTYPED_POINTER);
                    tracer.note_untyped((lead.chunk, offset), via);
                    populations::defer(tracer, lead);
                }
            }
        }
    }
}
