//! Who holds the heap: a tree from the program's variables down.

use std::cmp::Reverse;

use slabfit_heap::{Census, HolderCensus};

use super::report::add_remainder;
use crate::render::figures::icicle::{Icicle, Node};
use crate::render::text::grouped;
use crate::render::{Column, Figure, Table};

/// The largest first.
pub(super) fn of_type<'a>(census: &'a Census, name: &str) -> Vec<&'a HolderCensus> {
    let mut holders: Vec<_> = census.holders.iter().filter(|it| it.type_name == name).collect();
    holders.sort_by_key(|holder| Reverse(holder.chunk_bytes));
    holders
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
        let figures = [holder.count, holder.chunk_bytes, holder.total_bytes].map(grouped);
        table.row([label, holder.type_name.clone()].into_iter().chain(figures).collect());
    }
    add_remainder(&mut table, 3, rest.iter().map(|&index| holders[index].chunk_bytes));
    table
}

/// What is hatched is rounding and spare room.
pub(super) fn picture(census: &Census) -> anyhow::Result<Figure> {
    let name = |holder: &HolderCensus| format!("{}: {}", holder.label, holder.type_name);
    let names: Vec<_> = census.holders.iter().map(name).collect();
    let mut icicle = Icicle::default();
    let root = icicle.add(Node { name: "Live chunks", count: 1, ..Node::default() });
    for (holder, name) in census.holders.iter().zip(&names) {
        icicle.add(Node {
            parent: Some(holder.parent.map_or(root, |index| root + 1 + index)),
            name,
            ident: Some(&holder.path),
            count: holder.count,
            total: holder.chunk_bytes,
            used: holder.chunk_bytes.saturating_sub(holder.unused_bytes),
        });
    }
    let (total, used) = (census.untyped_bytes, census.untyped_bytes);
    icicle.add(Node { parent: Some(root), name: "(untyped)", total, used, ..Node::default() });
    icicle.figure()
}
