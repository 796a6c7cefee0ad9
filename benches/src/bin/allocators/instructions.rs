//! The table of instructions per object, which a busy machine does not change.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use slabfit_benches::pools::{Contender, Workload, prepare};
use slabfit_benches::process::name_of;
use slabfit_benches::table::Table;

use crate::speed::{Selection, WARM_ROUNDS};

/// Instructions are counted with and without this many more rounds, so that setting up cancels out.
const COUNTED_ROUNDS: usize = 4;

/// Runs under callgrind, and prints how many objects it allocated.
pub(crate) fn run(
    contender: Contender,
    size: usize,
    workload: Workload,
    rounds: usize,
) -> Result<()> {
    let mut round = prepare(contender, size, workload)?;
    println!("{}", (0..rounds).map(|_| round()).sum::<usize>());
    std::mem::forget(round);
    Ok(())
}

/// Returns the instructions of a whole process, and its objects.
fn count(contender: Contender, size: usize, workload: Workload, rounds: usize) -> Result<[f64; 2]> {
    let output = Command::new("valgrind")
        .args(["--tool=callgrind", "--callgrind-out-file=/dev/null"])
        .arg(std::env::current_exe()?)
        .args(["run", &name_of(contender), &size.to_string(), &name_of(workload)])
        .arg(rounds.to_string())
        .output()
        .context("cannot run valgrind; install it to count instructions")?;
    let report = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "callgrind failed: {report}");
    let collected = report.lines().find_map(|line| line.split_once("Collected :"));
    let instructions = collected.context("callgrind printed no total")?.1.trim().parse()?;
    Ok([instructions, String::from_utf8_lossy(&output.stdout).trim().parse()?])
}

pub(crate) fn compare(selection: &Selection) -> Result<()> {
    // One has two threads, whose waiting would be counted, and the other takes minutes.
    let mut workloads = selection.workloads();
    workloads.retain(|workload| !matches!(workload, Workload::Handoff | Workload::ChurnMillion));
    let names = workloads.iter().copied().map(name_of);
    let mut table = Table::new(
        "Instructions to allocate, write and free an object, with the workload's own",
        std::iter::once("contender, size".to_owned()).chain(names),
    );
    for &size in selection.sizes() {
        for contender in selection.contenders() {
            let cell = |&workload: &Workload| {
                if !contender.runs(workload) {
                    return Ok(String::new());
                }
                let short = count(contender, size, workload, WARM_ROUNDS)?;
                let long = count(contender, size, workload, WARM_ROUNDS + COUNTED_ROUNDS)?;
                Ok(format!("{:.0}", (long[0] - short[0]) / (long[1] - short[1])))
            };
            let cells = workloads.iter().map(cell).collect::<Result<Vec<_>>>()?;
            table.row(format!("{}, {size}", name_of(contender)), cells);
        }
    }
    println!("{table}");
    Ok(())
}
