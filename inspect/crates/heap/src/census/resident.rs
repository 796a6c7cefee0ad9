//! Divides a process's resident memory, page by page, between what it is used for.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::ops::Range;

use serde::Serialize;

use super::objects::main_type;
use crate::memory::pages::{self, Page};
use crate::memory::{PAGE_SIZE, ranges};
use crate::typing::Typing;
use crate::walk::Chunk;

const UNTYPED: &str = "(untyped)";
const NO_CHUNK: &str = "(empty blocks)";

/// The private memory that a process has resident, which `/proc/PID/status` calls `RssAnon`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Resident {
    /// The parts add up to it. Among several processes, a page that they share counts once.
    pub total_bytes: u64,
    /// A core does not say which pages were resident, so those that are not all zeros are counted.
    pub estimated: bool,
    /// One of each kind, in the order of [`ResidentKind`].
    pub parts: Vec<ResidentPart>,
    /// The free bytes in whole pages that no live chunk keeps from going back to the system.
    pub returnable_bytes: u64,
    /// The rest of the free bytes, by the type of the chunks that share their pages or slabs.
    pub pinned: Vec<Pinned>,
    /// Private memory that is in swap, and so not in the total. Only a running process says.
    pub swapped_bytes: Option<u64>,
    /// The resident pages of mapped files, such as code, which are not in the total.
    pub file_bytes: Option<u64>,
    /// The shared memory that the process has touched, which is not in the total.
    pub shared_resident_bytes: Option<u64>,
    /// The writable shared mappings, the largest first.
    pub shared: Vec<SharedMemory>,
}

/// What resident memory is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ResidentKind {
    /// Live chunks, with their headers.
    Live,
    /// What the allocators could hand out.
    Free,
    /// The allocators' records, and the headers of their blocks.
    Overhead,
    /// The stacks of threads.
    Stacks,
    /// The variables of the executable and its libraries.
    Data,
    /// What the program has mapped for itself, with any heap that could not be read.
    Mappings,
}

/// The resident bytes of one kind.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it all")]
pub struct ResidentPart {
    pub kind: ResidentKind,
    pub bytes: u64,
}

/// Free memory that cannot go back to the system while the chunks of one type are there.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Pinned {
    /// Or `(untyped)`, or `(empty blocks)` for those that an allocator keeps with no chunk in them.
    #[serde(rename = "type")]
    pub type_name: String,
    /// A page's free bytes are divided evenly between its chunks.
    pub bytes: u64,
}

/// The shared mappings of one name.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SharedMemory {
    /// Its file, or `(anonymous)`.
    pub name: String,
    /// Its size, whether resident or not.
    pub bytes: u64,
}

/// Bytes by [`ResidentKind`], and how many of the free ones could go back.
#[derive(Clone, Copy, Default)]
pub(super) struct Split {
    by_kind: [u64; 6],
    returnable: u64,
}

impl Resident {
    /// The bytes of one kind.
    pub fn bytes_of(&self, kind: ResidentKind) -> u64 {
        self.parts.iter().filter(|part| part.kind == kind).map(|part| part.bytes).sum()
    }

    /// Takes out pages that another process has already counted.
    pub(super) fn subtract(&mut self, mut pages: Split) {
        // A page's split has the headers of blocks among its free bytes.
        let pinned = self.bytes_of(ResidentKind::Free) - self.returnable_bytes;
        let headers =
            (pages.by_kind[ResidentKind::Free as usize] - pages.returnable).saturating_sub(pinned);
        pages.shift_to_overhead(headers);
        self.parts.iter_mut().zip(pages.by_kind).for_each(|(part, bytes)| part.bytes -= bytes);
        self.returnable_bytes -= pages.returnable;
        self.settle();
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.estimated |= other.estimated;
        self.parts.iter_mut().zip(other.parts).for_each(|(part, it)| part.bytes += it.bytes);
        self.returnable_bytes += other.returnable_bytes;
        self.swapped_bytes = self.swapped_bytes.zip(other.swapped_bytes).map(|(a, b)| a + b);
        // Which of these pages the processes have in common is not known.
        (self.file_bytes, self.shared_resident_bytes) = (None, None);
        for pin in other.pinned {
            match self.pinned.iter_mut().find(|it| it.type_name == pin.type_name) {
                Some(known) => known.bytes += pin.bytes,
                None => self.pinned.push(pin),
            }
        }
        for memory in other.shared {
            match self.shared.iter_mut().find(|it| it.name == memory.name) {
                Some(known) => known.bytes = known.bytes.max(memory.bytes),
                None => self.shared.push(memory),
            }
        }
        self.settle();
    }

    /// Makes the total and the pinned bytes agree with the parts, and sorts the lists.
    fn settle(&mut self) {
        self.total_bytes = self.parts.iter().map(|part| part.bytes).sum();
        let mut left = self.bytes_of(ResidentKind::Free) - self.returnable_bytes;
        let mut weights: u64 = self.pinned.iter().map(|pin| pin.bytes).sum();
        for pin in &mut self.pinned {
            let share = u128::from(left) * u128::from(pin.bytes) / u128::from(weights.max(1));
            (left, weights, pin.bytes) = (left - share as u64, weights - pin.bytes, share as u64);
        }
        self.pinned.retain(|pin| pin.bytes > 0);
        self.pinned.sort_by_key(|pin| Reverse(pin.bytes));
        self.shared.sort_by_key(|memory| Reverse(memory.bytes));
    }
}

impl Split {
    pub(super) fn add(&mut self, other: Self) {
        self.by_kind.iter_mut().zip(other.by_kind).for_each(|(sum, bytes)| *sum += bytes);
        self.returnable += other.returnable;
    }

    fn pinned(&self) -> u64 {
        self.by_kind[ResidentKind::Free as usize] - self.returnable
    }

    fn shift_to_overhead(&mut self, bytes: u64) {
        self.by_kind[ResidentKind::Free as usize] -= bytes;
        self.by_kind[ResidentKind::Overhead as usize] += bytes;
    }
}

pub(super) fn of(typing: &Typing<'_>) -> Resident {
    use ResidentKind::{Data, Free, Live, Mappings, Overhead, Stacks};
    let (image, mut all) = (typing.image, Split::default());
    // By view, and then for untyped chunks and for none.
    let mut pins = vec![0; typing.views.len() + 2];
    for_each_page(typing, |_, split, pinners| {
        all.add(split);
        let (bytes, count) = (split.pinned(), pinners.len() as u64);
        if count == 0 {
            pins[typing.views.len() + 1] += bytes;
        }
        for (index, chunk) in (0..).zip(pinners).take_while(|_| bytes > 0) {
            let in_pool = || typing.parts_in(chunk as u32).first()?.claim.view();
            let view = typing.claims[chunk].view().or_else(in_pool);
            pins[view.unwrap_or(typing.views.len())] +=
                bytes / count + u64::from(index < bytes % count);
        }
    });
    // The headers of blocks lie among the chunks, and the allocators know only their sum.
    let headers: u64 = typing.heap.owners.iter().map(|owner| owner.usage.overhead_bytes()).sum();
    all.shift_to_overhead(headers.min(all.pinned()));
    let residence = image.residence();
    // The kernel also counts pages that the process has made unreadable.
    let counted: u64 = all.by_kind.iter().sum();
    all.by_kind[Mappings as usize] +=
        residence.map_or(0, |it| it.anonymous_bytes.saturating_sub(counted));

    let names = typing.views.iter().map(|view| &*typing.types[main_type(&typing.types, view)].name);
    let pinned = by_name(names.chain([UNTYPED, NO_CHUNK]).zip(pins));
    let shared =
        by_name(image.shared().iter().map(|it| (&*it.name, it.range.end - it.range.start)));
    let part = |kind| ResidentPart { kind, bytes: all.by_kind[kind as usize] };
    let mut resident = Resident {
        total_bytes: 0,
        estimated: residence.is_none(),
        parts: [Live, Free, Overhead, Stacks, Data, Mappings].map(part).into(),
        returnable_bytes: all.returnable,
        pinned: pinned.map(|(type_name, bytes)| Pinned { type_name, bytes }).collect(),
        swapped_bytes: residence.map(|it| it.swapped_bytes),
        file_bytes: residence.map(|it| it.file_bytes),
        shared_resident_bytes: residence.map(|it| it.shared_bytes),
        shared: shared.map(|(name, bytes)| SharedMemory { name, bytes }).collect(),
    };
    resident.settle();
    resident
}

/// Visits each page that a related process may have too, with a hash of its address and content.
pub(super) fn for_each_inherited(typing: &Typing<'_>, mut visit: impl FnMut(u64, Split)) {
    let hasher = foldhash::quality::FixedState::default();
    for_each_page(typing, |page, split, _| {
        if page.may_be_inherited {
            visit(
                hasher.hash_one((page.address, typing.image.bytes(page.address, PAGE_SIZE))),
                split,
            );
        }
    });
}

fn by_name<'a>(all: impl Iterator<Item = (&'a str, u64)>) -> impl Iterator<Item = (String, u64)> {
    let mut sums = BTreeMap::<&str, u64>::new();
    for (name, bytes) in all {
        let sum = sums.entry(name).or_default();
        *sum = sum.saturating_add(bytes);
    }
    sums.into_iter().map(|(name, bytes)| (name.to_owned(), bytes))
}

/// Visits each resident page, with the numbers of the chunks that keep it from going back.
fn for_each_page(typing: &Typing<'_>, mut visit: impl FnMut(Page, Split, Range<usize>)) {
    let (image, heap, chunks) = (typing.image, typing.heap, &typing.heap.chunks);
    let stacks = ranges::joined(typing.chunks.stacks.iter().map(|it| it.range.clone()).collect());
    let data = ranges::joined(image.modules().iter().flat_map(|module| module.data()).collect());
    let start_of = |chunk: &Chunk| chunk.address().saturating_sub(chunk.header_size());
    let end_of = |chunk: &Chunk| chunk.address() + chunk.capacity();
    let mut first = 0;
    for page in pages::resident(image) {
        let (start, end) = (page.address, page.address + PAGE_SIZE);
        let overlap = |sorted: &[Range<u64>]| -> u64 {
            ranges::within(sorted, start..end).map(|range| range.end - range.start).sum()
        };
        first += chunks[first..].iter().take_while(|chunk| end_of(chunk) <= start).count();
        let (mut pinners, mut live) = (first..first, 0);
        for chunk in chunks[first..].iter().take_while(|chunk| start_of(chunk) < end) {
            live += end_of(chunk).min(end).saturating_sub(start_of(chunk).max(start));
            pinners.end += 1;
        }
        let live = live.min(PAGE_SIZE);
        let unused = overlap(heap.own_memory()).saturating_sub(live);
        let records = overlap(&heap.footprint.records).min(unused);
        let outside = PAGE_SIZE - live - unused;
        let stack = overlap(&stacks).min(outside);
        let variables = if overlap(&data) > 0 { outside - stack } else { 0 };
        let by_kind =
            [live, unused - records, records, stack, variables, outside - stack - variables];

        let unit = ranges::within(&heap.footprint.units, start..end).next();
        let unit = unit.and_then(|part| ranges::around(&heap.footprint.units, part.start));
        if let Some(unit) = unit.filter(|_| pinners.is_empty()) {
            let mut nearest = first.saturating_sub(1)..chunks.len().min(first + 1);
            let pinner = nearest.find(|&index| unit.contains(&chunks[index].address()));
            pinners = pinner.map_or(0..0, |index| index..index + 1);
        }
        let is_returnable = unused - records == PAGE_SIZE && unit.is_none();
        visit(
            page,
            Split { by_kind, returnable: if is_returnable { PAGE_SIZE } else { 0 } },
            pinners,
        );
    }
}
