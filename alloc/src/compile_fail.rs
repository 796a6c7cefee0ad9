//! What must not compile. Stable rustdoc does not check the reason for a failure, so each case is a
//! line added to one template, and the first case shows that the template compiles.

macro_rules! case {
    ($name:ident, $attributes:literal, $body:literal) => {
        #[doc = concat!("```", $attributes, "
use std::{cell::Cell, rc::Rc, sync::MutexGuard};
use slabfit_alloc::*;
fn send<T: Send>() {}
fn sync<T: Sync>() {}
struct Reads<'a>(&'a u8);
impl Drop for Reads<'_> { fn drop(&mut self) {} }
", $body, "\n```")]
        mod $name {}
    };
}

macro_rules! rejected {
    ($($name:ident: $body:literal,)*) => { $(case!($name, "compile_fail", $body);)* };
}

case!(
    accepted,
    "",
    "send::<(SyncSlab<Rc<u8>>, ArcSlab<Rc<u8>>, SyncSlabBox<Cell<u8>>, SlabArc<u8>, Bump)>();
     sync::<(SyncSlab<Rc<u8>>, ArcSlab<Rc<u8>>, SyncSlabBox<MutexGuard<u8>>, SlabArc<u8>)>();
     send::<(Context, Snapshot, AllocError, Charge, CountingAllocator, SyncSlabWeak<u8>)>();
     sync::<(Context, Snapshot, AllocError, Charge, CountingAllocator, SyncSlabWeak<u8>)>();
     let mut loose = Slab::new().alloc(0); SlabBox::compact(&mut loose);
     let byte = 0; let held: SlabBox<dyn Send> = unsize!(Slab::new().alloc(&byte) => dyn Send);
     fn shorten<'a>(long: (SlabBox<&'static u8>, SlabRc<&'static u8>))
         -> (SlabBox<&'a u8>, SlabRc<&'a u8>) { long }
     let byte = 0; let held; held = Slab::new().alloc(Reads(&byte));
     let byte = 0; let held; held = RcSlab::new().alloc(Reads(&byte));
     let mut bump = Bump::new(); let item = bump.alloc(0); *item = 1; bump.reset();"
);

rejected! {
    slab_is_not_send: "send::<Slab<u8>>();",
    slab_is_not_sync: "sync::<Slab<u8>>();",
    slab_box_is_not_send: "send::<SlabBox<u8>>();",
    slab_box_is_not_sync: "sync::<SlabBox<u8>>();",
    rc_slab_is_not_send: "send::<RcSlab<u8>>();",
    slab_rc_is_not_send: "send::<SlabRc<u8>>();",
    slab_rc_is_not_sync: "sync::<SlabRc<u8>>();",
    byte_slab_is_not_send: "send::<ByteSlab>();",
    slab_bytes_is_not_send: "send::<SlabBytes>();",
    sync_box_is_send_only_with_its_value: "send::<SyncSlabBox<MutexGuard<u8>>>();",
    sync_box_is_sync_only_with_its_value: "sync::<SyncSlabBox<Cell<u8>>>();",
    arc_needs_a_sync_value_to_be_send: "send::<SlabArc<Cell<u8>>>();",
    arc_needs_a_send_value_to_be_send: "send::<SlabArc<MutexGuard<u8>>>();",
    arc_needs_a_send_value_to_be_sync: "sync::<SlabArc<MutexGuard<u8>>>();",
    slab_weak_is_not_send: "send::<SlabWeak<u8>>();",
    sync_weak_needs_a_sync_value_to_be_send: "send::<SyncSlabWeak<Cell<u8>>>();",
    sync_weak_needs_a_send_value_to_be_sync: "sync::<SyncSlabWeak<MutexGuard<u8>>>();",
    a_pinned_value_cannot_be_compacted: "let mut pinned = Slab::new().pin(0); SlabBox::compact(&mut pinned);",
    unsize_is_not_a_cast: "unsize!(Slab::new().alloc(0u8) => u64);",
    unsize_does_not_follow_deref: "unsize!(Slab::new().alloc(String::new()) => str);",
    unsize_keeps_a_borrow: "let byte = 0; let held: SlabBox<dyn Send + 'static> = unsize!(Slab::new().alloc(&byte) => dyn Send);",
    unsize_lends_no_unsafe: "unsize!(Slab::new().alloc(*std::ptr::null::<u8>()) => dyn Send);",
    pow2_is_not_send: "send::<Pow2>();",
    pow2_rc_is_not_send: "send::<Pow2Rc<u8>>();",
    bump_is_not_sync: "sync::<Bump>();",
    a_box_cannot_outlive_a_borrow: "let held; let byte = 0; held = Slab::new().alloc(Reads(&byte));",
    an_rc_cannot_outlive_a_borrow: "let held; let byte = 0; held = RcSlab::new().alloc(Reads(&byte));",
    scratch_cannot_outlive_a_reset: "let mut bump = Bump::new(); let item = bump.alloc(0); bump.reset(); *item = 1;",
}
