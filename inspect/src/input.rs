//! Something to read types from.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::catalog::Catalog;
use crate::container::{self, Bytes};
use crate::error::{Error, ErrorKind, Remedy};

/// A file, bytes in memory, or what [`source::Compiler`](crate::source::Compiler) has built.
///
/// ```
/// use slabfit_inspect::{ErrorKind, Input, Reader};
///
/// let input = Input::bytes("upload", b"hello".to_vec());
/// assert_eq!(Reader::new().read_all_in(&input).unwrap_err().kind(), ErrorKind::Unsupported);
/// ```
pub struct Input {
    /// Names the input in messages, and is where the search for its companions starts.
    path: PathBuf,
    content: Option<Bytes>,
    pub(crate) compiled: Option<Compiled>,
}

/// What is known of an object that was compiled for the occasion.
pub(crate) struct Compiled {
    /// As the user named it.
    source: String,
    pub(crate) postgres_version: Option<u32>,
    pub(crate) warnings: Vec<String>,
    /// Holds the object, and is deleted on drop.
    _folder: TempDir,
}

impl Input {
    /// A binary or a snapshot on disk.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), content: None, compiled: None }
    }

    /// The content of a binary or a snapshot. Messages call it `name`, and separate debug files are
    /// looked for as if that were its path.
    pub fn bytes(
        name: impl Into<PathBuf>,
        content: impl AsRef<[u8]> + Send + Sync + 'static,
    ) -> Self {
        Self { content: Some(Bytes::owning(content)), ..Self::file(name) }
    }

    /// The content, and the path that it is from.
    pub(crate) fn open(&self) -> Result<(PathBuf, Bytes), Error> {
        if let Some(content) = &self.content {
            return Ok((self.path.clone(), content.clone()));
        }
        let path = container::file_in_bundle(&self.path)?;
        let bytes = Bytes::open(&path).map_err(|error| Error::io(&path, &error))?;
        Ok((path, bytes))
    }

    pub(crate) fn object(path: &Path, folder: TempDir, source: &str) -> Self {
        let compiled = Compiled {
            source: source.to_owned(),
            postgres_version: None,
            warnings: Vec::new(),
            _folder: folder,
        };
        Self { compiled: Some(compiled), ..Self::file(path) }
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
        catalog.postgres_version = self.postgres_version.or(catalog.postgres_version);
        catalog.warnings.extend_from_slice(&self.warnings);
        Ok(catalog)
    }
}
