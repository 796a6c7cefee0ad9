//! What a proposer says about a chunk: its type, why, and who holds it.

use slabfit_binary::program::TypeId;

use crate::schema::HintId;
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
    /// A typed pointer to an object whose own data follows it in the chunk.
    Trailer,
    /// Typed pointers to many objects that each lie at the same place in a larger chunk.
    Frame,
    /// A typed pointer into a chunk that holds other objects too.
    Pool,
    /// The contents of all that one member points to fit this type, and no other nearly as well.
    Inferred,
    /// A typed pointer to an array of unknown length, whose elements make sense.
    Contents,
    /// The chunk holds text, perhaps after a short header.
    Text,
    /// A typed pointer to a chunk that is larger than the type, with nothing to explain that. It is a
    /// guess, and its chunk stays untyped.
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
            Self::Trailer => "trailer",
            Self::Frame => "frame",
            Self::Pool => "pool",
            Self::Inferred => "inferred",
            Self::Contents => "contents",
            Self::Text => "text",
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
    /// No declaration says so, but the contents do.
    Inferred,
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
    /// The bytes of the request that have room for more objects.
    pub(super) spare: u64,
}

/// What a claim's count means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Count {
    Exact,
    /// It is a capacity, of which any part may be in use.
    AtMost,
    /// It is a length, and what lies beyond it may be in use too.
    AtLeast,
    /// It is the likeliest number, and the chunk has room for more.
    Open,
}

/// Why one population was given its type.
#[derive(Clone, Copy)]
pub(crate) struct Inference {
    pub(crate) ty: TypeId,
    pub(crate) objects: u64,
    pub(crate) fit: f32,
    pub(crate) margin: Option<f32>,
    pub(crate) runner_up: Option<TypeId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ViewKind {
    pub(crate) objects: Placement,
    /// The values of a node that keeps them apart from its keys.
    pub(super) beside: Option<Placement>,
    pub(crate) evidence: Evidence,
    pub(crate) count: Count,
    pub(crate) hint: Option<HintId>,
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
            count: if count > u64::from(u32::MAX) { Count::Open } else { Count::Exact },
            hint: None,
            is_sparse: false,
            is_followed: false,
        };
        let left = requested
            .saturating_sub(count.saturating_mul(objects.stride).saturating_add(objects.offset));
        Self {
            kind,
            count,
            requested,
            spare: if left < objects.stride { 0 } else { left - left % objects.stride.max(1) },
        }
    }

    pub(super) fn counted(mut self, count: Count) -> Self {
        self.kind.count = count;
        self
    }

    pub(super) fn with_spare(self, spare: u64) -> Self {
        Self { spare, ..self }
    }

    pub(super) fn hinted(mut self, hint: Option<HintId>) -> Self {
        self.kind.hint = hint.or(self.kind.hint);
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

/// One chunk's type, in 20 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Claim {
    /// One more than the view's number. Zero if the chunk has no type, and then the other fields
    /// keep a [`pointer`](Self::pointer) to it.
    view: u32,
    pub(crate) holder: u32,
    pub(crate) count: u32,
    /// Zero if it is not known, and then neither is the spare room.
    pub(crate) requested: u32,
    pub(crate) spare: u32,
}

impl Claim {
    #[inline]
    pub(super) fn new(view: u32, holder: u32, proposal: &Proposal) -> Self {
        let count = proposal.count.try_into().unwrap_or(u32::MAX);
        let [requested, spare] =
            [proposal.requested, proposal.spare].map(|it| it.try_into().unwrap_or(0));
        Self { view: view + 1, holder, count, requested, spare }
    }

    /// No type, but a pointer that leads this far into the chunk.
    pub(super) fn untyped(via: Via, offset: u64) -> Self {
        let requested = offset.try_into().unwrap_or(0);
        Self { view: 0, holder: via.holder, count: via.edge + 1, requested, spare: 0 }
    }

    #[inline]
    pub(crate) fn view(&self) -> Option<usize> {
        self.view.checked_sub(1).map(|view| view as usize)
    }

    /// For a chunk with no type, a pointer to it and how far into it that leads.
    pub(super) fn pointer(&self) -> Option<(Via, u64)> {
        let edge = self.count.checked_sub(1).filter(|_| self.view == 0)?;
        Some((Via { holder: self.holder, edge }, self.requested.into()))
    }
}
