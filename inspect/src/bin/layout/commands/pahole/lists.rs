//! Every type that passes the filters: in full, or a line for each.

use std::collections::HashSet;
use std::io::Write;
use std::path::Path;

use crate::commands::pahole::text::{Printer, Rows, Users, printable};
use slabfit_binary::{Catalog, Definition};

use super::{Args, Session};
use crate::input::Wanted;
use crate::render;
use crate::render::text::counted;

pub(super) fn show(session: &Session<'_>, out: &mut impl Write) -> anyhow::Result<()> {
    let args = session.args;
    if args.reorganize {
        render::warning("-R changes nothing without -C; -P lists what reordering would save");
    }
    let (mut catalogs, mut chosen, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for file in &args.files {
        // Freeing a kernel's types one by one would take longer than listing them.
        let catalog: &Catalog = Box::leak(Box::new(session.load(file, Wanted::All, false)?));
        let mut own: Vec<&Definition> =
            catalog.definitions().iter().filter(|each| passes_filters(args, each)).collect();
        own.sort_by_key(|definition| definition.position);
        if args.files.len() > 1 {
            own.retain(|definition| !seen.contains(&identity(definition)));
            seen.extend(own.iter().map(|definition| identity(definition)));
        }
        chosen.extend(own.into_iter().map(|definition| (definition, file.as_path())));
        catalogs.push(catalog);
    }
    if let Some(target) = args.contains.as_ref().or(args.find_pointers_to.as_ref()) {
        return show_users(args, &catalogs, &chosen, target, out);
    }
    if args.packable {
        return show_packable(&chosen, out);
    }
    if args.sort && !args.sizes {
        chosen.sort_by_key(|(definition, _)| definition.name());
    }
    for (definition, file) in chosen {
        let (name, record) = (definition.name(), definition.record());
        if args.sizes {
            writeln!(out, "{}\t{}\t{}", printable(name), record.size(), Rows::of(record).holes())?;
        } else {
            let text = Printer::print(record, name, session.style());
            let text = text.map_err(|error| session.too_long(name, error))?;
            writeln!(out, "{}{text};", session.info(Some(definition), record.origin(), file))?;
        }
    }
    Ok(())
}

/// Equal for a type that several files have.
fn identity(definition: &Definition) -> (&str, u64, Vec<String>) {
    let members = definition.record().members().iter();
    let members =
        members.map(|member| format!("{:?} {:?} {}", member.name(), member.range(), member.ty()));
    (definition.name(), definition.record().size(), members.collect())
}

fn passes_filters(args: &Args, definition: &Definition) -> bool {
    let record = definition.record();
    (args.anon_include || record.name().is_some())
        && args.prefix_filter.as_ref().is_none_or(|start| definition.name().starts_with(start))
        && args.holes.is_none_or(|least| Rows::of(record).holes() >= least)
        && args.bit_holes.is_none_or(|least| Rows::of(record).bit_holes() >= least)
}

/// `-i` and `-f`.
fn show_users(
    args: &Args,
    catalogs: &[&Catalog],
    chosen: &[(&Definition, &Path)],
    target: &str,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let are_pointers = args.contains.is_none();
    let names = catalogs.iter().map(|catalog| Users::full_name(catalog, target, are_pointers));
    let name = names
        .reduce(|first, next| first.or_else(|error| next.or(Err(error))))
        .unwrap_or(Ok(target))?;
    let users = Users::new(chosen.iter().map(|&(definition, _)| definition), are_pointers);
    if are_pointers {
        for (definition, member) in users.of(name) {
            writeln!(
                out,
                "{}: {}",
                printable(definition.name()),
                printable(member.name().unwrap_or_default())
            )?;
        }
        return Ok(());
    }
    for (depth, definition) in users.containers(name, args.recursive) {
        writeln!(out, "{}{}", "\t\t".repeat(depth), printable(definition.name()))?;
    }
    Ok(())
}

fn show_packable(chosen: &[(&Definition, &Path)], out: &mut impl Write) -> anyhow::Result<()> {
    let mut estimates = 0;
    for (definition, _) in chosen {
        let (name, size) = (printable(definition.name()), definition.record().size());
        if let Some(best) = definition.record().best_size().filter(|best| best.size() < size) {
            writeln!(out, "{name}\t{size}\t{}\t{}", best.size(), size - best.size())?;
            estimates += u64::from(best.doubt().is_some());
        }
    }
    if estimates > 0 {
        let types = counted(estimates, "type");
        render::warning(&format!(
            "the best size is an estimate for {types}; `layout list` marks them"
        ));
    }
    Ok(())
}
