//! The view's columns, however they are spelled and ordered.

use std::borrow::Cow;
use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Column {
    Name,
    Ident,
    Parent,
    Type,
    Path,
    Level,
    Total,
    Blocks,
    Free,
    FreeChunks,
    Used,
    /// Not in the view, but often selected beside it.
    Pid,
    /// From a query that groups the view's rows.
    Count,
    /// The same under an alias, which is only a guess.
    CountAlias,
    /// Only `slabfit-alloc` writes it.
    LiveObjects,
}

const HEADINGS: [(Column, &str); 15] = [
    (Column::Name, "name"),
    (Column::Ident, "ident"),
    (Column::Parent, "parent"),
    (Column::Type, "type"),
    (Column::Path, "path"),
    (Column::Level, "level"),
    (Column::Total, "total_bytes"),
    (Column::Blocks, "total_nblocks"),
    (Column::Free, "free_bytes"),
    (Column::FreeChunks, "free_chunks"),
    (Column::Used, "used_bytes"),
    (Column::Pid, "pid"),
    (Column::Count, "count"),
    (Column::CountAlias, "context_count"),
    (Column::LiveObjects, "live_objects"),
];

impl Column {
    /// Ignores case and whatever stands between the words, so `Total Bytes` is `total_bytes`.
    pub(super) fn named(heading: &str) -> Option<Self> {
        fn letters(text: &str) -> impl Iterator<Item = char> {
            text.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
        }
        let is = |known: &str| letters(known).eq(letters(heading));
        let found = HEADINGS.iter().find(|(_, known)| is(known)).map(|&(column, _)| column);
        found
            .or_else(|| is("pg_backend_pid").then_some(Self::Pid))
            .or_else(|| is_count_alias(heading).then_some(Self::CountAlias))
    }

    pub(super) fn heading(self) -> &'static str {
        HEADINGS[self as usize].1
    }

    pub(super) fn is_bytes(self) -> bool {
        matches!(self, Self::Total | Self::Free | Self::Used)
    }

    pub(super) fn is_number(self) -> bool {
        !matches!(
            self,
            Self::Name | Self::Ident | Self::Parent | Self::Type | Self::Path | Self::CountAlias
        )
    }
}

/// Such as `n`, `cnt`, `n_contexts` or `Number of contexts`.
fn is_count_alias(heading: &str) -> bool {
    const COUNTS: [&str; 10] =
        ["", "n", "nr", "nb", "num", "number", "numberof", "cnt", "count", "total"];
    const THINGS: [&str; 8] =
        ["", "contexts", "context", "ctx", "ctxs", "instances", "rows", "row"];
    const MAX_LENGTH: usize = 40;
    if heading.trim().len() > MAX_LENGTH {
        return false;
    }
    let letters: String = heading.chars().filter(|c| c.is_alphanumeric()).collect();
    let letters = letters.to_ascii_lowercase();
    let is_thing = |rest: Option<&str>| rest.is_some_and(|rest| THINGS.contains(&rest));
    !["", "total", "context", "ctx", "row", "rownumber", "rownum"].contains(&letters.as_str())
        && COUNTS.iter().any(|count| {
            is_thing(letters.strip_prefix(count)) || is_thing(letters.strip_suffix(count))
        })
}

/// One row's text by column, `None` where the table lacks the column.
#[derive(Default)]
pub(super) struct Cells<'a>([Option<Cow<'a, str>>; HEADINGS.len()]);

impl Cells<'_> {
    /// The trimmed text, unless there is none.
    pub(super) fn text(&self, column: Column) -> Option<&str> {
        self[column].as_deref().map(str::trim).filter(|text| !text.is_empty())
    }
}

impl<'a> Index<Column> for Cells<'a> {
    type Output = Option<Cow<'a, str>>;

    fn index(&self, column: Column) -> &Self::Output {
        &self.0[column as usize]
    }
}

impl IndexMut<Column> for Cells<'_> {
    fn index_mut(&mut self, column: Column) -> &mut Self::Output {
        &mut self.0[column as usize]
    }
}

/// The columns from left to right, `None` for those that are not the view's.
pub(super) struct Header {
    columns: Vec<Option<Column>>,
    /// The headings that are not the view's, and what each is taken for.
    pub(super) others: Vec<(String, Option<Column>)>,
}

impl Header {
    /// `None` unless the headings look like the view's.
    pub(super) fn new(headings: &[impl AsRef<str>]) -> Option<Self> {
        let mut header =
            Self::of(headings.iter().map(|heading| Column::named(heading.as_ref())).collect())?;
        for (heading, &column) in headings.iter().zip(&header.columns) {
            let heading = heading.as_ref().trim();
            if !heading.is_empty() && column.is_none_or(|column| column == Column::CountAlias) {
                header.others.push((heading.to_owned(), column));
            }
        }
        Some(header)
    }

    pub(super) fn of(mut columns: Vec<Option<Column>>) -> Option<Self> {
        let is_alias = |column: &Option<Column>| *column == Some(Column::CountAlias);
        if columns
            .iter()
            .filter(|column| is_alias(column) || **column == Some(Column::Count))
            .count()
            > 1
        {
            columns.iter_mut().filter(|column| is_alias(column)).for_each(|column| *column = None);
        }
        let known = || columns.iter().flatten().filter(|&&column| column != Column::CountAlias);
        (known().count() >= 2 && known().any(|column| column.is_bytes()))
            .then_some(Self { columns, others: Vec::new() })
    }

    /// The header of `SELECT *`, if `fields` is a row of it. `COPY` and `psql -t` print none.
    pub(super) fn implied_by(fields: &[impl AsRef<str>]) -> Option<Self> {
        use Column::*;
        let text = |index: usize| fields[index].as_ref().trim();
        let place: &[Column] = match fields.len() {
            9 => &[Parent, Level],
            10 if text(4).starts_with('{') => &[Type, Level, Path],
            _ => return None,
        };
        let from_end = |back: usize| text(fields.len() - back).parse::<u64>().ok();
        let adds_up = from_end(3)?.checked_add(from_end(1)?) == Some(from_end(5)?);
        let columns = [&[Name, Ident], place, &[Total, Blocks, Free, FreeChunks, Used]].concat();
        (adds_up && !starts_with_digit(text(0)) && starts_with_digit(text(3)))
            .then(|| Self { columns: columns.into_iter().map(Some).collect(), others: Vec::new() })
    }

    pub(super) fn len(&self) -> usize {
        self.columns.len()
    }

    pub(super) fn position(&self, column: Column) -> Option<usize> {
        self.columns.iter().position(|&found| found == Some(column))
    }

    pub(super) fn repeated(&self) -> Option<Column> {
        let mut columns = self.columns.iter().enumerate();
        columns.find_map(|(at, column)| column.filter(|&column| self.position(column) != Some(at)))
    }

    /// Whether `fields` are meant as a row. One bad figure must not make a row pass for a remark.
    pub(super) fn fits(&self, fields: &[impl AsRef<str>]) -> bool {
        fields.len() == self.len()
            && 2 * self.figures(fields).filter(|text| starts_with_digit(text)).count()
                >= self.figures(fields).count()
    }

    pub(super) fn has_no_figures(&self, fields: &[impl AsRef<str>]) -> bool {
        self.figures(fields).all(|text| text.trim().is_empty())
    }

    fn figures<'a>(&self, fields: &'a [impl AsRef<str>]) -> impl Iterator<Item = &'a str> {
        let paired = self.columns.iter().zip(fields);
        paired.filter(|(column, _)| column.is_some_and(Column::is_number)).map(|(_, f)| f.as_ref())
    }

    pub(super) fn cells<'a>(&self, fields: Vec<Cow<'a, str>>) -> Cells<'a> {
        let mut cells = Cells::default();
        for (column, field) in self.columns.iter().zip(fields) {
            if let Some(column) = *column {
                cells[column] = Some(field);
            }
        }
        cells
    }

    /// Splits a row that has no quoting. Surplus separators are the ident's, which may be any text.
    pub(super) fn split<'a>(&self, row: &'a str, separator: char) -> Vec<Cow<'a, str>> {
        let free = self.position(Column::Ident).or(self.position(Column::Name)).unwrap_or(0);
        let mut fields = Vec::with_capacity(self.len());
        let mut rest = row;
        for &column in &self.columns[..free] {
            let skip = if column == Some(Column::Path) { rest.find('}').unwrap_or(0) } else { 0 };
            let Some(end) = rest[skip..].find(separator).map(|at| skip + at) else { break };
            fields.push(Cow::Borrowed(&rest[..end]));
            rest = &rest[end + separator.len_utf8()..];
        }
        let from_left = fields.len();
        for &column in self.columns[free + 1..].iter().rev() {
            let is_path = column == Some(Column::Path) && rest.ends_with('}');
            let limit = if is_path { rest.rfind('{').unwrap_or(0) } else { rest.len() };
            let Some(end) = rest[..limit].rfind(separator) else { break };
            fields.push(Cow::Borrowed(&rest[end + separator.len_utf8()..]));
            rest = &rest[..end];
        }
        fields.push(Cow::Borrowed(rest));
        fields[from_left..].reverse();
        fields
    }
}

pub(super) fn starts_with_digit(text: &str) -> bool {
    text.trim_start_matches([' ', '"', '+', '-']).starts_with(|c: char| c.is_ascii_digit())
}

/// Whether a line that is no row looks like what is left of one.
pub(super) fn is_row_fragment(line: &str, separator: char) -> bool {
    let is_figure = |field: &str| field.trim().parse::<u64>().is_ok();
    let figures: Vec<bool> = line.split(separator).map(is_figure).collect();
    figures.windows(2).any(|pair| pair == [true, true])
}

/// The count in psql's footer, `(162 rows)` in any language.
pub(super) fn footer(line: &str) -> Option<usize> {
    let inside =
        line.trim().strip_prefix('(')?.trim_end_matches([',', ';', '|']).strip_suffix(')')?;
    let word = inside.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_word = !word.is_empty() && word.trim_start().chars().all(char::is_alphabetic);
    inside[..inside.len() - word.len()].parse().ok().filter(|_| is_word)
}
