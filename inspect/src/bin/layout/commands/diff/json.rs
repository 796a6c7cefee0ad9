//! A diff for programs.

use serde::Serialize;
use slabfit_layout::diff::{ChangeKind, Diff, Leaf, MemberChange, TypeChange};
use slabfit_layout::{Allocator, Bits};

use super::new_overlaps;

#[derive(Serialize)]
pub(super) struct Report<'a> {
    incomplete: bool,
    changed: Vec<Changed<'a>>,
    added: Vec<&'a str>,
    removed: Vec<&'a str>,
    unchanged_count: u64,
}

#[derive(Serialize)]
struct Changed<'a> {
    name: &'a str,
    old_size: u64,
    new_size: u64,
    old_align: Option<u64>,
    new_align: Option<u64>,
    members: Vec<Member<'a>>,
    /// With each member's `growth_bits`, these two add up to the change in size.
    shared_growth_bits: i128,
    padding_growth_bits: i128,
    crossings: Vec<Crossing>,
    new_overlaps: Vec<Overlap<'a>>,
    new_overlaps_truncated: bool,
}

#[derive(Serialize)]
struct Member<'a> {
    name: &'a str,
    change: &'static str,
    old: Option<Side<'a>>,
    new: Option<Side<'a>>,
    growth_bits: i128,
    causes: Vec<Cause>,
}

#[derive(Serialize)]
struct Side<'a> {
    name: &'a str,
    r#type: String,
    bit_offset: Option<u64>,
    bit_size: Option<u64>,
}

#[derive(Serialize)]
struct Cause {
    r#type: String,
    old_size: u64,
    new_size: u64,
}

#[derive(Serialize)]
struct Crossing {
    allocator: String,
    old_chunk_bytes: u64,
    new_chunk_bytes: u64,
    old_bytes_per_object: f64,
    new_bytes_per_object: f64,
}

#[derive(Serialize)]
struct Overlap<'a> {
    a: &'a str,
    b: &'a str,
}

impl<'a> Report<'a> {
    pub(super) fn new(diff: &'a Diff<'a>, allocators: &[Allocator], incomplete: bool) -> Self {
        Self {
            incomplete,
            changed: diff.changed().iter().map(|change| changed(change, allocators)).collect(),
            added: diff.added().iter().map(|definition| definition.name()).collect(),
            removed: diff.removed().iter().map(|definition| definition.name()).collect(),
            unchanged_count: diff.unchanged_count(),
        }
    }
}

fn changed<'a>(change: &'a TypeChange<'a>, allocators: &[Allocator]) -> Changed<'a> {
    let (old, new) = (change.before().record(), change.after().record());
    let (overlaps, new_overlaps_truncated) = new_overlaps(change);
    let crossings = allocators.iter().filter_map(|allocator| change.crossing(*allocator));
    let crossings = crossings.map(|(old, new)| Crossing {
        allocator: new.allocator().to_string(),
        old_chunk_bytes: old.chunk_bytes(),
        new_chunk_bytes: new.chunk_bytes(),
        old_bytes_per_object: old.cost().per_object(),
        new_bytes_per_object: new.cost().per_object(),
    });
    let members = change.members().into_iter();
    Changed {
        name: change.after().name(),
        old_size: old.size(),
        new_size: new.size(),
        old_align: old.align(),
        new_align: new.align(),
        members: members.filter(|each| each.kind() != ChangeKind::Unchanged).map(member).collect(),
        shared_growth_bits: change.shared_growth_bits(),
        padding_growth_bits: change.padding_growth_bits(),
        crossings: crossings.collect(),
        new_overlaps: overlaps.into_iter().map(|(a, b)| Overlap { a, b }).collect(),
        new_overlaps_truncated,
    }
}

fn member<'a>(change: MemberChange<'a>) -> Member<'a> {
    let side = |leaf: &'a Leaf| Side {
        name: leaf.path(),
        r#type: leaf.member().ty().to_string(),
        bit_offset: leaf.offset().map(Bits::get),
        bit_size: leaf.member().size().map(Bits::get),
    };
    let causes = change.causes().into_iter();
    Member {
        name: change.latest().path(),
        change: change.kind().name(),
        old: change.before().map(side),
        new: change.after().map(side),
        growth_bits: change.own_growth_bits(),
        causes: causes
            .map(|cause| Cause {
                r#type: cause.ty().to_string(),
                old_size: cause.old_size(),
                new_size: cause.new_size(),
            })
            .collect(),
    }
}
