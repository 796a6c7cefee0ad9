//! Dumps in a server's log, and the indented dumps of out-of-memory errors and `slabfit-alloc`.
//!
//! `scan` finds the few lines that matter, `envelope` unwraps them, `message` parses them, and
//! this module sorts them into dumps, because backends write to one log at once.

mod envelope;
mod message;
mod prefix;
mod scan;

use std::io::Read;

use foldhash::HashMap;

use self::envelope::{Entry, Sender};
use self::message::{Message, Subject};
use self::prefix::Prefixes;
use super::{hierarchy, unreadable};
use crate::contexts::dump::{Context, Dump, Extent, Names, Origin, TOP_CONTEXT, Usage};
use crate::error::Error;
use crate::text::grouped;

pub(super) struct Log {
    pub(super) dumps: Vec<Dump>,
    /// Counts the dumps that were not wanted too.
    pub(super) had_dumps: bool,
}

pub(super) fn read(input: impl Read, name: &str, only_pid: Option<u32>) -> Result<Log, Error> {
    let mut collector = Collector { only_pid, ..Collector::default() };
    let mut envelopes = envelope::Opener::default();
    scan::candidate_lines(input, |line_number, line| {
        envelopes.open(line, &mut |entry| collector.add(line_number, entry));
    })
    .map_err(unreadable)?;

    collector.close(Writer::Unnamed);
    let Collector { open, mut closed, messages, .. } = collector;
    closed.extend(open.into_values());
    closed.sort_by_key(|draft| draft.order);
    let dumps = closed.into_iter().map(|draft| draft.finish(name));
    Ok(Log { dumps: dumps.collect::<Result<_, _>>()?, had_dumps: messages > 0 })
}

/// Whose dump a line belongs to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Writer {
    Backend(u32),
    /// A log whose prefix has no PID.
    Unnamed,
    /// An indented dump, which bypasses the log's format.
    Direct,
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
    fn add(&mut self, line_number: u64, Entry { sender, stamp, message }: Entry) {
        self.messages += 1;
        let writer = self.writer(sender, &message);
        // An unnamed writer gives its PID in the dump's first message, so it is judged at the end.
        if writer != Writer::Unnamed
            && self.only_pid.is_some_and(|pid| writer != Writer::Backend(pid))
        {
            return;
        }
        if self.open.get(&writer).is_some_and(|draft| draft.is_ended_by(&message, writer)) {
            self.close(writer);
        }
        let draft = self.open.entry(writer).or_insert_with(|| Draft {
            order: self.messages,
            first_line: line_number,
            pid: if let Writer::Backend(pid) = writer { Some(pid) } else { None },
            time: prefix::time(stamp),
            ..Draft::default()
        });
        match message {
            Message::Start { pid } => draft.pid = Some(pid),
            Message::Line { level, subject, usage } => {
                draft.add(level, subject, usage, &mut self.names);
            }
            Message::GrandTotal(usage) => {
                draft.grand_total = Some(usage);
                self.close(writer);
            }
        }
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
            Sender::Direct => Writer::Direct,
            Sender::Prefix(prefix) => {
                let pid = match *message {
                    Message::Start { pid } => self.prefixes.learn(prefix, pid).then_some(pid),
                    _ => self.prefixes.pid(prefix),
                };
                pid.map_or(Writer::Unnamed, Writer::Backend)
            }
        }
    }
}

/// A dump whose lines are still arriving.
#[derive(Default)]
struct Draft {
    /// The number of its first message.
    order: u64,
    first_line: u64,
    pid: Option<u32>,
    time: Option<String>,
    contexts: Vec<Context>,
    levels: Vec<u32>,
    /// The rows from the root down to the latest one.
    ancestors: Vec<usize>,
    grand_total: Option<Usage>,
}

impl Draft {
    /// Whether `message` begins another dump, so that this one will never get its total.
    fn is_ended_by(&self, message: &Message, writer: Writer) -> bool {
        match *message {
            Message::Start { .. } => true,
            Message::Line { level, subject: Subject::Context { name, .. }, .. } => {
                let is_root = name == TOP_CONTEXT || (writer == Writer::Direct && level == 0);
                is_root && !self.contexts.is_empty()
            }
            _ => false,
        }
    }

    fn add(&mut self, level: u32, subject: Subject, usage: Usage, names: &mut Names) {
        while self.ancestors.pop_if(|row| self.levels[*row] >= level).is_some() {}
        let context = match subject {
            Subject::Context { name, ident } => {
                let ident = ident.map(Box::from);
                Context { name: names.share(name), ident, usage, count: 1, hidden: false }
            }
            Subject::Hidden { count } => {
                let parent = self.ancestors.last().map_or("?", |&row| &self.contexts[row].name);
                let name = names.share(&format!("(hidden children of {parent})"));
                Context { name, ident: None, usage, count, hidden: true }
            }
        };
        self.ancestors.push(self.contexts.len());
        self.contexts.push(context);
        self.levels.push(level);
    }

    fn finish(self, file: &str) -> Result<Dump, Error> {
        let source = format!("{file}:{}", self.first_line);
        let origin = Origin { source, pid: self.pid, time: self.time };
        let parents = hierarchy::depth_first(&self.levels).ok_or("some of its lines are missing");
        let mut dump = Dump::new(origin, self.contexts, parents, Extent::Whole)?;
        match self.grand_total {
            Some(stated) if stated == dump.usage => {}
            Some(stated) => {
                dump.extent = Extent::CutShort(format!(
                    "its lines add up to {} bytes ({} used) but its \"Grand total\" is {} ({} used). \
                     Lines were lost, or backends that wrote at once cannot be told apart \
                     without %p in log_line_prefix",
                    grouped(dump.usage.total),
                    grouped(dump.usage.used),
                    grouped(stated.total),
                    grouped(stated.used),
                ));
            }
            None => dump.extent = Extent::CutShort("it ends before its \"Grand total\"".to_owned()),
        }
        Ok(dump)
    }
}
