//! The containers and the wide pointers of Rust's standard library.
//!
//! Their layouts are not fixed, so every member is found by its name.

use super::claims::{Evidence, Placement, Proposal, Strength};
use super::library;
use super::plan::{Cursor, Plan, Rule, Slot};
use super::tracer::{Object, Tracer, Via};
use slabfit_binary::program::{Shape, Type, TypeId, Types};

/// A B-tree that is this high would not fit in memory.
const MAX_HEIGHT: u64 = 32;

/// Each `u64` is the offset of a member.
pub(super) enum Container {
    Vec {
        buffer: Buffer,
        length: u64,
    },
    Deque {
        buffer: Buffer,
        head: u64,
        length: u64,
    },
    /// What is left of a `Vec` that is being consumed.
    Rest {
        buffer: Buffer,
        next: u64,
        end: u64,
    },
    Table {
        control: u64,
        mask: u64,
        items: u64,
        element: TypeId,
    },
    Tree {
        node: u64,
        height: u64,
        nodes: TreeNodes,
    },
    /// `holder` is the `Rc`'s or `Arc`'s own part, if there is one.
    Slice {
        pointer: u64,
        length: u64,
        element: TypeId,
        holder: Option<TypeId>,
        is_owner: bool,
    },
    Dynamic {
        pointer: u64,
        vtable: u64,
        pointee: TypeId,
        is_owner: bool,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Buffer {
    pointer: u64,
    capacity: u64,
    element: TypeId,
}

#[derive(Clone, Copy)]
pub(super) struct TreeNodes {
    length: u64,
    capacity: u64,
    keys: Placement,
    values: Placement,
    leaf_size: u64,
}

/// Whether it is what an `Rc` or an `Arc` points to: two counts, and then the value.
pub(super) fn is_ref_counted(ty: &Type) -> bool {
    matches!(ty.template(), "alloc::rc::RcInner" | "alloc::rc::RcBox" | "alloc::sync::ArcInner")
}

impl Tracer<'_> {
    pub(super) fn flatten_rust(
        &mut self,
        id: TypeId,
        cursor: &Cursor,
        plan: &mut Plan,
    ) -> Option<()> {
        let ty = self.types.get(id);
        let name = if ty.is_instance() { ty.template() } else { "" };
        let offset = |types: &Types<'_>, name: &str| Some(types.nested_field(id, name)?.offset);
        let container = match name {
            "alloc::vec::Vec" => {
                Container::Vec { buffer: self.buffer_of(id)?, length: offset(&self.types, "len")? }
            }
            "alloc::collections::vec_deque::VecDeque" => Container::Deque {
                buffer: self.buffer_of(id)?,
                head: offset(&self.types, "head")?,
                length: offset(&self.types, "len")?,
            },
            "alloc::vec::into_iter::IntoIter" => {
                let element = self.types.parameter(id, 0)?;
                let own = |name: &str| Some(self.types.field(id, name)?.offset);
                let buffer = Buffer { pointer: own("buf")?, capacity: own("cap")?, element };
                Container::Rest { buffer, next: own("ptr")?, end: own("end")? }
            }
            "hashbrown::raw::RawTable" | "hashbrown::raw::inner::RawTable" => Container::Table {
                control: offset(&self.types, "ctrl")?,
                mask: offset(&self.types, "bucket_mask")?,
                items: offset(&self.types, "items")?,
                element: self.types.parameter(id, 0)?,
            },
            "alloc::collections::btree::node::NodeRef" if ty.name.contains("marker::Owned") => {
                let pointer = self.types.nested_field(id, "pointer")?;
                let leaf = self.types.pointee(pointer.ty);
                Container::Tree {
                    node: pointer.offset,
                    height: offset(&self.types, "height")?,
                    nodes: self.tree_nodes(leaf)?,
                }
            }
            "std::sync::once_lock::OnceLock"
            | "std::sync::lazy_lock::LazyLock"
            | "core::mem::maybe_uninit::MaybeUninit" => {
                let cell =
                    self.types.field(id, "value").or_else(|| self.types.field(id, "data"))?;
                let (offset, value) = (cursor.offset + cell.offset, self.types.parameter(id, 0)?);
                // In a static it is zero until it is set. Elsewhere it may hold anything.
                if cursor.is_static {
                    self.flatten(value, &Cursor { offset, ..cursor.clone() }, plan);
                } else {
                    plan.push(Slot::MaybeSet { offset, ty: value });
                }
                return Some(());
            }
            _ => self.wide_pointer(&ty)?,
        };
        plan.push(self.container_slot(Types::VOID, cursor, Rule::Rust(container)));
        Some(())
    }

    fn buffer_of(&mut self, id: TypeId) -> Option<Buffer> {
        let offset = |name: &str| Some(self.types.nested_field(id, name)?.offset);
        Some(Buffer {
            pointer: offset("ptr")?,
            capacity: offset("cap")?,
            element: self.types.parameter(id, 0)?,
        })
    }

    fn tree_nodes(&mut self, leaf: TypeId) -> Option<TreeNodes> {
        let (keys, values) = (self.types.field(leaf, "keys")?, self.types.field(leaf, "vals")?);
        let Shape::Array { count: Some(capacity), .. } = self.types[keys.ty].shape else {
            return None;
        };
        let (key, value) = (self.types.parameter(leaf, 0)?, self.types.parameter(leaf, 1)?);
        Some(TreeNodes {
            length: self.types.field(leaf, "len")?.offset,
            capacity,
            keys: self.placed(key, keys.offset),
            values: self.placed(value, values.offset),
            leaf_size: self.types[leaf].size,
        })
    }

    fn wide_pointer(&mut self, ty: &Type) -> Option<Container> {
        let [pointer, extra] = ty.fields.as_slice() else { return None };
        let is_slice = (pointer.name.as_str(), extra.name.as_str()) == ("data_ptr", "length");
        let is_dynamic = (pointer.name.as_str(), extra.name.as_str()) == ("pointer", "vtable");
        let is_rust = ty.name.starts_with(['&', '*']) || ty.name.starts_with("alloc::boxed::Box<");
        let pointee =
            (is_rust && (is_slice || is_dynamic)).then(|| self.types.pointee(pointer.ty))?;
        let is_counted = is_ref_counted(&self.types[pointee]);
        let is_owner = is_counted || ty.name.starts_with("alloc::");
        let (pointer, extra) = (pointer.offset, extra.offset);
        if is_dynamic {
            return Some(Container::Dynamic { pointer, vtable: extra, pointee, is_owner });
        }
        let mut element = if is_counted { self.types[pointee].fields.last()?.ty } else { pointee };
        // `Path`, `OsStr` and `CStr` wrap their bytes, and have no size of their own.
        while self.types[element].size == 0 && library::is_library(&self.types[element]) {
            element = self.types[element].fields.last()?.ty;
        }
        Some(Container::Slice {
            pointer,
            length: extra,
            element,
            holder: is_counted.then_some(pointee),
            is_owner,
        })
    }

    pub(super) fn read_rust(
        &mut self,
        container: &Container,
        object: Object<'_>,
        via: Via,
    ) -> Option<()> {
        match *container {
            Container::Vec { buffer, length } => {
                let extent = (object.word(length), object.word(buffer.capacity));
                self.claim_buffer(object.word(buffer.pointer), buffer.element, extent, via)
            }
            Container::Deque { buffer, head, length } => {
                self.claim_run(buffer, object, (object.word(head), object.word(length)), via)
            }
            Container::Rest { buffer, next, end } => {
                let index = |pointer: u64| {
                    let distance = object.word(pointer).checked_sub(object.word(buffer.pointer))?;
                    distance.checked_div(self.types[buffer.element].size)
                };
                let (next, end) = (index(next)?, index(end)?);
                self.claim_run(buffer, object, (next, end.checked_sub(next)?), via)
            }
            Container::Table { control, mask, items, element } => self.read_table(
                object.word(control),
                object.word(mask).checked_add(1)?,
                object.word(items),
                (element, via),
            ),
            Container::Tree { node, height, nodes } => {
                self.read_tree(object.word(node), object.word(height), nodes, via)
            }
            Container::Slice { pointer, length, element, holder, is_owner } => {
                let offset =
                    holder.map_or(0, |_| 16_u64.next_multiple_of(self.types[element].align));
                let objects = self.placed(element, offset);
                self.claim_unsized(
                    object.word(pointer),
                    (objects, object.word(length)),
                    (holder, is_owner),
                    via,
                )
            }
            Container::Dynamic { pointer, vtable, pointee, is_owner } => {
                let (address, vtable) = (object.word(pointer), object.word(vtable));
                let Some(ty) = self.vtables.implementors.get(&vtable).copied().flatten() else {
                    self.note_untyped(self.map.starting_at(address)?, via.1);
                    return None;
                };
                // The value is the last member, at any depth, of what is pointed to.
                let (mut outer, mut offset) = (pointee, 0_u64);
                while let Some(last) = self.types[outer]
                    .fields
                    .last()
                    .filter(|_| !self.types[outer].name.starts_with("dyn "))
                {
                    let start = last.offset.next_multiple_of(self.types[ty].align);
                    (outer, offset) = (last.ty, offset + start);
                }
                let holder = is_ref_counted(&self.types[pointee]).then_some(pointee);
                self.claim_unsized(address, (self.placed(ty, offset), 1), (holder, is_owner), via)
            }
        }
    }

    /// The live elements start at `first`, and may wrap around the end of the buffer.
    fn claim_run(
        &mut self,
        buffer: Buffer,
        object: Object<'_>,
        (first, length): (u64, u64),
        via: Via,
    ) -> Option<()> {
        let (capacity, objects) = (object.word(buffer.capacity), self.placed(buffer.element, 0));
        let requested = capacity.checked_mul(objects.stride).filter(|&bytes| bytes > 0)?;
        let chunk = self
            .owned_chunk(object.word(buffer.pointer), via)
            .filter(|&chunk| self.fills(chunk, requested))?;
        let slots = (first <= capacity && length <= capacity)
            .then(|| (0..length).map(|index| ((first + index) % capacity) as u32))?;
        let proposal = Proposal::new(objects, Evidence::Container, 0, requested);
        self.claim_slots(chunk, via, proposal, slots.collect());
        Some(())
    }

    fn claim_unsized(
        &mut self,
        address: u64,
        (objects, count): (Placement, u64),
        (holder, is_owner): (Option<TypeId>, bool),
        via: Via,
    ) -> Option<()> {
        let requested = count
            .checked_mul(objects.stride)?
            .checked_add(objects.offset)
            .filter(|&bytes| bytes > 0)?;
        let Some(chunk) =
            self.map.starting_at(address).filter(|&chunk| self.fills(chunk, requested))
        else {
            // A borrow of part of something, or of a variable that cannot be found.
            let is_typed = self
                .map
                .around(address)
                .is_some_and(|(chunk, _)| self.strength_of(chunk) > Some(Strength::Scalar));
            if !is_owner && !is_typed && self.image.bytes(address, requested).is_some() {
                let first =
                    Object { bytes: &[], address: Some(address + objects.offset), holder: via.0 };
                self.scan_later(first, objects.ty, count);
            }
            return None;
        };
        let is_live = holder.is_none_or(|holder| self.has_strong_count(holder, address));
        let evidence = if is_owner { Evidence::Container } else { Evidence::Length };
        self.claim(
            chunk,
            via,
            Proposal::new(objects, evidence, if is_live { count } else { 0 }, requested),
        );
        Some(())
    }

    /// A `Weak` keeps the chunk after the value has gone.
    fn has_strong_count(&self, holder: TypeId, address: u64) -> bool {
        let offset = self.types[holder].fields.first().map_or(0, |strong| strong.offset);
        self.image.word(address + offset).is_some_and(|count| count > 0)
    }

    pub(super) fn claim_ref_counted(&mut self, holder: TypeId, chunk: u32, via: Via) {
        let size = self.types[holder].size;
        let Some(value) = self.types[holder].fields.last().filter(|_| self.fills(chunk, size))
        else {
            return self.note_stale(via.1);
        };
        let objects = self.placed(value.ty, value.offset);
        let is_live = self.has_strong_count(holder, self.chunk(chunk).address());
        self.claim(chunk, via, Proposal::new(objects, Evidence::Container, is_live.into(), size));
    }

    /// The elements lie before the control bytes, last first. A full one's byte has no top bit.
    fn read_table(
        &mut self,
        control: u64,
        buckets: u64,
        items: u64,
        (element, via): (TypeId, Via),
    ) -> Option<()> {
        const GROUP_WIDTH: u64 = 8;
        let (chunk, before) = self.map.around(control)?;
        let size = self.types[element].size;
        let objects = self.placed(element, before.checked_sub(buckets.checked_mul(size)?)?);
        let requested = before.checked_add(buckets)?.checked_add(GROUP_WIDTH)?;
        if !self.fills(chunk, requested) || self.pass.slots.contains_key(&chunk) {
            return None;
        }
        let bytes = self.image.bytes(control, buckets).filter(|_| buckets.is_power_of_two())?;
        let full = (0..).zip(bytes.iter().rev()).filter(|(_, byte)| **byte < 0x80);
        let slots: Vec<u32> = full.map(|(slot, _)| slot).collect();
        // The optimiser may have dropped a local's count.
        if items != 0 && slots.len() as u64 != items {
            self.note_stale(via.1);
            return None;
        }
        self.claim_slots(
            chunk,
            via,
            Proposal::new(objects, Evidence::Container, 0, requested),
            slots,
        );
        Some(())
    }

    /// An inner node is a leaf followed by its children.
    fn read_tree(&mut self, root: u64, height: u64, nodes: TreeNodes, via: Via) -> Option<()> {
        let mut pending = vec![(root, Some(height).filter(|&height| height < MAX_HEIGHT)?)];
        while let Some((node, height)) = pending.pop() {
            let children = if height > 0 { nodes.capacity + 1 } else { 0 };
            let requested = nodes.leaf_size + children * 8;
            let chunk =
                self.owned_chunk(node, via).filter(|&chunk| self.fills(chunk, requested))?;
            let length = self
                .image
                .unsigned(node + nodes.length, 2)
                .filter(|&length| length <= nodes.capacity)?;
            let mut proposal = Proposal::new(nodes.keys, Evidence::Container, length, requested);
            proposal.kind.beside = Some(nodes.values);
            if self.claim(chunk, via, proposal) && height > 0 {
                let child = |index: u64| {
                    Some((self.image.word(node + nodes.leaf_size + index * 8)?, height - 1))
                };
                pending.extend((0..=length).filter_map(child));
            }
        }
        Some(())
    }
}
