//! A record's bytes, a cache line to a row, with the arms of its unions stacked.

mod page;
mod rows;
mod spans;
mod text;

use slabfit_layout::Record;

use crate::render::Figure;

/// `line_bytes` is the size of a cache line. A record with no bytes has no map.
pub(crate) fn figure(record: &Record, line_bytes: u64) -> Figure {
    let spans = spans::of(record);
    Figure {
        html: page::draw(&spans, record.size(), line_bytes),
        text: text::draw(&spans, record.size(), line_bytes),
    }
}

/// The same for formats that cannot draw, without the time that the page takes.
pub(crate) fn text_only(record: &Record, line_bytes: u64) -> Figure {
    Figure { html: String::new(), text: text::draw(&spans::of(record), record.size(), line_bytes) }
}
