//! CSV, `COPY` text and psql's unaligned output.
//!
//! They can share a header and differ only in how an awkward ident is written: CSV quotes it, `COPY`
//! escapes it, and psql prints it as it is, separators and line breaks included.

use std::borrow::Cow;

use super::columns::{Column, Header, footer, is_row_fragment, starts_with_digit};
use super::cursor::Cursor;
use super::rows::Rows;
use crate::read::csv::Csv;
use slabfit_binary::Error;

const SEPARATORS: [char; 4] = [',', '\t', ';', '|'];
/// The server clips an ident to 1,023 bytes, so no row comes near this.
const MAX_ROW_BYTES: usize = 8 * 1024;
const COPY_NULL: &str = "\\N";

pub(super) struct Table {
    pub(super) header: Header,
    splitter: Splitter,
    is_copy_text: bool,
    /// Lines before this are known to start no row, so a long run of them is not searched again.
    barren_until: usize,
}

impl Table {
    /// The table that starts at `cursor`, which moves to its first row.
    pub(super) fn at(cursor: &mut Cursor) -> Option<Self> {
        let line = cursor.peek()?;
        let mut separators = SEPARATORS.into_iter().filter(|&separator| line.contains(separator));
        separators.find_map(|separator| {
            let mut splitter = Splitter { separator, quoted: None };
            let mut ahead = *cursor;
            let fields = splitter.fields(&mut ahead)?;
            let (header, mut body) = match Header::new(&fields) {
                Some(header) => (header, ahead),
                None => (Header::implied_by(&fields)?, *cursor),
            };
            let is_copy_text =
                body.take(100).any(|line| line.split(separator).any(|field| field == COPY_NULL));
            let mut table = Self { header, splitter, is_copy_text, barren_until: 0 };
            while body.peek()?.trim_matches([separator, ' ']).is_empty() {
                body.next();
            }
            // The select list of a query above the table looks like a header, but no row follows.
            table.row(&mut body.clone())?;
            *cursor = body;
            Some(table)
        })
    }

    pub(super) fn read(mut self, cursor: &mut Cursor, rows: &mut Rows) -> Result<(), Error> {
        let separator = self.splitter.separator;
        while let Some(line) = cursor.peek() {
            if line.trim_matches([separator, ' ']).is_empty() {
                cursor.next();
                continue;
            }
            let start = *cursor;
            if let Some(fields) = self.row(cursor) {
                let may_be_cut = cursor.rest().is_empty() && !start.rest().ends_with('\n');
                rows.add(start.line_number(), &self.header.cells(fields), may_be_cut)?;
                continue;
            }
            if super::table_starts_at(start) {
                break;
            }
            cursor.next();
            if let Some(stated) = footer(line) {
                return rows.end_table(Some(stated));
            }
            if is_row_fragment(line, separator)
                || (start.is_unterminated() && line.contains(separator))
            {
                rows.lose(start.line_number());
            }
        }
        rows.end_table(None)
    }

    /// The row at `cursor`, which moves past it.
    fn row<'a>(&mut self, cursor: &mut Cursor<'a>) -> Option<Vec<Cow<'a, str>>> {
        let fields = self.regular_row(cursor).or_else(|| self.unquoted_row(cursor))?;
        Some(if self.is_copy_text { fields.into_iter().map(copy_field).collect() } else { fields })
    }

    fn regular_row<'a>(&mut self, cursor: &mut Cursor<'a>) -> Option<Vec<Cow<'a, str>>> {
        let mut ahead = *cursor;
        let mut fields = if self.is_copy_text && self.splitter.separator == '\t' {
            ahead.next()?.split('\t').map(Cow::Borrowed).collect()
        } else {
            self.splitter.fields(&mut ahead)?
        };
        while fields.len() > self.header.len() && fields.pop_if(|f| f.is_empty()).is_some() {}
        self.header.fits(&fields).then(|| {
            *cursor = ahead;
            fields
        })
    }

    /// Joins lines until they make a row, because psql leaves an ident's line breaks in.
    fn unquoted_row<'a>(&mut self, cursor: &mut Cursor<'a>) -> Option<Vec<Cow<'a, str>>> {
        let (separator, text) = (self.splitter.separator, cursor.rest());
        let ident = self.header.position(Column::Ident);
        if cursor.line_number() < self.barren_until {
            return None;
        }
        let mut ahead = *cursor;
        loop {
            let line = ahead.next()?;
            let row = text[..text.len() - ahead.rest().len()].trim_end_matches('\n');
            let fields = self.header.split(row, separator);
            if self.header.fits(&fields) {
                let is_sound =
                    |(at, field): (usize, &Cow<str>)| Some(at) == ident || !field.contains('\n');
                // A remark with a comma in it must not swallow the row below.
                let is_remark = separator != '|'
                    && row.len() > line.len()
                    && self
                        .splitter
                        .fields(&mut Cursor::new(line))
                        .is_some_and(|f| self.header.fits(&f));
                // With no ident to take them, surplus separators are more likely those of 8,192.
                let name = self.header.position(Column::Name).filter(|_| ident.is_none());
                let last_piece = name.and_then(|at| fields[at].rsplit_once(separator));
                let is_split_number = last_piece.is_some_and(|(_, piece)| starts_with_digit(piece));
                if is_remark || is_split_number || !fields.iter().enumerate().all(is_sound) {
                    return None;
                }
                *cursor = ahead;
                return Some(fields);
            }
            if row.len() > MAX_ROW_BYTES {
                self.barren_until = cursor.line_number().midpoint(ahead.line_number());
                return None;
            }
            let is_header = Header::new(&line.split(separator).collect::<Vec<_>>()).is_some();
            if fields.len() <= ident? || is_header || is_row_fragment(line, separator) {
                return None;
            }
        }
    }
}

struct Splitter {
    separator: char,
    /// Costly to build, and most candidates for a header have no quotes.
    quoted: Option<Box<Csv>>,
}

impl Splitter {
    /// The CSV record at `cursor`, which moves past it. `None` if a quote is left open.
    fn fields<'a>(&mut self, cursor: &mut Cursor<'a>) -> Option<Vec<Cow<'a, str>>> {
        if !cursor.peek()?.contains('"') {
            return Some(cursor.next()?.split(self.separator).map(Cow::Borrowed).collect());
        }
        let csv = self.quoted.get_or_insert_with(|| Box::new(Csv::new(self.separator as u8)));
        cursor.advance(csv.read(cursor.rest(), MAX_ROW_BYTES)?);
        Some((0..).map_while(|index| Some(csv.field(index)?.to_owned().into())).collect())
    }
}

fn copy_field(field: Cow<'_, str>) -> Cow<'_, str> {
    match &*field {
        COPY_NULL => Cow::Borrowed(""),
        text if text.contains('\\') => Cow::Owned(unescape_copy(text)),
        _ => field,
    }
}

/// Undoes the backslashes of `COPY`'s text format.
pub(super) fn unescape_copy(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        plain.push(match character {
            '\\' => match characters.next().unwrap_or('\\') {
                'b' => '\x08',
                'f' => '\x0c',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'v' => '\x0b',
                other => other,
            },
            other => other,
        });
    }
    plain
}
