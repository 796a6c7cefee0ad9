//! What can go wrong, in words that name the cause and the remedy.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

/// Why an input could not be read, or a type not found in it.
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
    /// The file could not be opened or read.
    Io,
    /// The file is of a kind that holds no types, or of one that is not supported.
    Unsupported,
    /// The binary has no debug info, or its separate debug file is missing or does not match.
    NoDebugInfo,
    /// The file is truncated or damaged.
    Damaged,
    /// No struct, class, union or Rust enum is defined with this name.
    UnknownType,
    /// A short name fits several qualified ones.
    AmbiguousType,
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
        let cause = match error.kind() {
            io::ErrorKind::NotFound => "there is no such file; check the path".to_owned(),
            _ => error.to_string(),
        };
        Self::new(ErrorKind::Io, format!("cannot read {}: {cause}", path.display()))
    }

    pub(crate) fn unsupported(file: impl Display, what: impl Display) -> Self {
        Self::new(ErrorKind::Unsupported, format!("{file} {what}"))
    }

    pub(crate) fn damaged(file: impl Display, cause: impl Display) -> Self {
        let message = format!("{file} is truncated or damaged ({cause}); build or copy it again");
        Self::new(ErrorKind::Damaged, message)
    }

    /// `tried` has each place that was searched, and why the file there was no use.
    pub(crate) fn missing_companion(
        file: impl Display,
        companion: impl Display,
        tried: &[(PathBuf, String)],
    ) -> Self {
        let message = format!(
            "{file} keeps debug info in {companion}, which was not found. Put it back, or name its \
             directory with --debug-dir. Looked for:{}",
            places(tried)
        );
        Self::new(ErrorKind::NoDebugInfo, message)
    }

    pub(crate) fn no_debug_info(file: impl Display, tried: &[(PathBuf, String)]) -> Self {
        let mut message = format!(
            "{file} has no debug info about types. Compile it with -g, or install its debug \
             package (-dbgsym, -dbg or -debuginfo). For PostgreSQL, read the installed headers \
             instead, as in pg:utils/rel.h."
        );
        if !tried.is_empty() {
            message += &format!(" Looked for a separate debug file at:{}", places(tried));
        }
        Self::new(ErrorKind::NoDebugInfo, message)
    }
}

fn places(tried: &[(PathBuf, String)]) -> String {
    tried.iter().map(|(path, outcome)| format!("\n  {}: {outcome}", path.display())).collect()
}
