//! What a proposer says about a chunk: its type, why, and who holds it.

use crate::schema::shapes::Placement;

/// Why a chunk is taken to hold a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Evidence {
    /// The object's own vtable pointer.
    Vtable,
    /// The object's own `NodeTag`, with a chunk of the size that goes with it.
    Tag,
    /// A hints file.
    Hint,
    /// The records of a container, or of a pointer that owns its object.
    Container,
    /// A typed pointer, beside a length that agrees with the chunk's size.
    Length,
    /// A typed pointer to a chunk of the type's size class.
    Pointer,
    /// An intrusive list, whose link only this type has at that offset.
    List,
    /// A typed pointer to a chunk that is larger than the type, with no length to explain it.
    LargerChunk,
}

impl Evidence {
    /// The name in JSON, such as `larger_chunk`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Vtable => "vtable",
            Self::Tag => "tag",
            Self::Hint => "hint",
            Self::Container => "container",
            Self::Length => "length",
            Self::Pointer => "pointer",
            Self::List => "list",
            Self::LargerChunk => "larger_chunk",
        }
    }
}

/// How much a kind of claim is worth, the least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strength {
    /// A `char *` or the like, which C uses for anything.
    Scalar,
    /// A pointer to a chunk that its type does not fill.
    Loose,
    /// A pointer to a chunk that its type fills.
    Fitting,
    /// A container or a hint says that the chunk is its own.
    Owned,
    /// The object says what it is.
    SelfDescribed,
}

/// A pointer's place: the holder of the object that it is in, and its edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Via {
    pub(super) holder: u32,
    pub(super) edge: u32,
}

/// What a proposer writes to the sink.
#[derive(Clone, Copy)]
pub(super) struct Proposal {
    pub(super) kind: ViewKind,
    /// How many objects the chunk holds.
    pub(super) count: u64,
    /// What the program asked the allocator for, or zero if that is not known.
    pub(super) requested: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ViewKind {
    pub(crate) objects: Placement,
    /// The values of a node that keeps them apart from its keys.
    pub(super) beside: Option<Placement>,
    pub(crate) evidence: Evidence,
    /// Whether the count is only as many as fit.
    pub(crate) is_bound: bool,
    /// Whether the objects are at the listed slots, and not at the first ones.
    pub(crate) is_sparse: bool,
    /// Whether its container has already followed the pointers in it.
    pub(super) is_followed: bool,
}

impl Proposal {
    pub(super) fn new(objects: Placement, evidence: Evidence, count: u64, requested: u64) -> Self {
        let kind = ViewKind {
            objects,
            beside: None,
            evidence,
            is_bound: count > u64::from(u32::MAX),
            is_sparse: false,
            is_followed: false,
        };
        Self { kind, count, requested }
    }

    pub(super) fn as_bound(mut self) -> Self {
        self.kind.is_bound = true;
        self
    }

    pub(super) fn followed(mut self, is_followed: bool) -> Self {
        self.kind.is_followed = is_followed;
        self
    }
}

/// What the claims on many chunks have in common, so that each needs only a [`Claim`].
pub(crate) struct View {
    pub(crate) kind: ViewKind,
    /// The objects as people count them: a pair as its two halves, a lock as what it guards.
    pub(crate) counted: Vec<Placement>,
    pub(super) edge: u32,
    pub(super) strength: Strength,
    /// Whether it was found through memory that may hold no live object.
    pub(super) is_speculative: bool,
}

/// One chunk's type, in 16 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Claim {
    /// One more than the view's number. Zero if the chunk has no type.
    view: u32,
    /// For a chunk with no type, one more than the number of an edge that points to it, or zero.
    pub(crate) holder: u32,
    pub(crate) count: u32,
    /// Zero if it is not known.
    pub(crate) requested: u32,
}

impl Claim {
    pub(super) fn new(view: u32, holder: u32, proposal: &Proposal) -> Self {
        let count = proposal.count.try_into().unwrap_or(u32::MAX);
        let requested = proposal.requested.try_into().unwrap_or(0);
        Self { view: view + 1, holder, count, requested }
    }

    pub(crate) fn view(&self) -> Option<usize> {
        self.view.checked_sub(1).map(|view| view as usize)
    }
}
