//! Names and spellings, less what differs between two builds of the same source.

use std::borrow::Cow;

use crate::model::{Form, Type};
use crate::names::{ARITHMETIC_WORDS, scalar_identity};

/// Without the numbers in rustc's `{impl#1}` and `{closure_env#0}`, or the place in clang's
/// `(lambda at a.cpp:9:50)`, which shift whenever something is added before them.
pub(crate) fn stable_name(name: &str) -> Cow<'_, str> {
    if !name.contains(['#', '(']) {
        return name.into();
    }
    let (mut stable, mut rest) = (String::new(), name);
    while let Some(at) = rest.find(['#', '(']) {
        stable.push_str(&rest[..=at]);
        let (is_number, after) = (rest[at..].starts_with('#'), &rest[at + 1..]);
        rest = if is_number {
            let after_number = after.trim_start_matches(|c: char| c.is_ascii_digit());
            if after_number.starts_with('}') { after_number } else { after }
        } else {
            let is_placed = ["lambda at ", "unnamed "].iter().any(|it| after.starts_with(it));
            after.find(')').filter(|_| is_placed).map_or(after, |close| &after[close..])
        };
    }
    (stable + rest).into()
}

/// Whether the source would name them the same.
pub(crate) fn is_spelled_alike(a: &Type, b: &Type) -> bool {
    is_plainly_identical(a, b) || stable_spelling(a) == stable_spelling(b)
}

/// Settles nearly every member of an unchanged type, without spelling it.
fn is_plainly_identical(a: &Type, b: &Type) -> bool {
    match (a.form(), b.form()) {
        (Form::Named(a), Form::Named(b))
        | (Form::Typedef { name: a, .. }, Form::Typedef { name: b, .. }) => a == b,
        (Form::Record(a), Form::Record(b)) => (a.kind(), a.name()) == (b.kind(), b.name()),
        (Form::Declared { kind, name, .. }, Form::Declared { kind: other, name: b, .. }) => {
            (kind, name) == (other, b)
        }
        (Form::Pointer { sigil, to: a }, Form::Pointer { sigil: other, to: b }) => {
            sigil == other && is_plainly_identical(a, b)
        }
        _ => false,
    }
}

/// Compilers differ over `long int` and `long`, so each run of such words is put into one form.
pub(super) fn stable_spelling(ty: &Type) -> String {
    let spelling = ty.to_string();
    let spelling = stable_name(&spelling);
    let mut stable = String::with_capacity(spelling.len());
    let mut rest: &str = &spelling;
    while let Some(start) = rest.find(is_word_character) {
        stable.push_str(&rest[..start]);
        rest = &rest[start..];
        let length = match arithmetic_length(rest) {
            0 => {
                stable.push_str(first_word(rest));
                first_word(rest).len()
            }
            length => {
                stable.push_str(&scalar_identity(&rest[..length]));
                length
            }
        };
        rest = &rest[length..];
    }
    stable + rest
}

/// How much of the start of `text` is words such as `unsigned long`.
fn arithmetic_length(text: &str) -> usize {
    let (mut length, mut rest) = (0, text);
    while ARITHMETIC_WORDS.contains(&first_word(rest)) {
        rest = &rest[first_word(rest).len()..];
        length = text.len() - rest.len();
        let Some(next) = rest.strip_prefix(' ') else { break };
        rest = next;
    }
    length
}

fn first_word(text: &str) -> &str {
    &text[..text.find(|c| !is_word_character(c)).unwrap_or(text.len())]
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_compiler_chooses_is_ignored() {
        let alike = |a, b| is_spelled_alike(&Type::scalar(a, 8, 8), &Type::scalar(b, 8, 8));
        assert!(alike("Pair<long unsigned int, _Bool> *", "Pair<unsigned long, bool> *"));
        assert!(alike("app::{impl#0}::f::{closure_env#12}", "app::{impl#3}::f::{closure_env#0}"));
        assert!(!alike("f(long, int)", "f(long)"));
        assert!(!alike("long_int", "long"));
        assert!(!alike("r#1a", "r#2a"));
    }
}
