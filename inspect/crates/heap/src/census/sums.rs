//! Adds the censuses of two processes, row by row.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;

use foldhash::HashMap;

use super::duplicates::Duplicates;
use super::holders;
use super::result::{Census, ContextCensus, HolderCensus, TypeCensus, TypeDetail, TypeShare};
use crate::Gap;

/// Why a count has no bound when one process has untyped chunks, and no object of the type.
const NOT_IN_EVERY_PROCESS: &str = "not_in_every_process";

/// Adds these fields of one row to those of another.
macro_rules! add {
    ($sum:expr, $other:expr, $($field:ident),+) => {{ $($sum.$field += $other.$field;)+ }};
}

/// Adds the fields that a type's row has in common with its row in a context.
macro_rules! add_objects {
    ($sum:expr, $other:expr) => {{
        add!(
            $sum,
            $other,
            count,
            count_min,
            chunk_bytes,
            rounding_bytes,
            unmeasured_chunks,
            spare_bytes
        );
        $sum.count_max = both($sum.count_max, $other.count_max);
        $sum.padding_bytes = both($sum.padding_bytes, $other.padding_bytes);
        $sum.count_exact = $sum.count_max == Some($sum.count_min);
    }};
}

pub(super) fn of(mut sum: Census, mut other: Census) -> Census {
    leave_unbounded(&mut sum, &other);
    leave_unbounded(&mut other, &sum);
    add!(
        sum,
        other,
        total_bytes,
        free_bytes,
        overhead_bytes,
        chunk_count,
        chunk_bytes,
        typed_bytes,
        untyped_bytes
    );
    sum.incomplete |= other.incomplete;
    other.gaps.into_iter().for_each(|gap| add_gap(&mut sum.gaps, gap));
    if !sum.program.split(", ").any(|known| known == other.program) {
        sum.program = format!("{}, {}", sum.program, other.program);
    }
    sum.build_id.take_if(|id| Some(&*id) != other.build_id.as_ref());
    sum.pause_seconds = sum.pause_seconds.into_iter().chain(other.pause_seconds).reduce(f64::max);
    sum.resident.absorb(other.resident);

    merge(
        &mut sum.heaps,
        other.heaps,
        |it| it.allocator.clone(),
        |sum, it| {
            add!(sum, it, total_bytes, used_bytes, free_bytes, chunk_count, chunk_bytes);
            sum.context_count = both(sum.context_count, it.context_count);
            sum.blocks = both(sum.blocks, it.blocks);
        },
    );
    merge(&mut sum.types, other.types, |it| (it.name.clone(), it.size), add_type);
    sum.types.sort_by(|a, b| (b.chunk_bytes, &a.name).cmp(&(a.chunk_bytes, &b.name)));
    merge(&mut sum.contexts, other.contexts, |it| it.name.clone(), add_context);
    sum.contexts.sort_by_key(|row| Reverse(row.total_bytes));
    merge(
        &mut sum.untyped,
        other.untyped,
        |it| (it.context.clone(), it.chunk_size),
        |sum, it| {
            add!(sum, it, count, chunk_bytes);
            add_counts(&mut sum.pointed_to_by, it.pointed_to_by);
        },
    );
    sum.untyped.sort_by_key(|row| Reverse(row.chunk_bytes));
    merge(
        &mut sum.hints,
        other.hints,
        |it| (it.file.clone(), it.line),
        |sum, it| add!(sum, it, won, displaced),
    );
    sum.holders = add_holders([sum.holders, other.holders]);
    sum.duplicates = sum.duplicates.zip(other.duplicates).map(|(mut sum, other)| {
        merge(
            &mut sum.holders,
            other.holders,
            |it| (it.path.clone(), it.type_name.clone()),
            |sum, it| {
                add!(sum, it, copies, string_bytes, object_bytes);
            },
        );
        Duplicates::from_holders(sum.holders)
    });
    sum
}

fn both(one: Option<u64>, other: Option<u64>) -> Option<u64> {
    one?.checked_add(other?)
}

fn merge<T, K: Eq + Hash>(
    rows: &mut Vec<T>,
    others: Vec<T>,
    key: impl Fn(&T) -> K,
    add: impl Fn(&mut T, T),
) {
    let mut known: HashMap<K, usize> = rows.iter().map(&key).zip(0..rows.len()).rev().collect();
    for other in others {
        match known.entry(key(&other)) {
            Entry::Occupied(entry) => add(&mut rows[*entry.get()], other),
            Entry::Vacant(entry) => {
                entry.insert(rows.len());
                rows.push(other);
            }
        }
    }
}

fn add_counts<K: Ord>(sums: &mut BTreeMap<K, u64>, others: BTreeMap<K, u64>) {
    others.into_iter().for_each(|(key, count)| *sums.entry(key).or_default() += count);
}

/// Processes of one server tend to have the same gaps, and each is told once.
fn add_gap(gaps: &mut Vec<Gap>, new: Gap) {
    for known in gaps.iter_mut() {
        if let (Gap::InProcess { sources, gap }, Gap::InProcess { sources: more, gap: same }) =
            (known, &new)
            && gap == same
        {
            return sources.extend_from_slice(more);
        }
    }
    gaps.push(new);
}

/// A process in which no object of a type was found says nothing of how many it has untyped.
fn leave_unbounded(census: &mut Census, other: &Census) {
    let found: foldhash::HashSet<_> = other.types.iter().map(|row| (&row.name, row.size)).collect();
    let may_hide = other.untyped_bytes > 0 || other.incomplete;
    for row in
        census.types.iter_mut().filter(|row| may_hide && !found.contains(&(&row.name, row.size)))
    {
        (row.count_max, row.count_exact) = (None, false);
        if !row.count_reasons.contains(&NOT_IN_EVERY_PROCESS) {
            row.count_reasons.push(NOT_IN_EVERY_PROCESS);
        }
    }
    for context in &mut census.contexts {
        let Some(same) = other.contexts.iter().find(|it| it.name == context.name) else { continue };
        let is_missing = |row: &&mut TypeShare| same.types.iter().all(|it| it.name != row.name);
        for row in context
            .types
            .iter_mut()
            .filter(|_| same.typed_bytes < same.chunk_bytes)
            .filter(is_missing)
        {
            (row.count_max, row.count_exact) = (None, false);
        }
    }
}

fn add_type(sum: &mut TypeCensus, other: TypeCensus) {
    add_objects!(sum, other);
    sum.chunk_count += other.chunk_count;
    merge(&mut sum.count_reasons, other.count_reasons, |it| *it, |_, _| {});
    add_counts(&mut sum.evidence, other.evidence);
    sum.inferred =
        sum.inferred.take().into_iter().chain(other.inferred).max_by_key(|it| it.objects);
    sum.detail = sum.detail.take().into_iter().chain(other.detail).reduce(add_detail);
}

/// Copies are still those within a process.
fn add_detail(mut sum: TypeDetail, other: TypeDetail) -> TypeDetail {
    sum.observed += other.observed;
    add!(sum.copies, other.copies, compared, distinct);
    if sum.members.is_empty() {
        sum.members = other.members;
        return sum;
    }
    for (sum, other) in sum.members.iter_mut().zip(other.members) {
        sum.nonzero += other.nonzero;
        sum.bits_needed = sum.bits_needed.max(other.bits_needed);
        merge(&mut sum.values, other.values, |it| it.name.clone(), |sum, it| sum.count += it.count);
        sum.values.sort_by_key(|value| Reverse(value.count));
    }
    sum
}

fn add_context(sum: &mut ContextCensus, other: ContextCensus) {
    add!(sum, other, context_count, total_bytes, used_bytes, chunk_count, chunk_bytes, typed_bytes);
    merge(&mut sum.types, other.types, |it| it.name.clone(), |sum, it| add_objects!(sum, it));
    sum.types.sort_by(|a, b| (b.chunk_bytes, &a.name).cmp(&(a.chunk_bytes, &b.name)));
}

fn add_holders(trees: [Vec<HolderCensus>; 2]) -> Vec<HolderCensus> {
    let (mut rows, mut known) = (vec![HolderCensus::default()], HashMap::default());
    for tree in trees {
        let mut row_of = Vec::new();
        for holder in tree {
            let parent = holder.parent.map_or(0, |parent| row_of[parent]);
            let row = *known
                .entry((parent, holder.label.clone(), holder.type_name.clone()))
                .or_insert(rows.len());
            match rows.get_mut(row) {
                Some(sum) => {
                    add!(
                        sum,
                        holder,
                        count,
                        count_min,
                        count_max,
                        chunk_bytes,
                        unused_bytes,
                        untyped_bytes
                    );
                    sum.retained_bytes = both(sum.retained_bytes, holder.retained_bytes);
                }
                None => rows.push(HolderCensus { parent: Some(parent), total_bytes: 0, ..holder }),
            }
            row_of.push(row);
        }
    }
    holders::ordered(rows).0
}
