//! `layout snapshot`: types as a text file that stands in for the binary.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, ensure};

use crate::input::{InputArgs, Wanted};
use crate::{render, selection};

const EXAMPLES: &str = "\
Examples:
  layout snapshot postgres -o postgres.snapshot
  layout snapshot pg:utils/rel.h RelationData 'Pg*' -o layout.snapshot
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
    let catalog = args.reading.load(&args.input, Wanted::All)?;
    let mut kept = Vec::new();
    for name in &args.types {
        kept.extend(selection::matching(&catalog, name)?.into_iter().map(std::ptr::from_ref));
    }
    kept.sort_unstable();
    let text = catalog.to_snapshot(|each| {
        args.types.is_empty() || kept.binary_search(&std::ptr::from_ref(each)).is_ok()
    });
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
    let mut draft = slabfit_inspect::signals::temporary(|| {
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
