//! The allocators that have a model, and their names.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::postgres::{self, Context, ContextKind};
use super::slub::Cache;
use super::{Chunk, Fit, FitError, Usage, classes, go, slabfit};

pub(crate) const CHOICES: &str = "pg14-aset to pg19-aset, pg14-slab to pg19-slab, pg15-generation \
    to pg19-generation, pg17-bump to pg19-bump, glibc, jemalloc, jemalloc-5.3.1, mimalloc, \
    tcmalloc, musl, go, kmalloc, kmem_cache and slabfit";

/// No model is asked about more than this, so their arithmetic cannot overflow.
const MAX_SIZE: u64 = 1 << 56;

/// An allocator with its settings. It parses from and displays as a name such as `pg18-aset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Allocator(Model);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Model {
    Postgres(Context),
    Glibc,
    Jemalloc,
    Jemalloc531,
    Mimalloc,
    Tcmalloc,
    Musl,
    Go,
    Kmalloc,
    KmemCache(Cache),
    Slabfit,
}

impl Allocator {
    /// The versions of PostgreSQL whose contexts have a model.
    pub const POSTGRES_VERSIONS: RangeInclusive<u32> = 14..=19;

    /// The allocator with this name, with its default block sizes. Usable at compile time.
    pub const fn named(name: &str) -> Option<Self> {
        let (version, kind) = match name.as_bytes() {
            b"glibc" => return Some(Self(Model::Glibc)),
            b"jemalloc" => return Some(Self(Model::Jemalloc)),
            b"mimalloc" => return Some(Self(Model::Mimalloc)),
            b"jemalloc-5.3.1" => return Some(Self(Model::Jemalloc531)),
            b"tcmalloc" => return Some(Self(Model::Tcmalloc)),
            b"musl" => return Some(Self(Model::Musl)),
            b"kmalloc" => return Some(Self(Model::Kmalloc)),
            b"kmem_cache" | b"kmem-cache" => return Some(Self(Model::KmemCache(Cache::DEFAULT))),
            b"go" => return Some(Self(Model::Go)),
            b"slabfit" => return Some(Self(Model::Slabfit)),
            [b'p', b'g', b'1', digit @ b'4'..=b'9', b'-', kind @ ..] => (*digit - b'0' + 10, kind),
            _ => return None,
        };
        let kind = match kind {
            b"aset" => ContextKind::AllocSet,
            b"slab" => ContextKind::Slab,
            // Version 14's Generation has blocks of a fixed size, and is not modelled.
            b"generation" if version >= 15 => ContextKind::Generation,
            b"bump" if version >= 17 => ContextKind::Bump,
            _ => return None,
        };
        Some(Self(Model::Postgres(Context::new(version, kind))))
    }

    /// Whether [`with_block_sizes`](Self::with_block_sizes) applies: PostgreSQL's contexts.
    pub fn has_block_sizes(self) -> bool {
        matches!(self.0, Model::Postgres(_))
    }

    /// Sets the size of the first block and, except for Slab, the size that blocks double up to.
    /// The defaults are PostgreSQL's: 8 KiB and 8 MiB.
    pub fn with_block_sizes(self, initial: u64, max: Option<u64>) -> Result<Self, FitError> {
        let context = match self.0 {
            Model::Postgres(context) => context.with_block_sizes(initial, max),
            _ => Err("only PostgreSQL's contexts have a block size to set"),
        };
        context
            .map(|context| Self(Model::Postgres(context)))
            .map_err(|reason| FitError::BlockSize { allocator: self, reason })
    }

    /// For `kmem_cache`, the alignment of its objects and the number of CPUs in the machine, which
    /// decides the size of a slab. Both are 8 unless set.
    pub fn cache_settings(self) -> Option<(u64, u32)> {
        match self.0 {
            Model::KmemCache(cache) => Some((cache.align, cache.cpus)),
            _ => None,
        }
    }

    /// Sets the [`cache_settings`](Self::cache_settings).
    pub fn with_cache_settings(self, align: u64, cpus: u32) -> Result<Self, FitError> {
        let cache = match self.0 {
            Model::KmemCache(_) => Cache::new(align, cpus),
            _ => Err("only kmem_cache has an alignment and CPUs to set"),
        };
        cache
            .map(|cache| Self(Model::KmemCache(cache)))
            .map_err(|reason| FitError::CacheSettings { allocator: self, reason })
    }

    /// The alignment that a plain allocation is sure to have, where it does not follow the type.
    pub const fn guaranteed_align(self) -> Option<u64> {
        match self.0 {
            Model::Postgres(_) => Some(postgres::MAX_ALIGN),
            Model::Glibc | Model::Musl => Some(16),
            _ => None,
        }
    }

    /// How objects of `size` bytes fit.
    pub fn fit(self, size: u64) -> Result<Fit, FitError> {
        match self.chunk(size) {
            Ok(chunk) => Ok(Fit { allocator: self, size, chunk }),
            Err(reason) => Err(FitError::Size { allocator: self, size, reason }),
        }
    }

    /// [`Fit::chunk_bytes`] at compile time, or `None` if the size is refused.
    pub const fn chunk_bytes(self, size: u64) -> Option<u64> {
        match self.chunk(size) {
            Ok(chunk) => Some(chunk.bytes),
            Err(_) => None,
        }
    }

    /// For PostgreSQL's Slab, the fit under each power-of-two block size from 1 KiB to 8 MiB that
    /// holds the object. Empty for other allocators.
    pub(crate) fn block_size_choices(self, size: u64) -> Vec<Fit> {
        if !matches!(self.0, Model::Postgres(context) if context.kind == ContextKind::Slab) {
            return Vec::new();
        }
        let fit = |power: u32| self.with_block_sizes(1 << power, None).ok()?.fit(size).ok();
        (10..=23).filter_map(fit).collect()
    }

    pub(super) const fn chunk(self, size: u64) -> Result<Chunk, &'static str> {
        if size > MAX_SIZE {
            return Err("that is more than any address space");
        }
        match self.0 {
            Model::Postgres(context) => context.chunk(size),
            Model::Glibc => Ok(classes::glibc(size)),
            Model::Jemalloc => Ok(classes::jemalloc(size)),
            Model::Mimalloc => classes::mimalloc(size),
            Model::Jemalloc531 => Ok(classes::jemalloc_5_3_1(size)),
            Model::Tcmalloc => Ok(classes::tcmalloc(size)),
            Model::Musl => Ok(classes::musl(size)),
            Model::Kmalloc => classes::kmalloc(size),
            Model::KmemCache(cache) => cache.chunk(size),
            Model::Go => Ok(go::chunk(size)),
            Model::Slabfit => slabfit::chunk(size),
        }
    }

    /// Whether it picks a block size to suit the object, so that a larger object can cost less.
    pub(super) fn suits_blocks_to_objects(self) -> bool {
        matches!(self.0, Model::Slabfit | Model::KmemCache(_))
    }

    /// `None` on overflow.
    pub(super) fn usage(self, chunk: Chunk, count: u64) -> Option<Usage> {
        match self.0 {
            Model::Postgres(context) => context.usage(chunk, count),
            Model::Slabfit | Model::KmemCache(_) => chunk.in_whole_blocks(count),
            _ => {
                let total = chunk.cost.bytes.checked_mul(count)?;
                Some(Usage { blocks: None, total_bytes: total, used_bytes: total })
            }
        }
    }
}

impl FromStr for Allocator {
    type Err = FitError;

    fn from_str(name: &str) -> Result<Self, FitError> {
        Self::named(&name.to_ascii_lowercase())
            .ok_or_else(|| FitError::UnknownAllocator(name.to_owned()))
    }
}

impl fmt::Display for Allocator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self.0 {
            Model::Postgres(context) => return context.fmt(formatter),
            Model::Glibc => "glibc",
            Model::Jemalloc => "jemalloc",
            Model::Mimalloc => "mimalloc",
            Model::Jemalloc531 => "jemalloc-5.3.1",
            Model::Tcmalloc => "tcmalloc",
            Model::Musl => "musl",
            Model::Kmalloc => "kmalloc",
            Model::KmemCache(_) => "kmem_cache",
            Model::Go => "go",
            Model::Slabfit => "slabfit",
        })
    }
}
