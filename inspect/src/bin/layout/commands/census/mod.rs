//! `layout census`: what is on the heap, by type.

mod detail;
mod growth;
mod holders;
mod inference;
mod report;
mod summary;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use serde::Serialize;
use slabfit_heap::{Baseline, Census, Growth};

use crate::input::heap::{HeapArgs, saved_file};
use crate::render::{self, OutputArgs};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true), after_help = "Examples:
  layout census --pid 4242
  layout census core.4242 --type RelationData
  layout census core.4242 --format json > before.json
  layout census --pid 4242 --baseline before.json")]
pub(crate) struct Args {
    /// A core file, from gcore or the kernel
    #[arg(group = "source")]
    core: Option<PathBuf>,
    /// Show how this type's members are used, and how many objects are copies (repeatable)
    #[arg(long = "type", value_name = "TYPE")]
    types: Vec<String>,
    /// Show what has grown since this census, saved with --format json
    #[arg(long, value_name = "SAVED.json")]
    baseline: Option<PathBuf>,
    /// Rows in each table. JSON has them all
    #[arg(short, long, value_name = "N", default_value_t = 15)]
    top: usize,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    heap: HeapArgs,
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    census: &'a Census,
    #[serde(skip_serializing_if = "Option::is_none")]
    growth: Option<&'a Growth>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    // Before any process is paused for nothing.
    let baseline = match &args.baseline {
        Some(path) => Some(Baseline::parse(&path.display().to_string(), &saved_file(path)?)?),
        None => None,
    };
    let source = args.heap.sources(args.core.as_slice()).pop().context("name a core or a --pid")?;
    let census = args.heap.read(&args.types, |taker| taker.take(&source))?;
    let growth = baseline.map(|baseline| baseline.compare(&census)).transpose()?;
    census.gaps.iter().for_each(|gap| render::warning(&gap.to_string()));
    inference::idle_hints(&census).for_each(|warning| render::warning(&warning));
    args.output.format.print(
        || report::document(&source, args.baseline.as_deref(), &census, growth.as_ref(), args.top),
        || Ok(Json { census: &census, growth: growth.as_ref() }),
    )?;
    Ok(ExitCode::SUCCESS)
}
