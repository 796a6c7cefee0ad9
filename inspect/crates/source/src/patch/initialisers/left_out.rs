//! Initialisers in code that the build leaves out, which only the type's name gives away.

use std::cell::OnceCell;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use slabfit_layout::Language;

use super::{Initialiser, Shape};
use crate::compiler::Dialect;
use crate::declaration::lists::{List, Statement, Value, statements};
use crate::declaration::tokens::{Token, TokenKind, lex, text_at};
use crate::declaration::{Refusal, SourceError, SourceFile};
use crate::patch::suspects::{self, Words, is_by_value};
use crate::tree::{Tree, Unit};
use crate::unit::syntax::{before, enclosing, is_name};
use crate::unit::{Preprocessed, RealPaths, compiler};

/// Where the file `is_compiled`, only those under an `#if`, around one, or in a macro.
fn maybe_left_out(file: &SourceFile, is_compiled: bool) -> Vec<Statement<'_>> {
    let mut statements = statements(&file.text);
    // An include guard is open throughout.
    let guards = statements.iter().map(|statement| statement.conditions).min().unwrap_or(0);
    let is_guarded = file.text.trim_end().lines().last().is_some_and(|it| it.starts_with("#endif"));
    let guards = guards.min(usize::from(is_guarded));
    statements.retain(|statement| {
        !is_compiled
            || statement.conditions > guards
            || statement.defines.is_some()
            || statement.tokens.iter().any(|token| token.kind == TokenKind::Directive)
    });
    statements
}

pub(super) fn in_file(
    shape: &Shape<'_, '_>,
    file: &Arc<SourceFile>,
    type_names: &[&str],
    is_compiled: bool,
) -> Vec<Initialiser> {
    let mut found = Vec::new();
    for statement in &maybe_left_out(file, is_compiled) {
        if !statement.has(|word| type_names.contains(&word)) {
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

/// Refuses values by position that may reach the type through another name or a type that holds it,
/// where no compiler has seen them. Lists of the types in `rewritten` are among those `found`.
pub(super) fn check_holders(
    tree: &Tree<'_>,
    units: &[Unit<'_>],
    type_names: &[&str],
    rewritten: &[&str],
    found: &[Initialiser],
) -> Result<(), SourceError> {
    let (words, files) = suspects::holding(tree, type_names);
    let real_paths = RealPaths::default();
    for file in files {
        let includers: Vec<_> =
            units.iter().filter(|unit| unit.files().any(|path| path == file.path)).collect();
        if includers.is_empty() && tree.has_nearer_namesake(&file.path) {
            continue;
        }
        let texts: Vec<_> = includers.iter().map(|_| OnceCell::new()).collect();
        let is_compiled = |list: &List| {
            let place = file.place(list.braces.start);
            let is_file = |path: &Path| tree.origin(path, place.line()) == place;
            includers.iter().zip(&texts).any(|(unit, text)| {
                let text =
                    text.get_or_init(|| compiler::preprocess(&unit.command).unwrap_or_default());
                Preprocessed::new(text, &unit.command, &real_paths)
                    .has_line(file.line(list.braces.start), is_file)
            })
        };
        let is_known = |list: &List| {
            let mut own = found.iter().filter(|each| each.file.path == file.path);
            own.any(|it| {
                it.list.braces.start < list.braces.end && list.braces.start < it.list.braces.end
            })
        };
        let whole = OnceCell::new();
        for statement in &maybe_left_out(&file, !includers.is_empty()) {
            for list in statement.lists() {
                let is_placed = |value: &Value| value.designator.is_empty();
                let is_row = |value: &Value| {
                    let tokens = lex(&file.text[value.whole.clone()]).tokens;
                    tokens
                        .iter()
                        .find(|it| it.kind != TokenKind::Directive)
                        .is_none_or(|it| it.text == "{")
                };
                let has_value = list.values.iter().any(|it| is_placed(it) && !is_row(it));
                if !has_value || super::rewrite::is_zero(&file, &list) || is_known(&list) {
                    continue;
                }
                // A definition's own semicolons part it from the variable that follows it.
                let tokens = match statement.defines {
                    Some(_) if list.nesting.0 == 0 => continue,
                    Some(_) => &statement.tokens,
                    None => whole.get_or_init(|| lex(&file.text).tokens),
                };
                let open = tokens.partition_point(|token| token.start < list.braces.start);
                let mut around = std::iter::successors(Some(open), |&it| outer_list(tokens, it));
                if !around.clone().any(|open| is_of_type(tokens, open, rewritten))
                    && around.any(|open| is_declared_with(tokens, open, &words))
                    && !is_compiled(&list)
                {
                    let message = "this may give the type values by position, in code that was not \
                                   compiled. Give it designators, or the flags that compile it after --";
                    return Err(file.refuse(Refusal::Order, list.braces.start, message));
                }
            }
        }
    }
    Ok(())
}

/// The brace of the list that the one at `open` is a value of.
fn outer_list(tokens: &[Token<'_>], open: usize) -> Option<usize> {
    let start = (0..open).rfind(|&at| matches!(tokens[at].text, "{" | "," | ";" | "}"))?;
    let mut between = tokens[start + 1..open].iter().filter(|it| it.kind != TokenKind::Directive);
    let is_value = between.next().is_none_or(|first| matches!(first.text, "." | "["));
    enclosing(tokens, open).filter(|&outer| is_value && tokens[outer].text == "{")
}

/// Whether the brace at `open` starts the value of a variable or a literal of one of these types.
fn is_declared_with(tokens: &[Token<'_>], open: usize, words: &Words) -> bool {
    let has_word = |mut range: Range<usize>| range.any(|at| is_by_value(tokens, at, words));
    if before(tokens, open) == ")" {
        return enclosing(tokens, open - 1).is_some_and(|start| has_word(start..open));
    }
    let mut at = open;
    while let Some(previous) = at.checked_sub(1) {
        at = previous;
        match tokens[at].text {
            ";" | "{" | "(" | "enum" => break,
            ")" | "]" => at = enclosing(tokens, at).unwrap_or(0),
            "}" => {
                let start = enclosing(tokens, at).unwrap_or(0);
                if before(tokens, start) != "=" {
                    let is_defined = is_name(tokens, at + 1)
                        && matches!(text_at(tokens, at + 2), "=" | "[" | ",");
                    return is_defined && has_word(start..at);
                }
                at = start;
            }
            _ if is_by_value(tokens, at, words) => return true,
            _ => {}
        }
    }
    false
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
