//! Checks a record's parts and works out what follows from them.

use super::language::Language;
use super::member::{Member, Role};
use super::method::VirtualMethod;
use super::origin::Origin;
use super::record::{Doubt, Record, RecordKind};
use super::target::Target;
use super::{bases, infer};
use crate::bits::{BitRange, BitSet, Bits};
use crate::place;

/// More than any machine can address, and little enough to count in bits.
const MAX_SIZE: u64 = 1 << 56;
const MAX_ALIGN: u64 = 1 << 32;
/// Analyses recurse over nested types.
const MAX_DEPTH: u32 = 1024;
/// Bases and anonymous members are shown in place, and sharing can multiply them.
const MAX_INLINE_MEMBERS: u64 = 1 << 18;

/// Parts that make no record.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The size or an alignment is beyond any address space.
    #[error("its size or alignment is larger than any address space")]
    TooLarge,
    /// Types nest more than 1,024 deep, or there are more than 262,144 members.
    #[error("it has more than 262,144 members, or its types nest more than 1000 deep")]
    TooComplex,
    /// The named member ends after the record does.
    #[error("member `{0}` lies outside it")]
    MemberOutside(String),
    /// The named member cannot be placed without its size and alignment.
    #[error("member `{0}` cannot be placed, because the debug info does not fully describe it")]
    Unplaceable(String),
    /// The named bitfield is wider than its type, or has no width.
    #[error("bitfield `{0}` must be from 1 bit wide up to the width of its type")]
    BadWidth(String),
}

/// Collects the parts of a [`Record`].
#[derive(Clone, Debug)]
pub struct RecordBuilder {
    record: Record,
    guesses_alignment: bool,
}

impl RecordBuilder {
    pub(super) fn new(kind: RecordKind, target: Target) -> Self {
        let record = Record {
            name: None,
            kind,
            language: Language::C,
            target,
            origin: None,
            members: Vec::new(),
            size: 0,
            align: None,
            stated_align: None,
            packing: None,
            doubt: None,
            doubt_if_changed: None,
            has_guessed_microsoft_bitfields: false,
            has_reusable_tail: false,
            is_passed_by_reference: false,
            is_passing_in_doubt: false,
            passed_by: None,
            virtual_methods: Vec::new(),
            own_align: 1,
            first_free: Bits::ZERO,
            depth: 0,
            inline_members: 0,
            holds_pointer: false,
            holds_union: false,
            has_virtual_base: false,
            has_vtable: false,
            is_never_plain: false,
            holds_empty_class: false,
            has_flexible_tail: false,
            is_hollow: false,
            is_planned: false,
        };
        Self { record, guesses_alignment: false }
    }

    pub(super) fn editing(original: &Record, members: Vec<Member>) -> Self {
        let record = Record {
            name: original.name.clone(),
            origin: original.origin.clone(),
            passed_by: original.passed_by.clone(),
            virtual_methods: original.virtual_methods.clone(),
            members,
            ..*original
        };
        Self { record, guesses_alignment: false }
    }

    /// Sets the qualified name.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.record.name = Some(name.into());
        self
    }

    /// Sets the language.
    pub fn language(mut self, language: Language) -> Self {
        self.record.language = language;
        self
    }

    /// Sets where the record is declared.
    pub fn origin(mut self, origin: Option<Origin>) -> Self {
        self.record.origin = origin;
        self
    }

    /// Sets the alignment that the compiler or the source states. Ignored unless a power of two.
    pub fn stated_align(mut self, align: impl Into<Option<u64>>) -> Self {
        self.record.stated_align = align.into().filter(|align| align.is_power_of_two());
        self.record.own_align = self.record.stated_align.unwrap_or(1);
        self
    }

    /// Packs a record that is to be [placed](Self::place), as `#pragma pack(limit)` does. Ignored
    /// unless a power of two.
    pub fn packing(mut self, limit: u64) -> Self {
        self.record.packing = limit.is_power_of_two().then_some(limit);
        self
    }

    /// Says whether the source of this record cannot state alignments, as BTF cannot, so that a gap
    /// is better read as an aligned member than as a hole to fill.
    pub fn guess_alignment(mut self, is_so: bool) -> Self {
        self.guesses_alignment = is_so;
        self
    }

    /// Says if a C++ class is not plain old data, for a reason that its members do not show, such
    /// as a constructor. A derived class may then use its tail padding.
    pub fn reusable_tail(mut self, is_so: bool) -> Self {
        self.record.has_reusable_tail = is_so;
        self
    }

    /// Sets whether a C++ class [is passed by reference](Record::is_passed_by_reference).
    pub fn passed_by_reference(mut self, is_so: bool) -> Self {
        self.record.is_passed_by_reference = is_so;
        self
    }

    /// Sets whether [that is in doubt](Record::is_passing_in_doubt).
    pub fn passing_in_doubt(mut self, is_so: bool) -> Self {
        self.record.is_passing_in_doubt = is_so;
        self
    }

    /// Sets an exported function that [passes it by value](Record::passed_by).
    pub fn passed_by(mut self, function: Option<&str>) -> Self {
        self.record.passed_by = function.map(Box::from);
        self
    }

    /// Sets the virtual methods that a C++ class declares.
    pub fn virtual_methods(mut self, methods: Vec<VirtualMethod>) -> Self {
        self.record.virtual_methods = methods;
        self
    }

    /// Adds the next member.
    pub fn member(mut self, member: Member) -> Self {
        self.record.members.push(member);
        self
    }

    /// Adds the next members.
    pub fn members(mut self, members: impl IntoIterator<Item = Member>) -> Self {
        self.record.members.extend(members);
        self
    }

    /// Finishes a record that a compiler has laid out in `size` bytes. Members keep their offsets,
    /// and packing and alignment are inferred from them.
    pub fn build(self, size: u64) -> Result<Record, ModelError> {
        let mut record = self.record;
        record.size = size;
        summarise(&mut record)?;
        trim_members(&mut record);
        bases::trim_shared_tails(&mut record);
        let is_outside = |member: &&Member| {
            let end = member.offset.map(|offset| offset + member.size.unwrap_or_default());
            end.is_some_and(|end| end > Bits::from_bytes(size))
        };
        if let Some(member) = record.members.iter().find(is_outside) {
            return Err(ModelError::MemberOutside(label(member)));
        }
        infer::rules(&mut record, self.guesses_alignment);
        Ok(record)
    }

    /// Finishes a record by laying its members out in order, by the target's rules for C.
    pub fn place(self) -> Result<Record, ModelError> {
        let mut record = self.record;
        summarise(&mut record)?;
        for member in &mut record.members {
            member.align =
                member.align.or(place::member_align(member, record.packing, record.target));
            let is_fixed_but_unplaced = place::is_fixed(member) && member.offset.is_none();
            if member.align.is_none() || member.size.is_none() || is_fixed_but_unplaced {
                return Err(ModelError::Unplaceable(label(member)));
            }
            let widths = Some(Bits::new(1))..=member.ty.size().map(Bits::from_bytes);
            if member.role() == Role::Bitfield && !widths.contains(&member.size) {
                return Err(ModelError::BadWidth(label(member)));
            }
        }
        if record.has_virtual_base {
            return Err(ModelError::Unplaceable("a virtual base".to_owned()));
        }
        record.first_free = bases::first_free(&record);
        let placed = place::in_order(&record);
        let earliest_start = bases::earliest_start(&record);
        let depends_on_tail = earliest_start < record.first_free
            && place::starting_at(&record, earliest_start).size < placed.size;
        let tail = depends_on_tail.then_some(Doubt::BaseTail);
        record.doubt = record.doubt.or(infer::unknown_rules(&record)).or(tail);
        for (member, offset) in record.members.iter_mut().zip(placed.offsets) {
            member.offset = Some(offset);
        }
        record.size = placed.size;
        record.align = Some(placed.align);
        record.stated_align = record.stated_align.map(|_| placed.align);
        if record.size > MAX_SIZE { Err(ModelError::TooLarge) } else { Ok(record) }
    }
}

fn label(member: &Member) -> String {
    member.name().map_or_else(|| member.ty.to_string(), str::to_owned)
}

/// Fills in the summaries, and enforces the limits that let analyses recurse and add freely.
fn summarise(record: &mut Record) -> Result<(), ModelError> {
    let members = &record.members;
    let nested = || members.iter().filter_map(|member| Some((member, member.ty.record()?)));
    let shown_in_place = members.iter().filter_map(Member::record_in_place);
    record.inline_members = shown_in_place.map(|inner| inner.inline_members).sum();
    record.inline_members += members.len() as u64;
    let types = members.iter().map(Member::ty);
    let types = types.chain(record.virtual_methods.iter().map(VirtualMethod::ty));
    record.depth = types.map(|ty| ty.depth()).max().unwrap_or(0);
    record.holds_pointer = members.iter().any(|member| member.ty.holds_pointer());
    record.holds_union =
        record.kind == RecordKind::Union || nested().any(|(_, inner)| inner.holds_union);
    record.has_virtual_base = members.iter().any(|member| member.role() == Role::VirtualBase)
        || nested().any(|(member, inner)| member.role() == Role::Base && inner.has_virtual_base);
    record.has_vtable = members.iter().any(|member| member.role() == Role::Vtable)
        || nested().any(|(member, inner)| member.role() == Role::Base && inner.has_vtable);
    record.is_never_plain = bases::is_never_plain(record);
    record.has_flexible_tail = match record.kind {
        _ if !record.language.has_open_ended_arrays() => false,
        RecordKind::Union => members.iter().any(Member::is_open_ended),
        _ => members.last().is_some_and(Member::is_open_ended),
    };
    record.is_hollow = record.language.has_empty_classes()
        && members.iter().all(is_hollow)
        && record.size <= record.stated_align.unwrap_or(members.len().max(1) as u64);
    let mut elements = members.iter().filter_map(|member| member.ty.element().record());
    record.holds_empty_class = record.is_hollow || elements.any(|inner| inner.holds_empty_class);

    let aligns = members.iter().flat_map(|member| [member.stated_align(), member.ty.align()]);
    if record.size > MAX_SIZE || aligns.chain([record.stated_align]).max() > Some(Some(MAX_ALIGN)) {
        return Err(ModelError::TooLarge);
    }
    // A union's arms are opened even where they are named types.
    let arms = nested().filter(|_| record.kind == RecordKind::Union);
    let in_arms: u64 = arms.map(|(_, inner)| inner.inline_members).sum();
    if record.depth > MAX_DEPTH || record.inline_members.max(in_arms) > MAX_INLINE_MEMBERS {
        return Err(ModelError::TooComplex);
    }
    Ok(())
}

fn is_hollow(member: &Member) -> bool {
    member.role() != Role::VirtualBase && member.ty.record().is_some_and(|inner| inner.is_hollow)
}

/// Cuts members down from the size of their type to the bits that they keep for themselves.
fn trim_members(record: &mut Record) {
    for member in &mut record.members {
        match (member.role(), member.ty.record()) {
            (Role::Base | Role::Variant, Some(inner)) => {
                // What has no place either is left to `coverage`, as bits of unknown use.
                let is_sized = |each: &Member| each.size.is_some() || each.offset.is_none();
                let is_known = inner.members.iter().all(is_sized);
                let end = Bits::from_bytes(inner.data_end().bytes_rounded_up());
                member.size = is_known.then_some(end);
            }
            // What a virtual base takes depends on the most derived class.
            (Role::VirtualBase, _) => member.size = None,
            _ => {}
        }
    }
    if record.kind.is_overlay() || !record.members.iter().any(is_hollow) {
        return;
    }
    // `[[no_unique_address]]` is not recorded. It shows as an empty class on top of other data.
    let solid = record.members.iter().filter(|member| !is_hollow(member));
    let solid = BitSet::new(solid.filter_map(Member::range).collect());
    let mut hollow_offsets = foldhash::HashSet::default();
    for member in record.members.iter_mut().filter(|member| is_hollow(member)) {
        let Some(range) = member.range().filter(|range| range.size() > Bits::ZERO) else {
            continue;
        };
        let next = solid.ranges().partition_point(|other| other.end() <= range.start());
        let is_covered =
            solid.ranges().get(next).is_some_and(|other: &BitRange| other.overlaps(range));
        if is_covered || !hollow_offsets.insert(range.start()) {
            member.size = Some(Bits::ZERO);
        }
    }
}
