//! Picks types by the source file that declares them.

use std::path::{Component, Path, PathBuf};

use globset::{Glob, GlobSet};
use slabfit_layout::Origin;
use slabfit_layout::diff::Declaration;

use crate::catalog::Catalog;
use crate::error::{Error, ErrorKind};

/// Globs that a type's source file must match, and globs that it must not.
///
/// A glob matches a file, or a folder with all that is in it, and its `*` also matches `/`. It may
/// start at any folder of the path, unless it starts with `/` or `./`. The folders above the
/// current one are left out of that, so where a project is checked out makes no difference.
///
/// ```
/// use slabfit_binary::PathFilter;
/// use slabfit_layout::Origin;
///
/// let filter = PathFilter::new(&["fs/xfs"], &["*_trace.h"])?;
/// assert!(filter.accepts(Some(&Origin::new("/usr/src/linux/fs/xfs/xfs_inode.h", None))));
/// assert!(!filter.accepts(Some(&Origin::new("fs/xfs/xfs_trace.h", None))));
/// # Ok::<(), slabfit_binary::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct PathFilter {
    include: Vec<PathGlob>,
    exclude: Vec<PathGlob>,
    here: PathBuf,
}

#[derive(Clone, Debug)]
struct PathGlob {
    text: String,
    start: Start,
    compiled: GlobSet,
}

/// Which form of a path a glob is tried on.
#[derive(Clone, Copy, Debug)]
enum Start {
    /// All of it, for a glob that starts with `/` or `*/`.
    Root,
    /// What follows the current folder, or else the folder of the build.
    Here,
    /// What follows the current folder, or else all of it.
    Anywhere,
}

impl PathFilter {
    /// With nothing to `include`, every file is included. It is an error if a glob is malformed.
    pub fn new(include: &[impl AsRef<str>], exclude: &[impl AsRef<str>]) -> Result<Self, Error> {
        let here = std::env::current_dir().unwrap_or_default();
        let glob = |text: &str| PathGlob::new(text, &here);
        Ok(Self {
            include: include.iter().map(|it| glob(it.as_ref())).collect::<Result<_, _>>()?,
            exclude: exclude.iter().map(|it| glob(it.as_ref())).collect::<Result<_, _>>()?,
            here,
        })
    }

    /// Whether it has no globs, and so accepts everything.
    pub fn is_empty(&self) -> bool {
        self.include.is_empty() && self.exclude.is_empty()
    }

    /// Whether a type from `origin` passes. One with no origin matches no glob.
    pub fn accepts(&self, origin: Option<&Origin>) -> bool {
        let matches = |glob: &PathGlob| origin.is_some_and(|it| glob.matches(it, &self.here));
        (self.include.is_empty() || self.include.iter().any(matches))
            && !self.exclude.iter().any(matches)
    }

    /// Checks that each glob to include matches a type in one of the catalogs, so that a misspelt
    /// folder cannot leave its types out unnoticed. So must each glob to exclude, if most types
    /// have no file, as in Rust and BTF.
    pub fn ensure_used(&self, catalogs: &[&Catalog]) -> Result<(), Error> {
        if self.is_empty() {
            return Ok(());
        }
        let origins = || {
            catalogs.iter().flat_map(|catalog| {
                let records = catalog.definitions().iter().filter_map(|it| it.record().origin());
                let declarations = catalog.declarations().unwrap_or_default();
                records.chain(declarations.iter().filter_map(Declaration::origin))
            })
        };
        let is_unused = |glob: &&PathGlob| !origins().any(|it| glob.matches(it, &self.here));
        let definitions = || catalogs.iter().flat_map(|catalog| catalog.definitions());
        let without_file = definitions().filter(|it| it.record().origin().is_none()).count();
        let lacks_files = 2 * without_file > definitions().count();
        let mut globs = self.include.iter().chain(self.exclude.iter().filter(|_| lacks_files));
        let Some(PathGlob { text, .. }) = globs.find(is_unused) else { return Ok(()) };
        let hint = match origins().next().filter(|_| !lacks_files) {
            Some(origin) => format!("the input's paths look like {}", origin.path()),
            None => "the input gives no source files for its types; pick them by name".to_owned(),
        };
        let message = format!("no type is declared in a file that matches `{text}`; {hint}");
        Err(Error::new(ErrorKind::UnknownType, message))
    }
}

impl PathGlob {
    fn new(text: &str, here: &Path) -> Result<Self, Error> {
        let trimmed = text.trim_end_matches('/');
        let (start, glob) = match trimmed.strip_prefix("./") {
            Some(rest) => (Start::Here, rest.to_owned()),
            None if trimmed == "." => (Start::Here, "[!/]*".to_owned()),
            None if Path::new(trimmed).starts_with("..") => {
                let here = globset::escape(&here.to_string_lossy());
                (Start::Root, normalised(&Path::new(&here).join(trimmed)).display().to_string())
            }
            None if text.trim_start_matches('*').starts_with('/') => {
                (Start::Root, trimmed.to_owned())
            }
            None => (Start::Anywhere, format!("**/{trimmed}")),
        };
        let compiled = Glob::new(&glob).and_then(|itself| {
            GlobSet::builder().add(itself).add(Glob::new(&format!("{glob}/**"))?).build()
        });
        let compiled = compiled.map_err(|error| {
            Error::new(ErrorKind::Unsupported, format!("`{text}` is not a glob: {}", error.kind()))
        })?;
        Ok(Self { text: text.to_owned(), start, compiled })
    }

    fn matches(&self, origin: &Origin, here: &Path) -> bool {
        let whole = origin.path().replace('\\', "/");
        let whole = Path::new(&whole);
        let below_here = whole.strip_prefix(here).ok();
        let relative = whole.is_relative().then_some(whole);
        match self.start {
            Start::Root => self.compiled.is_match(here.join(whole)),
            Start::Here => {
                self.compiled.is_match(below_here.or(relative).unwrap_or(Path::new(origin.file())))
            }
            Start::Anywhere => self.compiled.is_match(below_here.unwrap_or(whole)),
        }
    }
}

/// Without `.` and `..`. It does not look at the disk, so the file need not exist.
pub fn normalised(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if result.file_name().is_some() => drop(result.pop()),
            other => result.push(other),
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_start_where_their_form_says() {
        let origin = Origin::new("rel.h", None).in_directory("/home/test/pg/src/utils");
        let matches = |glob, here| {
            let here = Path::new(here);
            PathGlob::new(glob, here).unwrap().matches(&origin, here)
        };
        for glob in ["src", "src/", "utils/*.h", "*.h", "./src/*", "*/pg/*", "/home", "rel.h", "."]
        {
            assert!(matches(glob, "/home/test/pg"), "{glob}");
        }
        for glob in ["test", "tils", "./utils", "/src", "*.c"] {
            assert!(!matches(glob, "/home/test/pg"), "{glob}");
        }
        assert!(matches("src/utils", "/elsewhere"));
        assert!(matches("../src", "/home/test/pg/build"));
        assert!(PathGlob::new("a[", Path::new("/")).is_err());
    }
}
