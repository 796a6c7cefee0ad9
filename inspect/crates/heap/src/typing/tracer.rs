//! What a proposer works with: memory and the schema to read, the sink to write to, and the
//! agenda for what must wait.

use slabfit_binary::program::TypeId;
use std::hint::black_box;

use super::Progress;
use super::claims::{Claim, Proposal, Strength, Via};
use super::proposers::Agenda;
use super::ranking;
use super::sink::Sink;
use crate::graph::Chunks;
use crate::schema::Schema;
use crate::schema::shapes::Placement;

const CLAIMS_PER_REPORT: u64 = 1 << 16;

pub(super) struct Tracer<'a> {
    pub(super) chunks: &'a Chunks<'a>,
    pub(super) schema: Schema<'a>,
    pub(super) sink: Sink,
    pub(super) agenda: Agenda,
    progress: &'a Progress<'a>,
    installed: u64,
}

impl<'a> Tracer<'a> {
    pub(super) fn new(
        chunks: &'a Chunks<'a>,
        schema: Schema<'a>,
        sink: Sink,
        progress: &'a Progress<'a>,
    ) -> Self {
        let agenda = Agenda::default();
        Self { chunks, schema, sink, agenda, progress, installed: 0 }
    }

    pub(super) fn start_again(&mut self) {
        self.sink.start_again();
        (self.agenda, self.installed) = (Agenda::default(), 0);
    }

    #[inline]
    pub(super) fn size_of(&self, ty: TypeId) -> u64 {
        self.schema.types[ty].size
    }

    #[inline]
    pub(super) fn packed(&self, ty: TypeId, offset: u64) -> Placement {
        Placement::packed(&self.schema.types, ty, offset)
    }

    /// Brings what is known of a chunk into the cache. A loop of these waits for them all at once.
    #[inline]
    pub(super) fn touch(&self, chunk: u32) {
        black_box(self.chunks.capacity(chunk) ^ u64::from(self.sink.claim_on(chunk).holder));
    }

    /// As [`touch`](Self::touch), with the chunk's first bytes.
    #[inline]
    pub(super) fn touch_content(&self, chunk: u32) {
        black_box(self.chunks.content(chunk).word(0) ^ u64::from(self.sink.claim_on(chunk).holder));
    }

    /// Returns whether the proposal is news, so that a container should go on to its next node.
    #[inline]
    pub(super) fn propose(&mut self, chunk: u32, via: Via, proposal: Proposal) -> bool {
        let excluded = self.sink.resolved.excluded.get(&chunk);
        if excluded
            .is_some_and(|it| it.contains(&self.schema.types[proposal.kind.objects.ty].identity))
        {
            self.sink.note_stale(via.edge);
            return false;
        }
        let key = (via, self.sink.pass.is_speculative, proposal.kind);
        let (view, holder) = self.sink.tables.intern(&self.schema, key);
        let claim = Claim::new(view, holder, &proposal);
        if self.sink.claim_on(chunk).view().is_some() {
            return ranking::challenge(self, chunk, claim);
        }
        self.install(chunk, claim);
        true
    }

    /// As [`propose`](Self::propose), with the objects at these slots only.
    pub(super) fn propose_slots(
        &mut self,
        chunk: u32,
        via: Via,
        mut proposal: Proposal,
        slots: Vec<u32>,
    ) {
        (proposal.kind.is_sparse, proposal.count) = (true, slots.len() as u64);
        if self.propose(chunk, via, proposal) {
            self.sink.pass.slots.insert(chunk, slots);
        }
    }

    /// Notes a pointer that says nothing about its chunk's type. One in a frame gives way to any other.
    pub(super) fn note_untyped(&mut self, (chunk, offset): (u32, u64), via: Via) {
        let claim = &mut self.sink.pass.claims[chunk as usize];
        let is_scratch = |(via, _): (Via, u64)| self.schema.edge(via.edge).is_in_frame;
        if claim.view().is_none() && claim.pointer().is_none_or(is_scratch) {
            *claim = Claim::untyped(via, offset);
        }
    }

    /// Makes a claim the chunk's own, and queues the chunk if it has pointers to follow.
    #[inline]
    pub(super) fn install(&mut self, chunk: u32, claim: Claim) {
        self.sink.note_sound(claim);
        self.sink.pass.claims[chunk as usize] = claim;
        self.sink.pass.findings += 1;
        let view = self.sink.view_of(claim);
        if view.strength > Strength::Scalar
            && !view.kind.is_followed
            && (view.kind.beside.is_some() || !self.schema.is_known_leaf(view.kind.objects.ty))
        {
            self.sink.pass.unscanned.push_back(chunk);
        }
        self.installed += 1;
        if self.installed.is_multiple_of(CLAIMS_PER_REPORT) {
            let total = self.chunks.numbers().len() as u64;
            (self.progress)(self.installed.min(total), total);
        }
    }
}
