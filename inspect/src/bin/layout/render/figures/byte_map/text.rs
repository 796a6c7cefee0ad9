//! The map for a terminal: one character to a byte.

use super::rows::{self, Row};
use super::spans::{Kind, Span};
use crate::render::text::counted;

/// Longer maps keep only the rows that have padding.
const MAX_ROWS: usize = 24;
/// A longer cache line takes several rows, to stay within 80 columns.
const MAX_ROW_BYTES: u64 = 64;
const WORD_BYTES: usize = 8;

const KEYS: [(char, &str); 6] = [
    ('#', "member starts"),
    ('=', "continues"),
    ('u', "union arms"),
    ('.', "padding"),
    (':', "partly padding"),
    ('?', "unknown"),
];

pub(super) fn draw(spans: &[Span], size: u64, line_bytes: u64, columns: usize) -> Option<String> {
    let mut row_bytes = line_bytes.min(MAX_ROW_BYTES);
    let line_length =
        |bytes: u64| size.to_string().len() + 1 + (bytes.min(size) * 9).div_ceil(8) as usize;
    if line_length(row_bytes) > columns {
        row_bytes = row_bytes.min(MAX_ROW_BYTES / 2);
    }
    let rows = rows::of(spans, size, row_bytes);
    let is_long = rows.len() > MAX_ROWS;
    let drawn = rows.iter().map(|row| (row, symbols(row, spans, row_bytes.min(size - row.offset))));
    let shown: Vec<_> = drawn
        .filter(|(_, symbols)| !is_long || symbols.iter().any(|c| ".:".contains(*c)))
        .take(MAX_ROWS)
        .collect();
    let width = shown.last()?.0.offset.to_string().len();

    let mut lines = Vec::new();
    for (row, symbols) in &shown {
        let words: Vec<String> = symbols.chunks(WORD_BYTES).map(String::from_iter).collect();
        lines.push(format!("{:>width$}  {}", row.offset, words.join(" ")));
        if row.repeats > 1 {
            lines.push(format!(
                "{:width$}  ({} like it)",
                "",
                counted(row.repeats - 1, "more row")
            ));
        }
    }
    if is_long {
        let others =
            size.div_ceil(row_bytes) - shown.iter().map(|(row, _)| row.repeats).sum::<u64>();
        let which = if shown.len() == MAX_ROWS { "the first rows" } else { "rows" };
        lines.push(format!(
            "{:width$}  (only {which} with padding; {} left out)",
            "",
            counted(others, "row")
        ));
    }
    let used =
        KEYS.iter().filter(|(key, _)| shown.iter().any(|(_, symbols)| symbols.contains(key)));
    let legend: Vec<String> = used.map(|(key, meaning)| format!("{key} {meaning}")).collect();
    let fits = width + legend.join("   ").len() + 2 <= columns;
    for keys in legend.chunks(if fits { KEYS.len() } else { KEYS.len() / 2 }) {
        lines.push(format!("{:width$}  {}", "", keys.join("   ")));
    }
    Some(lines.join("\n"))
}

fn symbols(row: &Row, spans: &[Span], bytes: u64) -> Vec<char> {
    let mut symbols = vec!['='; bytes as usize];
    for (span, bits) in row.pieces(spans) {
        for byte in bits.start / 8..bits.end.div_ceil(8).min(bytes) {
            let is_whole = bits.start <= byte * 8 && byte * 8 + 8 <= bits.end;
            let symbol = &mut symbols[byte as usize];
            *symbol = match span.kind {
                _ if span.lanes.is_some() => 'u',
                Kind::Padding if is_whole => '.',
                Kind::Padding => ':',
                Kind::Unknown => '?',
                _ if span.range.start().bytes() == row.offset + byte => '#',
                _ => *symbol,
            };
        }
    }
    symbols
}

#[cfg(test)]
mod tests {
    use slabfit_layout::{Bits, Member, Record, RecordKind, Target, Type};

    fn map(members: impl IntoIterator<Item = Member>) -> String {
        let builder = Record::builder(RecordKind::Struct, Target::X86_64);
        let record = members.into_iter().fold(builder, |builder, member| builder.member(member));
        let record = record.place().unwrap();
        super::draw(&super::super::spans::of(&record), record.size(), 64, 100).unwrap()
    }

    fn scalar(size: u64) -> Member {
        Member::new("m", Type::scalar("t", size, size))
    }

    #[test]
    fn each_byte_has_its_character() {
        let drawn = map([scalar(1), scalar(8), scalar(2).with_width(Bits::new(11))]);
        assert_eq!(drawn.lines().next(), Some("0  #....... #======= #:......"));
    }

    #[test]
    fn a_huge_member_takes_few_rows() {
        let drawn = map([Member::new("m", Type::scalar("char", 1, 1).array(Some(1 << 40)))]);
        assert!(drawn.contains("(17,179,869,181 more rows like it)"), "{drawn}");
        assert_eq!(drawn.lines().count(), 5);
    }

    #[test]
    fn a_long_map_keeps_the_rows_with_padding() {
        let drawn = map((0..400).map(|index| scalar(if index == 80 { 4 } else { 8 })));
        assert!(drawn.starts_with("640  #===.... #=======") && drawn.contains("49 rows left out"));
    }
}
