//! Types what no declaration explains: the targets of `void *` and of unions, chunks that are larger
//! than their pointer's type, and objects that a pointer leads into the middle of.
//!
//! One object says little, so all the targets of one member are decided together, as a population.
//! They are split by what tells kinds apart: the place in the chunk, the chunk's size, and the small
//! members beside the pointer or in the declared header. A decision stands for later arrivals.

pub(in crate::typing) mod candidates;
pub(super) mod fallback;
mod fit;
pub(in crate::typing) mod lost;
pub(in crate::typing) mod search;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;
use rayon::prelude::*;
use slabfit_binary::program::{TypeId, Types};

use super::pointers::one_object;
use super::speculative;
use crate::memory::words_in;
use crate::schema::{ELEMENT, records};
use crate::typing::batches::{BATCH_SIZE, IN_FLIGHT};
use crate::typing::claims::{Count, Evidence, Inference, Strength, Via};
use crate::typing::plausibility::{SAMPLE_SIZE, sample_of};
use crate::typing::pools::MIN_POOL_SIZE;
use crate::typing::sink::IS_UNSURE;
use crate::typing::tracer::Tracer;
use search::{Choice, MAX_HEADER, Population, Spacing};

/// A pointer whose target has yet to be explained.
#[derive(Clone, Copy)]
pub(in crate::typing) struct Lead {
    pub(in crate::typing) chunk: u32,
    /// The values of the small members beside the pointer.
    pub(in crate::typing) selector: u32,
    pub(in crate::typing) offset: u64,
    pub(in crate::typing) via: Via,
    pub(in crate::typing) declared: Option<TypeId>,
}

/// What the pointers of a population have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Source {
    /// With the edge before it, if it is only the element of a container.
    Edge(u32, u32),
    /// A header means the same whichever member points to it.
    Declared(TypeId),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key {
    source: Source,
    /// `None` for anywhere deep in a large chunk.
    offset: Option<u64>,
    capacity: u64,
    selector: u32,
}

#[derive(Clone)]
enum Decision {
    Text(fallback::Measure),
    Record(Rc<Choice>),
}

#[derive(Default)]
struct Group {
    leads: Vec<Lead>,
    /// How many there were when nothing stood out. It is tried again at twice that.
    failed_at: usize,
    decision: Option<Decision>,
}

#[derive(Default)]
pub(in crate::typing) struct Populations {
    pending: Vec<Lead>,
    groups: HashMap<Key, Group>,
    /// The types that have been found for each source and value of its first selector.
    familiar: HashMap<(Source, u16), Vec<TypeId>>,
    /// By identity, how many objects are in chunks of their usual size, and how many in larger ones.
    fits: Vec<[u32; 2]>,
}

impl Populations {
    #[inline]
    pub(super) fn note_fit(&mut self, ty: TypeId, is_roomy: bool) {
        if self.fits.len() <= ty.index() {
            self.fits.resize(ty.index() + 1, [0; 2]);
        }
        self.fits[ty.index()][usize::from(is_roomy)] += 1;
    }

    fn has_seen(&self, ty: TypeId) -> bool {
        self.fits.get(ty.index()).is_some_and(|counts| *counts != [0; 2])
    }

    /// malloc gives a few chunks more than usual. If many have more, they hold a larger struct.
    fn is_often_roomy(&self, ty: TypeId) -> bool {
        self.fits.get(ty.index()).is_some_and(|&[usual, roomy]| roomy > usual / 4)
    }
}

pub(in crate::typing) fn defer(tracer: &mut Tracer<'_>, lead: Lead) {
    if is_open(tracer, &lead) {
        tracer.sink.pass.findings += 1;
        tracer.agenda.populations.pending.push(lead);
    }
}

/// Whether the chunk still lacks the type that this pointer may give it.
fn is_open(tracer: &Tracer<'_>, lead: &Lead) -> bool {
    tracer.sink.view_on(lead.chunk).is_none_or(|view| match view.kind.evidence {
        Evidence::LargerChunk => lead.declared.is_some() || view.strength == Strength::Scalar,
        Evidence::Pointer if lead.declared == Some(view.kind.objects.ty) && lead.offset == 0 => {
            view.kind.count == Count::Open
                || tracer.schema.is_tagged_header(view.kind.objects.ty)
                || tracer
                    .agenda
                    .populations
                    .is_often_roomy(tracer.schema.types[view.kind.objects.ty].identity)
        }
        // Text at the end of a chunk may be a part of the object before it.
        Evidence::Text => lead.offset < view.kind.objects.offset,
        _ => {
            is_deep(tracer, lead)
                && speculative::is_vacant(tracer, lead.chunk, lead.offset, Types::VOID)
        }
    })
}

fn is_deep(tracer: &Tracer<'_>, lead: &Lead) -> bool {
    lead.offset > MAX_HEADER && tracer.chunks.capacity(lead.chunk) >= MIN_POOL_SIZE
}

fn address_of(tracer: &Tracer<'_>, lead: &Lead) -> u64 {
    tracer.chunks.address(lead.chunk) + lead.offset
}

fn key_of(tracer: &mut Tracer<'_>, lead: &Lead) -> Key {
    let (source, selector) = match lead.declared {
        Some(ty) => {
            let header = tracer.chunks.content(lead.chunk).from(lead.offset).bytes;
            let selector = records::selected(&tracer.schema.descriptor(ty).selectors, header);
            (Source::Declared(tracer.schema.types[ty].identity), selector)
        }
        None => (source_of(tracer, lead.via), lead.selector),
    };
    let offset = (!is_deep(tracer, lead)).then_some(lead.offset);
    Key { source, offset, capacity: tracer.chunks.capacity(lead.chunk), selector }
}

fn source_of(tracer: &Tracer<'_>, via: Via) -> Source {
    let (edge, holder) =
        (tracer.schema.edge(via.edge), &tracer.sink.tables.holders[via.holder as usize]);
    let before = (edge.label == ELEMENT).then(|| tracer.schema.edge(holder.edge).first_alike);
    Source::Edge(edge.first_alike, before.unwrap_or(0))
}

/// The record that a pointer is in, or that has the container which it is in.
fn holder_type(tracer: &Tracer<'_>, via: Via) -> TypeId {
    let holders = &tracer.sink.tables.holders;
    let holder = &holders[via.holder as usize];
    if tracer.schema.edge(via.edge).label == ELEMENT {
        holders[holder.parent as usize].ty
    } else {
        holder.ty
    }
}

/// Decides the populations that have grown, the largest first. Returns whether any were pending.
pub(super) fn settle(tracer: &mut Tracer<'_>) -> bool {
    let pending = std::mem::take(&mut tracer.agenda.populations.pending);
    let mut arrivals: HashMap<Key, Vec<Lead>> = HashMap::default();
    for (index, lead) in pending.iter().enumerate() {
        if index.is_multiple_of(IN_FLIGHT) {
            let next = pending[index..].iter().take(IN_FLIGHT);
            next.for_each(|lead| tracer.touch(lead.chunk));
        }
        if is_open(tracer, lead) {
            arrivals.entry(key_of(tracer, lead)).or_default().push(*lead);
        }
    }
    for (key, mut leads) in largest_first(arrivals) {
        let mut group = tracer.agenda.populations.groups.remove(&key).unwrap_or_default();
        if group.decision.is_none() {
            group.leads.append(&mut leads);
            if group.leads.len() >= group.failed_at * 2 {
                keep_open(tracer, &mut group.leads);
                group.decision = decide(tracer, key.source, &group.leads, false);
                group.failed_at = group.leads.len();
                leads.extend(group.leads.extract_if(.., |_| group.decision.is_some()));
            }
        }
        if let Some(decision) = &group.decision {
            group.leads.append(&mut apply(tracer, decision, &leads));
        }
        tracer.agenda.populations.groups.insert(key, group);
    }
    !pending.is_empty()
}

fn largest_first<K: Ord + Copy>(
    groups: impl IntoIterator<Item = (K, Vec<Lead>)>,
) -> Vec<(K, Vec<Lead>)> {
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_unstable_by_key(|(key, leads)| (Reverse(leads.len()), *key));
    groups
}

/// Leaves one lead for each address that is still unexplained.
fn keep_open(tracer: &Tracer<'_>, leads: &mut Vec<Lead>) {
    leads.retain(|lead| is_open(tracer, lead));
    leads.par_sort_by_key(|lead| (lead.chunk, lead.offset));
    leads.dedup_by_key(|lead| (lead.chunk, lead.offset));
}

/// Tries the undecided again, split in other ways, and then gives up on them. Returns whether there
/// were any.
pub(super) fn settle_leftovers(tracer: &mut Tracer<'_>) -> bool {
    let groups = tracer.agenda.populations.groups.iter_mut().filter(|(_, it)| !it.leads.is_empty());
    let mut leftovers: Vec<(Key, Lead)> = Vec::new();
    for (key, leads) in largest_first(groups.map(|(key, it)| (*key, std::mem::take(&mut it.leads))))
    {
        leftovers.extend(leads.into_iter().map(|lead| (key, lead)));
    }
    let were_any = !leftovers.is_empty();
    let splits: [fn(&Tracer<'_>, Key, &Lead) -> Key; 3] = [
        // Objects of any length, with a flexible array.
        |_, key, _| Key { capacity: 0, ..key },
        // The small members may be data, and the population may be of several types.
        |tracer, key, lead| Key { selector: address_words(tracer, lead), ..key },
        |_, key, _| Key { selector: 0, ..key },
    ];
    for split in splits {
        let mut groups: BTreeMap<Key, Vec<Lead>> = BTreeMap::new();
        for (key, lead) in leftovers.iter().filter(|(_, lead)| is_open(tracer, lead)) {
            groups.entry(split(tracer, *key, lead)).or_default().push(*lead);
        }
        for (key, mut leads) in largest_first(groups) {
            keep_open(tracer, &mut leads);
            if let Some(decision) = decide(tracer, key.source, &leads, true) {
                apply(tracer, &decision, &leads);
            }
        }
    }
    for (_, lead) in &leftovers {
        if is_open(tracer, lead) {
            fallback::explain(tracer, lead);
        }
    }
    were_any
}

/// A bit for each of the chunk's first words that is an address.
fn address_words(tracer: &Tracer<'_>, lead: &Lead) -> u32 {
    let words = words_in(tracer.chunks.content(lead.chunk).bytes).take(16);
    words.fold(0, |bits, word| bits << 1 | u32::from(tracer.chunks.is_address(word)))
}

/// Only as a last resort does a type gain from having been found for the source before.
fn decide(
    tracer: &mut Tracer<'_>,
    source: Source,
    leads: &[Lead],
    is_last_resort: bool,
) -> Option<Decision> {
    let first = *leads.first()?;
    let sample: Vec<Lead> = sample_of(leads.len()).map(|index| leads[index]).collect();
    if first.declared.is_none() && fallback::are_text(tracer, &sample) {
        return Some(Decision::Text(fallback::text_at));
    }
    let mut addresses: Vec<u64> = sample.iter().map(|lead| address_of(tracer, lead)).collect();
    let spacing = match leads.iter().any(|lead| lead.offset != first.offset) {
        true => Some(spacing_of(leads)?),
        false => None,
    };
    if addresses.len() < SAMPLE_SIZE && spacing.is_none() && first.declared.is_none() {
        addresses
            .extend(chain_from(tracer, &first).into_iter().take(SAMPLE_SIZE - addresses.len()));
    }
    let source = (source, key_of(tracer, &first).selector as u16);
    let familiar = tracer.agenda.populations.familiar.get(&source).filter(|_| is_last_resort);
    let population = Population {
        addresses: &addresses,
        declared: first.declared,
        spacing,
        holder: holder_type(tracer, first.via),
        familiar: &familiar.cloned().unwrap_or_default(),
        excluded: None,
    };
    let Some(choice) = search::choose(tracer, &population) else {
        return fallback::are_counted(tracer, &sample)
            .then_some(Decision::Text(fallback::counted_at));
    };
    let familiar = tracer.agenda.populations.familiar.entry(source).or_default();
    familiar.extend((!familiar.contains(&choice.best.ty)).then_some(choice.best.ty));
    tracer.sink.pass.inferences.push(Inference {
        ty: choice.best.ty,
        objects: leads.len() as u64,
        fit: choice.fit,
        margin: choice.runner_up.map(|_| choice.margin),
        runner_up: choice.runner_up,
    });
    Some(Decision::Record(Rc::new(choice)))
}

/// The leads are in order.
fn spacing_of(leads: &[Lead]) -> Option<Spacing> {
    let neighbours = leads.windows(2).filter(|pair| pair[0].chunk == pair[1].chunk);
    let gaps: Vec<u64> = neighbours.map(|pair| pair[1].offset - pair[0].offset).collect();
    let least = *gaps.iter().min().filter(|_| gaps.len() >= 2)?;
    let step = gaps.into_iter().fold(0, crate::typing::pools::gcd);
    // Any allocator's objects are a multiple of its alignment apart.
    Some(if step <= 16 && step < least { Spacing::AtLeast(least) } else { Spacing::Regular(step) })
}

/// The objects that follow one on a chain of its like. A list arrives one object at a time, which
/// would be too few to decide on.
fn chain_from(tracer: &Tracer<'_>, lead: &Lead) -> Vec<u64> {
    const LEAST_LENGTH: usize = 8;
    let chunks = tracer.chunks;
    let capacity = chunks.capacity(lead.chunk);
    let chain = |link: u64| {
        let (mut found, mut chunk) = (vec![address_of(tracer, lead)], lead.chunk);
        while let Some((next, offset)) = chunks.around(chunks.content(chunk).word(link))
            && (chunks.capacity(next), offset) == (capacity, lead.offset)
            && found.len() <= SAMPLE_SIZE
            && !found.contains(&(chunks.address(next) + offset))
        {
            found.push(chunks.address(next) + offset);
            chunk = next;
        }
        found.split_off(1)
    };
    let links = (0..capacity.min(256)).step_by(8);
    links.map(chain).find(|found| found.len() >= LEAST_LENGTH).unwrap_or_default()
}

/// Gives back the leads that the decision does not fit.
fn apply(tracer: &mut Tracer<'_>, decision: &Decision, leads: &[Lead]) -> Vec<Lead> {
    let mut unfit = Vec::new();
    match decision {
        Decision::Text(measure) => {
            for group in leads.chunks(IN_FLIGHT) {
                group.iter().for_each(|lead| tracer.touch_content(lead.chunk));
                let is_unfit = |lead: &&Lead| {
                    is_open(tracer, lead) && !fallback::propose_string(tracer, lead, *measure)
                };
                unfit.extend(group.iter().filter(is_unfit));
            }
        }
        Decision::Record(choice) => {
            for batch in leads.chunks(BATCH_SIZE) {
                let open: Vec<Lead> =
                    batch.iter().filter(|it| is_open(tracer, it)).copied().collect();
                for (lead, verdict) in open.iter().zip(check(tracer, choice, &open)) {
                    match verdict {
                        _ if !is_open(tracer, lead) => {}
                        Some(is_sure) => propose(tracer, choice, lead, Evidence::Inferred, is_sure),
                        None => unfit.push(*lead),
                    }
                }
            }
        }
    }
    unfit
}

/// For each target, `None` if it cannot have the chosen type, or else whether it surely has.
pub(super) fn check(tracer: &mut Tracer<'_>, choice: &Choice, leads: &[Lead]) -> Vec<Option<bool>> {
    let addresses: Vec<u64> = leads.iter().map(|lead| address_of(tracer, lead)).collect();
    choice.check(tracer, &addresses)
}

pub(super) fn propose(
    tracer: &mut Tracer<'_>,
    choice: &Choice,
    lead: &Lead,
    evidence: Evidence,
    is_sure: bool,
) {
    let (descriptor, start) =
        (tracer.schema.descriptor(choice.best.ty), lead.offset - choice.best.shift);
    if choice.is_pooled {
        return speculative::defer_inside(
            tracer,
            descriptor.ty,
            (lead.chunk, start),
            lead.via,
            is_sure,
        );
    }
    let proposal = one_object(tracer, &descriptor, (lead.chunk, start), evidence);
    if tracer.propose(lead.chunk, lead.via, proposal) && !is_sure {
        tracer.sink.mark(lead.chunk, IS_UNSURE);
    }
}
