//! Something to read types from.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::catalog::Catalog;
use crate::error::{Error, ErrorKind, Remedy};
use crate::object::{self, Bytes};

/// A file, bytes in memory, or what a `Compiler` has built.
///
/// ```
/// use slabfit_binary::{ErrorKind, Input, Reader};
///
/// let input = Input::bytes("upload", b"hello".to_vec());
/// assert_eq!(Reader::new().read_all_in(&input).unwrap_err().kind(), ErrorKind::Unsupported);
/// ```
pub struct Input {
    /// Names the input in messages, and is where the search for its companions starts.
    pub path: PathBuf,
    content: Option<Bytes>,
    /// How it came to be.
    pub origin: Origin,
    /// About how it was built.
    pub warnings: Vec<String>,
}

/// How an input came to be.
pub enum Origin {
    /// The user named it.
    Given,
    /// It was compiled from a C or C++ source.
    Compiled(Compiled),
    /// Cargo built it.
    Cargo {
        /// The binaries that the build made.
        files: Vec<PathBuf>,
        /// The crates whose types are listed, or `None` for all.
        crates: Option<Vec<String>>,
    },
}

/// What is known of an object that was compiled for the occasion.
pub struct Compiled {
    /// As the user named it.
    source: String,
    /// The major version of the PostgreSQL headers that it includes.
    pub postgres_version: Option<u32>,
    /// Whether those are of a build with assertions.
    pub has_assertions: bool,
    /// The source file that was compiled only for the sake of a header that it includes.
    includer: Option<PathBuf>,
    /// Holds the object, and is deleted on drop.
    _folder: TempDir,
}

impl Input {
    /// A binary or a snapshot on disk.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), content: None, origin: Origin::Given, warnings: Vec::new() }
    }

    /// The content of a binary or a snapshot. Messages call it `name`, and separate debug files are
    /// looked for as if that were its path.
    pub fn bytes(
        name: impl Into<PathBuf>,
        content: impl AsRef<[u8]> + Send + Sync + 'static,
    ) -> Self {
        Self { content: Some(Bytes::owning(content)), ..Self::file(name) }
    }

    /// As [`bytes`](Self::bytes), for all that a pipe or another stream holds, up to 4 GiB.
    pub fn stream(name: impl Into<PathBuf>, stream: impl Read) -> Result<Self, Error> {
        let input = Self::file(name);
        let content = Bytes::from_stream(stream).map_err(|error| Error::io(&input.path, &error))?;
        Ok(Self { content: Some(content), ..input })
    }

    /// The content, and the path that it is from.
    pub fn open(&self) -> Result<(PathBuf, Bytes), Error> {
        if let Some(content) = &self.content {
            return Ok((self.path.clone(), content.clone()));
        }
        let path = object::file_in_bundle(&self.path)?;
        let bytes = Bytes::open(&path).map_err(|error| Error::io(&path, &error))?;
        Ok((path, bytes))
    }

    /// An object that was compiled from `source` into `folder`.
    pub fn object(path: &Path, folder: TempDir, source: &str) -> Self {
        let compiled = Compiled {
            source: source.to_owned(),
            postgres_version: None,
            has_assertions: false,
            includer: None,
            _folder: folder,
        };
        Self { origin: Origin::Compiled(compiled), ..Self::file(path) }
    }

    /// The binaries of a Cargo project.
    pub fn cargo(label: &Path, files: Vec<PathBuf>, crates: Option<Vec<String>>) -> Self {
        Self { origin: Origin::Cargo { files, crates }, ..Self::file(label) }
    }

    /// Leaves the types that `includer` declares out of what is read from a compiled object.
    pub fn hiding(mut self, includer: &Path) -> Self {
        if let Origin::Compiled(compiled) = &mut self.origin {
            compiled.includer = Some(includer.to_owned());
        }
        self
    }

    pub(crate) fn listed_crates(&self) -> Option<&[String]> {
        match &self.origin {
            Origin::Cargo { crates, .. } => crates.as_deref(),
            _ => None,
        }
    }

    /// The file, opened, if the input is an ordinary one on disk.
    pub(crate) fn regular_file(&self) -> Option<File> {
        (self.content.is_none() && self.path.is_file()).then(|| File::open(&self.path).ok())?
    }
}

impl Compiled {
    /// Puts the result of reading the object in terms of its source.
    pub(crate) fn complete(&self, read: Result<Catalog, Error>) -> Result<Catalog, Error> {
        let source = &self.source;
        let mut catalog = read.map_err(|error| match error.kind() {
            ErrorKind::NoDebugInfo => Error::new(
                ErrorKind::NoDebugInfo,
                format!("{source} compiles, but defines no types. If they depend on a macro, "),
            )
            .advising(Remedy::DefineMacro),
            _ => error.within(format_args!("cannot read what {source} compiles to")),
        })?;
        if let Some(includer) = &self.includer {
            catalog.drop_types_of(includer);
        }
        catalog.postgres_version = self.postgres_version.or(catalog.postgres_version);
        catalog.has_assertions |= self.has_assertions;
        Ok(catalog)
    }
}
