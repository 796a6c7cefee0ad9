//! Markdown tables that also line up in a terminal.

use std::fmt;

use comfy_table::CellAlignment;
use comfy_table::presets::ASCII_MARKDOWN;

/// A titled table, with the first column on the left and the others on the right.
pub struct Table {
    title: String,
    grid: comfy_table::Table,
}

impl Table {
    /// Starts a table.
    pub fn new(title: &str, header: impl IntoIterator<Item: ToString>) -> Self {
        let mut grid = comfy_table::Table::new();
        grid.load_style(ASCII_MARKDOWN).set_header(header.into_iter().map(|cell| cell.to_string()));
        for column in grid.column_iter_mut().skip(1) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        Self { title: title.to_owned(), grid }
    }

    /// Adds a row, which must be as wide as the header.
    pub fn row(&mut self, label: impl ToString, cells: impl IntoIterator<Item = String>) {
        let row: Vec<_> = std::iter::once(label.to_string()).chain(cells).collect();
        assert_eq!(row.len(), self.grid.column_iter().len(), "a row of {:?}", self.title);
        self.grid.add_row(row);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines: Vec<String> = self.grid.lines().collect();
        // Markdown aligns a column to the right if its rule ends in a colon.
        lines[1] = lines[1].replace("-|", ":|").replacen(":|", "-|", 1);
        writeln!(f, "{}\n\n{}", self.title, lines.join("\n"))
    }
}

#[test]
fn figures_are_on_the_right_in_both_forms() {
    let mut table = Table::new("Speed", ["pool", "time"]);
    table.row("slabfit", ["7".to_owned()]);
    let drawn = "Speed\n\n| pool    | time |\n|---------|-----:|\n| slabfit |    7 |\n";
    assert_eq!(table.to_string(), drawn);
}
