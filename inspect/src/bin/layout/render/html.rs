//! One self-contained page, which needs no network.

use std::collections::BTreeMap;
use std::io::{self, Write};

use askama::Template;

use super::document::{Block, Column, ColumnKind, Document, Row, Table, Tone};
use super::names::short_steps;
use super::text::printable;

const SORTING_SCRIPT: &str = include_str!("../../../../templates/sortable.js");
/// A browser takes many seconds to lay out 70,000 rows, so a sortable table starts with this many.
const ROWS_AT_ONCE: usize = 1000;
/// A table with more rows keeps its headings in view.
const ROWS_ON_SCREEN: usize = 30;
const BRANCH: &str = "-> ";
/// A page with fewer headings, tables and pictures is seen at a glance.
const LEAST_CONTENTS: usize = 4;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    document: &'a Document,
    /// The index and the text of each block that the contents list.
    contents: Vec<(usize, &'a str)>,
    contents_before: usize,
}

pub(super) fn write(document: &Document, out: &mut impl Write) -> io::Result<()> {
    // The contents follow the summary. Where none is marked, the first sentences serve as one.
    let has_summary = document.blocks.iter().any(|block| matches!(block, Block::Summary(_)));
    let opening = document.blocks.iter().take(3).position(|block| matches!(block, Block::Lines(_)));
    let contents_before = opening.filter(|_| !has_summary).map_or(0, |index| index + 1);
    Page { document, contents: contents(document), contents_before }.write_into(out)
}

/// The subjects of a page that has several, or else the headings.
fn contents(document: &Document) -> Vec<(usize, &str)> {
    let (mut titles, mut headings) = (Vec::new(), Vec::new());
    let mut exhibits = 0;
    for (index, block) in document.blocks.iter().enumerate() {
        match block {
            Block::Title(text) => titles.push((index, text.as_str())),
            Block::Heading(text) => headings.push((index, text.as_str())),
            // Its rows are the contents.
            Block::Table(table) if table.rows.iter().any(|row| row.link.is_some()) => {
                return Vec::new();
            }
            Block::Table(_) => exhibits += 1,
            Block::Figure(figure) if !figure.html.is_empty() => exhibits += 1,
            _ => {}
        }
    }
    let is_long = titles.len() + headings.len() + exhibits >= LEAST_CONTENTS;
    let entries = if titles.len() > 1 { titles } else { headings };
    if is_long && entries.len() > 1 { entries } else { Vec::new() }
}

/// For the inside of a script element, which only a `<` can end. JSON has that only in strings.
pub(super) fn embedded_json(value: &impl serde::Serialize) -> serde_json::Result<String> {
    Ok(serde_json::to_string(value)?.replace('<', "\\u003c"))
}

impl Table {
    fn first_rows(&self) -> &[Row] {
        let count = if self.is_sortable { ROWS_AT_ONCE } else { usize::MAX };
        &self.rows[..count.min(self.rows.len())]
    }

    /// Whether its first column shows nesting.
    fn is_tree(&self) -> bool {
        self.rows.iter().any(|row| row.cells[0].starts_with(BRANCH))
    }

    /// Each row as its class and its cells, and then the short forms of those that have one.
    fn rows_as_json(&self) -> serde_json::Result<String> {
        let rows = self.rows.iter().map(|row| {
            let cells: Vec<_> = row.cells.iter().map(|cell| printable(cell)).collect();
            let short = |(at, column): (usize, &Column)| Some((at, column.short_form(&cells[at])?));
            let short: BTreeMap<_, _> = self.columns.iter().enumerate().filter_map(short).collect();
            (row.tone.class(), cells, short)
        });
        embedded_json(&rows.collect::<Vec<_>>())
    }

    /// The characters that each column needs, as CSS. On a phone the rows wrap, and these keep
    /// their cells in line.
    fn widths(&self) -> String {
        let width = |(index, column): (usize, &Column)| {
            let cells = self.rows.iter().map(|row| row.cells[index].len());
            let widest = cells.chain(column.heading.split(' ').map(str::len)).max().unwrap_or(0);
            format!("--column-{}:{widest};", index + 1)
        };
        self.columns.iter().enumerate().map(width).collect()
    }
}

impl Column {
    fn short_form(&self, cell: &str) -> Option<String> {
        self.is_shortened.then(|| short_steps(cell)).filter(|short| short != cell)
    }

    /// What shows a cell's place in a tree, and the rest. That then wraps beside the former.
    fn nesting<'a>(&self, cell: &'a str) -> (&'a str, &'a str) {
        let rest = cell.trim_start_matches(' ');
        let rest = rest.strip_prefix(BRANCH).unwrap_or(rest);
        cell.split_at(if self.is_shortened { cell.len() - rest.len() } else { 0 })
    }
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
