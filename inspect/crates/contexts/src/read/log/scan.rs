//! Finds the lines of a log that may belong to a dump, without looking at the others one by one.

use std::io::{self, Read};

use memchr::memmem::Finder;
use memchr::{memchr_iter, memchr2, memrchr2};

use super::wrapping::MAX_PIECES;
use slabfit_binary::text;

/// Small enough to stay in the processor's cache between the searches. No line of a dump comes near
/// this length, so a longer line is passed over.
const BUFFER_BYTES: usize = 256 * 1024;

/// Every line of a dump holds one of these.
const MARKS: [&str; 2] = ["blocks", "contexts of PID"];

/// The rest of a line that was wrapped is within this many lines of its mark.
const NEIGHBOURS: usize = MAX_PIECES - 1;

/// Nothing wraps lines at a greater width.
const MAX_PIECE_BYTES: usize = 160;

const ESCAPE: char = '\x1b';

pub(super) fn has_mark(text: &str) -> bool {
    MARKS.iter().any(|mark| text.contains(mark))
}

/// Calls `visit` with the number and text of each line that holds a mark, and of the short lines
/// around it.
pub(super) fn candidate_lines(
    mut input: impl Read,
    mut visit: impl FnMut(u64, &str),
) -> io::Result<()> {
    let mut scanner =
        Scanner { finders: MARKS.map(Finder::new), hits: Vec::new(), line_number: 1, owed: 0 };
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
                scanner.line_number += count_lines(&buffer);
                (filled, in_long_line) = (0, true);
            }
            continue;
        };
        let start = if in_long_line { line_end(&buffer[..end], 0) } else { 0 };
        let scanned = start + scanner.scan(&buffer[start..end], read == 0, &mut visit);
        if read == 0 {
            return Ok(());
        }
        buffer.copy_within(scanned..filled, 0);
        (filled, in_long_line) = (filled - scanned, false);
    }
}

struct Scanner {
    finders: [Finder<'static>; MARKS.len()],
    hits: Vec<usize>,
    line_number: u64,
    /// How many more lines after the last mark are to be visited.
    owed: usize,
}

impl Scanner {
    /// Gives how much is done with. The last few lines may be the neighbours of a mark to come.
    fn scan(&mut self, lines: &[u8], is_last: bool, visit: &mut impl FnMut(u64, &str)) -> usize {
        let mut hits = std::mem::take(&mut self.hits);
        hits.clear();
        for finder in &self.finders {
            hits.extend(finder.find_iter(lines));
        }
        hits.sort_unstable();
        let mut done = 0;
        for &hit in &hits {
            if hit < done {
                continue;
            }
            let start = done + line_start(&lines[done..hit]);
            done += self.visit_owed(&lines[done..start], visit);
            let first = done + last_short_lines(&lines[done..start]);
            self.line_number += count_lines(&lines[done..first]);
            done = first;
            while done <= hit {
                done += self.visit_line(&lines[done..], visit);
            }
            self.owed = NEIGHBOURS;
        }
        self.hits = hits;
        done += self.visit_owed(&lines[done..], visit);
        let kept = if is_last { lines.len() } else { done + last_short_lines(&lines[done..]) };
        self.line_number += count_lines(&lines[done..kept]);
        kept
    }

    /// Gives how many bytes were visited.
    fn visit_owed(&mut self, lines: &[u8], visit: &mut impl FnMut(u64, &str)) -> usize {
        let mut done = 0;
        while self.owed > 0 && done < lines.len() {
            if line_end(lines, done) - done > MAX_PIECE_BYTES {
                self.owed = 0;
            } else {
                done += self.visit_line(&lines[done..], visit);
                self.owed -= 1;
            }
        }
        done
    }

    /// Visits the first line, and gives its length with its ending.
    fn visit_line(&mut self, lines: &[u8], visit: &mut impl FnMut(u64, &str)) -> usize {
        let end = line_end(lines, 0);
        let line = text::decode(&lines[..end]);
        if line.starts_with('{') || line.is_ascii() && !line.contains(ESCAPE) {
            visit(self.line_number, &line);
        } else {
            // Web pages and word processors keep an indent by making its spaces unbreakable.
            visit(self.line_number, &without_colours(&line).replace('\u{a0}', " "));
        }
        let returns = lines[end..].iter().take_while(|&&byte| byte == b'\r').count();
        let has_newline = lines.get(end + returns) == Some(&b'\n');
        self.line_number += u64::from(has_newline);
        end + returns + usize::from(has_newline)
    }
}

/// Tools that follow several containers' logs colour each one's prefix.
fn without_colours(line: &str) -> String {
    let mut pieces = line.split(ESCAPE);
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_parameter = |c: char| c.is_ascii_digit() || c == ';';
        let after_colour = piece
            .strip_prefix('[')
            .and_then(|rest| rest.trim_start_matches(is_parameter).strip_prefix('m'));
        match after_colour {
            Some(text) => plain.push_str(text),
            None => plain.extend([ESCAPE].into_iter().chain(piece.chars())),
        }
    }
    plain
}

/// Where the last line of `text` starts.
fn line_start(text: &[u8]) -> usize {
    memrchr2(b'\n', b'\r', text).map_or(0, |at| at + 1)
}

/// Where the last few of these whole lines start, as far back as they are short.
fn last_short_lines(lines: &[u8]) -> usize {
    let mut first = lines.len();
    for _ in 0..NEIGHBOURS {
        let above = &lines[..first];
        let above = above.strip_suffix(b"\n").unwrap_or(above);
        let start = line_start(above.strip_suffix(b"\r").unwrap_or(above));
        if first - start > MAX_PIECE_BYTES {
            break;
        }
        first = start;
    }
    first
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
    fn the_neighbours_of_a_mark_are_found_across_buffers() {
        for padding in BUFFER_BYTES - 24..BUFFER_BYTES + 2 {
            let log = format!("{}\na\nb\nc\nd\nblocks\ne\nf\ng\nh\n", "x".repeat(padding - 9));
            let mut found = String::new();
            candidate_lines(log.as_bytes(), |at, line| found += &format!("{at}{line} ")).unwrap();
            assert_eq!(found, "3b 4c 5d 6blocks 7e 8f 9g ", "{padding}");
        }
    }

    #[test]
    fn lines_are_found_across_buffers_and_after_long_lines() {
        let long = "x blocks ".repeat(BUFFER_BYTES / 4);
        for padding in BUFFER_BYTES - 12..BUFFER_BYTES + 2 {
            let log = format!("{}1 blocks\r\n{long}\n2 blocks", "\n".repeat(padding));
            let mut found = Vec::new();
            candidate_lines(log.as_bytes(), |at, line| found.push((at, line.to_owned()))).unwrap();
            found.retain(|(_, line)| !line.is_empty());
            let first = padding as u64 + 1;
            assert_eq!(found, [(first, "1 blocks".to_owned()), (first + 2, "2 blocks".to_owned())]);
        }
    }
}
