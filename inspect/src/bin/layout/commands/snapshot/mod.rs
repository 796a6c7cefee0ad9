//! `layout snapshot`: types as a text file that stands in for the binary.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, ensure};
use slabfit_binary::Reader;

use crate::input::{InputArgs, Wanted};
use crate::render;
use crate::selection::{self, PathArgs};

const EXAMPLES: &str = "\
Examples:
  layout snapshot postgres -o postgres.snapshot
  layout snapshot pg:utils/rel.h RelationData 'Pg*' -o layout.snapshot
  layout snapshot vmlinux --path fs/xfs -o xfs.snapshot
  layout check postgres --baseline layout.snapshot";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A binary, object, archive or snapshot; a C or C++ source or header; or pg:HEADER
    input: PathBuf,
    /// Keep only these types; * and ? make a pattern [default: every type]
    #[arg(value_name = "TYPE")]
    types: Vec<String>,
    /// The file to write, whole or not at all; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    paths: PathArgs,
    #[command(flatten)]
    reading: InputArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    // Through any link, so that the link stays one.
    let target = fs::canonicalize(&args.output).unwrap_or_else(|_| args.output.clone());
    ensure!(
        fs::canonicalize(&args.input).ok().as_ref() != Some(&target),
        "{} is the input, and would be lost. Write the snapshot to another file",
        args.output.display()
    );
    // A read of named types would miss their other typedef names.
    let reader = Reader::new().with_declarations();
    let catalog = args.reading.load_with(reader, &args.input, Wanted::All)?;
    let [mut kept] = selection::picked([&catalog], &args.types)?;
    let (filter, was_empty) = (args.paths.filter(&[&catalog])?, kept.is_empty());
    kept.retain(|it| filter.accepts(it.record().origin()), |it| filter.accepts(it.origin()));
    ensure!(was_empty || !kept.is_empty(), selection::NOTHING_LEFT);
    let text = kept.to_snapshot(std::env::current_dir().ok().as_deref());
    if args.output == Path::new("-") {
        let mut out = render::stdout();
        out.write_all(text.as_bytes())?;
        out.flush()?;
    } else {
        replace(&target, &text)
            .with_context(|| format!("cannot write {}", args.output.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// A reader sees the old file or the new, and a failure leaves the old.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        // Such as a pipe or a device, which a rename would destroy.
        return fs::write(path, text);
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    // Opened as an ordinary file is, because a temporary one is private to its owner.
    let mut draft = slabfit_binary::hooks::temporary(|| {
        tempfile::Builder::new()
            .prefix(".layout-snapshot-")
            .make_in(folder.unwrap_or(Path::new(".")), |name| fs::File::create_new(name))
    })?;
    if let Some(existing) = existing {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}
