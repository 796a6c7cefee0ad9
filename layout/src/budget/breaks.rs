//! The ways in which an ABI breaks, and the rules that need only two versions of one type.

use foldhash::{HashMap, HashSet};

use crate::bits::{BitRange, Bits};
use crate::diff::enums::enumerator_changes;
use crate::diff::leaves::leaves;
use crate::diff::{ConventionChange, EnumeratorChange, Leaf, MemberChange, TypeChange, address};
use crate::model::{Form, Member, Record, RecordKind, Role};
use crate::names::is_standard_template;

/// How a type breaks an ABI.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text covers its fields")]
pub enum AbiBreak {
    /// The new build does not have it.
    Gone,
    /// An enum has another size, or the elements of a typedef's or a variable's array have, or a
    /// record is smaller although nothing in it changed.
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
    /// The elements that `member` holds or points to have another size, so all but the first have moved.
    #[non_exhaustive]
    ElementsResized { member: String, old_size: u64, new_size: u64 },
    /// It has lost an `enumerator`, or a variant.
    #[non_exhaustive]
    EnumeratorRemoved { enumerator: String },
    /// An `enumerator` has another value. Its `followers` are the next, which changed as much.
    #[non_exhaustive]
    Renumbered { enumerator: String, from: i128, to: i128, followers: Vec<String> },
    /// A record or a typedef needs another alignment.
    #[non_exhaustive]
    Realigned { from: u64, to: u64 },
    /// A `member` lies where old code keeps data of its own: after the trailing `array` or, without
    /// one, where a derived class has its members.
    #[non_exhaustive]
    TailTaken { member: String, array: Option<String> },
    /// An exported `function` takes or returns it by value, and it has a new `member`, or a record
    /// inside it has changed.
    #[non_exhaustive]
    PassedByValue { function: String, member: Option<String> },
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
            Self::PassedByValue { member, .. } => member.as_deref(),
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
    // A member of unknown size still reaches past its own offset.
    let last_offset = old.members().iter().filter_map(Member::offset).max().unwrap_or_default();
    let data_end = Bits::from_bytes(old.data_end().max(last_offset).bytes_rounded_up());
    // A derived class starts right after the data of these, in their tail padding or beyond it.
    let (array, start) = match trailing_array(old) {
        Some((path, end)) => (Some(path), end),
        None if old.kind() == RecordKind::Union => return Vec::new(),
        None if old.is_hollow => (None, Bits::ZERO),
        None if old.is_never_plain => (None, data_end),
        None => return Vec::new(),
    };
    let room = BitRange::new(start, Bits::new(u64::MAX));
    // A container's nodes grow with what they hold, and no client derives from them.
    let may_grow = array.is_some() || old.name().is_some_and(is_standard_template);
    let takes = |member: &MemberChange| {
        let Some(new) = member.after() else { return false };
        let is_in_room = new.range().is_some_and(|it| it.overlaps(room));
        let is_after_all = new.offset() >= Some(start.max(data_end));
        match member.before() {
            // What only moved is reported as that, and the array itself may grow.
            Some(old) => {
                let is_larger = old.range().is_some() && member.own_growth_bits() > 0;
                is_in_room && is_larger && old.offset() == new.offset() && !may_grow
            }
            None if new.range().is_none() => is_after_all,
            // Another arm beside the array is meant to share its bytes.
            None => is_in_room && (array.is_none() || !new.is_in_overlay() || is_after_all),
        }
    };
    let takers = change.members().into_iter().filter(takes);
    takers
        .map(|it| AbiBreak::TailTaken {
            member: it.latest().path().to_owned(),
            array: array.clone(),
        })
        .collect()
}

/// The path and the end of an array of at most one element that ends a struct, or any arm of a
/// union that does, and so may run on.
fn trailing_array(record: &Record) -> Option<(String, Bits)> {
    let is_open = record.language().has_c_declarations() && !record.kind().is_overlay();
    let mut pending = Vec::from_iter(record.located_members().next_back().filter(|_| is_open));
    // Unions can nest exponentially.
    let mut seen = HashSet::default();
    while let Some(last) = pending.pop() {
        match last.member().ty().underlying().form() {
            Form::Array { count: None | Some(..=1), .. } => {
                return Some((last.path().to_owned(), last.range()?.end()));
            }
            Form::Record(inner) if seen.insert(address(&**inner)) => {
                let endings = if inner.kind().is_overlay() { usize::MAX } else { 1 };
                pending.extend(last.children().rev().take(endings));
            }
            _ => {}
        }
    }
    None
}

/// The members of a record decide which registers it is passed in, and how much room its caller
/// sets aside, so even one in a hole is a break.
pub(super) fn passed_additions(change: &TypeChange, function: &str) -> Vec<AbiBreak> {
    let added = change.members().into_iter().filter(|member| member.before().is_none());
    // An empty base takes no room.
    let added = added.filter(|member| member.latest().member().size() != Some(Bits::ZERO));
    added
        .map(|it| AbiBreak::PassedByValue {
            function: function.to_owned(),
            member: Some(it.latest().path().to_owned()),
        })
        .collect()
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
