//! Reads an ELF core file, as the kernel or gcore writes it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use goblin::elf::program_header::PT_NOTE;
use goblin::elf::{Elf, ProgramHeader, header, note};

use super::elf::{Headers, is_64_bit_little_endian, part, part_or_less};
use super::{
    ADDRESS_LIMIT, AT_ENTRY, Capture, Extras, FileMapping, Image, Machine, Module, PAGE_SIZE,
    Segment, Segments, SharedMapping, Thread, auxiliary, is_anonymous_name, word_in, words_in,
};
use crate::{Error, ErrorKind, Gap};
use slabfit_binary::object::{Bytes, unpacked};

/// The note that holds an AArch64 thread's thread pointer.
const NT_ARM_TLS: u32 = 0x401;
const NT_AUXV: u32 = 6;
/// The notes with a thread's vector registers: the basic ones, and those of AVX and of SVE.
const NT_FPREGSET: u32 = 2;
const NT_X86_XSTATE: u32 = 0x202;
const NT_ARM_SVE: u32 = 0x405;
/// Where the process's id is in `elf_prpsinfo`.
const PID_OFFSET: usize = 24;
/// Where the registers begin in a thread's `elf_prstatus`.
const REGISTERS_OFFSET: usize = 112;

pub(super) fn read(path: &Path) -> Result<Capture, Error> {
    let label = path.display().to_string();
    let bytes = Bytes::open(path).map_err(|error| Error::io(path, &error))?;
    let bytes = unpacked(path, bytes).map_err(|cause| {
        Error::new(
            ErrorKind::Damaged,
            format!("{label} is compressed, and will not decompress: {cause}"),
        )
    })?;
    let machine = machine_of(&label, &bytes)?;
    let headers = Headers::parse(&bytes)
        .ok_or_else(|| Error::damaged(&label, "its table of segments cannot be read"))?;

    let (mut threads, mut files, mut vector) = (Vec::<Thread>::new(), Vec::new(), Vec::new());
    let mut extras = Extras::default();
    for note in headers.notes(&bytes) {
        match (note.name, note.n_type) {
            ("CORE", note::NT_PRSTATUS) => {
                let registers = note.desc.get(REGISTERS_OFFSET..).unwrap_or_default();
                threads.extend(Thread::new(machine, &words_in(registers).collect::<Vec<_>>()));
            }
            ("LINUX", NT_ARM_TLS) => {
                if let Some(thread) = threads.last_mut() {
                    thread.thread_pointer = word_in(note.desc, 0).unwrap_or(0);
                }
            }
            ("CORE", NT_FPREGSET) | ("LINUX", NT_X86_XSTATE | NT_ARM_SVE) => {
                if let Some(thread) = threads.last_mut() {
                    thread.vector_words.extend(words_in(note.desc).filter(|&word| word != 0));
                }
            }
            ("CORE", note::NT_PRPSINFO) => {
                extras.pid = word_in(note.desc, PID_OFFSET).map(|word| word as u32);
            }
            ("CORE", note::NT_FILE) => files = file_mappings(note.desc).unwrap_or_default(),
            ("CORE", NT_AUXV) => vector = note.desc.to_vec(),
            _ => {}
        }
    }
    // gcore writes its notes last, so they are the first thing that a truncated core loses.
    let is_cut = |segment: &ProgramHeader| {
        segment.p_type == PT_NOTE && part(&bytes, segment.p_offset, segment.p_filesz).is_none()
    };
    if threads.is_empty()
        || auxiliary(&vector, AT_ENTRY).is_none()
        || headers.segments.iter().any(is_cut)
    {
        return Err(Error::damaged(&label, "its notes on threads and files are missing"));
    }
    files.retain(|file| !is_anonymous_name(&file.path) && file.range.start < ADDRESS_LIMIT);
    files.sort_by_key(|file| file.range.start);

    let mut loaded: Vec<_> = headers.loaded().filter(|segment| segment.p_filesz > 0).collect();
    loaded.sort_by_key(|segment| segment.p_vaddr);
    for file in files.iter().filter(|file| is_shared_memory(file)) {
        let segment = loaded.binary_search_by_key(&file.range.start, |it| it.p_vaddr).ok();
        let content = segment.and_then(|at| bytes.part(loaded[at].p_offset, loaded[at].p_filesz));
        let range = file.range.start..file.range.end.max(file.range.start);
        extras.shared.push(SharedMapping::new(&file.path, range, content.unwrap_or_default()));
    }
    loaded.retain(|segment| !file_at(&files, segment.p_vaddr).is_some_and(is_shared_memory));
    let present = |segment: &ProgramHeader| {
        part_or_less(&bytes, segment.p_offset, segment.p_filesz).len() as u64
    };
    if loaded.iter().map(|segment| present(segment)).sum::<u64>() > bytes.len() as u64 {
        return Err(Error::damaged(&label, "its segments overlap"));
    }
    let is_impossible = |it: &&ProgramHeader| {
        it.is_write() && (it.p_vaddr == 0 || it.p_vaddr.saturating_add(present(it)) > ADDRESS_LIMIT)
    };
    if loaded.iter().any(is_impossible) {
        return Err(Error::damaged(&label, "a segment is at an impossible address"));
    }
    let missing_bytes =
        loaded.iter().fold(0, |sum: u64, it| sum.saturating_add(it.p_filesz - present(it)));
    let anonymous: Vec<_> = loaded
        .iter()
        .filter(|segment| segment.is_write() && file_at(&files, segment.p_vaddr).is_none())
        .map(|segment| segment.p_vaddr..segment.p_vaddr.saturating_add(present(segment)))
        .collect();
    let memory = joined_segments(&loaded, &bytes);
    Ok(Capture {
        label,
        machine,
        filled: memory.all().iter().map(|segment| segment.range.clone()).collect(),
        memory,
        touched: anonymous.clone(),
        anonymous,
        files,
        auxiliary_vector: vector,
        threads,
        proc_directory: None,
        pause: None,
        gaps: Vec::from_iter((missing_bytes > 0).then_some(Gap::TruncatedCore { missing_bytes })),
        extras,
    })
}

fn machine_of(label: &str, bytes: &[u8]) -> Result<Machine, Error> {
    const HOW: &str = "take one with `gcore PID`";
    let unsupported = |what: &str| Err(Error::unsupported(label, what));
    let file = match bytes {
        [] => return unsupported(&format!("is empty, not a core file; {HOW}")),
        [0x04, 0x22, 0x4d, 0x18, ..] => {
            return unsupported(
                "is compressed with lz4; decompress it first, or export it with `coredumpctl dump`",
            );
        }
        [0x7f, b'E', b'L', b'F', ..] => Elf::parse_header(bytes)
            .map_err(|_| Error::damaged(label, "its header cannot be read"))?,
        _ => return unsupported(&format!("is not an ELF core file; {HOW}")),
    };
    if file.e_type != header::ET_CORE {
        return unsupported(&format!("is a program or a library, not a core file; {HOW}"));
    }
    match file.e_machine {
        header::EM_X86_64 if is_64_bit_little_endian(&file) => Ok(Machine::X86_64),
        header::EM_AARCH64 if is_64_bit_little_endian(&file) => Ok(Machine::Aarch64),
        _ => unsupported("is a core of another machine; only 64-bit x86 and Arm are supported"),
    }
}

/// The note has a count and a page size, three words for each mapping, and then their names.
fn file_mappings(note: &[u8]) -> Option<Vec<FileMapping>> {
    let (count, page_size) = (usize::try_from(word_in(note, 0)?).ok()?, word_in(note, 8)?);
    let (table, names) = note.get(16..)?.split_at_checked(count.checked_mul(24)?)?;
    let mapping = |(row, name): (&[u8], &[u8])| {
        Some(FileMapping {
            range: word_in(row, 0)?..word_in(row, 8)?,
            offset: word_in(row, 16)?.checked_mul(page_size)?,
            path: path_from(name),
        })
    };
    table.chunks_exact(24).zip(names.split(|&byte| byte == 0)).map(mapping).collect()
}

#[cfg(unix)]
pub(super) fn path_from(name: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name).into()
}

#[cfg(not(unix))]
pub(super) fn path_from(name: &[u8]) -> PathBuf {
    String::from_utf8_lossy(name).into_owned().into()
}

fn file_at(files: &[FileMapping], address: u64) -> Option<&FileMapping> {
    let index = files.partition_point(|file| file.range.end <= address);
    files.get(index).filter(|file| file.range.contains(&address))
}

/// A core does not say which mappings were shared, but the kernel's names for them do.
fn is_shared_memory(file: &FileMapping) -> bool {
    const NAMES: [&str; 3] = ["/dev/zero (deleted)", "/SYSV", "/dev/shm/PostgreSQL."];
    let path = file.path.as_os_str().as_encoded_bytes();
    NAMES.iter().any(|name| path.starts_with(name.as_bytes()))
}

/// Neighbours in memory are neighbours in the file too, unless the kernel sorted them by size.
fn joined_segments(loaded: &[&ProgramHeader], bytes: &Bytes) -> Segments {
    let mut runs: Vec<(u64, Range<u64>)> = Vec::new();
    for segment in loaded {
        let size = part_or_less(bytes, segment.p_offset, segment.p_filesz).len() as u64;
        match runs.last_mut() {
            Some((address, in_file))
                if in_file.end == segment.p_offset
                    && segment.p_vaddr - *address == in_file.end - in_file.start =>
            {
                in_file.end += size;
            }
            _ => runs.push((segment.p_vaddr, segment.p_offset..segment.p_offset + size)),
        }
    }
    let segment = |(address, in_file): (u64, Range<u64>)| {
        Some(Segment::new(address, bytes.part(in_file.start, in_file.end - in_file.start)?))
    };
    Segments::new(runs.into_iter().filter_map(segment).collect()).joined()
}

/// gcore writes zeros for a whole mapping that has a guard inside it, as stacks do from glibc 2.42 on.
/// A thread's record is at the top of its stack, and the loader lists those of ended threads too.
pub(super) fn has_blank_stack(image: &Image) -> bool {
    let is_in_blank_page = |address: u64| {
        let page = image.bytes(address & !(PAGE_SIZE - 1), PAGE_SIZE);
        page.is_some_and(|page| page.iter().all(|&byte| byte == 0))
            && image.module_at(address).is_none()
    };
    // musl's loader is all of its C library, and keeps no such list.
    let loaders =
        image.modules().iter().filter(|module| module.file_name().starts_with("ld-linux"));
    let variables: Vec<_> = loaders.flat_map(Module::data).collect();
    // A list's head leads to its first and its last record, which lie alike within their pages.
    let lists = image.pick_words(&variables, |_, [first, last, _]| {
        let is_head = first % PAGE_SIZE != 0 && first % PAGE_SIZE == last % PAGE_SIZE;
        (is_head && [first, last].into_iter().all(|it| image.word(it).is_some()))
            .then_some([first, last])
    });
    let running = image.threads().iter().map(|thread| thread.thread_pointer);
    running.chain(lists.into_iter().flatten()).any(is_in_blank_page)
}
