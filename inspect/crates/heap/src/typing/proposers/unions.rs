//! Works out which arm of a C union is live, from a tag beside it.
//!
//! An enumerator that is named after an arm settles it. Otherwise the objects with each value of
//! the tag vote: the arm whose pointers all make sense, if it is the only one.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::pointers;
use super::populations::{self, Lead};
use crate::graph::Object;
use crate::schema::{Role, Slot, UnionSite, records};
use crate::typing::batches::{BATCH_SIZE, IN_FLIGHT, judge_all};
use crate::typing::claims::Via;
use crate::typing::plausibility::{Judge, Verdict, points, text_length};
use crate::typing::ranking::sole_leader;
use crate::typing::scan;
use crate::typing::tracer::Tracer;

/// After this many objects with one value of the tag, more votes change nothing.
const MAX_VOTES: u32 = 256;

#[derive(Default)]
pub(super) struct Unions {
    pending: Vec<Pending>,
    /// Settling borrows them while scanning adds more.
    sites: Rc<Vec<Arc<Site>>>,
    /// The index in `sites` for each union's edge.
    numbers: HashMap<u32, u32>,
    /// By site and value of the tag, each with its winner so far.
    votes: HashMap<(u32, u64), (Votes, Option<usize>)>,
}

/// An object whose union has yet to be read.
struct Pending {
    site: u32,
    holder: u32,
    address: u64,
    tag: Option<u64>,
}

/// A union, with what its pointers' types say.
struct Site {
    union: Arc<UnionSite>,
    /// Its only pointers are `void *`, so that no arm could win a vote.
    is_opaque: bool,
    /// For each word, the edge of a pointer that every arm with one there gives the same record.
    common_pointers: Vec<Option<u32>>,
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
    fn add(&mut self, judge: Judge<'_, '_>, union: &UnionSite, object: Object<'_>) {
        self.count += 1;
        self.arms.resize(union.arms.len(), Default::default());
        let (chunks, value) = (judge.chunks, object.from(union.offset));
        let target = chunks.starting_at(value.word(0));
        self.texts += u32::from(
            target.and_then(|it| text_length(chunks, chunks.content(it).bytes)) >= Some(8),
        );
        for (arm, (own, pointees)) in union.arms.iter().zip(&mut self.arms) {
            *own += judge.until_fault(arm.ty, value.bytes);
            // An arm that has failed on its own values cannot win.
            if own.faults + own.misfits == 0 {
                *pointees += judge.pointees(arm.ty, value);
            }
        }
    }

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

pub(in crate::typing) fn defer(
    tracer: &mut Tracer<'_>,
    union: &Arc<UnionSite>,
    object: Object<'_>,
    holder: u32,
) {
    let Some(address) = object.address else { return };
    let known = tracer.agenda.unions.numbers.get(&union.edge).copied();
    let site = known.unwrap_or_else(|| add_site(tracer, union));
    tracer.agenda.unions.pending.push(Pending { site, holder, address, tag: union.tag_in(object) });
}

fn add_site(tracer: &mut Tracer<'_>, union: &Arc<UnionSite>) -> u32 {
    union.arms.iter().for_each(|arm| tracer.schema.prepare_probes_around(arm.ty));
    let is_opaque = union.arms.iter().flat_map(|arm| &arm.pointers).all(|slot| {
        matches!(*slot, Slot::Pointer { edge, .. } if tracer.schema.pointee_of(edge).role == Role::Opaque)
    });
    let offsets = (0..union.size / 8).map(|index| union.offset + index * 8);
    let common_pointers = offsets.map(|offset| common_pointer(tracer, union, offset)).collect();
    let unions = &mut tracer.agenda.unions;
    let number = unions.sites.len() as u32;
    let site = Site { union: Arc::clone(union), is_opaque, common_pointers };
    Rc::make_mut(&mut unions.sites).push(Arc::new(site));
    unions.numbers.insert(union.edge, number);
    number
}

/// Whether any were pending.
pub(super) fn settle(tracer: &mut Tracer<'_>) -> bool {
    let (chunks, unions) = (tracer.chunks, &mut tracer.agenda.unions);
    let (pending, mut all_votes) =
        (std::mem::take(&mut unions.pending), std::mem::take(&mut unions.votes));
    let sites: &[Arc<Site>] = &Rc::clone(&unions.sites);
    for each in &pending {
        let Some(value) = each.tag else { continue };
        let (votes, winner) = all_votes.entry((each.site, value)).or_default();
        if votes.count < MAX_VOTES {
            let union = &sites[each.site as usize].union;
            votes.add(Judge::of(tracer), union, chunks.object_at(each.address));
            *winner = votes.winner();
        }
    }
    for batch in pending.chunks(BATCH_SIZE) {
        let addresses: Vec<u64> = batch.iter().map(|each| each.address).collect();
        let winners = judge_all(tracer, &addresses, &|judge, index| {
            let (each, site) = (&batch[index], &sites[batch[index].site as usize]);
            match each.tag {
                Some(value) => all_votes[&(each.site, value)].1,
                None if site.is_opaque => None,
                None => {
                    let mut votes = Votes::default();
                    votes.add(judge, &site.union, chunks.object_at(each.address));
                    votes.winner()
                }
            }
        });
        for (index, (each, winner)) in batch.iter().zip(winners).enumerate() {
            if index.is_multiple_of(IN_FLIGHT) {
                touch_targets(tracer, sites, &batch[index..batch.len().min(index + IN_FLIGHT)]);
            }
            let (site, object) = (&sites[each.site as usize], chunks.object_at(each.address));
            match winner {
                Some(arm) => {
                    scan::object(tracer, &site.union.arms[arm].pointers, object, each.holder)
                }
                None => follow_words(tracer, site, object, each),
            }
        }
    }
    tracer.agenda.unions.votes = all_votes;
    !pending.is_empty()
}

/// Fetches what the first words of these unions lead to, all at once.
fn touch_targets(tracer: &Tracer<'_>, sites: &[Arc<Site>], next: &[Pending]) {
    let (chunks, mut words) = (tracer.chunks, [0; IN_FLIGHT]);
    for (word, each) in words.iter_mut().zip(next) {
        *word = chunks.object_at(each.address).word(sites[each.site as usize].union.offset);
    }
    words
        .into_iter()
        .filter_map(|word| chunks.around_tagged(word))
        .for_each(|(chunk, _)| tracer.touch(chunk));
}

/// With no arm known to be live, any word may be a pointer.
fn follow_words(tracer: &mut Tracer<'_>, site: &Site, object: Object<'_>, pending: &Pending) {
    let (holder, selector) = (pending.holder, pending.tag.unwrap_or(0) as u32);
    for (index, common) in (0..).zip(&site.common_pointers) {
        let word = object.word(site.union.offset + index * 8);
        if let Some(edge) = common.filter(|_| tracer.chunks.around(word).is_some()) {
            pointers::follow(tracer, word, Via { holder, edge }, object);
        } else if let Some((chunk, offset)) = tracer.chunks.around_tagged(word) {
            let via = Via { holder, edge: site.union.edge };
            tracer.note_untyped((chunk, offset), via);
            populations::defer(tracer, Lead { chunk, selector, offset, via, declared: None });
        }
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
