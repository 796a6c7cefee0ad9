//! Measures how often inference is fooled, on the populations whose types are known.
//!
//! Each is searched as if a `void *` held it and its own type had no debug info. Any type that is
//! accepted then is a look-alike.

use std::collections::BTreeMap;

use slabfit_binary::program::TypeId;

use super::claims::{Claim, Evidence};
use super::plausibility::sample_of;
use super::proposers::populations::search::{self, Population};
use super::tracer::Tracer;

/// What came of hiding the type of the objects that one member points to.
#[derive(Clone, Debug)]
pub struct Trial {
    /// Their true type.
    pub name: String,
    /// How many there are.
    pub objects: usize,
    /// The type that is accepted with the true one among the candidates.
    pub found: Option<String>,
    /// The type that is accepted without it, and whether its objects would count as sure.
    pub look_alike: Option<(String, bool)>,
}

pub(super) fn run(tracer: &mut Tracer<'_>) -> Vec<Trial> {
    let mut by_type: BTreeMap<TypeId, Vec<(u32, Claim)>> = BTreeMap::new();
    for chunk in tracer.chunks.numbers() {
        let Some(view) = tracer.sink.view_on(chunk) else { continue };
        let ty = &tracer.schema.types[view.kind.objects.ty];
        if ty.is_record() {
            by_type.entry(ty.identity).or_default().push((chunk, tracer.sink.claim_on(chunk)));
        }
    }
    let mut trials = Vec::new();
    for (ty, claims) in by_type {
        let mut populations: BTreeMap<(u32, u64), (u32, Vec<u64>)> = BTreeMap::new();
        for &(chunk, claim) in &claims {
            let (view, chunks) = (tracer.sink.view_of(claim), tracer.chunks);
            let is_declared = matches!(view.kind.evidence, Evidence::Pointer | Evidence::Container);
            if is_declared && view.kind.objects.offset == 0 && claim.count == 1 && claim.spare == 0
            {
                let key = (tracer.schema.edge(view.edge).first_alike, chunks.capacity(chunk));
                let holder = tracer.sink.tables.holders[claim.holder as usize].parent;
                populations
                    .entry(key)
                    .or_insert((holder, Vec::new()))
                    .1
                    .push(chunks.address(chunk));
            }
            tracer.sink.pass.claims[chunk as usize] = Claim::default();
        }
        for (holder, addresses) in populations.into_values() {
            let sample: Vec<u64> =
                sample_of(addresses.len()).map(|index| addresses[index]).collect();
            let holder = tracer.sink.tables.holders[holder as usize].ty;
            let [found, look_alike] = [None, Some(ty)].map(|excluded| {
                let population = Population {
                    addresses: &sample,
                    declared: None,
                    spacing: None,
                    holder,
                    familiar: &[],
                    excluded,
                };
                let choice = search::choose(tracer, &population)?;
                Some((tracer.schema.types[choice.best.ty].name.clone(), choice.is_sure))
            });
            let (name, found) = (tracer.schema.types[ty].name.clone(), found.map(|(name, _)| name));
            trials.push(Trial { name, objects: addresses.len(), found, look_alike });
        }
        claims
            .into_iter()
            .for_each(|(chunk, claim)| tracer.sink.pass.claims[chunk as usize] = claim);
    }
    trials
}
