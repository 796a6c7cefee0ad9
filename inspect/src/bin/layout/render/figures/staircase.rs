//! What each size costs under an allocator: flat while the bucket stays the same, then a step.

use askama::Template;
use slabfit_layout::{Allocator, Fit};

use crate::render::Figure;
use crate::render::text::{decimal, grouped};

/// The plot's area within the template's view box.
const LEFT: f64 = 58.0;
const RIGHT: f64 = 350.0;
const TOP: f64 = 14.0;
const BOTTOM: f64 = 190.0;
/// Narrower steps than this share of the width could not be seen.
const MAX_STEPS: u64 = 300;
/// Enough for the widest digit of a label in bold.
const CHARACTER_WIDTH: f64 = 8.4;
const LABEL_HEIGHT: f64 = 16.0;

#[derive(Template)]
#[template(path = "staircase.html")]
struct Markup {
    panels: Vec<Panel>,
}

struct Panel {
    allocator: Allocator,
    /// Points for a polyline.
    stairs: String,
    ideal: String,
    size_ticks: Vec<Tick>,
    cost_ticks: Vec<Tick>,
    marks: Vec<Mark>,
}

struct Tick {
    at: f64,
    label: String,
}

struct Mark {
    x: f64,
    y: f64,
    /// A size to shrink to, not one that was asked about.
    is_goal: bool,
    label: String,
    /// The middle of the label, from the mark. In a crowd there may be no room for it.
    label_at: Option<(f64, f64)>,
    title: String,
}

/// One panel per allocator, all on the same axes, with each of its fits marked.
pub(crate) fn figure(fits: &[Fit]) -> Figure {
    let mut allocators: Vec<Allocator> = Vec::new();
    for fit in fits {
        if !allocators.contains(&fit.allocator()) {
            allocators.push(fit.allocator());
        }
    }
    let smallest = fits.iter().map(|fit| fit.shrink_to().unwrap_or(fit.size())).min().unwrap_or(1);
    let largest =
        fits.iter().map(|fit| fit.grow_to().min(fit.size().max(8) * 2)).max().unwrap_or(1);
    let sizes = ((smallest / 4 * 3).max(1), largest + largest / 8 + 8);
    let curves: Vec<_> = allocators.iter().map(|&allocator| corners(allocator, sizes)).collect();
    let dearest = curves.iter().flatten().map(|&(_, cost)| cost).fold(sizes.1 as f64, f64::max);
    let axes = Axes { sizes, dearest: dearest * 1.05 };

    let panel = |(allocator, corners): (Allocator, Vec<(u64, f64)>)| Panel {
        allocator,
        stairs: axes.points(&corners),
        ideal: axes.points(&[sizes.0, sizes.1].map(|size| (size, size as f64))),
        size_ticks: ticks(sizes.0, sizes.1, |size| axes.x(size)),
        cost_ticks: ticks(0, axes.dearest as u64, |cost| axes.y(cost as f64)),
        marks: marks(
            &fits.iter().filter(|fit| fit.allocator() == allocator).collect::<Vec<_>>(),
            &axes,
        ),
    };
    let panels: Vec<Panel> = allocators.into_iter().zip(curves).map(panel).collect();
    let html = if panels.is_empty() { String::new() } else { Markup { panels }.to_string() };
    Figure { html, text: None }
}

/// Both ends of each step, as a size and its cost.
fn corners(allocator: Allocator, (first, last): (u64, u64)) -> Vec<(u64, f64)> {
    let mut corners = Vec::new();
    let mut size = first;
    while size <= last {
        let Ok(fit) = allocator.fit(size) else { break };
        let end = fit.grow_to().min(last);
        corners.extend([size - 1, end].map(|size| (size.max(first), fit.cost().per_object())));
        size = (end + 1).max(size + (last - first) / MAX_STEPS);
    }
    corners
}

fn marks(fits: &[&Fit], axes: &Axes) -> Vec<Mark> {
    // Several long labels would cover each other.
    let is_alone = fits.len() == 1;
    let mark = |fit: &Fit, is_goal| {
        let cost = fit.cost().per_object();
        let title = format!("{} takes {}", grouped(fit.size()), decimal(cost));
        let label = if is_alone { title.clone() } else { grouped(fit.size()) };
        Mark { x: axes.x(fit.size()), y: axes.y(cost), is_goal, label, label_at: None, title }
    };
    let mut goals: Vec<Fit> =
        fits.iter().filter_map(|fit| fit.allocator().fit(fit.shrink_to()?).ok()).collect();
    goals.retain(|goal| fits.iter().all(|fit| fit.size() != goal.size()));
    goals.sort_by_key(Fit::size);
    goals.dedup_by_key(|goal| goal.size());
    let asked = fits.iter().map(|fit| mark(fit, false));
    let mut marks: Vec<Mark> = goals.iter().map(|goal| mark(goal, true)).chain(asked).collect();
    place_labels(&mut marks);
    marks
}

/// Gives each label the nearest place in the plot that no dot or other label has taken.
fn place_labels(marks: &mut [Mark]) {
    // Each is a middle and a width.
    let mut taken: Vec<(f64, f64, f64)> =
        marks.iter().map(|mark| (mark.x, mark.y, CHARACTER_WIDTH)).collect();
    // The sizes that were asked about come last, and choose first.
    for mark in marks.iter_mut().rev() {
        let width = mark.label.len() as f64 * CHARACTER_WIDTH;
        let upwards = if mark.is_goal { -1.0 } else { 1.0 };
        let rises = (1..12).flat_map(|rows| [upwards, -upwards].map(|sign| sign * f64::from(rows)));
        let mut places = rises.flat_map(|rise| {
            let x = |shift: f64| (mark.x + shift * width).min(RIGHT + 18.0 - width / 2.0);
            [0.0, -0.6, 0.6].map(|shift| {
                (x(shift).max(LEFT + width / 2.0), mark.y - rise * (LABEL_HEIGHT + 1.0))
            })
        });
        let is_free = |&(x, y): &(f64, f64)| {
            let is_clear_of = |&(other_x, other_y, other_width): &(f64, f64, f64)| {
                (x - other_x).abs() >= (width + other_width) / 2.0 + CHARACTER_WIDTH
                    || (y - other_y).abs() >= LABEL_HEIGHT
            };
            (LABEL_HEIGHT / 2.0..BOTTOM - LABEL_HEIGHT / 2.0).contains(&y)
                && taken.iter().all(is_clear_of)
        };
        if let Some((x, y)) = places.find(is_free) {
            taken.push((x, y, width));
            mark.label_at = Some((x - mark.x, (y - mark.y).round()));
        }
    }
}

struct Axes {
    sizes: (u64, u64),
    dearest: f64,
}

impl Axes {
    fn x(&self, size: u64) -> f64 {
        let (first, last) = self.sizes;
        LEFT + (RIGHT - LEFT) * size.saturating_sub(first) as f64 / (last - first) as f64
    }

    fn y(&self, cost: f64) -> f64 {
        BOTTOM - (BOTTOM - TOP) * cost / self.dearest
    }

    fn points(&self, corners: &[(u64, f64)]) -> String {
        corners
            .iter()
            .map(|&(size, cost)| format!("{:.1},{:.1} ", self.x(size), self.y(cost)))
            .collect()
    }
}

/// Multiples of a power of two, because that is where the buckets end.
fn ticks(first: u64, last: u64, position: impl Fn(u64) -> f64) -> Vec<Tick> {
    let step = ((last - first) / 5).next_power_of_two();
    let label = |value: u64| match step.ilog2() / 10 {
        0 => grouped(value),
        power => format!(
            "{} {}i",
            value >> (10 * power),
            ["K", "M", "G", "T", "P", "E"][power as usize - 1]
        ),
    };
    let values = (first.div_ceil(step)..=last / step).map(|index| index * step);
    values.map(|value| Tick { at: position(value), label: label(value) }).collect()
}
