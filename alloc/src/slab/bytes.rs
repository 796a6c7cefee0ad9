//! The slab for a size known only at run time.

use std::alloc::Layout;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;

use super::local::Local;
use super::raw::{self, Owner, RawSlab};
use crate::block::{Block, BlockSize, Geometry};
use crate::context::Meter;
use crate::error::or_panic;
use crate::{AllocError, Context};

/// A [`Slab`](crate::Slab) of byte arrays whose size and alignment are chosen at run time.
///
/// ```
/// use std::alloc::Layout;
///
/// let rows = slabfit_alloc::ByteSlab::new(Layout::from_size_align(272, 8)?)?;
/// let mut row = rows.alloc_zeroed();
/// row[..5].copy_from_slice(b"hello");
/// assert_eq!(row.len(), 272);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Clones share the slab.
#[derive(Clone)]
pub struct ByteSlab {
    pub(super) raw: RawSlab<Local>,
    layout: Layout,
}

impl ByteSlab {
    /// Creates a slab that is the root of its own context tree.
    ///
    /// # Errors
    /// [`AllocError::TooLarge`] if no block can hold such an object.
    pub fn new(layout: Layout) -> Result<Self, AllocError> {
        Self::attach(None, "bytes", layout)
    }

    /// Creates a slab whose context is a child of `parent`.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn new_in(parent: &Context, name: &str, layout: Layout) -> Result<Self, AllocError> {
        Self::attach(Some(parent), name, layout)
    }

    fn attach(parent: Option<&Context>, name: &str, layout: Layout) -> Result<Self, AllocError> {
        match Geometry::new(layout) {
            Geometry { slots: 0, .. } => Err(AllocError::TooLarge),
            geometry => {
                Ok(Self { raw: RawSlab::new(geometry, layout.size(), parent, name), layout })
            }
        }
    }

    /// Allocates an array of zeros.
    ///
    /// # Panics
    /// Where [`try_alloc_zeroed`](Self::try_alloc_zeroed) would fail.
    #[inline]
    #[track_caller]
    pub fn alloc_zeroed(&self) -> SlabBytes {
        or_panic(self.try_alloc_zeroed())
    }

    /// Allocates an array of zeros.
    ///
    /// # Errors
    /// If a new block is needed and a limit or the system refuses it.
    #[inline]
    pub fn try_alloc_zeroed(&self) -> Result<SlabBytes, AllocError> {
        let owner = self.raw.owner();
        let (geometry, len) = (owner.supply().geometry, self.layout.size());
        // SAFETY: the geometry is the heap's own, and its slots have at least `len` bytes.
        let start = unsafe {
            let start = raw::allocate(owner, geometry, len)?;
            start.write_bytes(0, len);
            start
        };
        Ok(SlabBytes { start, len: len as u32, block_size: geometry.block_size })
    }

    /// See [`Slab::reserve`](crate::Slab::reserve).
    #[track_caller]
    pub fn reserve(&self, additional: usize) {
        or_panic(self.try_reserve(additional));
    }

    /// See [`Slab::try_reserve`](crate::Slab::try_reserve).
    ///
    /// # Errors
    /// If not all the blocks can be had.
    pub fn try_reserve(&self, additional: usize) -> Result<(), AllocError> {
        self.raw.reserve(additional, true)
    }

    /// See [`Slab::trim`](crate::Slab::trim).
    pub fn trim(&self) {
        self.raw.owner().trim();
    }

    /// The number of live arrays.
    pub fn len(&self) -> usize {
        self.raw.owner().usage().live_objects
    }

    /// See [`Slab::live_bytes`](crate::Slab::live_bytes).
    #[inline]
    pub fn live_bytes(&self) -> usize {
        self.raw.owner().live() * self.layout.size()
    }

    /// Whether there are no live arrays.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size and alignment of each array.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The slab's own context, for its usage and its limit.
    pub fn context(&self) -> &Context {
        self.raw.context()
    }
}

impl fmt::Debug for ByteSlab {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ByteSlab").field(&self.layout).field(self.context()).finish()
    }
}

impl UnwindSafe for ByteSlab {}
impl RefUnwindSafe for ByteSlab {}

/// Owns an array in a [`ByteSlab`], as a `Box<[u8]>` does on the heap. It may outlive its slab.
pub struct SlabBytes {
    start: NonNull<u8>,
    len: u32,
    block_size: BlockSize,
}

impl SlabBytes {
    /// See [`SlabBox::compact`](crate::SlabBox::compact).
    #[inline]
    pub fn compact(this: &mut Self) -> bool {
        // SAFETY: the slot is ours, and keeps alive the `Local` that it was taken from. The borrow
        // rules out references into it.
        let moved = unsafe {
            let owner = Block::containing(this.start, this.block_size).owner::<Local>();
            Local::relocate(this.start, owner.as_ref().supply().geometry, this.len as usize)
        };
        this.start = moved.unwrap_or(this.start);
        moved.is_some()
    }
}

impl Deref for SlabBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the handle owns this many initialised bytes.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len as usize) }
    }
}

impl DerefMut for SlabBytes {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the handle is the only owner of this many initialised bytes.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len as usize) }
    }
}

impl AsRef<[u8]> for SlabBytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl AsMut<[u8]> for SlabBytes {
    fn as_mut(&mut self) -> &mut [u8] {
        self
    }
}

impl fmt::Debug for SlabBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        <[u8]>::fmt(self, f)
    }
}

impl Drop for SlabBytes {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the slot is ours, and was taken from a `Local` for this many bytes.
        unsafe { raw::deallocate::<Local>(self.start, self.block_size, self.len as usize) }
    }
}
