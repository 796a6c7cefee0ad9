//! The arguments of `layout contexts`, and what they ask for.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, bail, ensure};
use slabfit_binary::{Catalog, Error, ErrorKind};
use slabfit_contexts::{Comparison, Dump, Extent, Objects, Reading, Server, Share};
use slabfit_layout::{Allocator, Language};

use crate::commands::contexts::{Findings, json, report};
use crate::input::{InputArgs, Wanted, with_flags};
use crate::render::text::counted;
use crate::render::{self, Format, OutputArgs};
use crate::{allocators, numbers};

const EXAMPLES: &str = "\
Examples:
  layout contexts view.csv                        saved rows of pg_backend_memory_contexts
  layout contexts postgresql.log.gz --pid 27855   one backend's dumps, and what keeps growing
  layout contexts after.csv --baseline before.csv
  layout contexts --connect service=shop --run warm.sql
  layout contexts view.csv --binary pg:utils/rel.h --type RelationData --count 6000
  layout contexts view.csv --format html > contexts.html";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Saved rows of the view, server logs, or slabfit-alloc reports; - is standard input
    #[arg(value_name = "FILE", required_unless_present = "connect", conflicts_with = "connect")]
    files: Vec<PathBuf>,

    /// Read a running server through psql. The view shows only the backend that this starts
    #[arg(long, value_name = "CONNINFO")]
    connect: Option<String>,

    /// Run this script on that connection, and compare the view before and after it
    #[arg(long, value_name = "SQL_FILE", requires = "connect", conflicts_with = "files")]
    run: Option<PathBuf>,

    /// The psql to connect with
    #[arg(long, value_name = "PATH", default_value = "psql")]
    psql: PathBuf,

    /// Show what grew and shrank since the dump in this file
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// The backend to take from a baseline that has several [default: the same PID]
    #[arg(long, value_name = "PID", requires = "baseline")]
    baseline_pid: Option<u32>,

    /// Keep only this backend's dumps
    #[arg(long, conflicts_with = "connect")]
    pid: Option<u32>,

    /// Keep only the dump with this number in the summary
    #[arg(long, value_name = "N", conflicts_with = "connect")]
    dump: Option<std::num::NonZeroUsize>,

    /// Rows per table and children per parent; the rest is summed up [default: 10, all in JSON]
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// Levels of the tree below its root; the rest is summed up [default: 5, all in JSON]
    #[arg(long, value_name = "N")]
    depth: Option<usize>,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    objects: ObjectArgs,

    #[command(flatten)]
    reading: InputArgs,
}

#[derive(clap::Args)]
struct ObjectArgs {
    /// Where the type is: a binary, a snapshot, a source file or pg:HEADER
    #[arg(long, value_name = "INPUT", requires_all = ["name", "count"], help_heading = SHARE)]
    binary: Option<PathBuf>,

    /// The type of the objects
    #[arg(long = "type", value_name = "TYPE", requires = "binary", help_heading = SHARE)]
    name: Option<String>,

    /// How many of them the context holds
    #[arg(short = 'n', long, value_name = "N", value_parser = numbers::count, requires = "binary", help_heading = SHARE)]
    count: Option<u64>,

    /// The contexts that hold them [default: the name with the most used bytes]
    #[arg(long, value_name = "NAME", requires = "binary", help_heading = SHARE)]
    context: Option<String>,

    /// Their allocator [default: the input's PostgreSQL's AllocSet, slabfit for Rust, or pg18-aset]
    #[arg(short, long, value_name = "NAME", requires = "binary", help_heading = SHARE)]
    allocator: Option<Allocator>,

    /// Another size to price (repeatable)
    #[arg(long, value_name = "BYTES", value_parser = numbers::bytes, requires = "binary", help_heading = SHARE)]
    resize: Vec<u64>,
}

const SHARE: &str = "One type's share of a context";

impl ObjectArgs {
    fn in_catalog<'a>(&'a self, catalog: &'a Catalog) -> anyhow::Result<Objects<'a>> {
        let (name, count) =
            self.name.as_deref().zip(self.count).context("--binary needs --type and --count")?;
        let definitions = catalog.find(name)?;
        let record = definitions.first().context("the type has no definition")?.record();
        ensure!(
            definitions.iter().all(|other| other.record().size() == record.size()),
            "{name} has definitions of different sizes. `layout inspect` shows where each is; give an \
             object file that has only one"
        );
        let allocator = match (self.allocator, catalog.postgres_version, record.language()) {
            (Some(allocator), ..) => allocator,
            (_, None, Language::Rust) => "slabfit".parse()?,
            (_, None, _) => "pg18-aset".parse()?,
            (_, Some(_), _) => catalog.suited_allocators()[0],
        };
        let (context, other_sizes) = (self.context.as_deref(), &self.resize[..]);
        Ok(Objects { name, record, count, allocator, context, other_sizes })
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    // Read first, so that a wrong name is found before a script has run on a server.
    let baseline_dumps =
        args.baseline.as_deref().map(|path| read_file(path, args.baseline_pid)).transpose()?;
    let wanted = Wanted::Named(args.objects.name.as_slice());
    let catalog =
        args.objects.binary.as_ref().map(|input| args.reading.load(input, wanted)).transpose()?;
    let objects = catalog.as_ref().map(|catalog| args.objects.in_catalog(catalog)).transpose()?;
    ensure!(
        catalog.is_some() || args.reading.flags.is_empty(),
        "what follows -- is for the compiler, so it needs --binary"
    );
    let dumps = match &args.connect {
        Some(conninfo) => {
            dumps_of(Server { conninfo, psql: &args.psql, script: args.run.as_deref() }.read())?
        }
        None => read_files(&args)?,
    };
    let subject = slabfit_contexts::latest_of_only_backend(&dumps);
    let before = match &baseline_dumps {
        Some(candidates) => Some(baseline(candidates, subject)?),
        None => args.run.as_ref().and(dumps.first()),
    };
    let format = args.output.format;
    let share = match objects {
        Some(objects) => Some(Share::new(sound(subject)?, &objects)?),
        None => None,
    };
    let warnings = match (&catalog, &share) {
        (Some(catalog), Some(share)) => allocators::warn(catalog, &[share.now.fit.allocator()]),
        _ => Vec::new(),
    };
    let files =
        args.files.iter().chain(&args.run).chain(&args.baseline).chain(&args.objects.binary);
    // Not the connection string, which may hold a password.
    let server = args.connect.as_ref().map(|_| "a live server".to_owned());
    let findings = Findings {
        inputs: server.into_iter().chain(files.map(|file| file.display().to_string())).collect(),
        dumps: &dumps,
        subject,
        comparison: before.map(|before| compare(before, subject, format)).transpose()?,
        trends: slabfit_contexts::trends(&dumps),
        method: args.connect.as_ref().map(|_| method(args.run.is_some())),
        share,
        warnings,
        top: args.top,
        depth: args.depth,
    };
    warn_of_gaps(&findings, format);
    format.print(
        || report::document(&findings, format == Format::Html),
        || Ok(json::Report::new(&findings)),
    )?;
    Ok(ExitCode::SUCCESS)
}

/// What a reader of a live report must know about it.
fn method(ran_script: bool) -> &'static str {
    if ran_script {
        "The view shows only the connected backend, so it was read before and after the script, all \
         over one connection."
    } else {
        "The view shows only the connected backend, which is new and has done no work. Give it some \
         with --run, or dump another backend to the log with pg_log_backend_memory_contexts(pid)."
    }
}

fn read_file(path: &Path, only_pid: Option<u32>) -> Result<Vec<Dump>, Error> {
    dumps_of(if path == Path::new("-") {
        slabfit_contexts::read(std::io::stdin().lock(), "standard input", only_pid)
    } else {
        slabfit_contexts::read_file(path, only_pid)
    })
}

fn dumps_of(reading: Result<Reading, Error>) -> Result<Vec<Dump>, Error> {
    let reading = reading.map_err(with_flags)?;
    reading.warnings.iter().for_each(|warning| render::warning(warning));
    Ok(reading.dumps)
}

fn read_files(args: &Args) -> anyhow::Result<Vec<Dump>> {
    crate::input::ensure_one_dash(args.files.iter().chain(&args.baseline))?;
    let (mut dumps, mut without_dumps) = (Vec::new(), Vec::new());
    for path in &args.files {
        match read_file(path, args.pid) {
            // Among rotated logs, most have none.
            Err(error) if error.kind() == ErrorKind::NoDump => without_dumps.push(error),
            result => dumps.extend(result?),
        }
    }
    if without_dumps.len() == args.files.len() {
        return Err(without_dumps.swap_remove(0).into());
    }
    without_dumps.iter().for_each(|error| render::warning(&format!("{error:#}")));
    if let Some(pid) = args.pid {
        ensure!(!dumps.is_empty(), "no dump is of PID {pid}. Leave out --pid to list the backends");
    }
    if let Some(number) = args.dump {
        let found = counted(dumps.len() as u64, "dump");
        ensure!(number.get() <= dumps.len(), "there is no dump {number}: the input has {found}");
        dumps = vec![dumps.swap_remove(number.get() - 1)];
    }
    Ok(dumps)
}

fn baseline<'a>(candidates: &'a [Dump], subject: Option<&Dump>) -> anyhow::Result<&'a Dump> {
    ensure!(!candidates.is_empty(), "the baseline has no dump of the PID in --baseline-pid");
    let pid = subject.context(SEVERAL_BACKENDS)?.origin.pid;
    slabfit_contexts::latest_of_only_backend(candidates)
        .or_else(|| {
            slabfit_contexts::latest(candidates.iter().filter(|dump| dump.origin.pid == pid))
        })
        .context("the baseline has dumps of several backends. Pick one with --baseline-pid")
}

const SEVERAL_BACKENDS: &str =
    "the input has dumps of several backends. Pick one with --pid or --dump";

fn compare<'a>(
    before: &'a Dump,
    after: Option<&'a Dump>,
    format: Format,
) -> anyhow::Result<Comparison<'a>> {
    let (before, after) = (sound(Some(before))?, sound(after)?);
    // In JSON a name's figures are those of the dumps' groups, which have every context.
    let comparison = if format == Format::Json {
        Comparison::new(before, after)
    } else {
        Comparison::of_lasting(before, after)
    };
    let overall = comparison.overall();
    ensure!(
        overall.total().or(overall.used()).is_some(),
        "one dump has only total_bytes and the other only used_bytes, so they cannot be compared"
    );
    Ok(comparison)
}

/// The one dump to compute with.
fn sound(dump: Option<&Dump>) -> anyhow::Result<&Dump> {
    let dump = dump.context(SEVERAL_BACKENDS)?;
    if let Extent::CutShort(why) = &dump.extent {
        bail!("cannot compute with {}, which is incomplete: {why}", dump.label());
    }
    Ok(dump)
}

/// Standard output may be going to a program that does not look at `complete`.
fn warn_of_gaps(findings: &Findings, format: Format) {
    const MAX_WARNINGS: usize = 5;
    let gaps = findings.dumps.iter().filter_map(|dump| match &dump.extent {
        Extent::CutShort(why) => Some((dump, why)),
        Extent::Partial(why) if format == Format::Json => Some((dump, why)),
        _ => None,
    });
    for (dump, why) in gaps.clone().take(MAX_WARNINGS) {
        render::warning(&format!("{} is incomplete: {why}", dump.label()));
    }
    if let more @ 1.. = gaps.skip(MAX_WARNINGS).count() {
        render::warning(&format!("{} incomplete too", counted(more as u64, "other dump")));
    }
}
