//! Resident memory, as the kernel counts it. Each measurement needs a process to itself.

use std::alloc::Layout;
use std::hint::black_box;

use anyhow::Result;
use slabfit_alloc::ByteSlab;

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
        let kept = if self == Self::Shrunk { SURVIVORS } else { 0 };
        held.drain(kept..).flatten().for_each(|handle| pool.free(handle));
        for seed in 0..kept * TURNOVERS {
            let entry = &mut held[random.usize(..kept)];
            entry.take().into_iter().for_each(|handle| pool.free(handle));
            *entry = Some(make(&mut pool, seed));
        }
        Ok([full, grown()? / kept.max(1) as f64])
    }
}

/// The slab's resident bytes over live bytes, with 1,000,000 objects of any size.
pub fn resident_over_live(size: usize) -> Result<f64> {
    let mut held = resident_vec();
    let before = resident_bytes()?;
    let slab = ByteSlab::new(Layout::from_size_align(size, 8)?)?;
    held.extend((0..OBJECTS).map(|_| Some(slab.alloc_zeroed())));
    Ok((resident_bytes()? - before) as f64 / (black_box(&held).len() * size) as f64)
}
