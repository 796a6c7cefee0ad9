//! `compact`: what it gains, and what it leaves alone.

use std::alloc::Layout;
use std::collections::HashMap;

use slabfit_alloc::{
    ArcSlab, ByteSlab, Context, RcSlab, Slab, SlabArc, SlabBox, SlabBytes, SlabRc, SyncSlab,
    SyncSlabBox,
};

use crate::support::reconciled;
use crate::{Descriptor, PER_BLOCK};

const OBJECTS: usize = if cfg!(feature = "poison") { 6000 } else { 60_000 };
const BLOCK_BYTES: usize = 16 << 10;

/// Keeps `percent` of `held` at random, in their order of allocation or in none.
fn thin<H>(held: &mut Vec<H>, percent: u32, shuffle: bool) {
    let mut random = fastrand::Rng::with_seed(u64::from(percent));
    held.retain(|_| random.u32(..100) < percent);
    if shuffle {
        random.shuffle(held);
    }
}

fn assert_dense(context: &Context) {
    let usage = reconciled(context);
    let slots = usage.live_objects() + usage.free_chunks();
    // A sixteenth may stay free in any block, and the last few targets may be almost empty.
    assert!(usage.free_chunks() <= slots / 16 + 3 * slots / usage.blocks(), "{usage:?}");
}

macro_rules! one_pass {
    ($name:ident, $Slab:ident, $Handle:ident, $words:literal) => {
        #[test]
        fn $name() {
            for (percent, shuffle) in [(10, true), (10, false), (60, true), (1, false)] {
                let slab = $Slab::new();
                let mut held: Vec<_> =
                    (0..OBJECTS).map(|id| (id, slab.alloc([id; $words]))).collect();
                thin(&mut held, percent, shuffle);
                // Moving needs no memory.
                slab.context().set_limit(Some(0));
                for (_, handle) in &mut held {
                    let before = handle.as_ptr();
                    assert_eq!($Handle::compact(handle), handle.as_ptr() != before);
                }
                slab.trim();
                assert_dense(slab.context());
                assert_eq!(slab.len(), held.len());
                assert!(held.iter().all(|(id, handle)| **handle == [*id; $words]));
            }
        }
    };
}

one_pass!(one_pass_compacts_a_slab, Slab, SlabBox, 34);
one_pass!(one_pass_compacts_a_slab_of_small_objects, Slab, SlabBox, 3);
one_pass!(one_pass_compacts_a_sync_slab, SyncSlab, SyncSlabBox, 39);
one_pass!(one_pass_compacts_an_rc_slab, RcSlab, SlabRc, 34);
one_pass!(one_pass_compacts_an_arc_slab, ArcSlab, SlabArc, 8);

#[test]
fn one_pass_compacts_a_byte_slab_even_after_it_is_dropped() {
    let root = Context::new("root");
    let slab = ByteSlab::new_in(&root, "rows", Layout::new::<[u8; 5000]>()).unwrap();
    let mut held: Vec<_> = (0..2000).map(|id| (id as u8, slab.alloc_zeroed())).collect();
    held.iter_mut().for_each(|(id, bytes)| bytes.fill(*id));
    drop(slab);
    thin(&mut held, 10, true);
    held.iter_mut().for_each(|(_, bytes)| _ = SlabBytes::compact(bytes));
    assert_dense(&root);
    assert!(held.iter().all(|(id, bytes)| **bytes == [*id; 5000]));
    drop(held);
    assert_eq!(reconciled(&root).total_bytes(), 0);
}

#[test]
fn an_object_moves_only_to_a_block_that_is_as_full_and_passes_come_to_an_end() {
    let slab = Slab::<Descriptor>::new();
    let mut held = slab.alloc_batch(OBJECTS, |_| [0; 34]);
    thin(&mut held, 30, true);
    let block_of = |handle: &SlabBox<Descriptor>| handle.as_ptr().addr() / BLOCK_BYTES;
    let mut objects = HashMap::<usize, usize>::new();
    held.iter().for_each(|handle| *objects.entry(block_of(handle)).or_default() += 1);
    let mut pass = || {
        let mut moves = 0;
        for handle in &mut held {
            let from = block_of(handle);
            if SlabBox::compact(handle) {
                let to = block_of(handle);
                assert!(to != from && objects[&to] >= objects[&from]);
                *objects.get_mut(&from).unwrap() -= 1;
                *objects.get_mut(&to).unwrap() += 1;
                moves += 1;
            }
        }
        moves
    };
    assert!(pass() > 0);
    assert!((0..4).any(|_| pass() == 0));
}

#[test]
fn nothing_moves_if_no_block_could_be_freed() {
    let slab = Slab::<Descriptor>::new();
    assert!(!SlabBox::compact(&mut slab.alloc([0; 34])));
    let mut held = slab.alloc_batch(3 * PER_BLOCK, |_| [0; 34]);
    assert!(!held.iter_mut().any(SlabBox::compact));
    thin(&mut held, 80, true);
    assert!(held.len() > 2 * PER_BLOCK && !held.iter_mut().any(SlabBox::compact));
}

#[test]
fn slots_that_wait_for_reuse_do_not_hide_a_sparse_block() {
    macro_rules! check {
        ($Slab:ident, $Handle:ident) => {
            let slab = $Slab::<Descriptor>::new();
            let all = slab.alloc_batch(2 * PER_BLOCK + 1, |_| [0; 34]);
            let mut held: Vec<_> = all.into_iter().step_by(PER_BLOCK).collect();
            held.iter_mut().for_each(|handle| _ = $Handle::compact(handle));
            slab.trim();
            assert_eq!(slab.context().usage().blocks(), 1);
        };
    }
    check!(Slab, SlabBox);
    check!(SyncSlab, SyncSlabBox);
}

#[test]
fn a_counted_value_with_another_handle_stays() {
    let slab = ArcSlab::<Descriptor>::new();
    let mut held = slab.alloc_batch(5000, |_| [0; 34]);
    thin(&mut held, 10, true);
    let strong = held.clone();
    assert!(!held.iter_mut().any(SlabArc::compact));
    let weak: Vec<_> = strong.into_iter().map(|handle| SlabArc::downgrade(&handle)).collect();
    assert!(!held.iter_mut().any(SlabArc::compact));
    drop(weak);
    assert!(held.iter_mut().any(SlabArc::compact));
}

#[test]
fn pinned_values_stay_and_the_others_fill_their_blocks() {
    let slab = Slab::<Descriptor>::new();
    let (mut pinned, mut loose) = (Vec::new(), Vec::new());
    for id in 0..OBJECTS as u64 {
        match id % 2000 {
            0 => pinned.push(slab.pin([id; 34])),
            _ => loose.push(slab.alloc([id; 34])),
        }
    }
    let addresses: Vec<_> = pinned.iter().map(|pin| pin.as_ptr()).collect();
    thin(&mut loose, 10, true);
    loose.iter_mut().for_each(|handle| _ = SlabBox::compact(handle));
    slab.trim();
    assert!(pinned.iter().map(|pin| pin.as_ptr()).eq(addresses));
    assert!(pinned.iter().zip((0..).step_by(2000)).all(|(pin, id)| **pin == [id; 34]));
    assert!(slab.context().usage().blocks() <= pinned.len() + loose.len() / PER_BLOCK + 3);
}
