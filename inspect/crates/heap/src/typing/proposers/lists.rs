//! Intrusive lists and trees, whose links point into the middle of their objects.
//!
//! The objects' type is the record that has such a link at the offset that is observed, and the
//! size of the chunks.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use slabfit_binary::program::{Shape, TypeId};

use super::pointers::one_object;
use crate::schema::records;
use crate::typing::claims::{Evidence, Strength, Via};
use crate::typing::plausibility::{SAMPLE_SIZE, Verdict, judge};
use crate::typing::ranking::leaders;
use crate::typing::sink::CONFIRMED;
use crate::typing::tracer::Tracer;

#[derive(Default)]
pub(super) struct Lists {
    heads: Vec<(u64, TypeId, Via)>,
    seen: HashSet<u64>,
    /// For the identity of each link, the records that embed it, with its offset there.
    embedders: HashMap<TypeId, Rc<[(TypeId, u64)]>>,
}

pub(super) fn defer(tracer: &mut Tracer<'_>, address: u64, link: TypeId, via: Via) {
    if !tracer.agenda.lists.seen.contains(&address) {
        tracer.sink.pass.findings += 1;
        tracer.agenda.lists.heads.push((address, link, via));
    }
}

/// Whether any were pending.
pub(super) fn settle(tracer: &mut Tracer<'_>) -> bool {
    let heads = std::mem::take(&mut tracer.agenda.lists.heads);
    // The chunks with a link at one offset, of all the lists that one member heads.
    let mut groups: BTreeMap<(Via, TypeId, u64), Vec<u32>> = BTreeMap::new();
    for &(head, link, via) in &heads {
        let offsets = records::links(&mut tracer.schema.types, link);
        let mut pending = vec![head];
        while let Some(node) = pending.pop() {
            if let Some((chunk, offset)) = tracer.chunks.around(node)
                && tracer.agenda.lists.seen.insert(node)
            {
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
            within.is_some_and(|within| {
                records::has_part(&tracer.schema.types, objects.ty, within, link)
            })
        });
        // A pointer to the link alone does not explain a larger chunk.
        let explains = explains.filter(|objects| {
            tracer.schema.types[objects.ty].identity != tracer.schema.types[link].identity
                || tracer.sink.strength_on(chunk) >= Some(Strength::Owned)
                || tracer.chunks.is_usual(chunk, tracer.schema.types[link].size)
                || claim.requested > 0 && claim.count > 1
                || offset > 0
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
    let sure = hinted.or(is_link_alone.then_some(link));
    let Some(ty) = sure.or_else(|| infer_embedder(tracer, link, offset, &unexplained, known))
    else {
        return unexplained
            .into_iter()
            .for_each(|chunk| tracer.sink.note_untyped_holder(chunk, via.edge));
    };
    let descriptor = tracer.schema.descriptor(ty);
    let evidence = if hinted.is_some() { Evidence::Hint } else { Evidence::List };
    for chunk in unexplained {
        if descriptor.size <= tracer.chunks.capacity(chunk)
            && records::has_part(&tracer.schema.types, ty, offset, link)
        {
            let proposal = one_object(tracer, &descriptor, (chunk, 0), evidence);
            tracer.propose(chunk, via, proposal);
        }
    }
}

/// Whether the chunk is the usual one for a record that starts with the link, and not for the
/// link alone.
#[inline]
pub(super) fn may_start_with_link(tracer: &mut Tracer<'_>, chunk: u32, link: TypeId) -> bool {
    !tracer.chunks.is_usual(chunk, tracer.schema.types[link].size)
        && (embedders(tracer, link).iter()).any(|&(ty, offset)| {
            offset == 0 && tracer.chunks.is_usual(chunk, tracer.schema.types[ty].size)
        })
}

/// `known` is the type of another object on the same list.
fn infer_embedder(
    tracer: &mut Tracer<'_>,
    link: TypeId,
    offset: u64,
    chunks: &[u32],
    known: Option<TypeId>,
) -> Option<TypeId> {
    let smallest = *chunks.iter().min_by_key(|&&chunk| tracer.chunks.capacity(chunk))?;
    let (embedders, mut scored) = (embedders(tracer, link), Vec::new());
    for &(ty, _) in embedders.iter().filter(|(_, at)| *at == offset) {
        let descriptor = tracer.schema.descriptor(ty);
        let capacity = tracer.chunks.capacity(smallest);
        let may_go_on = descriptor.tail.is_some() || descriptor.has_size_hint;
        let fits = if may_go_on {
            descriptor.size <= capacity
        } else {
            tracer.chunks.fills(smallest, descriptor.size)
        };
        if !fits {
            continue;
        }
        let mut verdict = Verdict::default();
        for &chunk in chunks.iter().take(SAMPLE_SIZE) {
            verdict += judge(tracer, ty, tracer.chunks.content(chunk).bytes);
        }
        let is_known = known.is_some_and(|known| {
            tracer.schema.types[known].identity == tracer.schema.types[ty].identity
        });
        // A list's head alone is a record with a link in it, but nobody lists those.
        let has_data =
            descriptor.size > tracer.schema.types[link].size || descriptor.tail.is_some();
        scored.push(((has_data, verdict.faults == 0, is_known, verdict.rank()), ty));
    }
    let scored = leaders(scored);
    // A record that all the others start with is right, if not the whole story.
    let starts_all = |&(_, ty): &(_, TypeId)| {
        scored.iter().all(|(_, other)| records::has_part(&tracer.schema.types, *other, 0, ty))
    };
    scored.iter().copied().find(starts_all).map(|(_, ty)| ty)
}

fn embedders(tracer: &mut Tracer<'_>, link: TypeId) -> Rc<[(TypeId, u64)]> {
    let (identity, size) = (tracer.schema.types[link].identity, tracer.schema.types[link].size);
    if let Some(known) = tracer.agenda.lists.embedders.get(&identity) {
        return Rc::clone(known);
    }
    let mut found = Vec::new();
    for record in tracer.schema.types.records_sized(None, size..=records::MAX_RECORD_SIZE) {
        const MAX_VISITS: usize = 10_000;
        let mut pending = vec![(record, 0)];
        for _ in 0..MAX_VISITS {
            let Some((ty, offset)) = pending.pop() else { break };
            let ty = &tracer.schema.types[ty];
            if ty.identity == identity {
                found.push((record, offset));
            } else if matches!(ty.shape, Shape::Struct | Shape::Union) {
                pending.extend(ty.fields.iter().map(|field| (field.ty, offset + field.offset)));
            }
        }
    }
    let found: Rc<[(TypeId, u64)]> = found.into();
    tracer.agenda.lists.embedders.insert(identity, Rc::clone(&found));
    found
}
