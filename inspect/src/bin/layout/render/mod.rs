//! Everything that the command prints: results to standard output, the rest to standard error.

mod document;
pub(crate) mod figures;
mod grid;
mod html;
mod markdown;
pub(crate) mod names;
mod terminal;
pub(crate) mod text;

use std::io::{self, BufWriter, Write};

use serde::Serialize;

pub(crate) use document::{Column, Document, Figure, Step, Table, Tone};

/// The version of every JSON document. Keys may be added under it, never changed.
const JSON_SCHEMA: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Table,
    Json,
    Markdown,
    Html,
}

#[derive(clap::Args)]
pub(crate) struct OutputArgs {
    /// How to print the result
    #[arg(long, value_enum, default_value = "table")]
    pub(crate) format: Format,
}

impl Format {
    /// Prints a result, building only the form that was asked for. `json` must give a struct.
    pub(crate) fn print<J: Serialize>(
        self,
        document: impl FnOnce() -> anyhow::Result<Document>,
        json: impl FnOnce() -> anyhow::Result<J>,
    ) -> anyhow::Result<()> {
        let mut out = stdout();
        match self {
            Self::Table => terminal::Screen::detect().write(&document()?, &mut out)?,
            Self::Markdown => markdown::write(&document()?, &mut out)?,
            Self::Html => html::write(&document()?, &mut out)?,
            Self::Json => write_json(&Versioned { schema: JSON_SCHEMA, body: json()? }, &mut out)?,
        }
        Ok(out.flush()?)
    }
}

/// Standard output, buffered. Callers flush it, so that a failed write is reported.
pub(crate) fn stdout() -> impl Write {
    BufWriter::with_capacity(64 * 1024, io::stdout().lock())
}

#[derive(Serialize)]
struct Versioned<J> {
    schema: u32,
    #[serde(flatten)]
    body: J,
}

pub(crate) fn write_json(value: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    let json = serde_json::to_string_pretty(value)?;
    // JSON escapes only the C0 controls, but a terminal obeys others too. They occur in strings only.
    let mut written = 0;
    for (at, found) in json.match_indices(|c: char| c >= '\x7f' && text::is_unsafe(c)) {
        let code = found.chars().next().map_or(0, u32::from);
        write!(out, "{}\\u{code:04x}", &json[written..at])?;
        written = at + found.len();
    }
    writeln!(out, "{}", &json[written..])
}

pub(crate) fn warning(message: &str) {
    complain("\x1b[1;33mwarning\x1b[0m", message);
}

/// The first few, and one line for the rest. JSON has them all.
pub(crate) fn first_warnings(messages: &[String]) {
    const MAX_SHOWN: usize = 10;
    messages.iter().take(MAX_SHOWN).for_each(|message| warning(message));
    if let Some(hidden @ 1..) = messages.len().checked_sub(MAX_SHOWN) {
        warning(&format!("and {hidden} more; --format json lists them all"));
    }
}

pub(crate) fn error(message: &str) {
    complain("\x1b[1;31merror\x1b[0m", message);
}

fn complain(label: &str, message: &str) {
    // With standard error closed there is nowhere left to report to.
    let _ = writeln!(anstream::stderr(), "{label}: {}", text::printable_lines(message));
}
