//! Whether a C or C++ declaration still gives a member the type that the binary has.

use slabfit_layout::names::stem;
use slabfit_layout::names::{ARITHMETIC_WORDS, scalar_identity};
use slabfit_layout::{Form, Member, Role, Type};

use super::fields::Statement;
use super::members::Matcher;
use super::tokens::{Token, outermost, skip, text_at};
use super::{Declarator, Fields};

/// What only the preprocessor could tell is taken to agree. What a pointer leads to does not
/// matter to the layout, and is not compared.
pub(super) fn is_same_type(
    statement: &Statement<'_>,
    fields: &Fields,
    declarator: &Declarator,
    member: &Member,
    matcher: &Matcher<'_>,
) -> bool {
    let within = |start: usize, end: usize| {
        let index = |at: usize| statement.tokens.partition_point(|token| token.start < at);
        &statement.tokens[index(start)..index(end).max(index(start))]
    };
    let width = declarator.width.as_ref().map(|width| within(width.start + 1, width.end));
    let attributes =
        [within(0, fields.specifier.start), within(declarator.type_end, declarator.whole.end)];
    if !is_same_width(width, member)
        || !attributes.iter().all(|each| is_aligned_as_said(each, member))
    {
        return false;
    }
    let mut ty = member.ty().unqualified();
    let mut dimensions = within(declarator.name.end, declarator.type_end);
    while text_at(dimensions, 0) == "[" {
        let Form::Array { of, count } = ty.form() else { return false };
        let (brackets, rest) = dimensions.split_at(skip(dimensions, 0));
        let said =
            if brackets.len() == 2 { Some(0) } else { number(&brackets[1..brackets.len() - 1]) };
        if said.is_some_and(|said| said != count.unwrap_or(0)) {
            return false;
        }
        (ty, dimensions) = (of.unqualified(), rest);
    }
    let before_name = within(declarator.whole.start, declarator.name.start);
    if before_name.iter().any(|token| matches!(token.text, "*" | "&" | "&&" | "^")) {
        return matches!(ty.form(), Form::Pointer { .. });
    }
    is_same_base(within(fields.specifier.start, fields.specifier.end), ty, matcher)
}

fn number(tokens: &[Token<'_>]) -> Option<u64> {
    let [only] = tokens else { return None };
    let is_octal = only.text.len() > 1 && only.text.starts_with('0');
    only.text.parse().ok().filter(|_| !is_octal)
}

fn is_same_width(width: Option<&[Token<'_>]>, member: &Member) -> bool {
    match width {
        Some(width) => {
            number(width).is_none_or(|said| member.size().is_some_and(|size| size.get() == said))
        }
        None => member.role() != Role::Bitfield,
    }
}

fn is_aligned_as_said(attributes: &[Token<'_>], member: &Member) -> bool {
    attributes.windows(4).all(|call| {
        let is_alignment =
            matches!(call[0].text.trim_matches('_'), "aligned" | "alignas" | "Alignas");
        let said = number(&call[2..3]).filter(|_| is_alignment && call[3].text == ")");
        said.is_none_or(|said| member.align().is_none_or(|align| align >= said))
    })
}

fn is_same_base(specifier: &[Token<'_>], ty: &Type, matcher: &Matcher<'_>) -> bool {
    let outer: Vec<Token<'_>> =
        outermost(specifier).into_iter().map(|index| specifier[index]).collect();
    let has = |word: &str| outer.iter().any(|token| token.text == word);
    let is_arithmetic = |word: &&str| ARITHMETIC_WORDS.contains(word) || *word == "bool";
    let arithmetic: Vec<&str> =
        outer.iter().map(|token| token.text).filter(is_arithmetic).collect();
    let is_macro = |token: &Token<'_>| token.text == "(" || matcher.macros.contains(&token.text);
    let name = match ty.form() {
        Form::Vector { .. } => return true,
        Form::Named(name) if !arithmetic.is_empty() => {
            return name.contains("complex")
                || name.contains("_BitInt")
                || scalar_identity(&arithmetic.join(" ")) == scalar_identity(name)
                || outer.iter().any(|token| matcher.macros.contains(&token.text));
        }
        Form::Named(name) | Form::Typedef { name, .. } => Some(name.as_str()),
        Form::Enum { name, .. } | Form::Declared { name, .. } => name.as_deref(),
        Form::Record(record) => record.name(),
        _ => Some(""),
    };
    let is_named = name.map_or(has("{") || has("struct") || has("union"), |name| has(stem(name)));
    let could_stand_for_it =
        matcher.is_template || outer.iter().any(|token| is_macro(token) || token.is_capitals());
    is_named || (arithmetic.is_empty() && could_stand_for_it)
}
