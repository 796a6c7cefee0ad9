//! `layout diff`: how types changed between two builds.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;
use slabfit_binary::{Catalog, Reader, Selection};
use slabfit_layout::diff::Diff;

use super::{Setting, json, report};
use crate::allocators::{self, AllocatorArgs, TailArgs};
use crate::input::{InputArgs, Wanted};
use crate::render::{self, OutputArgs};
use crate::selection::{self, PathArgs};

const EXAMPLES: &str = "\
Examples:
  layout diff old/postgres new/postgres RelationData
  layout diff layout.snapshot target/debug/server --format markdown
  layout diff vmlinux.old vmlinux 'xfs_*' --allocator kmalloc
  layout diff vmlinux.old vmlinux --path fs/xfs --exit-code";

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
    /// Exit with 1 if anything differs, and with 2 if part of an input cannot be read
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    paths: PathArgs,
    #[command(flatten)]
    allocators: AllocatorArgs,
    #[command(flatten)]
    tail: TailArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    reading: InputArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    crate::input::ensure_one_dash([&args.old, &args.new])?;
    let (old, new) = (load(&args, &args.old)?, load(&args, &args.new)?);
    let mut picked = selection::picked([old, new], &args.types)?;
    let filter = args.paths.filter(&[old, new])?;
    if !filter.is_empty() {
        Selection::retain_paths_of_both(&mut picked, &filter);
        ensure!(!picked.iter().all(Selection::is_empty), selection::NOTHING_LEFT);
    }
    let diff = Diff::new(&picked[0].types(), &picked[1].types());
    if !diff.has_compared_declarations() {
        render::warning(NO_DECLARATIONS);
    }
    if !diff.has_compared_conventions() {
        render::warning(crate::report::conventions::NOT_RECORDED);
    }
    let allocators = args.allocators.chosen(Some(new))?;
    let setting = Setting {
        mismatches: allocators::warn(new, &allocators),
        allocators,
        tail: args.tail.given(),
        is_incomplete: !old.is_complete() || !new.is_complete(),
    };
    let printed = args.output.format.print(
        || Ok(report::document(&diff, [&args.old, &args.new], &setting)),
        || Ok(json::Report::new(&diff, [old, new], &setting)),
    );
    crate::unless_closed_pipe(printed)?;
    Ok(if args.exit_code && !diff.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

const NO_DECLARATIONS: &str = "enums and typedefs were not compared, because a snapshot in format \
    1 has none. Take it again to include them";

fn load(args: &Args, input: &Path) -> anyhow::Result<&'static Catalog> {
    let wanted =
        if args.paths.path.is_empty() { selection::wanted(&args.types) } else { Wanted::All };
    let catalog = args.reading.load_with(Reader::new().with_declarations(), input, wanted)?;
    ensure!(
        catalog.is_complete() || !args.exit_code,
        "part of {} could not be read, so a difference could go unseen. Mend what the warnings \
         name, or leave out --exit-code to compare the rest",
        input.display()
    );
    // Freeing two kernels' types one by one would take longer than comparing them.
    Ok(Box::leak(Box::new(catalog)))
}
