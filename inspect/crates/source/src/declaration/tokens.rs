//! C and C++ as tokens, before preprocessing.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenKind {
    Word,
    /// A number, a string or a character.
    Literal,
    Punctuation,
    /// A whole logical line that starts with `#`.
    Directive,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub(crate) kind: TokenKind,
    pub(crate) text: &'a str,
    pub(crate) start: usize,
}

impl<'a> Token<'a> {
    pub(crate) fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub(crate) fn is_word(&self) -> bool {
        self.kind == TokenKind::Word
    }

    /// Whether it is spelled as macros are.
    pub(crate) fn is_capitals(&self) -> bool {
        self.is_word() && self.text.len() > 1 && !self.text.contains(char::is_lowercase)
    }

    /// The tokens of a directive after its `#`.
    pub(crate) fn directive_tokens(&self) -> Vec<Token<'a>> {
        let mut tokens = lex(&self.text[1..]).tokens;
        tokens.iter_mut().for_each(|token| token.start += self.start + 1);
        tokens
    }

    /// The macro's name, if this is a `#define`.
    pub(crate) fn defined_macro(&self) -> Option<Token<'a>> {
        let words = (self.kind == TokenKind::Directive).then(|| self.directive_tokens())?;
        words.get(1).copied().filter(|_| words[0].text == "define")
    }
}

pub(crate) struct Lexed<'a> {
    pub(crate) tokens: Vec<Token<'a>>,
    pub(crate) comments: Vec<Range<usize>>,
}

pub(crate) fn lex(text: &str) -> Lexed<'_> {
    let mut lexed = Lexed { tokens: Vec::new(), comments: Vec::new() };
    let (mut at, mut starts_line) = (0, false);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        if first.is_whitespace() || matches!(first, '\\' | '\u{feff}') {
            starts_line |= first == '\n' && !is_continued(&text[..at]);
            at += first.len_utf8();
        } else if let Some(length) = comment_length(rest) {
            lexed.comments.push(at..at + length);
            at += length;
        } else {
            let is_directive = first == '#' && (starts_line || lexed.tokens.is_empty());
            let (kind, length) = if is_directive {
                (TokenKind::Directive, directive_length(rest))
            } else {
                token(rest)
            };
            lexed.tokens.push(Token { kind, text: &rest[..length], start: at });
            (at, starts_line) = (at + length, false);
        }
    }
    lexed
}

fn is_continued(line: &str) -> bool {
    line.trim_end_matches('\r').ends_with('\\')
}

pub(super) fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

/// `text` is not empty, and starts with neither a space nor a comment.
fn token(text: &str) -> (TokenKind, usize) {
    let word = text.find(|each| !is_word_character(each)).unwrap_or(text.len());
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        let is_part = |each| is_word_character(each) || matches!(each, '.' | '\'');
        (TokenKind::Literal, text.find(|each| !is_part(each)).unwrap_or(text.len()))
    } else if let Some(length) = raw_string_length(text, word) {
        (TokenKind::Literal, length)
    } else if word > 0 {
        (TokenKind::Word, word)
    } else if text.starts_with(['"', '\'']) {
        (TokenKind::Literal, quoted_length(text))
    } else if let Some(length) = operator_length(text.as_bytes()) {
        (TokenKind::Punctuation, length)
    } else {
        (TokenKind::Punctuation, text.chars().next().map_or(1, char::len_utf8))
    }
}

/// Shifts are left as two tokens, since `>>` also closes two templates.
fn operator_length(text: &[u8]) -> Option<usize> {
    match text {
        [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] => Some(3),
        [b'-', b'>', ..] => Some(2),
        [first, b'=', ..] if b"=!<>+-*/%&|^".contains(first) => Some(2),
        [first, second, ..] if first == second && b":&|+-".contains(first) => Some(2),
        _ => None,
    }
}

fn raw_string_length(text: &str, prefix: usize) -> Option<usize> {
    let is_raw = matches!(&text[..prefix], "R" | "LR" | "uR" | "UR" | "u8R");
    let (delimiter, _) = text[prefix..].strip_prefix('"').filter(|_| is_raw)?.split_once('(')?;
    let end = format!("){delimiter}\"");
    Some(text.find(&end)? + end.len())
}

/// A quote that its line leaves open is prose, as under `#if 0`, and stands alone.
fn quoted_length(text: &str) -> usize {
    let (bytes, mut at) = (text.as_bytes(), 1);
    while let Some(&byte) = bytes.get(at).filter(|&&byte| byte != b'\n') {
        if byte == bytes[0] {
            return at + 1;
        }
        at += if bytes[at..].starts_with(b"\\\r\n") { 3 } else { 1 + usize::from(byte == b'\\') };
    }
    1
}

fn comment_length(text: &str) -> Option<usize> {
    if let Some(inside) = text.strip_prefix("/*") {
        return Some(inside.find("*/").map_or(text.len(), |length| length + 4));
    }
    text.starts_with("//").then(|| {
        let mut ends = text.match_indices('\n').map(|(at, _)| at);
        let end = ends.find(|&at| !is_continued(&text[..at])).unwrap_or(text.len());
        text[..end].trim_end_matches('\r').len()
    })
}

fn directive_length(text: &str) -> usize {
    let mut at = 1;
    while let Some(next) = text[at..].chars().next() {
        if next == '\n' && !is_continued(&text[..at]) {
            break;
        }
        let quoted = || matches!(next, '"' | '\'').then(|| quoted_length(&text[at..]));
        at += comment_length(&text[at..]).or_else(quoted).unwrap_or(next.len_utf8());
    }
    text[..at].trim_end_matches('\r').len()
}

/// The text of the token at `index`, or nothing past the end.
pub(crate) fn text_at<'a>(tokens: &[Token<'a>], index: usize) -> &'a str {
    tokens.get(index).map_or("", |token| token.text)
}

/// The index after the token at `index`, or after the brackets that it opens.
pub(crate) fn skip(tokens: &[Token<'_>], index: usize) -> usize {
    let mut depth = 0_usize;
    for (at, token) in tokens.iter().enumerate().skip(index) {
        match token.text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 {
            return at + 1;
        }
    }
    tokens.len()
}

/// As [`skip`], but template arguments count as brackets too.
pub(crate) fn skip_with_angles(tokens: &[Token<'_>], index: usize) -> usize {
    if text_at(tokens, index) != "<" || index == 0 || !tokens[index - 1].is_word() {
        return skip(tokens, index);
    }
    let (mut depth, mut at) = (0, index);
    while !matches!(text_at(tokens, at), "" | ";" | ")" | "}") {
        match tokens[at].text {
            "<" => depth += 1,
            ">" if depth == 1 => return at + 1,
            ">" => depth -= 1,
            _ => {}
        }
        at = skip(tokens, at);
    }
    index + 1
}

/// The indexes of the tokens that are in no brackets. Those that open brackets are among them.
pub(crate) fn outermost(tokens: &[Token<'_>]) -> Vec<usize> {
    let next = |&index: &usize| Some(skip_with_angles(tokens, index));
    std::iter::successors(Some(0), next).take_while(|&index| index < tokens.len()).collect()
}

/// What stands between `struct`, `union`, `class` or `enum` and the brace of a definition.
pub(crate) struct Head {
    pub(crate) name: Option<usize>,
    pub(crate) brace: usize,
}

impl Head {
    /// The definition that the token at `keyword` starts, if it starts one.
    pub(crate) fn at(tokens: &[Token<'_>], keyword: usize) -> Option<Self> {
        if !matches!(text_at(tokens, keyword), "struct" | "union" | "class" | "enum") {
            return None;
        }
        let (mut name, mut is_in_bases, mut at) = (None, false, keyword + 1);
        loop {
            let token = tokens.get(at)?;
            match token.text {
                "{" => return Some(Self { name, brace: at }),
                ";" | "}" | ")" | "=" => return None,
                _ if is_in_bases => {}
                ":" => is_in_bases = true,
                // The word before was an attribute, unless this is a function that returns a struct.
                "(" if name.is_some() && tokens[at - 2].is_word() && at - 2 > keyword => {
                    tokens[at - 2].is_capitals().then_some(())?;
                    name = None;
                }
                "(" => name = None,
                "[" | "<" | "::" | "final" | "class" | "struct" => {}
                _ if token.is_word() => name = Some(at),
                _ => return None,
            }
            at = skip_with_angles(tokens, at);
        }
    }
}
