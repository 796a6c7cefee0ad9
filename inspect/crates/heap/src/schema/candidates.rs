//! All of the program's structs, indexed for asking which one an object may be.

use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};
use slabfit_binary::program::{Shape, TypeId, Types, Usage};

use super::records;

/// Only a hostile type has more members than this, counting those of its members.
const MAX_VISITS: usize = 10_000;
/// A union with more arms is there for casts, and nobody allocates one.
const MAX_ARMS: usize = 3;

#[derive(Default)]
pub(crate) struct Candidates {
    /// Each with its size, the smallest first.
    by_size: Vec<(u64, TypeId)>,
    /// Those that end in a flexible array, each with that array's offset, the smallest first.
    flexible: Vec<(u64, TypeId)>,
    /// For the identity of a record, the larger ones that have one, each with its offset there.
    embedders: HashMap<TypeId, Vec<(TypeId, u64)>>,
    /// Those among its keys whose lists are sorted, and have the structs that only begin alike too.
    completed: HashSet<TypeId>,
    /// By the names of their first two members.
    by_first_members: HashMap<[String; 2], Vec<TypeId>>,
    usage: Option<Usage>,
}

impl Candidates {
    pub(super) fn new(types: &mut Types<'_>) -> Self {
        let mut all = Self::default();
        let records = types.records_sized(None, 1..=records::MAX_RECORD_SIZE);
        // rustc describes each variant of an enum as a struct of the enum's size.
        let mut variants = HashSet::default();
        for &id in &records {
            if let Shape::Variants(enumeration) = &types[id].shape {
                variants.extend(enumeration.arms.iter().map(|(_, arm)| types[arm.ty].identity));
            }
        }
        for id in records.into_iter().filter(|&id| !variants.contains(&types[id].identity)) {
            // No program can ask for the size of a struct that has no name.
            let is_of_structs = || {
                types[id].fields.iter().all(|arm| types[arm.ty].is_record())
                    && (2..=MAX_ARMS).contains(&types[id].fields.len())
            };
            if !types[id].name.ends_with("(anonymous)")
                && (!matches!(types[id].shape, Shape::Union) || is_of_structs())
            {
                all.add(types, id);
            }
        }
        all.by_size.sort_by_key(|(size, _)| *size);
        all.flexible.sort_by_key(|(offset, _)| *offset);
        all
    }

    fn add(&mut self, types: &Types<'_>, id: TypeId) {
        self.by_size.push((types[id].size, id));
        self.flexible.extend(records::flexible_array(types, id).map(|it| (it.field.offset, id)));
        if let Some(names) = first_members(types, id) {
            self.by_first_members.entry(names).or_default().push(id);
        }
        let mut pending = vec![(id, 0)];
        for _ in 0..MAX_VISITS {
            let Some((part, offset)) = pending.pop() else { break };
            let part = &types[part];
            if part.size < types[id].size
                || records::flexible_array(types, id).is_some()
                    && part.identity != types[id].identity
            {
                self.embedders.entry(part.identity).or_default().push((id, offset));
            }
            let inner = part
                .fields
                .iter()
                .filter(|field| types[field.ty].is_record() && types[field.ty].size > 0);
            pending.extend(inner.map(|field| (field.ty, offset + field.offset)));
        }
    }

    pub(crate) fn sized(&self, sizes: RangeInclusive<u64>) -> impl Iterator<Item = TypeId> {
        let first = self.by_size.partition_point(|(size, _)| size < sizes.start());
        let found = self.by_size[first..].iter().take_while(move |(size, _)| size <= sizes.end());
        found.map(|(_, id)| *id)
    }

    /// Those that end in a flexible array which starts within this many bytes.
    pub(crate) fn flexible(&self, room: u64) -> impl Iterator<Item = TypeId> {
        self.flexible.iter().take_while(move |(offset, _)| *offset <= room).map(|(_, id)| *id)
    }

    /// The larger structs that a pointer to `part` may lead into, each with the part's offset. With an
    /// `offset`, only those that have it there.
    pub(crate) fn around(
        &mut self,
        types: &Types<'_>,
        part: TypeId,
        offset: Option<u64>,
    ) -> &[(TypeId, u64)] {
        let all = self.embedders.entry(types[part].identity).or_default();
        if self.completed.insert(types[part].identity) {
            let alike = first_members(types, part).and_then(|it| self.by_first_members.get(&it));
            let extends = |&&other: &&TypeId| records::begins_like(types, other, part);
            all.extend(alike.into_iter().flatten().filter(extends).map(|&other| (other, 0)));
            all.sort_by_key(|&(_, offset)| offset);
            all.dedup();
        }
        let Some(offset) = offset else { return all };
        &all[all.partition_point(|it| it.1 < offset)..all.partition_point(|it| it.1 <= offset)]
    }

    /// How likely a type is before any object is read: from how many functions point to one, and
    /// how many of those also point to a `holder`.
    pub(crate) fn prior(&mut self, types: &Types<'_>, ty: TypeId, holder: TypeId) -> f32 {
        let program = types.program;
        let usage = self.usage.get_or_insert_with(|| Usage::of(program));
        let both = match types[holder].is_record() && !records::is_same(types, ty, holder) {
            true => usage.count_both(program, &types[ty], &types[holder]),
            false => 0,
        };
        0.5 * (usage.count(program, &types[ty]) as f32).ln_1p() + 0.75 * (both as f32).ln_1p()
    }
}

fn first_members(types: &Types<'_>, id: TypeId) -> Option<[String; 2]> {
    types[id]
        .fields
        .first_chunk()
        .map(|fields: &[_; 2]| fields.each_ref().map(|it| it.name.clone()))
}
