//! `layout fit`: what allocators spend on objects of given sizes.

use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;
use slabfit_binary::{Catalog, Definition};
use slabfit_layout::{Fit, FitError};

use crate::allocators::{self, AllocatorArgs, TailArgs};
use crate::input::{InputArgs, Wanted};
use crate::json::FitEntry;
use crate::numbers;
use crate::render::figures::staircase;
use crate::render::text::{counted, decimal, grouped, rounded_bytes};
use crate::render::{Document, Format, OutputArgs};
use crate::report::{self, fit};

/// With more, the summary has only the cheapest size under each allocator.
const MOST_SIZES_IN_SUMMARY: usize = 2;

#[derive(clap::Args)]
#[command(
    override_usage = "layout fit [OPTIONS] --size <BYTES>...\n       layout fit [OPTIONS] <INPUT> <TYPE>",
    after_help = "Examples:
  layout fit --size 272 --count 8731 --allocator pg18-slab
  layout fit --size 488 440 272 256 --allocator pg18-aset --allocator jemalloc
  layout fit pg:utils/rel.h RelationData --count 100000"
)]
pub(crate) struct Args {
    /// A binary, object, archive or snapshot; a C or C++ source or header; or pg:HEADER
    #[arg(required_unless_present = "size", requires = "name")]
    input: Option<PathBuf>,
    /// The type whose size to fit
    #[arg(value_name = "TYPE")]
    name: Option<String>,
    /// Sizes to fit. Each is compared with the first, or with the type
    #[arg(short, long, value_name = "BYTES", num_args = 1.., value_delimiter = ',', value_parser = numbers::bytes)]
    size: Vec<u64>,
    /// Number of objects, for blocks and total bytes
    #[arg(short = 'n', long, value_name = "N", value_parser = numbers::count)]
    count: Option<u64>,
    #[command(flatten)]
    allocators: AllocatorArgs,
    #[command(flatten)]
    tail: TailArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    reading: InputArgs,
}

#[derive(Serialize)]
struct Json {
    incomplete: bool,
    warnings: Vec<String>,
    unknown_tail: bool,
    fit: Vec<FitEntry>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    anyhow::ensure!(
        args.name.is_some() || args.tail.given().is_none(),
        "--tail applies to a type; add the tail to --size instead"
    );
    let names = args.name.as_slice();
    let catalog = args
        .input
        .as_ref()
        .map(|input| args.reading.load(input, Wanted::Named(names)))
        .transpose()?;
    let definitions: Vec<&Definition> = match (&catalog, &args.name) {
        (Some(catalog), Some(name)) => catalog.find(name)?,
        _ => Vec::new(),
    };
    let mut sizes: Vec<u64> = Vec::new();
    let tail = |each: &Definition| args.tail.of(each.record());
    let allocated =
        |each: &&Definition| each.record().size().saturating_add(tail(each).unwrap_or(0));
    let unknown_tail = definitions.iter().any(|each| tail(each).is_none());
    for size in definitions.iter().map(allocated).chain(args.size.iter().copied()) {
        if !sizes.contains(&size) {
            sizes.push(size);
        }
    }
    let allocators = args.allocators.chosen(catalog.as_ref())?;
    let mismatches: Vec<String> =
        catalog.iter().flat_map(|catalog| allocators::warn(catalog, &allocators)).collect();
    let cases =
        allocators.iter().flat_map(|&allocator| sizes.iter().map(move |&size| (allocator, size)));
    let fits = cases
        .map(|(allocator, size)| args.allocators.fit(allocator, size))
        .collect::<Result<Vec<_>, _>>()?;
    if let (false, Some(Err(refusal))) = (fits.iter().any(Result::is_ok), fits.first()) {
        return Err(refusal.clone().into());
    }

    let document = || {
        let mut document = Document::new("Bucket fit");
        catalog.iter().for_each(|catalog| report::mark_if_incomplete(catalog, &mut document));
        args.input.iter().for_each(|input| document.input(input.display()));
        document.lines(mismatches.clone());
        let describe = |each: &&Definition| {
            format!("{}: {}.", report::title(each, None), counted(each.record().size(), "byte"))
        };
        document.lines(definitions.iter().map(describe).collect());
        let Findings { summary, rest } = if unknown_tail {
            document.line(allocators::UNKNOWN_TAIL);
            Findings::default()
        } else {
            findings(&fits, sizes.len(), args.count)?
        };
        document.summary(summary);
        if args.output.format == Format::Html {
            document.figure(staircase::figure(&fits.iter().flatten().copied().collect::<Vec<_>>()));
        }
        fit::write(&fits, args.count, &mut document)?;
        document.lines(rest);
        document.lines(
            definitions
                .first()
                .map(|first| fit::caveats(first.record(), &fits))
                .unwrap_or_else(|| Vec::from_iter(fit::go_caveat(&fits))),
        );
        Ok(document)
    };
    let json = || {
        let entries = fits.iter().flatten().map(|fit| FitEntry::new(fit, args.count));
        let incomplete = !catalog.as_ref().is_none_or(Catalog::is_complete);
        let warnings = catalog
            .iter()
            .flat_map(Catalog::warnings)
            .chain(&mismatches)
            .cloned()
            .chain(fit::go_caveat(&fits))
            .collect();
        Ok(Json { incomplete, warnings, unknown_tail, fit: entries.collect::<Result<_, _>>()? })
    };
    args.output.format.print(document, json)?;
    Ok(ExitCode::SUCCESS)
}

#[derive(Default)]
struct Findings {
    summary: Vec<String>,
    /// For after the table.
    rest: Vec<String>,
}

/// `fits` has `sizes` entries for each allocator in turn.
fn findings(
    fits: &[Result<Fit, FitError>],
    sizes: usize,
    count: Option<u64>,
) -> Result<Findings, FitError> {
    let mut findings = Findings::default();
    for group in fits.chunks(sizes) {
        let accepted: Vec<&Fit> = group.iter().flatten().collect();
        let Some((&first, others)) = accepted.split_first() else { continue };
        let mut add = |is_chief: bool, finding: String| {
            let leads = is_chief || sizes <= MOST_SIZES_IN_SUMMARY;
            let lines = if leads { &mut findings.summary } else { &mut findings.rest };
            lines.push(format!("{}: {finding}.", first.allocator()));
        };
        if others.is_empty() {
            fit::next_steps(first, count)?.into_iter().for_each(|step| add(true, step));
        }
        let cheapest =
            others.iter().min_by(|a, b| a.cost().per_object().total_cmp(&b.cost().per_object()));
        for other in others {
            let (from, to) = (grouped(first.size()), grouped(other.size()));
            add(
                cheapest.is_some_and(|cheapest| cheapest.size() == other.size()),
                format!("going from {from} to {to} {}", fit::saving(first, other, count)?),
            );
        }
        for fit in accepted {
            if let Some(advice) = block_advice(fit, count)? {
                add(false, advice);
            }
        }
    }
    Ok(findings)
}

fn block_advice(current: &Fit, count: Option<u64>) -> Result<Option<String>, FitError> {
    let Some((best, block)) =
        current.in_best_block(count).and_then(|best| Some((best, best.block_bytes()?)))
    else {
        return Ok(None);
    };
    let (size, block) = (grouped(current.size()), grouped(block));
    let Some(count) = count else {
        let takes = decimal(best.cost().per_object());
        return Ok(Some(format!(
            "at {size} bytes, {block} is the smallest block size within 1% of the least waste ({takes} bytes per object)"
        )));
    };
    let (now, then) = (current.usage(count)?.total_bytes, best.usage(count)?.total_bytes);
    Ok(Some(match now.saturating_sub(then) {
        0 => format!("at {size} bytes, the present block size wastes least"),
        saved => format!(
            "at {size} bytes, a block size of {block} wastes least: it reserves {} bytes, {} less",
            grouped(then),
            rounded_bytes(saved)
        ),
    }))
}
