//! The reasons for the fields of a Rust struct to keep their order.

use std::path::Path;

use slabfit_layout::Record;
use slabfit_layout::names::stem;

use super::dependencies::Need;
use super::effects::runs_code;
use super::order::in_sequence;
use super::ranges::{AS_BOUND, Declared, Hold, declared};
use crate::declaration::{Declaration, SourceFile, files_under, has_word};

/// Derived traits whose results or stored forms follow the order of the fields.
const ORDERED_DERIVES: [&str; 12] = [
    "PartialOrd",
    "Ord",
    "Serialize",
    "Deserialize",
    "BorshSerialize",
    "BorshDeserialize",
    "Encode",
    "Decode",
    "Pod",
    "FromBytes",
    "IntoBytes",
    "AsBytes",
];
/// Their output follows the order too, though many programs would not mind.
const SHOWING_DERIVES: [&str; 2] = ["Hash", "Debug"];

pub(super) fn needs(
    declaration: &Declaration,
    name: &str,
    record: &Record,
    heeds_intent: bool,
) -> Vec<Need> {
    let (members, head) =
        (declared(&declaration.body, record), declaration.text(&declaration.head));
    let attributes = head.rsplit_once("struct ").map_or(head, |(attributes, _)| attributes);
    let showing = SHOWING_DERIVES.into_iter().filter(|_| heeds_intent);
    let mut derives = ORDERED_DERIVES.into_iter().chain(showing);
    if let Some(name) = derives.find(|name| has_word(attributes, name)) {
        let at = declaration.head.start + attributes.find(name).unwrap_or(0);
        let is_optional = SHOWING_DERIVES.contains(&name);
        let remedy = if is_optional { " (--ignore-intent allows the change)" } else { "" };
        let place = declaration.file.place(at);
        let why = format!("the derived {name} takes the fields in their order{remedy}");
        let need =
            |it: &[Declared<'_>]| Need::of_order(it[0].position, it[1].position, &place, &why);
        return members.windows(2).map(need).collect();
    }
    let root = &declaration.file.root;
    let paths = files_under(root, |path: &Path| path.extension().is_some_and(|it| it == "rs"));
    let files = paths.iter().filter_map(|path| SourceFile::read(path, root).ok());
    let mut needs: Vec<Need> =
        files.flat_map(|file| of_offsets(&file, stem(name), &members)).collect();
    let is_dropped =
        |it: &&Declared<'_>| !has_word(attributes, "Copy") && runs_code(it.member.ty(), &|_| true);
    let why = "this field is dropped after an earlier one";
    needs.extend(in_sequence(declaration, members.iter().filter(is_dropped), why));
    needs
}

/// Nothing crosses a field that `offset_of!` names, except on the way from it to its object.
fn of_offsets(file: &SourceFile, name: &str, members: &[Declared<'_>]) -> Vec<Need> {
    if !has_word(&file.text, name) {
        return Vec::new();
    }
    let aliases = file.text.split("type ").skip(1).filter_map(|rest| {
        let (alias, ty) = rest.split(';').next()?.split_once('=')?;
        has_word(ty, name).then(|| stem(alias.trim()))
    });
    let names: Vec<&str> = aliases.chain([name, "Self"]).collect();
    let of_call = |(at, word): (usize, &str)| {
        let arguments = file.text[at + word.len()..].split([')', ']', '}']).next()?;
        let (ty, path) = arguments.trim_end().trim_end_matches(',').rsplit_once(',')?;
        let field = path.split('.').next()?.trim().trim_start_matches("r#");
        let index = members.iter().position(|each| each.member.name() == Some(field))?;
        let left = file.text[..at].rsplit([';', '{', '}']).next()?;
        let called = left.rsplit_once('(').map_or("", |(called, _)| called);
        let is_from_field = called.ends_with(".sub") || called.ends_with("byte_sub");
        // An assertion is of the offset itself, which all the earlier fields decide.
        let first = if left.contains("assert") { 0 } else { index };
        (names.iter().any(|name| has_word(ty, name)) && !is_from_field)
            .then(|| Hold::of(first..index + 1, AS_BOUND).needs(members, &file.place(at)))
    };
    file.text.match_indices("offset_of!").filter_map(of_call).flatten().collect()
}
