//! The reasons for members to keep their order that lie in what a program does with them.

use std::collections::BTreeSet;
use std::sync::Arc;

use rayon::prelude::*;
use slabfit_layout::Language;

use super::constructors::Constructor;
use super::dependencies::Need;
use super::effects::{Effects, runs_code};
use super::macros::Macros;
use super::ranges::{Declared, Finder, Hold};
use super::suspects;
use crate::declaration::tokens::{Head, Token, lex, outermost, skip, text_at};
use crate::declaration::{Declaration, SourceError, SourceFile};
use crate::tree::{Tree, Unit};
use crate::unit::syntax::before;

pub(super) fn in_sequence<'a>(
    declaration: &Declaration,
    members: impl Iterator<Item = &'a Declared<'a>>,
    why: &str,
) -> Vec<Need> {
    let positions: Vec<usize> = members.map(|each| each.position).collect();
    let need = |it: &[usize]| Need::of_order(it[0], it[1], &declaration.file.place(it[1]), why);
    positions.windows(2).map(need).collect()
}

pub(super) struct Survey<'t> {
    /// Those that a C or C++ patch can affect.
    pub(super) units: Vec<Unit<'t>>,
    /// What their code needs of the order.
    pub(super) needs: Vec<Need>,
    /// The words that could be classes which run code as they are made or ended.
    pub(super) classes: BTreeSet<String>,
}

pub(super) fn survey<'t>(
    finder: &Finder<'_>,
    tree: &'t Tree<'_>,
) -> Result<Survey<'t>, SourceError> {
    let (declaration, members) = (finder.declaration, finder.members);
    let is_cpp = declaration.language == Language::Cpp;
    let pointers = finder.pointers.iter().map(String::as_str);
    let naming =
        tree.mentioning(&pointers.chain(finder.type_names.iter().copied()).collect::<Vec<_>>());
    let holding = (!tree.is_small()).then(|| suspects::holding(tree, finder.type_names));
    let names: Vec<&str> = members.iter().filter_map(|each| each.member.name()).collect();
    let files: Vec<Arc<SourceFile>> = match &holding {
        Some(holding) => suspects::of_layout(tree, holding, finder.type_names, &names),
        None => naming.clone(),
    };
    let surveyed = tree.units(&files, |unit| {
        let tokens = unit.own_tokens();
        let holds = finder.holds(&tokens).into_iter().chain(finder.headers(&tokens)).map(|hold| {
            let (file, line) = unit.place(tokens[hold.token].start);
            (hold, tree.origin(file, Some(line)))
        });
        (holds.collect::<Vec<_>>(), if is_cpp { constructed(&tokens) } else { BTreeSet::new() })
    })?;
    let (mut units, mut holds, mut classes) = (Vec::new(), Vec::new(), BTreeSet::new());
    for (unit, (own_holds, own_classes)) in surveyed {
        units.push(unit);
        holds.extend(own_holds);
        classes.extend(own_classes);
    }
    // In C++ a member is known by its name alone, which counts only where the type is named too.
    let names_type = |file: &str| naming.iter().any(|each| each.name == file);
    holds.retain(|(hold, place)| !(is_cpp && hold.is_by_name()) || names_type(place.file()));
    // The files as they are written also have the units that are not compiled.
    holds.par_extend(naming.par_iter().flat_map_iter(|file| {
        let tokens = lex(&file.text).tokens;
        let placed = |hold: Hold| {
            let place = file.place(tokens[hold.token].start);
            (hold, place)
        };
        finder.holds(&tokens).into_iter().map(placed).collect::<Vec<_>>()
    }));
    if let Some((words, files)) = holding.filter(|_| finder.heeds_intent) {
        // A file may write out a holder that a header declares, and never name the type.
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        holds.par_extend(files.par_iter().filter_map(|file| {
            let tokens = lex(&file.text).tokens;
            let hold = finder.transfer(&tokens, &words)?;
            let place = file.place(tokens[hold.token].start);
            Some((hold, place))
        }));
    }
    let mut seen = BTreeSet::new();
    holds.retain(|(hold, _)| seen.insert((hold.members.start, hold.members.end)));
    let mut needs: Vec<Need> =
        holds.iter().flat_map(|(hold, place)| hold.needs(members, place)).collect();
    needs.extend(finder.tail_needs());
    Ok(Survey { units, needs, classes })
}

fn constructed(tokens: &[Token<'_>]) -> BTreeSet<String> {
    let is_special = |&index: &usize| {
        let starts_member = matches!(
            before(tokens, index),
            "~" | "{" | "}" | ";" | ":" | ">" | "explicit" | "inline" | "constexpr"
        );
        tokens[index].is_word() && starts_member && text_at(tokens, index + 1) == "("
    };
    let with_defaults = (0..tokens.len()).filter_map(|keyword| {
        let head = Head::at(tokens, keyword)?;
        head.name.filter(|_| has_default_with_effect(tokens, head.brace))
    });
    let names = (0..tokens.len()).filter(is_special).chain(with_defaults);
    names.map(|index| tokens[index].text.to_owned()).collect()
}

/// Whether a member of the class with this brace has a default such as `= ++count`.
fn has_default_with_effect(tokens: &[Token<'_>], brace: usize) -> bool {
    let body = tokens.get(brace + 1..skip(tokens, brace) - 1).unwrap_or_default();
    let starts = outermost(body);
    let mut statements = starts.split(|&at| body[at].text == ";" || before(body, at) == "}");
    statements.any(|statement| {
        let is_other = |&at: &usize| matches!(body[at].text, "(" | "static" | "using" | "operator");
        let mut head = statement.iter().take_while(|at| !is_other(at));
        head.find(|&&at| matches!(body[at].text, "=" | "{")).is_some_and(|&start| {
            let value = &body[start + 1..skip(body, statement[statement.len() - 1])];
            Effects::of(value, &[]).changes_anything()
        })
    })
}

/// What making and ending the members of a C++ class needs.
pub(super) fn of_construction(
    finder: &Finder<'_>,
    classes: &BTreeSet<String>,
    constructors: &[Constructor],
    macros: &Macros<'_>,
) -> Vec<Need> {
    let (declaration, members) = (finder.declaration, finder.members);
    if declaration.language != Language::Cpp {
        return Vec::new();
    }
    let has_code = |it: &Declared<'_>| runs_code(it.member.ty(), &|name| classes.contains(name));
    let why = "this member's constructor or destructor runs in turn with an earlier one's";
    let mut needs = in_sequence(declaration, members.iter().filter(|it| has_code(it)), why);
    for constructor in constructors.iter().map(Some).chain([None]) {
        needs.extend(construction(declaration, members, constructor, &has_code, macros));
    }
    needs
}

/// What one constructor needs, or the members' defaults by themselves.
fn construction(
    declaration: &Declaration,
    members: &[Declared<'_>],
    constructor: Option<&Constructor>,
    has_code: &dyn Fn(&Declared<'_>) -> bool,
    macros: &Macros<'_>,
) -> Vec<Need> {
    let effects = |each: &Declared<'_>| {
        let mut listed = constructor.into_iter().flat_map(|it| &it.initializers);
        let listed = listed.find(|it| Some(it.member.as_str()) == each.member.name());
        let by_default = || {
            let value = macros.with_bodies(declaration.text(each.default.as_ref()?));
            Some(Effects::of(&lex(&value).tokens[1..], &[]))
        };
        let effects = listed.map(|it| it.effects.clone()).or_else(by_default).unwrap_or_default();
        (each.position, if has_code(each) { effects.with_a_call() } else { effects })
    };
    let place = constructor
        .map_or(declaration.file.place(declaration.head.start), |it| it.file.place(it.position));
    let why = "the members' values are computed in their order, and one may affect another";
    Effects::needs(&members.iter().map(effects).collect::<Vec<_>>(), &place, why)
}
