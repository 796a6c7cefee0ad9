//! The initialiser lists of a C++ class's constructors, which run in the order of its members.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use slabfit_layout::Language;
use slabfit_layout::names::stem;

use super::edits::{FileEdits, Item, relisted};
use super::effects::{Effects, Parameter};
use super::macros::Macros;
use super::ranges::Declared;
use crate::declaration::lists::comma_separated;
use crate::declaration::tokens::{Token, TokenKind, lex, skip, skip_with_angles, text_at};
use crate::declaration::{Declaration, SourceFile};
use crate::tree::Tree;
use crate::unit::syntax::before;

pub(super) struct Constructor {
    pub(super) file: Arc<SourceFile>,
    /// Of its name.
    pub(super) position: usize,
    /// Never empty.
    pub(super) initializers: Vec<Initializer>,
}

pub(super) struct Initializer {
    /// The member, or a base.
    pub(super) member: String,
    /// The words in its value that are not parameters.
    pub(super) reads: Vec<String>,
    pub(super) effects: Effects,
    text: Range<usize>,
}

/// Those in the class, and those that any file of its tree defines outside it.
pub(super) fn find(
    declaration: &Declaration,
    name: &str,
    tree: &Tree<'_>,
    macros: &Macros<'_>,
) -> Vec<Constructor> {
    if declaration.language != Language::Cpp {
        return Vec::new();
    }
    let (class, mut found) = (stem(name), Vec::new());
    for file in tree.mentioning(&[class]) {
        let mut tokens = lex(&file.text).tokens;
        tokens.retain(|token| token.kind != TokenKind::Directive);
        for (index, token) in tokens.iter().enumerate().skip(2) {
            let is_qualified =
                tokens[index - 1].text == "::" && [class, ">"].contains(&tokens[index - 2].text);
            let is_in_class = file.path == declaration.file.path
                && declaration.body.inside.contains(&token.start);
            if token.text == class
                && text_at(&tokens, index + 1) == "("
                && (is_qualified || is_in_class)
            {
                let initializers = initializers(&file.text, &tokens[index + 1..], class, macros);
                found.push(Constructor { file: file.clone(), position: token.start, initializers });
            }
        }
    }
    found.retain(|constructor| !constructor.initializers.is_empty());
    found
}

/// `tokens` start with the parameters.
fn initializers(
    text: &str,
    tokens: &[Token<'_>],
    class: &str,
    macros: &Macros<'_>,
) -> Vec<Initializer> {
    let mut at = skip(tokens, 0);
    let parameters = comma_separated(tokens.get(1..at - 1).unwrap_or_default());
    let parameters: Vec<_> = parameters.into_iter().filter_map(Parameter::new).collect();
    let parameter = |name: &str| parameters.iter().find(|each| each.name == name);
    while !matches!(text_at(tokens, at), "" | ":" | ";" | "{" | "=" | ")" | ",") {
        at = skip(tokens, at);
    }
    let mut found = Vec::new();
    let mut separator = ":";
    while text_at(tokens, at) == separator && at + 1 < tokens.len() {
        let start = tokens[at + 1].start;
        while !matches!(text_at(tokens, at), "" | "(" | "{" | ";") {
            at = skip_with_angles(tokens, at);
        }
        let end = skip(tokens, at);
        let value = tokens.get(at).map_or("", |open| &text[open.start..tokens[end - 1].end()]);
        let value = macros.with_bodies(value);
        let value = lex(&value).tokens;
        let is_read = |&index: &usize| {
            let word = value[index];
            word.is_word()
                && if matches!(before(&value, index), "." | "->") {
                    // A parameter may lead to the very object that is being made.
                    let object = before(&value, index - 1);
                    object == "this" || parameter(object).is_some_and(|it| it.ty.contains(&class))
                } else {
                    parameter(word.text).is_none()
                }
        };
        found.push(Initializer {
            member: tokens[at - 1].text.to_owned(),
            reads: (0..value.len())
                .filter(is_read)
                .map(|index| value[index].text.to_owned())
                .collect(),
            effects: Effects::of(&value, &parameters),
            text: start..tokens[end - 1].end(),
        });
        (at, separator) = (end, ",");
    }
    found
}

impl Constructor {
    /// Puts its list in the members' new `order`, as compilers' warnings ask. That changes nothing
    /// that it does, so a list with an `#if` in it is left alone, which is the result `false`.
    pub(super) fn rewrite(
        &self,
        members: &[Declared<'_>],
        order: &[usize],
        edits: &mut FileEdits,
    ) -> bool {
        let ranks: HashMap<usize, usize> = order.iter().copied().zip(0..).collect();
        let rank = |&index: &usize| {
            let name = Some(self.initializers[index].member.as_str());
            ranks.get(&members.iter().find(|each| each.member.name() == name)?.position)
        };
        let mut sorted: Vec<usize> = (0..self.initializers.len()).collect();
        sorted.sort_by_key(rank);
        let old: Vec<Range<usize>> =
            self.initializers.iter().map(|each| each.text.clone()).collect();
        let (text, (start, end)) = (&self.file.text, (old[0].start, old[old.len() - 1].end));
        if sorted.is_sorted() {
            return true;
        }
        if lex(&text[start..end]).tokens.iter().any(|token| token.kind == TokenKind::Directive) {
            return false;
        }
        let items: Vec<Item> =
            sorted.into_iter().map(|from| Item { from: Some(from), new: String::new() }).collect();
        let parts = relisted(text, start..end, &old, &items);
        edits.entry(self.file.path.clone()).or_default().replace(start..end, parts);
        true
    }
}
