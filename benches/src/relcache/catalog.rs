//! The source of truth that descriptors are built from. It is not counted in the cache's contexts.

use hashbrown::HashMap;

use super::{AccessMethod, BTREE, Error, HASH};

/// An object identifier.
pub type Oid = u32;

const FIRST_USER_OID: Oid = 16_384;

pub(super) struct Row {
    pub(super) name: String,
    pub(super) columns: u16,
    pub(super) index: Option<IndexRow>,
    pub(super) parent: Option<Oid>,
    /// For a partition of a table, its lowest key. It has all keys up to its next sibling's.
    pub(super) lower_bound: i64,
    pub(super) children: Vec<Oid>,
}

#[derive(Clone, Copy)]
pub(super) struct IndexRow {
    pub(super) table: Oid,
    pub(super) method: &'static AccessMethod,
}

/// Tables and indexes, either of which may be partitioned to any depth.
#[derive(Default)]
pub struct Catalog {
    rows: HashMap<Oid, Row>,
}

impl Catalog {
    /// An empty catalog with room for so many relations.
    pub fn with_capacity(relations: usize) -> Self {
        Self { rows: HashMap::with_capacity(relations) }
    }

    /// A schema of exactly `relations` relations: families of a table partitioned on two levels and
    /// of plain tables, all with indexes. About half of the relations are indexes.
    pub fn sample(relations: usize) -> Self {
        let mut catalog = Self::with_capacity(relations);
        // What is above each table in a family: a root, two branches of three leaves, and plain ones.
        const PARENTS: [Option<usize>; 16] = {
            let [root, left, right] = [Some(0), Some(1), Some(2)];
            [
                None, root, root, left, left, left, right, right, right, None, None, None, None,
                None, None, None,
            ]
        };
        let mut family: Vec<(Oid, Oid)> = Vec::new();
        for (place, parent) in PARENTS.into_iter().enumerate().cycle() {
            family.truncate(place);
            let parent = parent.map(|parent| family[parent]);
            if catalog.len() == relations {
                break;
            }
            let name = format!("t{}", catalog.len());
            let table = catalog.add(&name, None, parent.map(|pair| pair.0), place as i64 * 1000);
            if catalog.len() == relations {
                break;
            }
            let index = IndexRow { table, method: if place < 14 { &BTREE } else { &HASH } };
            let index = catalog.add(&(name + "_key"), Some(index), parent.map(|pair| pair.1), 0);
            family.push((table, index));
        }
        catalog
    }

    /// Adds a table.
    pub fn create_table(&mut self, name: &str) -> Oid {
        self.add(name, None, None, 0)
    }

    /// Adds a partition for the keys from `lower_bound` up to the next partition's.
    pub fn create_partition(
        &mut self,
        name: &str,
        parent: Oid,
        lower_bound: i64,
    ) -> Result<Oid, Error> {
        self.expect_kind(parent, false)?;
        Ok(self.add(name, None, Some(parent), lower_bound))
    }

    /// Adds an index, as a partition of the index `parent` if there is one.
    pub fn create_index(
        &mut self,
        name: &str,
        table: Oid,
        method: &'static AccessMethod,
        parent: Option<Oid>,
    ) -> Result<Oid, Error> {
        self.expect_kind(table, false)?;
        parent.map_or(Ok(()), |parent| self.expect_kind(parent, true))?;
        Ok(self.add(name, Some(IndexRow { table, method }), parent, 0))
    }

    /// Every OID, in the order of creation.
    pub fn oids(&self) -> std::ops::Range<Oid> {
        FIRST_USER_OID..FIRST_USER_OID + self.len() as Oid
    }

    /// Walks up from a relation's parent to the root, with a catalog lookup for each level.
    pub fn ancestors(&self, oid: Oid) -> impl Iterator<Item = Oid> + Clone {
        let parent = |oid: &Oid| self.rows.get(oid)?.parent;
        std::iter::successors(parent(&oid), parent)
    }

    pub(super) fn row(&self, oid: Oid) -> Result<&Row, Error> {
        self.rows.get(&oid).ok_or(Error::NoRelation(oid))
    }

    pub(super) fn row_mut(&mut self, oid: Oid) -> Result<&mut Row, Error> {
        self.rows.get_mut(&oid).ok_or(Error::NoRelation(oid))
    }

    /// Moves a relation under another, and returns its old parent.
    pub(super) fn reparent(&mut self, oid: Oid, parent: Oid) -> Result<Option<Oid>, Error> {
        self.expect_kind(parent, self.row(oid)?.index.is_some())?;
        if parent == oid || self.ancestors(parent).any(|above| above == oid) {
            return Err(Error::Cycle(oid));
        }
        let old = self.row_mut(oid)?.parent.replace(parent);
        if let Some(old) = old {
            self.row_mut(old)?.children.retain(|&child| child != oid);
        }
        self.row_mut(parent)?.children.push(oid);
        Ok(old)
    }

    fn len(&self) -> usize {
        self.rows.len()
    }

    fn expect_kind(&self, oid: Oid, is_index: bool) -> Result<(), Error> {
        if self.row(oid)?.index.is_some() == is_index { Ok(()) } else { Err(Error::WrongKind(oid)) }
    }

    fn add(
        &mut self,
        name: &str,
        index: Option<IndexRow>,
        parent: Option<Oid>,
        lower_bound: i64,
    ) -> Oid {
        let oid = self.oids().end;
        if let Some(parent) = parent.and_then(|parent| self.rows.get_mut(&parent)) {
            parent.children.push(oid);
        }
        let columns = if index.is_some() { 1 } else { 6 };
        let row = Row {
            name: name.to_owned(),
            columns,
            index,
            parent,
            lower_bound,
            children: Vec::new(),
        };
        self.rows.insert(oid, row);
        oid
    }
}
