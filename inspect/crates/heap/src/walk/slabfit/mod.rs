//! The slabs, `Pow2` and `Bump` of `slabfit-alloc`.
//!
//! Each context has a beacon, which starts with the address of a certain text and leads to the
//! allocator's records. `alloc/src/beacon.rs` is the other side, and pins the offsets that are read.

mod arenas;
mod slabs;

use std::collections::BTreeMap;

use memchr::memmem;
use rayon::prelude::*;
use slabfit_layout::Allocator;

use super::rounding::Rounding;
use super::{Chunk, HeapAllocator, Owner, Structs, Walked, Walker};
use crate::Gap;
use crate::memory::{Image, words_in};

const MARK: &str = "slabfit-alloc: context beacon\0";
const VERSION: u64 = 1;
const MAX_NAME_LEN: u64 = 200;
const SLAB: u64 = 1;
const POW2: u64 = 2;
const BUMP: u64 = 3;

pub(super) struct Slabfit;

struct Beacon {
    address: u64,
    version: u64,
    kind: u64,
    records: u64,
    name: String,
    parent: u64,
}

impl Walker for Slabfit {
    fn walk(&self, image: &Image, _: &dyn Structs) -> Result<Option<Walked>, Gap> {
        let mut children: BTreeMap<u64, Vec<Beacon>> = BTreeMap::new();
        for beacon in beacons(image) {
            children.entry(beacon.parent).or_default().push(beacon);
        }
        if children.is_empty() {
            return Ok(None);
        }
        let allocator = HeapAllocator { name: "slabfit".to_owned(), has_contexts: true };
        let (owners, chunks, blocks, footprint, faults) = Default::default();
        let mut walked = Walked { allocator, owners, chunks, blocks, footprint, faults };

        let mut slabs = Vec::new();
        let mut pending = vec![(0, None)];
        while let Some((address, parent)) = pending.pop() {
            for beacon in children.remove(&address).into_iter().flatten() {
                let index = walked.owners.len() as u32;
                let model = Allocator::named("slabfit").filter(|_| beacon.kind == SLAB);
                let owner = Owner::new(beacon.name, model, Rounding::to_multiple_of(8));
                walked.owners.push(Owner {
                    parent,
                    is_arena: matches!(beacon.kind, POW2 | BUMP),
                    ..owner
                });
                let outcome = match beacon.kind {
                    _ if beacon.version != VERSION || index > Chunk::MAX_OWNER => None,
                    SLAB => {
                        slabs::Slab::read(image, beacon.records, index).map(|slab| slabs.push(slab))
                    }
                    POW2 => arenas::add_pow2(image, beacon.records, index, &mut walked),
                    BUMP => arenas::add_bump(image, beacon.records, index, &mut walked),
                    _ => Some(()),
                };
                if outcome.is_none() {
                    walked
                        .faults
                        .note("a context is invalid or of another version", beacon.address);
                }
                pending.push((beacon.address, Some(index)));
            }
        }
        for orphan in children.values().flatten() {
            walked.faults.note("the tree of contexts is broken", orphan.address);
        }
        slabs::add_all(image, slabs, &mut walked);
        Ok(Some(walked))
    }
}

/// Memory is searched only if a module has the allocators in it.
fn beacons(image: &Image) -> Vec<Beacon> {
    let marks: Vec<u64> =
        image.modules().par_iter().filter_map(|it| it.address_of_text(MARK)).collect();
    let mut found = Vec::new();
    for mark in marks {
        for range in image.touched() {
            let bytes = image.bytes_from(range.start).unwrap_or_default();
            let bytes = &bytes[..bytes.len().min((range.end - range.start) as usize)];
            let places = memmem::find_iter(bytes, &mark.to_le_bytes())
                .map(|at| range.start + at as u64)
                .collect::<Vec<_>>();
            found.extend(places.into_iter().filter_map(|address| Beacon::read(image, address)));
        }
    }
    found
}

impl Beacon {
    fn read(image: &Image, address: u64) -> Option<Self> {
        let words: Vec<u64> = words_in(image.bytes(address, 64)?).collect();
        let &[_, this, version, kind, records, name, name_len, parent] = &words[..] else {
            return None;
        };
        let name = image.bytes(name, name_len.min(MAX_NAME_LEN)).filter(|_| version == VERSION);
        let name = name.map_or("(unnamed)".into(), String::from_utf8_lossy).into_owned();
        // A record that is not there is reported when it is read.
        let records = image.word(records).map_or(0, |_| records);
        (this == address).then_some(Self { address, version, kind, records, name, parent })
    }
}
