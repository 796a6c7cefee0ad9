//! A plan's outcome for programs.

use serde::Serialize;
use slabfit_layout::{Allocator, FitError};

use super::cost::Quote;
use super::explain::{Tag, UnionFinding};
use super::run::{Outcome, Side};
use super::verdict::verdict;
use crate::json::FitEntry;

#[derive(Serialize)]
pub(crate) struct Report<'a> {
    r#type: &'a str,
    count: Option<u64>,
    processes: u64,
    caveats: &'a [String],
    /// In the declared order, which the first step's saving is measured from.
    current: Vec<Cost>,
    steps: Vec<Step<'a>>,
}

#[derive(Serialize)]
struct Step<'a> {
    name: &'a str,
    size: u64,
    best_size: u64,
    proved_minimal: bool,
    /// Of `best_size` alone, in one process.
    fit: Vec<FitEntry>,
    cost: Vec<Cost>,
    side_structs: Vec<SideStruct<'a>>,
    unions: Vec<Union<'a>>,
    warnings: Vec<&'a str>,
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
    new_overlaps: Vec<Overlap<'a>>,
    /// For a new union, the bytes that a tag would add.
    tag_cost: Option<u64>,
}

#[derive(Serialize)]
struct Arm<'a> {
    name: &'a str,
    size: u64,
}

#[derive(Serialize)]
struct Overlap<'a> {
    a: &'a str,
    b: &'a str,
}

impl<'a> Report<'a> {
    pub(crate) fn new(outcome: &'a Outcome) -> Result<Self, FitError> {
        let current = outcome.allocators.iter().zip(&outcome.current);
        let steps = (0..outcome.stages.len()).map(|number| step(outcome, number));
        Ok(Self {
            r#type: &outcome.name,
            count: outcome.scale.count,
            processes: outcome.scale.processes,
            caveats: &outcome.caveats,
            current: current.map(|(allocator, quote)| cost(*allocator, quote, None)).collect(),
            steps: steps.collect::<Result<_, _>>()?,
        })
    }
}

fn step(outcome: &Outcome, number: usize) -> Result<Step<'_>, FitError> {
    let stage = &outcome.stages[number];
    let fits =
        stage.quotes.iter().flatten().map(|price| FitEntry::new(&price.fit, outcome.scale.count));
    let costs = outcome.allocators.iter().enumerate().map(|(index, allocator)| Cost {
        note: Some(verdict(outcome, number, index)),
        ..cost(*allocator, &stage.quotes[index], Some(outcome.quote_before(number, index)))
    });
    let unions = &stage.findings.unions;
    let overlap =
        unions.iter().any(|union| !union.overlaps.is_empty()).then_some(UnionFinding::WARNING);
    Ok(Step {
        name: &stage.name,
        size: stage.declared.size(),
        best_size: stage.best_size,
        proved_minimal: stage.is_proved_minimal,
        fit: fits.collect::<Result<_, _>>()?,
        cost: costs.collect(),
        side_structs: stage.sides.iter().map(side_struct).collect(),
        unions: unions.iter().map(union).collect(),
        warnings: stage.findings.cautions.iter().map(String::as_str).chain(overlap).collect(),
    })
}

fn cost(allocator: Allocator, quote: &Quote, before: Option<&Quote>) -> Cost {
    let price = quote.as_ref().ok();
    let both = price.zip(before.and_then(|before| before.as_ref().ok()));
    Cost {
        allocator: allocator.to_string(),
        bytes_per_object: price.map(|price| tidy(price.per_object())),
        side_bytes_per_object: price.map(|price| tidy(price.sides_per_object)),
        total_bytes: price.and_then(|price| price.total),
        saved_per_object: both.map(|(price, before)| tidy(price.saving(before))),
        saved_bytes: both.and_then(|(price, before)| price.total_saving(before)),
        note: quote.as_ref().err().map(FitError::to_string),
    }
}

/// Drops the noise that binary fractions leave in the last digits.
fn tidy(number: f64) -> f64 {
    (number * 1e6).round() / 1e6
}

fn side_struct(side: &Side) -> SideStruct<'_> {
    SideStruct { name: &side.name, size: side.best_size, populated: side.share }
}

fn union(finding: &UnionFinding) -> Union<'_> {
    Union {
        arms: finding.arms.iter().map(|(name, size)| Arm { name, size: *size }).collect(),
        new_overlaps: finding.overlaps.iter().map(|(a, b)| Overlap { a, b }).collect(),
        tag_cost: finding.tag.map(|tag| if let Tag::Costs(bytes) = tag { bytes } else { 0 }),
    }
}
