//! The nodes of the graph as people see them: chunks, and the objects that share a pool.

use foldhash::HashMap;
use slabfit_binary::program::{Shape, TypeId, Types};

use crate::graph::pointers::{Pointer, Scanner};
use crate::schema::{ELEMENT, records, wrappers};
use crate::typing::{Claim, Evidence, Part, Typing, View};

/// The words of a larger untyped chunk are taken for the elements of an array.
const MAX_STRUCT_SIZE: u64 = 256;

/// A chunk has its own number, and the parts follow. A pool's own node is what its parts leave.
pub(super) struct Objects<'t, 'a> {
    pub(super) typing: &'t Typing<'a>,
    scanner: Scanner<'a>,
    has_parts: Vec<bool>,
}

/// Where a pointer is in its object, as far as that decides its name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Slot {
    Member(TypeId, u64),
    Element,
    Untyped { chunk_bytes: u64, offset: Option<u64> },
}

/// The names of steps, each stored once.
#[derive(Default)]
pub(super) struct Labels {
    texts: Vec<String>,
    by_text: HashMap<String, u32>,
    by_slot: HashMap<Slot, u32>,
}

impl<'t, 'a> Objects<'t, 'a> {
    pub(super) fn new(typing: &'t Typing<'a>) -> Self {
        let mut has_parts = vec![false; typing.claims.len()];
        for part in typing.parts.iter().filter(|part| part.bytes > 0) {
            has_parts[part.chunk as usize] = true;
        }
        Self { typing, scanner: Scanner::new(typing.chunks), has_parts }
    }

    pub(super) fn count(&self) -> usize {
        self.has_parts.len() + self.typing.parts.len()
    }

    #[inline]
    pub(super) fn part(&self, node: u32) -> Option<&'t Part> {
        self.typing.parts.get((node as usize).checked_sub(self.has_parts.len())?)
    }

    #[inline]
    pub(super) fn chunk(&self, node: u32) -> u32 {
        self.part(node).map_or(node, |part| part.chunk)
    }

    #[inline]
    pub(super) fn claim(&self, node: u32) -> Claim {
        self.part(node).map_or_else(|| self.typing.claims[node as usize], |part| part.claim)
    }

    #[inline]
    pub(super) fn view(&self, node: u32) -> Option<&'t View> {
        self.claim(node).view().map(|view| &self.typing.views[view])
    }

    #[inline]
    pub(super) fn address(&self, node: u32) -> u64 {
        self.typing.chunks.address(self.chunk(node)) + self.part(node).map_or(0, |it| it.offset)
    }

    pub(super) fn is_pool(&self, node: u32) -> bool {
        self.has_parts.get(node as usize) == Some(&true)
    }

    /// The nodes of the parts in a chunk.
    pub(super) fn parts_of(&self, chunk: u32) -> std::ops::Range<u32> {
        let end = |chunk| {
            self.typing.parts.partition_point(|part| part.chunk < chunk) + self.has_parts.len()
        };
        end(chunk) as u32..end(chunk + 1) as u32
    }

    /// Its share of the heap, as the census counts it.
    #[inline]
    pub(super) fn bytes(&self, node: u32) -> u64 {
        match self.part(node) {
            Some(part) => part.bytes,
            None if self.is_pool(node) => {
                let parts = self.typing.parts_in(node).iter().map(|part| part.bytes);
                self.typing.chunks.get(node).bytes().saturating_sub(parts.sum())
            }
            None => self.typing.chunks.get(node).bytes(),
        }
    }

    /// The identity of the largest type in it.
    #[inline]
    pub(super) fn type_of(&self, node: u32) -> Option<TypeId> {
        self.view(node).map(|view| main_type(&self.typing.types, view))
    }

    pub(super) fn type_name(&self, ty: Option<TypeId>) -> Option<String> {
        ty.map(|ty| self.typing.types[ty].name.clone())
    }

    /// The node at an offset into a chunk.
    #[inline]
    pub(super) fn at(&self, chunk: u32, offset: u64) -> u32 {
        if !self.has_parts[chunk as usize] {
            return chunk;
        }
        let parts = &self.typing.parts;
        let after = parts.partition_point(|part| (part.chunk, part.offset) <= (chunk, offset));
        let is_in = |&index: &usize| {
            parts[index].chunk == chunk && offset < parts[index].offset + parts[index].bytes
        };
        after.checked_sub(1).filter(is_in).map_or(chunk, |it| (self.has_parts.len() + it) as u32)
    }

    /// What the program asked for, where that is known. What follows it can only be stale.
    #[inline]
    pub(super) fn content(&self, node: u32) -> &'a [u8] {
        let (chunks, claim) = (self.typing.chunks, self.claim(node));
        let (bytes, length) = match self.part(node) {
            Some(part) => (chunks.content(part.chunk).from(part.offset).bytes, part.bytes),
            None if claim.view().is_some() && claim.requested > 0 => {
                (chunks.touched(node), claim.requested.into())
            }
            None if self.is_pool(node) && claim.view().is_none() => return &[],
            None => return chunks.touched(node),
        };
        &bytes[..bytes.len().min(length as usize)]
    }

    /// Its [`content`](Self::content), unless that is text.
    #[inline]
    fn words(&self, node: u32) -> &'a [u8] {
        let is_text = self.view(node).is_some_and(|view| view.kind.evidence == Evidence::Text);
        if is_text && self.part(node).is_none() { &[] } else { self.content(node) }
    }

    /// Visits the place and the target of each pointer that the program is likely to be using.
    #[inline]
    pub(super) fn pointers(&self, node: u32, mut visit: impl FnMut(u64, u32)) {
        self.scanner.scan(self.address(node), self.words(node), |pointer| {
            visit(pointer.at, self.target(pointer));
        });
    }

    /// As [`pointers`](Self::pointers), for all else that keeps a chunk from being a leak. The
    /// objects of one chunk keep each other, with no pointer.
    pub(super) fn other_links(&self, node: u32, mut visit: impl FnMut(Option<u64>, u32)) {
        if let Some(part) = self.part(node) {
            return visit(None, part.chunk);
        }
        let (start, bytes) = (self.address(node), self.typing.chunks.touched(node));
        if self.words(node).len() == bytes.len() && !self.is_pool(node) {
            return;
        }
        // An unaligned pointer can start in the last word that has been read.
        let skipped = self.words(node).len().saturating_sub(8) & !7;
        self.scanner.scan(start + skipped as u64, &bytes[skipped..], |pointer| {
            let (owner, end) = (self.at(node, pointer.at - start), pointer.at + 8);
            if end > self.address(owner) + self.words(owner).len() as u64 {
                visit(Some(pointer.at), self.target(pointer));
            }
        });
        if self.is_pool(node) {
            self.parts_of(node).for_each(|part| visit(None, part));
        }
    }

    #[inline]
    pub(super) fn target(&self, pointer: Pointer) -> u32 {
        self.at(pointer.chunk, pointer.offset)
    }

    /// The type of the object at an address in a node, and the offset into that object.
    pub(super) fn object_at(&self, node: u32, address: u64) -> Option<(TypeId, u64)> {
        let (view, types) = (self.view(node)?, &self.typing.types);
        let (offset, whole) = (address - self.address(node), view.kind.objects);
        let is_single = self.claim(node).count <= 1 && !view.kind.is_sparse;
        let within = |start: u64, stride: u64| {
            offset.checked_sub(start).map(|it| if is_single { it } else { it % stride.max(1) })
        };
        let counted = view.counted.iter().find_map(|it| {
            Some((it.ty, within(it.offset, it.stride).filter(|&at| at < types[it.ty].size)?))
        });
        counted.or_else(|| {
            let is_inside = |&at: &u64| {
                at < types[whole.ty].size || records::flexible_array(types, whole.ty).is_some()
            };
            Some((whole.ty, within(whole.offset, whole.stride).filter(is_inside)?))
        })
    }

    fn slot(&self, node: u32, address: u64) -> Slot {
        if self.view(node).is_none() {
            let chunk_bytes = self.typing.chunks.get(self.chunk(node)).bytes();
            let offset = (chunk_bytes <= MAX_STRUCT_SIZE).then(|| address - self.address(node));
            return Slot::Untyped { chunk_bytes, offset };
        }
        let types = &self.typing.types;
        match self.object_at(node, address) {
            Some((ty, at)) if types[ty].is_record() && !wrappers::is_library(&types[ty]) => {
                Slot::Member(ty, at.min(types[ty].size))
            }
            _ => Slot::Element,
        }
    }
}

impl Labels {
    pub(super) fn text(&self, label: u32) -> &str {
        &self.texts[label as usize]
    }

    pub(super) fn named(&mut self, text: &str) -> u32 {
        self.by_text.get(text).copied().unwrap_or_else(|| {
            self.by_text.insert(text.to_owned(), self.texts.len() as u32);
            self.texts.push(text.to_owned());
            self.texts.len() as u32 - 1
        })
    }

    /// The name of the pointer at an address in a node, such as `item.next`.
    pub(super) fn of_pointer(&mut self, objects: &Objects<'_, '_>, node: u32, address: u64) -> u32 {
        let (slot, types) = (objects.slot(node, address), &objects.typing.types);
        if let Some(&label) = self.by_slot.get(&slot) {
            return label;
        }
        let label = self.named(&match slot {
            Slot::Member(ty, offset) => member_label(types, &types[ty].name, ty, offset),
            Slot::Element => ELEMENT.to_owned(),
            Slot::Untyped { chunk_bytes, offset: Some(offset) } => {
                format!("(untyped, {chunk_bytes} bytes)+{offset}")
            }
            Slot::Untyped { chunk_bytes, .. } => format!("(untyped, {chunk_bytes} bytes)"),
        });
        self.by_slot.insert(slot, label);
        label
    }
}

pub(super) fn main_type(types: &Types<'_>, view: &View) -> TypeId {
    let largest = view.counted.iter().max_by_key(|part| types[part.ty].size);
    types[largest.unwrap_or(&view.kind.objects).ty].identity
}

/// `start`, and then the members on the way to an offset. A library's own are left out.
pub(super) fn member_label(types: &Types<'_>, start: &str, ty: TypeId, offset: u64) -> String {
    let (mut label, mut outer) = (start.to_owned(), ty);
    for (member, _) in records::members_at(types, ty, offset) {
        while let Shape::Array { of, .. } = types[outer].shape {
            outer = of;
        }
        if wrappers::is_library(&types[outer]) {
            break;
        }
        if !member.name.is_empty() {
            label = format!("{label}.{}", member.name.trim_start_matches("__"));
        }
        outer = member.ty;
    }
    label
}
