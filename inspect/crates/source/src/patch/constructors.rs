//! The initialiser lists of a C++ class's constructors, which run in the order of its members.

use slabfit_layout::names::stem;
use slabfit_layout::{Language, Origin};

use crate::declaration::tokens::{Token, lex, skip, skip_with_angles, text_at};
use crate::declaration::{Declaration, SourceFile, files_under, is_c_or_cpp_source};

pub(super) struct Constructor {
    pub(super) place: Origin,
    /// Each member that it initialises, and the words in its value that are not parameters.
    pub(super) initializers: Vec<(String, Vec<String>)>,
}

/// Those in the class, and those that any file of its tree defines outside it.
pub(super) fn find(declaration: &Declaration, name: &str) -> Vec<Constructor> {
    if declaration.language != Language::Cpp {
        return Vec::new();
    }
    let (own, class) = (&declaration.file, stem(name));
    let mut found = in_file(own, class, |at| declaration.body.inside.contains(&at));
    let qualified = format!("::{class}");
    for path in files_under(&own.root, |path| path != own.path && is_c_or_cpp_source(path)) {
        if let Ok(file) = SourceFile::read(&path, &own.root)
            && file.text.contains(&qualified)
        {
            found.extend(in_file(&file, class, |_| false));
        }
    }
    found
}

fn in_file(
    file: &SourceFile,
    class: &str,
    is_in_class: impl Fn(usize) -> bool,
) -> Vec<Constructor> {
    let tokens = lex(&file.text).tokens;
    let mut found = Vec::new();
    for (index, token) in tokens.iter().enumerate().skip(2) {
        let is_qualified =
            tokens[index - 1].text == "::" && [class, ">"].contains(&tokens[index - 2].text);
        if token.text == class
            && text_at(&tokens, index + 1) == "("
            && (is_qualified || is_in_class(token.start))
        {
            let initializers = initializers(&tokens[index + 1..]);
            found.push(Constructor { place: file.place(token.start), initializers });
        }
    }
    found.retain(|constructor| !constructor.initializers.is_empty());
    found
}

/// `tokens` start with the parameters.
fn initializers(tokens: &[Token<'_>]) -> Vec<(String, Vec<String>)> {
    let mut at = skip(tokens, 0);
    let parameters = &tokens[..at];
    while !matches!(text_at(tokens, at), "" | ":" | ";" | "{" | "=" | ")" | ",") {
        at = skip(tokens, at);
    }
    let mut found = Vec::new();
    let mut separator = ":";
    while text_at(tokens, at) == separator {
        while !matches!(text_at(tokens, at), "" | "(" | "{" | ";") {
            at = skip_with_angles(tokens, at);
        }
        let end = skip(tokens, at);
        let is_read = |&index: &usize| {
            let word = tokens[index];
            let is_parameter = parameters.iter().any(|parameter| parameter.text == word.text);
            let is_selected = matches!(tokens[index - 1].text, "." | "->");
            word.is_word()
                && if is_selected { tokens[index - 2].text == "this" } else { !is_parameter }
        };
        let reads = (at..end).filter(is_read).map(|index| tokens[index].text.to_owned());
        found.push((tokens[at - 1].text.to_owned(), reads.collect()));
        (at, separator) = (end, ",");
    }
    found
}
