//! `layout man`: manual pages, made from the same text as `--help`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context as _;
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use crate::{Cli, render};

const EXAMPLES: &str = "\
Examples:
  layout man | man -l -
  layout man contexts | man -l -
  layout man --dir ~/.local/share/man/man1";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The command whose page to print [default: the overview]
    command: Option<String>,

    /// Write every page into this folder instead
    #[arg(long, value_name = "DIR", conflicts_with = "command")]
    dir: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut layout = Cli::command().disable_help_subcommand(true);
    layout.build();
    if let Some(dir) = &args.dir {
        write_all(&layout, dir).with_context(|| format!("cannot write to {}", dir.display()))?;
        return Ok(ExitCode::SUCCESS);
    }
    let command = match &args.command {
        Some(name) => layout
            .find_subcommand(name)
            .with_context(|| format!("there is no command {name}. `layout --help` lists them"))?,
        None => &layout,
    };
    let mut out = render::stdout();
    write_page(command, &mut out)?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn write_all(layout: &Command, dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    for command in [layout].into_iter().chain(layout.get_subcommands()) {
        let mut page = Vec::new();
        write_page(command, &mut page)?;
        fs::write(dir.join(Man::new(command.clone()).get_filename()), page)?;
    }
    Ok(())
}

/// Left to itself, the generator would run the examples together as one paragraph.
fn write_page(command: &Command, out: &mut impl Write) -> io::Result<()> {
    let source = concat!("slabfit ", env!("CARGO_PKG_VERSION"));
    Man::new(command.clone().after_help(None).after_long_help(None)).source(source).render(out)?;
    let Some(text) = command.get_after_help().map(ToString::to_string) else {
        return Ok(());
    };
    let mut roff = Roff::new();
    roff.control("SH", ["EXAMPLES"]).control("nf", []);
    for line in text.lines().filter(|line| *line != "Examples:") {
        roff.text([roman(line.strip_prefix("  ").unwrap_or(line))]);
    }
    roff.control("fi", []).to_writer(out)
}
