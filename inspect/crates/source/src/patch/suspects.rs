//! The files of a large C project that a patch could affect, told from their words.
//!
//! C cannot initialise a type or take its size without naming it, one of its typedefs, a type that
//! holds it, or a macro that does. So only the files with such a statement need compiling.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;

use crate::declaration::SourceFile;
use crate::declaration::lists::{Statement, statements};
use crate::declaration::tokens::{Head, Token, lex, skip, text_at};
use crate::tree::Tree;
use crate::unit::syntax::before;

pub(super) type Words = BTreeSet<String>;

/// The files that mention one of `words`, or a word that `derived` finds to stand for one. Where a
/// mention must be `by_value`, one that a `*` follows does not count.
fn closure(
    tree: &Tree<'_>,
    words: &mut Words,
    by_value: bool,
    derived: impl Fn(&SourceFile, &Words) -> Vec<String> + Sync,
) -> Vec<Arc<SourceFile>> {
    let (mut files, mut asked) = (BTreeMap::new(), Words::new());
    while asked.len() < words.len() {
        let new: Vec<&str> = words.difference(&asked).map(String::as_str).collect();
        let counts = |after: &[u8]| !by_value || !after.trim_ascii_start().starts_with(b"*");
        let found = tree.mentioning_before(&new, counts);
        asked = words.clone();
        words.par_extend(found.par_iter().flat_map(|file| derived(file, &asked)));
        files.extend(found.into_iter().map(|file| (file.path.clone(), file)));
    }
    files.into_values().collect()
}

/// The files that name one of `members`, or a macro that does.
pub(super) fn of_members(tree: &Tree<'_>, members: &[&str]) -> Vec<Arc<SourceFile>> {
    closure(
        tree,
        &mut members.iter().map(|&name| name.to_owned()).collect(),
        false,
        |file, words| {
            let statements = statements(&file.text);
            let using =
                statements.iter().filter(|statement| statement.has(|word| words.contains(word)));
            using.filter_map(|statement| Some(statement.defines?.to_owned())).collect()
        },
    )
}

/// The words for the type and for all that holds it by value, and the files that have one.
pub(super) fn holding(tree: &Tree<'_>, names: &[&str]) -> (Words, Vec<Arc<SourceFile>>) {
    let mut words: Words = names.iter().map(|&name| name.to_owned()).collect();
    let files = closure(tree, &mut words, true, holders);
    (words, files)
}

/// The files that must be compiled, to see what they do with the type of these names and members.
pub(super) fn of_layout(
    tree: &Tree<'_>,
    (words, holding): &(Words, Vec<Arc<SourceFile>>),
    names: &[&str],
    members: &[&str],
) -> Vec<Arc<SourceFile>> {
    let mut files = holding.clone();
    let has_typeof = |file: &Arc<SourceFile>| file.text.contains("typeof");
    files.extend(tree.mentioning(names).into_iter().filter(has_typeof));
    let is_suspect = |file: &Arc<SourceFile>| {
        statements(&file.text).iter().any(|it| is_suspect(it, words, members))
    };
    files.into_par_iter().filter(is_suspect).collect()
}

/// The typedefs of a pointer to the type of these names.
pub(super) fn pointers(tree: &Tree<'_>, names: &[&str]) -> Vec<String> {
    let mut found = Vec::new();
    for file in tree.mentioning(names) {
        let typedefs =
            file.text.split(';').filter_map(|text| Some(text.rsplit_once("typedef ")?.1));
        for tokens in typedefs.filter(|text| text.contains('*')).map(|text| lex(text).tokens) {
            if let [.., name, star, pointer] = tokens[..]
                && star.text == "*"
                && names.contains(&name.text)
            {
                found.push(pointer.text.to_owned());
            }
        }
    }
    found
}

pub(super) fn is_by_value(tokens: &[Token<'_>], index: usize, words: &Words) -> bool {
    words.contains(tokens[index].text) && text_at(tokens, index + 1) != "*"
}

/// The typedefs, records and macros of a file that hold one of `words` by value.
fn holders(file: &SourceFile, words: &Words) -> Vec<String> {
    let mut found = Vec::new();
    for statement in statements(&file.text) {
        let tokens = &statement.tokens;
        let Some(first) = (0..tokens.len()).find(|&at| is_by_value(tokens, at, words)) else {
            continue;
        };
        let is_declaration = tokens.get(first + 1).is_some_and(Token::is_word);
        if is_declaration || statement.has(|word| word == "{") || first + 1 == tokens.len() {
            found.extend(statement.defines);
        }
        if first > 2 && tokens[0].text == "using" && tokens[2].text == "=" {
            found.push(tokens[1].text);
        }
        if tokens[0].text == "typedef" && !statement.has(|it| matches!(it, "{" | "(" | "*")) {
            found
                .extend(tokens[first..].iter().filter(|it| it.is_word()).map(|it| it.text).take(2));
        }
    }
    let tokens = lex(&file.text).tokens;
    for keyword in 0..tokens.len() {
        let Some(head) = Head::at(&tokens, keyword) else { continue };
        let close = skip(&tokens, head.brace);
        let is_member =
            |at: usize| is_by_value(&tokens, at, words) && text_at(&tokens, at + 1) != ")";
        if (keyword..close).any(is_member) {
            let after =
                (close..tokens.len()).take_while(|&at| !matches!(tokens[at].text, ";" | "="));
            let is_typedef = before(&tokens, keyword) == "typedef";
            let names = after.filter(|&at| is_typedef && before(&tokens, at) != "*");
            let names = names.filter(|&at| matches!(text_at(&tokens, at + 1), "," | ";" | "["));
            found.extend(head.name.into_iter().chain(names).map(|at| tokens[at].text));
        }
    }
    let is_word =
        |name: &&str| name.starts_with(|first: char| first.is_alphabetic() || first == '_');
    found.into_iter().filter(is_word).map(str::to_owned).collect()
}

/// Whether it may initialise the type, assert its size, or pass it and a member to a macro.
fn is_suspect(statement: &Statement<'_>, words: &Words, members: &[&str]) -> bool {
    let (tokens, span) = (&statement.tokens, statement.span());
    let opens_list = |at: usize| tokens[at].text == "{" && matches!(before(tokens, at), "=" | ")");
    // What comes before the span is the head of a function or of a block.
    let own = tokens.partition_point(|token| token.start < span.start);
    let has_list = (own..tokens.len()).any(opens_list);
    let is_declared = |at: usize| {
        tokens.get(at).is_some_and(Token::is_word) && matches!(text_at(tokens, at + 1), "=" | "[")
    };
    let Some(first) = (own..tokens.len()).find(|&at| is_by_value(tokens, at, words)) else {
        let ends_definition = before(tokens, own) == "}" && is_declared(own);
        return has_list && (ends_definition || statement.has(|word| word.contains("typeof")));
    };
    let is_in_macro = |at: usize| {
        before(tokens, at) == "=" && tokens[at].is_word() && text_at(tokens, at + 1) != "->"
    };
    let is_passed =
        text_at(tokens, first + 1) == "," && members.contains(&text_at(tokens, first + 2));
    let is_asserted = statement.has(|word| word.contains("ssert") || word.contains("BUG_ON"));
    let is_macro = text_at(tokens, first + 1) == "(" || before(tokens, first) == "=";
    has_list
        || (is_declared(first + 1) && (first..tokens.len()).any(is_in_macro))
        || (statement.defines.is_none() && is_macro)
        || (is_passed
            && before(tokens, first - usize::from(before(tokens, first) == "struct")) == "("
            && !statement.has(|word| word == "offsetof"))
        || (is_asserted && statement.has(|word| word == "sizeof"))
}
