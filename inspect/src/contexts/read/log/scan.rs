//! Finds the lines of a log that may belong to a dump, without looking at the others one by one.

use std::io::{self, Read};

use memchr::memmem::Finder;
use memchr::{memchr_iter, memchr2, memrchr2};

use crate::text;

/// Small enough to stay in the processor's cache between the searches. No line of a dump comes near
/// this length, so a longer line is passed over.
const BUFFER_BYTES: usize = 256 * 1024;

/// Every line of a dump holds one of these.
const MARKS: [&str; 2] = [" blocks", "contexts of PID "];

/// Calls `visit` with the number and text of each line that holds a mark.
pub(super) fn candidate_lines(
    mut input: impl Read,
    mut visit: impl FnMut(u64, &str),
) -> io::Result<()> {
    let mut scanner = Scanner { finders: MARKS.map(Finder::new), hits: Vec::new(), line_number: 1 };
    let mut buffer = vec![0; BUFFER_BYTES];
    let mut filled = 0;
    let mut in_long_line = false;
    loop {
        let read = match input.read(&mut buffer[filled..]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            result => result?,
        };
        let fresh = &buffer[filled..filled + read];
        let last_break = memrchr2(b'\n', b'\r', fresh).map(|at| filled + at + 1);
        filled += read;
        let Some(end) = last_break.or((read == 0).then_some(filled)) else {
            if filled == buffer.len() {
                (filled, in_long_line) = (0, true);
            }
            continue;
        };
        let start = if in_long_line { line_end(&buffer[..end], 0) } else { 0 };
        scanner.scan(&buffer[start..end], &mut visit);
        if read == 0 {
            return Ok(());
        }
        buffer.copy_within(end..filled, 0);
        (filled, in_long_line) = (filled - end, false);
    }
}

struct Scanner {
    finders: [Finder<'static>; MARKS.len()],
    hits: Vec<usize>,
    line_number: u64,
}

impl Scanner {
    fn scan(&mut self, lines: &[u8], visit: &mut impl FnMut(u64, &str)) {
        self.hits.clear();
        for finder in &self.finders {
            self.hits.extend(finder.find_iter(lines));
        }
        self.hits.sort_unstable();
        let mut done = 0;
        for &hit in &self.hits {
            if hit < done {
                continue;
            }
            let start = memrchr2(b'\n', b'\r', &lines[..hit]).map_or(0, |at| at + 1);
            self.line_number += count_lines(&lines[done..start]);
            done = line_end(lines, hit);
            let line = &lines[start..done];
            visit(self.line_number, &text::from_eight_bits(line));
        }
        self.line_number += count_lines(&lines[done..]);
    }
}

fn line_end(lines: &[u8], from: usize) -> usize {
    memchr2(b'\n', b'\r', &lines[from..]).map_or(lines.len(), |at| from + at)
}

fn count_lines(text: &[u8]) -> u64 {
    memchr_iter(b'\n', text).count() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_found_across_buffers_and_after_long_lines() {
        let long = "x blocks ".repeat(BUFFER_BYTES / 4);
        for padding in BUFFER_BYTES - 12..BUFFER_BYTES + 2 {
            let log = format!("{}1 blocks\r\n{long}\n2 blocks", "\n".repeat(padding));
            let mut found = Vec::new();
            candidate_lines(log.as_bytes(), |at, line| found.push((at, line.to_owned()))).unwrap();
            let first = padding as u64 + 1;
            assert_eq!(found, [(first, "1 blocks".to_owned()), (first + 2, "2 blocks".to_owned())]);
        }
    }
}
