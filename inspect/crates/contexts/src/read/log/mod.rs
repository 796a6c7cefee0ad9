//! Dumps in a server's log, and the indented dumps of out-of-memory errors and `slabfit-alloc`.
//!
//! `scan` finds the few lines that matter, `wrapping` mends them, `envelope` unwraps them, `message`
//! parses them, and this module sorts them into drafts, because backends write to one log at once.

mod draft;
mod envelope;
mod json;
mod margin;
mod message;
mod prefix;
mod scan;
mod wrapping;

use std::cell::Cell;
use std::io::Read;
use std::ops::RangeInclusive;

use foldhash::HashMap;

use self::draft::{Draft, Writer};
use self::envelope::{Entry, Sender};
use self::message::{Message, Subject};
use self::prefix::Prefixes;
use super::unreadable;
use crate::dump::{Dump, Names, TOP_CONTEXT};
use slabfit_binary::Error;

pub(super) struct Log {
    pub(super) dumps: Vec<Dump>,
    /// Counts the dumps that were not wanted too.
    pub(super) had_dumps: bool,
}

pub(super) fn read(input: impl Read, name: &str, only_pid: Option<u32>) -> Result<Log, Error> {
    let mut collector = Collector { only_pid, ..Collector::default() };
    let (mut envelopes, mut joiner) = (envelope::Opener::default(), wrapping::Joiner::default());
    let (latest_line, blank_lines) = (Cell::new(0_u64), Cell::new(0));
    let mut open = |line_number: u64, line: &str| {
        let [first, last] =
            [line_number, latest_line.get()].map(|at| at.saturating_sub(blank_lines.get()));
        let before = collector.messages;
        envelopes.open(line, &mut |entry| collector.add(line_number, first..=last, entry));
        collector.messages > before
    };
    scan::candidate_lines(input, |number, line| {
        let is_blank = line.chars().all(|each| each == '>' || each.is_whitespace());
        // A carriage return alone does not advance the number.
        let is_new = latest_line.replace(number) < number;
        blank_lines.set(blank_lines.get() + u64::from(is_blank && is_new));
        joiner.add(number, line, &mut open);
    })
    .map_err(unreadable)?;
    joiner.finish(&mut open);

    collector.close(Writer::Unnamed);
    let Collector { open, mut closed, messages, mut names, .. } = collector;
    closed.extend(open.into_values());
    closed.sort_by_key(|draft| draft.order);
    if closed.iter().all(|draft| draft.is_reversed) {
        closed.reverse();
    }
    let mut dumps = Vec::with_capacity(closed.len());
    for draft in closed {
        dumps.extend(draft.finish(name, &mut names)?);
    }
    Ok(Log { dumps, had_dumps: messages > 0 })
}

#[derive(Default)]
struct Collector {
    only_pid: Option<u32>,
    prefixes: Prefixes,
    names: Names,
    open: HashMap<Writer, Draft>,
    closed: Vec<Draft>,
    messages: u64,
}

impl Collector {
    /// `span` has the lines that the entry was wrapped over, numbered without blank ones.
    fn add(
        &mut self,
        line_number: u64,
        span: RangeInclusive<u64>,
        Entry { sender, stamp, message }: Entry,
    ) {
        self.messages += 1;
        let writer = self.writer(sender, &message);
        if let Message::Start { pid } = message
            && self.end_reversed(writer, pid, stamp)
        {
            return;
        }
        // An unnamed writer gives its PID in the dump's first message, so it is judged at the end.
        if writer != Writer::Unnamed
            && self.only_pid.is_some_and(|pid| writer != Writer::Backend(pid))
        {
            return;
        }
        if matches!(message, Message::Line { .. })
            && let Some(successor) = self.open.get_mut(&writer).and_then(Draft::give_up_root)
        {
            self.close(writer);
            self.open.insert(writer, successor);
        }
        let order = self.messages;
        let fresh = || Draft {
            writer,
            order,
            first_line: line_number,
            pid: if let Writer::Backend(pid) = writer { Some(pid) } else { None },
            time: prefix::time(stamp),
            ..Draft::default()
        };
        if let Some(draft) = self.open.get_mut(&writer)
            && begins_another(&message, draft)
        {
            if matches!(message, Message::Line { level, .. } if draft.could_end_with_root(level)) {
                draft.is_reversed = true;
                draft.successor = Some(Box::new(fresh()));
            } else {
                self.close(writer);
            }
        }
        let draft = self.open.entry(writer).or_insert_with(fresh);
        match message {
            Message::Start { pid } => (draft.pid, draft.is_announced) = (Some(pid), true),
            Message::Line { level, subject, usage } => {
                draft.is_interrupted |=
                    !draft.contexts.is_empty() && *span.start() > draft.last_line + 1;
                draft.last_line = *span.end();
                draft.add(line_number, level, subject, usage, &mut self.names);
            }
            Message::GrandTotal(usage) => {
                draft.grand_total = Some(usage);
                draft.is_reversed = draft.contexts.is_empty();
                if !draft.is_reversed {
                    self.close(writer);
                }
            }
        }
    }

    /// Newest first, a dump ends with its first message. Only that shows where a prefix has the
    /// PID, so the lines before it may have seemed to have none.
    fn end_reversed(&mut self, writer: Writer, pid: u32, stamp: &str) -> bool {
        for writer in [writer, Writer::Unnamed] {
            if let Some(draft) = self.open.get_mut(&writer)
                && draft.is_reversed
                && draft.ends_with_root()
            {
                draft.pid = Some(pid);
                draft.time = prefix::time(stamp).or(draft.time.take());
                self.close(writer);
                return true;
            }
        }
        false
    }

    fn close(&mut self, writer: Writer) {
        let is_wanted = |draft: &Draft| self.only_pid.is_none_or(|pid| draft.pid == Some(pid));
        self.closed.extend(self.open.remove(&writer).filter(is_wanted));
    }

    fn writer(&mut self, sender: Sender, message: &Message) -> Writer {
        match sender {
            Sender::Pid(pid) => Writer::Backend(pid),
            // Messages copied out of a log viewer have no prefix, and their total looks direct.
            Sender::Direct
                if matches!(message, Message::GrandTotal(_))
                    && !self.open.contains_key(&Writer::Direct) =>
            {
                Writer::Unnamed
            }
            Sender::Direct => {
                self.adopt_lone_total();
                Writer::Direct
            }
            Sender::Prefix(prefix) => {
                let pid = match *message {
                    Message::Start { pid } => self.prefixes.learn(prefix, pid).then_some(pid),
                    _ => self.prefixes.pid(prefix),
                };
                pid.map_or(Writer::Unnamed, Writer::Backend)
            }
        }
    }

    /// A total with nothing before it, and an indented line next, starts an indented dump.
    fn adopt_lone_total(&mut self) {
        let is_lone = |draft: &Draft| draft.is_reversed && draft.order + 1 == self.messages;
        if self.open.get(&Writer::Unnamed).is_some_and(is_lone)
            && let Some(draft) = self.open.remove(&Writer::Unnamed)
        {
            self.close(Writer::Direct);
            self.open.insert(Writer::Direct, Draft { writer: Writer::Direct, ..draft });
        }
    }
}

/// Whether `message` cannot belong to the dump in `draft`.
fn begins_another(message: &Message, draft: &Draft) -> bool {
    let is_root = matches!(
        message,
        Message::Line { subject: Subject::Context { name: TOP_CONTEXT, .. }, .. }
    );
    match message {
        Message::Start { .. } => true,
        Message::GrandTotal(_) => draft.is_reversed,
        // A root straight after a total starts the next dump of a log in the usual order.
        Message::Line { level, .. } if draft.is_reversed => {
            let is_first = is_root || (draft.writer == Writer::Direct && *level == 0);
            draft.ends_with_root() || (is_first && draft.contexts.is_empty())
        }
        Message::Line { .. } => is_root && !draft.contexts.is_empty(),
    }
}
