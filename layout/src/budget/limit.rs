//! The rules that a type meets or breaks by itself.

use std::num::NonZeroU64;

use super::no_overlap::{self, BudgetError};
use super::verdict::{Caveat, Verdict, Violation};
use crate::bits::Bits;
use crate::diff::NamedRecord;
use crate::fit::Allocator;

/// A rule that needs no baseline.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text covers its fields")]
pub enum Limit {
    /// At most this many bytes.
    MaxSize(u64),
    /// At most this many bytes of [padding](crate::Coverage::total_padding). A spare bit counts as a byte.
    MaxPadding(u64),
    /// At `most` this many lines of `line_size` bytes, for an object that starts on one.
    MaxCacheLines { most: u64, line_size: NonZeroU64 },
    /// A chunk of at `most` this many bytes from the `allocator`, with its header. `tail` is the
    /// bytes that are allocated for a flexible array, if the type ends in one.
    MaxChunkBytes { most: u64, allocator: Allocator, tail: Option<u64> },
    /// No two of these members share a bit. Each is a dotted path, or the end of just one.
    NoOverlap(Vec<String>),
}

impl Limit {
    /// Measures each of the types. It is an error if none has all the members that the rule names.
    pub fn judge<'a>(&self, types: &[NamedRecord<'a>]) -> Result<Verdict<'a>, BudgetError> {
        if let Self::NoOverlap(members) = self {
            return no_overlap::judge(members, types);
        }
        let mut verdict = Verdict { checks: types.len() as u64, ..Verdict::default() };
        for &ty in types {
            let size = ty.record().size();
            let violation = match *self {
                Self::MaxSize(most) => (size > most).then_some(Violation::Size { size, most }),
                Self::MaxPadding(most) => excess_padding(ty, most, &mut verdict.caveats),
                Self::MaxCacheLines { most, line_size } => {
                    let line_size = line_size.get();
                    let lines = size.div_ceil(line_size);
                    (lines > most).then_some(Violation::CacheLines { size, lines, line_size, most })
                }
                Self::MaxChunkBytes { most, allocator, tail } => {
                    let tail = if ty.record().has_flexible_tail() { tail } else { Some(0) };
                    let size = size.saturating_add(tail.unwrap_or(0));
                    let chunk = allocator.chunk_bytes(size);
                    let is_over = chunk.is_none_or(|chunk| chunk > most);
                    if tail.is_none() && !is_over {
                        verdict.caveats.push(Caveat::UnknownTail { type_name: ty.name() });
                    }
                    is_over.then_some(Violation::ChunkBytes { size, chunk, allocator, most })
                }
                Self::NoOverlap(_) => None,
            };
            if let Some(violation) = violation {
                verdict.add_breach(ty, violation);
            }
        }
        Ok(verdict)
    }
}

fn excess_padding<'a>(
    ty: NamedRecord<'a>,
    most: u64,
    caveats: &mut Vec<Caveat<'a>>,
) -> Option<Violation> {
    let (record, limit) = (ty.record(), Bits::from_bytes(most));
    let coverage = record.coverage();
    let padding = coverage.total_padding();
    if padding > limit {
        let best = record.best_size().map_or(record.size(), |best| best.size());
        let reclaimable = record.size().saturating_sub(best);
        return Some(Violation::Padding { padding, reclaimable, most });
    }
    let unknown: Bits = coverage.unknown().iter().map(|range| range.size()).sum();
    if padding + unknown > limit {
        caveats.push(Caveat::UnknownPadding { type_name: ty.name(), unknown });
    }
    None
}
