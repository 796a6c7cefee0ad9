//! GitHub-flavoured Markdown, for review comments.

use std::io::{self, Write};

use super::document::{Block, ColumnKind, Document, Table};
use super::text::{printable, printable_lines};

pub(super) fn write(document: &Document, out: &mut impl Write) -> io::Result<()> {
    let parts: Vec<String> = document.blocks.iter().filter_map(block).collect();
    writeln!(out, "{}", parts.join("\n\n"))
}

fn block(block: &Block) -> Option<String> {
    Some(match block {
        Block::Title(text) => format!("### {}", escaped(text)),
        Block::Heading(text) => format!("#### {}", escaped(text)),
        Block::Lines(lines) | Block::Summary(lines) if lines.len() == 1 => escaped(&lines[0]),
        Block::Lines(lines) | Block::Summary(lines) => list(lines),
        Block::Step(step) => list(&step.lines()),
        Block::Table(content) => table(content),
        Block::Figure(figure) => fenced(figure.text.as_deref()?),
    })
}

fn list(lines: &[String]) -> String {
    lines.iter().map(|line| format!("- {}", escaped(line))).collect::<Vec<_>>().join("\n")
}

fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let rule = |kind| if kind == ColumnKind::Number { "--:" } else { "---" }.to_owned();
    let mut lines = vec![
        line(table.columns.iter().map(|column| escaped(&column.heading)).collect()),
        line(table.columns.iter().map(|column| rule(column.kind)).collect()),
    ];
    for row in &table.rows {
        let cells = row.cells.iter().zip(&table.columns).map(|(text, column)| match column.kind {
            ColumnKind::Code => code_cell(text),
            ColumnKind::Text | ColumnKind::Number => escaped(text),
        });
        lines.push(line(cells.collect()));
    }
    lines.join("\n")
}

fn code_cell(text: &str) -> String {
    let name = text.trim_start_matches(' ');
    let indent = "&nbsp;".repeat(text.len() - name.len());
    // Inside a code span these could end the span or the cell, and nothing can escape them.
    if name.is_empty() || name.contains(['`', '|', '\\']) {
        return format!("{indent}{}", escaped(name));
    }
    format!("{indent}`{}`", printable(name))
}

fn fenced(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{}\n{fence}", printable_lines(text))
}

fn escaped(text: &str) -> String {
    let text = printable(text.trim_start());
    let mut markdown = String::with_capacity(text.len());
    let mut previous = ' ';
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let next = characters.peek().copied().unwrap_or(' ');
        let is_markup = match character {
            // Inside a word an underscore means nothing, and most C names have one.
            '_' => !(previous.is_alphanumeric() && next.is_alphanumeric()),
            '-' | '+' => markdown.is_empty() && !next.is_ascii_digit(),
            _ => "\\`*[]<>|&~#$@".contains(character),
        };
        if is_markup {
            markdown.push('\\');
        }
        markdown.push(character);
        previous = character;
    }
    markdown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        assert_eq!(escaped("rd_id <b>*x*</b> _y_"), r"rd_id \<b\>\*x\*\</b\> \_y\_");
        assert_eq!(code_cell("  Vec<T>"), "&nbsp;&nbsp;`Vec<T>`");
        assert_eq!(code_cell("a|`b"), r"a\|\`b");
        assert_eq!(fenced("```"), "````\n```\n````");
    }
}
