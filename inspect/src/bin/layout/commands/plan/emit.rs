//! Prints a planned type as C, or as a patch to its own declaration.

use std::io::Write as _;
use std::path::Path;

use anyhow::{anyhow, ensure};
use slabfit_layout::edit::{EmitError, Outcome};
use slabfit_source::{Patcher, Refusal};

use crate::render;

pub(super) fn c_source(outcome: &Outcome) -> anyhow::Result<()> {
    let name = outcome.name();
    let source = outcome.c_source(outcome.order()).map_err(|error| match error {
        EmitError::Language => anyhow!("{name} is not a C or C++ type, which --emit c needs"),
        EmitError::TooLong => anyhow!("a member of {name} has a type too long to write"),
        _ => error.into(),
    })?;
    let mut out = render::stdout();
    writeln!(out, "{}", render::text::printable_lines(&source))?;
    Ok(out.flush()?)
}

pub(super) fn patch(
    outcome: &Outcome,
    mut patcher: Patcher<'_>,
    root: Option<&Path>,
) -> anyhow::Result<()> {
    if let Some(root) = root {
        ensure!(root.is_dir(), "--source-root: there is no folder {}", root.display());
        patcher = patcher.source_root(root);
    }
    let patch = patcher.patch(outcome).map_err(|error| match error.refusal() {
        Refusal::NotFound => anyhow!("{error}. Name the folder of the source with --source-root"),
        Refusal::Unproved => {
            anyhow!("{error}. Name the build's --compile-commands, or give its flags after --")
        }
        _ => error.into(),
    })?;
    patch.cautions().iter().for_each(|caution| render::warning(caution));
    if patch.diff().is_empty() {
        render::warning(&format!("the patch is empty: nothing about {} changes", outcome.name()));
    }
    // `patch` needs the file's own bytes, so they do not pass through the renderer.
    let mut out = std::io::stdout().lock();
    out.write_all(patch.diff())?;
    Ok(out.flush()?)
}
