//! libstdc++'s containers and smart pointers.
//!
//! Their members are found by name where the debug info has them. Their nodes are often only
//! declared, so those go by the library's ABI, which has not changed since gcc 5.

use super::claims::{Evidence, Proposal};
use super::plan::{Cursor, Plan, Rule, Slot};
use super::tracer::{Object, Tracer, Via};
use slabfit_binary::program::{Shape, TypeId, Types};

/// What comes before the value in a node.
const FORWARD_LINKS: u64 = 8;
const LIST_LINKS: u64 = 16;
const TREE_LINKS: u64 = 32;
const TREE_CHILDREN: [u64; 2] = [16, 24];
/// In a `shared_ptr`'s control block, after the vtable pointer.
const USE_COUNT: u64 = 8;
const CONTROL_SIZE: u64 = 16;

pub(super) enum Container {
    /// The offset of its three pointers, which an allocator with state comes before.
    Vector {
        at: u64,
        element: TypeId,
    },
    Bits {
        at: u64,
        end: u64,
        word: TypeId,
    },
    Text {
        unit: TypeId,
    },
    List {
        at: u64,
        element: TypeId,
    },
    /// A `forward_list`, or a hash table with its buckets.
    Chain {
        first: u64,
        buckets: Option<(u64, TypeId)>,
        element: TypeId,
    },
    Tree {
        root: u64,
        element: TypeId,
    },
    Deque {
        map: u64,
        start: u64,
        finish: u64,
        element: TypeId,
        map_entry: TypeId,
    },
    Unique {
        at: u64,
    },
    Shared {
        at: u64,
        control: u64,
        block: TypeId,
    },
}

impl Tracer<'_> {
    pub(super) fn flatten_cpp(
        &mut self,
        id: TypeId,
        cursor: &Cursor,
        plan: &mut Plan,
    ) -> Option<()> {
        let ty = self.types.get(id);
        let name = ty.template().strip_prefix("std::").filter(|_| ty.is_instance())?;
        let name = name.trim_start_matches("__cxx11::");
        let member = |types: &Types<'_>, name: &str| types.nested_field(id, name);
        let offset = |types: &Types<'_>, name: &str| Some(member(types, name)?.offset);
        let types = &mut self.types;
        let mut pointer = Types::VOID;
        let container = match name {
            "basic_string" if ty.name.starts_with("std::__cxx11::basic_string<char,") => {
                Container::Text { unit: Types::CHAR }
            }
            "basic_string" if ty.size == 32 => Container::Text { unit: types.parameter(id, 0)? },
            "vector" if ty.name.starts_with("std::vector<bool,") => {
                let first = member(types, "_M_p")?;
                let end = offset(types, "_M_end_of_storage")?;
                Container::Bits { at: first.offset, end, word: types.pointee(first.ty) }
            }
            "vector" => {
                let start = member(types, "_M_start")?;
                Container::Vector { at: start.offset, element: types.pointee(start.ty) }
            }
            "list" => {
                Container::List { at: offset(types, "_M_node")?, element: types.parameter(id, 0)? }
            }
            "forward_list" => Container::Chain {
                first: offset(types, "_M_head")?,
                buckets: None,
                element: types.parameter(id, 0)?,
            },
            "_Hashtable" => {
                let buckets = member(types, "_M_buckets")?;
                Container::Chain {
                    first: offset(types, "_M_before_begin")?,
                    buckets: Some((buckets.offset, types.pointee(buckets.ty))),
                    element: types.parameter(id, 1)?,
                }
            }
            "_Rb_tree" => Container::Tree {
                root: offset(types, "_M_header")? + 8,
                element: types.parameter(id, 1)?,
            },
            "deque" => {
                let map = member(types, "_M_map")?;
                let map_entry = types.pointee(map.ty);
                let (start, finish) = (offset(types, "_M_start")?, offset(types, "_M_finish")?);
                Container::Deque {
                    map: map.offset,
                    start,
                    finish,
                    element: types.pointee(map_entry),
                    map_entry,
                }
            }
            // One with a deleter of its own need not own its chunk, and an array has no length.
            "unique_ptr"
                if ty.size == 8
                    && ty.name.contains("std::default_delete<")
                    && !ty.name.contains("[]") =>
            {
                pointer = member(types, "_M_head_impl")
                    .filter(|head| types[head.ty].is_pointer())
                    .map_or_else(
                        || types.parameter(id, 0).map(|pointee| types.pointer_to(pointee)),
                        |head| Some(head.ty),
                    )?;
                Container::Unique { at: 0 }
            }
            "__shared_ptr" | "__weak_ptr" => {
                let (object, control) = (member(types, "_M_ptr")?, member(types, "_M_pi")?);
                pointer = object.ty;
                Container::Shared {
                    at: object.offset,
                    control: control.offset,
                    block: types.pointee(control.ty),
                }
            }
            "optional" => return self.flatten_optional(id, cursor, plan),
            "variant" => return self.flatten_variant(id, cursor, plan),
            _ => return None,
        };
        let is_array = matches!(container, Container::Shared { .. })
            && types
                .parameter(id, 0)
                .is_some_and(|it| matches!(types[it].shape, Shape::Array { .. }));
        plan.push(self.container_slot(pointer, cursor, Rule::Cpp(container)));
        if let Some(edge) = self.edges.last_mut().filter(|_| is_array) {
            (edge.is_single, edge.is_owner) = (false, false);
        }
        Some(())
    }

    fn flatten_optional(&mut self, id: TypeId, cursor: &Cursor, plan: &mut Plan) -> Option<()> {
        let tag = cursor.offset + self.types.nested_field(id, "_M_engaged")?.offset;
        let value = self.types.parameter(id, 0)?;
        plan.push(Slot::Variants {
            tag,
            tag_size: 1,
            arms: vec![(Some(1), self.plan_at(value, cursor))],
        });
        Some(())
    }

    /// The alternatives are nested unions, each of the first and the rest.
    fn flatten_variant(&mut self, id: TypeId, cursor: &Cursor, plan: &mut Plan) -> Option<()> {
        let index = self.types.nested_field(id, "_M_index")?;
        let (mut rest, mut arms) = (self.types.nested_field(id, "_M_u")?.ty, Vec::new());
        while let Some(first) = self.types.field(rest, "_M_first") {
            let storage =
                self.types.field(first.ty, "_M_storage").map_or(first.ty, |storage| storage.ty);
            let is_buffer = self.types[storage].template() == "__gnu_cxx::__aligned_membuf";
            let alternative = if is_buffer {
                self.types.parameter(storage, 0).unwrap_or(Types::VOID)
            } else {
                storage
            };
            arms.push((Some(arms.len() as u64), self.plan_at(alternative, cursor)));
            rest = self.types.field(rest, "_M_rest")?.ty;
        }
        plan.push(Slot::Variants {
            tag: cursor.offset + index.offset,
            tag_size: self.types[index.ty].size,
            arms,
        });
        Some(())
    }

    /// Whether `new[]` of this type may put a count before the elements.
    pub(super) fn has_destructors(&self, ty: TypeId) -> bool {
        let is_cpp = |unit| self.types.program.is_cpp(unit);
        self.types[ty].is_record() && self.types[ty].entry.is_some_and(|entry| is_cpp(entry.unit))
    }

    pub(super) fn read_cpp(
        &mut self,
        container: &Container,
        object: Object<'_>,
        via: Via,
    ) -> Option<()> {
        match *container {
            Container::Vector { at, element } => {
                let [start, finish, end] = [0, 8, 16].map(|member| object.word(at + member));
                let size = self.types[element].size;
                // The optimiser may have dropped a local's capacity.
                let capacity = end.saturating_sub(start).checked_div(size)?;
                self.claim_buffer(
                    start,
                    element,
                    (finish.checked_sub(start)? / size, capacity),
                    via,
                )
            }
            Container::Bits { at, end, word } => {
                let words = object.word(end).checked_sub(object.word(at))? / 8;
                self.claim_buffer(object.word(at), word, (words, words), via)
            }
            Container::Text { unit } => {
                let is_short = object.address.is_some_and(|address| object.word(0) == address + 16);
                let extent = (object.word(8).checked_add(1)?, object.word(16).checked_add(1)?);
                (!is_short).then(|| self.claim_buffer(object.word(0), unit, extent, via))?
            }
            Container::List { at, element } => {
                let mut node = object.word(at);
                for _ in 0..object.word(at + LIST_LINKS) {
                    self.claim_node(node, LIST_LINKS, element, via)?;
                    node = self.image.word(node)?;
                }
                Some(())
            }
            Container::Chain { first, buckets, element } => {
                if let Some((at, bucket)) = buckets.filter(|(at, _)| object.word(at + 8) > 1) {
                    self.claim_buffer(
                        object.word(at),
                        bucket,
                        (object.word(at + 8), object.word(at + 8)),
                        via,
                    );
                }
                let mut node = object.word(first);
                loop {
                    self.claim_node(node, FORWARD_LINKS, element, via)?;
                    node = self.image.word(node)?;
                }
            }
            Container::Tree { root, element } => {
                let mut pending = vec![object.word(root)];
                while let Some(node) = pending.pop() {
                    if self.claim_node(node, TREE_LINKS, element, via).is_some() {
                        pending.extend(
                            TREE_CHILDREN.iter().filter_map(|child| self.image.word(node + child)),
                        );
                    }
                }
                Some(())
            }
            Container::Deque { map, start, finish, element, map_entry } => {
                let entries = object.word(map + 8);
                let chunk = self.map.starting_at(object.word(map))?;
                let whole = Proposal::new(
                    self.placed(map_entry, 0),
                    Evidence::Container,
                    entries,
                    entries.checked_mul(8)?,
                );
                (self.fills(chunk, whole.requested)
                    && self.claim(chunk, via, whole.already_followed()))
                .then_some(())?;
                self.read_deque(object.from(start), object.from(finish), element, (entries, via))
            }
            Container::Unique { at } => {
                let address = Some(object.word(at)).filter(|&address| address != 0)?;
                self.follow(address, via.1, object);
                Some(())
            }
            Container::Shared { at, control, block } => {
                self.read_shared(object, (at, control), block, via)
            }
        }
    }

    /// `extent` is the length and the capacity, in elements. A capacity of zero is not known.
    pub(super) fn claim_buffer(
        &mut self,
        start: u64,
        element: TypeId,
        extent: (u64, u64),
        via: Via,
    ) -> Option<()> {
        let chunk = self.owned_chunk(start, via)?;
        let (size, (length, capacity)) = (self.types[element].size, extent);
        let requested = capacity.saturating_mul(size);
        let is_sound = match capacity {
            0 => length > 0 && length.saturating_mul(size) <= self.chunk(chunk).capacity(),
            _ => length <= capacity && self.fills(chunk, requested),
        };
        if !is_sound || size == 0 {
            self.note_stale(via.1);
            self.note_untyped(chunk, via.1);
            return None;
        }
        self.claim(
            chunk,
            via,
            Proposal::new(self.placed(element, 0), Evidence::Container, length, requested),
        );
        Some(())
    }

    /// The chunk that starts where an owner points.
    pub(super) fn owned_chunk(&mut self, address: u64, via: Via) -> Option<u32> {
        match self.map.target(address) {
            super::chunks::Target::Start(chunk) => return Some(chunk),
            super::chunks::Target::Free => self.note_stale(via.1),
            _ => {}
        }
        None
    }

    /// `None` unless it is a node that had not been seen.
    fn claim_node(&mut self, node: u64, links: u64, element: TypeId, via: Via) -> Option<()> {
        let chunk = self.owned_chunk(node, via)?;
        let objects = self.placed(element, links.next_multiple_of(self.types[element].align));
        let size = objects.offset + objects.stride;
        // A hash table may keep each key's hash after the value.
        let sizes = [size, size.next_multiple_of(8) + if links == FORWARD_LINKS { 8 } else { 0 }];
        let Some(requested) =
            sizes.into_iter().find(|&size| self.fills(chunk, size) && objects.stride > 0)
        else {
            self.note_untyped(chunk, via.1);
            return None;
        };
        self.claim(chunk, via, Proposal::new(objects, Evidence::Container, 1, requested))
            .then_some(())
    }

    /// An iterator is the current element, its block's first and last, and the block's place in the map.
    fn read_deque(
        &mut self,
        start: Object<'_>,
        finish: Object<'_>,
        element: TypeId,
        (entries, via): (u64, Via),
    ) -> Option<()> {
        let size = Some(self.types[element].size).filter(|&size| size > 0)?;
        let block_size = start.word(16).checked_sub(start.word(8))?;
        let blocks = finish.word(24).checked_sub(start.word(24))? / 8;
        for index in 0..=blocks.min(entries) {
            let block = self.image.word(start.word(24).wrapping_add(index * 8))?;
            let chunk =
                self.map.starting_at(block).filter(|&chunk| self.fills(chunk, block_size))?;
            let from = if index == 0 { start.word(0).checked_sub(block)? } else { 0 };
            let to = if index == blocks { finish.word(0).checked_sub(block)? } else { block_size };
            let count = to.min(block_size).checked_sub(from)? / size;
            self.claim(
                chunk,
                via,
                Proposal::new(self.placed(element, from), Evidence::Container, count, block_size),
            );
        }
        Some(())
    }

    fn read_shared(
        &mut self,
        object: Object<'_>,
        (at, control): (u64, u64),
        block: TypeId,
        via: Via,
    ) -> Option<()> {
        let (address, control) = (object.word(at), object.word(control));
        let chunk = self.owned_chunk(control, via)?;
        let is_live = self.image.unsigned(control + USE_COUNT, 4)? > 0;
        let pointee = self.pointee_of(via.1);
        let within = self.map.around(address).filter(|(other, _)| *other == chunk);
        // The pointer may be to a base or a member, or to `void`. The block knows what it was made for.
        if let Some((Some(class), _)) = self.dynamic_type(control)
            && self.claim_made_shared(class, chunk, via).is_some()
        {
            return (is_live && within.is_none()).then(|| self.follow(address, via.1, object));
        }
        if within.is_none() {
            // A block of its own. The object may also be a member of one that `make_shared` made.
            if self.fills(chunk, CONTROL_SIZE + 8)
                && matches!(self.types[block].shape, Shape::Struct)
            {
                let counts = Proposal::new(self.placed(block, 0), Evidence::Pointer, 1, 0);
                self.claim(chunk, via, counts.already_followed());
            }
            return is_live.then(|| self.follow(address, via.1, object));
        }
        let (mut ty, mut start) = (pointee.ty, address);
        if let Some((dynamic, top)) = self
            .dynamic_type(address)
            .filter(|_| is_live && pointee.kind == super::facts::Kind::Polymorphic)
        {
            (ty, start) = (dynamic?, top);
        }
        let is_whole =
            start.checked_sub(control)? == CONTROL_SIZE.next_multiple_of(self.types[ty].align);
        if !is_whole || self.claim_after_counts(ty, chunk, via).is_none() {
            self.note_untyped(chunk, via.1);
        }
        Some(())
    }

    /// `None` unless `class` is the control block that `make_shared` puts its object in.
    pub(super) fn claim_made_shared(&mut self, class: TypeId, chunk: u32, via: Via) -> Option<()> {
        (self.types[class].template() == "std::_Sp_counted_ptr_inplace").then_some(())?;
        let ty = self.types.parameter(class, 0)?;
        self.claim_after_counts(ty, chunk, via)
    }

    fn claim_after_counts(&mut self, ty: TypeId, chunk: u32, via: Via) -> Option<()> {
        let objects = self.placed(ty, CONTROL_SIZE.next_multiple_of(self.types[ty].align));
        let requested = objects.offset + objects.stride;
        (objects.stride > 0 && self.fills(chunk, requested)).then_some(())?;
        let is_live = self.image.unsigned(self.chunk(chunk).address() + USE_COUNT, 4)? > 0;
        self.claim(
            chunk,
            via,
            Proposal::new(objects, Evidence::Container, is_live.into(), requested),
        );
        Some(())
    }
}
