//! Where a size, an offset or an address goes, through variables and parameters.
//!
//! Branches are ignored: a variable that is given a value may have it for the rest of its scope.

use std::ops::Range;

use super::syntax::{ASSIGNMENTS, before, enclosing, is_name, widened};
use crate::declaration::lists::comma_separated;
use crate::declaration::tokens::{Token, skip, text_at};

/// Bounds the search in code that passes a value on and on.
const MAX_PLACES: usize = 256;

/// The token at `index`, and each mention of a variable or a table that is computed from it.
/// `enters_calls` adds the parameters of the functions that these tokens define.
pub(crate) fn reached(tokens: &[Token<'_>], index: usize, enters_calls: bool) -> Vec<usize> {
    let (mut places, mut next) = (vec![index], 0);
    while let Some(&at) = places.get(next).filter(|_| next < MAX_PLACES) {
        next += 1;
        let mentions = match taker(tokens, at) {
            Some(Taker::Variable(name)) => later_mentions(tokens, name),
            Some(Taker::Call { open, argument }) if enters_calls => {
                parameter_mentions(tokens, open, argument).unwrap_or_default()
            }
            _ => continue,
        };
        let new: Vec<usize> = mentions.into_iter().filter(|at| !places.contains(at)).collect();
        places.extend(new);
    }
    places
}

/// The operand, and each mention of a variable that is given just that, all with their casts.
pub(crate) fn copies(tokens: &[Token<'_>], start: usize, end: usize) -> Vec<(usize, usize)> {
    let (mut places, mut next) = (vec![(start, end)], 0);
    while let Some(&(start, end)) = places.get(next).filter(|_| next < MAX_PLACES) {
        next += 1;
        let is_stored = before(tokens, start) == "=" && matches!(text_at(tokens, end), "," | ";");
        if is_stored && let Some(name) = assigned(tokens, start - 1) {
            let is_set = |&at: &usize| text_at(tokens, at + 1) == "=";
            let mentions = later_mentions(tokens, name).into_iter().filter(|at| !is_set(at));
            let mentions = mentions.map(|at| widened(tokens, at, at + 1));
            let new: Vec<_> = mentions.filter(|place| !places.contains(place)).collect();
            places.extend(new);
        }
    }
    places
}

/// An expression or, if it is a lone variable, what that was last set to.
pub(crate) fn value<'t, 'a>(tokens: &'t [Token<'a>], range: Range<usize>) -> &'t [Token<'a>] {
    let last_set = || {
        (range.len() == 1 && tokens[range.start].is_word()).then_some(())?;
        let changes = |at: usize| {
            is_mention(tokens, at, tokens[range.start].text)
                && (ASSIGNMENTS.contains(&text_at(tokens, at + 1))
                    || (matches!(text_at(tokens, at + 1), "," | ")" | ";")
                        && is_name(tokens, at.wrapping_sub(1))))
        };
        let name = (0..range.start).rfind(|&at| changes(at))?;
        let rest = tokens[name + 2..].split(|token| token.text == ";").next()?;
        (tokens[name + 1].text == "=").then(|| comma_separated(rest)[0])
    };
    last_set().unwrap_or(&tokens[range])
}

enum Taker {
    Variable(usize),
    Call { open: usize, argument: usize },
}

/// What gets the value of the expression around `at`. A call's result is another value.
fn taker(tokens: &[Token<'_>], mut at: usize) -> Option<Taker> {
    let mut commas = 0;
    loop {
        at = at.checked_sub(1)?;
        match tokens[at].text {
            "}" if commas == 0 => return None,
            ")" | "]" | "}" => at = enclosing(tokens, at)?,
            "," => commas += 1,
            "(" if is_name(tokens, at.wrapping_sub(1)) => {
                return Some(Taker::Call { open: at, argument: commas });
            }
            "(" => commas = 0,
            // The commas of a list leave the value in the same table.
            "{" if matches!(before(tokens, at), "=" | "," | "{") => {
                while matches!(before(tokens, at), "," | "{") {
                    at = enclosing(tokens, at)?;
                }
                commas = 0;
            }
            ";" | "{" | "[" => return None,
            text if commas == 0 && ASSIGNMENTS.contains(&text) => {
                let is_designator = before(tokens, at.wrapping_sub(1)) == "."
                    && matches!(before(tokens, at.wrapping_sub(2)), "{" | ",");
                if !is_designator {
                    return assigned(tokens, at).map(Taker::Variable);
                }
            }
            _ => {}
        }
    }
}

/// The variable or the array that the assignment at `operator` sets.
fn assigned(tokens: &[Token<'_>], mut operator: usize) -> Option<usize> {
    while before(tokens, operator) == "]" {
        operator = enclosing(tokens, operator - 1)?;
    }
    let name = operator.checked_sub(1).filter(|&name| is_name(tokens, name))?;
    is_mention(tokens, name, tokens[name].text).then_some(name)
}

fn is_mention(tokens: &[Token<'_>], at: usize, name: &str) -> bool {
    tokens[at].text == name && !matches!(before(tokens, at), "." | "->")
}

/// Up to the end of the function, or of the tokens if the variable is in none.
fn later_mentions(tokens: &[Token<'_>], name: usize) -> Vec<usize> {
    let outwards = |&at: &usize| enclosing(tokens, at);
    let is_body = |&open: &usize| {
        tokens[open].text == "{" && matches!(before(tokens, open), ")" | "const" | "noexcept")
    };
    let body = std::iter::successors(outwards(&name), outwards).filter(is_body).last();
    let end = body.map_or(tokens.len(), |open| skip(tokens, open));
    (name + 1..end).filter(|&at| is_mention(tokens, at, tokens[name].text)).collect()
}

fn parameter_mentions(tokens: &[Token<'_>], open: usize, argument: usize) -> Option<Vec<usize>> {
    let function = before(tokens, open);
    (!matches!(function, "if" | "while" | "for" | "switch")).then_some(())?;
    let is_definition = |&at: &usize| {
        tokens[at].text == "("
            && before(tokens, at) == function
            && text_at(tokens, skip(tokens, at)) == "{"
    };
    let head = (0..tokens.len()).find(is_definition)?;
    let body = skip(tokens, head);
    let parameters = comma_separated(tokens.get(head + 1..body - 1)?);
    let name = parameters.get(argument)?.last().filter(|name| name.is_word())?.text;
    Some((body..skip(tokens, body)).filter(|&at| is_mention(tokens, at, name)).collect())
}
