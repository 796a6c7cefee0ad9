//! Other structs that start with the same members, through which the type may be read.
//!
//! C spells inheritance by repeating the first members and casting. Two structs can also start
//! alike by chance, so it takes a sign: a cast, a union of the two, or a tag in one that is all
//! header.

use slabfit_layout::Form;

use super::ranges::Declared;
use crate::declaration::lists::comma_separated;
use crate::declaration::tokens::{Head, Token, skip, text_at};
use crate::unit::syntax::before;
use crate::unit::typed::{Typed, operand_end};

const TAG_ENDINGS: [&str; 3] = ["type", "tag", "kind"];
/// A careful order keeps a lone tag in its place anyway.
const MIN_MEMBERS: usize = 2;

/// For each such struct, the index of its first token and how many members it has in common.
pub(super) fn find(typed: &Typed<'_, '_>, members: &[Declared<'_>]) -> Vec<(usize, usize)> {
    let (tokens, mut found, mut bases) = (typed.tokens, Vec::new(), Vec::new());
    for keyword in (0..tokens.len()).filter(|&at| tokens[at].text == "struct") {
        let Some(head) = Head::at(tokens, keyword) else { continue };
        let close = skip(tokens, head.brace);
        let theirs = member_names(tokens.get(head.brace + 1..close - 1).unwrap_or_default());
        let is_same = |(ours, name): &(&Declared<'_>, &&str)| ours.member.name() == Some(name);
        let common = members.iter().zip(&theirs).take_while(is_same).count();
        let typedef =
            Some(close).filter(|&at| at < tokens.len() && before(tokens, keyword) == "typedef");
        let places = || head.name.into_iter().chain(typedef);
        if common == 0 || places().any(|at| typed.is_type(at)) {
            continue;
        }
        let is_base = (common == members.len()) != (common == theirs.len());
        bases
            .extend((is_base && members[..common].iter().any(is_tag)).then_some((keyword, common)));
        let names: Vec<&str> = places().map(|at| tokens[at].text).collect();
        let is_mixed = || {
            let other = Typed::new(tokens, &names, &[]);
            is_cast(typed, &other) || is_cast(&other, typed) || share_a_union(typed, &other)
        };
        if common >= MIN_MEMBERS && is_mixed() {
            found.push((keyword, common));
        }
    }
    // A large family has many members that are the start of another by chance. Its root is the shortest.
    let root = bases.into_iter().min_by_key(|(_, common)| *common);
    found.extend(root.filter(|(_, common)| *common >= MIN_MEMBERS));
    found
}

fn member_names<'a>(body: &[Token<'a>]) -> Vec<&'a str> {
    let name = |declarator: &[Token<'a>]| {
        let plain = declarator.split(|token| matches!(token.text, "[" | ":" | "=")).next()?;
        Some(plain.last()?.text)
    };
    body.split(|token| token.text == ";").flat_map(comma_separated).filter_map(name).collect()
}

fn is_tag(declared: &Declared<'_>) -> bool {
    let (ty, name) = (declared.member.ty(), declared.member.name().unwrap_or_default());
    match ty.underlying().form() {
        Form::Enum { .. } => true,
        Form::Named(_) => TAG_ENDINGS.iter().any(|ending| name.ends_with(ending)),
        _ => false,
    }
}

/// Whether a pointer to one type is cast to a pointer to the other.
fn is_cast(from: &Typed<'_, '_>, to: &Typed<'_, '_>) -> bool {
    let tokens = from.tokens;
    (0..tokens.len()).filter(|&at| to.is_type(at) && text_at(tokens, at + 1) == "*").any(|at| {
        let opens = |at: &usize| matches!(text_at(tokens, *at), "(" | "&");
        let operand = (at + 3..).find(|at| !opens(at)).unwrap_or(at);
        matches!(text_at(tokens, at + 2), ")" | ">")
            && (operand..operand_end(tokens, operand))
                .rfind(|&at| tokens[at].is_word())
                .is_some_and(|last| from.is_related(last) && !from.is_type(last))
    })
}

fn share_a_union(one: &Typed<'_, '_>, other: &Typed<'_, '_>) -> bool {
    let tokens = one.tokens;
    let unions = (0..tokens.len()).filter(|&at| tokens[at].text == "union");
    unions.filter_map(|at| Head::at(tokens, at)).any(|head| {
        let has = |typed: &Typed<'_, '_>| {
            (head.brace..skip(tokens, head.brace)).any(|at| typed.is_type(at))
        };
        has(one) && has(other)
    })
}
