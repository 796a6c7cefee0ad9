//! What one pointer says about the chunk that it leads to.

use std::rc::Rc;

use super::chunks::Target;
use super::claims::{Evidence, Proposal};
use super::facts::{Facts, Kind, Tail};
use super::hints::PointerHint;
use super::siblings;
use super::tracer::{Object, RIVALLED, Tracer, Uncertain, Via};
use super::vtables::ByVtable;
use slabfit_binary::program::{Shape, TypeId, Types};

const MAX_LINKED_CHUNK: u64 = 4096;

impl Tracer<'_> {
    #[inline]
    pub(super) fn pointee_of(&mut self, edge: u32) -> Rc<Facts> {
        if let Some(Some(known)) = self.pointees.get(edge as usize) {
            return Rc::clone(known);
        }
        let pointee = self.types.pointee(self.edges[edge as usize].pointer);
        let facts = self.facts(pointee);
        self.pointees.resize(self.edges.len(), None);
        self.pointees[edge as usize] = Some(Rc::clone(&facts));
        facts
    }

    /// `from` is the object that the pointer is in, which may have its length.
    #[inline]
    pub(super) fn follow(&mut self, address: u64, edge: u32, from: Object<'_>) {
        // Neighbours often point to the same object, which need not be weighed again.
        if self.pass.last_objects.get(edge as usize) == Some(&address) {
            return;
        }
        let target = self.map.target(address);
        if target == Target::Free {
            return self.note_stale(edge);
        }
        let pointee = self.pointee_of(edge);
        self.follow_to(&pointee, (address, target), edge, from);
    }

    fn follow_to(
        &mut self,
        pointee: &Facts,
        (address, target): (u64, Target),
        edge: u32,
        from: Object<'_>,
    ) {
        let via = (from.holder, edge);
        let (chunk, offset) = match target {
            Target::Start(chunk) => (chunk, 0),
            Target::Inside(chunk, offset) => (chunk, offset),
            Target::Free => return self.note_stale(edge),
            Target::Outside => return self.follow_elsewhere(pointee, address, None, via),
        };
        match pointee.kind {
            Kind::Internal => {}
            Kind::Opaque => {
                if !matches!(self.claim_by_vtable(address, via), ByVtable::Claimed) {
                    self.note_rival(chunk, edge);
                }
            }
            Kind::Link => self.note_link(address, pointee.ty, via),
            Kind::Polymorphic => match self.claim_by_vtable(address, via) {
                ByVtable::Claimed => {}
                ByVtable::NotAlone(ty, top) => {
                    let whole = self.facts(ty);
                    if let Some(place) = self.map.around(top) {
                        self.follow_plain(&whole, place, edge, from);
                    }
                }
                ByVtable::UnknownClass => self.note_untyped(chunk, edge),
                ByVtable::NoVtable => self.note_stale(edge),
            },
            Kind::Node if offset == 0 => self.follow_node(pointee, chunk, edge, from),
            Kind::RefCounted if offset == 0 => self.claim_ref_counted(pointee.ty, chunk, via),
            Kind::Character if offset == 0 => self.claim_text(chunk, edge, from),
            Kind::Base if offset == 0 => self.follow_base(pointee, chunk, edge, from),
            Kind::Ambiguous => match self.definition_that_fills(pointee.ty, chunk) {
                Some(ty) => {
                    let defined = self.facts(ty);
                    self.follow_to(&defined, (address, target), edge, from);
                }
                None => self.note_rival(chunk, edge),
            },
            _ => self.follow_plain(pointee, (chunk, offset), edge, from),
        }
    }

    pub(super) fn note_rival(&mut self, chunk: u32, edge: u32) {
        self.pass.marks[chunk as usize] |= RIVALLED;
        self.note_untyped(chunk, edge);
    }

    #[inline]
    pub(super) fn follow_plain(
        &mut self,
        pointee: &Facts,
        (chunk, offset): (u32, u64),
        edge: u32,
        from: Object<'_>,
    ) {
        let via = (from.holder, edge);
        let room = self.chunk(chunk).capacity() - offset;
        if pointee.size > room && pointee.tail.as_ref().is_none_or(|tail| tail.offset > room) {
            return self.note_stale(edge);
        }
        if offset > 0 {
            return self.follow_inside(pointee, (chunk, offset), via);
        }
        let fills = self.fills(chunk, pointee.size);
        if pointee.may_be_link && self.may_start_with_link(chunk, pointee.ty) {
            self.note_link(self.chunk(chunk).address(), pointee.ty, via);
        }
        let site = &self.edges[edge as usize];
        // An array of one element is a tail only if a length says so. `mpz_t` and `jmp_buf` are none.
        let has_tail = pointee.tail.as_ref().is_some_and(|tail| {
            let object = || Object { bytes: self.content(chunk), ..from };
            !tail.is_old_style
                || !fills
                    && siblings::with_tail(tail, pointee.size, object(), |length| {
                        self.fills(chunk, length)
                    })
                    .is_some()
        });
        let is_one = has_tail
            || pointee.has_size_hint
            || site.is_single
            || pointee.size == 0
            || room < 2 * pointee.size
                && !(fills && siblings::is_vector_of_one(&site.siblings, from))
            || fills
                && !self.heap.is_roomy(self.chunk(chunk), pointee.size)
                && site.siblings.is_empty()
                && !self.types[pointee.ty].is_pointer();
        if !is_one {
            return self.note_array(chunk, pointee.ty, edge, from);
        }
        let evidence = if site.is_owner { Evidence::Container } else { Evidence::Pointer };
        if site.is_owner && !fills && !has_tail {
            return self.note_stale(edge);
        }
        let proposal = self.one_object(pointee, (chunk, 0), evidence);
        if fills && !has_tail && self.heap.is_roomy(self.chunk(chunk), pointee.size) {
            let record = self.record_of(edge);
            record.roomy = record.roomy.saturating_add(1);
        }
        self.claim(chunk, via, proposal);
        self.pass.last_objects.resize(self.edges.len(), 0);
        self.pass.last_objects[edge as usize] = self.chunk(chunk).address();
    }

    /// One object, with its true length where that can be known. `evidence` holds if that length
    /// agrees with the chunk.
    #[inline]
    pub(super) fn one_object(
        &mut self,
        facts: &Facts,
        (chunk, offset): (u32, u64),
        evidence: Evidence,
    ) -> Proposal {
        let mut length = Some(facts.size).filter(|size| self.fills(chunk, offset + size));
        if facts.has_size_hint || facts.tail.is_some() {
            let address = Some(self.chunk(chunk).address());
            let object = Object { bytes: self.content(chunk), address, holder: 0 }.from(offset);
            let fills = |length: u64| self.fills(chunk, offset.saturating_add(length));
            if let Some(tail) =
                facts.tail.as_ref().filter(|tail| !tail.is_old_style || length.is_none())
            {
                length = siblings::with_tail(tail, facts.size, object, fills);
            }
            let mut hints = self.hints.on_size(self.types[facts.ty].identity);
            let hinted = hints.find_map(|hint| hint.bytes(self.image, object));
            length = hinted.filter(|&length| fills(length)).or(length);
        }
        let evidence = match (length, evidence) {
            (None, Evidence::Pointer) if facts.tail.is_none() => Evidence::LargerChunk,
            _ => evidence,
        };
        Proposal::new(
            self.placed(facts.ty, offset),
            evidence,
            1,
            length.map_or(0, |length| offset + length),
        )
    }

    /// `length` is that of the whole object, or zero if it is not known.
    pub(super) fn scan_tail(&mut self, tail: &Tail, object: Object<'_>, length: u64) {
        let elements_in = |bytes: u64| bytes.saturating_sub(tail.offset) / tail.stride;
        let used = elements_in(length).min(siblings::least_length(&tail.siblings, object));
        let element = |index: u64| object.from(tail.offset + index * tail.stride);
        (0..used).for_each(|index| self.scan(&tail.plan, element(index)));
        let room = elements_in(if length == 0 { object.bytes.len() as u64 } else { length });
        self.scan_later(element(used), tail.element, room - used);
    }

    /// An interior pointer types its chunk only where a header before the object vouches for it.
    fn follow_inside(&mut self, pointee: &Facts, (chunk, offset): (u32, u64), via: Via) {
        let address = self.chunk(chunk).address() + offset;
        let before = self.image.word(address.wrapping_sub(8)).unwrap_or(0);
        let objects = self.placed(pointee.ty, offset);
        if self.heap.is_aligned_allocation(self.image, self.chunk(chunk), offset) {
            self.claim(chunk, via, Proposal::new(objects, Evidence::Pointer, 1, 0));
            return;
        }
        // `new T[n]` keeps n before the elements, if they have destructors to run.
        let is_after_count =
            offset == self.types[pointee.ty].align.max(8) && self.has_destructors(pointee.ty);
        let with_count = before.saturating_mul(pointee.size).saturating_add(offset);
        if is_after_count && before > 0 && self.fills(chunk, with_count) {
            self.claim(chunk, via, Proposal::new(objects, Evidence::Length, before, with_count));
            return;
        }
        // A chunk that holds many is a pool of them, and no object with a link in it.
        let may_be_embedded = self.chunk(chunk).capacity() <= MAX_LINKED_CHUNK;
        if pointee.may_be_link && may_be_embedded && !self.edges[via.1 as usize].is_single {
            self.note_link(address, pointee.ty, via);
        }
        self.note_untyped(chunk, via.1);
        self.follow_elsewhere(pointee, address, Some(chunk), via);
    }

    /// An object on a stack or in a pool is not counted, but what it points to is.
    fn follow_elsewhere(
        &mut self,
        pointee: &Facts,
        address: u64,
        chunk: Option<u32>,
        (holder, _): Via,
    ) {
        let is_followed =
            matches!(pointee.kind, Kind::Plain | Kind::Polymorphic) && !pointee.plan.is_empty();
        // A variable is a root in its own right.
        let is_static =
            || self.image.modules().iter().any(|module| module.range.contains(&address));
        if is_followed && address.is_multiple_of(8) && (chunk.is_some() || !is_static()) {
            let ty = pointee.ty;
            self.pass.uncertain.push_back(Uncertain {
                address,
                ty,
                count: 1,
                holder,
                unless_typed: chunk,
            });
        }
    }

    /// The bytes of the string that a chunk starts with, and of its NUL.
    pub(super) fn text_size(&self, chunk: u32) -> Option<u64> {
        memchr::memchr(0, self.content(chunk)).map(|length| length as u64 + 1)
    }

    fn claim_text(&mut self, chunk: u32, edge: u32, from: Object<'_>) {
        let Some(size) = self.text_size(chunk).filter(|&size| self.fills(chunk, size)) else {
            return self.note_array(chunk, Types::CHAR, edge, from);
        };
        let text = Proposal::new(self.placed(Types::CHAR, 0), Evidence::Pointer, size, size);
        self.claim(chunk, (from.holder, edge), text);
    }

    fn follow_base(&mut self, base: &Facts, chunk: u32, edge: u32, from: Object<'_>) {
        let address = Some(self.chunk(chunk).address());
        let object = Object { bytes: self.content(chunk), address, ..from };
        let subtypes = self.hints.on_subtype(self.types[base.ty].identity);
        let Some(&(_, ty)) = subtypes.iter().find(|(when, _)| when.holds(self.image, object))
        else {
            return self.follow_plain(base, (chunk, 0), edge, from);
        };
        let facts = self.facts(ty);
        if facts.size > self.chunk(chunk).capacity() {
            return self.note_stale(edge);
        }
        let proposal = self.one_object(&facts, (chunk, 0), Evidence::Hint);
        self.claim(chunk, (from.holder, edge), proposal);
    }

    fn definition_that_fills(&self, declared: TypeId, chunk: u32) -> Option<TypeId> {
        let Shape::OneOf(definitions) = &self.types[declared].shape else { return None };
        let mut filling = definitions.iter().filter(|&&ty| self.fills(chunk, self.types[ty].size));
        filling.next().filter(|_| filling.next().is_none()).copied()
    }

    pub(super) fn follow_hinted(
        &mut self,
        offset: u64,
        edge: u32,
        (record, hints): (u64, &[Rc<PointerHint>]),
        object: Object<'_>,
    ) {
        let (address, record) = (object.word(offset), object.from(record));
        if address == 0 {
            return;
        }
        let Some(hint) = hints.iter().find(|hint| hint.applies(self.image, record)) else {
            if self.types[self.edges[edge as usize].pointer].is_pointer() {
                self.follow(address, edge, object);
            }
            return;
        };
        let pointee = match hint.ty {
            Some(ty) => self.facts(ty),
            None => self.pointee_of(edge),
        };
        let target = self.map.target(address);
        let count = hint.count(self.image, record);
        let is_one = |chunk| {
            pointee.kind == Kind::Plain && pointee.tail.is_none() && self.fills(chunk, pointee.size)
        };
        let (chunk, offset) = match target {
            Target::Start(chunk) if count.is_some() || hint.ty.is_some() && is_one(chunk) => {
                (chunk, 0)
            }
            Target::Inside(chunk, offset) if hint.is_interior => (chunk, offset),
            _ => return self.follow_to(&pointee, (address, target), edge, object),
        };
        let count = count.unwrap_or(1);
        let end = count.saturating_mul(pointee.size).saturating_add(offset);
        if end > self.chunk(chunk).capacity() || pointee.size == 0 {
            return self.note_stale(edge);
        }
        let requested = if self.fills(chunk, end) { end } else { 0 };
        let objects = self.placed(pointee.ty, offset);
        self.claim(
            chunk,
            (object.holder, edge),
            Proposal::new(objects, Evidence::Hint, count, requested),
        );
    }
}
