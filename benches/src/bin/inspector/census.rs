//! A census of large heaps against `cksum` of their cores, which only reads them.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::measure::together;
use crate::{layout, line};

const INVENTORY: &str = include_str!("../../../../inspect/tests/cases/census/inventory.c");
const SCALES: [&str; 2] = ["60", "600"];
const MAX_TIME_RATIO: f64 = 8.0;
const MAX_MEMORY_RATIO: f64 = 1.4;

pub(crate) fn compare(other_cores: &[PathBuf]) -> Result<bool> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("inventory.c"), INVENTORY)?;
    run(folder.path(), "cc -O2 -g inventory.c -o inventory")?;

    println!("| Core | Size | Time | `cksum` | Time ratio | Peak memory | Over the core's size |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let mut is_met = true;
    for scale in SCALES {
        let core = take_core(folder.path(), scale)?;
        let (time, memory) = print_row(&format!("`inventory {scale}`"), &core)?;
        is_met = time <= MAX_TIME_RATIO && memory <= MAX_MEMORY_RATIO;
    }
    for core in other_cores {
        print_row(&core.to_string_lossy(), core)?;
    }
    Ok(is_met)
}

/// Returns the ratios of time and of memory.
fn print_row(name: &str, core: &Path) -> Result<(f64, f64)> {
    let megabytes = core.metadata()?.len() as f64 / 1e6;
    let [ours, theirs] = together([&layout("census {}", core)?, &line("cksum", "{}", core)], 5)?;
    let (time, memory) = (ours.seconds / theirs.seconds, ours.peak_megabytes / megabytes);
    println!(
        "| {name} | {megabytes:.0} MB | {:.0} ms | {:.0} ms | {time:.1} | {:.0} MB | {memory:.2} |",
        ours.seconds * 1e3,
        theirs.seconds * 1e3,
        ours.peak_megabytes,
    );
    Ok((time, memory))
}

fn take_core(folder: &Path, scale: &str) -> Result<PathBuf> {
    let mut command = Command::new(folder.join("inventory"));
    let mut program = command.arg(scale).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    // It prints a line once its heap is built, and ends when its input does.
    BufReader::new(program.stdout.take().context("no pipe")?).read_line(&mut String::new())?;
    let taken = run(folder, &format!("DEBUGINFOD_URLS= gcore {}", program.id()));
    drop(program.stdin.take());
    program.wait()?;
    taken.map(|()| folder.join(format!("core.{}", program.id())))
}

fn run(folder: &Path, script: &str) -> Result<()> {
    let output = Command::new("sh").args(["-c", script]).current_dir(folder).output()?;
    ensure!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
