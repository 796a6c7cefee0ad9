//! Takes a message out of its line in a stderr log, a csvlog or a jsonlog.
//!
//! A message counts only where the server would have put it, so a logged statement that quotes a
//! dump is not taken for one.

use std::borrow::Cow;

use csv_core::{ReadRecordResult, ReaderBuilder};
use serde::Deserialize;

use super::message::{self, Message};
use crate::contexts::dump::TOP_CONTEXT;
use crate::contexts::read::number;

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
    csv: [CsvLog; 3],
    /// The width of what a collector such as journald put before the current indented dump.
    margin: usize,
}

impl Default for Opener {
    fn default() -> Self {
        // The server writes commas, and a spreadsheet may save the file with the others.
        Self { csv: [b',', b';', b'\t'].map(CsvLog::new), margin: 0 }
    }
}

impl Opener {
    /// Calls `deliver` if `line` is part of a dump.
    pub(super) fn open(&mut self, line: &str, deliver: &mut dyn FnMut(Entry)) {
        let line = line.trim_start_matches('\u{feff}');
        if line.starts_with('{')
            && let Ok(record) = serde_json::from_str::<JsonLog>(line)
        {
            let pid = record.pid.and_then(|pid| number::id(&pid.to_string()));
            match (pid, message::logged(&record.message)) {
                (Some(pid), Some(message)) => {
                    deliver(Entry { sender: Sender::Pid(pid), stamp: &record.timestamp, message });
                }
                (Some(_), None) => {}
                (None, _) => self.open_text(record.message.trim_end(), deliver),
            }
        } else {
            self.open_text(line, deliver);
        }
    }

    fn open_text(&mut self, line: &str, deliver: &mut dyn FnMut(Entry)) {
        let tagged = split_at_severity(line);
        let (prefix, text) = tagged.unwrap_or(("", line));
        if let Some(message) = message::logged(without_sqlstate(text))
            && (tagged.is_some() || !matches!(message, Message::GrandTotal(_)))
        {
            return deliver(Entry { sender: Sender::Prefix(prefix), stamp: prefix, message });
        }
        for csv in &mut self.csv {
            if let Some([stamp, pid, text]) = csv.fields(line)
                && let Some(pid) = number::id(pid)
            {
                if let Some(message) = message::logged(text) {
                    deliver(Entry { sender: Sender::Pid(pid), stamp, message });
                }
                return;
            }
        }
        // A tab continues a message of several lines.
        let is_quotation = tagged.is_some_and(|(prefix, _)| !prefix.contains(" total in "));
        if !is_quotation && !line.starts_with('\t') {
            self.open_indented(line, deliver);
        }
    }

    fn open_indented(&mut self, line: &str, deliver: &mut dyn FnMut(Entry)) {
        if let Some(Message::Line { subject: message::Subject::Context { name, .. }, .. }) =
            message::indented(line)
            && let Some(before) = name.strip_suffix(TOP_CONTEXT)
            && (before.is_empty() || before.ends_with([' ', '\t']))
        {
            self.margin = line.len() - line.trim_start_matches(' ').len() + before.len();
        }
        let Some((stamp, text)) = line.split_at_checked(self.margin) else {
            return;
        };
        if let Some(message) = message::indented(text) {
            if matches!(message, Message::GrandTotal(_)) {
                self.margin = 0;
            }
            deliver(Entry { sender: Sender::Direct, stamp, message });
        }
    }
}

/// Splits around the first severity, such as `LOG:  `, which the server may have translated.
fn split_at_severity(line: &str) -> Option<(&str, &str)> {
    memchr::memchr_iter(b':', line.as_bytes()).find_map(|at| {
        let (before, after) = (&line[..at], line[at + 1..].strip_prefix(' ')?);
        let is_tag = |c: char| c.is_uppercase() || (c.is_alphabetic() && !c.is_ascii());
        let prefix = before.trim_end_matches(is_tag);
        // Mail and web pages fold the two spaces into one.
        let is_severity =
            before.ends_with("LOG") || (prefix.len() < before.len() && after.starts_with(' '));
        is_severity.then(|| (prefix, after.trim_start_matches(' ')))
    })
}

/// `log_error_verbosity = verbose` puts this before each message.
fn without_sqlstate(text: &str) -> &str {
    text.strip_prefix("00000: ").unwrap_or(text)
}

/// A jsonlog record, or a container runtime's wrapper around a line of text.
#[derive(Deserialize)]
struct JsonLog<'a> {
    #[serde(borrow, alias = "log")]
    message: Cow<'a, str>,
    /// Log shippers turn it into text or a float.
    pid: Option<serde_json::Value>,
    #[serde(borrow, default)]
    timestamp: Cow<'a, str>,
}

struct CsvLog {
    reader: csv_core::Reader,
    text: Vec<u8>,
}

impl CsvLog {
    const TIME: usize = 0;
    const PID: usize = 3;
    const MESSAGE: usize = 13;

    fn new(delimiter: u8) -> Self {
        Self { reader: ReaderBuilder::new().delimiter(delimiter).build(), text: Vec::new() }
    }

    /// The time, PID and message, if the line has that many fields.
    fn fields(&mut self, line: &str) -> Option<[&str; 3]> {
        if !line.starts_with(|c: char| c.is_ascii_digit() || c == '"') {
            return None;
        }
        self.reader.reset();
        self.text.resize(line.len(), 0);
        let mut ends = [0; Self::MESSAGE + 1];
        let (result, ..) = self.reader.read_record(line.as_bytes(), &mut self.text, &mut ends);
        if result != ReadRecordResult::OutputEndsFull {
            return None;
        }
        let field = |index: usize| {
            let start = index.checked_sub(1).map_or(0, |previous| ends[previous]);
            str::from_utf8(&self.text[start..ends[index]]).ok().map(str::trim)
        };
        Some([field(Self::TIME)?, field(Self::PID)?, field(Self::MESSAGE)?])
    }
}
