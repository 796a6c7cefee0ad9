//! Cached ancestors, lazy partitions and batched checks, each beside its naive form.

use std::hint::black_box;

use anyhow::{Context, Result};
use slabfit_alloc::Snapshot;
use slabfit_benches::relcache::{BTREE, Catalog, Descriptor, KeyChecker, Oid, Opening, SlabCache};
use slabfit_benches::table::Table;

use crate::{best_of, time_each};

const ROUNDS: usize = 15;
const KEYS_PER_PARTITION: i64 = 1000;

fn cells<const N: usize>(figures: [f64; N]) -> [String; N] {
    figures.map(|figure| format!("{figure:.0}"))
}

/// Adds `leaves` indexes with `levels` above them. Returns those above from the top, and the leaves.
fn index_tree(catalog: &mut Catalog, levels: usize, leaves: usize) -> Result<(Vec<Oid>, Vec<Oid>)> {
    let table = catalog.create_table("table");
    let mut above = Vec::new();
    for _ in 0..levels {
        above.push(catalog.create_index("branch", table, &BTREE, above.last().copied())?);
    }
    let leaf = |_| catalog.create_index("leaf", table, &BTREE, above.last().copied());
    let leaves = (0..leaves).map(leaf).collect::<Result<_, _>>()?;
    Ok((above, leaves))
}

pub(crate) fn ancestors() -> Result<Table> {
    let title = "Nanoseconds to find an index's root";
    let mut table = Table::new(title, ["levels", "cached", "catalog walk"]);
    for levels in 1..=4 {
        let mut catalog = Catalog::default();
        let leaves = index_tree(&mut catalog, levels, 256)?.1.repeat(200);
        let mut cache = SlabCache::new(catalog);
        let mut time = |root_of: fn(&mut SlabCache, Oid) -> Option<Oid>| {
            let mut find =
                |&leaf: &Oid| black_box(root_of(&mut cache, leaf)).map(drop).context("no root");
            best_of(ROUNDS, || time_each(leaves.len(), || leaves.iter().try_for_each(&mut find)))
        };
        let cached =
            time(|cache, leaf| cache.open(leaf).ok()?.index()?.ancestors().last().copied())?;
        let walked = time(|cache, leaf| cache.catalog().ancestors(leaf).last())?;
        table.row(levels, cells([cached, walked]));
    }
    Ok(table)
}

pub(crate) fn reparenting() -> Result<Table> {
    let title = "Nanoseconds to move an index whose leaves are cached, and to reload them";
    let mut table = Table::new(title, ["leaves", "re-parent", "reload"]);
    for count in [1, 64, 256] {
        let mut catalog = Catalog::default();
        let (above, leaves) = index_tree(&mut catalog, 2, count)?;
        let mut roots = [index_tree(&mut catalog, 1, 0)?.0[0], above[0]].into_iter().cycle();
        let mut cache = SlabCache::new(catalog);
        let mut reload = f64::INFINITY;
        let moved = best_of(200, || {
            let open_all = || Ok(leaves.iter().try_for_each(|&leaf| cache.open(leaf).map(drop))?);
            reload = reload.min(time_each(1, open_all)?);
            let root = roots.next().context("no root")?;
            time_each(1, || Ok(cache.reparent(above[1], root)?))
        })?;
        table.row(count, cells([moved, reload]));
    }
    Ok(table)
}

/// A warm cache with one table, whose keys are those below the number returned.
fn partitioned(partitions: i64) -> Result<(SlabCache, Oid, i64)> {
    let mut catalog = Catalog::default();
    let root = catalog.create_table("root");
    for place in 0..partitions {
        catalog.create_partition("partition", root, place * KEYS_PER_PARTITION)?;
    }
    let mut cache = SlabCache::new(catalog);
    cache.insert_row(root, 0, Opening::All)?;
    Ok((cache, root, partitions * KEYS_PER_PARTITION))
}

pub(crate) fn inserts() -> Result<Table> {
    let title = "Nanoseconds for a one-row insert, warm";
    let header = ["partitions", "lazy, random keys", "lazy, rising keys", "opening all"];
    let mut table = Table::new(title, header);
    let mut random = fastrand::Rng::with_seed(1);
    let mut setups = [10, 100, 1_000, 10_000]
        .into_iter()
        .map(|partitions| Ok((partitions, partitioned(partitions)?, [f64::INFINITY; 3])))
        .collect::<Result<Vec<_>>>()?;
    // The sizes take turns, so that their ratio survives a slow spell on the machine.
    for _ in 0..ROUNDS {
        for (_, (cache, root, end), best) in &mut setups {
            let scattered: Vec<i64> = (0..20_000).map(|_| random.i64(0..*end)).collect();
            let rising: Vec<i64> = (0..20_000).map(|row| row % *end).collect();
            let cases = [
                (&scattered[..], Opening::Lazy),
                (&rising, Opening::Lazy),
                (&scattered[..20], Opening::All),
            ];
            for ((keys, opening), best) in cases.into_iter().zip(best) {
                let mut insert = |&key: &i64| cache.insert_row(*root, key, opening).map(drop);
                let round =
                    || time_each(keys.len(), || Ok(keys.iter().try_for_each(&mut insert)?));
                *best = best.min(best_of(2, round)?);
            }
        }
    }
    setups.iter().for_each(|(partitions, _, best)| table.row(partitions, cells(*best)));
    let (fewest, most) = (setups[0].2, setups[setups.len() - 1].2);
    table.row("10000 / 10", (0..3).map(|case| format!("{:.2}", most[case] / fewest[case])));
    Ok(table)
}

/// Returns nanoseconds per key, and a snapshot after each quarter of the keys.
pub(crate) fn check_a_million(batch: usize, reset: bool) -> Result<(f64, Vec<Snapshot>)> {
    const ROWS: usize = 1_000_000;
    let (mut cache, root, end) = partitioned(100)?;
    let mut checker = KeyChecker::new(cache.context(), root);
    // Rows come in groups that refer to one key, as the lines of an order do.
    let mut random = fastrand::Rng::with_seed(1);
    let groups =
        std::iter::repeat_with(|| std::iter::repeat_n(random.i64(0..end), random.usize(1..=7)));
    let keys: Vec<i64> = groups.flatten().take(ROWS).collect();
    let mut snapshots = Vec::new();
    let time = time_each(ROWS, || {
        for quarter in keys.chunks(ROWS / 4) {
            for keys in quarter.chunks(batch) {
                black_box(match reset {
                    true => checker.check(&mut cache, keys)?,
                    false => checker.check_without_reset(&mut cache, keys)?,
                });
            }
            snapshots.push(cache.context().snapshot());
        }
        Ok(())
    })?;
    Ok((time, snapshots))
}

pub(crate) fn key_checks() -> Result<Table> {
    let title = "A million key checks: nanoseconds per key, and bytes of scratch memory";
    let header = ["batch", "time", "after 250,000", "after 1,000,000", "with no reset"];
    let mut table = Table::new(title, header);
    let scratch = |snapshot: &Snapshot| {
        let row = snapshot.rows().iter().find(|row| row.name() == "key check batch");
        row.map(|row| row.usage().total_bytes() as f64).context("no scratch context")
    };
    for batch in [1, 16, 64, 256] {
        let time = best_of(3, || Ok(check_a_million(batch, true)?.0))?;
        let (reset, leaked) = (check_a_million(batch, true)?.1, check_a_million(batch, false)?.1);
        table.row(
            batch,
            cells([time, scratch(&reset[0])?, scratch(&reset[3])?, scratch(&leaked[3])?]),
        );
    }
    Ok(table)
}
