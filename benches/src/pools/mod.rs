//! Allocators side by side: one interface, and the workloads that run through it.

mod contenders;
mod footprint;
mod workloads;

use clap::ValueEnum;

pub use footprint::{Footprint, compaction_times, footprint, resident_over_live};
pub use workloads::{Round, Workload, prepare};

/// The object sizes compared: a power of two, two just over it, RelationData before and after its
/// first shrinking, and one that the `slab` crate's tag rounds up to whole cache lines.
pub const SIZES: [usize; 6] = [256, 264, 272, 304, 312, 496];

/// An allocator under test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum Contender {
    /// `slabfit_alloc::Slab`.
    Slab,
    /// A `Box` in `slabfit_alloc::Pow2`.
    Pow2,
    /// The `slab` crate, whose objects move when it grows.
    SlabCrate,
    /// A `Box` on the system's malloc.
    Glibc,
    /// mimalloc, through `GlobalAlloc`.
    #[cfg(feature = "rivals")]
    Mimalloc,
    /// jemalloc, through `GlobalAlloc`.
    #[cfg(feature = "rivals")]
    Jemalloc,
    /// bumpalo, reset when all its objects are dead.
    Bumpalo,
    /// A list through free slots, with no accounting and no way to shrink.
    FreeList,
    /// `slabfit_alloc::SyncSlab`.
    SyncSlab,
    /// plurality's `Box`, which any thread may drop.
    #[cfg(feature = "rivals")]
    Plurality,
}

impl Contender {
    /// Whether the workload makes sense for this allocator.
    pub fn runs(self, workload: Workload) -> bool {
        match workload {
            Workload::Churn
            | Workload::ChurnUnread
            | Workload::ChurnSwap
            | Workload::ChurnMillion => self != Self::Bumpalo,
            Workload::Handoff => !matches!(
                self,
                Self::Slab | Self::Pow2 | Self::SlabCrate | Self::Bumpalo | Self::FreeList
            ),
            _ => true,
        }
    }
}

/// An object of `WORDS` words, all of which are written when it is made.
type Object<const WORDS: usize> = [u64; WORDS];

trait Pool<T>: Default + 'static {
    type Handle: 'static;

    fn alloc(&mut self, value: T) -> Self::Handle;

    fn get<'a>(&'a self, handle: &'a Self::Handle) -> &'a T;

    #[inline(always)]
    fn free(&mut self, handle: Self::Handle) {
        drop(handle);
    }

    /// Moves an object out of a sparse block, if the allocator can.
    fn compact(_handle: &mut Self::Handle) {}

    /// Gives back what memory it can.
    fn trim(&mut self) {}

    /// Says that no object is live.
    #[inline(always)]
    fn reset(&mut self) {}
}

/// Something to do with an allocator and an object size that are chosen at run time.
trait Job: Sized {
    type Output;

    fn run<const WORDS: usize, P: Pool<Object<WORDS>>>(self) -> Self::Output;

    /// For a pool whose handles free themselves, on any thread.
    fn run_sendable<const WORDS: usize, P: Pool<Object<WORDS>, Handle: Send>>(
        self,
    ) -> Self::Output {
        self.run::<WORDS, P>()
    }
}

fn dispatch<J: Job>(job: J, contender: Contender, size: usize) -> anyhow::Result<J::Output> {
    Ok(match size {
        256 => dispatch_sized::<32, J>(job, contender),
        264 => dispatch_sized::<33, J>(job, contender),
        272 => dispatch_sized::<34, J>(job, contender),
        304 => dispatch_sized::<38, J>(job, contender),
        312 => dispatch_sized::<39, J>(job, contender),
        496 => dispatch_sized::<62, J>(job, contender),
        _ => anyhow::bail!("no benchmark is compiled for {size} bytes; use one of {SIZES:?}"),
    })
}

fn dispatch_sized<const WORDS: usize, J: Job>(job: J, contender: Contender) -> J::Output {
    use contenders::{Bumpalo, FreeList, Glibc};
    match contender {
        Contender::Slab => job.run::<WORDS, slabfit_alloc::Slab<_>>(),
        Contender::Pow2 => job.run::<WORDS, contenders::Pow2>(),
        Contender::SlabCrate => job.run::<WORDS, slab::Slab<_>>(),
        Contender::Glibc => job.run_sendable::<WORDS, Glibc>(),
        #[cfg(feature = "rivals")]
        Contender::Mimalloc => job.run_sendable::<WORDS, contenders::rivals::Mimalloc>(),
        #[cfg(feature = "rivals")]
        Contender::Jemalloc => job.run_sendable::<WORDS, contenders::rivals::Jemalloc>(),
        Contender::Bumpalo => job.run::<WORDS, Bumpalo>(),
        Contender::FreeList => job.run::<WORDS, FreeList<_>>(),
        Contender::SyncSlab => job.run_sendable::<WORDS, slabfit_alloc::SyncSlab<_>>(),
        #[cfg(feature = "rivals")]
        Contender::Plurality => job.run_sendable::<WORDS, contenders::rivals::Plurality<_>>(),
    }
}
