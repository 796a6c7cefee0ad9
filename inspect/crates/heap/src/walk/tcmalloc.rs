//! The tcmalloc of gperftools.
//!
//! A map leads from each page to its span. A span in use is one large object, or slots with a list
//! of the free ones. Freed objects also wait in each thread's cache and in the transfer caches
//! between those and the spans, where they look used.

use super::foreign::Signature;
use super::malloc::{BROKEN_FREE_LIST, Malloc, Slots, checks_out};
use super::page_map::{PageMap, size_classes};
use super::rounding::{Classes, Rounding};
use super::{Chunk, Structs, Walked, Walker};
use crate::Gap;
use crate::memory::{Image, Module, word_in};
use crate::walk::faults::CycleGuard;

const SIGNATURE: Signature = Signature {
    name: "tcmalloc",
    libraries: &["libtcmalloc"],
    symbols: &["tc_malloc", "TCMallocInternalMalloc"],
    marker: Some("TCMALLOC_"),
};

/// The default comes first.
const PAGE_SHIFTS: [u32; 4] = [13, 15, 16, 18];
/// Where a span is: in use, or free and not yet given back to the system.
const IN_USE: u64 = 0;
const FREE: u64 = 1;

pub(super) struct Tcmalloc;

impl Walker for Tcmalloc {
    fn signature(&self) -> Option<&Signature> {
        Some(&SIGNATURE)
    }

    fn walk(&self, image: &Image, _: &dyn Structs) -> Result<Option<Walked>, Gap> {
        Ok(SIGNATURE.homes(image).find_map(|module| walk(image, module)))
    }
}

fn walk(image: &Image, module: &Module) -> Option<Walked> {
    // Class 0 stands for a large object, so class 1 has the first size.
    let classes = size_classes(image, module, 4)?;
    let (map, shift) = PAGE_SHIFTS.into_iter().find_map(|shift| {
        let start_of = |span: u64| image.word(span)?.checked_mul(1 << shift);
        Some((PageMap::find(image, module, shift, start_of)?, shift))
    })?;
    let mut malloc = Malloc::default();
    if let Some(leaf) = map.missing_leaf(image) {
        malloc.faults.note("a part of the map of pages is missing", leaf);
    }
    let (mut sound, mut all, mut end) = (0, 0, 0);
    // The entries for a span's other pages can be stale.
    for (start, span) in map.pages(image) {
        if start >= end && image.word(span) == Some(start >> shift) {
            all += 1;
            match add_span(image, (start, span), shift, &classes, &mut malloc) {
                Some(bytes) => (sound, end) = (sound + 1, start + bytes),
                None => malloc.faults.note("a span's record is invalid", span),
            }
        }
    }
    malloc.footprint.records.extend(map.memory(image));
    let mut lists = in_transfer(image, module, classes.len() as u64, &mut malloc)?;
    lists.extend(in_threads(image, module, &classes));
    let mut cached = Vec::new();
    for mut link in lists {
        let mut guard = CycleGuard::default();
        while link != 0 {
            let Some(next) = image.word(link).filter(|_| !guard.has_looped(link)) else {
                malloc.faults.note(BROKEN_FREE_LIST, link);
                break;
            };
            cached.push(std::mem::replace(&mut link, next));
        }
    }
    malloc.remove_cached(cached);
    // At its start it makes an object with nothing but this vtable, and then drops the pointer.
    if let Some(vtable) = module.symbol("_ZTV15MallocExtension") {
        let is_its_own = |it: &mut Chunk| {
            it.capacity() == 8 && image.word(it.address()) == vtable.checked_add(16)
        };
        malloc
            .footprint
            .records
            .extend(malloc.chunks.extract_if(.., is_its_own).map(|it| it.range()));
    }
    let rounding = Rounding {
        classes: Classes::Listed(classes.into()),
        mapped_slack: (1 << shift) - 1,
        ..Rounding::to_multiple_of(8)
    };
    checks_out(sound, all).then(|| malloc.into_walked("tcmalloc", "tcmalloc", rounding))
}

/// Returns its size.
fn add_span(
    image: &Image,
    (start, span): (u64, u64),
    shift: u32,
    classes: &[u64],
    malloc: &mut Malloc,
) -> Option<u64> {
    let record = image.bytes(span, 48)?;
    let bytes = word_in(record, 8).filter(|pages| (1..1 << 32).contains(pages))? << shift;
    let fields = word_in(record, 40)?;
    let (handed_out, class, place) = (fields & 0xffff, fields >> 16 & 0xff, fields >> 24 & 3);
    match (place, class) {
        (IN_USE, 0) => {
            image.spans(&(start..start + bytes)).then_some(())?;
            malloc.chunks.push(Chunk::new(start, bytes, 0, 0).mapped());
        }
        (IN_USE, _) => {
            let size = *classes.get(class as usize - 1)?;
            let mut slots = Slots::new(image, start, size, bytes / size)?;
            let free = slots.free_by_list(image, word_in(record, 32)?)?;
            (free + handed_out == bytes / size).then_some(())?;
            malloc.add_slots(&slots);
        }
        (FREE, _) => malloc.free_bytes += bytes,
        _ => {}
    }
    malloc.total_bytes += if place <= FREE { bytes } else { 0 };
    malloc.blocks.push(start..start + bytes);
    malloc.footprint.records.push(span..span + record.len() as u64);
    Some(bytes)
}

/// The heads of the batches in the central lists: an array of records that hold their own indexes.
fn in_transfer(
    image: &Image,
    module: &Module,
    class_count: u64,
    malloc: &mut Malloc,
) -> Option<Vec<u64>> {
    const RECORD_SIZE: u64 = 1216;
    const BATCHES: u64 = 128;
    const MAX_BATCHES: u64 = 64;
    let record = |first: u64, class: u64| first + (class - 1) * RECORD_SIZE;
    let is_first = |&first: &u64| {
        (1..=class_count).all(|class| image.word(record(first, class) + 8) == Some(class))
    };
    let ones = module.data().flat_map(|data| image.words(&data)).filter(|&(_, word)| word == 1);
    let first = ones.map(|(address, _)| address.saturating_sub(8)).find(is_first)?;
    malloc.footprint.records.push(first..record(first, class_count + 1));
    let mut heads = Vec::new();
    for batches in (1..=class_count).map(|class| record(first, class) + BATCHES) {
        // Each is a head and a tail. The count of those in use follows them.
        let used = image.unsigned(batches + 16 * MAX_BATCHES, 4).filter(|&it| it <= MAX_BATCHES)?;
        heads.extend((0..used).filter_map(|index| image.word(batches + 16 * index)));
    }
    Some(heads)
}

/// The heads of the threads' lists. A cache starts with a list for each class, which has the
/// class's size in it. Static data leads to one cache, and links after its lists to the others.
fn in_threads(image: &Image, module: &Module, classes: &[u64]) -> Vec<u64> {
    const LIST_SIZE: u64 = 32;
    const SIZE_IN_LIST: u64 = 24;
    let is_cache = |&cache: &u64| {
        let size_of = |class: u64| image.unsigned(cache + class * LIST_SIZE + SIZE_IN_LIST, 4);
        (1..1 << 48).contains(&cache)
            && (1..).zip(classes).all(|(class, &size)| size_of(class) == Some(size))
    };
    let words = |range| image.words(&range).map(|(_, word)| word);
    let mut pending: Vec<u64> = module.data().flat_map(words).filter(is_cache).collect();
    let (mut seen, mut heads) = (foldhash::HashSet::default(), Vec::new());
    while let Some(cache) = pending.pop() {
        if seen.insert(cache) {
            let lists = (1..=classes.len() as u64).map(|class| cache + class * LIST_SIZE);
            heads.extend(lists.filter_map(|list| image.word(list)));
            // A build has room for 96 or 128 lists.
            pending.extend(words(cache + 96 * LIST_SIZE..cache + 132 * LIST_SIZE).filter(is_cache));
        }
    }
    heads
}
