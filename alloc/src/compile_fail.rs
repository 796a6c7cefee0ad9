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
     send::<(Context, Snapshot, AllocError)>();
     sync::<(Context, Snapshot, AllocError)>();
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
    pow2_is_not_send: "send::<Pow2>();",
    pow2_rc_is_not_send: "send::<Pow2Rc<u8>>();",
    bump_is_not_sync: "sync::<Bump>();",
    a_box_cannot_outlive_a_borrow: "let held; let byte = 0; held = Slab::new().alloc(Reads(&byte));",
    an_rc_cannot_outlive_a_borrow: "let held; let byte = 0; held = RcSlab::new().alloc(Reads(&byte));",
    scratch_cannot_outlive_a_reset: "let mut bump = Bump::new(); let item = bump.alloc(0); bump.reset(); *item = 1;",
}
