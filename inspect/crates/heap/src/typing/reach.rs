//! Finds what holds each untyped chunk, by taking every word that points into a chunk for a pointer.
//!
//! A chunk is credited to the last typed member or variable above it. The surest and most lasting
//! holders go first, and each takes all that it reaches: declared pointers, then variables, then any
//! word of a typed object, and only then frames, stacks and registers.

use foldhash::HashMap;
use rayon::prelude::*;
use slabfit_binary::program::Types;

use super::claims::{Evidence, Strength, Via, View};
use super::roots::Roots;
use super::sink::IS_RUNTIMES;
use super::tables::ROOT;
use super::tracer::Tracer;
use crate::graph::roots::{self, RootKind};
use crate::graph::untagged;
use crate::memory::words_in;
use crate::schema::{records, wrappers};

/// The most chunks and bytes that a language's runtime keeps for itself.
const MAX_RUNTIME: (usize, u64) = (32, 96 << 10);

/// An untyped chunk, with the first pointer that was found to it.
#[derive(Clone, Copy)]
pub(super) struct Reached {
    pub(super) chunk: u32,
    /// Where in the chunk the pointer leads.
    pub(super) offset: u64,
    /// The index of the untyped chunk that the pointer is in, and the number of its word there.
    pub(super) parent: Option<u32>,
    pub(super) word: u32,
    pub(super) holder: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Words {
    InObjects,
    /// These are mostly stale, but a `char *` can hide a struct.
    InText,
}

struct Search<'t, 'a> {
    tracer: &'t mut Tracer<'a>,
    /// For each chunk, whether it is untyped and has not been reached.
    is_wanted: Vec<bool>,
    wanted_count: usize,
    reached: Vec<Reached>,
    /// Those before this index have had their own words read.
    next: usize,
}

/// Every chunk that is untyped or only guessed at, each after the one that it was reached from.
pub(super) fn untyped_chunks(tracer: &mut Tracer<'_>, variables: &Roots<'_>) -> Vec<Reached> {
    let (chunks, sink) = (tracer.chunks, &tracer.sink);
    let is_untyped =
        |chunk| sink.view_on(chunk).is_none_or(|it| it.kind.evidence == Evidence::LargerChunk);
    let is_wanted: Vec<bool> = chunks.numbers().into_par_iter().map(is_untyped).collect();
    let untyped: Vec<u32> =
        (0..).zip(&is_wanted).filter_map(|(chunk, &it)| it.then_some(chunk)).collect();
    let mut search =
        Search { tracer, is_wanted, wanted_count: untyped.len(), reached: Vec::new(), next: 0 };
    let areas = roots::areas(chunks);
    let words_of = |is_kind: fn(RootKind) -> bool| {
        let chosen = areas.iter().filter(move |area| is_kind(area.kind));
        chosen.flat_map(|area| {
            (area.start..)
                .step_by(8)
                .zip(words_in(area.bytes))
                .map(|(at, word)| (area.kind, at, word))
        })
    };

    let runtime_words = words_of(|kind| kind == RootKind::Runtime).map(|(.., word)| word);
    search.add_runtimes(runtime_words.chain(roots::thread_words(chunks, true)));
    search.add_declared(&untyped, false);
    let data = || words_of(|kind| matches!(kind, RootKind::Data(_)));
    for (_, at, word) in data() {
        if search.wanted(word).is_some()
            && let Some(name) = variables.name_at(at)
        {
            search.add_root(word, || name.to_owned());
        }
    }
    search.spread();
    search.add_members(Words::InObjects);
    search.add_declared(&untyped, true);
    let first_unnamed = search.reached.len();
    for (kind, _, word) in data() {
        let RootKind::Data(module) = kind else { continue };
        search.add_root(word, || {
            format!("(a variable of {})", chunks.image.modules()[module].file_name())
        });
    }
    for word in roots::thread_words(chunks, false) {
        search.add_root(word, || "(a thread's variable)".to_owned());
    }
    search.spread();
    search.mark_linked_runtime(first_unnamed);
    for (edge, bytes) in &variables.integers {
        words_in(bytes).for_each(|word| search.add(word, |_| Via { holder: ROOT, edge: *edge }));
    }
    search.spread();
    let stack_words = words_of(|kind| kind == RootKind::Stack).map(|(.., word)| word);
    for word in roots::registers(chunks).into_iter().chain(stack_words) {
        search.add_root(word, || "(a thread's stack)".to_owned());
    }
    search.spread();
    if search.wanted_count > 0 {
        let first_mapped = search.reached.len();
        words_of(|kind| kind == RootKind::Mapping).for_each(|(.., word)| {
            search.add_root(word, || "(the program's own mapping)".to_owned())
        });
        search.spread();
        // A core that does not say where the threads' variables are leaves them among the mappings.
        if chunks.image.threads().iter().all(|thread| thread.thread_pointer == 0) {
            search.mark_linked_runtime(first_mapped);
        }
    }
    search.add_members(Words::InText);
    for chunk in untyped {
        search.add_root(chunks.address(chunk), || "(nothing points to it)".to_owned());
        search.spread();
    }
    search.reached
}

impl Search<'_, '_> {
    /// The untyped chunk that a word leads into, if it has not been reached yet.
    #[inline]
    fn wanted(&self, word: u64) -> Option<(u32, u64)> {
        self.tracer.chunks.around_tagged(word).filter(|(chunk, _)| self.is_wanted[*chunk as usize])
    }

    fn push(&mut self, (chunk, offset): (u32, u64), holder: u32, from: Option<(u32, u32)>) {
        self.is_wanted[chunk as usize] = false;
        self.wanted_count -= 1;
        let (parent, word) = (from.map(|it| it.0), from.map_or(0, |it| it.1));
        self.reached.push(Reached { chunk, offset, parent, word, holder });
    }

    fn add(&mut self, word: u64, via: impl FnOnce(&mut Tracer<'_>) -> Via) {
        if let Some(place) = self.wanted(word) {
            let via = via(self.tracer);
            let holder =
                self.tracer.sink.tables.holder(&self.tracer.schema, via, Types::VOID, true);
            self.push(place, holder, None);
        }
    }

    fn add_root(&mut self, word: u64, label: impl FnOnce() -> String) {
        self.add(word, |tracer| Via { holder: ROOT, edge: tracer.schema.named_edge(&label()) });
    }

    /// Reaches all that the chunks so far lead to, the nearest first.
    fn spread(&mut self) {
        while let Some(&Reached { chunk, holder, .. }) =
            self.reached.get(self.next).filter(|_| self.wanted_count > 0)
        {
            for (number, word) in (0..).zip(words_in(self.tracer.chunks.touched(chunk))) {
                if let Some(place) = self.wanted(word) {
                    self.push(place, holder, Some((self.next as u32, number)));
                }
            }
            self.next += 1;
        }
    }

    /// The runtime's own chunks. It also points into the program's, but only to their insides, or to
    /// chunks that the program points to as well.
    fn add_runtimes(&mut self, words: impl Iterator<Item = u64>) {
        let mut pending: Vec<u64> = words.filter(|&word| self.wanted(word).is_some()).collect();
        while let Some(word) = pending.pop() {
            if let Some((chunk, 0)) = self.wanted(word)
                && self.tracer.sink.claim_on(chunk) == Default::default()
            {
                self.add_root(word, || "(the C or C++ runtime)".to_owned());
                self.tracer.sink.mark(chunk, IS_RUNTIMES);
                pending.extend(words_in(self.tracer.chunks.touched(chunk)).filter(|&it| it != 0));
            }
        }
        self.next = self.reached.len();
    }

    /// A runtime that is linked into the program has variables with no debug info too. What such
    /// variables hold is taken for the runtime's if it is no more than one needs.
    fn mark_linked_runtime(&mut self, first: usize) {
        let (chunks, reached) = (self.tracer.chunks, &self.reached[first..]);
        let bytes: u64 = reached.iter().map(|it| chunks.capacity(it.chunk)).sum();
        if reached.len() <= MAX_RUNTIME.0 && bytes <= MAX_RUNTIME.1 {
            reached.iter().for_each(|it| self.tracer.sink.mark(it.chunk, IS_RUNTIMES));
        }
    }

    /// The chunks that tracing has met, from frames or from elsewhere.
    fn add_declared(&mut self, untyped: &[u32], from_frames: bool) {
        let wanted: Vec<u32> =
            untyped.iter().copied().filter(|&it| self.is_wanted[it as usize]).collect();
        for chunk in wanted {
            let (tracer, claim) = (&*self.tracer, self.tracer.sink.claim_on(chunk));
            let is_due = |edge: u32| tracer.schema.edge(edge).is_in_frame == from_frames;
            match (tracer.sink.view_on(chunk), claim.pointer()) {
                (Some(view), _) if is_due(view.edge) => self.push((chunk, 0), claim.holder, None),
                (None, Some((via, offset))) if is_due(via.edge) => {
                    self.add(tracer.chunks.address(chunk) + offset, |_| via);
                }
                _ => {}
            }
        }
        self.spread();
    }

    /// The words of typed objects that their types do not call pointers.
    fn add_members(&mut self, words: Words) {
        if self.wanted_count == 0 {
            return;
        }
        let (chunks, is_wanted) = (self.tracer.chunks, &self.is_wanted);
        let (claims, views) = (&self.tracer.sink.pass.claims, &self.tracer.sink.tables.views);
        let mut wanted = chunks.numbers().filter(|&it| is_wanted[it as usize]);
        let first = wanted.next().unwrap_or(0);
        let last = wanted.next_back().unwrap_or(first);
        let span = chunks.address(first)..=chunks.address(last) + chunks.capacity(last);
        let pointers_in = |chunk: u32| {
            let (claim, content) = (claims[chunk as usize], chunks.touched(chunk));
            let view = claim.view().map(|view| &views[view]);
            let is_text = |it: &&View| {
                it.strength == Strength::Scalar
                    && matches!(it.kind.evidence, Evidence::Pointer | Evidence::Text)
            };
            let view = view.filter(|it| it.kind.evidence != Evidence::LargerChunk);
            let length = match view.filter(|it| is_text(it) == (words == Words::InText)) {
                Some(_) if words == Words::InText => content.len(),
                Some(_) if claim.requested > 0 => content.len().min(claim.requested as usize),
                Some(_) => content.len(),
                None => 0,
            };
            let leads_on = |word: u64| {
                span.contains(&untagged(word))
                    && chunks.around_tagged(word).is_some_and(|(it, _)| is_wanted[it as usize])
            };
            (0..)
                .step_by(8)
                .zip(words_in(&content[..length]))
                .filter(move |(_, word)| leads_on(*word))
                .map(move |(at, word)| (chunk, at, word))
        };
        let found: Vec<(u32, u64, u64)> =
            chunks.numbers().into_par_iter().flat_map_iter(pointers_in).collect();
        let mut edges = HashMap::default();
        for (chunk, at, word) in found {
            self.add(word, |tracer| {
                let claim = tracer.sink.claim_on(chunk);
                if words == Words::InText {
                    // Text has no members, so the pointer to it is what a reader can name.
                    let text = &tracer.sink.tables.holders[claim.holder as usize];
                    return Via { holder: text.parent, edge: text.edge };
                }
                let objects = tracer.sink.view_of(claim).kind.objects;
                let within = at
                    .checked_sub(objects.offset)
                    .filter(|&it| claim.count > 1 || it < objects.stride);
                let within = within.map(|it| it % objects.stride.max(1));
                let edge = *edges.entry((objects.ty, within)).or_insert_with(|| {
                    let types = &tracer.schema.types;
                    let (mut label, mut outer) = (types[objects.ty].name.clone(), objects.ty);
                    for (member, _) in
                        within.into_iter().flat_map(|it| records::members_at(types, objects.ty, it))
                    {
                        if wrappers::is_library(&types[outer]) {
                            break;
                        }
                        label.extend(
                            [".", &member.name].into_iter().filter(|_| !member.name.is_empty()),
                        );
                        outer = member.ty;
                    }
                    tracer.schema.named_edge(&label)
                });
                Via { holder: claim.holder, edge }
            });
        }
        self.spread();
    }
}
