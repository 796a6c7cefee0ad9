//! Compares the allocators, each measurement in a process of its own.

mod instructions;
mod memory;
mod speed;

use anyhow::Result;
use clap::{Parser, Subcommand};
use slabfit_benches::pools::{self, Contender, Footprint, Workload};
use slabfit_benches::process::serve;

/// Compares allocators on fixed-size objects. With no command, prints `speed` and `memory`.
#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Time per object, page faults, and the ratios between contenders.
    Speed(speed::Selection),
    /// Instructions per object, from valgrind's callgrind.
    Instructions(speed::Selection),
    /// Resident memory when full, shrunk, compacted and drained.
    Memory,
    /// The slab's resident over live bytes for every multiple of 8 from 64 to 1,024.
    Sweep,
    #[command(hide = true)]
    Time { contender: Contender, size: usize, workload: Workload },
    #[command(hide = true)]
    Run { contender: Contender, size: usize, workload: Workload, rounds: usize },
    #[command(hide = true)]
    Footprint { contender: Contender, size: usize, state: Footprint },
    #[command(hide = true)]
    Overhead { size: usize },
}

fn main() -> Result<()> {
    let command = Arguments::parse().command;
    if matches!(
        command,
        None | Some(Command::Speed(_) | Command::Instructions(_) | Command::Memory)
    ) {
        if cfg!(debug_assertions) {
            eprintln!("warning: this is a debug build, so its figures mean nothing; add --release");
        }
        if !cfg!(feature = "rivals") {
            eprintln!("note: add `--features rivals` for mimalloc, jemalloc and plurality");
        }
    }
    match command {
        None => {
            speed::compare(&speed::Selection::parse_from(["speed"]))?;
            memory::compare()?;
        }
        Some(Command::Speed(selection)) => speed::compare(&selection)?,
        Some(Command::Instructions(selection)) => instructions::compare(&selection)?,
        Some(Command::Run { contender, size, workload, rounds }) => {
            instructions::run(contender, size, workload, rounds)?
        }
        Some(Command::Memory) => memory::compare()?,
        Some(Command::Sweep) => memory::sweep()?,
        Some(Command::Time { contender, size, workload }) => {
            speed::time(contender, size, workload)?
        }
        Some(Command::Footprint { contender, size, state }) => {
            serve(|| pools::footprint(contender, size, state))?;
        }
        Some(Command::Overhead { size }) => serve(|| Ok([pools::resident_over_live(size)?]))?,
    }
    Ok(())
}
