//! The best order, as the moves that a patch would make.

use slabfit_layout::{BestOrder, Bits, Located, Member, Record};

use super::{Subject, label};
use crate::render::text::{amount, bytes_and_bits, counted};
use crate::render::{Column, Document, Table};

pub(crate) struct Move {
    /// With the names of the members that it is inside.
    pub(crate) name: String,
    /// What it now follows.
    after: String,
    offset: Bits,
}

/// In an order in which they can be made one by one.
pub(crate) fn moves(order: &BestOrder) -> Vec<Move> {
    order.moved().iter().filter_map(|path| describe(order.record(), path)).collect()
}

fn describe(record: &Record, indexes: &[usize]) -> Option<Move> {
    let (&index, parents) = indexes.split_last()?;
    let mut siblings: Vec<Located<'_>> = record.located_members().collect();
    let mut prefix = String::new();
    for &parent in parents {
        let parent = siblings.get(parent)?.clone();
        prefix = if parent.path().is_empty() { prefix } else { format!("{}.", parent.path()) };
        siblings = parent.children().collect();
    }
    let name = |each: &Located<'_>| format!("{prefix}{}", distinct_label(each.member()));
    let moved = siblings.get(index)?;
    let is_base = !is_declared_in_body(moved.member());
    let is_in_same_list = |each: &&Located<'_>| is_declared_in_body(each.member()) != is_base;
    let start = if is_base { "(the colon)" } else { "(the opening brace)" };
    let after = siblings[..index].last().filter(is_in_same_list).map_or(start.to_owned(), name);
    Some(Move { name: name(moved), after, offset: moved.offset()? })
}

fn is_declared_in_body(member: &Member) -> bool {
    use slabfit_layout::Role::{Base, VirtualBase, Vtable};
    !matches!(member.role(), Base | VirtualBase | Vtable)
}

/// Tells anonymous members apart by their first member.
fn distinct_label(member: &Member) -> String {
    if let Some(group) = member.transparent_record().and_then(|inner| inner.struct_group()) {
        return group.name().to_owned();
    }
    match member
        .transparent_record()
        .filter(|_| is_declared_in_body(member))
        .and_then(|inner| Some((inner.kind(), inner.members().first()?)))
    {
        Some((kind, first)) => format!("{} {{{}, ...}}", kind.keyword(), distinct_label(first)),
        None => label(member).into_owned(),
    }
}

pub(super) fn write(subject: &Subject<'_>, document: &mut Document) {
    let Some(order) = subject.improvement() else { return };
    let mut table = Table::new(vec![
        Column::code("Move"),
        Column::code("To just after"),
        Column::number("New offset"),
    ]);
    for Move { name, after, offset } in moves(order) {
        table.row(vec![name, after, bytes_and_bits(offset)]);
    }
    let left = order.record().coverage().total_padding();
    let padding = if left == Bits::ZERO { "no".to_owned() } else { format!("{} of", amount(left)) };
    let is_best =
        subject.best.as_ref().is_some_and(|best| best.record().size() == order.record().size());
    let kind = if is_best { "Best" } else { "Careful" };
    document.heading(format!(
        "{kind} order: {}, with {padding} padding",
        counted(order.best_size().size(), "byte")
    ));
    document.table(table);
    let is_isolated = |member: &Member| member.align() >= Some(subject.options.cache_line);
    if subject.options.ignore_intent && subject.record().members().iter().any(is_isolated) {
        document.line(
            "Some members are aligned to cache lines. The holes around them may be there to \
             prevent false sharing, so check before you fill them.",
        );
    }
}
