//! The JSON forms of types and fits. They are promised, so they are kept apart from the model.

use serde::Serialize;
use slabfit_binary::{Catalog, Definition};
use slabfit_layout::{
    Arm, BestOrder, BestSize, BitRange, Bits, Boxing, Coverage, Fit, FitError, Hold, Located,
    Overlay, Record, Role,
};

use crate::report::{self, MAX_EXPANDED_MEMBERS, Subject};

/// Two arms of a thousand members each can make a million pairs.
const MAX_OVERLAPS: usize = 20_000;

/// The document of `inspect` and `list`.
#[derive(Serialize)]
pub(crate) struct Types<'a, T> {
    incomplete: bool,
    warnings: Vec<&'a String>,
    types: Vec<T>,
}

impl<'a, T> Types<'a, T> {
    pub(crate) fn new(catalog: &'a Catalog, mismatches: &'a [String], types: Vec<T>) -> Self {
        let warnings = catalog.warnings().iter().chain(mismatches).collect();
        Self { incomplete: !catalog.is_complete(), warnings, types }
    }
}

#[derive(Serialize)]
pub(crate) struct FitEntry {
    allocator: String,
    size: u64,
    count: Option<u64>,
    chunk_bytes: u64,
    usable_bytes: u64,
    bytes_per_object: f64,
    block_bytes: Option<u64>,
    chunks_per_block: Option<u64>,
    blocks: Option<u64>,
    total_bytes: Option<u64>,
    used_bytes: Option<u64>,
    long_run_bytes: Option<u64>,
    shrink_to: Option<u64>,
    grow_to: u64,
    best_block_bytes: Option<u64>,
}

impl FitEntry {
    pub(crate) fn new(fit: &Fit, count: Option<u64>) -> Result<Self, FitError> {
        let usage = count.map(|count| fit.usage(count)).transpose()?;
        Ok(Self {
            allocator: fit.allocator().to_string(),
            size: fit.size(),
            count,
            chunk_bytes: fit.chunk_bytes(),
            usable_bytes: fit.usable_bytes(),
            bytes_per_object: fit.cost().per_object(),
            block_bytes: fit.block_bytes(),
            chunks_per_block: fit.chunks_per_block(),
            blocks: usage.and_then(|usage| usage.blocks),
            total_bytes: usage.map(|usage| usage.total_bytes),
            used_bytes: usage.map(|usage| usage.used_bytes),
            long_run_bytes: count
                .map(|count| (fit.cost().per_object() * count as f64).round() as u64),
            shrink_to: fit.shrink_to(),
            grow_to: fit.grow_to(),
            best_block_bytes: fit.in_best_block(count).and_then(|best| best.block_bytes()),
        })
    }
}

/// What `list` says of a type, and what `inspect` begins with.
#[derive(Serialize)]
pub(crate) struct Summary<'a> {
    name: &'a str,
    kind: &'static str,
    aliases: &'a [String],
    file: Option<&'a str>,
    line: Option<u32>,
    unit: Option<&'a str>,
    size: u64,
    align: Option<u64>,
    align_inferred: bool,
    inferred_packing: Option<u64>,
    member_count: usize,
    hole_count: usize,
    padding_bits: u64,
    unknown_bits: u64,
    best_order: Option<Best<'a>>,
    careful_order: Option<Best<'a>>,
    held: Vec<Held>,
    uapi: bool,
    flexible_tail: bool,
    boxing: Option<Boxed<'a>>,
}

#[derive(Serialize)]
pub(crate) struct Held {
    member: String,
    reason: &'static str,
}

impl Held {
    pub(crate) fn new(hold: &Hold) -> Self {
        Self { member: hold.path().to_owned(), reason: hold.reason().name() }
    }
}

#[derive(Serialize)]
struct Boxed<'a> {
    variant: Option<&'a str>,
    size: u64,
    estimate: bool,
}

#[derive(Serialize)]
struct Best<'a> {
    size: u64,
    proved_minimal: bool,
    estimate: bool,
    estimate_reason: Option<String>,
    #[serde(flatten)]
    order: Option<Order<'a>>,
}

#[derive(Serialize)]
struct Order<'a> {
    /// The names in their new order, with anonymous members opened out.
    members: Vec<&'a str>,
    moved: Vec<String>,
    layout: Vec<MemberEntry<'a>>,
    fit: Vec<FitEntry>,
}

impl<'a> Summary<'a> {
    pub(crate) fn new(
        definition: &'a Definition,
        coverage: &Coverage,
        [best, careful]: [Option<BestSize>; 2],
        pins: &[&str],
    ) -> Self {
        let record = definition.record();
        let sized = |best: BestSize| Best {
            size: best.size(),
            proved_minimal: best.is_proved_minimal(),
            estimate: best.doubt().is_some(),
            estimate_reason: best.doubt().map(|doubt| doubt.to_string()),
            order: None,
        };
        Self {
            name: definition.name(),
            kind: record.kind().keyword(),
            aliases: definition.aliases(),
            file: record.origin().map(|origin| origin.file()),
            line: record.origin().and_then(|origin| origin.line()),
            unit: definition.unit(),
            size: record.size(),
            align: record.align(),
            align_inferred: record.stated_align().is_none(),
            inferred_packing: record.packing(),
            member_count: record.members().len(),
            hole_count: coverage.holes().len(),
            padding_bits: coverage.total_padding().get(),
            unknown_bits: report::total(coverage.unknown()).get(),
            best_order: best.map(sized),
            careful_order: careful.map(sized),
            held: careful.map(|_| record.holds(pins)).iter().flatten().map(Held::new).collect(),
            uapi: definition.is_uapi(),
            flexible_tail: record.has_flexible_tail(),
            boxing: Boxing::of_largest_variant(record).map(|boxing| Boxed {
                variant: boxing.variant.name(),
                size: boxing.size,
                estimate: boxing.is_estimate,
            }),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct TypeEntry<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    members: Vec<MemberEntry<'a>>,
    holes: Vec<Range>,
    tail_padding_bits: u64,
    arm_padding_bits: u64,
    unknown: Vec<Range>,
    unions: Vec<UnionEntry>,
    /// Whether a limit cut `--expand` or the list of unions short.
    truncated: bool,
    /// What `fit` adds to the size, or null if it assumes that an unknown tail is empty.
    tail_bytes: Option<u64>,
    fit: Vec<FitEntry>,
}

impl<'a> TypeEntry<'a> {
    pub(crate) fn new(subject: &'a Subject<'a>) -> Result<Self, FitError> {
        let count = subject.options.count;
        let declared = || subject.fits.iter().flatten();
        let orders = [subject.best.as_ref(), subject.careful.as_ref()];
        let sizes = orders.map(|order| order.map(BestOrder::best_size));
        let pins = subject.options.pins();
        let mut summary = Summary::new(subject.definition, &subject.coverage, sizes, &pins);
        for (entry, order) in
            [&mut summary.best_order, &mut summary.careful_order].into_iter().zip(orders)
        {
            let (Some(entry), Some(order)) = (entry, order) else { continue };
            let mut members = Vec::new();
            collect_names(order.record(), &mut members);
            let fits = declared().filter_map(|fit| subject.refit(fit, order));
            entry.order = Some(Order {
                members,
                moved: report::order::moves(order).into_iter().map(|each| each.name).collect(),
                layout: Lister { expands: false, opens_inline: true, room: MAX_EXPANDED_MEMBERS }
                    .members(order.record().located_members().collect()),
                fit: fits.map(|fit| FitEntry::new(&fit, count)).collect::<Result<_, _>>()?,
            });
        }
        let mut lister = Lister {
            expands: subject.options.expand,
            opens_inline: false,
            room: MAX_EXPANDED_MEMBERS,
        };
        Ok(Self {
            summary,
            members: lister.members(subject.record().located_members().collect()),
            holes: ranges(subject.coverage.holes()),
            tail_padding_bits: subject.coverage.tail_padding().get(),
            arm_padding_bits: subject.coverage.arm_padding().get(),
            unknown: ranges(subject.coverage.unknown()),
            unions: subject.overlays.iter().map(UnionEntry::new).collect(),
            truncated: subject.has_more_overlays || (lister.expands && lister.room == 0),
            tail_bytes: subject.options.tail.of(subject.record()),
            fit: declared().map(|fit| FitEntry::new(fit, count)).collect::<Result<_, _>>()?,
        })
    }
}

fn collect_names<'a>(record: &'a Record, names: &mut Vec<&'a str>) {
    for member in record.members() {
        match (member.role(), member.name(), member.transparent_record()) {
            (Role::Base | Role::VirtualBase | Role::Vtable, ..) => {}
            (_, Some(name), _) => names.push(name),
            (_, None, inner) => inner.into_iter().for_each(|inner| collect_names(inner, names)),
        }
    }
}

#[derive(Serialize)]
struct MemberEntry<'a> {
    name: Option<std::borrow::Cow<'a, str>>,
    #[serde(rename = "type")]
    ty: String,
    role: &'static str,
    bit_offset: Option<u64>,
    bit_size: Option<u64>,
    pointer: bool,
    line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    members: Option<Vec<Self>>,
}

struct Lister {
    expands: bool,
    /// Also opens named members whose type is defined in place, since their order may change.
    opens_inline: bool,
    room: usize,
}

impl Lister {
    fn members<'a>(&mut self, members: Vec<Located<'a>>) -> Vec<MemberEntry<'a>> {
        self.room = self.room.saturating_sub(members.len());
        members.iter().map(|each| self.member(each)).collect()
    }

    fn member<'a>(&mut self, located: &Located<'a>) -> MemberEntry<'a> {
        let member = located.member();
        let expanded = member.ty().record().filter(|_| self.expands && self.room > 0);
        let inline = member.ty().inline_record().filter(|_| self.opens_inline);
        let inner = member.transparent_record().or(inline).or(expanded);
        // A null name is kept for anonymous structs and unions.
        let is_anonymous =
            member.name().is_none() && member.role() == Role::Data && inner.is_some();
        MemberEntry {
            name: (!is_anonymous).then(|| report::label(member)),
            ty: member.ty().to_string(),
            role: member.role().name(),
            bit_offset: located.offset().map(Bits::get),
            bit_size: member.size().map(Bits::get),
            pointer: member.ty().is_pointer(),
            line: member.line(),
            members: inner.map(|_| self.members(located.children().collect())),
        }
    }
}

#[derive(Serialize)]
struct Range {
    bit_offset: u64,
    bit_size: u64,
}

impl From<BitRange> for Range {
    fn from(range: BitRange) -> Self {
        Self { bit_offset: range.start().get(), bit_size: range.size().get() }
    }
}

fn ranges(ranges: &[BitRange]) -> Vec<Range> {
    ranges.iter().copied().map(Range::from).collect()
}

#[derive(Serialize)]
struct UnionEntry {
    name: Option<String>,
    kind: &'static str,
    bit_offset: u64,
    size: u64,
    tag: Option<Tag>,
    arms: Vec<ArmEntry>,
    overlaps: Vec<Pair>,
    overlaps_truncated: bool,
}

#[derive(Serialize)]
struct Tag {
    #[serde(flatten)]
    range: Range,
    /// The field whose spare values hold the tag.
    niche: Option<String>,
}

#[derive(Serialize)]
struct ArmEntry {
    name: Option<String>,
    size: Option<u64>,
    slack_bits: Option<u64>,
    sets_size: bool,
    holes: Vec<Range>,
    fields: Vec<String>,
    discriminant: Option<u128>,
}

#[derive(Serialize)]
struct Pair {
    a: String,
    b: String,
}

impl UnionEntry {
    fn new(overlay: &Overlay<'_>) -> Self {
        let mut pairs =
            overlay.overlaps().map(|(a, b)| Pair { a: a.path.clone(), b: b.path.clone() });
        let arm = |arm: &Arm<'_>| ArmEntry {
            name: arm.member.name().map(str::to_owned),
            size: arm.size(),
            slack_bits: arm.slack.map(Bits::get),
            sets_size: arm.sets_size,
            holes: ranges(&arm.holes),
            fields: arm.fields.iter().map(|field| field.path.clone()).collect(),
            discriminant: arm.member.discriminant(),
        };
        let niche = overlay.niche().map(|field| field.path.clone());
        Self {
            name: Some(overlay.path.clone()).filter(|path| !path.is_empty()),
            kind: overlay.record.kind().keyword(),
            bit_offset: overlay.offset.get(),
            size: overlay.record.size(),
            tag: overlay.tag().map(|range| Tag { range: range.into(), niche }),
            arms: overlay.arms.iter().map(arm).collect(),
            overlaps: pairs.by_ref().take(MAX_OVERLAPS).collect(),
            overlaps_truncated: pairs.next().is_some(),
        }
    }
}
