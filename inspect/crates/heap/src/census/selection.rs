//! Finds the contexts and the types that the user has named.

use foldhash::HashMap;
use slabfit_layout::names::{nearest, without_keyword};

use super::result::Census;
use super::rows::empty_row;
use crate::typing::Typing;
use crate::walk::{Heap, Owner};
use crate::{Error, ErrorKind};
use slabfit_binary::program::TypeId;

/// The owners that count, grouped by name.
pub(super) struct Owners<'a> {
    /// For each of the heap's owners, its group.
    pub(super) group_of: Vec<Option<u32>>,
    pub(super) groups: Vec<Vec<&'a Owner>>,
    pub(super) limited_to: Option<String>,
}

impl<'a> Owners<'a> {
    /// All of them, or those with a name and all below them.
    pub(super) fn select(heap: &'a Heap, name: Option<&str>) -> Result<Self, Error> {
        let (mut group_of, mut groups) = (Vec::<Option<u32>>::new(), Vec::new());
        let mut by_name = HashMap::default();
        for owner in &heap.owners {
            let counts = name.is_none_or(|name| owner.name == name)
                || owner.parent.is_some_and(|parent| group_of[parent as usize].is_some());
            group_of.push(counts.then(|| {
                let group = *by_name.entry(&owner.name).or_insert(groups.len());
                groups.resize_with(groups.len().max(group + 1), Vec::new);
                groups[group].push(owner);
                group as u32
            }));
        }
        if let Some(name) = name.filter(|_| groups.is_empty()) {
            let message = match heap.allocators.iter().any(|it| it.has_contexts) {
                true => {
                    let names = heap.owners.iter().map(|owner| owner.name.as_str());
                    format!("no context is named `{name}`.{}", suggestion(name, names))
                }
                false => format!("no context is named `{name}`; only PostgreSQL has contexts"),
            };
            return Err(Error::new(ErrorKind::UnknownName, message));
        }
        Ok(Self { group_of, groups, limited_to: name.map(str::to_owned) })
    }
}

/// The rows of the types with these names. `ids` has each row's type. A type that the program has
/// and the heap does not gets an empty row.
pub(super) fn types(
    typing: &mut Typing<'_>,
    owners: &Owners<'_>,
    census: &mut Census,
    ids: &mut Vec<TypeId>,
    names: &[String],
) -> Result<Vec<usize>, Error> {
    let mut rows = Vec::new();
    for name in names {
        let name = without_keyword(name);
        let defined = typing.types.named(name);
        let is_defined =
            |row: usize| defined.iter().any(|&id| typing.types[id].identity == ids[row]);
        let rows_where = |passes: &dyn Fn(usize, &str) -> bool| -> Vec<usize> {
            (0..ids.len()).filter(|&row| passes(row, &census.types[row].name)).collect()
        };
        let mut found = rows_where(&|row, known| known == name || is_defined(row));
        if found.is_empty() {
            found = rows_where(&|_, known| is_short_for(name, known));
        }
        if found.is_empty() {
            let Some(&id) = defined.first() else {
                let known = census.types.iter().map(|row| row.name.as_str());
                let hint = suggestion(name, known);
                // What the census could not see may be the cause.
                let message = match census.gaps.first() {
                    Some(gap) => format!("no type that was found is named `{name}`.{hint} {gap}"),
                    None => format!("no type on the heap is named `{name}`.{hint}"),
                };
                return Err(Error::new(ErrorKind::UnknownName, message));
            };
            found.push(ids.len());
            ids.push(typing.types[id].identity);
            census.types.push(empty_row(typing, owners, typing.types[id].identity));
        }
        rows.extend(found);
    }
    rows.sort_unstable();
    rows.dedup();
    Ok(rows)
}

/// Whether `name` is `full` less some scopes, and perhaps less its template arguments.
fn is_short_for(name: &str, full: &str) -> bool {
    let template = full.split('<').next().filter(|_| full.ends_with('>'));
    let ends_in_name = |text: &str| {
        text.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with("::"))
    };
    ends_in_name(full) || template.is_some_and(ends_in_name)
}

fn suggestion<'a>(wrong: &str, valid: impl Iterator<Item = &'a str>) -> String {
    nearest(wrong, valid)
        .map_or_else(String::new, |it| format!(" The nearest name is `{}`.", it.name()))
}
