//! `layout advise`: the changes that would save most in a process.

mod json;
mod plan_file;
mod report;
mod wording;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use slabfit_heap::advice::{self, Advice};
use slabfit_heap::{Census, Source};

use crate::input::heap::HeapArgs;
use crate::render::{self, OutputArgs};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true).multiple(true), after_help = "Examples:
  layout advise --pid 4242
  layout advise monday.core friday.core
  layout advise core.4242 --type RelationData --emit plan > plan.toml")]
pub(crate) struct Args {
    /// Cores of one program. Only what all of them allow is advised
    #[arg(value_name = "CORE", group = "source")]
    cores: Vec<PathBuf>,
    /// Advise on this type alone
    #[arg(long = "type", value_name = "TYPE")]
    type_name: Option<String>,
    /// Print the edits to --type, or else the best ones, as a file for `layout plan`
    #[arg(long, value_enum, conflicts_with = "format")]
    emit: Option<Emit>,
    /// How many to show. JSON has them all
    #[arg(short, long, value_name = "N", default_value_t = 10)]
    top: usize,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    heap: HeapArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Emit {
    Plan,
}

struct Findings {
    sources: Vec<Source>,
    /// One for each source.
    censuses: Vec<Census>,
    advice: Vec<Advice>,
}

impl Findings {
    fn warnings(&self) -> Vec<String> {
        let all = self.sources.iter().zip(&self.censuses);
        all.flat_map(|(source, it)| it.gaps.iter().map(move |gap| format!("{source}: {gap}")))
            .collect()
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let sources = args.heap.sources(&args.cores);
    let (censuses, snapshots): (Vec<Census>, Vec<_>) =
        args.heap.read(args.type_name.as_slice(), |taker| {
            sources.iter().map(|source| taker.observe(source)).collect()
        })?;
    for (source, census) in sources.iter().zip(&censuses) {
        let (first, id) = (&censuses[0], &census.build_id);
        ensure!(
            *id == first.build_id && (id.is_some() || census.program == first.program),
            "{} and {source} are of different programs or builds; give cores of one",
            sources[0]
        );
    }
    let findings = Findings { sources, censuses, advice: advice::advise(&snapshots) };
    findings.warnings().iter().for_each(|warning| render::warning(warning));
    match args.emit {
        Some(Emit::Plan) => {
            let mut out = render::stdout();
            out.write_all(plan_file::best_of(&findings.advice)?.as_bytes())?;
            out.flush()?;
        }
        None => args
            .output
            .format
            .print(|| Ok(report::document(&findings, args.top)), || Ok(json::of(&findings)))?,
    }
    Ok(ExitCode::SUCCESS)
}
