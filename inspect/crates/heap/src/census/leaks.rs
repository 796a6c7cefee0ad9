//! What nothing points to, in groups.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use serde::Serialize;
use slabfit_binary::program::TypeId;

use super::objects::Objects;
use super::result::{as_addresses, as_sentences};
use super::selection::Owners;
use crate::graph::pointers::Scanner;
use crate::graph::unreachable;
use crate::memory::pages;
use crate::typing::Typing;
use crate::{Error, Gap};

const EXAMPLES_PER_GROUP: usize = 3;

/// The live chunks that no root leads to. It serialises to the keys of `layout leaks`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Leaks {
    /// Whether there may be leaks that are not listed. A lack of debug info costs only names.
    pub incomplete: bool,
    /// What could not be seen, or could not be named.
    #[serde(rename = "warnings", serialize_with = "as_sentences")]
    pub gaps: Vec<Gap>,
    /// The executable's file name.
    pub program: String,
    /// The name of the contexts that the list is limited to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// How long a running process was stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause_seconds: Option<f64>,
    /// Of all live chunks.
    pub chunk_count: u64,
    /// Of all live chunks.
    pub chunk_bytes: u64,
    /// `None` if so much is missing that a reachable chunk could look lost. Then none is listed.
    pub unreachable_chunks: Option<u64>,
    /// Of those chunks.
    pub unreachable_bytes: Option<u64>,
    /// The shared memory that a core leaves out, and that was not searched for pointers.
    pub unsearched_shared_bytes: u64,
    /// The largest first.
    pub groups: Vec<LeakGroup>,
}

/// The unreachable chunks of one type and size, in the contexts of one name.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct LeakGroup {
    /// `None` where no type fits.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// Or `malloc`.
    pub context: String,
    /// Of each, with its header.
    pub chunk_size: u64,
    /// Of chunks.
    pub count: u64,
    /// Of them all.
    pub chunk_bytes: u64,
    /// Those that no other leak leads to. A cycle has one.
    pub root_count: u64,
    /// The bytes of the other chunks, in any group, that those roots lead to.
    pub held_bytes: u64,
    /// The index of the group whose roots lead to most of the rest of this one.
    pub held_by: Option<usize>,
    /// The addresses of a few chunks, roots first.
    #[serde(serialize_with = "as_addresses")]
    pub examples: Vec<u64>,
}

/// After this many looks that find the heap in mid-change, the result is given as incomplete.
const MAX_UNSOUND_LOOKS: usize = 4;

/// One search of one image.
pub(super) struct Look {
    leaks: Leaks,
    /// The addresses of the unreachable chunks, unless pointers may have been missed.
    suspects: Option<HashSet<u64>>,
    /// Whether a thread may have been in the middle of a call of an allocator.
    is_busy: bool,
}

/// An allocator that is caught at work may hold chunks that nothing points to yet. A leak stays, so
/// a busy process is searched again, and only what two looks agree on is listed.
pub(super) fn confirmed(
    can_repeat: bool,
    look: impl Fn(Option<&HashSet<u64>>) -> Result<Look, Error>,
) -> Result<Leaks, Error> {
    let (mut earlier, mut pause, mut looks) = (None, 0.0, 0);
    loop {
        let Look { mut leaks, suspects, is_busy } = look(earlier.as_ref())?;
        looks += 1;
        pause += leaks.pause_seconds.unwrap_or(0.0);
        leaks.pause_seconds = leaks.pause_seconds.map(|_| pause);
        let is_last = match &suspects {
            Some(suspects) => suspects.is_empty() || earlier.is_some(),
            None => looks >= MAX_UNSOUND_LOOKS,
        };
        if is_last || !is_busy || !can_repeat {
            return Ok(leaks);
        }
        earlier = suspects.or(earlier);
    }
}

/// If the suspects of an `earlier` look are given, a leak must have one of them among its chunks.
pub(super) fn look(
    typing: &Typing<'_>,
    owners: &Owners<'_>,
    earlier: Option<&HashSet<u64>>,
) -> Look {
    let (image, heap) = (typing.image, typing.heap);
    let usage = || owners.groups.iter().flatten().map(|owner| owner.usage);
    let mut leaks = Leaks {
        gaps: heap.gaps.clone(),
        program: image.modules()[0].file_name().to_owned(),
        context: owners.limited_to.clone(),
        pause_seconds: image.pause().map(|pause| pause.as_secs_f64()),
        chunk_count: usage().map(|it| it.chunk_count).sum(),
        chunk_bytes: usage().map(|it| it.chunk_bytes).sum(),
        unsearched_shared_bytes: pages::missing_shared_bytes(image),
        ..Leaks::default()
    };
    let roots = Scanner::new(typing.chunks).roots();
    leaks.gaps.extend((!roots.is_whole).then_some(Gap::UnreadableSharedMemory));
    let is_busy = image.threads().iter().any(|thread| thread.may_be_allocating);
    let mut suspects = None;
    if !leaks.gaps.iter().any(Gap::hides_pointers) {
        let (mut tally, mut lost) = (Tally::new(typing, owners), Vec::new());
        unreachable::for_each(typing.chunks, &roots, |chunk, root| lost.push((chunk, root)));
        let address = |&(chunk, _): &(u32, u32)| typing.chunks.address(chunk);
        for leak in lost.chunk_by(|a, b| a.1 == b.1) {
            if earlier.is_none_or(|earlier| leak.iter().any(|it| earlier.contains(&address(it)))) {
                leak.iter().for_each(|&(chunk, root)| tally.add(chunk, root));
            }
        }
        suspects = Some(lost.iter().filter(|_| is_busy).map(address).collect());
        let chunks = tally.maybe_freed;
        leaks.gaps.extend((chunks > 0).then_some(Gap::MaybeFreed { chunks }));
        leaks.groups = tally.into_groups();
        leaks.unreachable_chunks = Some(leaks.groups.iter().map(|group| group.count).sum());
        leaks.unreachable_bytes = Some(leaks.groups.iter().map(|group| group.chunk_bytes).sum());
    }
    leaks.incomplete = !leaks.gaps.is_empty();
    leaks.gaps.extend_from_slice(&typing.gaps);
    Look { leaks, suspects, is_busy }
}

struct Tally<'t, 'a> {
    objects: Objects<'t, 'a>,
    owners: &'t Owners<'t>,
    groups: Vec<LeakGroup>,
    known: HashMap<(Option<TypeId>, u32, u64), usize>,
    /// The bytes of one group that the roots of another lead to.
    held: HashMap<(usize, usize), u64>,
    /// The root of the leak whose chunks are coming in, and its group if it is listed.
    root: Option<(u32, usize)>,
    maybe_freed: u64,
}

impl<'t, 'a> Tally<'t, 'a> {
    fn new(typing: &'t Typing<'a>, owners: &'t Owners<'t>) -> Self {
        let (groups, known, held, root, maybe_freed) = Default::default();
        Self { objects: Objects::new(typing), owners, groups, known, held, root, maybe_freed }
    }

    /// The chunks of one leak come together, with their root first. Where that is not listed, the
    /// first that is stands in for it.
    fn add(&mut self, number: u32, root: u32) {
        let typing = self.objects.typing;
        let chunk = typing.chunks.get(number);
        let Some(context) = self.owners.group_of[chunk.owner() as usize] else { return };
        if typing.heap.may_be_free(chunk) {
            self.maybe_freed += 1;
            return;
        }
        let ty = self.objects.type_of(number);
        let index = *self.known.entry((ty, context, chunk.bytes())).or_insert_with(|| {
            self.groups.push(LeakGroup {
                type_name: self.objects.type_name(ty),
                context: self.owners.groups[context as usize][0].name.clone(),
                chunk_size: chunk.bytes(),
                ..LeakGroup::default()
            });
            self.groups.len() - 1
        });
        let group = &mut self.groups[index];
        group.count += 1;
        group.chunk_bytes += chunk.bytes();
        match self.root.filter(|&(current, _)| current == root) {
            Some((_, holder)) => {
                group
                    .examples
                    .extend((group.count <= EXAMPLES_PER_GROUP as u64).then_some(chunk.address()));
                *self.held.entry((index, holder)).or_default() += chunk.bytes();
            }
            None => {
                if (group.root_count as usize) < EXAMPLES_PER_GROUP {
                    group.examples.insert(group.root_count as usize, chunk.address());
                }
                group.root_count += 1;
                self.root = Some((root, index));
            }
        }
    }

    fn into_groups(mut self) -> Vec<LeakGroup> {
        let mut held: Vec<_> = self.held.into_iter().collect();
        held.sort_unstable_by_key(|&(pair, bytes)| (bytes, pair));
        for ((group, holder), bytes) in held {
            self.groups[holder].held_bytes += bytes;
            self.groups[group].held_by = Some(holder);
        }
        let mut groups: Vec<_> = self.groups.into_iter().enumerate().collect();
        groups.sort_by_key(|(_, group)| Reverse(group.chunk_bytes));
        let mut places = vec![0; groups.len()];
        groups.iter().enumerate().for_each(|(place, (index, _))| places[*index] = place);
        let finished = |(_, mut group): (usize, LeakGroup)| {
            group.examples.truncate(EXAMPLES_PER_GROUP);
            LeakGroup { held_by: group.held_by.map(|index| places[index]), ..group }
        };
        groups.into_iter().map(finished).collect()
    }
}
