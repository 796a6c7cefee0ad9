//! What is on the heap of a process, read from a core file or from the process itself.
//!
//! A [`CensusTaker`] reads the process's memory, lists the chunks that its allocators have handed
//! out, gives them types by following pointers from the program's variables, and adds them up in a
//! [`Census`].

#[allow(missing_docs, reason = "only the command uses it")]
pub mod advice;
mod census;
mod debug_info;
mod error;
mod gap;
mod graph;
mod memory;
mod schema;
mod typing;
mod variables;
mod walk;

pub use census::{
    Baseline, Census, CensusTaker, Change, ChunkPlace, Common, CommonType, ContextCensus,
    CopyCount, Duplicates, Gathering, Growth, HeapTotals, HolderCensus, HolderDuplicates, Inferred,
    LeakGroup, Leaks, MemberCensus, PathStep, Pinned, Place, ProcessCensus, ProcessTotals, Region,
    Resident, ResidentKind, ResidentPart, RootPath, SharedMemory, Source, TypeCensus, TypeDetail,
    TypeGrowth, TypeShare, UntypedChunks, UntypedGrowth, ValueCount, Why,
};
pub use error::{Error, ErrorKind};
pub use gap::Gap;
pub use schema::Hints;
pub use typing::{Evidence, HintOutcome, Trial};
