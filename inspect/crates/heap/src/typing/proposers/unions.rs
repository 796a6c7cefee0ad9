//! Works out which arm of a C union is live, from a tag beside it.
//!
//! An enumerator that is named after an arm settles it. Otherwise the objects with each value of
//! the tag vote: the arm whose pointers all make sense, if it is the only one.

use std::rc::Rc;

use foldhash::HashMap;

use super::pointers;
use super::populations::{self, Lead};
use crate::graph::Object;
use crate::schema::{Role, Slot, UnionSite, records};
use crate::typing::claims::Via;
use crate::typing::plausibility::{Verdict, judge, judge_pointees, points, text_length};
use crate::typing::ranking::sole_leader;
use crate::typing::scan;
use crate::typing::tracer::Tracer;

/// After this many objects with one value of the tag, more votes change nothing.
const MAX_VOTES: u32 = 256;

#[derive(Default)]
pub(super) struct Unions {
    /// Each with the address and the holder of its object.
    pending: Vec<(Rc<UnionSite>, u64, u32)>,
    /// By site and value of the tag.
    votes: HashMap<(u32, u64), Votes>,
}

#[derive(Clone, Default)]
struct Votes {
    count: u32,
    /// Those that point to text.
    texts: u32,
    /// For each arm, on its own values and on what they point to.
    arms: Vec<(Verdict, Verdict)>,
}

impl Votes {
    fn winner(&self) -> Option<usize> {
        // A pointer to a larger chunk is no hit, and may still lead to what makes good sense.
        let is_telling = |it: &Verdict| {
            it.faults + it.misfits == 0 && it.points >= points::FITTING * self.count as f32
        };
        // A string fills the smallest chunk as well as any small struct, so an arm must explain more.
        let sound = || {
            self.arms.iter().enumerate().filter(|(_, (own, pointees))| {
                own.faults + own.misfits == 0
                    && (own.hits > 0 || is_telling(pointees))
                    && own.points + pointees.points >= points::TEXT * self.texts as f32
            })
        };
        let score = |(own, pointees): &(Verdict, Verdict)| {
            (pointees.faults == 0, own.hits, pointees.rank())
        };
        sole_leader(sound().map(|(arm, verdicts)| (score(verdicts), arm))).map(|(_, arm)| arm)
    }
}

pub(in crate::typing) fn follow(
    tracer: &mut Tracer<'_>,
    site: &Rc<UnionSite>,
    object: Object<'_>,
    holder: u32,
) {
    if let Some((arm, hint)) = site.known_arm(tracer.chunks.image, object) {
        if let Some(hint) = hint {
            *tracer.sink.pass.hinted_objects.entry(hint).or_default() += 1;
        }
        return scan::object(tracer, &arm.pointers, object, holder);
    }
    let words = (0..site.size / 8).map(|index| object.word(site.offset + index * 8));
    let leads_anywhere = words.into_iter().any(|word| tracer.chunks.around_tagged(word).is_some());
    if let Some(address) = object.address.filter(|_| leads_anywhere) {
        tracer.agenda.unions.pending.push((Rc::clone(site), address, holder));
    }
}

/// Whether any were pending.
pub(super) fn settle(tracer: &mut Tracer<'_>) -> bool {
    let pending = std::mem::take(&mut tracer.agenda.unions.pending);
    let chunks = tracer.chunks;
    let object = |&(_, address, _): &(_, u64, u32)| chunks.object_at(address);
    for each in &pending {
        let Some(value) = each.0.tag_in(object(each)) else { continue };
        let mut votes =
            tracer.agenda.unions.votes.remove(&(each.0.edge, value)).unwrap_or_default();
        vote(tracer, &each.0, object(each), &mut votes);
        tracer.agenda.unions.votes.insert((each.0.edge, value), votes);
    }
    for each in &pending {
        let (site, object) = (&each.0, object(each));
        let winner = match site.tag_in(object) {
            Some(value) => tracer.agenda.unions.votes[&(site.edge, value)].winner(),
            None if is_opaque(tracer, site) => None,
            None => {
                let mut votes = Votes::default();
                vote(tracer, site, object, &mut votes);
                votes.winner()
            }
        };
        if let Some(arm) = winner {
            scan::object(tracer, &site.arms[arm].pointers, object, each.2);
            continue;
        }
        for index in 0..site.size / 8 {
            let word = object.word(site.offset + index * 8);
            if let Some(edge) = common_pointer(tracer, site, site.offset + index * 8)
                .filter(|_| tracer.chunks.around(word).is_some())
            {
                pointers::follow(tracer, word, Via { holder: each.2, edge }, object);
            } else if let Some((chunk, offset)) = tracer.chunks.around_tagged(word) {
                let (via, selector) = (
                    Via { holder: each.2, edge: site.edge },
                    site.tag_in(object).unwrap_or(0) as u32,
                );
                tracer.note_untyped((chunk, offset), via);
                populations::defer(tracer, Lead { chunk, selector, offset, via, declared: None });
            }
        }
    }
    !pending.is_empty()
}

/// Whether the union's only pointers are `void *`, so that no arm could win a vote.
fn is_opaque(tracer: &mut Tracer<'_>, site: &UnionSite) -> bool {
    site.arms.iter().flat_map(|arm| &arm.pointers).all(|slot| {
        matches!(*slot, Slot::Pointer { edge, .. } if tracer.schema.pointee_of(edge).role == Role::Opaque)
    })
}

fn vote(tracer: &mut Tracer<'_>, site: &UnionSite, object: Object<'_>, votes: &mut Votes) {
    if votes.count == MAX_VOTES {
        return;
    }
    votes.count += 1;
    votes.arms.resize(site.arms.len(), Default::default());
    let (chunks, bytes) = (tracer.chunks, object.from(site.offset).bytes);
    let target = chunks.starting_at(object.word(site.offset));
    votes.texts +=
        u32::from(target.and_then(|it| text_length(chunks.content(it).bytes)) >= Some(8));
    for (arm, (own, pointees)) in site.arms.iter().zip(&mut votes.arms) {
        *own += judge(tracer, arm.ty, bytes);
        *pointees += judge_pointees(tracer, arm.ty, bytes);
    }
}

/// The edge of a pointer at this offset, if every arm that has one there gives it the same record.
fn common_pointer(tracer: &mut Tracer<'_>, site: &UnionSite, at: u64) -> Option<u32> {
    let mut edges = site.arms.iter().flat_map(|arm| &arm.pointers).filter_map(|slot| match *slot {
        Slot::Pointer { offset, edge } => (offset == at).then_some(Some(edge)),
        Slot::Hinted { offset, .. } => (offset == at).then_some(None),
        _ => Some(None),
    });
    let first = edges.next()??;
    let ty = tracer.schema.pointee_of(first).ty;
    let agrees = |edge: Option<u32>| {
        edge.map(|it| tracer.schema.pointee_of(it).ty)
            .is_some_and(|other| records::is_same(&tracer.schema.types, other, ty))
    };
    (edges.all(agrees) && tracer.schema.types[ty].is_record()).then_some(first)
}
