//! `layout census`: what is on the heap, by type.

mod detail;
mod duplicates;
mod growth;
mod holders;
mod inference;
mod pprof;
mod processes;
mod report;
mod resident;
mod summary;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use serde::Serialize;
use slabfit_heap::{Baseline, Census, Growth};

use crate::input::heap::{HeapArgs, saved_file};
use crate::render::{self, Format};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true), after_help = "Examples:
  layout census --pid 4242
  layout census core.4242 --type RelationData
  layout census --pid 4242 --retained --duplicates
  layout census --pid $(pgrep postgres)
  layout census core.4242 --format pprof > heap.pb.gz
  layout census core.4242 --format json > before.json
  layout census --pid 4242 --baseline before.json")]
#[command(mut_arg("pid", |pid| pid.num_args(1..).help("Read these running processes instead, each paused in turn while its memory is copied")))]
pub(crate) struct Args {
    /// Core files, from gcore or the kernel. Several are added up
    #[arg(value_name = "CORE", group = "source")]
    cores: Vec<PathBuf>,
    /// Show what would be freed without each holder, and where most memory gathers
    #[arg(long)]
    retained: bool,
    /// Show the bytes in repeated strings and identical objects, by holder
    #[arg(long)]
    duplicates: bool,
    /// Show how this type's members are used, and how many objects are copies (repeatable)
    #[arg(long = "type", value_name = "TYPE")]
    types: Vec<String>,
    /// Show what has grown since this census, saved with --format json
    #[arg(long, value_name = "SAVED.json")]
    baseline: Option<PathBuf>,
    /// Rows in each table. JSON has them all
    #[arg(short, long, value_name = "N", default_value_t = 15)]
    top: usize,
    /// How to print the result
    #[arg(long, value_enum, default_value = "table")]
    format: Output,
    #[command(flatten)]
    heap: HeapArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    Table,
    Json,
    Markdown,
    Html,
    Pprof,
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
    if args.format == Output::Pprof {
        ensure!(!std::io::stdout().is_terminal(), "a pprof profile is binary; send it to a file");
        ensure!(
            baseline.is_none() && !args.retained && !args.duplicates && args.types.is_empty(),
            "a pprof profile has only the holders; leave out --baseline, --retained, --duplicates \
             and --type. `go tool pprof -diff_base` compares two profiles."
        );
    }
    let sources = args.heap.sources(&args.cores);
    let census = args.heap.read(&args.types, |taker| {
        taker.retained(args.retained).duplicates(args.duplicates).take_all(&sources)
    })?;
    let growth = baseline.map(|baseline| baseline.compare(&census)).transpose()?;
    census.gaps.iter().for_each(|gap| render::warning(&gap.to_string()));
    inference::idle_hints(&census).for_each(|warning| render::warning(&warning));
    let format = match args.format {
        Output::Table => Format::Table,
        Output::Json => Format::Json,
        Output::Markdown => Format::Markdown,
        Output::Html => Format::Html,
        Output::Pprof => {
            pprof::write(&census, render::stdout())?;
            return Ok(ExitCode::SUCCESS);
        }
    };
    format.print(
        || report::document(&sources, args.baseline.as_deref(), &census, growth.as_ref(), args.top),
        || Ok(Json { census: &census, growth: growth.as_ref() }),
    )?;
    Ok(ExitCode::SUCCESS)
}
