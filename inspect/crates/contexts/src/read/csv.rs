//! Splits CSV into fields, for saved views and for csvlogs.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

const MAX_FIELDS: usize = 128;

pub(super) struct Csv {
    reader: Reader,
    text: Vec<u8>,
    ends: [usize; MAX_FIELDS],
    count: usize,
}

impl Csv {
    pub(super) fn new(separator: u8) -> Self {
        let reader = ReaderBuilder::new().delimiter(separator).build();
        Self { reader, text: Vec::new(), ends: [0; MAX_FIELDS], count: 0 }
    }

    /// Reads the record that `input` starts with, up to `max_bytes` of values, and gives its length
    /// if it is whole. One that is not still has the fields before the cut.
    pub(super) fn read(&mut self, input: &str, max_bytes: usize) -> Option<usize> {
        let Self { reader, text, ends, count } = self;
        reader.reset();
        text.resize(max_bytes, 0);
        let (mut result, length, written, found) = reader.read_record(input.as_bytes(), text, ends);
        *count = found;
        if result == ReadRecordResult::InputEmpty {
            let last = reader.read_record(b"\n", &mut text[written..], &mut ends[found..]);
            (result, *count) = (last.0, found + last.3);
        }
        (result == ReadRecordResult::Record).then_some(length)
    }

    /// A field of the record that was read last.
    pub(super) fn field(&self, index: usize) -> Option<&str> {
        let end = *self.ends[..self.count].get(index)?;
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        str::from_utf8(&self.text[start..end]).ok()
    }
}
