//! A record's members as one flat list, seen through whatever is declared inside it.

use crate::bits::{BitRange, Bits};
use crate::model::{Member, Record, Role};
use crate::walk::Located;

/// A member as a diff lists it. A base class is one member.
#[derive(Clone, Debug)]
pub struct Leaf<'a> {
    located: Located<'a>,
    /// The path of a member that has no name of its own.
    label: Option<String>,
    /// Which of the virtual bases it is. They have no offset, so only this shows that one moved.
    pub(crate) virtual_rank: Option<usize>,
}

impl<'a> Leaf<'a> {
    fn new(located: Located<'a>) -> Self {
        let member = located.member();
        let label = member.name().is_none().then(|| {
            let dot = if located.path().is_empty() { "" } else { "." };
            if member.is_base() {
                format!("{}{dot}(base {})", located.path(), member.ty())
            } else {
                format!("{}{dot}({})", located.path(), member.role().name())
            }
        });
        Self { located, label, virtual_rank: None }
    }

    /// The names that lead to it, joined by dots. One with no name is `(base T)` or `(tag)`.
    pub fn path(&self) -> &str {
        self.label.as_deref().unwrap_or(self.located.path())
    }

    /// The member itself.
    pub fn member(&self) -> &'a Member {
        self.located.member()
    }

    /// From the start of the outermost record, if known.
    pub fn offset(&self) -> Option<Bits> {
        self.located.offset()
    }

    /// The offset and the size, if both are known.
    pub fn range(&self) -> Option<BitRange> {
        self.located.range()
    }

    /// Whether it is in an arm of a union or an enum, so that its bits are not its alone.
    pub(crate) fn is_in_overlay(&self) -> bool {
        self.located.is_in_overlay()
    }
}

/// The members in the order of their declaration.
pub(crate) fn leaves(record: &Record) -> Vec<Leaf<'_>> {
    leaves_opening(record, |_| false)
}

/// As [`leaves`], but also seeing one level into the named members that `opens` picks.
pub(super) fn leaves_opening<'a>(
    record: &'a Record,
    opens: impl Fn(&Located<'a>) -> bool,
) -> Vec<Leaf<'a>> {
    let mut last_opened: Option<String> = None;
    let walk = record.walk_opening(|each| {
        if each.member().is_base() {
            return false;
        }
        if each.member().record_in_place().is_some() {
            return true;
        }
        let is_inside = last_opened.as_ref().is_some_and(|start| each.path().starts_with(start));
        let is_opened = !is_inside && opens(each);
        if is_opened {
            last_opened = Some(format!("{}.", each.path()));
        }
        is_opened
    });
    let mut leaves: Vec<Leaf> = walk.map(Leaf::new).collect();
    let bases = leaves.iter_mut().filter(|leaf| leaf.member().role() == Role::VirtualBase);
    for (rank, base) in bases.enumerate() {
        base.virtual_rank = Some(rank);
    }
    leaves
}
