//! Where regions come from: `mmap` on Linux, and the global allocator elsewhere.
//!
//! `--cfg slabfit_portable` selects the fallback on Linux too, so that it can be tested.

pub(super) use imp::{REGION_BYTES, discard, map, page_bytes, unmap};
pub(crate) use imp::{can_offer, could_map, offer};

#[cfg(all(target_os = "linux", not(any(miri, slabfit_portable))))]
mod imp {
    use std::ptr::{self, NonNull};

    /// Address space only: pages become resident as they are written.
    pub(crate) const REGION_BYTES: usize = if usize::BITS > 32 { 32 << 20 } else { 4 << 20 };

    pub(crate) fn page_bytes() -> usize {
        // SAFETY: `sysconf` has no preconditions, and always knows the page size.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
    }

    /// How many aligned addresses to ask for, when there is no room to map with padding.
    const HINTS: usize = 1024;

    /// Maps at `hint` if that is free and not zero, and elsewhere if not.
    fn map_near(hint: usize, bytes: usize) -> Option<NonNull<u8>> {
        let hint = ptr::without_provenance_mut(hint);
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: without `MAP_FIXED`, a new anonymous mapping disturbs nothing.
        let start = unsafe { libc::mmap(hint, bytes, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED { None } else { NonNull::new(start.cast()) }
    }

    /// Whether the system would grant this much in one piece.
    pub(crate) fn could_map(bytes: usize) -> bool {
        // SAFETY: the mapping was made just now and is not used.
        map_near(0, bytes).map(|start| unsafe { unmap_pages(start, bytes) }).is_some()
    }

    /// Maps `bytes` at a multiple of `align`. Both are powers of two, and whole pages.
    pub(crate) fn map(bytes: usize, align: usize) -> Option<NonNull<u8>> {
        let start = map_with_padding(bytes, align).or_else(|| map_by_hints(bytes, align))?;
        // With huge pages a single object would cost 2 MiB, and khugepaged would fill in the blocks
        // that were given back.
        // SAFETY: the range was mapped just now.
        unsafe { libc::madvise(start.as_ptr().cast(), bytes, libc::MADV_NOHUGEPAGE) };
        Some(start)
    }

    fn map_with_padding(bytes: usize, align: usize) -> Option<NonNull<u8>> {
        let padded = map_near(0, bytes.checked_add(align)?)?;
        // The highest aligned place, so that the kernel can merge it with the region mapped before.
        let lead = align - padded.addr().get() % align;
        // SAFETY: all three ranges are whole pages of the mapping just made.
        unsafe {
            let start = padded.add(lead);
            unmap_pages(padded, lead);
            if lead < align {
                unmap_pages(start.add(bytes), align - lead);
            }
            Some(start)
        }
    }

    /// Slower, but needs no more address space than it keeps.
    fn map_by_hints(bytes: usize, align: usize) -> Option<NonNull<u8>> {
        let mut hint = 0;
        for _ in 0..HINTS {
            let start = map_near(hint, bytes)?;
            let address = start.addr().get();
            if address.is_multiple_of(align) {
                return Some(start);
            }
            // SAFETY: the mapping was made just now and is not used.
            unsafe { unmap_pages(start, bytes) };
            hint = if hint == 0 { address - address % align } else { hint - align };
        }
        None
    }

    /// # Safety
    /// The range must be one that `map` returned and that nothing uses.
    pub(crate) unsafe fn unmap(start: NonNull<u8>, bytes: usize, _align: usize) {
        // SAFETY: the caller's promise.
        unsafe { unmap_pages(start, bytes) }
    }

    /// # Safety
    /// The range must be whole mapped pages that nothing uses.
    unsafe fn unmap_pages(start: NonNull<u8>, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            // This fails only at the kernel's limit on mappings. Then lose the addresses alone.
            if libc::munmap(start.as_ptr().cast(), bytes) != 0 {
                discard(start, bytes);
            }
        }
    }

    /// Gives pages back to the system and keeps their addresses.
    ///
    /// # Safety
    /// As for [`unmap_pages`].
    pub(crate) unsafe fn discard(start: NonNull<u8>, bytes: usize) {
        // SAFETY: the caller's promise. On failure, as with locked pages, they just stay resident.
        unsafe { libc::madvise(start.as_ptr().cast(), bytes, libc::MADV_DONTNEED) };
    }

    /// Whether blocks of this size can be given to [`offer`].
    pub(crate) fn can_offer(block_bytes: usize) -> bool {
        block_bytes >= page_bytes()
    }

    /// Lets the system take pages when it needs them. Those that it has left cost no fault.
    ///
    /// # Safety
    /// As for [`unmap_pages`]. Each page keeps its contents only from its next write.
    pub(crate) unsafe fn offer(start: NonNull<u8>, bytes: usize) {
        // SAFETY: the caller's promise. Kernels before 4.5 refuse, and get the pages at once.
        unsafe {
            if libc::madvise(start.as_ptr().cast(), bytes, libc::MADV_FREE) != 0 {
                discard(start, bytes);
            }
        }
    }
}

#[cfg(not(all(target_os = "linux", not(any(miri, slabfit_portable)))))]
mod imp {
    use std::alloc::{self, Layout};
    use std::ptr::NonNull;

    /// Small, because here only a whole region can be given back.
    pub(crate) const REGION_BYTES: usize = 1 << 20;

    pub(crate) fn page_bytes() -> usize {
        4096
    }

    pub(crate) fn could_map(bytes: usize) -> bool {
        let mut probe = Vec::<u8>::new();
        let granted = probe.try_reserve_exact(bytes).is_ok();
        // Or the optimiser drops the allocation and assumes that it succeeded.
        std::hint::black_box(probe);
        granted
    }

    pub(crate) fn map(bytes: usize, align: usize) -> Option<NonNull<u8>> {
        // SAFETY: a region is never empty.
        NonNull::new(unsafe { alloc::alloc(Layout::from_size_align(bytes, align).ok()?) })
    }

    /// # Safety
    /// The range must be one that `map` returned and that nothing uses.
    pub(crate) unsafe fn unmap(start: NonNull<u8>, bytes: usize, align: usize) {
        // SAFETY: `map` allocated it with this layout.
        unsafe { alloc::dealloc(start.as_ptr(), Layout::from_size_align_unchecked(bytes, align)) }
    }

    /// # Safety
    /// Nothing is required here; the signature matches Linux's.
    pub(crate) unsafe fn discard(_start: NonNull<u8>, _bytes: usize) {}

    pub(crate) fn can_offer(_block_bytes: usize) -> bool {
        false
    }

    pub(crate) use discard as offer;
}
