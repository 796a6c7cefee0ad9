//! The `slabfit` model of `layout fit`, against the slab that it models.

use std::alloc::Layout;

use slabfit_alloc::{ByteSlab, Slab, SyncSlab, Usage};
use slabfit_layout::{Allocator, Fit, FitError};

fn fit(size: usize) -> Result<Fit, FitError> {
    Allocator::named("slabfit").unwrap().fit(size as u64)
}

fn assert_predicted(size: usize, count: usize, real: Usage) {
    let model = fit(size).unwrap().usage(count as u64).unwrap();
    assert_eq!(
        [model.blocks.unwrap(), model.total_bytes, model.used_bytes],
        [real.blocks(), real.total_bytes(), real.used_bytes()].map(|figure| figure as u64),
        "{count} of {size} bytes"
    );
}

fn byte_slab(size: usize) -> Option<ByteSlab> {
    ByteSlab::new(Layout::from_size_align(size, 1).unwrap()).ok()
}

#[test]
fn small_sizes_match_on_both_sides_of_a_block_boundary() {
    for size in (1..=1100).chain((1101..20_000).step_by(211)) {
        let slab = byte_slab(size).unwrap();
        let per_block = fit(size).unwrap().chunks_per_block().unwrap() as usize;
        let mut held = Vec::new();
        for count in [0, 1, per_block, per_block + 1] {
            held.resize_with(count, || slab.alloc_zeroed());
            assert_predicted(size, count, slab.context().usage());
        }
    }
}

#[test]
fn large_sizes_match_up_to_the_largest() {
    let mut random = fastrand::Rng::with_seed(1);
    let sizes =
        (14..30).flat_map(|bits| [1 << bits, (1 << bits) + 1, random.usize(1 << bits..2 << bits)]);
    for size in sizes.filter(|&size| size <= 256 << 20) {
        // A reservation takes the block without writing to it.
        let (slab, model) = (byte_slab(size).unwrap(), fit(size).unwrap());
        slab.reserve(1);
        let real = slab.context().usage();
        assert_eq!(model.block_bytes(), Some(real.total_bytes() as u64), "{size}");
        assert_eq!(model.chunks_per_block(), Some(real.free_chunks() as u64), "{size}");
    }
    for size in [1 << 30, (1 << 30) + 1] {
        assert_eq!(fit(size).is_ok(), byte_slab(size).is_some());
    }
}

#[test]
fn typed_slabs_match() {
    let (local, shared) = (Slab::new(), SyncSlab::new());
    let _held: Vec<_> =
        (0..8731).map(|_| (local.alloc([0u64; 34]), shared.alloc([0u64; 38]))).collect();
    assert_predicted(272, 8731, local.context().usage());
    assert_predicted(304, 8731, shared.context().usage());
}
