//! `layout inspect`: the full report on each named type.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use slabfit_binary::{Catalog, Definition};

use crate::allocators;
use crate::input::{InputArgs, Wanted};
use crate::json::{TypeEntry, Types};
use crate::nearest::suggestion;
use crate::render::{Document, Format, OutputArgs};
use crate::report::{self, Options, Subject};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  layout inspect pg:utils/rel.h RelationData --count 8731
  layout inspect vmlinux task_struct --first
  layout inspect target/debug/server Session --allocator jemalloc
  layout inspect cache.h entry -- -Iinclude -DNDEBUG")]
pub(crate) struct Args {
    /// A binary, object, archive or snapshot; a C or C++ source or header; or pg:HEADER
    input: PathBuf,
    /// A tag or a typedef. Leading scopes and template arguments may be left out
    #[arg(required = true, value_name = "TYPE")]
    types: Vec<String>,
    /// Stop at the first definition of each type, without looking for others of that name
    #[arg(long)]
    first: bool,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    reading: InputArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let wanted = if args.first { Wanted::First(&args.types) } else { Wanted::Named(&args.types) };
    let catalog = args.reading.load(&args.input, wanted)?;
    print(&catalog, &args.input, &args.types, &args.options, args.output.format)
}

pub(super) fn print(
    catalog: &Catalog,
    input: &Path,
    names: &[String],
    options: &Options,
    format: Format,
) -> anyhow::Result<ExitCode> {
    let allocators = options.allocators.chosen(Some(catalog))?;
    let mismatches = allocators::warn(catalog, &allocators);
    let mut subjects: Vec<(Subject<'_>, Option<(usize, usize)>)> = Vec::new();
    for name in names {
        let found: Vec<&Definition> = catalog.find(name)?;
        for (index, &definition) in found.iter().enumerate() {
            if !subjects.iter().any(|(earlier, _)| std::ptr::eq(earlier.definition, definition)) {
                let among = (found.len() > 1).then_some((index + 1, found.len()));
                subjects.push((Subject::new(definition, options, &allocators)?, among));
            }
        }
    }
    let records: Vec<_> = subjects.iter().map(|(subject, _)| subject.record()).collect();
    if let Some(pin) =
        options.pin.iter().find(|pin| records.iter().all(|it| it.locate(pin).is_none()))
    {
        let paths: Vec<_> = records.iter().flat_map(|record| record.walk()).collect();
        let near = suggestion(pin, paths.iter().map(|each| each.path()));
        anyhow::bail!("there is no member `{pin}` to pin.{near}");
    }
    let document = || {
        let mut document = Document::new(format!("Layout of {}", names.join(", ")));
        document.input(input.display());
        report::mark_if_incomplete(catalog, &mut document);
        document.lines(mismatches.clone());
        if subjects.len() > 1 {
            document.summary(subjects.iter().map(|(subject, _)| subject.digest()).collect());
        }
        subjects
            .iter()
            .try_for_each(|(subject, among)| subject.write(*among, format, &mut document))?;
        Ok(document)
    };
    // The document has this beside each table of fits.
    let go_caveat = subjects
        .iter()
        .find_map(|(subject, _)| report::fit::go_caveat(&subject.fits_now_and_reordered()));
    let warnings: Vec<String> = mismatches.iter().cloned().chain(go_caveat).collect();
    let json = || {
        let entries = subjects.iter().map(|(subject, _)| TypeEntry::new(subject));
        Ok(Types::new(catalog, &warnings, entries.collect::<Result<_, _>>()?))
    };
    format.print(document, json)?;
    Ok(ExitCode::SUCCESS)
}
