//! Shows that `layout contexts` scales with the dump and streams a log.
//!
//! It times the `layout` that was built beside it, on files that it writes to a temporary folder.
//! Arguments pick the parts to run: `scaling`, `log`, or by default both.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Writer = fn(&mut BufWriter<File>, u64) -> io::Result<()>;

const RUNS: usize = 5;
const SMALL_DUMP: u64 = 100_000;
const LARGE_DUMP: u64 = 1_000_000;
const MAX_SCALING: f64 = 12.0;
const LOG_BYTES: u64 = 1_000_000_000;
const MAX_AGAINST_GREP: f64 = 3.0;
/// About what a backend prints, since it stops at 100 children.
const LOGGED_CONTEXTS: u64 = 150;
const TOTAL: u64 = 2048;
const USED: u64 = 1224;

fn main() -> Result<ExitCode> {
    let layout = std::env::current_exe()?.with_file_name("layout");
    if !layout.exists() {
        return Err("build the command first: cargo build --release".into());
    }
    let parts: Vec<String> = std::env::args().skip(1).collect();
    if let Some(unknown) = parts.iter().find(|part| !["scaling", "log"].contains(&part.as_str())) {
        return Err(format!("{unknown} is neither scaling nor log").into());
    }
    let wants = |part: &str| parts.is_empty() || parts.iter().any(|given| given == part);
    let folder = tempfile::tempdir()?;
    let mut is_met = true;
    if wants("scaling") {
        is_met &= scaling(&layout, folder.path())?;
    }
    if wants("log") {
        is_met &= against_grep(&layout, folder.path())?;
    }
    Ok(if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn scaling(layout: &Path, folder: &Path) -> Result<bool> {
    println!("| Input | 100,000 contexts | 1,000,000 contexts | Ratio |\n|---|--:|--:|--:|");
    let forms: [(&str, Writer); 2] = [
        ("CSV of the view", write_view),
        ("Server log", |out, count| write_logged_dump(out, 4242, count)),
    ];
    let mut is_met = true;
    for (form, write) in forms {
        let mut commands = Vec::new();
        for count in [SMALL_DUMP, LARGE_DUMP] {
            let file = folder.join(count.to_string());
            create(&file, |out| write(out, count))?;
            commands.push((contexts(layout, &file), (count * TOTAL).to_string()));
        }
        let seconds = best_times(&mut commands)?;
        let ratio = seconds[1] / seconds[0];
        println!("| {form} | {:.3} s | {:.3} s | {ratio:.1} |", seconds[0], seconds[1]);
        is_met &= ratio <= MAX_SCALING;
    }
    Ok(is_met)
}

fn against_grep(layout: &Path, folder: &Path) -> Result<bool> {
    println!("\n| Log | `grep -c` | `layout contexts` | Ratio |\n|---|--:|--:|--:|");
    let file = folder.join("postgresql.log");
    let mut is_met = true;
    // The last has no room for other lines. It shows the cost of parsing, and has no target.
    for (bytes, dumps) in [(LOG_BYTES, 100), (LOG_BYTES, 1000), (LOG_BYTES, 5000), (0, 5000)] {
        create(&file, |out| write_log(out, bytes, dumps))?;
        let mut grep = Command::new("grep");
        grep.env("LC_ALL", "C").args(["-c", "-F", "Grand total"]).arg(&file);
        let report = (contexts(layout, &file), format!("{dumps} dumps"));
        let seconds = best_times(&mut [(grep, dumps.to_string()), report])?;
        let ratio = seconds[1] / seconds[0];
        let megabytes = fs::metadata(&file)?.len() / 1_000_000;
        println!(
            "| {megabytes} MB, {dumps} dumps | {:.3} s | {:.3} s | {ratio:.2} |",
            seconds[0], seconds[1]
        );
        is_met &= bytes == 0 || ratio <= MAX_AGAINST_GREP;
    }
    fs::remove_file(file)?;
    Ok(is_met)
}

fn contexts(layout: &Path, file: &Path) -> Command {
    let mut command = Command::new(layout);
    command.arg("contexts").arg(file);
    command
}

/// Runs the commands in turn, so that they meet the same noise. Each must print its given answer.
fn best_times(commands: &mut [(Command, String)]) -> Result<Vec<f64>> {
    let mut best = vec![f64::INFINITY; commands.len()];
    for _ in 0..RUNS {
        for ((command, answer), best) in commands.iter_mut().zip(&mut best) {
            let start = Instant::now();
            let output = command.output()?;
            *best = best.min(start.elapsed().as_secs_f64());
            let printed = String::from_utf8_lossy(&output.stdout).replace(',', "");
            if !output.status.success() || !output.stderr.is_empty() || !printed.contains(&*answer)
            {
                return Err(format!("{command:?} failed, or did not print {answer}").into());
            }
        }
    }
    Ok(best)
}

fn create(file: &Path, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 20, File::create(file)?);
    write(&mut out)?;
    // Otherwise the kernel would be writing it out during the timings.
    Ok(out.into_inner()?.sync_all()?)
}

/// The name and level of each context, depth first: a cache of indexes and of plans with a child.
fn context(id: u64) -> (&'static str, u64) {
    match (id, id % 4) {
        (1, _) => ("TopMemoryContext", 1),
        (2, _) => ("CacheMemoryContext", 2),
        (_, 3) => ("CachedPlanSource", 3),
        (_, 0) => ("CachedPlanQuery", 4),
        _ => ("index info", 3),
    }
}

fn write_view(out: &mut BufWriter<File>, count: u64) -> io::Result<()> {
    writeln!(
        out,
        "name,ident,type,level,path,total_bytes,total_nblocks,free_bytes,free_chunks,used_bytes"
    )?;
    for id in 1..=count {
        let (name, level) = context(id);
        let ids = [1, 2, id - 1].into_iter().take(level as usize - 1).chain([id]);
        let path = ids.map(|id| id.to_string()).collect::<Vec<_>>().join(",");
        let free = TOTAL - USED;
        writeln!(
            out,
            "{name},orders_{id}_pkey,AllocSet,{level},\"{{{path}}}\",{TOTAL},2,{free},2,{USED}"
        )?;
    }
    Ok(())
}

fn prefix(pid: u64) -> String {
    format!("2026-03-02 09:41:16.480 UTC [{pid}] app@shop")
}

fn write_logged_dump(out: &mut BufWriter<File>, pid: u64, count: u64) -> io::Result<()> {
    let prefix = prefix(pid);
    let figures = |n: u64| {
        format!("{} blocks; {} free (2 chunks); {} used", 2 * n, (TOTAL - USED) * n, USED * n)
    };
    writeln!(out, "{prefix} LOG:  logging memory contexts of PID {pid}")?;
    for id in 1..=count {
        let (name, level) = context(id);
        writeln!(
            out,
            "{prefix} LOG:  level: {level}; {name}: {TOTAL} total in {}: orders_{id}_pkey",
            figures(1)
        )?;
    }
    writeln!(out, "{prefix} LOG:  Grand total: {} bytes in {}", TOTAL * count, figures(count))
}

/// A busy server's statements, errors and maintenance, with dumps of 50 backends spread evenly.
fn write_log(out: &mut BufWriter<File>, bytes: u64, dumps: u64) -> io::Result<()> {
    const CHATTER: [&str; 5] = [
        "LOG:  duration: 0.412 ms  statement: SELECT o.id, o.total FROM orders o WHERE o.customer = 7",
        "LOG:  duration: 3.107 ms  execute S_4: UPDATE stock SET level = level - $1 WHERE item = $2",
        "ERROR:  duplicate key value violates unique constraint \"orders_pkey\"",
        "LOG:  connection authorized: user=app database=shop application_name=checkout",
        "LOG:  automatic analyze of table \"shop.public.orders\"\n\tbuffer usage: 412 hits, 3 reads",
    ];
    let lines = CHATTER.iter().cycle().zip(5000..5025);
    let chatter: String = lines.map(|(text, pid)| format!("{} {text}\n", prefix(pid))).collect();
    for dump in 1..=dumps {
        write_logged_dump(out, 4000 + dump % 50, LOGGED_CONTEXTS)?;
        let room = (bytes * dump / dumps).saturating_sub(out.stream_position()?);
        (0..room.div_ceil(chatter.len() as u64))
            .try_for_each(|_| out.write_all(chatter.as_bytes()))?;
    }
    Ok(())
}
