//! Initialisers in code that the build leaves out, which only the type's name gives away.

use std::sync::Arc;

use slabfit_layout::Language;

use super::{Initialiser, Shape};
use crate::compiler::Dialect;
use crate::declaration::SourceFile;
use crate::declaration::lists::statements;
use crate::declaration::tokens::{Token, text_at};
use crate::unit::syntax::{before, enclosing};

/// Where the file `is_compiled`, only what is under an `#if` or in a macro counts.
pub(super) fn in_file(
    shape: &Shape<'_, '_>,
    file: &Arc<SourceFile>,
    type_names: &[&str],
    is_compiled: bool,
) -> Vec<Initialiser> {
    let statements = statements(&file.text);
    // An include guard is open throughout.
    let guards = statements.iter().map(|statement| statement.conditions).min().unwrap_or(0);
    let is_guarded = file.text.trim_end().lines().last().is_some_and(|it| it.starts_with("#endif"));
    let guards = guards.min(usize::from(is_guarded));
    let mut found = Vec::new();
    for statement in &statements {
        let may_be_left_out =
            !is_compiled || statement.conditions > guards || statement.defines.is_some();
        if !may_be_left_out || !statement.has(|word| type_names.contains(&word)) {
            continue;
        }
        for list in statement.lists() {
            let tokens = &statement.tokens;
            let open = tokens.partition_point(|token| token.start < list.braces.start);
            let is_cpp = Dialect::of(&file.path) == Some(Dialect::Cpp)
                || shape.record.language() == Language::Cpp;
            let each = Initialiser { file: file.clone(), list, is_compiled: false, is_cpp };
            let is_affected = match each.list.has_designators() {
                true => super::rewrite::is_affected(shape, &each),
                false => !super::rewrite::is_zero(file, &each.list),
            };
            if is_affected && is_of_type(tokens, open, type_names) {
                found.push(each);
            }
        }
    }
    found
}

/// Whether the brace at `open` is that of `T x = {`, `(T){`, `T{`, or an element of `T x[] = {`.
fn is_of_type(tokens: &[Token<'_>], mut open: usize, type_names: &[&str]) -> bool {
    let mut depth = 0;
    while matches!(before(tokens, open), "{" | ",") || before(tokens, open).starts_with('#') {
        match enclosing(tokens, open).filter(|&outer| tokens[outer].text == "{") {
            Some(outer) => (open, depth) = (outer, depth + 1),
            None => return false,
        }
    }
    let is_literal = before(tokens, open) == ")";
    let mut end = open - usize::from(is_literal || before(tokens, open) == "=");
    while before(tokens, end) == "]" {
        (end, depth) = (enclosing(tokens, end - 1).unwrap_or(0), depth - 1);
    }
    let is_type = |back: usize| type_names.contains(&text_at(tokens, end.wrapping_sub(back)));
    let is_definition = matches!(text_at(tokens, end.wrapping_sub(2)), "struct" | "class" | ":");
    let is_temporary = is_type(1) && (is_literal || !is_definition);
    depth == 0 && (is_temporary || (!is_literal && is_type(2) && tokens[end - 1].is_word()))
}
