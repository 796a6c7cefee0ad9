//! The shapes of C and C++ expressions, told from their tokens.

use std::ops::Range;

use crate::declaration::tokens::{Token, skip, text_at};

pub(crate) const ASSIGNMENTS: [&str; 11] =
    ["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="];
const NAMED_CASTS: [&str; 4] = ["static_cast", "reinterpret_cast", "const_cast", "dynamic_cast"];
/// Words that a parenthesis can follow without being a call's.
const NOT_CALLED: [&str; 10] =
    ["return", "else", "do", "case", "sizeof", "__extension__", "co_return", "not", "and", "or"];

/// The text of the token before `index`.
pub(crate) fn before<'a>(tokens: &[Token<'a>], index: usize) -> &'a str {
    text_at(tokens, index.wrapping_sub(1))
}

/// The index of the bracket that the one at `close` closes.
pub(crate) fn opening(tokens: &[Token<'_>], close: usize) -> usize {
    enclosing(tokens, close).unwrap_or(0)
}

/// The index of the innermost bracket that is open at `index`.
pub(crate) fn enclosing(tokens: &[Token<'_>], index: usize) -> Option<usize> {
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

pub(crate) fn is_name(tokens: &[Token<'_>], index: usize) -> bool {
    tokens.get(index).is_some_and(|token| token.is_word() && !NOT_CALLED.contains(&token.text))
}

/// Where `a.b->c[1].member` starts, given the index of `member`.
pub(crate) fn chain_start(tokens: &[Token<'_>], mut start: usize) -> usize {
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

/// The index of the keyword, if the parenthesis at `open` is that of a `static_cast<T>` or its like.
pub(crate) fn named_cast(tokens: &[Token<'_>], open: usize) -> Option<usize> {
    let mut depth = 0;
    for at in (0..open).rev() {
        match tokens[at].text {
            ">" => depth += 1,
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
pub(crate) fn is_cast(tokens: &[Token<'_>], close: usize) -> bool {
    let open = opening(tokens, close);
    let inside = &tokens[open + 1..close.max(open + 1)];
    let is_type = inside.iter().all(|token| token.is_word() || matches!(token.text, "*" | "::"))
        && !inside
            .windows(2)
            .any(|pair| pair[0].text == "*" && pair[1].is_word() && pair[1].text != "const");
    is_type && !inside.is_empty() && !is_name(tokens, open.wrapping_sub(1))
}

/// An operand with the parentheses and casts around it.
pub(crate) fn widened(tokens: &[Token<'_>], mut start: usize, mut end: usize) -> (usize, usize) {
    loop {
        let is_call = is_name(tokens, start.wrapping_sub(2));
        match (before(tokens, start), text_at(tokens, end)) {
            ("(", ")") if !is_call => {
                start = named_cast(tokens, start - 1).unwrap_or(start - 1);
                end += 1;
            }
            (")", _) if is_cast(tokens, start - 1) => {
                start = enclosing(tokens, start - 1).unwrap_or(0)
            }
            _ => return (start, end),
        }
    }
}

pub(crate) fn is_unary(tokens: &[Token<'_>], operator: usize) -> bool {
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

/// Zero in any of its spellings, under any casts and parentheses.
pub(crate) fn is_zero(mut tokens: &[Token<'_>]) -> bool {
    while text_at(tokens, 0) == "(" {
        let close = skip(tokens, 0);
        tokens = if close < tokens.len() { &tokens[close..] } else { &tokens[1..close.max(2) - 1] };
    }
    let [only] = tokens else { return false };
    let digits = only.text.trim_end_matches(['u', 'U', 'l', 'L', 'f']);
    matches!(only.text, "NULL" | "NIL" | "nullptr" | "__null" | "false" | "'\\0'" | "InvalidOid")
        || (digits.starts_with('0') && digits.chars().all(|each| matches!(each, '0' | 'x' | '.')))
}

/// A function that takes memory by its address and length.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MemoryCall {
    Clear,
    Copy,
    Compare,
    /// To or from a file or a socket.
    Transfer,
}

impl MemoryCall {
    pub(crate) fn named(name: &str) -> Option<Self> {
        let name = name.trim_start_matches("__builtin_").trim_start_matches('_');
        Some(match name.trim_end_matches("_chk") {
            "memset" | "MemSet" | "bzero" | "explicit_bzero" | "memzero_explicit" => Self::Clear,
            "memcpy" | "memmove" | "mempcpy" | "bcopy" => Self::Copy,
            "memcmp" | "bcmp" => Self::Compare,
            "fread" | "fwrite" | "read" | "write" | "pread" | "pwrite" | "send" | "recv"
            | "sendto" | "recvfrom" => Self::Transfer,
            _ => return None,
        })
    }
}

/// The arguments that give the length of the call with this parenthesis. `fread` has two.
pub(crate) fn length_of(tokens: &[Token<'_>], open: usize) -> Range<usize> {
    let close = skip(tokens, open) - 1;
    let next = |&at: &usize| Some(skip(tokens, at));
    let outermost = std::iter::successors(Some(open + 1), next).take_while(|&at| at < close);
    let commas: Vec<usize> = outermost.filter(|&at| tokens[at].text == ",").collect();
    let is_buffered = before(tokens, open).starts_with('f');
    let comma = commas.get(usize::from(!is_buffered)).or(commas.first());
    comma.map_or(0..0, |comma| comma + 1..commas.get(2).map_or(close, |&end| end))
}

/// The call whose length the token at `index` is part of, and its parenthesis.
pub(crate) fn measured_call(tokens: &[Token<'_>], index: usize) -> Option<(MemoryCall, usize)> {
    memory_call(tokens, index).filter(|&(_, open)| length_of(tokens, open).contains(&index))
}

/// The value of a sum of products of integers. A comma multiplies, as in `fread`'s length.
pub(crate) fn constant(mut tokens: &[Token<'_>]) -> Option<u64> {
    while text_at(tokens, 0) == "(" && tokens.len() > 2 && skip(tokens, 0) == tokens.len() {
        tokens = &tokens[1..tokens.len() - 1];
    }
    let integer = |factor: &[Token<'_>]| {
        let [only] = factor else { return None };
        let digits = only.text.trim_end_matches(['u', 'U', 'l', 'L']);
        digits.strip_prefix("0x").map_or(digits.parse(), |hex| u64::from_str_radix(hex, 16)).ok()
    };
    tokens.split(|token| token.text == "+").try_fold(0_u64, |sum, term| {
        let mut factors = term.split(|token| matches!(token.text, "*" | ","));
        sum.checked_add(factors.try_fold(1_u64, |all, it| all.checked_mul(integer(it)?))?)
    })
}

/// The innermost such call with the token at `index` in its arguments, and its parenthesis.
pub(crate) fn memory_call(tokens: &[Token<'_>], index: usize) -> Option<(MemoryCall, usize)> {
    let start = (0..index).rfind(|&at| matches!(tokens[at].text, ";" | "{")).map_or(0, |at| at + 1);
    let statement = &tokens[start..];
    let outwards = |&open: &usize| enclosing(statement, open);
    let mut around = std::iter::successors(outwards(&(index - start)), outwards);
    around.find_map(|open| Some((MemoryCall::named(before(statement, open))?, start + open)))
}
