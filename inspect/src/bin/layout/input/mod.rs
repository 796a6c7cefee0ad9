//! From what the user names as INPUT to a catalog of types.

pub(crate) mod heap;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use slabfit_binary::{Catalog, Error, Input, Reader, Remedy};
use slabfit_source::Compiler;

use crate::render;

const ONE_DASH: &str = "only one file can be -, as standard input can be read only once";
const MAX_ANALYSIS_THREADS: usize = 64;
/// Work that is over by then shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(300);

#[derive(clap::Args, Default)]
pub(crate) struct InputArgs {
    /// Threads to read with [default: one per core]
    #[arg(short, long, value_name = "N", help_heading = "Input")]
    pub(crate) jobs: Option<NonZeroUsize>,
    /// Look here too for separate debug files (repeatable)
    #[arg(long, value_name = "DIR", help_heading = "Input")]
    pub(crate) debug_dir: Vec<PathBuf>,
    /// The pg_config that finds pg:HEADER [default: $PG_CONFIG, then pg_config]
    #[arg(long, value_name = "PATH", help_heading = "Input")]
    pub(crate) pg_config: Option<PathBuf>,
    /// The compile_commands.json with a source's flags, or its folder [default: the nearest]
    #[arg(long, value_name = "PATH", help_heading = "Input")]
    pub(crate) compile_commands: Option<PathBuf>,
    /// Take no flags from any compile_commands.json
    #[arg(long, conflicts_with = "compile_commands", help_heading = "Input")]
    pub(crate) no_compile_commands: bool,
    /// Of a Cargo project, take the types of dependencies too
    #[arg(long, help_heading = "Input")]
    pub(crate) all_types: bool,
    /// Flags for the compiler of a source file or a header, or for cargo build
    #[arg(last = true, value_name = "COMPILER_FLAGS")]
    pub(crate) flags: Vec<OsString>,
}

/// Which types to read.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    All,
    Named(&'a [String]),
    /// The first definition of each.
    First(&'a [String]),
}

impl InputArgs {
    /// Reads a binary, a snapshot, a source file, a Cargo project or `pg:HEADER`, and prints any warnings.
    pub(crate) fn load(
        &self,
        input: impl AsRef<Path>,
        wanted: Wanted<'_>,
    ) -> anyhow::Result<Catalog> {
        self.load_with(Reader::new(), input, wanted)
    }

    /// As [`load`](Self::load), with a reader that has settings of its own.
    pub(crate) fn load_with(
        &self,
        reader: Reader,
        input: impl AsRef<Path>,
        wanted: Wanted<'_>,
    ) -> anyhow::Result<Catalog> {
        let input = if input.as_ref() == Path::new("-") {
            Input::stream("standard input", standard_input()?)
        } else {
            self.compiler().compile(input)
        };
        let mut catalog =
            input.and_then(|input| self.read(reader, &input, wanted)).map_err(with_flags)?;
        catalog.reword_warnings(flag_for);
        render::first_warnings(catalog.warnings());
        Ok(catalog)
    }

    /// For analysing what was read. The stacks are as large as the main thread's.
    pub(crate) fn threads(&self) -> anyhow::Result<rayon::ThreadPool> {
        let count = self.jobs.map_or(0, |jobs| jobs.get().min(MAX_ANALYSIS_THREADS));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(count).stack_size(8 << 20).build();
        pool.map_err(|error| anyhow::anyhow!("cannot start threads ({error}); lower --jobs"))
    }

    pub(crate) fn compiler(&self) -> Compiler {
        let mut compiler = Compiler::new().flags(&self.flags);
        if let Some(program) = &self.pg_config {
            compiler = compiler.pg_config(program);
        }
        if self.all_types {
            compiler = compiler.all_types();
        }
        match &self.compile_commands {
            Some(path) => compiler.compile_commands(path),
            None if self.no_compile_commands => compiler,
            None => compiler.nearest_compile_commands(),
        }
    }

    fn read(&self, reader: Reader, input: &Input, wanted: Wanted<'_>) -> Result<Catalog, Error> {
        let mut reader = self.debug_dir.iter().fold(reader, Reader::debug_dir);
        if let Some(jobs) = self.jobs {
            reader = reader.jobs(jobs);
        }
        let bar = progress_bar("reading {wide_bar} {bytes}/{total_bytes}");
        if let Some(bar) = bar.clone() {
            reader = reader.on_progress(once_slow(bar));
        }
        let catalog = match wanted {
            Wanted::All => reader.read_all_in(input),
            Wanted::Named(names) => reader.read_named_in(input, names),
            Wanted::First(names) => reader.first_only().read_named_in(input, names),
        };
        bar.iter().for_each(ProgressBar::finish_and_clear);
        catalog
    }
}

/// What `-` stands for. A second reader would find it empty, and might take that for an answer.
pub(crate) fn standard_input() -> anyhow::Result<std::io::StdinLock<'static>> {
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    let was_taken = IS_TAKEN.swap(true, Ordering::Relaxed);
    anyhow::ensure!(!was_taken, ONE_DASH);
    Ok(std::io::stdin().lock())
}

/// Refuses a second `-` before the first has been waited for.
pub(crate) fn ensure_one_dash<'a>(
    files: impl IntoIterator<Item = &'a PathBuf>,
) -> anyhow::Result<()> {
    anyhow::ensure!(files.into_iter().filter(|file| *file == Path::new("-")).count() < 2, ONE_DASH);
    Ok(())
}

/// Makes a library's error name this command's flags.
pub(crate) fn with_flags(error: Error) -> Error {
    error.reworded(flag_for)
}

fn flag_for(remedy: Remedy) -> Option<&'static str> {
    Some(match remedy {
        Remedy::FewerThreads => "lower --jobs",
        Remedy::DebugDirectory => "name its directory with --debug-dir",
        Remedy::CompilerFlags => "Flags such as -I, -D and -include go after --",
        Remedy::DefineMacro => "define it after --, as in -- -DNAME",
        Remedy::NamePgConfig => "name its pg_config with --pg-config",
        Remedy::OtherInstallation => "choose another installation with --pg-config",
        Remedy::NamePsql => "name it with --psql",
        Remedy::Connect => "a server is read with --connect",
        _ => return None,
    })
}

/// `None` unless someone is watching.
fn progress_bar(template: &str) -> Option<ProgressBar> {
    std::io::stderr().is_terminal().then(|| {
        let style = ProgressStyle::with_template(template);
        ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
    })
}

/// Takes the work done and the total, and draws them once [`PATIENCE`] has run out.
fn once_slow(bar: ProgressBar) -> impl Fn(u64, u64) + Send + Sync + 'static {
    let started = Instant::now();
    move |done, total| {
        if started.elapsed() > PATIENCE {
            bar.update(|state| {
                state.set_len(total);
                state.set_pos(done);
            });
        }
    }
}
