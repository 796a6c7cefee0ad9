//! The map for a browser.

use std::collections::BTreeSet;
use std::ops::Range;

use askama::Template;
use slabfit_layout::{BitRange, Bits};

use super::rows::{self, Row};
use super::spans::{Change, Kind, MEMBER_LANES, Span};
use crate::render::text::{amount, counted, grouped, printable};

const MAX_ROWS: usize = 256;
/// On a narrow screen each row of a map up to this long is turned, and takes about a screen.
const MAX_ROWS_DOWN_THE_PAGE: usize = 10;
const RULER_MARKS: u64 = 8;
/// Bitfields are too narrow to name in a row, so their word is drawn again, at this many bytes.
const MAGNIFIED_BYTES: u64 = 8;
/// A name in a piece narrower than this share of the row is set on end.
const NARROW_PERCENT: Range<f64> = 1.0..4.0;

#[derive(Template)]
#[template(path = "byte_map.html")]
struct Markup {
    row_bytes: u64,
    line_bytes: u64,
    ruler: Vec<u64>,
    rows: Vec<DrawnRow>,
    has_arms: bool,
    has_unknown: bool,
    has_changes: bool,
    has_regrouped: bool,
    /// The offset from which the rows are left out.
    cut_at: Option<u64>,
}

struct DrawnRow {
    offset: u64,
    repeats: u64,
    is_magnified: bool,
    lanes: usize,
    pieces: Vec<Piece>,
}

impl DrawnRow {
    /// The share of the row up to the end of its last piece.
    fn filled(&self) -> f64 {
        self.pieces.iter().map(|piece| piece.left + piece.width).fold(0.0, f64::max) / 100.0
    }
}

struct Piece {
    class: &'static str,
    change: Option<Change>,
    /// Per cent of the row.
    left: f64,
    width: f64,
    lanes: Range<usize>,
    lane_count: usize,
    label: String,
    is_upright: bool,
    title: String,
}

impl Piece {
    /// The label in the parts between which a line may break.
    fn words(&self) -> Vec<&str> {
        let may_break = !self.is_upright && self.class != "arm";
        let pairs = self.label.chars().zip(self.label.char_indices().skip(1));
        let is_break = |left: char, right: char| {
            "_.".contains(left) || (left.is_lowercase() && right.is_uppercase())
        };
        let breaks = pairs.filter(|&(left, (_, right))| may_break && is_break(left, right));
        let edges: Vec<usize> = [0]
            .into_iter()
            .chain(breaks.map(|(_, (at, _))| at))
            .chain([self.label.len()])
            .collect();
        edges.windows(2).map(|edge| &self.label[edge[0]..edge[1]]).collect()
    }
}

/// A small record is magnified to fill the width.
pub(super) fn row_bytes(size: u64, line_bytes: u64) -> u64 {
    size.min(line_bytes).next_power_of_two().min(line_bytes).max(RULER_MARKS)
}

pub(super) fn draw(spans: &[Span], size: u64, row_bytes: u64, line_bytes: u64) -> String {
    if size == 0 {
        return String::new();
    }
    let rows = rows::of(spans, size, row_bytes);
    let mut drawn = Vec::new();
    for row in rows.iter().take(MAX_ROWS) {
        drawn.push(draw_row(row, spans));
        let bitfields = row.pieces(spans).filter(|(span, _)| is_magnified(span, row));
        let words =
            bitfields.flat_map(|(_, bits)| bits.step_by(8)).map(|bit| bit / 8 / MAGNIFIED_BYTES);
        for word in words.collect::<BTreeSet<u64>>().into_iter().take(MAX_ROWS) {
            let offset = row.offset + word * MAGNIFIED_BYTES;
            let word = Row { offset, bytes: MAGNIFIED_BYTES, repeats: 1 };
            drawn.push(DrawnRow { is_magnified: true, ..draw_row(&word, spans) });
        }
    }
    let has = |kind| spans.iter().any(|span| span.kind == kind);
    let markup = Markup {
        row_bytes,
        line_bytes,
        ruler: (0..RULER_MARKS).map(|mark| mark * row_bytes / RULER_MARKS).collect(),
        rows: drawn,
        has_arms: has(Kind::Arm),
        has_unknown: has(Kind::Unknown),
        has_changes: spans.iter().any(|span| span.change.is_some()),
        has_regrouped: spans.iter().any(|span| span.change == Some(Change::Regrouped)),
        cut_at: rows.get(MAX_ROWS).map(|row| row.offset),
    };
    markup.to_string()
}

/// Whether this is a bitfield too narrow to be named in its row.
fn is_magnified(span: &Span, row: &Row) -> bool {
    let bits = span.range.size().get();
    span.kind == Kind::Member && bits < 8 && percent(bits, row) < NARROW_PERCENT.start
}

fn percent(bits: u64, row: &Row) -> f64 {
    bits as f64 * 100.0 / (row.bytes * 8) as f64
}

fn draw_row(row: &Row, spans: &[Span]) -> DrawnRow {
    let all: Vec<_> = row.pieces(spans).collect();
    let lanes = all.iter().filter_map(|(span, _)| Some(span.lanes.as_ref()?.end)).max();
    let lanes = lanes.unwrap_or(MEMBER_LANES);
    let mut pieces = Vec::new();
    let runs = all.chunk_by(|(left, _), (right, _)| {
        let adjoins = left.range.end() == right.range.start() && left.lanes == right.lanes;
        adjoins && is_magnified(left, row) && is_magnified(right, row)
    });
    for run in runs {
        let (span, bits) = (run[0].0, run[0].1.start..run[run.len() - 1].1.end);
        let mut piece = piece(span, bits, row);
        if is_magnified(span, row) {
            let names: Vec<_> = run.iter().map(|(span, _)| printable(&span.label)).collect();
            piece.class = "bits";
            piece.change = run.iter().filter_map(|(span, _)| span.change).max();
            piece.title = names.join(", ");
            if !piece.label.is_empty() {
                piece.label = counted(run.len() as u64, "bitfield");
            }
        }
        pieces.push(piece);
    }
    DrawnRow { offset: row.offset, repeats: row.repeats, is_magnified: false, lanes, pieces }
}

fn piece(span: &Span, bits: Range<u64>, row: &Row) -> Piece {
    let here = Bits::new(bits.end - bits.start);
    let width = percent(here.get(), row);
    let name = printable(&span.label);
    let is_narrow = NARROW_PERCENT.contains(&width);
    let is_continued = span.range.start().bytes() < row.offset;
    let (class, label) = match span.kind {
        Kind::Arm => ("arm", name.to_string()),
        Kind::Member if is_continued => ("member", format!("… {name}")),
        Kind::Member if is_narrow => ("member", name.rsplit('.').next().unwrap_or("").to_owned()),
        Kind::Member => ("member", name.to_string()),
        Kind::Padding => ("padding", padding_label(here, span.range)),
        Kind::Unknown => ("unknown", "?".to_owned()),
    };
    Piece {
        class,
        change: span.change,
        left: percent(bits.start, row),
        width,
        lanes: span.lanes.clone().unwrap_or(0..span.lane_count),
        lane_count: span.lane_count,
        is_upright: is_narrow
            && (span.kind == Kind::Member || (span.kind == Kind::Padding && label.len() > 1)),
        label: if width < NARROW_PERCENT.start { String::new() } else { label },
        title: title(span, &name),
    }
}

/// A hole that runs over several rows says how much of it is in this one.
fn padding_label(here: Bits, hole: BitRange) -> String {
    let size = |bits: Bits| match bits.spare_bits() {
        0 => grouped(bits.bytes()),
        _ => counted(bits.get(), "bit"),
    };
    if here == hole.size() {
        size(here)
    } else {
        format!("{} of {}", size(here), size(hole.size()))
    }
}

fn title(span: &Span, name: &str) -> String {
    let (start, size) = (span.range.start(), span.range.size());
    if span.kind == Kind::Arm {
        return "not used by this arm".to_owned();
    }
    let bit = if start.spare_bits() > 0 {
        format!(", bit {}", start.spare_bits())
    } else {
        String::new()
    };
    format!("{name}: {} at offset {}{bit}", amount(size), start.bytes())
}
