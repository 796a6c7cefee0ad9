//! The types whose size follows from the target alone.

use crate::model::{Language, Target, Type};

/// Offered when a name is misspelt.
pub(super) const COMMON: [&str; 10] =
    ["bool", "char", "short", "int", "long", "float", "double", "uint8_t", "uint16_t", "uint32_t"];

pub(super) fn is_floating(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["float", "double", "complex", "_decimal"].iter().any(|word| name.contains(word))
        || ["f16", "f32", "f64", "f128"].contains(&name.as_str())
}

/// `name` is canonical. A typedef such as `uint32_t` becomes the type that it stands for, because
/// the original header may not declare it.
pub(super) fn named(name: &str, target: Target, language: Language) -> Option<Type> {
    let scalar = |name: &str, size| Some(Type::scalar(name, size, target.scalar_align(size)));
    let pointer = target.pointer_size();
    let long = if target.has_microsoft_bitfields { 4 } else { pointer.max(4) };
    if !language.has_c_declarations() {
        return match name {
            "bool" => scalar(name, 1),
            "char" | "f32" => scalar(name, 4),
            "f64" => scalar(name, 8),
            "usize" | "isize" => scalar(name, pointer),
            _ => scalar(name, fixed_width(name)?.0),
        };
    }
    match name.strip_prefix("unsigned ").unwrap_or(name) {
        "bool" | "_Bool" => {
            scalar(if language.has_underscored_keywords() { "_Bool" } else { "bool" }, 1)
        }
        "char" | "signed char" => scalar(name, 1),
        "short" => scalar(name, 2),
        "int" if target.has_short_int() => scalar(name, 2),
        // Its size there depends on the compiler and its flags.
        "double" | "_Complex double" if target.has_short_int() => None,
        "int" | "float" => scalar(name, 4),
        "long" => scalar(name, long),
        "long long" | "double" => scalar(name, 8),
        "__int128" if pointer == 8 => scalar(name, 16),
        "_Complex float" => Some(Type::scalar(name, 8, target.scalar_align(4))),
        "_Complex double" => Some(Type::scalar(name, 16, target.scalar_align(8))),
        "size_t" | "uintptr_t" => scalar(&target.integer_name(pointer, false)?, pointer),
        "ssize_t" | "ptrdiff_t" | "intptr_t" => {
            scalar(&target.integer_name(pointer, true)?, pointer)
        }
        _ => {
            let (size, is_signed) = fixed_width(name)?;
            scalar(&target.integer_name(size, is_signed)?, size)
        }
    }
}

/// The size and signedness of `uint16_t`, `int16`, `u16`, `__s16` and their like.
fn fixed_width(name: &str) -> Option<(u64, bool)> {
    let name = name.trim_start_matches("__").trim_end_matches("_t");
    let (prefix, bits) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let size = [8, 16, 32, 64, 128].into_iter().find(|width: &u64| width.to_string() == bits)? / 8;
    match prefix {
        "uint" | "u" => Some((size, false)),
        "int" | "s" | "i" => Some((size, true)),
        _ => None,
    }
}
