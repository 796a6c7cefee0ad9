//! Finds the length of a C array among the integers beside its pointer.
//!
//! A name only nominates an integer. It is believed when, over all the objects that have this
//! pointer, it keeps agreeing with the size of the chunk.

use foldhash::HashMap;

use super::claims::{Evidence, Proposal};
use super::siblings::{MAX_SIBLINGS, Meaning};
use super::tracer::{Object, Tracer};
use slabfit_binary::program::TypeId;

/// A pointer to a chunk with room for several objects.
struct Pending {
    chunk: u32,
    holder: u32,
    edge: u32,
    ty: TypeId,
    values: [u32; MAX_SIBLINGS],
}

/// How each sibling of one edge has agreed with the chunks.
#[derive(Clone, Copy, Default)]
struct Agreement {
    chunks: u64,
    /// Those that one object does not fill, so that a length has something to explain.
    telling: u64,
    /// Those that one object fills only if malloc gave it more than usual.
    roomy: u64,
    filled: [u64; MAX_SIBLINGS],
    exceeded: [u64; MAX_SIBLINGS],
}

#[derive(Default)]
pub(super) struct PendingArrays {
    pending: Vec<Pending>,
    agreements: HashMap<u32, Agreement>,
}

/// What the integers say about one array.
enum Extent {
    Known { length: u64, capacity: Option<u64> },
    AtMost(u64),
    Unknown,
}

impl Tracer<'_> {
    pub(super) fn note_array(&mut self, chunk: u32, ty: TypeId, edge: u32, from: Object<'_>) {
        let mut values = [0; MAX_SIBLINGS];
        for (value, sibling) in values.iter_mut().zip(&self.edges[edge as usize].siblings) {
            *value = sibling.value(from).try_into().unwrap_or(u32::MAX);
        }
        let size = self.types[ty].size;
        let filled = values.map(|value| self.array_fills(chunk, size, value.into()));
        let (room, is_telling) = (self.chunk(chunk).capacity() / size, !self.fills(chunk, size));
        let is_roomy = !is_telling && self.heap.is_roomy(self.chunk(chunk), size);
        let agreement = self.pass.arrays.agreements.entry(edge).or_default();
        agreement.roomy += u64::from(is_roomy);
        agreement.chunks += 1;
        agreement.telling += u64::from(is_telling);
        for (index, &value) in values.iter().enumerate() {
            agreement.filled[index] += u64::from(filled[index]);
            agreement.exceeded[index] += u64::from(u64::from(value) > room);
        }
        self.pass.leads += 1;
        self.pass.arrays.pending.push(Pending { chunk, holder: from.holder, edge, ty, values });
    }

    /// Arrays often end in one more element, as a sentinel.
    fn array_fills(&self, chunk: u32, size: u64, count: u64) -> bool {
        let bytes = count.saturating_mul(size);
        self.fills(chunk, bytes) || count > 1 && self.fills(chunk, bytes.saturating_add(size))
    }

    /// Whether any were pending.
    pub(super) fn settle_arrays(&mut self) -> bool {
        let pending = std::mem::take(&mut self.pass.arrays.pending);
        for array in &pending {
            self.settle_array(array);
        }
        !pending.is_empty()
    }

    fn settle_array(&mut self, array: &Pending) {
        let (chunk, size) = (array.chunk, self.types[array.ty].size);
        let (objects, room) = (self.placed(array.ty, 0), self.chunk(chunk).capacity() / size);
        let is_pointer = self.types[array.ty].is_pointer();
        let (proposal, spare) = match self.extent(array, size) {
            Extent::Known { length, capacity } => {
                let proposal =
                    Proposal::new(objects, Evidence::Length, length, capacity.unwrap_or(0) * size);
                if let Some(capacity) = capacity
                    && let Some(start) = self.ring_start(array, (length, capacity))
                {
                    return self.claim_ring(array, proposal, (start, capacity));
                }
                (proposal, capacity.unwrap_or(room) - length)
            }
            Extent::AtMost(count) => {
                (Proposal::new(objects, Evidence::Length, count, count * size).as_bound(), 0)
            }
            Extent::Unknown if self.is_one_object(array, size) && !is_pointer => {
                (Proposal::new(objects, Evidence::Pointer, 1, size), 0)
            }
            // What follows a lone record is its own data, or the rest of a record that it starts.
            Extent::Unknown
                if !is_pointer
                    && self.judge_at(array.ty, self.chunk(chunk).address() + size).faults > 0 =>
            {
                (Proposal::new(objects, Evidence::LargerChunk, 1, 0), 0)
            }
            Extent::Unknown => {
                (Proposal::new(objects, Evidence::LargerChunk, room, 0).as_bound(), 0)
            }
        };
        if self.claim(chunk, (array.holder, array.edge), proposal) && spare > 0 {
            self.scan_spare(array, proposal.count, spare);
        }
    }

    /// malloc now and then gives more than usual, but not to most of one edge's objects.
    fn is_one_object(&self, array: &Pending, size: u64) -> bool {
        let agreement = &self.pass.arrays.agreements[&array.edge];
        let all = agreement.chunks.max(self.records[array.edge as usize][0].sound.into());
        let is_usual =
            agreement.roomy * 2 <= all || !self.heap.is_roomy(self.chunk(array.chunk), size);
        self.fills(array.chunk, size) && is_usual
    }

    fn ring_start(&self, array: &Pending, (length, capacity): (u64, u64)) -> Option<u64> {
        let siblings = &self.edges[array.edge as usize].siblings;
        let index = siblings.iter().position(|sibling| sibling.meaning == Meaning::Start)?;
        Some(array.values[index].into())
            .filter(|start| length < capacity && (1..capacity).contains(start))
    }

    fn claim_ring(&mut self, array: &Pending, proposal: Proposal, (start, capacity): (u64, u64)) {
        let slots = (0..proposal.count).map(|index| ((start + index) % capacity) as u32).collect();
        self.claim_slots(array.chunk, (array.holder, array.edge), proposal, slots);
        self.scan_spare(array, 0, capacity);
    }

    /// A hash table keeps its elements anywhere in its capacity, and a ring may run the other way.
    fn scan_spare(&mut self, array: &Pending, first: u64, count: u64) {
        let address = self.chunk(array.chunk).address() + first * self.types[array.ty].size;
        let holder = self.pass.claims[array.chunk as usize]
            .view()
            .map(|_| self.pass.claims[array.chunk as usize].holder);
        if let Some(holder) = holder {
            self.scan_later(Object { bytes: &[], address: Some(address), holder }, array.ty, count);
        }
    }

    fn extent(&self, array: &Pending, size: u64) -> Extent {
        let agreement = self.pass.arrays.agreements[&array.edge];
        let room = self.chunk(array.chunk).capacity() / size;
        let siblings = &self.edges[array.edge as usize].siblings;
        let value = |index: usize| u64::from(array.values[index]);
        // A few pointers may be stale, and so disagree with the right length.
        let fits = |&index: &usize| {
            let is_element_size = siblings[index].meaning == Meaning::Size
                && value(index) == size
                && siblings.len() > 1;
            value(index) <= room
                && agreement.exceeded[index] * 50 <= agreement.chunks
                && !is_element_size
        };
        let fitting = || (0..siblings.len()).filter(fits);
        let filler = fitting().find(|&index| {
            (agreement.telling > 0
                || siblings[index].is_named_after
                || siblings[index].meaning == Meaning::Capacity)
                && agreement.filled[index] * 10 >= agreement.chunks * 9
                && self.array_fills(array.chunk, size, value(index))
        });
        let is_length =
            |index: usize| matches!(siblings[index].meaning, Meaning::Length | Meaning::Size);
        let Some(filler) = filler else {
            let named = fitting().find(|&index| siblings[index].is_named_after && is_length(index));
            return named.map_or(Extent::Unknown, |index| Extent::Known {
                length: value(index),
                capacity: None,
            });
        };

        let (capacity, meaning) = (value(filler), siblings[filler].meaning);
        let is_other = |index: usize| {
            index != filler
                && (siblings[index].is_named_after
                    || !siblings[filler].is_named_after
                    || meaning != Meaning::Length)
        };
        // The capacity may fill the chunk as well as a length that is just short of it.
        let capacity = fitting()
            .filter(|&index| {
                siblings[index].meaning == Meaning::Capacity
                    && self.array_fills(array.chunk, size, value(index))
            })
            .fold(capacity, |most, index| most.max(value(index)));
        let lengths = || {
            fitting()
                .filter(|&index| is_other(index) && is_length(index) && value(index) <= capacity)
        };
        let is_any_smaller = fitting().any(|index| is_other(index) && value(index) < value(filler));
        let is_length_smaller = lengths().any(|index| {
            value(index) < value(filler) && siblings[index].meaning == Meaning::Length
        });
        let known = |index: usize| Extent::Known { length: value(index), capacity: Some(capacity) };
        // Beside a ring's start, a length that fills the chunk may be that of the whole ring.
        let may_be_ring = siblings.iter().any(|sibling| sibling.meaning == Meaning::Start)
            && siblings.iter().all(|sibling| sibling.meaning != Meaning::Capacity)
            && !siblings[filler].is_named_after;
        match (meaning, lengths().next()) {
            (Meaning::Length, _) if !is_length_smaller && !may_be_ring => known(filler),
            (Meaning::Length, _) => Extent::AtMost(value(filler)),
            (_, Some(length))
                if siblings[length].is_named_after
                    || siblings[length].is_plain && lengths().count() == 1 =>
            {
                known(length)
            }
            // Another pointer beside it may mark how much is in use, as a stack's top does.
            (Meaning::Size | Meaning::Unknown, None)
                if !is_any_smaller && !self.edges[array.edge as usize].has_twin =>
            {
                known(filler)
            }
            _ => Extent::AtMost(capacity),
        }
    }
}
