//! Makes the tree of holders from the tally.

use slabfit_binary::program::Types;

use super::result::HolderCensus;
use super::tally::Tally;
use crate::schema::ELEMENT;
use crate::typing::Typing;

/// The type of a holder that leads only to untyped chunks.
const UNTYPED: &str = "(untyped)";

/// With the row of each of typing's holders. One that holds nothing has none.
pub(super) fn holders(
    typing: &Typing<'_>,
    tally: &Tally,
) -> (Vec<HolderCensus>, Vec<Option<usize>>) {
    // Every unit has its own edges, so holders that read alike are merged. Row 0 is the root.
    let mut rows = vec![HolderCensus::default()];
    let (mut row_of, mut known) = (vec![0], foldhash::HashMap::default());
    for holder in typing.holders.iter().skip(1) {
        let (parent, edge) = (row_of[holder.parent as usize], &typing.edges[holder.edge as usize]);
        let label = &edge.label;
        let type_name =
            if holder.ty == Types::VOID { UNTYPED } else { &typing.types[holder.ty].name };
        row_of.push(*known.entry((parent, label, type_name)).or_insert_with(|| {
            let (parent, label, type_name) = (Some(parent), label.clone(), type_name.to_owned());
            let unknown_container = edge.template.map(|ty| typing.types[ty].name.clone());
            rows.push(HolderCensus {
                parent,
                label,
                type_name,
                unknown_container,

                ..HolderCensus::default()
            });
            rows.len() - 1
        }));
    }
    for (key, sums) in &tally.typed {
        let row = &mut rows[row_of[key.holder as usize]];
        row.count += sums.objects.found;
        row.count_min += sums.objects.least;
        row.count_max += sums.objects.most;
        row.chunk_bytes += sums.bytes;
        row.unused_bytes += sums.rounding + sums.spare;
    }
    for (key, (_, bytes)) in &tally.untyped {
        rows[row_of[key.holder as usize]].untyped_bytes += bytes;
    }
    for row in &mut rows {
        row.unknown_container.take_if(|_| row.untyped_bytes == 0);
        // A pointer's declared type is only a guess at chunks that it does not explain.
        if row.chunk_bytes == 0 && row.untyped_bytes > 0 {
            UNTYPED.clone_into(&mut row.type_name);
        }
    }
    let (rows, places) = ordered(rows);
    (rows, row_of.into_iter().map(|row| places[row]).collect())
}

/// Gives rows their totals and paths, and puts each before those below it, the largest first. The
/// first is the root, and is left out. Also returns where each row went.
pub(super) fn ordered(mut rows: Vec<HolderCensus>) -> (Vec<HolderCensus>, Vec<Option<usize>>) {
    let mut places = vec![None; rows.len()];
    let mut children = vec![Vec::new(); rows.len()];
    for index in (1..rows.len()).rev() {
        rows[index].total_bytes += rows[index].chunk_bytes + rows[index].untyped_bytes;
        if let (Some(parent), total @ 1..) = (rows[index].parent, rows[index].total_bytes) {
            rows[parent].total_bytes += total;
            children[parent].push(index);
        }
    }
    // The smallest first, as they are taken from the end.
    children.iter_mut().for_each(|below| below.sort_by_key(|&index| rows[index].total_bytes));

    let mut ordered: Vec<HolderCensus> = Vec::new();
    let mut pending: Vec<_> = children[0].iter().map(|&index| (index, None::<usize>)).collect();
    while let Some((index, parent)) = pending.pop() {
        let row = std::mem::take(&mut rows[index]);
        let path = match parent {
            Some(parent) if row.label == ELEMENT => format!("{}{ELEMENT}", ordered[parent].path),
            Some(parent) => format!("{} -> {}", ordered[parent].path, row.label),
            None => row.label.clone(),
        };
        pending.extend(children[index].iter().map(|&child| (child, Some(ordered.len()))));
        places[index] = Some(ordered.len());
        ordered.push(HolderCensus { path, parent, ..row });
    }
    (ordered, places)
}
