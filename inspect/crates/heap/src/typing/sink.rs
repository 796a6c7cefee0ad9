//! Where every proposer writes: the best claim on each chunk so far, and what is known of each edge.

use std::collections::{BTreeMap, VecDeque};

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use slabfit_binary::program::TypeId;

use super::claims::{Claim, Inference, Strength, View};
use super::pools::Part;
use super::tables::Tables;
use crate::schema::HintId;

/// A second edge has claimed the chunk for the same type.
pub(super) const CONFIRMED: u8 = 1;
/// A pointer with no type of its own to offer also leads to the chunk.
pub(super) const HAS_UNTYPED_POINTER: u8 = 2;
/// Its type has led to the claim on another chunk.
pub(super) const HAS_CHILDREN: u8 = 4;
/// Two owners give it different lengths.
pub(super) const HAS_TWO_LENGTHS: u8 = 8;
/// A word that may be left over from an earlier use has its address: one in an untyped chunk, or a
/// speculative pointer of another type.
pub(super) const HAS_STRAY_POINTER: u8 = 16;
/// Its type was inferred from too little to rule others out.
pub(super) const IS_UNSURE: u8 = 32;
/// A claim of another type has lost to its own.
pub(super) const HAS_DISPLACED: u8 = 64;
/// The C or the C++ runtime has allocated it for itself.
pub(super) const IS_RUNTIMES: u8 = 128;

/// How an edge's pointers have fared, which says how far the next can be trusted.
#[derive(Clone, Copy, Default)]
pub(super) struct History {
    /// Pointers that led to a chunk that agrees with their type.
    pub(super) sound: u32,
    /// Those that led to free memory, or to a chunk of another type.
    pub(super) stale: u32,
    /// Sound ones to a chunk that is larger than usual. If most are, they lead to a larger struct.
    pub(super) roomy: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trust {
    /// The edge has stale pointers, or no sound one.
    Unknown,
    /// Its few pointers are all sound.
    Sound,
    /// So many are that it has shown what it holds.
    Proven,
}

impl History {
    pub(super) fn trust(self) -> Trust {
        match (self.stale, self.sound) {
            // Every long-lived program leaves a few pointers dangling.
            (stale, sound @ 8..) if stale <= sound / 200 => Trust::Proven,
            (0, 1..) => Trust::Sound,
            _ => Trust::Unknown,
        }
    }
}

/// The outcomes of conflicts, which hold for every later pass.
#[derive(Default)]
pub(super) struct Resolved {
    /// By chunk, the identities of the types that it does not hold.
    pub(super) excluded: HashMap<u32, Vec<TypeId>>,
    /// Chunks whose type was only the likelier of two.
    pub(super) close_calls: HashSet<u32>,
    /// Chunks that stay untyped because nothing tells these claims apart.
    pub(super) ties: BTreeMap<u32, Vec<Claim>>,
}

/// What one pass from the roots has found.
#[derive(Default)]
pub(super) struct Pass {
    pub(super) claims: Vec<Claim>,
    pub(super) marks: Vec<u8>,
    /// The live slots of the chunks that a hash table or a ring fills sparsely.
    pub(super) slots: HashMap<u32, Vec<u32>>,
    /// The claims of another type that have yet to be ranked against a chunk's own.
    pub(super) conflicts: BTreeMap<u32, Vec<Claim>>,
    /// The objects that share their chunks, and the chunks among those that are pools.
    pub(super) parts: Vec<Part>,
    pub(super) pools: HashSet<u32>,
    pub(super) inferences: Vec<Inference>,
    /// The identities of the types that have objects in the program's own mappings.
    pub(super) mapped_types: HashSet<TypeId>,
    /// How many objects each hint has helped that have no chunk of their own.
    pub(super) hinted_objects: HashMap<HintId, u64>,
    pub(super) unscanned: VecDeque<u32>,
    /// Whether a claim that had led to others has been displaced, so that those are unfounded.
    pub(super) is_tainted: bool,
    /// Whether tracing has gone on to memory that may hold no live object.
    pub(super) is_speculative: bool,
    /// Grows with each claim, conflict and deferred pointer, and so tells whether a scan found any.
    pub(super) findings: u64,
    /// For each edge, before tracing became speculative and after.
    histories: Vec<[History; 2]>,
}

impl Pass {
    fn new(chunk_count: usize) -> Self {
        let claims = rayon::iter::repeat_n(Claim::default(), chunk_count).collect();
        Self { claims, marks: vec![0; chunk_count], ..Self::default() }
    }
}

pub(super) struct Sink {
    pub(super) tables: Tables,
    pub(super) resolved: Resolved,
    pub(super) pass: Pass,
}

impl Sink {
    pub(super) fn new(chunk_count: usize) -> Self {
        Self { tables: Tables::new(), resolved: Resolved::default(), pass: Pass::new(chunk_count) }
    }

    /// Forgets all but the outcomes of conflicts.
    pub(super) fn start_again(&mut self) {
        let chunk_count = std::mem::take(&mut self.pass).claims.len();
        self.pass = Pass::new(chunk_count);
    }

    #[inline]
    pub(super) fn claim_on(&self, chunk: u32) -> Claim {
        self.pass.claims[chunk as usize]
    }

    /// The view of a claim that has a type.
    #[inline]
    pub(super) fn view_of(&self, claim: Claim) -> &View {
        &self.tables.views[claim.view().unwrap_or(0)]
    }

    #[inline]
    pub(super) fn view_on(&self, chunk: u32) -> Option<&View> {
        self.claim_on(chunk).view().map(|view| &self.tables.views[view])
    }

    pub(super) fn strength_on(&self, chunk: u32) -> Option<Strength> {
        self.view_on(chunk).map(|view| view.strength)
    }

    /// Whether the chunk has this holder, or one right under it.
    pub(super) fn is_at_or_under(&self, chunk: u32, holder: u32) -> bool {
        let own = self.claim_on(chunk).holder;
        own == holder || self.tables.holders[own as usize].parent == holder
    }

    #[inline]
    pub(super) fn mark(&mut self, chunk: u32, marks: u8) {
        self.pass.marks[chunk as usize] |= marks;
    }

    /// Whether the chunk has any of these marks.
    #[inline]
    pub(super) fn has_mark(&self, chunk: u32, marks: u8) -> bool {
        self.pass.marks[chunk as usize] & marks != 0
    }

    pub(super) fn history(&self, edge: u32, is_speculative: bool) -> History {
        let both = self.pass.histories.get(edge as usize);
        both.map_or_else(History::default, |both| both[usize::from(is_speculative)])
    }

    pub(super) fn history_behind(&self, claim: Claim) -> History {
        let view = self.view_of(claim);
        self.history(view.edge, view.is_speculative)
    }

    #[inline]
    fn history_mut(&mut self, edge: u32, is_speculative: bool) -> &mut History {
        if self.pass.histories.len() <= edge as usize {
            self.pass.histories.resize(edge as usize + 1, Default::default());
        }
        &mut self.pass.histories[edge as usize][usize::from(is_speculative)]
    }

    #[inline]
    pub(super) fn note_sound(&mut self, claim: Claim) {
        let View { edge, is_speculative, .. } = *self.view_of(claim);
        let history = self.history_mut(edge, is_speculative);
        history.sound = history.sound.saturating_add(1);
    }

    pub(super) fn note_stale(&mut self, edge: u32) {
        let history = self.history_mut(edge, self.pass.is_speculative);
        history.stale = history.stale.saturating_add(1);
    }

    pub(super) fn note_roomy(&mut self, edge: u32) {
        let history = self.history_mut(edge, self.pass.is_speculative);
        history.roomy = history.roomy.saturating_add(1);
    }
}
