//! A plan's outcome for programs.

use serde::Serialize;
use slabfit_layout::edit::{Order, Side, TagCost, UnionChange};
use slabfit_layout::{Allocator, FitError};

use super::caveats::{OVERLAP_WARNING, cautions};
use super::priced::{Priced, Prices, Quote, Scale, comparable};
use super::verdict::verdict;
use crate::json::{FitEntry, Held};

#[derive(Serialize)]
pub(crate) struct Report<'a> {
    r#type: &'a str,
    count: Option<u64>,
    processes: u64,
    order: &'static str,
    caveats: &'a [String],
    warnings: &'a [String],
    /// In the declared order, which the first step's saving is measured from.
    current: Vec<Cost>,
    steps: Vec<Step<'a>>,
    held: Vec<Held>,
    overlaps: Vec<Overlap>,
    declared_overlaps: Vec<Overlap>,
}

#[derive(Serialize)]
struct Step<'a> {
    name: &'a str,
    size: u64,
    best_size: u64,
    proved_minimal: bool,
    estimate: bool,
    priced_size: u64,
    /// Of `priced_size` alone, in one process.
    fit: Vec<FitEntry>,
    cost: Vec<Cost>,
    side_structs: Vec<SideStruct<'a>>,
    unions: Vec<Union<'a>>,
    warnings: Vec<String>,
}

/// With the side structs, and in all processes.
#[derive(Serialize)]
struct Cost {
    allocator: String,
    bytes_per_object: Option<f64>,
    side_bytes_per_object: Option<f64>,
    total_bytes: Option<u64>,
    saved_per_object: Option<f64>,
    saved_bytes: Option<i64>,
    tail_unknown: bool,
    note: Option<String>,
}

#[derive(Serialize)]
struct SideStruct<'a> {
    name: &'a str,
    size: u64,
    populated: f64,
}

#[derive(Serialize)]
struct Union<'a> {
    arms: Vec<Arm<'a>>,
    new_overlaps: Vec<Overlap>,
    /// For a new union, the bytes that a tag would add.
    tag_cost: Option<u64>,
}

#[derive(Serialize)]
struct Arm<'a> {
    name: &'a str,
    size: u64,
}

#[derive(Serialize)]
struct Overlap {
    a: String,
    b: String,
}

impl<'a> Report<'a> {
    pub(super) fn new(priced: &'a Priced) -> Result<Self, FitError> {
        let scale = priced.scale;
        let current = |prices: &Prices| cost(prices.allocator, scale, &prices.quotes[0], None);
        let steps = (0..priced.stages().len()).map(|number| step(priced, number));
        let overlaps = |order| {
            priced.outcome.overlaps(order).into_iter().map(|(a, b)| Overlap { a, b }).collect()
        };
        Ok(Self {
            r#type: priced.outcome.name(),
            count: scale.count,
            processes: scale.processes,
            order: match priced.outcome.order() {
                Order::Declared => "declared",
                Order::Careful => "careful",
                _ => "best",
            },
            caveats: &priced.caveats,
            warnings: &priced.warnings,
            current: priced.prices.iter().map(current).collect(),
            steps: steps.collect::<Result<_, _>>()?,
            held: priced.outcome.last().holds().iter().map(Held::new).collect(),
            overlaps: overlaps(priced.outcome.order()),
            declared_overlaps: overlaps(Order::Declared),
        })
    }
}

fn step<'a>(priced: &Priced<'a>, number: usize) -> Result<Step<'a>, FitError> {
    let stage = &priced.stages()[number];
    let own_prices = priced.prices.iter().flat_map(|prices| prices.around(number).1);
    let fits = own_prices.map(|price| FitEntry::new(price.fit(), priced.scale.count));
    let costs = priced.prices.iter().map(|prices| {
        let (before, after) = prices.around(number);
        let note = Some(verdict(priced.stages(), number, prices));
        Cost { note, ..cost(prices.allocator, priced.scale, after, Some(before)) }
    });
    let has_overlaps = stage.unions().iter().any(|union| !union.new_overlaps().is_empty());
    Ok(Step {
        name: priced.names[number],
        size: stage.declared().size(),
        best_size: stage.best_size(),
        proved_minimal: stage.is_proved_minimal(),
        estimate: stage.is_estimate(),
        priced_size: stage.priced_size(),
        fit: fits.collect::<Result<_, _>>()?,
        cost: costs.collect(),
        side_structs: stage.sides().iter().map(side_struct).collect(),
        unions: stage.unions().iter().map(union).collect(),
        warnings: cautions(stage).chain(has_overlaps.then(|| OVERLAP_WARNING.to_owned())).collect(),
    })
}

fn cost(allocator: Allocator, scale: Scale, quote: &Quote, before: Option<&Quote>) -> Cost {
    let price = quote.as_ref().ok();
    let both = before.and_then(|before| comparable(before, quote));
    Cost {
        allocator: allocator.to_string(),
        bytes_per_object: price.map(|price| tidy(price.per_object())),
        side_bytes_per_object: price.map(|price| tidy(price.sides_per_object())),
        total_bytes: price.and_then(|price| scale.total(price)),
        saved_per_object: both.map(|(before, price)| tidy(price.saving(before))),
        saved_bytes: both.and_then(|(before, price)| scale.saving(before, price)),
        tail_unknown: price.is_some_and(|price| price.has_unknown_tail()),
        note: quote.as_ref().err().map(FitError::to_string),
    }
}

/// Drops the noise that binary fractions leave in the last digits.
fn tidy(number: f64) -> f64 {
    (number * 1e6).round() / 1e6
}

fn side_struct(side: &Side) -> SideStruct<'_> {
    SideStruct { name: side.name(), size: side.size(), populated: side.share() }
}

fn union(change: &UnionChange) -> Union<'_> {
    Union {
        arms: change.arms().iter().map(|(name, size)| Arm { name, size: *size }).collect(),
        new_overlaps: change
            .new_overlaps()
            .iter()
            .cloned()
            .map(|(a, b)| Overlap { a, b })
            .collect(),
        tag_cost: change.tag().map(|tag| if let TagCost::Bytes(bytes) = tag { bytes } else { 0 }),
    }
}
