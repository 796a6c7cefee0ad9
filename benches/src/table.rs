//! Markdown tables that also line up in a terminal.

use std::fmt;

/// A titled table, with the first column on the left and the others on the right.
pub struct Table {
    title: String,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// Starts a table.
    pub fn new(title: &str, header: impl IntoIterator<Item: ToString>) -> Self {
        let header = header.into_iter().map(|cell| cell.to_string()).collect();
        Self { title: title.to_owned(), rows: vec![header] }
    }

    /// Adds a row, which must be as wide as the header.
    pub fn row(&mut self, label: impl ToString, cells: impl IntoIterator<Item = String>) {
        let row: Vec<_> = std::iter::once(label.to_string()).chain(cells).collect();
        assert_eq!(row.len(), self.rows[0].len(), "a row of {:?}", self.title);
        self.rows.push(row);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width =
            |column: usize| self.rows.iter().map(|row| row[column].len()).fold(1, usize::max);
        let widths: Vec<usize> = (0..self.rows[0].len()).map(width).collect();
        writeln!(f, "{}\n", self.title)?;
        for (index, row) in self.rows.iter().enumerate() {
            write!(f, "| {:<1$} |", row[0], widths[0])?;
            for (cell, width) in row.iter().zip(&widths).skip(1) {
                write!(f, " {cell:>width$} |")?;
            }
            if index == 0 {
                write!(f, "\n|{}|", "-".repeat(widths[0] + 2))?;
                widths[1..]
                    .iter()
                    .try_for_each(|width| write!(f, "{}:|", "-".repeat(width + 1)))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
