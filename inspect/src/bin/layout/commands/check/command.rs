//! `layout check`: fails when a type is over its budget.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, bail, ensure};
use slabfit_binary::object::Bytes;
use slabfit_binary::{Catalog, Reader};

use super::budget::{Budget, BudgetFile};
use super::judge::{Outcome, judge};
use super::{report, sarif};
use crate::allocators::TailArgs;
use crate::config::toml_file::Place;
use crate::input::{InputArgs, Wanted};
use crate::render::{self, Format};
use crate::selection::{self, PathArgs};

const DEFAULT_BUDGET: &str = "layout.toml";
const NO_BASELINE: &str = "--abi needs a baseline. Give --baseline SNAPSHOT";

const EXAMPLES: &str = "\
Examples:
  layout check postgres                                reads ./layout.toml
  layout check postgres --baseline layout.snapshot     with no layout.toml, no type may grow
  layout check postgres --baseline 18.0.snapshot --abi    nothing may move
  layout check postgres --format sarif > layout.sarif

A budget file:
  [types.RelationData]
  max_size = 256
  max_bytes.pg18-aset = 264
  no_overlap = [\"rd_rules\", \"rd_index\"]

  [types.\"Pg*\"]
  max_padding = 8
  max_cache_lines = 2

Exits with 0 within budget, 1 on a breach, and 2 if a budget matches no type or a type
cannot be compared.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A binary, object, archive or snapshot; a C or C++ source or header; or pg:HEADER
    input: PathBuf,
    /// The budget file, or - for standard input [default: layout.toml]
    #[arg(short, long, value_name = "FILE")]
    budget: Option<PathBuf>,
    /// No budgeted type may be larger than it is in this snapshot, or in any other input
    #[arg(long, value_name = "SNAPSHOT")]
    baseline: Option<PathBuf>,
    /// Nothing in the baseline may move, go or change its type, but there may be additions
    #[arg(long)]
    abi: bool,
    #[command(flatten)]
    paths: PathArgs,
    #[command(flatten)]
    tail: TailArgs,
    /// How to print the result
    #[arg(long, value_enum, default_value = "table")]
    format: CheckFormat,
    #[command(flatten)]
    reading: InputArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CheckFormat {
    Table,
    Json,
    Markdown,
    Html,
    Sarif,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let files = [Some(&args.input), args.budget.as_ref(), args.baseline.as_ref()];
    crate::input::ensure_one_dash(files.into_iter().flatten())?;
    let file = budget_file(&args)?;
    let names: Vec<String> = file.budgets.iter().map(|budget| budget.types.text.clone()).collect();
    let mut paths = file.budgets.iter().map(|it| &it.paths).chain([&file.paths, &args.paths]);
    let has_abi = file.budgets.iter().any(|budget| budget.abi.is_some());
    let needs_all = has_abi || paths.any(|paths| !paths.path.is_empty());
    let wanted = if needs_all { Wanted::All } else { selection::wanted(&names) };
    let load = |input: &PathBuf| -> anyhow::Result<&Catalog> {
        let reader = if has_abi { Reader::new().with_declarations() } else { Reader::new() };
        let catalog = args.reading.load_with(reader, input, wanted)?;
        ensure!(
            catalog.is_complete(),
            "part of {} could not be read, so a breach could go unseen. Mend what the warnings name",
            input.display()
        );
        // Freeing two kernels' types one by one would take longer than comparing them.
        Ok(Box::leak(Box::new(catalog)))
    };
    let baseline = args.baseline.as_ref().or(file.baseline.as_ref());
    let (old, new) = (baseline.map(load).transpose()?, load(&args.input)?);
    // Two snapshots can be equal although their builds differ in what neither describes.
    let is_baseline_itself =
        has_abi && !new.is_snapshot() && baseline.is_some_and(|it| is_same_binary(it, &args.input));
    let outcome = judge(new, old, is_baseline_itself, &file, &args.paths)?;
    let builds = [&args.input].into_iter().chain(baseline).map(|path| path.display().to_string());
    let inputs: Vec<String> = builds.chain([file.place.to_string()]).collect();
    crate::unless_closed_pipe(print(&outcome, &inputs, args.format))?;
    Ok(if outcome.findings.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Equal sources do not count, since they may include different headers.
fn is_same_binary(old: &Path, new: &Path) -> bool {
    let [old_size, new_size] =
        [old, new].map(|path| Some(fs::metadata(path).ok().filter(fs::Metadata::is_file)?.len()));
    if old_size.is_none() || old_size != new_size {
        return false;
    }
    let [Ok(old), Ok(new)] = [old, new].map(Bytes::open) else { return false };
    old.contains(&0) && *old == *new
}

fn budget_file(args: &Args) -> anyhow::Result<BudgetFile> {
    let path = args.budget.as_deref().unwrap_or(Path::new(DEFAULT_BUDGET));
    let mut file = if args.budget.is_some() || path.exists() {
        BudgetFile::read(path, args.tail.given())?
    } else if let Some(baseline) = &args.baseline {
        let place = Place::without_line(&baseline.to_string_lossy());
        let budgets = Vec::from_iter((!args.abi).then(|| Budget::for_all(&place)));
        BudgetFile { place, baseline: None, paths: PathArgs::default(), budgets }
    } else {
        ensure!(!args.abi, NO_BASELINE);
        bail!("there is no {DEFAULT_BUDGET} here. Give --budget FILE, or --baseline SNAPSHOT");
    };
    if args.abi {
        let baseline = args.baseline.as_ref().or(file.baseline.as_ref()).context(NO_BASELINE)?;
        let place = Place::without_line(&baseline.to_string_lossy());
        file.budgets.push(Budget { is_from_flag: true, ..Budget::abi_for_all(&place) });
    }
    if file.budgets.is_empty() {
        bail!(file.place.error("there is no budget here. Start one with `[types.NAME]`"));
    }
    Ok(file)
}

fn print(outcome: &Outcome, inputs: &[String], format: CheckFormat) -> anyhow::Result<()> {
    let format = match format {
        CheckFormat::Table => Format::Table,
        CheckFormat::Json => Format::Json,
        CheckFormat::Markdown => Format::Markdown,
        CheckFormat::Html => Format::Html,
        CheckFormat::Sarif => {
            let mut out = render::stdout();
            render::write_json(&sarif::log(outcome), &mut out)?;
            return Ok(out.flush()?);
        }
    };
    // A terminal has shown the warnings, but a page or a review comment is read without it.
    let has_warnings = format != Format::Table;
    format.print(
        || Ok(report::document(outcome, inputs, has_warnings)),
        || Ok(report::Json::new(outcome)),
    )
}
