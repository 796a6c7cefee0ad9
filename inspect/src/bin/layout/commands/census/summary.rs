//! The opening lines, which are meant to be pasted into an email.

use std::cmp::Reverse;

use slabfit_heap::{Census, HolderCensus, TypeCensus};

use super::{holders, processes, resident};
use crate::render::names::{short_name, short_path};
use crate::render::text::{counted, decimal, grouped, percent, rounded_bytes};

const LARGEST_THINGS: usize = 3;

pub(super) fn lines(census: &Census) -> Vec<String> {
    let mut lines: Vec<_> = census.gaps.iter().map(|gap| format!("Incomplete: {gap}")).collect();
    lines.extend(resident::lines(census));
    lines.extend(processes::lines(census));
    let scope = census.context.as_ref().map_or("of heap".to_owned(), |name| format!("in {name}"));
    lines.push(format!(
        "{} {scope}, resident or not: {} live, {} free and {} of overhead.",
        rounded_bytes(census.total_bytes),
        rounded_bytes(census.chunk_bytes),
        rounded_bytes(census.free_bytes),
        rounded_bytes(census.overhead_bytes),
    ));
    let typed_share = percent(census.typed_bytes, census.chunk_bytes);
    lines.push(format!("{}, {typed_share} typed.", counted(census.chunk_count, "live chunk")));
    for heap in &census.heaps {
        if let Some(count) = heap.context_count {
            let (total, used) = (grouped(heap.total_bytes), grouped(heap.used_bytes));
            let contexts = counted(count, "context");
            lines.push(format!("{} has {total} bytes in {contexts}, {used} used.", heap.allocator));
        }
    }
    let types = census.types.iter().take(LARGEST_THINGS);
    let typed = types.map(|row| (row.chunk_bytes, typed(census, row)));
    let holders = holders::most_untyped(census).into_iter().take(LARGEST_THINGS);
    let mut things: Vec<_> =
        typed.chain(holders.map(|it| (it.untyped_bytes, untyped(it)))).collect();
    things.sort_by_key(|(bytes, _)| Reverse(*bytes));
    for (bytes, what) in things.into_iter().take(LARGEST_THINGS).filter(|(bytes, _)| *bytes > 0) {
        let share = percent(bytes, census.chunk_bytes);
        lines.push(format!("{} ({share}) is {what}.", rounded_bytes(bytes)));
    }
    if let Some(seconds) = census.pause_seconds {
        let (who, how_long) =
            if census.processes.is_empty() { ("The", "") } else { ("Each", "at most ") };
        lines.push(format!(
            "{who} process was paused for {how_long}{} ms.",
            decimal(seconds * 1000.0)
        ));
    }
    lines
}

fn typed(census: &Census, row: &TypeCensus) -> String {
    let holder = holders::of_type(census, &row.name).into_iter().next();
    let under = holder.map_or(String::new(), |holder| {
        let share = match holder.chunk_bytes {
            bytes if bytes >= row.chunk_bytes => "",
            bytes if bytes * 2 > row.chunk_bytes => "mostly ",
            _ => "partly ",
        };
        format!(", {share}under {}", short_path(&holder.path))
    });
    let count = count_in_words(row.count, row.count_min, row.count_max);
    format!("{count} x {}{under}", short_name(&row.name))
}

fn untyped(holder: &HolderCensus) -> String {
    let path = short_path(&holder.path);
    match &holder.unknown_container {
        Some(name) => {
            format!("in {}, a container that is not known, under {path}", short_name(name))
        }
        None => format!("untyped, under {path}"),
    }
}

/// `4,000`, `at least 4,000`, `4,000 to 4,100` or `about 4,050 (4,000 to 4,100)`.
pub(super) fn count_in_words(found: u64, least: u64, most: Option<u64>) -> String {
    let range = match most {
        Some(most) if most == least => return grouped(found),
        Some(most) => format!("{} to {}", grouped(least), grouped(most)),
        None => format!("at least {}", grouped(least)),
    };
    if found == least || Some(found) == most {
        range
    } else {
        format!("about {} ({range})", grouped(found))
    }
}
