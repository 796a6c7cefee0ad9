//! Which structs a program's functions point to. Where the contents of an object fit
//! several types, the one that the code handles most is the likeliest.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use rayon::prelude::*;

use super::{EntryId, Program, Type};
use crate::dwarf::is_record;

/// A pointer reaches its struct through this many typedefs and qualifiers at most.
const MAX_STEPS: usize = 12;

/// Structs are known here by the hash of their own name, which every unit agrees on.
#[derive(Default)]
pub struct Usage {
    /// The functions with a variable that points to each struct, in order.
    users: HashMap<u64, Vec<EntryId>>,
}

impl Usage {
    /// Reads every unit, on all threads.
    pub fn of(program: &Program<'_>) -> Self {
        let units = (0..program.units.len() as u32).into_par_iter();
        let found: Vec<_> = units.map(|unit| uses_in(program, unit).unwrap_or_default()).collect();
        let mut usage = Self::default();
        for (key, user) in found.into_iter().flatten() {
            usage.users.entry(key).or_default().push(user);
        }
        for users in usage.users.values_mut() {
            users.sort_unstable();
            users.dedup();
        }
        usage
    }

    /// How many functions point to a struct.
    pub fn count(&self, program: &Program<'_>, ty: &Type) -> usize {
        self.users_of(program, ty).len()
    }

    /// How many point to both.
    pub fn count_both(&self, program: &Program<'_>, a: &Type, b: &Type) -> usize {
        let others = self.users_of(program, b);
        self.users_of(program, a).iter().filter(|user| others.binary_search(user).is_ok()).count()
    }

    fn users_of(&self, program: &Program<'_>, ty: &Type) -> &[EntryId] {
        let own = ty.entry.and_then(|entry| program.declared_name(entry));
        self.users.get(&key(own.as_ref().unwrap_or(&ty.name))).map_or(&[], Vec::as_slice)
    }
}

fn key(name: &str) -> u64 {
    FixedState::default().hash_one(name)
}

/// Each pointer to a struct among the variables of the unit's functions, with its function.
fn uses_in(program: &Program<'_>, unit: u32) -> gimli::Result<Vec<(u64, EntryId)>> {
    let (mut uses, mut pointees) = (Vec::new(), HashMap::default());
    let mut function: Option<(EntryId, isize)> = None;
    let mut entries = program.unit(unit).unit.entries_raw(None)?;
    while !entries.is_empty() {
        let (depth, id) = (entries.next_depth(), EntryId::new(unit, entries.next_offset()));
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        entries.skip_attributes(abbreviation.attributes())?;
        function = function.filter(|(_, start)| depth > *start);
        let has = |name| abbreviation.attributes().iter().any(|spec| spec.name() == name);
        match (abbreviation.tag(), function) {
            // Every unit that calls a function declares it again.
            (gimli::DW_TAG_subprogram, None) if !has(gimli::DW_AT_declaration) => {
                function = Some((id, depth));
            }
            (gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter, Some((user, _)))
                if has(gimli::DW_AT_type) =>
            {
                let pointee = program.type_of(id).and_then(|ty| {
                    *pointees.entry(ty).or_insert_with(|| pointed_struct(program, ty))
                });
                uses.extend(pointee.map(|key| (key, user)));
            }
            _ => {}
        }
    }
    Ok(uses)
}

/// The key of the struct that a type is a pointer to.
fn pointed_struct(program: &Program<'_>, mut id: EntryId) -> Option<u64> {
    let (mut is_pointer, mut typedef) = (false, None);
    for _ in 0..MAX_STEPS {
        let entry = program.entry(id)?;
        match entry.tag() {
            gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type => {
                (is_pointer, typedef) = (true, None);
            }
            gimli::DW_TAG_typedef => typedef = program.name(id.unit, &entry),
            tag if is_record(tag) => {
                let name = program.name(id.unit, &entry).or(typedef).filter(|_| is_pointer)?;
                return Some(key(&name));
            }
            _ => {}
        }
        id = program.reference(id.unit, &entry, gimli::DW_AT_type)?;
    }
    None
}
