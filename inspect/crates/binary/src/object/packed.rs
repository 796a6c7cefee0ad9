//! Whole files that are compressed, as cores often are.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use super::Bytes;

const PIECE_SIZE: usize = 64 << 10;
/// The largest dictionary of xz's presets is 64 MiB.
const MAX_XZ_KILOBYTES: u32 = 1 << 20;

/// The ELF file in a gzip, xz or zstd file, or the file itself if it is none of those. It can be
/// larger than memory, so it goes to a temporary file, in which zeros take no room.
pub fn unpacked(path: &Path, bytes: Bytes) -> io::Result<Bytes> {
    let mut data = &*bytes;
    let file = match data {
        [0x1f, 0x8b, ..] => spill(flate2::bufread::MultiGzDecoder::new(data), None)?,
        [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            spill(lzma_rust2::XzReader::new_mem_limit(data, true, MAX_XZ_KILOBYTES), None)?
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut file = None;
            data = after_skippable_frames(data);
            loop {
                let mut frame =
                    ruzstd::decoding::StreamingDecoder::new(&mut data).map_err(io::Error::other)?;
                let grown = spill(&mut frame, file)?;
                let stated = frame.decoder.get_checksum_from_data();
                if stated.is_some() && stated != frame.decoder.get_calculated_checksum() {
                    return Err(io::Error::other("its checksum does not match"));
                }
                data = after_skippable_frames(data);
                if data.is_empty() {
                    break grown;
                }
                file = Some(grown);
            }
        }
        _ => return Ok(bytes),
    };
    Bytes::of_file(file, path)
}

/// pzstd and the seekable format keep their indexes in such frames.
fn after_skippable_frames(mut data: &[u8]) -> &[u8] {
    while let [0x50..=0x5f, 0x2a, 0x4d, 0x18, a, b, c, d, rest @ ..] = data
        && let Some(after) = rest.get(u32::from_le_bytes([*a, *b, *c, *d]) as usize..)
    {
        data = after;
    }
    data
}

/// Adds what `decoder` yields to a temporary file.
fn spill(mut decoder: impl Read, file: Option<File>) -> io::Result<File> {
    let unwritable = |error| io::Error::other(format!("{error}; check the room in $TMPDIR"));
    let mut file = file.map_or_else(tempfile::tempfile, Ok).map_err(unwritable)?;
    let (mut piece, mut size) = (Vec::new(), file.seek(SeekFrom::End(0))?);
    while decoder.by_ref().take(PIECE_SIZE as u64).read_to_end(&mut piece)? > 0 {
        if size == 0 && !piece.starts_with(goblin::elf::header::ELFMAG) {
            return Err(io::Error::other("it holds no ELF file"));
        }
        if piece != [0; PIECE_SIZE] {
            file.seek(SeekFrom::Start(size))?;
            file.write_all(&piece).map_err(unwritable)?;
        }
        size += piece.len() as u64;
        piece.clear();
    }
    file.set_len(size).map_err(unwritable)?;
    file.rewind()?;
    Ok(file)
}
