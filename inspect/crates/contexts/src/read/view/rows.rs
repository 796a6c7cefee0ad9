//! Collects rows into dumps, and judges whether they cover the whole backend.

use super::columns::{Cells, Column};
use crate::dump::{Context, Dump, ERROR_CONTEXT, Extent, Names, Origin, TOP_CONTEXT, invalid};
use crate::measuring::VIEWS_OWN_CONTEXT;
use crate::read::hierarchy::{self, Path, Place};
use crate::read::number;
use crate::usage::Usage;
use slabfit_binary::Error;
use slabfit_binary::text::counted;

pub(super) struct Rows<'a> {
    file: &'a str,
    names: Names,
    dumps: Vec<Dump>,
    /// The current table's dumps: several if it has a PID column, or the root more than once.
    drafts: Vec<Draft>,
    latest_of_pid: foldhash::HashMap<Option<u32>, usize>,
    table_rows: usize,
    table_bytes: u128,
    damage: Option<String>,
    /// The current table's headings that are not the view's, and what each is taken for.
    pub(super) other_columns: Vec<(String, Option<Column>)>,
}

#[derive(Default)]
struct Draft {
    first_line: usize,
    pid: Option<u32>,
    contexts: Vec<Context>,
    places: Vec<Place>,
    /// The values in a column that may be a count, of the rows that have one.
    possible_counts: Vec<u32>,
    has_count: bool,
    has_ident: bool,
    has_top: bool,
    is_from_slabfit: bool,
}

impl<'a> Rows<'a> {
    pub(super) fn new(file: &'a str) -> Self {
        Self {
            file,
            names: Names::default(),
            dumps: Vec::new(),
            drafts: Vec::new(),
            latest_of_pid: foldhash::HashMap::default(),
            table_rows: 0,
            table_bytes: 0,
            damage: None,
            other_columns: Vec::new(),
        }
    }

    /// `may_be_cut` says that the row runs into the end of the file.
    pub(super) fn add(
        &mut self,
        line: usize,
        cells: &Cells,
        may_be_cut: bool,
    ) -> Result<(), Error> {
        check_columns(cells)?;
        match self.try_add(line, cells) {
            Err(_) if may_be_cut && self.table_rows > 0 => self.lose(line),
            result => result.map_err(|error| error.within(format_args!("line {line}")))?,
        }
        Ok(())
    }

    /// Notes a row that could not be read.
    pub(super) fn lose(&mut self, line: usize) {
        self.cut_short(format!("the row at line {line} is cut off or has the wrong columns"));
    }

    pub(super) fn cut_short(&mut self, why: String) {
        self.damage.get_or_insert(why);
    }

    fn try_add(&mut self, line: usize, cells: &Cells) -> Result<(), Error> {
        let name = cells.text(Column::Name).unwrap_or("");
        if self.is_sum_row(name, cells) {
            self.table_rows += 1;
            return Ok(());
        }
        if name.is_empty() {
            return Err(invalid("the name is empty"));
        }
        let usage = usage(cells)?;
        let pid = small_number(cells, Column::Pid)?;
        let count = small_number(cells, Column::Count)?.unwrap_or(1);
        let level = small_number(cells, Column::Level)?;
        let path = cells.text(Column::Path).and_then(path);
        // A root's parent is null, which psql may be set to spell in any way.
        let parent = cells.text(Column::Parent).filter(|_| level != Some(0) && name != TOP_CONTEXT);
        let place = Place { level, path, parent_name: parent.map(|name| self.names.share(name)) };
        let ident = cells.text(Column::Ident).map(Box::from);
        let context = Context { ident, count, ..Context::new(self.names.share(name), usage) };

        let draft = self.draft_for(line, pid, name, &place)?;
        draft.has_top |= name == TOP_CONTEXT;
        draft.is_from_slabfit = cells[Column::LiveObjects].is_some();
        draft.has_count = cells[Column::Count].is_some();
        draft.has_ident = cells[Column::Ident].is_some();
        draft.possible_counts.extend(cells.text(Column::CountAlias).and_then(number::id));
        draft.contexts.push(context);
        draft.places.push(place);
        self.table_bytes += u128::from(usage.total);
        self.table_rows += 1;
        Ok(())
    }

    /// A spreadsheet's or a `ROLLUP`'s sum of the rows above it.
    fn is_sum_row(&self, name: &str, cells: &Cells) -> bool {
        let name = name.trim_end_matches(':');
        let labels = ["", "total", "totals", "sum", "grand total"];
        labels.iter().any(|label| label.eq_ignore_ascii_case(name))
            && self.table_bytes > 0
            && cells.text(Column::Path).is_none()
            && usage(cells).is_ok_and(|usage| u128::from(usage.total) == self.table_bytes)
    }

    fn draft_for(
        &mut self,
        line: usize,
        pid: Option<u32>,
        name: &str,
        place: &Place,
    ) -> Result<&mut Draft, Error> {
        let mut index = self.latest_of_pid.get(&pid).copied();
        if let Some(draft) = index.map(|index| &self.drafts[index]) {
            if is_root(name, place) && is_root(&draft.contexts[0].name, &draft.places[0]) {
                index = None;
            } else if name == TOP_CONTEXT && draft.has_top {
                return Err(invalid(format!(
                    "{TOP_CONTEXT} occurs twice among sorted rows, so several dumps are mixed. Save \
                     each on its own, or add a pid column"
                )));
            }
        }
        let index = index.unwrap_or_else(|| {
            self.latest_of_pid.insert(pid, self.drafts.len());
            self.drafts.push(Draft { first_line: line, pid, ..Draft::default() });
            self.drafts.len() - 1
        });
        Ok(&mut self.drafts[index])
    }

    /// `stated_rows` is the count in the table's footer.
    pub(super) fn end_table(&mut self, stated_rows: Option<usize>) -> Result<(), Error> {
        let found = std::mem::take(&mut self.table_rows);
        if let Some(stated) = stated_rows.filter(|&stated| stated != found) {
            let stated = counted(stated as u64, "row");
            self.cut_short(format!("its footer counts {stated} but there are {found}"));
        }
        let damage = self.damage.take();
        if let Some(why) = damage.as_ref().filter(|_| self.drafts.is_empty()) {
            if self.dumps.is_empty() {
                return Err(invalid(format!("the dump is incomplete: {why}")));
            }
            self.drafts.push(Draft::default());
        }
        self.latest_of_pid.clear();
        self.table_bytes = 0;
        for draft in self.drafts.drain(..) {
            self.dumps.push(draft.finish(
                self.file,
                damage.clone(),
                stated_rows.is_some(),
                &self.other_columns,
            )?);
        }
        Ok(())
    }

    pub(super) fn into_dumps(self) -> Vec<Dump> {
        self.dumps
    }
}

fn is_root(name: &str, place: &Place) -> bool {
    name == TOP_CONTEXT || place.path.map_or(place.level == Some(0), |path| path.length == 1)
}

impl Draft {
    /// `has_footer` says that a footer has confirmed the number of rows.
    fn finish(
        mut self,
        file: &str,
        damage: Option<String>,
        has_footer: bool,
        other_columns: &[(String, Option<Column>)],
    ) -> Result<Dump, Error> {
        self.clear_null_idents();
        let note = self.guess_counts(other_columns);
        let parents = hierarchy::recover(&self.contexts, &self.places);
        let extent =
            match (damage, self.what_is_missing(parents.as_ref().err().copied(), has_footer)) {
                (Some(why), _) => Extent::CutShort(why),
                (None, Some(why)) => Extent::Partial(why),
                (None, None) => Extent::Whole,
            };
        let origin =
            Origin { source: format!("{file}:{}", self.first_line), pid: self.pid, time: None };
        self.contexts.shrink_to_fit();
        let mut dump = Dump::new(origin, self.contexts, parents, extent)?;
        dump.notes.extend(note);
        dump.mark_measuring_query();
        Ok(dump)
    }

    /// Finds the count of a query that groups the rows, and says what was made of its columns.
    fn guess_counts(&mut self, other_columns: &[(String, Option<Column>)]) -> Option<String> {
        if self.has_count || self.has_ident || self.places.iter().any(|place| place.path.is_some())
        {
            return None;
        }
        let counts = &self.possible_counts;
        let is_row_number = counts.len() > 2
            && counts.windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(1));
        let is_possible = |(context, &count): (&Context, &u32)| {
            count == 1 || (count > 1 && &*context.name != TOP_CONTEXT)
        };
        if !counts.is_empty()
            && counts.len() == self.contexts.len()
            && !is_row_number
            && self.contexts.iter().zip(counts).all(is_possible)
        {
            self.contexts
                .iter_mut()
                .zip(counts)
                .for_each(|(context, &count)| context.count = count);
            let alias = other_columns.iter().find(|(_, column)| column.is_some());
            let column =
                alias.map_or("A column".to_owned(), |(heading, _)| format!("The column {heading}"));
            return Some(format!("{column} is taken for the number of contexts in each row."));
        }
        let headings: Vec<&str> =
            other_columns.iter().map(|(heading, _)| heading.as_str()).collect();
        (!headings.is_empty()).then(|| {
            format!(
                "Columns that were not read: {}. Each row counts as one context; if the rows are \
                 groups, call their count `count`.",
                headings.join(", ")
            )
        })
    }

    /// `TopMemoryContext` has no ident, so it shows how this table spells null.
    fn clear_null_idents(&mut self) {
        let top = self.contexts.iter().find(|context| &*context.name == TOP_CONTEXT);
        if let Some(null) = top.and_then(|top| top.ident.clone()) {
            for context in &mut self.contexts {
                context.ident.take_if(|ident| *ident == null);
            }
        }
    }

    /// A file cut between two rows looks sound, so look for rows that must be there.
    fn what_is_missing(&self, tree_fault: Option<&str>, has_footer: bool) -> Option<String> {
        let cause = if has_footer {
            "the query left rows out"
        } else {
            "the file was cut or the query left rows out"
        };
        if tree_fault == Some(hierarchy::MISSING_PARENTS) {
            return Some(format!("some rows' parents are not among them, so {cause}"));
        }
        let ids = self.places.iter().filter_map(|place| Some(place.path?.id as usize));
        let id_span = ids.clone().max().zip(ids.min()).map(|(last, first)| last - first + 1);
        let mut rows = self.contexts.iter().zip(&self.places);
        let has_root = rows.any(|(context, place)| is_root(&context.name, place));
        if has_root && (self.is_from_slabfit || !self.has_top) {
            // Another program's tree, of which nothing more is known.
            return None;
        }
        if id_span.is_some_and(|span| span > self.places.len()) {
            return Some("the ids in their paths have gaps".to_owned());
        }
        let required = [TOP_CONTEXT, ERROR_CONTEXT].into_iter();
        let missing = required
            .chain(id_span.map(|_| VIEWS_OWN_CONTEXT))
            .find(|&name| self.contexts.iter().all(|context| &*context.name != name))?;
        Some(format!("they lack {missing}, so {cause}"))
    }
}

fn check_columns(cells: &Cells) -> Result<(), Error> {
    if cells[Column::Name].is_none() {
        return Err(invalid("the rows have no name column. Select it too"));
    }
    if cells[Column::Total].is_none() && cells[Column::Used].is_none() {
        return Err(invalid(
            "the rows have neither a total_bytes nor a used_bytes column. Select one, or better both",
        ));
    }
    Ok(())
}

fn usage(cells: &Cells) -> Result<Usage, Error> {
    let bytes = |column| match cells[column] {
        Some(_) => figure(cells, column).map(Some),
        None => Ok(None),
    };
    let (total, used, free) = (bytes(Column::Total)?, bytes(Column::Used)?, bytes(Column::Free)?);
    let derived = || {
        if free.is_none() {
            return Usage::of_known(total, used);
        }
        let total = total.or_else(|| used?.checked_add(free?))?;
        let used = used.or_else(|| total.checked_sub(free?))?;
        Usage::new(total, used).filter(|usage| usage.unused() == free)
    };
    derived().ok_or_else(|| invalid("used_bytes and free_bytes do not add up to total_bytes. The row is damaged, or a number \
         holds the separator and is not quoted"))
}

fn figure(cells: &Cells, column: Column) -> Result<u64, Error> {
    let text =
        cells.text(column).ok_or_else(|| invalid(format!("{} is empty", column.heading())))?;
    number::parse(text).map_err(|fault| invalid(format!("{} \"{text}\" {fault}", column.heading())))
}

fn small_number(cells: &Cells, column: Column) -> Result<Option<u32>, Error> {
    if cells.text(column).is_none() {
        return Ok(None);
    }
    let value = figure(cells, column)?;
    let value = value
        .try_into()
        .map_err(|_| invalid(format!("{} {value} is too large", column.heading())))?;
    Ok(Some(value))
}

/// `{1,21,40}`, or the same from JSON.
fn path(text: &str) -> Option<Path> {
    let mut ids = text.strip_prefix(['{', '['])?.strip_suffix(['}', ']'])?.rsplit(',');
    let id = number::id(ids.next()?)?;
    let parent_id = match ids.next() {
        Some(text) => Some(number::id(text)?),
        None => None,
    };
    Some(Path { id, parent_id, length: 1 + usize::from(parent_id.is_some()) + ids.count() })
}
