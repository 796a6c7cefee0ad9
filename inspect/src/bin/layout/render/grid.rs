//! Fits a table to the screen, for comfy-table to lay out.
//!
//! comfy-table wraps a cell within its column, and would split a word that is wider. So a cell that
//! its column cannot hold is lifted out onto a line of its own, and a table with too many columns is
//! drawn in parts. No word is split unless it is longer than a line.

use std::borrow::Cow;
use std::io;

use comfy_table::{CellAlignment, ColumnConstraint, LineStyle, TableStyle, Width};
use rayon::prelude::*;
use unicode_width::UnicodeWidthStr;

use super::document::{ColumnKind, Table, Tone};
use super::text::{printable, wrapped};

const GAP: usize = 2;
/// The widths are settled first, so a long table can be drawn in batches, on every thread.
const BATCH_ROWS: usize = 256;
/// A longer name, such as a template's, does not widen its column, where it would pad every row.
const WIDEST_COLUMN: usize = 80;
/// Words need about this much to be read.
const NARROWEST_TEXT: usize = 12;
/// In a narrower column, a cell that would take more than two lines is lifted out.
const CRAMPED_BELOW: usize = 24;
const LIFTED_INDENT: &str = "  ";

// No cell has these characters, because `printable` spells them out.
/// Where rows may wrap, it fills the line that follows each, which tells whose the lines above it are.
const ROW_END: char = '\x1e';
/// Keeps the place of a cell that is too long for its column, where each row must be one line.
const PLACEHOLDER: &str = "\x1a";

const STYLE: TableStyle = TableStyle::new()
    .header_separator(LineStyle::none().fill(ROW_END))
    .row_separator(LineStyle::none().fill(ROW_END));

struct Cell<'a> {
    text: Cow<'a, str>,
    width: usize,
    /// The width of the widest piece that must stay on one line.
    unbroken: usize,
}

/// A column's contents, and the room that they need.
struct Extent<'a> {
    kind: ColumnKind,
    /// The heading, then one for each row.
    cells: Vec<Cell<'a>>,
    /// Of the rows' cells, in ascending order.
    widths: Vec<usize>,
    /// With nothing wrapped.
    natural: usize,
    least: usize,
}

impl<'a> Extent<'a> {
    fn new(table: &'a Table, index: usize, limit: Option<usize>) -> Self {
        let kind = table.columns[index].kind;
        let cell = |text: &'a String, may_wrap: bool| {
            let text = printable(text);
            let width = text.width();
            // Wrapping would lose the leading spaces that show nesting.
            let words = text.split(' ').filter(|_| may_wrap && !text.starts_with(' '));
            Cell { unbroken: words.map(str::width).max().unwrap_or(width), width, text }
        };
        // The end of a wrapped name at the margin would look like the start of the next row.
        let may_wrap = index > 0 && kind != ColumnKind::Number;
        let mut cells = vec![cell(&table.columns[index].heading, true)];
        cells.extend(table.rows.iter().map(|row| cell(&row.cells[index], may_wrap)));
        let sorted = |measure: fn(&Cell) -> usize| {
            let mut widths: Vec<usize> = cells[1..].iter().map(measure).collect();
            widths.sort_unstable();
            widths
        };
        let (widths, unbroken) = (sorted(|cell| cell.width), sorted(|cell| cell.unbroken));

        let is_last = index + 1 == table.columns.len();
        let may_fill_line = limit.is_some() && (is_last || kind == ColumnKind::Text);
        let widening = cells.iter().filter(|cell| may_fill_line || cell.width <= WIDEST_COLUMN);
        let natural = widening.map(|cell| cell.width).max().unwrap_or(0).max(1);
        let needed = match kind {
            ColumnKind::Number => unbroken.last().copied().unwrap_or(1),
            _ => unbroken.get(unbroken.len() / 2).copied().unwrap_or(0).max(NARROWEST_TEXT),
        };
        let half_line = limit.map_or(usize::MAX, |limit| (limit - GAP) / 2);
        let least = needed.max(cells[0].unbroken).clamp(1, natural.min(half_line));
        Self { kind, cells, widths, natural, least }
    }
}

/// Hands each line to `emit`. With no `limit`, as in a pipe, nothing wraps.
pub(super) fn draw(
    table: &Table,
    limit: Option<usize>,
    mut emit: impl FnMut(&str, Tone) -> io::Result<()>,
) -> io::Result<()> {
    let key = table.columns.iter().position(|column| column.kind != ColumnKind::Number);
    let key = key.unwrap_or(0);
    let extents: Vec<Extent> =
        (0..table.columns.len()).map(|at| Extent::new(table, at, limit)).collect();
    for (number, columns) in parts(&extents, key, limit).iter().enumerate() {
        if number > 0 {
            emit("", Tone::Plain)?;
        }
        // Row 0 is the headings. A later part leaves out the rows of which it says nothing.
        let says_more = |row: usize| {
            columns.iter().any(|&at| at != key && !extents[at].cells[row].text.is_empty())
        };
        let rows = (0..=table.rows.len()).filter(|&row| number == 0 || row == 0 || says_more(row));
        let rows: Vec<usize> = rows.collect();
        let columns: Vec<&Extent> = columns.iter().map(|&at| &extents[at]).collect();
        let widths = widths(&columns, limit);
        let lines_of = |rows: &[usize]| part_lines(&columns, &widths, rows, limit);
        let drawn = match rows.len() {
            ..=BATCH_ROWS => lines_of(&rows),
            _ => rows.par_chunks(BATCH_ROWS).flat_map_iter(lines_of).collect(),
        };
        for (row, lines) in rows.iter().zip(drawn) {
            let tone = row.checked_sub(1).map_or(Tone::Plain, |row| table.rows[row].tone);
            lines.iter().try_for_each(|line| emit(line, tone))?;
        }
    }
    Ok(())
}

/// The columns of each part. Every part has `key`, the column that names the rows.
fn parts(extents: &[Extent], key: usize, limit: Option<usize>) -> Vec<Vec<usize>> {
    let mut parts = vec![vec![key]];
    for index in (0..extents.len()).filter(|&index| index != key) {
        let has_room = |part: &[usize]| {
            let taken: usize = part.iter().map(|&at| extents[at].least + GAP).sum();
            limit.is_none_or(|limit| taken + extents[index].least <= limit)
        };
        match parts.last_mut() {
            Some(part) if has_room(part) => part.push(index),
            _ => parts.push(vec![key, index]),
        }
    }
    parts.iter_mut().for_each(|part| part.sort_unstable());
    parts
}

/// Hands out the spare room a character at a time, to the column where most cells lack it.
fn widths(columns: &[&Extent], limit: Option<usize>) -> Vec<usize> {
    let mut widths: Vec<usize> = columns.iter().map(|column| column.least).collect();
    let taken = widths.iter().sum::<usize>() + GAP * (columns.len() - 1);
    for _ in taken..limit.unwrap_or(usize::MAX) {
        let wanting = (0..columns.len()).filter(|&at| widths[at] < columns[at].natural);
        let need = |&at: &usize| {
            let cells = &columns[at].widths;
            let cut_short = cells.len() - cells.partition_point(|&cell| cell <= widths[at]);
            // Sentences wrap better than names do.
            cut_short * if columns[at].kind == ColumnKind::Text { 1 } else { 8 }
        };
        let Some(neediest) = wanting.rev().max_by_key(need) else { break };
        widths[neediest] += 1;
    }
    widths
}

/// The lines of each of `rows`. Those of the headings end with the rule.
fn part_lines(
    columns: &[&Extent],
    widths: &[usize],
    rows: &[usize],
    limit: Option<usize>,
) -> Vec<Vec<String>> {
    let is_lifted = |row: usize, at: usize| {
        let (cell, width) = (&columns[at].cells[row], widths[at]);
        let is_cramped = row > 0 && width < CRAMPED_BELOW && cell.width > 2 * width;
        if limit.is_some() { cell.unbroken > width || is_cramped } else { cell.width > width }
    };
    let mut grid = comfy_table::Table::new();
    grid.load_style(if limit.is_some() { STYLE } else { TableStyle::new() });
    for &row in rows {
        let cells = (0..columns.len()).map(|at| match (is_lifted(row, at), limit) {
            (false, _) => columns[at].cells[row].text.clone(),
            (true, None) => PLACEHOLDER.repeat(widths[at]).into(),
            (true, Some(_)) => "".into(),
        });
        if row == 0 {
            grid.set_header(cells)
        } else {
            grid.add_row(cells)
        };
    }
    for (at, column) in grid.column_iter_mut().enumerate() {
        let gap = if at + 1 < columns.len() { GAP } else { 0 };
        let width = u16::try_from(widths[at] + gap).unwrap_or(u16::MAX);
        column.set_padding((0, gap as u16));
        column.set_constraint(ColumnConstraint::Absolute(Width::Fixed(width)));
        if columns[at].kind == ColumnKind::Number {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }

    let drawn: Vec<String> = grid.lines().collect();
    let with_lifted_cells = |(&row, lines): (&usize, &[String])| {
        let mut lines: Vec<String> = lines.iter().map(|line| line.trim_end().to_owned()).collect();
        for at in (0..columns.len()).filter(|&at| is_lifted(row, at)) {
            let text = &columns[at].cells[row].text;
            match limit {
                None => lines[0] = lines[0].replacen(&PLACEHOLDER.repeat(widths[at]), text, 1),
                Some(limit) => {
                    lines.retain(|line| !line.is_empty());
                    // Only the first column's cell goes above, so a row is read in its order.
                    let (place, indent) =
                        if at == 0 { (0, "") } else { (lines.len(), LIFTED_INDENT) };
                    lines.splice(place..place, own_lines(text, indent, limit));
                }
            }
        }
        if row == 0 {
            lines.push("-".repeat(widths.iter().sum::<usize>() + GAP * (widths.len() - 1)));
        }
        lines
    };
    match limit {
        Some(_) => rows
            .iter()
            .zip(drawn.split(|it| it.starts_with(ROW_END)))
            .map(with_lifted_cells)
            .collect(),
        None => rows.iter().zip(drawn.chunks(1)).map(with_lifted_cells).collect(),
    }
}

/// A lifted cell, which keeps as much of its nesting as its longest word leaves room for.
fn own_lines(cell: &str, indent: &str, limit: usize) -> Vec<String> {
    let text = cell.trim_start_matches(' ');
    let longest_word = text.split(' ').map(str::width).max().unwrap_or(0);
    let most = limit.checked_sub(longest_word).unwrap_or(limit).min(limit / 2);
    let indent = (indent.len() + cell.len() - text.len()).min(most);
    let lines = wrapped(text, limit - indent, limit - indent);
    lines.iter().map(|line| format!("{:indent$}{line}", "")).collect()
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
        let long = format!("{}      8", "x".repeat(5000));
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
    fn a_long_name_after_its_figures_goes_below_them() {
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
    fn a_long_name_in_the_first_column_goes_above_its_figures() {
        let mut table = Table::new(vec![Column::code("Name"), Column::number("Size")]);
        table.row(vec!["  a_name_of_19_letters".into(), "8".into()]);
        table.row(vec!["short".into(), "16".into()]);
        let drawn = lines(&table, Some(24));
        let expected =
            ["  a_name_of_19_letters", "                       8", "short                 16"];
        assert_eq!(drawn[2..], expected);
    }

    #[test]
    fn a_later_part_has_only_the_rows_that_it_adds_to() {
        let columns = [Column::code("Type"), Column::number("Rounding"), Column::text("Note")];
        let mut table = Table::new(columns.into());
        table.row(vec!["item".into(), "0".into(), "pointer".into()]);
        table.row(vec!["node".into(), "8".into()]);
        let drawn = lines(&table, Some(20));
        assert_eq!(drawn[2..5], ["item         0", "node         8", ""]);
        assert_eq!(drawn[5..], ["Type  Note", "-------------", "item  pointer"]);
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
