//! A report before it has a format.
//!
//! Commands describe what to say and the renderers decide how, so every command has every format
//! and text from users' files is escaped in one place per format. All strings here are plain text.

use super::text::grouped;

/// A whole report.
pub(crate) struct Document {
    pub(super) title: String,
    pub(super) inputs: Vec<String>,
    pub(super) banner: Option<Figure>,
    pub(super) blocks: Vec<Block>,
}

pub(super) enum Block {
    /// Opens the part about one subject, such as a type or a dump.
    Title(String),
    Heading(String),
    /// Sentences, each on a line of its own.
    Lines(Vec<String>),
    /// Sentences that answer the question. A page has them first, and text has them in place.
    Summary(Vec<String>),
    Table(Table),
    Figure(Figure),
    Step(Step),
}

/// Something to do, with what speaks for it and against it.
pub(crate) struct Step {
    pub(crate) action: String,
    pub(crate) evidence: Vec<String>,
    pub(crate) risk: String,
}

impl Step {
    /// For the formats that have only sentences.
    pub(super) fn lines(&self) -> Vec<String> {
        let all = std::iter::once(&self.action).chain(&self.evidence).cloned();
        all.chain([format!("Risk: {}", self.risk)]).collect()
    }
}

/// A picture, with a stand-in for the formats that cannot draw.
pub(crate) struct Figure {
    /// Trusted markup: it must come from a template that escapes what it is given.
    pub(crate) html: String,
    pub(crate) text: Option<String>,
}

impl Document {
    /// `title` names the page in a browser; the other formats do not show it.
    pub(crate) fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), inputs: Vec::new(), banner: None, blocks: Vec::new() }
    }

    /// Names what was read, for a page, which is opened far from the command that made it.
    pub(crate) fn input(&mut self, name: impl ToString) {
        let name = name.to_string();
        if !self.inputs.contains(&name) {
            self.inputs.push(name);
        }
    }

    /// A picture of what the summary says, which a page has at its very top.
    pub(crate) fn banner(&mut self, figure: Figure) {
        self.banner = Some(figure);
    }

    pub(crate) fn title(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Title(text.into()));
    }

    pub(crate) fn heading(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Heading(text.into()));
    }

    pub(crate) fn line(&mut self, text: impl Into<String>) {
        self.lines(vec![text.into()]);
    }

    pub(crate) fn lines(&mut self, lines: Vec<String>) {
        if !lines.is_empty() {
            self.blocks.push(Block::Lines(lines));
        }
    }

    pub(crate) fn summary(&mut self, lines: Vec<String>) {
        if !lines.is_empty() {
            self.blocks.push(Block::Summary(lines));
        }
    }

    pub(crate) fn table(&mut self, table: Table) {
        self.blocks.push(Block::Table(table));
    }

    /// Each of the first rows gets a heading and steps after the table, and on a page a link to them.
    pub(crate) fn table_with_steps(&mut self, mut table: Table, details: Vec<(String, Vec<Step>)>) {
        let mut after = Vec::new();
        for (row, (heading, steps)) in table.rows.iter_mut().zip(details) {
            row.link = Some(self.blocks.len() + 1 + after.len());
            after.push(Block::Heading(heading));
            after.extend(steps.into_iter().map(Block::Step));
        }
        self.table(table);
        self.blocks.extend(after);
    }

    pub(crate) fn figure(&mut self, figure: Figure) {
        self.blocks.push(Block::Figure(figure));
    }
}

pub(crate) struct Table {
    pub(super) columns: Vec<Column>,
    pub(super) rows: Vec<Row>,
    pub(super) is_sortable: bool,
}

pub(crate) struct Column {
    pub(super) heading: String,
    pub(super) kind: ColumnKind,
    pub(super) is_shortened: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ColumnKind {
    Text,
    Code,
    Number,
}

impl Column {
    /// Words.
    pub(crate) fn text(heading: impl Into<String>) -> Self {
        Self { heading: heading.into(), kind: ColumnKind::Text, is_shortened: false }
    }

    /// Names and types, in a fixed-width font. Leading spaces are kept, to show nesting.
    pub(crate) fn code(heading: impl Into<String>) -> Self {
        Self { heading: heading.into(), kind: ColumnKind::Code, is_shortened: false }
    }

    /// As [`code`](Self::code). A page shortens long generic names, and opens them on a click.
    pub(crate) fn name(heading: impl Into<String>) -> Self {
        Self { is_shortened: true, ..Self::code(heading) }
    }

    /// Figures: aligned right, and never wrapped.
    pub(crate) fn number(heading: impl Into<String>) -> Self {
        Self { heading: heading.into(), kind: ColumnKind::Number, is_shortened: false }
    }
}

pub(super) struct Row {
    pub(super) cells: Vec<String>,
    pub(super) tone: Tone,
    /// The index of the block that its first cell links to.
    pub(super) link: Option<usize>,
}

/// Emphasis for a row. It only repeats what the row's words say, because colour may be off.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tone {
    Plain,
    Quiet,
    Good,
    Warning,
}

impl Table {
    /// A column of names, then columns of numbers, and perhaps one more.
    pub(crate) fn of_numbers(first: &str, numbers: &[&str], last: Option<Column>) -> Self {
        let numbers = numbers.iter().copied().map(Column::number);
        Self::new(std::iter::once(Column::code(first)).chain(numbers).chain(last).collect())
    }

    /// As [`of_numbers`](Self::of_numbers), where the names are those of types.
    pub(crate) fn of_types(first: &str, numbers: &[&str], last: Option<Column>) -> Self {
        let mut table = Self::of_numbers(first, numbers, last);
        table.columns[0] = Column::name(first);
        table
    }

    pub(crate) fn new(columns: Vec<Column>) -> Self {
        Self { columns, rows: Vec::new(), is_sortable: false }
    }

    /// On a page, the reader can sort the rows by any column and filter them by name.
    pub(crate) fn sortable(self) -> Self {
        Self { is_sortable: true, ..self }
    }

    pub(crate) fn column_count(&self) -> usize {
        self.columns.len()
    }

    pub(crate) fn row(&mut self, cells: Vec<String>) {
        self.toned_row(Tone::Plain, cells);
    }

    /// The row that keeps a shortened table's total whole. The sum of `bytes` goes in `column`.
    pub(crate) fn add_remainder(&mut self, column: usize, bytes: impl Iterator<Item = u64>) {
        let (count, bytes) = bytes.fold((0_u64, 0), |(count, sum), bytes| (count + 1, sum + bytes));
        if count > 0 {
            let mut cells = vec![String::new(); column + 1];
            (cells[0], cells[column]) = (format!("({} more)", grouped(count)), grouped(bytes));
            self.toned_row(Tone::Quiet, cells);
        }
    }

    /// Cells left off the end are blank.
    pub(crate) fn toned_row(&mut self, tone: Tone, mut cells: Vec<String>) {
        debug_assert!(cells.len() <= self.columns.len());
        cells.resize(self.columns.len(), String::new());
        self.rows.push(Row { cells, tone, link: None });
    }
}
