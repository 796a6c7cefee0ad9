//! Changes that no offset, size or spelling shows, and that compiled code depends on all the same.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::declaration::address;
use super::spelling::is_spelled_alike;
use crate::bits::Bits;
use crate::model::{Form, Record, Role, Type, VirtualMethod};

/// A change in how a type is passed, called or read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text covers its fields")]
pub enum ConventionChange {
    /// A class has come to be passed by reference, or has ceased to be.
    #[non_exhaustive]
    Passing { is_by_reference: bool },
    /// A class may be passed in another way: in one build [that is in doubt](Record::is_passing_in_doubt).
    PassingInDoubt,
    /// A class has become plain old data, so its tail padding is no longer a subclass's to use.
    TailReclaimed,
    /// A typedef has another alignment.
    #[non_exhaustive]
    Alignment { from: u64, to: u64 },
    /// A virtual `method` went `from` one slot `to` another, or is new or gone. If the slots are
    /// equal, it has another signature.
    #[non_exhaustive]
    Slot { method: String, from: Option<u64>, to: Option<u64> },
    /// The destructor has become virtual, or has ceased to be.
    #[non_exhaustive]
    Destructor { is_virtual: bool },
    /// A scalar or a function has another [convention](Type::convention). It is in the type of a
    /// `member`, or else in that of a typedef.
    #[non_exhaustive]
    Type { member: Option<String>, from: Option<String>, to: Option<String> },
}

impl ConventionChange {
    /// The member or the method that it is about.
    pub fn member(&self) -> Option<&str> {
        match self {
            Self::Slot { method, .. } => Some(method),
            Self::Type { member, .. } => member.as_deref(),
            Self::Passing { .. }
            | Self::PassingInDoubt
            | Self::TailReclaimed
            | Self::Alignment { .. }
            | Self::Destructor { .. } => None,
        }
    }
}

/// What lies in two versions of a type beyond their spelling.
#[derive(Default)]
pub(crate) struct Unspelled<'a> {
    pub(crate) changes: Vec<ConventionChange>,
    /// The records that no name leads to, such as that in `struct { int x; } *p`, old and new.
    pub(crate) unnamed: Vec<(&'a Record, &'a Record)>,
    /// The old and new sizes of those that are elements of an array, or may be, and have changed.
    pub(crate) strides: Vec<(u64, u64)>,
    /// By address, because types share their parts.
    seen: HashSet<(usize, usize)>,
}

impl<'a> Unspelled<'a> {
    pub(crate) fn of(member: Option<&str>, old: &'a Type, new: &'a Type) -> Self {
        let mut found = Self::default();
        found.add(member, old, new, member.is_some());
        found.changes.dedup();
        found
    }

    /// Behind a typedef, a pointer is a handle, and its record may grow as a named one may. Any
    /// other pointer to an unnamed record `may_index` an array of them.
    fn add(&mut self, member: Option<&str>, old: &'a Type, new: &'a Type, may_index: bool) {
        let is_unnamed = old.inline_record().is_some();
        let may_index = may_index && !matches!(old.unqualified().form(), Form::Typedef { .. });
        let (old, new) = (old.underlying(), new.underlying());
        if old.convention() != new.convention() {
            let [member, from, to] =
                [member, old.convention(), new.convention()].map(|it| it.map(str::to_owned));
            self.changes.push(ConventionChange::Type { member, from, to });
        }
        match (old.form(), new.form()) {
            (Form::Record(old), Form::Record(new)) if is_unnamed => self.unnamed.push((old, new)),
            (Form::Pointer { to: a, .. }, Form::Pointer { to: b, .. })
            | (Form::Array { of: a, .. }, Form::Array { of: b, .. }) => {
                let is_indexed = may_index || matches!(old.form(), Form::Array { .. });
                let records = a.inline_record().zip(b.record()).filter(|_| is_indexed);
                let sizes = records.map(|(old, new)| (old.size(), new.size()));
                self.strides.extend(sizes.filter(|(old, new)| old != new));
                self.add(member, a, b, may_index);
            }
            (
                Form::Function { returns: a, parameters: olds, .. },
                Form::Function { returns: b, parameters: news, .. },
            ) if self.seen.insert((address(old.form()), address(new.form()))) => {
                olds.iter()
                    .zip(news)
                    .chain([(a, b)])
                    .for_each(|(a, b)| self.add(member, a, b, may_index));
            }
            _ => {}
        }
    }
}

/// How a class is passed and what its virtual table holds. `is_alike` compares signatures.
pub(crate) fn of_class<'a>(
    old: &'a Record,
    new: &'a Record,
    mut is_alike: impl FnMut(&'a Type, &'a Type) -> bool,
) -> Vec<ConventionChange> {
    let mut changes = Vec::new();
    if old.is_passing_in_doubt() != new.is_passing_in_doubt() {
        changes.push(ConventionChange::PassingInDoubt);
    } else if old.is_passed_by_reference() != new.is_passed_by_reference() {
        changes.push(ConventionChange::Passing { is_by_reference: new.is_passed_by_reference() });
    }
    let has_tail_padding = old.data_end().bytes_rounded_up() < old.size() && !old.is_hollow;
    if old.is_never_plain && !new.is_never_plain && has_tail_padding && !old.kind().is_overlay() {
        changes.push(ConventionChange::TailReclaimed);
    }
    // What a class only inherits is reported for its base.
    let own = || old.virtual_methods().iter().chain(new.virtual_methods());
    let (before, after) = (Table::of(old), Table::of(new));
    let is_whole = before.is_whole && after.is_whole;
    if is_whole && own().any(is_destructor) && before.has_destructor != after.has_destructor {
        changes.push(ConventionChange::Destructor { is_virtual: after.has_destructor });
    }
    let slots: BTreeSet<u64> = own().filter_map(VirtualMethod::slot).collect();
    let is_twin = |a: &VirtualMethod, b: &VirtualMethod| {
        a.name() == b.name() && is_spelled_alike(a.ty(), b.ty())
    };
    let mut is_same = |a: &'a VirtualMethod, b: &'a VirtualMethod| {
        // Overloads may differ only in a `const`, which `is_alike` may overlook.
        let is_overload = !is_twin(a, b) && after.slots.values().any(|it| is_twin(a, it));
        a.name() == b.name()
            && !is_overload
            && is_alike(a.ty(), b.ty())
            && a.ty().convention() == b.ty().convention()
    };
    let mut arrivals: Vec<(u64, &VirtualMethod)> = Vec::new();
    let mut departures = Vec::new();
    for slot in slots {
        let (was, is) = (before.slots.get(&slot).copied(), after.slots.get(&slot).copied());
        let is_own =
            |record: &Record| record.virtual_methods().iter().any(|it| it.slot() == Some(slot));
        let is_kept = match was.zip(is) {
            // An override that came or went may differ from the base's method in what it returns.
            Some((was, is)) if is_own(old) != is_own(new) => was.name() == is.name(),
            Some((was, is)) => is_same(was, is),
            None => false,
        };
        if !is_kept {
            departures.extend(was.map(|method| (slot, method)));
            arrivals.extend(is.map(|method| (slot, method)));
        }
    }
    let change = |method: &VirtualMethod, from, to| ConventionChange::Slot {
        method: method.name().to_owned(),
        from,
        to,
    };
    for (slot, was) in departures {
        let moved = arrivals.iter().position(|(_, is)| is_same(was, is));
        let retyped =
            || arrivals.iter().position(|(at, is)| *at == slot && is.name() == was.name());
        let to = moved.or_else(retyped).map(|index| arrivals.remove(index).0);
        // Where a base is not described, a method that comes or goes may only override one of its.
        if to.is_some() || is_whole || after.slots.contains_key(&slot) {
            changes.push(change(was, Some(slot), to));
        }
    }
    changes
        .extend(arrivals.iter().filter(|_| is_whole).map(|(at, is)| change(is, None, Some(*at))));
    changes
}

/// A class's primary virtual table, which it shares with the base at its start.
struct Table<'a> {
    slots: BTreeMap<u64, &'a VirtualMethod>,
    has_destructor: bool,
    /// Whether each of those bases is described.
    is_whole: bool,
}

impl<'a> Table<'a> {
    fn of(class: &'a Record) -> Self {
        let mut table = Self { slots: BTreeMap::new(), has_destructor: false, is_whole: true };
        let mut next = Some(class);
        while let Some(class) = next {
            for method in class.virtual_methods() {
                table.has_destructor |= is_destructor(method);
                if let Some(slot) = method.slot() {
                    table.slots.entry(slot).or_insert(method);
                }
            }
            let members = || class.members().iter();
            let has_own_table = members().any(|member| member.role() == Role::Vtable);
            let mut primaries = members().filter(|member| {
                let is_at_start = member.offset().is_none_or(|offset| offset == Bits::ZERO);
                let is_dynamic = member.ty().record().is_none_or(|base| base.has_vtable);
                member.is_base() && is_at_start && is_dynamic && !has_own_table
            });
            let primary = primaries.clone().find(|it| it.role() == Role::Base).or(primaries.next());
            next = primary.and_then(|base| Some(&**base.ty().record()?));
            table.is_whole = primary.is_none() || next.is_some();
        }
        table
    }
}

fn is_destructor(method: &VirtualMethod) -> bool {
    method.name().starts_with('~')
}
