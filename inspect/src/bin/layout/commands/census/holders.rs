//! Who holds the heap: a tree from the program's variables down.

use std::cmp::Reverse;

use slabfit_heap::{Census, HolderCensus};

use super::report::{add_remainder, count_cell};
use super::summary::count_in_words;
use crate::render::figures::icicle::{Icicle, Node};
use crate::render::text::{grouped, rounded_bytes};
use crate::render::{Column, Figure, Table};

/// The largest first.
pub(super) fn of_type<'a>(census: &'a Census, name: &str) -> Vec<&'a HolderCensus> {
    let mut holders: Vec<_> = census.holders.iter().filter(|it| it.type_name == name).collect();
    holders.sort_by_key(|holder| Reverse(holder.chunk_bytes));
    holders
}

/// Those with untyped bytes of their own, the largest first.
pub(super) fn most_untyped(census: &Census) -> Vec<&HolderCensus> {
    let mut holders: Vec<_> = census.holders.iter().filter(|it| it.untyped_bytes > 0).collect();
    holders.sort_by_key(|holder| Reverse(holder.untyped_bytes));
    holders
}

/// The member or the variable that leads to most untyped bytes, if those are worth a hint.
pub(super) fn best_hint(census: &Census) -> Option<String> {
    let holder = most_untyped(census).into_iter().find(|it| !it.label.starts_with('('))?;
    let step = holder.path.rsplit(" -> ").next()?.trim_end_matches("[]");
    let bytes = rounded_bytes(holder.untyped_bytes);
    (holder.untyped_bytes >= census.chunk_bytes / 200)
        .then(|| format!("A hint on {step} would help most: {bytes} under it is untyped."))
}

/// The `top` that hold most, as a tree. One that holds much has a parent that holds no less.
pub(super) fn table(census: &Census, top: usize) -> Table {
    let holders = &census.holders;
    let mut order: Vec<_> = (0..holders.len()).collect();
    order.sort_by_key(|&index| Reverse(holders[index].total_bytes));
    let (shown, rest) = order.split_at_mut(top.min(holders.len()));
    shown.sort_unstable();
    let numbers = ["Count", "Own bytes", "With all below"].map(Column::number);
    let columns = [Column::code("Holder"), Column::code("Type")].into_iter().chain(numbers);
    let mut table = Table::new(columns.collect());
    for holder in shown.iter().map(|&index| &holders[index]) {
        let label = match std::iter::successors(holder.parent, |&it| holders[it].parent).count() {
            0 => holder.label.clone(),
            depth => format!("{}-> {}", "  ".repeat(depth - 1), holder.label),
        };
        let count =
            (holder.chunk_bytes > 0).then(|| count_cell(holder.count_min, Some(holder.count_max)));
        let figures =
            [count.unwrap_or_default(), grouped(own_bytes(holder)), grouped(holder.total_bytes)];
        table.row([label, holder.type_name.clone()].into_iter().chain(figures).collect());
    }
    add_remainder(&mut table, 3, rest.iter().map(|&index| own_bytes(&holders[index])));
    table
}

fn own_bytes(holder: &HolderCensus) -> u64 {
    holder.chunk_bytes + holder.untyped_bytes
}

/// What is hatched is rounding and spare room.
pub(super) fn picture(census: &Census) -> anyhow::Result<Figure> {
    let is_exact = |holder: &HolderCensus| holder.count_min == holder.count_max;
    let name = |it: &HolderCensus| match is_exact(it) {
        true => format!("{}: {}", it.label, it.type_name),
        false => format!(
            "{}: {} x {}",
            it.label,
            count_in_words(it.count, it.count_min, Some(it.count_max)),
            it.type_name
        ),
    };
    let names: Vec<_> = census.holders.iter().map(name).collect();
    let mut icicle = Icicle::default();
    let root = icicle.add(Node { name: "Live chunks", count: 1, ..Node::default() });
    for (holder, name) in census.holders.iter().zip(&names) {
        icicle.add(Node {
            parent: Some(holder.parent.map_or(root, |index| root + 1 + index)),
            name,
            ident: Some(&holder.path),
            count: if is_exact(holder) { holder.count } else { 0 },
            total: own_bytes(holder),
            used: own_bytes(holder).saturating_sub(holder.unused_bytes),
        });
    }
    icicle.figure()
}
