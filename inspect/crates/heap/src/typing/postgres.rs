//! PostgreSQL's hash tables, lists and nodes.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;

use super::claims::{Evidence, Placement, Proposal, Tables};
use super::facts::Facts;
use super::plan::{Cursor, Plan, Rule};
use super::plausibility::Verdict;
use super::tracer::{Object, Tracer, Via};
use crate::memory::words_in;
use slabfit_binary::program::{Field, Shape, TypeId, Types};

/// What a context points to within its own blocks.
pub(super) const HEADERS: [&str; 3] = ["MemoryChunk", "AllocChunkData", "AllocBlockData"];
/// `MAXALIGN`.
const ALIGN: u64 = 8;
const MAX_ENTRY_SIZE: u64 = 1 << 30;
/// Enough entries to tell candidates apart by their contents.
const SAMPLE_SIZE: usize = 32;

pub(super) enum Container {
    Dynahash(TypeId),
    /// Each `u64` is the offset of a member.
    Simplehash {
        size: u64,
        data: u64,
        element: TypeId,
        status: Field,
    },
    List {
        length: u64,
        capacity: u64,
        cells: u64,
        cell: TypeId,
        holds_pointers: u64,
    },
}

#[derive(Default)]
pub(super) struct Known {
    /// The struct for each `NodeTag` that has been seen.
    nodes: HashMap<u64, Option<TypeId>>,
    contexts: Option<(Rc<Plan>, u64)>,
}

/// What a dynahash's header says.
struct Dynahash {
    key_size: u64,
    entry_size: u64,
    /// Of the link and the hash before each entry.
    header_size: u64,
    batch: u64,
    /// The addresses of the headers of live entries, and of free ones.
    live: Vec<u64>,
    free: Vec<u64>,
}

impl Tracer<'_> {
    pub(super) fn flatten_postgres(
        &mut self,
        id: TypeId,
        cursor: &Cursor,
        plan: &mut Plan,
    ) -> Option<()> {
        let ty = Some(self.types.get(id)).filter(|_| self.is_postgres)?;
        let member = |types: &Types<'_>, name: &str| types.field(id, name);
        let container = match ty.name.as_str() {
            "HTAB" => Container::Dynahash(id),
            "List" => {
                let cells = member(&self.types, "elements")?;
                Container::List {
                    length: member(&self.types, "length")?.offset,
                    capacity: member(&self.types, "max_length")?.offset,
                    cells: cells.offset,
                    cell: self.types.pointee(cells.ty),
                    holds_pointers: self.tag_value("T_List")?,
                }
            }
            name if name.ends_with("_hash") && member(&self.types, "grow_threshold").is_some() => {
                let data = member(&self.types, "data")?;
                let element = self.types.pointee(data.ty);
                let (size, status) =
                    (member(&self.types, "size")?.offset, self.types.field(element, "status")?);
                Container::Simplehash { size, data: data.offset, element, status }
            }
            _ => return None,
        };
        plan.push(self.container_slot(Types::VOID, cursor, Rule::Postgres(container)));
        Some(())
    }

    pub(super) fn read_postgres(
        &mut self,
        container: &Container,
        object: Object<'_>,
        via: Via,
    ) -> Option<()> {
        match container {
            Container::Dynahash(table) => self.read_dynahash(*table, object, via),
            Container::Simplehash { size, data, element, status } => {
                let (buckets, objects) = (object.word(*size), self.placed(*element, 0));
                let requested = buckets.checked_mul(objects.stride)?;
                let chunk = self
                    .owned_chunk(object.word(*data), via)
                    .filter(|&chunk| self.fills(chunk, requested))?;
                let (content, status_size) = (self.content(chunk), self.types[status.ty].size);
                let entries =
                    (0..buckets as u32).zip(content.chunks_exact(objects.stride.max(1) as usize));
                let slots = entries
                    .filter(|(_, entry)| status.read(entry, status_size) == Some(1))
                    .map(|(slot, _)| slot);
                self.claim_slots(
                    chunk,
                    via,
                    Proposal::new(objects, Evidence::Container, 0, requested),
                    slots.collect(),
                );
                Some(())
            }
            &Container::List { length, capacity, cells, cell, holds_pointers } => {
                let (length, capacity) = (object.unsigned(length, 4), object.unsigned(capacity, 4));
                let (cells, stride) = (object.word(cells), self.types[cell].size);
                let bytes =
                    self.image.bytes(cells, length * stride).filter(|_| length <= capacity)?;
                if let Some(chunk) = self
                    .map
                    .starting_at(cells)
                    .filter(|&chunk| self.fills(chunk, capacity * stride))
                {
                    let array = Proposal::new(
                        self.placed(cell, 0),
                        Evidence::Container,
                        length,
                        capacity * stride,
                    );
                    self.claim(chunk, via, array.already_followed());
                }
                let pointers = words_in(bytes);
                (object.unsigned(0, 4) == holds_pointers).then(|| self.read_cells(pointers, via))
            }
        }
    }

    /// A cell may point to anything, and any first word may pass for a tag. So a list is taken for
    /// one of nodes only if all its cells agree.
    fn read_cells(&mut self, pointers: impl Iterator<Item = u64>, via: Via) {
        let chunks: Vec<u32> =
            pointers.filter_map(|pointer| self.map.starting_at(pointer)).collect();
        if let Some(ty) = self.edges[self.tables.holders[via.0 as usize].edge as usize].holds {
            let facts = self.facts(ty);
            let from = Object { bytes: &[], address: None, holder: via.0 };
            return chunks
                .into_iter()
                .for_each(|chunk| self.follow_plain(&facts, (chunk, 0), via.1, from));
        }
        let node_in = |chunk: &u32| {
            let facts = self.node_type(*chunk).map(|ty| self.facts(ty))?;
            let fits = self.fills(*chunk, facts.size)
                || facts.tail.is_some() && facts.size <= self.chunk(*chunk).capacity();
            (fits && self.judge(facts.ty, self.content(*chunk)).faults == 0).then_some(facts)
        };
        let Some(nodes) = chunks.iter().map(node_in).collect::<Option<Vec<Rc<Facts>>>>() else {
            return chunks.into_iter().for_each(|chunk| self.note_untyped(chunk, via.1));
        };
        for (chunk, facts) in chunks.into_iter().zip(nodes) {
            let proposal = self.one_object(&facts, (chunk, 0), Evidence::Tag);
            self.claim(chunk, via, proposal);
        }
    }

    fn tags(&mut self) -> Option<std::sync::Arc<slabfit_binary::program::Type>> {
        let tag = *self.types.named("NodeTag").first()?;
        Some(self.types.get(tag))
    }

    fn tag_value(&mut self, name: &str) -> Option<u64> {
        let Shape::Enum { values } = &self.tags()?.shape else { return None };
        values.iter().find(|(other, _)| other == name).map(|(_, value)| *value as u64)
    }

    /// The struct that the tag at the start of a chunk stands for.
    fn node_type(&mut self, chunk: u32) -> Option<TypeId> {
        let value = slabfit_binary::program::unsigned_in(self.content(chunk), 0, 4)?;
        if let Some(&known) = self.postgres.nodes.get(&value) {
            return known;
        }
        let tags = self.tags()?;
        let Shape::Enum { values } = &tags.shape else { return None };
        let name = values.iter().find(|(_, each)| *each as u64 == value)?.0.strip_prefix("T_")?;
        let name = if ["IntList", "OidList", "XidList"].contains(&name) { "List" } else { name };
        // `T_AllocSetContext` and a few others name a struct through its `Data` suffix, or none.
        let mut found =
            self.types.named(name).into_iter().chain(self.types.named(&format!("{name}Data")));
        let ty = found.find(|&ty| self.types[ty].is_record());
        self.postgres.nodes.insert(value, ty);
        ty
    }

    /// A pointer to a struct that starts with a `NodeTag`.
    pub(super) fn follow_node(
        &mut self,
        declared: &Facts,
        chunk: u32,
        edge: u32,
        from: Object<'_>,
    ) {
        const TAG_SIZE: u64 = 4;
        let is_any_node = declared.size == TAG_SIZE;
        let Some(tagged) = self.node_type(chunk) else {
            // Some structs are used without their tag being set.
            return if is_any_node {
                self.note_untyped(chunk, edge)
            } else {
                self.follow_plain(declared, (chunk, 0), edge, from)
            };
        };
        let facts = self.facts(tagged);
        if is_any_node || self.has_part(tagged, 0, declared.ty, &mut 0) {
            if self.fills(chunk, facts.size)
                || facts.tail.is_some() && facts.size <= self.chunk(chunk).capacity()
            {
                let proposal = self.one_object(&facts, (chunk, 0), Evidence::Tag);
                self.claim(chunk, (from.holder, edge), proposal);
            } else {
                self.follow_plain(&facts, (chunk, 0), edge, from);
            }
        } else if self.has_part(declared.ty, 0, tagged, &mut 0) {
            // A private struct that extends a node, and keeps its tag.
            self.follow_plain(declared, (chunk, 0), edge, from);
        } else {
            self.note_stale(edge);
        }
    }

    /// A context's struct is in no chunk, but points to some.
    pub(super) fn scan_contexts(&mut self) -> Option<()> {
        if self.postgres.contexts.is_none() && self.is_postgres {
            let ty = *self.types.named("MemoryContextData").first()?;
            let plan = self.whole_plan(ty, &Cursor::default());
            self.postgres.contexts = Some((Rc::new(plan), self.types[ty].size));
        }
        let (plan, size) = self.postgres.contexts.clone()?;
        for context in self.heap.owners.iter().filter(|owner| owner.address != 0) {
            let bytes = self.image.bytes(context.address, size).unwrap_or_default();
            self.scan(
                &plan,
                Object { bytes, address: Some(context.address), holder: Tables::ROOT },
            );
        }
        Some(())
    }

    fn read_dynahash(&mut self, table: TypeId, object: Object<'_>, via: Via) -> Option<()> {
        let found = self.dynahash(table, object, via)?;
        let stride = found.header_size + found.entry_size.next_multiple_of(ALIGN);
        let mut slots: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
        for (index, &header) in found.live.iter().chain(&found.free).enumerate() {
            let (chunk, offset) =
                self.map.around(header).filter(|(_, offset)| offset % stride == 0)?;
            let listed = slots.entry(chunk).or_default();
            listed.extend(
                (index < found.live.len() && offset + stride <= self.chunk(chunk).capacity())
                    .then_some((offset / stride) as u32),
            );
        }
        let held_by = &self.edges[self.tables.holders[via.0 as usize].edge as usize];
        let (hinted, unit) = (held_by.holds, held_by.unit);
        let hinted = hinted.filter(|&ty| self.types[ty].size <= found.entry_size);
        let Some(ty) = hinted.or_else(|| self.entry_type(&found, unit)) else {
            slots.into_keys().for_each(|chunk| {
                self.note_untyped(chunk, self.tables.holders[via.0 as usize].edge)
            });
            return None;
        };
        let objects = Placement { ty, offset: found.header_size, stride };
        for (chunk, mut listed) in slots {
            listed.sort_unstable();
            listed.dedup();
            let requested =
                Some(found.batch.saturating_mul(stride)).filter(|&bytes| self.fills(chunk, bytes));
            let evidence = if hinted.is_some() { Evidence::Hint } else { Evidence::Container };
            self.claim_slots(
                chunk,
                via,
                Proposal::new(objects, evidence, 0, requested.unwrap_or(0)),
                listed,
            );
        }
        Some(())
    }

    /// Claims the table's header, directory and segments on the way. `None` if it is in shared memory.
    fn dynahash(&mut self, table: TypeId, object: Object<'_>, via: Via) -> Option<Dynahash> {
        let (control, directory) =
            (self.types.field(table, "hctl")?, self.types.field(table, "dir")?);
        let (header, segment) = (self.types.pointee(control.ty), self.types.pointee(directory.ty));
        let bucket = self.types.pointee(segment);
        let element = self.types.pointee(bucket);
        let control = object.word(control.offset);
        let bytes = self.image.bytes(control, self.types[header].size)?;
        let read = |name: &str| {
            let field = self.types.field(header, name)?;
            field.read(bytes, self.types[field.ty].size)
        };
        let (segments, segment_size, directory_size) =
            (read("nsegs")?, read("ssize")?, read("dsize")?);
        let lists = self.types.field(header, "freeList")?;
        let Shape::Array { of: list, .. } = self.types[lists.ty].shape else { return None };
        let first_free =
            self.image.word(control + lists.offset + self.types.field(list, "freeList")?.offset)?;
        let mut found = Dynahash {
            key_size: read("keysize")?,
            entry_size: read("entrysize").filter(|size| (1..MAX_ENTRY_SIZE).contains(size))?,
            header_size: self.types[element].size.next_multiple_of(ALIGN),
            batch: read("nelem_alloc")?,
            live: Vec::new(),
            free: Vec::new(),
        };

        let mut claim_array = |address: u64, ty: TypeId, (length, capacity): (u64, u64)| {
            let requested =
                capacity.checked_mul(self.types[ty].size).filter(|_| length <= capacity)?;
            let chunk = self
                .map
                .starting_at(address)
                .filter(|&chunk| requested <= self.chunk(chunk).capacity())?;
            self.claim(
                chunk,
                via,
                Proposal::new(self.placed(ty, 0), Evidence::Container, length, requested)
                    .already_followed(),
            );
            Some(
                self.content(chunk)
                    .as_chunks()
                    .0
                    .iter()
                    .take(length as usize)
                    .map(|word| u64::from_le_bytes(*word)),
            )
        };
        let _ = claim_array(control, header, (1, 1))?;
        let mut heads = Vec::new();
        let mut addresses: Vec<u64> =
            claim_array(object.word(directory.offset), segment, (segments, directory_size))?
                .collect();
        addresses.sort_unstable();
        addresses.dedup();
        for address in addresses {
            heads.extend(
                claim_array(address, bucket, (segment_size, segment_size))?
                    .filter(|&head| head != 0),
            );
        }
        let mut seen = foldhash::HashSet::default();
        let mut follow_chain = |mut link: u64, list: &mut Vec<u64>| {
            while link != 0 && seen.insert(link) {
                list.push(link);
                link = self.image.word(link).unwrap_or(0);
            }
        };
        heads.into_iter().for_each(|head| follow_chain(head, &mut found.live));
        follow_chain(first_free, &mut found.free);
        Some(found)
    }

    /// The struct of the entries' size that starts with a key of the keys' size. Of several, the
    /// one whose members make sense, and that is declared closest to the table.
    fn entry_type(&mut self, table: &Dynahash, unit: Option<u32>) -> Option<TypeId> {
        let sizes = table.entry_size..=table.entry_size;
        let mut scored = Vec::new();
        for ty in self.types.records_sized(unit, sizes) {
            let record = self.types.get(ty);
            let key_ends =
                |field: &Field| field.offset + self.types[field.ty].size == table.key_size;
            let starts_with_key = record.fields.first().is_some_and(key_ends);
            if !starts_with_key
                && record.size != table.key_size
                && !record.fields.iter().any(key_ends)
            {
                continue;
            }
            let mut verdict = Verdict::default();
            for header in table.live.iter().take(SAMPLE_SIZE) {
                verdict += self.judge_at(ty, header + table.header_size);
            }
            let is_local =
                record.entry.is_some_and(|entry| self.types.program.is_in_main_file(entry));
            scored.push(((starts_with_key, is_local, verdict.rank()), ty));
        }
        let best = scored.iter().map(|(score, _)| *score).max()?;
        let mut leaders = scored.into_iter().filter(|(score, _)| *score == best);
        let (starts_with_key, is_local, (faults, hits)) = best;
        let is_convincing = is_local || starts_with_key && (faults.0 == 0 || hits > 0);
        leaders.next().filter(|_| is_convincing && leaders.next().is_none()).map(|(_, ty)| ty)
    }
}
