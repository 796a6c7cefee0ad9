//! Reads an object by its pointer map, and finds the slots that may lead somewhere. It needs no
//! claims, so any thread can do it.

use std::sync::Arc;

use crate::graph::{Chunks, Object, Target, untagged};
use crate::schema::{HintId, Slot, UnionSite};

/// What there is to do for one slot of an object.
#[derive(Clone, Copy)]
pub(super) enum Step<'m> {
    Pointer {
        edge: u32,
        address: u64,
        target: Target,
    },
    /// Its live arm is not known, and one of its words leads into a chunk.
    Union(&'m Arc<UnionSite>),
    /// A hint has chosen the arm that the next steps are in.
    HintedArm(HintId),
    /// A slot that its proposer reads for itself.
    Other(&'m Slot),
}

/// Gives each step with the part of the object that its offsets count from.
pub(super) fn read<'m, 'b>(
    chunks: &Chunks<'_>,
    map: &'m [Slot],
    this: Object<'b>,
    found: &mut impl FnMut(Step<'m>, Object<'b>),
) {
    let image = chunks.image;
    for slot in map {
        match slot {
            &Slot::Pointer { offset, edge } => {
                if this.word(offset) != 0 {
                    let address = untagged(this.word(offset));
                    found(Step::Pointer { edge, address, target: chunks.target(address) }, this);
                }
            }
            Slot::Repeat { offset, record, count, stride, each } => {
                let fitting = (this.bytes.len() as u64).saturating_sub(*offset) / stride;
                let count = count.unsigned(image, this.from(*record)).unwrap_or(0);
                for index in 0..fitting.min(count) {
                    read(chunks, each, this.from(offset + index * stride), found);
                }
            }
            Slot::Choice { record, tag, arms } => {
                let value = tag.unsigned(image, this.from(*record));
                let with = |wanted: Option<u64>| arms.iter().find(|(each, _)| *each == wanted);
                if let Some((_, arm)) = with(value).or_else(|| with(None)) {
                    read(chunks, arm, this, found);
                }
            }
            Slot::Union(site) => {
                let mut words = (0..site.size / 8).map(|index| this.word(site.offset + index * 8));
                if let Some((arm, hint)) = site.known_arm(image, this) {
                    hint.into_iter().for_each(|hint| found(Step::HintedArm(hint), this));
                    read(chunks, &arm.pointers, this, found);
                } else if words.any(|word| chunks.around_tagged(word).is_some()) {
                    found(Step::Union(site), this);
                }
            }
            Slot::VirtualBase { offset, entry, base } => {
                let distance = image.word(this.word(*offset).wrapping_sub(*entry));
                if let Some(distance) = distance.filter(|&bytes| bytes < this.bytes.len() as u64) {
                    read(chunks, base, this.from(offset + distance), found);
                }
            }
            Slot::Hinted { .. } | Slot::MaybeSet { .. } | Slot::Container { .. } => {
                found(Step::Other(slot), this);
            }
        }
    }
}
