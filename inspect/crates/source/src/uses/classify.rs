//! What an expression does with a member, told from the tokens around it.
//!
//! These are mostly preprocessed, so a test that a macro hides is in plain view. Code that the
//! build leaves out is not, and there the usual names of macros have to do.

use super::UseKind;
use crate::declaration::lists::comma_separated;
use crate::declaration::tokens::{Token, skip, skip_with_angles, text_at};
use crate::unit::syntax::{
    ASSIGNMENTS, MemoryCall, before, chain_start, enclosing, is_cast, is_name, is_unary, is_zero,
    memory_call, named_cast, opening, widened,
};

const COMPARISONS: [&str; 6] = ["==", "!=", "<", ">", "<=", ">="];
/// What can stand on either side of a whole comparison.
const BEFORE_OPERAND: [&str; 12] =
    ["(", "&&", "||", "=", ",", "return", "?", ":", ";", "{", "}", "["];
const AFTER_OPERAND: [&str; 9] = [")", "&&", "||", ",", "?", ":", ";", "}", "]"];
const CONDITIONS: [&str; 11] = [
    "bool",
    "if",
    "while",
    "Assert",
    "assert",
    "likely",
    "unlikely",
    "BUG_ON",
    "WARN_ON",
    "WARN_ON_ONCE",
    "__builtin_expect",
];
/// `dimensions` is how many times the member at `index` can be subscripted within itself.
pub(super) fn kind(tokens: &[Token<'_>], index: usize, mut dimensions: usize) -> UseKind {
    if offsetof_around(tokens, index).is_some()
        || (before(tokens, index) == "::" && before(tokens, chain_start(tokens, index)) == "&")
    {
        return UseKind::Address;
    }
    if is_initialised(tokens, index) {
        return UseKind::Write;
    }
    let (mut start, mut end) = (chain_start(tokens, index), index + 1);
    loop {
        let (left, right) = (before(tokens, start), text_at(tokens, end));
        let is_call = left == "("
            && (is_name(tokens, start.wrapping_sub(2)) || before(tokens, start - 1) == "]");
        match (left, right) {
            // A method may do anything, and so counts as no more than a read.
            (_, ".") if text_at(tokens, end + 2) != "(" => {
                (end, dimensions) = (end + 2, usize::from(text_at(tokens, end + 2) == "["))
            }
            (_, "[") if dimensions > 0 => (end, dimensions) = (skip(tokens, end), dimensions - 1),
            (_, "." | "->" | "[" | "(") => return UseKind::Read,
            ("(", ")") if is_asm_output(before(tokens, start - 1)) => return UseKind::Write,
            ("(", ")") if !is_call => {
                (start, end) = (named_cast(tokens, start - 1).unwrap_or(start - 1), end + 1);
                if text_at(tokens, start + 2) == "bool" && text_at(tokens, start + 3) == ">" {
                    return UseKind::Test;
                }
            }
            (_, "++" | "--") | ("++" | "--", _) => return UseKind::Write,
            ("*", _) if dimensions > 0 && is_unary(tokens, start - 1) => {
                (start, dimensions) = (start - 1, dimensions - 1)
            }
            ("&", _) if is_unary(tokens, start - 1) => return of_address(tokens, start - 1, end),
            _ if ASSIGNMENTS.contains(&right) => {
                return if left == "*" { UseKind::Read } else { UseKind::Write };
            }
            ("sizeof", _) => return UseKind::Read,
            _ if dimensions > 0 => return of_address(tokens, start, end),
            _ if is_bound(tokens, start, end) => return UseKind::Address,
            (")", _) if matches!(before(tokens, start - 1), "bool" | "_Bool") => {
                return UseKind::Test;
            }
            (")", _) if is_cast(tokens, start - 1) => start = opening(tokens, start - 1),
            // An assignment has the value that it assigns, as in `if (T *q = p->member)`.
            ("=", ")") => match enclosing(tokens, start) {
                Some(open) if open + 1 < start => start = open + 1,
                _ => return UseKind::Read,
            },
            _ if is_test(tokens, start, end) => return UseKind::Test,
            _ => return UseKind::Read,
        }
    }
}

/// Whether C++ lets other code write the member at `index`: through a parameter that is a reference,
/// by `>>` from a stream, or as an arm of a conditional that is assigned to.
pub(super) fn is_lent(tokens: &[Token<'_>], index: usize) -> bool {
    let (start, end) = (chain_start(tokens, index), index + 1);
    let (left, right) = (before(tokens, start), text_at(tokens, end));
    if left == ">" && before(tokens, start - 1) == ">" && matches!(right, ";" | ")" | ">") {
        // The result of a shift would go somewhere.
        let is_chain = |at: &usize| {
            is_name(tokens, *at) || matches!(tokens[*at].text, ">" | "::" | "." | "->")
        };
        let head = (0..start).rfind(|at| !is_chain(at)).unwrap_or(0);
        return matches!(tokens[head].text, ";" | "{" | "}")
            || (tokens[head].text == "(" && matches!(before(tokens, head), "if" | "while"))
            || (tokens[head].text == ")" && !is_cast(tokens, head));
    }
    let is_whole = matches!(left, "(" | "," | "?" | ":") && matches!(right, ")" | "," | ":");
    let Some(open) = is_whole.then(|| enclosing(tokens, start)).flatten() else { return false };
    if matches!(left, "?" | ":") {
        return ASSIGNMENTS.contains(&text_at(tokens, skip(tokens, open)))
            && before(tokens, open) != "*";
    }
    let (function, argument) =
        (before(tokens, open), comma_separated(&tokens[open + 1..start]).len() - 1);
    let takes_reference = |name: usize| {
        let is_declared =
            is_name(tokens, name - 1) || matches!(before(tokens, name), ">" | "&" | "*");
        let list = tokens.get(name + 2..skip(tokens, name + 1) - 1).unwrap_or_default();
        let parameters = comma_separated(list);
        let pack = parameters.last().filter(|it| it.iter().any(|token| token.text == "."));
        let parameter = parameters.get(argument).or(pack).copied().unwrap_or_default();
        let has = |text: &str| parameter.iter().skip(1).any(|token| token.text == text);
        is_declared && has("&") && !has("const") && text_at(parameter, 0) != "const"
    };
    is_name(tokens, open.wrapping_sub(1))
        && !matches!(function, "if" | "while" | "switch")
        && (1..tokens.len()).any(|at| {
            tokens[at].text == function && text_at(tokens, at + 1) == "(" && takes_reference(at)
        })
}

/// An address that a call such as `memset` writes through is a `Clear` or a `Copy`.
fn of_address(tokens: &[Token<'_>], start: usize, end: usize) -> UseKind {
    let (start, _) = widened(tokens, start, end);
    let Some((call, open)) = memory_call(tokens, start) else { return UseKind::Address };
    let (name, is_first) = (before(tokens, open), start == open + 1);
    let is_second = || comma_separated(&tokens[open + 1..start]).len() == 2;
    match call {
        MemoryCall::Clear if is_first => UseKind::Clear,
        MemoryCall::Copy if is_first != (name == "bcopy") => UseKind::Copy,
        MemoryCall::Transfer if name.contains("re") && (is_first || is_second()) => UseKind::Copy,
        _ => UseKind::Address,
    }
}

/// Whether the operand is all the value of a reference whose type is written out. `auto` follows
/// the member's type, but another would bind a copy once the two differ.
fn is_bound(tokens: &[Token<'_>], start: usize, end: usize) -> bool {
    let back = |count: usize| text_at(tokens, start.wrapping_sub(count));
    let is_all =
        matches!((back(1), text_at(tokens, end)), ("=", ";" | ",") | ("{", "}") | ("(", ")"));
    let is_type = tokens.get(start.wrapping_sub(4)).is_some_and(Token::is_word) || back(4) == ">";
    // With a parenthesis, `flags & mask(p->member)` looks the same.
    let is_declared = back(1) != "(" || back(4) == "const" || back(5) == "const";
    is_all
        && matches!(back(3), "&" | "&&")
        && is_name(tokens, start - 2)
        && is_type
        && is_declared
        && back(4) != "auto"
        && back(5) != "auto"
}

/// Whether this is a constraint such as `"=r"` or `"+m"`.
fn is_asm_output(text: &str) -> bool {
    text.starts_with("\"=") || text.starts_with("\"+")
}

fn is_test(tokens: &[Token<'_>], start: usize, end: usize) -> bool {
    let (left, right) = (before(tokens, start), text_at(tokens, end));
    let (opens, closes) = (BEFORE_OPERAND.contains(&left), AFTER_OPERAND.contains(&right));
    let called = if left == "(" { before(tokens, start - 1) } else { "" };
    let is_loop_condition = || {
        (left, right) == (";", ";")
            && enclosing(tokens, start).is_some_and(|open| before(tokens, open) == "for")
    };
    if matches!(left, "!" | "not" | "and" | "or")
        || (opens && matches!(right, "and" | "or"))
        || (opens && matches!(right, "&&" | "||" | "?"))
        || (closes && matches!(left, "&&" | "||"))
    {
        true
    } else if opens && COMPARISONS.contains(&right) {
        let mut after = end + 1;
        while after < tokens.len() && !AFTER_OPERAND.contains(&tokens[after].text) {
            after = skip(tokens, after);
        }
        is_zero(&tokens[end + 1..after])
    } else if closes && COMPARISONS.contains(&left) {
        let mut first = start - 1;
        while first > 0 && !BEFORE_OPERAND.contains(&before(tokens, first)) {
            first =
                if before(tokens, first) == ")" { opening(tokens, first - 1) } else { first - 1 };
        }
        is_zero(&tokens[first..start - 1])
    } else {
        (closes && (CONDITIONS.contains(&called) || called.ends_with("IsValid")))
            || is_loop_condition()
    }
}

/// The parenthesis of the `offsetof` whose designator has the name at `index`.
pub(super) fn offsetof_around(tokens: &[Token<'_>], index: usize) -> Option<usize> {
    let start = chain_start(tokens, index);
    let open = enclosing(tokens, start).filter(|_| before(tokens, start) == ",")?;
    matches!(before(tokens, open), "__builtin_offsetof" | "offsetof" | "container_of")
        .then_some(open)
}

/// The class, if this is `name(value)` or `name{value}` in the list after a constructor's parameters.
fn constructor_of<'a>(tokens: &[Token<'a>], mut index: usize) -> Option<&'a str> {
    matches!(text_at(tokens, index + 1), "(" | "{").then_some(())?;
    while before(tokens, index) == "," && matches!(before(tokens, index - 1), ")" | "}") {
        index = chain_start(tokens, opening(tokens, index - 2).checked_sub(1)?);
    }
    let colon = index.checked_sub(1).filter(|&colon| tokens[colon].text == ":")?;
    let close = colon.checked_sub(1 + usize::from(before(tokens, colon) == "noexcept"))?;
    let name = opening(tokens, close).checked_sub(1).filter(|_| tokens[close].text == ")")?;
    (is_name(tokens, name) && before(tokens, name) != "?").then_some(tokens[name].text)
}

/// Whether the name at `index` is a designator, in either form, or a constructor's initialiser.
pub(super) fn is_initialised(tokens: &[Token<'_>], index: usize) -> bool {
    let is_old_form =
        text_at(tokens, index + 1) == ":" && matches!(before(tokens, index), "{" | ",");
    let start = chain_start(tokens, index);
    let is_path = start < index && matches!(tokens[start].text, "." | "[");
    is_old_form
        || (is_path && matches!(before(tokens, start), "{" | ","))
        || constructor_of(tokens, index).is_some()
}

/// Whether the member at `index` is only asked about: in a requires-expression, or in a template's
/// `decltype` or default argument. Without it these compile all the same and mean something else, so
/// no compiler tells.
pub(super) fn is_detected(tokens: &[Token<'_>], index: usize) -> bool {
    let outwards = |&open: &usize| enclosing(tokens, open);
    let is_asked = |open: usize| match (before(tokens, open), tokens[open].text) {
        (")", "{") => before(tokens, opening(tokens, open - 1)) == "requires",
        ("decltype", _) => {
            let mut statement = tokens[..open].iter().rev().take_while(|token| token.text != ";");
            statement.any(|token| token.text == "template")
        }
        (word, _) => word == "requires",
    };
    matches!(before(tokens, index), "." | "->" | "::")
        && (std::iter::successors(outwards(&index), outwards).take(4).any(is_asked)
            || is_of_parameter(tokens, index))
}

/// Whether it is in a template's list of parameters, and selected from one of those.
fn is_of_parameter(tokens: &[Token<'_>], index: usize) -> bool {
    let start = chain_start(tokens, index);
    let statement = (0..start).rev().take_while(|&at| tokens[at].text != ";");
    statement.filter(|&at| before(tokens, at) == "template").any(|open| {
        skip_with_angles(tokens, open) > index
            && (open..start)
                .any(|at| tokens[at].text == tokens[start].text && text_at(tokens, at + 1) != "::")
    })
}
