//! Lets valgrind see inside the pools. Without the `poison` feature all of this compiles to nothing.
//!
//! The client requests are made here directly, because the crates that wrap them need bindgen and
//! valgrind's headers at build time. They exist for x86-64; elsewhere freed memory is only
//! overwritten.

use std::ptr::NonNull;

const ENABLED: bool = cfg!(feature = "poison");
const FREED_BYTE: u8 = 0xDE;

const MALLOCLIKE_BLOCK: usize = 0x1301;
const FREELIKE_BLOCK: usize = 0x1302;
const RESIZEINPLACE_BLOCK: usize = 0x130B;
const MAKE_MEM_NOACCESS: usize = 0x4D43_0000;
const MAKE_MEM_UNDEFINED: usize = 0x4D43_0001;
const MAKE_MEM_DEFINED: usize = 0x4D43_0002;

/// Announces a new object.
#[inline(always)]
pub(crate) fn allocated(object: NonNull<u8>, len: usize) {
    request(MALLOCLIKE_BLOCK, object, [len, 0]);
}

/// Announces a new object that has been written already.
#[inline(always)]
pub(crate) fn adopted(object: NonNull<u8>, len: usize) {
    allocated(object, len);
    allow_read(object, len);
}

/// Announces that an object has a new size, which is not zero, at the same address.
#[inline(always)]
pub(crate) fn resized(object: NonNull<u8>, old_len: usize, new_len: usize) {
    request(RESIZEINPLACE_BLOCK, object, [old_len, new_len]);
}

/// Overwrites an object and announces its end.
///
/// # Safety
/// `len` bytes at `object` must be writable and no longer in use.
#[inline(always)]
pub(crate) unsafe fn freed(object: NonNull<u8>, len: usize) {
    if ENABLED {
        // SAFETY: the caller's promise.
        unsafe { object.write_bytes(FREED_BYTE, len) };
        request(FREELIKE_BLOCK, object, [0, 0]);
    }
}

/// Makes any access to a range an error.
#[inline(always)]
pub(crate) fn forbid(start: NonNull<u8>, len: usize) {
    request(MAKE_MEM_NOACCESS, start, [len, 0]);
}

/// Lets the allocator write to a forbidden range.
#[inline(always)]
pub(crate) fn allow_write(start: NonNull<u8>, len: usize) {
    request(MAKE_MEM_UNDEFINED, start, [len, 0]);
}

/// Lets the allocator read back what it wrote to a forbidden range.
#[inline(always)]
pub(crate) fn allow_read(start: NonNull<u8>, len: usize) {
    request(MAKE_MEM_DEFINED, start, [len, 0]);
}

#[cfg(all(feature = "poison", target_arch = "x86_64", not(miri)))]
fn request(code: usize, start: NonNull<u8>, lens: [usize; 2]) {
    let arguments: [usize; 6] = [code, start.addr().get(), lens[0], lens[1], 0, 0];
    // SAFETY: the rotations add up to 128 bits and the exchange is of a register with itself, so a
    // real CPU changes only the flags. Valgrind reads `arguments` and answers in rdx.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(),
            inout("rdx") 0usize => _,
            options(nostack),
        );
    }
}

#[cfg(not(all(feature = "poison", target_arch = "x86_64", not(miri))))]
#[inline(always)]
fn request(_code: usize, _start: NonNull<u8>, _lens: [usize; 2]) {}
