//! Stretches of a process's memory, by address.

use std::ops::Range;

use slabfit_binary::object::Bytes;

use super::{ADDRESS_LIMIT, PAGE_SIZE};

pub(super) struct Segment {
    pub(super) range: Range<u64>,
    bytes: Bytes,
}

/// Sorted by address, and never overlapping.
pub(super) struct Segments {
    sorted: Vec<Segment>,
    /// Most reads are of the largest segment, so it is tried before any search.
    largest: usize,
}

impl Segment {
    pub(super) fn new(start: u64, bytes: Bytes) -> Self {
        Self { range: start..start.saturating_add(bytes.len() as u64), bytes }
    }

    /// A copy of what `parts` have of `range`, with zeros where they have nothing.
    pub(super) fn assembled(range: Range<u64>, parts: &[Self]) -> Self {
        let mut copy = vec![0; (range.end - range.start) as usize];
        for part in parts {
            let (start, end) = (part.range.start.max(range.start), part.range.end.min(range.end));
            let from = &part.bytes[(start - part.range.start) as usize..][..(end - start) as usize];
            let to = copy[(start - range.start) as usize..].chunks_mut(PAGE_SIZE as usize);
            // Pages that are never written cost nothing.
            for (to, from) in to.zip(from.chunks(PAGE_SIZE as usize)) {
                if *from != [0; PAGE_SIZE as usize] {
                    to[..from.len()].copy_from_slice(from);
                }
            }
        }
        Self { range, bytes: Bytes::owning(copy) }
    }
}

impl Segments {
    pub(super) fn new(mut sorted: Vec<Segment>) -> Self {
        sorted.retain(|segment| !segment.range.is_empty() && segment.range.end < ADDRESS_LIMIT);
        sorted.sort_by_key(|segment| segment.range.start);
        sorted.dedup_by(|later, earlier| later.range.start < earlier.range.end);
        let largest = (0..sorted.len()).max_by_key(|&index| sorted[index].bytes.len());
        Self { sorted, largest: largest.unwrap_or(0) }
    }

    /// One object can span several mappings, as when a forked process grows its heap. So segments
    /// that touch become one, which takes a copy if they are not neighbours in their file too.
    pub(super) fn joined(self) -> Self {
        let runs = self.sorted.chunk_by(|a, b| a.range.end == b.range.start);
        let join = |run: &[Segment]| match run {
            [only] => Segment::new(only.range.start, only.bytes.clone()),
            _ => Segment::assembled(run[0].range.start..run[run.len() - 1].range.end, run),
        };
        Self::new(runs.map(join).collect())
    }

    #[inline]
    pub(super) fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        let mut segment = self.sorted.get(self.largest)?;
        if !segment.range.contains(&address) {
            let index = self.sorted.partition_point(|segment| segment.range.end <= address);
            segment = self.sorted.get(index)?;
        }
        segment.bytes.get(address.checked_sub(segment.range.start)? as usize..)
    }

    pub(super) fn release(&self, range: Range<u64>) {
        for segment in self.overlapping(&range) {
            let (start, end) =
                (range.start.max(segment.range.start), range.end.min(segment.range.end));
            segment.bytes.part(start - segment.range.start, end - start).inspect(Bytes::release);
        }
    }

    pub(super) fn all(&self) -> &[Segment] {
        &self.sorted
    }

    pub(super) fn overlapping(&self, range: &Range<u64>) -> &[Segment] {
        let rest = &self.sorted[self.sorted.partition_point(|it| it.range.end <= range.start)..];
        &rest[..rest.partition_point(|segment| segment.range.start < range.end)]
    }
}
