//! Gives pointer maps to the variables that tracing starts from.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use slabfit_binary::program::{Shape, Type, TypeId, unsigned_in};

use slabfit_layout::names::last_segment;

use crate::graph::{Chunks, Object};
use crate::memory::{Image, words_in};
use crate::schema::siblings::{Neighbour, Source};
use crate::schema::{Classes, Cursor, PointerMap, Schema, pointer_map};
use crate::variables::{Place, Variable};

/// The size of a `std::string`, which clang only declares.
const UNDEFINED_SIZE: u64 = 32;

/// A variable with its type and its value.
type Loaded<'a> = (Variable, TypeId, Cow<'a, [u8]>);

pub(super) struct Root<'a> {
    pub(super) pointers: Rc<PointerMap>,
    bytes: Cow<'a, [u8]>,
    address: Option<u64>,
}

impl Root<'_> {
    pub(super) fn object(&self) -> Object<'_> {
        Object { bytes: &self.bytes, address: self.address }
    }
}

#[derive(Default)]
pub(super) struct Roots<'a> {
    pub(super) statics: Vec<Root<'a>>,
    pub(super) locals: Vec<Root<'a>>,
    /// An allocator's contexts, which are in no chunk but point to some.
    pub(super) contexts: Vec<Root<'a>>,
    /// Integers that are wide enough to hide a pointer, each with its edge.
    pub(super) integers: Vec<(u32, Cow<'a, [u8]>)>,
    /// The names of the static variables that lead anywhere, by where they end, each with its start.
    names: BTreeMap<u64, (u64, String)>,
}

impl<'a> Roots<'a> {
    pub(super) fn new(
        chunks: &Chunks<'a>,
        schema: &mut Schema<'_>,
        variables: Vec<Variable>,
    ) -> Self {
        let mut scopes: BTreeMap<(bool, usize), Vec<Loaded<'a>>> = BTreeMap::new();
        for variable in variables.into_iter().filter(|variable| !Classes::is_vtable(variable)) {
            let ty = schema.types.at(schema.types.program.type_of(variable.entry));
            if let Some(bytes) = value_of(chunks.image, &variable, &schema.types[ty]) {
                scopes.entry(variable.scope).or_default().push((variable, ty, bytes));
            }
        }
        let mut roots = Self::default();
        scopes.into_values().for_each(|variables| roots.add_scope(chunks, schema, variables));
        if let Some(ty) = schema.libraries.context_type(&mut schema.types) {
            let pointers = Rc::new(pointer_map(schema, ty, &Cursor::default()));
            roots.contexts.extend(chunks.heap.owners.iter().filter_map(|owner| {
                let bytes = chunks.image.bytes(owner.address, schema.types[ty].size)?.into();
                Some(Root { pointers: Rc::clone(&pointers), bytes, address: Some(owner.address) })
            }));
        }
        roots
    }

    pub(super) fn name_at(&self, address: u64) -> Option<&str> {
        let (_, (start, name)) = self.names.range(address + 1..).next()?;
        (*start <= address).then_some(name)
    }

    /// The variables of one unit or one frame, among which a pointer may find its length.
    fn add_scope(
        &mut self,
        chunks: &Chunks<'a>,
        schema: &mut Schema<'_>,
        variables: Vec<Loaded<'a>>,
    ) {
        let as_neighbour = |(variable, ty, bytes): &Loaded<'a>| {
            let is_integer = matches!(schema.types[*ty].shape, Shape::Integer { .. });
            let value = unsigned_in(bytes, 0, schema.types[*ty].size).filter(|_| is_integer)?;
            Some(Neighbour::new(own_name(variable), Source::Variable(value)))
        };
        let neighbours: Arc<[Neighbour]> = variables.iter().filter_map(as_neighbour).collect();
        for (variable, ty, bytes) in variables {
            let is_in_frame = variable.function.is_some();
            // Most variables point to no chunk, and then need no map.
            let leads_on = |word| {
                is_in_frame || chunks.around_tagged(word).is_some() || chunks.is_anonymous(word)
            };
            if !words_in(&bytes).any(|word| word != 0 && leads_on(word)) {
                continue;
            }
            if let Some(start) = variable.address().filter(|_| !is_in_frame) {
                self.names.insert(start + bytes.len() as u64, (start, variable.name.clone()));
            }
            let cursor = Cursor {
                label: match &variable.function {
                    Some(function) => format!("{function}()::{}", variable.name),
                    None => variable.name.clone(),
                },
                name: own_name(&variable).to_owned(),
                unit: Some(variable.entry.unit),
                is_in_frame,
                is_static: !is_in_frame,
                neighbours: Arc::clone(&neighbours),
                hints: schema.hints.on_variable(&variable.name).map(|hint| (0, hint)).collect(),
                ..Cursor::default()
            };
            let pointers = Rc::new(pointer_map(schema, ty, &cursor));
            if pointers.is_empty() {
                self.integers.push((schema.named_edge(&cursor.label), bytes));
                continue;
            }
            let group = if is_in_frame { &mut self.locals } else { &mut self.statics };
            group.push(Root { pointers, bytes, address: variable.address() });
        }
    }
}

fn value_of<'a>(image: &'a Image, variable: &Variable, ty: &Type) -> Option<Cow<'a, [u8]>> {
    let size = if matches!(ty.shape, Shape::Undefined) { UNDEFINED_SIZE } else { ty.size };
    match &variable.place {
        Place::Memory(address) => image.bytes(*address, size).map(Cow::Borrowed),
        Place::Assembled(bytes) => Some(bytes.iter().copied().take(size as usize).collect()),
    }
}

fn own_name(variable: &Variable) -> &str {
    last_segment(&variable.name)
}
