//! Abseil's hash tables, B-trees and inlined vectors.

use slabfit_binary::program::{Shape, TypeId, Types};

use super::{Library, NOTHING, member, pointee_of};
use crate::schema::Formula;
use crate::schema::shapes::{
    Array, BTree, Container, Form, Levels, Occupancy, OpenTable, Placement,
};

pub(super) const LIBRARY: Library = Library { prefixes: &["absl::"], recognise, ..NOTHING };

/// A B-tree's node has no members in debug info. It starts with its parent, and then has a byte
/// each for its position, its first element, its last, and its capacity if it is a leaf.
const NODE_LENGTH: u64 = 10;
const LEAF_CAPACITY: u64 = 11;
const NODE_HEADER: u64 = 12;

fn recognise(types: &mut Types<'_>, id: TypeId) -> Option<Form> {
    let ty = types.get(id);
    let name = ty.template().strip_prefix("absl::").filter(|_| ty.is_instance())?;
    // Each release has an inline namespace of its own.
    if name.ends_with("container_internal::raw_hash_set") {
        let any = |names: &[&str]| names.iter().find_map(|name| member(types, id, name));
        let control = any(&["ctrl_", "control_", "control"])?;
        let (slots, buckets) = (any(&["slots_", "slot_array"])?, any(&["capacity_"])?);
        let element = match pointee_of(types, id, "slots_") {
            Some(slot) if types[slot].size > 0 => slot,
            _ => types.member_type(id, "slot_type")?,
        };
        let occupancy = Occupancy::ControlBytes { control, length: 0.into(), is_reversed: false };
        let element = stored(types, element);
        Some(Container::OpenTable(OpenTable { slots, buckets, element, occupancy }).into())
    } else if name.ends_with("container_internal::btree") {
        b_tree(types, id)
    } else if name.ends_with("inlined_vector_internal::Storage") {
        let element = pointee_of(types, id, "allocated_data")?;
        let metadata = Formula::word(types.field(id, "metadata_")?.offset);
        let (start, length) = (member(types, id, "allocated_data")?, metadata.clone() >> 1);
        let extent = [start, length.clone(), member(types, id, "allocated_capacity")?];
        let in_place = Form::Elements { offset: types.field(id, "data_")?.offset, element, length };
        let arms = vec![(Some(0), in_place), (Some(1), Array::of(types, element, extent).into())];
        Some(Form::Choice(metadata & 1, arms))
    } else {
        None
    }
}

/// A map's slot is a union of two spellings of one pair.
fn stored(types: &Types<'_>, slot: TypeId) -> TypeId {
    let is_union =
        matches!(types[slot].shape, Shape::Union) && types[slot].name.starts_with("absl::");
    types.field(slot, "value").filter(|_| is_union).map_or(slot, |pair| pair.ty)
}

fn b_tree(types: &mut Types<'_>, id: TypeId) -> Option<Form> {
    let node = pointee_of(types, id, "root_").filter(|&node| types[node].is_record()).unwrap_or(id);
    let mut names = [(node, "slot_type"), (node, "value_type"), (id, "value_type")].into_iter();
    let slot = names.find_map(|(class, name)| types.member_type(class, name))?;
    let element = stored(types, slot);
    let tree = BTree {
        root: Formula::word(types.field(id, "root_")?.offset),
        length: Formula::Member { offset: NODE_LENGTH, size: 1 },
        keys: Placement::after(types, element, NODE_HEADER),
        values: None,
        levels: Levels::LeafCapacity(LEAF_CAPACITY),
    };
    Some(Container::BTree(tree).into())
}
