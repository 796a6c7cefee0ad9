//! `layout list`: every type, ranked.

mod caches;
mod json;
mod report;

use std::cmp::Reverse;
use std::path::PathBuf;
use std::process::ExitCode;

use slabfit_binary::{Appraisal, Assumptions, Catalog, Definition, Pattern};
use slabfit_layout::Allocator;

use crate::allocators::{self, AllocatorArgs, TailArgs};
use crate::input::{InputArgs, Wanted};
use crate::json::Types;
use crate::render::text::counted;
use crate::render::{Document, OutputArgs};
use crate::report::mark_if_incomplete;
use crate::selection::{NOTHING_LEFT, PathArgs};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  layout list vmlinux --sort padding --top 20
  layout list postgres '*State' --sort reorder --files
  layout list postgres --allocator pg18-aset --top 10
  layout list vmlinux --path fs/xfs --exclude-path '*_trace.h'
  layout list target/debug/server --sort boxing
  layout list /sys/kernel/btf/vmlinux --slabinfo /proc/slabinfo --top 20")]
pub(crate) struct Args {
    /// A binary, object, archive or snapshot; a C or C++ source or header; or pg:HEADER
    input: PathBuf,
    /// Only names that contain this or, with * or ?, match it whole or less their scopes
    pattern: Option<String>,
    /// What to rank by [default: size, or allocator if one is named]
    #[arg(short, long, value_enum, value_name = "KEY")]
    sort: Option<SortKey>,
    /// Show only the first N
    #[arg(short, long, value_name = "N")]
    top: Option<usize>,
    /// Show where each type is declared
    #[arg(long, alias = "show-file")]
    files: bool,
    /// Count orders that move members across deliberate alignments, markers and the like
    #[arg(long)]
    ignore_intent: bool,
    /// Rank a kernel's caches, from /proc/slabinfo or a copy, by what reordering would give back
    #[arg(long, value_name = "FILE", conflicts_with_all = ["sort", "tail", "align", "block_size"])]
    slabinfo: Option<PathBuf>,
    /// The type that a cache holds, where its name does not tell (repeatable)
    #[arg(long, value_name = "CACHE=TYPE", requires = "slabinfo", value_parser = cache_and_type)]
    cache: Vec<(String, String)>,
    #[command(flatten)]
    paths: PathArgs,
    #[command(flatten)]
    allocators: AllocatorArgs,
    #[command(flatten)]
    tail: TailArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    reading: InputArgs,
}

fn cache_and_type(text: &str) -> Result<(String, String), &'static str> {
    let (cache, ty) = text.split_once('=').ok_or("expected CACHE=TYPE, such as filp=file")?;
    Ok((cache.trim().to_owned(), ty.trim().to_owned()))
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum SortKey {
    /// Largest first
    Size,
    /// Most holes and tail padding first
    Padding,
    /// Most bytes saved by reordering first
    #[value(alias = "saving", alias = "savings")]
    Reorder,
    /// Most bytes saved per object under the first allocator first
    Allocator,
    /// Most bytes saved by boxing a Rust enum's largest variant first
    #[value(alias = "box", alias = "variant")]
    Boxing,
    /// Alphabetically
    Name,
}

impl SortKey {
    /// Types that tie keep their order, which from [`Catalog::appraise`] is by name.
    fn sort(self, types: &mut [Appraisal<'_>], allocators: &[Allocator]) {
        let weigh = |each: &Appraisal<'_>| match self {
            Self::Size => (each.size(), 0),
            Self::Padding => (each.coverage.total_padding().get(), 0),
            Self::Reorder => (each.reorder_saving(), each.greatest_saving()),
            Self::Allocator => {
                let saving =
                    each.advised_size().and_then(|to| each.saving_under(allocators[0], to));
                // The bits of a float that is not negative sort as it does.
                (saving.unwrap_or(0.0).to_bits(), each.reorder_saving())
            }
            Self::Boxing => (each.boxing_saving(), 0),
            Self::Name => (0, 0),
        };
        match self {
            Self::Name => types.sort_by_key(|each| each.definition.name()),
            _ => types.sort_by_cached_key(|each| Reverse(weigh(each))),
        }
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    // Freeing a kernel's types one by one would take longer than printing them.
    let catalog: &Catalog = Box::leak(Box::new(args.reading.load(&args.input, Wanted::All)?));
    let pattern = args.pattern.as_deref().map(Pattern::searching);
    let paths = args.paths.filter(&[catalog])?;
    if let Some(slabinfo) = &args.slabinfo {
        caches::print(&args, catalog, slabinfo, pattern.as_ref(), &paths)?;
        return Ok(ExitCode::SUCCESS);
    }
    // A name such as `Vec<u8>` is no part of the one that the compiler records.
    let mut as_written = Vec::new();
    if let Some((text, pattern)) = args.pattern.as_ref().zip(pattern.as_ref())
        && !catalog.definitions().iter().any(|definition| pattern.picks(definition))
    {
        as_written = catalog.find(text).unwrap_or_default();
    }
    let is_named = |definition: &Definition| {
        pattern.as_ref().is_none_or(|it| it.picks(definition))
            || as_written.iter().any(|it| std::ptr::eq(*it, definition))
    };
    let is_wanted = |it: &Definition| is_named(it) && paths.accepts(it.record().origin());
    if let Some(pattern) = &args.pattern {
        anyhow::ensure!(
            catalog.definitions().iter().any(is_named),
            "none of the {} matches `{pattern}`; case matters, and * stands for any text",
            counted(catalog.definitions().len() as u64, "type")
        );
    }
    anyhow::ensure!(paths.is_empty() || catalog.definitions().iter().any(is_wanted), NOTHING_LEFT);
    print_types(&args, catalog, &is_wanted)?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn assumptions(&self) -> Assumptions {
        Assumptions { tail: self.tail.given(), ignores_intent: self.ignore_intent }
    }

    fn shown<'a, T>(&self, ranked: &'a [T]) -> &'a [T] {
        &ranked[..self.top.unwrap_or(usize::MAX).min(ranked.len())]
    }

    fn document(&self, title: &str, catalog: &Catalog, warnings: &[String]) -> Document {
        let mut document = Document::new(title);
        document.input(self.input.display());
        mark_if_incomplete(catalog, &mut document);
        document.lines(warnings.to_vec());
        document
    }
}

fn print_types(
    args: &Args,
    catalog: &Catalog,
    is_wanted: &(dyn Fn(&Definition) -> bool + Sync),
) -> anyhow::Result<()> {
    let usual = if args.allocators.is_explicit() { SortKey::Allocator } else { SortKey::Size };
    let key = args.sort.unwrap_or(usual);
    let uses_allocators = args.allocators.is_explicit()
        || args.allocators.has_cache_settings()
        || args.tail.given().is_some()
        || key == SortKey::Allocator;
    let allocators =
        if uses_allocators { args.allocators.chosen(Some(catalog))? } else { Vec::new() };
    let mismatches = allocators::warn(catalog, &allocators);

    let threads = args.reading.threads()?;
    let mut types = threads.install(|| catalog.appraise(args.assumptions(), is_wanted));
    key.sort(&mut types, &allocators);
    let priced_sizes = args.shown(&types).iter().flat_map(|each| {
        let record = each.definition.record();
        let size = record.size().saturating_add(args.tail.of(record).unwrap_or(0));
        [size, size - each.reorder_saving()]
    });
    let go_caveat = allocators::go_caveat(&allocators, priced_sizes);
    let warnings: Vec<String> = mismatches.iter().chain(&go_caveat).cloned().collect();

    let document = || {
        let mut document = args.document("Types", catalog, &mismatches);
        report::write(args, &types, &allocators, &mut document);
        document.lines(Vec::from_iter(go_caveat.clone()));
        Ok(document)
    };
    let json = || {
        let entries = args.shown(&types).iter().map(|each| json::Entry::new(each, &allocators));
        Ok(Types::new(catalog, &warnings, entries.collect()))
    };
    threads.install(|| args.output.format.print(document, json))
}
