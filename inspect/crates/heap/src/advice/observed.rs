//! What a census saw in one snapshot of a process.

use std::sync::Arc;

use slabfit_layout::Allocator;
use slabfit_layout::Record;

/// A bit for each of a [`Population`]'s members.
pub type MemberSet = u128;
/// Members after these are left as they are.
pub const MAX_MEMBERS: usize = MemberSet::BITS as usize;
/// A member with more values than this is no tag.
pub const MAX_TAG_VALUES: usize = 32;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub populations: Vec<Population>,
    pub contexts: Vec<ContextGroup>,
}

/// The objects of one type.
#[derive(Clone, Debug)]
pub struct Population {
    pub name: String,
    pub record: Arc<Record>,
    /// Of the objects whose size is known.
    pub allocations: Vec<Allocation>,
    /// Whether objects have data of their own after the struct, so that their sizes vary.
    pub has_tail: bool,
    pub members: Vec<MemberUse>,
    /// Each combination of members that are set, which is to say not zero, and how many objects
    /// have it.
    pub patterns: Vec<(MemberSet, u64)>,
    pub tags: Vec<Tag>,
    pub copies: Option<Copies>,
}

/// Objects that were allocated alike.
#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    pub allocator: Allocator,
    /// They are elements of an array or a container, so each costs just its size.
    pub is_element: bool,
    /// Of each, with whatever shares its chunk.
    pub size: u64,
    pub count: u64,
}

#[derive(Clone, Debug)]
pub struct MemberUse {
    pub name: String,
    pub kind: ValueKind,
    /// The least and the greatest value of an integer, a flag or an enum.
    pub range: Option<(i128, i128)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Signed,
    Unsigned,
    Flag,
    Enum,
    Other,
}

/// A value that may tell kinds of object apart: a member, or a member of what a member points to.
#[derive(Clone, Debug)]
pub struct Tag {
    /// Such as `kind` or `rd_rel->relkind`.
    pub path: String,
    /// The member that it is, or that points to it.
    pub member: usize,
    pub values: Vec<TagValue>,
}

#[derive(Clone, Debug)]
pub struct TagValue {
    /// The enumerator, the character or the number.
    pub label: String,
    pub count: u64,
    /// The members that any object with this value sets.
    pub set: MemberSet,
}

/// Objects that have a chunk each, compared byte for byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Copies {
    pub compared: u64,
    pub distinct: u64,
    /// The chunks of all but the first of each kind.
    pub repeated_bytes: u64,
}

/// PostgreSQL's contexts of one name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ContextGroup {
    pub name: String,
    pub count: u64,
    pub total_bytes: u64,
    /// In live chunks.
    pub chunk_bytes: u64,
    /// Of the first block of each, all together.
    pub first_block_bytes: u64,
}

impl Population {
    pub(super) fn count(&self) -> u64 {
        self.allocations.iter().map(|allocation| allocation.count).sum()
    }

    pub(super) fn main_allocator(&self) -> Option<Allocator> {
        Some(self.allocations.iter().max_by_key(|allocation| allocation.count)?.allocator)
    }

    pub(super) fn is_same_type(&self, other: &Self) -> bool {
        self.name == other.name
            && self.record.size() == other.record.size()
            && self.members.iter().map(|it| &it.name).eq(other.members.iter().map(|it| &it.name))
    }
}
