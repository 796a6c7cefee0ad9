//! Who holds the heap: a tree from the program's variables down.

use std::cmp::Reverse;

use slabfit_heap::{Census, Gathering, HolderCensus};

use super::report::count_cell;
use super::summary::count_in_words;
use crate::render::figures::icicle::{Icicle, Node};
use crate::render::names::{short_name, short_path};
use crate::render::text::{grouped, percent, rounded_bytes};
use crate::render::{Column, Document, Figure, Table};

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

/// What `--retained` leads with.
pub(super) fn write_gatherings(document: &mut Document, census: &Census) {
    let Some(places) = &census.gatherings else { return };
    document.heading("Where memory gathers");
    let mut lines = vec![if places.is_empty() {
        "No holder alone retains 1% of the live bytes.".to_owned()
    } else {
        document.table(gathering_table(census, places));
        "A holder retains what nothing else leads to, and so what could be freed without it."
            .to_owned()
    }];
    let retains_little = |it: &&HolderCensus| {
        let mut path = std::iter::successors(Some(*it), |it| Some(&census.holders[it.parent?]));
        path.all(|above| above.retained_bytes < Some(own_bytes(it) / 2))
    };
    let large = census.holders.iter().filter(|it| own_bytes(it) > census.chunk_bytes / 10);
    if let Some(holder) = large.filter(retains_little).max_by_key(|it| own_bytes(it)) {
        lines.push(format!(
            "No one holder retains the {} under {}: several lead there, or none. `layout why` shows which.",
            rounded_bytes(own_bytes(holder)),
            short_path(&holder.path),
        ));
    }
    document.lines(lines);
}

fn gathering_table(census: &Census, places: &[Gathering]) -> Table {
    let columns = [
        Column::number("Retained"),
        Column::number("Share"),
        Column::name("Type"),
        Column::name("Holder"),
    ];
    let mut table = Table::new(columns.into());
    for place in places {
        let (bytes, share) =
            (grouped(place.retained_bytes), percent(place.retained_bytes, census.chunk_bytes));
        table.row(vec![bytes, share, place.type_name.clone(), place.path.clone()]);
    }
    table
}

/// The `top` that hold most, as a tree. One that holds much has a parent that holds no less.
pub(super) fn table(census: &Census, top: usize) -> Table {
    let holders = &census.holders;
    let mut order: Vec<_> = (0..holders.len()).collect();
    order.sort_by_key(|&index| Reverse(holders[index].total_bytes));
    let (shown, rest) = order.split_at_mut(top.min(holders.len()));
    shown.sort_unstable();
    let retained = census.gatherings.is_some().then_some("Retained");
    let numbers =
        ["Count", "Own bytes", "With all below"].into_iter().chain(retained).map(Column::number);
    let columns = [Column::name("Holder"), Column::name("Type")].into_iter().chain(numbers);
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
        let cells = [label, holder.type_name.clone()].into_iter().chain(figures);
        table.row(cells.chain(holder.retained_bytes.map(grouped)).collect());
    }
    table.add_remainder(3, rest.iter().map(|&index| own_bytes(&holders[index])));
    table
}

fn own_bytes(holder: &HolderCensus) -> u64 {
    holder.chunk_bytes + holder.untyped_bytes
}

/// What is hatched is rounding and spare room.
pub(super) fn picture(census: &Census) -> anyhow::Result<Figure> {
    let is_exact = |holder: &HolderCensus| holder.count_min == holder.count_max;
    let name = |it: &HolderCensus| {
        // The box above already names the type, and a narrow box has room only for the member.
        let member =
            it.parent.and_then(|parent| it.label.strip_prefix(&census.holders[parent].type_name));
        let label = short_name(member.filter(|rest| rest.starts_with('.')).unwrap_or(&it.label));
        let count = count_in_words(it.count, it.count_min, Some(it.count_max));
        let count = if is_exact(it) { String::new() } else { format!("{count} x ") };
        format!("{label}: {count}{}", short_name(&it.type_name))
    };
    let whole_names: Vec<_> =
        census.holders.iter().map(|it| format!("{}: {}", it.path, it.type_name)).collect();
    let names: Vec<_> = census.holders.iter().map(name).collect();
    let mut icicle = Icicle::default();
    let root = icicle.add(Node { name: "Live chunks", count: 1, ..Node::default() });
    for ((holder, name), whole_name) in census.holders.iter().zip(&names).zip(&whole_names) {
        icicle.add(Node {
            parent: Some(holder.parent.map_or(root, |index| root + 1 + index)),
            name,
            ident: Some(whole_name),
            count: if is_exact(holder) { holder.count } else { 0 },
            total: own_bytes(holder),
            used: own_bytes(holder).saturating_sub(holder.unused_bytes),
        });
    }
    icicle.figure(["filled", "rounding and spare room"])
}
