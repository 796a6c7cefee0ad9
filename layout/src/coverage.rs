//! Labels every bit of a record: always used, used by some arms, padding, or unknown.

use crate::bits::{BitRange, BitSet, Bits};
use crate::model::{Member, Record, RecordKind, Role};

/// How a record's bits are used. The four kinds add up to its size.
///
/// Bases, variants and anonymous members are seen through. A named member counts as used from end
/// to end, because any padding in it belongs to its own type.
#[derive(Clone, Debug)]
pub struct Coverage {
    always: Bits,
    sometimes: Bits,
    holes: Vec<BitRange>,
    tail: Bits,
    unknown: Vec<BitRange>,
}

impl Coverage {
    /// Bits that hold data whichever arms are live.
    pub fn always_used(&self) -> Bits {
        self.always
    }

    /// Bits that hold data under some arms only.
    pub fn sometimes_used(&self) -> Bits {
        self.sometimes
    }

    /// The gaps between members that no arm uses, in order.
    pub fn holes(&self) -> &[BitRange] {
        &self.holes
    }

    /// The gap after the last member.
    pub fn tail_padding(&self) -> Bits {
        self.tail
    }

    /// The holes and the tail padding together.
    pub fn padding(&self) -> Bits {
        self.holes.iter().map(|hole| hole.size()).sum::<Bits>() + self.tail
    }

    /// Ranges that a virtual base or an incomplete member may or may not use.
    pub fn unknown(&self) -> &[BitRange] {
        &self.unknown
    }
}

impl Record {
    /// Finds the holes and the tail padding.
    pub fn coverage(&self) -> Coverage {
        let whole = BitRange::new(Bits::ZERO, Bits::from_bytes(self.size));
        let mut marks = Marks::default();
        marks.add_record(self, whole);
        if self.has_virtual_base {
            marks.unknown.push(BitRange::between(self.data_end(), whole.end()));
        }

        let unused = BitSet::new(marks.used).gaps(whole);
        let unknown = BitSet::new(marks.unknown).intersection(&unused);
        let mut holes = unused.intersection(&unknown.gaps(whole)).ranges().to_vec();
        let mut tail = Bits::ZERO;
        if let Some(last) = holes.pop_if(|last| last.end() == whole.end()) {
            // The gap before a flexible array is a hole, though nothing with a size follows it.
            let tail_start = marks.last_start.clamp(last.start(), last.end());
            holes.extend(
                (tail_start > last.start()).then(|| BitRange::between(last.start(), tail_start)),
            );
            tail = whole.end() - tail_start;
        }
        let always = BitSet::new(marks.always).intersection(&unused.gaps(whole)).size();
        let sometimes = whole.size() - unused.size() - always;
        Coverage { always, sometimes, holes, tail, unknown: unknown.ranges().to_vec() }
    }
}

#[derive(Default)]
struct Marks {
    used: Vec<BitRange>,
    always: Vec<BitRange>,
    unknown: Vec<BitRange>,
    last_start: Bits,
}

impl Marks {
    /// `room` starts at the record and ends where it must have ended.
    fn add_record(&mut self, record: &Record, room: BitRange) {
        let mut starts: Vec<Bits> = Vec::new();
        let is_open = |member: &Member| member.size.is_none();
        if !record.kind().is_overlay() && record.members.iter().any(is_open) {
            starts.extend(record.members.iter().filter_map(Member::offset));
            starts.sort_unstable();
        }
        self.unknown.extend(record.is_opaque().then_some(room));
        if record.has_virtual_base {
            // A virtual base can lend the class its vtable pointer, and then comes first.
            let solid = record.members.iter().filter(|member| member.size != Some(Bits::ZERO));
            let first = solid.filter_map(Member::offset).min();
            let pointer = Bits::from_bytes(record.target().pointer_size());
            self.unknown.push(BitRange::new(room.start(), first.unwrap_or(pointer)));
        }

        let mut common_to_arms: Option<BitSet> = None;
        for member in &record.members {
            let Some(offset) = member.offset else {
                self.unknown.extend((member.role() != Role::VirtualBase).then_some(room));
                continue;
            };
            let next = starts.get(starts.partition_point(|&start| start <= offset));
            let end = next.map_or(room.end(), |&next| room.start() + next);
            let first_mark = self.always.len();
            self.add_member(member, BitRange::between(room.start() + offset, end));
            if record.kind() == RecordKind::Union || member.role() == Role::Variant {
                let arm = BitSet::new(self.always.split_off(first_mark));
                common_to_arms =
                    Some(common_to_arms.map_or(arm.clone(), |common| common.intersection(&arm)));
            }
        }
        self.always.extend_from_slice(common_to_arms.unwrap_or_default().ranges());
    }

    fn add_member(&mut self, member: &Member, room: BitRange) {
        let is_array_like = member.ty.record().is_none();
        match (member.transparent_record(), member.size) {
            (_, Some(Bits::ZERO)) if is_array_like => {
                self.last_start = self.last_start.max(room.start());
            }
            (Some(inner), None) => self.add_record(inner, room),
            (Some(inner), Some(size)) if size > Bits::ZERO || !inner.is_hollow => {
                self.add_record(inner, BitRange::new(room.start(), size));
            }
            (_, Some(size)) => {
                self.used.push(BitRange::new(room.start(), size));
                self.always.push(BitRange::new(room.start(), size));
            }
            (None, None) => self.unknown.push(room),
        }
    }
}
