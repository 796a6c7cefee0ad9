//! Adds up a typed heap: by type, by context and by holder.

mod anchors;
mod baseline;
mod duplicates;
mod headers;
mod holders;
mod leaks;
mod members;
mod objects;
mod observe;
mod place;
mod populations;
mod queues;
mod resident;
mod result;
mod retained;
mod rows;
mod selection;
mod server;
mod sums;
mod tally;
mod why;

use std::fmt;
use std::path::PathBuf;

use slabfit_binary::program::TypeId;

use super::advice::Snapshot;

use super::memory::{Image, Search};
use super::schema::{Hints, Restraints};
use super::typing::{self, Trial, Typing};
use super::{Error, ErrorKind};
pub use baseline::{Baseline, Change, Growth, TypeGrowth, UntypedGrowth};
pub use duplicates::{Duplicates, HolderDuplicates};
pub use leaks::{LeakGroup, Leaks};
use objects::{Labels, Objects};
pub use place::{ChunkPlace, Place, Region};
pub use resident::{Pinned, Resident, ResidentKind, ResidentPart, SharedMemory};
pub use result::{
    Census, ContextCensus, CopyCount, HeapTotals, HolderCensus, Inferred, MemberCensus, TypeCensus,
    TypeDetail, TypeShare, UntypedChunks, ValueCount,
};
pub use retained::Gathering;
use selection::Owners;
use server::Server;
pub use server::{Common, CommonType, ProcessCensus, ProcessTotals};
pub use why::{PathStep, RootPath, Why};

/// Whose heap to read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// An ELF core file of a Linux process on x86-64 or AArch64.
    Core(PathBuf),
    /// A running process, which is stopped while its memory is copied. Only on Linux for x86-64.
    Process(u32),
}

/// Takes a [`Census`], on the threads of the current `rayon` pool.
///
/// ```no_run
/// use slabfit_heap::{CensusTaker, Source};
///
/// let census = CensusTaker::new().take(&Source::Core("core.4242".into()))?;
/// for row in census.types.iter().take(10) {
///     println!("{}: {} objects in {} bytes", row.name, row.count, row.chunk_bytes);
/// }
/// # Ok::<(), slabfit_heap::Error>(())
/// ```
#[derive(Default)]
pub struct CensusTaker {
    search: Search,
    hints: Vec<Hints>,
    detailed: Vec<String>,
    context: Option<String>,
    wants_retained: bool,
    wants_duplicates: bool,
    progress: Option<Box<dyn Fn(u64, u64) + Send + Sync>>,
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Core(path) => path.display().fmt(formatter),
            Self::Process(pid) => write!(formatter, "process {pid}"),
        }
    }
}

impl CensusTaker {
    /// One that finds the program's files where the process had them.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the executable, if it is elsewhere. It must be the same build.
    pub fn binary(mut self, path: impl Into<PathBuf>) -> Self {
        self.search.binary = Some(path.into());
        self
    }

    /// Names a copy of the root of the container or the machine that the process ran in.
    pub fn sysroot(mut self, directory: impl Into<PathBuf>) -> Self {
        self.search.sysroot = Some(directory.into());
        self
    }

    /// Adds facts that the debug info does not have.
    pub fn hints(mut self, hints: Hints) -> Self {
        self.hints.push(hints);
        self
    }

    /// Adds a directory in which to look for separate debug files.
    pub fn debug_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.search.debug_dirs.push(directory.into());
        self
    }

    /// Asks for a [`TypeDetail`] on the type with this name or typedef. Scopes may be left out.
    pub fn detail(mut self, type_name: impl Into<String>) -> Self {
        self.detailed.push(type_name.into());
        self
    }

    /// Counts only PostgreSQL's contexts of this name, and those below them.
    pub fn context(mut self, name: impl Into<String>) -> Self {
        self.context = Some(name.into());
        self
    }

    /// Whether to work out what would be freed without each holder.
    pub fn retained(mut self, is_wanted: bool) -> Self {
        self.wants_retained = is_wanted;
        self
    }

    /// Whether to look for repeated strings and identical objects.
    pub fn duplicates(mut self, is_wanted: bool) -> Self {
        self.wants_duplicates = is_wanted;
        self
    }

    /// Reports the chunks that have been typed so far, and the number of all.
    pub fn on_progress(mut self, report: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        self.progress = Some(Box::new(report));
        self
    }

    /// Reads the heap and adds it up.
    pub fn take(&self, source: &Source) -> Result<Census, Error> {
        self.take_all(std::slice::from_ref(source))
    }

    /// Reads the heaps one after another, and adds them all up in one census.
    pub fn take_all(&self, sources: &[Source]) -> Result<Census, Error> {
        let mut census = match sources {
            [only] => {
                self.with_census(only, |typing, owners, rows| rows.in_detail(typing, owners))?
            }
            _ => {
                let mut server = Server::default();
                for source in sources {
                    let added = self.with_census(source, |typing, owners, rows| {
                        let census = rows.in_detail(typing, owners);
                        server.add(source, typing, owners, census)
                    });
                    match added {
                        Err(error) if error.kind() == ErrorKind::Process => server.leave_out(error),
                        added => added??,
                    }
                }
                server.into_census()?
            }
        };
        census.gatherings =
            self.wants_retained.then(|| retained::gatherings(&census.holders, census.chunk_bytes));
        Ok(census)
    }

    /// Lists the live chunks that nothing points to.
    pub fn leaks(&self, source: &Source) -> Result<Leaks, Error> {
        leaks::confirmed(matches!(source, Source::Process(_)), |earlier| {
            self.with_owners(source, |typing, owners| Ok(leaks::look(typing, owners, earlier)))
        })
    }

    /// Finds the paths that keep alive the objects of the types that were asked for in detail.
    pub fn why_types(&self, source: &Source) -> Result<Why, Error> {
        self.with_census(source, |typing, owners, rows| {
            let wanted: Vec<_> = rows.detailed.iter().map(|&row| rows.ids[row]).collect();
            why::of_types(typing, owners, &wanted)
        })
    }

    /// Says what lies at an address, and finds the paths that keep it alive.
    pub fn why_address(&self, source: &Source, address: u64) -> Result<Why, Error> {
        self.with_owners(source, |typing, _| Ok(why::of_address(typing, address)))
    }

    /// Also observes the types that were asked for in detail, or else the largest, for advice.
    pub fn observe(&self, source: &Source) -> Result<(Census, Snapshot), Error> {
        self.with_census(
            source,
            |typing, owners, Rows { census, ids, mut detailed, holder_rows }| {
                let mut snapshot = Snapshot::default();
                if self.detailed.is_empty() {
                    snapshot.owners =
                        populations::owner_groups(typing.heap, owners, &census.resident);
                    detailed.extend(0..ids.len().min(populations::MAX_TYPES));
                }
                let rows: Vec<_> =
                    detailed.iter().map(|&row| (&census.types[row], ids[row])).collect();
                let restraints = Restraints::new(&mut typing.types, &self.hints)?;
                snapshot.populations =
                    populations::of(typing, owners, &census, &holder_rows, &rows, &restraints);
                Ok((census, snapshot))
            },
        )?
    }

    /// Measures how often inference would accept a wrong type in this heap.
    pub fn look_alikes(&self, source: &Source) -> Result<Vec<Trial>, Error> {
        let (image, options) = self.open(source)?;
        typing::look_alikes(&image, &options)
    }

    fn open(&self, source: &Source) -> Result<(Image, typing::Options<'_>), Error> {
        let image = match source {
            Source::Core(path) => Image::from_core(path, &self.search)?,
            Source::Process(pid) => Image::from_process(*pid, &self.search, crate::walk::locks)?,
        };
        let progress = self.progress.as_deref().unwrap_or(&|_, _| {});
        let options = typing::Options { hints: &self.hints, progress };
        Ok((image, options))
    }

    fn with_census<R>(
        &self,
        source: &Source,
        then: impl FnOnce(&mut Typing<'_>, &Owners<'_>, Rows) -> R,
    ) -> Result<R, Error> {
        self.with_owners(source, |typing, owners| {
            let (mut census, mut ids, holder_rows) = rows::census(typing.image, typing, owners);
            let detailed = selection::types(typing, owners, &mut census, &mut ids, &self.detailed)?;
            if self.wants_retained {
                let mut labels = Labels::default();
                let roots = (&anchors::all(typing, &mut labels)[..], &mut labels);
                retained::add(
                    &Objects::new(typing),
                    owners,
                    roots,
                    &mut census.holders,
                    &holder_rows,
                );
            }
            census.duplicates = self.wants_duplicates.then(|| {
                duplicates::find(&Objects::new(typing), owners, &census.holders, &holder_rows)
            });
            Ok(then(typing, owners, Rows { census, ids, detailed, holder_rows }))
        })
    }

    fn with_owners<R>(
        &self,
        source: &Source,
        then: impl FnOnce(&mut Typing<'_>, &Owners<'_>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let (image, options) = self.open(source)?;
        typing::with_typing(&image, &options, |typing| {
            let owners = Owners::select(typing.heap, self.context.as_deref())?;
            then(typing, &owners)
        })?
    }
}

/// A census, with the type of each of its rows and the rows that were asked for in detail.
struct Rows {
    census: Census,
    ids: Vec<TypeId>,
    detailed: Vec<usize>,
    /// The row of each of typing's holders.
    holder_rows: Vec<Option<usize>>,
}

impl Rows {
    fn in_detail(mut self, typing: &mut Typing<'_>, owners: &Owners<'_>) -> Census {
        let wanted: Vec<_> = self.detailed.iter().map(|&row| self.ids[row]).collect();
        let observed = observe::all(typing, owners, &wanted, observe::Aim::Detail);
        for (row, seen) in self.detailed.into_iter().zip(observed) {
            self.census.types[row].detail = Some(seen.detail());
        }
        self.census
    }
}
