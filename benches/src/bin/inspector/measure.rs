//! Times whole commands, and finds their peak memory.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy)]
pub(crate) struct Measurement {
    /// The median.
    pub(crate) seconds: f64,
    /// Resident, mapped input included.
    pub(crate) peak_megabytes: f64,
}

/// A program and its arguments.
pub(crate) type Line = Vec<OsString>;

/// Runs the commands in turn, `runs` times over, so that they meet the same noise.
pub(crate) fn together<const N: usize>(lines: [&Line; N], runs: usize) -> Result<[Measurement; N]> {
    let mut results = [Measurement { seconds: 0.0, peak_megabytes: 0.0 }; N];
    // This also warms the page cache.
    for (line, result) in lines.iter().zip(&mut results) {
        result.peak_megabytes = peak_megabytes(line)?;
    }
    let mut times = [const { Vec::new() }; N];
    for _ in 0..runs {
        for (line, times) in lines.iter().zip(&mut times) {
            let start = Instant::now();
            let status = Command::new(&line[0])
                .args(&line[1..])
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status()?;
            times.push(start.elapsed().as_secs_f64());
            ensure!(status.success(), "{line:?} failed");
        }
    }
    for (mut times, result) in times.into_iter().zip(&mut results) {
        times.sort_by(f64::total_cmp);
        result.seconds = times[times.len() / 2];
    }
    Ok(results)
}

fn peak_megabytes(line: &Line) -> Result<f64> {
    let output = Command::new("time")
        .args(["-f", "%M"])
        .args(line)
        .output()
        .context("this needs GNU time")?;
    let complaints = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success() && !output.stdout.is_empty(), "{line:?} failed: {complaints}");
    let kibibytes: f64 = complaints.lines().last().context("no figure from time")?.parse()?;
    Ok(kibibytes * 1024.0 / 1e6)
}
