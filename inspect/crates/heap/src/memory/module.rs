//! The executable or a library, as a process loaded it.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use goblin::elf::ProgramHeader;
use goblin::elf::dynamic::DT_DEBUG;
use goblin::elf::program_header::{PT_DYNAMIC, PT_GNU_EH_FRAME, PT_TLS};

use super::elf::{Headers, hex_build_id, part_or_less};
use super::files::Found;
use super::symbols::Symbols;
use super::{ADDRESS_LIMIT, Segment, Segments, word_in};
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
    /// The link-time address of the dynamic section.
    dynamic: Option<u64>,
    thread_locals: Option<ProgramHeader>,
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

    /// Whether it is named as a library of the C or the C++ runtime.
    pub(crate) fn is_runtime(&self) -> bool {
        const NAMES: [&str; 8] =
            ["libc.", "libc-", "ld-", "libpthread", "libstdc++", "libc++", "libgcc_s", "libm."];
        NAMES.iter().any(|name| self.file_name.starts_with(name))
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

    /// The segment that each thread has a copy of.
    pub(crate) fn thread_locals(&self) -> Option<&ProgramHeader> {
        self.thread_locals.as_ref()
    }

    /// Where its variables are at run time.
    pub(crate) fn data(&self) -> impl Iterator<Item = Range<u64>> {
        let writable = self.segments.iter().filter(|segment| segment.is_write());
        writable.map(|segment| {
            let start = segment.p_vaddr.wrapping_add(self.bias);
            start..start.saturating_add(segment.p_memsz)
        })
    }

    /// The bytes of its file that hold strings and other constants, each with its run-time address.
    /// Older linkers put code there too.
    pub(crate) fn read_only_data(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let read_only = || self.segments.iter().filter(|segment| !segment.is_write());
        let is_apart = read_only().any(|segment| !segment.is_executable());
        let file = self.file.as_deref().unwrap_or_default();
        read_only().filter(move |segment| !(is_apart && segment.is_executable())).map(|it| {
            (it.p_vaddr.wrapping_add(self.bias), part_or_less(file, it.p_offset, it.p_filesz))
        })
    }

    /// The run-time address of a text among its constants.
    pub(crate) fn address_of_text(&self, text: &str) -> Option<u64> {
        self.read_only_data().find_map(|(start, data)| {
            Some(start.wrapping_add(memchr::memmem::find(data, text.as_bytes())? as u64))
        })
    }

    /// The loader's list of modules, which it leaves in the executable for debuggers. Each has its
    /// bias and the address of its path.
    pub(super) fn link_map(&self, memory: &Segments) -> Vec<(u64, u64)> {
        const MAX_MODULES: usize = 10_000;
        let field = |address: u64, offset| word_in(memory.bytes_from(address)?, offset);
        let first = || {
            let entries =
                memory.bytes_from(self.dynamic?.wrapping_add(self.bias))?.chunks_exact(16);
            let mut entries = entries.take_while(|entry| word_in(entry, 0) != Some(0));
            field(word_in(entries.find(|entry| word_in(entry, 0) == Some(DT_DEBUG))?, 8)?, 8)
        };
        let nodes = std::iter::successors(first(), |&node| field(node, 24)).take(MAX_MODULES);
        nodes.filter_map(|node| field(node, 0).zip(field(node, 8))).collect()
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

    pub(super) fn new(
        name: &Path,
        start: u64,
        headers: &Headers,
        found: Option<Found>,
    ) -> Option<Self> {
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
            dynamic: of_type(PT_DYNAMIC).map(|segment| segment.p_vaddr),
            thread_locals: of_type(PT_TLS).filter(|segment| segment.p_memsz > 0).cloned(),
            file,
            debug_dirs: Vec::new(),
            symbols: OnceLock::new(),
            separate_symbols: OnceLock::new(),
        })
    }
}
