//! Gives each chunk a type, by following typed pointers from the program's variables.
//!
//! Every type is flattened into a `plan` of the slots that hold pointers. The `tracer` scans the
//! `roots` by their plans, and then each chunk that it reaches, nearest first. A pointer or a
//! container (`cpp`, `rust`, `postgres`) makes a claim on a chunk, and `contests` decides between
//! claims that disagree. What C leaves unsaid is inferred once the plain pointers have run out:
//! `lengths` of arrays, the objects on intrusive `lists`, and the live arms of `unions`. `hints`
//! supply the rest. Last, `doubts` and `subtypes` say which counts are only bounds.
//!
//! It runs on one thread, so the result never depends on their number.

mod chunks;
mod claims;
mod contests;
mod cpp;
mod doubts;
mod facts;
mod hints;
mod lengths;
mod library;
mod lists;
mod plan;
mod plausibility;
mod pointers;
mod postgres;
mod roots;
mod rust;
mod siblings;
mod strays;
mod subtypes;
mod tracer;
mod unions;
mod vtables;

use std::collections::BTreeMap;
use std::path::PathBuf;

use foldhash::HashMap;

use super::memory::Image;
use super::walk::{self, Heap};
use super::{Error, Gap, debug_info, variables};
pub use claims::Evidence;
pub(crate) use claims::{Claim, Holder, Placement, View};
pub use hints::Hints;
pub(crate) use library::is_library;
pub(crate) use plan::ELEMENT;
use slabfit_binary::program::{Program, Types};
use tracer::{DOUBTED, Tracer};

/// A pass is repeated when a type that led to others proves wrong. Few heaps need a third.
const MAX_PASSES: usize = 6;

/// Takes the chunks typed so far, and the number of all.
pub(crate) type Progress<'a> = dyn Fn(u64, u64) + Sync + 'a;

pub(crate) struct Options<'a> {
    pub(crate) hints: &'a [Hints],
    pub(crate) debug_dirs: &'a [PathBuf],
    pub(crate) progress: &'a Progress<'a>,
}

/// The type of every chunk that has one.
pub(crate) struct Typing<'a> {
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
    marks: Vec<u8>,
    slots: HashMap<u32, Vec<u32>>,
    doubted_holders: Vec<bool>,
}

impl Typing<'_> {
    /// False if the chunk may have fewer objects than its claim counts, or none.
    #[inline]
    pub(crate) fn is_exact(&self, chunk: usize) -> bool {
        let claim = self.claims[chunk];
        let Some(view) = claim.view().map(|view| &self.views[view]) else { return false };
        let is_inherited = self.doubted_holders[claim.holder as usize]
            && !matches!(view.kind.evidence, Evidence::Vtable | Evidence::Tag)
            && self.marks[chunk] & tracer::SECONDED == 0;
        !view.kind.is_bound && self.marks[chunk] & DOUBTED == 0 && !is_inherited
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
    let found = debug_info::load(image, options.debug_dirs);
    let program = Program::new(&found);
    let mut gaps = debug_info::gaps(image, &found, &program);

    let (heap, variables) = rayon::join(
        || walk::walk(image, &walk::structs::Lookup::new(&program)),
        || variables::all(image, &program),
    );
    let heap = heap?;

    let mut tracer = Tracer::new(image, &heap, Types::new(&program), options.progress);
    tracer.bind_hints(options.hints, &variables)?;
    let roots = tracer.plan_roots(variables);
    let mut is_settled = false;
    for _ in 0..MAX_PASSES {
        is_settled = tracer.trace(&roots);
        if is_settled {
            break;
        }
    }
    gaps.extend((!is_settled).then_some(Gap::UnsettledTypes));
    if !found.is_empty() {
        tracer.note_strays(&roots);
        tracer.doubt_bases();
        tracer.cast_doubt();
    }

    Ok(then(&mut tracer.into_typing(gaps)))
}

impl<'a> Tracer<'a> {
    /// One pass. Returns false if it must be repeated.
    fn trace(&mut self, roots: &roots::Roots<'_>) -> bool {
        self.start_pass();
        // What a global holds is credited to it, even if some frame also points there.
        for group in [&roots.statics, &roots.locals] {
            group.iter().for_each(|root| self.scan(&root.plan, root.object()));
            self.drain();
        }
        self.scan_contexts();
        self.drain_and_settle();
        self.claim_stray_vtables();
        self.drain_and_settle();
        self.pass.is_second_hand = true;
        self.drain_and_settle();
        !self.pass.is_tainted
    }

    fn drain_and_settle(&mut self) {
        self.drain();
        while self.settle_contests() {
            self.drain();
        }
    }

    fn into_typing(self, gaps: Vec<Gap>) -> Typing<'a> {
        let doubted_holders = self.doubted_holders();
        let mut undecided = self.rulings.undecided;
        undecided.retain(|&chunk, _| self.pass.claims[chunk as usize].view().is_none());
        Typing {
            heap: self.heap,
            types: self.types,
            claims: self.pass.claims,
            views: self.tables.views,
            holders: self.tables.holders,
            labels: self.edges.into_iter().map(|edge| edge.label).collect(),
            undecided,
            gaps,
            marks: self.pass.marks,
            slots: self.pass.slots,
            doubted_holders,
        }
    }
}
