//! Version 3 has a table of two levels, from each slice to the record of its page.
//!
//! A private variable points to the table. It is recognised by records that start in the very
//! slices that lead to them.

use std::collections::BTreeSet;

use super::{Layout, SLICE_SIZE};
use crate::memory::{ADDRESS_LIMIT, Image, Module, PAGE_SIZE};
use crate::walk::malloc::Malloc;

const SLICES_PER_LEAF: u64 = 1 << 13;
const LEAF_SPAN: u64 = SLICES_PER_LEAF * SLICE_SIZE;
/// Later releases have a header before the table.
const MAX_HEADER_SIZE: u64 = 256;
/// Free slices between two pages of small objects that are this close are in the same arena.
const MAX_GAP: u64 = 32 << 20;

struct Version {
    page: Layout,
    /// The first slot, from the record.
    start: fn(&Image, u64) -> Option<u64>,
}

const EARLY: Layout = Layout { capacity: 18, used: 16, lists: [8, 24, 32], slot_size: (40, 8) };

const LATE: Layout = Layout { capacity: 56, used: 40, lists: [16, 24, 64], slot_size: (32, 8) };

const VERSIONS: [Version; 4] = [
    // 3.0 to 3.3.
    Version { page: EARLY, start: |image, record| image.word(record + 48) },
    // 3.4.
    Version {
        page: EARLY,
        start: |image, record| Some(record + 8 * image.unsigned(record + 48, 4)?),
    },
    // 3.6.
    Version {
        page: LATE,
        start: |image, record| Some(record.wrapping_add(image.word(record + 48)?)),
    },
    // 3.7.
    Version { page: LATE, start: |image, record| image.word(record + 8) },
];

pub(super) fn walk(image: &Image, module: &Module) -> Option<Malloc> {
    let spans = image.touched().iter().flat_map(|it| it.start / LEAF_SPAN..=it.end / LEAF_SPAN);
    let spans: BTreeSet<u64> = spans.collect();
    let words = module.data().flat_map(|data| image.words(&data)).map(|(_, word)| word);
    let pointers = words.filter(|&word| word % PAGE_SIZE == 0 && image.word(word).is_some());
    let mut tables = pointers.flat_map(|start| (start..start + MAX_HEADER_SIZE).step_by(8));
    tables.find_map(|table| {
        let mut slices = Vec::new();
        for &span in &spans {
            let leaf = image.word(table + span * 8).filter(|&leaf| leaf != 0 && leaf % 64 == 0);
            let Some(leaf) = leaf.filter(|&leaf| image.word(leaf).is_some()) else { continue };
            let entries =
                (span * SLICES_PER_LEAF..).zip(image.words(&(leaf..leaf + 8 * SLICES_PER_LEAF)));
            slices
                .extend(entries.map(|(slice, (_, record))| (slice, record)).filter(|it| it.1 != 0));
        }
        VERSIONS.iter().find_map(|version| version.walk(image, &slices))
    })
}

impl Version {
    /// `slices` has the number of each slice that has a record, and that record.
    fn walk(&self, image: &Image, slices: &[(u64, u64)]) -> Option<Malloc> {
        let runs = || slices.chunk_by(|a, b| a.1 == b.1);
        let covers =
            |run: &[(u64, u64)], address: u64| run.iter().any(|it| it.0 == address / SLICE_SIZE);
        // Early releases keep a record in its page's first slice. When they free a page they leave its
        // last slices in the table, and all of one that they unmap.
        let has_records_in_pages = runs().any(|run| covers(run, run[0].1));
        // A page's other slices lead to its record too, and so can a stale entry before it.
        let page = |run: &[(u64, u64)]| {
            let record = run[0].1.min(ADDRESS_LIMIT);
            let start = (self.start)(image, record).filter(|&start| covers(run, start));
            let is_gone = self.page.slot_size(image, record).is_none_or(|size| size == 0);
            let is_stale =
                has_records_in_pages && start.is_none() && (is_gone || !covers(run, record));
            // No page starts at zero, so the check of its record then fails.
            (!is_stale).then(|| (record, start.unwrap_or(0)))
        };
        let pages: Vec<_> = runs().filter_map(page).collect();
        let mut malloc = self.page.walk(image, &pages)?;
        let is_shared = |record: u64| image.unsigned(record + self.page.capacity + 2, 2) > Some(1);
        let shared: Vec<u64> = pages.iter().filter(|it| is_shared(it.0)).map(|it| it.1).collect();
        let close = shared
            .windows(2)
            .filter(|pair| pair[0] != 0 && pair[1].wrapping_sub(pair[0]) < MAX_GAP);
        malloc.blocks.extend(close.map(|pair| pair[0]..pair[1]));
        // The records point to first slots, and so do stale ones among them.
        let windows = pages.iter().map(|&(record, _)| record & !(SLICE_SIZE - 1));
        malloc.blocks.extend(windows.map(|start| start..start + SLICE_SIZE));
        Some(malloc)
    }
}
