//! A record's members as one flat list, seen through whatever is declared inside it.

use slabfit_layout::names::scalar_identity;
use slabfit_layout::{BitRange, Bits, Form, Member, Record, Role, Type};

pub(crate) struct Leaf<'a> {
    /// The named members that lead to it, joined by dots.
    pub(crate) path: String,
    pub(crate) member: &'a Member,
    /// From the start of the outermost record.
    pub(crate) offset: Option<Bits>,
    /// Whether it is in an arm, so that its bits are not its alone.
    pub(crate) is_in_overlay: bool,
}

impl Leaf<'_> {
    pub(crate) fn range(&self) -> Option<BitRange> {
        Some(BitRange::new(self.offset?, self.member.size()?))
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        (&self.path, self.offset, self.member.size())
            == (&other.path, other.offset, other.member.size())
            && is_spelled_alike(self.member.ty(), other.member.ty())
    }
}

/// The members in the order of their declaration. A base class is one member.
pub(crate) fn leaves(record: &Record) -> Vec<Leaf<'_>> {
    leaves_opening(record, &|_| false)
}

/// As [`leaves`], but also seeing one level into the members that `opens` picks.
pub(crate) fn leaves_opening<'a>(
    record: &'a Record,
    opens: &dyn Fn(&Leaf) -> bool,
) -> Vec<Leaf<'a>> {
    let mut found = Vec::with_capacity(record.members().len());
    collect(record, None, opens, &mut found);
    found
}

fn collect<'a>(
    record: &'a Record,
    parent: Option<&Leaf>,
    opens: &dyn Fn(&Leaf) -> bool,
    found: &mut Vec<Leaf<'a>>,
) {
    for member in record.members() {
        let is_base = matches!(member.role(), Role::Base | Role::VirtualBase);
        let in_place = member.record_in_place();
        let in_place = in_place.filter(|_| !is_base);
        let name = match member.name() {
            _ if is_base => format!("(base {})", member.ty()),
            None if in_place.is_none() => format!("({})", member.role().name()),
            name => name.unwrap_or_default().to_owned(),
        };
        let above = parent.map_or("", |parent| &parent.path);
        let dot = if above.is_empty() || name.is_empty() { "" } else { "." };
        let start = parent.map_or(Some(Bits::ZERO), |parent| parent.offset);
        let leaf = Leaf {
            path: if above.is_empty() { name } else { [above, dot, &name].concat() },
            member,
            offset: start.zip(member.offset()).map(|(start, offset)| start + offset),
            is_in_overlay: record.kind().is_overlay()
                || parent.is_some_and(|parent| parent.is_in_overlay),
        };
        match (in_place, member.ty().record()) {
            (Some(inner), _) => collect(inner, Some(&leaf), opens, found),
            (None, Some(inner)) if opens(&leaf) => collect(inner, Some(&leaf), &|_| false, found),
            _ => found.push(leaf),
        }
    }
}

/// Whether the source would name them the same. Compilers differ over `long int` and `long`.
pub(crate) fn is_spelled_alike(a: &Type, b: &Type) -> bool {
    match (a.form(), b.form()) {
        (Form::Named(a), Form::Named(b)) => {
            return a == b || scalar_identity(a) == scalar_identity(b);
        }
        (Form::Typedef { name: a, .. }, Form::Typedef { name: b, .. }) => return a == b,
        _ if a.to_string() == b.to_string() => return true,
        _ => {}
    }
    match (a.form(), b.form()) {
        (Form::Pointer { sigil, to: a }, Form::Pointer { sigil: other, to: b }) => {
            sigil == other && is_spelled_alike(a, b)
        }
        (Form::Qualified { qualifier, of: a }, Form::Qualified { qualifier: other, of: b }) => {
            qualifier == other && is_spelled_alike(a, b)
        }
        (Form::Array { count, of: a }, Form::Array { count: other, of: b }) => {
            count == other && is_spelled_alike(a, b)
        }
        (Form::Vector { count, of: a }, Form::Vector { count: other, of: b }) => {
            count == other && is_spelled_alike(a, b)
        }
        (
            Form::Function { returns: a, parameters, variadic },
            Form::Function { returns: b, parameters: others, variadic: other },
        ) => {
            (variadic, parameters.len()) == (other, others.len())
                && is_spelled_alike(a, b)
                && parameters.iter().zip(others).all(|(a, b)| is_spelled_alike(a, b))
        }
        _ => false,
    }
}
