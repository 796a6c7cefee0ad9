//! The libraries' wrappers, which people see through when they count and name objects.

use slabfit_binary::program::{Field, Type, Types};

use slabfit_layout::names::stem;

use super::libraries::ALL;
use super::shapes::Placement;

/// Whether the names of its members would mean nothing to the program's author.
pub(crate) fn is_library(ty: &Type) -> bool {
    let mut prefixes = ALL.iter().flat_map(|library| library.prefixes);
    is_tuple(ty) || prefixes.any(|prefix| ty.name.starts_with(prefix))
}

fn is_tuple(ty: &Type) -> bool {
    ty.name.starts_with('(') && ty.fields.first().is_some_and(|first| first.name == "__0")
}

/// The objects that count, among those that a container stores. A key that is only a number does
/// not count beside a record.
pub(crate) fn counted(
    types: &Types<'_>,
    stored: impl Iterator<Item = Placement>,
) -> Vec<Placement> {
    let mut found = Vec::new();
    for placement in stored {
        let ty = &types[placement.ty];
        let mut pairs = ALL.iter().flat_map(|library| library.pairs);
        let names = pairs.find(|(name, _)| *name == ty.template() && ty.is_instance());
        let is_half = |field: &&Field| {
            is_tuple(ty) || names.is_some_and(|(_, names)| names.contains(&field.name.as_str()))
        };
        let placed = |half: &Field| Placement {
            ty: half.ty,
            offset: placement.offset + half.offset,
            ..placement
        };
        let halves: Vec<Placement> = ty.fields.iter().filter(is_half).map(placed).collect();
        if halves.iter().any(|half| types[half.ty].is_record() && types[half.ty].size > 0) {
            found.extend(halves);
        } else {
            found.push(placement);
        }
    }
    found.iter_mut().for_each(|part| *part = unwrapped(types, *part));
    let is_record = |part: &Placement| types[part.ty].is_record() && types[part.ty].size > 0;
    if found.iter().any(is_record) {
        found.retain(is_record);
    } else if found.iter().any(|part| types[part.ty].size > 0) {
        found.retain(|part| types[part.ty].size > 0);
    }
    found
}

fn unwrapped(types: &Types<'_>, mut part: Placement) -> Placement {
    loop {
        let ty = &types[part.ty];
        let name = stem(&ty.name);
        let members = ALL
            .iter()
            .flat_map(|library| library.wrappers)
            .filter(|(wrapper, _)| *wrapper == name && is_library(ty));
        let Some(inner) = members.into_iter().find_map(|(_, member)| types.field(part.ty, member))
        else {
            return part;
        };
        part = Placement { ty: inner.ty, offset: part.offset + inner.offset, ..part };
    }
}
