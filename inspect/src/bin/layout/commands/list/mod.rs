//! `layout list`: every type, ranked.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::process::ExitCode;

use rayon::prelude::*;
use serde::Serialize;
use slabfit_inspect::{Catalog, Definition};
use slabfit_layout::{Allocator, BestSize, Bits, Coverage};
use wildmatch::WildMatch;

use crate::allocators::AllocatorArgs;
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

struct Entry<'a> {
    definition: &'a Definition,
    coverage: Coverage,
    best: Option<BestSize>,
    /// Bytes per object that reordering saves under each allocator that can hold the type.
    savings: Vec<Option<f64>>,
    has_namesake: bool,
}

impl<'a> Entry<'a> {
    fn new(definition: &'a Definition, allocators: &[Allocator], has_namesake: bool) -> Self {
        let record = definition.record();
        let best = record.best_size();
        let saving = |allocator: &Allocator| {
            let takes = |size| Some(allocator.fit(size).ok()?.cost().per_object());
            Some((takes(record.size())? - takes(best?.size())?).max(0.0))
        };
        Self {
            definition,
            coverage: record.coverage(),
            best,
            savings: allocators.iter().map(saving).collect(),
            has_namesake,
        }
    }

    fn size(&self) -> u64 {
        self.definition.record().size()
    }

    fn reorder_saving(&self) -> u64 {
        self.best.map_or(0, |best| self.size() - best.size())
    }

    fn rank(&self, key: SortKey) -> (u64, u64) {
        match key {
            SortKey::Size => (self.size(), 0),
            SortKey::Padding => (self.coverage.padding().get(), 0),
            SortKey::Reorder => (self.reorder_saving(), 0),
            // The bits of a float that is not negative sort as it does.
            SortKey::Allocator => (self.savings[0].unwrap_or(0.0).to_bits(), self.reorder_saving()),
            SortKey::Name => (0, 0),
        }
    }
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

    let pattern = args.pattern.as_deref().map(|text| match text.contains(['*', '?']) {
        true => WildMatch::new(text),
        false => WildMatch::new(&format!("*{text}*")),
    });
    let is_match = |definition: &&Definition| {
        let mut names = definition.aliases().iter().map(String::as_str).chain([definition.name()]);
        pattern.as_ref().is_none_or(|pattern| names.any(|name| pattern.matches(name)))
    };
    let mut matches: Vec<(&Definition, bool)> = Vec::new();
    for namesakes in catalog.definitions().chunk_by(|a, b| a.name() == b.name()) {
        matches.extend(namesakes.iter().filter(is_match).map(|each| (each, namesakes.len() > 1)));
    }
    let analyse = |(definition, has_namesake)| Entry::new(definition, &allocators, has_namesake);
    let mut entries: Vec<Entry<'_>> =
        args.reading.threads()?.install(|| matches.into_par_iter().map(analyse).collect());
    if let (true, Some(pattern)) = (entries.is_empty(), &args.pattern) {
        let count = counted(catalog.definitions().len() as u64, "type");
        anyhow::bail!(
            "none of the {count} matches `{pattern}`; case matters, and * stands for any text"
        );
    }
    entries.sort_by_cached_key(|entry| Reverse(entry.rank(key)));
    let (shown, hidden) = entries.split_at(args.top.unwrap_or(usize::MAX).min(entries.len()));

    let document = || {
        let mut document = Document::new(format!("Types in {}", args.input.display()));
        report::mark_if_incomplete(catalog, &mut document);
        document.table(table(shown, hidden.len(), &allocators));
        document.lines(totals(&entries, shown));
        Ok(document)
    };
    let json = || {
        Ok(Types::new(
            catalog,
            shown.iter().map(|entry| JsonEntry::new(entry, &allocators)).collect(),
        ))
    };
    args.output.format.print(document, json)?;
    Ok(ExitCode::SUCCESS)
}

fn table(entries: &[Entry<'_>], hidden: usize, allocators: &[Allocator]) -> Table {
    let mut columns =
        Vec::from(["Size", "Members", "Holes", "Padding", "Best", "Saves"].map(Column::number));
    columns.extend(allocators.iter().map(|allocator| Column::number(format!("Under {allocator}"))));
    // Last, because a template's name can be longer than a line.
    columns.push(Column::code("Type"));
    let width = columns.len();
    let mut table = Table::new(columns);
    for entry in entries {
        let record = entry.definition.record();
        let mark = if entry.best.is_some_and(|best| best.doubt().is_some()) { "~" } else { "" };
        let advice = |number: u64| {
            if entry.best.is_some() { format!("{mark}{}", grouped(number)) } else { "-".to_owned() }
        };
        let mut cells = Vec::with_capacity(width);
        cells.extend(
            [entry.size(), record.members().len() as u64, entry.coverage.holes().len() as u64]
                .map(grouped),
        );
        cells.push(bytes_and_bits(entry.coverage.padding()));
        cells.extend([entry.size() - entry.reorder_saving(), entry.reorder_saving()].map(advice));
        cells.extend(entry.savings.iter().map(|saving| saving.map_or("-".to_owned(), decimal)));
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

fn name(entry: &Entry<'_>) -> String {
    let definition = entry.definition;
    let origin =
        definition.record().origin().map(ToString::to_string).filter(|_| entry.has_namesake);
    let unit = definition.unit().filter(|unit| {
        entry.has_namesake && !origin.as_ref().is_some_and(|origin| origin.contains(unit))
    });
    let places: Vec<&str> = origin.as_deref().into_iter().chain(unit).collect();
    if places.is_empty() {
        definition.name().to_owned()
    } else {
        format!("{} ({})", definition.name(), places.join(", in "))
    }
}

fn totals(entries: &[Entry<'_>], shown: &[Entry<'_>]) -> Vec<String> {
    let count = |test: fn(&&Entry<'_>) -> bool| grouped(entries.iter().filter(test).count() as u64);
    let mut lines = vec![format!(
        "{}: {} with padding, {} smaller in another order.",
        counted(entries.len() as u64, "type"),
        count(|entry| entry.coverage.padding() > Bits::ZERO),
        count(|entry| entry.reorder_saving() > 0),
    )];
    if shown.iter().any(|entry| entry.coverage.padding().spare_bits() > 0) {
        lines.push("4:3 means 4 bytes and 3 bits.".to_owned());
    }
    if shown.iter().any(|entry| entry.best.is_some_and(|best| best.doubt().is_some())) {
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
    fn new(entry: &Entry<'a>, allocators: &[Allocator]) -> Self {
        let saving = |(allocator, &bytes_per_object): (&Allocator, _)| Saving {
            allocator: allocator.to_string(),
            bytes_per_object,
        };
        Self {
            summary: Summary::new(entry.definition, &entry.coverage, entry.best),
            savings: allocators.iter().zip(&entry.savings).map(saving).collect(),
        }
    }
}
