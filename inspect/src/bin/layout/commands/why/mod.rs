//! `layout why`: the paths from roots that keep an object, or a type's objects, alive.

mod report;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};

use crate::input::heap::HeapArgs;
use crate::render::{self, OutputArgs};

#[derive(clap::Args)]
#[command(
    override_usage = "layout why [OPTIONS] <CORE|--pid <PID>> <TYPE|0xADDRESS>",
    after_help = "Examples:
  layout why --pid 4242 CachedPlanSource
  layout why core.4242 0x55d0c0a1b2c0"
)]
pub(crate) struct Args {
    /// A core file, unless --pid is given, and then a type or an address
    #[arg(value_name = "CORE, TYPE or 0xADDRESS", required = true, num_args = 1..=2)]
    words: Vec<OsString>,
    /// Paths to show. JSON has more
    #[arg(short, long, value_name = "N", default_value_t = 10)]
    top: usize,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    heap: HeapArgs,
}

pub(crate) fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let subject = args.words.pop().unwrap_or_default().to_string_lossy().into_owned();
    let cores: Vec<PathBuf> = args.words.iter().map(PathBuf::from).collect();
    if args.heap.sources(&cores).is_empty() {
        bail!("name a core or a --pid, and then a type or an address");
    }
    let source = args.heap.only_source(&cores)?;
    let why = match subject.strip_prefix("0x").or_else(|| subject.strip_prefix("0X")) {
        Some(digits) => {
            let address = u64::from_str_radix(digits, 16).ok().with_context(|| {
                format!("`{subject}` is no address; write up to 16 hexadecimal digits")
            })?;
            args.heap.read(&[], |taker| taker.why_address(&source, address))?
        }
        None if subject.starts_with(|first: char| first.is_ascii_digit()) => {
            bail!("`{subject}` is no type; write an address in hexadecimal, after 0x")
        }
        None => args.heap.read(std::slice::from_ref(&subject), |taker| taker.why_types(&source))?,
    };
    why.gaps.iter().for_each(|gap| render::warning(&gap.to_string()));
    args.output
        .format
        .print(|| Ok(report::document(&source, &subject, &why, args.top)), || Ok(&why))?;
    Ok(ExitCode::SUCCESS)
}
