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
    /// A library is missing, or is from another build than the one that the process loaded.
    #[non_exhaustive]
    MissingLibrary {
        /// Where the process found it.
        path: PathBuf,
    },
    /// The program uses an allocator whose chunks cannot be listed.
    #[non_exhaustive]
    ForeignAllocator {
        /// Such as `jemalloc`.
        name: String,
    },
    /// The executable has no debug info, so only what its libraries point to has a type.
    #[non_exhaustive]
    NoDebugInfo {
        /// The executable.
        path: PathBuf,
    },
    /// Part of a file's debug info is damaged, or is kept in `.dwo` files.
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
            Self::MissingLibrary { path } => write!(
                formatter,
                "{} is missing or is from another build, so what only it points to has no type. \
                 Take the census where the process ran, or put that build back.",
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
                "Part of the debug info of {} is damaged or is split into .dwo files, so what \
                 only that part points to has no type. Build it without -gsplit-dwarf.",
                path.display()
            ),
            Self::UnsettledTypes => formatter.write_str(
                "So many pointers contradict each other that some types may rest on stale ones.",
            ),
            Self::NoAllocator => formatter.write_str(
                "No heap was found: the program has not called glibc's malloc, or has an \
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
