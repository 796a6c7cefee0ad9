//! From a file of any supported format to its debug sections.

pub(crate) mod abi;
mod bytes;
mod coff;
mod compress;
mod crel;
mod debuginfod;
mod elf;
mod locate;
mod macho;
mod packed;
mod reloc;
mod running;
mod sections;

use std::path::{Path, PathBuf};

use goblin::archive::Archive;
use rayon::prelude::*;

use crate::catalog::{Catalog, Platform};
use crate::error::{Error, ErrorKind};
pub use bytes::{Bytes, until_nul};
pub use elf::{is_build_id, notes};
pub(crate) use locate::Locator;
pub use locate::binary_by_id;
pub use packed::unpacked;
pub(crate) use running::Sections;
pub use running::{LinkedDwarf, debug_file, linked_dwarf};
use sections::Binary;
pub(crate) use sections::{BtfSections, Object, Purpose, SectionKind};

/// PostgreSQL's allocators have this message just when their chunk headers have the extra field,
/// which `USE_ASSERT_CHECKING` and `USE_VALGRIND` both bring.
pub const CHUNK_CHECK: &str = "detected write past chunk end";
const DSYM_CONTENT: &str = "Contents/Resources/DWARF";

pub(crate) enum DebugInfo {
    Dwarf(Vec<Object>),
    Btf(BtfSections),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Elf,
    MachO,
    Universal,
    Coff { header: usize },
    Archive,
    Btf,
}

impl Format {
    fn of(bytes: &[u8]) -> Option<Self> {
        Some(match bytes {
            [0x7f, b'E', b'L', b'F', ..] => Self::Elf,
            [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] | [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..] => {
                Self::MachO
            }
            [0xca, 0xfe, 0xba, 0xbe, ..] => Self::Universal,
            [0x9f, 0xeb, ..] | [0xeb, 0x9f, ..] => Self::Btf,
            _ if bytes.starts_with(goblin::archive::MAGIC) => Self::Archive,
            _ => Self::Coff { header: coff::header_offset(bytes)? },
        })
    }
}

/// The debug file inside a dSYM bundle, or the path itself if it is no directory.
pub(crate) fn file_in_bundle(path: &Path) -> Result<PathBuf, Error> {
    if !path.is_dir() {
        return Ok(path.to_owned());
    }
    let entries = path.join(DSYM_CONTENT).read_dir().into_iter().flatten().flatten();
    let visible = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let what =
        "is a directory; name a binary, an object, a source file, a Cargo project or a dSYM bundle";
    visible.map(|entry| entry.path()).min().ok_or_else(|| Error::unsupported(path.display(), what))
}

/// Finds the debug info, in the file or in its companions, and notes in `catalog` what kind of
/// program this is.
pub(crate) fn debug_info(
    path: &Path,
    bytes: &Bytes,
    debug_dirs: &[PathBuf],
    catalog: &mut Catalog,
) -> Result<DebugInfo, Error> {
    let label = path.display().to_string();
    let bytes = &first_slice(&label, bytes, &mut catalog.warnings)?;
    if Format::of(bytes) == Some(Format::Archive) {
        return archive_members(&label, bytes, catalog);
    }
    let (mut binary, format) = parse_binary(&label, bytes)?;
    note_platform(format, catalog);
    note_program(&binary, catalog);

    let mut debug_path = path.to_owned();
    if !binary.objects.iter().any(Object::has_units) {
        match (Locator::new(path, debug_dirs).debug_file(&binary, format), binary.btf) {
            (Ok(found), _) => (debug_path, binary) = found,
            (Err(_), Some(btf)) => return Ok(DebugInfo::Btf(btf)),
            (Err(tried), None) => return Err(no_debug_info(&label, format, catalog, &tried)),
        }
    }
    if let Some((name, id)) = &binary.supplement {
        binary.objects.extend(Locator::new(&debug_path, debug_dirs).supplement(name, id)?);
    }
    Ok(DebugInfo::Dwarf(binary.objects))
}

/// The file's own BTF, whatever else it has.
pub(crate) fn btf(path: &Path, bytes: &Bytes, catalog: &mut Catalog) -> Result<BtfSections, Error> {
    let label = path.display().to_string();
    let (binary, _) = parse_binary(&label, bytes)?;
    note_program(&binary, catalog);
    let message = || format!("{label} has no BTF; read its DWARF, or add BTF with pahole -J");
    binary.btf.ok_or_else(|| Error::new(crate::ErrorKind::NoDebugInfo, message()))
}

fn note_platform(format: Format, catalog: &mut Catalog) {
    match format {
        Format::MachO => catalog.platform = Platform::MacOs,
        Format::Coff { .. } => catalog.platform = Platform::Windows,
        _ => {}
    }
}

fn note_program(binary: &Binary, catalog: &mut Catalog) {
    let has = |bytes: &[u8], text: &[u8]| memchr::memmem::find(bytes, text).is_some();
    catalog.is_kernel = binary.is_kernel;
    if binary.is_kernel {
        return;
    }
    catalog.postgres_version = postgres_version(&binary.constants);
    catalog.has_assertions =
        catalog.postgres_version.is_some() && has(&binary.constants, CHUNK_CHECK.as_bytes());
    // Panic messages name the standard library's files so, whatever has been stripped.
    catalog.is_built_by_rustc =
        has(&binary.compilers, b"rustc version") || has(&binary.constants, b"/rustc/");
}

fn no_debug_info(
    label: &str,
    format: Format,
    catalog: &Catalog,
    tried: &[(PathBuf, String)],
) -> Error {
    let general = catalog.no_debug_info(label, tried);
    let advice = match format {
        Format::MachO => "A linked Mach-O file needs the bundle that dsymutil makes from it.",
        Format::Coff { .. } => "PDB files are not read; MinGW's compilers write DWARF.",
        _ => return general,
    };
    Error::new(ErrorKind::NoDebugInfo, format!("{general}\n{advice}"))
}

fn parse_binary(label: &str, bytes: &Bytes) -> Result<(Binary, Format), Error> {
    // Only the file that the user named warns of its other architectures, in `debug_info`.
    let bytes = &first_slice(label, bytes, &mut Vec::new())?;
    let format = Format::of(bytes).ok_or_else(|| not_a_binary(label, bytes))?;
    let binary = match format {
        Format::Elf => elf::parse(label, bytes)?,
        Format::MachO => macho::parse(label, bytes)?,
        Format::Coff { header } => coff::parse(label, bytes, header)?,
        Format::Btf => {
            let btf = BtfSections { types: bytes.clone(), base: None, abi: None };
            Binary { btf: Some(btf), is_kernel: true, ..Binary::default() }
        }
        Format::Universal | Format::Archive => {
            return Err(Error::unsupported(
                label,
                "is an archive within another; extract it first",
            ));
        }
    };
    Ok((binary, format))
}

/// Layouts differ between architectures, so only one of a universal binary's is read.
fn first_slice(label: &str, bytes: &Bytes, warnings: &mut Vec<String>) -> Result<Bytes, Error> {
    if Format::of(bytes) != Some(Format::Universal) {
        return Ok(bytes.clone());
    }
    let mut slices = macho::slices(label, bytes)?;
    slices.sort_by_key(|(name, _)| *name);
    let (name, slice) = slices.swap_remove(0);
    if !slices.is_empty() {
        warnings.push(format!(
            "{label} has several architectures; this is {name}. Use `lipo -thin` for another."
        ));
    }
    Ok(slice)
}

fn archive_members(label: &str, bytes: &Bytes, catalog: &mut Catalog) -> Result<DebugInfo, Error> {
    let archive = Archive::parse(bytes).map_err(|cause| Error::damaged(label, cause))?;
    // By index, because names repeat.
    let parse_member = |index: usize| {
        let member = archive.get_at(index)?;
        let label = format!("{label}({})", member.extended_name());
        let Some(content) = bytes.part(member.offset, member.size() as u64) else {
            return Some(Err(Error::damaged(label, "it runs past the end of the archive")));
        };
        // Archives also hold symbol tables, metadata and other files that never had types.
        let is_code = Format::of(&content).is_some() || content.starts_with(b"BC\xc0\xde");
        is_code.then(|| parse_binary(&label, &content))
    };
    let members: Vec<_> = (0..archive.len()).into_par_iter().filter_map(parse_member).collect();
    let (mut objects, mut first_failure) = (Vec::new(), None);
    let (mut btf, mut btf_abi) = (Vec::new(), None);
    for member in members {
        match member {
            Ok((binary, format)) => {
                note_platform(format, catalog);
                objects.extend(binary.objects.into_iter().filter(Object::has_units));
                if let Some(sections) = binary.btf.filter(|sections| sections.base.is_none()) {
                    btf.extend_from_slice(&sections.types);
                    btf_abi = sections.abi;
                }
            }
            Err(error) => {
                catalog.report_loss(error.to_string());
                first_failure.get_or_insert(error);
            }
        }
    }
    catalog.is_built_by_rustc = archive.members().contains(&"lib.rmeta");
    if !objects.is_empty() {
        Ok(DebugInfo::Dwarf(objects))
    } else if !btf.is_empty() {
        Ok(DebugInfo::Btf(BtfSections { types: Bytes::owning(btf), base: None, abi: btf_abi }))
    } else {
        Err(first_failure.unwrap_or_else(|| catalog.no_debug_info(label, &[])))
    }
}

fn not_a_binary(label: &str, bytes: &[u8]) -> Error {
    const KNOWN: [(&[u8], &str); 8] = [
        (
            b"\0asm",
            "is WebAssembly, which is not supported; build the same source for a native target",
        ),
        (b"BC\xc0\xde", "is LLVM bitcode; link it, or compile it without -flto"),
        (b"!<thin>\n", "is a thin archive, which holds no objects; read what it links into"),
        (
            b"Microsoft C/C++ MSF",
            "is a PDB file, which is not supported; MinGW's compilers write DWARF",
        ),
        (b"\x1f\x8b", "is compressed with gzip; decompress it first"),
        (b"\xfd7zXZ", "is compressed with xz; decompress it first"),
        (b"\x28\xb5\x2f\xfd", "is compressed with zstd; decompress it first"),
        (b"#!", "is a script, not a binary; name the program that it runs"),
    ];
    let general = "is not a binary that can be read. Give an ELF, Mach-O or PE file, an archive, \
                   BTF, a snapshot, or a source file that ends in .c, .h, .cpp or .hpp";
    let known = KNOWN.iter().find(|(magic, _)| bytes.starts_with(magic)).map(|(_, what)| *what);
    let empty = bytes.is_empty().then_some("is empty, not a binary; build or copy it again");
    Error::unsupported(label, known.or(empty).unwrap_or(general))
}

/// From the text that `postgres --version` prints.
pub fn postgres_version(constants: &[u8]) -> Option<u32> {
    const BANNER: &[u8] = b"postgres (PostgreSQL) ";
    let rest = &constants[memchr::memmem::find(constants, BANNER)? + BANNER.len()..];
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    std::str::from_utf8(&rest[..digits]).ok()?.parse().ok()
}

/// The BTF in a raw file or an ELF section, if there is any.
pub(crate) fn btf_in(path: &Path) -> Option<Bytes> {
    let bytes = path.is_file().then(|| Bytes::open(path))?.ok()?;
    let (binary, _) = parse_binary("", &bytes).ok()?;
    Some(binary.btf?.types)
}
