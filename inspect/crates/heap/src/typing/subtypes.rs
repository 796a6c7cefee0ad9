//! C's inheritance: a pointer to a struct may lead to a larger one that starts with it.
//!
//! Nothing but a hint can say which, so such a chunk keeps the smaller type, and its count is a bound.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::claims::Evidence;
use super::library::is_library;
use super::lists::MAX_EMBEDDER_SIZE;
use super::tracer::{DOUBTED, Tracer};
use slabfit_binary::program::TypeId;

/// The claims of one view, if they may be of a larger type.
struct Suspect<'a> {
    size: u64,
    /// A link with data is often the start of a record that is hardly larger.
    may_be_link: bool,
    larger_sizes: &'a BTreeSet<u64>,
}

impl Tracer<'_> {
    pub(super) fn doubt_bases(&mut self) {
        let bases: Vec<Option<TypeId>> =
            (0..self.tables.views.len()).map(|view| self.possible_base(view)).collect();
        if bases.iter().all(Option::is_none) {
            return;
        }
        let sizes_by_start = self.sizes_by_start();
        let suspect = |base: Option<TypeId>| {
            let facts = self.facts(base?);
            let larger_sizes = sizes_by_start.get(&self.types[facts.ty].identity)?;
            Some(Suspect { size: facts.size, may_be_link: facts.may_be_link, larger_sizes })
        };
        let suspects: Vec<Option<Suspect<'_>>> = bases.into_iter().map(suspect).collect();
        for (chunk, claim) in (0..).zip(&self.pass.claims) {
            let Some(suspect) = claim.view().and_then(|view| suspects[view].as_ref()) else {
                continue;
            };
            let is_usual = |size: u64| self.is_usual(chunk, size);
            if (suspect.may_be_link || !is_usual(suspect.size))
                && suspect.larger_sizes.iter().copied().any(is_usual)
            {
                self.pass.marks[chunk as usize] |= DOUBTED;
            }
        }
    }

    /// The view's type, if only a pointer vouches for it and there is a reason to look further.
    fn possible_base(&mut self, view: usize) -> Option<TypeId> {
        let view = &self.tables.views[view];
        let (kind, record) =
            (view.kind, self.records[view.edge as usize][usize::from(view.is_second_hand)]);
        let facts = self.facts(kind.objects.ty);
        let is_suspect = match kind.evidence {
            Evidence::LargerChunk => true,
            Evidence::Pointer => facts.tail.is_none() && (facts.may_be_link || record.roomy > 0),
            _ => false,
        };
        (is_suspect && self.types[facts.ty].is_record()).then_some(facts.ty)
    }

    /// For the identity of each type, the sizes of the program's larger records that start with it.
    fn sizes_by_start(&mut self) -> HashMap<TypeId, BTreeSet<u64>> {
        let mut sizes: HashMap<TypeId, BTreeSet<u64>> = HashMap::default();
        for record in self.types.records_sized(None, 1..=MAX_EMBEDDER_SIZE) {
            let outer = &self.types[record];
            for first in self.first_members(record).map(|field| &self.types[field.ty]) {
                if first.is_record() && first.size < outer.size && !is_library(outer) {
                    sizes.entry(first.identity).or_default().insert(outer.size);
                }
            }
        }
        sizes
    }
}
