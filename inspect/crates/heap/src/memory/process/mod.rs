//! Copies the private memory of a running process, and stops it for no longer than that takes.
//!
//! Memory for the copy is made resident before the stop, because faulting it in takes several
//! times as long as copying into it.

mod maps;
mod room;
mod stop;

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use memmap2::{Advice, MmapMut, MmapOptions};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use procfs_core::FromRead;
use procfs_core::process::Status;
use rayon::prelude::*;

use super::{
    AT_ENTRY, Capture, Extras, Machine, PAGE_SIZE, Residence, Segment, Segments, auxiliary, ranges,
};
use crate::{Error, ErrorKind, Gap};
use maps::{Maps, Region};
use slabfit_binary::object::Bytes;

/// One thread copies this much at a time.
const PIECE_SIZE: usize = 2 << 20;
/// How often a process is stopped in the hope that no lock is held, and how long it runs between.
const MAX_STOPS: u32 = 30;
const BETWEEN_STOPS: Duration = Duration::from_millis(3);

struct Process {
    pid: Pid,
    /// A thread that has not ended, and its directory in `/proc`.
    member: Pid,
    directory: PathBuf,
}

/// The memory that a region is copied into.
struct Buffer {
    start: u64,
    bytes: MmapMut,
}

/// Waits for a moment when none of the 32-bit `locks` is held, but not for ever.
pub(super) fn copy(pid: u32, locks: &[u64]) -> Result<Capture, Error> {
    let process = Process::find(pid)?;
    let auxiliary_vector = process.auxiliary_vector()?;
    let mut prepared = process.prepare_buffers()?;
    // A server can have too many files to list in the pause, so they are listed on both sides of it.
    let mut kernel_words = process.epoll_words();

    let (mut pause, mut stops) = (Duration::ZERO, 0);
    let (threads, copied) = loop {
        stops += 1;
        let began = Instant::now();
        let (threads, copied) = stop::while_stopped(&process, || {
            let is_quiet = stops == MAX_STOPS || !locks.iter().any(|&lock| process.is_held(lock));
            is_quiet.then(|| {
                let (mut maps, segments, unread) =
                    process.copy_regions(std::mem::take(&mut prepared))?;
                process.add_totals(&mut maps.residence)?;
                Ok((maps, segments, unread))
            })
        })?;
        pause += began.elapsed();
        match copied {
            Some(copied) => break (threads, copied),
            None => std::thread::sleep(BETWEEN_STOPS),
        }
    };

    let (maps, segments, bytes) = copied.map_err(|error| process.failure(&error))?;
    kernel_words.extend(process.epoll_words());
    let (residence, shared) = (Some(maps.residence), maps.shared);
    Ok(Capture {
        extras: Extras {
            pid: Some(process.pid.as_raw().cast_unsigned()),
            residence,
            shared,
            kernel_words,
        },
        label: format!("process {pid}"),
        machine: Machine::X86_64,
        memory: Segments::new(segments),
        anonymous: maps.anonymous,
        touched: maps.touched,
        filled: maps.regions.into_iter().flat_map(|region| region.in_use).collect(),
        files: maps.files,
        auxiliary_vector,
        threads,
        proc_directory: Some(process.directory),
        pause: Some(pause),
        gaps: Vec::from_iter((bytes > 0).then_some(Gap::UnreadableMemory { bytes })),
    })
}

/// Hands over the pages in `range` that a running process has mapped in, without stopping it.
pub(super) fn read_present(
    pid: u32,
    range: &Range<u64>,
    mut visit: impl FnMut(u64, &[u8]),
) -> io::Result<()> {
    let process = Process::find(pid).map_err(io::Error::other)?;
    let page_map = File::open(process.directory.join("pagemap"))?;
    let mut buffer = Vec::new();
    for start in range.clone().step_by(PIECE_SIZE) {
        for run in maps::present(&page_map, &(start..range.end.min(start + PIECE_SIZE as u64)))? {
            buffer.clear();
            buffer.resize((run.end - run.start) as usize, 0);
            process.read(run.start, &mut buffer)?;
            visit(run.start, &buffer);
        }
    }
    Ok(())
}

impl Process {
    fn find(pid: u32) -> Result<Self, Error> {
        if pid == std::process::id() {
            let message = format!("process {pid} cannot take a census of itself; name another");
            return Err(Error::new(ErrorKind::Process, message));
        }
        // The id can be that of any of its threads.
        let status = table::<Status>(Path::new("/proc").join(format!("{pid}/status")));
        let pid = Pid::from_raw(status.map_or(pid.cast_signed(), |status| status.tgid));
        let mut process =
            Self { pid, member: pid, directory: Path::new("/proc").join(pid.to_string()) };
        // Once `main` has left, only the other threads have the memory.
        if stop::has_ended(&process, process.pid) {
            let mut others = stop::thread_ids(&process).unwrap_or_default().into_iter();
            if let Some(member) = others.find(|&id| !stop::has_ended(&process, id)) {
                (process.member, process.directory) =
                    (member, Path::new("/proc").join(member.to_string()));
            }
        }
        Ok(process)
    }

    fn auxiliary_vector(&self) -> Result<Vec<u8>, Error> {
        let vector = std::fs::read(self.directory.join("auxv")).map_err(|it| self.failure(&it))?;
        match auxiliary(&vector, AT_ENTRY) {
            Some(_) => Ok(vector),
            None => Err(Error::unsupported(
                format_args!("process {}", self.pid),
                "is a kernel thread, a 32-bit program, or has ended; name a running 64-bit one",
            )),
        }
    }

    fn add_totals(&self, residence: &mut Residence) -> io::Result<()> {
        let status = table::<Status>(self.directory.join("status"))?;
        let bytes = |kibibytes: Option<u64>| kibibytes.unwrap_or(0) << 10;
        (residence.anonymous_bytes, residence.shared_bytes) =
            (bytes(status.rssanon), bytes(status.rssshmem));
        (residence.file_bytes, residence.swapped_bytes) =
            (bytes(status.rssfile), bytes(status.vmswap));
        Ok(())
    }

    /// What it has registered with epoll. That is often the only pointer to a connection's state.
    fn epoll_words(&self) -> Vec<u64> {
        let mut words = Vec::new();
        for file in self.directory.join("fd").read_dir().into_iter().flatten().flatten() {
            if file.path().read_link().is_ok_and(|it| it == Path::new("anon_inode:[eventpoll]")) {
                let path = self.directory.join("fdinfo").join(file.file_name());
                let text = std::fs::read_to_string(path).unwrap_or_default();
                let values =
                    text.split("data:").skip(1).filter_map(|it| it.split_whitespace().next());
                words.extend(values.filter_map(|value| u64::from_str_radix(value, 16).ok()));
            }
        }
        words
    }

    fn is_held(&self, lock: u64) -> bool {
        let mut word = [0; 4];
        self.read(lock, &mut word).is_ok() && word != [0; 4]
    }

    fn prepare_buffers(&self) -> Result<Vec<Buffer>, Error> {
        let regions = Maps::read(&self.directory).map_err(|error| self.failure(&error))?.regions;
        let held: u64 = regions.iter().map(Region::held_bytes).sum();
        // The list of chunks can take half as much again. Once they are counted, the rest is known.
        ensure_room(held + held / 2)?;
        let prepare = |region: &Region| {
            let mut buffer = Buffer::for_region(region)?;
            buffer.pieces(region).into_par_iter().for_each(|(_, piece)| {
                piece.iter_mut().step_by(PAGE_SIZE as usize).for_each(|byte| *byte = 0);
            });
            Ok(buffer)
        };
        regions.iter().map(prepare).collect::<io::Result<_>>().map_err(|error| self.failure(&error))
    }

    /// Also returns how many bytes could not be read.
    fn copy_regions(&self, mut prepared: Vec<Buffer>) -> io::Result<(Maps, Vec<Segment>, u64)> {
        let maps = Maps::read(&self.directory)?;
        let mut buffers = Vec::new();
        prepared.reverse();
        for region in &maps.regions {
            while prepared.pop_if(|buffer| buffer.start < region.range.start).is_some() {}
            buffers.push(match prepared.pop_if(|buffer| buffer.holds(&region.range)) {
                Some(buffer) => buffer,
                None => Buffer::for_region(region)?,
            });
        }
        let pairs = buffers.iter_mut().zip(&maps.regions);
        let pieces: Vec<_> = pairs.flat_map(|(buffer, region)| buffer.pieces(region)).collect();
        // `process_vm_readv` pins each page, and the kernel then gives the process a copy of its own
        // of any that it shares with a fork. Reading its `mem` file is slower, and leaves them shared.
        let memory = File::open(self.directory.join("mem")).ok();
        let unread = pieces.into_par_iter().map(|(address, piece)| {
            let range = address..address + piece.len() as u64;
            let is_inherited = ranges::within(&maps.residence.inherited, range).next().is_some();
            match memory.as_ref().filter(|_| is_inherited) {
                Some(memory) if memory.read_exact_at(piece, address).is_ok() => Ok(0),
                _ => self.read(address, piece),
            }
        });
        let unread = unread.collect::<io::Result<Vec<u64>>>()?.iter().sum();
        let segment = |(buffer, region): (Buffer, &Region)| {
            let size = region.range.end - region.range.start;
            Some(Segment::new(buffer.start, Bytes::owning(buffer.bytes).part(0, size)?))
        };
        let segments = buffers.into_iter().zip(&maps.regions).filter_map(segment).collect();
        Ok((maps, segments, unread))
    }

    /// Skips pages that cannot be read, such as a device's, and returns how many bytes that was.
    fn read(&self, address: u64, piece: &mut [u8]) -> io::Result<u64> {
        let (mut done, mut unread) = (0, 0);
        while done < piece.len() {
            let remote = RemoteIoVec { base: address as usize + done, len: piece.len() - done };
            let local = IoSliceMut::new(&mut piece[done..]);
            match process_vm_readv(self.member, &mut [local], &[remote]) {
                Ok(0) | Err(nix::Error::EFAULT) => {
                    done += PAGE_SIZE as usize;
                    unread += PAGE_SIZE;
                }
                Ok(count) => done += count,
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(unread)
    }

    fn failure(&self, error: &io::Error) -> Error {
        let pid = self.pid;
        if error.kind() == io::ErrorKind::PermissionDenied {
            let message = match table::<Status>(self.directory.join("status")) {
                Ok(Status { tracerpid: tracer @ 1.., .. }) => {
                    format!("process {pid} is being traced by process {tracer}; detach that first")
                }
                _ => format!(
                    "no permission to attach to process {pid}. Run as root or with \
                     CAP_SYS_PTRACE; its own user may attach only where \
                     kernel.yama.ptrace_scope is 0. Or read a core of it."
                ),
            };
            return Error::new(ErrorKind::Permission, message);
        }
        let is_gone = error.raw_os_error() == Some(nix::Error::ESRCH as i32);
        let message = match error.kind() {
            io::ErrorKind::NotFound => format!("there is no process {pid}; check the id"),
            io::ErrorKind::OutOfMemory => format!(
                "there is too little free memory to copy process {pid}; take a core of it with \
                 `gcore {pid}`, and read that"
            ),
            _ if is_gone => format!("process {pid} has ended, or is a kernel thread"),
            _ => format!("cannot read process {pid}: {error}"),
        };
        Error::new(ErrorKind::Process, message)
    }
}

impl Buffer {
    /// With room for the region to grow. Pages that are never written cost nothing.
    fn for_region(region: &Region) -> io::Result<Self> {
        let size = (region.range.end - region.range.start) as usize;
        let bytes = MmapOptions::new().len(size + size / 4).no_reserve_swap().map_anon()?;
        if region.held_bytes() < size as u64 / 2 {
            // Huge pages would fill in what lies between scattered ones. Not every kernel has them.
            let _ = bytes.advise(Advice::NoHugePage);
        }
        Ok(Self { start: region.range.start, bytes })
    }

    fn holds(&self, range: &Range<u64>) -> bool {
        self.start == range.start && range.end - range.start <= self.bytes.len() as u64
    }

    /// The parts that the region's pages in use go into, each with its address in the process.
    fn pieces(&mut self, region: &Region) -> Vec<(u64, &mut [u8])> {
        let (mut rest, mut position) = (&mut self.bytes[..], self.start);
        let mut pieces = Vec::new();
        for range in &region.in_use {
            let from_start = &mut rest[(range.start - position) as usize..];
            let (part, after) = from_start.split_at_mut((range.end - range.start) as usize);
            pieces.extend((range.start..).step_by(PIECE_SIZE).zip(part.chunks_mut(PIECE_SIZE)));
            (rest, position) = (after, range.end);
        }
        pieces
    }
}

/// Fails unless so much more memory can be taken.
pub(super) fn ensure_room(bytes: u64) -> Result<(), Error> {
    match room::available_bytes().filter(|&available| available < bytes) {
        Some(available) => {
            let (needed, available) = (bytes >> 20, available >> 20);
            let message = format!(
                "there is too little free memory for a census of this process: it needs {needed} MiB \
                 more, and {available} MiB is left. Take a core with `gcore`, and read that elsewhere."
            );
            Err(Error::new(ErrorKind::Process, message))
        }
        None => Ok(()),
    }
}

/// One of the kernel's tables. The parser takes only UTF-8, which a name in it need not be.
fn table<T: FromRead>(path: impl AsRef<Path>) -> io::Result<T> {
    T::from_read(String::from_utf8_lossy(&std::fs::read(path)?).as_bytes())
        .map_err(io::Error::other)
}
