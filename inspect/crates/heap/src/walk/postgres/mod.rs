//! PostgreSQL's memory contexts, from `TopMemoryContext` down.
//!
//! Totals follow the server's own rules for each kind of context, so that they equal what
//! `pg_log_backend_memory_contexts` reports.

mod alloc_set;
mod bump;
mod generation;
mod layouts;
mod released;
mod slab;

use std::ops::{Range, RangeInclusive};

use foldhash::HashSet;
use slabfit_layout::Allocator;

use super::faults::Faults;
use super::rounding::Rounding;
use super::{Chunk, Footprint, HeapAllocator, Owner, Structs, Walked, Walker};
use crate::Gap;
use crate::memory::Image;
use layouts::{Field, Layouts};
use released::Released;
use slabfit_binary::object::{CHUNK_CHECK, postgres_version};

const VERSIONS: RangeInclusive<u32> = 15..=19;
const MAX_ALIGN: u64 = 8;
const MAX_NAME_LEN: usize = 200;

/// What is wrong with a context, and where.
struct Fault(&'static str, u64);

const BAD_BLOCK: &str = "a block's header is invalid";
const BAD_CHUNK: &str = "a chunk's header is invalid";
const BAD_FREE_LIST: &str = "a free list is broken";

pub(super) struct Postgres;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    AllocSet,
    Slab,
    Generation,
    Bump,
}

struct Reader<'a> {
    image: &'a Image,
    version: u32,
    layouts: &'a Layouts,
    /// The contexts and blocks that have been visited, so that no damage leads to one twice.
    seen: HashSet<u64>,
    chunks: Vec<Chunk>,
    blocks: Vec<Range<u64>>,
    faults: Faults,
}

impl Walker for Postgres {
    fn walk(&self, image: &Image, structs: &dyn Structs) -> Result<Option<Walked>, Gap> {
        let program = &image.modules()[0];
        let Some(variable) = program.symbol("TopMemoryContext") else { return Ok(None) };
        let Some(version) = program.read_only_data().find_map(|(_, data)| postgres_version(data))
        else {
            return Ok(None);
        };
        let allocator = HeapAllocator { name: format!("pg{version}"), has_contexts: true };
        let (seen, owners, chunks, blocks) = Default::default();
        let mut faults = Faults::default();
        let top = image.word(variable);
        let top_tag = top.and_then(|top| image.unsigned(top, 4));
        let (Some(top), Some(top_tag)) = (top, top_tag) else {
            if top != Some(0) {
                faults.note("the top context cannot be read", variable);
            }
            let footprint = Footprint::default();
            return Ok(Some(Walked { allocator, owners, chunks, blocks, footprint, faults }));
        };
        // An extension's debug info has the public structs too, but only the server's has this one.
        let layouts = match structs.size_of("AllocSetContext") {
            // Another version will do if its debug info shows the same structs.
            Some(_) => {
                Layouts::read(structs).map_err(|name| format!("its debug info has no `{name}`"))
            }
            None if program.address_of_text(CHUNK_CHECK).is_some() => {
                Err("it is built with assertions, and has no debug info".to_owned())
            }
            None => Released::new(version, top_tag)
                .and_then(|released| Layouts::read(&released).ok())
                .ok_or_else(|| "that version needs its debug info".to_owned()),
        };
        let layouts = layouts
            .map_err(|cause| Gap::UnknownLayout { allocator: allocator.name.clone(), cause })?;
        let mut reader = Reader { image, version, layouts: &layouts, seen, chunks, blocks, faults };
        let owners = reader.walk_tree(top);
        let Reader { chunks, blocks, faults, .. } = reader;
        // A context's name, its ident and then its list of callbacks can each be a chunk.
        let (first, end) = (layouts.context.name.offset, layouts.context.ident.offset + 16);
        let roots = owners.iter().map(|it| it.address + first.min(end)..it.address + end).collect();
        let footprint = Footprint { units: blocks.clone(), roots, ..Footprint::default() };
        Ok(Some(Walked { allocator, owners, chunks, blocks, footprint, faults }))
    }
}

/// `palloc_aligned` puts a header before the object, which leads back to the chunk's start.
/// The kind of chunk and a flag take its first `SHIFT` bits, and the alignment follows.
fn is_aligned_allocation<const SHIFT: u32>(image: &Image, address: u64, offset: u64) -> bool {
    const OFFSET_SHIFT: u32 = 34;
    const VALUE_BITS: u64 = (1 << 29) - 1;
    let header = image.word(address.wrapping_sub(8)).unwrap_or(0);
    let alignment = header >> SHIFT & VALUE_BITS;
    offset.checked_sub(8) == Some((header >> OFFSET_SHIFT) & !1)
        && alignment > MAX_ALIGN
        && alignment.is_power_of_two()
        && address.is_multiple_of(alignment)
}

impl Reader<'_> {
    fn walk_tree(&mut self, top: u64) -> Vec<Owner> {
        let links = &self.layouts.context;
        let mut contexts = Vec::new();
        let mut pending = vec![(top, None)];
        while let Some((address, parent)) = pending.pop() {
            let index = contexts.len() as u32;
            let Some((mut context, kind)) = self.context(address, parent, index) else {
                self.faults.note("the tree of contexts is broken", address);
                continue;
            };
            let outcome = match kind {
                Kind::Slab => self.walk_slab(&mut context, index),
                Kind::Generation => self.walk_generation(&mut context, index),
                Kind::Bump => self.walk_bump(&mut context, index),
                Kind::AllocSet => self.walk_alloc_set(&mut context, index),
            };
            self.note(outcome);
            contexts.push(context);
            let link = |field| self.get(address, field).ok().filter(|&next| next != 0);
            pending.extend(link(links.next_sibling).map(|sibling| (sibling, parent)));
            pending.extend(link(links.first_child).map(|child| (child, Some(index))));
        }
        contexts
    }

    fn context(&mut self, address: u64, parent: Option<u32>, index: u32) -> Option<(Owner, Kind)> {
        let layout = &self.layouts.context;
        let tag = self.get(address, layout.tag).ok()?;
        let &(_, kind) = layout.kinds.iter().find(|(known, _)| *known == tag)?;
        let text = |field| self.image.c_string(self.get(address, field).ok()?, MAX_NAME_LEN);
        // A hash table's ident is the name that its code gave it. Any other can be a user's text.
        let name = match text(layout.name) {
            name @ Some(b"dynahash") => text(layout.ident).or(name),
            name => name,
        };
        let name = name.map_or("(unnamed)".into(), String::from_utf8_lossy);
        let model = match kind {
            Kind::AllocSet => "aset",
            Kind::Slab => "slab",
            Kind::Generation => "generation",
            Kind::Bump => "bump",
        };
        let model = Allocator::named(&format!("pg{}-{model}", self.version));
        let mut owner = Owner::new(name, model, Rounding::to_multiple_of(MAX_ALIGN));
        (owner.address, owner.parent, owner.is_arena) = (address, parent, kind == Kind::Bump);
        owner.rounding.slack += u64::from(self.layouts.has_sentinels());
        match self.version {
            ..16 => {}
            16 => owner.is_aligned_allocation = is_aligned_allocation::<4>,
            _ => owner.is_aligned_allocation = is_aligned_allocation::<5>,
        }
        (index <= Chunk::MAX_OWNER && self.seen.insert(address)).then_some((owner, kind))
    }

    fn note(&mut self, outcome: Result<(), Fault>) {
        if let Err(Fault(fault, address)) = outcome {
            self.faults.note(fault, address);
        }
    }

    fn get(&self, base: u64, field: Field) -> Result<u64, Fault> {
        let value = self.image.unsigned(base.saturating_add(field.offset), field.size);
        value.ok_or(Fault("a pointer leads to no memory", base))
    }

    /// Checks that a block is all there and is new, and notes it as taken from malloc. The first
    /// block of most contexts shares its allocation with the context's struct, of `struct_size`.
    fn claim(&mut self, context: &Owner, struct_size: u64, block: Range<u64>) -> Result<(), Fault> {
        let size = block.end.checked_sub(block.start);
        let is_there = size.is_some_and(|size| self.image.bytes(block.start, size).is_some());
        if !is_there || !self.seen.insert(block.start) {
            return Err(Fault(BAD_BLOCK, block.start));
        }
        let is_first = struct_size > 0 && block.start == context.address + struct_size;
        self.blocks.push(if is_first { context.address..block.end } else { block });
        Ok(())
    }

    /// The structs on a `dlist`, as far as its links agree both ways.
    fn linked(&mut self, head: u64, node_offset: u64) -> Vec<u64> {
        let mut members = Vec::new();
        let mut previous = head;
        loop {
            let next = self.image.word(previous + 8);
            if next == Some(head) || next == Some(0) && previous == head {
                return members;
            }
            let is_linked_back = |&node: &u64| self.image.word(node) == Some(previous);
            let Some(node) = next.filter(is_linked_back) else {
                self.faults.note("a list of blocks is broken", previous);
                return members;
            };
            members.push(node.saturating_sub(node_offset));
            previous = node;
        }
    }
}
