//! `layout plan`: what each of a series of edits would save.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, ensure};
use slabfit_binary::{Catalog, Definition};
use slabfit_layout::edit::Order;
use slabfit_source::Patcher;

use super::flags::{EditArgs, names};
use super::priced::{Priced, Scale};
use super::{caveats, emit, json, report};
use crate::allocators::{self, AllocatorArgs, TailArgs};
use crate::config::plan::{PlanFile, is_plan, names_to_read, subject};
use crate::config::toml_file::{Place, PlacedText};
use crate::input::{InputArgs, Wanted};
use crate::numbers;
use crate::render::{self, OutputArgs};

const EXAMPLES: &str = "\
Examples:
  layout plan pg:utils/rel.h shrink.toml --processes 200
  layout plan pg:utils/rel.h shrink.toml --emit c
  layout plan build/postgres ExprContext --emit patch --source-root . | patch -p1
  layout plan pg:utils/rel.h RelationData --remove rd_lockInfo --count 8731
  layout plan cache.o entry --retype refs=uint16_t --bitfields valid,dirty,kind:3
  layout plan target/debug/app Message --box Large --populated 0.01

A plan file:
  type = \"RelationData\"
  count = 8731

  [[step]]
  name = \"Overlay the table and index members\"
  union.table = [\"rd_rules\", \"trigdesc\"]
  union.index = [\"rd_index..rd_opcoptions\"]

A step can also have remove, add, retype, bitfields, move, move_out, outline and box.
A list of members can have ranges, as in first..last, and patterns, as in 'rd_part*'.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A binary, object, archive or snapshot; a C or C++ source or header; or pg:HEADER
    input: PathBuf,
    /// The plan, or - to read it from standard input; or the name of the type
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
    /// Print the final struct as source, instead of the report
    #[arg(long, value_enum, value_name = "WHAT", conflicts_with = "format")]
    emit: Option<Emit>,
    /// The order of members to price and to emit
    #[arg(long, value_enum, default_value = "best")]
    order: OrderName,
    /// Move no member across these when reordering (repeatable)
    #[arg(long, value_name = "MEMBER,...")]
    pin: Vec<String>,
    /// Use the smallest order, even if it moves members across deliberate alignments and the like
    #[arg(long, conflicts_with_all = ["pin", "order"])]
    ignore_intent: bool,
    /// For --emit patch, the folder that holds the source and that the patch applies in
    #[arg(long, value_name = "DIR", requires = "emit")]
    source_root: Option<PathBuf>,
    #[command(flatten)]
    tail: TailArgs,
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
pub(super) enum Emit {
    /// A new declaration that asserts its size
    C,
    /// A unified diff of the real declaration
    Patch,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OrderName {
    /// The smallest that moves nothing across a pin, or a member that looks placed on purpose
    Best,
    /// Members stay where they are
    Declared,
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
    if let Some(Emit::Patch) = args.emit {
        ensure!(
            !plan.has_boxes(),
            "no patch is written for a box. Retype the field, as in x=Box<T>"
        );
    }
    let names = names_to_read(&name);
    let wanted = if plan.names_types() { Wanted::All } else { Wanted::Named(&names) };
    let catalog = args.reading.load(&args.input, wanted)?;
    let definition = definition(&args, &catalog, &name)?;
    let allocators = args.allocators.or_named(&plan.allocators).chosen(Some(&catalog))?;
    let outcome = plan.run(&catalog, definition)?;
    let mut caveats = caveats::worded(&outcome, &allocators, args.emit);
    if args.emit.is_none() {
        let sizes = [definition.record().size(), outcome.last().declared().size()];
        caveats.extend(allocators::go_caveat(&allocators, sizes));
    }
    if !catalog.is_complete() {
        caveats.push(
            "Part of the input could not be read, and may define this type otherwise.".to_owned(),
        );
    }

    if let Some(what) = args.emit {
        match what {
            Emit::C => emit::c_source(&outcome)?,
            Emit::Patch => {
                let patcher = Patcher::new(definition.record());
                let patcher = patcher.built_from(&args.input, args.reading.compiler());
                emit::patch(&outcome, patcher, args.source_root.as_deref())?;
            }
        }
        caveats.iter().for_each(|caveat| render::warning(caveat));
    } else {
        let warnings = allocators::warn(&catalog, &allocators);
        let priced = Priced::new(&outcome, &plan.steps, &allocators, scale)?;
        let priced = Priced { caveats, warnings, ..priced };
        args.output.format.print(
            || Ok(report::document(&priced, &args.input, plan.place.as_ref())),
            || Ok(json::Report::new(&priced)?),
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The steps of the file and then of the flags, and the name of the type.
fn plan(args: &Args) -> anyhow::Result<(PlanFile, PlacedText)> {
    let from_flags = args.edits.steps()?;
    let mut plan = match &args.plan {
        Some(word) if args.type_name.is_none() && !is_plan(word) => {
            let type_name = Some(Place::without_line("TYPE").says(&word.to_string_lossy()));
            PlanFile { type_name, ..PlanFile::default() }
        }
        Some(path) => PlanFile::read(path)?,
        None => PlanFile::default(),
    };
    plan.steps.extend(from_flags);
    let place = Place::without_line("--pin");
    for list in &args.pin {
        plan.pins.extend(names(&place.says(list)).map_err(|error| place.error(error))?);
    }
    plan.tail = args.tail.given().or(plan.tail);
    plan.order = Some(match args.order {
        OrderName::Best if args.ignore_intent => Order::Best,
        OrderName::Best => Order::Careful,
        OrderName::Declared => Order::Declared,
    });
    let from_flag = args.type_name.as_ref().map(|name| Place::without_line("--type").says(name));
    let name = from_flag.or(plan.type_name.take());
    let name =
        name.context("the plan does not say which type to edit. Start it with `type = \"NAME\"`")?;
    plan.type_name = Some(name.clone());
    Ok((plan, name))
}

fn definition<'a>(
    args: &Args,
    catalog: &'a Catalog,
    name: &PlacedText,
) -> anyhow::Result<&'a Definition> {
    let found = subject(catalog, name, args.definition.map(usize::from));
    let is_word = args.plan.as_deref() == Some(Path::new(&name.text));
    // Such a word is more often a plan's mistyped path than the name of a type, as in Go.
    if is_word && name.text.contains(['.', '/']) && catalog.find(&name.text).is_err() {
        return found.with_context(|| format!("cannot read the plan {}: no such file", name.text));
    }
    found
}
