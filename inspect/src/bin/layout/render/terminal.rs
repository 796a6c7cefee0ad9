//! Plain text, in ASCII so that it survives being pasted into an email.

use std::io::{self, Write};

use anstream::ColorChoice;
use comfy_table::{
    Attribute, Cell, CellAlignment, Color, ColumnConstraint, ContentArrangement, LineStyle,
};

use super::document::{Block, ColumnKind, Document, Table, Tone};
use super::text::{printable, printable_lines};

/// Sentences longer than this are hard to read, however wide the terminal.
const MAX_PROSE_WIDTH: usize = 100;
const MIN_WIDTH: u16 = 20;
const COLUMN_GAP: u16 = 2;

/// What standard output can show.
pub(super) struct Screen {
    /// `None` for a pipe or a file, where nothing is wrapped, so that each row stays one line.
    width: Option<u16>,
    colour: bool,
}

impl Screen {
    pub(super) fn detect() -> Self {
        let stated = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        let measured = || terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0);
        Self {
            width: stated.or_else(measured).map(|width| width.max(MIN_WIDTH)),
            colour: anstream::AutoStream::choice(&io::stdout()) != ColorChoice::Never,
        }
    }

    pub(super) fn write(&self, document: &Document, out: &mut impl Write) -> io::Result<()> {
        let mut wants_gap = false;
        for block in &document.blocks {
            if matches!(block, Block::Figure(figure) if figure.text.is_none()) {
                continue;
            }
            if wants_gap {
                writeln!(out)?;
            }
            wants_gap = !matches!(block, Block::Title(_) | Block::Heading(_));
            match block {
                Block::Title(text) | Block::Heading(text) => self.write_heading(text, out)?,
                Block::Lines(lines) => {
                    for line in lines {
                        writeln!(out, "{}", self.wrapped(line))?;
                    }
                }
                Block::Verbatim(text) => writeln!(out, "{}", printable_lines(text))?,
                Block::Table(table) => self.write_table(table, out)?,
                Block::Figure(figure) => {
                    writeln!(out, "{}", printable_lines(figure.text.as_deref().unwrap_or("")))?;
                }
            }
        }
        Ok(())
    }

    fn wrapped(&self, line: &str) -> String {
        let line = printable(line);
        let Some(width) = self.width else {
            return line.into_owned();
        };
        let options = textwrap::Options::new(usize::from(width).min(MAX_PROSE_WIDTH))
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .subsequent_indent("  ");
        textwrap::fill(&line, options)
    }

    fn write_heading(&self, text: &str, out: &mut impl Write) -> io::Result<()> {
        let (on, off) = if self.colour { ("\x1b[1m", "\x1b[0m") } else { ("", "") };
        writeln!(out, "{on}{}{off}", self.wrapped(text))
    }

    fn write_table(&self, table: &Table, out: &mut impl Write) -> io::Result<()> {
        let mut drawn = comfy_table::Table::new();
        let rule = LineStyle { left: None, fill: Some('-'), junction: None, right: None };
        drawn.load_style(comfy_table::TableStyle::new().header_separator(rule)).force_no_tty();
        if self.colour {
            drawn.enforce_styling().style_text_only();
        }
        if let Some(width) = self.width {
            drawn.set_width(width).set_content_arrangement(ContentArrangement::Dynamic);
        }
        drawn.set_header(table.columns.iter().map(|column| printable(&column.heading)));
        for row in &table.rows {
            drawn.add_row(row.cells.iter().map(|text| self.cell(text, row.tone)));
        }
        for (index, column) in drawn.column_iter_mut().enumerate() {
            column.set_padding((if index == 0 { 0 } else { COLUMN_GAP }, 0));
            if table.columns[index].kind == ColumnKind::Number {
                column.set_cell_alignment(CellAlignment::Right);
                let widest = table.rows.iter().map(|row| row.cells[index].len()).max().unwrap_or(0);
                let room = u16::try_from(widest)
                    .unwrap_or(u16::MAX)
                    .saturating_add(column.padding_width());
                column.set_constraint(ColumnConstraint::LowerBoundary(comfy_table::Width::Fixed(
                    room,
                )));
            }
        }
        drawn.lines().try_for_each(|line| writeln!(out, "{}", line.trim_end()))
    }

    fn cell(&self, text: &str, tone: Tone) -> Cell {
        let cell = Cell::new_owned(printable(text).into_owned());
        match tone {
            _ if !self.colour => cell,
            Tone::Plain => cell,
            Tone::Quiet => cell.add_attribute(Attribute::Dim),
            Tone::Good => cell.fg(Color::DarkGreen),
            Tone::Warning => cell.fg(Color::DarkYellow),
        }
    }
}
