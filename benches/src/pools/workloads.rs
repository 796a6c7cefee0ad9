//! The timed workloads. Every object is written in full when made. Its first word is read before it
//! is freed, except in the workloads that are called unread.

use std::hint::black_box;
use std::sync::mpsc;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use super::{Contender, Job, Object, Pool, dispatch};

/// A pattern of allocations and frees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum Workload {
    /// Allocate one object and free it.
    Pair,
    /// Allocate 100,000 objects, then free them in the same order.
    FillDrain,
    /// Replace a random one of 100,000 live objects.
    Churn,
    /// Queries that each allocate 100 objects, then free them.
    #[value(name = "burst-100")]
    Burst100,
    /// Queries of 100 to 2,000 objects, at random.
    BurstMixed,
    /// Queries of 2,000 objects.
    #[value(name = "burst-2000")]
    Burst2000,
    /// Queries of 1,500 objects that are freed unread.
    BurstUnread,
    /// Replace a random one of 80,000 live objects, unread.
    ChurnUnread,
    /// As that, with `swap_remove` and `push` on a vector of handles.
    ChurnSwap,
    /// Replace a random one of 1,000,000 live objects.
    ChurnMillion,
    /// One thread allocates, and passes batches of 1,000 to a second that frees them.
    Handoff,
}

/// Runs a workload for a short while, and returns how many objects it allocated and freed.
pub type Round = Box<dyn FnMut() -> usize>;

/// Sets up a workload.
pub fn prepare(contender: Contender, size: usize, workload: Workload) -> Result<Round> {
    ensure!(contender.runs(workload), "{contender:?} cannot run {workload:?}");
    dispatch(workload, contender, size)
}

const READ: bool = true;
const UNREAD: bool = false;
const ROUND_OBJECTS: usize = 20_000;
/// Enough to bring much of the working set back into the caches after another contender's turn.
const CHURN_OBJECTS: usize = 50_000;

impl Job for Workload {
    type Output = Round;

    fn run<const WORDS: usize, P: Pool<Object<WORDS>>>(self) -> Round {
        let mut random = fastrand::Rng::with_seed(1);
        match self {
            Self::Pair => pair::<WORDS, P>(),
            Self::FillDrain => bursts::<WORDS, P, READ>(vec![100_000]),
            Self::Churn => churn::<WORDS, P, READ>(100_000),
            Self::Burst100 => bursts::<WORDS, P, READ>(vec![100; ROUND_OBJECTS / 100]),
            Self::BurstMixed => {
                bursts::<WORDS, P, READ>((0..20).map(|_| random.usize(100..=2000)).collect())
            }
            Self::Burst2000 => bursts::<WORDS, P, READ>(vec![2000; ROUND_OBJECTS / 2000]),
            Self::BurstUnread => bursts::<WORDS, P, UNREAD>(vec![1500; ROUND_OBJECTS / 1500]),
            Self::ChurnUnread => churn::<WORDS, P, UNREAD>(80_000),
            Self::ChurnSwap => churn_by_swap::<WORDS, P>(80_000),
            Self::ChurnMillion => churn::<WORDS, P, READ>(1_000_000),
            Self::Handoff => unreachable!("`prepare` checks that the handles are `Send`"),
        }
    }

    fn run_sendable<const WORDS: usize, P: Pool<Object<WORDS>, Handle: Send>>(self) -> Round {
        if self == Self::Handoff { handoff::<WORDS, P>() } else { self.run::<WORDS, P>() }
    }
}

#[inline(always)]
pub(super) fn make<const WORDS: usize, P: Pool<Object<WORDS>>>(
    pool: &mut P,
    seed: usize,
) -> P::Handle {
    let handle = pool.alloc([seed as u64; WORDS]);
    black_box(pool.get(&handle));
    handle
}

#[inline(always)]
fn finish<const WORDS: usize, P: Pool<Object<WORDS>>>(
    pool: &mut P,
    handle: P::Handle,
    reads: bool,
) -> u64 {
    let first_word = if reads { pool.get(&handle)[0] } else { 0 };
    pool.free(handle);
    first_word
}

fn pair<const WORDS: usize, P: Pool<Object<WORDS>>>() -> Round {
    let mut pool = P::default();
    Box::new(move || {
        let mut sum = 0;
        for seed in 0..ROUND_OBJECTS {
            let handle = make(&mut pool, seed);
            sum ^= finish(&mut pool, handle, READ);
            pool.reset();
        }
        black_box(sum);
        ROUND_OBJECTS
    })
}

fn bursts<const WORDS: usize, P: Pool<Object<WORDS>>, const READS: bool>(
    lengths: Vec<usize>,
) -> Round {
    let mut pool = P::default();
    let mut held = Vec::with_capacity(lengths.iter().copied().fold(0, usize::max));
    Box::new(move || {
        let mut sum = 0;
        for &length in &lengths {
            held.extend((0..length).map(|seed| make(&mut pool, seed)));
            sum = held.drain(..).fold(sum, |sum, handle| sum ^ finish(&mut pool, handle, READS));
            pool.reset();
        }
        black_box(sum);
        lengths.iter().sum()
    })
}

fn churn<const WORDS: usize, P: Pool<Object<WORDS>>, const READS: bool>(live: usize) -> Round {
    let mut pool = P::default();
    let mut held: Vec<_> = (0..live).map(|seed| Some(make(&mut pool, seed))).collect();
    let mut random = fastrand::Rng::with_seed(2);
    Box::new(move || {
        let mut sum = 0;
        for seed in 0..CHURN_OBJECTS {
            let entry = &mut held[((u64::from(random.u32(..)) * live as u64) >> 32) as usize];
            sum ^= entry.take().map_or(0, |handle| finish(&mut pool, handle, READS));
            *entry = Some(make(&mut pool, seed));
        }
        black_box(sum);
        CHURN_OBJECTS
    })
}

fn churn_by_swap<const WORDS: usize, P: Pool<Object<WORDS>>>(live: usize) -> Round {
    let mut pool = P::default();
    let mut held: Vec<_> = (0..live).map(|seed| make(&mut pool, seed)).collect();
    let mut random = fastrand::Rng::with_seed(2);
    Box::new(move || {
        for seed in 0..CHURN_OBJECTS {
            pool.free(held.swap_remove(random.usize(..live)));
            held.push(make(&mut pool, seed));
        }
        CHURN_OBJECTS
    })
}

fn handoff<const WORDS: usize, P: Pool<Object<WORDS>, Handle: Send>>() -> Round {
    const BATCH: usize = 1000;
    const BATCHES_IN_FLIGHT: usize = 4;
    const BATCHES: usize = 40;
    let mut pool = P::default();
    let (to_consumer, full) = mpsc::channel::<Vec<P::Handle>>();
    let (to_producer, emptied) = mpsc::channel();
    let mut spare: Vec<_> = (0..BATCHES_IN_FLIGHT).map(|_| Vec::with_capacity(BATCH)).collect();
    std::thread::spawn(move || {
        for mut batch in full {
            batch.clear();
            if to_producer.send(batch).is_err() {
                break;
            }
        }
    });
    Box::new(move || {
        for _ in 0..BATCHES {
            let mut batch =
                spare.pop().or_else(|| emptied.recv().ok()).expect("the consumer lives");
            batch.extend((0..BATCH).map(|seed| make(&mut pool, seed)));
            to_consumer.send(batch).expect("the consumer lives");
        }
        spare.extend(emptied.iter().take(BATCHES_IN_FLIGHT));
        BATCHES * BATCH
    })
}
