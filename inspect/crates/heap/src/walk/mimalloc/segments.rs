//! Version 2 keeps its pages in segments, which are aligned and start with a record for each slice.
//!
//! The pages of threads that have ended belong to no heap, so every aligned address is probed.

use foldhash::HashSet;

use super::{Layout, SLICE_SIZE};
use crate::memory::{Image, Module};
use crate::walk::faults::CycleGuard;
use crate::walk::malloc::{BROKEN_FREE_LIST, Malloc};

const SEGMENT_SIZE: u64 = 32 << 20;
const MAX_SLICES: u64 = SEGMENT_SIZE / SLICE_SIZE;
/// Where in a segment the records can start.
const HEADER: std::ops::Range<u64> = 128..512;

struct Version {
    page: Layout,
    record_size: u64,
    /// The offset in a record of its heap, and that in the heap of a fourth list of free slots.
    heap: u64,
    delayed: u64,
    /// The first slot, from the record, the page's address and the size of a slot.
    start: fn(&Image, u64, u64, u64) -> Option<u64>,
}

const SHORT_RECORD: Layout =
    Layout { capacity: 10, used: 24, lists: [16, 32, 40], slot_size: (28, 4) };

const VERSIONS: [Version; 3] = [
    // From 2.1.4 on.
    Version {
        page: Layout { capacity: 10, used: 32, lists: [16, 24, 56], slot_size: (40, 8) },
        record_size: 96,
        heap: 64,
        delayed: 8,
        start: |image, record, _, _| image.word(record + 48),
    },
    // 2.1.2.
    Version {
        page: SHORT_RECORD,
        record_size: 80,
        heap: 48,
        delayed: 2840,
        start: |_, _, page, size| match size {
            ..=64 => Some(page + 3 * size),
            65..=512 => Some(page + size),
            _ => Some(page),
        },
    },
    // 2.0.9.
    Version {
        page: SHORT_RECORD,
        record_size: 80,
        heap: 48,
        delayed: 2840,
        start: |_, _, page, size| Some(page + if size <= 1024 { 384 } else { 0 }),
    },
];

pub(super) fn walk(image: &Image, module: &Module) -> Option<Malloc> {
    let starts = with_cookies(image, module);
    // Layouts that are much alike can both pass. The right one has no faults, and its slots fill their pages.
    let walks = VERSIONS.iter().filter_map(|version| version.walk(image, &starts));
    walks.min_by_key(|(malloc, misfits)| (malloc.faults.count(), *misfits)).map(|it| it.0)
}

/// Each segment's header has a cookie: its own address, mixed with a random word of the module's.
fn with_cookies(image: &Image, module: &Module) -> Vec<u64> {
    let secrets = |segment: u64| {
        let words = image.words(&(segment + HEADER.start..segment + HEADER.end));
        words.map(move |(_, word)| word ^ segment).filter(|&word| image.looks_random(word))
    };
    let possible: HashSet<u64> = image.aligned(SEGMENT_SIZE).flat_map(secrets).collect();
    let variables: Vec<_> = module.data().collect();
    let known = image.pick_words(&variables, |_, [word, ..]| possible.get(&word).copied());
    image
        .aligned(SEGMENT_SIZE)
        .filter(|&it| secrets(it).any(|word| known.contains(&word)))
        .collect()
}

impl Version {
    /// With the number of pages whose slots do not [fill](Self::fills_page) them.
    fn walk(&self, image: &Image, starts: &[u64]) -> Option<(Malloc, usize)> {
        let (mut pages, mut segments, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for &segment in starts {
            // The members before the records vary, and two of their counts can pass for a table.
            let tables =
                HEADER.step_by(8).filter_map(|at| self.pages(image, segment, segment + at));
            match tables.max_by_key(|(pages, _)| pages.len()) {
                Some((mut found, end)) => {
                    pages.append(&mut found);
                    segments.push(segment..end);
                }
                None => others.push(segment),
            }
        }
        let mut malloc = self.page.walk(image, &pages)?;
        for segment in others {
            malloc.faults.note("a segment's records are invalid", segment);
        }
        malloc.footprint.records.extend(segments.iter().map(|it| it.start..it.start + SLICE_SIZE));
        malloc.blocks = segments;

        let heap_of = |&(record, _): &(u64, u64)| image.word(record + self.heap);
        let heaps: std::collections::BTreeSet<u64> = pages.iter().filter_map(heap_of).collect();
        let mut delayed = Vec::new();
        for heap in heaps.into_iter().filter(|&heap| heap != 0) {
            let (mut link, mut guard) =
                (image.word(heap.wrapping_add(self.delayed)), CycleGuard::default());
            while let Some(slot) = link.filter(|&slot| slot != 0 && !guard.has_looped(slot)) {
                delayed.push(slot);
                link = image.word(slot);
            }
            if link != Some(0) {
                malloc.faults.note(BROKEN_FREE_LIST, heap);
            }
        }
        malloc.remove_cached(delayed);
        Some((
            malloc,
            pages.iter().filter(|&&page| self.fills_page(image, page) == Some(false)).count(),
        ))
    }

    /// Whether a page of small slots has room for just as many as its record says.
    fn fills_page(&self, image: &Image, (record, start): (u64, u64)) -> Option<bool> {
        let size = self.page.slot_size(image, record).filter(|size| (1..=1024).contains(size))?;
        let reserved = image.unsigned(record + self.page.capacity + 2, 2)?;
        Some(reserved == (SLICE_SIZE - start % SLICE_SIZE) / size)
    }

    /// The pages in use and the segment's end, if records at `table` cover the segment.
    fn pages(&self, image: &Image, segment: u64, table: u64) -> Option<(Vec<(u64, u64)>, u64)> {
        let entries = image.word(table - 16).filter(|count| (2..=MAX_SLICES).contains(count))?;
        let (mut index, mut pages) = (0, Vec::new());
        while index < entries {
            // A page's first record has its count of slices, and no distance back to the first.
            let record = table + index * self.record_size;
            let slices = image.word(record).filter(|slices| (1..1 << 32).contains(slices))?;
            match (index, self.page.slot_size(image, record)?) {
                // The header's own slices look used.
                (0, 0) => return None,
                (0, _) | (_, 0 | 1) => {}
                (_, size) => {
                    let page = segment + index * SLICE_SIZE;
                    pages.push((record, (self.start)(image, record, page, size)?));
                }
            }
            index += slices;
        }
        // Only a segment for one huge object is longer than its table.
        (index == entries || entries == MAX_SLICES && pages.len() == 1)
            .then_some((pages, segment + index * SLICE_SIZE))
    }
}
