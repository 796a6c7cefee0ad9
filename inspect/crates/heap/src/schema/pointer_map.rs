//! The slots of a type that lead to other memory, so that scanning an object needs no type.

use std::sync::Arc;

use slabfit_binary::program::{Field, TypeId, Types};

use super::hints::{Bound, HintId, PointerHint};
use super::shapes::Container;
use super::siblings::{self, Sibling};
use super::{Cursor, Formula, UnionSite};

/// The label of a pointer that is itself the element of an array.
pub(crate) const ELEMENT: &str = "[]";

pub(crate) type PointerMap = Vec<Slot>;

/// Offsets count from the start of the object that is scanned.
pub(crate) enum Slot {
    Pointer {
        offset: u64,
        edge: u32,
    },
    /// The first hint whose condition holds for the record at `record` says what it leads to.
    Hinted {
        offset: u64,
        edge: u32,
        record: u64,
        hints: Vec<Arc<PointerHint>>,
    },
    /// An array in place, whose `count` is a formula on the record at `record`. The offsets of
    /// `each` count from its element.
    Repeat {
        offset: u64,
        record: u64,
        count: Formula,
        stride: u64,
        each: PointerMap,
    },
    /// The arm with the tag's value is live, or else the one with no value.
    Choice {
        record: u64,
        tag: Formula,
        arms: Vec<(Option<u64>, PointerMap)>,
    },
    Union(Arc<UnionSite>),
    /// A value that may never have been written.
    MaybeSet {
        offset: u64,
        ty: TypeId,
    },
    /// A virtual base of the class at `offset`. Its distance is `entry` bytes before the vtable.
    VirtualBase {
        offset: u64,
        entry: u64,
        base: PointerMap,
    },
    Container {
        offset: u64,
        edge: u32,
        container: Box<Container>,
    },
}

/// A member or a variable that leads to chunks.
pub(crate) struct Edge {
    /// Such as `RelationData.rd_indam`.
    pub(crate) label: String,
    /// The first edge with this label.
    pub(crate) first_alike: u32,
    /// The type of the pointer.
    pub(crate) pointer: TypeId,
    /// Whether it can lead to one object only, as a reference or a `Box` does.
    pub(crate) is_single: bool,
    pub(crate) is_owner: bool,
    pub(crate) is_in_frame: bool,
    /// Whether its record has another pointer of its type.
    pub(crate) has_twin: bool,
    /// Whether it is in a list's link or head, or in a library's type.
    pub(crate) is_in_plumbing: bool,
    /// The integers beside it, which may be its length.
    pub(crate) siblings: Vec<Sibling>,
    /// The unit that declares it, whose types it is likely to hold.
    pub(crate) unit: Option<u32>,
    /// What the list or the hash table here holds, as a hint or its library says, with the hint.
    pub(crate) holds: Option<(TypeId, Option<HintId>)>,
    /// The members beside it that may say what it points to.
    pub(crate) selectors: Arc<[(Field, u64)]>,
    /// The template that it is inside, if that is from no library that is known.
    pub(crate) template: Option<TypeId>,
}

impl Edge {
    pub(super) fn new(
        types: &Types<'_>,
        pointer: TypeId,
        cursor: &Cursor,
        first_alike: u32,
    ) -> Self {
        let name = &types[pointer].name;
        let is_owner = name.starts_with("alloc::boxed::Box<");
        let holds = cursor.hints_here().find_map(|(_, hint)| match hint {
            Bound::Holds(ty, hint) => Some((*ty, Some(*hint))),
            _ => None,
        });
        Self {
            label: if cursor.label.is_empty() { ELEMENT.to_owned() } else { cursor.label.clone() },
            first_alike,
            pointer,
            is_single: is_owner || name.starts_with('&'),
            is_owner,
            is_in_frame: cursor.is_in_frame,
            has_twin: cursor.has_twin,
            is_in_plumbing: cursor.is_in_plumbing,
            siblings: siblings::siblings(
                &cursor.name,
                Some((cursor.offset, types[pointer].identity)),
                &cursor.neighbours,
            ),
            unit: cursor.unit,
            holds: holds.or(cursor.holds.map(|ty| (ty, None))),
            selectors: Arc::clone(&cursor.selectors),
            template: cursor.template,
        }
    }
}
