//! The definitions that a type's name or a pattern picks.

use slabfit_inspect::{Catalog, Definition};
use wildmatch::WildMatch;

use crate::input::Wanted;
use crate::nearest::suggestion;

fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?'])
}

/// What must be read for [`matching`] to answer for each of `names`. No names means every type.
pub(crate) fn wanted(names: &[String]) -> Wanted<'_> {
    let needs_all = names.is_empty() || names.iter().any(|name| is_pattern(name));
    if needs_all { Wanted::All } else { Wanted::Named(names) }
}

/// At least one definition. A pattern must match a whole name, or one less its leading scopes.
pub(crate) fn matching<'a>(
    catalog: &'a Catalog,
    text: &str,
) -> anyhow::Result<Vec<&'a Definition>> {
    // A name can have a star of its own, as `Holder<char*>` does.
    let by_name = catalog.find(text);
    if by_name.is_ok() || !is_pattern(text) {
        return Ok(by_name?);
    }
    let pattern = WildMatch::new(text);
    let is_match = |name: &str| {
        let scopes = &name[..name.find('<').unwrap_or(name.len())];
        let inner = scopes.match_indices("::").map(|(at, _)| &name[at + 2..]);
        pattern.matches(name) || { inner }.any(|name| pattern.matches(name))
    };
    let found = catalog.definitions().iter().filter(|definition| {
        is_match(definition.name()) || definition.aliases().iter().any(|alias| is_match(alias))
    });
    let found: Vec<&Definition> = found.collect();
    if found.is_empty() {
        let names = catalog.definitions().iter().map(Definition::name);
        anyhow::bail!(
            "no type matches `{text}`.{}",
            suggestion(&text.replace(['*', '?'], ""), names)
        );
    }
    Ok(found)
}

/// Puts definitions of one catalog in its order, once each.
pub(crate) fn in_catalog_order(definitions: &mut Vec<&Definition>) {
    definitions.sort_by_key(|definition| std::ptr::from_ref(*definition));
    definitions.dedup_by_key(|definition| std::ptr::from_ref(*definition));
}
