//! `layout demo`: the report on a relation descriptor that is built into the command.

use std::process::ExitCode;

use anyhow::Context;

use crate::input::{InputArgs, Wanted};
use crate::render::OutputArgs;
use crate::report::Options;

const SOURCE: &str = include_str!("demo.c");
const TYPE: &str = "RelationDescriptor";
/// The descriptor is in PostgreSQL's manner, so it is fitted to PostgreSQL's allocators.
const POSTGRES_VERSION: u32 = 18;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  layout demo
  layout demo --count 100000 --format html > demo.html
  layout demo --source > descriptor.c")]
pub(crate) struct Args {
    /// Print the C source instead, to try the other commands on
    #[arg(long)]
    source: bool,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    output: OutputArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.source {
        std::io::Write::write_all(&mut std::io::stdout(), SOURCE.as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    let directory = slabfit_binary::hooks::temporary_folder()?;
    let path = directory.path().join("demo.c");
    // The directive keeps the temporary path out of the report.
    std::fs::write(&path, format!("#line 1 \"demo.c\"\n{SOURCE}"))
        .context("cannot write the demo's source")?;
    let names = [TYPE.to_owned()];
    let reading = InputArgs { no_compile_commands: true, ..InputArgs::default() };
    let mut catalog = reading.load(&path, Wanted::Named(&names))?;
    catalog.postgres_version = Some(POSTGRES_VERSION);
    super::inspect::print(&catalog, "demo.c".as_ref(), &names, &args.options, args.output.format)
}
