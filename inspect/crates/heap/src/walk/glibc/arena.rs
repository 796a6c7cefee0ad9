//! Finds malloc's arenas, with or without libc's debug info.
//!
//! The main arena is a private variable, but it is easy to recognise: its last bin is never used,
//! an empty bin points to itself, and the arenas form a ring that leads back to it.

use std::ops::Range;

use foldhash::HashSet;

use super::{ALIGNMENT, FLAGS};
use crate::memory::{ADDRESS_LIMIT, Image, Module, word_in};
use crate::walk::Structs;
use crate::walk::faults::Faults;

/// The heaps of other arenas are aligned to their largest size: 64 MiB, or four huge pages. The
/// smallest is tried first, since a larger one can lead to another heap of the same arena.
const HEAP_ALIGNMENTS: [u64; 5] = [8 << 20, 64 << 20, 128 << 20, 2 << 30, 4 << 30];
/// In the arena's flags: `brk` has failed, and the main arena has gone on with `mmap`.
const NOT_CONTIGUOUS: u64 = 2;
/// Three of malloc's messages, which show that a module has the code for these checks.
const LIST_CHECK: &str = "corrupted double-linked list";
const KEY_CHECK: &str = "double free detected in tcache";
const MASK_CHECK: &str = "unaligned tcache chunk detected";

/// Those of one copy of malloc.
pub(super) struct Arenas {
    /// The main arena first.
    pub(super) all: Vec<Arena>,
    /// The variables of the module that has malloc.
    pub(super) variables: Range<u64>,
    /// Whether that module is known to mark the chunks in its tcaches, as from glibc 2.29 on.
    pub(super) has_keys: bool,
    /// Whether it is known to mask their links too, as from 2.32 on.
    pub(super) has_masks: bool,
}

pub(super) struct Arena {
    pub(super) address: u64,
    /// The size of its struct.
    pub(super) size: u64,
    pub(super) fastbins: Range<u64>,
    /// The free chunk at its end.
    pub(super) top: u64,
    /// All that it has from the system.
    pub(super) system_bytes: u64,
    pub(super) is_main: bool,
    pub(super) is_contiguous: bool,
    /// Each begins with a chunk. Empty if the main arena is not contiguous.
    pub(super) heaps: Vec<Range<u64>>,
}

/// Offsets in `struct malloc_state`.
#[derive(Clone)]
struct Layout {
    fastbins: Range<u64>,
    top: u64,
    last_bin: u64,
    next: u64,
    system_bytes: u64,
    size: u64,
}

impl Layout {
    fn from_debug_info(structs: &dyn Structs) -> Option<Self> {
        const NAME: &str = "malloc_state";
        let size = structs.size_of(NAME).filter(|&size| size < 1 << 16)?;
        let member = |name| {
            let (offset, member_size) = structs.member(NAME, name)?;
            Some(offset..offset.checked_add(member_size).filter(|&end| end <= size)?)
        };
        Some(Self {
            fastbins: member("fastbinsY").unwrap_or(0..0),
            top: member("top")?.start,
            last_bin: member("bins")?.end.checked_sub(16)?,
            next: member("next")?.start,
            system_bytes: member("system_mem")?.start,
            size,
        })
    }

    /// Since glibc 2.23, releases differ only in what comes before `top`.
    fn with_fastbins(fastbins: Range<u64>) -> Self {
        let top = fastbins.end;
        let last_bin = top + 16 + 126 * 16;
        let next = last_bin + 16 + 16;
        Self { fastbins, top, last_bin, next, system_bytes: next + 24, size: next + 40 }
    }

    /// Before 2.23 there was no count of threads, so the arena's size and its peak came a word sooner.
    fn as_used_by(&self, image: &Image, main: u64) -> Self {
        let [size, peak] = [16, 24].map(|offset| image.word(main + self.next + offset));
        if self.fastbins == (8..88) && size >= Some(1 << 16) && size <= peak {
            return Self { system_bytes: self.next + 16, size: self.next + 32, ..self.clone() };
        }
        self.clone()
    }
}

/// `dlmopen`, or `dlopen` in a static program, loads another copy of malloc.
pub(super) fn find_all(
    image: &Image,
    structs: Option<&dyn Structs>,
    faults: &mut Faults,
) -> Vec<Arenas> {
    let inferred = [16..96, 8..88, 8..8].map(Layout::with_fastbins);
    let layouts: Vec<_> =
        structs.and_then(Layout::from_debug_info).into_iter().chain(inferred).collect();
    let is_libc = |module: &&Module| {
        ["libc.so", "libc-"].iter().any(|name| module.file_name().starts_with(name))
    };
    let mut of_module = |module: &Module| {
        module.data().find_map(|variables| {
            let (main, layout) = find_main(image, &variables, &layouts)?;
            let all = read_ring(image, main, &layout.as_used_by(image, main), faults);
            let [has_keys, has_masks] =
                [KEY_CHECK, MASK_CHECK].map(|text| module.address_of_text(text).is_some());
            Some(Arenas { all, variables, has_keys, has_masks })
        })
    };
    let mut copies: Vec<_> =
        image.modules()[1..].iter().filter(is_libc).filter_map(&mut of_module).collect();
    // A static program has malloc in itself.
    let program = &image.modules()[0];
    if copies.is_empty() || program.address_of_text(LIST_CHECK).is_some() {
        copies.extend(of_module(program));
    }
    copies
}

fn find_main<'a>(
    image: &Image,
    variables: &Range<u64>,
    layouts: &'a [Layout],
) -> Option<(u64, &'a Layout)> {
    // A bin is addressed as if it were a chunk, 16 bytes before its two links.
    let is_empty_bin = |&(address, word): &(u64, u64)| {
        word.wrapping_add(16) == address && image.word(address + 8) == Some(word)
    };
    let mut with_broken_ring = None;
    for (bin, _) in image.words(variables).filter(is_empty_bin) {
        for layout in layouts {
            let main = bin.saturating_sub(layout.last_bin);
            let Some(next) = image.word(main + layout.next) else { continue };
            if next != main && heap_alignment(image, next, next).is_none() {
                continue;
            }
            if ring(image, main, layout).1 {
                return Some((main, layout));
            }
            with_broken_ring.get_or_insert((main, layout));
        }
    }
    with_broken_ring
}

/// The arenas' addresses, and whether the last leads back to the first.
fn ring(image: &Image, main: u64, layout: &Layout) -> (Vec<u64>, bool) {
    let (mut arenas, mut seen) = (vec![main], HashSet::default());
    let mut current = main;
    loop {
        match image.word(current + layout.next) {
            Some(next) if next == main => return (arenas, true),
            Some(next) if heap_alignment(image, next, next).is_some() && seen.insert(next) => {
                arenas.push(next);
                current = next;
            }
            _ => return (arenas, false),
        }
    }
}

/// Each heap begins with a pointer to its arena.
fn heap_alignment(image: &Image, arena: u64, address: u64) -> Option<u64> {
    let is_its_heap = |alignment: &u64| image.word(address & !(alignment - 1)) == Some(arena);
    HEAP_ALIGNMENTS.into_iter().find(is_its_heap)
}

fn read_ring(image: &Image, main: u64, layout: &Layout, faults: &mut Faults) -> Vec<Arena> {
    let (addresses, is_closed) = ring(image, main, layout);
    if !is_closed {
        faults.note("the list of arenas is broken", main);
    }
    let read = |address: u64| {
        let field = |offset: u64| image.word(address + offset).unwrap_or(0);
        let (lock, flags) = (field(0) as u32, field(0) >> 32);
        if lock != 0 {
            faults.note("an arena is locked", address);
        }
        let is_main = address == main;
        let mut arena = Arena {
            address,
            size: layout.size,
            fastbins: address + layout.fastbins.start..address + layout.fastbins.end,
            top: field(layout.top).min(ADDRESS_LIMIT),
            system_bytes: field(layout.system_bytes).min(ADDRESS_LIMIT),
            is_main,
            is_contiguous: !is_main || flags & NOT_CONTIGUOUS == 0,
            heaps: Vec::new(),
        };
        let is_whole = if is_main {
            add_main_heap(image, &mut arena)
        } else {
            add_heaps(image, &mut arena, layout)
        };
        if is_whole.is_none() {
            faults.note("an arena's memory cannot be found", address);
        }
        arena
    };
    addresses.into_iter().map(read).collect()
}

fn add_main_heap(image: &Image, arena: &mut Arena) -> Option<()> {
    if arena.system_bytes == 0 || !arena.is_contiguous {
        return Some(());
    }
    let by_top = || {
        let end = arena.top.checked_add(image.word(arena.top + 8)? & !FLAGS)?;
        let start = end.checked_sub(arena.system_bytes).filter(|&start| start <= arena.top)?;
        image.word(start).map(|_| start.next_multiple_of(ALIGNMENT)..end)
    };
    if let Some(heap) = by_top() {
        arena.heaps.push(heap);
        return Some(());
    }
    // The top chunk is damaged or was cut off, but the chunks before it can still be found.
    arena.is_contiguous = false;
    None
}

/// From the newest heap back to the first, which has the arena in it.
fn add_heaps(image: &Image, arena: &mut Arena, layout: &Layout) -> Option<()> {
    let alignment = heap_alignment(image, arena.address, arena.top)?;
    let first = arena.address & !(alignment - 1);
    let header_size = arena.address - first;
    let mut heap = arena.top & !(alignment - 1);
    let mut seen = HashSet::default();
    while seen.insert(heap) {
        let header = image.bytes(heap, 24)?;
        let (owner, previous, size) =
            (word_in(header, 0)?, word_in(header, 8)?, word_in(header, 16)?);
        if owner != arena.address || size > HEAP_ALIGNMENTS[HEAP_ALIGNMENTS.len() - 1] {
            return None;
        }
        let start = heap + header_size + if heap == first { layout.size } else { 0 };
        arena.heaps.push(start.next_multiple_of(ALIGNMENT)..heap + size);
        arena.system_bytes = arena.system_bytes.max(size);
        if heap == first {
            arena.heaps.sort_by_key(|heap| heap.start);
            return Some(());
        }
        heap = previous;
    }
    None
}
