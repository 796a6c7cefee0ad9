//! Looks for an order of members that ends within a limit.
//!
//! With bitfields or over-aligned members this is bin packing, so it is a depth-first search with a
//! budget. Members that place alike form one class, and a state is dropped if the same members
//! were once placed in less room. Plain structs succeed on the first descent.

use std::cmp::Reverse;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use crate::bits::Bits;
use crate::place::{Cursor, Slot};

/// The search recurses once per member.
pub(super) const MAX_MEMBERS: usize = 2048;

pub(super) enum Outcome {
    /// Indexes into the slots.
    Found(Vec<usize>),
    Impossible,
    GaveUp,
}

/// The members to order, and the room that they have.
#[derive(Clone, Copy)]
pub(super) struct Room<'a> {
    pub(super) slots: &'a [Slot],
    pub(super) start: Bits,
    pub(super) limit: Bits,
}

impl Room<'_> {
    /// Finds an order in which the slots that are not `free` keep their relative order. Each step
    /// takes from `budget`.
    pub(super) fn search(self, free: &[bool], budget: &mut u64) -> Outcome {
        if self.slots.len() > MAX_MEMBERS {
            return Outcome::GaveUp;
        }
        let (mut movable, kept): (Vec<usize>, Vec<usize>) =
            (0..self.slots.len()).partition(|&index| free[index]);
        movable.sort_by_key(|&index| Reverse(self.slots[index]));
        let classes = movable.chunk_by(|&a, &b| self.slots[a] == self.slots[b]);
        let queues = [kept.as_slice()].into_iter().chain(classes).collect();
        let mut search = Search {
            room: self,
            queues,
            order: Vec::with_capacity(self.slots.len()),
            least_room_seen: HashMap::default(),
            budget,
        };
        let remaining = self.slots.iter().map(|slot| slot.size).sum();
        if search.descend(Cursor::at(self.start), remaining, 0) {
            Outcome::Found(search.order)
        } else if *budget == 0 {
            Outcome::GaveUp
        } else {
            Outcome::Impossible
        }
    }
}

struct Search<'a> {
    room: Room<'a>,
    /// What is still to place: the kept slots, then each class, the most aligned first.
    queues: Vec<&'a [usize]>,
    order: Vec<usize>,
    least_room_seen: HashMap<(u64, (Bits, Bits)), Bits>,
    budget: &'a mut u64,
}

impl Search<'_> {
    /// `placed` is a sum of one random number per slot placed, and so names the set of them.
    fn descend(&mut self, mut cursor: Cursor, mut remaining: Bits, mut placed: u64) -> bool {
        let (kept, order_length) = (self.queues[0], self.order.len());
        // Nothing is gained by putting a member where there is no gap.
        while let Some(&index) = self.queues[0].first()
            && let (offset, after) = cursor.place(self.room.slots[index])
            && offset == cursor.next_bit
        {
            placed = self.take(0, placed);
            (cursor, remaining) = (after, remaining - self.room.slots[index].size);
        }
        let skipped = (self.order.len() - order_length) as u64;
        *self.budget = self.budget.saturating_sub(skipped / 4);
        if self.branch(cursor, remaining, placed) {
            return true;
        }
        self.order.truncate(order_length);
        self.queues[0] = kept;
        false
    }

    fn branch(&mut self, cursor: Cursor, remaining: Bits, placed: u64) -> bool {
        if self.order.len() == self.room.slots.len() {
            return cursor.end() <= self.room.limit;
        }
        let key = (placed, cursor.open_unit);
        if self.least_room_seen.get(&key).is_some_and(|&seen| seen <= cursor.next_bit) {
            return false;
        }
        let mut tried = None;
        while let Some((rank, after)) = self.next_choice(cursor, remaining, tried) {
            if *self.budget == 0 {
                return false;
            }
            let (.., queue) = *tried.insert(rank);
            let before = self.queues[queue];
            let placed = self.take(queue, placed);
            if self.descend(after, remaining - self.room.slots[before[0]].size, placed) {
                return true;
            }
            self.order.pop();
            self.queues[queue] = before;
        }
        self.least_room_seen.insert(key, cursor.next_bit);
        false
    }

    fn take(&mut self, queue: usize, placed: u64) -> u64 {
        let index = self.queues[queue][0];
        self.queues[queue] = &self.queues[queue][1..];
        self.order.push(index);
        placed.wrapping_add(FixedState::default().hash_one(index))
    }

    /// The most promising queue after the one `tried`: first whatever fills the gap before the
    /// first queue's head, then that head, then the rest.
    fn next_choice(
        &mut self,
        cursor: Cursor,
        remaining: Bits,
        tried: Option<Rank>,
    ) -> Option<(Rank, Cursor)> {
        let mut gap_end = None;
        let mut best: Option<(Rank, Cursor)> = None;
        *self.budget = self.budget.saturating_sub(1);
        for (queue, indexes) in self.queues.iter().enumerate() {
            let Some(&index) = indexes.first() else { continue };
            *self.budget = self.budget.saturating_sub(1);
            let (offset, after) = cursor.place(self.room.slots[index]);
            let overshoots = gap_end.is_some_and(|gap_end| after.next_bit > gap_end);
            gap_end.get_or_insert(offset);
            let rank = (overshoots, offset, queue);
            let is_next = Some(rank) > tried && best.is_none_or(|(best, _)| rank < best);
            if is_next && offset + remaining <= self.room.limit {
                best = Some((rank, after));
                if !overshoots && offset == cursor.next_bit {
                    break;
                }
            }
        }
        best
    }
}

/// Whether a slot runs past the gap, where it would start, and its queue.
type Rank = (bool, Bits, usize);
