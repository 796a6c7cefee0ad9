//! A record's bytes, a cache line to a row, with the arms of its unions stacked.

mod page;
mod rows;
mod spans;
mod text;

use foldhash::HashMap;
use slabfit_layout::{Bits, Record};

use crate::render::Figure;
use crate::render::terminal::Screen;
use spans::{Change, Kind, Span};

/// `line_bytes` is the size of a cache line. A record with no bytes has no map.
pub(crate) fn figure(record: &Record, line_bytes: u64) -> Figure {
    let row_bytes = page::row_bytes(record.size(), line_bytes);
    let html = page::draw(&spans::of(record), record.size(), row_bytes, line_bytes);
    Figure { html, ..text_only(record, line_bytes) }
}

/// The same for formats that cannot draw, without the time that the page takes.
pub(crate) fn text_only(record: &Record, line_bytes: u64) -> Figure {
    let width = Screen::detect().width().unwrap_or(usize::MAX);
    let text = text::draw(&spans::of(record), record.size(), line_bytes, width);
    Figure { html: String::new(), text }
}

/// Two versions of a type at one scale, with what differs marked. For a browser only.
pub(crate) fn compared(old: &Record, new: &Record, line_bytes: u64) -> Figure {
    let row_bytes = page::row_bytes(old.size().max(new.size()), line_bytes);
    let side = |heading: &str, record: &Record, other: &Record| {
        let mut spans = spans::of(record);
        mark_changes(&mut spans, &spans::of(other));
        let map = page::draw(&spans, record.size(), row_bytes, line_bytes);
        format!("<h2>{heading}</h2>\n{map}\n")
    };
    Figure { html: side("Old", old, new) + &side("New", new, old), text: None }
}

fn mark_changes(spans: &mut [Span<'_>], others: &[Span<'_>]) {
    let identity =
        |span: &Span<'_>| (span.label.clone(), span.ty.map(ToString::to_string), span.range.size());
    let mut starts: HashMap<_, Vec<Bits>> = HashMap::default();
    for other in others {
        starts.entry(identity(other)).or_default().push(other.range.start());
    }
    for span in spans.iter_mut().filter(|span| span.kind == Kind::Member) {
        span.change = match starts.get(&identity(span)) {
            None => Some(Change::Changed),
            Some(starts) => (!starts.contains(&span.range.start())).then_some(Change::Moved),
        };
    }
}
