//! Works out which arm of a C union is live, from a tag beside it.
//!
//! An enumerator that is named after an arm settles it. Otherwise the objects with each value of
//! the tag vote: the arm whose pointers all make sense, if it is the only one.

use std::rc::Rc;

use foldhash::HashMap;

use super::hints::{Bound, Condition};
use super::plan::{Cursor, Plan};
use super::plausibility::Verdict;
use super::siblings::words;
use super::tracer::{Object, Tracer};
use slabfit_binary::program::{Field, Shape, Type, TypeId};

const TAG_WORDS: [&str; 6] = ["type", "kind", "tag", "which", "op", "tt"];
/// After this many objects with one value of the tag, more votes change nothing.
const MAX_VOTES: u32 = 256;

pub(super) struct UnionSite {
    /// Tells this site from the others.
    number: usize,
    offset: u64,
    size: u64,
    /// For pointers in it that lead to no type.
    edge: u32,
    arms: Vec<Arm>,
    /// With its offset in the object, and the size of its type.
    tag: Option<(Field, u64)>,
    /// The arm for each value of the tag, where the names tell.
    named: HashMap<u64, usize>,
    /// Conditions on the record at an offset, each with the arm that it makes live.
    hinted: Vec<(u64, Condition, usize)>,
}

struct Arm {
    ty: TypeId,
    plan: Plan,
}

#[derive(Default)]
pub(super) struct PendingUnions {
    /// Each with the address and the holder of its object.
    pending: Vec<(Rc<UnionSite>, u64, u32)>,
    /// By site and value of the tag.
    votes: HashMap<(usize, u64), Votes>,
}

#[derive(Clone, Default)]
struct Votes {
    count: u32,
    /// For each arm, on its own values and on what they point to.
    arms: Vec<(Verdict, Verdict)>,
}

impl Votes {
    fn winner(&self) -> Option<usize> {
        let sound =
            || self.arms.iter().enumerate().filter(|(_, (own, _))| own.faults == 0 && own.hits > 0);
        let score = |(own, pointees): &(Verdict, Verdict)| {
            (pointees.faults == 0, own.hits, pointees.rank())
        };
        let best = sound().map(|(_, verdicts)| score(verdicts)).max()?;
        let mut leaders = sound().filter(|(_, verdicts)| score(verdicts) == best);
        leaders.next().filter(|_| leaders.next().is_none()).map(|(arm, _)| arm)
    }
}

impl Tracer<'_> {
    /// The nearest member before the union at `position`, or else after it, that looks like a tag.
    pub(super) fn discriminator(
        &self,
        record: &Type,
        position: usize,
        start: u64,
    ) -> Option<Field> {
        let (before, after) = record.fields.split_at(position);
        let nearest = || before.iter().rev().chain(after);
        let is_enum = |field: &&Field| matches!(self.types[field.ty].shape, Shape::Enum { .. });
        let is_named_so = |field: &&Field| {
            matches!(self.types[field.ty].shape, Shape::Integer { .. } | Shape::Enum { .. })
                && words(&field.name).iter().any(|word| TAG_WORDS.contains(&word.as_str()))
        };
        let found = nearest().find(is_named_so).or_else(|| nearest().find(is_enum))?;
        Some(Field { offset: start + found.offset, ..found.clone() })
    }

    pub(super) fn union_site(&mut self, id: TypeId, cursor: &Cursor) -> Option<Rc<UnionSite>> {
        let union = self.types.get(id);
        let mut arms = Vec::new();
        for field in &union.fields {
            let arm = Cursor { discriminator: None, ..Self::at_member(cursor, field) };
            arms.push(Arm { ty: field.ty, plan: self.plan_at(field.ty, &arm) });
        }
        if arms.iter().all(|arm| arm.plan.is_empty()) {
            return None;
        }
        let tag = cursor.discriminator.clone().or_else(|| self.common_tag(&union, cursor.offset));
        let named = tag.as_ref().map(|tag| self.arms_by_name(tag.ty, &union)).unwrap_or_default();
        let hinted = cursor.hints_here().filter_map(|(record, hint)| {
            let Bound::Arm { name, when } = hint else { return None };
            Some((record, when.clone(), union.fields.iter().position(|field| field.name == *name)?))
        });
        let hinted = hinted.collect();
        let edge = self.add_edge(id, cursor);
        let tag = tag.map(|tag| (self.types[tag.ty].size, tag)).map(|(size, tag)| (tag, size));
        let (number, offset, size) = (edge as usize, cursor.offset, union.size);
        Some(Rc::new(UnionSite { number, offset, size, edge, arms, tag, named, hinted }))
    }

    /// An enum that every arm is, or starts with.
    fn common_tag(&self, union: &Type, start: u64) -> Option<Field> {
        let first =
            |arm: &'_ Field| self.types[arm.ty].fields.first().cloned().unwrap_or(arm.clone());
        let tag = first(union.fields.first()?);
        let is_common = union
            .fields
            .iter()
            .all(|arm| self.types[first(arm).ty].identity == self.types[tag.ty].identity);
        let is_enum = matches!(self.types[tag.ty].shape, Shape::Enum { .. });
        (is_common && is_enum).then_some(Field { offset: start + tag.offset, ..tag })
    }

    /// `SHAPE_CIRCLE` selects the arm `circle`, `as_circle`, or one that points to a `struct circle`.
    fn arms_by_name(&mut self, tag: TypeId, union: &Type) -> HashMap<u64, usize> {
        let tag = self.types.get(tag);
        let Shape::Enum { values } = &tag.shape else { return HashMap::default() };
        let mut names = Vec::new();
        for arm in &union.fields {
            let pointee = self.types.pointee(arm.ty);
            let of = &self.types[if self.types[arm.ty].is_pointer() { pointee } else { arm.ty }];
            let own = words(&arm.name).into_iter().filter(|word| word != "as").collect::<String>();
            names
                .push([own, if of.is_record() { words(&of.name).concat() } else { String::new() }]);
        }
        let arm_for = |(enumerator, value): &(String, i64)| {
            let words = words(enumerator);
            // The longest ending of the enumerator that names any arm must name just one.
            let endings = (0..words.len()).map(|start| words[start..].concat());
            let matching = endings.map(|ending| {
                (0..names.len()).filter(|&arm| names[arm].contains(&ending)).collect::<Vec<usize>>()
            });
            match matching.into_iter().find(|arms| !arms.is_empty())?.as_slice() {
                [only] => {
                    Some((*value as u64 & u64::MAX >> (64 - 8 * tag.size.clamp(1, 8)), *only))
                }
                _ => None,
            }
        };
        values.iter().filter_map(arm_for).collect()
    }

    pub(super) fn scan_union(&mut self, site: &Rc<UnionSite>, object: Object<'_>) {
        let holds = |(record, when, _): &&(u64, Condition, usize)| {
            when.holds(self.image, object.from(*record))
        };
        let hinted = site.hinted.iter().find(holds).map(|(.., arm)| arm);
        if let Some(&arm) = hinted.or_else(|| site.named.get(&site.tag_in(object)?)) {
            return self.scan(&site.arms[arm].plan, object);
        }
        let words = (0..site.size / 8).map(|index| object.word(site.offset + index * 8));
        let leads_anywhere = words.into_iter().any(|word| self.map.around(word).is_some());
        if let Some(address) = object.address.filter(|_| leads_anywhere) {
            self.pass.unions.pending.push((Rc::clone(site), address, object.holder));
        }
    }

    /// Whether any were pending.
    pub(super) fn settle_unions(&mut self) -> bool {
        let pending = std::mem::take(&mut self.pass.unions.pending);
        let image = self.image;
        let object = |&(_, address, holder): &(_, u64, u32)| Object {
            bytes: image.bytes_from(address).unwrap_or_default(),
            address: Some(address),
            holder,
        };
        for each in &pending {
            let Some(value) = each.0.tag_in(object(each)) else { continue };
            let mut votes =
                self.pass.unions.votes.remove(&(each.0.number, value)).unwrap_or_default();
            self.vote(&each.0, object(each), &mut votes);
            self.pass.unions.votes.insert((each.0.number, value), votes);
        }
        for each in &pending {
            let (site, object) = (&each.0, object(each));
            let winner = match site.tag_in(object) {
                Some(value) => self.pass.unions.votes[&(site.number, value)].winner(),
                None => {
                    let mut votes = Votes::default();
                    self.vote(site, object, &mut votes);
                    votes.winner()
                }
            };
            if let Some(arm) = winner {
                self.scan(&site.arms[arm].plan, object);
                continue;
            }
            for index in 0..site.size / 8 {
                if let Some(chunk) = self.map.starting_at(object.word(site.offset + index * 8)) {
                    self.note_untyped(chunk, site.edge);
                }
            }
        }
        !pending.is_empty()
    }

    fn vote(&mut self, site: &UnionSite, object: Object<'_>, votes: &mut Votes) {
        if votes.count == MAX_VOTES {
            return;
        }
        votes.count += 1;
        votes.arms.resize(site.arms.len(), Default::default());
        let bytes = object.from(site.offset).bytes;
        for (arm, (own, pointees)) in site.arms.iter().zip(&mut votes.arms) {
            *own += self.judge(arm.ty, bytes);
            *pointees += self.judge_pointees(arm.ty, bytes);
        }
    }
}

impl UnionSite {
    fn tag_in(&self, object: Object<'_>) -> Option<u64> {
        let (tag, size) = self.tag.as_ref()?;
        tag.read(object.bytes, *size)
    }
}
