//! `-C`: the types that are asked for by name.

use std::io::Write;
use std::path::Path;

use crate::commands::pahole::text::{Printer, printable, reorganized};
use anyhow::ensure;
use slabfit_binary::{Catalog, Definition, Error, ErrorKind};

use super::Session;
use crate::input::Wanted;
use crate::render;

/// Prints each from the first file that has it, and then fails if any is in none.
pub(super) fn show(session: &Session<'_>, list: &str, out: &mut impl Write) -> anyhow::Result<()> {
    let names = split_names(list);
    ensure!(!names.is_empty(), "-C needs the name of a type");
    let mut texts: Vec<Option<Result<String, Error>>> = vec![None; names.len()];
    for file in &session.args.files {
        let is_open = |index: &usize| !matches!(texts[*index], Some(Ok(_)));
        let open: Vec<usize> = (0..names.len()).filter(is_open).collect();
        let wanted: Vec<String> = open.iter().map(|&index| names[index].clone()).collect();
        if open.is_empty() {
            ensure!(file.exists(), "there is no file {}", file.display());
            continue;
        }
        // Enums take a further pass, so they are read only for a name that is nothing else.
        let mut catalog = session.load(file, Wanted::First(&wanted), !file.is_file())?;
        let is_unknown = |name: &String| {
            catalog.find(name).is_err_and(|error| error.kind() == ErrorKind::UnknownType)
        };
        if catalog.declarations().is_none() && wanted.iter().any(is_unknown) {
            catalog = session.load(file, Wanted::First(&wanted), true)?;
        }
        for index in open {
            let name = &names[index];
            match (catalog.find(name), declaration(session, &catalog, name, file)) {
                (Ok(found), _) => texts[index] = Some(Ok(definition(session, &found, name, file)?)),
                (Err(_), Some(text)) => texts[index] = Some(Ok(text)),
                (Err(error), None) => drop(texts[index].get_or_insert(Err(error))),
            }
        }
    }
    let mut errors = Vec::new();
    for text in texts.into_iter().flatten() {
        match text {
            Ok(text) => writeln!(out, "{text}")?,
            Err(error) => errors.push(error.to_string()),
        }
    }
    ensure!(errors.is_empty(), "{}", errors.join("\n"));
    Ok(())
}

fn definition(
    session: &Session<'_>,
    found: &[&Definition],
    asked: &String,
    file: &Path,
) -> anyhow::Result<String> {
    let first = found.iter().min_by_key(|each| (each.name() != asked, each.position));
    let definition = *first.expect("a search that succeeds finds something");
    let (name, record) = (definition.name(), definition.record());
    let text = if session.args.reorganize {
        let order = record.best_order();
        match order.as_ref().map(|order| order.best_size().doubt()) {
            None => render::warning(&format!("the compiler picks the order of `{name}`")),
            Some(Some(doubt)) => {
                render::warning(&format!("the best order of `{name}` is an estimate: {doubt}"));
            }
            Some(None) => {}
        }
        reorganized(record, order.as_ref(), name, session.style(), session.args.show_reorg_steps)
    } else if definition.aliases().contains(asked) {
        let keyword = record.name().map(|_| format!("{} ", record.kind().keyword()));
        Ok(format!(
            "typedef {}{} {};",
            keyword.unwrap_or_default(),
            printable(name),
            printable(asked)
        ))
    } else {
        Printer::print(record, name, session.style()).map(|text| text + ";")
    };
    let text = text.map_err(|error| session.too_long(name, error))?;
    Ok(session.info(Some(definition), record.origin(), file) + &text)
}

/// An enum, or a typedef of what is no record.
fn declaration(
    session: &Session<'_>,
    catalog: &Catalog,
    name: &str,
    file: &Path,
) -> Option<String> {
    let (all, name) = (catalog.declarations()?, slabfit_layout::names::without_keyword(name));
    let scoped = format!("::{name}");
    let full = all
        .iter()
        .find(|each| each.name() == name)
        .or_else(|| all.iter().find(|each| each.name().ends_with(&scoped)))?;
    let namesakes: Vec<_> = all.iter().filter(|each| each.name() == full.name()).collect();
    Some(
        session.info(None, full.origin(), file)
            + &Printer::declaration(&namesakes, session.style())?,
    )
}

/// Splits at the commas that are outside template arguments.
fn split_names(list: &str) -> Vec<String> {
    let mut depth = 0_usize;
    let names = list.split(|character| {
        match character {
            '<' | '(' => depth += 1,
            '>' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0
    });
    names.map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()
}
