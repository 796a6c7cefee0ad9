//! The shortest paths from roots to an object, or to the objects of a type.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::Serialize;
use slabfit_binary::program::TypeId;
use slabfit_binary::text::grouped;

use super::anchors::{self, Anchor};
use super::objects::{Labels, Objects};
use super::place::{self, Place};
use super::result::{as_address, as_sentences};
use super::selection::Owners;
use crate::Gap;
use crate::graph::search::Search;
use crate::schema::ELEMENT;
use crate::typing::{Typing, View};

/// Each of the ways to an address is followed back to its root, which can take millions of steps.
const MAX_PATHS_TO_ADDRESS: usize = 20;
/// Of a longer path, the middle is left out.
const MAX_STEPS: usize = 48;
const MAX_SHAPE_DEPTH: usize = 24;

/// What keeps an object or a type's objects alive. It serialises to the keys of `layout why`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Why {
    /// Whether there are any [`gaps`](Self::gaps).
    pub incomplete: bool,
    /// What could not be seen.
    #[serde(rename = "warnings", serialize_with = "as_sentences")]
    pub gaps: Vec<Gap>,
    /// The executable's file name.
    pub program: String,
    /// The types that the name stands for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<String>,
    /// What lies at the address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// For a type, the one that leads to most bytes first. For an address, the surest and shortest.
    pub paths: Vec<RootPath>,
    /// How many more ways lead to the address.
    pub omitted_paths: u64,
    /// The chunks in question that no root leads to.
    pub unreachable_chunks: u64,
    /// Of those chunks.
    pub unreachable_bytes: u64,
}

/// A path from a root. For a type, it leads to the nearest of the objects that are reached alike.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct RootPath {
    /// Such as `items -> item.next (x 12) -> item.rates`.
    pub path: String,
    /// The root first.
    pub steps: Vec<PathStep>,
    /// The objects that are reached in this way. For an address, the pointers to it.
    pub count: u64,
    /// Of the chunks that it leads to.
    pub chunk_bytes: u64,
}

/// One pointer of a path, or several in a row through the same member.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PathStep {
    /// A variable or a member, or `...` for steps that are left out.
    pub label: String,
    /// How many pointers it stands for.
    pub repeats: u64,
    /// Of the object that the last of them leads to.
    #[serde(serialize_with = "as_address")]
    pub address: u64,
    /// Of that object.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
}

/// A step of a path by its label and its type. A list or a tree is one, however deep it goes.
struct Shape {
    parent: u32,
    label: u32,
    ty: Option<TypeId>,
}

/// The last pointer of a path.
#[derive(Clone, Copy)]
struct Link {
    source: Option<u32>,
    label: u32,
    node: u32,
}

struct Paths<'o, 't, 'a> {
    objects: &'o Objects<'t, 'a>,
    labels: Labels,
    search: Search,
    /// For each node that has been reached, the label of its pointer and the shape of its path.
    arrivals: Vec<(u32, u32)>,
    shapes: Vec<Shape>,
    known_shapes: HashMap<(u32, u32, Option<TypeId>), u32>,
    /// A node that is never passed through, so that every way to it is found.
    goal: Option<u32>,
    /// The first link to the goal of each shape, and how many there are.
    ways: Vec<(Link, u64)>,
    known_ways: HashMap<(u32, u32), usize>,
}

pub(super) fn of_types(typing: &mut Typing<'_>, owners: &Owners<'_>, wanted: &[TypeId]) -> Why {
    let mut labels = Labels::default();
    let anchors = anchors::all(typing, &mut labels);
    let (objects, types) = (Objects::new(typing), &typing.types);
    let has_wanted = |view: &View| {
        view.counted
            .iter()
            .chain([&view.kind.objects])
            .any(|it| wanted.contains(&types[it.ty].identity))
    };
    let is_wanted: Vec<bool> = typing.views.iter().map(has_wanted).collect();
    let is_subject = |node: &u32| {
        objects.claim(*node).view().is_some_and(|view| is_wanted[view])
            && owners.group_of[typing.chunks.get(objects.chunk(*node)).owner() as usize].is_some()
    };
    // A part with no bytes is only a guess, and no pointer leads to it.
    let subjects =
        || (0..objects.count() as u32).filter(is_subject).filter(|&it| objects.bytes(it) > 0);
    let mut paths = Paths::new(&objects, labels, None);
    paths.follow(&anchors, |paths| subjects().all(|node| paths.search.has_reached(node)));

    let mut why = blank(typing);
    why.types = wanted.iter().map(|&ty| types[ty].name.clone()).collect();
    let mut rows = HashMap::default();
    for &node in
        paths.search.order().iter().filter(|&node| is_subject(node) && objects.bytes(*node) > 0)
    {
        let (label, shape) = paths.arrivals[node as usize];
        let row = *rows.entry(shape).or_insert_with(|| {
            why.paths.push(paths.path_to(Link { source: paths.search.parent(node), label, node }));
            why.paths.len() - 1
        });
        why.paths[row].count += u64::from(objects.claim(node).count);
        why.paths[row].chunk_bytes += objects.bytes(node);
    }
    why.paths.sort_by_key(|path| Reverse(path.chunk_bytes));
    for node in subjects().filter(|&node| !paths.search.has_reached(node)) {
        why.unreachable_chunks += 1;
        why.unreachable_bytes += objects.bytes(node);
    }
    why
}

pub(super) fn of_address(typing: &mut Typing<'_>, address: u64) -> Why {
    let mut labels = Labels::default();
    let anchors = anchors::all(typing, &mut labels);
    let objects = Objects::new(typing);
    let mut why = Why { place: Some(place::at(&objects, address)), ..blank(typing) };
    let Some((chunk, offset)) = typing.chunks.around(address) else { return why };
    let goal = objects.at(chunk, offset);
    let mut paths = Paths::new(&objects, labels, Some(goal));
    paths.follow(&anchors, |paths| !paths.ways.is_empty());

    let chunk_bytes = objects.bytes(goal);
    let shown = paths.ways.iter().take(MAX_PATHS_TO_ADDRESS);
    why.paths = shown
        .map(|&(link, count)| RootPath { count, chunk_bytes, ..paths.path_to(link) })
        .collect();
    why.omitted_paths = (paths.ways.len() - why.paths.len()) as u64;
    if why.paths.is_empty() {
        (why.unreachable_chunks, why.unreachable_bytes) = (1, chunk_bytes);
    }
    why
}

fn blank(typing: &Typing<'_>) -> Why {
    let gaps: Vec<_> = typing.heap.gaps.iter().chain(&typing.gaps).cloned().collect();
    let program = typing.image.modules()[0].file_name().to_owned();
    Why { incomplete: !gaps.is_empty(), gaps, program, ..Why::default() }
}

impl<'o, 't, 'a> Paths<'o, 't, 'a> {
    fn new(objects: &'o Objects<'t, 'a>, labels: Labels, goal: Option<u32>) -> Self {
        let (known_shapes, ways, known_ways) = Default::default();
        Self {
            objects,
            labels,
            search: Search::new(objects.count()),
            arrivals: vec![(0, 0); objects.count()],
            shapes: vec![Shape { parent: 0, label: 0, ty: None }],
            known_shapes,
            goal,
            ways,
            known_ways,
        }
    }

    /// Searches from each rank of roots in turn. Words that are likely to be stale are followed only
    /// if `is_done` says that the others were not enough.
    fn follow(&mut self, anchors: &[Anchor], is_done: impl FnOnce(&Self) -> bool) {
        let objects = self.objects;
        for rank in anchors.chunk_by(|a, b| a.rank == b.rank) {
            for anchor in rank {
                self.add(None, objects.target(anchor.pointer), |_| anchor.label);
            }
            while let Some(source) = self.search.pop() {
                objects.pointers(source, |at, node| {
                    self.add(Some(source), node, |labels| labels.of_pointer(objects, source, at));
                });
            }
        }
        if is_done(self) {
            return;
        }
        self.search.rewind();
        while let Some(source) = self.search.pop() {
            objects.other_links(source, |at, node| {
                self.add(Some(source), node, |labels| {
                    labels.named(if at.is_some() { "(spare bytes)" } else { "(the same chunk)" })
                });
            });
            objects.pointers(source, |at, node| {
                self.add(Some(source), node, |labels| labels.of_pointer(objects, source, at));
            });
        }
    }

    #[inline]
    fn add(&mut self, source: Option<u32>, node: u32, label: impl FnOnce(&mut Labels) -> u32) {
        let shape_above = |arrivals: &[(u32, u32)]| source.map_or(0, |it| arrivals[it as usize].1);
        if self.goal == Some(node) {
            let link = Link { source, label: label(&mut self.labels), node };
            let way = *self
                .known_ways
                .entry((shape_above(&self.arrivals), link.label))
                .or_insert_with(|| {
                    self.ways.push((link, 0));
                    self.ways.len() - 1
                });
            self.ways[way].1 += 1;
        } else if self.search.reach(node, source) {
            let label = label(&mut self.labels);
            let shape = self.shape(shape_above(&self.arrivals), label, self.objects.type_of(node));
            self.arrivals[node as usize] = (label, shape);
        }
    }

    fn shape(&mut self, above: u32, label: u32, ty: Option<TypeId>) -> u32 {
        *self.known_shapes.entry((above, label, ty)).or_insert_with(|| {
            let upwards =
                std::iter::successors(Some(above), |&it| Some(self.shapes[it as usize].parent));
            let path: Vec<u32> = upwards.take_while(|&shape| shape != 0).collect();
            let is_record = ty.is_some_and(|ty| self.objects.typing.types[ty].is_record());
            let is_repeat = |&&shape: &&u32| {
                let shape = &self.shapes[shape as usize];
                shape.ty == ty && (is_record || shape.label == label)
            };
            path.iter().find(is_repeat).copied().unwrap_or_else(|| {
                let parent = if path.len() < MAX_SHAPE_DEPTH { above } else { path[1] };
                self.shapes.push(Shape { parent, label, ty });
                self.shapes.len() as u32 - 1
            })
        })
    }

    fn path_to(&self, last: Link) -> RootPath {
        let earlier = |link: &Link| {
            let node = link.source?;
            Some(Link {
                source: self.search.parent(node),
                label: self.arrivals[node as usize].0,
                node,
            })
        };
        let mut runs: Vec<(Link, u64)> = Vec::new();
        for link in std::iter::successors(Some(last), earlier) {
            match runs.last_mut() {
                Some((later, repeats)) if later.label == link.label => *repeats += 1,
                _ => runs.push((link, 1)),
            }
        }
        runs.reverse();
        let step = |&(link, repeats): &(Link, u64)| PathStep {
            label: self.labels.text(link.label).to_owned(),
            repeats,
            address: self.objects.address(link.node),
            type_name: self.objects.type_name(self.objects.type_of(link.node)),
        };
        let steps: Vec<PathStep> = if runs.len() > MAX_STEPS {
            let (head, rest) = runs.split_at(MAX_STEPS / 2);
            let (middle, tail) = rest.split_at(rest.len() - MAX_STEPS / 2);
            let repeats = middle.iter().map(|run| run.1).sum();
            let gap =
                PathStep { label: "...".to_owned(), repeats, ..step(&middle[middle.len() - 1]) };
            head.iter().map(step).chain([gap]).chain(tail.iter().map(step)).collect()
        } else {
            runs.iter().map(step).collect()
        };
        let mut path = String::new();
        for step in &steps {
            path += if path.is_empty() || step.label == ELEMENT { "" } else { " -> " };
            path += &step.label;
            if step.repeats > 1 {
                path += &format!(" (x {})", grouped(step.repeats));
            }
        }
        RootPath { path, steps, ..RootPath::default() }
    }
}
