//! `layout leaks`: what nothing points to.

mod report;

use std::path::PathBuf;
use std::process::ExitCode;

use crate::input::heap::HeapArgs;
use crate::render::{self, OutputArgs};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true), after_help = "Examples:
  layout leaks --pid 4242
  layout leaks core.4242 --context TopMemoryContext
  layout leaks --pid 4242 --exit-code")]
pub(crate) struct Args {
    /// A core file, from gcore or the kernel
    #[arg(group = "source")]
    core: Option<PathBuf>,
    /// Exit with 1 if anything has leaked, and with 2 if the result is incomplete
    #[arg(long)]
    exit_code: bool,
    /// Rows in each table. JSON has them all
    #[arg(short, long, value_name = "N", default_value_t = 15)]
    top: usize,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    heap: HeapArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let source = args.heap.only_source(args.core.as_slice())?;
    let leaks = args.heap.read(&[], |taker| taker.leaks(&source))?;
    leaks.gaps.iter().for_each(|gap| render::warning(&gap.to_string()));
    crate::unless_closed_pipe(
        args.output.format.print(|| Ok(report::document(&source, &leaks, args.top)), || Ok(&leaks)),
    )?;
    Ok(match args.exit_code {
        true if leaks.incomplete => ExitCode::from(crate::BAD_INPUT),
        true if !leaks.groups.is_empty() => ExitCode::FAILURE,
        _ => ExitCode::SUCCESS,
    })
}
