//! Saved rows of `pg_backend_memory_contexts`.
//!
//! Whatever stands above, between and below the tables is passed over: titles, queries, prompts and
//! timings. Each table is a dump, so the output of `\watch` is a series.

mod aligned;
mod columns;
mod cursor;
mod delimited;
mod expanded;
mod json;
mod rows;

use self::columns::Header;
use self::cursor::Cursor;
use self::rows::Rows;
use crate::dump::{Dump, invalid};
use slabfit_binary::Error;

enum Table {
    Aligned(aligned::Table),
    Delimited(delimited::Table),
    Expanded(expanded::Table),
    Json,
}

impl Table {
    /// The table that starts at `cursor`, which moves to its first row.
    fn at(cursor: &mut Cursor) -> Option<Self> {
        if json::starts_at(*cursor) {
            return Some(Self::Json);
        }
        Self::wide_at(cursor).or_else(|| expanded::Table::at(*cursor).map(Self::Expanded))
    }

    /// As [`Self::at`], for the forms with a row to a line.
    fn wide_at(cursor: &mut Cursor) -> Option<Self> {
        let aligned = aligned::Table::at(cursor).map(Self::Aligned);
        aligned.or_else(|| delimited::Table::at(cursor).map(Self::Delimited))
    }

    fn next(cursor: &mut Cursor) -> Option<Self> {
        loop {
            if !cursor.peek()?.trim().is_empty()
                && let Some(table) = Self::at(cursor)
            {
                return Some(table);
            }
            cursor.next();
        }
    }

    fn header(&self) -> Option<&Header> {
        match self {
            Self::Aligned(table) => Some(&table.header),
            Self::Delimited(table) => Some(&table.header),
            Self::Expanded(_) | Self::Json => None,
        }
    }
}

fn table_starts_at(mut cursor: Cursor) -> bool {
    cursor.peek().is_some_and(|line| !line.trim().is_empty()) && Table::at(&mut cursor).is_some()
}

fn wide_table_starts_at(mut cursor: Cursor) -> bool {
    cursor.peek().is_some_and(|line| !line.trim().is_empty())
        && Table::wide_at(&mut cursor).is_some()
}

pub(super) fn begins_in(head: &str) -> bool {
    Table::next(&mut Cursor::new(head)).is_some()
}

pub(super) fn read(text: &str, file: &str) -> Result<Vec<Dump>, Error> {
    let mut cursor = Cursor::new(text);
    let mut rows = Rows::new(file);
    while let Some(table) = Table::next(&mut cursor) {
        if let Some(column) = table.header().and_then(Header::repeated) {
            return Err(invalid(format!(
                "two columns are called {}. Keep only the view's",
                column.heading()
            )));
        }
        rows.other_columns = table.header().map(|header| header.others.clone()).unwrap_or_default();
        match table {
            Table::Aligned(table) => table.read(&mut cursor, &mut rows)?,
            Table::Delimited(table) => table.read(&mut cursor, &mut rows)?,
            Table::Expanded(table) => table.read(&mut cursor, &mut rows)?,
            Table::Json => json::read(&mut cursor, &mut rows)?,
        }
    }
    Ok(rows.into_dumps())
}
