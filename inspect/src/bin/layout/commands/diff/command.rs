//! `layout diff`: how types changed between two builds.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use slabfit_inspect::{Catalog, Definition, ErrorKind};
use slabfit_layout::diff::{Diff, TypeSet};

use crate::allocators::AllocatorArgs;
use crate::commands::diff::{json, report};
use crate::input::InputArgs;
use crate::render::OutputArgs;
use crate::selection;

const EXAMPLES: &str = "\
Examples:
  layout diff old/postgres new/postgres RelationData
  layout diff layout.snapshot target/debug/server --format markdown
  layout diff vmlinux.old vmlinux 'xfs_*' --allocator kmalloc";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A binary, object, archive or snapshot; a C or C++ source or header; or pg:HEADER
    old: PathBuf,
    /// Likewise
    new: PathBuf,
    /// Compare only these types; * and ? make a pattern [default: every type]
    #[arg(value_name = "TYPE")]
    types: Vec<String>,
    /// Exit with 1 if anything differs
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    allocators: AllocatorArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    reading: InputArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    // Freeing two kernels' types one by one would take longer than comparing them.
    let load = |input| -> anyhow::Result<&Catalog> {
        Ok(Box::leak(Box::new(args.reading.load(input, selection::wanted(&args.types))?)))
    };
    let (old, new) = (load(&args.old)?, load(&args.new)?);
    let [old_types, new_types] = picked([old, new], &args.types)?.map(TypeSet::from_iter);
    let diff = Diff::new(&old_types, &new_types);
    let is_incomplete = !old.is_complete() || !new.is_complete();
    let allocators = args.allocators.chosen(Some(new))?;
    let title = format!("From {} to {}", args.old.display(), args.new.display());
    args.output.format.print(
        || Ok(report::document(&diff, &title, &allocators, is_incomplete)),
        || Ok(json::Report::new(&diff, &allocators, is_incomplete)),
    )?;
    Ok(if args.exit_code && !diff.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// A name may be missing from one input, as that of a type added or removed is, but not from both.
fn picked<'a>(
    catalogs: [&'a Catalog; 2],
    names: &[String],
) -> anyhow::Result<[Vec<&'a Definition>; 2]> {
    if names.is_empty() {
        return Ok(catalogs.map(|catalog| catalog.definitions().iter().collect()));
    }
    let mut picked = [Vec::new(), Vec::new()];
    for name in names {
        let found = catalogs.map(|catalog| selection::matching(catalog, name));
        let is_in_neither = found.iter().all(Result::is_err);
        for (side, found) in found.into_iter().enumerate().rev() {
            match found {
                Ok(definitions) => picked[side].extend(definitions),
                Err(error) if is_in_neither || is_ambiguous(&error) => bail!(error),
                Err(_) => {}
            }
        }
    }
    picked.iter_mut().for_each(selection::in_catalog_order);
    Ok(picked)
}

fn is_ambiguous(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<slabfit_inspect::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::AmbiguousType)
}
