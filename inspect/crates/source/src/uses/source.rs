//! Joins what the compiler saw with the source files as they are written.
//!
//! That gives the right line inside a macro's call of several lines, which the preprocessor puts
//! on one, and shows the matches that the preprocessor left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use rayon::prelude::*;

use super::marks::Target;
use super::unit::Findings;
use super::{Use, UseKind, Uses, classify};
use crate::compile_commands::CompileCommand;
use crate::declaration::tokens::{Token, TokenKind, lex, skip, text_at};
use crate::declaration::{SourceFile, files_under, has_word, is_c_or_cpp_source};

/// For each macro that leads to a target, that target's index and what the macro does with it.
type Macros = HashMap<String, BTreeSet<(usize, UseKind)>>;
/// For each target, its name and the macros that stand for that name.
type Spellings<'a> = Vec<BTreeSet<&'a str>>;
/// The readings of each line of one file, by target and line.
type Lines<'a> = BTreeMap<(usize, u32), &'a [Vec<Option<UseKind>>]>;

/// A token of a source file that names a target, or a macro that leads to one.
struct Match {
    line: u32,
    /// Empty if the name is not selected from anything, and so may be a variable's.
    kinds: Vec<UseKind>,
}

pub(super) fn uses(targets: &[Target<'_>], findings: &Findings, units: &[&CompileCommand]) -> Uses {
    let mut lines: HashMap<&Path, Lines<'_>> = HashMap::default();
    for ((file, line, target), readings) in &findings.mentions {
        lines.entry(file).or_default().insert((*target, *line), readings);
    }
    let mut paths: BTreeSet<PathBuf> =
        findings.files.keys().map(|path| path.to_path_buf()).collect();
    paths.extend(lines.keys().map(|path| path.to_path_buf()));
    if let Some(root) = project_root(units) {
        paths.extend(files_under(&root, is_c_or_cpp_source));
    }
    let files: Vec<_> =
        paths.par_iter().map(|path| (path, SourceFile::read(path, Path::new("")).ok())).collect();
    let is_related = |file: &SourceFile, target: usize| {
        !findings.has_namesake[target]
            || findings.files.get(file.path.as_path()) == Some(&true)
            || has_word(&file.text, targets[target].owner_name)
    };
    let (macros, spellings) =
        macros(files.iter().filter_map(|(_, file)| file.as_ref()), targets, is_related);

    let none = Lines::new();
    let in_file = |(path, file): &(&PathBuf, Option<SourceFile>)| {
        let lines = lines.get(path.as_path()).unwrap_or(&none);
        let is_named = |file: &&SourceFile| {
            let names =
                spellings.iter().flatten().copied().chain(macros.keys().map(String::as_str));
            names
                .into_iter()
                .any(|name| memchr::memmem::find(file.text.as_bytes(), name.as_bytes()).is_some())
        };
        let tokens =
            file.as_ref().filter(is_named).map(|file| lex(&file.text).tokens).unwrap_or_default();
        let mut found = Vec::new();
        for (index, target) in targets.iter().enumerate() {
            let own = lines
                .range((index, 0)..=(index, u32::MAX))
                .map(|(&(_, line), &readings)| (line, readings));
            let mut matches = file
                .iter()
                .flat_map(|file| matches(file, &tokens, index, target, &spellings[index], &macros))
                .collect();
            let compiled = place(file.as_ref(), &tokens, &own.collect(), &mut matches);
            matches.retain(|_| file.as_ref().is_some_and(|file| is_related(file, index)));
            let left_out = matches
                .iter()
                .flat_map(|each: &Match| each.kinds.iter().map(|&kind| (each.line, kind, false)));
            found.extend(
                compiled.into_iter().map(|(line, kind)| (line, kind, true)).chain(left_out).map(
                    |(line, kind, is_compiled)| {
                        let text = file.as_ref().map(|file| file.line_text(line).trim().to_owned());
                        let (file, member) = (path.to_path_buf(), target.path.to_owned());
                        Use {
                            file,
                            line,
                            member,
                            kind,
                            is_compiled,
                            text: text.unwrap_or_default(),
                        }
                    },
                ),
            );
        }
        found
    };
    let uses = files.par_iter().flat_map(in_file).collect();
    let whole = findings.whole.iter().map(|(path, line, kind)| {
        let file = files.iter().find(|(known, _)| **known == **path).and_then(|it| it.1.as_ref());
        let text = file.map(|file| file.line_text(*line).trim().to_owned()).unwrap_or_default();
        let (file, member) = (path.to_path_buf(), String::new());
        Use { file, line: *line, member, kind: *kind, is_compiled: true, text }
    });
    let declaring = files.iter().filter(|(path, _)| findings.declaring.contains(path.as_path()));
    let declaring = declaring.filter_map(|(_, file)| file.as_ref());
    let macros = declaring.flat_map(|file| definitions(file, targets, &macros)).collect();
    Uses { uses, whole: whole.collect(), macros, failures: Vec::new() }
}

/// The macros of a file that lead to a target.
fn definitions(file: &SourceFile, targets: &[Target<'_>], macros: &Macros) -> Vec<Use> {
    let mut found = Vec::new();
    for token in lex(&file.text).tokens {
        let reached = token.defined_macro().and_then(|name| macros.get(name.text));
        for &(target, kind) in reached.into_iter().flatten() {
            let (line, member) = (file.line(token.start), targets[target].path.to_owned());
            let text = file.line_text(line).trim_end_matches('\\').trim().to_owned();
            found.push(Use {
                file: file.path.clone(),
                line,
                member,
                kind,
                is_compiled: true,
                text,
            });
        }
    }
    found
}

/// The folder that holds all the units, unless that is too wide to be one project's.
fn project_root(units: &[&CompileCommand]) -> Option<PathBuf> {
    let holds_all = |folder: &&Path| units.iter().all(|unit| unit.file.starts_with(folder));
    let root = units.first()?.file.ancestors().skip(1).find(holds_all)?.canonicalize().ok()?;
    (root.components().count() > 2 && Some(&root) != std::env::home_dir().as_ref()).then_some(root)
}

fn is_selected(tokens: &[Token<'_>], index: usize) -> bool {
    let before = text_at(tokens, index.wrapping_sub(1));
    matches!(before, "." | "->")
        || (before == "," && classify::offsetof_around(tokens, index).is_some())
}

fn macros<'a>(
    files: impl Iterator<Item = &'a SourceFile>,
    targets: &[Target<'a>],
    is_related: impl Fn(&SourceFile, usize) -> bool + Sync,
) -> (Macros, Spellings<'a>) {
    let files: Vec<&SourceFile> = files.collect();
    let definitions = |file: &&'a SourceFile| -> Vec<(&'a SourceFile, Vec<Token<'a>>)> {
        let words = lex(&file.text)
            .tokens
            .into_iter()
            .filter(|token| token.kind == TokenKind::Directive)
            .map(|directive| directive.directive_tokens());
        words
            .filter(|words| text_at(words, 0) == "define" && words.len() > 2)
            .map(|words| (*file, words))
            .collect()
    };
    let definitions: Vec<_> = files.par_iter().flat_map(definitions).collect();
    let spell = |target: &Target<'a>| {
        let (mut names, mut known) = (BTreeSet::from([target.name]), 0);
        while known < names.len() {
            known = names.len();
            for (_, words) in &definitions {
                if names.contains(words[2].text) && matches!(text_at(words, 3), "" | "." | "[") {
                    names.insert(words[1].text);
                }
            }
        }
        names
    };
    let spellings: Spellings<'a> = targets.iter().map(spell).collect();
    let mut callers: HashMap<&str, Vec<&str>> = HashMap::default();
    let mut pending = Vec::new();
    for (file, words) in &definitions {
        for (index, word) in words.iter().enumerate().skip(2).filter(|(_, word)| word.is_word()) {
            callers.entry(word.text).or_default().push(words[1].text);
            for (number, target) in targets
                .iter()
                .enumerate()
                .filter(|(number, _)| spellings[*number].contains(word.text))
            {
                if is_selected(words, index) && is_related(file, number) {
                    pending.push((
                        words[1].text,
                        number,
                        classify::kind(&words[2..], index - 2, target.dimensions),
                    ));
                }
            }
        }
    }
    let mut macros = Macros::default();
    while let Some((name, target, kind)) = pending.pop() {
        if macros.entry(name.to_owned()).or_default().insert((target, kind)) {
            pending.extend(
                callers.get(name).into_iter().flatten().map(|&caller| (caller, target, kind)),
            );
        }
    }
    (macros, spellings)
}

/// Those outside directives, in order.
fn matches(
    file: &SourceFile,
    tokens: &[Token<'_>],
    number: usize,
    target: &Target<'_>,
    spellings: &BTreeSet<&str>,
    macros: &Macros,
) -> Vec<Match> {
    let mut found = Vec::new();
    for (index, token) in
        tokens.iter().enumerate().filter(|(_, token)| token.kind == TokenKind::Word)
    {
        let through_macro =
            macros.get(token.text).into_iter().flatten().filter(|(each, _)| *each == number);
        let mut kinds: Vec<UseKind> = through_macro.map(|&(_, kind)| kind).collect();
        let is_name = spellings.contains(token.text);
        if is_name && is_selected(tokens, index) {
            kinds = vec![classify::kind(tokens, index, target.dimensions)];
        }
        if is_name || !kinds.is_empty() {
            found.push(Match { line: file.line(token.start), kinds });
        }
    }
    found
}

/// The line and kind of each compiled use. Takes from `matches` those that the compiler saw.
fn place(
    file: Option<&SourceFile>,
    tokens: &[Token<'_>],
    lines: &BTreeMap<u32, &[Vec<Option<UseKind>>]>,
    matches: &mut Vec<Match>,
) -> Vec<(u32, UseKind)> {
    let (mut placed, mut seen) = (Vec::new(), BTreeSet::new());
    for (&line, readings) in lines {
        let last = file.map_or(line, |file| last_line_of_calls(file, tokens, line));
        let from = matches.partition_point(|each| each.line < line);
        let within = matches[from..].iter().take_while(|each| each.line <= last);
        // A later line that the compiler reports by itself was not folded into this one.
        let folded: Vec<&Match> =
            within.filter(|each| each.line == line || !lines.contains_key(&each.line)).collect();
        for kinds in *readings {
            let used = folded.len().min(kinds.len());
            seen.extend(folded[..used].iter().map(|each| each.line));
            // A macro may repeat its arguments, so there can be more mentions than matches.
            let line_of = |mention: usize| {
                folded.get(mention * used / kinds.len()).map_or(line, |each| each.line)
            };
            placed.extend(
                kinds
                    .iter()
                    .enumerate()
                    .filter_map(|(mention, kind)| Some((line_of(mention), (*kind)?))),
            );
        }
    }
    matches.retain(|each| !seen.contains(&each.line));
    placed
}

/// Where the last of the calls that start on `line` ends.
fn last_line_of_calls(file: &SourceFile, tokens: &[Token<'_>], line: u32) -> u32 {
    let first = tokens.partition_point(|token| file.line(token.start) < line);
    let on_line = (first..tokens.len()).take_while(|&index| file.line(tokens[index].start) == line);
    let is_call = |&index: &usize| {
        tokens[index].is_word()
            && text_at(tokens, index + 1) == "("
            && !matches!(tokens[index].text, "if" | "while" | "for")
    };
    on_line
        .filter(is_call)
        .map(|index| file.line(tokens[skip(tokens, index + 1) - 1].start))
        .max()
        .unwrap_or(line)
}
