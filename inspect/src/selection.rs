//! A catalog's types as diffs and budgets take them.

use slabfit_layout::diff::NamedRecord;

use crate::catalog::Definition;

impl<'a> From<&'a Definition> for NamedRecord<'a> {
    fn from(definition: &'a Definition) -> Self {
        Self::new(definition.name(), definition.record())
    }
}
