//! Hints with their names looked up, by the type or the variable that they are on.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use slabfit_binary::program::TypeId;

use crate::graph::Object;
use crate::memory::Image;
use crate::schema::Formula;

/// A hint's number. The user's come first, in the order of [`BoundHints::users`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct HintId(pub(crate) u32);

#[derive(Default)]
pub(crate) struct BoundHints {
    /// The file, the line and the subject of each of the user's hints.
    pub(crate) users: Vec<(String, usize, String)>,
    pub(crate) roots: Vec<RootHint>,
    /// This and the next three are by the identity of the record.
    pub(super) members: HashMap<TypeId, Vec<Arc<MemberHint>>>,
    pub(super) sizes: HashMap<TypeId, Vec<SizeHint>>,
    /// What an object really is, when a pointer names only the record that it starts with.
    pub(super) subtypes: HashMap<TypeId, Vec<(Formula, TypeId, HintId)>>,
    pub(super) variables: HashMap<String, Vec<Arc<MemberHint>>>,
}

pub(crate) struct MemberHint {
    /// The member's bytes, within its record or variable.
    pub(crate) range: Range<u64>,
    pub(crate) what: Bound,
}

#[derive(Clone)]
pub(crate) enum Bound {
    Pointer(Arc<PointerHint>),
    Holds(TypeId, HintId),
    Arm { name: String, when: Formula, id: HintId },
}

pub(crate) struct PointerHint {
    pub(crate) id: HintId,
    pub(crate) ty: Option<TypeId>,
    pub(crate) is_interior: bool,
    /// The steps that the path of the pointer's object must have, in order.
    pub(crate) under: Vec<String>,
    /// The bits that are the address.
    pub(crate) mask: u64,
    /// The offset in the object of the member that it points to.
    pub(crate) member_offset: u64,
    pub(crate) count: Option<Formula>,
    pub(crate) when: Formula,
}

pub(crate) struct SizeHint {
    pub(super) id: HintId,
    pub(super) bytes: Formula,
    pub(super) when: Formula,
}

#[derive(Clone)]
pub(crate) struct RootHint {
    pub(crate) id: HintId,
    pub(crate) ty: TypeId,
    pub(crate) context: Option<String>,
    pub(crate) size: Option<u64>,
}

impl Bound {
    /// Whether it needs the record around its member.
    pub(crate) fn has_formula(&self) -> bool {
        let varies = |formula: &Formula| !matches!(formula, Formula::Number(_));
        match self {
            Self::Pointer(hint) => varies(&hint.when) || hint.count.as_ref().is_some_and(varies),
            Self::Holds(..) => false,
            Self::Arm { when, .. } => varies(when),
        }
    }
}

impl BoundHints {
    pub(crate) fn on_subtype(&self, record: TypeId) -> &[(Formula, TypeId, HintId)] {
        self.subtypes.get(&record).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn on_members(&self, record: TypeId) -> impl Iterator<Item = Arc<MemberHint>> {
        self.members.get(&record).into_iter().flatten().cloned()
    }

    pub(crate) fn on_variable(&self, name: &str) -> impl Iterator<Item = Arc<MemberHint>> {
        self.variables.get(name).into_iter().flatten().cloned()
    }

    pub(crate) fn has_size_of(&self, record: TypeId) -> bool {
        self.sizes.contains_key(&record)
    }

    /// The true length of an object, by the first hint that applies to it.
    pub(crate) fn size_of(
        &self,
        record: TypeId,
        image: &Image,
        object: Object<'_>,
    ) -> Option<(u64, HintId)> {
        let mut applying =
            self.sizes.get(&record)?.iter().filter(|it| it.when.holds(image, object));
        applying.find_map(|hint| Some((hint.bytes.unsigned(image, object)?, hint.id)))
    }
}
