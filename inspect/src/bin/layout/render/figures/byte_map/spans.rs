//! Flattens a record into ranges of bits, each in its lanes. An arm of a union has one lane for
//! its name, and under that the lanes of its members.

use std::cmp::Reverse;
use std::ops::Range;

use slabfit_layout::{Arm, BitRange, Bits, Member, Record, RecordKind, Role};

/// How many lanes tall a member is.
pub(super) const MEMBER_LANES: usize = 3;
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

/// How a member differs in another version of the record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    Moved,
    /// It is in a union in only one of the two.
    Regrouped,
    /// It is absent there, or has another type or size.
    Changed,
}

pub(super) struct Span {
    pub(super) kind: Kind,
    pub(super) range: BitRange,
    pub(super) label: String,
    /// `None` outside unions, where a span is as tall as its row.
    pub(super) lanes: Option<Range<usize>>,
    /// Of its outermost union, which fills the row however tall a neighbour makes that.
    pub(super) lane_count: usize,
    pub(super) change: Option<Change>,
}

impl Span {
    fn new(kind: Kind, range: BitRange, label: &str, lanes: Option<Range<usize>>) -> Self {
        Self { kind, range, label: label.to_owned(), lanes, lane_count: 1, change: None }
    }
}

/// In the order of drawing: later spans cover earlier ones.
pub(super) fn of(record: &Record) -> Vec<Span> {
    let mut spans = Vec::new();
    add_record(&mut spans, record, &Surroundings::default());
    let coverage = record.coverage();
    let tail = BitRange::new(
        Bits::from_bytes(record.size()) - coverage.tail_padding(),
        coverage.tail_padding(),
    );
    let holes = coverage.holes().iter().map(|&range| (Kind::Padding, range, "hole"));
    let unknown = coverage.unknown().iter().map(|&range| (Kind::Unknown, range, "unknown"));
    let gaps = holes.chain([(Kind::Padding, tail, "tail padding")]).chain(unknown);
    spans.extend(gaps.map(|(kind, range, label)| Span::new(kind, range, label, None)));
    spans.retain(|span| span.range.size() > Bits::ZERO);
    spans
}

/// Where a nested record lies in the picture.
#[derive(Clone, Default)]
struct Surroundings {
    offset: Bits,
    path: String,
    lane: usize,
    depth: usize,
    union_depth: usize,
}

/// Returns the number of lanes that it took.
fn add_record(spans: &mut Vec<Span>, record: &Record, around: &Surroundings) -> usize {
    let record = record.struct_group().map_or(record, |group| group.record());
    if record.kind().is_overlay() {
        return add_overlay(spans, record, around);
    }
    let heights = record.members().iter().map(|member| add_member(spans, member, around, false));
    heights.max().unwrap_or(0)
}

fn add_overlay(spans: &mut Vec<Span>, record: &Record, around: &Surroundings) -> usize {
    let Some(overlay) = record.overlays().next() else { return 0 };
    let mut arms: Vec<&Arm<'_>> = overlay.arms.iter().collect();
    let left_out = arms.len().saturating_sub(MAX_ARMS);
    if left_out > 0 {
        arms.sort_by_key(|arm| Reverse(arm.member.size()));
        arms.truncate(MAX_ARMS);
    }
    let placed = |range: BitRange| BitRange::new(around.offset + range.start(), range.size());
    let whole = BitRange::new(around.offset, Bits::from_bytes(record.size()));
    let (first, mut lane) = (spans.len(), around.lane);
    for (arm, index) in arms.into_iter().zip(1..) {
        let label = arm.member.name().map_or_else(|| format!("arm {index}"), str::to_owned);
        let backdrop = spans.len();
        // An arm of one member is named by that member.
        let has_name_lane = arm.member.ty().record().is_some();
        spans.push(Span::new(Kind::Arm, whole, if has_name_lane { &label } else { "" }, None));
        let top = lane + usize::from(has_name_lane);
        let inside =
            Surroundings { lane: top, union_depth: around.union_depth + 1, ..around.clone() };
        let mut height = add_member(spans, arm.member, &inside, true);
        // A tag that lies in a payload's spare values must not cover that payload.
        let is_free = |tag: &BitRange| arm.fields.iter().all(|it| !it.range.overlaps(*tag));
        if let Some(tag) = overlay.tag().filter(is_free) {
            height = height.max(MEMBER_LANES);
            spans.push(Span::new(Kind::Member, placed(tag), "(tag)", None));
        }
        let hole = |&hole| Span::new(Kind::Padding, placed(hole), "hole", None);
        spans.extend(arm.holes.iter().map(hole));
        spans[backdrop].lanes = Some(lane..top + height);
        // What is not in a union of its own is as tall as the arm.
        for span in &mut spans[backdrop..] {
            span.lanes.get_or_insert(top..top + height);
        }
        lane = top + height;
    }
    if left_out > 0 {
        let label = format!("{left_out} more, none larger");
        spans.push(Span::new(Kind::Arm, whole, &label, Some(lane..lane + 1)));
        lane += 1;
    }
    if around.union_depth == 0 {
        spans[first..].iter_mut().for_each(|span| span.lane_count = lane.max(1));
    }
    lane - around.lane
}

fn add_member(
    spans: &mut Vec<Span>,
    member: &Member,
    around: &Surroundings,
    is_arm: bool,
) -> usize {
    let Some(offset) = member.offset().map(|offset| around.offset + offset) else {
        return 0;
    };
    let path = match (member.name(), around.path.as_str()) {
        (Some(name), "") => name.to_owned(),
        (Some(name), path) => format!("{path}.{name}"),
        (None, path) => path.to_owned(),
    };
    let opens = |inner: &Record| match inner.kind() {
        RecordKind::Union => around.union_depth < MAX_UNION_DEPTH,
        RecordKind::Enum => false,
        _ => is_arm || member.record_in_place().is_some(),
    };
    let has_room = around.depth < MAX_DEPTH && spans.len() < MAX_SPANS;
    let is_solid = member.size() != Some(Bits::ZERO);
    if let Some(inner) = member.ty().record().filter(|inner| opens(inner) && has_room && is_solid) {
        let inside = Surroundings { offset, path, depth: around.depth + 1, ..around.clone() };
        return add_record(spans, inner, &inside);
    }
    let Some(size) = member.size().filter(|_| is_solid) else { return 0 };
    let label = match member.name() {
        Some(_) => path,
        None if member.role() == Role::Data => "(anonymous)".to_owned(),
        None => format!("({})", member.role().name()),
    };
    spans.push(Span::new(Kind::Member, BitRange::new(offset, size), &label, None));
    MEMBER_LANES
}
