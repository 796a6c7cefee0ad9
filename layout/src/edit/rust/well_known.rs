//! Rust types that a program need not already use for a plan to know their layout.

use super::enums::EnumRules;
use crate::model::{Form, Language, Member, Record, RecordKind, Role, Target, Type};
use crate::names::last_segment;
use crate::names::split_arguments;

/// Pointers to these have a length or a vtable as well.
const UNSIZED: [&str; 4] = ["str", "Path", "OsStr", "CStr"];

/// The outermost layer of a type as it is written.
pub(in crate::edit) enum Spelling<'a> {
    Array {
        element: &'a str,
        count: u64,
    },
    Option(&'a str),
    Tuple(Vec<&'a str>),
    /// A type whose layout does not depend on any other.
    Fixed(Type),
    Other,
}

impl<'a> Spelling<'a> {
    pub(in crate::edit) fn of(text: &'a str, target: Target) -> Self {
        if let Some((element, count)) = between(text, "[", "]").and_then(|it| it.rsplit_once(';'))
            && let Ok(count) = count.trim().replace('_', "").parse()
        {
            return Self::Array { element: element.trim(), count };
        }
        if let Some(inside) = between(text, "(", ")") {
            return Self::Tuple(split_arguments(inside));
        }
        if let Some(rest) = text.strip_prefix(['&', '*']) {
            let is_prefix = |word: &&str| word.starts_with('\'') || ["mut", "const"].contains(word);
            let pointee =
                rest.split_whitespace().skip_while(is_prefix).collect::<Vec<_>>().join(" ");
            return Self::Fixed(pointer(text, &pointee, target));
        }
        if text.starts_with("fn(") {
            return Self::Fixed(pointer(text, "", target));
        }
        let (path, argument) = match text.strip_suffix('>').and_then(|rest| rest.split_once('<')) {
            Some((path, argument)) => (path, argument.trim()),
            None => (text, ""),
        };
        let word = target.pointer_size();
        match (last_segment(path).trim(), argument) {
            ("String", "") | ("Vec", _) => {
                let capacity = ranged("UsizeNoHighBit", word, target);
                let rest = Type::scalar("usize", word, target.scalar_align(word)).array(Some(2));
                Self::structure(text, vec![capacity, rest], target).map_or(Self::Other, Self::Fixed)
            }
            (name, "") => {
                match name.strip_prefix("NonZero").and_then(|it| integer_size(it, target)) {
                    Some(size) => Self::Fixed(named(text, ranged("NonZero", size, target))),
                    None => Self::Other,
                }
            }
            ("NonZero", _) => match integer_size(argument, target) {
                Some(size) => Self::Fixed(named(text, ranged("NonZero", size, target))),
                None => Self::Other,
            },
            ("Box" | "Rc" | "Arc" | "NonNull", _) if split_arguments(argument).len() == 1 => {
                Self::Fixed(pointer(text, argument, target))
            }
            ("Option", _) => Self::Option(argument),
            _ => Self::Other,
        }
    }

    /// `None` if it would be too large.
    pub(in crate::edit) fn option(name: &str, of: Type, target: Target) -> Option<Type> {
        let variant = |name, fields| {
            Some(Member::new(name, Self::structure(name, fields, target)?).with_role(Role::Variant))
        };
        let variants = [variant("None", Vec::new())?, variant("Some", vec![of])?];
        EnumRules::plain(name, target).lay_out(&variants).ok().map(Type::from)
    }

    /// Fields in the order that leaves no holes. `None` if it would be too large.
    pub(in crate::edit) fn structure(
        name: &str,
        mut fields: Vec<Type>,
        target: Target,
    ) -> Option<Type> {
        fields.sort_by_key(|field| std::cmp::Reverse(field.align()));
        let members = (0..).zip(fields).map(|(number, ty)| Member::new(format!("__{number}"), ty));
        let builder = Record::builder(RecordKind::Struct, target).language(Language::Rust);
        builder.name(name).members(members).place().ok().map(Type::from)
    }
}

/// A box of a sized type with this name.
pub(crate) fn boxed(pointee: &str, target: Target) -> Type {
    pointer(&format!("Box<{pointee}>"), "", target)
}

/// As the reader describes pointers: a name, which tells whether it may be null, for an address.
fn pointer(name: &str, pointee: &str, target: Target) -> Type {
    let address =
        crate::edit::types::pointer_to(Type::new(Form::Named("()".into()), None, None), target);
    let thin = named(name, address);
    let is_slice = between(pointee, "[", "]").is_some_and(|inside| {
        // Any length of an array comes after the last bracket of its element.
        !inside.rsplit([']', '>', ')']).next().unwrap_or_default().contains(';')
    });
    let is_object = pointee.trim_start_matches('(').starts_with("dyn ");
    if !is_slice && !is_object && !UNSIZED.contains(&last_segment(pointee).trim()) {
        return thin;
    }
    let word = target.pointer_size();
    let length = Type::scalar("usize", word, target.scalar_align(word));
    Spelling::structure(name, vec![thin, length], target).expect("two words make a struct")
}

/// An integer with invalid values, under the name that the standard library gives it.
fn ranged(name: &str, size: u64, target: Target) -> Type {
    let integer = Type::scalar(format!("u{}", size * 8), size, target.scalar_align(size));
    Spelling::structure(&format!("core::num::niche_types::{name}"), vec![integer], target)
        .expect("one integer makes a struct")
}

fn named(name: &str, of: Type) -> Type {
    let (size, align) = (of.size(), of.align());
    Type::new(Form::Typedef { name: name.to_owned(), of }, size, align)
}

/// Of `u32` or `I16`.
fn integer_size(name: &str, target: Target) -> Option<u64> {
    match name.strip_prefix(['u', 'i', 'U', 'I'])? {
        "size" => Some(target.pointer_size()),
        bits @ ("8" | "16" | "32" | "64" | "128") => bits.parse::<u64>().ok().map(|bits| bits / 8),
        _ => None,
    }
}

fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    text.strip_prefix(open)?.strip_suffix(close)
}
