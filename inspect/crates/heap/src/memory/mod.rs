//! A process's memory at one moment, by address, with its threads and the files that it loaded.

mod core;
mod elf;
mod module;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod process;
mod read_ahead;
mod symbols;
mod thread;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Error, Gap};
pub(crate) use module::Module;
pub(crate) use read_ahead::{ReadAhead, touch};
use slabfit_binary::object::{Bytes, until_nul};
pub(crate) use thread::{Machine, Thread};

/// Nothing at or above this is readable, so sums of readable addresses and sizes cannot overflow.
pub(crate) const ADDRESS_LIMIT: u64 = 1 << 56;
/// The smallest page of any supported machine.
pub(crate) const PAGE_SIZE: u64 = 4096;

pub(crate) struct Image {
    memory: Segments,
    /// Code and read-only data, from the files that the process loaded.
    constants: Segments,
    anonymous: Vec<Range<u64>>,
    modules: Vec<Module>,
    threads: Vec<Thread>,
    machine: Machine,
    pause: Option<Duration>,
    gaps: Vec<Gap>,
}

/// What a core or a process yields, before its files are found.
struct Capture {
    /// The core's path or the process's id, for messages.
    label: String,
    machine: Machine,
    memory: Segments,
    anonymous: Vec<Range<u64>>,
    /// Sorted by address.
    files: Vec<FileMapping>,
    /// The executable's entry point, which tells it from the libraries.
    entry: Option<u64>,
    threads: Vec<Thread>,
    /// `/proc/PID`, through which a live process's files open even if they have been replaced.
    proc_directory: Option<PathBuf>,
    pause: Option<Duration>,
    gaps: Vec<Gap>,
}

struct FileMapping {
    range: Range<u64>,
    offset: u64,
    path: PathBuf,
}

impl Image {
    /// `binary` stands in for the executable that the core names.
    pub(crate) fn from_core(path: &Path, binary: Option<&Path>) -> Result<Self, Error> {
        Self::new(core::read(path)?, binary)
    }

    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    pub(crate) fn from_process(pid: u32, binary: Option<&Path>) -> Result<Self, Error> {
        Self::new(process::copy(pid)?, binary)
    }

    #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
    pub(crate) fn from_process(pid: u32, _binary: Option<&Path>) -> Result<Self, Error> {
        let what = "can be read only on Linux for x86-64; take a core of it instead";
        Err(Error::unsupported(format_args!("process {pid}"), what))
    }

    fn new(capture: Capture, binary: Option<&Path>) -> Result<Self, Error> {
        let modules = module::find_all(&capture, binary)?;
        let mut gaps = capture.gaps;
        let missing = modules.iter().filter(|module| module.file().is_none());
        gaps.extend(missing.map(|module| Gap::MissingLibrary { path: module.path.clone() }));
        Ok(Self {
            memory: capture.memory,
            constants: Segments::new(modules.iter().flat_map(Module::constants).collect()),
            anonymous: capture.anonymous,
            modules,
            threads: capture.threads,
            machine: capture.machine,
            pause: capture.pause,
            gaps,
        })
    }

    /// Names more places to look for the symbols of stripped modules.
    pub(crate) fn set_debug_dirs(&mut self, directories: &[PathBuf]) {
        self.modules.iter_mut().for_each(|module| module.debug_dirs = directories.to_vec());
    }

    #[inline]
    pub(crate) fn bytes(&self, address: u64, len: u64) -> Option<&[u8]> {
        let len = usize::try_from(len).ok()?;
        match self.memory.bytes_from(address).and_then(|rest| rest.get(..len)) {
            Some(bytes) => Some(bytes),
            None => self.constants.bytes_from(address)?.get(..len),
        }
    }

    /// As far as memory goes on without a break.
    pub(crate) fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        // A core has only the first page of a file's read-only data.
        self.constants.bytes_from(address).or_else(|| self.memory.bytes_from(address))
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

    /// The executable comes first, and is always there.
    pub(crate) fn modules(&self) -> &[Module] {
        &self.modules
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

    /// How long a live process was stopped.
    pub(crate) fn pause(&self) -> Option<Duration> {
        self.pause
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

struct Segment {
    range: Range<u64>,
    bytes: Bytes,
}

impl Segment {
    fn new(start: u64, bytes: Bytes) -> Self {
        Self { range: start..start.saturating_add(bytes.len() as u64), bytes }
    }
}

/// Sorted by address, and never overlapping.
struct Segments {
    sorted: Vec<Segment>,
    /// Most reads are of the largest segment, so it is tried before any search.
    largest: usize,
}

impl Segments {
    fn new(mut sorted: Vec<Segment>) -> Self {
        sorted.retain(|segment| !segment.range.is_empty() && segment.range.end < ADDRESS_LIMIT);
        sorted.sort_by_key(|segment| segment.range.start);
        sorted.dedup_by(|later, earlier| later.range.start < earlier.range.end);
        let largest = (0..sorted.len()).max_by_key(|&index| sorted[index].bytes.len());
        Self { sorted, largest: largest.unwrap_or(0) }
    }

    #[inline]
    fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        let mut segment = self.sorted.get(self.largest)?;
        if !segment.range.contains(&address) {
            let index = self.sorted.partition_point(|segment| segment.range.end <= address);
            segment = self.sorted.get(index)?;
        }
        segment.bytes.get(address.checked_sub(segment.range.start)? as usize..)
    }
}
