//! How `layout census` finds the allocators in a core, with no debug info and no registry.
//!
//! Each context has a beacon, whose first word is the address of a text that the census looks for.
//! It leads to the allocator's own records. A slab's full blocks are on no list, so each region
//! starts with a label. All these are `repr(C)`, and [`read_by_census`] pins what is read of them: a
//! change there needs a new [`VERSION`], and the same change in the census.

use crate::ContextKind;

static MARK: [u8; 30] = *b"slabfit-alloc: context beacon\0";
const VERSION: usize = 1;

/// It holds addresses that only the census follows.
#[repr(C)]
pub(crate) struct Beacon {
    mark: usize,
    /// Its own address, which tells it from a copy.
    this: usize,
    version: usize,
    kind: usize,
    records: usize,
    name: usize,
    name_len: usize,
    parent: usize,
}

impl Beacon {
    /// `name`, `records` and `parent` must stay where they are for as long as the beacon lives.
    pub(crate) fn new(
        name: &str,
        kind: ContextKind,
        records: usize,
        parent: Option<&Self>,
    ) -> Box<Self> {
        let mut beacon = Box::new(Self {
            mark: MARK.as_ptr().addr(),
            this: 0,
            version: VERSION,
            kind: match kind {
                ContextKind::Group | ContextKind::Counting => 0,
                ContextKind::Slab => 1,
                ContextKind::Pow2 => 2,
                ContextKind::Bump => 3,
            },
            records,
            name: name.as_ptr().addr(),
            name_len: name.len(),
            parent: parent.map_or(0, |parent| parent.this),
        });
        beacon.this = (&raw const *beacon).addr();
        beacon
    }
}

impl Drop for Beacon {
    fn drop(&mut self) {
        // SAFETY: a field of a value that is borrowed mutably. A plain store before a free is dropped.
        unsafe { (&raw mut self.this).write_volatile(0) };
    }
}

/// Tells a region from other memory, in which a stray word could read as a block's header.
#[repr(C)]
pub(crate) struct RegionLabel {
    mark: [u8; 8],
    /// Its own address, which tells it from a copy.
    this: usize,
    region_bytes: usize,
    block_bytes: usize,
}

impl RegionLabel {
    pub(crate) fn new(address: usize, region_bytes: usize, block_bytes: usize) -> Self {
        Self { mark: *b"slabfitR", this: address, region_bytes, block_bytes }
    }
}

/// Fails the build if a field is not at the offset where the census reads it.
macro_rules! read_by_census {
    ($record:ty: $($field:ident at $offset:literal),+) => {
        #[cfg(all(target_os = "linux", target_pointer_width = "64", not(slabfit_loom)))]
        const _: () = assert!($(std::mem::offset_of!($record, $field) == $offset)&&+);
    };
}
pub(crate) use read_by_census;
