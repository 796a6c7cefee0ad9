//! A Linux machine's slab caches, joined to the types that they hold.
//!
//! ```no_run
//! use slabfit_binary::slabinfo::Slabinfo;
//! use slabfit_binary::{Assumptions, Reader};
//!
//! let catalog = Reader::new().read_all("/sys/kernel/btf/vmlinux")?;
//! let slabinfo = Slabinfo::read("/proc/slabinfo")?;
//! for each in slabinfo.join(&catalog, &[], Assumptions::default())?.matched {
//!     println!("{:?} bytes from {}", each.saved_bytes, each.cache.name);
//! }
//! # Ok::<(), slabfit_binary::Error>(())
//! ```

mod join;
mod names;
mod price;
mod read;

pub use join::{Joined, MatchedBy, TypedCache};

/// What `/proc/slabinfo` lists.
#[derive(Clone, Debug)]
pub struct Slabinfo {
    /// The caches, in the order of the file.
    pub caches: Vec<Cache>,
    /// A number of CPUs that gives these caches their slabs: the least power of two that does.
    pub cpus: u32,
    /// Whether `/sys/kernel/slab` was read too. Without it, alignments and merging are inferred.
    pub knows_aliases: bool,
}

/// One row of the file.
#[derive(Clone, Debug)]
pub struct Cache {
    /// The name of the first cache that was made with these objects.
    pub name: String,
    /// The objects in use.
    pub active_objects: u64,
    objects: u64,
    /// The room for one object, with its alignment and any free pointer.
    pub slot_bytes: u64,
    per_slab: u64,
    slab_bytes: u64,
    align: Option<u64>,
    /// The other caches that the kernel has merged into this one, as `/sys/kernel/slab` has them.
    pub aliases: Vec<String>,
}

impl Cache {
    /// The bytes in all its slabs.
    pub fn reserved_bytes(&self) -> u64 {
        self.objects.div_ceil(self.per_slab).saturating_mul(self.slab_bytes)
    }

    /// Whether it is known to hold the objects of several caches.
    pub fn is_merged(&self) -> bool {
        !self.aliases.is_empty() || self.name.starts_with(':')
    }
}
