//! What the cache keeps for a relation, in a compact form and in a flat one.
//!
//! Many fields are never read. They stand for what a real server keeps, and give the descriptors a
//! realistic size and cost to build.

use std::cell::{Cell, OnceCell};

use slabfit_alloc::Pow2;
use slabfit_alloc::allocator_api2::{boxed::Box, vec::Vec};

use super::catalog::Row;
use super::{AccessMethod, Catalog, Error, Oid};

const NAME_BYTES: usize = 64;
const MAX_KEYS: usize = 8;

/// Common fields, then a table's or an index's, with partition data out of line.
pub struct CompactRelation {
    /// What every relation has.
    pub common: Common,
    kind: Kind,
}

enum Kind {
    Table { table: Table, partitions: OnceCell<Box<Partitions, Pow2>> },
    Index(Index),
}

/// Every field for every kind of relation, as in PostgreSQL's `RelationData`.
pub struct FlatRelation {
    /// What every relation has.
    pub common: Common,
    table: Table,
    index: Index,
    partitions: OnceCell<Partitions>,
}

#[cfg(target_pointer_width = "64")]
mod sizes {
    use slabfit_layout::{assert_fits, assert_no_padding, assert_size};

    use super::{CompactRelation, FlatRelation};

    assert_size!(CompactRelation, 272);
    assert_no_padding!(CompactRelation { common, kind });
    assert_fits!(CompactRelation, "slabfit", 272);
    assert_size!(FlatRelation, 496);
    assert_no_padding!(FlatRelation { common, table, index, partitions });
    assert_fits!(FlatRelation, "pg18-aset", 512 + 8);
}

/// A form of descriptor. Code that wants only one can use it directly and drop this trait.
pub trait Descriptor: Sized + 'static {
    /// The descriptor of a table.
    fn for_table(common: Common, table: Table) -> Self;

    /// The descriptor of an index.
    fn for_index(common: Common, index: Index) -> Self;

    /// What every relation has.
    fn common(&self) -> &Common;

    /// The table's part, unless this is an index.
    fn table(&self) -> Option<&Table>;

    /// The index's part, unless this is a table.
    fn index(&self) -> Option<&Index>;

    /// A table's partition data, which `load` builds on first use.
    fn partitions(
        &self,
        memory: &Pow2,
        load: impl FnOnce() -> Result<Partitions, Error>,
    ) -> Result<&Partitions, Error>;
}

impl Descriptor for CompactRelation {
    fn for_table(common: Common, table: Table) -> Self {
        Self { common, kind: Kind::Table { table, partitions: OnceCell::new() } }
    }

    fn for_index(common: Common, index: Index) -> Self {
        Self { common, kind: Kind::Index(index) }
    }

    fn common(&self) -> &Common {
        &self.common
    }

    fn table(&self) -> Option<&Table> {
        if let Kind::Table { table, .. } = &self.kind { Some(table) } else { None }
    }

    fn index(&self) -> Option<&Index> {
        if let Kind::Index(index) = &self.kind { Some(index) } else { None }
    }

    fn partitions(
        &self,
        memory: &Pow2,
        load: impl FnOnce() -> Result<Partitions, Error>,
    ) -> Result<&Partitions, Error> {
        let Kind::Table { partitions, .. } = &self.kind else {
            return Err(Error::WrongKind(self.common.oid));
        };
        let boxed = || Box::try_new_in(load()?, memory.clone()).map_err(|_| Partitions::NO_MEMORY);
        get_or_try_init(partitions, boxed).map(|boxed| &**boxed)
    }
}

impl Descriptor for FlatRelation {
    fn for_table(common: Common, table: Table) -> Self {
        Self { common, table, index: Index::default(), partitions: OnceCell::new() }
    }

    fn for_index(common: Common, index: Index) -> Self {
        Self { common, table: Table::default(), index, partitions: OnceCell::new() }
    }

    fn common(&self) -> &Common {
        &self.common
    }

    fn table(&self) -> Option<&Table> {
        (!self.common.is_index).then_some(&self.table)
    }

    fn index(&self) -> Option<&Index> {
        self.common.is_index.then_some(&self.index)
    }

    fn partitions(
        &self,
        _: &Pow2,
        load: impl FnOnce() -> Result<Partitions, Error>,
    ) -> Result<&Partitions, Error> {
        self.table().ok_or(Error::WrongKind(self.common.oid))?;
        get_or_try_init(&self.partitions, load)
    }
}

fn get_or_try_init<T>(
    cell: &OnceCell<T>,
    init: impl FnOnce() -> Result<T, Error>,
) -> Result<&T, Error> {
    match cell.get() {
        Some(value) => Ok(value),
        None => init().map(|value| cell.get_or_init(|| value)),
    }
}

/// Collects `len` items in one allocation that may fail.
fn try_collect<T>(
    len: usize,
    items: impl Iterator<Item = T>,
    memory: &Pow2,
) -> Option<Box<[T], Pow2>> {
    let mut collected = Vec::new_in(memory.clone());
    collected.try_reserve_exact(len).ok()?;
    collected.extend(items.take(len));
    Some(collected.into_boxed_slice())
}

/// What every relation has.
#[repr(C)]
pub struct Common {
    // What a lookup reads comes first, in the cache line of the pin count.
    oid: Oid,
    is_valid: Cell<bool>,
    is_index: bool,
    is_partitioned: bool,
    is_unlogged: bool,
    attributes: Box<[Attribute], Pow2>,
    pages: u32,
    tuples: f32,
    all_visible_pages: u32,
    namespace: Oid,
    owner: Oid,
    row_type: Oid,
    parent: Oid,
    storage: [Oid; 3],
    frozen_xid: u32,
    created_in_subtransaction: u32,
    name: [u8; NAME_BYTES],
}

#[expect(dead_code, reason = "stand-ins for a real server's fields")]
struct Attribute {
    type_oid: Oid,
    len: u16,
    is_not_null: bool,
}

impl Common {
    pub(super) fn load(oid: Oid, row: &Row, memory: &Pow2) -> Result<Self, Error> {
        const INT8: Oid = 20;
        let columns =
            (0..row.columns).map(|at| Attribute { type_oid: INT8, len: 8, is_not_null: at == 0 });
        let attributes = try_collect(columns.len(), columns, memory);
        let mut name = [0; NAME_BYTES];
        let len = (0..NAME_BYTES).rfind(|&len| row.name.is_char_boundary(len)).unwrap_or(0);
        name[..len].copy_from_slice(&row.name.as_bytes()[..len]);
        Ok(Self {
            oid,
            is_valid: Cell::new(true),
            is_index: row.index.is_some(),
            is_partitioned: !row.children.is_empty(),
            is_unlogged: false,
            attributes: attributes.ok_or(Error::OutOfMemory("attributes"))?,
            pages: 1 + oid % 1000,
            tuples: -1.0,
            all_visible_pages: 0,
            namespace: 2200,
            owner: 10,
            row_type: 0,
            parent: row.parent.unwrap_or(0),
            storage: [1663, 5, oid],
            frozen_xid: 0,
            created_in_subtransaction: 0,
            name,
        })
    }

    /// The relation's OID.
    pub fn oid(&self) -> Oid {
        self.oid
    }

    /// The relation's name, clipped to 63 bytes.
    pub fn name(&self) -> &str {
        let bytes = self.name.split(|&byte| byte == 0).next().unwrap_or_default();
        std::str::from_utf8(bytes).unwrap_or_default()
    }

    /// The width of each column.
    pub fn column_bytes(&self) -> impl ExactSizeIterator<Item = usize> {
        self.attributes.iter().map(|attribute| usize::from(attribute.len))
    }

    /// The relation's estimated size.
    pub fn pages(&self) -> u32 {
        self.pages
    }

    /// Whether it has partitions.
    pub fn is_partitioned(&self) -> bool {
        self.is_partitioned
    }

    /// False once the catalog has changed. The descriptor stays whole for those who have it pinned.
    pub fn is_valid(&self) -> bool {
        self.is_valid.get()
    }

    pub(super) fn invalidate(&self) {
        self.is_valid.set(false);
    }
}

/// What only a table has.
#[expect(dead_code, reason = "stand-ins for a real server's fields")]
#[derive(Default)]
pub struct Table {
    rows_inserted: Cell<u64>,
    bytes_inserted: Cell<u64>,
    last_vacuum: u64,
    key_columns: [u64; 2],
    identity_columns: [u64; 2],
    indexed_columns: [u64; 2],
    summarized_columns: [u64; 2],
    toast_table: Oid,
    primary_key: Oid,
    replica_index: Oid,
    fill_factor: u8,
    has_triggers: bool,
    has_rules: bool,
    has_row_security: bool,
}

impl Table {
    /// The rows inserted through this descriptor.
    pub fn rows_inserted(&self) -> u64 {
        self.rows_inserted.get()
    }

    pub(super) fn count_insert(&self, tuple: &[u8]) {
        self.rows_inserted.update(|rows| rows + 1);
        self.bytes_inserted.update(|bytes| bytes + tuple.len() as u64);
    }
}

/// What only an index has.
#[expect(dead_code, reason = "stand-ins for a real server's fields")]
#[derive(Default)]
pub struct Index {
    /// Shared by every index of the method. `None` only in a flat table's unused part.
    method: Option<&'static AccessMethod>,
    ancestors: Ancestors,
    table: Oid,
    key_count: u16,
    is_unique: bool,
    is_primary: bool,
    key_columns: [i16; MAX_KEYS],
    operator_families: [Oid; MAX_KEYS],
    collations: [Oid; MAX_KEYS],
    options: [u8; MAX_KEYS],
}

/// Most partitions have one level above them, and need no allocation.
enum Ancestors {
    Inline(Option<Oid>),
    Array(Box<[Oid], Pow2>),
}

impl Default for Ancestors {
    fn default() -> Self {
        Self::Inline(None)
    }
}

impl Index {
    pub(super) fn load(oid: Oid, catalog: &Catalog, memory: &Pow2) -> Result<Self, Error> {
        let row = catalog.row(oid)?;
        let index = row.index.ok_or(Error::WrongKind(oid))?;
        let walk = catalog.ancestors(oid);
        let ancestors = match walk.clone().count() {
            0 | 1 => Ancestors::Inline(row.parent),
            depth => Ancestors::Array(
                try_collect(depth, walk, memory).ok_or(Error::OutOfMemory("ancestors"))?,
            ),
        };
        let (method, table, key_count) = (Some(index.method), index.table, row.columns);
        Ok(Self { method, ancestors, table, key_count, ..Self::default() })
    }

    /// The indexes above this one, from its parent to the root.
    pub fn ancestors(&self) -> &[Oid] {
        match &self.ancestors {
            Ancestors::Inline(parent) => parent.as_slice(),
            Ancestors::Array(all) => all,
        }
    }

    /// The access method's one table.
    pub fn method(&self) -> &'static AccessMethod {
        self.method.expect("`load` sets it")
    }
}

/// What only a partitioned table has, and only once a row is routed through it.
#[expect(dead_code, reason = "stand-ins for a real server's fields")]
pub struct Partitions {
    /// Each partition's lowest key, in order.
    bounds: Box<[(i64, Oid)], Pow2>,
    key: PartitionKey,
}

#[expect(dead_code, reason = "stand-ins for a real server's fields")]
#[derive(Default)]
struct PartitionKey {
    generation: u64,
    default_partition: Oid,
    column_count: u16,
    strategy: u16,
    columns: [i16; MAX_KEYS],
    types: [Oid; MAX_KEYS],
    operator_families: [Oid; MAX_KEYS],
}

impl Partitions {
    const NO_MEMORY: Error = Error::OutOfMemory("partition data");

    pub(super) fn load(oid: Oid, catalog: &Catalog, memory: &Pow2) -> Result<Self, Error> {
        let children = &catalog.row(oid)?.children;
        let bound = |&child: &Oid| Some((catalog.row(child).ok()?.lower_bound, child));
        let mut bounds = try_collect(children.len(), children.iter().filter_map(bound), memory)
            .ok_or(Self::NO_MEMORY)?;
        bounds.sort_unstable();
        Ok(Self { bounds, key: PartitionKey::default() })
    }

    /// The partition that holds `key`.
    pub fn find(&self, key: i64) -> Option<Oid> {
        // Ranges are usually of one width, such as a day, so a guess spares the search its misses.
        let (&(first, _), &(last, _)) = (self.bounds.first()?, self.bounds.last()?);
        let fraction = (key as f64 - first as f64) / (last as f64 - first as f64);
        let guess = (fraction * (self.bounds.len() - 1) as f64) as usize;
        if let Some(&[(lower, oid), (upper, _), ..]) = self.bounds.get(guess..)
            && (lower..upper).contains(&key)
        {
            return Some(oid);
        }
        let after = self.bounds.partition_point(|&(lower_bound, _)| lower_bound <= key);
        Some(self.bounds[after.checked_sub(1)?].1)
    }

    /// Every partition, in key order.
    pub fn oids(&self) -> impl Iterator<Item = Oid> {
        self.bounds.iter().map(|&(_, oid)| oid)
    }
}
