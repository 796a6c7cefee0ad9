//! What this reader lends to the lazy one, so that both find the same files and spell the same names.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use foldhash::HashMap;

use super::links;
use super::navigator::Navigator;
use super::units::{EntryId, Units};
use crate::error::Error;
use crate::object::Object;

/// The `.dwo` or `.dwp` files of these objects, and an error for each that is missing.
pub(crate) fn split_objects(
    path: &Path,
    debug_dirs: &[PathBuf],
    objects: &[Object],
) -> (Vec<Object>, Vec<Error>) {
    links::split_objects(path, debug_dirs, objects, &links::skeletons(&listed(objects)))
}

fn listed(objects: &[Object]) -> Units<'_> {
    let mut units = Units::default();
    objects.iter().for_each(|object| units.add(object));
    units
}

/// Spells the names that `-gsimple-template-names` has shortened. Other builds never ask.
pub(crate) struct FullNames<'a> {
    objects: &'a [Object],
    /// With each one's number, by the address at which it ends.
    units: OnceLock<(Units<'a>, HashMap<usize, u32>)>,
}

impl<'a> FullNames<'a> {
    pub(crate) fn new(objects: &'a [Object]) -> Self {
        Self { objects, units: OnceLock::new() }
    }

    /// The unqualified names at these offsets, in the unit that ends with `entries`.
    pub(crate) fn of(&self, entries: &[u8], offsets: &[u32]) -> Vec<Option<String>> {
        let end = |bytes: &[u8]| bytes.as_ptr_range().end.addr();
        let (units, numbers) = self.units.get_or_init(|| {
            let mut units = listed(self.objects);
            units.skeletons = links::skeletons(&units).iter().map(|it| (it.id, it.unit)).collect();
            links::follow_imports(&mut units);
            let numbers = units.list.iter().map(|unit| end(unit.data)).zip(0..).collect();
            (units, numbers)
        });
        let Some(&unit) = numbers.get(&end(entries)) else { return Vec::new() };
        let mut navigator = Navigator::new(units);
        let name = |&offset: &u32| {
            let node = navigator.node(EntryId { unit, offset }).ok()?;
            navigator.name_and_scope(&node).ok()?.0.map(String::from)
        };
        offsets.iter().map(name).collect()
    }
}
