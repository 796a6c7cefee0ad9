//! Dominators, for sets of pointers.
//!
//! A holder stands for many pointers, such as one member of every object of a type, and an object
//! that two of those lead to is dominated by neither alone. So dominance is worked out for holders
//! themselves. Only those on the path that an object is credited to can dominate it, and that path
//! is short, so they are the bits of one word. Each pointer to the object clears the bits of the
//! holders that it goes around. A word can change only once for each bit, so the work is linear.

use std::collections::VecDeque;

/// For each depth in the tree of holders, whether the holder there dominates an object. Bit 0 is the
/// root of the tree, and is always set.
pub(crate) type Depths = u32;

pub(crate) struct Dominators {
    depths: Vec<Depths>,
    is_queued: Vec<bool>,
    queue: VecDeque<u32>,
}

/// Those down to this depth.
pub(crate) fn down_to(depth: usize) -> Depths {
    Depths::MAX >> (Depths::BITS as usize - 1).saturating_sub(depth)
}

impl Dominators {
    /// Each node starts with every holder on its path. `order` has the nodes whose pointers count.
    pub(crate) fn new(depths: Vec<Depths>, order: &[u32]) -> Self {
        let mut is_queued = vec![false; depths.len()];
        order.iter().for_each(|&node| is_queued[node as usize] = true);
        Self { depths, is_queued, queue: order.iter().copied().collect() }
    }

    #[inline]
    pub(crate) fn of(&self, node: u32) -> Depths {
        self.depths[node as usize]
    }

    /// Takes in a way to the node that passes only these holders.
    #[inline]
    pub(crate) fn limit(&mut self, node: u32, passed: Depths) {
        let index = node as usize;
        if self.depths[index] & !passed != 0 {
            self.depths[index] &= passed;
            if !std::mem::replace(&mut self.is_queued[index], true) {
                self.queue.push_back(node);
            }
        }
    }

    /// A node whose pointers have not been taken in since its dominators last changed.
    #[inline]
    pub(crate) fn pop(&mut self) -> Option<u32> {
        let node = self.queue.pop_front()?;
        self.is_queued[node as usize] = false;
        Some(node)
    }
}
