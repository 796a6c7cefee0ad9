//! Containers that link their chunks together.

use super::owned_chunk;
use crate::graph::Object;
use crate::schema::shapes::{BTree, Nodes};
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
    let sentinel = nodes.sentinel.and_then(|offset| this.from(offset).address);
    let size = nodes.element.offset + Some(nodes.element.stride).filter(|&size| size > 0)?;
    let sizes = [size, size.next_multiple_of(8) + nodes.trailer];
    let (mut next, mut pending) = (nodes.first.unsigned(chunks.image, this), Vec::new());
    while let Some(node) = next.take().or_else(|| pending.pop()) {
        let is_node = node != 0 && Some(node) != sentinel;
        let Some(chunk) = is_node.then(|| owned_chunk(tracer, node, via)).flatten() else {
            continue;
        };
        let Some(requested) = sizes.into_iter().find(|&size| chunks.fills(chunk, size)) else {
            tracer.sink.note_untyped(chunk, via.edge);
            continue;
        };
        if tracer.propose(
            chunk,
            via,
            Proposal::new(nodes.element, Evidence::Container, 1, requested),
        ) {
            let content = chunks.content(chunk);
            for &link in &nodes.links {
                pending.extend(next.replace(content.word(link)));
            }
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
    let height = tree.height.unsigned(image, this).filter(|&height| height < MAX_HEIGHT)?;
    let mut pending = vec![(tree.root.unsigned(image, this)?, height)];
    while let Some((node, height)) = pending.pop() {
        let children = if height > 0 { tree.capacity + 1 } else { 0 };
        let requested = tree.leaf_size + children * 8;
        let chunk =
            owned_chunk(tracer, node, via).filter(|&chunk| chunks.fills(chunk, requested))?;
        let node = chunks.content(chunk);
        let length = tree.length.unsigned(image, node).filter(|&length| length <= tree.capacity)?;
        let mut proposal = Proposal::new(tree.keys, Evidence::Container, length, requested);
        proposal.kind.beside = Some(tree.values);
        if tracer.propose(chunk, via, proposal) && height > 0 {
            pending.extend((0..=length).map(|it| (node.word(tree.leaf_size + it * 8), height - 1)));
        }
    }
    Some(())
}
