//! The opening lines, which are meant to be pasted into an email.

use std::cmp::Reverse;

use slabfit_heap::{Census, HolderCensus, TypeCensus};

use super::holders;
use crate::render::text::{counted, decimal, grouped, percent, rounded_bytes};

const LARGEST_THINGS: usize = 3;
/// A longer name or path is shortened. The tables have them whole.
const MAX_NAME_LENGTH: usize = 48;
const MAX_PATH_LENGTH: usize = 72;

pub(super) fn lines(census: &Census) -> Vec<String> {
    let mut lines: Vec<_> = census.gaps.iter().map(|gap| format!("Incomplete: {gap}")).collect();
    lines.push(format!(
        "{}, {} typed. Besides them, {} free and {} of overhead.",
        counted(census.chunk_count, "live chunk"),
        percent(census.typed_bytes, census.chunk_bytes),
        rounded_bytes(census.free_bytes),
        rounded_bytes(census.overhead_bytes),
    ));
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
        lines.push(format!("The process was paused for {} ms.", decimal(seconds * 1000.0)));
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

/// Without its template arguments, if it is long.
fn short_name(name: &str) -> String {
    if name.len() <= MAX_NAME_LENGTH {
        return name.to_owned();
    }
    let (mut short, mut depth, mut previous) = (String::new(), 0_usize, ' ');
    for letter in name.chars() {
        match letter {
            '<' => {
                short += if depth == 0 { "<...>" } else { "" };
                depth += 1;
            }
            '>' if previous != '-' && depth > 0 => depth -= 1,
            _ => short.extend((depth == 0).then_some(letter)),
        }
        previous = letter;
    }
    short
}

/// Its first step, and as many of its last as fit.
pub(super) fn short_path(path: &str) -> String {
    let mut steps: Vec<String> = path.split(" -> ").map(short_name).collect();
    let mut has_gap = false;
    while steps.len() > 2 && steps.join(" -> ").len() > MAX_PATH_LENGTH {
        steps.remove(1);
        has_gap = true;
    }
    if has_gap {
        steps.insert(1, "...".to_owned());
    }
    steps.join(" -> ")
}
