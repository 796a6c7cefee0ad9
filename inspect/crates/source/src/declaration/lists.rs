//! The statements of a C or C++ file as it is written, and the lists in braces that they hold.

use std::ops::Range;

use super::tokens::{Token, TokenKind, lex, skip, skip_with_angles, text_at};

/// The tokens from one semicolon to the next, or those of a `#define`.
pub(crate) struct Statement<'a> {
    /// The macro that it defines.
    pub(crate) defines: Option<&'a str>,
    /// Never empty.
    pub(crate) tokens: Vec<Token<'a>>,
    /// Whether its semicolon is inside braces.
    pub(crate) is_nested: bool,
    /// How many `#if` are open at its end.
    pub(crate) conditions: usize,
}

/// Braces that may be an initialiser.
#[derive(Clone)]
pub(crate) struct List {
    pub(crate) braces: Range<usize>,
    /// Never empty.
    pub(crate) values: Vec<Value>,
    /// How many lists it is inside, and how many were opened before it in the innermost of those.
    pub(crate) nesting: (usize, usize),
    pub(crate) has_directive: bool,
    /// Whether the program computes its values as it runs, in a language where constants need not be.
    pub(crate) is_local: bool,
}

#[derive(Clone)]
pub(crate) struct Value {
    /// The parts of `.a[1].b =`, where a subscript is `[`.
    pub(crate) designator: Vec<String>,
    /// With the designator.
    pub(crate) whole: Range<usize>,
    /// Where the expression starts.
    pub(crate) start: usize,
}

impl Statement<'_> {
    pub(crate) fn has(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.tokens.iter().any(|token| is_wanted(token.text))
    }

    /// Without the blocks that it opens or closes, nor what comes before their braces.
    pub(crate) fn span(&self) -> Range<usize> {
        let (mut open, mut first) = (Vec::new(), 0);
        for (index, token) in self.tokens.iter().enumerate() {
            match token.text {
                "{" => open.push(index),
                "}" if open.pop().is_none() => first = index + 1,
                _ => {}
            }
        }
        let last = self.tokens.len() - 1;
        let first = open.last().map_or(first, |brace| brace + 1);
        self.tokens[first.min(last)].start..self.tokens[last].end()
    }

    /// In the order in which they open. Braces with a semicolon between them are no list.
    pub(crate) fn lists(&self) -> Vec<List> {
        let is_constant = self.has(|word| matches!(word, "static" | "constexpr"));
        let is_local = (self.is_nested || self.defines.is_some()) && !is_constant;
        let (mut lists, mut open) = (Vec::new(), Vec::<(usize, usize)>::new());
        for (index, token) in self.tokens.iter().enumerate() {
            if token.text == "{" {
                open.push((index, 0));
            } else if token.text == "}"
                && let Some((start, _)) = open.pop()
            {
                let before = open.last_mut().map_or(0, |(_, inner)| {
                    *inner += 1;
                    *inner - 1
                });
                let inside = &self.tokens[start + 1..index];
                let mut values = comma_separated(inside);
                values.retain(|value| !value.is_empty());
                let list = List {
                    braces: self.tokens[start].start..token.end(),
                    values: values.into_iter().map(value).collect(),
                    nesting: (open.len(), before),
                    has_directive: inside.iter().any(|token| token.kind == TokenKind::Directive),
                    is_local,
                };
                lists.extend((!list.values.is_empty()).then_some(list));
            }
        }
        lists.sort_by_key(|list| list.braces.start);
        lists
    }
}

impl List {
    pub(crate) fn has_designators(&self) -> bool {
        self.values.iter().any(|value| !value.designator.is_empty())
    }
}

pub(crate) fn statements(text: &str) -> Vec<Statement<'_>> {
    let (mut statements, mut tokens) = (Vec::new(), Vec::new());
    let (mut depth, mut conditions) = (0_usize, 0_usize);
    let mut add = |defines, tokens: Vec<_>, is_nested, conditions| {
        if !tokens.is_empty() {
            statements.push(Statement { defines, tokens, is_nested, conditions });
        }
    };
    for token in lex(text).tokens {
        match token.text {
            "{" => depth += 1,
            "}" => depth = depth.saturating_sub(1),
            _ if token.kind == TokenKind::Directive => {
                let words = token.directive_tokens();
                match text_at(&words, 0) {
                    "if" | "ifdef" | "ifndef" => conditions += 1,
                    "endif" => conditions = conditions.saturating_sub(1),
                    "define" if words.len() > 2 => {
                        add(Some(words[1].text), words[2..].to_vec(), false, conditions);
                    }
                    _ => {}
                }
                if tokens.is_empty() {
                    continue;
                }
            }
            _ => {}
        }
        tokens.push(token);
        if token.text == ";" {
            add(None, std::mem::take(&mut tokens), depth > 0, conditions);
        }
    }
    add(None, tokens, depth > 0, conditions);
    statements
}

/// The stretches between the commas that are in no brackets.
pub(crate) fn comma_separated<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let (mut parts, mut start, mut at) = (Vec::new(), 0, 0);
    while at < tokens.len() {
        if tokens[at].text == "," {
            parts.push(&tokens[start..at]);
            start = at + 1;
        }
        at = skip_with_angles(tokens, at);
    }
    parts.push(&tokens[start..]);
    parts
}

fn value(tokens: &[Token<'_>]) -> Value {
    let (mut designator, mut at) = (Vec::new(), 0);
    loop {
        match (text_at(tokens, at), text_at(tokens, at + 1)) {
            (".", name) if tokens.get(at + 1).is_some_and(Token::is_word) => {
                designator.push(name.to_owned());
                at += 2;
            }
            ("[", _) => {
                designator.push("[".to_owned());
                at = skip(tokens, at);
            }
            // GNU C's old form.
            (name, ":") if at == 0 && tokens[0].is_word() => {
                designator.push(name.to_owned());
                at += 1;
            }
            _ => break,
        }
    }
    match text_at(tokens, at) {
        "=" | ":" => at += 1,
        "{" if text_at(tokens, 0) == "." => {}
        // Brackets with no `=` after them start a lambda.
        _ => (designator, at) = (Vec::new(), 0),
    }
    let whole = tokens[0].start..tokens[tokens.len() - 1].end();
    Value { designator, start: tokens.get(at).map_or(whole.end, |token| token.start), whole }
}
