//! Joins the lines that a mailer or a terminal has broken.

use super::envelope::split_at_severity;
use super::prefix;
use super::scan::has_mark;

/// No line of a dump, less its ident, is broken into more pieces than this.
pub(super) const MAX_PIECES: usize = 4;

/// Holds back what may be the start of a dump's line, until its end arrives.
#[derive(Default)]
pub(super) struct Joiner {
    pieces: Vec<String>,
    first_line: u64,
}

impl Joiner {
    /// `open` takes a whole line with its number, and says whether that was part of a dump.
    pub(super) fn add(
        &mut self,
        number: u64,
        line: &str,
        open: &mut impl FnMut(u64, &str) -> bool,
    ) {
        if self.is_continued_by(number, line) {
            self.pieces.push(line.trim_start_matches(['>', ' ']).to_owned());
            // A mailer breaks lines at spaces, and a terminal anywhere.
            let joined = [" ", ""].map(|gap| self.pieces.join(gap));
            if !awaits_ident(&joined[0]) && joined.iter().any(|line| open(self.first_line, line)) {
                return self.pieces.clear();
            }
            if awaits_ident(&joined[0])
                || (self.pieces.len() < MAX_PIECES && !has_all_figures(line))
            {
                return;
            }
            self.pieces.pop();
        }
        self.finish(open);
        let is_whole = !awaits_ident(line) && has_mark(line) && open(number, line);
        if !is_whole && (is_unfinished(line) || is_bare_prefix(line)) {
            self.pieces.push(line.trim_end().to_owned());
            self.first_line = number;
        }
    }

    /// Gives up waiting.
    pub(super) fn finish(&mut self, open: &mut impl FnMut(u64, &str) -> bool) {
        if !self.pieces.is_empty() {
            let line = self.pieces.join(" ");
            if awaits_ident(&line) {
                open(self.first_line, &line);
            }
            self.pieces.clear();
        }
    }

    fn is_continued_by(&self, number: u64, line: &str) -> bool {
        if self.pieces.is_empty() || number > self.first_line + self.pieces.len() as u64 {
            return false;
        }
        let so_far = self.pieces.join(" ");
        if is_bare_prefix(&so_far) {
            let before_severity = line.split_once("LOG:").map(|(before, _)| before);
            return before_severity.is_some_and(|rest| prefix::time(rest).is_none());
        }
        let has_total = |text: &str| text.contains(" total in ") || text.contains("Grand total");
        let is_new_line = (has_total(line) && (has_total(&so_far) || line.starts_with(' ')))
            || split_at_severity(line).is_some()
            || (line.starts_with("level: ") && !so_far.ends_with("LOG:"));
        !line.trim().is_empty() && !is_new_line
    }
}

/// Whether the line is a `log_line_prefix` that has lost its message, and perhaps its own end.
fn is_bare_prefix(line: &str) -> bool {
    !line.contains(":  ") && !is_unfinished(line) && prefix::time(line).is_some()
}

fn awaits_ident(line: &str) -> bool {
    line.trim_end().ends_with(" used:")
}

fn has_all_figures(line: &str) -> bool {
    line.contains(" total in ") && line.contains(" used")
}

/// Whether a line that is no part of a dump by itself begins as one does.
fn is_unfinished(line: &str) -> bool {
    const PHRASES: [&str; 5] = ["level:", " total", "logging", " more child", "Grand"];
    let line = line.trim_end();
    let ends_after_name =
        line.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end().ends_with(':');
    !line.ends_with('}') && (ends_after_name || PHRASES.iter().any(|phrase| line.contains(phrase)))
}
