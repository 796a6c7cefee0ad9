//! psql's aligned and wrapped tables, with any border and line style. Markdown tables fit too.

use std::borrow::Cow;

use unicode_width::UnicodeWidthChar;

use super::columns::{Header, footer, is_row_fragment};
use super::cursor::Cursor;
use super::rows::Rows;
use slabfit_binary::Error;

pub(super) const BARS: [char; 3] = ['|', '│', '║'];
/// psql ends a cell with one of these if its text has a line break there.
const BREAK_MARKS: [char; 2] = ['+', '↵'];
/// psql ends a cell with one of these if it wrapped the text, and starts the next line with it.
const WRAP_MARKS: [char; 2] = ['.', '…'];

pub(super) struct Table {
    pub(super) header: Header,
    /// `None` for border 0, where only position tells the cells apart.
    bar: Option<char>,
    is_framed: bool,
    /// The screen columns at which the second and later cells start.
    starts: Vec<usize>,
}

impl Table {
    /// The table that starts at `cursor`, which moves to its first row.
    pub(super) fn at(cursor: &mut Cursor) -> Option<Self> {
        let mut body = *cursor;
        let line = body.next()?;
        let rule = body.find(|line| !line.trim().is_empty()).filter(|line| is_rule(line));
        let bar = BARS.into_iter().find(|&bar| line.contains(bar));
        let is_framed = line.trim_start().starts_with(BARS);
        let (headings, starts): (Vec<&str>, Vec<usize>) = match bar {
            Some(bar) => {
                let inside = if is_framed { unframed(line) } else { line };
                let is_padded = inside.split(bar).skip(1).all(|cell| cell.starts_with(' '));
                if rule.is_none() && !(is_padded && inside.contains(&format!(" {bar}"))) {
                    return None;
                }
                let bars = inside.chars().enumerate().filter(|&(_, c)| c == bar);
                (inside.split(bar).collect(), bars.map(|(at, _)| at + 1).collect())
            }
            None => {
                let starts = dash_starts(rule?);
                (cut_at(line, &starts), starts)
            }
        };
        let header = match Header::new(&headings) {
            Some(header) if rule.is_some() => {
                *cursor = body;
                header
            }
            Some(header) => {
                cursor.next();
                header
            }
            None => Header::implied_by(&headings)?,
        };
        Some(Self { header, bar, is_framed, starts })
    }

    pub(super) fn read(self, cursor: &mut Cursor, rows: &mut Rows) -> Result<(), Error> {
        while let Some(line) = cursor.peek() {
            let start = *cursor;
            let mut fields = self.fields(line);
            if self.header.fits(&fields) {
                cursor.next();
                while let Some(more) = cursor.peek().and_then(|line| self.continuation(line)) {
                    fields.iter_mut().zip(more).for_each(|(text, more)| extend(text, &more));
                    cursor.next();
                }
                rows.add(start.line_number(), &self.header.cells(fields), start.is_unterminated())?;
                continue;
            }
            if super::table_starts_at(start) {
                break;
            }
            cursor.next();
            if let Some(stated) = footer(line) {
                return rows.end_table(Some(stated));
            }
            let is_cut = start.is_unterminated() && line.contains(BARS) && !is_rule(line);
            if is_cut || self.bar.is_some_and(|bar| is_row_fragment(line, bar)) {
                rows.lose(start.line_number());
            }
        }
        rows.end_table(None)
    }

    fn fields<'a>(&self, line: &'a str) -> Vec<Cow<'a, str>> {
        match self.bar {
            Some(bar) => self.header.split(if self.is_framed { unframed(line) } else { line }, bar),
            None => cut_at(line, &self.starts).into_iter().map(Cow::Borrowed).collect(),
        }
    }

    /// The cells of a line that only carries on the text of the row above.
    fn continuation<'a>(&self, line: &'a str) -> Option<Vec<Cow<'a, str>>> {
        let mut fields = self.fields(line);
        if fields.len() != self.header.len() && line.contains([':', ';']) {
            // The old-ascii style puts these in place of the bars.
            let cells = cut_at(if self.is_framed { unframed(line) } else { line }, &self.starts);
            fields =
                cells.iter().map(|cell| cell.trim_end_matches([':', ';', '|']).into()).collect();
        }
        let is_more = fields.len() == self.header.len()
            && self.header.has_no_figures(&fields)
            && (line.starts_with([' ', '.', '…'])
                || line.starts_with(BARS)
                || self.is_wrapping(line));
        is_more.then_some(fields)
    }

    /// Without a border, the rest of a wrapped name starts in the margin, as a remark would.
    fn is_wrapping(&self, line: &str) -> bool {
        self.bar.is_none() && line.ends_with(' ')
    }
}

/// Adds the next line of a cell to its text.
pub(super) fn extend(text: &mut Cow<str>, more: &str) {
    let so_far = text.trim_end();
    let joined = if let Some(kept) = so_far.strip_suffix(BREAK_MARKS) {
        format!("{}\n{}", kept.trim_end(), more.strip_prefix(' ').unwrap_or(more))
    } else if more.trim().is_empty() {
        return;
    } else if let Some(kept) = so_far.strip_suffix(WRAP_MARKS) {
        format!("{kept}{}", more.strip_prefix(WRAP_MARKS).unwrap_or(more))
    } else {
        format!("{so_far}\n{}", more.strip_prefix(' ').unwrap_or(more))
    };
    *text = Cow::Owned(joined);
}

pub(super) fn unframed(line: &str) -> &str {
    let line = line.trim();
    let line = line.strip_prefix(BARS).unwrap_or(line);
    line.strip_suffix(BARS).unwrap_or(line)
}

pub(super) fn is_rule(line: &str) -> bool {
    let is_box_drawing = |c: char| ('\u{2500}'..='\u{257f}').contains(&c);
    line.contains(['-', '─', '═']) && line.chars().all(|c| "-+|: ".contains(c) || is_box_drawing(c))
}

/// Where each run of dashes but the first starts.
fn dash_starts(rule: &str) -> Vec<usize> {
    let pairs = rule.chars().zip(rule.chars().skip(1)).enumerate();
    let starts =
        pairs.filter(|&(_, (left, right))| left == ' ' && right != ' ').map(|(at, _)| at + 1);
    starts.skip(usize::from(rule.starts_with(' '))).collect()
}

/// Cuts `line` at the given screen columns. Cells beyond its end are empty.
fn cut_at<'a>(line: &'a str, starts: &[usize]) -> Vec<&'a str> {
    let mut cells = Vec::with_capacity(starts.len() + 1);
    let (mut column, mut from) = (0, 0);
    for (at, character) in line.char_indices() {
        if starts.get(cells.len()).is_some_and(|&start| column >= start) {
            cells.push(&line[from..at]);
            from = at;
        }
        column += character.width().unwrap_or(1);
    }
    cells.push(&line[from..]);
    cells.resize(starts.len() + 1, "");
    cells
}
