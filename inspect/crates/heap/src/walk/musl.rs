//! The malloc of musl 1.2.1 and later.
//!
//! A group of up to 32 slots has a record apart from it, with masks of the free ones. The records
//! fill pages that form one list, and each page starts with the same random word as the allocator's
//! own variables. There are no caches, and the bytes around an object give its exact request.

use foldhash::HashMap;
use slabfit_layout::Allocator;

use super::malloc::{Malloc, checks_out};
use super::rounding::{Classes, Rounding};
use super::{Chunk, Signature, Structs, Walked, Walker};
use crate::Gap;
use crate::memory::{Image, Module, PAGE_SIZE, word_in};

const SIGNATURE: Signature = Signature {
    name: "musl's malloc",
    libraries: &["ld-musl", "libc.musl"],
    symbols: &[],
    marker: None,
};

const UNIT: u64 = 16;
/// The bytes before each object, which the slot before it gives up.
const HEADER_SIZE: u64 = 4;
const RECORD_SIZE: u64 = 40;
/// Before its records a page has the random word, the next page, and how many records fit.
const FIRST_RECORD: u64 = 24;
/// What the top three bits of an object's header say, besides a slack of up to four bytes.
const HAS_LONG_SLACK: u64 = 5;
const IS_GROUP: u64 = 6;
const STARTS_LATER: u64 = 7;

pub(super) struct Musl;

impl Walker for Musl {
    fn signature(&self) -> Option<&Signature> {
        Some(&SIGNATURE)
    }

    fn walk(&self, image: &Image, _: &dyn Structs) -> Result<Option<Walked>, Gap> {
        // Debian names the library `libc.so`, and a static program has no sign of it at all.
        let modules = image.modules();
        let plain = modules.iter().filter(|it| modules.len() == 1 || it.file_name() == "libc.so");
        Ok(SIGNATURE.homes(image).chain(plain).find_map(|module| walk(image, module)))
    }
}

fn walk(image: &Image, module: &Module) -> Option<Walked> {
    let mut words = module.data().flat_map(|data| image.words(&data));
    let (secret, mut page) = words.find_map(|(context, secret)| {
        // Where the size of a page is not fixed, it comes first.
        let mut heads = [56, 64].into_iter().filter_map(|offset| image.word(context + offset));
        let is_first_page = |&page: &u64| {
            page % PAGE_SIZE == 0
                && image.word(page) == Some(secret)
                && image.unsigned(page + 16, 4) == Some((PAGE_SIZE - FIRST_RECORD) / RECORD_SIZE)
        };
        Some((secret, heads.find(is_first_page)?))
    })?;
    let (mut malloc, mut requests) = (Malloc::default(), HashMap::default());
    let (mut sound, mut all, mut seen) = (0, 0, foldhash::HashSet::default());
    let sizes = slot_sizes();
    while page != 0 {
        let bytes = image.bytes(page, PAGE_SIZE).filter(|it| word_in(it, 0) == Some(secret));
        let Some(bytes) = bytes.filter(|_| seen.insert(page)) else {
            malloc.faults.note("the list of records is broken", page);
            break;
        };
        malloc.footprint.records.push(page..page + PAGE_SIZE);
        let records = bytes[FIRST_RECORD as usize..].chunks_exact(RECORD_SIZE as usize);
        for (record, bytes) in (page + FIRST_RECORD..).step_by(RECORD_SIZE as usize).zip(records) {
            if word_in(bytes, 16) != Some(0) {
                all += 1;
                match add_group(image, record, &sizes, &mut malloc, &mut requests) {
                    Some(()) => sound += 1,
                    None => malloc.faults.note("a group's record is invalid", record),
                }
            }
        }
        page = word_in(bytes, 8)?;
    }
    let rounding =
        Rounding { classes: Classes::Recorded(requests.into()), ..Rounding::to_multiple_of(1) };
    (all == 0 || checks_out(sound, all)).then(|| malloc.into_walked("musl", "musl", rounding))
}

/// The size of each class's slots, from the model of this allocator.
fn slot_sizes() -> Vec<u64> {
    const CLASS_COUNT: usize = 48;
    let next = |&size: &u64| Allocator::named("musl")?.chunk_bytes(size - HEADER_SIZE + 1);
    std::iter::successors(Some(UNIT), next).take(CLASS_COUNT).collect()
}

fn add_group(
    image: &Image,
    record: u64,
    slot_sizes: &[u64],
    malloc: &mut Malloc,
    requests: &mut HashMap<u64, u64>,
) -> Option<()> {
    let (group, masks) = (image.word(record + 16)?, image.word(record + 24)?);
    let fields = image.word(record + 32)?;
    let (count, mapped_bytes) = ((fields & 31) + 1, (fields >> 12).checked_mul(PAGE_SIZE)?);
    let stride = match count {
        1 if mapped_bytes > 0 => mapped_bytes - UNIT,
        _ => *slot_sizes.get(fields as usize >> 6 & 63)?,
    };
    let bytes = mapped_bytes.max(UNIT + count * stride);
    (image.word(group)? == record && image.spans(&(group..group.checked_add(bytes)?)))
        .then_some(())?;
    malloc.total_bytes += bytes;
    malloc.blocks.push(group..group + bytes);
    malloc.footprint.units.push(group..group + bytes);
    for index in 0..count {
        let slot = group + UNIT + index * stride;
        if (masks | masks >> 32) >> index & 1 != 0 {
            malloc.free_bytes += stride;
            continue;
        }
        let kind_at = |object: u64| Some(image.unsigned(object - 3, 1)? >> 5);
        let object = match kind_at(slot)? {
            STARTS_LATER => slot + UNIT * image.unsigned(slot - 2, 2)?,
            _ => slot,
        };
        let end = slot + stride - HEADER_SIZE;
        let capacity = end.checked_sub(object)?;
        let slack = match kind_at(object)? {
            // That group has a record of its own, which counts its bytes.
            IS_GROUP => {
                malloc.total_bytes -= stride;
                continue;
            }
            HAS_LONG_SLACK => image.unsigned(end - 4, 4)?,
            slack => slack,
        };
        requests.insert(object, capacity.checked_sub(slack)?);
        malloc.chunks.push(Chunk::new(object, capacity, stride - capacity, 0));
    }
    Some(())
}
