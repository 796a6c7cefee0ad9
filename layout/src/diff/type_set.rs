//! The types of one build, borrowed from wherever they are kept.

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
}

impl<'a> TypeSet<'a> {
    /// The records, in the order given.
    pub fn records(&self) -> &[NamedRecord<'a>] {
        &self.records
    }
}

impl<'a, T: Into<NamedRecord<'a>>> FromIterator<T> for TypeSet<'a> {
    fn from_iter<I: IntoIterator<Item = T>>(records: I) -> Self {
        Self { records: records.into_iter().map(Into::into).collect() }
    }
}
