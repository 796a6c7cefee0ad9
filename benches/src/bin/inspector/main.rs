//! Compares the `layout` that was built beside it with pahole, and shows how it scales.

mod census;
mod measure;
mod visit;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};

use measure::{Line, together};
use visit::Binary;

const THREADS: usize = 2;

#[derive(Parser)]
enum Task {
    /// Against pahole and against a bare visit. Needs pahole and GNU time
    Compare {
        /// A kernel with debug info
        vmlinux: PathBuf,
        /// A PostgreSQL server with debug info
        postgres: PathBuf,
        /// Runs of the slowest comparison; the others have more
        #[arg(long, default_value = "3")]
        runs: usize,
    },
    /// `list --top 20` against a bare visit. The debug info must not be compressed
    List { binaries: Vec<PathBuf> },
    /// Over a tenfold range of generated C
    Scale,
    /// A census of heaps of two sizes, and of any other cores. Needs gcore and GNU time
    Census { cores: Vec<PathBuf> },
    #[command(subcommand, hide = true)]
    Internal(Internal),
}

#[derive(Subcommand)]
enum Internal {
    Visit { binary: PathBuf },
}

fn main() -> Result<ExitCode> {
    let is_met = match Task::parse() {
        Task::Compare { vmlinux, postgres, runs } => compare(&vmlinux, &postgres, runs.max(1))?,
        Task::List { binaries } => list(&binaries).map(|()| true)?,
        Task::Scale => scale()?,
        Task::Census { cores } => census::compare(&cores)?,
        Task::Internal(Internal::Visit { binary }) => {
            println!("{}", Binary::open(&binary)?.visit(THREADS)?);
            true
        }
    };
    Ok(if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// `words` has `{}` where the file goes.
fn line(program: impl Into<PathBuf>, words: &str, file: &Path) -> Line {
    let words = words.split(' ').map(|word| if word == "{}" { file.into() } else { word.into() });
    [program.into().into()].into_iter().chain(words).collect()
}

fn layout(words: &str, file: &Path) -> Result<Line> {
    let program = std::env::current_exe()?.with_file_name("layout");
    ensure!(program.exists(), "build the command first: cargo build --release");
    Ok(line(program, &format!("{words} --jobs {THREADS}"), file))
}

fn compare(vmlinux: &Path, postgres: &Path, runs: usize) -> Result<bool> {
    let sizes = |file| line("pahole", &format!("-F dwarf -j{THREADS} --sizes {{}}"), file);
    let visit = line(std::env::current_exe()?, "internal visit {}", vmlinux);
    let first = line("pahole", "-F dwarf -C task_struct {}", vmlinux);
    let rows = [
        (
            "`list vmlinux`",
            layout("list {}", vmlinux)?,
            "`pahole --sizes`",
            sizes(vmlinux),
            1,
            0.1,
            0.125,
        ),
        (
            "`list postgres`",
            layout("list {}", postgres)?,
            "`pahole --sizes`",
            sizes(postgres),
            3,
            0.1,
            f64::INFINITY,
        ),
        (
            "`inspect vmlinux task_struct`",
            layout("inspect {} task_struct", vmlinux)?,
            "a bare visit",
            visit,
            3,
            1.5,
            f64::INFINITY,
        ),
        (
            "the same with `--first`",
            layout("inspect {} task_struct --first", vmlinux)?,
            "`pahole -C`",
            first,
            33,
            1.0,
            f64::INFINITY,
        ),
    ];
    println!(
        "| Work | Time | Peak memory | Baseline | Its time | Its memory | Time ratio | Target |"
    );
    println!("|---|--:|--:|---|--:|--:|--:|--:|");
    let mut is_met = true;
    for (work, ours, baseline, theirs, repeats, time_target, memory_target) in rows {
        let [ours, theirs] = together([&ours, &theirs], runs * repeats)?;
        let ratio = ours.seconds / theirs.seconds;
        println!(
            "| {work} | {:.1} ms | {:.0} MB | {baseline} | {:.1} ms | {:.0} MB | {ratio:.3} | {time_target} |",
            ours.seconds * 1e3,
            ours.peak_megabytes,
            theirs.seconds * 1e3,
            theirs.peak_megabytes,
        );
        is_met &=
            ratio <= time_target && ours.peak_megabytes <= memory_target * theirs.peak_megabytes;
    }
    Ok(is_met)
}

fn list(binaries: &[PathBuf]) -> Result<()> {
    println!("| Input | Time | Peak memory | A bare visit | Time ratio |\n|---|--:|--:|--:|--:|");
    for file in binaries {
        let visit = line(std::env::current_exe()?, "internal visit {}", file);
        let [ours, floor] = together([&layout("list {} --top 20", file)?, &visit], 9)?;
        println!(
            "| {} | {:.0} ms | {:.0} MB | {:.0} ms | {:.1} |",
            file.display(),
            ours.seconds * 1e3,
            ours.peak_megabytes,
            floor.seconds * 1e3,
            ours.seconds / floor.seconds
        );
    }
    Ok(())
}

fn scale() -> Result<bool> {
    /// Ten times the input may cost this much more, allowing for noise.
    const MAX_GROWTH: f64 = 11.0;
    let folder = tempfile::tempdir()?;
    println!("| Input | `.debug_info` | Time | Peak memory |\n|---|--:|--:|--:|");
    let mut is_met = true;
    for cases in [[(10_000, 1), (100_000, 1)], [(2_000, 40), (2_000, 400)]] {
        let [small, large] =
            cases.map(|(structs, copies)| generated(folder.path(), structs, copies));
        let files = [small?, large?];
        let results =
            together([&layout("list {}", &files[0])?, &layout("list {}", &files[1])?], 7)?;
        for (((structs, copies), file), result) in cases.into_iter().zip(&files).zip(results) {
            let units =
                if copies == 1 { "one unit".to_owned() } else { format!("each of {copies} units") };
            print_row(&format!("{structs} structs in {units}"), file, result)?;
        }
        let [small, large] = results;
        is_met &= large.seconds <= MAX_GROWTH * small.seconds
            && large.peak_megabytes <= MAX_GROWTH * small.peak_megabytes;
    }
    Ok(is_met)
}

fn print_row(input: &str, file: &Path, result: measure::Measurement) -> Result<()> {
    let megabytes = Binary::open(file)?.section(".debug_info")?.len() as f64 / 1e6;
    println!(
        "| {input} | {megabytes:.1} MB | {:.0} ms | {:.0} MB |",
        result.seconds * 1e3,
        result.peak_megabytes
    );
    Ok(())
}

/// A shared library of `copies` units that all have the same distinct structs.
fn generated(folder: &Path, structs: usize, copies: usize) -> Result<PathBuf> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut source = String::new();
    for number in 0..structs {
        let types = ["char", "short", "int", "long", "double", "void *"];
        let members: String =
            (0..10).map(|index| format!("{} member{index};", types[random.usize(..6)])).collect();
        source += &format!("struct s{number} {{ {members} }};\n");
    }
    std::fs::write(folder.join("types.c"), source)?;
    let library = format!("{structs}x{copies}.so");
    let objects = "types.o ".repeat(copies);
    let script = format!(
        "cc -g -fno-eliminate-unused-debug-types -c types.c && cc -shared -nostdlib {objects} -o {library}"
    );
    let status = Command::new("sh")
        .args(["-c", &script])
        .current_dir(folder)
        .status()
        .context("cannot run sh")?;
    ensure!(status.success(), "cannot compile the generated source");
    Ok(folder.join(library))
}
