//! What the test programs share.

#![allow(dead_code, reason = "each program uses a part")]

use std::cell::Cell;
use std::rc::Rc;

use slabfit_alloc::{Context, Usage};

/// Counts its own drop, and carries a payload that is checked against its seed.
pub(crate) struct Tracked<const N: usize> {
    pub(crate) seed: u8,
    payload: [u8; N],
    drops: Rc<Cell<usize>>,
}

impl<const N: usize> Tracked<N> {
    pub(crate) fn new(seed: u8, drops: &Rc<Cell<usize>>) -> Self {
        Self { seed, payload: [seed; N], drops: drops.clone() }
    }

    pub(crate) fn check(&self) {
        assert!(self.payload == [self.seed; N], "an object was overwritten");
    }
}

impl<const N: usize> Clone for Tracked<N> {
    fn clone(&self) -> Self {
        Self::new(self.seed, &self.drops)
    }
}

impl<const N: usize> Drop for Tracked<N> {
    fn drop(&mut self) {
        self.check();
        self.drops.set(self.drops.get() + 1);
    }
}

/// Returns the usage, having checked its figures against each other and against what the limit is
/// enforced on, which is counted apart from them.
pub(crate) fn reconciled(context: &Context) -> Usage {
    let usage = context.usage();
    assert_eq!(usage.used_bytes() + usage.free_bytes(), usage.total_bytes());
    assert!(usage.requested_bytes() <= usage.used_bytes(), "{usage:?}");
    assert!(usage.empty_blocks() <= usage.blocks());
    let charged = format!("{context:?}");
    assert!(
        charged.contains(&format!("total_bytes: {},", usage.total_bytes())),
        "{charged}: {usage:?}"
    );
    usage
}
