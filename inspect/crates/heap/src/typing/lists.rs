//! Intrusive lists and trees, whose links point into the middle of their objects.
//!
//! The objects' type is the record that has such a link at the offset that is observed, and the
//! size of the chunks.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashSet;

use super::claims::{Evidence, Strength};
use super::plausibility::Verdict;
use super::tracer::{SECONDED, Tracer, Via};
use slabfit_binary::program::{Shape, TypeId};

const MAX_LINK_SIZE: u64 = 32;
pub(super) const MAX_EMBEDDER_SIZE: u64 = 1 << 20;
/// Enough objects to tell candidates apart by their contents.
const SAMPLE_SIZE: usize = 32;

#[derive(Default)]
pub(super) struct Lists {
    heads: Vec<(u64, TypeId, Via)>,
    seen: HashSet<u64>,
}

impl Tracer<'_> {
    /// The offsets of a link's pointers to its like. Empty if the type is no link: if it has
    /// data of its own.
    pub(super) fn link_offsets(&mut self, id: TypeId) -> Vec<u64> {
        let (ty, offsets) = (self.types.get(id), self.pointers_to_like(id));
        let has_no_data = !offsets.is_empty()
            && ty.fields.iter().all(|field| {
                let pointee = self.types.pointee(field.ty);
                let further = self.types.pointee(pointee);
                [pointee, further].iter().any(|&each| self.types[each].identity == ty.identity)
                    || field.name.contains("parent_color")
            });
        if has_no_data { offsets } else { Vec::new() }
    }

    /// The offsets of its pointers to its own type, if it is small enough for a link.
    pub(super) fn pointers_to_like(&mut self, id: TypeId) -> Vec<u64> {
        let ty = self.types.get(id);
        let mut offsets = Vec::new();
        for field in ty.fields.iter().filter(|_| ty.size <= MAX_LINK_SIZE) {
            let pointee = self.types.pointee(field.ty);
            if self.types[pointee].identity == ty.identity {
                offsets.push(field.offset);
            }
        }
        offsets
    }

    pub(super) fn note_link(&mut self, address: u64, link: TypeId, via: Via) {
        if !self.pass.lists.seen.contains(&address) {
            self.pass.leads += 1;
            self.pass.lists.heads.push((address, link, via));
        }
    }

    /// Whether any were pending.
    pub(super) fn settle_lists(&mut self) -> bool {
        let heads = std::mem::take(&mut self.pass.lists.heads);
        // The chunks with a link at one offset, of all the lists that one member heads.
        let mut groups: BTreeMap<(Via, TypeId, u64), Vec<u32>> = BTreeMap::new();
        for &(head, link, via) in &heads {
            let offsets = self.pointers_to_like(link);
            let mut pending = vec![head];
            while let Some(node) = pending.pop() {
                if let Some((chunk, offset)) = self.map.around(node)
                    && self.pass.lists.seen.insert(node)
                {
                    groups.entry((via, link, offset)).or_default().push(chunk);
                    pending
                        .extend(offsets.iter().filter_map(|offset| self.image.word(node + offset)));
                }
            }
        }
        for ((via, link, offset), chunks) in groups {
            self.settle_group(via, link, offset, &chunks);
        }
        !heads.is_empty()
    }

    fn settle_group(&mut self, via: Via, link: TypeId, offset: u64, chunks: &[u32]) {
        // A chunk whose type explains the link needs nothing more. It may hold the list's head.
        let (mut unexplained, mut known) = (Vec::new(), None);
        for &chunk in chunks {
            let claim = self.pass.claims[chunk as usize];
            let objects = claim.view().map(|view| self.tables.views[view].kind.objects);
            let explains = objects.filter(|objects| {
                let within =
                    offset.checked_sub(objects.offset).map(|at| at % objects.stride.max(1));
                within.is_some_and(|within| self.has_part(objects.ty, within, link, &mut 0))
            });
            // A pointer to the link alone does not explain a larger chunk.
            let explains = explains.filter(|objects| {
                self.types[objects.ty].identity != self.types[link].identity
                    || self.strength_of(chunk) >= Some(Strength::Owned)
                    || self.is_usual(chunk, self.types[link].size)
                    || claim.requested > 0 && claim.count > 1
                    || offset > 0
            });
            match explains {
                Some(objects) if claim.count == 1 && objects.offset == 0 => {
                    known = Some(objects.ty);
                    self.pass.marks[chunk as usize] |= SECONDED;
                }
                Some(_) => {}
                None if self.strength_of(chunk) >= Some(Strength::Owned) => {}
                None => unexplained.push(chunk),
            }
        }
        if unexplained.is_empty() {
            return;
        }
        let heading_edge = self.tables.holders[via.0 as usize].edge;
        let hinted = self.edges[via.1 as usize].holds.or(self.edges[heading_edge as usize].holds);
        // A plain pointer to chunks that the link alone fills is a tree with no data, and no list's head.
        let size = self.types[link].size;
        let is_link_alone = offset == 0
            && known.is_none()
            && !self.edges[via.1 as usize].is_in_plumbing
            && unexplained.iter().all(|&chunk| self.is_usual(chunk, size));
        let sure = hinted.or(is_link_alone.then_some(link));
        let Some(ty) = sure.or_else(|| self.infer_embedder(link, offset, &unexplained, known))
        else {
            return unexplained.into_iter().for_each(|chunk| self.note_rival(chunk, via.1));
        };
        let facts = self.facts(ty);
        let evidence = if hinted.is_some() { Evidence::Hint } else { Evidence::List };
        for chunk in unexplained {
            if facts.size <= self.chunk(chunk).capacity() && self.has_part(ty, offset, link, &mut 0)
            {
                let proposal = self.one_object(&facts, (chunk, 0), evidence);
                self.claim(chunk, via, proposal);
            }
        }
    }

    /// Whether the chunk is the usual one for a record that starts with the link, and not for the
    /// link alone.
    #[inline]
    pub(super) fn may_start_with_link(&mut self, chunk: u32, link: TypeId) -> bool {
        !self.is_usual(chunk, self.types[link].size)
            && (self.embedders(link).iter())
                .any(|&(ty, offset)| offset == 0 && self.is_usual(chunk, self.types[ty].size))
    }

    /// `known` is the type of another object on the same list.
    fn infer_embedder(
        &mut self,
        link: TypeId,
        offset: u64,
        chunks: &[u32],
        known: Option<TypeId>,
    ) -> Option<TypeId> {
        let smallest = *chunks.iter().min_by_key(|&&chunk| self.chunk(chunk).capacity())?;
        let (embedders, mut scored) = (self.embedders(link), Vec::new());
        for &(ty, _) in embedders.iter().filter(|(_, at)| *at == offset) {
            let facts = self.facts(ty);
            let capacity = self.chunk(smallest).capacity();
            let may_go_on = facts.tail.is_some() || facts.has_size_hint;
            let fits =
                if may_go_on { facts.size <= capacity } else { self.fills(smallest, facts.size) };
            if !fits {
                continue;
            }
            let mut verdict = Verdict::default();
            for &chunk in chunks.iter().take(SAMPLE_SIZE) {
                verdict += self.judge(ty, self.content(chunk));
            }
            let is_known =
                known.is_some_and(|known| self.types[known].identity == self.types[ty].identity);
            // A list's head alone is a record with a link in it, but nobody lists those.
            let has_data = facts.size > self.types[link].size || facts.tail.is_some();
            scored.push(((has_data, verdict.faults == 0, is_known, verdict.rank()), ty));
        }
        let best = scored.iter().map(|(score, _)| *score).max()?;
        scored.retain(|(score, _)| *score == best);
        // A record that all the others start with is right, if not the whole story.
        let starts_all = |&(_, ty): &(_, TypeId)| {
            scored.iter().all(|(_, other)| self.has_part(*other, 0, ty, &mut 0))
        };
        scored.iter().copied().find(starts_all).map(|(_, ty)| ty)
    }

    fn embedders(&mut self, link: TypeId) -> Rc<[(TypeId, u64)]> {
        let (identity, size) = (self.types[link].identity, self.types[link].size);
        if let Some(known) = self.embedders.get(&identity) {
            return Rc::clone(known);
        }
        let mut found = Vec::new();
        for record in self.types.records_sized(None, size..=MAX_EMBEDDER_SIZE) {
            const MAX_VISITS: usize = 10_000;
            let mut pending = vec![(record, 0)];
            for _ in 0..MAX_VISITS {
                let Some((ty, offset)) = pending.pop() else { break };
                let ty = &self.types[ty];
                if ty.identity == identity {
                    found.push((record, offset));
                } else if matches!(ty.shape, Shape::Struct | Shape::Union) {
                    pending.extend(ty.fields.iter().map(|field| (field.ty, offset + field.offset)));
                }
            }
        }
        let found: Rc<[(TypeId, u64)]> = found.into();
        self.embedders.insert(identity, Rc::clone(&found));
        found
    }
}
