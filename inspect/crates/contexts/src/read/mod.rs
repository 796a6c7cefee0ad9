//! Turns a file of any supported form into dumps, telling the form by its content.
//!
//! A saved view is all rows, so it is read whole. A log is mostly other things, so it streams.

mod csv;
mod decode;
mod hierarchy;
mod log;
mod number;
mod saved;
mod view;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::dump::{Dump, Extent, TOP_CONTEXT};
use super::secrets;
use slabfit_binary::text;
use slabfit_binary::{Error, ErrorKind, Remedy};

/// A saved view must begin within this many bytes.
const HEAD_BYTES: u64 = 256 * 1024;

/// What one file or connection gave.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// In the order in which they begin.
    pub dumps: Vec<Dump>,
    /// What the user should know about the input as a whole.
    pub warnings: Vec<String>,
}

/// As [`read`], from a file.
pub fn read_file(path: impl AsRef<Path>, only_pid: Option<u32>) -> Result<Reading, Error> {
    let name = path.as_ref().display().to_string();
    let file = File::open(path).map_err(|cause| {
        let mut error =
            Error::new(ErrorKind::Io, format!("cannot open {}", secrets::masked(&name, &name)));
        if name.contains("://") || name.contains('=') {
            error = error.followed_by(" (").advising(Remedy::Connect).followed_by(")");
        }
        error.followed_by(format_args!(": {cause}"))
    })?;
    read(file, &name, only_pid)
}

/// Reads saved rows of `pg_backend_memory_contexts`, a server's log, or a report of `slabfit-alloc`
/// or of `layout contexts`. Messages call the input `name`.
///
/// With `only_pid`, other backends' dumps are dropped as they are read, and none may be left.
/// Input with no dump at all is an error of the kind [`ErrorKind::NoDump`].
pub fn read(input: impl Read, name: &str, only_pid: Option<u32>) -> Result<Reading, Error> {
    stream(Box::new(input), name, only_pid).map_err(|error| error.within(name))
}

fn stream(raw: Box<dyn Read + '_>, name: &str, only_pid: Option<u32>) -> Result<Reading, Error> {
    let mut input = decode::Text::new(raw)?;
    let mut bytes = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes).map_err(unreadable)?;
    let head = text_of(&bytes);

    let (mut dumps, mut warnings) = (Vec::new(), Vec::new());
    let is_saved_report = saved::begins_in(&head);
    if is_saved_report || view::begins_in(&head) {
        input.read_to_end(&mut bytes).map_err(unreadable)?;
        let text = text_of(&bytes);
        dumps.extend(if is_saved_report {
            saved::read(&text, name)?
        } else {
            view::read(&text, name)?
        });
        let last = dumps.last_mut().ok_or_else(|| explain_absence(&head))?;
        if input.ended_early() {
            last.extent = Extent::CutShort("the compressed file ends early".to_owned());
        }
        dumps.retain(|dump| only_pid.is_none_or(|pid| dump.origin.pid == Some(pid)));
    } else {
        let log = log::read(bytes.as_slice().chain(&mut input), name, only_pid)?;
        if !log.had_dumps && input.ended_early() {
            return Err(explain_absence(&head).within("the compressed data ends early"));
        } else if !log.had_dumps {
            return Err(explain_absence(&head));
        } else if input.ended_early() {
            warnings.push(format!("{name} is incomplete: the compressed data ends early"));
        }
        dumps = log.dumps;
    }
    if let [only] = dumps.as_mut_slice() {
        // A line number helps only to tell dumps apart.
        name.clone_into(&mut only.origin.source);
    }
    Ok(Reading { dumps, warnings })
}

/// JSON, as one value or as several, is not tidied, since that would change its strings.
fn text_of(bytes: &[u8]) -> String {
    let text = text::decode(bytes);
    let mut values = serde_json::Deserializer::from_str(&text).into_iter::<serde::de::IgnoredAny>();
    let line_end = if text.contains('\n') { "" } else { "\n" };
    if values.all(|value| value.is_ok()) {
        text.replace('\r', line_end)
    } else {
        text::tidied(&text)
    }
}

fn unreadable(cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, cause.to_string())
}

fn explain_absence(head: &str) -> Error {
    let message = if head.trim().is_empty() {
        "the file is empty, so it holds no memory-context dump"
    } else if head.contains("pg_log_backend_memory_contexts") {
        "no memory-context dump found. pg_log_backend_memory_contexts() writes to the server's log, \
         not to the client, so give that log"
    } else if head.contains("_bytes") || head.contains(TOP_CONTEXT) {
        "no memory-context dump found. Saved rows need a header with name and total_bytes or \
         used_bytes, and at least one whole row below it, with quotes around any value that holds \
         the separator"
    } else {
        "no memory-context dump found. Give the saved rows of pg_backend_memory_contexts, a server \
         log after pg_log_backend_memory_contexts(pid), or a report from slabfit-alloc"
    };
    Error::new(ErrorKind::NoDump, message)
}
