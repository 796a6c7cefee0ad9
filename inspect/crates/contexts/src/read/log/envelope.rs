//! Takes a message out of its line in a stderr log, a csvlog or a jsonlog.
//!
//! A message counts only where the server would have put it, so a logged statement that quotes a
//! dump is not taken for one.

use super::json;
use super::margin::Margin;
use super::message::{self, Message, Subject};
use crate::dump::TOP_CONTEXT;
use crate::read::csv::Csv;
use crate::read::number;

pub(super) struct Entry<'a> {
    pub(super) sender: Sender<'a>,
    /// Text that may hold the time.
    pub(super) stamp: &'a str,
    pub(super) message: Message<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Sender<'a> {
    Pid(u32),
    /// The expanded `log_line_prefix`, which may or may not hold a PID.
    Prefix(&'a str),
    /// Written straight to standard error.
    Direct,
}

pub(super) struct Opener {
    csv: [Csv; 3],
    /// Of the indented dump that is under way.
    margin: Option<Margin>,
}

impl Default for Opener {
    fn default() -> Self {
        // The server writes commas, and a spreadsheet may save the file with the others.
        Self { csv: [b',', b';', b'\t'].map(Csv::new), margin: None }
    }
}

impl Opener {
    /// Calls `deliver` if `line` is part of a dump.
    pub(super) fn open(&mut self, line: &str, deliver: &mut dyn FnMut(Entry)) {
        let line = line.trim_start_matches('\u{feff}');
        // JSON after a severity is part of a statement.
        let is_quoted = |at: usize| split_at_severity(&line[..at]).is_some();
        let may_be_json = line.find('"').is_some_and(|at| !is_quoted(at));
        let mut open_field = |field: json::Text| {
            for text in field.text.lines().filter(|text| !text.trim().is_empty()) {
                match (field.pid, message::logged(text)) {
                    (Some(pid), Some(message)) => {
                        return deliver(Entry {
                            sender: Sender::Pid(pid),
                            stamp: field.stamp,
                            message,
                        });
                    }
                    _ if text.starts_with("statement: ") || text.starts_with("duration: ") => {
                        return;
                    }
                    _ => self.open_text(text.trim_end(), deliver),
                }
            }
        };
        if !(may_be_json && json::texts(line, &mut open_field)) {
            self.open_text(line, deliver);
        }
    }

    fn open_text(&mut self, line: &str, deliver: &mut dyn FnMut(Entry)) {
        let tagged = split_at_severity(line);
        let (prefix, text) = tagged.unwrap_or(("", line));
        if let Some(message) = message::logged(without_sqlstate(text))
            && (tagged.is_some() || !matches!(message, Message::GrandTotal(_)))
        {
            // An indented dump that was logged line by line ends with a message like any other.
            let is_indented = self.margin.take_if(|margin| margin.is_logged).is_some()
                && matches!(message, Message::GrandTotal(_));
            let sender = if is_indented { Sender::Direct } else { Sender::Prefix(prefix) };
            return deliver(Entry { sender, stamp: prefix, message });
        }
        for csv in &mut self.csv {
            if let Some([stamp, pid, text]) = csvlog_fields(csv, line)
                && let Some(pid) = number::id(pid)
            {
                if let Some(message) = message::logged(text) {
                    deliver(Entry { sender: Sender::Pid(pid), stamp, message });
                }
                return;
            }
        }
        // A tab continues a message of several lines.
        let is_in_message = line.starts_with('\t')
            || tagged.is_some_and(|(prefix, _)| !prefix.contains(" total in "));
        let is_dump = text.starts_with(TOP_CONTEXT)
            || self.margin.as_ref().is_some_and(|margin| margin.is_logged || tagged.is_none());
        if !is_in_message || is_dump {
            self.open_indented(line, is_in_message, deliver);
        }
    }

    fn open_indented(&mut self, line: &str, is_logged: bool, deliver: &mut dyn FnMut(Entry)) {
        if line.contains(TOP_CONTEXT)
            && let Some(Message::Line { subject: Subject::Context { name, .. }, .. }) =
                message::indented(line)
            && let Some(before) = name.strip_suffix(TOP_CONTEXT)
            && !before.ends_with(char::is_alphanumeric)
        {
            let width = line.len() - line.trim_start_matches([' ', '\t']).len() + before.len();
            self.margin = Some(Margin::new(&line[..width], is_logged));
        }
        let width = self.margin.as_ref().and_then(|margin| margin.width_in(line)).unwrap_or(0);
        let after = |width: usize| Some((&line[..width], message::indented(&line[width..])?));
        let Some((stamp, message)) = after(width).or_else(|| after(0)) else { return };
        if matches!(message, Message::GrandTotal(_)) {
            self.margin = None;
        }
        deliver(Entry { sender: Sender::Direct, stamp, message });
    }
}

/// Splits around the severity, such as `LOG:  `, which the server may have translated.
///
/// A prefix with `%i:  ` in it has a command tag that looks just like one. So an unknown word counts
/// only if no `LOG:` with a dump's message follows it.
pub(super) fn split_at_severity(line: &str) -> Option<(&str, &str)> {
    const KNOWN: [&str; 11] = [
        "LOG",
        "STATEMENT",
        "DETAIL",
        "CONTEXT",
        "QUERY",
        "HINT",
        "ERROR",
        "FATAL",
        "WARNING",
        "NOTICE",
        "INFO",
    ];
    let mut first_unknown = None;
    for at in memchr::memchr_iter(b':', line.as_bytes()) {
        let (before, Some(after)) = (&line[..at], line[at + 1..].strip_prefix(' ')) else {
            continue;
        };
        let is_tag = |c: char| c.is_uppercase() || (c.is_alphabetic() && !c.is_ascii());
        let prefix = before.trim_end_matches(is_tag);
        // Mail and web pages fold the two spaces into one.
        if !(before.ends_with("LOG") || (prefix.len() < before.len() && after.starts_with(' '))) {
            continue;
        }
        let split = (prefix, after.trim_start_matches(' '));
        let is_message = || {
            !prefix.ends_with(['\'', '"']) && message::logged(without_sqlstate(split.1)).is_some()
        };
        if KNOWN.contains(&&before[prefix.len()..]) {
            return first_unknown.filter(|_| !is_message()).or(Some(split));
        } else if is_message() {
            return Some(split);
        }
        first_unknown.get_or_insert(split);
    }
    first_unknown
}

/// `log_error_verbosity = verbose` puts this before each message.
fn without_sqlstate(text: &str) -> &str {
    text.strip_prefix("00000: ").unwrap_or(text)
}

/// The time, PID and message, if the line has as many fields as those of a csvlog.
fn csvlog_fields<'a>(csv: &'a mut Csv, line: &str) -> Option<[&'a str; 3]> {
    const TIME: usize = 0;
    const PID: usize = 3;
    const MESSAGE: usize = 13;
    if !line.starts_with(|c: char| c.is_ascii_digit() || c == '"') {
        return None;
    }
    csv.read(line, line.len());
    Some([csv.field(TIME)?, csv.field(PID)?, csv.field(MESSAGE)?].map(str::trim))
}
