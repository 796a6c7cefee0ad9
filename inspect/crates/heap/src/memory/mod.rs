//! A process's memory at one moment, by address, with its threads and the files that it loaded.

mod core;
mod elf;
mod files;
mod module;
pub(crate) mod pages;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod process;
pub(crate) mod ranges;
mod read_ahead;
mod segments;
mod symbols;
mod thread;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use rayon::prelude::*;

use super::{Error, Gap};
use files::Finder;
pub(crate) use files::Search;
pub(crate) use module::Module;
use pages::{Residence, SharedMapping};
pub(crate) use read_ahead::{ReadAhead, touch};
use segments::{Segment, Segments};
use slabfit_binary::object::until_nul;
pub(crate) use thread::{Machine, RED_ZONE, Thread};

/// Nothing at or above this is readable, so sums of readable addresses and sizes cannot overflow.
pub(crate) const ADDRESS_LIMIT: u64 = 1 << 56;
/// The smallest page of any supported machine.
pub(crate) const PAGE_SIZE: u64 = 4096;
/// Keys of the auxiliary vector. The entry point tells the executable from the libraries.
const AT_PAGESZ: u64 = 6;
const AT_ENTRY: u64 = 9;
const AT_RANDOM: u64 = 25;
const AT_EXECFN: u64 = 31;

pub(crate) struct Image {
    memory: Segments,
    /// Code and read-only data, from the files that the process loaded.
    constants: Segments,
    /// Copies of the chunks that have pages missing, with zeros for those.
    mended: OnceLock<Segments>,
    anonymous: Vec<Range<u64>>,
    touched: Vec<Range<u64>>,
    filled: Vec<Range<u64>>,
    page_size: u64,
    debug_dirs: Vec<PathBuf>,
    modules: Vec<Module>,
    /// A core's mappings of files that are no modules.
    mapped_data: Vec<FileMapping>,
    threads: Vec<Thread>,
    machine: Machine,
    first_stack: Option<u64>,
    pause: Option<Duration>,
    gaps: Vec<Gap>,
    extras: Extras,
}

/// What the system knows of a process beyond its private memory.
#[derive(Default)]
struct Extras {
    pid: Option<u32>,
    residence: Option<Residence>,
    shared: Vec<SharedMapping>,
    kernel_words: Vec<u64>,
}

/// What a core or a process yields, before its files are found.
struct Capture {
    /// The core's path or the process's id, for messages.
    label: String,
    machine: Machine,
    memory: Segments,
    anonymous: Vec<Range<u64>>,
    touched: Vec<Range<u64>>,
    /// The parts of `memory` that were read. The rest of it is zeros that stand for unused pages.
    filled: Vec<Range<u64>>,
    /// Sorted by address.
    files: Vec<FileMapping>,
    /// What the kernel told the program at its start: pairs of a key and a value.
    auxiliary_vector: Vec<u8>,
    threads: Vec<Thread>,
    /// `/proc/PID`, through which a live process's files open even if they have been replaced.
    proc_directory: Option<PathBuf>,
    pause: Option<Duration>,
    gaps: Vec<Gap>,
    extras: Extras,
}

struct FileMapping {
    range: Range<u64>,
    offset: u64,
    path: PathBuf,
}

impl Capture {
    fn auxiliary(&self, key: u64) -> Option<u64> {
        auxiliary(&self.auxiliary_vector, key)
    }
}

fn auxiliary(vector: &[u8], key: u64) -> Option<u64> {
    word_in(vector.chunks_exact(16).find(|pair| word_in(pair, 0) == Some(key))?, 8)
}

/// The kernel gives some memory of no file a name like a file's.
fn is_anonymous_name(path: &Path) -> bool {
    ["/anon_hugepage (deleted)", "/dev/zero"].iter().any(|name| path == Path::new(name))
}

impl Image {
    pub(crate) fn from_core(path: &Path, search: &Search) -> Result<Self, Error> {
        let mut image = Self::new(core::read(path)?, search)?;
        image.gaps.extend(core::has_blank_stack(&image).then_some(Gap::BlankStack));
        Ok(image)
    }

    /// `locks` finds the allocators' locks. If one was held, the heap may be in mid-change, so the
    /// process is copied again at a moment when none is.
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    pub(crate) fn from_process(
        pid: u32,
        search: &Search,
        locks: fn(&Self) -> Vec<u64>,
    ) -> Result<Self, Error> {
        let first = Self::new(process::copy(pid, &[])?, search)?;
        let (locks, pause) = (locks(&first), first.pause);
        if locks.iter().all(|&lock| first.unsigned(lock, 4) == Some(0)) {
            return Ok(first);
        }
        drop(first);
        let second = Self::new(process::copy(pid, &locks)?, search)?;
        Ok(Self { pause: pause.into_iter().chain(second.pause).reduce(|a, b| a + b), ..second })
    }

    #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
    pub(crate) fn from_process(
        pid: u32,
        _: &Search,
        _: fn(&Self) -> Vec<u64>,
    ) -> Result<Self, Error> {
        let what = "can be read only on Linux for x86-64; take a core of it instead";
        Err(Error::unsupported(format_args!("process {pid}"), what))
    }

    fn new(capture: Capture, search: &Search) -> Result<Self, Error> {
        let finder = Finder::new(&capture, search)?;
        let mut modules = finder.modules()?;
        let (mapped_data, debug_dirs) = (finder.mapped_data(&modules), finder.debug_dirs);
        modules.iter_mut().for_each(|module| module.debug_dirs.clone_from(&debug_dirs));
        let page_size =
            capture.auxiliary(AT_PAGESZ).filter(|size| [16 << 10, 64 << 10].contains(size));
        let first_stack = capture.auxiliary(AT_RANDOM);
        let mut gaps = capture.gaps;
        for (number, module) in modules.iter().enumerate().filter(|(_, it)| it.file().is_none()) {
            let path = module.path.clone();
            gaps.push(if number == 0 {
                Gap::MissingProgram { path }
            } else {
                Gap::MissingLibrary { path }
            });
        }
        Ok(Self {
            memory: capture.memory,
            constants: Segments::new(modules.iter().flat_map(Module::constants).collect()),
            mended: OnceLock::new(),
            anonymous: capture.anonymous,
            touched: capture.touched,
            filled: capture.filled,
            page_size: page_size.unwrap_or(PAGE_SIZE),
            debug_dirs,
            modules,
            mapped_data,
            threads: capture.threads,
            machine: capture.machine,
            first_stack,
            pause: capture.pause,
            gaps,
            extras: capture.extras,
        })
    }

    /// Fails if an analysis of a live process would leave too little memory for that process.
    pub(crate) fn ensure_room(&self, _bytes: u64) -> Result<(), Error> {
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        if self.pause.is_some() {
            return process::ensure_room(_bytes);
        }
        Ok(())
    }

    /// Makes the chunks readable that have a guard page in them, or pages kept out of the core.
    /// `around` gives the chunk that an address is in.
    pub(crate) fn mend(&self, around: impl Fn(u64) -> Option<Range<u64>>) {
        /// Damage can make a chunk of any size.
        const MAX_ZEROS: u64 = 1 << 30;
        let edges = self.memory.all().iter().flat_map(|it| [it.range.start, it.range.end - 1]);
        let mut cut: Vec<_> = edges.filter_map(around).collect();
        cut.dedup();
        let mut zeros = 0;
        let mend = |chunk: Range<u64>| {
            let parts = self.memory.overlapping(&chunk);
            let present = parts
                .iter()
                .map(|it| it.range.end.min(chunk.end) - it.range.start.max(chunk.start));
            let missing = chunk.end - chunk.start - present.sum::<u64>();
            zeros += missing;
            (missing > 0 && zeros <= MAX_ZEROS).then(|| Segment::assembled(chunk, parts))
        };
        self.mended.get_or_init(|| Segments::new(cut.into_iter().filter_map(mend).collect()));
    }

    #[inline]
    pub(crate) fn bytes(&self, address: u64, len: u64) -> Option<&[u8]> {
        let len = usize::try_from(len).ok()?;
        match self.memory.bytes_from(address).and_then(|rest| rest.get(..len)) {
            Some(bytes) => Some(bytes),
            None => self.bytes_from(address)?.get(..len),
        }
    }

    /// Says that `range` has been read, so that a core's pages need not stay in memory.
    pub(crate) fn release(&self, range: Range<u64>) {
        self.memory.release(range);
    }

    /// As far as memory goes on without a break.
    pub(crate) fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        // A core has only the first page of a file's read-only data.
        let mended = || self.mended.get()?.bytes_from(address);
        self.constants
            .bytes_from(address)
            .or_else(mended)
            .or_else(|| self.memory.bytes_from(address))
    }

    /// From the lowest address that is in the image or in a module to the highest.
    pub(crate) fn extent(&self) -> Range<u64> {
        let segments = self.memory.all().iter().chain(self.constants.all()).map(|it| &it.range);
        let all = segments.chain(self.modules.iter().map(|module| &module.range)).cloned();
        all.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
    }

    /// The stretches of memory that nothing overlays, in order and each with its address.
    pub(crate) fn plain_stretches(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let is_plain = |range: &&Range<u64>| {
            let mut overlays = self.mended.get().into_iter().chain([&self.constants]);
            overlays.all(|overlay| overlay.overlapping(range).is_empty())
        };
        let ranges = self.memory.all().iter().map(|segment| &segment.range).filter(is_plain);
        ranges.filter_map(|range| Some((range.start, self.memory.bytes_from(range.start)?)))
    }

    /// The aligned words of `range`, each with its address, as far as they are in the image.
    pub(crate) fn words<'a>(
        &'a self,
        range: &Range<u64>,
    ) -> impl Iterator<Item = (u64, u64)> + use<'a> {
        let start = range.start.min(ADDRESS_LIMIT).next_multiple_of(8);
        (start..range.end).step_by(8).zip(words_in(self.bytes_from(start).unwrap_or_default()))
    }

    /// Asks `pick` about each aligned word of `places`, with its address and the two words after it.
    pub(crate) fn pick_words<T: Send>(
        &self,
        places: &[Range<u64>],
        pick: impl Fn(u64, [u64; 3]) -> Option<T> + Sync,
    ) -> Vec<T> {
        const TASK_BYTES: u64 = 4 << 20;
        let filled = places.iter().flat_map(|place| ranges::within(&self.filled, place.clone()));
        let tasks = filled.flat_map(|Range { start, end }| {
            (start..end).step_by(TASK_BYTES as usize).map(move |at| at..end.min(at + TASK_BYTES))
        });
        let search = |task: Range<u64>| {
            let start = task.start.next_multiple_of(8);
            let (words, _) = self.bytes_from(start).unwrap_or_default().as_chunks();
            let word = |index: usize| words.get(index).copied().map_or(0, u64::from_le_bytes);
            let addresses = (start..task.end).step_by(8).take(words.len()).enumerate();
            let picked =
                addresses.filter_map(|(at, address)| pick(address, [at, at + 1, at + 2].map(word)));
            picked.collect::<Vec<T>>()
        };
        tasks.collect::<Vec<_>>().into_par_iter().flat_map_iter(search).collect()
    }

    /// Whether a word is no count, mask or address. Nearly every random word passes.
    pub(crate) fn looks_random(&self, word: u64) -> bool {
        word >> 32 != 0 && (8..=56).contains(&word.count_ones()) && self.word(word).is_none()
    }

    /// Whether memory could be there. It need not be in the image, for a core can leave pages out.
    pub(crate) fn spans(&self, range: &Range<u64>) -> bool {
        range.start > 0 && self.memory.all().last().is_some_and(|last| range.end <= last.range.end)
    }

    #[inline]
    pub(crate) fn word(&self, address: u64) -> Option<u64> {
        word_in(self.bytes(address, 8)?, 0)
    }

    /// A little-endian integer of up to 8 bytes.
    pub(crate) fn unsigned(&self, address: u64, size: u64) -> Option<u64> {
        let bytes = self.bytes(address, size)?;
        let mut word = [0; 8];
        word.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(u64::from_le_bytes(word))
    }

    /// A C string without its NUL, cut off at `max_len`.
    pub(crate) fn c_string(&self, address: u64, max_len: usize) -> Option<&[u8]> {
        let bytes = self.bytes_from(address)?;
        Some(until_nul(&bytes[..bytes.len().min(max_len)]))
    }

    /// All the memory that the core or the copy has, each stretch with its address. What a process
    /// has only reserved is left out, so that a scan takes as long as what it holds.
    pub(crate) fn segments(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.filled.iter().filter_map(|range| {
            Some((
                range.start,
                self.memory.bytes_from(range.start)?.get(..(range.end - range.start) as usize)?,
            ))
        })
    }

    /// Where those [`segments`](Self::segments) are.
    pub(crate) fn filled(&self) -> &[Range<u64>] {
        &self.filled
    }

    /// The executable comes first, and is always there.
    pub(crate) fn modules(&self) -> &[Module] {
        &self.modules
    }

    /// The module that an address is in, with its index in [`modules`](Self::modules).
    pub(crate) fn module_at(&self, address: u64) -> Option<(usize, &Module)> {
        self.modules.iter().enumerate().find(|(_, module)| module.range.contains(&address))
    }

    pub(crate) fn threads(&self) -> &[Thread] {
        &self.threads
    }

    pub(crate) fn machine(&self) -> Machine {
        self.machine
    }

    /// Writable memory that belongs to no file, in order of address.
    pub(crate) fn anonymous(&self) -> &[Range<u64>] {
        &self.anonymous
    }

    /// The parts of [`anonymous`](Self::anonymous) memory that can be other than zero. A search
    /// should keep to them, since a process can reserve far more than it holds.
    pub(crate) fn touched(&self) -> &[Range<u64>] {
        &self.touched
    }

    /// The touched memory that is in none of `others`.
    pub(crate) fn touched_outside(&self, others: &[Range<u64>]) -> Vec<Range<u64>> {
        let mut others = others.to_vec();
        others.sort_unstable_by_key(|other| other.start);
        let (mut others, mut outside, mut position) = (others.iter().peekable(), Vec::new(), 0);
        for range in &self.touched {
            position = range.start.max(position);
            while let Some(other) = others.next_if(|other| other.start < range.end) {
                outside.push(position..other.start);
                position = position.max(other.end);
            }
            outside.push(position..range.end);
        }
        outside.retain(|range| !range.is_empty());
        outside
    }

    /// The multiples of `alignment` in anonymous memory.
    pub(crate) fn aligned(&self, alignment: u64) -> impl Iterator<Item = u64> {
        let first =
            move |range: &Range<u64>| range.start.min(ADDRESS_LIMIT).next_multiple_of(alignment);
        self.anonymous.iter().flat_map(move |it| (first(it)..it.end).step_by(alignment as usize))
    }

    pub(crate) fn page_size(&self) -> u64 {
        self.page_size
    }

    /// Where to look for debug files, besides the system's own place.
    pub(crate) fn debug_dirs(&self) -> &[PathBuf] {
        &self.debug_dirs
    }

    /// The bias of each module, in the order in which they were loaded.
    pub(crate) fn load_order(&self) -> impl Iterator<Item = u64> {
        self.modules[0].link_map(&self.memory).into_iter().map(|(bias, _)| bias)
    }

    /// How long a live process was stopped.
    pub(crate) fn pause(&self) -> Option<Duration> {
        self.pause
    }

    /// An address in the stack that the process started on.
    pub(crate) fn first_stack(&self) -> Option<u64> {
        self.first_stack
    }

    pub(crate) fn pid(&self) -> Option<u32> {
        self.extras.pid
    }

    /// Only a running process has it.
    pub(crate) fn residence(&self) -> Option<&Residence> {
        self.extras.residence.as_ref()
    }

    pub(crate) fn shared(&self) -> &[SharedMapping] {
        &self.extras.shared
    }

    /// The words that the kernel keeps for a running process, and will hand back to it.
    pub(crate) fn kernel_words(&self) -> &[u64] {
        &self.extras.kernel_words
    }

    pub(crate) fn gaps(&self) -> &[Gap] {
        &self.gaps
    }
}

/// Its whole little-endian words.
#[inline]
pub(crate) fn words_in(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word))
}

/// The little-endian word at `offset`.
#[inline]
pub(crate) fn word_in(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}
