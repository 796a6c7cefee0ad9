//! Lookup, pins, invalidation and rebuilding.

use hashbrown::{DefaultHashBuilder, HashMap};
use slabfit_alloc::{Context, Pow2, RcSlab};

use super::{
    Catalog, Common, CompactRelation, Descriptor, Error, Index, Oid, Partitions, Store, Table,
};

/// The form to copy: compact descriptors in a slab.
pub type SlabCache = Relcache<CompactRelation, RcSlab<CompactRelation>>;

/// Descriptors of form `D` by OID, loaded on first use and kept in `S`.
pub struct Relcache<D, S: Store<D>> {
    catalog: Catalog,
    by_oid: HashMap<Oid, S::Pin, DefaultHashBuilder, Pow2>,
    descriptors: S,
    attributes: Pow2,
    ancestors: Pow2,
    partitions: Pow2,
    context: Context,
}

impl<D: Descriptor, S: Store<D>> Relcache<D, S> {
    /// Creates an empty cache, with a context for each kind of thing that it allocates.
    pub fn new(catalog: Catalog) -> Self {
        let context = Context::new("CacheMemoryContext");
        Self {
            catalog,
            descriptors: S::new_in(&context, "relation descriptors"),
            by_oid: HashMap::new_in(Pow2::new_in(&context, "Relcache by OID")),
            attributes: Pow2::new_in(&context, "attributes"),
            ancestors: Pow2::new_in(&context, "index ancestors"),
            partitions: Pow2::new_in(&context, "partition data"),
            context,
        }
    }

    /// Pins a relation's descriptor, loading or rebuilding it if need be. Dropping the pin closes it.
    #[inline]
    pub fn open(&mut self, oid: Oid) -> Result<S::Pin, Error> {
        match self.by_oid.get(&oid) {
            Some(cached) if cached.common().is_valid() => Ok(cached.clone()),
            _ => self.load(oid),
        }
    }

    /// Everything that can fail comes before the swap, and an early return drops what was built.
    #[cold]
    fn load(&mut self, oid: Oid) -> Result<S::Pin, Error> {
        let row = self.catalog.row(oid)?;
        // Even to replace an entry, `insert` first makes room for one more.
        self.by_oid.try_reserve(1).map_err(|_| Error::OutOfMemory("the table of descriptors"))?;
        let common = Common::load(oid, row, &self.attributes)?;
        let stored = if row.index.is_some() {
            let index = Index::load(oid, &self.catalog, &self.ancestors)?;
            self.descriptors.try_store(|| D::for_index(common, index))
        } else {
            self.descriptors.try_store(|| D::for_table(common, Table::default()))
        };
        let pin = stored.map_err(|_| Error::OutOfMemory("a descriptor"))?;
        self.by_oid.insert(oid, pin.clone());
        Ok(pin)
    }

    /// Says that a relation has changed. Its descriptor goes now, unless it is pinned: then it is
    /// marked, and the next lookup replaces it.
    pub fn invalidate(&mut self, oid: Oid) {
        match self.by_oid.get(&oid) {
            Some(cached) if S::pin_count(cached) > 1 => cached.common().invalidate(),
            Some(_) => drop(self.by_oid.remove(&oid)),
            None => {}
        }
    }

    /// Changes a relation's number of columns, as `ALTER TABLE` would.
    pub fn set_columns(&mut self, oid: Oid, columns: u16) -> Result<(), Error> {
        self.catalog.row_mut(oid)?.columns = columns;
        self.invalidate(oid);
        Ok(())
    }

    /// Moves a partition under another parent.
    ///
    /// Every descriptor below it has cached the old ancestors, so all of them are invalidated, and
    /// so are both parents for their lists of partitions.
    pub fn reparent(&mut self, oid: Oid, parent: Oid) -> Result<(), Error> {
        let old_parent = self.catalog.reparent(oid, parent)?;
        old_parent.into_iter().chain([parent]).for_each(|parent| self.invalidate(parent));
        let mut pending = vec![oid];
        while let Some(below) = pending.pop() {
            self.invalidate(below);
            pending.extend(&self.catalog.row(below)?.children);
        }
        Ok(())
    }

    /// A table's partition data, built on first use.
    pub fn partitions<'a>(&self, table: &'a D) -> Result<&'a Partitions, Error> {
        let load = || Partitions::load(table.common().oid(), &self.catalog, &self.partitions);
        table.partitions(&self.partitions, load)
    }

    /// Opens the leaf that holds `key`, and on the way only the tables above it.
    pub fn route(&mut self, table: Oid, key: i64) -> Result<S::Pin, Error> {
        let mut reached = self.open(table)?;
        while reached.common().is_partitioned() {
            let partition = self.partitions(&reached)?.find(key);
            reached =
                self.open(partition.ok_or(Error::NoPartition(reached.common().oid(), key))?)?;
        }
        Ok(reached)
    }

    /// The cached descriptor, valid or not, without loading one.
    pub fn peek(&self, oid: Oid) -> Option<&S::Pin> {
        self.by_oid.get(&oid)
    }

    /// The catalog that descriptors are loaded from.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The root of the cache's contexts.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The context of the descriptors themselves.
    pub fn descriptor_context(&self) -> &Context {
        self.descriptors.context()
    }
}
