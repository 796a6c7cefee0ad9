//! Copies and clears of a whole object, which use every member and name none.

use std::path::Path;
use std::sync::Arc;

use super::UseKind;
use super::unit::Unit;
use crate::declaration::tokens::{Token, TokenKind, text_at};
use crate::unit::flow;
use crate::unit::syntax::{MemoryCall, is_zero, measured_call, memory_call};
use crate::unit::typed::Typed;

/// The lines of the project's own files that have one, for the type with these names.
pub(super) fn uses(unit: &Unit<'_>, type_names: &[&str]) -> Vec<(Arc<Path>, u32, UseKind)> {
    let index_at = |position: usize| unit.tokens.partition_point(|token| token.start < position);
    let ranges = unit.source.own_ranges();
    let own: Vec<_> =
        ranges.iter().map(|it| &unit.tokens[index_at(it.start)..index_at(it.end)]).collect();
    let (tokens, unit) = (&own.concat()[..], &unit.source);
    let typed = Typed::with_holders(tokens, type_names, &[]);
    let of_call = |call: MemoryCall| match call {
        MemoryCall::Clear => Some(UseKind::Clear),
        MemoryCall::Copy | MemoryCall::Transfer => Some(UseKind::Copy),
        MemoryCall::Compare => None,
    };
    let mut found = Vec::new();
    for index in 0..tokens.len() {
        if tokens[index].text == "=" && typed.is_whole(index) {
            found.extend(assignment(&typed, index).map(|kind| (index, kind)));
        } else if typed.is_size(index) {
            let carried = flow::reached(tokens, index, false).into_iter().skip(1);
            let calls = carried.map(|at| (at, measured_call(tokens, at)));
            let calls = calls.chain([(index, memory_call(tokens, index))]);
            found.extend(calls.filter_map(|(at, call)| Some((at, of_call(call?.0)?))));
        }
    }
    let placed = |(index, kind): (usize, UseKind)| {
        let (file, line) = unit.place(tokens[index].start);
        (file.clone(), line, kind)
    };
    found.into_iter().map(placed).collect()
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
