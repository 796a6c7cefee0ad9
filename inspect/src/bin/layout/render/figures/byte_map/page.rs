//! The map for a browser.

use std::ops::Range;

use askama::Template;

use super::rows::{self, Row};
use super::spans::{Kind, Span};
use crate::render::text::{amount, grouped, printable};

const MAX_ROWS: usize = 256;
const RULER_MARKS: u64 = 8;
/// A name in a piece narrower than this share of the row is set on end.
const NARROW_PERCENT: Range<f64> = 1.0..4.0;

#[derive(Template)]
#[template(path = "byte_map.html")]
struct Markup {
    line_bytes: u64,
    ruler: Vec<u64>,
    rows: Vec<DrawnRow>,
    has_arms: bool,
    has_unknown: bool,
    /// The offset from which the rows are left out.
    cut_at: Option<u64>,
}

struct DrawnRow {
    offset: u64,
    repeats: u64,
    lanes: usize,
    pieces: Vec<Piece>,
}

struct Piece {
    class: &'static str,
    /// Per cent of the row.
    left: f64,
    width: f64,
    lanes: Range<usize>,
    label: String,
    is_upright: bool,
    title: String,
}

impl Piece {
    /// The label in the parts between which a line may break.
    fn words(&self) -> Vec<&str> {
        let pairs = self.label.chars().zip(self.label.char_indices().skip(1));
        let is_break = |left: char, right: char| {
            "_.".contains(left) || (left.is_lowercase() && right.is_uppercase())
        };
        let breaks = pairs.filter(|&(left, (_, right))| !self.is_upright && is_break(left, right));
        let edges: Vec<usize> = [0]
            .into_iter()
            .chain(breaks.map(|(_, (at, _))| at))
            .chain([self.label.len()])
            .collect();
        edges.windows(2).map(|edge| &self.label[edge[0]..edge[1]]).collect()
    }
}

pub(super) fn draw(spans: &[Span], size: u64, line_bytes: u64) -> String {
    if size == 0 {
        return String::new();
    }
    // A small record is magnified to fill the width.
    let row_bytes = size.min(line_bytes).next_power_of_two().min(line_bytes).max(RULER_MARKS);
    let rows = rows::of(spans, size, row_bytes);
    let has = |kind| spans.iter().any(|span| span.kind == kind);
    let markup = Markup {
        line_bytes,
        ruler: (0..RULER_MARKS).map(|mark| mark * row_bytes / RULER_MARKS).collect(),
        rows: rows.iter().take(MAX_ROWS).map(|row| draw_row(row, spans, row_bytes)).collect(),
        has_arms: has(Kind::Arm),
        has_unknown: has(Kind::Unknown),
        cut_at: rows.get(MAX_ROWS).map(|row| row.offset),
    };
    markup.to_string()
}

fn draw_row(row: &Row, spans: &[Span], row_bytes: u64) -> DrawnRow {
    let lanes =
        row.pieces(spans).filter_map(|(span, _)| Some(span.lanes.as_ref()?.end)).max().unwrap_or(1);
    let percent = |bits: u64| bits as f64 * 100.0 / (row_bytes * 8) as f64;
    let piece = |(span, bits): (&Span, Range<u64>)| {
        let width = percent(bits.end - bits.start);
        let name = printable(&span.label);
        let is_upright = span.kind == Kind::Member && NARROW_PERCENT.contains(&width);
        let is_continued = span.range.start().bytes() < row.offset;
        let (class, label) = match span.kind {
            Kind::Arm => ("arm", name.to_string()),
            Kind::Member if is_continued => ("member", format!("… {name}")),
            Kind::Member if is_upright => {
                ("member", name.rsplit('.').next().unwrap_or("").to_owned())
            }
            Kind::Member => ("member", name.to_string()),
            Kind::Padding if span.range.size().spare_bits() > 0 => {
                ("padding", format!("{} bits", span.range.size().get()))
            }
            Kind::Padding => ("padding", grouped(span.range.size().bytes())),
            Kind::Unknown => ("unknown", "?".to_owned()),
        };
        Piece {
            class,
            left: percent(bits.start),
            width,
            lanes: span.lanes.clone().unwrap_or(0..lanes),
            is_upright,
            label: if width < NARROW_PERCENT.start { String::new() } else { label },
            title: title(span, &name),
        }
    };
    DrawnRow {
        offset: row.offset,
        repeats: row.repeats,
        lanes,
        pieces: row.pieces(spans).map(piece).collect(),
    }
}

fn title(span: &Span, name: &str) -> String {
    let (start, size) = (span.range.start(), span.range.size());
    if span.kind == Kind::Arm {
        return format!("{name}: not used by this arm");
    }
    let bit = if start.spare_bits() > 0 {
        format!(", bit {}", start.spare_bits())
    } else {
        String::new()
    };
    format!("{name}: {} at offset {}{bit}", amount(size), start.bytes())
}
