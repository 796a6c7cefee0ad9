//! What is known about particular libraries. Each has one file, and one entry in [`ALL`].

mod abseil;
mod boost;
mod crates;
mod libcxx;
mod libstdcxx;
mod postgres;
mod protobuf;
mod rust;

use slabfit_binary::program::{Shape, TypeId, Types};

use super::shapes::{ControlBlock, Form};
use super::{Formula, Hints, Role};
use crate::Error;

pub(super) const ALL: [&Library; 8] = [
    &libstdcxx::LIBRARY,
    &libcxx::LIBRARY,
    &abseil::LIBRARY,
    &boost::LIBRARY,
    &protobuf::LIBRARY,
    &rust::LIBRARY,
    &crates::LIBRARY,
    &postgres::LIBRARY,
];

pub(super) struct Library {
    /// A type that only its users have, where the names of its containers would not tell.
    marker: Option<&'static str>,
    /// How the names of its types begin.
    pub(super) prefixes: &'static [&'static str],
    /// Templates that people see through, by their last name, with the member that they wrap.
    pub(super) wrappers: &'static [(&'static str, &'static str)],
    /// Templates that count as two of their members, a key and a value.
    pub(super) pairs: &'static [(&'static str, [&'static str; 2])],
    recognise: fn(&mut Types<'_>, TypeId) -> Option<Form>,
    /// How to follow a pointer to one of its types, where that is not as for any other.
    role: fn(&Types<'_>, TypeId) -> Option<Role>,
    /// The object in a control block of this class, if the two share a chunk.
    shared_object: fn(&mut Types<'_>, TypeId) -> Option<(TypeId, ControlBlock)>,
    /// The struct that starts with this value of its tag.
    tagged_type: fn(&mut Types<'_>, u64) -> Option<TypeId>,
    /// The struct of its allocator's contexts, which are in no chunk but point to some.
    context_type: Option<&'static str>,
    /// The name and the text of its built-in hints.
    hints: Option<(&'static str, &'static str)>,
}

/// The defaults of a library's entry.
const NOTHING: Library = Library {
    marker: None,
    prefixes: &[],
    wrappers: &[],
    pairs: &[],
    recognise: |_, _| None,
    role: |_, _| None,
    shared_object: |_, _| None,
    tagged_type: |_, _| None,
    context_type: None,
    hints: None,
};

/// Those that a program may use.
pub(crate) struct Libraries {
    used: Vec<&'static Library>,
    tagged_types: foldhash::HashMap<u64, Option<TypeId>>,
}

impl Libraries {
    pub(super) fn used_by(types: &mut Types<'_>) -> Self {
        let mut used = ALL.to_vec();
        used.retain(|library| library.marker.is_none_or(|name| !types.named(name).is_empty()));
        Self { used, tagged_types: Default::default() }
    }

    pub(super) fn hints(&self) -> Result<Vec<Hints>, Error> {
        let files = self.used.iter().filter_map(|library| library.hints);
        files.map(|(name, text)| Hints::parse(name, text.as_bytes())).collect()
    }

    pub(crate) fn recognise(&self, types: &mut Types<'_>, id: TypeId) -> Option<Form> {
        (types[id].is_record() || matches!(types[id].shape, Shape::Undefined)).then_some(())?;
        self.used.iter().find_map(|library| (library.recognise)(types, id))
    }

    pub(crate) fn role(&self, types: &Types<'_>, id: TypeId) -> Option<Role> {
        self.used.iter().find_map(|library| (library.role)(types, id))
    }

    pub(crate) fn shared_object(
        &self,
        types: &mut Types<'_>,
        block: TypeId,
    ) -> Option<(TypeId, ControlBlock)> {
        self.used.iter().find_map(|library| (library.shared_object)(types, block))
    }

    pub(crate) fn tagged_type(&mut self, types: &mut Types<'_>, tag: u64) -> Option<TypeId> {
        /// Any larger first word is data, and is not worth remembering.
        const MAX_TAG: u64 = u16::MAX as u64;
        let mut libraries = self.used.iter();
        let find = || libraries.find_map(|library| (library.tagged_type)(types, tag));
        *(tag <= MAX_TAG).then(|| self.tagged_types.entry(tag).or_insert_with(find))?
    }

    /// As [`tagged_type`](Self::tagged_type), for a tag that has been asked for before.
    pub(crate) fn known_tagged_type(&self, tag: u64) -> Option<TypeId> {
        *self.tagged_types.get(&tag)?
    }

    pub(crate) fn context_type(&self, types: &mut Types<'_>) -> Option<TypeId> {
        let name = self.used.iter().find_map(|library| library.context_type)?;
        types.named(name).first().copied()
    }
}

/// The value of the first member with this name, at any depth.
fn member(types: &Types<'_>, id: TypeId, name: &str) -> Option<Formula> {
    let field = types.nested_field(id, name)?;
    Some(Formula::Member { offset: field.offset, size: types[field.ty].size.min(8) })
}

fn offset_of(types: &Types<'_>, id: TypeId, name: &str) -> Option<u64> {
    Some(types.nested_field(id, name)?.offset)
}

/// What the first member with this name points to.
fn pointee_of(types: &mut Types<'_>, id: TypeId, name: &str) -> Option<TypeId> {
    let pointer = types.nested_field(id, name)?.ty;
    Some(types.pointee(pointer))
}
