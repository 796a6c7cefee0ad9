//! `layout plan`: what each of a series of edits would save.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, anyhow, ensure};
use slabfit_layout::edit::{EmitError, Order, Outcome};

use super::flags::EditArgs;
use super::priced::{Priced, Scale};
use super::{json, report};
use crate::allocators::AllocatorArgs;
use crate::config::plan::{PlanFile, subject};
use crate::config::toml_file::{Place, Said};
use crate::input::{InputArgs, Wanted};
use crate::numbers;
use crate::render::{self, OutputArgs};

const EXAMPLES: &str = "\
Examples:
  layout plan pg:utils/rel.h shrink.toml --processes 200
  layout plan pg:utils/rel.h shrink.toml --emit c
  layout plan pg:utils/rel.h RelationData --remove rd_lockInfo --count 8731
  layout plan cache.o entry --retype refs=uint16_t --bitfields valid,dirty,kind:3

A plan file:
  type = \"RelationData\"
  count = 8731

  [[step]]
  name = \"Overlay the table and index members\"
  union.table = [\"rd_rules\", \"trigdesc\"]
  union.index = [\"rd_index\", \"rd_indam\"]

A step can also have remove, add, retype, bitfields, move, move_out and outline.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A binary, object, archive or snapshot; a C or C++ source or header; or pg:HEADER
    input: PathBuf,
    /// The plan; or, when flags give the edits, the name of the type
    #[arg(value_name = "PLAN.toml|TYPE", required_unless_present = "type_name")]
    plan: Option<PathBuf>,
    /// The type to edit, in place of the plan's own
    #[arg(long = "type", value_name = "TYPE")]
    type_name: Option<String>,
    /// Which to edit, where several types have the name
    #[arg(long, value_name = "N")]
    definition: Option<std::num::NonZeroUsize>,
    /// Objects in each process, in place of the plan's own count
    #[arg(short = 'n', long, value_name = "N", value_parser = numbers::count)]
    count: Option<u64>,
    /// Processes that each hold that many objects
    #[arg(long, value_name = "N", value_parser = numbers::count)]
    processes: Option<u64>,
    /// Print the final struct as source, in its best order, instead of the report
    #[arg(long, value_enum, value_name = "LANGUAGE", conflicts_with = "format")]
    emit: Option<Emit>,
    #[command(flatten)]
    allocators: AllocatorArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    edits: EditArgs,
    #[command(flatten)]
    reading: InputArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Emit {
    C,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (plan, name) = plan(&args)?;
    let scale = Scale {
        count: args.count.or(plan.count),
        processes: args.processes.or(plan.processes).unwrap_or(1),
    };
    ensure!(scale.processes > 0, "--processes must be at least 1");
    ensure!(
        scale.processes == 1 || scale.count.is_some(),
        "a number of processes needs the number of objects in each. Give --count"
    );
    let wanted = if plan.names_types() {
        Wanted::All
    } else {
        Wanted::Named(std::slice::from_ref(&name.text))
    };
    let catalog = args.reading.load(&args.input, wanted)?;
    let definition = subject(&catalog, &name, args.definition.map(usize::from))?;
    let allocators = args.allocators.or_named(&plan.allocators).chosen(Some(&catalog))?;
    let outcome = plan.run(&catalog, definition)?;
    let mut priced = Priced::new(&outcome, &plan.steps, &allocators, scale)?;
    if !catalog.is_complete() {
        priced.caveats.push(
            "Part of the input could not be read, and may define this type otherwise.".to_owned(),
        );
    }

    if let Some(Emit::C) = args.emit {
        let source = c_source(&outcome)?;
        priced.caveats.iter().for_each(|caveat| render::warning(caveat));
        let mut out = render::stdout();
        writeln!(out, "{}", render::text::printable_lines(&source))?;
        out.flush()?;
    } else {
        args.output
            .format
            .print(|| Ok(report::document(&priced)), || Ok(json::Report::new(&priced)?))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The steps of the file and then of the flags, and the name of the type.
fn plan(args: &Args) -> anyhow::Result<(PlanFile, Said)> {
    let from_flags = args.edits.steps()?;
    let is_type = |word: &&PathBuf| {
        let has_reason = !from_flags.is_empty() || args.emit.is_some();
        has_reason
            && args.type_name.is_none()
            && word.extension().is_none()
            && !word.is_file()
            && word.components().count() == 1
    };
    let mut plan = match &args.plan {
        Some(word) if is_type(&word) => {
            let type_name = Some(Place::without_line("TYPE").says(&word.to_string_lossy()));
            PlanFile { type_name, ..PlanFile::default() }
        }
        Some(path) => PlanFile::read(path)?,
        None => PlanFile::default(),
    };
    plan.steps.extend(from_flags);
    let from_flag = args.type_name.as_ref().map(|name| Place::without_line("--type").says(name));
    let name = from_flag.or(plan.type_name.take());
    let name =
        name.context("the plan does not say which type to edit. Start it with `type = \"NAME\"`")?;
    Ok((plan, name))
}

fn c_source(outcome: &Outcome) -> anyhow::Result<String> {
    let name = outcome.name();
    outcome.c_source(Order::Best).map_err(|error| match error {
        EmitError::Language => anyhow!("{name} is a Rust type, and --emit c needs C"),
        EmitError::TooLong => anyhow!("a member of {name} has a type too long to write"),
        _ => error.into(),
    })
}
