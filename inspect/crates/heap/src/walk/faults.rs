//! Keeps track of what is wrong with a heap, and of lists that never end.

use crate::Gap;

/// Each kind of fault once, with where it was first seen and how often.
#[derive(Default)]
pub(super) struct Faults(Vec<(&'static str, u64, u64)>);

impl Faults {
    #[cold]
    pub(super) fn note(&mut self, fault: &'static str, address: u64) {
        self.add(fault, address, 1);
    }

    pub(super) fn count(&self) -> u64 {
        self.0.iter().map(|(.., count)| count).sum()
    }

    pub(super) fn extend(&mut self, other: Self) {
        for (fault, address, count) in other.0 {
            self.add(fault, address, count);
        }
    }

    pub(super) fn into_gaps(self, allocator: &str) -> impl Iterator<Item = Gap> {
        self.0.into_iter().map(|(fault, address, count)| Gap::Inconsistent {
            allocator: allocator.to_owned(),
            fault,
            address,
            count,
        })
    }

    fn add(&mut self, fault: &'static str, address: u64, count: u64) {
        match self.0.iter_mut().find(|(known, ..)| *known == fault) {
            Some((.., total)) => *total += count,
            None => self.0.push((fault, address, count)),
        }
    }
}

/// Brent's test: notices a cycle within a few rounds of it, and remembers only one node.
#[derive(Default)]
pub(super) struct CycleGuard {
    landmark: Option<u64>,
    steps: u64,
}

impl CycleGuard {
    pub(super) fn has_looped(&mut self, node: u64) -> bool {
        if self.landmark == Some(node) {
            return true;
        }
        self.steps += 1;
        if self.steps.is_power_of_two() {
            self.landmark = Some(node);
        }
        false
    }
}
