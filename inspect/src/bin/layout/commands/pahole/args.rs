//! The flags of pahole that are understood.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};

pub(super) const KERNEL_BTF: &str = "/sys/kernel/btf/vmlinux";

#[derive(clap::Args)]
#[command(infer_long_args = true, args_override_self = true)]
#[command(after_help = "pahole's other flags are refused.

Examples:
  layout pahole -C RelationData postgres
  layout pahole --sizes vmlinux | sort -k2 -nr | head
  layout pahole -E --hex -C task_struct")]
pub(crate) struct Args {
    /// Anything that `layout inspect` reads [default: the running kernel's BTF]
    #[arg(value_name = "FILE")]
    pub(super) files: Vec<PathBuf>,
    /// Show only these types, separated by commas
    #[arg(short = 'C', long = "class_name", value_name = "NAMES")]
    pub(super) class_name: Option<String>,
    /// Expand the types of members
    #[arg(short = 'E', long = "expand_types")]
    pub(super) expand_types: bool,
    /// Show the types of -C in their best order
    // These abbreviations are older than --recursive, which would make them ambiguous.
    #[arg(short = 'R', long, aliases = ["r", "re"])]
    pub(super) reorganize: bool,
    /// With -R, show the struct after each move
    #[arg(short = 'S', long = "show_reorg_steps")]
    pub(super) show_reorg_steps: bool,
    /// Only structs with at least N holes
    #[arg(short = 'H', long, value_name = "N")]
    pub(super) holes: Option<u64>,
    /// Only structs with at least N holes between bitfields
    #[arg(short = 'B', long = "bit_holes", value_name = "N")]
    pub(super) bit_holes: Option<u64>,
    /// List the structs that another order makes smaller: name, size, best size, saving
    #[arg(short = 'P', long)]
    pub(super) packable: bool,
    /// List each name, size and number of holes
    #[arg(short, long)]
    pub(super) sizes: bool,
    /// List the types that have a member of this type
    #[arg(short = 'i', long, value_name = "NAME", conflicts_with = "class_name")]
    pub(super) contains: Option<String>,
    /// With -i, list the types that hold those too
    #[arg(short = 'd', long)]
    pub(super) recursive: bool,
    /// List the members that point to this type
    #[arg(short, long = "find_pointers_to", value_name = "NAME")]
    #[arg(conflicts_with_all = ["class_name", "contains"])]
    pub(super) find_pointers_to: Option<String>,
    /// Include the types that only a typedef names
    #[arg(short, long = "anon_include")]
    pub(super) anon_include: bool,
    /// The size of a cacheline
    #[arg(short, long = "cacheline_size", value_name = "BYTES", default_value = "64")]
    pub(super) cacheline_size: NonZeroU64,
    /// Only names that start with this
    #[arg(short = 'y', long = "prefix_filter", value_name = "PREFIX")]
    pub(super) prefix_filter: Option<String>,
    /// Say where each type is declared
    #[arg(short = 'I', long = "show_decl_info")]
    pub(super) show_decl_info: bool,
    /// Leave out the comments on offsets, holes and sizes
    #[arg(short, long)]
    pub(super) quiet: bool,
    /// Print offsets and sizes in hexadecimal
    #[arg(long)]
    pub(super) hex: bool,
    /// Print the declarations in order of name
    #[arg(long)]
    pub(super) sort: bool,
    /// Threads to read with [default: one per core]
    #[arg(short, long, value_name = "N")]
    pub(super) jobs: Option<Option<PathBuf>>,
    /// The kinds of debug info to try, separated by commas
    #[arg(short = 'F', long = "format_path", value_name = "FORMATS", value_delimiter = ',')]
    pub(super) format_path: Vec<DebugFormat>,
    /// The kernel whose BTF a module's builds on [default: vmlinux beside it]
    #[arg(long = "btf_base", value_name = "PATH")]
    pub(super) btf_base: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum DebugFormat {
    Dwarf,
    Btf,
    /// Passed over, so that pahole's usual list works.
    #[value(hide = true)]
    Ctf,
}

impl Args {
    /// pahole's `-j` takes a number only if it is attached, so what follows it may be a file.
    pub(super) fn take_jobs(&mut self) -> Option<NonZeroUsize> {
        let word = self.jobs.take().flatten()?;
        if let Some(jobs) = word.to_str().and_then(|word| word.parse().ok()) {
            return NonZeroUsize::new(jobs);
        }
        self.files.insert(0, word);
        None
    }

    /// `pahole task_struct` asks the running kernel, if there is no such file.
    pub(super) fn take_file_as_names(&mut self) -> Option<String> {
        let [file] = &self.files[..] else { return None };
        let word = file.to_str().filter(|_| !file.exists())?.to_owned();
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
        (self.files, self.class_name) = (Vec::new(), Some(word.clone()));
        Some(word)
    }
}
