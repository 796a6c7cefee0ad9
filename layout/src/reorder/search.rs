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
    fn descend(&mut self, cursor: Cursor, remaining: Bits, placed: u64) -> bool {
        if self.order.len() == self.room.slots.len() {
            return cursor.end() <= self.room.limit;
        }
        let key = (placed, cursor.open_unit);
        if self.least_room_seen.get(&key).is_some_and(|&seen| seen <= cursor.next_bit) {
            return false;
        }
        for (queue, after) in self.choices(cursor, remaining) {
            if *self.budget == 0 {
                return false;
            }
            let before = self.queues[queue];
            self.queues[queue] = &before[1..];
            self.order.push(before[0]);
            let placed = placed.wrapping_add(FixedState::default().hash_one(before[0]));
            if self.descend(after, remaining - self.room.slots[before[0]].size, placed) {
                return true;
            }
            self.order.pop();
            self.queues[queue] = before;
        }
        self.least_room_seen.insert(key, cursor.next_bit);
        false
    }

    /// The queues whose head can go next, the most promising first: whatever fills the gap before
    /// the first queue's head, then that head, then the rest.
    fn choices(&mut self, cursor: Cursor, remaining: Bits) -> Vec<(usize, Cursor)> {
        *self.budget = self.budget.saturating_sub(self.queues.len() as u64);
        let mut gap_end = None;
        let mut ranked = Vec::new();
        for (queue, indexes) in self.queues.iter().enumerate() {
            let Some(&index) = indexes.first() else { continue };
            let (offset, after) = cursor.place(self.room.slots[index]);
            let overshoots = gap_end.is_some_and(|gap_end| after.next_bit > gap_end);
            gap_end.get_or_insert(offset);
            if offset + remaining <= self.room.limit {
                ranked.push(((overshoots, offset, queue), after));
            }
        }
        ranked.sort_unstable_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|((_, _, queue), after)| (queue, after)).collect()
    }
}
