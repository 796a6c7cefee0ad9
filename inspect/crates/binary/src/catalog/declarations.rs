//! Merges the enums and typedefs that an input repeats.

use foldhash::HashSet;
use slabfit_layout::diff::Declaration;

/// Sorts by name. Of equal declarations the earliest stays.
pub(crate) fn merged(mut declarations: Vec<Declaration>) -> Vec<Declaration> {
    // An enum that a typedef names was found once more by itself.
    let named = declarations.iter().filter(|each| !each.is_anonymous());
    let named: HashSet<_> = named.filter_map(unscoped_enumerators).collect();
    let mut seen = HashSet::default();
    let is_kept = declarations.iter().map(|each| {
        let is_named_elsewhere = each.is_anonymous()
            && unscoped_enumerators(each).is_some_and(|values| named.contains(&values));
        let aliased = each.aliased().map(ToString::to_string);
        !is_named_elsewhere
            && seen.insert((
                each.name(),
                each.size(),
                each.enumerators(),
                aliased,
                each.alignment(),
            ))
    });
    let mut is_kept = is_kept.collect::<Vec<bool>>().into_iter();
    declarations.retain(|_| is_kept.next() == Some(true));
    sort(&mut declarations);
    declarations
}

/// By name, with an enum before the typedef of its name.
pub(crate) fn sort(declarations: &mut [Declaration]) {
    let is_typedef = |each: &Declaration| each.aliased().is_some();
    declarations.sort_by(|a, b| (a.name(), is_typedef(a)).cmp(&(b.name(), is_typedef(b))));
}

fn unscoped_enumerators(declaration: &Declaration) -> Option<Vec<(&str, i128)>> {
    let each = declaration.enumerators()?.iter();
    Some(each.map(|(name, value)| (slabfit_layout::names::last_segment(name), *value)).collect())
}
