//! Among the orders that fit, finds one that moves few members, so that the patch is small.

use std::cmp::Reverse;

use super::search::{Outcome, Room};
use crate::bits::Bits;
use crate::place::Cursor;

/// Search steps for one trial, beyond two per member. A trial that will succeed seldom needs more.
const TRIAL_BUDGET: u64 = 150;
/// Steps for all the greedy trials, and then for trying whole sets. On a kernel, sixty times as
/// many save under one move in ten.
const GREEDY_BUDGET: u64 = 15_000;
const SETS_BUDGET: u64 = 50_000;

/// Improves on `order`, which already fits the room.
///
/// C code often casts a struct to its first member, so that stays first if it can.
pub(super) fn fewest(room: Room<'_>, order: Vec<usize>) -> Vec<usize> {
    let Some((&first, slots)) = room.slots.split_first() else { return order };
    let (_, after_first) = Cursor::at(room.start).place(first);
    let rest = Room { slots, start: after_first.end(), ..room };
    let rest_order = match order.split_first() {
        Some((0, others)) if after_first.end() == after_first.next_bit => {
            Outcome::Found(others.iter().map(|index| index - 1).collect())
        }
        _ => rest.search(&vec![true; slots.len()], &mut { GREEDY_BUDGET }),
    };
    match rest_order {
        Outcome::Found(order) => [0]
            .into_iter()
            .chain(fewest_anywhere(rest, order).into_iter().map(|index| index + 1))
            .collect(),
        _ => fewest_anywhere(room, order),
    }
}

fn fewest_anywhere(room: Room<'_>, order: Vec<usize>) -> Vec<usize> {
    let mut trials = Trials {
        room,
        budget: GREEDY_BUDGET.max(60 * room.slots.len() as u64),
        fewest_moves: moved(&order).len(),
        best: order,
    };
    let count = room.slots.len();
    if trials.fewest_moves == 0 || trials.fits(&vec![false; count]) {
        return trials.best;
    }
    let (leading, priorities) = keeping_priorities(room);
    let mut free = vec![true; count];
    trials.keep_what_fits(&mut free, &leading);
    for priority in priorities {
        trials.keep_what_fits(&mut free.clone(), &priority);
    }
    // That gives a set of moves with none to spare, but another set may be smaller.
    trials.budget = SETS_BUDGET;
    let (mut moves, mut sets) = (1, count as u64);
    while moves < trials.fewest_moves && sets * count as u64 <= trials.budget {
        trials.try_every_set(&mut vec![false; count], count, moves);
        sets = sets * (count - moves) as u64 / (moves as u64 + 1);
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
/// The last member leads, in case it is a one-element array that really runs on, and then come
/// those that leave no gap. The small ones compete to be the places that others move to, so there
/// are several orders of them.
fn keeping_priorities(room: Room<'_>) -> (Vec<usize>, [Vec<usize>; 3]) {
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
    (leading, [longest_runs, runs.concat(), small])
}

struct Trials<'a> {
    room: Room<'a>,
    budget: u64,
    best: Vec<usize>,
    fewest_moves: usize,
}

impl Trials<'_> {
    /// Whether moving only the `free` members is found to be enough. Remembers the best order.
    fn fits(&mut self, free: &[bool]) -> bool {
        let granted = (TRIAL_BUDGET + 2 * free.len() as u64).min(self.budget);
        let mut left = granted;
        let outcome = self.room.search(free, &mut left);
        self.budget = self.budget.saturating_sub(granted - left + free.len() as u64);
        let Outcome::Found(order) = outcome else { return false };
        let moves = moved(&order).len();
        if moves < self.fewest_moves {
            (self.best, self.fewest_moves) = (order, moves);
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
