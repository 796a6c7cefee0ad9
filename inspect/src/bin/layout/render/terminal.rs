//! Plain text, in ASCII so that it survives being pasted into an email.

use std::io::{self, Write};

use anstream::ColorChoice;

use super::document::{Block, Document, Figure, Table, Tone};
use super::grid;
use super::text::{printable, printable_lines, wrapped};

/// Sentences longer than this are hard to read, however wide the terminal.
const MAX_PROSE_WIDTH: usize = 100;
const MIN_WIDTH: usize = 20;
const HANGING_INDENT: &str = "  ";

/// What standard output can show.
pub(super) struct Screen {
    /// `None` for a pipe or a file, where nothing is wrapped, so that each row stays one line.
    width: Option<usize>,
    colour: bool,
}

impl Screen {
    pub(super) fn detect() -> Self {
        let stated = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        let measured = || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0);
        Self {
            width: stated.or_else(measured).map(|width: u16| MIN_WIDTH.max(width.into())),
            colour: anstream::AutoStream::choice(&io::stdout()) != ColorChoice::Never,
        }
    }

    pub(super) fn width(&self) -> Option<usize> {
        self.width
    }

    pub(super) fn write(&self, document: &Document, out: &mut impl Write) -> io::Result<()> {
        let mut wants_gap = false;
        for block in &document.blocks {
            if matches!(block, Block::Figure(figure) if !self.can_show(figure)) {
                continue;
            }
            if wants_gap {
                writeln!(out)?;
            }
            wants_gap = !matches!(block, Block::Title(_) | Block::Heading(_));
            match block {
                Block::Title(text) | Block::Heading(text) => self.write_heading(text, out)?,
                Block::Lines(lines) | Block::Summary(lines) => self.write_lines(lines, out)?,
                Block::Step(step) => self.write_lines(&step.lines(), out)?,
                Block::Table(table) => self.write_table(table, out)?,
                Block::Figure(figure) => {
                    writeln!(out, "{}", printable_lines(figure.text.as_deref().unwrap_or("")))?;
                }
            }
        }
        Ok(())
    }

    /// A picture made of text is no use once its lines wrap.
    fn can_show(&self, figure: &Figure) -> bool {
        let fits = |line: &str| self.width.is_none_or(|width| line.chars().count() <= width);
        figure.text.as_ref().is_some_and(|text| text.lines().all(fits))
    }

    fn wrapped(&self, line: &str) -> String {
        let line = printable(line);
        let Some(width) = self.width else {
            return line.into_owned();
        };
        let prose = width.min(MAX_PROSE_WIDTH);
        if line.chars().count() <= prose && line.is_ascii() {
            return line.into_owned();
        }
        let text = line.trim_start_matches(' ');
        let lead = &line[..(line.len() - text.len()).min(prose / 2)];
        let indent = lead.len() + HANGING_INDENT.len();
        let lines = wrapped(text, prose - indent, width - indent);
        format!("{lead}{}", lines.join(&format!("\n{lead}{HANGING_INDENT}")))
    }

    fn write_lines(&self, lines: &[String], out: &mut impl Write) -> io::Result<()> {
        lines.iter().try_for_each(|line| writeln!(out, "{}", self.wrapped(line)))
    }

    fn write_heading(&self, text: &str, out: &mut impl Write) -> io::Result<()> {
        let (on, off) = if self.colour { ("\x1b[1m", "\x1b[0m") } else { ("", "") };
        writeln!(out, "{on}{}{off}", self.wrapped(text))
    }

    fn write_table(&self, table: &Table, out: &mut impl Write) -> io::Result<()> {
        grid::draw(table, self.width, |line, tone| {
            let style = match tone {
                Tone::Quiet if self.colour => "\x1b[2m",
                Tone::Good if self.colour => "\x1b[32m",
                Tone::Warning if self.colour => "\x1b[33m",
                _ => return writeln!(out, "{line}"),
            };
            writeln!(out, "{style}{line}\x1b[0m")
        })
    }
}
