//! Flattens a type into its pointer map.

use std::sync::Arc;

use slabfit_binary::program::{Field, Shape, TypeId, Types, Variants};

use super::hints::{Bound, MemberHint};
use super::shapes::{Container, Form};
use super::unions::{self, Arm};
use super::{Formula, PointerMap, Schema, Slot, UnionSite, records, siblings, wrappers};

/// Short arrays are unrolled, so that a hint on one can refer to the record around it.
pub(super) const MAX_UNROLLED: u64 = 8;
/// Only a hostile type has more members than this, counting those of its members.
const MAX_MEMBERS: u32 = 100_000;

/// Where in an object the flattening has got to.
#[derive(Clone, Default)]
pub(crate) struct Cursor {
    pub(crate) offset: u64,
    pub(crate) label: String,
    pub(crate) unit: Option<u32>,
    pub(crate) is_in_frame: bool,
    /// Whether it is in a variable, where memory that was never written is zero.
    pub(crate) is_static: bool,
    /// The integers of the record or the scope that this member is directly in.
    pub(crate) neighbours: Arc<[siblings::Neighbour]>,
    pub(crate) is_in_plumbing: bool,
    pub(crate) has_twin: bool,
    /// The member's own name.
    pub(crate) name: String,
    /// The tag that may say which arm of a union here is live, with its offset in the object.
    pub(crate) discriminator: Option<Field>,
    /// The members of the nearest record that has any which tell kinds of object apart.
    pub(crate) selectors: Arc<[(Field, u64)]>,
    /// What the intrusive container that it is inside holds.
    pub(crate) holds: Option<TypeId>,
    /// The outermost member around it that is an instance of a template from no known library.
    pub(crate) template: Option<TypeId>,
    /// The hints on the records around it, each with its record's offset.
    pub(crate) hints: Vec<(u64, Arc<MemberHint>)>,
}

impl Cursor {
    pub(crate) fn labelled(label: &str) -> Self {
        Self { label: label.to_owned(), ..Self::default() }
    }

    /// The hints on the member that covers this offset.
    pub(super) fn hints_here(&self) -> impl Iterator<Item = (u64, &Bound)> {
        let covering = self.hints.iter().filter(|(record, hint)| {
            self.offset.checked_sub(*record).is_some_and(|within| hint.range.contains(&within))
        });
        covering.map(|(record, hint)| (*record, &hint.what))
    }

    /// The cursor at a member of the record that this one is inside.
    fn at_member(&self, field: &Field) -> Self {
        let mut cursor = self.moved(field.offset);
        if !self.is_in_plumbing && !field.name.is_empty() {
            cursor.name.clone_from(&field.name);
            cursor.label = format!("{}.{}", self.label, field.name.trim_start_matches("__"));
        }
        cursor
    }

    /// An element has nothing beside it that describes it alone.
    fn in_array(&self) -> Self {
        Self {
            neighbours: Arc::default(),
            selectors: Arc::default(),
            discriminator: None,
            ..self.clone()
        }
    }

    fn moved(&self, distance: u64) -> Self {
        Self { offset: self.offset + distance, ..self.clone() }
    }
}

/// The map of a whole object or variable.
pub(crate) fn pointer_map(schema: &mut Schema<'_>, ty: TypeId, cursor: &Cursor) -> PointerMap {
    Flattener { schema, members: 0 }.map_of(ty, cursor)
}

struct Flattener<'s, 'a> {
    schema: &'s mut Schema<'a>,
    members: u32,
}

impl Flattener<'_, '_> {
    fn map_of(&mut self, ty: TypeId, cursor: &Cursor) -> PointerMap {
        let mut map = PointerMap::new();
        self.add(ty, cursor, &mut map);
        map
    }

    fn add(&mut self, id: TypeId, cursor: &Cursor, map: &mut PointerMap) {
        self.members += 1;
        let is_hinted = cursor.hints_here().next().is_some();
        if self.members > MAX_MEMBERS || !(is_hinted || self.has_pointers(id)) {
            return;
        }
        match self.schema.libraries.recognise(&mut self.schema.types, id) {
            Some(Form::Intrusive(element)) => {
                return self.add_struct(
                    id,
                    &Cursor { holds: Some(element), ..cursor.clone() },
                    map,
                );
            }
            Some(form) => return self.add_form(form, cursor, &mut None, map),
            None => {}
        }
        let ty = self.schema.types.get(id);
        match &ty.shape {
            Shape::Pointer { .. } | Shape::Integer { .. } if ty.size == 8 => {
                map.extend(self.pointer_slot(id, cursor));
            }
            Shape::Array { of, count } => self.add_array(*of, count.unwrap_or(0), cursor, map),
            Shape::Struct => self.add_struct(id, cursor, map),
            Shape::Union if ty.fields.len() == 1 => self.add_struct(id, cursor, map),
            Shape::Union => map.extend(self.union_slot(id, cursor)),
            Shape::Variants(variants) => self.add_variants(id, variants, cursor, map),
            _ => {}
        }
    }

    /// Whether there is a pointer anywhere inside, or an integer that a hint makes one.
    fn has_pointers(&mut self, id: TypeId) -> bool {
        if let Some(&known) = self.schema.has_pointers.get(&id) {
            return known;
        }
        let ty = self.schema.types.get(id);
        let answer = match &ty.shape {
            Shape::Pointer { .. } | Shape::Undefined => true,
            Shape::Array { of, .. } => self.has_pointers(*of),
            Shape::Variants(variants) => {
                variants.arms.iter().any(|(_, arm)| self.has_pointers(arm.ty))
            }
            _ => {
                !ty.virtual_bases.is_empty()
                    || self.schema.hints.on_members(ty.identity).next().is_some()
                    || ty.fields.iter().any(|field| self.has_pointers(field.ty))
                    // A container may keep its values in an array of bytes.
                    || self.schema.libraries.recognise(&mut self.schema.types, id).is_some()
            }
        };
        self.schema.has_pointers.insert(id, answer);
        answer
    }

    /// The shapes of one container share `edge`.
    fn add_form(
        &mut self,
        form: Form,
        cursor: &Cursor,
        edge: &mut Option<u32>,
        map: &mut PointerMap,
    ) {
        match form {
            Form::Container(container) => {
                let edge = *edge.get_or_insert_with(|| self.container_edge(&container, cursor));

                map.push(Slot::Container { offset: cursor.offset, edge, container });
            }
            Form::All(forms) => {
                forms.into_iter().for_each(|form| self.add_form(form, cursor, edge, map));
            }
            Form::Choice(tag, forms) => {
                let mut arms = Vec::new();
                for (value, form) in forms {
                    let mut arm = PointerMap::new();
                    self.add_form(form, cursor, edge, &mut arm);
                    arms.push((value, arm));
                }
                if arms.iter().any(|(_, arm)| !arm.is_empty()) {
                    map.push(Slot::Choice { record: cursor.offset, tag, arms });
                }
            }
            Form::Elements { offset, element, length } => {
                let stride = self.schema.types[element].size;
                let each = self.map_of(element, &Cursor { offset: 0, ..cursor.in_array() });
                let (record, offset) = (cursor.offset, cursor.offset + offset);
                if !each.is_empty() && stride > 0 {
                    map.push(Slot::Repeat { offset, record, count: length, stride, each });
                }
            }
            Form::Intrusive(_) => {}
            // In a static it is zero until it is set. Elsewhere it may hold anything.
            Form::MaybeSet { offset, ty } if !cursor.is_static => {
                let offset = cursor.offset + offset;
                map.extend(self.has_pointers(ty).then_some(Slot::MaybeSet { offset, ty }));
            }
            Form::Value { offset, ty } | Form::MaybeSet { offset, ty } => {
                self.add(ty, &cursor.moved(offset), map);
            }
        }
    }

    fn container_edge(&mut self, container: &Container, cursor: &Cursor) -> u32 {
        let (pointer, is_single) = match container {
            Container::Unique { pointer, .. } => (*pointer, true),
            Container::Shared(shared) => (shared.pointer, !shared.is_array),
            _ => (Types::VOID, true),
        };
        let number = self.schema.add_edge(pointer, cursor);
        let edge = &mut self.schema.edges[number as usize];
        (edge.is_single, edge.is_owner) = (is_single, is_single);
        number
    }

    fn pointer_slot(&mut self, id: TypeId, cursor: &Cursor) -> Option<Slot> {
        let (mut record, mut hints) = (0, Vec::new());
        for (start, hint) in cursor.hints_here() {
            if let Bound::Pointer(hint) = hint
                && (hints.is_empty() || start == record)
            {
                record = start;
                hints.push(Arc::clone(hint));
            }
        }
        if hints.is_empty() && !self.schema.types[id].is_pointer() {
            return None;
        }
        let (offset, edge) = (cursor.offset, self.schema.add_edge(id, cursor));
        Some(match hints.is_empty() {
            true => Slot::Pointer { offset, edge },
            false => Slot::Hinted { offset, edge, record, hints },
        })
    }

    fn add_array(&mut self, of: TypeId, count: u64, cursor: &Cursor, map: &mut PointerMap) {
        let stride = self.schema.types[of].size;
        let mut element = cursor.in_array();
        if count <= MAX_UNROLLED {
            return (0..count).for_each(|index| self.add(of, &element.moved(index * stride), map));
        }
        // The elements are scanned without the record around them, which a formula would need.
        let plain = cursor.hints_here().filter(|(_, hint)| !hint.has_formula());
        element.hints = plain
            .map(|(_, what)| (0, Arc::new(MemberHint { range: 0..stride, what: what.clone() })))
            .collect();
        element.offset = 0;
        let each = self.map_of(of, &element);
        if !each.is_empty() && stride > 0 {
            let (offset, count) = (cursor.offset, count.into());
            map.push(Slot::Repeat { offset, record: offset, count, stride, each });
        }
    }

    /// The cursor inside a record, where its own hints apply and its name may start the label.
    fn entering(&mut self, id: TypeId, cursor: &Cursor) -> Cursor {
        let ty = self.schema.types.get(id);
        let mut inside = Cursor { is_in_plumbing: self.is_plumbing(id), ..cursor.clone() };
        if ty.is_instance() && !inside.is_in_plumbing && !inside.label.is_empty() {
            inside.template.get_or_insert(id);
        }
        if inside.label.is_empty() && !inside.is_in_plumbing {
            inside.label.clone_from(&ty.name);
        }
        inside.unit = cursor.unit.or(ty.entry.map(|entry| entry.unit));
        let hints = self.schema.hints.on_members(ty.identity);
        inside.hints.extend(hints.map(|hint| (cursor.offset, hint)));
        inside
    }

    /// Whether the names of its members would mean nothing in a path: it is a library's type, a
    /// list's link, or a list's head.
    fn is_plumbing(&mut self, id: TypeId) -> bool {
        let types = &mut self.schema.types;
        let ty = types.get(id);
        let link = match ty.fields.as_slice() {
            [only] if types[only.ty].is_pointer() => types.pointee(only.ty),
            [only] => only.ty,
            _ => id,
        };
        wrappers::is_library(&ty) || records::is_bare_link(types, link)
    }

    fn add_struct(&mut self, id: TypeId, cursor: &Cursor, map: &mut PointerMap) {
        let ty = self.schema.types.get(id);
        let mut inside = self.entering(id, cursor);
        inside.neighbours = siblings::neighbours(&self.schema.types, &ty, cursor.offset);
        let selectors = records::selectors(&self.schema.types, id, cursor.offset);
        if !selectors.is_empty() {
            inside.selectors = selectors.into();
        }
        for &(base, entry) in &ty.virtual_bases {
            let start = Cursor { offset: 0, hints: Vec::new(), ..inside.in_array() };
            let base = self.map_of(base, &start);
            map.push(Slot::VirtualBase { offset: cursor.offset, entry, base });
        }
        for (position, field) in ty.fields.iter().enumerate() {
            let is_hinted = !inside.hints.is_empty();
            if field.bits.is_some()
                || field.name.starts_with("_vptr")
                || !(is_hinted || self.has_pointers(field.ty))
            {
                continue;
            }
            let types = &self.schema.types;
            let mut member = inside.at_member(field);
            let is_alike = |other: &&Field| records::is_same(types, other.ty, field.ty);
            member.has_twin = ty.fields.iter().filter(is_alike).nth(1).is_some();
            member.discriminator = match types[field.ty].shape {
                Shape::Union => unions::discriminator(types, &ty, position, cursor.offset),
                _ => None,
            };
            self.add(field.ty, &member, map);
        }
    }

    fn union_slot(&mut self, id: TypeId, cursor: &Cursor) -> Option<Slot> {
        let inside = self.entering(id, cursor);
        let mut arms = Vec::new();
        for field in &self.schema.types.get(id).fields {
            let arm = Cursor { discriminator: None, ..inside.at_member(field) };
            arms.push(Arm { ty: field.ty, pointers: self.map_of(field.ty, &arm) });
        }
        if arms.iter().all(|arm| arm.pointers.is_empty()) {
            return None;
        }
        let edge = self.schema.add_edge(id, &inside);
        Some(Slot::Union(Arc::new(UnionSite::new(&mut self.schema.types, id, &inside, edge, arms))))
    }

    fn add_variants(
        &mut self,
        id: TypeId,
        variants: &Variants,
        cursor: &Cursor,
        map: &mut PointerMap,
    ) {
        let inside = self.entering(id, cursor);
        let mut arms = Vec::new();
        for (value, arm) in &variants.arms {
            arms.push((*value, self.map_of(arm.ty, &inside.at_member(arm))));
        }
        // With no tag, only one variant can exist.
        let Some(tag) = &variants.tag else {
            return map.extend(arms.into_iter().flat_map(|(_, arm)| arm));
        };
        let size = self.schema.types[tag.ty].size.clamp(1, 8);
        let mask = u64::MAX >> (64 - 8 * size);
        arms.iter_mut().for_each(|(value, _)| *value = value.map(|value| value & mask));
        let tag = Formula::Member { offset: tag.offset, size };
        map.push(Slot::Choice { record: cursor.offset, tag, arms });
    }
}
