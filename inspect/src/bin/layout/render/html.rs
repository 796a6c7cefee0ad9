//! One self-contained page, which needs no network.

use std::io::{self, Write};

use askama::Template;

use super::document::{Block, ColumnKind, Document, Tone};
use super::text::printable;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    document: &'a Document,
}

pub(super) fn write(document: &Document, out: &mut impl Write) -> io::Result<()> {
    Page { document }.write_into(out)
}

impl ColumnKind {
    fn class(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Code => "code",
            Self::Number => "number",
        }
    }
}

impl Tone {
    fn class(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Quiet => "quiet",
            Self::Good => "good",
            Self::Warning => "warning",
        }
    }
}
