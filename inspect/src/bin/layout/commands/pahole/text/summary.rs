//! The comments that close a struct.

use slabfit_layout::{Form, Record};

use super::rows::{Row, Rows};

/// The tail padding inside a member that is a struct by its tag, and not through a typedef.
pub(super) fn inner_padding(row: &Row<'_>) -> u64 {
    match row.member.ty().form() {
        Form::Record(inner) if row.size == Some(inner.size()) => Rows::of(inner).tail.bytes,
        _ => 0,
    }
}

/// How many of some amounts are not zero, and their sum.
fn tally(amounts: impl Iterator<Item = u64>) -> (u64, u64) {
    let amounts = amounts.filter(|&amount| amount > 0);
    amounts.fold((0, 0), |(count, sum), amount| (count + 1, amount.saturating_add(sum)))
}

pub(super) fn comments(record: &Record, rows: &Rows<'_>, cacheline: u64) -> Vec<String> {
    let (size, all) = (record.size(), || rows.list.iter());
    let cachelines = size.div_ceil(cacheline);
    let mut lines =
        vec![format!("size: {size}, cachelines: {cachelines}, members: {}", rows.list.len())];
    lines.extend(sums(rows));
    if rows.tail.bytes > 0 {
        lines.push(format!("padding: {}", rows.tail.bytes));
    }
    if let (count @ 1.., sum) = tally(all().map(inner_padding)) {
        lines.push(format!("paddings: {count}, sum paddings: {sum}"));
    }
    if rows.tail.bits > 0 {
        lines.push(format!("bit_padding: {} bits", rows.tail.bits));
    }
    let forced = || all().filter(|row| row.member.stated_align().is_some());
    if let count @ 1.. = forced().count() {
        let mut line = format!("forced alignments: {count}");
        if let (holes @ 1.., sum) = tally(forced().map(|row| row.gap_before.bytes)) {
            line += &format!(", forced holes: {holes}, sum forced holes: {sum}");
        }
        lines.push(line);
    }
    if let rest @ 1.. = size % cacheline {
        lines.push(format!("last cacheline: {rest} bytes"));
    }
    lines
}

fn sums(rows: &Rows<'_>) -> Vec<String> {
    let all = || rows.list.iter();
    let (holes, hole_bytes) = tally(all().map(|row| row.gap_before.bytes));
    let (bit_holes, hole_bits) = tally(all().map(|row| row.gap_before.bits));
    let (_, bytes) = tally(all().filter(|row| row.field.is_none()).filter_map(|row| row.size));
    let (_, bits) = tally(all().filter_map(|row| Some(row.field?.size().get())));
    let mut lines = Vec::new();
    if holes + bit_holes == 0 {
        return lines;
    }
    if bytes > 0 {
        lines.push(match holes {
            0 => format!("sum members: {bytes}"),
            _ => format!("sum members: {bytes}, holes: {holes}, sum holes: {hole_bytes}"),
        });
    }
    if bits > 0 {
        let start = format!("sum bitfield members: {bits} bits");
        lines.push(match bit_holes {
            0 => format!("{start} ({} bytes)", bits / 8),
            _ => format!("{start}, bit holes: {bit_holes}, sum bit holes: {hole_bits} bits"),
        });
    }
    lines
}
