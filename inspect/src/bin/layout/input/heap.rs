//! From the arguments that the commands on heaps share to a census.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Context;
use indicatif::ProgressBar;
use slabfit_heap::{CensusTaker, Error, ErrorKind, Hints, Source};

use super::{InputArgs, once_slow, progress_bar};

#[derive(clap::Args)]
pub(crate) struct HeapArgs {
    /// Read this running process instead, which is paused while its memory is copied
    #[arg(long, value_name = "PID", group = "source", value_delimiter = ',')]
    pid: Vec<u32>,
    /// The program's executable, if it is not where the process had it
    #[arg(long, value_name = "PATH", help_heading = "Input")]
    binary: Option<PathBuf>,
    /// The root of the container or machine that the process ran in, for its files and debug files
    #[arg(long, value_name = "DIR", help_heading = "Input")]
    sysroot: Option<PathBuf>,
    /// What the debug info does not say, such as the type behind a void * (repeatable)
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    hints: Vec<PathBuf>,
    /// Look here too for debug files, and for binaries by build id (repeatable)
    #[arg(long, value_name = "DIR", help_heading = "Input")]
    debug_dir: Vec<PathBuf>,
    /// Threads to read with [default: one per core]
    #[arg(short, long, value_name = "N", help_heading = "Input")]
    jobs: Option<NonZeroUsize>,
    /// Count only PostgreSQL's contexts of this name, and those below them
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl HeapArgs {
    pub(crate) fn sources(&self, cores: &[PathBuf]) -> Vec<Source> {
        let processes = self.pid.iter().copied().map(Source::Process);
        cores.iter().cloned().map(Source::Core).chain(processes).collect()
    }

    /// For a command that reads one heap.
    pub(crate) fn only_source(&self, cores: &[PathBuf]) -> anyhow::Result<Source> {
        let only = <[Source; 1]>::try_from(self.sources(cores)).ok();
        only.map(|[source]| source).context("name one core or one --pid")
    }

    /// Runs `read` on the threads that were asked for, with a progress bar on a terminal.
    pub(crate) fn read<T: Send>(
        &self,
        detailed: &[String],
        read: impl FnOnce(CensusTaker) -> Result<T, Error> + Send,
    ) -> anyhow::Result<T> {
        let mut taker = self.debug_dir.iter().fold(CensusTaker::new(), CensusTaker::debug_dir);
        taker = detailed.iter().fold(taker, CensusTaker::detail);
        if let Some(binary) = &self.binary {
            taker = taker.binary(binary);
        }
        if let Some(sysroot) = &self.sysroot {
            taker = taker.sysroot(sysroot);
        }
        if let Some(name) = &self.context {
            taker = taker.context(name);
        }
        for path in &self.hints {
            taker = taker.hints(Hints::parse(&path.display().to_string(), &saved_file(path)?)?);
        }
        let bar = progress_bar("typing {wide_bar} {human_pos}/{human_len} chunks");
        if let Some(bar) = bar.clone() {
            taker = taker.on_progress(once_slow(bar));
        }
        let threads = InputArgs { jobs: self.jobs, ..InputArgs::default() }.threads()?;
        let result = threads.install(|| read(taker));
        bar.iter().for_each(ProgressBar::finish_and_clear);
        result.map_err(|error| match error.kind() {
            ErrorKind::WrongBinary => anyhow::anyhow!("{error} with --binary"),
            _ => error.into(),
        })
    }
}

/// A hints file or a saved census.
pub(crate) fn saved_file(path: &Path) -> anyhow::Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
