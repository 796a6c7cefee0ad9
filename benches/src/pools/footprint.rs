//! Resident memory, as the kernel counts it. Each measurement needs a process to itself.

use std::alloc::Layout;
use std::hint::black_box;
use std::time::Instant;

use anyhow::Result;
use slabfit_alloc::{ByteSlab, Slab, SlabBox};

use super::workloads::make;
use super::{Contender, Job, Object, Pool, dispatch};
use crate::process::resident_bytes;

const OBJECTS: usize = 1_000_000;
const SURVIVORS: usize = OBJECTS / 10;
const TURNOVERS: usize = 10;

/// Which state to measure, after allocating 1,000,000 objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Footprint {
    /// Free a random 90%, then replace random survivors until each has turned over ten times.
    Shrunk,
    /// Free a random 90%, then compact each survivor once and trim, if the allocator can.
    Compacted,
    /// Free all, in random order.
    Drained,
}

/// Returns the resident bytes per object when full, and then the bytes per surviving object or,
/// once drained, in all.
pub fn footprint(contender: Contender, size: usize, state: Footprint) -> Result<[f64; 2]> {
    dispatch(state, contender, size)?
}

/// Room for the handles, made resident so that it is not charged to the allocator.
fn resident_vec<H>() -> Vec<Option<H>> {
    let mut handles = Vec::with_capacity(OBJECTS);
    handles.resize_with(OBJECTS, || black_box(None));
    black_box(&mut handles).clear();
    handles
}

impl Job for Footprint {
    type Output = Result<[f64; 2]>;

    fn run<const WORDS: usize, P: Pool<Object<WORDS>>>(self) -> Self::Output {
        let mut random = fastrand::Rng::with_seed(3);
        let mut held = resident_vec();
        let before = resident_bytes()?;
        let grown = || resident_bytes().map(|now| now.saturating_sub(before) as f64);

        let mut pool = P::default();
        held.extend((0..OBJECTS).map(|seed| Some(make(&mut pool, seed))));
        let full = grown()? / OBJECTS as f64;

        random.shuffle(&mut held);
        let kept = if self == Self::Drained { 0 } else { SURVIVORS };
        held.drain(kept..).flatten().for_each(|handle| pool.free(handle));
        if self == Self::Compacted {
            held.iter_mut().flatten().for_each(P::compact);
            pool.trim();
        }
        let replacements = if self == Self::Shrunk { kept * TURNOVERS } else { 0 };
        for seed in 0..replacements {
            let entry = &mut held[random.usize(..kept)];
            entry.take().into_iter().for_each(|handle| pool.free(handle));
            *entry = Some(make(&mut pool, seed));
        }
        Ok([full, grown()? / kept.max(1) as f64])
    }
}

/// Nanoseconds per survivor to compact a slab of 272-byte objects after a random 90% are freed, with
/// giving the blocks back, and for a second pass, which moves nothing.
pub fn compaction_times() -> [f64; 2] {
    let slab = Slab::<Object<34>>::new();
    let mut held = slab.alloc_batch(OBJECTS, |seed| [seed as u64; 34]);
    fastrand::Rng::with_seed(3).shuffle(&mut held);
    held.truncate(SURVIVORS);
    [(); 2].map(|()| {
        let start = Instant::now();
        black_box(held.iter_mut().map(SlabBox::compact).filter(|&moved| moved).count());
        start.elapsed().as_nanos() as f64 / SURVIVORS as f64
    })
}

/// The slab's resident bytes over live bytes, with 1,000,000 objects of any size.
pub fn resident_over_live(size: usize) -> Result<f64> {
    let mut held = resident_vec();
    let before = resident_bytes()?;
    let slab = ByteSlab::new(Layout::from_size_align(size, 8)?)?;
    held.extend((0..OBJECTS).map(|_| Some(slab.alloc_zeroed())));
    Ok((resident_bytes()? - before) as f64 / (black_box(&held).len() * size) as f64)
}
