//! Expressions that give another result once a member has another integer type, although its
//! values all fit. C computes in the operands' types, so a narrower one overflows or wraps sooner.

use slabfit_layout::Member;
use slabfit_layout::edit::is_signed;
use slabfit_layout::names::ARITHMETIC_WORDS;

use crate::declaration::tokens::{Token, skip, text_at};
use crate::unit::flow;
use crate::unit::syntax::{before, chain_start, constant, is_cast, is_name, is_unary, opening};
use crate::unit::typed::declarator;

const INT_BITS: u64 = 32;
const WIDE_WORDS: [&str; 14] = [
    "long",
    "double",
    "size_t",
    "ssize_t",
    "ptrdiff_t",
    "intptr_t",
    "uintptr_t",
    "int64_t",
    "uint64_t",
    "int64",
    "uint64",
    "s64",
    "u64",
    "Size",
];

#[derive(Clone, Copy, PartialEq, Eq)]
struct Integer {
    bits: u64,
    is_signed: bool,
}

impl Integer {
    fn of(member: &Member) -> Option<Self> {
        Some(Self { bits: member.size()?.get(), is_signed: is_signed(member.ty()) })
    }

    fn promoted(self) -> Self {
        if self.bits < INT_BITS { Self { bits: INT_BITS, is_signed: true } } else { self }
    }
}

/// A member that gets another type or width.
pub(super) struct Retyped {
    pub(super) path: String,
    old: Integer,
    new: Integer,
    becomes_character: bool,
}

/// What stands on the other side of an operator.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Operand {
    Number,
    /// A pointer or 64 bits, which the result then is too.
    Wide,
    Unknown,
}

impl Retyped {
    pub(super) fn new(path: &str, old: &Member, new: &Member) -> Option<Self> {
        let is_byte = |member: &Member| member.ty().size() == Some(1);
        let becomes_character = is_byte(new) && !is_byte(old);
        Some(Self {
            path: path.to_owned(),
            old: Integer::of(old)?,
            new: Integer::of(new)?,
            becomes_character,
        })
    }

    pub(super) fn name(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or_default()
    }

    /// The refusal for the mention of the member at `index`, if its expression may change.
    /// `all` are the plan's retyped members, whose declarations are out of date.
    pub(super) fn harm(&self, tokens: &[Token<'_>], index: usize, all: &[Self]) -> Option<String> {
        let (path, (start, end)) =
            (&self.path, grouped(tokens, chain_start(tokens, index), index + 1));
        if self.is_set_beyond_its_width(tokens, end) {
            return Some(format!("this constant does not fit `{path}` any more"));
        }
        let is_streamed = start > 2
            && matches!(
                [before(tokens, start - 1), before(tokens, start)],
                ["<", "<"] | [">", ">"]
            )
            && constant(&tokens[start - 3..start - 2]).is_none();
        let is_auto = before(tokens, start) == "="
            && (2..5).any(|back| text_at(tokens, start.wrapping_sub(back + 1)) == "auto");
        let places = if is_auto { flow::copies(tokens, start, end) } else { vec![(start, end)] };
        let harm = |(start, end)| self.in_arithmetic(tokens, start, end, all);
        let is_changed =
            |&(_, end): &(usize, usize)| matches!(text_at(tokens, end), "+=" | "*=" | "<<=");
        let what =
            if self.becomes_character && is_streamed && tokens.iter().any(|it| it.text == "::") {
                format!("may print or read `{path}` as a character")
            } else if self.new.bits < self.old.bits && places[1..].iter().any(is_changed) {
                format!("gives a variable the type of `{path}`, which could then overflow")
            } else {
                format!(
                    "{} `{path}`, which could then overflow or wrap",
                    places.into_iter().find_map(harm)?
                )
            };
        Some(format!("this {what}. Cast it to its old type"))
    }

    /// As in `flags |= 1ULL << 40`, of which compilers say nothing.
    fn is_set_beyond_its_width(&self, tokens: &[Token<'_>], operator: usize) -> bool {
        if !matches!(text_at(tokens, operator), "|=" | "^=" | "+=" | "*=") {
            return false;
        }
        let value =
            tokens[operator + 1..].split(|token| token.text == ";").next().unwrap_or_default();
        let number = |at: usize| constant(value.get(at..=at)?);
        (0..value.len()).any(|at| {
            let is_shift = at > 1 && [value[at - 2].text, value[at - 1].text] == ["<", "<"];
            let bits = |number: u64| {
                if is_shift {
                    number.saturating_add(1)
                } else {
                    (u64::BITS - number.leading_zeros()).into()
                }
            };
            number(at).is_some_and(|it| (self.new.bits + 1..=self.old.bits).contains(&bits(it)))
        })
    }

    /// What is done to the operand from `start` to `end`, if the result depends on its type.
    fn in_arithmetic(
        &self,
        tokens: &[Token<'_>],
        start: usize,
        end: usize,
        all: &[Self],
    ) -> Option<&'static str> {
        let (old, new) = (self.old.promoted(), self.new.promoted());
        let wraps = !old.is_signed || !new.is_signed;
        let (left, right) = (before(tokens, start), text_at(tokens, end));
        let is_converted = left == ")" && is_cast(tokens, start - 1);
        if old == new
            || (!wraps && new.bits > old.bits)
            || is_converted
            || matches!(right, "[" | "." | "->")
        {
            return None;
        }
        let is_prefix = matches!(left, "~" | "-" | "*" | "+") && is_unary(tokens, start - 1);
        if is_prefix && matches!(left, "~" | "-") {
            return wraps.then_some("negates or complements");
        }
        let rank = |operator: &str| match operator {
            "*" | "/" | "%" => 2,
            "+" | "-" => 1,
            _ => 0,
        };
        let (operator, other) = if !is_prefix && rank(left) > 0 && rank(left) >= rank(right) {
            (left, operand_before(tokens, start - 1, all))
        } else if rank(right) > 0 {
            (right, operand_at(tokens, end + 1, all))
        } else {
            let is_shifted = [right, text_at(tokens, end + 1)] == ["<", "<"] && left != "<";
            return is_shifted.then_some("multiplies or shifts");
        };
        match (operator, other) {
            (_, Operand::Wide) => None,
            ("*", _) => Some("multiplies or shifts"),
            ("-", _) if wraps => Some("adds or subtracts"),
            ("+" | "-", Operand::Unknown) => Some("adds or subtracts"),
            // An unsigned divisor would make a negative `int` unsigned.
            ("/" | "%", Operand::Unknown) if old.is_signed => Some("divides with"),
            _ => None,
        }
    }
}

/// An operand with the parentheses around it.
fn grouped(tokens: &[Token<'_>], mut start: usize, mut end: usize) -> (usize, usize) {
    while [before(tokens, start), text_at(tokens, end)] == ["(", ")"]
        && !is_name(tokens, start.wrapping_sub(2))
        && before(tokens, start - 1) != ">"
    {
        (start, end) = (start - 1, end + 1);
    }
    (start, end)
}

fn operand_before(tokens: &[Token<'_>], operator: usize, all: &[Retyped]) -> Operand {
    let Some(last) = operator.checked_sub(1) else { return Operand::Unknown };
    let start = match tokens[last].text {
        ")" => opening(tokens, last),
        _ => chain_start(tokens, last),
    };
    match before(tokens, start) {
        "sizeof" => Operand::Wide,
        ")" if is_cast(tokens, start - 1) => operand_at(tokens, opening(tokens, start - 1), all),
        // What a star or a call gives is not what was declared.
        left if tokens[last].text == "]"
            || left == "*"
            || is_name(tokens, start.wrapping_sub(1)) =>
        {
            Operand::Unknown
        }
        // A number may end a longer sum.
        "+" | "-" | "/" | "%" if constant(&tokens[last..=last]).is_some() => Operand::Unknown,
        _ => operand_at(tokens, start, all),
    }
}

fn operand_at(tokens: &[Token<'_>], mut at: usize, all: &[Retyped]) -> Operand {
    let is_wide = |token: &Token<'_>| token.text == "*" || WIDE_WORDS.contains(&token.text);
    if constant(tokens.get(at..=at).unwrap_or_default()).is_some() {
        return match tokens[at].text {
            long if long.contains(['l', 'L']) => Operand::Wide,
            unsigned if unsigned.contains(['u', 'U']) => Operand::Unknown,
            _ if matches!(text_at(tokens, at + 1), "*" | "/") => Operand::Unknown,
            _ => Operand::Number,
        };
    }
    let is_wide = if text_at(tokens, at) == "(" {
        let close = skip(tokens, at) - 1;
        is_cast(tokens, close) && tokens[at..close].iter().any(is_wide)
    } else {
        while matches!(text_at(tokens, at + 1), "." | "->") {
            at += 2;
        }
        let name = text_at(tokens, at);
        let is_variable = is_name(tokens, at)
            && !matches!(text_at(tokens, at + 1), "(" | "[")
            && all.iter().all(|each| each.name() != name);
        let declared = |earlier: usize| {
            let (base, levels) = declarator(tokens, earlier, None)?;
            let ty = tokens[base];
            // `(a * b)` has the form of a declaration too.
            let is_type = levels == 0 || is_surely_type(tokens, base);
            is_type.then(|| (levels > 0 && ty.text != ",") || is_wide(&ty))
        };
        let mut mentions = (0..at.min(tokens.len())).rev().filter(|&it| tokens[it].text == name);
        name == "sizeof" || (is_variable && mentions.find_map(declared) == Some(true))
    };
    if is_wide { Operand::Wide } else { Operand::Unknown }
}

fn is_surely_type(tokens: &[Token<'_>], at: usize) -> bool {
    let word = tokens[at].text;
    ARITHMETIC_WORDS.contains(&word)
        || word == "void"
        || word.ends_with("_t")
        || matches!(before(tokens, at), "struct" | "union" | "const" | ";" | "{" | "}")
}
