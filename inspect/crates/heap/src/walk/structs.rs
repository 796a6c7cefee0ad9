//! Tells the heap walkers how the target lays out its allocator's structs.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::walk::Structs;
use slabfit_binary::program::{Program, TypeId, Types};

pub(crate) struct Lookup<'a>(Mutex<Types<'a>>);

impl<'a> Lookup<'a> {
    pub(crate) fn new(program: &'a Program<'a>) -> Self {
        Self(Mutex::new(Types::new(program)))
    }

    fn types(&self) -> MutexGuard<'_, Types<'a>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn record(types: &mut Types<'_>, name: &str) -> Option<TypeId> {
    types.named(name).into_iter().find(|&ty| types[ty].is_record())
}

impl Structs for Lookup<'_> {
    fn size_of(&self, name: &str) -> Option<u64> {
        let mut types = self.types();
        record(&mut types, name).map(|ty| types[ty].size)
    }

    fn member(&self, name: &str, dotted_path: &str) -> Option<(u64, u64)> {
        let mut types = self.types();
        let ty = record(&mut types, name)?;
        types.field(ty, dotted_path).map(|field| (field.offset, types[field.ty].size))
    }

    fn enumerator(&self, name: &str) -> Option<i64> {
        self.types().enumerator(name)
    }
}
