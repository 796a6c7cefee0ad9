//! What can go wrong, in words that name the cause and the remedy.

use std::fmt::Display;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// Why an input could not be read, or a type not found in it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    /// Advice in the message that a program may want to word for itself, and where it stands.
    remedy: Option<(Remedy, Range<usize>)>,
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
    /// A program that was needed, such as a compiler or `psql`, is missing or has failed.
    Tool,
    /// The file holds no memory-context dump.
    NoDump,
    /// No memory context has this name.
    UnknownContext,
    /// A type has no member of this name.
    UnknownMember,
}

/// Advice to change a setting, which each program offers to its users in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Remedy {
    /// "use fewer threads"
    FewerThreads,
    /// "add its directory to the debug directories"
    DebugDirectory,
    /// "It may need flags such as -I, -D and -include"
    CompilerFlags,
    /// "define it in the compiler's flags"
    DefineMacro,
    /// "name its pg_config in the settings"
    NamePgConfig,
    /// "choose another installation by its pg_config"
    OtherInstallation,
    /// "give its path"
    NamePsql,
    /// "a server is read over a connection"
    Connect,
}

impl Remedy {
    fn words(self) -> &'static str {
        match self {
            Self::FewerThreads => "use fewer threads",
            Self::DebugDirectory => "add its directory to the debug directories",
            Self::CompilerFlags => "It may need flags such as -I, -D and -include",
            Self::DefineMacro => "define it in the compiler's flags",
            Self::NamePgConfig => "name its pg_config in the settings",
            Self::OtherInstallation => "choose another installation by its pg_config",
            Self::NamePsql => "give its path",
            Self::Connect => "a server is read over a connection",
        }
    }
}

impl Error {
    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts the message's [`Remedy`], if it has one, in the caller's words: a command names its
    /// flags. Where `wording` gives `None`, the library's words stay.
    pub fn reworded(mut self, wording: impl Fn(Remedy) -> Option<&'static str>) -> Self {
        if let Some((remedy, range)) = &mut self.remedy
            && let Some(words) = wording(*remedy)
        {
            self.message.replace_range(range.clone(), words);
            range.end = range.start + words.len();
        }
        self
    }

    /// Whether there is debug info, but a file that it is kept in was not found.
    pub fn is_of_companion(&self) -> bool {
        matches!(self.remedy, Some((Remedy::DebugDirectory, _)))
    }

    /// An error with this message.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), remedy: None }
    }

    /// Continues the message with a remedy.
    pub fn advising(mut self, remedy: Remedy) -> Self {
        let start = self.message.len();
        self.message.push_str(remedy.words());
        self.remedy = Some((remedy, start..self.message.len()));
        self
    }

    /// Continues the message.
    pub fn followed_by(mut self, text: impl Display) -> Self {
        self.message.push_str(&text.to_string());
        self
    }

    /// Starts the message with where the failure happened.
    pub fn within(mut self, place: impl Display) -> Self {
        let prefix = format!("{place}: ");
        self.message.insert_str(0, &prefix);
        if let Some((_, range)) = &mut self.remedy {
            *range = range.start + prefix.len()..range.end + prefix.len();
        }
        self
    }

    /// A program that was needed is missing or has failed.
    pub fn tool(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Tool, message)
    }

    /// A file cannot be read.
    pub fn io(path: &Path, error: &io::Error) -> Self {
        let cause = match error.kind() {
            io::ErrorKind::NotFound => "there is no such file; check the path".to_owned(),
            _ => error.to_string(),
        };
        Self::new(ErrorKind::Io, format!("cannot read {}: {cause}", path.display()))
    }

    /// `what` continues a sentence that starts with the file's name.
    pub fn unsupported(file: impl Display, what: impl Display) -> Self {
        Self::new(ErrorKind::Unsupported, format!("{file} {what}"))
    }

    /// A file does not hold what its format says.
    pub fn damaged(file: impl Display, cause: impl Display) -> Self {
        let message = format!("{file} is truncated or damaged ({cause}); build or copy it again");
        Self::new(ErrorKind::Damaged, message)
    }

    /// A mapped file changed while it was read.
    pub fn changed(file: impl Display) -> Self {
        let message = format!(
            "{file} was truncated or changed while it was read; try again once nothing is writing to it"
        );
        Self::new(ErrorKind::Damaged, message)
    }

    /// `tried` has each place that was searched, and why the file there was no use.
    pub(crate) fn missing_companion(
        file: impl Display,
        companion: impl Display,
        tried: &[(PathBuf, String)],
    ) -> Self {
        let message = format!(
            "{file} keeps debug info in {companion}, which was not found. Put it back, or "
        );
        Self::new(ErrorKind::NoDebugInfo, message)
            .advising(Remedy::DebugDirectory)
            .followed_by(format_args!(". Looked for:{}", places(tried)))
    }

    pub(crate) fn no_debug_info(file: impl Display, tried: &[(PathBuf, String)]) -> Self {
        let remedy = "Compile it with -g, or install its debug package (-dbgsym, -dbg or -debuginfo). For \
             PostgreSQL, read the installed headers instead, as in pg:utils/rel.h.";
        Self::lacking_types(file, remedy, tried)
    }

    pub(crate) fn no_rust_debug_info(file: impl Display, tried: &[(PathBuf, String)]) -> Self {
        let remedy = "Set debug = true and strip = false under [profile.release] in Cargo.toml, or for one \
             build set CARGO_PROFILE_RELEASE_DEBUG=true; likewise for another profile. Or name the Cargo \
             project's folder instead, and it is built with debug info.";
        Self::lacking_types(file, remedy, tried)
    }

    fn lacking_types(file: impl Display, remedy: &str, tried: &[(PathBuf, String)]) -> Self {
        let mut message = format!("{file} has no debug info about types. {remedy}");
        if !tried.is_empty() {
            message += &format!(" Looked for a separate debug file at:{}", places(tried));
        }
        Self::new(ErrorKind::NoDebugInfo, message)
    }
}

fn places(tried: &[(PathBuf, String)]) -> String {
    tried.iter().map(|(path, outcome)| format!("\n  {}: {outcome}", path.display())).collect()
}
