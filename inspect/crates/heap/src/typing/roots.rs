//! Plans the variables that tracing starts from.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::claims::Tables;
use super::plan::{Cursor, Plan};
use super::siblings::{Neighbour, Source};
use super::tracer::{Object, Tracer};
use crate::memory::words_in;
use crate::variables::{Place, Variable};
use slabfit_binary::program::{Shape, TypeId, unsigned_in};

/// A variable with its type and its value.
type Loaded<'a> = (Variable, TypeId, Cow<'a, [u8]>);

pub(super) struct Root<'a> {
    pub(super) plan: Plan,
    bytes: Cow<'a, [u8]>,
    address: Option<u64>,
}

impl Root<'_> {
    pub(super) fn object(&self) -> Object<'_> {
        Object { bytes: &self.bytes, address: self.address, holder: Tables::ROOT }
    }
}

#[derive(Default)]
pub(super) struct Roots<'a> {
    pub(super) statics: Vec<Root<'a>>,
    pub(super) locals: Vec<Root<'a>>,
    /// Integers that are wide enough to hide a pointer, each with its edge.
    pub(super) integers: Vec<(u32, Cow<'a, [u8]>)>,
}

impl<'a> Tracer<'a> {
    pub(super) fn plan_roots(&mut self, variables: Vec<Variable>) -> Roots<'a> {
        let mut scopes: BTreeMap<(bool, usize), Vec<Loaded<'a>>> = BTreeMap::new();
        for variable in variables {
            let ty = self.types.at(self.types.program.type_of(variable.entry));
            if variable.name.ends_with("::{vtable}") {
                self.note_rust_vtable(&variable);
            } else if let Some(bytes) = self.bytes_of(&variable, ty) {
                scopes.entry(variable.scope).or_default().push((variable, ty, bytes));
            }
        }
        let mut roots = Roots::default();
        for ((is_in_frame, _), variables) in scopes {
            let as_neighbour = |(variable, ty, bytes): &Loaded<'a>| {
                let is_integer = matches!(self.types[*ty].shape, Shape::Integer { .. });
                let value = unsigned_in(bytes, 0, self.types[*ty].size).filter(|_| is_integer)?;
                Some(Neighbour {
                    name: own_name(&variable.name).to_owned(),
                    source: Source::Variable(value),
                })
            };
            let neighbours: Rc<[Neighbour]> = variables.iter().filter_map(as_neighbour).collect();
            for (variable, ty, bytes) in variables {
                // Most variables point to no chunk, and then need no plan.
                if !words_in(&bytes).any(|word| {
                    word != 0
                        && (is_in_frame
                            || self.map.around(word).is_some()
                            || self.is_anonymous(word))
                }) {
                    continue;
                }
                let cursor = Cursor {
                    label: match &variable.function {
                        Some(function) => format!("{function}()::{}", variable.name),
                        None => variable.name.clone(),
                    },
                    name: own_name(&variable.name).to_owned(),
                    unit: Some(variable.entry.unit),
                    is_in_frame,
                    is_static: !is_in_frame,
                    neighbours: Rc::clone(&neighbours),
                    hints: self.hints.on_variable(&variable.name).map(|hint| (0, hint)).collect(),
                    ..Cursor::default()
                };
                let plan = self.whole_plan(ty, &cursor);
                if plan.is_empty() {
                    roots.integers.push((self.named_edge(&cursor.label), bytes));
                    continue;
                }
                let group = if is_in_frame { &mut roots.locals } else { &mut roots.statics };
                group.push(Root { plan, bytes, address: variable.address() });
            }
        }
        roots
    }

    fn is_anonymous(&self, address: u64) -> bool {
        let ranges = self.image.anonymous();
        ranges
            .get(ranges.partition_point(|range| range.end <= address))
            .is_some_and(|range| range.contains(&address))
    }

    fn bytes_of(&self, variable: &Variable, ty: TypeId) -> Option<Cow<'a, [u8]>> {
        /// The size of a `std::string`, which clang only declares.
        const UNDEFINED_SIZE: u64 = 32;
        let ty = &self.types[ty];
        let size = if matches!(ty.shape, Shape::Undefined) { UNDEFINED_SIZE } else { ty.size };
        match &variable.place {
            Place::Memory(address) => self.image.bytes(*address, size).map(Cow::Borrowed),
            Place::Assembled(bytes) => {
                Some(Cow::Owned(bytes.iter().copied().take(size as usize).collect()))
            }
        }
    }

    /// rustc describes each vtable as a variable, whose type names the implementor.
    fn note_rust_vtable(&mut self, variable: &Variable) -> Option<()> {
        let program = self.types.program;
        let table = program.type_of(variable.entry)?;
        let implementor =
            program.reference(table.unit, &program.entry(table)?, gimli::DW_AT_containing_type);
        let ty = self.types.at(Some(implementor?));
        let known = self.vtables.implementors.entry(variable.address()?).or_insert(Some(ty));
        *known = known.filter(|&other| self.types[other].identity == self.types[ty].identity);
        Some(())
    }
}

fn own_name(qualified: &str) -> &str {
    qualified.rsplit("::").next().unwrap_or(qualified)
}
