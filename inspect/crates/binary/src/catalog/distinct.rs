//! Merges definitions that share a name and mean the same.
//!
//! The scan's fingerprints catch nearly all duplicates. What is left differs only in how a
//! compiler described it: by language, by the order of qualifiers, by `long` or `long int`.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use rayon::prelude::*;
use slabfit_layout::names::scalar_identity;
use slabfit_layout::{Form, Qualifier, Record, Role, Type};

use crate::catalog::Definition;

/// Sorts by name. Of equal definitions the earliest stays, with the aliases of all.
pub(crate) fn merged(mut definitions: Vec<Definition>) -> Vec<Definition> {
    definitions.iter_mut().enumerate().for_each(|(index, each)| each.position = index);
    definitions.par_sort_by(|a, b| a.name.cmp(&b.name));
    let mut digests = Digests::default();
    let mut keepers = Vec::with_capacity(definitions.len());
    for namesakes in definitions.chunk_by(|a, b| a.name == b.name) {
        if namesakes.len() == 1 {
            keepers.push(keepers.len());
            continue;
        }
        let mut first_alike: HashMap<u64, usize> = HashMap::default();
        for definition in namesakes {
            let keeper = first_alike.entry(digests.record(&definition.record));
            keepers.push(*keeper.or_insert(keepers.len()));
        }
    }
    for (index, &keeper) in keepers.iter().enumerate() {
        let aliases = std::mem::take(&mut definitions[index].aliases);
        definitions[keeper].aliases.extend(aliases);
    }
    let mut is_kept = keepers.iter().enumerate().map(|(index, &keeper)| index == keeper);
    definitions.retain(|_| is_kept.next() == Some(true));
    for Definition { name, aliases, .. } in &mut definitions {
        aliases.retain(|alias| alias != name);
        aliases.sort_unstable();
        aliases.dedup();
    }
    definitions
}

/// Remembered by address, because types share their parts.
#[derive(Default)]
struct Digests {
    records: HashMap<*const Record, u64>,
    types: HashMap<*const Form, u64>,
}

impl Digests {
    fn record(&mut self, record: &Arc<Record>) -> u64 {
        if let Some(&digest) = self.records.get(&Arc::as_ptr(record)) {
            return digest;
        }
        let mut hasher = FixedState::default().build_hasher();
        (record.kind().is_overlay(), record.size(), record.align()).hash(&mut hasher);
        for member in record.members() {
            (member.role(), member.offset(), member.size()).hash(&mut hasher);
            if member.role() != Role::Vtable {
                (member.name(), self.ty(member.ty())).hash(&mut hasher);
            }
        }
        for method in record.virtual_methods().iter().filter(|method| method.slot().is_some()) {
            (method.name(), method.slot()).hash(&mut hasher);
        }
        self.records.insert(Arc::as_ptr(record), hasher.finish());
        hasher.finish()
    }

    fn ty(&mut self, ty: &Type) -> u64 {
        let address = std::ptr::from_ref(ty.form());
        if let Some(&digest) = self.types.get(&address) {
            return digest;
        }
        let state = FixedState::default();
        let digest = match ty.form() {
            Form::Named(name) => state.hash_one(scalar_identity(name)),
            Form::Enum { name, .. } | Form::Declared { name, .. } => state.hash_one(name),
            Form::Record(record) => state.hash_one((record.name(), self.record(record))),
            Form::Qualified { qualifier: Qualifier::Atomic, of } => state.hash_one(self.ty(of)),
            Form::Typedef { name, of } if of.is_pointer() => state.hash_one(name),
            Form::Typedef { of, .. } | Form::Qualified { of, .. } => self.ty(of),
            Form::Pointer { sigil, to } => state.hash_one((sigil, self.ty(to))),
            Form::Array { of, count } => state.hash_one((count, self.ty(of))),
            Form::Vector { of, count } => state.hash_one((count, self.ty(of))),
            Form::Function { returns, parameters, .. } => {
                let parts = parameters.iter().chain([returns]);
                state.hash_one(parts.map(|part| self.ty(part)).collect::<Vec<_>>())
            }
            _ => 0,
        };
        let digest =
            ty.convention().map_or(digest, |convention| state.hash_one((digest, convention)));
        self.types.insert(address, digest);
        digest
    }
}
