//! The `layout` command.

#![deny(unsafe_code)]

mod allocators;
mod commands;
mod config;
mod input;
mod json;
mod nearest;
mod numbers;
mod render;
mod report;
mod selection;
mod signals;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// What a struct really costs, and which change would save memory.
#[derive(Parser)]
#[command(name = "layout", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Inspect a built-in relation descriptor, to see what a report holds
    Demo(commands::demo::Args),
    /// Report a type's padding, union overlap, best order and bucket fit
    Inspect(commands::inspect::Args),
    /// Rank every type by size, padding or what reordering would save
    List(commands::list::Args),
    /// Show what allocators spend on objects of given sizes
    Fit(commands::fit::Args),
    /// Try edits to a struct without rebuilding, and see what each saves
    Plan(commands::plan::Args),
    /// List the code that uses some members, as the compiler sees it
    Uses(commands::uses::Args),
    /// Show how types changed between two builds
    Diff(commands::diff::Args),
    /// Save types as a text file that every command accepts in place of the binary
    Snapshot(commands::snapshot::Args),
    /// Fail if a type is over its budget, or has grown
    Check(commands::check::Args),
    /// Show where a PostgreSQL backend's memory went, and what a change saved
    Contexts(commands::contexts::Args),
    /// Show what is on a process's heap, by type, from a core file or while it runs
    Census(commands::census::Args),
    /// List what nothing points to on a process's heap
    Leaks(commands::leaks::Args),
    /// Show the paths from variables that keep an object, or a type's objects, alive
    Why(commands::why::Args),
    /// Rank the changes to a program's types by what they would save on its heap
    Advise(commands::advise::Args),
    /// Take pahole's flags and print what pahole prints
    Pahole(commands::pahole::Args),
    /// Print a completion script for a shell
    Completions(commands::completions::Args),
    /// Print or install the manual pages
    Man(commands::man::Args),
}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Demo(args) => commands::demo::run(args),
            Self::Inspect(args) => commands::inspect::run(args),
            Self::List(args) => commands::list::run(args),
            Self::Fit(args) => commands::fit::run(args),
            Self::Plan(args) => commands::plan::run(args),
            Self::Uses(args) => commands::uses::run(args),
            Self::Diff(args) => commands::diff::run(args),
            Self::Snapshot(args) => commands::snapshot::run(args),
            Self::Check(args) => commands::check::run(args),
            Self::Contexts(args) => commands::contexts::run(args),
            Self::Census(args) => commands::census::run(args),
            Self::Leaks(args) => commands::leaks::run(args),
            Self::Why(args) => commands::why::run(args),
            Self::Advise(args) => commands::advise::run(args),
            Self::Pahole(args) => commands::pahole::run(args),
            Self::Completions(args) => commands::completions::run(args),
            Self::Man(args) => commands::man::run(args),
        }
    }
}

/// The exit code for bad usage or input, as clap also uses it.
const BAD_INPUT: u8 = 2;

fn parse() -> Cli {
    Cli::try_parse().unwrap_or_else(|mut error| {
        // clap would suggest `--`, which only turns one of pahole's other flags into a file's name.
        if std::env::args_os().nth(1).is_some_and(|command| command == "pahole") {
            error.remove(clap::error::ContextKind::Suggested);
        }
        error.exit()
    })
}

fn main() -> ExitCode {
    signals::handle();
    match parse().command.run() {
        Ok(code) => code,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            render::error(&format!("{error:#}"));
            ExitCode::from(BAD_INPUT)
        }
    }
}

/// For a gate, whose verdict must stand even if its reader has seen enough.
fn unless_closed_pipe(printed: anyhow::Result<()>) -> anyhow::Result<()> {
    printed.or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}

/// A reader such as `head` has seen enough, which is no failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
