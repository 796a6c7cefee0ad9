//! Lays a table out as lines of text.
//!
//! Where there is room, a row is one line. Where there is not, cells wrap between words, and one
//! that still does not fit borrows from the columns beside it and pushes them down a line. A table
//! with too many columns for that is drawn in parts. No word is split unless it is longer than a line.
//! comfy-table keeps each cell inside its column, so one long name is either split or pads every row.

use std::borrow::Cow;
use std::io;
use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::document::{ColumnKind, Table, Tone};
use super::text::{printable, wrapped};

const GAP: usize = 2;
/// A longer cell, such as a template's name, juts out and does not widen its column.
const WIDEST_COLUMN: usize = 80;
/// Words need about this much to be read.
const NARROWEST_TEXT: usize = 12;
/// A cell that takes more lines than this in a narrow column gets a line of its own.
const MOST_CRAMPED_LINES: usize = 2;
const CRAMPED_BELOW: usize = 24;
/// Where a cell starts that would pass the end of the line from its own column.
const CONTINUATION_INDENT: usize = 2;

/// Where a column stands.
struct Slot {
    column: usize,
    start: usize,
    width: usize,
    is_number: bool,
}

/// How wide a column's contents are.
struct Extent {
    /// Of each cell, in ascending order.
    cells: Vec<usize>,
    /// With nothing wrapped.
    natural: usize,
    least: usize,
}

impl Extent {
    fn count_wider_than(&self, width: usize) -> usize {
        self.cells.len() - self.cells.partition_point(|&cell| cell <= width)
    }

    fn is_mostly_wider_than(&self, width: usize) -> bool {
        self.count_wider_than(width) * 2 > self.cells.len()
    }
}

/// Hands each line to `emit`. With no `limit`, as in a pipe, nothing wraps.
pub(super) fn draw(
    table: &Table,
    limit: Option<usize>,
    mut emit: impl FnMut(&str, Tone) -> io::Result<()>,
) -> io::Result<()> {
    let extents: Vec<Extent> = (0..table.columns.len()).map(|at| extent(table, at)).collect();
    let limit = limit.unwrap_or(usize::MAX);
    let headings: Vec<String> = table.columns.iter().map(|column| column.heading.clone()).collect();
    for (number, columns) in parts(table, &extents, limit).iter().enumerate() {
        if number > 0 {
            emit("", Tone::Plain)?;
        }
        let slots = arranged(table, columns, &extents, limit);
        for line in row_lines(&headings, &slots, limit, true) {
            emit(&line, Tone::Plain)?;
        }
        let width = slots.last().map_or(0, |last| last.start + last.width);
        emit(&"-".repeat(width.min(limit)), Tone::Plain)?;
        for row in &table.rows {
            for line in row_lines(&row.cells, &slots, limit, false) {
                emit(&line, row.tone)?;
            }
        }
    }
    Ok(())
}

fn width_of(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

fn extent(table: &Table, index: usize) -> Extent {
    let mut cells: Vec<usize> =
        table.rows.iter().map(|row| width_of(&printable(&row.cells[index]))).collect();
    cells.sort_unstable();
    let heading = printable(&table.columns[index].heading);
    let widths = cells.iter().copied().chain([width_of(&heading)]);
    let natural = widths.map(|width| if width > WIDEST_COLUMN { 0 } else { width }).max();
    let natural = natural.unwrap_or(0).max(1);
    let least = match table.columns[index].kind {
        ColumnKind::Number => heading.split(' ').map(width_of).chain(cells.last().copied()).max(),
        ColumnKind::Text | ColumnKind::Code => Some(NARROWEST_TEXT),
    };
    Extent { least: least.unwrap_or(0).min(natural), natural, cells }
}

/// The columns of each part. Every part has the column that names the rows.
fn parts(table: &Table, extents: &[Extent], limit: usize) -> Vec<Vec<usize>> {
    let key = table.columns.iter().position(|column| column.kind != ColumnKind::Number);
    let key = key.unwrap_or(0);
    // After the last figure, notes that few rows have can go under their row, and need no room.
    let last_figure = table.columns.iter().rposition(|column| column.kind == ColumnKind::Number);
    let trailing = last_figure.map_or(usize::MAX, |last| last + 1);
    let needs_room = |at: usize| at < trailing || extents[at].is_mostly_wider_than(0);
    let mut parts = vec![vec![key]];
    for index in (0..table.columns.len()).filter(|&index| index != key) {
        let has_room = |part: &[usize]| {
            let beside = part.iter().filter(|&&at| needs_room(at));
            let taken: usize = beside.map(|&at| extents[at].least + GAP).sum();
            part.len() == 1 || !needs_room(index) || taken + extents[index].least <= limit
        };
        match parts.last_mut() {
            Some(part) if has_room(part) => part.push(index),
            _ => parts.push(vec![key, index]),
        }
    }
    parts.iter_mut().for_each(|part| part.sort_unstable());
    parts
}

/// Names that follow their figures go first instead, if most would not fit on the rest of the line.
fn arranged(table: &Table, columns: &[usize], extents: &[Extent], limit: usize) -> Vec<Slot> {
    let in_order = slots(table, columns, extents, limit);
    let Some(key) = in_order.iter().position(|slot| !slot.is_number) else { return in_order };
    let room = limit.saturating_sub(in_order[key].start);
    if !extents[columns[key]].is_mostly_wider_than(room) {
        return in_order;
    }
    let mut columns = columns.to_vec();
    columns[..=key].rotate_right(1);
    slots(table, &columns, extents, limit)
}

/// Hands out the spare room a character at a time, to the column where most cells lack it.
fn slots(table: &Table, columns: &[usize], extents: &[Extent], limit: usize) -> Vec<Slot> {
    let mut widths: Vec<usize> = columns.iter().map(|&index| extents[index].least).collect();
    let taken = widths.iter().sum::<usize>() + GAP * (columns.len() - 1);
    for _ in taken..limit {
        let wanting = (0..columns.len()).filter(|&at| widths[at] < extents[columns[at]].natural);
        let need = |&at: &usize| {
            let cut_short = extents[columns[at]].count_wider_than(widths[at]);
            // Sentences wrap better than names do.
            let weight = if table.columns[columns[at]].kind == ColumnKind::Text { 1 } else { 8 };
            cut_short * weight
        };
        let Some(neediest) = wanting.rev().max_by_key(need) else { break };
        widths[neediest] += 1;
    }
    let mut start = 0;
    let slot = |(&column, width): (&usize, usize)| {
        let is_number = table.columns[column].kind == ColumnKind::Number;
        let slot = Slot { column, start, width, is_number };
        start += width + GAP;
        slot
    };
    columns.iter().zip(widths).map(slot).collect()
}

fn row_lines(cells: &[String], slots: &[Slot], limit: usize, is_heading: bool) -> Vec<String> {
    let mut lines = vec![String::new()];
    // No cell starts above the one before it.
    let mut top = 0;
    for (position, slot) in slots.iter().enumerate() {
        let cell = printable(&cells[slot.column]);
        let text = cell.trim_start_matches(' ');
        // Leading spaces show nesting.
        let indent = (cell.len() - text.len()).min(limit / 2);
        if text.is_empty() {
            continue;
        }
        // Words may run on over empty cells.
        let next = slots[position + 1..].iter().find(|next| !cells[next.column].is_empty());
        let end = next.map_or(limit, |next| next.start - GAP);
        let end = if slot.is_number { slot.start + slot.width } else { end };
        let most_lines = match next {
            _ if is_heading => usize::MAX,
            // The end of a wrapped name at the margin would look like the start of the next row.
            Some(_) if position == 0 => 1,
            _ if end.saturating_sub(slot.start) < CRAMPED_BELOW => MOST_CRAMPED_LINES,
            _ => usize::MAX,
        };
        let (start, pieces) = pieces(text, slot.start + indent..end, limit, most_lines);
        let mut number = top;
        for (index, piece) in pieces.iter().enumerate() {
            let width = width_of(piece);
            let spare = if slot.is_number { slot.width.saturating_sub(width) } else { 0 };
            let mut at = (start + spare).min(limit.saturating_sub(width));
            let end = |line: &String| if line.is_empty() { 0 } else { width_of(line) + GAP };
            if limit == usize::MAX {
                at = at.max(end(&lines[0]));
            }
            while lines.get(number).is_some_and(|line| end(line) > at) {
                number += 1;
            }
            lines.resize(lines.len().max(number + 1), String::new());
            let spaces = at - width_of(&lines[number]);
            lines[number].extend(std::iter::repeat_n(' ', spaces));
            lines[number].push_str(piece.trim_end());
            top = if index == 0 { number } else { top };
            number += 1;
        }
    }
    lines
}

/// A cell's lines, and where they start: within its space if they fit there, or else jutting out.
fn pieces<'a>(
    text: &'a str,
    space: Range<usize>,
    limit: usize,
    most_lines: usize,
) -> (usize, Vec<Cow<'a, str>>) {
    let (start, room) = (space.start, space.len());
    if limit == usize::MAX || (width_of(text) <= room && start + width_of(text) <= limit) {
        return (start, vec![text.into()]);
    }
    let widest = limit - CONTINUATION_INDENT;
    let room = room.min(limit.saturating_sub(start));
    let within = wrapped(text, room, widest);
    if within.len() <= most_lines && within.iter().all(|piece| width_of(piece) <= room) {
        return (start, within);
    }
    let jutting = wrapped(text, widest, widest);
    let longest = jutting.iter().map(|piece| width_of(piece)).max().unwrap_or(0);
    let start = if start + longest <= limit { start } else { CONTINUATION_INDENT };
    (start, jutting)
}

#[cfg(test)]
mod tests {
    use super::super::Column;
    use super::*;

    fn lines(table: &Table, limit: Option<usize>) -> Vec<String> {
        let mut lines = Vec::new();
        let keep = |line: &str, _| {
            lines.push(line.to_owned());
            Ok(())
        };
        draw(table, limit, keep).unwrap();
        lines
    }

    #[test]
    fn one_long_name_pads_no_other_row() {
        let mut table = Table::new(vec![Column::code("Name"), Column::number("Size")]);
        table.row(vec!["x".repeat(5000), "8".into()]);
        table.row(vec!["  nested".into(), "1,024".into()]);
        let long = format!("{}  8", "x".repeat(5000));
        assert_eq!(
            lines(&table, None),
            ["Name       Size", "---------------", &long, "  nested  1,024"]
        );
    }

    fn figures_then(last: Column, cells: &[&str]) -> Table {
        let mut table = Table::new(vec![Column::number("Size"), Column::number("Padding"), last]);
        for cell in cells {
            table.row(vec!["8".into(), "0".into(), (*cell).into()]);
        }
        table
    }

    #[test]
    fn names_that_jut_out_start_in_one_column() {
        let names = ["a", "b", "c", "debug_store_buffers", "saved_cmdlines_buffer"];
        let drawn = lines(&figures_then(Column::code("Type"), &names), Some(30));
        let figures = "   8        0";
        assert_eq!(drawn[4], "   8        0  c");
        assert_eq!(
            drawn[5..],
            [figures, "  debug_store_buffers", figures, "  saved_cmdlines_buffer"]
        );
    }

    #[test]
    fn names_go_first_if_most_do_not_fit_last() {
        let names = ["a", "debug_store_buffers", "saved_cmdlines_buffer"];
        let table = figures_then(Column::code("Type"), &names);
        let drawn = lines(&table, Some(30));
        assert_eq!(drawn[0], "Type             Size  Padding");
        assert_eq!(drawn[2..4], ["a                   8        0", "debug_store_buffers"]);
        assert_eq!(lines(&table, None)[0], "Size  Padding  Type");
    }

    #[test]
    fn a_last_column_gets_room_if_most_rows_fill_it() {
        let drawn = |notes: [&str; 3]| {
            let columns = [Column::code("Type"), Column::number("Rounding"), Column::text("Note")];
            let mut table = Table::new(columns.into());
            for note in notes {
                table.row(vec!["item".into(), "0".into(), note.into()]);
            }
            lines(&table, Some(20))
        };
        let filled = drawn(["pointer", "pointer", ""]);
        assert_eq!(filled[2..6], ["item         0", "item         0", "item         0", ""]);
        assert_eq!([&filled[6], &filled[8]], ["Type  Note", "item  pointer"]);
        assert!(!drawn(["pointer", "", ""]).contains(&String::new()));
    }

    #[test]
    fn any_table_fits_with_every_word_whole() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let limit = random.usize(20..100);
            let kinds: Vec<usize> = (0..random.usize(1..12)).map(|_| random.usize(0..3)).collect();
            let mut words = Vec::new();
            let mut cell = |kind: usize| {
                let (count, longest) =
                    if kind == 0 { (1, 9) } else { (random.usize(0..6), limit - 6) };
                let first = words.len();
                for _ in 0..count {
                    let length = random.usize(1..longest) >> random.u32(0..3);
                    words.push(format!("{}{}", words.len(), "w".repeat(length)));
                }
                words[first..].join(" ")
            };
            let makers: [fn(String) -> Column; 3] = [Column::number, Column::code, Column::text];
            let mut table =
                Table::new(kinds.iter().map(|&kind| makers[kind](cell(kind))).collect());
            for _ in 0..4 {
                table.row(kinds.iter().map(|&kind| cell(kind)).collect());
            }
            let drawn = lines(&table, Some(limit));
            let whole = drawn.join("\n");
            assert!(drawn.iter().all(|line| line.len() <= limit), "{limit}\n{whole}");
            let shown: Vec<&str> = whole.split_whitespace().collect();
            assert!(words.iter().all(|word| shown.contains(&word.as_str())), "{whole}");
        }
    }
}
