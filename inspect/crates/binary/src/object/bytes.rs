//! Shared, immutable bytes: part of a mapped file, or a buffer made from one.

use std::fs::File;
use std::io::{self, Read};
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use memmap2::Mmap;

/// A pipe is read into memory, so an endless one must be cut off.
const MAX_STREAM_SIZE: u64 = 4 << 30;
/// Below this, reading is quicker than mapping, and a build's thousands of `.dwo` files do not
/// use up the process's mappings.
const MIN_MAPPED_SIZE: u64 = 64 << 10;

#[derive(Clone)]
pub struct Bytes {
    store: Arc<Store>,
    range: Range<usize>,
}

enum Store {
    File(Mmap),
    Buffer(Box<dyn AsRef<[u8]> + Send + Sync>),
}

impl Bytes {
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::of_file(File::open(path)?, path)
    }

    /// `path` is for messages.
    pub(super) fn of_file(file: File, path: &Path) -> io::Result<Self> {
        let metadata = file.metadata()?;
        if metadata.is_file() && metadata.len() >= MIN_MAPPED_SIZE {
            // SAFETY: the mapping is only read. It would be unsound for another process to write
            // to the file meanwhile; linkers and package managers replace files instead, and every
            // access is bounds-checked against the length at this moment. If the file is cut all the
            // same, reading past its end raises SIGBUS, which `signals` can turn into a message.
            #[allow(unsafe_code)]
            let mapped = unsafe { Mmap::map(&file) };
            // Files in sysfs, among others, cannot be mapped.
            if let Ok(mapped) = mapped {
                crate::hooks::note_mapping(&mapped, path);
                return Ok(Self { range: 0..mapped.len(), store: Arc::new(Store::File(mapped)) });
            }
        }
        #[cfg(unix)]
        if std::os::unix::fs::FileTypeExt::is_char_device(&metadata.file_type()) {
            return Err(io::Error::other("it is a device; name a binary or a source file"));
        }
        Self::from_stream(file)
    }

    pub fn from_stream(stream: impl Read) -> io::Result<Self> {
        let mut buffer = Vec::new();
        if stream.take(MAX_STREAM_SIZE).read_to_end(&mut buffer)? as u64 == MAX_STREAM_SIZE {
            return Err(io::Error::other("a pipe may carry up to 4 GiB; save it to a file first"));
        }
        Ok(Self::owning(buffer))
    }

    pub fn owning(store: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self { range: 0..store.as_ref().len(), store: Arc::new(Store::Buffer(Box::new(store))) }
    }

    /// `None` if the part runs past the end.
    pub fn part(&self, offset: u64, size: u64) -> Option<Self> {
        let start = self.range.start.checked_add(offset.try_into().ok()?)?;
        let end = start.checked_add(size.try_into().ok()?)?;
        (end <= self.range.end).then(|| Self { range: start..end, ..self.clone() })
    }

    /// Takes the pages of a mapped file out of this process's memory, until they are read again.
    pub fn release(&self) {
        #[cfg(unix)]
        if let Store::File(mapping) = &*self.store {
            let (advice, range) = (memmap2::UncheckedAdvice::DontNeed, &self.range);
            // SAFETY: the mapping is of a file and is never written, so the pages come back the same.
            #[allow(unsafe_code)]
            let _ = unsafe { mapping.unchecked_advise_range(advice, range.start, range.len()) };
        }
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Self::owning([])
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &*self.store {
            Store::File(mapping) => &mapping[self.range.clone()],
            Store::Buffer(buffer) => &(**buffer).as_ref()[self.range.clone()],
        }
    }
}

/// The text before the first NUL, or all of it if there is none.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}
