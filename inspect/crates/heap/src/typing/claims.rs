//! What a pointer says about a chunk: its type, why, and who holds it.

use foldhash::HashMap;

use super::library;
use slabfit_binary::program::{TypeId, Types};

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

/// Of two claims on one chunk, the stronger wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strength {
    /// A `char *` or the like, which C uses for anything.
    Scalar,
    Loose,
    Fitting,
    Owned,
    SelfDescribed,
}

/// Objects of one type at regular steps in a chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Placement {
    pub(crate) ty: TypeId,
    pub(crate) offset: u64,
    pub(crate) stride: u64,
}

/// What a pointer or a container proposes for a chunk.
#[derive(Clone, Copy)]
pub(super) struct Proposal {
    pub(super) kind: ViewKind,
    /// Of objects.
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

    pub(super) fn already_followed(mut self) -> Self {
        self.kind.is_followed = true;
        self
    }
}

/// What many chunks have in common, so that each needs only a [`Claim`].
pub(crate) struct View {
    pub(crate) kind: ViewKind,
    /// The objects as people count them: a pair as its two halves, a lock as what it guards.
    pub(crate) counted: Vec<Placement>,
    pub(super) edge: u32,
    pub(super) strength: Strength,
    /// Whether it was found through memory that may hold no live object.
    pub(super) is_second_hand: bool,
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
        Self {
            view: view + 1,
            holder,
            count,
            requested: proposal.requested.try_into().unwrap_or(0),
        }
    }

    pub(crate) fn view(&self) -> Option<usize> {
        self.view.checked_sub(1).map(|view| view as usize)
    }
}

/// A step on the way from a root to a chunk.
pub(crate) struct Holder {
    /// The first holder is the root of all, and its own parent.
    pub(crate) parent: u32,
    pub(crate) edge: u32,
    pub(crate) ty: TypeId,
    depth: u32,
}

/// The parent holder, the edge, whether it is at second hand, and the kind of view.
type Key = (u32, u32, bool, ViewKind);

/// The views and the holders, each stored once.
pub(crate) struct Tables {
    pub(crate) views: Vec<View>,
    /// Each after its parent.
    pub(crate) holders: Vec<Holder>,
    known: HashMap<Key, (u32, u32)>,
    /// By edge. Its next pointer is nearly always like its last.
    latest: Vec<Option<(Key, (u32, u32))>>,
    known_views: HashMap<(u32, bool, ViewKind), u32>,
    known_holders: HashMap<(u32, u32, TypeId), u32>,
    /// For each edge, the first with its label. Every unit, thread and frame has edges of its own.
    first_alike: Vec<u32>,
    labels: HashMap<(String, Option<u32>), u32>,
}

impl Tables {
    pub(super) const ROOT: u32 = 0;
    const MAX_DEPTH: u32 = 24;

    pub(super) fn new() -> Self {
        let root = Holder { parent: Self::ROOT, edge: 0, ty: Types::VOID, depth: 0 };
        let (views, known, known_views, known_holders, first_alike, labels) = Default::default();
        Self {
            views,
            holders: vec![root],
            known,
            known_views,
            known_holders,
            first_alike,
            labels,
            latest: Vec::new(),
        }
    }

    /// `unit` tells apart static variables that share a name.
    pub(super) fn add_edge(&mut self, label: &str, unit: Option<u32>) {
        let edge = self.first_alike.len() as u32;
        self.latest.push(None);
        self.first_alike.push(*self.labels.entry((label.to_owned(), unit)).or_insert(edge));
    }

    /// The view and the holder for what an edge of an object under `parent` proposes.
    #[inline]
    pub(super) fn intern(
        &mut self,
        types: &mut Types<'_>,
        (parent, edge): (u32, u32),
        is_second_hand: bool,
        kind: ViewKind,
    ) -> (u32, u32) {
        let key = (parent, edge, is_second_hand, kind);
        match &self.latest[edge as usize] {
            Some((latest, known)) if *latest == key => *known,
            _ => {
                let known = self.look_up(types, key);
                self.latest[edge as usize] = Some((key, known));
                known
            }
        }
    }

    fn look_up(&mut self, types: &mut Types<'_>, key: Key) -> (u32, u32) {
        let (parent, edge, is_second_hand, kind) = key;
        if let Some(&known) = self.known.get(&key) {
            return known;
        }
        let view = self.view(types, edge, is_second_hand, kind);
        let counted = &self.views[view as usize].counted;
        let main = counted.iter().max_by_key(|part| types[part.ty].size).unwrap_or(&kind.objects);
        let holder = self.holder(parent, edge, types[main.ty].identity, types[main.ty].is_record());
        self.known.insert(key, (view, holder));
        (view, holder)
    }

    fn view(
        &mut self,
        types: &mut Types<'_>,
        edge: u32,
        is_second_hand: bool,
        kind: ViewKind,
    ) -> u32 {
        *self.known_views.entry((edge, is_second_hand, kind)).or_insert_with(|| {
            let element = &types[kind.objects.ty];
            let strength = match kind.evidence {
                Evidence::Vtable | Evidence::Tag => Strength::SelfDescribed,
                Evidence::Hint | Evidence::Container => Strength::Owned,
                _ if !element.is_record() && !element.is_pointer() => Strength::Scalar,
                Evidence::LargerChunk => Strength::Loose,
                Evidence::Length | Evidence::Pointer | Evidence::List => Strength::Fitting,
            };
            let counted = library::counted(types, [kind.objects].into_iter().chain(kind.beside));
            self.views.push(View { kind, counted, edge, strength, is_second_hand });
            self.views.len() as u32 - 1
        })
    }

    /// A list or a tree is one holder however deep it goes: a step to a record's type that is
    /// already on the way leads back there.
    fn holder(&mut self, mut parent: u32, edge: u32, ty: TypeId, is_record: bool) -> u32 {
        let label = self.first_alike[edge as usize];
        let mut above = parent;
        while above != Self::ROOT {
            let holder = &self.holders[above as usize];
            if holder.ty == ty && (is_record || self.first_alike[holder.edge as usize] == label) {
                return above;
            }
            above = holder.parent;
        }
        if self.holders[parent as usize].depth == Self::MAX_DEPTH {
            parent = self.holders[parent as usize].parent;
        }
        *self.known_holders.entry((parent, label, ty)).or_insert_with(|| {
            let depth = self.holders[parent as usize].depth + 1;
            self.holders.push(Holder { parent, edge, ty, depth });
            self.holders.len() as u32 - 1
        })
    }
}
