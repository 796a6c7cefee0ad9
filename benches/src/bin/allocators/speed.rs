//! The tables of times.
//!
//! Contenders take short turns. A time is the median turn, and a ratio is the median over pairs of
//! turns taken within moments of each other, so that a change in the machine's speed falls on both.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use slabfit_benches::pools::{Contender, SIZES, Workload, prepare};
use slabfit_benches::process::{Worker, name_of, page_faults, processor, serve};
use slabfit_benches::table::Table;

/// A slab learns to keep its blocks from the second round.
pub(crate) const WARM_ROUNDS: usize = 2;
/// The first round of a turn finds the caches filled by another contender.
const TURN_ROUNDS: usize = 2;

/// The pairs whose ratio is reported.
const RATIOS: &[(Contender, Contender)] = &[
    (Contender::Slab, Contender::SlabCrate),
    #[cfg(feature = "rivals")]
    (Contender::Slab, Contender::Mimalloc),
    (Contender::Slab, Contender::Glibc),
    (Contender::Slab, Contender::Pow2),
    (Contender::Slab, Contender::FreeList),
    #[cfg(feature = "rivals")]
    (Contender::SyncSlab, Contender::Plurality),
    #[cfg(feature = "rivals")]
    (Contender::SyncSlab, Contender::Mimalloc),
];

#[derive(Parser)]
pub(crate) struct Selection {
    /// Only these contenders.
    #[arg(long, value_delimiter = ',')]
    contender: Vec<Contender>,
    /// Only these workloads.
    #[arg(long, value_delimiter = ',')]
    workload: Vec<Workload>,
    /// Only these sizes.
    #[arg(long, value_delimiter = ',', default_values_t = SIZES)]
    size: Vec<usize>,
    /// Multiplies the number of processes, for steadier figures on a noisy machine.
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    repeat: u8,
}

impl Selection {
    pub(crate) fn contenders(&self) -> Vec<Contender> {
        chosen_or_all(&self.contender)
    }

    pub(crate) fn workloads(&self) -> Vec<Workload> {
        chosen_or_all(&self.workload)
    }

    pub(crate) fn sizes(&self) -> &[usize] {
        &self.size
    }
}

/// Serves turns, each giving nanoseconds per object and page faults per 1,000 objects.
pub(crate) fn time(contender: Contender, size: usize, workload: Workload) -> Result<()> {
    let mut round = prepare(contender, size, workload)?;
    for _ in 0..WARM_ROUNDS {
        round();
    }
    serve(|| {
        // Asking may itself fault, the first time.
        page_faults()?;
        let (faults_before, mut objects, mut best) = (page_faults()?, 0, f64::INFINITY);
        for _ in 0..TURN_ROUNDS {
            let start = Instant::now();
            let count = round();
            best = best.min(start.elapsed().as_nanos() as f64 / count as f64);
            objects += count;
        }
        Ok([best, 1000.0 * (page_faults()? - faults_before) as f64 / objects as f64])
    })?;
    // The process is about to end, and freeing a million objects first only takes time.
    std::mem::forget(round);
    Ok(())
}

/// How many processes each contender gets, and how many turns each of those. In a workload that fits
/// the first-level cache, a process can be unlucky in its addresses.
fn processes_and_turns(workload: Workload) -> (usize, usize) {
    match workload {
        Workload::Pair | Workload::Burst100 => (4, 6),
        Workload::BurstMixed | Workload::Burst2000 | Workload::BurstUnread => (3, 6),
        _ => (1, 5),
    }
}

struct Results {
    contenders: Vec<Contender>,
    workloads: Vec<Workload>,
    sizes: Vec<usize>,
    /// In the order taken.
    turns: HashMap<(Contender, usize, Workload), Vec<Turn>>,
}

struct Turn {
    nanoseconds: f64,
    faults: f64,
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

fn chosen_or_all<T: ValueEnum>(chosen: &[T]) -> Vec<T> {
    if chosen.is_empty() { T::value_variants() } else { chosen }.to_vec()
}

pub(crate) fn compare(selection: &Selection) -> Result<()> {
    let results = Results::measure(selection)?;
    println!("Processor: {}\n", processor()?);
    println!("{}", results.times());
    println!("{}", results.ratios());
    println!("{}", results.faults());
    println!("{}", results.growth());
    Ok(())
}

impl Results {
    fn measure(selection: &Selection) -> Result<Self> {
        let (contenders, workloads) = (selection.contenders(), selection.workloads());
        let mut taken = HashMap::<_, Vec<Turn>>::new();
        for &workload in &workloads {
            // A million objects take long to set up, and only these two are compared there.
            let wanted = |contender: &&Contender| match workload {
                Workload::ChurnMillion => {
                    matches!(contender, Contender::Slab | Contender::FreeList)
                }
                _ => contender.runs(workload),
            };
            let (processes, turns) = processes_and_turns(workload);
            let processes = processes * usize::from(selection.repeat);
            for &size in (0..processes).flat_map(|_| &selection.size) {
                let mut workers = Vec::new();
                for &contender in contenders.iter().filter(wanted) {
                    let arguments =
                        ["time", &name_of(contender), &size.to_string(), &name_of(workload)];
                    let mut worker = Worker::start(&arguments)?;
                    // Lets it finish setting up before the next one starts.
                    let [_, _] = worker.measure()?;
                    workers.push(((contender, size, workload), worker));
                }
                for _ in 0..turns {
                    for (key, worker) in &mut workers {
                        let [nanoseconds, faults] = worker.measure()?;
                        taken.entry(*key).or_default().push(Turn { nanoseconds, faults });
                    }
                }
            }
        }
        Ok(Self { contenders, workloads, sizes: selection.size.clone(), turns: taken })
    }

    fn turns(&self, contender: Contender, size: usize, workload: Workload) -> &[Turn] {
        self.turns.get(&(contender, size, workload)).map_or(&[], Vec::as_slice)
    }

    fn time(&self, contender: Contender, size: usize, workload: Workload) -> Option<f64> {
        median(self.turns(contender, size, workload).iter().map(|turn| turn.nanoseconds))
    }

    /// A table with a column per workload that is compared across contenders.
    fn by_workload(&self, title: &str, corner: &str) -> (Table, Vec<Workload>) {
        let mut columns = self.workloads.clone();
        columns.retain(|&workload| workload != Workload::ChurnMillion);
        let header = std::iter::once(corner.to_owned()).chain(columns.iter().copied().map(name_of));
        (Table::new(title, header), columns)
    }

    /// The lowest and the highest value over the sizes.
    fn range(&self, decimals: usize, value: impl Fn(usize) -> Option<f64>) -> String {
        let mut values: Vec<f64> = self.sizes.iter().copied().filter_map(value).collect();
        values.sort_by(f64::total_cmp);
        let mut ends: Vec<String> = [values.first(), values.last()]
            .into_iter()
            .flatten()
            .map(|end| format!("{end:.decimals$}"))
            .collect();
        ends.dedup();
        ends.join("-")
    }

    fn times(&self) -> Table {
        let title = "Nanoseconds to allocate, write and free an object";
        let (mut table, columns) = self.by_workload(title, "contender, size");
        for &size in &self.sizes {
            for &contender in &self.contenders {
                let cell = |&workload: &Workload| {
                    self.time(contender, size, workload)
                        .map_or(String::new(), |ns| format!("{ns:.1}"))
                };
                table.row(format!("{}, {size}", name_of(contender)), columns.iter().map(cell));
            }
        }
        table
    }

    fn ratios(&self) -> Table {
        let (mut table, columns) = self.by_workload("Time ratios, over the sizes", "ratio");
        for &(ours, theirs) in RATIOS {
            let cell = |&workload: &Workload| {
                self.range(2, |size| {
                    let [ours, theirs] =
                        [ours, theirs].map(|each| self.turns(each, size, workload));
                    median(ours.iter().zip(theirs).map(|(a, b)| a.nanoseconds / b.nanoseconds))
                })
            };
            if self.contenders.contains(&ours) && self.contenders.contains(&theirs) {
                table.row(
                    format!("{} / {}", name_of(ours), name_of(theirs)),
                    columns.iter().map(cell),
                );
            }
        }
        table
    }

    fn faults(&self) -> Table {
        let title = "Page faults per 1,000 objects once warm, over the sizes";
        let (mut table, columns) = self.by_workload(title, "contender");
        for &contender in &self.contenders {
            let cell = |&workload: &Workload| {
                self.range(2, |size| {
                    let turns = self.turns(contender, size, workload);
                    let faults: f64 = turns.iter().map(|turn| turn.faults).sum();
                    (!turns.is_empty()).then(|| faults / turns.len() as f64)
                })
            };
            table.row(name_of(contender), columns.iter().map(cell));
        }
        table
    }

    fn growth(&self) -> Table {
        let header =
            std::iter::once("contender".to_owned()).chain(self.sizes.iter().map(usize::to_string));
        let title = "Churn: nanoseconds with 1,000,000 live objects / with 100,000, by size";
        let mut table = Table::new(title, header);
        for contender in [Contender::Slab, Contender::FreeList] {
            let cell = |&size: &usize| {
                let large = self.time(contender, size, Workload::ChurnMillion)?;
                let small = self.time(contender, size, Workload::Churn)?;
                Some(format!("{large:.0} / {small:.0} = {:.2}", large / small))
            };
            table.row(
                name_of(contender),
                self.sizes.iter().map(|size| cell(size).unwrap_or_default()),
            );
        }
        table
    }
}
