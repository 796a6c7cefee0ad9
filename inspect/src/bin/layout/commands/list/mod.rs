//! `layout list`: every type, ranked.

use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;
use slabfit_inspect::{Appraisal, Catalog, Definition, Ranking};
use slabfit_layout::{Allocator, Bits};
use wildmatch::WildMatch;

use crate::allocators::{self, AllocatorArgs};
use crate::input::{InputArgs, Wanted};
use crate::json::{Summary, Types};
use crate::render::text::{bytes_and_bits, counted, decimal, grouped};
use crate::render::{Column, Document, OutputArgs, Table, Tone};
use crate::report;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  layout list vmlinux --sort padding --top 20
  layout list postgres '*State' --sort reorder
  layout list postgres --allocator pg18-aset --top 10")]
pub(crate) struct Args {
    /// A binary, object, archive or snapshot; a C or C++ source or header; or pg:HEADER
    input: PathBuf,
    /// Only names that contain this or, with * or ?, match it as a whole
    pattern: Option<String>,
    /// What to rank by [default: size, or allocator if one is named]
    #[arg(short, long, value_enum, value_name = "KEY")]
    sort: Option<SortKey>,
    /// Show only the first N
    #[arg(short, long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    allocators: AllocatorArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    reading: InputArgs,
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
    /// Alphabetically
    Name,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    // Freeing a kernel's types one by one would take longer than printing them.
    let catalog: &Catalog = Box::leak(Box::new(args.reading.load(&args.input, Wanted::All)?));
    let key = args.sort.unwrap_or(if args.allocators.is_explicit() {
        SortKey::Allocator
    } else {
        SortKey::Size
    });
    let uses_allocators = args.allocators.is_explicit() || key == SortKey::Allocator;
    let allocators =
        if uses_allocators { args.allocators.chosen(Some(catalog))? } else { Vec::new() };

    let mismatches = allocators::warn(catalog, &allocators);

    let pattern = args.pattern.as_deref().map(|text| match text.contains(['*', '?']) {
        true => WildMatch::new(text),
        false => WildMatch::new(&format!("*{text}*")),
    });
    let is_match = |definition: &Definition| {
        let mut names = definition.aliases().iter().map(String::as_str).chain([definition.name()]);
        pattern.as_ref().is_none_or(|pattern| names.any(|name| pattern.matches(name)))
    };
    let mut entries = args.reading.threads()?.install(|| catalog.appraise(is_match));
    if let (true, Some(pattern)) = (entries.is_empty(), &args.pattern) {
        let count = counted(catalog.definitions().len() as u64, "type");
        anyhow::bail!(
            "none of the {count} matches `{pattern}`; case matters, and * stands for any text"
        );
    }
    let ranking = match key {
        SortKey::Size => Ranking::Size,
        SortKey::Padding => Ranking::Padding,
        SortKey::Reorder => Ranking::Reorder,
        SortKey::Allocator => Ranking::Allocator(allocators[0]),
        SortKey::Name => Ranking::Name,
    };
    ranking.sort(&mut entries);
    let (shown, hidden) = entries.split_at(args.top.unwrap_or(usize::MAX).min(entries.len()));

    let document = || {
        let mut document = Document::new(format!("Types in {}", args.input.display()));
        document.input(args.input.display());
        report::mark_if_incomplete(catalog, &mut document);
        document.lines(mismatches.clone());
        document.table(table(shown, hidden.len(), &allocators));
        document.summary(totals(&entries, shown));
        Ok(document)
    };
    let json = || {
        Ok(Types::new(
            catalog,
            &mismatches,
            shown.iter().map(|entry| JsonEntry::new(entry, &allocators)).collect(),
        ))
    };
    args.output.format.print(document, json)?;
    Ok(ExitCode::SUCCESS)
}

fn table(entries: &[Appraisal<'_>], hidden: usize, allocators: &[Allocator]) -> Table {
    let mut columns =
        Vec::from(["Size", "Members", "Holes", "Padding", "Best", "Saves"].map(Column::number));
    columns.extend(allocators.iter().map(|allocator| Column::number(format!("Under {allocator}"))));
    // Last, because a template's name can be longer than a line.
    columns.push(Column::code("Type"));
    let width = columns.len();
    let mut table = Table::new(columns);
    for entry in entries {
        let record = entry.definition().record();
        let mark =
            if entry.best_size().is_some_and(|best| best.doubt().is_some()) { "~" } else { "" };
        let advice = |number: u64| {
            if entry.best_size().is_some() {
                format!("{mark}{}", grouped(number))
            } else {
                "-".to_owned()
            }
        };
        let mut cells = Vec::with_capacity(width);
        cells.extend(
            [record.size(), record.members().len() as u64, entry.coverage().holes().len() as u64]
                .map(grouped),
        );
        cells.push(bytes_and_bits(entry.coverage().padding()));
        cells.extend([record.size() - entry.reorder_saving(), entry.reorder_saving()].map(advice));
        cells.extend(
            allocators.iter().map(|&each| entry.saving_under(each).map_or("-".to_owned(), decimal)),
        );
        cells.push(name(entry));
        table.row(cells);
    }
    if hidden > 0 {
        let mut cells = vec![String::new(); width - 1];
        cells.push(format!("({} more)", grouped(hidden as u64)));
        table.toned_row(Tone::Quiet, cells);
    }
    table
}

fn name(entry: &Appraisal<'_>) -> String {
    let definition = entry.definition();
    let origin =
        definition.record().origin().map(ToString::to_string).filter(|_| entry.has_namesake());
    let unit = definition.unit().filter(|unit| {
        entry.has_namesake() && !origin.as_ref().is_some_and(|origin| origin.contains(unit))
    });
    let places: Vec<&str> = origin.as_deref().into_iter().chain(unit).collect();
    if places.is_empty() {
        definition.name().to_owned()
    } else {
        format!("{} ({})", definition.name(), places.join(", in "))
    }
}

fn totals(entries: &[Appraisal<'_>], shown: &[Appraisal<'_>]) -> Vec<String> {
    let count =
        |test: fn(&&Appraisal<'_>) -> bool| grouped(entries.iter().filter(test).count() as u64);
    let mut lines = vec![format!(
        "{}: {} with padding, {} smaller in another order.",
        counted(entries.len() as u64, "type"),
        count(|entry| entry.coverage().padding() > Bits::ZERO),
        count(|entry| entry.reorder_saving() > 0),
    )];
    if shown.iter().any(|entry| entry.coverage().padding().spare_bits() > 0) {
        lines.push("4:3 means 4 bytes and 3 bits.".to_owned());
    }
    if shown.iter().any(|entry| entry.best_size().is_some_and(|best| best.doubt().is_some())) {
        lines.push("~ marks an estimate; `layout inspect` says why.".to_owned());
    }
    lines
}

#[derive(Serialize)]
struct JsonEntry<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    savings: Vec<Saving>,
}

#[derive(Serialize)]
struct Saving {
    allocator: String,
    bytes_per_object: Option<f64>,
}

impl<'a> JsonEntry<'a> {
    fn new(entry: &Appraisal<'a>, allocators: &[Allocator]) -> Self {
        let saving = |&allocator: &Allocator| Saving {
            allocator: allocator.to_string(),
            bytes_per_object: entry.saving_under(allocator),
        };
        Self {
            summary: Summary::new(entry.definition(), entry.coverage(), entry.best_size()),
            savings: allocators.iter().map(saving).collect(),
        }
    }
}
