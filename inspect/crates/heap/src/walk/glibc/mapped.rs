//! Finds the chunks that have a mapping of their own, by the header at the start of a page.

use std::cmp::Reverse;
use std::ops::Range;
use std::slice;

use super::arena::Arenas;
use super::{ALIGNMENT, FLAGS, IS_MAPPED, Malloc, PAYLOAD_OFFSET};
use crate::memory::{Image, Module, PAGE_SIZE, ranges};
use crate::walk::Chunk;

/// From glibc 2.43 on, a header's first word has this flag for a mapping of huge pages.
const HAS_HUGE_PAGES: u64 = 1;
/// The most mappings that malloc makes, unless it has been tuned.
const DEFAULT_LIMIT: u64 = 1 << 16;

/// malloc's own count of its mappings.
#[derive(Clone, Copy, Default)]
struct Recorded {
    bytes: u64,
    count: u64,
}

struct Mapping {
    range: Range<u64>,
    chunk: Chunk,
}

impl Mapping {
    fn size(&self) -> u64 {
        self.range.end - self.range.start
    }
}

pub(super) fn add_chunks(image: &Image, copies: &[Arenas], malloc: &mut Malloc) {
    let add = |sum: Recorded, copy: &Arenas| {
        let Recorded { bytes, count } = recorded(image, copy)?;
        Some(Recorded { bytes: sum.bytes.saturating_add(bytes), count: sum.count + count })
    };
    let recorded = copies.iter().try_fold(Recorded::default(), add);
    let mut taken = malloc.blocks.clone();
    taken.extend(image.modules().iter().flat_map(Module::data));
    let places = image.touched_outside(&taken);
    let whole = || {
        let is_whole = |it: &Mapping| image.bytes(it.range.start, it.size()).is_some();
        search(image, &places, |start| mapping_at(image, start, false).filter(is_whole))
    };
    // Some of a chunk's pages can be guards, or have been kept out of the core.
    let is_believed = |it: &Mapping| match recorded {
        Some(_) => image.spans(&it.range),
        None => image.word(it.range.end - 8).is_some(),
    };
    let thorough =
        || search(image, &places, |start| mapping_at(image, start, true).filter(is_believed));
    let found = match recorded {
        Some(recorded) => those_recorded(whole(), recorded, false)
            .or_else(|| those_recorded(thorough(), recorded, may_overcount(&copies[0]))),
        None => Some(thorough()),
    };
    if found.is_none() {
        let fault = "the mapped chunks do not add up to malloc's own count";
        malloc.faults.note(fault, copies[0].all[0].address);
    }
    for mapping in found.unwrap_or_else(whole) {
        malloc.total_bytes += mapping.size();
        malloc.chunks.push(mapping.chunk);
        malloc.blocks.push(mapping.range);
    }
}

/// The fastbins went in glibc 2.43, whose `mremap` adds a header too much to the bytes each time.
fn may_overcount(copy: &Arenas) -> bool {
    copy.all[0].fastbins.is_empty()
}

/// The program's own data can read as a header, and then mostly as that of a small chunk. So the
/// largest are taken, if they add up.
fn those_recorded(
    mut found: Vec<Mapping>,
    recorded: Recorded,
    may_overcount: bool,
) -> Option<Vec<Mapping>> {
    found.sort_by_key(|mapping| Reverse(mapping.size()));
    let count = usize::try_from(recorded.count).ok().filter(|&count| count <= found.len())?;
    let others = found.split_off(count);
    let is_tied = found.last().zip(others.first()).is_some_and(|(a, b)| a.size() == b.size());
    let surplus = recorded.bytes.checked_sub(found.iter().map(Mapping::size).sum())?;
    // If some were left out, only a close total shows that the right ones were kept.
    let is_excused = may_overcount && (count == 0 || others.is_empty() || surplus < PAGE_SIZE);
    (!is_tied && (surplus == 0 || is_excused)).then_some(found)
}

/// `read` is asked about each page that no earlier mapping covers.
fn search(
    image: &Image,
    places: &[Range<u64>],
    read: impl Fn(u64) -> Option<Mapping>,
) -> Vec<Mapping> {
    let (mut found, mut address, page) = (Vec::new(), 0, image.page_size());
    for range in places {
        address = address.max(range.start.next_multiple_of(page));
        while address < range.end {
            let mapping = read(address);
            address = mapping.as_ref().map_or(address + page, |it| it.range.end);
            found.extend(mapping);
        }
    }
    found
}

/// If an aligned chunk `may_have_moved`, its header is looked for at the end of every page.
fn mapping_at(image: &Image, start: u64, may_have_moved: bool) -> Option<Mapping> {
    let (flags, page) =
        (image.word(start).filter(|it| it & !HAS_HUGE_PAGES == 0)?, image.page_size());
    // The size of the mapping, by a header that says how far it is from the start.
    let size_by_header = |lead: u64| {
        image.word(start + lead).filter(|&word| word == lead | flags)?;
        let size_word = image.word(start + lead + 8).filter(|word| word & FLAGS == IS_MAPPED)?;
        let stated = (size_word & !FLAGS).checked_add(lead).filter(|&it| it > lead)?;
        // From glibc 2.43 on, the size leaves out a header's worth at the end.
        let size = stated.checked_next_multiple_of(page).filter(|&it| it <= Chunk::MAX_CAPACITY)?;
        [0, PAYLOAD_OFFSET].contains(&(size - stated)).then_some(size)
    };
    let first_size = size_by_header(0)?;
    // For an aligned request a second header follows, and `realloc` keeps only that one up to date.
    let alignments = (5..first_size.ilog2()).map(|power| 1 << power);
    let leads = alignments.flat_map(|alignment: u64| {
        let lead = (start + PAYLOAD_OFFSET).next_multiple_of(alignment) - PAYLOAD_OFFSET - start;
        [lead, lead + alignment]
    });
    let inside = start..start + if may_have_moved { first_size } else { 0 };
    let pages =
        ranges::within(image.touched(), inside).flat_map(|it| it.step_by(PAGE_SIZE as usize));
    let moved = pages.map(|address| address + PAGE_SIZE - PAYLOAD_OFFSET - start);
    let mut leads = leads.chain(moved).filter(|lead| (1..first_size).contains(lead));
    let (lead, size) =
        leads.find_map(|it| Some((it, size_by_header(it)?))).unwrap_or((0, first_size));
    let offset = lead + PAYLOAD_OFFSET;
    let chunk = Chunk::new(start + offset, size.checked_sub(offset)?, PAYLOAD_OFFSET, 0).mapped();
    Some(Mapping { range: start..start + size, chunk })
}

/// malloc's parameters end with four integers: the number of mappings, its limit, its peak and a
/// flag. Then come the mapped bytes, their peak, and where the main heap starts.
fn recorded(image: &Image, copy: &Arenas) -> Option<Recorded> {
    let main = &copy.all[0];
    let base = main.heaps.first().map(|heap| heap.end.wrapping_sub(main.system_bytes));
    // A bin has the same address in it, if the heap's first chunk is free.
    let bins = main.address..main.address + main.size;
    let found =
        image.pick_words(slice::from_ref(&copy.variables), |address, [bytes, peak, start]| {
            let is_place = base.is_none_or(|base| base == start) && !bins.contains(&address);
            (is_place && bytes <= peak && peak % ALIGNMENT == 0).then_some(())?;
            // From glibc 2.35 on, padding follows the integers.
            [20, 16].into_iter().find_map(|distance| {
                let integer = |at: u64| image.unsigned(address.checked_sub(distance)? + at, 4);
                let [count, limit, most, flag] =
                    [integer(0)?, integer(4)?, integer(8)?, integer(12)?];
                let agrees = count <= most
                    && ((count == 0) == (bytes == 0) || count == 0 && may_overcount(copy))
                    && (most == 0) == (peak == 0);
                (agrees && flag <= 1 && (base.is_some() || limit == DEFAULT_LIMIT))
                    .then_some((peak, Recorded { bytes, count }))
            })
        });
    // Unrelated variables pass only where they are zeros, so the highest peak is malloc's.
    found.into_iter().max_by_key(|&(peak, _)| peak).map(|(_, recorded)| recorded)
}
