//! Follows pointers from the roots, and keeps the best claim on each chunk.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::chunks::ChunkMap;
use super::claims::{Claim, Placement, Proposal, Strength, Tables};
use super::contests::Rulings;
use super::facts::Facts;
use super::hints::BoundHints;
use super::lengths::PendingArrays;
use super::lists::Lists;
use super::plan::{Cursor, Edge, Plan, Rule, Slot};
use super::unions::PendingUnions;
use super::{Progress, postgres, vtables};
use crate::memory::{Image, ReadAhead, touch, word_in};
use crate::walk::{Chunk, Heap};
use slabfit_binary::program::{TypeId, Types, unsigned_in};

/// Another edge has claimed the chunk for the same type.
pub(super) const SECONDED: u8 = 1;
/// Something with no type of its own to offer also points to the chunk.
pub(super) const RIVALLED: u8 = 2;
/// Its type has led to the claim on another chunk.
pub(super) const HAS_CHILDREN: u8 = 4;
/// It may hold no object of the type that it is given.
pub(crate) const DOUBTED: u8 = 8;
/// A word in an untyped chunk, which may be left over from an earlier use, has its address.
pub(super) const STRAYED: u8 = 16;

/// The starts of this many chunks are read together, before any is scanned.
const BATCH_SIZE: usize = 32;
const BYTES_READ_AHEAD: usize = 512;
const CHUNKS_PER_REPORT: u64 = 1 << 16;

/// How an edge's pointers have fared, which says how far the next can be trusted.
#[derive(Clone, Copy, Default)]
pub(super) struct Record {
    /// Pointers that led to a chunk that agrees with their type.
    pub(super) sound: u32,
    /// Those that led to free memory, or to a chunk of another type.
    pub(super) stale: u32,
    /// Sound ones to a chunk that is larger than usual. If most are, they lead to a larger struct.
    pub(super) roomy: u32,
}

/// Memory to scan, and the holder of what it points to.
#[derive(Clone, Copy)]
pub(super) struct Object<'b> {
    pub(super) bytes: &'b [u8],
    /// `None` for a variable that is kept in registers.
    pub(super) address: Option<u64>,
    pub(super) holder: u32,
}

impl Object<'_> {
    /// Zero if it lies outside the object.
    #[inline]
    pub(super) fn word(&self, offset: u64) -> u64 {
        word_in(self.bytes, offset as usize).unwrap_or(0)
    }

    pub(super) fn unsigned(&self, offset: u64, size: u64) -> u64 {
        unsigned_in(self.bytes, offset, size).unwrap_or(0)
    }

    #[inline]
    pub(super) fn from(&self, offset: u64) -> Self {
        let bytes = self.bytes.get(offset as usize..).unwrap_or_default();
        Self { bytes, address: self.address.map(|address| address + offset), holder: self.holder }
    }
}

/// The holder of the object that a pointer is in, and the pointer's edge.
pub(super) type Via = (u32, u32);

/// Memory that may or may not hold live objects: spare capacity, or what an interior pointer
/// leads to. It is scanned last, and so takes only the chunks that nothing better has claimed.
pub(super) struct Uncertain {
    pub(super) address: u64,
    pub(super) ty: TypeId,
    pub(super) count: u64,
    pub(super) holder: u32,
    /// Skip it if this chunk has been given a type meanwhile.
    pub(super) unless_typed: Option<u32>,
}

/// What one pass from the roots has found.
#[derive(Default)]
pub(super) struct Pass {
    pub(super) claims: Vec<Claim>,
    pub(super) marks: Vec<u8>,
    /// The live slots of the chunks that a hash table or a ring fills sparsely.
    pub(super) slots: HashMap<u32, Vec<u32>>,
    /// The claims that lost to, or have yet to be weighed against, a chunk's own.
    pub(super) contests: BTreeMap<u32, Vec<Claim>>,
    /// Whether a claim that had led to others has been displaced, so that those are unfounded.
    pub(super) is_tainted: bool,
    pub(super) is_second_hand: bool,
    pub(super) uncertain: VecDeque<Uncertain>,
    pub(super) arrays: PendingArrays,
    pub(super) lists: Lists,
    pub(super) unions: PendingUnions,
    /// By edge, the address of the single object that it last led to.
    pub(super) last_objects: Vec<u64>,
    unscanned: VecDeque<u32>,
    seen_uncertain: HashSet<(u64, TypeId)>,
    /// Counts the claims that were installed or contested, and the pointers that were put by for later.
    pub(super) leads: u64,
    taken: u64,
}

pub(super) struct Tracer<'a> {
    pub(super) image: &'a Image,
    pub(super) heap: &'a Heap,
    pub(super) map: ChunkMap<'a>,
    pub(super) types: Types<'a>,
    pub(super) hints: BoundHints,
    pub(super) is_postgres: bool,
    pub(super) tables: Tables,
    pub(super) edges: Vec<Edge>,
    /// By edge: at first hand, and at second.
    pub(super) records: Vec<[Record; 2]>,
    /// By edge, once it has been followed.
    pub(super) pointees: Vec<Option<Rc<Facts>>>,
    pub(super) facts: Vec<Option<Rc<Facts>>>,
    pub(super) leads_on: HashMap<TypeId, bool>,
    pub(super) members_flattened: u32,
    pub(super) vtables: vtables::Known,
    pub(super) postgres: postgres::Known,
    /// For the identity of each link, the records that embed it, with its offset there.
    pub(super) embedders: HashMap<TypeId, Rc<[(TypeId, u64)]>>,
    pub(super) rulings: Rulings,
    pub(super) pass: Pass,
    pub(super) progress: &'a Progress<'a>,
}

impl<'a> Tracer<'a> {
    pub(super) fn new(
        image: &'a Image,
        heap: &'a Heap,
        types: Types<'a>,
        progress: &'a Progress<'a>,
    ) -> Self {
        Self {
            image,
            heap,
            map: ChunkMap::new(&heap.chunks),
            types,
            hints: BoundHints::default(),
            is_postgres: heap.allocators.iter().any(|allocator| allocator.name.starts_with("pg")),
            tables: Tables::new(),
            edges: Vec::new(),
            records: Vec::new(),
            pointees: Vec::new(),
            facts: Vec::new(),
            leads_on: HashMap::default(),
            members_flattened: 0,
            vtables: Default::default(),
            postgres: Default::default(),
            embedders: HashMap::default(),
            rulings: Rulings::default(),
            pass: Pass::default(),
            progress,
        }
    }

    /// An edge that is no member and no variable.
    pub(super) fn named_edge(&mut self, label: &str) -> u32 {
        self.add_edge(Types::VOID, &Cursor { label: label.to_owned(), ..Cursor::default() })
    }

    pub(super) fn start_pass(&mut self) {
        let count = self.heap.chunks.len();
        self.pass = Pass::default();
        self.pass.claims = vec![Claim::default(); count];
        self.pass.marks = vec![0; count];
        self.records.fill(Default::default());
    }

    #[inline]
    pub(super) fn chunk(&self, chunk: u32) -> &'a Chunk {
        &self.heap.chunks[chunk as usize]
    }

    /// Empty if the core does not have them.
    #[inline]
    pub(super) fn content(&self, chunk: u32) -> &'a [u8] {
        let chunk = self.chunk(chunk);
        self.image.bytes(chunk.address(), chunk.capacity()).unwrap_or_default()
    }

    /// Whether a request for this many bytes could have been answered with this chunk.
    #[inline]
    pub(super) fn fills(&self, chunk: u32, size: u64) -> bool {
        let chunk = self.chunk(chunk);
        size <= chunk.capacity() && size >= self.heap.least_request(chunk)
    }

    /// Whether such a request would usually get a chunk of just this size.
    #[inline]
    pub(super) fn is_usual(&self, chunk: u32, size: u64) -> bool {
        self.fills(chunk, size) && !self.heap.is_roomy(self.chunk(chunk), size)
    }

    /// Objects of a type side by side, from this offset.
    #[inline]
    pub(super) fn placed(&self, ty: TypeId, offset: u64) -> Placement {
        Placement { ty, offset, stride: self.types[ty].size }
    }

    #[inline]
    pub(super) fn record_of(&mut self, edge: u32) -> &mut Record {
        &mut self.records[edge as usize][usize::from(self.pass.is_second_hand)]
    }

    pub(super) fn note_stale(&mut self, edge: u32) {
        let record = self.record_of(edge);
        record.stale = record.stale.saturating_add(1);
    }

    /// Notes a pointer that says nothing about its chunk's type.
    pub(super) fn note_untyped(&mut self, chunk: u32, edge: u32) {
        let claim = &mut self.pass.claims[chunk as usize];
        if *claim == Claim::default() {
            claim.holder = edge + 1;
        }
    }

    pub(super) fn strength_of(&self, chunk: u32) -> Option<Strength> {
        Some(self.tables.views[self.pass.claims[chunk as usize].view()?].strength)
    }

    /// Whether the proposal is news, so that a container should go on to its next node.
    #[inline]
    pub(super) fn claim(&mut self, chunk: u32, via: Via, proposal: Proposal) -> bool {
        let ty = self.types[proposal.kind.objects.ty].identity;
        if self.rulings.forbids(chunk, ty) {
            self.note_stale(via.1);
            return false;
        }
        let is_second_hand = self.pass.is_second_hand;
        let (view, holder) =
            self.tables.intern(&mut self.types, via, is_second_hand, proposal.kind);
        let claim = Claim::new(view, holder, &proposal);
        if self.pass.claims[chunk as usize].view().is_some() {
            return self.weigh(chunk, claim);
        }
        self.install(chunk, claim);
        true
    }

    /// As [`claim`](Self::claim), with the objects at these slots only.
    pub(super) fn claim_slots(
        &mut self,
        chunk: u32,
        via: Via,
        mut proposal: Proposal,
        slots: Vec<u32>,
    ) {
        (proposal.kind.is_sparse, proposal.count) = (true, slots.len() as u64);
        if self.claim(chunk, via, proposal) {
            self.pass.slots.insert(chunk, slots);
        }
    }

    #[inline]
    pub(super) fn install(&mut self, chunk: u32, claim: Claim) {
        let view = &self.tables.views[claim.view().unwrap_or(0)];
        let record = &mut self.records[view.edge as usize][usize::from(view.is_second_hand)];
        record.sound = record.sound.saturating_add(1);
        self.pass.claims[chunk as usize] = claim;
        let facts = self.facts.get(view.kind.objects.ty.index()).and_then(Option::as_ref);
        let is_leaf = view.kind.beside.is_none() && facts.is_some_and(|facts| !facts.leads_on());
        if view.strength > Strength::Scalar && !view.kind.is_followed && !is_leaf {
            self.pass.unscanned.push_back(chunk);
        }
        self.pass.leads += 1;
        self.pass.taken += 1;
        if self.pass.taken.is_multiple_of(CHUNKS_PER_REPORT) {
            let total = self.heap.chunks.len() as u64;
            (self.progress)(self.pass.taken.min(total), total);
        }
    }

    /// Follows all that is pending. What must be inferred waits until the plain pointers have
    /// run out, because by then there are more objects to learn from.
    pub(super) fn drain(&mut self) {
        loop {
            self.scan_claimed();
            let has_inferred = self.settle_arrays()
                || self.settle_lists()
                || self.pass.is_second_hand && (self.settle_unions() || self.scan_uncertain());
            if !has_inferred {
                return;
            }
        }
    }

    fn scan_claimed(&mut self) {
        let mut ahead = ReadAhead::default();
        while !self.pass.unscanned.is_empty() {
            let batch = self.pass.unscanned.len().min(BATCH_SIZE);
            for &chunk in self.pass.unscanned.iter().take(batch) {
                let content = self.content(chunk);
                ahead.visit(self.image, self.chunk(chunk).address());
                touch(&content[..content.len().min(BYTES_READ_AHEAD)]);
            }
            for _ in 0..batch {
                if let Some(chunk) = self.pass.unscanned.pop_front() {
                    self.scan_chunk(chunk);
                }
            }
        }
    }

    fn scan_chunk(&mut self, chunk: u32) {
        let claim = self.pass.claims[chunk as usize];
        let Some(view) = claim.view() else { return };
        let kind = self.tables.views[view].kind;
        let leads_before = self.pass.leads;
        for placement in [kind.objects].into_iter().chain(kind.beside) {
            let facts = self.facts(placement.ty);
            if !facts.leads_on() {
                continue;
            }
            let address = Some(self.chunk(chunk).address());
            let whole = Object { bytes: self.content(chunk), address, holder: claim.holder };
            let at = |slot: u64| whole.from(placement.offset + slot * placement.stride);
            if kind.is_sparse {
                for slot in self.pass.slots.get(&chunk).cloned().unwrap_or_default() {
                    self.scan(&facts.plan, at(slot.into()));
                }
            } else if kind.is_bound && claim.count > 1 && placement.stride > 0 {
                // Only the first is sure to exist.
                self.scan(&facts.plan, at(0));
                self.scan_later(at(1), placement.ty, u64::from(claim.count) - 1);
            } else if placement.stride > 0 {
                (0..claim.count.into()).for_each(|slot| self.scan(&facts.plan, at(slot)));
            }
            if let Some(tail) =
                facts.tail.as_ref().filter(|tail| !tail.plan.is_empty() && claim.count == 1)
            {
                self.scan_tail(
                    tail,
                    at(0),
                    u64::from(claim.requested).saturating_sub(placement.offset),
                );
            }
        }
        if self.pass.leads > leads_before {
            self.pass.marks[chunk as usize] |= HAS_CHILDREN;
        }
    }

    pub(super) fn scan(&mut self, plan: &Plan, object: Object<'_>) {
        for slot in plan {
            match slot {
                Slot::Pointer { offset, edge } => {
                    let address = object.word(*offset);
                    if address != 0 {
                        self.follow(address, *edge, object);
                    }
                }
                Slot::Hinted { offset, edge, record, hints } => {
                    self.follow_hinted(*offset, *edge, (*record, hints), object);
                }
                Slot::Repeat { offset, count, stride, plan } => {
                    let fitting = (object.bytes.len() as u64).saturating_sub(*offset) / stride;
                    for index in 0..fitting.min(*count) {
                        self.scan(plan, object.from(offset + index * stride));
                    }
                }
                Slot::Variants { tag, tag_size, arms } => {
                    let value = object.unsigned(*tag, *tag_size);
                    let with = |wanted: Option<u64>| arms.iter().find(|(each, _)| *each == wanted);
                    if let Some((_, arm)) = with(Some(value)).or_else(|| with(None)) {
                        self.scan(arm, object);
                    }
                }
                Slot::Union(site) => self.scan_union(site, object),
                Slot::MaybeSet { offset, ty } => self.scan_later(object.from(*offset), *ty, 1),
                Slot::VirtualBase { offset, entry, plan } => {
                    let distance = self.image.word(object.word(*offset).wrapping_sub(*entry));
                    if let Some(distance) =
                        distance.filter(|&bytes| bytes < object.bytes.len() as u64)
                    {
                        self.scan(plan, object.from(offset + distance));
                    }
                }
                Slot::Container { offset, edge, rule } => {
                    let (container, via) = (object.from(*offset), (object.holder, *edge));
                    match rule {
                        Rule::Cpp(rule) => self.read_cpp(rule, container, via),
                        Rule::Rust(rule) => self.read_rust(rule, container, via),
                        Rule::Postgres(rule) => self.read_postgres(rule, container, via),
                    };
                }
            }
        }
    }

    /// Queues `count` objects that may not be live.
    pub(super) fn scan_later(&mut self, first: Object<'_>, ty: TypeId, count: u64) {
        if let Some(address) =
            first.address.filter(|_| count > 0 && !self.facts(ty).plan.is_empty())
        {
            let holder = first.holder;
            self.pass.uncertain.push_back(Uncertain {
                address,
                ty,
                count,
                holder,
                unless_typed: None,
            });
        }
    }

    fn scan_uncertain(&mut self) -> bool {
        let batch = std::mem::take(&mut self.pass.uncertain);
        for each in &batch {
            let is_typed = each.unless_typed.and_then(|chunk| self.strength_of(chunk))
                > Some(Strength::Scalar);
            let key = (each.address, self.types[each.ty].identity);
            if is_typed || !self.pass.seen_uncertain.insert(key) {
                continue;
            }
            let facts = self.facts(each.ty);
            for address in (0..each.count).map(|index| each.address + index * facts.size) {
                let Some(bytes) = self.image.bytes(address, facts.size) else { break };
                if bytes.iter().any(|&byte| byte != 0) && self.judge(each.ty, bytes).faults == 0 {
                    self.scan(
                        &facts.plan,
                        Object { bytes, address: Some(address), holder: each.holder },
                    );
                }
            }
        }
        !batch.is_empty()
    }
}
