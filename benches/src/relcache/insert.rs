//! A one-row `INSERT`, from the start of the statement to its end.

use slabfit_alloc::Bump;
use slabfit_alloc::allocator_api2::vec::Vec;

use super::{Descriptor, Error, Oid, Relcache, Store};

/// Which partitions a statement opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opening {
    /// Only those that its row reaches.
    Lazy,
    /// All of them, before it looks at the row.
    All,
}

const NO_MEMORY: Error = Error::OutOfMemory("the statement");

impl<D: Descriptor, S: Store<D>> Relcache<D, S> {
    /// Inserts a row with this key, and returns the partition that took it.
    ///
    /// The statement has a context of its own for its pins and its tuple, and the pins last until
    /// it ends. The tuple is formed and counted, but there is no storage to write it to.
    pub fn insert_row(&mut self, table: Oid, key: i64, opening: Opening) -> Result<Oid, Error> {
        let statement = Bump::new_in(self.context(), "ExecutorState");
        let mut pins = Vec::new_in(&statement);
        push(&mut pins, self.open(table)?)?;
        if opening == Opening::All {
            let mut next = 0;
            while let Some(above) = pins.get(next).cloned() {
                if above.common().is_partitioned() {
                    for partition in self.partitions(&above)?.oids() {
                        push(&mut pins, self.open(partition)?)?;
                    }
                }
                next += 1;
            }
        }

        // As in PostgreSQL, the tuple has the layout of the table that the statement names.
        let columns = || pins[0].common().column_bytes();
        let mut tuple = Vec::new_in(&statement);
        tuple.try_reserve_exact(columns().sum()).map_err(|_| NO_MEMORY)?;
        columns().for_each(|width| tuple.extend_from_slice(&key.to_le_bytes()[..width]));

        let leaf = self.route(table, key)?;
        leaf.table().ok_or(Error::WrongKind(table))?.count_insert(std::hint::black_box(&tuple));
        Ok(leaf.common().oid())
    }
}

fn push<P>(pins: &mut Vec<P, &Bump>, pin: P) -> Result<(), Error> {
    pins.try_reserve(1).map_err(|_| NO_MEMORY)?;
    pins.push(pin);
    Ok(())
}
