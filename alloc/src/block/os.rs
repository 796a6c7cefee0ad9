//! Where regions come from: `mmap` on Linux, and the global allocator elsewhere.
//!
//! `--cfg slabfit_portable` selects the fallback on Linux too, so that it can be tested.

pub(crate) use imp::could_map;
pub(super) use imp::{REGION_BYTES, discard, map, page_bytes, unmap};

#[cfg(all(target_os = "linux", not(any(miri, slabfit_portable))))]
mod imp {
    use std::ptr::{self, NonNull};

    /// Address space only: pages become resident as they are written.
    pub(crate) const REGION_BYTES: usize = if usize::BITS > 32 { 32 << 20 } else { 4 << 20 };

    pub(crate) fn page_bytes() -> usize {
        // SAFETY: `sysconf` has no preconditions, and always knows the page size.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
    }

    fn map_anywhere(bytes: usize) -> Option<NonNull<u8>> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), bytes, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED { None } else { NonNull::new(start.cast()) }
    }

    /// Whether the system would grant this much in one piece.
    pub(crate) fn could_map(bytes: usize) -> bool {
        // SAFETY: the mapping was made just now and is not used.
        map_anywhere(bytes).map(|start| unsafe { unmap(start, bytes) }).is_some()
    }

    /// Maps `bytes`, a power of two, aligned to itself.
    pub(crate) fn map(bytes: usize) -> Option<NonNull<u8>> {
        let padded = map_anywhere(bytes.checked_mul(2)?)?;
        // The highest aligned place, so that the kernel can merge it with the region mapped before.
        let lead = bytes - padded.addr().get() % bytes;
        // SAFETY: all three ranges are whole pages of the mapping just made.
        unsafe {
            let start = padded.add(lead);
            unmap(padded, lead);
            if lead < bytes {
                unmap(start.add(bytes), bytes - lead);
            }
            // With huge pages a single object would cost 2 MiB, and khugepaged would fill in the
            // blocks that were given back.
            libc::madvise(start.as_ptr().cast(), bytes, libc::MADV_NOHUGEPAGE);
            Some(start)
        }
    }

    /// # Safety
    /// The range must be whole mapped pages that nothing uses.
    pub(crate) unsafe fn unmap(start: NonNull<u8>, bytes: usize) {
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
    /// As for [`unmap`].
    pub(crate) unsafe fn discard(start: NonNull<u8>, bytes: usize) {
        // SAFETY: the caller's promise. On failure, as with locked pages, they just stay resident.
        unsafe { libc::madvise(start.as_ptr().cast(), bytes, libc::MADV_DONTNEED) };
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

    pub(crate) fn map(bytes: usize) -> Option<NonNull<u8>> {
        // SAFETY: a region is never empty.
        NonNull::new(unsafe { alloc::alloc(Layout::from_size_align(bytes, bytes).ok()?) })
    }

    /// # Safety
    /// The range must be one that `map` returned and that nothing uses.
    pub(crate) unsafe fn unmap(start: NonNull<u8>, bytes: usize) {
        // SAFETY: `map` allocated it with this layout.
        unsafe { alloc::dealloc(start.as_ptr(), Layout::from_size_align_unchecked(bytes, bytes)) }
    }

    /// # Safety
    /// Nothing is required here; the signature matches Linux's.
    pub(crate) unsafe fn discard(_start: NonNull<u8>, _bytes: usize) {}
}
