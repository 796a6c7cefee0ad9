//! Foreign-key checks in batches, in scratch memory.

use slabfit_alloc::{Bump, Context};

use super::{Descriptor, Error, Oid, Relcache, Store};

/// Checks that keys have a partition of the referenced table to be in.
pub struct KeyChecker {
    scratch: Bump,
    referenced: Oid,
}

impl KeyChecker {
    /// Creates a checker whose scratch context is below `parent`.
    pub fn new(parent: &Context, referenced: Oid) -> Self {
        Self { scratch: Bump::new_in(parent, "key check batch"), referenced }
    }

    /// Returns how many keys have no partition, and takes back the batch's memory even on an error.
    pub fn check<D: Descriptor, S: Store<D>>(
        &mut self,
        cache: &mut Relcache<D, S>,
        keys: &[i64],
    ) -> Result<usize, Error> {
        let violations = self.check_without_reset(cache, keys);
        self.scratch.reset();
        violations
    }

    /// The check alone. Called in a loop this is the classic leak, which lasts until the query ends.
    pub fn check_without_reset<D: Descriptor, S: Store<D>>(
        &self,
        cache: &mut Relcache<D, S>,
        keys: &[i64],
    ) -> Result<usize, Error> {
        let sorted = self.scratch.try_alloc_slice_copy(keys);
        let sorted = sorted.map_err(|_| Error::OutOfMemory("a batch of keys"))?;
        sorted.sort_unstable();
        let mut violations = 0;
        // Sorted, a key that repeats is probed once, and neighbours find their partition in cache.
        for alike in sorted.chunk_by(i64::eq) {
            match cache.route(self.referenced, alike[0]) {
                Ok(_) => {}
                Err(Error::NoPartition(..)) => violations += alike.len(),
                Err(other) => return Err(other),
            }
        }
        Ok(violations)
    }
}
