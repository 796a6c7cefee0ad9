//! DWARF to the model, in two passes.
//!
//! The [`scan`] visits every unit in parallel and builds nothing: it fingerprints each record where
//! it lies and keeps the first place of each fingerprint. Only those few are then [`lower`]ed.
//! gimli reads the unit headers, package indexes and line tables; entries are decoded through
//! abbreviations compiled in [`shapes`], because that loop is nearly all of the time.

#[cfg(test)]
mod agreement;
mod attributes;
mod declarations;
mod directory;
mod entry;
mod exports;
mod files;
mod fingerprint;
mod futures;
mod links;
mod lower;
mod navigator;
mod outline;
mod quick;
mod scan;
mod shapes;
mod sharing;
mod templates;
mod unit;
mod units;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;
use slabfit_layout::diff::Declaration;

use crate::catalog::distinct;
use crate::catalog::query::Query;
use crate::catalog::{Catalog, Definition};
use crate::error::{Error, ErrorKind};
use crate::object::{DebugInfo, Object, Purpose};
use crate::reader::Request;
pub(crate) use entry::is_record;
use lower::Lowered;
pub(crate) use sharing::{FullNames, split_objects};
pub(crate) use templates::is_template_parameter;
use units::Units;

/// How deep entries, scopes and types may nest. The deepest real ones, Rust's futures and C++'s
/// recursive templates, reach a few hundred.
const MAX_DEPTH: usize = 1000;

/// What is wrong with a unit. It is one word, so that results stay in registers.
#[derive(Clone, Debug)]
struct Fault(Arc<Cow<'static, str>>);

impl Fault {
    #[cold]
    fn new(reason: impl Into<Cow<'static, str>>) -> Self {
        Self(Arc::new(reason.into()))
    }

    fn too_deep() -> Self {
        Self::new(format!("types or scopes nest more than {MAX_DEPTH} deep"))
    }

    fn name_too_long() -> Self {
        Self::new("a name with its scopes is longer than the limit of 1 MiB")
    }

    fn in_type(self, name: &str) -> Self {
        Self::new(format!("in type `{name}`, {self}"))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl From<gimli::Error> for Fault {
    fn from(error: gimli::Error) -> Self {
        match error {
            gimli::Error::UnexpectedEof(_) => Self::new("it is cut short"),
            _ => Self::new(error.to_string()),
        }
    }
}

pub(crate) fn read(
    path: &Path,
    objects: Vec<Object>,
    request: &Request<'_>,
    catalog: &mut Catalog,
) -> Result<(), Error> {
    if let Some(definitions) = find_near_start(&objects, request) {
        catalog.definitions = definitions;
        return Ok(());
    }
    let split_objects;
    let mut units = Units::default();
    units.reads_variables = request.wants_declarations;
    objects.iter().for_each(|object| units.add(object));
    let skeletons = links::skeletons(&units);
    let missing;
    (split_objects, missing) = links::split_objects(path, request.debug_dirs, &objects, &skeletons);
    split_objects.iter().for_each(|object| units.add(object));
    units.skeletons = skeletons.iter().map(|skeleton| (skeleton.id, skeleton.unit)).collect();
    links::follow_imports(&mut units);

    let found = find(&units, request);
    catalog.declarations = found.declarations.map(crate::catalog::declarations::merged);
    catalog.located = found.located;
    let mut losses = units.losses.clone();
    losses.extend(found.faults.iter().map(|(&unit, fault)| describe(&units, unit, fault)));
    if !found.has_types {
        let has_split = units.list.iter().any(|unit| unit.object.purpose == Purpose::Split);
        return Err(match (missing.into_iter().next(), losses.first()) {
            (Some(missing), _) if !has_split => missing,
            (_, Some(loss)) => {
                Error::new(ErrorKind::Damaged, format!("{loss}; build or copy it again"))
            }
            _ => catalog.no_debug_info(path.display(), &[]),
        });
    }
    losses.into_iter().for_each(|loss| catalog.report_loss(loss));
    missing.into_iter().for_each(|error| catalog.report_failure(error));
    catalog.warnings.extend(left_out_warning(&found.left_out_by_clang));
    catalog.definitions = distinct::merged(found.definitions);
    let is_undefined =
        |name: &String| catalog.definitions.binary_search_by(|each| each.name.cmp(name)).is_err();
    if request.queries.is_none() {
        catalog.declared_classes =
            found.declared_classes.into_iter().filter(is_undefined).collect();
    }

    let is_unknown =
        |query: &Query| catalog.lookup(&query.text).is_ok_and(|found| found.is_empty());
    if request.queries.iter().flatten().any(is_unknown) {
        catalog.other_names = directory::all_names(&units);
    }
    Ok(())
}

/// A common type is in one of the first units, and finding it there takes less time than listing
/// the units of a kernel. Any doubt leaves the search to the full path.
fn find_near_start(objects: &[Object], request: &Request<'_>) -> Option<Vec<Definition>> {
    const UNITS_TRIED: usize = 16;
    let ([object], Some(queries), true) =
        (objects, &request.queries, request.stops_at_first && !request.wants_declarations)
    else {
        return None;
    };
    let mut units = Units::default();
    units.limit = Some(UNITS_TRIED);
    units.add(object);
    if units.list.len() < UNITS_TRIED
        || !units.losses.is_empty()
        || links::has_partial_units(&units)
    {
        return None;
    }
    let sightings = scan::scan(&units, Some(queries), true, false, &|_, _| {});
    let lowered = lower::lower(&units, &sightings);
    let is_sound = sightings.faults.is_empty() && lowered.faults.is_empty();
    let is_whole = !lowered.lacks_a_class && unresolved_aliases(&lowered).is_empty();
    (sightings.stopped_early && is_sound && is_whole).then(|| distinct::merged(lowered.definitions))
}

struct Found {
    located: Vec<(usize, Arc<slabfit_layout::Record>)>,
    declarations: Option<Vec<Declaration>>,
    definitions: Vec<Definition>,
    faults: BTreeMap<u32, Fault>,
    has_types: bool,
    left_out_by_clang: BTreeSet<String>,
    declared_classes: BTreeSet<String>,
}

fn left_out_warning(classes: &BTreeSet<String>) -> Option<String> {
    let first = classes.first()?;
    let what = match classes.len() - 1 {
        0 => format!("the class `{first}`"),
        others => format!("the class `{first}` and {others} more"),
    };
    Some(format!(
        "clang left {what} out of the debug info, so some members have no known size; build with \
         -fstandalone-debug"
    ))
}

fn find(units: &Units<'_>, request: &Request<'_>) -> Found {
    let pass = |queries: Option<&[Query]>, stops_at_first: bool| {
        let wants_declarations = request.wants_declarations;
        let stops_at_first = stops_at_first && !wants_declarations;
        let sightings =
            scan::scan(units, queries, stops_at_first, wants_declarations, request.progress);
        let lowered = lower::lower(units, &sightings);
        (sightings, lowered)
    };
    let (mut sightings, mut lowered) = pass(request.few_queries(), request.stops_at_first);
    if let Some(queries) = request.few_queries() {
        // What the first pass turned out to need may lie where it did not look.
        let mut wider = queries.to_vec();
        let tags = unresolved_aliases(&lowered).into_iter().filter(|(alias, tag)| alias != tag);
        wider.extend(tags.map(|(_, tag)| Query::new(&format!("::{tag}"))));
        if wider.len() > queries.len() || (sightings.stopped_early && lowered.lacks_a_class) {
            (sightings, lowered) = pass(Some(&wider), false);
        }
    }

    let mut aliases_by_tag: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (alias, tag) in unresolved_aliases(&lowered) {
        aliases_by_tag.entry(tag.clone()).or_default().push(alias.clone());
    }
    for definition in &mut lowered.definitions {
        definition
            .aliases
            .extend(aliases_by_tag.get(&definition.name).into_iter().flatten().cloned());
    }
    for (unit, fault) in lowered.faults {
        sightings.faults.entry(unit).or_insert(fault);
    }
    Found {
        located: lower::located(units, &sightings, request.offsets),
        declarations: request
            .wants_declarations
            .then(|| declarations::build(units, &mut sightings)),
        definitions: lowered.definitions,
        faults: sightings.faults,
        has_types: sightings.has_types,
        left_out_by_clang: lowered.left_out_by_clang,
        declared_classes: sightings.exports.declared_classes,
    }
}

/// The typedefs that no unit has together with their record's definition.
fn unresolved_aliases(lowered: &Lowered) -> Vec<&(String, String)> {
    let resolved: HashSet<&String> =
        lowered.definitions.iter().flat_map(|each| &each.aliases).collect();
    lowered.loose_aliases.iter().filter(|(alias, _)| !resolved.contains(alias)).collect()
}

fn describe(units: &Units<'_>, index: u32, fault: &Fault) -> String {
    let info = &units.list[index as usize];
    let name = unit::Unit::open(units, index)
        .ok()
        .and_then(|unit| unit.root_text(attributes::Field::Name));
    let name = name.map(|name| format!(" ({name})")).unwrap_or_default();
    format!("{} has a damaged unit at {:#x}{name}: {fault}", info.object.label, info.section_offset)
}

/// The source file and the producer of each unit in a binary's DWARF. Any other input has none.
pub fn built_sources(path: &Path) -> Vec<(PathBuf, String)> {
    let found = crate::Input::file(path).open().and_then(|(path, bytes)| {
        crate::object::debug_info(&path, &bytes, &[], &mut Catalog::default())
    });
    let Ok(DebugInfo::Dwarf(objects)) = found else { return Vec::new() };
    let mut units = Units::default();
    objects.iter().for_each(|object| units.add(object));
    let source = |index: usize| {
        let unit = unit::Unit::open(&units, index as u32).ok()?;
        let text = |field| unit.root_text(field).unwrap_or_default().into_owned();
        let name = unit.root_text(attributes::Field::Name)?;
        let path = Path::new(&text(attributes::Field::DIRECTORY)).join(&*name);
        Some((path, text(attributes::Field::PRODUCER)))
    };
    (0..units.list.len()).filter_map(source).collect()
}
