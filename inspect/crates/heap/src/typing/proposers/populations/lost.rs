//! Finds the types of objects that only untyped words lead to, as when the optimiser has dropped the
//! variable that holds them.
//!
//! The untyped chunks are grouped by the word that reaches them, and searched from the top down.
//! One success is often enough, since tracing goes on from there.

use foldhash::HashMap;

use super::{
    Lead, Source, address_words, apply, decide, fallback, keep_open, largest_first, source_of,
};
use crate::typing::claims::Via;
use crate::typing::plausibility::SAMPLE_SIZE;
use crate::typing::proposers;
use crate::typing::reach::{self, Reached};
use crate::typing::roots::Roots;
use crate::typing::sink::IS_RUNTIMES;
use crate::typing::tracer::Tracer;

/// A group is searched only if it holds at least one part in this many of the heap.
const LEAST_SHARE: u64 = 4000;
/// Each search tries every struct of a size, so only the largest groups get one.
const MAX_GROUPS: usize = 500;
/// A group that is of no one type is searched for at most this many.
const MAX_KINDS: usize = 8;
/// In a larger chunk the words are taken for the elements of an array.
const MAX_STRUCT_SIZE: u64 = 256;

struct Group {
    parent: Option<usize>,
    /// The capacity of its chunks, and where in them the pointers lead.
    shape: (u64, u64),
    leads: Vec<Lead>,
    /// Of its own chunks and of all the groups below it.
    bytes: u64,
}

/// Returns whether anything was found.
pub(in crate::typing) fn search(tracer: &mut Tracer<'_>, roots: &Roots<'_>) -> bool {
    let forest = reach::untyped_chunks(tracer, roots);
    let least_bytes =
        tracer.chunks.heap.owners.iter().map(|it| it.usage.chunk_bytes).sum::<u64>() / LEAST_SHARE;
    let mut groups = groups(tracer, &forest);
    let mut sizes: Vec<u64> = groups.iter().map(|group| group.bytes).collect();
    sizes.sort_unstable_by(|a, b| b.cmp(a));
    let least_bytes = sizes.get(MAX_GROUPS).map_or(least_bytes, |bytes| least_bytes.max(bytes + 1));
    groups.retain(|group| group.bytes >= least_bytes);
    let mut has_found = false;
    for mut group in groups {
        group.leads.retain(|lead| {
            tracer.sink.view_on(lead.chunk).is_none()
                && !tracer.sink.has_mark(lead.chunk, IS_RUNTIMES)
                && !tracer.agenda.speculative.has_objects_in(lead.chunk)
        });
        keep_open(tracer, &mut group.leads);
        let Some(source) = group.leads.first().map(|lead| source_of(tracer, lead.via)) else {
            continue;
        };
        if explain(tracer, source, &group.leads) || fallback::explain_lost(tracer, &group.leads) {
            has_found = true;
            proposers::finish(tracer);
            continue;
        }
        // Leaks of one size are often of several types, which a tag or their pointers tell apart.
        for kind_of in [first_number, address_words] {
            let mut kinds: HashMap<u32, Vec<Lead>> = HashMap::default();
            group
                .leads
                .iter()
                .for_each(|it| kinds.entry(kind_of(tracer, it)).or_default().push(*it));
            kinds.retain(|_, leads| (SAMPLE_SIZE..group.leads.len()).contains(&leads.len()));
            for (_, mut leads) in largest_first(kinds).into_iter().take(MAX_KINDS) {
                leads.retain(|lead| tracer.sink.view_on(lead.chunk).is_none());
                if leads.len() >= SAMPLE_SIZE && explain(tracer, source, &leads) {
                    has_found = true;
                    proposers::finish(tracer);
                }
            }
        }
    }
    has_found
}

/// Returns whether any were given a type.
fn explain(tracer: &mut Tracer<'_>, source: Source, leads: &[Lead]) -> bool {
    decide(tracer, source, leads, false)
        .is_some_and(|decision| apply(tracer, &decision, leads).len() < leads.len())
}

fn first_number(tracer: &Tracer<'_>, lead: &Lead) -> u32 {
    tracer.chunks.content(lead.chunk).unsigned(lead.offset, 4) as u32
}

/// Each comes after the one that points to it.
fn groups(tracer: &mut Tracer<'_>, forest: &[Reached]) -> Vec<Group> {
    let (chunks, unnamed) = (tracer.chunks, tracer.schema.named_edge("(an untyped chunk)"));
    let (mut groups, mut group_of) = (Vec::<Group>::new(), Vec::<usize>::new());
    let mut known = HashMap::default();
    for each in forest {
        let shape = (chunks.capacity(each.chunk), each.offset);
        let parent = each.parent.map(|index| group_of[index as usize]);
        // A list or a tree is one group, however deep it goes.
        let ancestors = std::iter::successors(parent, |&it| groups[it].parent).take(4);
        let number =
            ancestors.into_iter().find(|&it| groups[it].shape == shape).unwrap_or_else(|| {
                let word =
                    parent.filter(|&it| groups[it].shape.0 <= MAX_STRUCT_SIZE).map(|_| each.word);
                *known.entry((each.holder, parent, word, shape)).or_insert_with(|| {
                    groups.push(Group { parent, shape, leads: Vec::new(), bytes: 0 });
                    groups.len() - 1
                })
            });
        let holder = &tracer.sink.tables.holders[each.holder as usize];
        let via = match parent {
            Some(_) => Via { holder: each.holder, edge: unnamed },
            None => Via { holder: holder.parent, edge: holder.edge },
        };
        let lead =
            Lead { chunk: each.chunk, selector: 0, offset: each.offset, via, declared: None };
        let is_live = !chunks.heap.may_be_free(chunks.get(each.chunk));
        groups[number].leads.extend(is_live.then_some(lead));
        groups[number].bytes += chunks.get(each.chunk).bytes();
        group_of.push(number);
    }
    for number in (0..groups.len()).rev() {
        if let Some(parent) = groups[number].parent {
            groups[parent].bytes += groups[number].bytes;
        }
    }
    groups
}
