//! Finds the structs that a population may have, by size and by the part that is declared.

use slabfit_binary::program::TypeId;

use super::search::{Candidate, MAX_HEADER, Population, Spacing};
use crate::graph::Object;
use crate::memory::words_in;
use crate::schema::{Role, records};
use crate::typing::tracer::Tracer;

/// A few objects cannot tell more structs than this apart, where all have the declared part in one
/// place. Trying them anyway would take time in the square of their number.
const CANDIDATES_PER_OBJECT: usize = 32;

/// The structs that have the size of the first object's place.
pub(super) fn of(tracer: &mut Tracer<'_>, population: &Population<'_>) -> Option<Vec<Candidate>> {
    let chunks = tracer.chunks;
    let (chunk, offset) = chunks.around(*population.addresses.first()?)?;
    let (capacity, least) = (chunks.capacity(chunk), chunks.heap.least_request(chunks.get(chunk)));
    let (all, types, hints) = tracer.schema.candidates();
    let mut found = Vec::new();
    match (population.declared, population.spacing) {
        (Some(declared), spacing) => {
            let stride = spacing.map(|(Spacing::Regular(bytes) | Spacing::AtLeast(bytes))| bytes);
            let (object, most) =
                (chunks.content(chunk), population.addresses.len() * CANDIDATES_PER_OBJECT);
            let may_be_longer = |ty: TypeId| {
                hints.has_size_of(types[ty].identity)
                    || records::flexible_array(types, ty).is_some()
            };
            let points_ahead = landing(object).is_some();
            let fitting = all
                .around(types, declared, stride.is_none().then_some(offset))
                .iter()
                .filter_map(|&(ty, shift)| {
                    let size = types[ty].size;
                    let has_trailer = stride.is_none() && points_ahead && has_trailer(object, size);
                    let has_size = match stride {
                        Some(stride) => size <= stride,
                        None => has_trailer || chunks.fills(chunk, size) || may_be_longer(ty),
                    };
                    has_size.then_some((ty, shift, has_trailer))
                });
            found.extend(fitting.take(most + 1));
            if found.len() > most {
                return None;
            }
        }
        (None, Some(spacing)) => {
            let (least, most) = match spacing {
                Spacing::Regular(stride) => (stride.saturating_sub(15).max(1), stride),
                Spacing::AtLeast(gap) => (1, gap),
            };
            found
                .extend(all.sized(least..=most).chain(all.flexible(most)).map(|ty| (ty, 0, false)));
        }
        (None, None) => {
            let is_after_header = (8..=MAX_HEADER).contains(&offset) && offset.is_multiple_of(8);
            for start in [0].into_iter().chain(is_after_header.then_some(offset)) {
                let room = capacity - start;
                let filling =
                    all.sized(least.saturating_sub(start).max(1)..=room).chain(all.flexible(room));
                found.extend(filling.map(|ty| (ty, offset - start, false)));
                if let Some(end) = landing(chunks.content(chunk).from(start)) {
                    all.sized(end.saturating_sub(7).max(1)..=end)
                        .for_each(|ty| found.push((ty, offset - start, true)));
                }
            }
        }
    }
    let (types, libraries) = (&tracer.schema.types, &tracer.schema.libraries);
    let is_excluded = |ty: TypeId| {
        population.excluded.is_some_and(|other| {
            let is_wrapper = types[other].size == types[ty].size
                && (records::has_part(types, ty, 0, other)
                    || records::has_part(types, other, 0, ty));
            types[ty].name == types[other].name || is_wrapper
        })
    };
    // An object with a vtable has been found by it already.
    found.retain(|&(ty, ..)| !is_excluded(ty) && !records::has_vtable(types, ty));
    let candidate = |(ty, shift, has_trailer)| Candidate {
        ty,
        shift,
        has_trailer,
        tail_offset: records::flexible_array(types, ty).map(|tail| tail.field.offset),
        is_tagged: libraries.role(types, ty) == Some(Role::Tagged),
        fit: 0.0,
        beyond: 0.0,
        prior: 0.0,
    };
    Some(found.into_iter().map(candidate).collect())
}

/// The nearest place that an object points to in the rest of its own chunk, past the pointer.
fn landing(object: Object<'_>) -> Option<u64> {
    let start = object.address?;
    let words = (8..).step_by(8).zip(words_in(object.bytes).take(128));
    let ahead = words.filter_map(|(end, word)| {
        Some(word.checked_sub(start)?).filter(|at| (end..object.bytes.len() as u64).contains(at))
    });
    ahead.min()
}

/// Whether an object's own pointer shows that its data follows it in its chunk.
pub(in crate::typing) fn has_trailer(object: Object<'_>, size: u64) -> bool {
    let mut words = words_in(&object.bytes[..object.bytes.len().min(size as usize)]);
    let is_after =
        |word: u64| word.wrapping_sub(object.address.unwrap_or(0)).wrapping_sub(size) < 16;
    object.bytes.len() as u64 > size && words.any(is_after)
}
