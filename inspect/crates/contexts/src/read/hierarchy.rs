//! Recovers the tree from whichever clues a form gives, or says why that cannot be done.

use std::sync::Arc;

use foldhash::HashMap;

use crate::dump::{Context, Parents};

/// What a row says about its place in the tree.
#[derive(Default)]
pub(super) struct Place {
    pub(super) level: Option<u32>,
    pub(super) parent_name: Option<Arc<str>>,
    pub(super) path: Option<Path>,
}

/// What matters of a list of ids from the root down.
#[derive(Clone, Copy)]
pub(super) struct Path {
    pub(super) id: u32,
    pub(super) parent_id: Option<u32>,
    pub(super) length: usize,
}

pub(super) const MISSING_PARENTS: &str = "some rows' parents are missing";

pub(super) fn recover(contexts: &[Context], places: &[Place]) -> Result<Parents, &'static str> {
    let parents = if places.iter().all(|place| place.path.is_some()) {
        by_path(places.iter().filter_map(|place| place.path).collect())?
    } else if places.iter().any(|place| place.parent_name.is_some()) {
        let agrees = |parents: &Parents| {
            let named = parents.iter().map(|parent| parent.map(|at| &contexts[at].name));
            named.eq(places.iter().map(|place| place.parent_name.as_ref()))
        };
        match by_order(places).filter(agrees) {
            Some(parents) => parents,
            None => by_parent_name(contexts, places)?,
        }
    } else {
        by_order(places).filter(|_| is_depth_first(places)).ok_or(
            "the rows name no parent. Select all the view's columns, and leave the rows unsorted",
        )?
    };
    match parents.iter().filter(|parent| parent.is_none()).count() {
        1 => Ok(parents),
        _ => Err(MISSING_PARENTS),
    }
}

fn by_path(paths: Vec<Path>) -> Result<Parents, &'static str> {
    // The server numbers the rows in order, so sorting them is usually no work.
    let mut rows: Vec<_> = paths.iter().enumerate().map(|(row, path)| (path.id, row)).collect();
    rows.sort_unstable();
    if rows.windows(2).any(|pair| pair[0].0 == pair[1].0) {
        return Err("two rows have the same path");
    }
    let parent_of = |path: &Path| match path.parent_id {
        None => Ok(None),
        // Paths shorten towards the root, which rules out a cycle.
        Some(id) => match rows.binary_search_by_key(&id, |&(id, _)| id).map(|at| rows[at].1) {
            Ok(row) if paths[row].length + 1 == path.length => Ok(Some(row)),
            _ => Err(MISSING_PARENTS),
        },
    };
    paths.iter().map(parent_of).collect()
}

fn by_order(places: &[Place]) -> Option<Parents> {
    let levels: Option<Vec<u32>> = places.iter().map(|place| place.level).collect();
    depth_first(&levels?)
}

/// The parents of contexts listed depth first, if the levels can be read that way.
pub(super) fn depth_first(levels: &[u32]) -> Option<Parents> {
    let root_level = *levels.first()?;
    let mut ancestors = Vec::new();
    let mut parents = Vec::with_capacity(levels.len());
    for (row, level) in levels.iter().enumerate() {
        let depth = level.checked_sub(root_level)? as usize;
        if depth > ancestors.len() || (depth == 0 && row > 0) {
            return None;
        }
        ancestors.truncate(depth);
        parents.push(ancestors.last().copied());
        ancestors.push(row);
    }
    Some(parents)
}

/// Levels that never fall could as well be breadth first, which gives another tree unless every
/// level but the last has one row.
fn is_depth_first(places: &[Place]) -> bool {
    let deepest = places.last().and_then(|place| place.level);
    let steps = || places.windows(2).map(|pair| (pair[0].level, pair[1].level));
    steps().any(|(from, to)| to < from) || steps().all(|(from, to)| to > from || from == deepest)
}

/// Works for sorted rows as long as no two candidates for a parent share a name.
fn by_parent_name(contexts: &[Context], places: &[Place]) -> Result<Parents, &'static str> {
    if places.iter().any(|place| place.level.is_none()) {
        return Err("the rows have no level column");
    }
    let mut only_row: HashMap<(&str, Option<u32>), Option<usize>> = HashMap::default();
    for (row, (context, place)) in contexts.iter().zip(places).enumerate() {
        only_row.entry((&context.name, place.level)).and_modify(|r| *r = None).or_insert(Some(row));
    }
    let parent_of = |place: &Place| {
        let Some(name) = place.parent_name.as_deref() else {
            return Ok(None);
        };
        match only_row.get(&(name, place.level.and_then(|level| level.checked_sub(1)))) {
            Some(Some(row)) => Ok(Some(*row)),
            Some(None) => {
                Err("the rows are sorted, and several parents share a name. Leave out the ORDER BY")
            }
            None => Err(MISSING_PARENTS),
        }
    };
    places.iter().map(parent_of).collect()
}
