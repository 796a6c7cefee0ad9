//! Builds the model for the definitions that the scan picked. Compilers' quirks end here.

mod classes;
mod declarations;
mod records;
mod states;
mod types;

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use slabfit_layout::{Form, Record, Type};

use super::Fault;
use super::attributes::Field;
use super::fingerprint::Use;
use super::futures;
use super::navigator::Navigator;
use super::scan::{Alias, AliasTarget, Sightings};
use super::units::{EntryId, Units};
use crate::catalog::Definition;
pub(super) use declarations::declarations;

/// Each batch shares the types that it builds. The number of batches must not follow the number
/// of threads, because which copy of a nested type is built decides its reported origin.
const BATCHES: usize = 8;
const MIN_BATCH_SIZE: usize = 256;

#[derive(Default)]
pub(super) struct Lowered {
    /// In the order of the input.
    pub(super) definitions: Vec<Definition>,
    /// Each typedef of a record that its own unit only declares, and that record's name.
    pub(super) loose_aliases: Vec<(String, String)>,
    pub(super) faults: Vec<(u32, Fault)>,
    /// Whether a class held by value was declared, and its definition not seen.
    pub(super) lacks_a_class: bool,
    /// The names of those, where a flag of clang's would have described them.
    pub(super) left_out_by_clang: BTreeSet<String>,
}

pub(super) fn lower(units: &Units<'_>, sightings: &Sightings) -> Lowered {
    let definitions = sightings.definitions.iter().map(|(&key, &(_, id))| (id, Task::Define(key)));
    let aliases =
        sightings.aliases.values().map(|&Alias { typedef, target }| (typedef, Task::Name(target)));
    let mut tasks: Vec<(EntryId, Task)> = definitions.chain(aliases).collect();
    tasks.sort_unstable();
    let batches = tasks.par_chunks(tasks.len().div_ceil(BATCHES).max(MIN_BATCH_SIZE));
    let batches: Vec<Batch> = batches.map(|tasks| run(units, sightings, tasks)).collect();

    let mut all = Lowered::default();
    let (mut positions, mut aliases) = (HashMap::default(), Vec::new());
    for batch in batches {
        positions.extend(batch.keys.into_iter().zip(all.definitions.len()..));
        aliases.extend(batch.aliases);
        all.definitions.extend(batch.lowered.definitions);
        all.loose_aliases.extend(batch.lowered.loose_aliases);
        all.faults.extend(batch.lowered.faults);
        all.lacks_a_class |= batch.lowered.lacks_a_class;
        all.left_out_by_clang.extend(batch.lowered.left_out_by_clang);
    }
    for (name, key) in aliases {
        if let Some(&position) = positions.get(&key) {
            let definition = &mut all.definitions[position];
            definition.aliases.push(futures::with_self_type(name, &definition.record));
        }
    }
    all
}

/// The records at these offsets of a section. Where no record is, nothing is found.
pub(super) fn located(
    units: &Units<'_>,
    sightings: &Sightings,
    offsets: &[usize],
) -> Vec<(usize, Arc<Record>)> {
    let (mut lowerer, mut found) = (Lowerer::new(units, sightings), Vec::new());
    for (unit, info) in (0..).zip(&units.list) {
        let within = info.section_offset..info.section_offset + info.data.len();
        for &at in offsets.iter().filter(|at| within.contains(at)) {
            let id = EntryId { unit, offset: (at - info.section_offset) as u32 };
            let ty =
                lowerer.navigator.enter(unit).and_then(|_| lowerer.lower(Some(id), Use::ByValue));
            found.extend(ty.ok().and_then(|ty| Some((at, Arc::clone(ty.record()?)))));
        }
    }
    found
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Task {
    Define(u64),
    Name(AliasTarget),
}

#[derive(Default)]
struct Batch {
    lowered: Lowered,
    /// The fingerprint of each definition.
    keys: Vec<u64>,
    aliases: Vec<(String, u64)>,
}

fn run(units: &Units<'_>, sightings: &Sightings, tasks: &[(EntryId, Task)]) -> Batch {
    let mut lowerer = Lowerer::new(units, sightings);
    let mut batch = Batch::default();
    for &(id, task) in tasks {
        if let Err(fault) = lowerer.perform(id, task, &mut batch) {
            batch.lowered.faults.push((id.unit, fault));
        }
    }
    batch.lowered.lacks_a_class = lowerer.lacks_a_class;
    batch.lowered.left_out_by_clang = lowerer.left_out_by_clang;
    batch
}

struct Lowerer<'a> {
    navigator: Navigator<'a>,
    sightings: &'a Sightings,
    /// By fingerprint.
    types: HashMap<u64, Result<Type, Fault>>,
    /// The fingerprints of the types whose alignment is only assumed, and of those that hold one.
    assumed: HashSet<u64>,
    /// Whether the type being built is such a type.
    is_assumed: bool,
    depth: usize,
    lacks_a_class: bool,
    left_out_by_clang: BTreeSet<String>,
}

impl<'a> Lowerer<'a> {
    fn new(units: &'a Units<'a>, sightings: &'a Sightings) -> Self {
        Self {
            navigator: Navigator::new(units),
            sightings,
            types: HashMap::default(),
            assumed: HashSet::default(),
            is_assumed: false,
            depth: 0,
            lacks_a_class: false,
            left_out_by_clang: BTreeSet::new(),
        }
    }

    fn perform(&mut self, id: EntryId, task: Task, batch: &mut Batch) -> Result<(), Fault> {
        let unit = self.navigator.enter(id.unit)?;
        match task {
            Task::Define(key) => {
                let ty = match self.lower(Some(id), Use::ByValue) {
                    Ok(ty) => ty,
                    Err(fault) => {
                        return self.name_of(id)?.map_or(Ok(()), |name| Err(fault.in_type(&name)));
                    }
                };
                let Some(record) = ty.record().map(Arc::clone) else { return Ok(()) };
                // A record has spelled its name already. One that has none goes by its typedef's.
                let own_name = record.name().filter(|_| matches!(ty.form(), Form::Record(_)));
                let Some(name) =
                    own_name.map_or_else(|| self.name_of(id), |it| Ok(Some(it.to_owned())))?
                else {
                    return Ok(());
                };
                let entry_offset = unit.info.section_offset + id.offset as usize;
                // rustc adds a name for its share of the crate, which changes from build to build.
                let source = |name: &str| name.split("/@/").next().unwrap_or(name).to_owned();
                let unit = unit.root_text(Field::Name).map(|name| source(&name));
                batch.lowered.definitions.push(Definition {
                    name,
                    record,
                    aliases: Vec::new(),
                    unit,
                    position: 0,
                    entry_offset,
                });
                batch.keys.push(key);
            }
            Task::Name(AliasTarget::Defined(key)) => {
                batch.aliases.extend(self.name_of(id)?.map(|name| (name, key)))
            }
            Task::Name(AliasTarget::Declared(record)) => {
                batch.lowered.loose_aliases.extend(self.name_of(id)?.zip(self.name_of(record)?));
            }
        }
        Ok(())
    }

    fn name_of(&mut self, id: EntryId) -> Result<Option<String>, Fault> {
        let node = self.navigator.node(id)?;
        self.navigator.qualified_name(&node)
    }
}
