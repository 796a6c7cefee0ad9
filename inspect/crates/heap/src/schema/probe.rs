//! What a type expects of its bytes, flattened so that many types can be tried on one object.

use slabfit_binary::program::{Field, Shape, TypeId, Types};

use super::shapes::Form;
use super::{Formula, Libraries, records};

/// The start of a larger type is enough to judge it by.
const MAX_CHECKS: usize = 160;
const MAX_VISITS: u32 = 2000;
/// Of a longer array, only the first elements are checked.
const MAX_ELEMENTS: u64 = 4;

/// Each check comes with its offset in the object.
pub(crate) type Probe = Vec<(u64, Check)>;

pub(crate) enum Check {
    Pointer(Pointee),
    /// The arm that makes most sense is taken for the live one.
    Union(Vec<Probe>),
    Bool,
    /// An enum may be a set of flags, so any of its enumerators' bits will do.
    Enum {
        size: u64,
        bits: u64,
    },
    Integer {
        size: u64,
    },
    Float {
        size: u64,
    },
    /// An array of characters.
    Text {
        size: u64,
    },
    /// A word that holds only numbers, and so should not be an address.
    NoAddress,
    /// A container, whose chunk is around `address` and was asked for with `bytes`.
    Owner {
        address: Formula,
        bytes: Formula,
    },
    /// The arm with the tag's value is live, or else the one with no value.
    Choice {
        size: u64,
        arms: Vec<(Option<u64>, Probe)>,
    },
}

#[derive(Clone, Copy)]
pub(crate) enum Pointee {
    Unknown,
    Function,
    Character,
    /// A number or another pointer, of which C often means an array.
    Scalar(TypeId),
    /// `least_size` leaves out what an object may be allocated without.
    Record {
        ty: TypeId,
        least_size: u64,
    },
}

pub(super) fn of(types: &mut Types<'_>, libraries: &Libraries, ty: TypeId) -> Probe {
    let mut probe = Probe::new();
    Builder { types, libraries, visits: 0 }.add(ty, 0, &mut probe);
    probe
}

/// The offsets of the pointers that are declared to lead to a record or a scalar, each with that type.
pub(crate) fn pointees(probe: &Probe) -> impl Iterator<Item = (u64, TypeId)> {
    probe.iter().filter_map(|(offset, check)| match check {
        Check::Pointer(Pointee::Record { ty, .. } | Pointee::Scalar(ty)) => Some((*offset, *ty)),
        _ => None,
    })
}

struct Builder<'b, 'a> {
    types: &'b mut Types<'a>,
    libraries: &'b Libraries,
    visits: u32,
}

impl Builder<'_, '_> {
    fn add(&mut self, id: TypeId, offset: u64, probe: &mut Probe) {
        self.visits += 1;
        if probe.len() >= MAX_CHECKS || self.visits > MAX_VISITS {
            return;
        }
        let ty = self.types.get(id);
        let size = ty.size;
        if let Some(form) = self.libraries.recognise(self.types, id) {
            self.add_owners(&form, offset, probe);
        }
        let check = match &ty.shape {
            Shape::Pointer { .. } => return probe.push((offset, Check::Pointer(self.pointee(id)))),
            Shape::Bool => Check::Bool,
            Shape::Enum { values } if !values.is_empty() => {
                Check::Enum { size, bits: values.iter().fold(0, |bits, (_, it)| bits | *it as u64) }
            }
            Shape::Integer { .. } | Shape::Enum { .. } => Check::Integer { size },
            Shape::Float => Check::Float { size },
            Shape::Array { of, .. } if self.types[*of].name == "char" && size > 1 => {
                Check::Text { size }
            }
            Shape::Array { of, count } => {
                for index in 0..count.unwrap_or(0).min(MAX_ELEMENTS) {
                    self.add(*of, offset + index * self.types[*of].size, probe);
                }
                return;
            }
            Shape::Struct => {
                return ty.fields.iter().for_each(|it| self.add_member(it, offset, probe));
            }
            Shape::Union => {
                let mut arms = Vec::new();
                for field in &ty.fields {
                    let mut arm = Probe::new();
                    self.add_member(field, offset, &mut arm);
                    arms.push(arm);
                }
                return match arms.len() {
                    0 | 1 => probe.extend(arms.into_iter().flatten()),
                    _ => probe.push((offset, Check::Union(arms))),
                };
            }
            Shape::Variants(variants) => {
                let size = variants.tag.as_ref().map_or(8, |it| self.types[it.ty].size.clamp(1, 8));
                let mut arms = Vec::new();
                for (value, field) in &variants.arms {
                    let mut arm = Probe::new();
                    self.add_member(field, offset, &mut arm);
                    arms.push((value.map(|value| value & u64::MAX >> (64 - 8 * size)), arm));
                }
                return match &variants.tag {
                    Some(tag) => probe.push((offset + tag.offset, Check::Choice { size, arms })),
                    None => probe.extend(arms.into_iter().flat_map(|(_, arm)| arm)),
                };
            }
            Shape::Void | Shape::Undefined | Shape::OneOf(_) => return,
        };
        probe.push((offset, check));
        probe.extend(offset.is_multiple_of(8).then_some((offset, Check::NoAddress)));
    }

    fn add_member(&mut self, field: &Field, start: u64, probe: &mut Probe) {
        let offset = start + field.offset;
        match field.bits {
            None => self.add(field.ty, offset, probe),
            Some((0, _)) if offset.is_multiple_of(8) => probe.push((offset, Check::NoAddress)),
            Some(_) => {}
        }
    }

    fn add_owners(&self, form: &Form, offset: u64, probe: &mut Probe) {
        match form {
            Form::Container(container) => {
                let first = container.first_chunk(self.types);
                probe.extend(
                    first.map(|(address, bytes)| (offset, Check::Owner { address, bytes })),
                );
            }
            Form::All(forms) => forms.iter().for_each(|form| self.add_owners(form, offset, probe)),
            _ => {}
        }
    }

    fn pointee(&mut self, pointer: TypeId) -> Pointee {
        let id = self.types.pointee(pointer);
        let ty = &self.types[id];
        match ty.shape {
            _ if id == Types::FUNCTION => Pointee::Function,
            Shape::Integer { .. } if ty.name == "char" => Pointee::Character,
            // A struct with no members stands for one whose layout is computed.
            _ if ty.size == 0 || matches!(ty.shape, Shape::Struct) && ty.fields.is_empty() => {
                Pointee::Unknown
            }
            _ if !ty.is_record() => Pointee::Scalar(id),
            // A union may be allocated at the size of one arm.
            Shape::Union => Pointee::Record { ty: id, least_size: 1 },
            _ => Pointee::Record { ty: id, least_size: records::least_size(self.types, id) },
        }
    }
}
