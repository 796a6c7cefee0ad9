//! The arguments that pick types, by name and by source file.

use slabfit_binary::{Catalog, PathFilter, Pattern, Selection};

use crate::input::Wanted;

/// Each name is tried on every type that is read, so for more it is quicker to read them all.
const MAX_NAMES_READ: usize = 16;

#[derive(clap::Args, Default)]
pub(crate) struct PathArgs {
    /// Only types declared in these files or folders, as in fs/xfs or '*/utils/*.h' (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub(crate) path: Vec<String>,
    /// No types declared in these (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub(crate) exclude_path: Vec<String>,
}

impl PathArgs {
    /// It is an error if a glob to include matches nothing in any of the catalogs.
    pub(crate) fn filter(&self, catalogs: &[&Catalog]) -> anyhow::Result<PathFilter> {
        let filter = PathFilter::new(&self.path, &self.exclude_path)?;
        filter.ensure_used(catalogs)?;
        Ok(filter)
    }
}

/// What must be read to pick `names`. No names means every type.
pub(crate) fn wanted(names: &[String]) -> Wanted<'_> {
    // The number in Rust's `{impl#1}` may be another in the other build.
    let needs_all = |name: &String| Pattern::new(name).has_wildcards() || name.contains('#');
    if names.is_empty() || names.len() > MAX_NAMES_READ || names.iter().any(needs_all) {
        return Wanted::All;
    }
    Wanted::Named(names)
}

/// What the names and paths pick in each catalog. A name may be missing from some of them, as that
/// of a type added or removed is, but not from all.
pub(crate) fn picked<'a, const N: usize>(
    catalogs: [&'a Catalog; N],
    names: &[String],
) -> anyhow::Result<[Selection<'a>; N]> {
    if names.is_empty() {
        return Ok(catalogs.map(Catalog::select_all));
    }
    let patterns: Vec<Pattern> = names.iter().map(|name| Pattern::new(name)).collect();
    let mut picked = catalogs.map(Catalog::select_none);
    let mut is_found = vec![false; names.len()];
    for (catalog, picked) in catalogs.iter().zip(&mut picked) {
        let each = catalog.select(&patterns).into_iter().collect::<Result<Vec<_>, _>>()?;
        for (is_found, selection) in is_found.iter_mut().zip(&each) {
            *is_found |= !selection.is_empty();
        }
        picked.add(each);
    }
    match is_found.iter().position(|is_found| !is_found) {
        Some(missed) => Err(catalogs[N - 1].explain_miss(&patterns[missed]).into()),
        None => Ok(picked),
    }
}

pub(crate) const NOTHING_LEFT: &str = "the paths leave no type; include more, or exclude less";
