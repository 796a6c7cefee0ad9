//! The spare values of a type, in which an enum around it can keep its tag.

use foldhash::HashMap;

use crate::model::{Form, Member, Record, RecordKind, Role, Type};

/// Bytes of a type that never hold `count` of their possible values.
#[derive(Clone, Copy, Debug)]
pub(super) struct Niche {
    pub(super) offset: u64,
    pub(super) size: u64,
    pub(super) count: u128,
}

/// Remembers records by address, because named types can nest exponentially.
#[derive(Default)]
pub(super) struct Niches(HashMap<*const Record, Option<Niche>>);

impl Niches {
    /// The one with the most values, which is the only one that rustc uses.
    pub(super) fn largest(&mut self, ty: &Type) -> Option<Niche> {
        let size = ty.size().filter(|&size| size > 0)?;
        let whole = |count| Some(Niche { offset: 0, size, count });
        match ty.form() {
            Form::Named(name) if name == "bool" => whole(254),
            Form::Named(name) if name == "char" => whole(values(4) - 0x11_0000),
            // The model does not count a named enum's values. Few have more than half.
            Form::Enum { .. } => whole(values(size) / 2),
            Form::Typedef { name, of } if matches!(of.form(), Form::Pointer { .. }) => {
                if name.starts_with('*') { None } else { whole(1) }
            }
            Form::Typedef { of, .. } | Form::Array { of, .. } => self.largest(of),
            Form::Record(record) => {
                let key = std::sync::Arc::as_ptr(record);
                if !self.0.contains_key(&key) {
                    let niche = self.in_record(record);
                    self.0.insert(key, niche);
                }
                self.0[&key]
            }
            _ => None,
        }
    }

    fn in_record(&mut self, record: &Record) -> Option<Niche> {
        let name = record.name().unwrap_or_default();
        let first = |size, count| Some(Niche { offset: 0, size, count });
        // Debug info leaves out the valid ranges of the standard library's types.
        if let Some(own) = name.strip_prefix("core::num::niche_types::") {
            let size = record.size();
            return match own {
                "UsizeNoHighBit" => first(size, values(size) / 2),
                "Nanoseconds" => first(size, values(4) - 1_000_000_000),
                _ => first(size, 1),
            };
        }
        let is_never_null = ["core::ptr::non_null::NonNull<", "alloc::boxed::Box<", "&"]
            .map(|start| name.starts_with(start));
        if is_never_null.contains(&true) {
            return first(record.target().pointer_size(), 1);
        }
        if name.starts_with("core::cell::UnsafeCell<") || record.kind() == RecordKind::Union {
            return None;
        }
        if record.kind() == RecordKind::Enum
            && record.members().iter().any(|each| each.role() == Role::Tag)
        {
            return self.in_enum(record);
        }
        let mut largest: Option<Niche> = None;
        for member in record.members() {
            let (Some(niche), Some(at)) = (self.largest(member.ty()), member.offset()) else {
                continue;
            };
            if largest.is_none_or(|largest| niche.count > largest.count) {
                largest = Some(Niche { offset: at.bytes() + niche.offset, ..niche });
            }
        }
        largest
    }

    /// What is left of the tag's values.
    fn in_enum(&mut self, record: &Record) -> Option<Niche> {
        let tag = record.members().iter().find(|member| member.role() == Role::Tag)?;
        let variants = || record.members().iter().filter(|member| member.role() == Role::Variant);
        let (offset, size) = (tag.offset()?.bytes(), tag.ty().size()?);
        let used = variants().count() as u128;
        let count = match variants().find(|variant| variant.discriminant().is_none()) {
            Some(holder) => self.largest(holder.ty())?.count.saturating_sub(used - 1),
            None => values(size).saturating_sub(used),
        };
        (count > 0).then_some(Niche { offset, size, count })
    }
}

/// Whether it is made only of numbers and raw pointers, so that every value of its bytes is valid.
pub(super) fn surely_has_none(ty: &Type) -> bool {
    /// Named types can nest exponentially.
    const MAX_VISITS: usize = 2000;
    let mut pending = vec![ty];
    for _ in 0..MAX_VISITS {
        let Some(ty) = pending.pop() else { return true };
        match ty.form() {
            Form::Typedef { name, .. } if name.starts_with('*') => {}
            Form::Typedef { of, .. } | Form::Array { of, .. } => pending.push(of),
            Form::Named(name) if is_number(name) => {}
            Form::Record(record) if is_plain_struct(record) => {
                pending.extend(record.members().iter().map(Member::ty));
            }
            _ => return false,
        }
    }
    false
}

fn is_number(name: &str) -> bool {
    let width = name.strip_prefix(['u', 'i', 'f']).unwrap_or_default();
    ["8", "16", "32", "64", "128", "size"].contains(&width)
}

/// Only the standard library can narrow the valid range of a number or a pointer.
fn is_plain_struct(record: &Record) -> bool {
    let name = record.name().unwrap_or_default();
    let is_standard = ["core::", "alloc::", "std::", "&"].iter().any(|it| name.starts_with(it));
    record.kind() == RecordKind::Struct && !is_standard
}

/// How many values this many bytes can hold.
fn values(bytes: u64) -> u128 {
    1 << (8 * bytes.min(15))
}
