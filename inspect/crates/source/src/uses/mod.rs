//! Every place that uses some members of a type, as the compiler sees them.
//!
//! Each unit is preprocessed. If it then names a member, the member is marked deprecated in that
//! copy, and the compiler's warnings tell its uses from those of other members of the same name.
//! Most units name none and need no compiling, which makes this quicker than one pass of the
//! compiler. Last, the source files are searched for what the preprocessor left out.

mod classify;
mod marks;
mod oracle;
mod source;
mod unit;
mod whole;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use slabfit_layout::Record;

use crate::compile_commands::{CompileCommand, CompileCommands};
use crate::declaration::type_names;
use crate::unit::{SMALL_PROJECT, compiler};
use marks::Target;
use slabfit_binary::{Error, ErrorKind};
use unit::Searcher;

const MAX_JOBS: usize = 256;

/// What code does with a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum UseKind {
    /// Compares it with zero, or uses it as a condition.
    Test,
    /// Uses its value in any other way.
    Read,
    /// Assigns to it, or to a part of it.
    Write,
    /// Takes its address or its offset.
    Address,
    /// Copies a whole object, or writes one over.
    Copy,
    /// Sets a whole object to zero.
    Clear,
}

impl UseKind {
    /// The name in JSON, such as `test`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Test => "test",
            Self::Read => "read",
            Self::Write => "write",
            Self::Address => "address",
            Self::Copy => "copy",
            Self::Clear => "clear",
        }
    }
}

/// One kind of use of one member, on one line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Use {
    file: PathBuf,
    line: u32,
    member: String,
    kind: UseKind,
    is_compiled: bool,
    text: String,
}

impl Use {
    /// To clear a member or copy over it is to take its address and to write it.
    fn by_kind(self) -> Vec<Self> {
        if self.member.is_empty() || !matches!(self.kind, UseKind::Clear | UseKind::Copy) {
            return vec![self];
        }
        vec![Self { kind: UseKind::Write, ..self.clone() }, Self { kind: UseKind::Address, ..self }]
    }

    /// The member, as it was asked for. Empty for a use of the whole object.
    pub fn member(&self) -> &str {
        &self.member
    }

    /// An absolute path.
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// Counted from 1. For a use inside a macro, that of the macro's call.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// What is done with the member.
    pub fn kind(&self) -> UseKind {
        self.kind
    }

    /// False for code that this build leaves out, which is matched by name alone.
    pub fn is_compiled(&self) -> bool {
        self.is_compiled
    }

    /// The line, without its indentation.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// The result of a [`UseSearch`].
#[derive(Clone, Debug)]
pub struct Uses {
    uses: Vec<Use>,
    whole: Vec<Use>,
    macros: Vec<Use>,
    failures: Vec<String>,
}

impl Uses {
    /// By file and line.
    pub fn list(&self) -> &[Use] {
        &self.uses
    }

    /// The copies and clears of a whole object, which name no member.
    pub fn whole(&self) -> &[Use] {
        &self.whole
    }

    /// The definitions of the macros that use a member, in the file that declares it.
    pub fn macros(&self) -> &[Use] {
        &self.macros
    }

    /// Each file that did not compile, and why. With any, the list may be incomplete.
    pub fn failures(&self) -> &[String] {
        &self.failures
    }
}

type Progress<'a> = Box<dyn Fn(u64, u64) + Send + Sync + 'a>;

/// Finds the uses of a C or C++ type's members, with the compilers that `compile_commands.json`
/// names, which must be gcc or clang. It runs them, but writes nothing.
pub struct UseSearch<'a> {
    name: &'a str,
    record: &'a Record,
    jobs: Option<NonZeroUsize>,
    progress: Option<Progress<'a>>,
}

impl<'a> UseSearch<'a> {
    /// `name` is the type's tag or typedef.
    pub fn new(name: &'a str, record: &'a Record) -> Self {
        Self { name, record, jobs: None, progress: None }
    }

    /// Sets how many compilers run at once. The default is one per core.
    pub fn jobs(mut self, jobs: NonZeroUsize) -> Self {
        self.jobs = Some(jobs);
        self
    }

    /// Calls `report` with the number of units done, and of all units.
    pub fn on_progress(mut self, report: impl Fn(u64, u64) + Send + Sync + 'a) -> Self {
        self.progress = Some(Box::new(report));
        self
    }

    /// `members` are paths as [`Record::locate`] takes them. `compile_commands` is the file or its
    /// folder.
    pub fn find(
        &self,
        members: &[&str],
        compile_commands: impl AsRef<Path>,
    ) -> Result<Uses, Error> {
        let commands = CompileCommands::read(compile_commands.as_ref())?;
        let units: Vec<_> =
            commands.entries.iter().filter(|each| compiler::is_c_or_cpp(each)).collect();

        self.find_in(members, &units, &commands.path.display().to_string())
    }

    /// `list` says where the units are from.
    pub(crate) fn find_in(
        &self,
        members: &[&str],
        units: &[&CompileCommand],
        list: &str,
    ) -> Result<Uses, Error> {
        let name = self.name;
        if !self.record.language().has_c_declarations() {
            let message =
                format!("{name} is not a C or C++ type, and only their uses can be found");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let targets = members.iter().map(|path| Target::new(name, self.record, path));
        let targets = targets.collect::<Result<Vec<_>, _>>()?;
        let type_names = type_names(name, self.record);
        let searcher = Searcher::new(&targets, &type_names, units.len() <= SMALL_PROJECT);
        let (done, jobs) =
            (AtomicU64::new(0), self.jobs.map_or(0, |jobs| jobs.get().min(MAX_JOBS)));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs).build();
        let pool = pool.map_err(|error| Error::tool(format!("cannot start threads: {error}")))?;
        let search = |command: &&_| {
            let failure = searcher.search(command).err();
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            self.progress.iter().for_each(|report| report(done, units.len() as u64));
            failure
        };
        let mut failures: Vec<String> =
            pool.install(|| units.par_iter().with_max_len(1).filter_map(search).collect());
        failures.sort();
        failures.dedup();

        let findings = searcher.finish();
        if let Some(target) = targets.iter().zip(&findings.is_declared).find(|(_, found)| !**found)
        {
            let cause = match failures.first() {
                Some(failure) => format!("The first that does not compile is {failure}"),
                None => {
                    "It may be that of another project, or the source may have changed".to_owned()
                }
            };
            let message = format!("no file of {list} declares {name}.{}. {cause}", target.0.path);
            return Err(Error::tool(message));
        }
        let mut uses = pool.install(|| source::uses(&targets, &findings, units));
        for list in [&mut uses.uses, &mut uses.whole, &mut uses.macros] {
            *list = list.drain(..).flat_map(Use::by_kind).collect();
            list.sort();
            list.dedup();
        }
        Ok(Uses { failures, ..uses })
    }
}
