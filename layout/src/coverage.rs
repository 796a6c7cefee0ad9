//! Labels every bit of a record: always used, used by some arms, padding, or unknown.

use std::sync::Arc;

use crate::bits::{BitRange, BitSet, Bits};
use crate::model::{Member, Record, RecordKind, Role};
use crate::reorder::BestSize;

/// How a record's bits are used. The four kinds add up to its size.
///
/// Bases, variants and anonymous members are seen through, and so is all else that the
/// [best order](Record::best_order) may rearrange. Any other member counts as used from end to
/// end, because padding in it belongs to its own type.
#[derive(Clone, Debug)]
pub struct Coverage {
    always: Bits,
    sometimes: Bits,
    holes: Vec<BitRange>,
    tail: Bits,
    in_arms: Bits,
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

    /// Holes in the fullest arm of a union that other arms use, and so a part of
    /// [`sometimes_used`](Self::sometimes_used). They count only where a better order frees some.
    pub fn arm_padding(&self) -> Bits {
        self.in_arms
    }

    /// The [`padding`](Self::padding) and the [`arm_padding`](Self::arm_padding) together. The
    /// best order never saves more than this.
    pub fn total_padding(&self) -> Bits {
        self.padding() + self.in_arms
    }

    /// The holes and the tail padding together, which no arm uses.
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
        let (sometimes, in_arms) = (whole.size() - unused.size() - always, marks.in_arms);
        Coverage { always, sometimes, holes, tail, in_arms, unknown: unknown.ranges().to_vec() }
    }

    /// The record inside one of this one's members, if its padding counts as this one's.
    pub fn seen_through<'a>(&self, member: &'a Member) -> Option<&'a Arc<Record>> {
        member.transparent_record().or(member.rearrangeable_in(self))
    }
}

#[derive(Default)]
struct Marks {
    used: Vec<BitRange>,
    always: Vec<BitRange>,
    unknown: Vec<BitRange>,
    in_arms: Bits,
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
        let (first_used, in_earlier_arms) = (self.used.len(), self.in_arms);
        let mut fullest_arm = Bits::ZERO;
        // The twins of a group are one set of members.
        let count = if record.struct_group().is_some() { 1 } else { record.members.len() };
        for member in &record.members[..count] {
            let Some(offset) = member.offset else {
                self.unknown.extend((member.role() != Role::VirtualBase).then_some(room));
                continue;
            };
            let next = starts.get(starts.partition_point(|&start| start <= offset));
            let end = next.map_or(room.end(), |&next| room.start() + next);
            let (first_mark, first_in_arm) = (self.always.len(), self.used.len());
            self.add_member(record, member, BitRange::between(room.start() + offset, end));
            if record.kind() == RecordKind::Union {
                let inside =
                    std::mem::replace(&mut self.in_arms, in_earlier_arms) - in_earlier_arms;
                fullest_arm = fullest_arm.max(self.merge_used_since(first_in_arm) - inside);
            }
            if record.kind() == RecordKind::Union || member.role() == Role::Variant {
                let arm = BitSet::new(self.always.split_off(first_mark));
                common_to_arms =
                    Some(common_to_arms.map_or(arm.clone(), |common| common.intersection(&arm)));
            }
        }
        self.always.extend_from_slice(common_to_arms.unwrap_or_default().ranges());
        if record.kind() == RecordKind::Union {
            let used = self.merge_used_since(first_used);
            let is_freed = |best: BestSize| Bits::from_bytes(best.size()) < used;
            if fullest_arm < used && record.best_size().is_some_and(is_freed) {
                self.in_arms = self.in_arms + (used - fullest_arm);
            }
        }
    }

    /// How many bits the marks from `first` on cover.
    fn merge_used_since(&mut self, first: usize) -> Bits {
        if let [only] = self.used[first..] {
            return only.size();
        }
        let merged = BitSet::new(self.used.split_off(first));
        self.used.extend_from_slice(merged.ranges());
        merged.size()
    }

    fn add_member(&mut self, parent: &Record, member: &Member, room: BitRange) {
        let is_array_like = member.ty.record().is_none();
        match (parent.seen_through(member), member.size) {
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
