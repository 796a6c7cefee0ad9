//! Flat and compact descriptors, on the slab and on the power-of-two allocator.

use std::hint::black_box;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use clap::builder::RangedI64ValueParser;
use slabfit_alloc::{Pow2, RcSlab, Snapshot};
use slabfit_benches::process::{Worker, name_of, resident_bytes};
use slabfit_benches::relcache::{
    Catalog, CompactRelation, Descriptor, FlatRelation, Relcache, Store,
};
use slabfit_benches::table::Table;

use crate::{best_of, print, time_each};

#[derive(Clone, Copy, ValueEnum)]
enum Allocator {
    Pow2,
    Slab,
}

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    /// Every field inline: 496 bytes.
    Flat,
    /// A tagged part for a table or an index, and partition data out of line: 272 bytes.
    Compact,
}

#[derive(clap::Args)]
pub(crate) struct Setup {
    /// Where the descriptors live.
    #[arg(long, default_value = "slab")]
    allocator: Allocator,
    /// The form of the descriptors.
    #[arg(long, default_value = "compact")]
    form: Form,
    /// How many relations to load.
    #[arg(long, default_value_t = 8_731, value_parser = relations())]
    relations: u32,
}

/// The top of the range takes about 16 GB.
pub(crate) fn relations() -> RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(0..=20_000_000)
}

/// Calls a generic function with the types that a [`Setup`] names.
macro_rules! with_types {
    ($setup:expr, $function:ident) => {{
        let catalog = Catalog::sample($setup.relations as usize);
        match ($setup.form, $setup.allocator) {
            (Form::Flat, Allocator::Pow2) => $function::<FlatRelation, Pow2>(catalog),
            (Form::Flat, Allocator::Slab) => $function::<FlatRelation, RcSlab<_>>(catalog),
            (Form::Compact, Allocator::Pow2) => $function::<CompactRelation, Pow2>(catalog),
            (Form::Compact, Allocator::Slab) => $function::<CompactRelation, RcSlab<_>>(catalog),
        }
    }};
}

impl Setup {
    pub(crate) fn dump(&self) -> Result<Snapshot> {
        with_types!(self, dump)
    }

    pub(crate) fn measure(&self) -> Result<[f64; 6]> {
        with_types!(self, measure)
    }
}

fn load_all<D: Descriptor, S: Store<D>>(cache: &mut Relcache<D, S>) -> Result<()> {
    Ok(cache.catalog().oids().try_for_each(|oid| cache.open(oid).map(drop))?)
}

fn dump<D: Descriptor, S: Store<D>>(catalog: Catalog) -> Result<Snapshot> {
    let mut cache = Relcache::<D, S>::new(catalog);
    load_all(&mut cache)?;
    Ok(cache.context().snapshot())
}

/// Returns the bytes of the descriptors, of the whole dump and resident, and then the nanoseconds
/// to load a relation, to look one up and to invalidate one.
fn measure<D: Descriptor, S: Store<D>>(catalog: Catalog) -> Result<[f64; 6]> {
    let mut shuffled: Vec<_> = catalog.oids().collect();
    fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
    let (count, before) = (shuffled.len(), resident_bytes()?);

    let mut cache = Relcache::<D, S>::new(catalog);
    let load = time_each(count, || load_all(&mut cache))?;
    let resident = resident_bytes()?.saturating_sub(before);
    let [descriptors, dump] =
        [cache.descriptor_context(), cache.context()].map(|context| context.usage().total_bytes());

    let mut open_all =
        || shuffled.iter().try_for_each(|&oid| cache.open(oid).map(|pin| drop(black_box(pin))));
    let lookup = best_of(3, || time_each(count, || Ok(open_all()?)))?;
    let invalidation = time_each(count, || {
        shuffled.iter().for_each(|&oid| cache.invalidate(oid));
        Ok(())
    })?;
    Ok([descriptors as f64, dump as f64, resident as f64, load, lookup, invalidation])
}

pub(crate) fn compare(sizes: &[u32]) -> Result<()> {
    const MIB: f64 = (1 << 20) as f64;
    const PROCESSES: usize = 3;
    ensure!(!sizes.contains(&0), "there is nothing to compare with 0 relations");
    let mut table = Table::new(
        "The whole cache in its dump and in resident memory, and nanoseconds per relation",
        [
            "relations, form, allocator",
            "descriptor bytes",
            "all bytes",
            "dump MiB",
            "resident MiB",
            "load",
            "lookup",
            "invalidate",
        ],
    );
    let mut savings = Table::new(
        "Saved against flat descriptors on pow2",
        ["relations, form, allocator", "dump MiB", "resident MiB", "dump / resident"],
    );
    for &relations in sizes {
        let mut baseline = None;
        for &allocator in Allocator::value_variants() {
            for &form in Form::value_variants() {
                let names = [relations.to_string(), name_of(form), name_of(allocator)];
                let arguments = [
                    "measure",
                    "--relations",
                    &names[0],
                    "--form",
                    &names[1],
                    "--allocator",
                    &names[2],
                ];
                let mut best = [f64::INFINITY; 6];
                for _ in 0..PROCESSES {
                    let figures: [f64; 6] = Worker::start(&arguments)?.measure()?;
                    best = std::array::from_fn(|at| best[at].min(figures[at]));
                }
                let [descriptors, dump, resident, times @ ..] = best;
                let each = |bytes: f64| format!("{:.0}", bytes / f64::from(relations));
                let mib = |bytes: f64| format!("{:.1}", bytes / MIB);
                let memory = [each(descriptors), each(dump), mib(dump), mib(resident)];
                table.row(
                    names.join(", "),
                    memory.into_iter().chain(times.map(|ns| format!("{ns:.0}"))),
                );

                let (flat_dump, flat_resident) = *baseline.get_or_insert((dump, resident));
                if let Allocator::Slab = allocator {
                    let (dump, resident) = (flat_dump - dump, flat_resident - resident);
                    savings.row(
                        names.join(", "),
                        [mib(dump), mib(resident), format!("{:.2}", dump / resident)],
                    );
                }
            }
        }
    }
    print(table)?;
    print(savings)
}
