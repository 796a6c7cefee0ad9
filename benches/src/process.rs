//! What Linux says about this process, and measurement in a fresh one.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};

/// Resident anonymous memory. `smaps_rollup` counts pages; `statm` lags by a batch per CPU.
pub fn resident_bytes() -> Result<usize> {
    let rollup = read("/proc/self/smaps_rollup")?;
    let line = rollup.lines().find_map(|line| line.strip_prefix("Anonymous:"));
    let kib = line.and_then(|line| line.split_whitespace().next()).context("no Anonymous line")?;
    Ok(kib.parse::<usize>()? * 1024)
}

/// Minor page faults so far.
pub fn page_faults() -> Result<u64> {
    let stat = read("/proc/self/stat")?;
    let after_name = stat.rsplit_once(')').map(|(_, rest)| rest);
    let faults = after_name.and_then(|rest| rest.split_whitespace().nth(7));
    Ok(faults.context("no minflt field")?.parse()?)
}

/// The processor's model name. Times and their ratios depend on it.
pub fn processor() -> Result<String> {
    let info = read("/proc/cpuinfo")?;
    let line = info.lines().find(|line| line.starts_with("model name"));
    let name = line.and_then(|line| line.split_once(':')).map(|(_, name)| name.trim());
    Ok(name.unwrap_or(std::env::consts::ARCH).to_owned())
}

fn read(path: &str) -> Result<String> {
    std::fs::read_to_string(path).with_context(|| format!("cannot read {path}; this needs Linux"))
}

/// Another run of this program, which measures once each time that it is asked.
///
/// An allocator's speed and footprint depend on its history, glibc's most of all, so each gets a
/// process with none.
pub struct Worker {
    child: Child,
    answers: BufReader<ChildStdout>,
    arguments: String,
}

impl Worker {
    /// Starts the program, which must call [`serve`].
    pub fn start(arguments: &[&str]) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        let mut child =
            command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(child.stdout.take().context("no pipe from the worker")?);
        Ok(Self { child, answers, arguments: arguments.join(" ") })
    }

    /// Asks for a measurement of `N` numbers, and waits for it.
    pub fn measure<const N: usize>(&mut self) -> Result<[f64; N]> {
        let failed = || format!("the worker `{}` gave no measurement", self.arguments);
        let mut line = String::new();
        self.child.stdin.as_ref().with_context(failed)?.write_all(b"\n").with_context(failed)?;
        self.answers.read_line(&mut line)?;
        let numbers = line.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
        numbers.try_into().ok().with_context(failed)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it. A failure has shown in `measure` already.
        let _ = self.child.wait();
    }
}

/// Answers a [`Worker`]'s requests: a line of numbers for each line of input.
pub fn serve<const N: usize>(mut measure: impl FnMut() -> Result<[f64; N]>) -> Result<()> {
    for request in std::io::stdin().lines() {
        request?;
        println!("{}", measure()?.map(|number| number.to_string()).join(" "));
    }
    Ok(())
}

/// The name by which a worker is told a choice.
pub fn name_of(choice: impl clap::ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}
