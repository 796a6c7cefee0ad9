//! Accounts for the objects that share a chunk: in the program's own pools, after a header, or
//! beside another struct.
//!
//! A pool is not one object. It counts by the objects that were found in it, and the rest of it stays
//! untyped.

use foldhash::HashMap;
use slabfit_binary::program::{TypeId, Types};

use super::Reason;
use super::claims::{Claim, Evidence, Proposal, Via};
use super::plausibility::text_length;
use super::proposers::populations::candidates::has_trailer;
use super::proposers::populations::search::MAX_HEADER;
use super::proposers::speculative::is_vacant;
use super::sink::Trust;
use super::tracer::Tracer;
use crate::memory::words_in;
use crate::schema::records;
use crate::schema::siblings::words;

/// A smaller chunk with several structs in it is one thing, and no pool.
pub(super) const MIN_POOL_SIZE: u64 = 512;
/// A chunk is a pool if it holds this many objects of one type, or the second number of any.
const POOL_OBJECTS: (usize, usize) = (3, 16);
/// So many objects at one place in their chunks are no accident.
const FRAME_OBJECTS: u32 = 8;
/// An object of unknown length is not taken to fill a longer gap, which may be free.
const MAX_GAP: u64 = 1024;
const FREE_WORDS: [&str; 8] =
    ["free", "freelist", "freep", "avail", "unused", "spare", "recycled", "nextfree"];
const ALLOCATOR_WORDS: [&str; 5] = ["pool", "slab", "arena", "allocator", "mempool"];

/// An object that does not have its chunk to itself.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub(crate) chunk: u32,
    pub(crate) offset: u64,
    /// Its share of the chunk. A part that is only guessed at has none.
    pub(crate) bytes: u64,
    pub(crate) claim: Claim,
    pub(crate) doubt: Option<Reason>,
}

pub(super) fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Leaves the parts in order and without overlaps, each with its bytes and any doubt.
pub(super) fn settle(tracer: &mut Tracer<'_>) {
    let mut found = std::mem::take(&mut tracer.sink.pass.parts);
    found.sort_unstable_by_key(|part| {
        (part.chunk, part.offset, std::cmp::Reverse(part.bytes), part.claim.holder)
    });
    let (mut settled, mut loose) = (Vec::new(), Vec::new());
    for all in found.chunk_by(|a, b| a.chunk == b.chunk) {
        let mut parts = distinct(tracer, all);
        let Some(chunk) = parts.first().map(|part| part.chunk) else { continue };
        if is_pool(tracer, &parts) {
            make_pool(tracer, &mut parts);
            settled.append(&mut parts);
            continue;
        }
        parts.retain(|part| type_of(tracer, part) != Types::CHAR);
        match tracer.sink.view_on(chunk).map(|view| (view.kind.evidence, view.kind.objects.ty)) {
            None | Some((Evidence::LargerChunk, _)) => {
                loose.extend((!parts.is_empty()).then_some(parts))
            }
            Some((evidence, ty))
                if evidence != Evidence::Contents && tracer.schema.types[ty].is_record() =>
            {
                settled.append(&mut parts)
            }
            Some(_) => {}
        }
    }
    settled.append(&mut make_frames(tracer, loose));
    settled.sort_by_key(|part| part.chunk);
    let mut doubts = HashMap::default();
    for part in &mut settled {
        let doubt = *doubts
            .entry((part.claim.view(), part.claim.holder))
            .or_insert_with(|| doubt_of(tracer, part.claim));
        part.doubt = doubt.or(part.doubt);
        part.bytes = if doubt == Some(Reason::FreeList) { 0 } else { part.bytes };
    }
    tracer.sink.pass.parts = settled;
}

fn type_of(tracer: &Tracer<'_>, part: &Part) -> TypeId {
    tracer.sink.view_of(part.claim).kind.objects.ty
}

/// Without those that the chunk's own type explains, or that lie within an earlier one.
fn distinct(tracer: &Tracer<'_>, all: &[Part]) -> Vec<Part> {
    let mut parts: Vec<Part> = Vec::new();
    for mut part in all.iter().copied() {
        let (ty, content) =
            (type_of(tracer, &part), tracer.chunks.content(part.chunk).from(part.offset).bytes);
        let last = parts.last_mut().filter(|last| part.offset < last.offset + last.bytes);
        if let Some(last) = last {
            let is_member = records::explains(
                &tracer.schema.types,
                type_of(tracer, last),
                part.offset - last.offset,
                ty,
            );
            last.doubt =
                last.doubt.or((!is_member && ty != Types::CHAR).then_some(Reason::StalePointer));
            continue;
        }
        if ty == Types::CHAR {
            let Some(length) = text_length(tracer.chunks, &content[..content.len().min(4096)])
            else {
                continue;
            };
            (part.bytes, part.claim.count) = (length + 1, length as u32 + 1);
        }
        part.bytes = part.bytes.min(content.len() as u64);
        parts.extend(is_vacant(tracer, part.chunk, part.offset, ty).then_some(part));
    }
    parts
}

fn is_pool(tracer: &Tracer<'_>, parts: &[Part]) -> bool {
    let (chunk, mut counts) = (parts[0].chunk, HashMap::<TypeId, usize>::default());
    for ty in parts.iter().map(|part| type_of(tracer, part)).filter(|&ty| ty != Types::CHAR) {
        *counts.entry(tracer.schema.types[ty].identity).or_default() += 1;
    }
    // A few pointers into an array are only cursors.
    let is_array = tracer.sink.view_on(chunk).is_some_and(|view| {
        view.kind.evidence == Evidence::Contents
            && parts.len() * 4 < tracer.sink.claim_on(chunk).count as usize
    });
    let is_arena = tracer.chunks.heap.owners[tracer.chunks.get(chunk).owner() as usize].is_arena;
    is_arena && !is_array
        || tracer.chunks.capacity(chunk) >= MIN_POOL_SIZE
            && !is_array
            && (parts.len() >= POOL_OBJECTS.1
                || counts.values().any(|&count| count >= POOL_OBJECTS.0))
}

/// The chunk's own object becomes the first part, and each part gets the room that it takes.
fn make_pool(tracer: &mut Tracer<'_>, parts: &mut Vec<Part>) {
    let (chunk, chunks) = (parts[0].chunk, tracer.chunks);
    let claim = tracer.sink.claim_on(chunk);
    if let Some(view) = tracer.sink.view_on(chunk) {
        let (edge, objects) = (view.edge, view.kind.objects);
        let via = Via { holder: tracer.sink.tables.holders[claim.holder as usize].parent, edge };
        if tracer.schema.types[objects.ty].is_record() && objects.offset < parts[0].offset {
            let proposal = Proposal::new(tracer.packed(objects.ty, 0), Evidence::Pool, 1, 0);
            let (view, _) = tracer
                .sink
                .tables
                .intern(&tracer.schema, (via, view.is_speculative, proposal.kind));
            let bytes = tracer.size_of(objects.ty).min(parts[0].offset - objects.offset);
            let claim = Claim::new(view, claim.holder, &proposal);
            parts.insert(0, Part { chunk, offset: objects.offset, bytes, claim, doubt: None });
        }
        tracer.sink.pass.claims[chunk as usize] = Claim::untyped(via, 0);
    }
    let main = tracer.schema.types[type_of(tracer, &parts[parts.len() / 2])].identity;
    let offsets: Vec<u64> = parts
        .iter()
        .filter(|it| tracer.schema.types[type_of(tracer, it)].identity == main)
        .map(|it| it.offset)
        .collect();
    let stride = offsets.windows(2).map(|pair| pair[1] - pair[0]).fold(0, gcd);
    for index in 0..parts.len() {
        let (part, end) =
            (parts[index], parts.get(index + 1).map_or(chunks.capacity(chunk), |it| it.offset));
        let descriptor = tracer.schema.descriptor(type_of(tracer, &part));
        let identity = tracer.schema.types[descriptor.ty].identity;
        let hinted = tracer.schema.hints.size_of(
            identity,
            chunks.image,
            chunks.content(chunk).from(part.offset),
        );
        let (gap, is_regular) = (end - part.offset, identity == main && stride >= part.bytes);
        let bytes = match hinted {
            _ if descriptor.tail.is_some()
                && is_regular
                && hinted.is_none_or(|(bytes, _)| bytes <= stride) =>
            {
                stride
            }
            Some((bytes, _)) => bytes.next_multiple_of(8),
            None if descriptor.tail.is_some() && gap <= MAX_GAP => gap,
            None if is_regular && stride < part.bytes + 32 => stride,
            None => part.bytes.next_multiple_of(8),
        };
        parts[index].bytes = bytes.min(gap);
        // With much room between them, they may be members of larger objects.
        if is_regular && bytes < stride && offsets.len() >= POOL_OBJECTS.1 && hinted.is_none() {
            parts[index].doubt = Some(Reason::LargerStruct);
        }
    }
    tracer.sink.pass.pools.insert(chunk);
}

/// Gives an untyped chunk to its object where many lie alike, and each follows a short header or
/// points to the rest of the chunk. Returns the other parts.
fn make_frames(tracer: &mut Tracer<'_>, chunks: Vec<Vec<Part>>) -> Vec<Part> {
    let key_of = |tracer: &mut Tracer<'_>, part: &Part| {
        let (content, descriptor) =
            (tracer.chunks.content(part.chunk), tracer.schema.descriptor(type_of(tracer, part)));
        let object = content.from(part.offset);
        let is_whole = tracer.chunks.fills(part.chunk, part.offset + descriptor.size);
        let points_around = words_in(&object.bytes[..part.bytes as usize])
            .any(|it| Some(it) == content.address)
            || has_trailer(object, descriptor.size);
        match part.offset <= MAX_HEADER && (is_whole || descriptor.tail.is_some()) {
            // A header that the program's allocator adds is the same for every type.
            true => Some((part.offset, Types::VOID)),
            false => {
                points_around.then(|| (part.offset, tracer.schema.types[descriptor.ty].identity))
            }
        }
    };
    let mut counts = HashMap::<_, u32>::default();
    for part in chunks.iter().flatten() {
        *counts.entry(key_of(tracer, part)).or_default() += 1;
    }
    let mut rest = Vec::new();
    for mut parts in chunks {
        let is_guessed = tracer
            .sink
            .view_on(parts[0].chunk)
            .is_some_and(|it| tracer.schema.types[it.kind.objects.ty].is_record());
        let is_frame = |part: &Part| {
            key_of(tracer, part).is_some_and(|key| counts[&Some(key)] >= FRAME_OBJECTS)
        };
        match parts
            .iter()
            .position(is_frame)
            .filter(|_| !is_guessed)
            .map(|index| parts.remove(index))
        {
            Some(Part { chunk, offset, claim, .. }) => {
                let (view, ty) =
                    (tracer.sink.view_of(claim), tracer.sink.view_of(claim).kind.objects.ty);
                let via = Via {
                    holder: tracer.sink.tables.holders[claim.holder as usize].parent,
                    edge: view.edge,
                };
                let requested =
                    Some(offset + tracer.size_of(ty)).filter(|&it| tracer.chunks.fills(chunk, it));
                let proposal = Proposal::new(
                    tracer.packed(ty, offset),
                    Evidence::Frame,
                    1,
                    requested.unwrap_or(0),
                );
                let (view, _) =
                    tracer.sink.tables.intern(&tracer.schema, (via, true, proposal.kind));
                tracer.sink.pass.claims[chunk as usize] = Claim::new(view, claim.holder, &proposal);
            }
            // They may be members of a struct that is not known.
            None => parts
                .iter_mut()
                .for_each(|part| (part.bytes, part.doubt) = (0, Some(Reason::LargerChunk))),
        }
        rest.append(&mut parts);
    }
    rest
}

pub(super) fn is_named_as_free_list(label: &str) -> bool {
    words(label).iter().any(|word| FREE_WORDS.contains(&word.as_str()))
}

/// A pool keeps its free objects on a list, and they look like live ones.
fn doubt_of(tracer: &Tracer<'_>, claim: Claim) -> Option<Reason> {
    let label = &tracer.schema.edge(tracer.sink.tables.holders[claim.holder as usize].edge).label;
    if is_named_as_free_list(label) {
        return Some(Reason::FreeList);
    }
    let is_allocators = words(label).iter().any(|word| ALLOCATOR_WORDS.contains(&word.as_str()));
    let is_unproven = tracer.sink.history_behind(claim).trust() < Trust::Proven;
    (is_unproven || is_allocators).then_some(Reason::Pool)
}
