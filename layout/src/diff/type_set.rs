//! The types of one build, borrowed from wherever they are kept.

use super::address;
use super::declaration::{Declaration, Mentions, member_types, passed_by_value};
use crate::model::Record;

/// A record with the name that it is known by, which may be that of a typedef.
#[derive(Clone, Copy, Debug)]
pub struct NamedRecord<'a> {
    name: &'a str,
    record: &'a Record,
}

impl<'a> NamedRecord<'a> {
    /// `record` under `name`.
    pub fn new(name: &'a str, record: &'a Record) -> Self {
        Self { name, record }
    }

    /// The name. Different types can share one.
    pub fn name(self) -> &'a str {
        self.name
    }

    /// The layout.
    pub fn record(self) -> &'a Record {
        self.record
    }
}

/// Some or all of the types of one build. Collect it from [`NamedRecord`]s.
#[derive(Clone, Debug, Default)]
pub struct TypeSet<'a> {
    records: Vec<NamedRecord<'a>>,
    declarations: Vec<&'a Declaration>,
    all_declarations: Option<&'a [Declaration]>,
    pub(crate) lacks_conventions: bool,
}

impl<'a> TypeSet<'a> {
    /// The records, in the order given.
    pub fn records(&self) -> &[NamedRecord<'a>] {
        &self.records
    }

    /// Gives `all` the enums and typedefs of the build, without which none can be compared. The set
    /// covers those of them that are `picked`, and those that its types mention.
    pub fn with_declarations(
        mut self,
        all: &'a [Declaration],
        picked: impl IntoIterator<Item = &'a Declaration>,
    ) -> Self {
        self.all_declarations = Some(all);
        self.declarations = picked.into_iter().collect();
        self
    }

    /// Says that the build's description has no conventions, no virtual methods and nothing of an
    /// unnamed record behind a pointer, so that none of those can be compared.
    pub fn without_conventions(mut self) -> Self {
        self.lacks_conventions = true;
        self
    }

    /// The names of the records that its callbacks and virtual methods take or return by value.
    pub fn passed_by_value(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let members = self.records.iter().flat_map(|each| member_types(each.record));
        let aliased =
            self.covered_declarations().into_iter().flatten().filter_map(Declaration::aliased);
        passed_by_value(members.chain(aliased).collect(), self.all_declarations.unwrap_or_default())
            .into_iter()
    }

    /// The enums and typedefs that were picked.
    pub fn declarations(&self) -> &[&'a Declaration] {
        &self.declarations
    }

    /// The picked enums and typedefs and all that the set's types mention, in the build's order.
    /// `None` if the build's are not known.
    pub fn covered_declarations(&self) -> Option<Vec<&'a Declaration>> {
        let records = self.records.iter().map(|each| each.record);
        let mut covered = Mentions::new(self.all_declarations?).follow(records, &self.declarations);
        covered.sort_unstable_by_key(|each| address(*each));
        Some(covered)
    }

    pub(crate) fn all_declarations(&self) -> Option<&'a [Declaration]> {
        self.all_declarations
    }
}

impl<'a, T: Into<NamedRecord<'a>>> FromIterator<T> for TypeSet<'a> {
    fn from_iter<I: IntoIterator<Item = T>>(records: I) -> Self {
        Self { records: records.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}
