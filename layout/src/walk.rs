//! The one walk over a record's members, which works out their paths and offsets.

use crate::bits::{BitRange, Bits};
use crate::model::{Member, Record, Role};

/// A member at any depth, as seen from the outermost record.
#[derive(Clone, Debug)]
pub struct Located<'a> {
    path: String,
    offset: Option<Bits>,
    member: &'a Member,
    is_in_overlay: bool,
}

impl<'a> Located<'a> {
    /// A member of `record`, which lies at `offset` under the name `path`.
    pub(crate) fn new(
        record: &Record,
        member: &'a Member,
        path: &str,
        offset: Option<Bits>,
    ) -> Self {
        let path = match member.name() {
            None => path.to_owned(),
            Some(name) if path.is_empty() => name.to_owned(),
            Some(name) => [path, ".", name].concat(),
        };
        let offset = offset.zip(member.offset()).map(|(outer, inner)| outer + inner);
        Self { path, offset, member, is_in_overlay: record.kind().is_overlay() }
    }

    /// The named members that lead to it, and its own name if it has one, joined by dots.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// From the start of the outermost record, if known.
    pub fn offset(&self) -> Option<Bits> {
        self.offset
    }

    /// The offset and the size, if both are known.
    pub fn range(&self) -> Option<BitRange> {
        Some(BitRange::new(self.offset?, self.member.size()?))
    }

    /// The member itself.
    pub fn member(&self) -> &'a Member {
        self.member
    }

    /// Whether it is in an arm of a union or an enum, so that its bits are not its alone.
    pub(crate) fn is_in_overlay(&self) -> bool {
        self.is_in_overlay
    }

    /// The members of its type, in the order of their declaration. None unless that is a record.
    pub fn children(&self) -> impl DoubleEndedIterator<Item = Located<'a>> {
        self.member.ty().record().into_iter().flat_map(move |record| {
            record.members().iter().map(move |member| {
                let mut child = Self::new(record, member, &self.path, self.offset);
                child.is_in_overlay |= self.is_in_overlay;
                child
            })
        })
    }
}

impl Record {
    /// The members in the order of their declaration, with each one that has a
    /// [record in place](Member::record_in_place) replaced by what is inside it.
    ///
    /// ```
    /// use slabfit_layout::{Bits, Member, Record, RecordKind, Target, Type};
    ///
    /// let int = Type::scalar("int", 4, 4);
    /// let builder = || Record::builder(RecordKind::Struct, Target::X86_64);
    /// let point = builder().member(Member::new("x", int.clone())).place()?;
    /// let shape = builder().member(Member::new("id", int)).member(Member::new("at", point.into()));
    /// let shape = shape.place()?;
    ///
    /// let paths: Vec<String> = shape.walk().map(|each| each.path().to_owned()).collect();
    /// assert_eq!(paths, ["id", "at.x"]);
    /// assert_eq!(shape.locate("at.x").unwrap().offset(), Some(Bits::from_bytes(4)));
    /// assert_eq!(shape.members_at(Bits::from_bytes(6)).next().unwrap().path(), "at.x");
    /// # Ok::<(), slabfit_layout::ModelError>(())
    /// ```
    pub fn walk(&self) -> impl Iterator<Item = Located<'_>> {
        self.walk_opening(|each| each.member().record_in_place().is_some())
    }

    /// As [`walk`](Self::walk), but `opens` picks the members to replace. It is asked only about
    /// records. Named types can nest exponentially, so do not open all of those from a file.
    pub fn walk_opening<'a>(
        &'a self,
        opens: impl FnMut(&Located<'a>) -> bool,
    ) -> impl Iterator<Item = Located<'a>> {
        leaves(self.located_members().rev().collect(), opens)
    }

    /// The member at a dotted path as the source would write it, such as `header.flags`. The path
    /// leaves out bases and anonymous members, and may lead into any member that is a record.
    pub fn locate(&self, path: &str) -> Option<Located<'_>> {
        let mut names = path.split('.');
        let mut found = find_in_scope(self.located_members().collect(), names.next()?)?;
        for name in names {
            found = find_in_scope(found.children().collect(), name)?;
        }
        Some(found)
    }

    /// The members of [`walk`](Self::walk) that take this bit: none in a hole, several in a union.
    pub fn members_at(&self, offset: Bits) -> impl Iterator<Item = Located<'_>> {
        let bit = BitRange::new(offset, Bits::new(1));
        self.walk().filter(move |each| each.range().is_some_and(|range| range.overlaps(bit)))
    }

    /// Its own members, with none opened. [`Located::children`] leads on from each.
    pub fn located_members(&self) -> impl DoubleEndedIterator<Item = Located<'_>> {
        self.members().iter().map(|member| Located::new(self, member, "", Some(Bits::ZERO)))
    }
}

/// `pending` is a stack, with the first member on top.
pub(crate) fn leaves<'a>(
    mut pending: Vec<Located<'a>>,
    mut opens: impl FnMut(&Located<'a>) -> bool,
) -> impl Iterator<Item = Located<'a>> {
    std::iter::from_fn(move || {
        loop {
            let next = pending.pop()?;
            if next.member.ty().record().is_none() || !opens(&next) {
                return Some(next);
            }
            pending.extend(next.children().rev());
        }
    })
}

/// A record's own member hides one of the same name in a base.
fn find_in_scope<'a>(members: Vec<Located<'a>>, name: &str) -> Option<Located<'a>> {
    if let Some(own) = members.iter().find(|each| each.member.name() == Some(name)) {
        return Some(own.clone());
    }
    let lends_names =
        |member: &Member| member.role() != Role::Variant && member.transparent_record().is_some();
    let mut lenders = members.iter().filter(|each| lends_names(each.member));
    lenders.find_map(|each| find_in_scope(each.children().collect(), name))
}
