//! Cuts spans into rows. Rows in which nothing starts or ends are alike, so a run of them is one.

use std::collections::BTreeSet;
use std::ops::Range;

use slabfit_layout::{BitRange, Bits};

use super::spans::Span;

pub(super) struct Row {
    pub(super) offset: u64,
    pub(super) bytes: u64,
    /// How many rows it stands for.
    pub(super) repeats: u64,
}

impl Row {
    /// The spans that touch the row, each with its bits counted from the row's start.
    pub(super) fn pieces<'a>(
        &self,
        spans: &'a [Span],
    ) -> impl Iterator<Item = (&'a Span, Range<u64>)> {
        let row = BitRange::new(Bits::from_bytes(self.offset), Bits::from_bytes(self.bytes));
        spans.iter().filter(move |span| span.range.overlaps(row)).map(move |span| {
            let within = |bit: Bits| (bit.clamp(row.start(), row.end()) - row.start()).get();
            (span, within(span.range.start())..within(span.range.end()))
        })
    }
}

pub(super) fn of(spans: &[Span], size: u64, bytes: u64) -> Vec<Row> {
    let count = size.div_ceil(bytes);
    let mut firsts = BTreeSet::from([0, count]);
    for span in spans {
        for edge in [span.range.start(), span.range.end() - Bits::new(1)] {
            let row = (edge.bytes() / bytes).min(count);
            firsts.extend([row, (row + 1).min(count)]);
        }
    }
    let runs = firsts.iter().zip(firsts.iter().skip(1));
    runs.map(|(&first, &next)| Row { offset: first * bytes, bytes, repeats: next - first })
        .collect()
}
