//! The way in: from an input to a catalog.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use slabfit_layout::Record;

use crate::catalog::Catalog;
use crate::catalog::query::Query;
use crate::error::{Error, ErrorKind, Remedy};
use crate::input::{Input, Origin};
use crate::object::{self, Bytes, DebugInfo};
use crate::{btf, dwarf, snapshot};

/// Reading recurses over nested types, to a bounded depth. Untouched stack costs nothing.
const STACK_SIZE: usize = 32 << 20;
const MAX_JOBS: usize = 256;

pub(crate) type Progress = dyn Fn(u64, u64) + Send + Sync;

/// Reads types from DWARF or BTF. The result is the same for any number of threads.
#[derive(Default)]
pub struct Reader {
    jobs: Option<NonZeroUsize>,
    debug_dirs: Vec<PathBuf>,
    stops_at_first: bool,
    wants_declarations: bool,
    is_btf_only: bool,
    btf_base: Option<PathBuf>,
    progress: Option<Box<Progress>>,
}

/// What to read.
pub(crate) struct Request<'a> {
    /// `None` for every type.
    pub(crate) queries: Option<Vec<Query>>,
    /// The offsets of DWARF entries whose records are wanted, whatever their names.
    pub(crate) offsets: &'a [usize],
    pub(crate) stops_at_first: bool,
    pub(crate) wants_declarations: bool,
    pub(crate) is_btf_only: bool,
    pub(crate) btf_base: Option<&'a Path>,
    pub(crate) debug_dirs: &'a [PathBuf],
    pub(crate) progress: &'a Progress,
}

impl Request<'_> {
    /// The queries, unless they are so many that trying each on every name would take longer than
    /// reading everything.
    pub(crate) fn few_queries(&self) -> Option<&[Query]> {
        const MAX_QUERIES: usize = 64;
        self.queries.as_deref().filter(|queries| queries.len() <= MAX_QUERIES)
    }
}

impl Reader {
    /// A reader that uses every core, and looks for separate debug files in the system's places.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the number of threads.
    pub fn jobs(mut self, jobs: NonZeroUsize) -> Self {
        self.jobs = Some(jobs);
        self
    }

    /// Adds a directory in which to look for separate debug files, before `/usr/lib/debug`.
    pub fn debug_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.debug_dirs.push(directory.into());
        self
    }

    /// Makes [`read_named`](Self::read_named) stop at the first definition of each name.
    pub fn first_only(mut self) -> Self {
        self.stops_at_first = true;
        self
    }

    /// Also reads every enum and typedef, for [`Catalog::declarations`]. That takes a little longer.
    pub fn with_declarations(mut self) -> Self {
        self.wants_declarations = true;
        self
    }

    /// Reads a binary's BTF even if it has DWARF too, and fails if it has none.
    pub fn btf_only(mut self) -> Self {
        self.is_btf_only = true;
        self
    }

    /// Names the kernel, or its raw BTF, that a module's BTF builds on.
    pub fn btf_base(mut self, path: impl Into<PathBuf>) -> Self {
        self.btf_base = Some(path.into());
        self
    }

    /// Reports the bytes of debug info scanned so far, and their total, from any thread.
    pub fn on_progress(mut self, report: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        self.progress = Some(Box::new(report));
        self
    }

    /// Reads every type that has a name.
    pub fn read_all(&self, path: impl AsRef<Path>) -> Result<Catalog, Error> {
        self.read_all_in(&Input::file(path.as_ref()))
    }

    /// Reads only what [`Catalog::find`] needs for these names, which is quicker. A name that is
    /// not there is no error until it is looked up.
    pub fn read_named(
        &self,
        path: impl AsRef<Path>,
        names: &[impl AsRef<str>],
    ) -> Result<Catalog, Error> {
        self.read_named_in(&Input::file(path.as_ref()), names)
    }

    /// As [`read_all`](Self::read_all), for bytes or compiled source too.
    pub fn read_all_in(&self, input: &Input) -> Result<Catalog, Error> {
        self.read(input, None, &[])
    }

    /// As [`read_named`](Self::read_named), for bytes or compiled source too.
    pub fn read_named_in(
        &self,
        input: &Input,
        names: &[impl AsRef<str>],
    ) -> Result<Catalog, Error> {
        self.read(input, Some(names.iter().map(|name| Query::new(name.as_ref())).collect()), &[])
    }

    /// The records whose DWARF entries are at these offsets of their section, each with its offset.
    /// Split and shared debug files can have several at one offset.
    pub fn read_at(
        &self,
        path: &Path,
        offsets: &[usize],
    ) -> Result<Vec<(usize, Arc<Record>)>, Error> {
        Ok(self.read(&Input::file(path), Some(Vec::new()), offsets)?.located)
    }

    fn read(
        &self,
        input: &Input,
        queries: Option<Vec<Query>>,
        offsets: &[usize],
    ) -> Result<Catalog, Error> {
        let request = Request {
            stops_at_first: self.stops_at_first && queries.is_some(),
            queries,
            offsets,
            wants_declarations: self.wants_declarations,
            is_btf_only: self.is_btf_only,
            btf_base: self.btf_base.as_deref(),
            debug_dirs: &self.debug_dirs,
            progress: self.progress.as_deref().unwrap_or(&|_, _| {}),
        };
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(self.jobs.map_or(0, |jobs| jobs.get().min(MAX_JOBS)))
            .stack_size(STACK_SIZE)
            .build()
            .map_err(|error| {
                Error::new(ErrorKind::Io, format!("cannot start threads ({error}); "))
                    .advising(Remedy::FewerThreads)
            })?;
        let mut catalog = pool.install(|| match &input.origin {
            Origin::Given => read_unchanged(input, &request),
            Origin::Compiled(compiled) => compiled.complete(read_file(input, &request)),
            Origin::Cargo { files, .. } => read_crates(&input.path, files, &request),
        })?;
        catalog.warnings.extend_from_slice(&input.warnings);
        if request.stops_at_first {
            catalog.keep_first_of_each_name();
        }
        if let Some(crates) = input.listed_crates() {
            catalog.prefer_crates(crates);
            catalog.hides_foreign = request.queries.is_none();
        }
        Ok(catalog)
    }
}

/// A file that is written over while it is mapped can read as a mixture of two builds.
fn read_unchanged(input: &Input, request: &Request<'_>) -> Result<Catalog, Error> {
    let Some(file) = input.regular_file() else { return read_file(input, request) };
    let state = || file.metadata().ok().map(|now| (now.len(), now.modified().ok()));
    let before = state();
    let read = read_file(input, request);
    if state() == before { read } else { Err(Error::changed(input.path.display())) }
}

/// The libraries and programs of a Cargo workspace, as if they were the members of one archive.
fn read_crates(label: &Path, files: &[PathBuf], request: &Request<'_>) -> Result<Catalog, Error> {
    let (mut catalog, mut objects) = (Catalog::default(), Vec::new());
    for path in files {
        let bytes = Bytes::open(path).map_err(|error| Error::io(path, &error))?;
        match object::debug_info(path, &bytes, request.debug_dirs, &mut catalog) {
            Ok(DebugInfo::Dwarf(found)) => objects.extend(found),
            Ok(DebugInfo::Btf(_)) => {}
            // A library of nothing but generic code and macros compiles to nothing.
            Err(error)
                if error.kind() == ErrorKind::NoDebugInfo
                    && path.extension() == Some("rlib".as_ref()) => {}
            Err(error) => return Err(error),
        }
    }
    for object in &mut objects {
        // One offset is a different name in each file.
        object.has_merged_strings = false;
    }
    dwarf::read(label, objects, request, &mut catalog).map_err(|error| match error.kind() {
        ErrorKind::NoDebugInfo => {
            let why = "builds, but its debug info has no types. rustc describes only the types that \
                       compiled functions use, and none if $RUSTFLAGS turns debug info off";
            Error::new(ErrorKind::NoDebugInfo, format!("{} {why}", label.display()))
        }
        _ => error,
    })?;
    Ok(catalog)
}

fn read_file(input: &Input, request: &Request<'_>) -> Result<Catalog, Error> {
    let (path, bytes) = &input.open()?;
    if let Some(text) = snapshot::text_of(bytes) {
        return snapshot::read(path, &text, request.few_queries());
    }
    let mut catalog = Catalog::default();
    let debug_info = if request.is_btf_only {
        DebugInfo::Btf(object::btf(path, bytes, &mut catalog)?)
    } else {
        object::debug_info(path, bytes, request.debug_dirs, &mut catalog)?
    };
    match debug_info {
        DebugInfo::Dwarf(objects) => dwarf::read(path, objects, request, &mut catalog)?,
        DebugInfo::Btf(sections) => btf::read(path, &sections, request, &mut catalog)?,
    }
    Ok(catalog)
}
