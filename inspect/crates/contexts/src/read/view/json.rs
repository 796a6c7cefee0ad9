//! Rows as JSON objects: in an array, one to a line, or as psql and `COPY` print those.
//!
//! Objects are read one at a time, so what stands between them does not matter, and a file that was
//! cut still gives the rows that it has.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::aligned::{self, BARS};
use super::columns::{Cells, Column, Header};
use super::cursor::Cursor;
use super::delimited::unescape_copy;
use super::rows::Rows;
use crate::dump::invalid;
use slabfit_binary::Error;

type Object = Map<String, Value>;

/// Whether JSON with rows of the view starts on this line.
pub(super) fn starts_at(cursor: Cursor) -> bool {
    const SAMPLE_BYTES: usize = 8 * 1024;
    let Some(line) = cursor.peek() else { return false };
    // Expanded output puts the column's name first.
    let value =
        line.split_once(BARS).filter(|(key, _)| !key.contains('{')).map_or(line, |pair| pair.1);
    let value = value.trim_start_matches([' ', '"']);
    let inside = value.strip_prefix('[').unwrap_or(value).trim_start_matches("\\n");
    let inside = inside.trim_start_matches([' ', '+', '↵']);
    if !(inside.starts_with('{') || (value.starts_with('[') && inside.is_empty())) {
        return false;
    }
    let sample = &cursor.rest().as_bytes()[..SAMPLE_BYTES.min(cursor.rest().len())];
    // Spares a jsonlog the parsing below on each of its lines.
    if !["ytes", "YTES"].iter().any(|word| memchr::memmem::find(sample, word.as_bytes()).is_some())
    {
        return false;
    }
    let sample = String::from_utf8_lossy(sample);
    let sample = unwrapped(&sample);
    let mut objects =
        sample.match_indices('{').take(8).filter_map(|(at, _)| object(&sample[at..]).ok());
    objects.any(|(object, _)| is_row(&object))
}

/// Reads the rest of the file.
pub(super) fn read(cursor: &mut Cursor, rows: &mut Rows) -> Result<(), Error> {
    let (lines_above, text) = (cursor.line_number() - 1, unwrapped(cursor.rest()));
    cursor.advance(cursor.rest().len());
    let mut cursor = Cursor::new(&text);
    let mut in_array = false;
    while let Some(at) = cursor.rest().find(['{', '[', ']']) {
        cursor.advance(at);
        let (line, rest) = (lines_above + cursor.line_number(), cursor.rest());
        let mut length = 1;
        if let Some(inside) = rest.strip_prefix('[') {
            in_array |= inside.trim_start().starts_with('{');
        } else if rest.starts_with(']') {
            if std::mem::take(&mut in_array) {
                rows.end_table(None)?;
            }
        } else {
            match object(rest) {
                Ok((object, bytes)) if is_row(&object) => {
                    if object.contains_key("children") {
                        return Err(invalid(format!(
                            "line {line}: the contexts are nested. Give them as one flat array of rows"
                        )));
                    }
                    rows.add(line, &cells(&object), false)?;
                    length = bytes;
                }
                // It may wrap the rows, so look inside.
                Ok(_) => {}
                Err(_) => rows.lose(line),
            }
        }
        cursor.advance(length);
    }
    if in_array {
        rows.cut_short("its array is not closed".to_owned());
    }
    rows.end_table(None)
}

/// Takes off what psql, CSV or `COPY` put around JSON.
fn unwrapped(text: &str) -> Cow<'_, str> {
    if text.split_once('{').is_some_and(|(_, rest)| rest.trim_start().starts_with("\"\"")) {
        return text.replace("\"\"", "\"").into();
    }
    let is_framed = text.starts_with(BARS);
    if is_framed || text.contains("+\n") || text.contains("↵\n") {
        let lines = text.lines().map(|line| aligned::unframed(line).trim_end_matches(['+', '↵']));
        return lines.collect::<Vec<_>>().join("\n").into();
    }
    // Only `COPY` doubles the backslash before a quote in the middle of a string.
    let has_copy_escapes = || {
        text.contains("}, \\n {")
            || text.starts_with("[\\n")
            || text.lines().filter(|line| line.contains("\\\\\"")).any(|line| {
                let is_json =
                    |text: &str| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
                !is_json(line) && is_json(&unescape_copy(line))
            })
    };
    if has_copy_escapes() { unescape_copy(text).into() } else { text.into() }
}

/// The object at the start of `text`, and its length.
fn object(text: &str) -> serde_json::Result<(Object, usize)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let object = values.next().transpose()?.unwrap_or_default();
    Ok((object, values.byte_offset()))
}

fn is_row(object: &Object) -> bool {
    (object.contains_key("name") && object.contains_key("total_bytes"))
        || Header::new(&object.keys().collect::<Vec<_>>()).is_some()
}

fn cells(object: &Object) -> Cells<'_> {
    let mut cells = Cells::default();
    for (key, value) in object {
        if let Some(column) = Column::named(key) {
            cells[column] = Some(match value {
                Value::Null => Cow::Borrowed(""),
                Value::String(text) => Cow::Borrowed(text.as_str()),
                other => Cow::Owned(other.to_string()),
            });
        }
    }
    cells
}
