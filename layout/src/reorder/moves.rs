//! Among the orders that fit, finds one that moves few members, so that the patch is small.

use std::cmp::Reverse;

use super::search::{Outcome, Room};
use crate::bits::Bits;

/// Search steps for one trial, and for all of them together.
const TRIAL_BUDGET: u64 = 40_000;
const TOTAL_BUDGET: u64 = 6_000_000;

/// Improves on `order`, which already fits the room.
pub(super) fn fewest(room: Room<'_>, order: Vec<usize>) -> Vec<usize> {
    let mut trials = Trials { room, budget: TOTAL_BUDGET, best: order };
    let count = room.slots.len();
    if trials.fits(&vec![false; count]) {
        return trials.best;
    }
    for priority in keeping_priorities(room) {
        trials.keep_what_fits(&mut vec![true; count], &priority);
    }
    // That gives a set of moves with none to spare, but another set may be smaller.
    let mut moves = 1;
    while moves < moved(&trials.best).len() && trials.budget > 0 {
        trials.try_every_set(&mut vec![false; count], count, moves);
        moves += 1;
    }
    trials.best
}

/// The entries of `order` outside its longest increasing run: the lines that a patch must move.
pub(super) fn moved(order: &[usize]) -> Vec<usize> {
    let mut run_ends: Vec<usize> = Vec::new();
    let mut previous = Vec::with_capacity(order.len());
    for (position, &index) in order.iter().enumerate() {
        let length = run_ends.partition_point(|&end| order[end] < index);
        previous.push(length.checked_sub(1).map(|shorter| run_ends[shorter]));
        match run_ends.get_mut(length) {
            Some(end) => *end = position,
            None => run_ends.push(position),
        }
    }
    let mut stays = vec![false; order.len()];
    for position in std::iter::successors(run_ends.last().copied(), |&last| previous[last]) {
        stays[position] = true;
    }
    order.iter().zip(stays).filter(|(_, stays)| !stays).map(|(&index, _)| index).collect()
}

/// Orders in which to try leaving members where they are.
///
/// The last member is first in each, in case it is a one-element array that really runs on. Then
/// come members that leave no gap, and then the small ones, which compete to be the places that
/// others move to.
fn keeping_priorities(room: Room<'_>) -> [Vec<usize>; 3] {
    let word =
        room.slots.iter().map(|slot| slot.align).max().unwrap_or_default().min(Bits::new(64));
    let is_whole = |&index: &usize| {
        let slot = room.slots[index];
        slot.align >= word && slot.size.past(word) == Bits::ZERO
    };
    let indexes: Vec<usize> = (0..room.slots.len().saturating_sub(1)).collect();
    let (mut leading, small): (Vec<usize>, Vec<usize>) = indexes.iter().partition(|i| is_whole(i));
    leading.insert(0, indexes.len());

    let mut runs: Vec<&[usize]> = small.chunk_by(|a, b| a + 1 == *b).collect();
    runs.sort_by_key(|run| Reverse(run.len()));
    let longest_runs = runs.concat();
    let gap_after = |run: &[usize]| {
        let size: Bits = run.iter().map(|&index| room.slots[index].size).sum();
        size.aligned_to(word) - size
    };
    runs.sort_by_key(|run| gap_after(run));
    [longest_runs, runs.concat(), small].map(|rest| [leading.clone(), rest].concat())
}

struct Trials<'a> {
    room: Room<'a>,
    budget: u64,
    best: Vec<usize>,
}

impl Trials<'_> {
    /// Whether moving only the `free` members is found to be enough. Remembers the best order.
    fn fits(&mut self, free: &[bool]) -> bool {
        let granted = TRIAL_BUDGET.min(self.budget);
        let mut left = granted;
        let outcome = self.room.search(free, &mut left);
        self.budget = self.budget.saturating_sub(granted - left + free.len() as u64);
        let Outcome::Found(order) = outcome else { return false };
        if moved(&order).len() < moved(&self.best).len() {
            self.best = order;
        }
        true
    }

    /// Pins as many of `candidates` as it can, halving the batch on each failure.
    fn keep_what_fits(&mut self, free: &mut [bool], candidates: &[usize]) {
        candidates.iter().for_each(|&index| free[index] = false);
        if self.budget > 0 && self.fits(free) {
            return;
        }
        candidates.iter().for_each(|&index| free[index] = true);
        if candidates.len() > 1 && self.budget > 0 {
            let (first, second) = candidates.split_at(candidates.len() / 2);
            self.keep_what_fits(free, first);
            self.keep_what_fits(free, second);
        }
    }

    /// Frees every choice of `moves` more members below `end`, until one fits.
    fn try_every_set(&mut self, free: &mut [bool], end: usize, moves: usize) -> bool {
        if moves == 0 {
            return self.fits(free);
        }
        (moves - 1..end).any(|index| {
            free[index] = true;
            let is_done = self.budget == 0 || self.try_every_set(free, index, moves - 1);
            free[index] = false;
            is_done
        })
    }
}
