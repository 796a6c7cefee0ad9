//! Gives each chunk a type, by following typed pointers from the program's variables.
//!
//! `scan` reads the `roots` by their pointer maps, and then each chunk that they reach, nearest
//! first. The `proposers` turn what it finds into claims, which go to one `sink`. `ranking` decides
//! between claims on one chunk, and `certainty` says at the end which counts are only bounds.
//!
//! It runs on one thread, so the result never depends on their number.

mod certainty;
mod claims;
mod plausibility;
mod proposers;
mod ranking;
mod roots;
mod scan;
mod sink;
mod tables;
mod tracer;

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::memory::Image;
use super::walk::{self, Heap};
use super::{Error, Gap, debug_info, variables};
use crate::graph::Chunks;
use crate::schema::{Hints, Schema};
pub use claims::Evidence;
pub(crate) use claims::{Claim, View};
use slabfit_binary::program::{Program, Types};
pub(crate) use tables::Holder;
use tracer::Tracer;

/// A pass is repeated when a type that led to others proves wrong. Few heaps need a third.
const MAX_PASSES: usize = 6;

/// Takes the chunks typed so far, and the number of all.
pub(crate) type Progress<'a> = dyn Fn(u64, u64) + Sync + 'a;

pub(crate) struct Options<'a> {
    pub(crate) hints: &'a [Hints],
    pub(crate) progress: &'a Progress<'a>,
}

/// The type of every chunk that has one.
pub(crate) struct Typing<'a> {
    pub(crate) image: &'a Image,
    pub(crate) heap: &'a Heap,
    pub(crate) types: Types<'a>,
    /// One for each of the heap's chunks.
    pub(crate) claims: Vec<Claim>,
    pub(crate) views: Vec<View>,
    /// The first is the root of all, and each comes after its parent.
    pub(crate) holders: Vec<Holder>,
    /// By edge: a variable or a member, such as `RelationData.rd_indam`.
    pub(crate) labels: Vec<String>,
    /// Untyped chunks, each with the claims that nothing tells apart. Any of those types may have
    /// that many more objects.
    pub(crate) undecided: BTreeMap<u32, Vec<Claim>>,
    /// Beyond the heap's own.
    pub(crate) gaps: Vec<Gap>,
    is_exact: Vec<bool>,
    slots: HashMap<u32, Vec<u32>>,
}

impl Typing<'_> {
    /// False if the chunk may have fewer objects than its claim counts, or none.
    #[inline]
    pub(crate) fn is_exact(&self, chunk: usize) -> bool {
        self.is_exact[chunk]
    }

    /// Where its objects are: each of its view's placements has one at `offset + slot * stride`.
    pub(crate) fn slots(&self, chunk: usize) -> impl Iterator<Item = u64> {
        let claim = self.claims[chunk];
        let is_sparse = claim.view().is_some_and(|view| self.views[view].kind.is_sparse);
        let listed = self.slots.get(&(chunk as u32)).filter(|_| is_sparse);
        let first = if is_sparse { 0 } else { claim.count };
        listed.into_iter().flatten().copied().chain(0..first).map(u64::from)
    }
}

/// Reads the debug info, walks the heap and types its chunks. The result borrows from the debug
/// info, so it is lent to `then`.
pub(crate) fn with_typing<R>(
    image: &Image,
    options: &Options<'_>,
    then: impl FnOnce(&mut Typing<'_>) -> R,
) -> Result<R, Error> {
    let (found, mut gaps) = debug_info::load(image);
    let program = Program::new(&found);
    gaps.extend(debug_info::damage(image, &program));

    let (heap, (variables, deep_stack)) = rayon::join(
        || walk::walk(image, &walk::structs::Lookup::new(&program)),
        || variables::all(image, &program),
    );
    let heap = heap?;
    gaps.extend(deep_stack);

    let chunks = Chunks::new(image, &heap);
    let schema = Schema::new(Types::new(&program), options.hints, &variables)?;
    let mut tracer = Tracer::new(&chunks, schema, options.progress);
    let roots = roots::Roots::new(&chunks, &mut tracer.schema, variables);
    let is_settled = (0..MAX_PASSES).any(|_| trace(&mut tracer, &roots));
    gaps.extend((!is_settled).then_some(Gap::UnsettledTypes));
    let is_exact = match found.is_empty() {
        true => vec![false; heap.chunks.len()],
        false => certainty::exact_chunks(&mut tracer, &roots),
    };

    let Tracer { schema, sink, .. } = tracer;
    let mut undecided = sink.resolved.ties;
    undecided.retain(|&chunk, _| sink.pass.claims[chunk as usize].view().is_none());
    Ok(then(&mut Typing {
        image,
        heap: &heap,
        types: schema.types,
        claims: sink.pass.claims,
        views: sink.tables.views,
        holders: sink.tables.holders,
        labels: schema.edges.into_iter().map(|edge| edge.label).collect(),
        undecided,
        gaps,
        is_exact,
        slots: sink.pass.slots,
    }))
}

/// One pass. Returns false if it must be repeated.
fn trace(tracer: &mut Tracer<'_>, roots: &roots::Roots<'_>) -> bool {
    let scan_all = |tracer: &mut Tracer<'_>, group: &[roots::Root<'_>]| {
        group
            .iter()
            .for_each(|root| scan::object(tracer, &root.pointers, root.object(), tables::ROOT));
    };
    let finish = |tracer: &mut Tracer<'_>| {
        proposers::drain(tracer);
        while ranking::resolve_conflicts(tracer) {
            proposers::drain(tracer);
        }
    };
    tracer.start_pass();
    // What a global holds is credited to it, even if some frame also points there.
    for group in [&roots.statics, &roots.locals] {
        scan_all(tracer, group);
        proposers::drain(tracer);
    }
    scan_all(tracer, &roots.contexts);
    finish(tracer);
    proposers::vtables::find_unreached(tracer);
    finish(tracer);
    tracer.sink.pass.is_speculative = true;
    finish(tracer);
    !tracer.sink.pass.is_tainted
}
