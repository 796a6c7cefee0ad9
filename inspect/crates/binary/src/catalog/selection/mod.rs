//! Picks a catalog's types by name, pattern and source file, for diffs, budgets and snapshots.

mod paths;
mod pattern;

use foldhash::{HashMap, HashSet};
use slabfit_layout::diff::address;
use slabfit_layout::diff::{Declaration, NamedRecord, TypeSet};
use slabfit_layout::{Form, names};

use crate::catalog::query::Query;
use crate::catalog::{Catalog, Definition, is_in_crates};
use crate::error::{Error, ErrorKind};
pub use paths::{PathFilter, normalised};
pub use pattern::Pattern;
use pattern::PatternSet;

/// Some of a catalog's records, enums and typedefs, in its order.
///
/// ```no_run
/// use slabfit_binary::{Pattern, Reader};
/// use slabfit_layout::diff::Diff;
///
/// let reader = Reader::new().with_declarations();
/// let (old, new) = (reader.read_all("vmlinux.old")?, reader.read_all("vmlinux")?);
/// let patterns = [Pattern::new("xfs_*")];
/// let (old, new) = (old.select(&patterns).remove(0)?, new.select(&patterns).remove(0)?);
/// println!("{} changed", Diff::new(&old.types(), &new.types()).changed().len());
/// # Ok::<(), slabfit_binary::Error>(())
/// ```
#[derive(Clone)]
pub struct Selection<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) definitions: Vec<&'a Definition>,
    declarations: Vec<&'a Declaration>,
}

impl<'a> From<&'a Definition> for NamedRecord<'a> {
    fn from(definition: &'a Definition) -> Self {
        Self::new(definition.name(), definition.record())
    }
}

impl Catalog {
    /// The whole build as diffs and budgets take it, with any dependencies' types.
    pub fn types(&self) -> TypeSet<'_> {
        Selection { definitions: self.definitions.iter().collect(), ..self.select_all() }.types()
    }

    /// All the [definitions](Self::definitions), and the enums and typedefs beside them.
    pub fn select_all(&self) -> Selection<'_> {
        let definitions = self.definitions().iter().collect();
        Selection { catalog: self, definitions, declarations: self.selectable().collect() }
    }

    /// No type, to [add](Selection::add) to.
    pub fn select_none(&self) -> Selection<'_> {
        Selection { catalog: self, definitions: Vec::new(), declarations: Vec::new() }
    }

    /// What each pattern picks, which may be nothing. One without wildcards is a name as
    /// [`find`](Self::find) takes it, and an error if that is ambiguous.
    pub fn select(&self, patterns: &[Pattern]) -> Vec<Result<Selection<'_>, Error>> {
        let mut by_name: HashMap<&str, Vec<&Declaration>> = HashMap::default();
        for declaration in self.selectable() {
            let unscoped = names::last_segment(declaration.name());
            by_name.entry(unscoped).or_default().push(declaration);
        }
        let mut selections: Vec<_> =
            patterns.iter().map(|it| self.select_named(it.text(), &by_name)).collect();

        // A name can have a star of its own, as `Holder<char*>` does.
        let is_open = |&index: &usize| {
            let is_name = selections[index].as_ref().is_ok_and(|named| !named.is_empty());
            patterns[index].has_wildcards() && !is_name
        };
        let open: Vec<usize> = (0..patterns.len()).filter(is_open).collect();
        let wild: Vec<Pattern> = open.iter().map(|&index| patterns[index].clone()).collect();
        for (index, selection) in open.into_iter().zip(self.select_matching(&wild)) {
            selections[index] = Ok(selection);
        }
        selections
    }

    /// Says why `pattern` picks no record, and which name may have been meant.
    pub fn explain_miss(&self, pattern: &Pattern) -> Error {
        let text = pattern.text();
        if !pattern.has_wildcards()
            && let Err(error) = self.find(text)
        {
            return error;
        }
        let all = self.definitions().iter().map(Definition::name);
        let hint = match names::nearest(&pattern.letters(), all) {
            Some(found) if found.is_close() => format!(" Did you mean `{}`?", found.name()),
            Some(found) => format!(" The nearest name is `{}`.", found.name()),
            None => String::new(),
        };
        Error::new(ErrorKind::UnknownType, format!("no type matches `{text}`.{hint}"))
    }

    fn select_named<'a>(
        &'a self,
        text: &str,
        by_name: &HashMap<&str, Vec<&'a Declaration>>,
    ) -> Result<Selection<'a>, Error> {
        let definitions = self.lookup(text)?;
        let query = Query::new(text);
        let unscoped = names::last_segment(&query.text);
        let namesakes = by_name.get(unscoped).into_iter().flatten().copied();
        let declarations = namesakes.filter(|each| query.tier(each.name()).is_some());
        // A typedef comes along with its record. Alone it would seem to guard the record, and not.
        let declarations =
            declarations.filter(|each| self.leads_to_record(each) != definitions.is_empty());
        let declarations = declarations.collect();
        Ok(Selection { catalog: self, definitions, declarations })
    }

    fn select_matching(&self, patterns: &[Pattern]) -> Vec<Selection<'_>> {
        let mut selections = vec![self.select_none(); patterns.len()];
        if patterns.is_empty() {
            return selections;
        }
        let set = PatternSet::new(patterns);
        for definition in self.definitions() {
            for index in set.matching(definition.names()) {
                selections[index].definitions.push(definition);
            }
        }
        for declaration in self.selectable() {
            for index in set.matching([declaration.name()].into_iter()) {
                selections[index].declarations.push(declaration);
            }
        }
        selections
    }

    fn selectable(&self) -> impl Iterator<Item = &Declaration> {
        let all = self.declarations().unwrap_or_default().iter();
        all.filter(|it| !self.hides_foreign || is_in_crates(it.name(), &self.own_crates))
    }

    /// Whether it is a typedef of a record, or of a pointer to one or an array of them.
    fn leads_to_record(&self, declaration: &Declaration) -> bool {
        // Typedefs from a file can form a cycle.
        const MAX_STEPS: usize = 64;
        let all = self.declarations().unwrap_or_default();
        let mut next = declaration.aliased();
        for _ in 0..MAX_STEPS {
            next = match next.map(|ty| ty.underlying().form()) {
                Some(Form::Record(_) | Form::Declared { .. }) => return true,
                Some(Form::Pointer { to: of, .. } | Form::Array { of, .. }) => Some(of),
                Some(Form::Named(name)) => {
                    all.iter().filter(|it| it.name() == name).find_map(Declaration::aliased)
                }
                _ => break,
            };
        }
        false
    }
}

impl<'a> Selection<'a> {
    /// The records.
    pub fn definitions(&self) -> &[&'a Definition] {
        &self.definitions
    }

    /// The enums and typedefs that were picked by themselves.
    pub fn declarations(&self) -> &[&'a Declaration] {
        &self.declarations
    }

    /// Whether it has neither.
    pub fn is_empty(&self) -> bool {
        self.definitions.is_empty() && self.declarations.is_empty()
    }

    /// Adds other selections from the same catalog.
    pub fn add(&mut self, others: impl IntoIterator<Item = Self>) {
        for other in others {
            self.definitions.extend(other.definitions);
            self.declarations.extend(other.declarations);
        }
        in_catalog_order(&mut self.definitions);
        in_catalog_order(&mut self.declarations);
    }

    /// Keeps the records, and the enums and typedefs, that pass their test.
    pub fn retain(
        &mut self,
        keeps_record: impl Fn(&Definition) -> bool,
        keeps_declaration: impl Fn(&Declaration) -> bool,
    ) {
        self.definitions.retain(|each| keeps_record(each));
        self.declarations.retain(|each| keeps_declaration(each));
    }

    /// Keeps, in two builds, the types whose source files pass. A record that passes in one build
    /// stays in the other too, so that moving it to another file does not look like removing it.
    pub fn retain_paths_of_both(pair: &mut [Self; 2], filter: &PathFilter) {
        let passing = pair.each_ref().map(|side| -> HashSet<&str> {
            let each = side.definitions.iter().filter(|it| filter.accepts(it.record().origin()));
            each.map(|definition| definition.name()).collect()
        });
        for (index, side) in pair.iter_mut().enumerate() {
            let (here, there) = (&passing[index], &passing[1 - index]);
            side.definitions.retain(|each| {
                let has_moved = there.contains(each.name()) && !here.contains(each.name());
                has_moved || filter.accepts(each.record().origin())
            });
            side.declarations.retain(|each| filter.accepts(each.origin()));
        }
    }

    /// Also the records that its callbacks pass by value, whose members are part of their ABI.
    pub(crate) fn with_what_is_passed(&self) -> Self {
        let mut whole = self.clone();
        loop {
            let (count, passed) =
                (whole.definitions.len(), HashSet::from_iter(whole.types().passed_by_value()));
            let all = self.catalog.definitions.iter();
            whole.definitions.extend(all.filter(|each| passed.contains(each.name())));
            in_catalog_order(&mut whole.definitions);
            if whole.definitions.len() == count {
                return whole;
            }
        }
    }

    /// The selection as diffs and budgets take it.
    pub fn types(&self) -> TypeSet<'a> {
        let mut types: TypeSet = self.definitions.iter().copied().collect();
        if self
            .catalog
            .snapshot_format
            .is_some_and(|format| format < crate::snapshot::WITH_CONVENTIONS)
        {
            types = types.without_conventions();
        }
        match self.catalog.declarations() {
            Some(all) => types.with_declarations(all, self.declarations.iter().copied()),
            None => types,
        }
    }
}

fn in_catalog_order<T>(items: &mut Vec<&T>) {
    items.sort_by_key(|item| address(*item));
    items.dedup_by_key(|item| address(*item));
}
