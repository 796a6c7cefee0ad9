//! psql's expanded output, one line per column: aligned with any border, unaligned, or CSV.

use std::borrow::Cow;

use super::aligned::{self, BARS};
use super::columns::{Cells, Column, Header, starts_with_digit};
use super::cursor::Cursor;
use super::rows::Rows;
use slabfit_binary::Error;

/// No record has more lines than this, even with a long ident.
const MAX_RECORD_LINES: usize = 1100;

pub(super) struct Table {
    /// The view's columns, in the order in which each record gives them.
    columns: Vec<Column>,
    style: Style,
}

#[derive(Clone, Copy)]
struct Style {
    is_framed: bool,
    /// A space for border 0.
    separator: char,
    is_padded: bool,
}

impl Style {
    fn of(line: &str) -> Option<Self> {
        let is_framed = line.starts_with(BARS);
        let line = if is_framed { aligned::unframed(line) } else { line };
        let after_key =
            line.trim_start().trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        let is_padded = after_key.starts_with(' ');
        let separator = match after_key.trim_start_matches(' ').chars().next()? {
            bar if BARS.contains(&bar) => bar,
            _ if is_padded => ' ',
            other => Some(other).filter(|&c| ",;\t".contains(c))?,
        };
        Some(Self { is_framed, separator, is_padded })
    }

    /// The key is blank where a line carries on the value above.
    fn split(self, line: &str) -> (&str, &str) {
        let line = if self.is_framed { aligned::unframed(line) } else { line };
        // The old-ascii style marks a continued value with the other two.
        let is_separator = |c| c == self.separator || (self.is_padded && ":;".contains(c));
        let (key, value) = line.split_once(is_separator).unwrap_or((line, ""));
        (key.trim(), if self.separator == ' ' { value.trim_start() } else { value })
    }
}

impl Table {
    /// The table whose first record starts at `cursor`.
    pub(super) fn at(cursor: Cursor) -> Option<Self> {
        let style = Style::of(cursor.peek()?)?;
        let first = Column::named(style.split(cursor.peek()?).0)?;
        let mut columns = Vec::new();
        for line in cursor.take(MAX_RECORD_LINES).take_while(|line| record_number(line).is_none()) {
            let (key, value) = style.split(line);
            match Column::named(key) {
                Some(column) if column == first && !columns.is_empty() => break,
                Some(column) if column.is_bytes() && !starts_with_digit(value) => return None,
                Some(column) if !columns.contains(&column) => columns.push(column),
                _ => {}
            }
        }
        Header::of(columns.iter().copied().map(Some).collect())?;
        Some(Self { columns, style })
    }

    pub(super) fn read(self, cursor: &mut Cursor, rows: &mut Rows) -> Result<(), Error> {
        while let Some(line) = cursor.peek() {
            if self.is_line_of(self.columns[0], line) {
                let line_number = cursor.line_number();
                let is_unterminated = !cursor.rest().ends_with('\n');
                match self.record(cursor) {
                    Some(cells) => {
                        rows.add(line_number, &cells, is_unterminated && cursor.rest().is_empty())?
                    }
                    None => rows.lose(line_number),
                }
                continue;
            }
            let number = record_number(line);
            if number == Some(1) || (number.is_none() && super::wide_table_starts_at(*cursor)) {
                break;
            }
            let line_number = cursor.line_number();
            cursor.next();
            if number.is_some() && cursor.rest().trim().is_empty() {
                rows.lose(line_number);
            }
        }
        rows.end_table(None)
    }

    fn is_line_of(&self, column: Column, line: &str) -> bool {
        let key = self.style.split(line).0;
        key == column.heading() || Column::named(key) == Some(column)
    }

    /// The record at `cursor`, which moves past it. `None` if it lacks a column.
    fn record<'a>(&self, cursor: &mut Cursor<'a>) -> Option<Cells<'a>> {
        let mut cells = Cells::default();
        for (index, &column) in self.columns.iter().enumerate() {
            let mut text = Cow::Borrowed(self.style.split(cursor.next()?).1);
            let next = self.columns.get(index + 1);
            let is_raw_ident = column == Column::Ident && !self.style.is_padded;
            while let Some(line) = cursor.peek() {
                let (key, more) = self.style.split(line);
                if next.is_some_and(|&next| self.is_line_of(next, line)) {
                    break;
                }
                let is_next_record =
                    record_number(line).is_some() || self.is_line_of(self.columns[0], line);
                if self.style.is_padded && key.is_empty() && !line.is_empty() && !column.is_number()
                {
                    aligned::extend(&mut text, more);
                } else if is_raw_ident && (next.is_some() || !(is_next_record || line.is_empty())) {
                    text.to_mut().extend(["\n", line]);
                } else if next.is_none() {
                    break;
                } else if is_next_record {
                    return None;
                }
                cursor.next();
            }
            cells[column] = Some(self.unquoted(text));
        }
        Some(cells)
    }

    fn unquoted<'a>(&self, text: Cow<'a, str>) -> Cow<'a, str> {
        match text.strip_prefix('"').and_then(|text| text.strip_suffix('"')) {
            Some(inside) if ",;".contains(self.style.separator) => {
                inside.replace("\"\"", "\"").into()
            }
            _ => text,
        }
    }
}

/// The number in `-[ RECORD 7 ]-`, or in border 0's `* Record 7`.
fn record_number(line: &str) -> Option<usize> {
    let rest = match line.strip_prefix("* Record ") {
        Some(rest) => rest,
        None => line.split_once("[ RECORD ").filter(|(rule, _)| aligned::is_rule(rule))?.1,
    };
    rest.split(' ').next()?.parse().ok()
}
