//! A record's bytes, a cache line to a row, with the arms of its unions stacked.

mod page;
mod rows;
mod spans;
mod text;

use std::iter::successors;

use foldhash::HashMap;
use slabfit_layout::Record;
use slabfit_layout::diff::{ChangeKind, Leaf, MemberChange, TypeChange};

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

/// Two versions of a type at one scale, with what the diff found marked. For a browser only.
pub(crate) fn compared(change: &TypeChange, line_bytes: u64) -> Figure {
    let [old, new] = [change.before(), change.after()].map(|each| each.record());
    let row_bytes = page::row_bytes(old.size().max(new.size()), line_bytes);
    let side = |heading: &str, record: &Record, leaves: Vec<(&Leaf, Option<Change>)>| {
        let mut spans = spans::of(record);
        mark_changes(&mut spans, &leaves);
        let map = page::draw(&spans, record.size(), row_bytes, line_bytes);
        format!("<h2>{heading}</h2>\n{map}\n")
    };
    let members = change.members();
    let before = members.iter().filter_map(|member| Some((member.before()?, mark(member))));
    let after = members.iter().filter_map(|member| Some((member.after()?, mark(member))));
    let html = side("Old", old, before.collect()) + &side("New", new, after.collect());
    Figure { html, text: None }
}

fn mark(member: &MemberChange) -> Option<Change> {
    match member.kind() {
        ChangeKind::Unchanged => None,
        ChangeKind::Moved if member.entered_union() || member.left_union() => {
            Some(Change::Regrouped)
        }
        ChangeKind::Moved => Some(Change::Moved),
        _ => Some(Change::Changed),
    }
}

/// The map opens some members that a diff lists whole, such as named unions and bases. So a span
/// takes the mark of the nearest leaf on its path, or with none there, of the leaves at its bits.
fn mark_changes(spans: &mut [Span], leaves: &[(&Leaf, Option<Change>)]) {
    let by_path: HashMap<&str, _> = leaves.iter().map(|each| (each.0.path(), each)).collect();
    for span in spans.iter_mut().filter(|span| span.kind == Kind::Member) {
        let is_here = |(leaf, _): &&(&Leaf, Option<Change>)| {
            leaf.range().is_some_and(|range| range.overlaps(span.range))
        };
        let paths = successors(Some(&*span.label), |path| Some(path.rsplit_once('.')?.0));
        span.change = match paths.filter_map(|path| by_path.get(path).copied()).find(is_here) {
            Some(&(_, change)) => change,
            None => leaves.iter().filter(is_here).filter_map(|&(_, change)| change).max(),
        };
    }
}
