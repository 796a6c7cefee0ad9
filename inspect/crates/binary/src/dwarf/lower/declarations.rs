//! Enums with their enumerators, and typedefs with what they stand for.

use rayon::prelude::*;
use slabfit_layout::diff::{Declaration, TypedefAlignment};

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
    sightings: &Sightings,
    ids: &[EntryId],
) -> Vec<Result<Vec<Declaration>, Fault>> {
    let batches = ids.par_chunks(ids.len().div_ceil(BATCHES).max(MIN_BATCH_SIZE));
    let lowered = batches.flat_map_iter(|ids| {
        let mut lowerer = Lowerer::new(units, sightings);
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
        if node.entry.tag == gimli::DW_TAG_variable {
            return Ok(vec![self.declare_variable(&node, &name)?]);
        }
        let typedef = Declaration::typedef(&name, self.inner(&node, Use::ByName)?)
            .with_alignment(self.own_alignment(&node)?);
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

    fn own_alignment(&mut self, typedef: &Node<'a>) -> Result<Option<TypedefAlignment>, Fault> {
        let Some(own) = typedef.entry.number(Field::Alignment) else { return Ok(None) };
        let natural = self.inner(typedef, Use::ByValue)?.align();
        Ok(natural.map(|natural| TypedefAlignment { own, natural }))
    }

    /// The definition repeats only what differs from the declaration.
    fn declare_variable(&mut self, node: &Node<'a>, name: &str) -> Result<Declaration, Fault> {
        let declaration = self.navigator.declaration(node)?;
        let declared = declaration.as_deref().unwrap_or(node);
        let ty =
            self.inner(if node.entry.has(Field::Type) { node } else { declared }, Use::ByName)?;
        let variable = Declaration::variable(format!("typeof({name})"), ty);
        Ok(variable.with_origin(declared.unit.origin(&declared.entry)))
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
