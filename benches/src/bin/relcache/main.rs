//! Loads a relation cache and prints its contexts, or benchmarks it.

mod behaviours;
mod forms;
mod methods;

use std::io::Write;
use std::time::Instant;

use anyhow::Result;
use clap::{Parser, Subcommand};
use slabfit_benches::process::serve;

/// Loads a relation cache and prints its memory contexts, for `layout contexts -` to read.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(flatten)]
    setup: forms::Setup,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Compares memory and time for both forms on both allocators.
    Compare {
        /// The sizes of cache to compare at.
        #[arg(long, value_delimiter = ',', default_values_t = [8_731, 100_000, 1_000_000], value_parser = forms::relations())]
        relations: Vec<u32>,
    },
    /// Times ancestors, routing, access methods and key checks beside their naive forms.
    Behaviours,
    /// Checks a million keys in batches, and prints the contexts after each quarter.
    Checks {
        /// Keys in a batch.
        #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..))]
        batch: u16,
        /// Leave out the reset of the scratch context, so that it leaks.
        #[arg(long)]
        no_reset: bool,
    },
    #[command(hide = true)]
    Measure(forms::Setup),
    #[command(hide = true)]
    Query { tables: methods::Tables, partitions: usize },
}

fn main() -> Result<()> {
    let Arguments { setup, command } = Arguments::parse();
    match command {
        None => print(setup.dump()?),
        Some(Command::Compare { relations }) => forms::compare(&relations),
        Some(Command::Behaviours) => {
            print(behaviours::ancestors()?)?;
            print(behaviours::reparenting()?)?;
            print(behaviours::inserts()?)?;
            print(methods::compare()?)?;
            print(behaviours::key_checks()?)
        }
        Some(Command::Checks { batch, no_reset }) => {
            let (_, dumps) = behaviours::check_a_million(batch.into(), !no_reset)?;
            dumps.into_iter().try_for_each(print)
        }
        Some(Command::Measure(setup)) => serve(|| setup.measure()),
        Some(Command::Query { tables, partitions }) => methods::serve_queries(tables, partitions),
    }
}

/// A reader that stops early, as `head` does, is not an error.
fn print(report: impl std::fmt::Display) -> Result<()> {
    match writeln!(std::io::stdout(), "{report}") {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}

/// Nanoseconds for each of the `count` things that `work` does.
fn time_each(count: usize, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_nanos() as f64 / count as f64)
}

/// The lowest of several measurements.
fn best_of(rounds: usize, mut measure: impl FnMut() -> Result<f64>) -> Result<f64> {
    (0..rounds).try_fold(f64::INFINITY, |best, _| Ok(best.min(measure()?)))
}
