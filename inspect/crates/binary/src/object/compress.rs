//! Compressed debug sections.

use std::io::Read;
use std::sync::atomic::{AtomicU64, Ordering};

use super::bytes::Bytes;

/// Against the whole file, and not the section: the offsets in an unlinked object are all zero until
/// they are relocated, and zstd shrinks a table of them to almost nothing.
const MAX_RATIO: u64 = 1100;
const MAX_SIZE: u64 = 16 << 30;
/// Reserved on the header's word alone. Beyond it the buffer grows only as data really arrives.
const TRUSTED_RATIO: u64 = 16;

#[derive(Clone, Copy)]
pub(super) enum Method {
    Zlib,
    Zstd,
}

/// How many more bytes the sections of one file may decompress to.
pub(super) struct Allowance(AtomicU64);

impl Allowance {
    pub(super) fn for_file(size: usize) -> Self {
        Self(AtomicU64::new((size as u64).saturating_mul(MAX_RATIO)))
    }

    fn spend(&self, size: u64) -> Result<(), String> {
        if size > MAX_SIZE {
            return Err(format!(
                "a compressed section claims {size} bytes, and the limit is 16 GiB"
            ));
        }
        let left = self
            .0
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(size));
        left.map(drop).map_err(|_| {
            "its compressed sections claim more than the limit of 1,100 times its size".to_owned()
        })
    }
}

pub(super) fn decompressed(
    method: Method,
    mut data: &[u8],
    size: u64,
    allowance: &Allowance,
) -> Result<Bytes, String> {
    let stored = data.len() as u64;
    allowance.spend(size)?;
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
