//! `layout pahole`: pahole's flags, and pahole's output.

mod args;
mod lists;
mod named;
mod text;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::commands::pahole::text::{Style, TooLong, declaration_info};
use anyhow::{Context, anyhow, bail, ensure};
use slabfit_binary::{Catalog, Definition, Error, ErrorKind, Reader};
use slabfit_layout::Origin;

use crate::input::{InputArgs, Wanted};
use crate::render;
pub(crate) use args::Args;
use args::{DebugFormat, KERNEL_BTF};

pub(crate) fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let reading = InputArgs { jobs: args.take_jobs(), ..InputArgs::default() };
    let missing_file = args.take_file_as_names();
    if args.files.is_empty() {
        ensure!(
            Path::new(KERNEL_BTF).exists(),
            "the running kernel has no {KERNEL_BTF}; name a file to read"
        );
        args.files.push(PathBuf::from(KERNEL_BTF));
    }
    let (session, mut out) = (Session { args: &args, reading }, render::stdout());
    let shown = match &args.class_name {
        Some(names) => named::show(&session, names, &mut out),
        None => lists::show(&session, &mut out),
    };
    out.flush()?;
    match missing_file {
        Some(file) => shown.with_context(|| {
            format!("there is no file {file}, so the running kernel was searched for that type")
        })?,
        None => shown?,
    }
    Ok(ExitCode::SUCCESS)
}

struct Session<'a> {
    args: &'a Args,
    reading: InputArgs,
}

impl Session<'_> {
    /// Reads the first of the formats asked for that the file has.
    fn load(&self, file: &Path, wanted: Wanted<'_>, wants_enums: bool) -> anyhow::Result<Catalog> {
        let reader = || {
            let reader = self.args.btf_base.iter().fold(Reader::new(), Reader::btf_base);
            if wants_enums { reader.with_declarations() } else { reader }
        };
        let mut formats =
            self.args.format_path.iter().filter(|&&format| format != DebugFormat::Ctf);
        match formats.next() {
            Some(DebugFormat::Btf) => {}
            None if !self.args.format_path.is_empty() => {
                bail!("CTF cannot be read; use -F dwarf or -F btf")
            }
            _ => return self.reading.load_with(reader(), file, wanted),
        }
        let is_missing = |error: &anyhow::Error| {
            error
                .downcast_ref::<Error>()
                .is_some_and(|error| error.kind() == ErrorKind::NoDebugInfo)
        };
        match self.reading.load_with(reader().btf_only(), file, wanted) {
            Err(error) if is_missing(&error) && formats.next().is_some() => {
                self.reading.load_with(reader(), file, wanted)
            }
            loaded => loaded,
        }
    }

    fn style(&self) -> Style {
        let Args { expand_types, hex, quiet, cacheline_size, .. } = *self.args;
        Style {
            expands_types: expand_types,
            is_hex: hex,
            is_quiet: quiet,
            cacheline: cacheline_size.get(),
        }
    }

    /// What `-I` puts before a declaration.
    fn info(
        &self,
        definition: Option<&Definition>,
        origin: Option<&Origin>,
        file: &Path,
    ) -> String {
        let info = || declaration_info(definition, origin, &file.to_string_lossy());
        self.args.show_decl_info.then(info).unwrap_or_default()
    }

    fn too_long(&self, name: &str, error: TooLong) -> anyhow::Error {
        let remedy = match (self.args.expand_types, self.args.show_reorg_steps) {
            (true, _) => "leave out -E",
            (false, true) => "leave out -S",
            (false, false) => "try `layout inspect`",
        };
        anyhow!("`{name}` {error}; {remedy}")
    }
}
