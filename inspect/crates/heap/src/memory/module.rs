//! Finds the executable and the libraries of a process, and checks that they are the same builds.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use goblin::elf::ProgramHeader;
use goblin::elf::program_header::{PT_GNU_EH_FRAME, PT_TLS};

use super::elf::{Headers, hex_build_id, part_or_less};
use super::symbols::Symbols;
use super::{ADDRESS_LIMIT, Capture, FileMapping, PAGE_SIZE, Segment, core, word_in};
use crate::{Error, ErrorKind};
use slabfit_binary::object::{Bytes, debug_file};

/// The executable or a library.
pub(crate) struct Module {
    /// Where its file was found, or else where the process had it.
    pub(crate) path: PathBuf,
    /// Run-time minus link-time address, wrapping.
    pub(crate) bias: u64,
    pub(crate) range: Range<u64>,
    /// As the process had it.
    file_name: String,
    segments: Vec<ProgramHeader>,
    /// The link-time address of `.eh_frame_hdr`.
    unwind_table: Option<u64>,
    has_thread_locals: bool,
    file: Option<Bytes>,
    pub(super) debug_dirs: Vec<PathBuf>,
    /// Those in its own file, and whether that is stripped.
    symbols: OnceLock<(Symbols, bool)>,
    separate_symbols: OnceLock<Symbols>,
}

impl Module {
    /// The ELF file, if it is the build that the process loaded.
    pub(crate) fn file(&self) -> Option<&Bytes> {
        self.file.as_ref()
    }

    /// Such as `libc.so.6`.
    pub(crate) fn file_name(&self) -> &str {
        &self.file_name
    }

    /// In hexadecimal.
    pub(crate) fn build_id(&self) -> Option<String> {
        hex_build_id(self.file()?)
    }

    /// The run-time address of a function or a variable that its own file names.
    pub(crate) fn symbol(&self, name: &str) -> Option<u64> {
        Some(self.symbols().0.address_of(name)?.wrapping_add(self.bias))
    }

    /// The function or variable that covers a run-time address, and the offset into it.
    pub(crate) fn symbol_at(&self, address: u64) -> Option<(&str, u64)> {
        let address = address.wrapping_sub(self.bias);
        let (symbols, is_stripped) = self.symbols();
        let separate = || {
            let file = debug_file(&self.path, self.file.as_ref()?, &self.debug_dirs)?;
            Symbols::all(&file)
        };
        match symbols.covering(address) {
            None if *is_stripped => self
                .separate_symbols
                .get_or_init(|| separate().unwrap_or_default())
                .covering(address),
            found => found,
        }
    }

    /// The run-time address of `.eh_frame_hdr`.
    pub(crate) fn unwind_table(&self) -> Option<u64> {
        Some(self.unwind_table?.wrapping_add(self.bias))
    }

    pub(crate) fn has_thread_locals(&self) -> bool {
        self.has_thread_locals
    }

    /// Where its variables are at run time.
    pub(crate) fn data(&self) -> impl Iterator<Item = Range<u64>> {
        let writable = self.segments.iter().filter(|segment| segment.is_write());
        writable.map(|segment| {
            let start = segment.p_vaddr.wrapping_add(self.bias);
            start..start.saturating_add(segment.p_memsz)
        })
    }

    /// The bytes of its file that hold strings and other constants. Older linkers put code there too.
    pub(crate) fn read_only_data(&self) -> impl Iterator<Item = &[u8]> {
        let read_only = || self.segments.iter().filter(|segment| !segment.is_write());
        let is_apart = read_only().any(|segment| !segment.is_executable());
        let file = self.file.as_deref().unwrap_or_default();
        read_only()
            .filter(move |segment| !(is_apart && segment.is_executable()))
            .map(|segment| part_or_less(file, segment.p_offset, segment.p_filesz))
    }

    pub(super) fn constants(&self) -> impl Iterator<Item = Segment> {
        self.segments.iter().filter(|segment| !segment.is_write()).filter_map(|segment| {
            let bytes = self.file.as_ref()?.part(segment.p_offset, segment.p_filesz)?;
            Some(Segment::new(segment.p_vaddr.wrapping_add(self.bias), bytes))
        })
    }

    fn symbols(&self) -> &(Symbols, bool) {
        self.symbols.get_or_init(|| match self.file.as_ref().and_then(Symbols::all) {
            Some(all) => (all, false),
            None => (self.file.as_ref().and_then(Symbols::exported).unwrap_or_default(), true),
        })
    }

    fn new(name: &Path, start: u64, headers: &Headers, found: Option<Found>) -> Option<Self> {
        let bias = start.wrapping_sub(headers.first_page()?);
        let last = headers.loaded().last()?;
        let end = last.p_vaddr.checked_add(last.p_memsz)?.wrapping_add(bias);
        let (path, file) = match found {
            Some(found) => (found.path, Some(found.bytes)),
            None => (name.to_owned(), None),
        };
        let of_type =
            |wanted: u32| headers.segments.iter().find(|segment| segment.p_type == wanted);
        (start < end && end < ADDRESS_LIMIT).then(|| Self {
            path,
            bias,
            range: start..end,
            file_name: name.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            segments: headers.loaded().cloned().collect(),
            unwind_table: of_type(PT_GNU_EH_FRAME).map(|segment| segment.p_vaddr),
            has_thread_locals: of_type(PT_TLS).is_some_and(|segment| segment.p_memsz > 0),
            file,
            debug_dirs: Vec::new(),
            symbols: OnceLock::new(),
            separate_symbols: OnceLock::new(),
        })
    }
}

/// An ELF file on disk.
struct Found {
    path: PathBuf,
    bytes: Bytes,
}

impl Found {
    fn open(path: &Path) -> Option<Self> {
        // The name came from a core, and opening a pipe or a device could wait for ever.
        let bytes = path.is_file().then(|| Bytes::open(path))?.ok()?;
        Some(Self { path: path.to_owned(), bytes })
    }

    /// `first_page` is as the process had it. A core may leave it out, and then any ELF file will do.
    fn matches(&self, first_page: Option<&[u8]>) -> bool {
        let Some(ours) = Headers::parse(&self.bytes) else { return false };
        let Some(page) = first_page else { return true };
        let Some(theirs) = Headers::parse(page) else { return false };
        match theirs.build_id(page) {
            Some(id) => ours.build_id(&self.bytes) == Some(id),
            None => ours.file.e_entry == theirs.file.e_entry && ours.segments == theirs.segments,
        }
    }
}

/// From the auxiliary vector: pairs of a key and a value.
pub(super) fn entry_point(vector: &[u8]) -> Option<u64> {
    const AT_ENTRY: u64 = 9;
    word_in(vector.chunks_exact(16).find(|pair| word_in(pair, 0) == Some(AT_ENTRY))?, 8)
}

/// The executable first.
pub(super) fn find_all(capture: &Capture, binary: Option<&Path>) -> Result<Vec<Module>, Error> {
    let entry = capture.entry.unwrap_or(0);
    let files = &capture.files;
    let with_entry = files.iter().position(|file| file.range.contains(&entry));
    let first_mapping = with_entry.map(|mut index| {
        while index > 0 && files[index - 1].path == files[index].path {
            index -= 1;
        }
        &files[index]
    });
    let mut modules = vec![executable(capture, first_mapping, binary)?];
    let mut covered_to = 0;
    for mapping in files.iter().filter(|mapping| mapping.offset == 0) {
        let start = mapping.range.start;
        if start >= covered_to
            && !modules[0].range.contains(&start)
            && let Some(library) = library(capture, mapping)
        {
            covered_to = library.range.end;
            modules.push(library);
        }
    }
    Ok(modules)
}

fn executable(
    capture: &Capture,
    mapping: Option<&FileMapping>,
    binary: Option<&Path>,
) -> Result<Module, Error> {
    let label = &capture.label;
    let wrong = |message: String| Error::new(ErrorKind::WrongBinary, message);
    let name = mapping.map(|mapping| without_deleted_mark(&mapping.path));
    let candidates = match (binary, &name) {
        (Some(path), _) => {
            let bytes = Bytes::open(path).map_err(|error| Error::io(path, &error))?;
            vec![Found { path: path.to_owned(), bytes }]
        }
        (None, Some(name)) => {
            let own_link = capture.proc_directory.as_ref().map(|directory| directory.join("exe"));
            places(capture, name).chain(own_link).filter_map(|path| Found::open(&path)).collect()
        }
        (None, None) => {
            return Err(wrong(format!(
                "{label} does not name its program; name the build that ran"
            )));
        }
    };
    let program = name.as_deref().or(binary).unwrap_or(Path::new(""));
    let Some(tried) = candidates.first().map(|found| found.path.clone()) else {
        return Err(wrong(format!(
            "{label} ran {}, which is not there; name a copy of that build",
            program.display()
        )));
    };
    let load = |found: Found| {
        let headers = Headers::parse(&found.bytes)?;
        let bias = capture.entry?.wrapping_sub(headers.file.e_entry);
        let start = headers.first_page()?.wrapping_add(bias);
        let is_same = mapping.is_none_or(|mapping| mapping.range.start == start)
            && start % PAGE_SIZE == 0
            && found.matches(first_page(capture, start));
        is_same.then(|| Module::new(program, start, &headers, Some(found)))?
    };
    candidates.into_iter().find_map(load).ok_or_else(|| {
        wrong(format!(
            "{} is not the build of {} that {label} ran: its build id or its segments differ; \
             name that very build",
            tried.display(),
            program.display()
        ))
    })
}

/// `None` if the file is not ELF, or was mapped only to be read as data.
fn library(capture: &Capture, mapping: &FileMapping) -> Option<Module> {
    let (name, start) = (without_deleted_mark(&mapping.path), mapping.range.start);
    let next = capture.files.partition_point(|file| file.range.start <= start);
    if capture.files.get(next)?.path != mapping.path {
        return None;
    }
    let page = first_page(capture, start);
    let in_memory = match page {
        Some(page) => Some(Headers::parse(page)?),
        None => None,
    };
    let found =
        places(capture, &name).filter_map(|path| Found::open(&path)).find(|it| it.matches(page));
    let headers = found.as_ref().and_then(|found| Headers::parse(&found.bytes)).or(in_memory)?;
    Module::new(&name, start, &headers, found)
}

fn first_page(capture: &Capture, start: u64) -> Option<&[u8]> {
    Some(part_or_less(capture.memory.bytes_from(start)?, 0, PAGE_SIZE))
}

/// A process in a container has its files under another root.
fn places(capture: &Capture, name: &Path) -> impl Iterator<Item = PathBuf> {
    let relative = name.strip_prefix("/").unwrap_or(name);
    let rooted = capture.proc_directory.as_ref().map(|it| it.join("root").join(relative));
    std::iter::once(name.to_owned()).chain(rooted)
}

fn without_deleted_mark(path: &Path) -> PathBuf {
    let name = path.as_os_str().as_encoded_bytes();
    core::path_from(name.strip_suffix(b" (deleted)").unwrap_or(name))
}
