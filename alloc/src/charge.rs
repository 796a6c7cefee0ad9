//! Counts memory that is held elsewhere against a context's limits.

use crate::{AllocError, Context};

/// Bytes that count towards a context and its limits until this is dropped.
///
/// A slab counts only its slots. Keep a charge beside each `String`, `Vec` or foreign buffer that an
/// entry owns, or one for many of them, and the limit covers those too. A charge allocates nothing,
/// keeps its context in the tree, and may be resized or dropped on any thread.
///
/// ```
/// use slabfit_alloc::Context;
///
/// let cache = Context::new("cache");
/// cache.set_limit(Some(1000));
///
/// let body = "x".repeat(600);
/// let mut charge = cache.try_charge(body.capacity())?;
/// assert!(cache.try_charge(600).is_err());
///
/// charge.try_resize(100)?;
/// assert_eq!(cache.total_bytes(), 100);
/// drop(charge);
/// assert_eq!(cache.total_bytes(), 0);
/// # Ok::<(), slabfit_alloc::AllocError>(())
/// ```
#[derive(Debug)]
#[must_use = "the bytes are refunded when the charge is dropped"]
pub struct Charge {
    context: Context,
    bytes: usize,
}

impl Context {
    /// Counts `bytes` of memory held elsewhere against this context and all above it, until the
    /// [`Charge`] is dropped. Reports show them as used and requested bytes, in no block.
    ///
    /// # Errors
    /// If that would pass a limit even after the empty blocks under it are taken back. Nothing is
    /// then charged. Zero bytes never fail.
    pub fn try_charge(&self, bytes: usize) -> Result<Charge, AllocError> {
        self.charge_external(bytes)?;
        Ok(Charge { context: self.clone(), bytes })
    }
}

impl Charge {
    /// The bytes that are charged.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Changes the charge to `bytes`.
    ///
    /// # Errors
    /// As for [`Context::try_charge`], on the increase, and the charge then stays as it was. Making
    /// it smaller never fails, even over a limit.
    pub fn try_resize(&mut self, bytes: usize) -> Result<(), AllocError> {
        if bytes > self.bytes {
            self.context.charge_external(bytes - self.bytes)?;
        } else {
            self.context.refund_external(self.bytes - bytes);
        }
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.context.refund_external(self.bytes);
    }
}
