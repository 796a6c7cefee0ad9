//! A place in the source.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// Where a type is declared. Two are equal if their files and lines are, wherever they were built.
#[derive(Clone, Eq)]
pub struct Origin {
    file: String,
    line: Option<u32>,
    directory: Option<Arc<str>>,
}

impl Origin {
    /// A place in a source file.
    pub fn new(file: impl Into<String>, line: Option<u32>) -> Self {
        Self { file: file.into(), line, directory: None }
    }

    /// Sets the line.
    pub fn at_line(mut self, line: Option<u32>) -> Self {
        self.line = line;
        self
    }

    /// Sets the directory that the file is relative to.
    pub fn in_directory(mut self, directory: impl Into<Arc<str>>) -> Self {
        self.directory = Some(directory.into());
        self
    }

    /// The directory that the compiler ran in, if the [file](Self::file) is relative to that.
    pub fn directory(&self) -> Option<&str> {
        self.directory.as_deref()
    }

    /// The file with its directory. Under recursive make, the file alone does not say where it is.
    pub fn path(&self) -> String {
        match self.directory() {
            Some(directory) => format!("{}/{}", directory.trim_end_matches('/'), self.file),
            None => self.file.clone(),
        }
    }

    /// The path, as the compiler saw it.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// Whether it is under `uapi/`, where Linux keeps the layouts that user space relies on.
    pub fn is_uapi(&self) -> bool {
        self.file.starts_with("uapi/") || self.file.contains("/uapi/")
    }

    /// The line, counted from 1.
    pub fn line(&self) -> Option<u32> {
        self.line
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(formatter, "{}:{line}", self.file),
            None => formatter.write_str(&self.file),
        }
    }
}

impl PartialEq for Origin {
    fn eq(&self, other: &Self) -> bool {
        (&self.file, self.line) == (&other.file, other.line)
    }
}

impl Hash for Origin {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.file, self.line).hash(state);
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Origin")
            .field("file", &self.file)
            .field("line", &self.line)
            .finish()
    }
}
