//! Turns a file of any supported form into dumps, telling the form by its content.
//!
//! A saved view is all rows, so it is read whole. A log is mostly other things, so it streams.

mod decode;
mod hierarchy;
mod log;
mod number;
mod saved;
mod view;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context as _, ensure};

use super::dump::{Dump, Extent, TOP_CONTEXT};
use super::secrets;
use crate::render;

/// A saved view must begin within this many bytes.
const HEAD_BYTES: u64 = 256 * 1024;

/// The dumps in `path`, or in standard input for `-`, in the order in which they begin.
///
/// With `only_pid`, other backends' dumps are dropped as they are read, and none may be left.
pub(crate) fn file(path: &Path, only_pid: Option<u32>) -> anyhow::Result<Vec<Dump>> {
    if path == Path::new("-") {
        let name = "standard input";
        return stream(Box::new(io::stdin().lock()), name, only_pid).context(name);
    }
    let name = path.display().to_string();
    let file = File::open(path).with_context(|| {
        let is_server = name.contains("://") || name.contains('=');
        let hint = if is_server { " (a server is read with --connect)" } else { "" };
        format!("cannot open {}{hint}", secrets::masked(&name, &name))
    })?;
    stream(Box::new(file), &name, only_pid).context(name)
}

fn stream(raw: Box<dyn Read>, name: &str, only_pid: Option<u32>) -> anyhow::Result<Vec<Dump>> {
    let mut input = decode::Text::new(raw)?;
    let mut bytes = Vec::new();
    input.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes)?;
    let head = decode::to_string(bytes.clone());

    let mut dumps;
    let is_saved_report = saved::begins_in(&head);
    if is_saved_report || view::begins_in(&head) {
        input.read_to_end(&mut bytes)?;
        let text = decode::to_string(bytes);
        dumps = if is_saved_report { saved::read(&text, name)? } else { view::read(&text, name)? };
        ensure!(!dumps.is_empty(), explain_absence(&head));
        if let Some(last) = dumps.last_mut().filter(|_| input.ended_early()) {
            last.extent = Extent::CutShort("the compressed file ends early".to_owned());
        }
        dumps.retain(|dump| only_pid.is_none_or(|pid| dump.origin.pid == Some(pid)));
    } else {
        let log = log::read(bytes.as_slice().chain(&mut input), name, only_pid)?;
        if input.ended_early() {
            render::warning(&format!("{name} is incomplete: the compressed data ends early"));
        }
        ensure!(log.had_dumps, explain_absence(&head));
        dumps = log.dumps;
    }
    if let [only] = dumps.as_mut_slice() {
        // A line number helps only to tell dumps apart.
        name.clone_into(&mut only.origin.source);
    }
    Ok(dumps)
}

/// The file holds no dump.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct NoDump(&'static str);

fn explain_absence(head: &str) -> NoDump {
    NoDump(if head.trim().is_empty() {
        "the file is empty, so it holds no memory-context dump"
    } else if head.contains("pg_log_backend_memory_contexts") {
        "no memory-context dump found. pg_log_backend_memory_contexts() writes to the server's log, \
         not to the client, so give that log"
    } else if head.contains("_bytes") || head.contains(TOP_CONTEXT) {
        "no memory-context dump found. Saved rows need a header with name and two of total_bytes, \
         used_bytes and free_bytes, and at least one whole row below it"
    } else {
        "no memory-context dump found. Give the saved rows of pg_backend_memory_contexts, a server \
         log after pg_log_backend_memory_contexts(pid), or a report from slabfit-alloc"
    })
}
