//! A type's members as the source names them, and how to read their values.

use crate::advice::observed::ValueKind;

use slabfit_binary::program::{Field, Shape, TypeId, Types};

/// Only a hostile type has more, through bases and anonymous members that multiply.
const MAX_FIELDS: usize = 4096;
const MAX_NESTING: usize = 100;

pub(super) struct Member {
    /// Its offset counts from the start of the object.
    pub(super) field: Field,
    pub(super) type_name: String,
    pub(super) size: u64,
    pub(super) kind: ValueKind,
    /// Of an enum, by its bits. That with none stands for every other value.
    pub(super) enumerators: Vec<(Option<u64>, String)>,
    /// The least and the greatest of them.
    pub(super) declared: Option<(i128, i128)>,
}

impl Member {
    fn new(types: &Types<'_>, field: Field) -> Self {
        let ty = &types[field.ty];
        let kind = match ty.shape {
            _ if ty.size > 8 => ValueKind::Other,
            Shape::Integer { is_signed: true } => ValueKind::Signed,
            Shape::Integer { is_signed: false } => ValueKind::Unsigned,
            Shape::Bool => ValueKind::Flag,
            Shape::Enum { .. } => ValueKind::Enum,
            _ => ValueKind::Other,
        };
        let (type_name, size) = (ty.name.clone(), ty.size);
        let mut member =
            Self { field, type_name, size, kind, enumerators: Vec::new(), declared: None };
        if let Shape::Enum { values } = &ty.shape {
            let named = |(name, value): &(String, i64)| (member.bits_of(*value), name.clone());
            member.enumerators = values.iter().map(named).collect();
            let numbers = || values.iter().map(|(_, value)| i128::from(*value));
            member.declared = numbers().min().zip(numbers().max());
        }
        member
    }

    pub(super) fn bits(&self) -> u64 {
        self.field.bits.map_or(self.size * 8, |(_, width)| width.into())
    }

    /// Only for a kind other than `Other`.
    #[inline]
    pub(super) fn value(&self, object: &[u8]) -> Option<i128> {
        let raw = self.field.read(object, self.size)?;
        let unused = 64 - self.bits().clamp(1, 64);
        let extended = (raw << unused).cast_signed() >> unused;
        Some(if self.kind == ValueKind::Signed { extended.into() } else { raw.into() })
    }

    #[inline]
    pub(super) fn is_set(&self, object: &[u8]) -> bool {
        if self.field.bits.is_some() || matches!(self.size, 1 | 2 | 4 | 8) {
            return self.field.read(object, self.size).is_some_and(|value| value != 0);
        }
        let bytes = object.iter().skip(self.field.offset as usize).take(self.size as usize);
        bytes.copied().any(|byte| byte != 0)
    }

    /// Whether zero is one of its values, and no sign that it is unused.
    pub(super) fn names_zero(&self) -> bool {
        self.enumerators.iter().any(|(bits, _)| *bits == Some(0))
    }

    /// As a person would write it.
    pub(super) fn label(&self, value: i128) -> String {
        let named = |bits| self.enumerators.iter().find(|(known, _)| *known == bits);
        if let Some((_, name)) = named(u64::try_from(value).ok()).or(named(None)) {
            return name.clone();
        }
        match u8::try_from(value) {
            Ok(flag @ 0..=1) if self.kind == ValueKind::Flag => (flag == 1).to_string(),
            Ok(letter) if self.type_name == "char" && letter.is_ascii_graphic() => {
                format!("'{}'", char::from(letter))
            }
            // In a union, or never set, these bytes may be anything, a secret included.
            _ if !self.enumerators.is_empty() || self.kind == ValueKind::Flag => {
                "(other)".to_owned()
            }
            _ => value.to_string(),
        }
    }

    fn bits_of(&self, value: i64) -> Option<u64> {
        Some(value.cast_unsigned() & u64::MAX >> (64 - self.bits().clamp(1, 64)))
    }
}

/// With those of bases and anonymous members in place. A Rust enum has only its variant.
pub(super) fn of(types: &Types<'_>, id: TypeId) -> Vec<Member> {
    if let Shape::Variants(variants) = &types[id].shape {
        let variant = |tag: &Field| {
            let mut member =
                Member::new(types, Field { name: "(variant)".to_owned(), ..tag.clone() });
            let arm = |(value, arm): &(Option<u64>, Field)| {
                (value.and_then(|value| member.bits_of(value.cast_signed())), arm.name.clone())
            };
            member.enumerators = variants.arms.iter().map(arm).collect();
            Member { kind: ValueKind::Enum, ..member }
        };
        return variants.tag.iter().map(variant).collect();
    }
    flattened(types, id).into_iter().map(|field| Member::new(types, field)).collect()
}

fn flattened(types: &Types<'_>, id: TypeId) -> Vec<Field> {
    let mut pending: Vec<Field> = types[id].fields.iter().rev().cloned().collect();
    let mut fields = Vec::new();
    for _ in 0..MAX_FIELDS {
        let Some(field) = pending.pop() else { break };
        if field.name.is_empty() && types[field.ty].is_record() {
            let placed =
                |inner: &Field| Field { offset: field.offset + inner.offset, ..inner.clone() };
            pending.extend(types[field.ty].fields.iter().rev().map(placed));
        } else {
            fields.push(field);
        }
    }
    fields
}

/// Where an object holds pointers, in order, also within its members and their elements.
pub(super) fn pointer_offsets(types: &Types<'_>, id: TypeId) -> Vec<usize> {
    let (mut pending, mut offsets) = (vec![(id, 0_u64)], Vec::new());
    for _ in 0..MAX_FIELDS {
        let Some((id, offset)) = pending.pop() else { break };
        match types[id].shape {
            Shape::Pointer { .. } => offsets.push(offset as usize),
            Shape::Array { of, count: Some(count) } if types[of].size >= 8 => {
                let element =
                    |index: u64| (of, offset.saturating_add(index.saturating_mul(types[of].size)));
                pending.extend((0..count.min(MAX_NESTING as u64)).map(element));
            }
            _ => pending.extend(
                types[id].fields.iter().map(|it| (it.ty, offset.saturating_add(it.offset))),
            ),
        }
    }
    offsets.sort_unstable();
    offsets
}

/// The whole bytes of one object that no member takes, if that can be told.
pub(super) fn padding_bytes(types: &Types<'_>, id: TypeId) -> Option<u64> {
    let ty = &types[id];
    match ty.shape {
        Shape::Struct | Shape::Union => {}
        Shape::Variants(_) | Shape::Array { .. } => return None,
        _ => return Some(0),
    }
    let mut taken = Vec::new();
    for field in flattened(types, id) {
        if matches!(types[field.ty].shape, Shape::Void | Shape::Undefined | Shape::OneOf(_)) {
            return None;
        }
        let size =
            field.bits.map(|(first, width)| (u64::from(first) + u64::from(width)).div_ceil(8));
        taken.push(field.offset..field.offset + size.unwrap_or(types[field.ty].size));
    }
    taken.sort_by_key(|range| range.start);
    let (mut end, mut padding) = (0, 0);
    for range in taken.into_iter().chain(std::iter::once(ty.size..ty.size)) {
        // Alignment does not explain a larger gap. It may be a virtual base.
        padding += Some(range.start.saturating_sub(end)).filter(|&gap| gap < ty.align.max(2))?;
        end = end.max(range.end);
    }
    Some(padding)
}

pub(super) fn ends_in_flexible_array(types: &Types<'_>, mut id: TypeId) -> bool {
    for _ in 0..MAX_NESTING {
        let Some(last) = types[id].fields.last() else { break };
        if let Shape::Array { count, .. } = types[last.ty].shape {
            return count.is_none_or(|count| count <= 1);
        }
        id = last.ty;
    }
    false
}
