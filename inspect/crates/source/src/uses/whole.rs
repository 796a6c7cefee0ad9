//! Copies and clears of a whole object, which use every member and name none.

use std::path::Path;
use std::sync::Arc;

use super::UseKind;
use super::unit::Unit;
use crate::declaration::tokens::{Token, TokenKind, text_at};
use crate::unit::syntax::{MemoryCall, is_zero, memory_call};
use crate::unit::typed::Typed;

/// The lines of the project's own files that have one, for the type with these names.
pub(super) fn uses(unit: &Unit<'_>, type_names: &[&str]) -> Vec<(Arc<Path>, u32, UseKind)> {
    let index_at = |position: usize| unit.tokens.partition_point(|token| token.start < position);
    let ranges = unit.source.own_ranges();
    let own: Vec<_> =
        ranges.iter().map(|it| &unit.tokens[index_at(it.start)..index_at(it.end)]).collect();
    let (tokens, unit) = (&own.concat()[..], &unit.source);
    let typed = Typed::new(tokens, type_names, &[]);
    let kind = |index: usize| match tokens[index].text {
        "=" if typed.is_whole(index) => assignment(&typed, index),
        "sizeof" if typed.is_size(index) => {
            // A macro may put the size in a variable first. All that it expands to is on one line.
            let line = unit.place(tokens[index].start);
            let after = tokens[index..].iter().take_while(|token| unit.place(token.start) == line);
            let is_kept = (1..3).any(|back| text_at(tokens, index.wrapping_sub(back)) == "=");
            let later =
                || after.filter(|_| is_kept).find_map(|token| MemoryCall::named(token.text));
            match memory_call(tokens, index).map(|(call, _)| call).or_else(later)? {
                MemoryCall::Clear => Some(UseKind::Clear),
                MemoryCall::Copy | MemoryCall::Transfer => Some(UseKind::Copy),
                MemoryCall::Compare => None,
            }
        }
        _ => None,
    };
    let placed = |index: usize| {
        let kind = kind(index)?;
        let (file, line) = unit.place(tokens[index].start);
        Some((file.clone(), line, kind))
    };
    (0..tokens.len()).filter_map(placed).collect()
}

/// What the `=` at `index` does to the object before it. A new object's own list is no use of an old one.
fn assignment(typed: &Typed<'_, '_>, index: usize) -> Option<UseKind> {
    let tokens = typed.tokens;
    let length = tokens[index + 1..].iter().position(|token| token.text == ";")?;
    let is_empty = |(at, token): (usize, &Token<'_>)| {
        token.kind == TokenKind::Punctuation
            || token.text == "struct"
            || typed.is_type(index + 1 + at)
            || is_zero(std::slice::from_ref(token))
    };
    if typed.is_declarator(index - 1) && text_at(tokens, index + 1) == "{" {
        None
    } else if tokens[index + 1..][..length].iter().enumerate().all(is_empty) {
        Some(UseKind::Clear)
    } else {
        Some(UseKind::Copy)
    }
}
