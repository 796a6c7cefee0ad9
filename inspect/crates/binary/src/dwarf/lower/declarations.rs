//! Enums with their enumerators, and typedefs with what they stand for.

use rayon::prelude::*;
use slabfit_layout::diff::Declaration;

use super::types::enumerators;
use super::{BATCHES, Lowerer, MIN_BATCH_SIZE};
use crate::dwarf::Fault;
use crate::dwarf::attributes::Field;
use crate::dwarf::fingerprint::Use;
use crate::dwarf::navigator::Node;
use crate::dwarf::scan::Sightings;
use crate::dwarf::units::{EntryId, Units};

/// What each of the entries declares. A typedef that names an enum without a tag declares both.
pub(in crate::dwarf) fn declarations(
    units: &Units<'_>,
    ids: &[EntryId],
) -> Vec<Result<Vec<Declaration>, Fault>> {
    // Records are only named here, so no definition is looked for.
    let sightings = Sightings::default();
    let batches = ids.par_chunks(ids.len().div_ceil(BATCHES).max(MIN_BATCH_SIZE));
    let lowered = batches.flat_map_iter(|ids| {
        let mut lowerer = Lowerer::new(units, &sightings);
        ids.iter().map(|&id| lowerer.declare(id)).collect::<Vec<_>>()
    });
    lowered.collect()
}

impl<'a> Lowerer<'a> {
    fn declare(&mut self, id: EntryId) -> Result<Vec<Declaration>, Fault> {
        self.navigator.enter(id.unit)?;
        let node = self.navigator.node(id)?;
        let name = self.navigator.qualified_name(&node)?;
        if node.entry.tag == gimli::DW_TAG_enumeration_type {
            return Ok(Vec::from_iter(self.declare_enum(&node, name)?));
        }
        let Some(name) = name else { return Ok(Vec::new()) };
        let typedef = Declaration::typedef(&name, self.inner(&node, Use::ByName)?);
        let mut found = vec![typedef.with_origin(node.unit.origin(&node.entry))];
        if let Some(aliased) = node.reference(Field::Type)? {
            let aliased = self.navigator.node(aliased)?;
            let is_enum = aliased.entry.tag == gimli::DW_TAG_enumeration_type;
            if is_enum && !self.navigator.has_name(&aliased)? {
                found.extend(self.declare_enum(&aliased, Some(name))?);
            }
        }
        Ok(found)
    }

    /// `None` for a mere mention of an enum.
    fn declare_enum(
        &mut self,
        node: &Node<'a>,
        name: Option<String>,
    ) -> Result<Option<Declaration>, Fault> {
        let mut values = enumerators(node)?;
        if values.is_empty() {
            return Ok(None);
        }
        if let (None, Some(scope)) = (&name, node.scope())
            && let Some(scope) = self.name_of(scope)?
        {
            values.iter_mut().for_each(|(name, _)| *name = format!("{scope}::{name}"));
        }
        let size = node.entry.number(Field::ByteSize).or(self.inner(node, Use::ByValue)?.size());
        let origin = node.unit.origin(&node.entry);
        Ok(Some(Declaration::enumeration(name, size, values).with_origin(origin)))
    }
}
