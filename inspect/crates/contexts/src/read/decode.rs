//! Undoes what happens to text on its way to a file: gzip, UTF-16 and byte-order marks.

use std::io::{self, Cursor, ErrorKind, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::unreadable;
use slabfit_binary::Error;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// Packings that are not read, and what to do about each.
const REFUSED: [(&[u8], &str); 4] = [
    (b"\x28\xb5\x2f\xfd", "compressed with zstd. Pipe it through zstdcat"),
    (b"\xfd7zXZ", "compressed with xz. Pipe it through xzcat"),
    (b"BZh", "compressed with bzip2. Pipe it through bzcat"),
    (b"PK\x03\x04", "a zip archive or a workbook. Unpack it, or save the sheet as CSV"),
];

/// A stream of UTF-8, or of whatever 8-bit encoding the server wrote.
pub(super) struct Text<'a> {
    inner: Box<dyn Read + 'a>,
    ended_early: bool,
}

impl<'a> Text<'a> {
    pub(super) fn new(mut input: Box<dyn Read + 'a>) -> Result<Self, Error> {
        let mut start = first_bytes(&mut input).map_err(unreadable)?;
        if start.starts_with(GZIP_MAGIC) {
            input = Box::new(MultiGzDecoder::new(Cursor::new(start).chain(input)));
            start = first_bytes(&mut input).map_err(unreadable)?;
        }
        if let Some((_, remedy)) = REFUSED.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Err(Error::unsupported("this file is", remedy));
        }
        let mut decoder = DecodeReaderBytesBuilder::new();
        let inner =
            decoder.utf8_passthru(true).strip_bom(true).build(Cursor::new(start).chain(input));
        Ok(Self { inner: Box::new(inner), ended_early: false })
    }

    /// Whether the compressed data stopped short. What came before that has been delivered.
    pub(super) fn ended_early(&self) -> bool {
        self.ended_early
    }
}

impl Read for Text<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.inner.read(buffer) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                self.ended_early = true;
                Ok(0)
            }
            result => result,
        }
    }
}

fn first_bytes(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    input.take(8).read_to_end(&mut start)?;
    Ok(start)
}
