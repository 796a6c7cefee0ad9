//! What an expression does with a member, told from the tokens around it.
//!
//! These are mostly preprocessed, so a test that a macro hides is in plain view. Code that the
//! build leaves out is not, and there the usual names of macros have to do.

use super::UseKind;
use crate::declaration::tokens::{Token, skip, text_at};

const ASSIGNMENTS: [&str; 11] = ["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="];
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
const NAMED_CASTS: [&str; 4] = ["static_cast", "reinterpret_cast", "const_cast", "dynamic_cast"];
/// Words that a parenthesis can follow without being a call's.
const NOT_CALLED: [&str; 10] =
    ["return", "else", "do", "case", "sizeof", "__extension__", "co_return", "not", "and", "or"];

/// The text of the token before `index`.
fn before<'a>(tokens: &[Token<'a>], index: usize) -> &'a str {
    text_at(tokens, index.wrapping_sub(1))
}

/// The index of the bracket that the one at `close` closes.
fn opening(tokens: &[Token<'_>], close: usize) -> usize {
    enclosing(tokens, close).unwrap_or(0)
}

/// The index of the innermost bracket that is open at `index`.
fn enclosing(tokens: &[Token<'_>], index: usize) -> Option<usize> {
    let mut depth = 0;
    (0..index).rfind(|&at| {
        match tokens[at].text {
            ")" | "]" | "}" => depth += 1,
            "(" | "[" | "{" => depth -= 1,
            _ => {}
        }
        depth < 0
    })
}

fn is_name(tokens: &[Token<'_>], index: usize) -> bool {
    tokens.get(index).is_some_and(|token| token.is_word() && !NOT_CALLED.contains(&token.text))
}

/// Where `a.b->c[1].member` starts, given the index of `member`.
fn chain_start(tokens: &[Token<'_>], mut start: usize) -> usize {
    while matches!(before(tokens, start), "." | "->" | "::") {
        start -= 1;
        let mut is_whole = false;
        while !is_whole && matches!(before(tokens, start), ")" | "]") {
            let is_group = before(tokens, start) == ")";
            start = opening(tokens, start - 1);
            // What is before a group is a cast or a statement's head, unless it is a function.
            is_whole =
                is_group && !is_name(tokens, start.wrapping_sub(1)) && before(tokens, start) != "]";
        }
        if !is_whole && is_name(tokens, start.wrapping_sub(1)) {
            start -= 1;
        }
    }
    start
}

/// `dimensions` is how many times the member at `index` can be subscripted within itself.
pub(super) fn kind(tokens: &[Token<'_>], index: usize, mut dimensions: usize) -> UseKind {
    if offsetof_around(tokens, index).is_some()
        || (before(tokens, index) == "::" && before(tokens, chain_start(tokens, index)) == "&")
    {
        return UseKind::Address;
    }
    if is_constructor_initializer(tokens, index) {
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
            ("&", _) if is_unary(tokens, start - 1) => return UseKind::Address,
            _ if ASSIGNMENTS.contains(&right) => {
                return if left == "*" { UseKind::Read } else { UseKind::Write };
            }
            ("sizeof", _) => return UseKind::Read,
            _ if dimensions > 0 => return UseKind::Address,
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

/// Whether this is a constraint such as `"=r"` or `"+m"`.
fn is_asm_output(text: &str) -> bool {
    text.starts_with("\"=") || text.starts_with("\"+")
}

/// The index of the keyword, if the parenthesis at `open` is that of a `static_cast<T>` or its like.
fn named_cast(tokens: &[Token<'_>], open: usize) -> Option<usize> {
    let mut depth = 0;
    for at in (0..open).rev() {
        match tokens[at].text {
            ">" => depth += 1,
            ">>" => depth += 2,
            "<" => depth -= 1,
            ";" | "{" | "}" => return None,
            _ => {}
        }
        if depth <= 0 {
            return NAMED_CASTS.contains(&before(tokens, at)).then(|| at - 1);
        }
    }
    None
}

/// Whether the parenthesis at `close` ends a type, and not an operand or a statement's head.
fn is_cast(tokens: &[Token<'_>], close: usize) -> bool {
    let open = opening(tokens, close);
    let inside = &tokens[open + 1..close.max(open + 1)];
    let is_type = inside.iter().all(|token| token.is_word() || matches!(token.text, "*" | "::"))
        && !inside
            .windows(2)
            .any(|pair| pair[0].text == "*" && pair[1].is_word() && pair[1].text != "const");
    is_type && !inside.is_empty() && !is_name(tokens, open.wrapping_sub(1))
}

fn is_unary(tokens: &[Token<'_>], operator: usize) -> bool {
    let Some(previous) = operator.checked_sub(1) else { return true };
    match tokens[previous].text {
        ")" => {
            let open = opening(tokens, previous);
            // `(flags) & p->mask` has the form of a cast too, but types of pointers seldom do.
            matches!(before(tokens, open), "if" | "while" | "for")
                || (is_cast(tokens, previous) && previous > open + 2)
        }
        "]" => false,
        text => {
            !is_name(tokens, previous)
                && !text.starts_with(|first: char| first.is_ascii_digit() || first == '\'')
        }
    }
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

/// Zero in any of its spellings, under any casts and parentheses.
fn is_zero(mut tokens: &[Token<'_>]) -> bool {
    while text_at(tokens, 0) == "(" {
        let close = skip(tokens, 0);
        tokens = if close < tokens.len() { &tokens[close..] } else { &tokens[1..close.max(2) - 1] };
    }
    let [only] = tokens else { return false };
    let digits = only.text.trim_end_matches(['u', 'U', 'l', 'L', 'f']);
    matches!(only.text, "NULL" | "NIL" | "nullptr" | "__null" | "false" | "'\\0'" | "InvalidOid")
        || (digits.starts_with('0') && digits.chars().all(|each| matches!(each, '0' | 'x' | '.')))
}

/// The parenthesis of the `offsetof` whose designator has the name at `index`.
pub(super) fn offsetof_around(tokens: &[Token<'_>], index: usize) -> Option<usize> {
    let start = chain_start(tokens, index);
    let open = enclosing(tokens, start).filter(|_| before(tokens, start) == ",")?;
    matches!(before(tokens, open), "__builtin_offsetof" | "offsetof" | "container_of")
        .then_some(open)
}

/// `name(value)` or `name{value}` in the list after a constructor's parameters.
fn is_constructor_initializer(tokens: &[Token<'_>], index: usize) -> bool {
    constructor_of(tokens, index).is_some()
}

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

/// Whether this is one of the uses that gcc or clang gives no warning for: a designated
/// initialiser, an `offsetof` or a constructor's initialiser, of a type with one of these names.
pub(super) fn is_unreported_use(tokens: &[Token<'_>], index: usize, type_names: &[&str]) -> bool {
    let names_type =
        |tokens: &[Token<'_>]| tokens.iter().any(|token| type_names.contains(&token.text));
    if let Some(open) = offsetof_around(tokens, index) {
        return names_type(&tokens[open..index]);
    }
    if let Some(class) = constructor_of(tokens, index) {
        return type_names.contains(&class);
    }
    let start = chain_start(tokens, index);
    if before(tokens, index) != "."
        || tokens[start].text != "."
        || !matches!(before(tokens, start), "{" | ",")
    {
        return false;
    }
    // Braces after a designator are those of a member, whose type is not known here.
    let mut brace = enclosing(tokens, start);
    while let Some(open) = brace.filter(|&open| {
        matches!(before(tokens, open), "{" | ",")
            || text_at(tokens, open.wrapping_sub(2)) == "]"
                && is_element_designator(tokens, open - 2)
    }) {
        brace = enclosing(tokens, open);
    }
    let Some(open) = brace else { return false };
    if before(tokens, open) == ")" {
        return names_type(&tokens[opening(tokens, open - 1)..open]);
    }
    let head = (0..open).rfind(|&at| matches!(tokens[at].text, ";" | "{" | "}"));
    names_type(&tokens[head.map_or(0, |at| at + 1)..open])
}

/// Whether the bracket at `close` ends a `[3]` that starts an initialiser's entry.
fn is_element_designator(tokens: &[Token<'_>], close: usize) -> bool {
    matches!(before(tokens, opening(tokens, close)), "{" | ",")
}
