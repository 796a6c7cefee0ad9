//! What `--type` adds: how each member is used, the copies, and the holders.

use slabfit_heap::{Census, MemberCensus, TypeCensus, ValueCount};
use slabfit_layout::Bits;

use super::holders;
use super::summary::count_in_words;
use crate::render::text::{amount, counted, grouped, percent, rounded_bytes};
use crate::render::{Column, Document, Table, Tone};

const VALUES_SHOWN: usize = 4;

pub(super) fn write(document: &mut Document, census: &Census, row: &TypeCensus, top: usize) {
    let Some(detail) = &row.detail else { return };
    let (count, bytes) =
        (count_in_words(row.count, row.count_min, row.count_max), rounded_bytes(row.chunk_bytes));
    document.heading(format!("{}: {count} of {}, in {bytes}", row.name, counted(row.size, "byte")));
    if row.count == 0 {
        return document.line("None was found on the heap.");
    }
    let mut lines = Vec::new();
    if detail.observed < row.count {
        let observed = grouped(detail.observed);
        lines.push(format!("Only {observed} were looked into; the rest may not be objects."));
    }
    let (compared, distinct) = (detail.copies.compared, detail.copies.distinct);
    lines.push(match compared - distinct {
        _ if compared == 0 => "Their lengths are not known, so none were compared.".to_owned(),
        0 => format!("Among {}, no two are identical.", grouped(compared)),
        copies => format!(
            "{} of {} are identical copies of the other {}.",
            grouped(copies),
            grouped(compared),
            grouped(distinct)
        ),
    });
    let never_set = detail.members.iter().filter(|member| member.nonzero == 0);
    let (count, bits) =
        never_set.fold((0, 0), |(count, bits), member| (count + 1, bits + member.bits));
    let members = counted(detail.members.len() as u64, "member");
    match count {
        _ if detail.members.is_empty() || detail.observed == 0 => {}
        0_u64 => lines.push(format!("Of its {members}, each is set in some object.")),
        _ => lines.push(format!(
            "Never set: {count} of its {members}, with {}.",
            amount(Bits::new(bits))
        )),
    }
    document.lines(lines);
    if !detail.members.is_empty() {
        document.table(member_table(&detail.members, detail.observed).sortable());
    }
    let holders = holders::of_type(census, &row.name);
    if !holders.is_empty() {
        let columns =
            vec![Column::name("Held by"), Column::number("Count"), Column::number("Bytes")];
        let mut table = Table::new(columns);
        for holder in holders.iter().take(top) {
            table.row(vec![
                holder.path.clone(),
                grouped(holder.count),
                grouped(holder.chunk_bytes),
            ]);
        }
        table.add_remainder(2, holders.iter().skip(top).map(|holder| holder.chunk_bytes));
        document.table(table);
    }
}

fn member_table(members: &[MemberCensus], observed: u64) -> Table {
    let mut columns = vec![Column::name("Member"), Column::name("Type")];
    columns.extend(["Set in", "Share", "Bits", "Needed"].map(Column::number));
    columns.push(Column::text("Values"));
    let mut table = Table::new(columns);
    for member in members {
        let value = |it: &ValueCount| format!("{} {}", it.name, grouped(it.count));
        let mut values: Vec<_> = member.values.iter().take(VALUES_SHOWN).map(value).collect();
        if member.values.len() > VALUES_SHOWN {
            values.push(format!("{} more", member.values.len() - VALUES_SHOWN));
        }
        let cells = vec![
            member.name.clone(),
            member.type_name.clone(),
            grouped(member.nonzero),
            percent(member.nonzero, observed),
            grouped(member.bits),
            member.bits_needed.map(grouped).unwrap_or_default(),
            values.join("; "),
        ];
        table.toned_row(if member.nonzero == 0 { Tone::Quiet } else { Tone::Plain }, cells);
    }
    table
}
