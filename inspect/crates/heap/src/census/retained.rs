//! What would be freed without each holder.
//!
//! A pointer counts only against what is held no more firmly than its own object is. So a copy that
//! a frame has of a global's pointer takes nothing from that global.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::Serialize;

use super::anchors::{Anchor, Rank};
use super::objects::{Labels, Objects};
use super::queues::Queues;
use super::result::HolderCensus;
use super::selection::Owners;
use crate::graph::dominators::{Depths, Dominators, down_to};
use crate::graph::search::Search;

const MAX_PLACES: usize = 5;

/// The levels at which a node can be held, the firmest first. Those of roots come before these.
const ONLY_BY_STALE_WORDS: u8 = 3;
const UNREACHABLE: u8 = 4;

/// A holder where much memory gathers: it retains much, and no few holders below it explain that.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of `HolderCensus`")]
pub struct Gathering {
    pub path: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub retained_bytes: u64,
}

/// The tree of holders, with siblings of one label as one step: a table's buckets and its nodes go
/// together.
struct Steps<'t> {
    /// For each of typing's holders, its step.
    of_holder: Vec<u32>,
    steps: Vec<Step<'t>>,
}

struct Step<'t> {
    label: &'t str,
    /// From the root of the tree down to itself.
    path: Vec<u32>,
    has_objects: bool,
    is_under_frame: bool,
}

/// Sets the retained bytes of `rows`. `row_of` has the row of each of typing's holders.
pub(super) fn add(
    objects: &Objects<'_, '_>,
    owners: &Owners<'_>,
    (anchors, labels): (&[Anchor], &mut Labels),
    rows: &mut [HolderCensus],
    row_of: &[Option<usize>],
) {
    let (typing, nodes) = (objects.typing, 0..objects.count() as u32);
    let queues = Queues::find(objects, anchors, labels);
    let steps = Steps::new(objects, &queues);
    let (mut levels, search) = levels(objects, anchors);
    let path_of = |node: u32| &steps.of(objects.claim(node).holder).path;
    // What only a frame's variables give a type is held by that frame, whatever else leads to it.
    for node in nodes.clone().filter(|&node| steps.of(objects.claim(node).holder).is_under_frame) {
        levels[node as usize] = levels[node as usize].max(level_of(Rank::Local));
    }
    let whole_path = |node: u32| match levels[node as usize] {
        UNREACHABLE => 0,
        _ => down_to(path_of(node).len() - 1),
    };
    let mut dominators = Dominators::new(nodes.clone().map(whole_path).collect(), search.order());
    drop(search);

    for anchor in anchors {
        let node = objects.target(anchor.pointer);
        if level_of(anchor.rank) <= levels[node as usize] {
            let is_its_step = |step: &str| match anchor.rank {
                Rank::Variable | Rank::Local => {
                    queues.is_end(anchor) || is_on_the_way(labels.text(anchor.label), step)
                }
                Rank::Unnamed | Rank::Incidental => step.starts_with('('),
            };
            dominators.limit(node, 1 | steps.entered(path_of(node), 1, is_its_step));
        }
    }
    while let Some(source) = dominators.pop() {
        let (own, from) = (dominators.of(source), path_of(source));
        objects.pointers(source, |at, node| {
            if levels[source as usize] > levels[node as usize] || node == source {
                return;
            }
            let to = path_of(node);
            if std::ptr::eq(from, to) {
                return dominators.limit(node, own);
            }
            let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
            let mut passed = own & down_to(shared - 1);
            if shared == from.len() {
                let label = labels.of_pointer(objects, source, at);
                passed |= steps.entered(to, shared, |step| may_be_member(labels.text(label), step));
            }
            dominators.limit(node, passed);
        });
    }

    let mut sums: HashMap<(u32, Depths), u64> = HashMap::default();
    let counts = |node: &u32| {
        owners.group_of[typing.chunks.get(objects.chunk(*node)).owner() as usize].is_some()
    };
    for node in nodes.filter(counts).filter(|&node| dominators.of(node) > 1) {
        let key = (objects.claim(node).holder, dominators.of(node));
        *sums.entry(key).or_default() += objects.bytes(node);
    }
    rows.iter_mut().for_each(|row| row.retained_bytes = Some(0));
    for ((mut holder, depths), bytes) in sums {
        for depth in (1..steps.of(holder).path.len()).rev() {
            let row = row_of[queues.first(holder) as usize];
            if let Some(row) = row.filter(|_| depths & bit(depth) != 0) {
                *rows[row].retained_bytes.get_or_insert(0) += bytes;
            }
            holder = typing.holders[holder as usize].parent;
        }
    }
}

/// The few places where most memory gathers, none of them below another.
pub(super) fn gatherings(rows: &[HolderCensus], chunk_bytes: u64) -> Vec<Gathering> {
    // Rows with one path are one place, under the first of them.
    let mut firsts = HashMap::default();
    let places: Vec<usize> = rows
        .iter()
        .enumerate()
        .map(|(index, row)| *firsts.entry(&row.path).or_insert(index))
        .collect();
    let (mut retained, mut in_large_children) = (vec![0; rows.len()], vec![0; rows.len()]);
    rows.iter()
        .zip(&places)
        .for_each(|(row, &place)| retained[place] += row.retained_bytes.unwrap_or(0));
    let parent_of = |place: usize| rows[place].parent.map(|parent| places[parent]);
    for place in 0..rows.len() {
        if let Some(parent) = parent_of(place).filter(|&it| retained[place] >= retained[it] / 10) {
            in_large_children[parent] += retained[place];
        }
    }
    let (mut found, mut is_covered) = (Vec::new(), vec![false; rows.len()]);
    for (place, row) in rows.iter().enumerate() {
        let retained_bytes = retained[place];
        is_covered[place] = parent_of(place).is_some_and(|parent| is_covered[parent]);
        if !is_covered[place]
            && retained_bytes > chunk_bytes / 100
            && in_large_children[place] < retained_bytes - retained_bytes / 5
        {
            is_covered[place] = true;
            found.push(Gathering {
                path: row.path.clone(),
                type_name: row.type_name.clone(),
                retained_bytes,
            });
        }
    }
    found.sort_by_key(|place| Reverse(place.retained_bytes));
    found.truncate(MAX_PLACES);
    found
}

fn level_of(rank: Rank) -> u8 {
    match rank {
        Rank::Variable | Rank::Unnamed => 0,
        Rank::Local => 1,
        Rank::Incidental => 2,
    }
}

/// How firmly each node is held.
fn levels(objects: &Objects<'_, '_>, anchors: &[Anchor]) -> (Vec<u8>, Search) {
    let (mut levels, mut search) =
        (vec![UNREACHABLE; objects.count()], Search::new(objects.count()));
    for level in 0..=ONLY_BY_STALE_WORDS {
        let first = search.order().len();
        for anchor in anchors.iter().filter(|anchor| level_of(anchor.rank) == level) {
            search.reach(objects.target(anchor.pointer), None);
        }
        if level == ONLY_BY_STALE_WORDS && first < objects.count() {
            for source in (0..objects.count() as u32).filter(|&it| levels[it as usize] < level) {
                objects.other_links(source, |_, node| _ = search.reach(node, Some(source)));
            }
        }
        while let Some(source) = search.pop() {
            let mut reach = |node| _ = search.reach(node, Some(source));
            objects.pointers(source, |_, node| reach(node));
            if level == ONLY_BY_STALE_WORDS {
                objects.other_links(source, |_, node| reach(node));
            }
        }
        search.order()[first..].iter().for_each(|&node| levels[node as usize] = level);
    }
    (levels, search)
}

fn bit(depth: usize) -> Depths {
    Depths::checked_shl(1, depth as u32).unwrap_or(0)
}

/// Whether two labels are the same, or one names a member of the other.
fn is_on_the_way(one: &str, other: &str) -> bool {
    let leads_to = |short: &str, long: &str| {
        long.strip_prefix(short).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    leads_to(one, other) || leads_to(other, one)
}

/// False only if the two labels name different members of one type.
fn may_be_member(pointer: &str, step: &str) -> bool {
    let type_of = |label| str::split_once(label, '.').map(|(ty, _)| ty);
    type_of(pointer).is_none() || type_of(pointer) != type_of(step) || is_on_the_way(pointer, step)
}

impl<'t> Steps<'t> {
    fn new(objects: &Objects<'t, '_>, queues: &Queues) -> Self {
        let (typing, mut known) = (objects.typing, HashMap::default());
        let mut steps =
            vec![Step { label: "", path: vec![0], has_objects: false, is_under_frame: false }];
        let mut of_holder = vec![0];
        for number in 1..typing.holders.len() as u32 {
            let holder = &typing.holders[queues.first(number) as usize];
            let (parent, label) =
                (of_holder[holder.parent as usize], &typing.edges[holder.edge as usize].label);
            of_holder.push(*known.entry((parent, label)).or_insert_with(|| {
                let number = steps.len() as u32;
                let path = [&steps[parent as usize].path[..], &[number]].concat();
                let is_under_frame = match parent {
                    0 => typing.edges[holder.edge as usize].is_in_frame,
                    _ => steps[parent as usize].is_under_frame,
                };
                steps.push(Step { label, path, has_objects: false, is_under_frame });
                number
            }));
        }
        for node in 0..objects.count() as u32 {
            steps[of_holder[objects.claim(node).holder as usize] as usize].has_objects = true;
        }
        Self { of_holder, steps }
    }

    #[inline]
    fn of(&self, holder: u32) -> &Step<'t> {
        &self.steps[self.of_holder[holder as usize] as usize]
    }

    /// The steps that a pointer passes, if it is the step at this depth of its target's path. It also
    /// passes those that have no objects between them.
    fn entered(&self, path: &[u32], depth: usize, is_step: impl FnOnce(&str) -> bool) -> Depths {
        let step = |number: &u32| &self.steps[*number as usize];
        if !path.get(depth).is_some_and(|first| is_step(step(first).label)) {
            return 0;
        }
        let empty = path[depth..].iter().take_while(|it| !step(it).has_objects).count();
        down_to(depth + empty) & !down_to(depth - 1)
    }
}
