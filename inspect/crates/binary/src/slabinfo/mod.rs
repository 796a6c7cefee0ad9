//! A Linux machine's slab caches, joined to the types that they hold.
//!
//! ```no_run
//! use slabfit_binary::slabinfo::Slabinfo;
//! use slabfit_binary::{Assumptions, Reader};
//!
//! let catalog = Reader::new().read_all("/sys/kernel/btf/vmlinux")?;
//! let slabinfo = Slabinfo::read("/proc/slabinfo")?;
//! for each in slabinfo.join(&catalog, &[], Assumptions::default())?.matched() {
//!     println!("{:?} bytes from {}", each.saved_bytes(), each.cache().name());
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
    caches: Vec<Cache>,
    cpus: u32,
    /// Whether `/sys/kernel/slab` was read too, so that every merged cache is known.
    knows_aliases: bool,
}

impl Slabinfo {
    /// The caches, in the order of the file.
    pub fn caches(&self) -> &[Cache] {
        &self.caches
    }

    /// A number of CPUs that gives these caches their slabs: the least power of two that does.
    pub fn cpus(&self) -> u32 {
        self.cpus
    }

    /// Prices the caches for this many CPUs instead.
    pub fn set_cpus(&mut self, cpus: u32) {
        self.cpus = cpus;
    }

    /// Whether `/sys/kernel/slab` was read too. Without it, alignments and merging are inferred.
    pub fn knows_aliases(&self) -> bool {
        self.knows_aliases
    }
}

/// One row of the file.
#[derive(Clone, Debug)]
pub struct Cache {
    name: String,
    active_objects: u64,
    objects: u64,
    slot_bytes: u64,
    per_slab: u64,
    slab_bytes: u64,
    align: Option<u64>,
    aliases: Vec<String>,
}

impl Cache {
    /// The name of the first cache that was made with these objects.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The objects in use.
    pub fn active_objects(&self) -> u64 {
        self.active_objects
    }

    /// The room for one object, with its alignment and any free pointer.
    pub fn slot_bytes(&self) -> u64 {
        self.slot_bytes
    }

    /// The bytes in all its slabs.
    pub fn reserved_bytes(&self) -> u64 {
        self.objects.div_ceil(self.per_slab).saturating_mul(self.slab_bytes)
    }

    /// The other caches that the kernel has merged into this one, as `/sys/kernel/slab` has them.
    pub fn aliases(&self) -> &[String] {
        &self.aliases
    }

    /// Whether it is known to hold the objects of several caches.
    pub fn is_merged(&self) -> bool {
        !self.aliases.is_empty() || self.name.starts_with(':')
    }
}
