//! A diff for programs.

use serde::Serialize;
use slabfit_binary::Catalog;
use slabfit_layout::Bits;
use slabfit_layout::diff::{
    ChangeKind, ConventionChange, DeclarationChange, Diff, Leaf, MemberChange, TypeChange,
};

use super::declarations::{change_name, meaning};
use super::{Setting, new_overlaps};
use crate::report::conventions;

#[derive(Serialize)]
pub(super) struct Report<'a> {
    incomplete: bool,
    changed: Vec<Changed<'a>>,
    added: Vec<&'a str>,
    removed: Vec<&'a str>,
    unchanged_count: u64,
    conventions_compared: bool,
    enums_compared: bool,
    changed_enums: Vec<ChangedEnum<'a>>,
    added_enums: Vec<&'a str>,
    removed_enums: Vec<&'a str>,
    changed_typedefs: Vec<ChangedTypedef<'a>>,
    warnings: Vec<&'a String>,
}

#[derive(Serialize)]
struct ChangedEnum<'a> {
    name: &'a str,
    old_size: Option<u64>,
    new_size: Option<u64>,
    enumerators: Vec<Enumerator<'a>>,
}

#[derive(Serialize)]
struct Enumerator<'a> {
    name: &'a str,
    change: &'static str,
    old: Option<i128>,
    new: Option<i128>,
}

#[derive(Serialize)]
struct ChangedTypedef<'a> {
    name: &'a str,
    old_type: String,
    new_type: String,
    conventions: Vec<Convention<'a>>,
}

#[derive(Serialize)]
struct Convention<'a> {
    change: &'static str,
    member: Option<&'a str>,
    message: String,
}

#[derive(Serialize)]
struct Changed<'a> {
    name: &'a str,
    old_size: u64,
    new_size: u64,
    old_align: Option<u64>,
    new_align: Option<u64>,
    members: Vec<Member<'a>>,
    conventions: Vec<Convention<'a>>,
    /// With each member's `growth_bits`, these two add up to the change in size.
    shared_growth_bits: i128,
    padding_growth_bits: i128,
    flexible_tail: bool,
    crossings: Vec<Crossing>,
    new_overlaps: Vec<Overlap<'a>>,
    new_overlaps_truncated: bool,
}

#[derive(Serialize)]
struct Member<'a> {
    name: &'a str,
    change: &'static str,
    entered_union: bool,
    left_union: bool,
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
    pub(super) fn new(diff: &'a Diff<'a>, inputs: [&'a Catalog; 2], setting: &'a Setting) -> Self {
        let typedefs = diff.changed_typedefs().iter().map(|change| ChangedTypedef {
            name: change.after().name(),
            old_type: meaning(change.before()),
            new_type: meaning(change.after()),
            conventions: change.conventions().iter().map(convention).collect(),
        });
        Self {
            incomplete: setting.is_incomplete,
            changed: diff.changed().iter().map(|change| changed(change, setting)).collect(),
            added: diff.added().iter().map(|definition| definition.name()).collect(),
            removed: diff.removed().iter().map(|definition| definition.name()).collect(),
            unchanged_count: diff.unchanged_count(),
            conventions_compared: diff.has_compared_conventions(),
            enums_compared: diff.has_compared_declarations(),
            changed_enums: diff.changed_enums().iter().map(changed_enum).collect(),
            added_enums: diff.added_enums().iter().map(|each| each.name()).collect(),
            removed_enums: diff.removed_enums().iter().map(|each| each.name()).collect(),
            changed_typedefs: typedefs.collect(),
            warnings: inputs
                .into_iter()
                .flat_map(Catalog::warnings)
                .chain(&setting.mismatches)
                .collect(),
        }
    }
}

fn convention(change: &ConventionChange) -> Convention<'_> {
    Convention {
        change: conventions::kind(change),
        member: change.member(),
        message: conventions::described(change),
    }
}

fn changed_enum<'a>(change: &DeclarationChange<'a>) -> ChangedEnum<'a> {
    let enumerators = change.enumerators().into_iter().map(|each| Enumerator {
        name: each.name(),
        change: change_name(&each),
        old: each.before(),
        new: each.after(),
    });
    ChangedEnum {
        name: change.after().name(),
        old_size: change.before().size(),
        new_size: change.after().size(),
        enumerators: enumerators.collect(),
    }
}

fn changed<'a>(change: &'a TypeChange<'a>, setting: &Setting) -> Changed<'a> {
    let (old, new) = (change.before().record(), change.after().record());
    let (overlaps, new_overlaps_truncated) = new_overlaps(change);
    let crossings = setting.crossings(change).into_iter().map(|(old, new)| Crossing {
        allocator: new.allocator().to_string(),
        old_chunk_bytes: old.chunk_bytes(),
        new_chunk_bytes: new.chunk_bytes(),
        old_bytes_per_object: old.cost().per_object(),
        new_bytes_per_object: new.cost().per_object(),
    });
    let members = change.members().into_iter();
    Changed {
        name: change.name(),
        conventions: change.conventions().iter().map(convention).collect(),
        old_size: old.size(),
        new_size: new.size(),
        old_align: old.align(),
        new_align: new.align(),
        members: members.filter(|each| each.kind() != ChangeKind::Unchanged).map(member).collect(),
        shared_growth_bits: change.shared_growth_bits(),
        padding_growth_bits: change.padding_growth_bits(),
        flexible_tail: old.has_flexible_tail() || new.has_flexible_tail(),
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
        entered_union: change.entered_union(),
        left_union: change.left_union(),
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
