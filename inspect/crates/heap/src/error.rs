//! Why a heap could not be read at all. What could be read only in part is a [`Gap`](super::Gap).

use std::fmt::Display;
use std::io;
use std::path::Path;

/// Why a census could not be taken, in words that name the cause and the remedy.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The kind of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be opened or read.
    Io,
    /// The file is no core, or the core or the process is of a kind that is not supported.
    Unsupported,
    /// The core is truncated or damaged.
    Damaged,
    /// The program's executable is missing, or is from another build.
    WrongBinary,
    /// The process does not exist, or could not be stopped and copied.
    Process,
    /// The system does not allow attaching to the process.
    Permission,
    /// A hints file is malformed, or names what the program does not have.
    Hints,
    /// No type or context has the name that was asked for.
    UnknownName,
    /// A saved census is malformed, or cannot be compared with this one.
    Baseline,
}

impl Error {
    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn io(path: &Path, error: &io::Error) -> Self {
        Self::new(ErrorKind::Io, slabfit_binary::Error::io(path, error).to_string())
    }

    pub(crate) fn unsupported(subject: impl Display, what: impl Display) -> Self {
        Self::new(ErrorKind::Unsupported, format!("{subject} {what}"))
    }

    pub(crate) fn damaged(core: impl Display, cause: impl Display) -> Self {
        let message = format!(
            "{core} is truncated or damaged ({cause}); take it again, with enough disk space and \
             no limit on a core's size"
        );
        Self::new(ErrorKind::Damaged, message)
    }
}
