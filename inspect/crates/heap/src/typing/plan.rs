//! Flattens a type into the slots that hold pointers, so that scanning an object needs no type.

use std::rc::Rc;

use super::hints::{Bound, MemberHint, PointerHint};
use super::siblings::{self, Sibling};
use super::tracer::Tracer;
use super::unions::UnionSite;
use super::{cpp, library, postgres, rust};
use slabfit_binary::program::{Field, Shape, TypeId, Variants};

/// Short arrays are unrolled, so that a hint on one can refer to the record around it.
pub(super) const MAX_UNROLLED: u64 = 8;
/// Only a hostile type has more members than this, counting those of its members.
const MAX_MEMBERS: u32 = 100_000;
/// The label of a pointer that is itself the element of an array.
pub(crate) const ELEMENT: &str = "[]";

pub(super) type Plan = Vec<Slot>;

/// Offsets count from the start of the object that is scanned.
pub(super) enum Slot {
    Pointer {
        offset: u64,
        edge: u32,
    },
    /// The first hint whose condition holds says what the pointer leads to.
    Hinted {
        offset: u64,
        edge: u32,
        record: u64,
        hints: Vec<Rc<PointerHint>>,
    },
    /// A long array. The plan's offsets count from each element.
    Repeat {
        offset: u64,
        count: u64,
        stride: u64,
        plan: Plan,
    },
    /// The arm with the tag's value is live, or else the one with none.
    Variants {
        tag: u64,
        tag_size: u64,
        arms: Vec<(Option<u64>, Plan)>,
    },
    Union(Rc<UnionSite>),
    /// A value that may never have been written.
    MaybeSet {
        offset: u64,
        ty: TypeId,
    },
    /// A virtual base of the class at `offset`. Its distance is `entry` bytes before the vtable.
    VirtualBase {
        offset: u64,
        entry: u64,
        plan: Plan,
    },
    Container {
        offset: u64,
        edge: u32,
        rule: Rule,
    },
}

/// How to read a container. Offsets count from its start.
pub(super) enum Rule {
    Cpp(cpp::Container),
    Rust(rust::Container),
    Postgres(postgres::Container),
}

/// A member or a variable that leads to chunks.
pub(crate) struct Edge {
    /// Such as `RelationData.rd_indam`.
    pub(crate) label: String,
    /// The type of the pointer.
    pub(super) pointer: TypeId,
    /// Whether it can lead to one object only, as a reference or a `Box` does.
    pub(super) is_single: bool,
    pub(super) is_owner: bool,
    pub(super) is_in_frame: bool,
    /// Whether its record has another pointer of its type.
    pub(super) has_twin: bool,
    /// Whether it is in a list's link or head, or in a library's type.
    pub(super) is_in_plumbing: bool,
    /// The integers beside it, which may be its length.
    pub(super) siblings: Vec<Sibling>,
    /// The unit that declares it, whose types it is likely to hold.
    pub(super) unit: Option<u32>,
    /// What a hint says that the list or hash table here holds.
    pub(super) holds: Option<TypeId>,
}

/// Where in an object the flattening has got to.
#[derive(Clone, Default)]
pub(super) struct Cursor {
    pub(super) offset: u64,
    pub(super) label: String,
    pub(super) unit: Option<u32>,
    pub(super) is_in_frame: bool,
    /// Whether it is in a variable, where memory that was never written is zero.
    pub(super) is_static: bool,
    /// The integers of the record or the scope that this member is directly in.
    pub(super) neighbours: Rc<[siblings::Neighbour]>,
    pub(super) is_in_plumbing: bool,
    pub(super) has_twin: bool,
    /// The member's own name.
    pub(super) name: String,
    /// The tag that may say which arm of a union here is live, with its offset in the object.
    pub(super) discriminator: Option<Field>,
    /// The hints on the records around it, each with its record's offset.
    pub(super) hints: Vec<(u64, Rc<MemberHint>)>,
}

impl Cursor {
    /// The hints on the member that covers this offset.
    pub(super) fn hints_here(&self) -> impl Iterator<Item = (u64, &Bound)> {
        let covering = self.hints.iter().filter(|(record, hint)| {
            self.offset.checked_sub(*record).is_some_and(|within| hint.range.contains(&within))
        });
        covering.map(|(record, hint)| (*record, &hint.what))
    }
}

impl Tracer<'_> {
    pub(super) fn plan_at(&mut self, ty: TypeId, cursor: &Cursor) -> Plan {
        let mut plan = Plan::new();
        self.flatten(ty, cursor, &mut plan);
        plan
    }

    /// The plan for a whole object or variable.
    pub(super) fn whole_plan(&mut self, ty: TypeId, cursor: &Cursor) -> Plan {
        self.members_flattened = 0;
        self.plan_at(ty, cursor)
    }

    pub(super) fn flatten(&mut self, id: TypeId, cursor: &Cursor, plan: &mut Plan) {
        self.members_flattened += 1;
        let is_hinted = cursor.hints_here().next().is_some();
        if self.members_flattened > MAX_MEMBERS || !(is_hinted || self.may_lead_on(id)) {
            return;
        }
        let ty = self.types.get(id);
        if self.flatten_container(id, cursor, plan).is_some() {
            return;
        }
        match &ty.shape {
            Shape::Pointer { .. } | Shape::Integer { .. } if ty.size == 8 => {
                plan.extend(self.pointer_slot(id, cursor));
            }
            Shape::Array { of, count } => self.flatten_array(*of, count.unwrap_or(0), cursor, plan),
            Shape::Struct => self.flatten_struct(id, cursor, plan),
            Shape::Union => {
                let cursor = self.entering(id, cursor);
                plan.extend(self.union_site(id, &cursor).map(Slot::Union));
            }
            Shape::Variants(variants) => self.flatten_variants(id, variants, cursor, plan),
            _ => {}
        }
    }

    /// Whether there is a pointer anywhere inside, or an integer that a hint makes one.
    fn may_lead_on(&mut self, id: TypeId) -> bool {
        if let Some(&known) = self.leads_on.get(&id) {
            return known;
        }
        let ty = self.types.get(id);
        let answer = match &ty.shape {
            Shape::Pointer { .. } | Shape::Undefined => true,
            // It keeps its value in an array of bytes.
            _ if ty.template() == "std::variant" => true,
            Shape::Array { of, .. } => self.may_lead_on(*of),
            Shape::Variants(variants) => {
                variants.arms.iter().any(|(_, arm)| self.may_lead_on(arm.ty))
            }
            _ => {
                !ty.virtual_bases.is_empty()
                    || self.hints.on_members(ty.identity).next().is_some()
                    || ty.fields.iter().any(|field| self.may_lead_on(field.ty))
            }
        };
        self.leads_on.insert(id, answer);
        answer
    }

    fn flatten_container(&mut self, id: TypeId, cursor: &Cursor, plan: &mut Plan) -> Option<()> {
        if !self.types[id].is_record() && !matches!(self.types[id].shape, Shape::Undefined) {
            return None;
        }
        self.flatten_cpp(id, cursor, plan)
            .or_else(|| self.flatten_rust(id, cursor, plan))
            .or_else(|| self.flatten_postgres(id, cursor, plan))
    }

    pub(super) fn container_slot(&mut self, pointer: TypeId, cursor: &Cursor, rule: Rule) -> Slot {
        let edge = self.add_edge(pointer, cursor);
        self.edges[edge as usize].is_single = true;
        self.edges[edge as usize].is_owner = true;
        Slot::Container { offset: cursor.offset, edge, rule }
    }

    pub(super) fn add_edge(&mut self, pointer: TypeId, cursor: &Cursor) -> u32 {
        let name = &self.types[pointer].name;
        let is_owner = name.starts_with("alloc::boxed::Box<");
        let holds = cursor.hints_here().find_map(|(_, hint)| match hint {
            Bound::Holds(ty) => Some(*ty),
            _ => None,
        });
        self.edges.push(Edge {
            label: if cursor.label.is_empty() { ELEMENT.to_owned() } else { cursor.label.clone() },
            pointer,
            is_single: is_owner || name.starts_with('&'),
            is_owner,
            is_in_frame: cursor.is_in_frame,
            has_twin: cursor.has_twin,
            is_in_plumbing: cursor.is_in_plumbing,
            siblings: siblings::siblings(&cursor.name, &cursor.neighbours),
            unit: cursor.unit,
            holds,
        });
        self.tables.add_edge(&cursor.label, cursor.unit.filter(|_| cursor.is_static));
        self.records.push(Default::default());
        self.edges.len() as u32 - 1
    }

    fn pointer_slot(&mut self, id: TypeId, cursor: &Cursor) -> Option<Slot> {
        let (mut record, mut hints) = (0, Vec::new());
        for (start, hint) in cursor.hints_here() {
            if let Bound::Pointer(hint) = hint
                && (hints.is_empty() || start == record)
            {
                record = start;
                hints.push(Rc::clone(hint));
            }
        }
        let offset = cursor.offset;
        if !hints.is_empty() {
            return Some(Slot::Hinted { offset, edge: self.add_edge(id, cursor), record, hints });
        }
        self.types[id]
            .is_pointer()
            .then(|| Slot::Pointer { offset, edge: self.add_edge(id, cursor) })
    }

    fn flatten_array(&mut self, of: TypeId, count: u64, cursor: &Cursor, plan: &mut Plan) {
        let stride = self.types[of].size;
        let mut element =
            Cursor { neighbours: Rc::default(), discriminator: None, ..cursor.clone() };
        if count <= MAX_UNROLLED {
            for index in 0..count {
                element.offset = cursor.offset + index * stride;
                self.flatten(of, &element, plan);
            }
            return;
        }
        // The elements are scanned without the record around them, which a formula would need.
        let plain = cursor.hints_here().filter(|(_, hint)| !hint.has_formula());
        element.hints = plain
            .map(|(_, what)| (0, Rc::new(MemberHint { range: 0..stride, what: what.clone() })))
            .collect();
        element.offset = 0;
        let each = self.plan_at(of, &element);
        if !each.is_empty() && stride > 0 {
            plan.push(Slot::Repeat { offset: cursor.offset, count, stride, plan: each });
        }
    }

    /// The cursor inside a record, where its own hints apply and its name may start the label.
    pub(super) fn entering(&mut self, id: TypeId, cursor: &Cursor) -> Cursor {
        let ty = self.types.get(id);
        let mut inside = cursor.clone();
        if inside.label.is_empty() && !self.is_plumbing(id) {
            inside.label.clone_from(&ty.name);
        }
        inside.is_in_plumbing = self.is_plumbing(id);
        inside.unit = cursor.unit.or(ty.entry.map(|entry| entry.unit));
        inside.hints.extend(self.hints.on_members(ty.identity).map(|hint| (cursor.offset, hint)));
        inside
    }

    /// Whether the names of its members would mean nothing in a path: it is a library's type, a
    /// list's link, or a list's head.
    fn is_plumbing(&mut self, id: TypeId) -> bool {
        let ty = self.types.get(id);
        let link = match ty.fields.as_slice() {
            [only] if self.types[only.ty].is_pointer() => self.types.pointee(only.ty),
            [only] => only.ty,
            _ => id,
        };
        library::is_library(&ty) || !self.link_offsets(link).is_empty()
    }

    /// The cursor at a member of a record, given the one inside that.
    pub(super) fn at_member(inside: &Cursor, field: &Field) -> Cursor {
        let mut cursor = inside.clone();
        cursor.offset += field.offset;
        if !inside.is_in_plumbing && !field.name.is_empty() {
            cursor.name.clone_from(&field.name);
            cursor.label = format!("{}.{}", inside.label, field.name.trim_start_matches("__"));
        }
        cursor
    }

    pub(super) fn flatten_struct(&mut self, id: TypeId, cursor: &Cursor, plan: &mut Plan) {
        let ty = self.types.get(id);
        let mut inside = self.entering(id, cursor);
        inside.neighbours = siblings::neighbours(&self.types, &ty, cursor.offset);
        for &(base, entry) in &ty.virtual_bases {
            let start = Cursor { offset: 0, hints: Vec::new(), ..inside.clone() };
            plan.push(Slot::VirtualBase {
                offset: cursor.offset,
                entry,
                plan: self.plan_at(base, &start),
            });
        }
        for (position, field) in ty.fields.iter().enumerate() {
            let is_hinted = !inside.hints.is_empty();
            if field.bits.is_some()
                || field.name.starts_with("_vptr")
                || !(is_hinted || self.may_lead_on(field.ty))
            {
                continue;
            }
            let mut member = Self::at_member(&inside, field);
            let is_alike =
                |other: &&Field| self.types[other.ty].identity == self.types[field.ty].identity;
            member.has_twin = ty.fields.iter().filter(is_alike).nth(1).is_some();
            member.discriminator = match self.types[field.ty].shape {
                Shape::Union => self.discriminator(&ty, position, cursor.offset),
                _ => None,
            };
            self.flatten(field.ty, &member, plan);
        }
    }

    fn flatten_variants(
        &mut self,
        id: TypeId,
        variants: &Variants,
        cursor: &Cursor,
        plan: &mut Plan,
    ) {
        let inside = self.entering(id, cursor);
        let mut arms = Vec::new();
        for (value, arm) in &variants.arms {
            arms.push((*value, self.plan_at(arm.ty, &Self::at_member(&inside, arm))));
        }
        match &variants.tag {
            Some(tag) => {
                let tag_size = self.types[tag.ty].size.clamp(1, 8);
                let mask = u64::MAX >> (64 - 8 * tag_size);
                arms.iter_mut().for_each(|(value, _)| *value = value.map(|value| value & mask));
                plan.push(Slot::Variants { tag: cursor.offset + tag.offset, tag_size, arms });
            }
            // With no tag, only one variant can exist.
            None => plan.extend(arms.into_iter().flat_map(|(_, arm)| arm).collect::<Plan>()),
        }
    }
}
