//! One walker for each shape of container. Each gives `None` where the records do not check out.

mod arrays;
pub(super) mod shared;
mod tables;
mod trees;

use super::{pointers, tags};
use crate::graph::{Object, Target};
use crate::schema::shapes::Container;
use crate::typing::claims::{Evidence, Proposal, Via};
use crate::typing::tracer::Tracer;

pub(in crate::typing) fn walk(
    tracer: &mut Tracer<'_>,
    container: &Container,
    this: Object<'_>,
    via: Via,
) -> Option<()> {
    let image = tracer.chunks.image;
    match container {
        Container::Array(array) => arrays::array(tracer, array, this, via).map(drop),
        Container::Ring(ring) => arrays::ring(tracer, ring, this, via),
        Container::Blocks(blocks) => arrays::blocks(tracer, blocks, this, via),
        Container::Unsized(pointer) => arrays::unsized_value(tracer, pointer, this, via),
        Container::Nodes(nodes) => trees::nodes(tracer, nodes, this, via),
        Container::BTree(tree) => trees::b_tree(tracer, tree, this, via),
        Container::OpenTable(table) => tables::open(tracer, table, this, via),
        Container::ChainedTable(table) => tables::chained(tracer, table, this, via),
        Container::Shared(pointer) => shared::walk(tracer, pointer, this, via),
        Container::Cells { start, length } => {
            let bytes = length.unsigned(image, this)?.checked_mul(8)?;
            tags::follow_cells(tracer, image.bytes(start.unsigned(image, this)?, bytes)?, via);
            Some(())
        }
        Container::Erased { address, manager } => {
            let (chunk, schema) =
                (tracer.chunks.starting_at(this.word(*address))?, &mut tracer.schema);
            match schema.classes.managed_by(&mut schema.types, image, this.word(*manager)) {
                Some(ty)
                    if tracer.chunks.fills(chunk, tracer.size_of(ty)) && tracer.size_of(ty) > 8 =>
                {
                    let object = Proposal::new(
                        tracer.packed(ty, 0),
                        Evidence::Container,
                        1,
                        tracer.size_of(ty),
                    );
                    tracer.propose(chunk, via, object);
                }
                // A small object is kept in place, and may itself start with a pointer.
                _ => pointers::follow_opaque(tracer, (chunk, 0), via, Object::default()),
            }
            Some(())
        }
        Container::Unique { address, .. } => {
            let address = address.unsigned(image, this).filter(|&address| address != 0)?;
            pointers::follow(tracer, address, via, this);
            Some(())
        }
    }
}

/// The chunk that starts where an owner points.
#[inline]
fn owned_chunk(tracer: &mut Tracer<'_>, address: u64, via: Via) -> Option<u32> {
    match tracer.chunks.target(address) {
        Target::Start(chunk) => return Some(chunk),
        Target::Free => tracer.sink.note_stale(via.edge),
        Target::Inside(..) | Target::Outside => {}
    }
    None
}
