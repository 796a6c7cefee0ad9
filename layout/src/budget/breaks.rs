//! The ways in which an ABI breaks, and the rules that need only two versions of one type.

use foldhash::HashMap;

use crate::bits::{BitRange, Bits};
use crate::diff::enums::enumerator_changes;
use crate::diff::leaves::leaves;
use crate::diff::{ConventionChange, EnumeratorChange, Leaf, MemberChange, TypeChange};
use crate::model::{Form, Member, Record, RecordKind, Role};

/// How a type breaks an ABI.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text covers its fields")]
pub enum AbiBreak {
    /// The new build does not have it.
    Gone,
    /// An enum has another size, or a record is smaller although nothing in it changed.
    #[non_exhaustive]
    Resized { old_size: u64, new_size: u64 },
    /// A typedef stands for another type. The two are equal, and name a record, if it is a callback
    /// that passes that record by value and the record has changed.
    #[non_exhaustive]
    Redefined { old_type: String, new_type: String },
    /// It has lost a `member`.
    #[non_exhaustive]
    MemberRemoved { member: String },
    /// A `member` has another offset. Its `followers` are the next members, which moved as far.
    /// A virtual base has no known offset.
    #[non_exhaustive]
    MemberMoved { member: String, from: Option<Bits>, to: Option<Bits>, followers: Vec<String> },
    /// A `member` has another type. If that is spelled as before, it is given as `inside`, and the
    /// other two are the part of it that differs. They are equal for a record that is passed by
    /// value and has changed.
    #[non_exhaustive]
    MemberRetyped { member: String, old_type: String, new_type: String, inside: Option<String> },
    /// A `member` that is no record takes another number of bits.
    #[non_exhaustive]
    MemberResized { member: String, from: Bits, to: Bits },
    /// The elements of the array `member` have another size, so all but the first have moved.
    #[non_exhaustive]
    ElementsResized { member: String, old_size: u64, new_size: u64 },
    /// It has lost an `enumerator`, or a variant.
    #[non_exhaustive]
    EnumeratorRemoved { enumerator: String },
    /// An `enumerator` has another value. Its `followers` are the next, which changed as much.
    #[non_exhaustive]
    Renumbered { enumerator: String, from: i128, to: i128, followers: Vec<String> },
    /// A record needs another alignment.
    #[non_exhaustive]
    Realigned { from: u64, to: u64 },
    /// A `member` lies where old code keeps data of its own: after the trailing `array` or, without
    /// one, in the tail padding that a derived class uses.
    #[non_exhaustive]
    TailTaken { member: String, array: Option<String> },
    /// It is passed, called or read in another way.
    Convention(ConventionChange),
}

impl AbiBreak {
    /// The member, method or enumerator that it is about.
    pub fn part(&self) -> Option<&str> {
        match self {
            Self::Gone | Self::Resized { .. } | Self::Redefined { .. } | Self::Realigned { .. } => {
                None
            }
            Self::MemberRemoved { member }
            | Self::MemberMoved { member, .. }
            | Self::MemberRetyped { member, .. }
            | Self::MemberResized { member, .. }
            | Self::ElementsResized { member, .. }
            | Self::TailTaken { member, .. } => Some(member),
            Self::EnumeratorRemoved { enumerator } | Self::Renumbered { enumerator, .. } => {
                Some(enumerator)
            }
            Self::Convention(change) => change.member(),
        }
    }
}

/// Old code may place the record where the new alignment does not allow, or count on the old one.
pub(super) fn realignment(change: &TypeChange) -> Option<AbiBreak> {
    let (from, to) = change.align_change()?;
    // Only new code can allocate a record that has grown, so what its new members need is harmless.
    let is_for_growth =
        to > from && change.growth() > 0 && change.after().record().stated_align().is_none();
    (!is_for_growth).then_some(AbiBreak::Realigned { from, to })
}

/// The members that are new in, or have grown into, what old code takes for its own room.
pub(super) fn tail_takers(change: &TypeChange) -> Vec<AbiBreak> {
    let old = change.before().record();
    let array = trailing_array(old);
    let data_end = Bits::from_bytes(old.data_end().bytes_rounded_up());
    let room = match &array {
        Some((_, end)) => BitRange::new(*end, Bits::new(u64::MAX)),
        // What follows the members of a class with a virtual base is that base.
        None if old.is_never_plain && !old.has_virtual_base && old.kind() != RecordKind::Union => {
            BitRange::new(data_end, Bits::from_bytes(old.size()) - data_end)
        }
        None => return Vec::new(),
    };
    let array = array.map(|(path, _)| path);
    let takes = |member: &MemberChange| {
        // What only moved is reported as that, and the arms of a union are meant to share bytes.
        let is_larger =
            member.own_growth_bits() > 0 && member.shift_bits().is_none_or(|by| by == 0);
        let is_the_tail = array.is_some() && member.before().is_some();
        let range = member.after().and_then(Leaf::range);
        let is_new_arm = member.before().is_none() && member.latest().is_in_overlay();
        (is_larger || (is_new_arm && array.is_none()))
            && !is_the_tail
            && range.is_some_and(|it| it.overlaps(room))
    };
    let takers = change.members().into_iter().filter(takes);
    takers
        .map(|it| AbiBreak::TailTaken {
            member: it.latest().path().to_owned(),
            array: array.clone(),
        })
        .collect()
}

/// The path and the end of an array of at most one element that ends a struct, and so may run on.
fn trailing_array(record: &Record) -> Option<(String, Bits)> {
    let is_open = record.language().has_c_declarations() && !record.kind().is_overlay();
    let mut last = record.located_members().next_back().filter(|_| is_open)?;
    while let Some(inner) = last.member().ty().record().filter(|inner| !inner.kind().is_overlay()) {
        let next = last.children().nth(inner.members().len().checked_sub(1)?)?;
        last = next;
    }
    let is_short = matches!(
        last.member().ty().underlying().form(),
        Form::Array { count: None | Some(..=1), .. }
    );
    is_short.then_some((last.path().to_owned(), last.range()?.end()))
}

/// The debug info gives a virtual base no offset. They follow the other members in their order, so
/// this gives each a rank and a position that change when its offset does.
fn virtual_bases(record: &Record) -> Vec<(String, (Option<usize>, u64))> {
    if record.members().iter().all(|member| member.role() != Role::VirtualBase) {
        return Vec::new();
    }
    let leaves = leaves(record);
    let ends = leaves.iter().filter_map(Leaf::range).map(|range| range.end().bytes_rounded_up());
    let mut end = ends.max().unwrap_or(0);
    let bases = leaves.iter().filter(|leaf| leaf.virtual_rank.is_some() && leaf.offset().is_none());
    let placed = bases.map(|base| {
        let ty = base.member().ty();
        let start = end.checked_next_multiple_of(ty.align().unwrap_or(1)).unwrap_or(end);
        end = start.saturating_add(ty.size().unwrap_or(0));
        (base.path().to_owned(), (base.virtual_rank, start))
    });
    placed.collect()
}

pub(super) fn virtual_base_moves(old: &Record, new: &Record) -> impl Iterator<Item = AbiBreak> {
    let places: HashMap<String, _> = virtual_bases(new).into_iter().collect();
    let olds = virtual_bases(old).into_iter();
    let moved = olds.filter(move |(path, place)| places.get(path).is_some_and(|new| new != place));
    moved.map(|(member, _)| AbiBreak::MemberMoved {
        member,
        from: None,
        to: None,
        followers: vec![],
    })
}

/// A Rust enum's variants as enumerators. The one that holds a niche has no value, and counts as -1.
pub(super) fn variants(record: &Record) -> Vec<(String, i128)> {
    let variants = record.members().iter().filter(|member| member.role() == Role::Variant);
    let value = |variant: &Member| variant.discriminant().map_or(-1, |bits| bits as i128);
    variants.map(|each| (each.name().unwrap_or_default().to_owned(), value(each))).collect()
}

/// Neighbours that moved as far make one break.
pub(super) fn moves(kept: &[MemberChange]) -> Vec<AbiBreak> {
    let mut breaks = Vec::new();
    for run in kept.chunk_by(|a, b| a.shift_bits().is_some() && a.shift_bits() == b.shift_bits()) {
        let (from, to) = (run[0].before().and_then(Leaf::offset), run[0].latest().offset());
        if from != to {
            let path = |member: &MemberChange| member.latest().path().to_owned();
            let followers = run[1..].iter().map(path).collect();
            breaks.push(AbiBreak::MemberMoved { member: path(&run[0]), from, to, followers });
        }
    }
    breaks
}

pub(super) fn enumerator_breaks(
    old: &[(String, i128)],
    new: &[(String, i128)],
    is_exempt: impl Fn(&str) -> bool,
) -> Vec<AbiBreak> {
    let mut breaks = Vec::new();
    let mut changes = enumerator_changes(old, new);
    changes.retain(|change| !is_exempt(change.name()));
    for run in changes.chunk_by(|a, b| a.shift().is_some() && a.shift() == b.shift()) {
        let name = |change: &EnumeratorChange| change.name().to_owned();
        let enumerator = name(&run[0]);
        match (run[0].before(), run[0].after()) {
            (Some(from), Some(to)) => {
                let followers = run[1..].iter().map(name).collect();
                breaks.push(AbiBreak::Renumbered { enumerator, from, to, followers });
            }
            (Some(_), None) => breaks.push(AbiBreak::EnumeratorRemoved { enumerator }),
            (None, _) => {}
        }
    }
    breaks
}
