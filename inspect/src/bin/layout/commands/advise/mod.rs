//! `layout advise`: the changes that would save most in a process.

mod json;
mod plan_file;
mod report;
mod wording;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use slabfit_heap::advice::{self, Advice, Unjudged};
use slabfit_heap::{Census, Source};

use crate::input::heap::HeapArgs;
use crate::numbers;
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
    /// Leave out what saves less, in bytes or as a share of the heap [default: 0.5%, or 0 with --type]
    #[arg(long, value_name = "BYTES|PERCENT", value_parser = Threshold::parse)]
    min_saving: Option<Threshold>,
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

#[derive(Clone, Copy)]
enum Threshold {
    Bytes(u64),
    Percent(f64),
}

impl Threshold {
    const DEFAULT: Self = Self::Percent(0.5);

    fn parse(text: &str) -> Result<Self, String> {
        let Some(percent) = text.trim().strip_suffix('%') else {
            let bytes = numbers::count(text).or_else(|_| numbers::bytes(text));
            return bytes
                .map(Self::Bytes)
                .map_err(|_| "expected bytes or a share, such as 4096, 64k or 0.5%".to_owned());
        };
        let percent = percent.trim().parse().ok().filter(|it| (0.0..=100.0).contains(it));
        percent
            .map(Self::Percent)
            .ok_or_else(|| "expected a share from 0% to 100%, such as 0.5%".to_owned())
    }

    fn bytes_of(self, heap_bytes: u64) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Percent(percent) => (heap_bytes as f64 * percent / 100.0).ceil() as u64,
        }
    }
}

struct Findings {
    sources: Vec<Source>,
    /// One for each source.
    censuses: Vec<Census>,
    /// The index of the one with the largest heap, which `unjudged` is of.
    largest: usize,
    unjudged: Unjudged,
    is_for_one_type: bool,
    advice: Vec<Advice>,
    min_saving: u64,
    /// How many pieces of advice save less.
    left_out: usize,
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
    let largest = (0..censuses.len()).max_by_key(|&at| censuses[at].total_bytes).unwrap_or(0);
    let is_for_one_type = args.type_name.is_some();
    let threshold = args.min_saving.or((!is_for_one_type).then_some(Threshold::DEFAULT));
    let min_saving = threshold.map_or(0, |it| it.bytes_of(censuses[largest].total_bytes));
    let mut advice = advice::advise(&snapshots);
    let left_out = advice.extract_if(.., |it| it.saved_bytes() < min_saving).count();
    let unjudged = Unjudged::of(&censuses[largest], &snapshots[largest]);
    let findings = Findings {
        sources,
        censuses,
        largest,
        unjudged,
        is_for_one_type,
        advice,
        min_saving,
        left_out,
    };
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
