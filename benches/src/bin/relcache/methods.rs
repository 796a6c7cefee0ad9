//! A query that needs the access method's table for the index of every partition.

use std::hint::black_box;
use std::ops::Deref;

use anyhow::{Context, Result};
use clap::ValueEnum;
use slabfit_alloc::Slab;
use slabfit_benches::process::{Worker, name_of, page_faults, serve};
use slabfit_benches::relcache::{AccessMethod, BTREE, Catalog, Descriptor, Oid, SlabCache};
use slabfit_benches::table::Table;

use crate::{best_of, time_each};

/// Where a query gets each index's table from.
#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Tables {
    /// A copy in a `Box`.
    GlibcCopy,
    /// A copy in a slab.
    SlabCopy,
    /// The one that all indexes of the method share.
    Shared,
}

const PARTITIONS: [usize; 5] = [100, 500, 1_000, 2_000, 8_000];
const INDEXES_PER_ROUND: usize = 40_000;
const ROUNDS: usize = 3;

pub(crate) fn compare() -> Result<Table> {
    let title = "Access-method tables: nanoseconds per index, and page faults per query";
    let names = Tables::value_variants().iter().copied().map(name_of);
    let columns = names.flat_map(|name| [name, "faults".to_owned()]);
    let mut table = Table::new(title, std::iter::once("partitions".to_owned()).chain(columns));
    for partitions in PARTITIONS {
        let mut cells = Vec::new();
        for &tables in Tables::value_variants() {
            let mut worker = Worker::start(&["query", &name_of(tables), &partitions.to_string()])?;
            let [warming, _] = worker.measure()?;
            let [time, faults] = worker.measure()?;
            cells.extend([format!("{:.0}", time.min(warming)), format!("{faults:.0}")]);
        }
        table.row(partitions, cells);
    }
    Ok(table)
}

pub(crate) fn serve_queries(tables: Tables, partitions: usize) -> Result<()> {
    let slab = Slab::new();
    match tables {
        Tables::GlibcCopy => serve_with(partitions, |method| Box::new(*method)),
        Tables::SlabCopy => serve_with(partitions, |method| slab.alloc(*method)),
        Tables::Shared => serve_with(partitions, |method| method),
    }
}

fn serve_with<H: Deref<Target = AccessMethod>>(
    partitions: usize,
    get: impl Fn(&'static AccessMethod) -> H,
) -> Result<()> {
    // Sized once: freeing a large table raises glibc's trim threshold, and a real server's catalog
    // is not on its heap.
    let mut catalog = Catalog::with_capacity(2 * partitions + 1);
    let root = catalog.create_table("root");
    let mut indexes = Vec::new();
    for bound in 0..partitions {
        let partition = catalog.create_partition("partition", root, bound as i64)?;
        indexes.push(catalog.create_index("index", partition, &BTREE, None)?);
    }
    let mut cache = SlabCache::new(catalog);
    indexes.iter().try_for_each(|&oid| cache.open(oid).map(drop))?;
    let mut plan = Vec::with_capacity(partitions);
    let mut query = |indexes: &[Oid]| -> Result<()> {
        for &oid in indexes {
            let pin = cache.open(oid)?;
            plan.push((get(pin.index().context("not an index")?.method()), pin.common.pages()));
        }
        // The plan is costed, and its tables are freed as the query ends.
        let costs =
            black_box(&mut plan).drain(..).map(|(method, pages)| (method.probe_cost)(pages));
        black_box(costs.sum::<u32>());
        Ok(())
    };
    let queries = INDEXES_PER_ROUND.div_ceil(partitions.max(1));
    serve(|| {
        let before = page_faults()?;
        let mut round =
            || time_each(queries * partitions, || (0..queries).try_for_each(|_| query(&indexes)));
        let time = best_of(ROUNDS, &mut round)?;
        Ok([time, (page_faults()? - before) as f64 / (ROUNDS * queries) as f64])
    })
}
