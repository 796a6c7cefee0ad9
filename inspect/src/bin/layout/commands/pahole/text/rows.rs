//! A record's members and gaps, divided as pahole divides them.
//!
//! pahole places a bitfield in a storage unit as wide as its type. Unused bits of a unit are a bit
//! hole, however many they are, and only what lies between units is a hole of bytes.

use slabfit_layout::{BitRange, Bits, Doubt, Member, Record, Role};

/// Unused room.
#[derive(Clone, Copy, Default)]
pub(super) struct Gap {
    pub(super) bytes: u64,
    pub(super) bits: u64,
}

pub(super) struct Row<'a> {
    pub(super) member: &'a Member,
    /// In bytes. For a bitfield, these two describe its storage unit.
    pub(super) offset: Option<u64>,
    pub(super) size: Option<u64>,
    /// The bits of a bitfield, counted from the start of its unit.
    pub(super) field: Option<BitRange>,
    pub(super) gap_before: Gap,
    /// Where it ends or, of bitfields whose units start together, where the first unit does.
    pub(super) run_end: Option<u64>,
    /// Whether it ends a struct that has other members.
    pub(super) is_tail: bool,
}

impl<'a> Row<'a> {
    fn new(member: &'a Member) -> Self {
        let mut row = Self {
            member,
            offset: member.offset().map(Bits::bytes),
            size: member.size().map(Bits::bytes_rounded_up),
            field: None,
            gap_before: Gap::default(),
            run_end: None,
            is_tail: false,
        };
        if let (Role::Bitfield, Some(range)) = (member.role(), member.range()) {
            let unit = member.ty().size().unwrap_or(1).max(1);
            let offset = range.start().bytes() / unit * unit;
            row.field = Some(BitRange::new(range.start() - Bits::from_bytes(offset), range.size()));
            (row.offset, row.size) = (Some(offset), Some(unit));
        }
        row
    }

    fn end(&self) -> Option<u64> {
        Some(self.offset?.saturating_add(self.size?))
    }
}

/// The members in memory order, and the gaps around them. A union has no gaps.
pub(crate) struct Rows<'a> {
    pub(super) list: Vec<Row<'a>>,
    pub(super) tail: Gap,
}

impl<'a> Rows<'a> {
    /// Those of one record, without what is inside its members.
    pub(crate) fn of(record: &'a Record) -> Self {
        let mut members: Vec<&Member> = record.members().iter().collect();
        let is_overlay = record.kind().is_overlay();
        if !is_overlay {
            members.sort_by_key(|member| (member.offset().is_none(), member.offset()));
        }
        let list = members.into_iter().map(Row::new).collect();
        let mut rows = Self { list, tail: Gap::default() };
        if !is_overlay {
            rows.widen_bases(record);
            rows.find_gaps(record);
            rows.find_ends();
        }
        rows
    }

    /// The number of holes of whole bytes.
    pub(crate) fn holes(&self) -> u64 {
        self.list.iter().filter(|row| row.gap_before.bytes > 0).count() as u64
    }

    /// The number of holes within the storage units of bitfields.
    pub(crate) fn bit_holes(&self) -> u64 {
        self.list.iter().filter(|row| row.gap_before.bits > 0).count() as u64
    }

    /// A base keeps its tail padding unless something else lies there.
    fn widen_bases(&mut self, record: &Record) {
        let mut next = record.size();
        for row in self.list.iter_mut().rev().filter(|row| row.size > Some(0)) {
            let Some(offset) = row.member.offset().map(Bits::bytes) else { continue };
            if row.member.is_base() && !has_unknown_parts(record) {
                row.size = row.member.ty().size().filter(|size| offset + size <= next).or(row.size);
            }
            next = offset;
        }
    }

    fn find_ends(&mut self) {
        let mut run = None;
        for row in &mut self.list {
            let same_run = run.filter(|&(offset, _)| row.field.is_some() && offset == row.offset);
            row.run_end = same_run.map_or(row.end(), |(_, end)| end);
            run = row.field.map(|_| (row.offset, row.run_end));
        }
        if let [_, .., last] = self.list.as_mut_slice() {
            last.is_tail = true;
        }
    }

    fn find_gaps(&mut self, record: &Record) {
        let coverage = has_unknown_parts(record).then(|| record.coverage());
        let unknown = coverage.as_ref().map_or(&[][..], |coverage| coverage.unknown());
        // From the end of the data and of its unit, to the start of the next unit and of its data.
        let gap = |used: Bits, unit_end: Bits, unit_start: Bits, start: Bits| {
            let next_unknown = unknown.get(unknown.partition_point(|range| range.end() <= used));
            if start <= used || next_unknown.is_some_and(|range| range.start() < start) {
                return Gap::default();
            }
            let bytes = unit_start.bytes().saturating_sub(unit_end.max(used).bytes_rounded_up());
            Gap { bytes, bits: (start - used - Bits::from_bytes(bytes)).get() }
        };
        let (mut used, mut unit_end) = (Bits::ZERO, Bits::ZERO);
        for row in &mut self.list {
            let (Some(start), Some(offset)) = (row.member.offset(), row.offset) else { continue };
            row.gap_before = gap(used, unit_end, Bits::from_bytes(offset), start);
            let end = Bits::from_bytes(row.end().unwrap_or(offset));
            (used, unit_end) = match row.field {
                Some(field) => (used.max(start + field.size()), unit_end.max(end)),
                None => (used.max(end), Bits::ZERO),
            };
        }
        let size = Bits::from_bytes(record.size());
        self.tail = gap(used, unit_end, size, size);
    }
}

fn has_unknown_parts(record: &Record) -> bool {
    matches!(record.doubt(), Some(Doubt::IncompleteMember | Doubt::VirtualBase))
}

/// On which side a bitfield's storage unit reaches over its neighbour, if it does.
pub(super) fn shared_unit(previous: &Row<'_>, row: &Row<'_>) -> Option<&'static str> {
    let (before, offset) = (previous.offset?, row.offset?);
    let starts_run = previous.field.is_none() && row.field.is_some();
    if previous.field.is_none() && row.field.is_none() {
        None
    } else if offset < before || (offset == before && starts_run && previous.size > Some(0)) {
        Some("previous")
    } else {
        (before < offset && offset < previous.run_end?).then_some("next")
    }
}
