//! What a census saw in one snapshot of a process.

use std::sync::Arc;

use slabfit_layout::{Allocator, Record};

/// A bit for each of a [`Population`]'s members.
pub(crate) type MemberSet = u128;
/// Members after these are left as they are.
pub(crate) const MAX_MEMBERS: usize = MemberSet::BITS as usize;
/// A member with more values than this is no tag.
pub(crate) const MAX_TAG_VALUES: usize = 32;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub(crate) populations: Vec<Population>,
    pub(crate) owners: Vec<OwnerGroup>,
}

/// The objects of one type.
#[derive(Clone, Debug)]
pub(crate) struct Population {
    pub(crate) name: String,
    pub(crate) size: u64,
    pub(crate) layout: Layout,
    pub(crate) totals: Totals,
    pub(crate) allocations: Vec<Allocation>,
    /// Whether objects have data of their own after the struct, so that their sizes vary.
    pub(crate) has_tail: bool,
    /// Whether any are in the slots of a hash table.
    pub(crate) is_in_tables: bool,
    /// The first members, which other types have too, so that pointers are cast between them.
    pub(crate) header: Vec<String>,
    pub(crate) members: Vec<MemberUse>,
    pub(crate) patterns: Vec<Pattern>,
    pub(crate) tags: Vec<Tag>,
    pub(crate) copies: Copies,
    /// The path that leads to most of the repeated strings.
    pub(crate) copied_under: Option<String>,
    pub(crate) blanks: Blanks,
}

/// What may be done to a type's declaration.
#[derive(Clone, Debug)]
pub(crate) enum Layout {
    Editable(Arc<Record>),
    /// Something outside the process depends on it, such as a file or a wire protocol.
    Frozen,
    /// A library's type, one with no name, or a scalar.
    Foreign,
    /// Its objects are the bytes of strings and buffers.
    Text,
    Unreadable,
}

/// A type's row in the census, which advice repeats and never works out anew.
#[derive(Clone, Debug, Default)]
pub(crate) struct Totals {
    pub(crate) count: u64,
    pub(crate) count_min: u64,
    pub(crate) count_max: Option<u64>,
    pub(crate) bytes: u64,
    pub(crate) spare_bytes: u64,
    /// The path that leads to most of the spare room.
    pub(crate) spare_holder: Option<String>,
}

/// Objects that were allocated alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Allocation {
    /// `None` if its size classes are not modelled.
    pub(crate) allocator: Option<Allocator>,
    /// They are elements of an array or a container, so each costs just its size.
    pub(crate) is_element: bool,
    /// They are freed one by one, and do not die with their context.
    pub(crate) is_lasting: bool,
    /// Of each, with whatever shares its chunk. Where that is not known it is the chunk's capacity,
    /// which gives the least saving.
    pub(crate) size: u64,
    pub(crate) count: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct MemberUse {
    pub(crate) name: String,
    pub(crate) kind: ValueKind,
    /// The least and the greatest value that was seen in an integer, a flag or an enum.
    pub(crate) range: Option<(i128, i128)>,
    /// The same of the enumerators that an enum declares.
    pub(crate) declared: Option<(i128, i128)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ValueKind {
    Signed,
    Unsigned,
    Flag,
    Enum,
    Other,
}

/// The objects that set one combination of members. A member is set unless it is zero, and an enum
/// that has a name for zero always is.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pattern {
    pub(crate) set: MemberSet,
    pub(crate) count: u64,
    /// How many of them differ in more than where their pointers lead. It stops at a few hundred.
    pub(crate) samples: u64,
}

/// A value that may tell kinds of object apart: a member, or a member of what a member points to.
#[derive(Clone, Debug)]
pub(crate) struct Tag {
    /// Such as `kind` or `header->kind`.
    pub(crate) path: String,
    /// The member that it is, or that points to it.
    pub(crate) member: usize,
    pub(crate) values: Vec<TagValue>,
}

#[derive(Clone, Debug)]
pub(crate) struct TagValue {
    /// The enumerator, the character or the number.
    pub(crate) label: String,
    pub(crate) count: u64,
    /// The members that any object with this value sets.
    pub(crate) set: MemberSet,
}

/// Objects that have a chunk each, compared byte for byte. Those that are all zero are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Copies {
    pub compared: u64,
    pub distinct: u64,
    /// The chunks of all but the first of each kind.
    pub(crate) repeated_bytes: u64,
    /// Those of them that do not die with their context.
    pub(crate) lasting_bytes: u64,
}

/// The objects that are all zero.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Blanks {
    pub(crate) count: u64,
    pub(crate) bytes: u64,
}

/// The contexts of one name, or a malloc.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OwnerGroup {
    pub name: String,
    pub is_context: bool,
    pub count: u64,
    pub total_bytes: u64,
    pub free_bytes: u64,
    /// In live chunks.
    pub chunk_bytes: u64,
    /// Of the first block of each, all together.
    pub first_block_bytes: u64,
    /// The free memory that is resident. This and the next two are of the whole process.
    pub resident_free_bytes: u64,
    /// The part of it in whole pages that could go back now.
    pub returnable_bytes: u64,
    /// The type whose chunks keep most of the rest from going back.
    pub pinned_by: Option<String>,
}

impl Population {
    pub(super) fn main_allocator(&self) -> Option<Allocator> {
        let count = |allocator| self.count_where(|it| it.allocator == allocator);
        let mut allocators: Vec<_> = self.allocations.iter().map(|it| it.allocator).collect();
        allocators.dedup();
        allocators.into_iter().max_by_key(|&allocator| count(allocator))?
    }

    pub(super) fn count_where(&self, passes: impl Fn(&Allocation) -> bool) -> u64 {
        self.allocations.iter().filter(|it| passes(it)).map(|it| it.count).sum()
    }

    pub(super) fn is_same_type(&self, other: &Self) -> bool {
        (&self.name, self.size) == (&other.name, other.size)
            && self.members.iter().map(|it| &it.name).eq(other.members.iter().map(|it| &it.name))
    }
}
