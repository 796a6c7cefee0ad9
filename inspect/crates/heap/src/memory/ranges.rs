//! Sets of addresses, as sorted ranges that do not overlap.

use std::ops::Range;

/// Sorted, with those that touch or overlap made one.
pub(crate) fn joined(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|later, earlier| {
        let touches = later.start <= earlier.end;
        if touches {
            earlier.end = earlier.end.max(later.end);
        }
        touches
    });
    ranges
}

/// The one that an address is in.
pub(crate) fn around(sorted: &[Range<u64>], address: u64) -> Option<&Range<u64>> {
    let next = sorted.get(sorted.partition_point(|range| range.end <= address));
    next.filter(|range| range.start <= address)
}

/// Their parts that lie within `bounds`.
pub(crate) fn within(
    sorted: &[Range<u64>],
    bounds: Range<u64>,
) -> impl Iterator<Item = Range<u64>> {
    let rest = &sorted[sorted.partition_point(|range| range.end <= bounds.start)..];
    rest.iter()
        .take_while(move |range| range.start < bounds.end)
        .map(move |range| range.start.max(bounds.start)..range.end.min(bounds.end))
}
