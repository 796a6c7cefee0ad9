//! Flattens a record into ranges of bits, each in a lane. Every arm of a union has its own lanes.

use std::cmp::Reverse;

use slabfit_layout::{BitRange, Bits, Member, Record, RecordKind, Role};

/// An enum or a union with more arms shows its largest.
const MAX_ARMS: usize = 8;
/// Unions within unions multiply lanes, so deeper ones are drawn as one piece.
const MAX_UNION_DEPTH: usize = 2;
/// Bounds the work on a record whose bases or anonymous members repeat level after level.
const MAX_SPANS: usize = 20_000;
const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// The whole of a union as one arm sees it. The arm's members lie on top.
    Arm,
    Member,
    Padding,
    Unknown,
}

pub(super) struct Span {
    pub(super) kind: Kind,
    pub(super) range: BitRange,
    pub(super) label: String,
    /// `None` outside unions, where a span is as tall as its row.
    pub(super) lanes: Option<std::ops::Range<usize>>,
}

/// In the order of drawing: later spans cover earlier ones.
pub(super) fn of(record: &Record) -> Vec<Span> {
    let mut spans = Vec::new();
    add_record(&mut spans, record, &Place::default());
    let coverage = record.coverage();
    let tail = BitRange::new(
        Bits::from_bytes(record.size()) - coverage.tail_padding(),
        coverage.tail_padding(),
    );
    let holes = coverage.holes().iter().map(|&range| (Kind::Padding, range, "hole"));
    let unknown = coverage.unknown().iter().map(|&range| (Kind::Unknown, range, "unknown"));
    for (kind, range, label) in holes.chain([(Kind::Padding, tail, "tail padding")]).chain(unknown)
    {
        spans.push(Span { kind, range, label: label.to_owned(), lanes: None });
    }
    spans.retain(|span| span.range.size() > Bits::ZERO);
    spans
}

#[derive(Clone, Default)]
struct Place {
    offset: Bits,
    path: String,
    lane: Option<usize>,
    depth: usize,
    union_depth: usize,
}

impl Place {
    fn span(&self, kind: Kind, range: BitRange, label: String) -> Span {
        Span { kind, range, label, lanes: self.lane.map(|lane| lane..lane + 1) }
    }
}

/// Returns the number of lanes that it took.
fn add_record(spans: &mut Vec<Span>, record: &Record, place: &Place) -> usize {
    if record.kind().is_overlay() {
        return add_overlay(spans, record, place);
    }
    record.members().iter().map(|member| add_member(spans, member, place, false)).max().unwrap_or(1)
}

fn add_overlay(spans: &mut Vec<Span>, record: &Record, place: &Place) -> usize {
    let (tags, mut arms): (Vec<&Member>, Vec<&Member>) =
        record.members().iter().partition(|member| member.role() == Role::Tag);
    let left_out = arms.len().saturating_sub(MAX_ARMS);
    if left_out > 0 {
        arms.sort_by_key(|arm| Reverse(arm.size()));
        arms.truncate(MAX_ARMS);
    }
    let whole = BitRange::new(place.offset, Bits::from_bytes(record.size()));
    let first_lane = place.lane.unwrap_or(0);
    let mut lane = first_lane;
    let first_span = spans.len();
    for (arm, index) in arms.into_iter().zip(1..) {
        let inner = Place { lane: Some(lane), union_depth: place.union_depth + 1, ..place.clone() };
        let backdrop = spans.len();
        let label = arm.name().map_or_else(|| format!("arm {index}"), str::to_owned);
        spans.push(inner.span(Kind::Arm, whole, label));
        let height = add_member(spans, arm, &inner, true);
        spans[backdrop].lanes = Some(lane..lane + height);
        lane += height;
    }
    if left_out > 0 {
        let label = format!("{left_out} more, none larger");
        spans.push(Span { kind: Kind::Arm, range: whole, label, lanes: Some(lane..lane + 1) });
        lane += 1;
    }
    for tag in tags.into_iter().filter_map(Member::range) {
        let range = BitRange::new(place.offset + tag.start(), tag.size());
        // A tag that lies in a payload's spare values must not cover that payload.
        let is_niche = spans[first_span..]
            .iter()
            .any(|span| span.kind == Kind::Member && span.range.overlaps(range));
        let (label, top) =
            if is_niche { ("(tag, in a niche)", lane) } else { ("(tag)", first_lane) };
        lane = lane.max(top + 1);
        spans.push(Span {
            kind: Kind::Member,
            range,
            label: label.to_owned(),
            lanes: Some(top..lane),
        });
    }
    (lane - first_lane).max(1)
}

fn add_member(spans: &mut Vec<Span>, member: &Member, place: &Place, is_arm: bool) -> usize {
    let Some(offset) = member.offset().map(|offset| place.offset + offset) else {
        return 1;
    };
    let path = match (member.name(), place.path.as_str()) {
        (Some(name), "") => name.to_owned(),
        (Some(name), path) => format!("{path}.{name}"),
        (None, path) => path.to_owned(),
    };
    let opens = |inner: &&std::sync::Arc<Record>| match inner.kind() {
        RecordKind::Union => place.union_depth < MAX_UNION_DEPTH,
        RecordKind::Enum => false,
        _ => is_arm || member.record_in_place().is_some(),
    };
    let has_room = place.depth < MAX_DEPTH && spans.len() < MAX_SPANS;
    if let Some(inner) =
        member.ty().record().filter(opens).filter(|_| has_room && member.size() != Some(Bits::ZERO))
    {
        return add_record(
            spans,
            inner,
            &Place { offset, path, depth: place.depth + 1, ..place.clone() },
        );
    }
    let label = match member.name() {
        Some(_) => path,
        None if member.role() == Role::Data => "(anonymous)".to_owned(),
        None => format!("({})", member.role().name()),
    };
    spans.extend(
        member.size().map(|size| place.span(Kind::Member, BitRange::new(offset, size), label)),
    );
    1
}
