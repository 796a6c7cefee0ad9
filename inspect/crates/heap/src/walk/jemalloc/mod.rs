//! jemalloc 5.2 and later.
//!
//! A map leads from each page to the record of its extent. An extent in use is one large object,
//! or a slab with a bitmap of its free slots. What the threads have cached looks used, so their
//! caches are read too. The size classes are a build's choice, and are read from its own table.

mod caches;

use super::foreign::Signature;
use super::malloc::{Malloc, Slots, checks_out};
use super::page_map::{PageMap, size_classes};
use super::rounding::{Classes, Rounding};
use super::{Chunk, Structs, Walked, Walker};
use crate::Gap;
use crate::memory::{Image, Module, word_in};

const SIGNATURE: Signature = Signature {
    name: "jemalloc",
    libraries: &["libjemalloc"],
    symbols: &["mallctl", "je_mallctl", "_rjem_malloc", "_rjem_mallocx"],
    marker: Some("<jemalloc>: "),
};

/// A build's page need not be the machine's.
const PAGE_SHIFTS: [u32; 3] = [12, 14, 16];
/// An entry of the map has flags below these bits, and the class above them.
const RECORD_BITS: u64 = (1 << 48) - 64;
const BITMAP_OFFSET: u64 = 64;
/// Records are cut from blocks that are made of whole huge pages.
const METADATA_UNIT: u64 = 2 << 20;
const IS_SLAB: u64 = 1 << 12;
const IN_USE: u64 = 0;
/// Only the address space is kept.
const RETAINED: u64 = 3;

pub(super) struct Jemalloc;

/// Where a record's flags have the state. The class and the count of free slots follow.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Version {
    state_shift: u32,
    state_bits: u32,
}

const V5_2: Version = Version { state_shift: 16, state_bits: 2 };
const V5_3: Version = Version { state_shift: 17, state_bits: 3 };

struct Extent {
    record: u64,
    flags: u64,
    /// A large object starts at a random place in the first page.
    address: u64,
    start: u64,
    size: u64,
    /// The index of its class, as the map has it.
    class: usize,
}

struct Build {
    version: Version,
    page: u64,
    classes: Vec<u64>,
}

impl Walker for Jemalloc {
    fn signature(&self) -> Option<&Signature> {
        Some(&SIGNATURE)
    }

    fn walk(&self, image: &Image, _: &dyn Structs) -> Result<Option<Walked>, Gap> {
        Ok(SIGNATURE.homes(image).find_map(|module| walk(image, module)))
    }
}

fn walk(image: &Image, module: &Module) -> Option<Walked> {
    let classes = size_classes(image, module, 8)?;
    let start_of = |entry: u64| image.word((entry & RECORD_BITS) + 8);
    let (map, page) = PAGE_SHIFTS
        .into_iter()
        .find_map(|shift| Some((PageMap::find(image, module, shift, start_of)?, 1 << shift)))?;
    let read = |(start, entry)| Extent::read(image, start, entry, page);
    let extents: Vec<_> = map.pages(image).filter_map(read).collect();

    let mut build = Build { version: V5_3, page, classes };
    let slabs = || extents.iter().filter(|extent| extent.flags & IS_SLAB != 0).take(1000);
    build.version = [V5_3, V5_2].into_iter().find(|&version| {
        let used: Vec<_> = slabs().filter(|slab| build.is_in_use(version, slab)).collect();
        let sound = used.iter().filter(|slab| build.slots(image, version, slab).is_some());
        checks_out(sound.count(), used.len())
    })?;

    let mut malloc = Malloc::default();
    if let Some(leaf) = map.missing_leaf(image) {
        malloc.faults.note("a part of the map of pages is missing", leaf);
    }
    let is_paged = build.add_extents(image, &extents, &mut malloc);
    caches::remove(image, &build, &mut malloc);
    malloc.footprint.records.extend(map.memory(image));

    let mut classes = build.classes;
    if is_paged {
        classes.retain(|&size| size <= 4 * page);
    }
    let rounding = Rounding {
        classes: Classes::Listed(classes.into()),
        slack: page - 1,
        ..Rounding::to_multiple_of(8)
    };
    let is_newer = is_paged || module.address_of_text("disable_large_size_classes").is_some();
    Some(malloc.into_walked(
        "jemalloc",
        if is_newer { "jemalloc-5.3.1" } else { "jemalloc" },
        rounding,
    ))
}

impl Extent {
    /// `None` unless the entry's record starts at this page. The extent's other pages repeat it.
    fn read(image: &Image, start: u64, entry: u64, page: u64) -> Option<Self> {
        let record = entry & RECORD_BITS;
        let bytes = image.bytes(record, 24)?;
        let (flags, address) = (word_in(bytes, 0)?, word_in(bytes, 8)?);
        let size = word_in(bytes, 16)? & !(page - 1);
        let class = (entry >> 48) as usize;
        (address & !(page - 1) == start && (1..1 << 48).contains(&size)).then_some(Self {
            record,
            flags,
            address,
            start,
            size,
            class,
        })
    }
}

impl Version {
    fn state(self, extent: &Extent) -> u64 {
        extent.flags >> self.state_shift & ((1 << self.state_bits) - 1)
    }
}

impl Build {
    /// An extent that waits in a cache of extents keeps its state, but the map gives it no class.
    fn is_in_use(&self, version: Version, extent: &Extent) -> bool {
        version.state(extent) == IN_USE && extent.class != self.classes.len()
    }

    /// `None` if the slab's flags disagree with the map or with its bitmap.
    fn slots(&self, image: &Image, version: Version, slab: &Extent) -> Option<Slots> {
        let fields = slab.flags >> (version.state_shift + version.state_bits);
        let (class, free_count) = (fields as u8, fields >> 8 & (self.page / 4 - 1));
        let size = *self.classes.get(slab.class).filter(|_| slab.class == usize::from(class))?;
        let mut slots = Slots::new(image, slab.start, size, slab.size / size)?;
        slots.free_by_bitmap(image, slab.record + BITMAP_OFFSET)?;
        (slots.free_count() == free_count).then_some(slots)
    }

    /// Returns whether a large object is of no class, as from version 5.3.1 on.
    fn add_extents(&self, image: &Image, extents: &[Extent], malloc: &mut Malloc) -> bool {
        let class_of = |extent: &Extent| self.classes.get(extent.class).copied();
        let is_large =
            |extent: &&Extent| extent.flags & IS_SLAB == 0 && self.is_in_use(self.version, extent);
        // Unless it is built not to, it adds a page for the random start. Where no extent shows that,
        // a page too many does less harm than one too few.
        let is_padded =
            |large: &Extent| large.address != large.start || class_of(large) < Some(large.size);
        let padding = if extents.iter().filter(is_large).any(is_padded) { self.page } else { 0 };

        let (mut is_paged, mut metadata) = (false, foldhash::HashSet::default());
        for extent in extents {
            metadata.insert(extent.record & !(METADATA_UNIT - 1));
            malloc.blocks.push(extent.start..extent.start + extent.size);
            match self.version.state(extent) {
                RETAINED => continue,
                _ if !self.is_in_use(self.version, extent) => malloc.free_bytes += extent.size,
                _ if extent.flags & IS_SLAB != 0 => match self.slots(image, self.version, extent) {
                    Some(slots) => malloc.add_slots(&slots),
                    None => malloc.faults.note("a slab's record is invalid", extent.record),
                },
                _ => {
                    let room = extent.size - padding;
                    let is_there = image.spans(&(extent.address..extent.address + room));
                    match class_of(extent).filter(|_| is_there && room > 0) {
                        Some(class) => {
                            is_paged |= room < class;
                            malloc.chunks.push(Chunk::new(extent.address, room.min(class), 0, 0));
                        }
                        None => malloc.faults.note("an extent's record is invalid", extent.record),
                    }
                }
            }
            malloc.total_bytes += extent.size;
        }
        malloc.footprint.records.extend(metadata.iter().map(|&start| start..start + METADATA_UNIT));
        malloc.blocks.extend_from_slice(&malloc.footprint.records);
        is_paged
    }
}
