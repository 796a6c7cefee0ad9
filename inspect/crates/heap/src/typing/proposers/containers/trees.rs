//! Containers that link their chunks together.

use super::owned_chunk;
use crate::graph::{Chunks, Object};
use crate::schema::shapes::{BTree, Levels, Nodes};
use crate::typing::claims::{Evidence, Proposal, Via};
use crate::typing::tracer::Tracer;

/// A B-tree that is this high would not fit in memory.
const MAX_HEIGHT: u64 = 32;

pub(super) fn nodes(
    tracer: &mut Tracer<'_>,
    nodes: &Nodes,
    this: Object<'_>,
    via: Via,
) -> Option<()> {
    let chunks = tracer.chunks;
    let mut sentinel = nodes.sentinel.and_then(|offset| this.from(offset).address);
    let size = nodes.element.offset + Some(nodes.element.stride).filter(|&size| size > 0)?;
    let sizes = [size, size.next_multiple_of(8) + nodes.trailer];
    let mut pending = vec![nodes.first.unsigned(chunks.image, this).filter(|&it| it != 0)?];
    let header = nodes.is_meshed.then(|| pending[0]);
    while let Some(mut node) = pending.pop() {
        if nodes.is_meshed {
            node = chunks.around(node).map_or(0, |(chunk, _)| chunks.address(chunk));
        }
        let is_node = node != 0 && Some(node) != sentinel;
        let Some(chunk) = is_node.then(|| owned_chunk(tracer, node, via)).flatten() else {
            continue;
        };
        // A mesh also links to its bucket arrays, and its nodes have only one size.
        let Some(requested) = sizes[usize::from(nodes.is_meshed)..]
            .iter()
            .copied()
            .find(|&it| chunks.fills(chunk, it))
        else {
            tracer.note_untyped((chunk, 0), via);
            continue;
        };
        let count = u64::from(Some(node) != header);
        sentinel = sentinel.or(header);
        if tracer.propose(
            chunk,
            via,
            Proposal::new(nodes.element, Evidence::Container, count, requested).with_spare(0),
        ) {
            pending.extend(nodes.links.iter().map(|&link| chunks.content(chunk).word(link)));
        }
    }
    Some(())
}

pub(super) fn b_tree(
    tracer: &mut Tracer<'_>,
    tree: &BTree,
    this: Object<'_>,
    via: Via,
) -> Option<()> {
    let (chunks, image) = (tracer.chunks, tracer.chunks.image);
    let root = tree.root.unsigned(image, this)?;
    let (height, capacity, leaf_size) = match tree.levels {
        Levels::Counted { ref height, capacity, leaf_size } => {
            (height.unsigned(image, this)?, capacity, leaf_size)
        }
        Levels::LeafCapacity(offset) => measure(chunks, tree, root, offset)?,
    };
    let slot_size = tree.keys.stride + tree.values.map_or(0, |values| values.stride);
    let mut pending = vec![(root, Some(height).filter(|&height| height < MAX_HEIGHT)?)];
    while let Some((node, height)) = pending.pop() {
        let requested = leaf_size + if height > 0 { (capacity + 1) * 8 } else { 0 };
        let chunk =
            owned_chunk(tracer, node, via).filter(|&chunk| chunks.fills(chunk, requested))?;
        let node = chunks.content(chunk);
        let length = tree.length.unsigned(image, node).filter(|&length| length <= capacity)?;
        let mut proposal = Proposal::new(tree.keys, Evidence::Container, length, requested);
        proposal.kind.beside = tree.values;
        if tracer.propose(chunk, via, proposal.with_spare((capacity - length) * slot_size))
            && height > 0
        {
            pending.extend((0..=length).map(|it| (node.word(leaf_size + it * 8), height - 1)));
        }
    }
    Some(())
}

/// The height, the capacity of a node and the size of a leaf, where only leaves record a capacity.
fn measure(
    chunks: &Chunks<'_>,
    tree: &BTree,
    root: u64,
    capacity_at: u64,
) -> Option<(u64, u64, u64)> {
    let leaf_size =
        |capacity: u64| (tree.keys.offset + capacity * tree.keys.stride).next_multiple_of(8);
    let recorded = |chunk: u32| chunks.content(chunk).unsigned(capacity_at, 1);
    let top = chunks.starting_at(root)?;
    if let capacity @ 1.. = recorded(top) {
        return Some((0, capacity, leaf_size(capacity)));
    }
    // The root's size leaves few capacities, and the leftmost leaf confirms one.
    let mut capacities = (1..=255).filter(|&it| chunks.fills(top, leaf_size(it) + (it + 1) * 8));
    capacities.find_map(|capacity| {
        let first_child =
            |&node: &u32| chunks.starting_at(chunks.content(node).word(leaf_size(capacity)));
        let mut path = (0..MAX_HEIGHT).zip(std::iter::successors(Some(top), first_child));
        let (height, leaf) = path.find(|(_, node)| recorded(*node) > 0)?;
        (recorded(leaf) == capacity).then_some((height, capacity, leaf_size(capacity)))
    })
}
