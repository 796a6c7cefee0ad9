//! Plain text, in ASCII so that it survives being pasted into an email.

use std::io::{self, Write};

use anstream::ColorChoice;
use comfy_table::{
    Attribute, Cell, CellAlignment, Color, ColumnConstraint, ContentArrangement, LineStyle,
};

use super::document::{Block, ColumnKind, Document, Figure, Table, Tone};
use super::text::{printable, printable_lines};

/// Sentences longer than this are hard to read, however wide the terminal.
const MAX_PROSE_WIDTH: usize = 100;
const MIN_WIDTH: u16 = 20;
const COLUMN_GAP: u16 = 2;
/// Wrapping drops leading spaces, which show nesting, so they pass through it as this.
const KEPT_SPACE: &str = "\u{a0}";
/// With more rows than this, fitting each cell takes longer than reading the binary did.
const LONG_TABLE: usize = 60;
/// One template's name can be thousands of characters long.
const LONGEST_RULE: usize = 200;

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
            if matches!(block, Block::Figure(figure) if !self.can_show(figure)) {
                continue;
            }
            if wants_gap {
                writeln!(out)?;
            }
            wants_gap = !matches!(block, Block::Title(_) | Block::Heading(_));
            match block {
                Block::Title(text) | Block::Heading(text) => self.write_heading(text, out)?,
                Block::Lines(lines) | Block::Summary(lines) => {
                    for line in lines {
                        writeln!(out, "{}", self.wrapped(line))?;
                    }
                }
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
        let fits = |line: &str| self.width.is_none_or(|width| line.chars().count() <= width.into());
        figure.text.as_ref().is_some_and(|text| text.lines().all(fits))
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
        match self.unwrapped_widths(table).filter(|_| table.rows.len() > LONG_TABLE) {
            Some(widths) => self.write_unwrapped(table, &widths, out),
            None => self.write_fitted(table, out),
        }
    }

    /// The width of each column, if the table is plain ASCII and needs no wrapping.
    fn unwrapped_widths(&self, table: &Table) -> Option<Vec<usize>> {
        let mut widths: Vec<usize> =
            table.columns.iter().map(|column| column.heading.len()).collect();
        let headings = table.columns.iter().map(|column| &column.heading).enumerate();
        for (index, text) in
            headings.chain(table.rows.iter().flat_map(|row| row.cells.iter().enumerate()))
        {
            text.bytes().all(|byte| matches!(byte, b' '..=b'~')).then_some(())?;
            widths[index] = widths[index].max(text.len());
        }
        self.width.is_none_or(|width| total_width(&widths) <= width.into()).then_some(widths)
    }

    /// What comfy-table would draw, in a tenth of the time.
    fn write_unwrapped(
        &self,
        table: &Table,
        widths: &[usize],
        out: &mut impl Write,
    ) -> io::Result<()> {
        let headings: Vec<String> =
            table.columns.iter().map(|column| column.heading.clone()).collect();
        let rows = table.rows.iter().map(|row| (&row.cells, row.tone));
        let mut line = String::new();
        for (number, (cells, tone)) in
            [(&headings, Tone::Plain)].into_iter().chain(rows).enumerate()
        {
            line.clear();
            let mut spaces = 0;
            for ((text, column), width) in cells.iter().zip(&table.columns).zip(widths) {
                let spare = width - text.len();
                let before = if column.kind == ColumnKind::Number { spare } else { 0 };
                line.extend(std::iter::repeat_n(' ', spaces + before));
                line.push_str(text);
                spaces = spare - before + usize::from(COLUMN_GAP);
            }
            let style = match tone {
                Tone::Quiet if self.colour => "\x1b[2m",
                Tone::Good if self.colour => "\x1b[32m",
                Tone::Warning if self.colour => "\x1b[33m",
                _ => "",
            };
            let reset = if style.is_empty() { "" } else { "\x1b[0m" };
            writeln!(out, "{style}{}{reset}", line.trim_end())?;
            if number == 0 {
                writeln!(out, "{}", "-".repeat(total_width(widths).min(LONGEST_RULE)))?;
            }
        }
        Ok(())
    }

    fn write_fitted(&self, table: &Table, out: &mut impl Write) -> io::Result<()> {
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
        drawn
            .lines()
            .try_for_each(|line| writeln!(out, "{}", line.replace(KEPT_SPACE, " ").trim_end()))
    }

    fn cell(&self, text: &str, tone: Tone) -> Cell {
        let name = text.trim_start_matches(' ');
        let indent = KEPT_SPACE.repeat(text.len() - name.len());
        let cell = Cell::new_owned(indent + &printable(name));
        match tone {
            _ if !self.colour => cell,
            Tone::Plain => cell,
            Tone::Quiet => cell.add_attribute(Attribute::Dim),
            Tone::Good => cell.fg(Color::DarkGreen),
            Tone::Warning => cell.fg(Color::DarkYellow),
        }
    }
}

fn total_width(widths: &[usize]) -> usize {
    widths.iter().sum::<usize>() + usize::from(COLUMN_GAP) * widths.len().saturating_sub(1)
}

#[cfg(test)]
mod tests {
    use super::super::Column;
    use super::*;

    #[test]
    fn both_ways_of_drawing_agree() {
        let mut table =
            Table::new(vec![Column::number("N"), Column::code("Name"), Column::text("Note")]);
        table.row(vec!["1,024".into(), "  nested".into()]);
        table.toned_row(Tone::Warning, vec![String::new(), "a".into(), "a longer note".into()]);
        let screen = Screen { width: None, colour: false };
        let (mut fitted, mut unwrapped) = (Vec::new(), Vec::new());
        screen.write_fitted(&table, &mut fitted).unwrap();
        screen
            .write_unwrapped(&table, &screen.unwrapped_widths(&table).unwrap(), &mut unwrapped)
            .unwrap();
        assert_eq!(String::from_utf8(fitted), String::from_utf8(unwrapped));
    }
}
