//! `layout check`: fails when a type is over its budget.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;
use slabfit_inspect::Catalog;

use crate::commands::check::budget::{Budget, BudgetFile};
use crate::commands::check::judge::{Outcome, judge};
use crate::commands::check::{report, sarif};
use crate::config::toml_file::Place;
use crate::input::InputArgs;
use crate::render::{self, Format};
use crate::selection;

const DEFAULT_BUDGET: &str = "layout.toml";

const EXAMPLES: &str = "\
Examples:
  layout check postgres                                reads ./layout.toml
  layout check postgres --baseline layout.snapshot     with no layout.toml, no type may grow
  layout check postgres --format sarif > layout.sarif

A budget file:
  [types.RelationData]
  max_size = 256
  max_bytes.pg18-aset = 264
  no_overlap = [\"rd_rules\", \"rd_index\"]

  [types.\"Pg*\"]
  max_padding = 8
  max_cache_lines = 2

Exits with 0 within budget, 1 on a breach, and 2 if a budget matches no type.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A binary, object, archive or snapshot; a C or C++ source or header; or pg:HEADER
    input: PathBuf,
    /// The budget file [default: layout.toml]
    #[arg(short, long, value_name = "FILE")]
    budget: Option<PathBuf>,
    /// No budgeted type may be larger than it is in this snapshot, or in any other input
    #[arg(long, value_name = "SNAPSHOT")]
    baseline: Option<PathBuf>,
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
    let file = budget_file(&args)?;
    let names: Vec<String> = file.budgets.iter().map(|budget| budget.types.text.clone()).collect();
    let load = |input: &PathBuf| -> anyhow::Result<Catalog> {
        let catalog = args.reading.load(input, selection::wanted(&names))?;
        ensure!(
            catalog.is_complete(),
            "part of {} could not be read, so a breach could go unseen. Mend what the warnings name",
            input.display()
        );
        Ok(catalog)
    };
    let baseline = args.baseline.as_ref().or(file.baseline.as_ref()).map(load).transpose()?;
    let catalog = load(&args.input)?;
    let outcome = judge(&catalog, &file.budgets, baseline.as_ref())?;
    outcome.warnings.iter().for_each(|warning| render::warning(warning));
    let passed = outcome.findings.is_empty();
    match print(&outcome, args.format) {
        // A reader that has seen enough must not turn a breach into a pass.
        Err(error) if !crate::is_closed_pipe(&error) => Err(error),
        _ => Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
    }
}

fn budget_file(args: &Args) -> anyhow::Result<BudgetFile> {
    let path = args.budget.as_deref().unwrap_or(Path::new(DEFAULT_BUDGET));
    if args.budget.is_some() || path.exists() {
        return BudgetFile::read(path);
    }
    let Some(baseline) = &args.baseline else {
        anyhow::bail!(
            "there is no {DEFAULT_BUDGET} here. Give --budget FILE, or --baseline SNAPSHOT"
        );
    };
    let types = Place::without_line(&baseline.to_string_lossy()).says("*");
    Ok(BudgetFile {
        baseline: None,
        budgets: vec![Budget { types, rules: Vec::new(), no_growth: None }],
    })
}

fn print(outcome: &Outcome, format: CheckFormat) -> anyhow::Result<()> {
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
    format.print(|| Ok(report::document(outcome)), || Ok(report::Json::new(outcome)))
}
