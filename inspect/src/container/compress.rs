//! Compressed debug sections.

use std::io::Read;

use super::bytes::Bytes;

/// Deflate cannot exceed 1,032 to 1, and real debug info stays far below that under zstd too.
const MAX_RATIO: u64 = 1100;
const MAX_SIZE: u64 = 16 << 30;
/// Reserved on the header's word alone. Beyond it the buffer grows only as data really arrives.
const TRUSTED_RATIO: u64 = 16;

#[derive(Clone, Copy)]
pub(super) enum Method {
    Zlib,
    Zstd,
}

pub(super) fn decompressed(method: Method, mut data: &[u8], size: u64) -> Result<Bytes, String> {
    let stored = data.len() as u64;
    if size > MAX_SIZE.min(stored.saturating_mul(MAX_RATIO)) {
        return Err(format!("a compressed section of {stored} bytes claims to hold {size}"));
    }
    let mut buffer = Vec::with_capacity(size.min(stored * TRUSTED_RATIO) as usize);
    let failure = |error: &dyn std::error::Error| format!("a section will not decompress: {error}");
    match method {
        Method::Zlib => {
            let decoder = flate2::bufread::ZlibDecoder::new(data);
            decoder.take(size + 1).read_to_end(&mut buffer).map_err(|error| failure(&error))?;
        }
        // Linkers that compress in parallel write several frames.
        Method::Zstd => {
            while !data.is_empty() && (buffer.len() as u64) < size {
                let room = size + 1 - buffer.len() as u64;
                let decoder = ruzstd::decoding::StreamingDecoder::new(&mut data);
                let mut frame = decoder.map_err(|error| failure(&error))?.take(room);
                frame.read_to_end(&mut buffer).map_err(|error| failure(&error))?;
            }
        }
    }
    if buffer.len() as u64 != size {
        return Err("a compressed section is not of the size that its header gives".to_owned());
    }
    Ok(Bytes::owning(buffer))
}
