//! The few shapes that every library's containers come down to. Each has one walker in `typing`.
//!
//! A formula is evaluated on the container, and an offset counts from its start.

use slabfit_binary::program::{Field, TypeId, Types};

use super::Formula;
use crate::graph::Object;

/// What a recogniser makes of a type.
pub(crate) enum Form {
    Container(Box<Container>),
    /// Several at once, as a hash table is its buckets and its nodes.
    All(Vec<Form>),
    /// The arm with the tag's value is live, or else the one with no value.
    Choice(Formula, Vec<(Option<u64>, Form)>),
    /// A value that lies in place.
    Value {
        offset: u64,
        ty: TypeId,
    },
    /// An array that lies in place, as a small vector's does.
    Elements {
        offset: u64,
        element: TypeId,
        length: Formula,
    },
    /// A record whose pointers lead to the links inside objects of this type.
    Intrusive(TypeId),
    /// A value that lies in place, and may never have been written.
    MaybeSet {
        offset: u64,
        ty: TypeId,
    },
}

pub(crate) enum Container {
    Array(Array),
    Ring(Ring),
    Blocks(Box<Blocks>),
    Nodes(Nodes),
    BTree(BTree),
    OpenTable(OpenTable),
    ChainedTable(Box<ChainedTable>),
    /// An array of pointers to objects that each start with a tag.
    Cells {
        start: Formula,
        length: Formula,
    },
    /// A pointer of type `pointer` that owns what it leads to.
    Unique {
        address: Formula,
        pointer: TypeId,
    },
    Shared(Shared),
    Unsized(Unsized),
    /// A `void *` beside a function whose class has the object's type among its template arguments.
    Erased {
        address: u64,
        manager: u64,
    },
}

impl Container {
    /// An address in its first chunk, and the bytes that were asked for that chunk.
    pub(super) fn first_chunk(&self, types: &Types<'_>) -> Option<(Formula, Formula)> {
        Some(match self {
            Self::Array(array) | Self::Ring(Ring { array, .. }) => {
                let Placement { offset, stride, .. } = array.elements;
                (array.start.clone(), array.capacity.clone() * stride + offset)
            }
            Self::Nodes(nodes) => {
                (nodes.first.clone(), (nodes.element.offset + nodes.element.stride).into())
            }
            Self::OpenTable(table) => {
                let (slot, rest) = match table.occupancy {
                    Occupancy::ControlBytes { .. } => {
                        (types[table.element].size + 1, CONTROL_GROUP)
                    }
                    Occupancy::Status(_) => (types[table.element].size, 0),
                };
                (table.slots.clone(), table.buckets.clone() * slot + rest)
            }
            _ => return None,
        })
    }
}

/// An open table's control bytes are followed by copies of the first, up to this many.
const CONTROL_GROUP: u64 = 16;

/// Objects of one type at regular steps in a chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Placement {
    pub(crate) ty: TypeId,
    pub(crate) offset: u64,
    pub(crate) stride: u64,
}

impl Placement {
    /// Side by side, from this offset.
    #[inline]
    pub(crate) fn packed(types: &Types<'_>, ty: TypeId, offset: u64) -> Self {
        Self { ty, offset, stride: types[ty].size }
    }

    /// Side by side, from the first offset after a header that the type's alignment allows.
    pub(crate) fn after(types: &Types<'_>, ty: TypeId, header: u64) -> Self {
        Self::packed(types, ty, header.next_multiple_of(types[ty].align))
    }
}

/// A chunk whose first `length` elements are live.
pub(crate) struct Array {
    /// The address of the chunk.
    pub(crate) start: Formula,
    pub(crate) elements: Placement,
    pub(crate) length: Formula,
    /// Zero, or no value, where the optimiser has dropped it.
    pub(crate) capacity: Formula,
    /// Whether another shape follows the pointers in the elements.
    pub(crate) is_followed: bool,
}

impl Array {
    pub(crate) fn of(
        types: &Types<'_>,
        element: TypeId,
        [start, length, capacity]: [Formula; 3],
    ) -> Self {
        let elements = Placement::packed(types, element, 0);
        Self { start, elements, length, capacity, is_followed: false }
    }
}

/// An array whose live elements start at the index `first`, and may wrap around its end.
pub(crate) struct Ring {
    pub(crate) array: Array,
    pub(crate) first: Formula,
}

/// A deque: an array of pointers to blocks of elements.
pub(crate) struct Blocks {
    pub(crate) map: Array,
    /// The address in the map of the first block in use, and how many are.
    pub(crate) first_block: Formula,
    pub(crate) block_count: Formula,
    pub(crate) element: TypeId,
    pub(crate) block_length: u64,
    /// The index of the first live element, and of the one after the last, over those blocks.
    pub(crate) begin: Formula,
    pub(crate) end: Formula,
}

/// A chain or a binary tree, with a chunk for each element.
pub(crate) struct Nodes {
    pub(crate) first: Formula,
    /// Where a node points to the next, or to its children.
    pub(crate) links: Vec<u64>,
    pub(crate) element: Placement,
    /// Bytes that a node may have after its element, such as a cached hash.
    pub(crate) trailer: u64,
    /// Where the container has the node that closes a ring, and holds no element.
    pub(crate) sentinel: Option<u64>,
    /// Whether the links lead to other links, inside the nodes, and the first node holds no element.
    pub(crate) is_meshed: bool,
}

/// A tree of arrays, whose inner node is a leaf followed by its children.
pub(crate) struct BTree {
    pub(crate) root: Formula,
    /// This one is evaluated on a node.
    pub(crate) length: Formula,
    pub(crate) keys: Placement,
    pub(crate) values: Option<Placement>,
    pub(crate) levels: Levels,
}

/// How a B-tree tells its leaves from its inner nodes.
pub(crate) enum Levels {
    Counted {
        height: Formula,
        capacity: u64,
        leaf_size: u64,
    },
    /// A leaf has its capacity in the byte at this offset, where an inner node has zero.
    LeafCapacity(u64),
}

/// A hash table that keeps its elements in one array.
pub(crate) struct OpenTable {
    /// The address of the lowest slot.
    pub(crate) slots: Formula,
    pub(crate) buckets: Formula,
    pub(crate) element: TypeId,
    pub(crate) occupancy: Occupancy,
}

/// How an open table tells its full slots.
pub(crate) enum Occupancy {
    /// A byte for each slot, in the same chunk, whose top bit is clear if the slot is full. `length`
    /// is zero where it is not known.
    ControlBytes { control: Formula, length: Formula, is_reversed: bool },
    /// A member of the element, which is 1.
    Status(Field),
}

/// A hash table whose buckets are in segments, and whose entries are allocated in batches. It
/// knows only the sizes of its keys and entries.
pub(crate) struct ChainedTable {
    pub(crate) header: Array,
    pub(crate) directory: Array,
    pub(crate) bucket: TypeId,
    pub(crate) segment_length: Formula,
    /// The bytes before each entry, which start with the link to the next.
    pub(crate) link_size: u64,
    pub(crate) key_size: Formula,
    pub(crate) entry_size: Formula,
    pub(crate) batch_length: Formula,
    pub(crate) first_free: Formula,
}

/// A pointer beside one to a control block, which may hold the object too.
pub(crate) struct Shared {
    pub(crate) object: u64,
    pub(crate) pointer: TypeId,
    pub(crate) is_array: bool,
    pub(crate) control: u64,
    pub(crate) block: TypeId,
    pub(crate) counts: ControlBlock,
}

/// The start of a control block: a vtable pointer, the count of owners, and other counts.
#[derive(Clone, Copy)]
pub(crate) struct ControlBlock {
    pub(crate) size: u64,
    /// The low half of the count once the last owner has gone.
    pub(crate) no_owners: u32,
}

impl ControlBlock {
    pub(crate) fn is_live(self, block: Object<'_>) -> bool {
        block.unsigned(8, 4) != u64::from(self.no_owners)
    }
}

/// A pointer that carries the length or the type of what it leads to.
pub(crate) struct Unsized {
    pub(crate) address: u64,
    pub(crate) extent: Extent,
    /// The record whose counts come before the value, as in an `Rc`.
    pub(crate) counts: Option<TypeId>,
    pub(crate) is_owner: bool,
}

pub(crate) enum Extent {
    Slice {
        length: u64,
        elements: Placement,
    },
    /// The vtable names the type of the value, which is the last member of `outer` at any depth.
    Dynamic {
        vtable: u64,
        outer: TypeId,
    },
}

impl From<Array> for Form {
    fn from(array: Array) -> Self {
        Container::Array(array).into()
    }
}

impl From<Nodes> for Form {
    fn from(nodes: Nodes) -> Self {
        Container::Nodes(nodes).into()
    }
}

impl From<Container> for Form {
    fn from(container: Container) -> Self {
        Self::Container(Box::new(container))
    }
}
