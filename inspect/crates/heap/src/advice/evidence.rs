//! One type's observations from every snapshot, taken together.

use std::sync::Arc;

use slabfit_layout::{Form, Member, Record, RecordKind, Role, Type};

use super::observed::{MAX_MEMBERS, MAX_TAG_VALUES, MemberSet, Pattern, Population, Tag};
use super::outline::MAX_FRACTION;
use super::purpose::{self, CACHE_LINE, Purpose};

pub(super) struct Evidence<'a> {
    pub(super) all: &'a [&'a Population],
    /// The snapshot that savings are priced in.
    pub(super) largest: &'a Population,
    pub(super) record: &'a Arc<Record>,
    /// How many objects were looked into.
    pub(super) observed: u64,
    /// The members that an edit may touch.
    pub(super) candidates: Vec<Candidate<'a>>,
    /// One for each of the record's members.
    purposes: Vec<Purpose>,
}

pub(super) struct Candidate<'a> {
    /// Among the population's members.
    pub(super) index: usize,
    pub(super) name: &'a str,
    pub(super) ty: &'a Type,
    pub(super) bytes: u64,
    /// How many objects set it.
    pub(super) set: u64,
    pub(super) purpose: Purpose,
}

impl Candidate<'_> {
    pub(super) fn bit(&self) -> MemberSet {
        1 << self.index
    }
}

impl<'a> Evidence<'a> {
    pub(super) fn of(
        all: &'a [&'a Population],
        largest: &'a Population,
        record: &'a Arc<Record>,
    ) -> Self {
        let purposes = record.members().iter().map(purpose::of).collect();
        let mut evidence =
            Self { all, largest, record, observed: 0, candidates: Vec::new(), purposes };
        evidence.observed = evidence.patterns().map(|pattern| pattern.count).sum();
        let holds = record.holds(&[]);
        let is_union =
            |member: &Member| member.ty().record().is_some_and(|it| it.kind() == RecordKind::Union);
        let has_union = record.members().iter().any(is_union);
        for (index, used) in largest.members.iter().enumerate().take(MAX_MEMBERS) {
            let name = used.name.as_str();
            let Some(at) = record.members().iter().position(|it| it.name() == Some(name)) else {
                continue;
            };
            let (member, purpose) = (&record.members()[at], evidence.purposes[at]);
            // Whatever it is called, an enum beside a union most likely says which arm is live, and so
            // does the integer just before one.
            let selects_arm = match member.ty().underlying().form() {
                Form::Enum { .. } => has_union,
                Form::Named(_) => record.members().get(at + 1).is_some_and(is_union),
                _ => false,
            };
            if let Some(bytes @ 1..) = member.ty().size()
                && member.role() == Role::Data
                && !record.kind().is_overlay()
                && matches!(purpose, Purpose::Plain | Purpose::Extent | Purpose::Code)
                && !selects_arm
                && !largest.header.contains(&used.name)
                && holds.iter().all(|hold| hold.path() != name)
            {
                let (ty, set) = (member.ty(), evidence.count_setting(1 << index));
                evidence.candidates.push(Candidate { index, name, ty, bytes, set, purpose });
            }
        }
        let counted = evidence.counted_arrays();
        evidence.candidates.retain(|candidate| counted & candidate.bit() == 0);
        evidence
    }

    /// The arrays beside a count that is commonly set. They are in use even where they hold zeros.
    fn counted_arrays(&self) -> MemberSet {
        let is_counted = |array: &&Candidate| {
            matches!(array.ty.underlying().form(), Form::Array { .. })
                && array.set == 0
                && self.candidates.iter().any(|count| {
                    count.index.abs_diff(array.index) == 1
                        && count.purpose == Purpose::Extent
                        && self.highest_fraction(count.bit()) > MAX_FRACTION
                })
        };
        self.candidates.iter().filter(is_counted).map(Candidate::bit).sum()
    }

    pub(super) fn has(&self, purpose: Purpose) -> bool {
        self.purposes.contains(&purpose)
    }

    /// What a new order must not move anything across: a header, and padding that keeps members apart.
    pub(super) fn pins(&self) -> Vec<String> {
        let members = self.record.members().iter().zip(&self.purposes);
        let pads = members.filter(|(_, purpose)| **purpose == Purpose::Padding);
        let pads = pads.filter_map(|(member, _)| member.name().map(str::to_owned));
        self.largest.header.iter().cloned().chain(pads).collect()
    }

    /// Whether padding rounds it up to whole cache lines, so that its size is the point.
    pub(super) fn is_sized_on_purpose(&self) -> bool {
        let is_padded = self.purposes.last() == Some(&Purpose::Padding);
        is_padded && self.record.size().is_multiple_of(CACHE_LINE)
    }

    pub(super) fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.all.iter().flat_map(|population| &population.patterns)
    }

    /// How many different objects are among those whose pattern passes. The snapshots may well
    /// hold the same objects, so the one that has most counts.
    pub(super) fn samples(&self, passes: impl Fn(MemberSet) -> bool) -> u64 {
        let of = |population: &&Population| {
            population.patterns.iter().filter(|it| passes(it.set)).map(|it| it.samples).sum()
        };
        self.all.iter().map(of).max().unwrap_or(0)
    }

    /// How many objects set any of these members.
    pub(super) fn count_setting(&self, members: MemberSet) -> u64 {
        count_setting(self.patterns(), members)
    }

    /// The same as a fraction, in the snapshot where that is highest.
    pub(super) fn highest_fraction(&self, members: MemberSet) -> f64 {
        let fraction = |population: &&Population| {
            let all: u64 = population.patterns.iter().map(|pattern| pattern.count).sum();
            count_setting(population.patterns.iter(), members) as f64 / all.max(1) as f64
        };
        self.all.iter().map(fraction).fold(0.0, f64::max)
    }

    pub(super) fn range(&self, index: usize) -> Option<(i128, i128)> {
        let ranges = self.all.iter().filter_map(|population| population.members[index].range);
        ranges.reduce(|(least, most), (low, high)| (least.min(low), most.max(high)))
    }

    /// Those that are tags in every snapshot.
    pub(super) fn tags(&self) -> impl Iterator<Item = Tag> {
        self.largest.tags.iter().filter_map(|tag| {
            let mut merged = Tag { values: Vec::new(), ..tag.clone() };
            for population in self.all {
                for value in &population.tags.iter().find(|it| it.path == tag.path)?.values {
                    match merged.values.iter_mut().find(|known| known.label == value.label) {
                        Some(known) => {
                            known.count += value.count;
                            known.set |= value.set;
                        }
                        None => merged.values.push(value.clone()),
                    }
                }
            }
            (2..=MAX_TAG_VALUES).contains(&merged.values.len()).then_some(merged)
        })
    }

    /// In the order of their declaration.
    pub(super) fn names(&self, members: MemberSet) -> Vec<String> {
        let chosen = self.candidates.iter().filter(|candidate| members & candidate.bit() != 0);
        chosen.map(|candidate| candidate.name.to_owned()).collect()
    }
}

fn count_setting<'a>(patterns: impl Iterator<Item = &'a Pattern>, members: MemberSet) -> u64 {
    patterns.filter(|pattern| pattern.set & members != 0).map(|pattern| pattern.count).sum()
}
