//! `layout uses`: the code to adapt when members change.

mod report;

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use slabfit_binary::Definition;
use slabfit_source::{UseSearch, Uses};

use crate::config::plan::{PlanFile, is_plan, subject};
use crate::config::toml_file::Place;
use crate::input::{InputArgs, Wanted};
use crate::render::{self, OutputArgs};
use report::Report;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  layout uses postgres RelationData rd_index --compile-commands build
  layout uses postgres shrink.toml --compile-commands build")]
pub(crate) struct Args {
    /// A binary, object, archive or snapshot; a C or C++ source or header; or pg:HEADER
    input: PathBuf,
    /// The type; or a plan, for all the members that it touches
    #[arg(value_name = "TYPE|PLAN.toml")]
    subject: String,
    /// Members of the type, such as rd_index or header.flags
    #[arg(value_name = "MEMBER", value_delimiter = ',')]
    members: Vec<String>,
    /// Which to take, where several types have the name
    #[arg(long, value_name = "N")]
    definition: Option<NonZeroUsize>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    reading: InputArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let here = Path::new("compile_commands.json");
    let commands = args.reading.compile_commands.as_deref().or(here.exists().then_some(here));
    let commands =
        commands.context("name the project's compile_commands.json with --compile-commands")?;
    let word = Path::new(&args.subject);
    let plan = is_plan(word).then(|| PlanFile::read(word)).transpose()?;
    ensure!(
        plan.is_some() || !args.members.is_empty(),
        "name the members of {} to look for, or give a plan",
        args.subject
    );
    let name = match &plan {
        Some(plan) => {
            plan.type_name.clone().context("the plan does not say which type it edits")?
        }
        None => Place::without_line("TYPE").says(&args.subject),
    };
    let names_types = plan.as_ref().is_some_and(PlanFile::names_types);
    let wanted =
        if names_types { Wanted::All } else { Wanted::Named(std::slice::from_ref(&name.text)) };
    let catalog = args.reading.load(&args.input, wanted)?;
    let definition = subject(&catalog, &name, args.definition.map(usize::from))?;

    let touched = plan.map(|plan| plan.run(&catalog, definition)).transpose()?;
    let touched = touched.map(|outcome| outcome.touched()).unwrap_or_default();
    let mut members: Vec<&str> = args.members.iter().map(String::as_str).collect();
    if members.is_empty() {
        members = touched.iter().map(|each| each.path()).collect();
    }
    ensure!(!members.is_empty(), "the plan touches no member of {}, so name some", name.text);
    members.sort_unstable();
    members.dedup();

    let uses = search(definition, &members, commands, args.reading.jobs)?;
    render::first_warnings(uses.failures());
    let shared =
        touched.iter().filter(|each| each.shares_bytes()).map(|each| each.path()).collect();
    let report = Report::new(definition.name(), &catalog, members, shared, &uses);
    args.output.format.print(|| Ok(report.document(&args.input)), || Ok(report.json()))?;
    Ok(ExitCode::SUCCESS)
}

fn search(
    definition: &Definition,
    members: &[&str],
    commands: &Path,
    jobs: Option<NonZeroUsize>,
) -> anyhow::Result<Uses> {
    let bar = if std::io::stderr().is_terminal() {
        ProgressBar::no_length()
    } else {
        ProgressBar::hidden()
    };
    bar.set_style(ProgressStyle::with_template(
        "compiling {wide_bar} {pos}/{len} files, {eta} left",
    )?);
    let mut search =
        UseSearch::new(definition.name(), definition.record()).on_progress(|_, total| {
            bar.set_length(total);
            bar.inc(1);
        });
    if let Some(jobs) = jobs {
        search = search.jobs(jobs);
    }
    let uses = search.find(members, commands);
    bar.finish_and_clear();
    Ok(uses?)
}
