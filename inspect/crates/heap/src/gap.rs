//! The reasons why a census is incomplete.

use std::fmt;
use std::path::PathBuf;

/// Something that a census could not see, so that its figures may be wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gap {
    /// The core file ends before the memory that it announces.
    #[non_exhaustive]
    TruncatedCore {
        /// How much is missing.
        missing_bytes: u64,
    },
    /// Part of the process's private memory could not be copied.
    #[non_exhaustive]
    UnreadableMemory {
        /// How much.
        bytes: u64,
    },
    /// The core has zeros in place of a thread's stack.
    BlankStack,
    /// The executable is missing, so the chunks have no types.
    #[non_exhaustive]
    MissingProgram {
        /// Where the process found it.
        path: PathBuf,
    },
    /// A library is missing, or is from another build than the one that the process loaded.
    #[non_exhaustive]
    MissingLibrary {
        /// Where the process found it.
        path: PathBuf,
    },
    /// The program uses an allocator whose chunks cannot be listed.
    #[non_exhaustive]
    ForeignAllocator {
        /// Such as `Go's heap`.
        name: String,
    },
    /// The program uses a known allocator, but its records are not as any known version has them.
    #[non_exhaustive]
    UnknownVersion {
        /// Such as `jemalloc`.
        name: String,
    },
    /// The program's own allocator is not laid out as expected, so its blocks count as malloc's.
    #[non_exhaustive]
    UnknownLayout {
        /// Such as `pg20`.
        allocator: String,
        /// Such as "its debug info has no `AllocBlockData.aset`".
        cause: String,
    },
    /// The executable has no debug info, so only what its libraries point to has a type.
    #[non_exhaustive]
    NoDebugInfo {
        /// The executable.
        path: PathBuf,
    },
    /// A file's debug info, or a part of it that is kept in another file, could not be loaded.
    #[non_exhaustive]
    UnreadableDebugInfo {
        /// Which file, why, and the remedy.
        cause: String,
    },
    /// A thread's stack was not unwound to its end.
    #[non_exhaustive]
    DeepStack {
        /// How many of its innermost frames were read.
        frames: u64,
    },
    /// Part of a file's debug info is damaged.
    #[non_exhaustive]
    PartialDebugInfo {
        /// The executable or the library.
        path: PathBuf,
    },
    /// Stale pointers are so tangled that some types may rest on them.
    UnsettledTypes,
    /// No allocator was recognised.
    NoAllocator,
    /// An allocator's records contradict each other, or lead to memory that is not there.
    #[non_exhaustive]
    Inconsistent {
        /// Such as `glibc` or `pg18`.
        allocator: String,
        /// What was wrong, such as "a chunk's header is invalid".
        fault: &'static str,
        /// Where it was first seen.
        address: u64,
        /// How often it was seen.
        count: u64,
    },
    /// A running process's shared memory could not be searched for pointers.
    UnreadableSharedMemory,
    /// Nothing points to these chunks, but their allocator does not record which it has freed.
    #[non_exhaustive]
    MaybeFreed {
        /// How many they are.
        chunks: u64,
    },
    /// One of several processes could not be read, and the figures are those of the others.
    #[non_exhaustive]
    LeftOut {
        /// Which, and why.
        cause: String,
    },
    /// Some of several processes have this gap.
    #[non_exhaustive]
    InProcess {
        /// Each as a core's path, or as `process PID`.
        sources: Vec<String>,
        /// What could not be seen there.
        gap: Box<Gap>,
    },
}

impl Gap {
    /// Whether a pointer can have been missed, so that a reachable chunk could look lost.
    pub fn hides_pointers(&self) -> bool {
        matches!(
            self,
            Self::TruncatedCore { .. }
                | Self::UnreadableMemory { .. }
                | Self::BlankStack
                | Self::UnreadableSharedMemory
                | Self::Inconsistent { .. }
        )
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TruncatedCore { missing_bytes } => write!(
                formatter,
                "The core is truncated: {missing_bytes} bytes of memory are missing. Take it \
                 again, with enough disk space and no limit on a core's size."
            ),
            Self::UnreadableMemory { bytes } => {
                write!(formatter, "{bytes} bytes of the process's memory could not be read.")
            }
            Self::BlankStack => formatter.write_str(
                "The core has zeros in place of a thread's stack. gcore can do that from glibc 2.42 \
                 on, so use --pid, or a core that the kernel wrote.",
            ),
            Self::MissingProgram { path } => write!(
                formatter,
                "{} is missing, so its chunks have sizes but no types. Name a copy of that build \
                 with --binary, or the root that it is under with --sysroot.",
                path.display()
            ),
            Self::UnknownVersion { name } => write!(
                formatter,
                "The program uses {name} in a version or a build whose records cannot be read, or \
                 has not called it yet. Its chunks are left out."
            ),
            Self::UnknownLayout { allocator, cause } => write!(
                formatter,
                "The contexts of {allocator} cannot be read, because {cause}. Their blocks count \
                 as chunks of malloc."
            ),
            Self::UnreadableDebugInfo { cause } => write!(
                formatter,
                "Debug info could not be loaded, so what only it points to has no type: {cause}"
            ),
            Self::DeepStack { frames } => write!(
                formatter,
                "A thread's stack is more than {frames} frames deep, so what only its outer frames \
                 point to has no type."
            ),
            Self::MissingLibrary { path } => write!(
                formatter,
                "{} is missing or is from another build, so what only it points to has no type. \
                 Put that build back, or name a root that has it with --sysroot.",
                path.display()
            ),
            Self::ForeignAllocator { name } => write!(
                formatter,
                "The program uses {name}, whose chunks cannot be listed and are left out. Run it \
                 on glibc's malloc to see them."
            ),
            Self::NoDebugInfo { path } => write!(
                formatter,
                "{} has no debug info, so its chunks have sizes but no types. Build it with -g, or \
                 install its debug package (-dbgsym, -dbg or -debuginfo).",
                path.display()
            ),
            Self::PartialDebugInfo { path } => write!(
                formatter,
                "Part of the debug info of {} is damaged, so what only that part points to has no \
                 type. Build or copy it again.",
                path.display()
            ),
            Self::UnreadableSharedMemory => formatter.write_str(
                "The process's shared memory could not be read, perhaps because it has ended. Try \
                 again, or take a core.",
            ),
            Self::MaybeFreed { chunks } => write!(
                formatter,
                "Nothing points to {chunks} more chunks, but their Generation context does not \
                 record which it has freed, so they are left out."
            ),
            Self::LeftOut { cause } => write!(formatter, "A process is left out: {cause}."),
            Self::InProcess { sources, gap } => match sources.len() - 1 {
                0 => write!(formatter, "{}: {gap}", sources[0]),
                more => write!(formatter, "{} and {more} more: {gap}", sources[0]),
            },
            Self::UnsettledTypes => formatter.write_str(
                "So many pointers contradict each other that some types may rest on stale ones.",
            ),
            Self::NoAllocator => formatter.write_str(
                "No heap was found: the program has not called malloc, or has an \
                 allocator of its own, or its data was left out of the core.",
            ),
            Self::Inconsistent { allocator, fault, address, count } => {
                write!(formatter, "In the {allocator} heap, {fault} at {address:#x}")?;
                if *count > 1 {
                    write!(formatter, " ({count} times in all)")?;
                }
                formatter.write_str(
                    ". The heap is corrupt, partly missing, or was caught in the middle of a \
                     call; try again.",
                )
            }
        }
    }
}
