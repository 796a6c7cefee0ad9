//! `layout pahole`: pahole's flags, and pahole's output.

use std::io::Write;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use slabfit_inspect::{Catalog, Definition};
use slabfit_layout::{Form, Member, Record, Type};

use crate::commands::pahole::{Printer, Rows, Style};
use crate::input::{InputArgs, Wanted};
use crate::render;
use crate::render::text::{counted, printable};

const KERNEL_BTF: &str = "/sys/kernel/btf/vmlinux";

#[derive(clap::Args)]
#[command(infer_long_args = true, args_override_self = true)]
#[command(after_help = "pahole's other flags are refused.

Examples:
  layout pahole -C RelationData postgres
  layout pahole --sizes vmlinux | sort -k2 -nr | head
  layout pahole -E --hex -C task_struct")]
pub(crate) struct Args {
    /// Anything that `layout inspect` reads [default: the running kernel's BTF]
    file: Option<PathBuf>,
    /// Show only these types, separated by commas
    #[arg(short = 'C', long = "class_name", value_name = "NAMES")]
    class_name: Option<String>,
    /// Expand the types of members
    #[arg(short = 'E', long = "expand_types")]
    expand_types: bool,
    /// Show the types of -C in their best order
    #[arg(short = 'R', long)]
    reorganize: bool,
    /// Only structs with at least N holes
    #[arg(short = 'H', long, value_name = "N")]
    holes: Option<u64>,
    /// List the structs that another order makes smaller: name, size, best size, saving
    #[arg(short = 'P', long)]
    packable: bool,
    /// List each name, size and number of holes
    #[arg(short, long)]
    sizes: bool,
    /// List the types that have a member of this type
    #[arg(short = 'i', long, value_name = "NAME", conflicts_with = "class_name")]
    contains: Option<String>,
    /// List the members that point to this type
    #[arg(short, long = "find_pointers_to", value_name = "NAME")]
    #[arg(conflicts_with_all = ["class_name", "contains"])]
    find_pointers_to: Option<String>,
    /// Include the types that only a typedef names
    #[arg(short, long = "anon_include")]
    anon_include: bool,
    /// The size of a cacheline
    #[arg(short, long = "cacheline_size", value_name = "BYTES", default_value = "64")]
    cacheline_size: NonZeroU64,
    /// Only names that start with this
    #[arg(short = 'y', long = "prefix_filter", value_name = "PREFIX")]
    prefix_filter: Option<String>,
    /// Print offsets and sizes in hexadecimal
    #[arg(long)]
    hex: bool,
    /// Print the declarations in order of name
    #[arg(long)]
    sort: bool,
    /// Threads to read with [default: one per core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<Option<PathBuf>>,
    /// Changes nothing: DWARF is read wherever there is any
    #[arg(short = 'F', long = "format_path", value_name = "FORMAT", value_parser = ["dwarf"])]
    format_path: Option<String>,
}

pub(crate) fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let reading = InputArgs { jobs: args.take_jobs()?, ..InputArgs::default() };
    let missing_file = args.take_file_as_names();
    let file = match &args.file {
        Some(file) => file,
        None if Path::new(KERNEL_BTF).exists() => Path::new(KERNEL_BTF),
        None => bail!("the running kernel has no {KERNEL_BTF}; name a file to read"),
    };
    let mut out = render::stdout();
    if let Some(names) = &args.class_name {
        let names = split_names(names);
        ensure!(!names.is_empty(), "-C needs the name of a type");
        let catalog = reading.load(file, Wanted::First(&names))?;
        let shown = args.show_named(&catalog, &names, &mut out);
        match missing_file {
            Some(file) => shown.with_context(|| {
                format!("there is no file {file}, so the running kernel was searched for that type")
            })?,
            None => shown?,
        }
    } else {
        if args.reorganize {
            render::warning("-R changes nothing without -C; -P lists what reordering would save");
        }
        // Freeing a kernel's types one by one would take longer than listing them.
        args.show_all(Box::leak(Box::new(reading.load(file, Wanted::All)?)), &mut out)?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    /// pahole's `-j` takes a number only if it is attached, so what follows it may be the file.
    fn take_jobs(&mut self) -> anyhow::Result<Option<NonZeroUsize>> {
        let Some(word) = self.jobs.take().flatten() else { return Ok(None) };
        if let Some(jobs) = word.to_str().and_then(|word| word.parse().ok()) {
            return Ok(NonZeroUsize::new(jobs));
        }
        ensure!(self.file.is_none(), "-j takes a number of threads, not `{}`", word.display());
        self.file = Some(word);
        Ok(None)
    }

    /// `pahole task_struct` asks the running kernel, if there is no such file.
    fn take_file_as_names(&mut self) -> Option<String> {
        let word = self.file.as_ref().filter(|file| !file.exists())?.to_str()?.to_owned();
        let is_names =
            word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_,".contains(&byte));
        let has_question = self.class_name.is_some()
            || self.contains.is_some()
            || self.find_pointers_to.is_some()
            || self.sizes
            || self.packable;
        if !is_names || has_question || !Path::new(KERNEL_BTF).exists() {
            return None;
        }
        (self.file, self.class_name) = (None, Some(word.clone()));
        Some(word)
    }

    fn style(&self) -> Style {
        let cacheline = self.cacheline_size.get();
        Style { expands_types: self.expand_types, is_hex: self.hex, cacheline }
    }

    fn show_named(
        &self,
        catalog: &Catalog,
        names: &[String],
        out: &mut impl Write,
    ) -> anyhow::Result<()> {
        let mut found = Vec::new();
        for name in names {
            let namesakes = catalog.find(name)?.into_iter();
            let first = namesakes.min_by_key(|each| (each.name() != name, each.position()));
            found.extend(first.map(|definition| (name, definition)));
        }
        for (name, definition) in found {
            let record = definition.record();
            if self.reorganize {
                self.show_reorganized(definition, out)?;
            } else if definition.aliases().contains(name) {
                let keyword = record.name().map(|_| format!("{} ", record.kind().keyword()));
                let (keyword, target) = (keyword.unwrap_or_default(), definition.name());
                writeln!(out, "typedef {keyword}{} {};", printable(target), printable(name))?;
            } else {
                writeln!(out, "{};", Printer::print(record, definition.name(), self.style())?)?;
            }
        }
        Ok(())
    }

    fn show_reorganized(
        &self,
        definition: &Definition,
        out: &mut impl Write,
    ) -> anyhow::Result<()> {
        let (name, record) = (definition.name(), &**definition.record());
        let order = record.best_order();
        match order.as_ref().map(|order| order.best_size().doubt()) {
            None => render::warning(&format!("the compiler picks the order of `{name}`")),
            Some(Some(doubt)) => {
                render::warning(&format!("the best order of `{name}` is an estimate: {doubt}"));
            }
            Some(None) => {}
        }
        let smaller = order.as_ref().map(|order| order.record());
        let best = smaller.filter(|best| best.size() < record.size()).unwrap_or(record);
        write!(out, "{};", Printer::print(best, name, self.style())?)?;
        if best.size() < record.size() {
            let lines = |record: &Record| record.size().div_ceil(self.cacheline_size.get());
            let amount = |count, unit| counted(count, unit).replace(',', "");
            write!(out, "   /* saved {}", amount(record.size() - best.size(), "byte"))?;
            if lines(best) < lines(record) {
                write!(out, " and {}", amount(lines(record) - lines(best), "cacheline"))?;
            }
            write!(out, "! */")?;
        }
        Ok(writeln!(out)?)
    }

    fn show_all(&self, catalog: &Catalog, out: &mut impl Write) -> anyhow::Result<()> {
        let mut chosen: Vec<&Definition> =
            catalog.definitions().iter().filter(|each| self.passes_filters(each)).collect();
        let target = self.contains.as_ref().or(self.find_pointers_to.as_ref());
        if !self.sort || self.sizes || self.packable || target.is_some() {
            chosen.sort_by_key(|definition| definition.position());
        }
        if let Some(target) = target {
            return self.show_users(catalog, &chosen, target, out);
        }
        if self.packable {
            return show_packable(&chosen, out);
        }
        for definition in chosen {
            let (name, record) = (definition.name(), definition.record());
            if self.sizes {
                let holes = Rows::of(record).holes();
                writeln!(out, "{}\t{}\t{holes}", printable(name), record.size())?;
            } else {
                writeln!(out, "{};", Printer::print(record, name, self.style())?)?;
            }
        }
        Ok(())
    }

    fn passes_filters(&self, definition: &Definition) -> bool {
        let record = definition.record();
        (self.anon_include || record.name().is_some())
            && self.prefix_filter.as_ref().is_none_or(|start| definition.name().starts_with(start))
            && self.holes.is_none_or(|least| Rows::of(record).holes() >= least)
    }

    /// `-i` and `-f`.
    fn show_users(
        &self,
        catalog: &Catalog,
        chosen: &[&Definition],
        target: &str,
        out: &mut impl Write,
    ) -> anyhow::Result<()> {
        let found = catalog.find(target);
        // The full name of a C++ or Rust type that was given by a short one.
        let is_short = |each: &&&Definition| !each.aliases().iter().any(|alias| alias == target);
        let full = found.iter().flatten().find(is_short).map_or(target, |each| each.name());
        let is_target = |ty: &Type| name_of(ty).is_some_and(|name| name == target || name == full);
        let is_use = |member: &&Member| match (self.contains.is_some(), member.ty().form()) {
            (true, _) => is_target(member.ty()),
            (false, Form::Pointer { to, .. }) => is_target(to),
            (false, _) => false,
        };
        // An enum, or a struct that is never defined, is known only by its uses.
        let mut members = catalog.definitions().iter().flat_map(|each| each.record().members());
        if !members.any(|member| is_use(&member)) {
            found?;
            return Ok(());
        }
        for definition in chosen {
            let name = printable(definition.name());
            for member in definition.record().members().iter().filter(is_use) {
                if self.contains.is_some() {
                    writeln!(out, "{name}")?;
                    break;
                }
                writeln!(out, "{name}: {}", printable(member.name().unwrap_or_default()))?;
            }
        }
        Ok(())
    }
}

fn show_packable(chosen: &[&Definition], out: &mut impl Write) -> anyhow::Result<()> {
    let mut estimates = 0;
    for definition in chosen {
        let (name, size) = (printable(definition.name()), definition.record().size());
        if let Some(best) = definition.record().best_size().filter(|best| best.size() < size) {
            writeln!(out, "{name}\t{size}\t{}\t{}", best.size(), size - best.size())?;
            estimates += u64::from(best.doubt().is_some());
        }
    }
    if estimates > 0 {
        let types = counted(estimates, "type");
        render::warning(&format!(
            "the best size is an estimate for {types}; `layout list` marks them"
        ));
    }
    Ok(())
}

fn name_of(ty: &Type) -> Option<&str> {
    match ty.form() {
        Form::Named(name) | Form::Typedef { name, .. } => Some(name),
        Form::Enum { name, .. } | Form::Declared { name, .. } => name.as_deref(),
        Form::Record(record) => record.name(),
        _ => None,
    }
}

/// Splits at the commas that are outside template arguments.
fn split_names(list: &str) -> Vec<String> {
    let mut depth = 0_usize;
    let names = list.split(|character| {
        match character {
            '<' | '(' => depth += 1,
            '>' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0
    });
    names.map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()
}
