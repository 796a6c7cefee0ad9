//! What the program's types say about its memory, worked out without reading the heap.
//!
//! Each type gets a [`Descriptor`], whose pointer map lists the slots that lead to other memory.
//! A recogniser in `libraries` maps a container to a few general `shapes`, and `hints` supply what
//! the debug info lacks.

mod candidates;
mod classes;
mod descriptor;
mod flatten;
mod formula;
mod hints;
mod libraries;
mod parts;
mod pointer_map;
pub(crate) mod probe;
pub(crate) mod records;
pub(crate) mod shapes;
pub(crate) mod siblings;
mod unions;
pub(crate) mod wrappers;

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;
use slabfit_binary::program::{TypeId, Types};

use crate::Error;
use crate::variables::Variable;
pub(crate) use candidates::Candidates;
pub(crate) use classes::Classes;
pub(crate) use descriptor::{Descriptor, Role, Tail};
pub(crate) use flatten::{Cursor, pointer_map};
pub(crate) use formula::Formula;
pub use hints::Hints;
pub(crate) use hints::{BoundHints, HintId, PointerHint, Restraints};
pub(crate) use libraries::Libraries;
pub(crate) use parts::Parts;
pub(crate) use pointer_map::{ELEMENT, Edge, PointerMap, Slot};
pub(crate) use unions::UnionSite;

pub(crate) struct Schema<'a> {
    pub(crate) types: Types<'a>,
    pub(crate) libraries: Libraries,
    pub(crate) hints: BoundHints,
    pub(crate) classes: Classes,
    pub(crate) parts: Parts,
    pub(crate) edges: Vec<Edge>,
    /// The first edge with each label. Every unit, thread and frame has edges of its own.
    first_edges: HashMap<(String, Option<u32>), u32>,
    /// By type, once it has been asked for.
    descriptors: Vec<Option<Rc<Descriptor>>>,
    /// By edge, once it has been followed.
    pointees: Vec<Option<Rc<Descriptor>>>,
    has_pointers: HashMap<TypeId, bool>,
    /// By identity, once they have been asked for.
    larger_sizes: Vec<Option<Vec<u64>>>,
    /// By type, once it has been prepared.
    pub(crate) probes: Vec<Option<probe::Probe>>,
    /// Building it means reading every struct, which many heaps never need.
    candidates: Option<Candidates>,
}

impl<'a> Schema<'a> {
    /// Fails if one of the user's hints names what the program does not have.
    pub(crate) fn new(
        mut types: Types<'a>,
        hints: &[Hints],
        variables: &[Variable],
    ) -> Result<Self, Error> {
        let libraries = Libraries::used_by(&mut types);
        let hints = hints::bind(&mut types, variables, hints, &libraries.hints()?)?;
        let classes = Classes::new(&mut types, variables);
        let (edges, first_edges, descriptors, pointees, has_pointers) = Default::default();
        Ok(Self {
            types,
            libraries,
            hints,
            classes,
            parts: Parts::new(),
            edges,
            first_edges,
            descriptors,
            pointees,
            has_pointers,
            larger_sizes: Vec::new(),
            probes: Vec::new(),
            candidates: None,
        })
    }

    #[inline]
    pub(crate) fn descriptor(&mut self, ty: TypeId) -> Rc<Descriptor> {
        if let Some(Some(known)) = self.descriptors.get(ty.index()) {
            return Rc::clone(known);
        }
        let descriptor = Rc::new(Descriptor::of(self, ty));
        self.descriptors.resize(self.descriptors.len().max(ty.index() + 1), None);
        Rc::clone(self.descriptors[ty.index()].insert(descriptor))
    }

    /// Makes sure that `probes` has the type's.
    #[inline]
    pub(crate) fn prepare_probe(&mut self, ty: TypeId) {
        if self.probes.get(ty.index()).is_none_or(Option::is_none) {
            self.probes.resize_with(self.probes.len().max(ty.index() + 1), || None);
            self.probes[ty.index()] = Some(probe::of(&mut self.types, &self.libraries, ty));
        }
    }

    /// Also prepares the probes of what the type's pointers are declared to lead to.
    pub(crate) fn prepare_probes_around(&mut self, ty: TypeId) {
        self.prepare_probe(ty);
        let own = self.probes[ty.index()].iter().flat_map(probe::pointees);
        let pointees: Vec<TypeId> = own.map(|(_, pointee)| pointee).collect();
        pointees.into_iter().for_each(|pointee| self.prepare_probe(pointee));
    }

    /// With the types and the hints, which its questions need.
    pub(crate) fn candidates(&mut self) -> (&mut Candidates, &Types<'a>, &BoundHints) {
        let candidates = self.candidates.get_or_insert_with(|| Candidates::new(&mut self.types));
        (candidates, &self.types, &self.hints)
    }

    /// The distinct sizes of the program's larger structs that start with this one.
    #[inline]
    pub(crate) fn larger_sizes(&mut self, header: TypeId) -> &[u64] {
        let index = self.types[header].identity.index();
        if self.larger_sizes.get(index).is_none_or(Option::is_none) {
            self.find_larger_sizes(header, index);
        }
        self.larger_sizes[index].as_deref().unwrap_or_default()
    }

    #[cold]
    fn find_larger_sizes(&mut self, header: TypeId, index: usize) {
        let (all, types, _) = self.candidates();
        let larger = all.around(types, header, Some(0)).iter().map(|&(ty, _)| &types[ty]);
        let sizes: BTreeSet<u64> =
            larger.filter(|ty| !wrappers::is_library(ty)).map(|ty| ty.size).collect();
        self.larger_sizes.resize(self.larger_sizes.len().max(index + 1), None);
        self.larger_sizes[index] = Some(sizes.into_iter().collect());
    }

    /// Whether a pointer to a `wanted` may rightly lead to this offset of an `outer`.
    #[inline]
    pub(crate) fn explains(&self, outer: TypeId, offset: u64, wanted: TypeId) -> bool {
        self.parts.explains(&self.types, outer, offset, wanted)
    }

    /// Whether the type has been described already, and has no pointer to follow.
    #[inline]
    pub(crate) fn is_known_leaf(&self, ty: TypeId) -> bool {
        matches!(self.descriptors.get(ty.index()), Some(Some(known)) if !known.leads_on())
    }

    /// Whether the type has been described already, and is itself a container.
    pub(crate) fn is_container(&self, ty: TypeId) -> bool {
        matches!(self.descriptors.get(ty.index()), Some(Some(known)) if known.is_container)
    }

    /// Whether the type has been described already, has a tag, and is the start of a larger struct.
    #[inline]
    pub(crate) fn is_tagged_header(&self, ty: TypeId) -> bool {
        matches!(self.descriptors.get(ty.index()), Some(Some(known)) if known.is_tagged_header)
    }

    /// Whether an edge has been followed already, and that takes a look at what it leads to.
    #[inline]
    pub(crate) fn is_read_through(&self, edge: u32) -> bool {
        let is_read = |pointee: &Descriptor| pointee.role != Role::Plain || pointee.tail.is_some();
        matches!(self.pointees.get(edge as usize), Some(Some(known)) if is_read(known))
    }

    /// The descriptor of what an edge is declared to point to.
    #[inline]
    pub(crate) fn pointee_of(&mut self, edge: u32) -> Rc<Descriptor> {
        if let Some(Some(known)) = self.pointees.get(edge as usize) {
            return Rc::clone(known);
        }
        let pointee = self.types.pointee(self.edge(edge).pointer);
        let descriptor = self.descriptor(pointee);
        self.pointees.resize(self.edges.len(), None);
        Rc::clone(self.pointees[edge as usize].insert(descriptor))
    }

    #[inline]
    pub(crate) fn edge(&self, edge: u32) -> &Edge {
        &self.edges[edge as usize]
    }

    /// An edge that is no member and no variable. There is one for each label.
    pub(crate) fn named_edge(&mut self, label: &str) -> u32 {
        match self.first_edges.get(&(label.to_owned(), None)) {
            Some(&known) => known,
            None => self.add_edge(Types::VOID, &Cursor::labelled(label)),
        }
    }

    fn add_edge(&mut self, pointer: TypeId, cursor: &Cursor) -> u32 {
        let number = self.edges.len() as u32;
        // The unit tells apart static variables that share a name.
        let label = (cursor.label.clone(), cursor.unit.filter(|_| cursor.is_static));
        let first_alike = *self.first_edges.entry(label).or_insert(number);
        self.edges.push(Edge::new(&self.types, pointer, cursor, first_alike));
        number
    }
}
