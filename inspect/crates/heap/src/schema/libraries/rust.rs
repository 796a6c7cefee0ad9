//! The containers and the wide pointers of Rust's standard library.
//!
//! Their layouts are not fixed, so every member is found by its name.

use slabfit_binary::program::{Shape, Type, TypeId, Types};

use super::{Library, NOTHING, member, offset_of, pointee_of};
use crate::schema::shapes::{
    Array, BTree, Container, Extent, Form, Levels, Occupancy, OpenTable, Placement, Ring, Unsized,
};
use crate::schema::{Formula, Role, wrappers};

pub(super) const LIBRARY: Library = Library {
    prefixes: &["core::", "alloc::", "hashbrown::", "lock_api::", "once_cell::", "tokio::"],
    wrappers: &[
        ("Cell", "value"),
        ("RefCell", "value"),
        ("UnsafeCell", "value"),
        ("ManuallyDrop", "value"),
        ("MaybeDangling", "__0"),
        ("Mutex", "data"),
        ("RwLock", "data"),
        ("Mutex", "c"),
        ("Node", "element"),
        ("ArcInner", "data"),
        ("RcInner", "value"),
        ("RcBox", "value"),
    ],
    recognise,
    role: |types, id| is_ref_counted(&types[id]).then_some(Role::RefCounted),
    ..NOTHING
};

/// The two counts before the value of an `Rc` or an `Arc`.
const COUNTS_SIZE: u64 = 16;

fn is_ref_counted(ty: &Type) -> bool {
    matches!(ty.template(), "alloc::rc::RcInner" | "alloc::rc::RcBox" | "alloc::sync::ArcInner")
}

fn recognise(types: &mut Types<'_>, id: TypeId) -> Option<Form> {
    let ty = types.get(id);
    Some(match if ty.is_instance() { ty.template() } else { "" } {
        "alloc::vec::Vec" => buffer(types, id)?.into(),
        "alloc::collections::vec_deque::VecDeque" => {
            let first = member(types, id, "head")?;
            Container::Ring(Ring { array: buffer(types, id)?, first }).into()
        }
        "alloc::vec::into_iter::IntoIter" => {
            let element = types.parameter(id, 0)?;
            let own = |name: &str| Some(Formula::word(types.field(id, name)?.offset));
            let between = |from, to| Some((own(to)? - own(from)?) / types[element].size);
            let array =
                Array::of(types, element, [own("buf")?, between("ptr", "end")?, own("cap")?]);
            Container::Ring(Ring { array, first: between("buf", "ptr")? }).into()
        }
        "hashbrown::raw::RawTable" | "hashbrown::raw::inner::RawTable" => {
            let element = types.parameter(id, 0)?;
            let (control, length) = (member(types, id, "ctrl")?, member(types, id, "items")?);
            let buckets = member(types, id, "bucket_mask")? + 1;
            let slots = control.clone() - buckets.clone() * types[element].size;
            let occupancy = Occupancy::ControlBytes { control, length, is_reversed: true };
            Container::OpenTable(OpenTable { slots, buckets, element, occupancy }).into()
        }
        "alloc::collections::btree::node::NodeRef" if ty.name.contains("marker::Owned") => {
            tree(types, id)?
        }
        "std::sync::once_lock::OnceLock"
        | "std::sync::lazy_lock::LazyLock"
        | "core::mem::maybe_uninit::MaybeUninit" => {
            let cell = types.field(id, "value").or_else(|| types.field(id, "data"))?;
            Form::MaybeSet { offset: cell.offset, ty: types.parameter(id, 0)? }
        }
        _ => Container::Unsized(wide_pointer(types, &ty)?).into(),
    })
}

fn buffer(types: &mut Types<'_>, id: TypeId) -> Option<Array> {
    let element = types.parameter(id, 0)?;
    let word = |name: &str| offset_of(types, id, name).map(Formula::word);
    Some(Array::of(types, element, [word("ptr")?, word("len")?, word("cap")?]))
}

fn tree(types: &mut Types<'_>, id: TypeId) -> Option<Form> {
    let leaf = pointee_of(types, id, "pointer")?;
    let (keys, values) = (types.field(leaf, "keys")?, types.field(leaf, "vals")?);
    let Shape::Array { count: Some(capacity), .. } = types[keys.ty].shape else { return None };
    let (key, value) = (types.parameter(leaf, 0)?, types.parameter(leaf, 1)?);
    let tree = BTree {
        root: member(types, id, "pointer")?,
        length: member(types, leaf, "len")?,
        keys: Placement::packed(types, key, keys.offset),
        values: Some(Placement::packed(types, value, values.offset)),
        levels: Levels::Counted {
            height: member(types, id, "height")?,
            capacity,
            leaf_size: types[leaf].size,
        },
    };
    Some(Container::BTree(tree).into())
}

fn wide_pointer(types: &mut Types<'_>, ty: &Type) -> Option<Unsized> {
    let [pointer, extra] = ty.fields.as_slice() else { return None };
    let is_slice = (pointer.name.as_str(), extra.name.as_str()) == ("data_ptr", "length");
    let is_dynamic = (pointer.name.as_str(), extra.name.as_str()) == ("pointer", "vtable");
    let is_rust = ty.name.starts_with(['&', '*']) || ty.name.starts_with("alloc::boxed::Box<");
    let pointee = (is_rust && (is_slice || is_dynamic)).then(|| types.pointee(pointer.ty))?;
    let counts = Some(pointee).filter(|&it| is_ref_counted(&types[it]));
    let extent = if is_dynamic {
        Extent::Dynamic { vtable: extra.offset, outer: pointee }
    } else {
        let mut element = if counts.is_some() { types[pointee].fields.last()?.ty } else { pointee };
        // `Path`, `OsStr` and `CStr` wrap their bytes, and have no size of their own. From Rust
        // 1.98 the bytes are an array with no length.
        while types[element].size == 0 {
            element = match types[element].shape {
                Shape::Array { of, count: None } => of,
                _ if wrappers::is_library(&types[element]) => types[element].fields.last()?.ty,
                _ => break,
            };
        }
        let elements = Placement::after(types, element, counts.map_or(0, |_| COUNTS_SIZE));
        Extent::Slice { length: extra.offset, elements }
    };
    let is_owner = counts.is_some() || ty.name.starts_with("alloc::");
    Some(Unsized { address: pointer.offset, extent, counts, is_owner })
}
