//! The moments at which a program that handles signals must know what the library is doing. A
//! library must not take signals over unasked, so nothing happens here before [`install`].

use std::any::Any;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tempfile::TempDir;

use crate::error::{Error, ErrorKind};

/// What the host program does at each of those moments.
pub trait Hooks: Sync {
    /// Is told that `path` is mapped at `content`, which faults if the file is truncated.
    fn file_mapped(&self, content: &[u8], path: &Path);

    /// Calls `create`, which gives the path that an interrupt must not leave behind.
    fn create_temporary(&self, create: &mut dyn FnMut() -> Option<PathBuf>);

    /// Is told that another process waits for this one until the result is dropped.
    fn pause_another_process(&self) -> Box<dyn Any>;
}

static HOOKS: OnceLock<&'static dyn Hooks> = OnceLock::new();

/// Sets the hooks for the rest of the process. Only the first call counts.
pub fn install(hooks: &'static dyn Hooks) {
    HOOKS.get_or_init(|| hooks);
}

/// Creates a file or folder that an interrupt must not leave behind.
pub fn temporary<T: AsRef<Path>>(mut create: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let mut created = None;
    if let Some(hooks) = HOOKS.get() {
        hooks.create_temporary(&mut || {
            Some(created.insert(create()).as_ref().ok()?.as_ref().to_owned())
        });
    }
    created.unwrap_or_else(create)
}

/// A folder that is removed on drop, and on an interrupt.
pub fn temporary_folder() -> Result<TempDir, Error> {
    temporary(tempfile::tempdir).map_err(|error| {
        let message = format!("cannot make a temporary directory; check $TMPDIR: {error}");
        Error::new(ErrorKind::Io, message)
    })
}

/// Runs `work`, which stops another process and lets it go again.
pub fn pausing<T>(work: impl FnOnce() -> T) -> T {
    let _guard = HOOKS.get().map(|hooks| hooks.pause_another_process());
    work()
}

pub(crate) fn note_mapping(content: &[u8], path: &Path) {
    if let Some(hooks) = HOOKS.get() {
        hooks.file_mapped(content, path);
    }
}
