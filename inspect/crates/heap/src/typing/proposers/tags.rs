//! Objects that name their own type, by a tag in their first four bytes.

use std::rc::Rc;

use super::pointers::{follow_opaque, follow_plain, one_object, propose_or_guess};
use crate::graph::Object;
use crate::schema::{Descriptor, records};
use crate::typing::claims::{Evidence, Via};
use crate::typing::plausibility::judge;
use crate::typing::tracer::Tracer;

const TAG_SIZE: u64 = 4;

/// The struct that the tag at the start of a chunk stands for.
fn tagged_type(tracer: &mut Tracer<'_>, chunk: u32) -> Option<Rc<Descriptor>> {
    let (schema, tag) = (&mut tracer.schema, tracer.chunks.content(chunk).unsigned(0, TAG_SIZE));
    let ty = schema.libraries.tagged_type(&mut schema.types, tag)?;
    Some(schema.descriptor(ty))
}

fn fits(tracer: &Tracer<'_>, tagged: &Descriptor, chunk: u32) -> bool {
    tracer.chunks.fills(chunk, tagged.size)
        || tagged.tail.is_some() && tagged.size <= tracer.chunks.capacity(chunk)
}

fn propose(tracer: &mut Tracer<'_>, tagged: &Descriptor, chunk: u32, via: Via) {
    let proposal = one_object(tracer, tagged, (chunk, 0), Evidence::Tag);
    tracer.propose(chunk, via, proposal);
}

/// Follows a pointer to a struct that starts with a tag.
pub(super) fn follow(
    tracer: &mut Tracer<'_>,
    declared: &Descriptor,
    chunk: u32,
    via: Via,
    from: Object<'_>,
) {
    let is_tag_alone = declared.size == TAG_SIZE;
    let tagged = tagged_type(tracer, chunk);
    let starts_with = |outer, inner| records::has_part(&tracer.schema.types, outer, 0, inner);
    match tagged {
        None if is_tag_alone => follow_opaque(tracer, (chunk, 0), via, from),
        Some(tagged) if is_tag_alone || starts_with(tagged.ty, declared.ty) => {
            if fits(tracer, &tagged, chunk) {
                propose(tracer, &tagged, chunk, via);
            } else {
                follow_plain(tracer, &tagged, (chunk, 0), via, from);
            }
        }
        Some(tagged) if !starts_with(declared.ty, tagged.ty) => tracer.sink.note_stale(via.edge),
        // Some structs are used without their tag being set, and a private struct that extends a
        // tagged one keeps its tag.
        _ => follow_plain(tracer, declared, (chunk, 0), via, from),
    }
}

/// A cell may point to anything, and any first word may pass for a tag. So the cells of a list are
/// taken to lead to tagged objects only if all of them do.
pub(super) fn follow_cells(tracer: &mut Tracer<'_>, cells: &[u8], via: Via) {
    let chunks: Vec<u32> = tracer.chunks.named_in(cells).collect();
    let heading = tracer.sink.tables.holders[via.holder as usize].edge;
    if let Some((ty, hint)) = tracer.schema.edge(heading).holds {
        let hinted = tracer.schema.descriptor(ty);
        for chunk in chunks {
            let evidence =
                if fits(tracer, &hinted, chunk) { Evidence::Hint } else { Evidence::Pointer };
            if hinted.size <= tracer.chunks.capacity(chunk) {
                let proposal = one_object(tracer, &hinted, (chunk, 0), evidence);
                propose_or_guess(tracer, chunk, via, proposal.hinted(hint));
            }
        }
        return;
    }
    let sound_type = |&chunk: &u32| {
        let tagged = tagged_type(tracer, chunk).filter(|tagged| fits(tracer, tagged, chunk))?;
        let content = tracer.chunks.content(chunk).bytes;
        (judge(tracer, tagged.ty, content).faults == 0).then_some(tagged)
    };
    let Some(all) = chunks.iter().map(sound_type).collect::<Option<Vec<_>>>() else {
        return chunks
            .into_iter()
            .for_each(|chunk| follow_opaque(tracer, (chunk, 0), via, Object::default()));
    };
    chunks.into_iter().zip(all).for_each(|(chunk, tagged)| propose(tracer, &tagged, chunk, via));
}
