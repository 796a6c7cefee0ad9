//! Finds a record's braces in a C or C++ file.

use slabfit_layout::names::stem;
use slabfit_layout::{Origin, Record};

use super::members::Matcher;
use super::tokens::{Head, Token, lex, skip, text_at};
use super::{Declaration, Refusal, SourceError, SourceFile};

pub(super) fn declaration(
    file: SourceFile,
    name: &str,
    record: &Record,
) -> Result<Declaration, SourceError> {
    let lexed = lex(&file.text);
    let tokens = &lexed.tokens[..];
    let recorded_line = record.origin().and_then(Origin::line);
    let heads: Vec<(usize, Head)> = (0..tokens.len())
        .filter_map(|keyword| Some((keyword, Head::at(tokens, keyword)?)))
        .collect();
    let is_named = |(keyword, head): &&(usize, Head)| {
        let close = skip(tokens, head.brace);
        let typedefs = || &tokens[close..statement_end(tokens, close)];
        match record.name() {
            _ if tokens[*keyword].text == "enum" => false,
            Some(tag) if head.name.is_some() => {
                head.name.is_some_and(|at| tokens[at].text == stem(tag))
            }
            _ => typedefs().iter().any(|token| token.text == stem(name)),
        }
    };
    let is_on_line = |(keyword, head): &&(usize, Head)| {
        let lines = file.line(tokens[*keyword].start)..=file.line(tokens[head.brace].start);
        recorded_line.is_some_and(|line| lines.contains(&line))
    };
    let named: Vec<&(usize, Head)> = heads.iter().filter(is_named).collect();
    let (chosen, shift) = match (named.iter().copied().find(is_on_line), &named[..]) {
        (Some(chosen), _) => (chosen, 0),
        // Lines were added or removed above it.
        (None, [only]) => {
            let line = file.line(tokens[only.1.name.unwrap_or(only.1.brace)].start);
            (*only, recorded_line.map_or(0, |recorded| i64::from(line) - i64::from(recorded)))
        }
        (None, []) => return Err(missing(&file, tokens, name, recorded_line)),
        (None, [(keyword, _), ..]) => {
            let difference = format!("no definition of {name} is on the line that it records");
            return Err(file.mismatch(tokens[*keyword].start, &difference));
        }
    };
    let (keyword, head) = (chosen.0, &chosen.1);
    let close = skip(tokens, head.brace);
    let is_template = name.contains('<');
    let matcher = Matcher {
        file: &file,
        comments: &lexed.comments,
        macros: tokens.iter().filter_map(|token| Some(token.defined_macro()?.text)).collect(),
        shift,
        is_template,
    };
    let body = matcher.body(&tokens[keyword..close], head.brace - keyword, record, 0)?;
    let encloses =
        |(_, outer): &(usize, Head)| outer.brace < keyword && skip(tokens, outer.brace) > close;
    let has_outer_scope = is_template || heads.iter().any(encloses);
    let head = tokens[keyword].start..tokens[head.brace].start;
    let end = tokens[statement_end(tokens, close) - 1].end();
    Ok(Declaration { file, language: record.language(), head, body, end, has_outer_scope })
}

/// The index after the next semicolon.
fn statement_end(tokens: &[Token<'_>], mut at: usize) -> usize {
    while !matches!(text_at(tokens, at), "" | ";") {
        at = skip(tokens, at);
    }
    tokens.len().min(at + 1)
}

fn missing(file: &SourceFile, tokens: &[Token<'_>], name: &str, line: Option<u32>) -> SourceError {
    let on_line = |index: &usize| Some(file.line(tokens[*index].start)) == line;
    let is_call = |index: &usize| tokens[*index].is_word() && text_at(tokens, index + 1) == "(";
    match (0..tokens.len()).filter(on_line).find(is_call) {
        Some(index) if tokens[index].is_capitals() => {
            let Token { text, start, .. } = tokens[index];
            let message =
                format!("the macro {text} declares {name}, so it has to be edited by hand");
            file.refuse(Refusal::Macro, start, message)
        }
        _ => {
            let message = format!(
                "{name} is not declared here. Either a macro makes it, or the source no longer \
                 matches the binary"
            );
            SourceError::new(Refusal::NotFound, message).at(Origin::new(&file.name, line))
        }
    }
}
