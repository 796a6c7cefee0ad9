//! One type's observations from every snapshot, taken together.

use super::observed::{MAX_MEMBERS, MAX_TAG_VALUES, MemberSet, Population, Tag};
use slabfit_layout::{Form, Qualifier, Role, Type};

pub(super) struct Evidence<'a> {
    pub(super) all: &'a [&'a Population],
    /// The snapshot that savings are priced in.
    pub(super) largest: &'a Population,
    /// How many objects were looked into.
    pub(super) observed: u64,
    /// The members that an edit may touch.
    pub(super) candidates: Vec<Candidate<'a>>,
}

pub(super) struct Candidate<'a> {
    /// Among the population's members.
    pub(super) index: usize,
    pub(super) name: &'a str,
    pub(super) ty: &'a Type,
    pub(super) bytes: u64,
    /// How many objects set it.
    pub(super) set: u64,
}

impl Candidate<'_> {
    pub(super) fn bit(&self) -> MemberSet {
        1 << self.index
    }
}

impl<'a> Evidence<'a> {
    pub(super) fn of(all: &'a [&'a Population]) -> Option<Self> {
        let largest = *all.iter().max_by_key(|population| population.count())?;
        let mut evidence = Self { all, largest, observed: 0, candidates: Vec::new() };
        evidence.observed = evidence.patterns().map(|(_, count)| count).sum();
        let record = &largest.record;
        let holds = record.holds(&[]);
        for (index, used) in largest.members.iter().enumerate().take(MAX_MEMBERS) {
            let name = used.name.as_str();
            let member = record.members().iter().find(|member| member.name() == Some(name));
            if let Some(member) = member.filter(|member| member.role() == Role::Data)
                && let Some(bytes @ 1..) = member.ty().size()
                && !record.kind().is_overlay()
                && !is_for_synchronising(member.ty())
                && holds.iter().all(|hold| hold.path() != name)
            {
                let set = evidence.count_setting(1 << index);
                evidence.candidates.push(Candidate { index, name, ty: member.ty(), bytes, set });
            }
        }
        Some(evidence)
    }

    pub(super) fn patterns(&self) -> impl Iterator<Item = (MemberSet, u64)> {
        self.all.iter().flat_map(|population| population.patterns.iter().copied())
    }

    /// How many objects set any of these members.
    pub(super) fn count_setting(&self, members: MemberSet) -> u64 {
        count_setting(self.patterns(), members)
    }

    /// The same as a fraction, in the snapshot where that is highest.
    pub(super) fn highest_fraction(&self, members: MemberSet) -> f64 {
        let fraction = |population: &&Population| {
            let all: u64 = population.patterns.iter().map(|(_, count)| count).sum();
            count_setting(population.patterns.iter().copied(), members) as f64 / all.max(1) as f64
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

/// A lock is all zero between its uses, so no snapshot shows that it is needed. And a new type or a
/// bitfield would defeat `volatile` and `_Atomic`.
fn is_for_synchronising(ty: &Type) -> bool {
    const WORDS: [&str; 12] = [
        "mutex",
        "mtx_t",
        "rwlock",
        "spinlock",
        "lwlock",
        "slock_t",
        "cond_t",
        "condvar",
        "condition_variable",
        "atomic",
        "once_",
        "sem_t",
    ];
    let says_so = |name: &str| {
        let template = name.split('<').next().unwrap_or_default().to_ascii_lowercase();
        WORDS.iter().any(|word| template.contains(word))
    };
    match ty.form() {
        Form::Qualified { qualifier: Qualifier::Volatile | Qualifier::Atomic, .. } => true,
        Form::Qualified { of, .. } | Form::Array { of, .. } => is_for_synchronising(of),
        Form::Typedef { name, of } => says_so(name) || is_for_synchronising(of),
        Form::Record(record) => record.name().is_some_and(says_so),
        _ => false,
    }
}

fn count_setting(patterns: impl Iterator<Item = (MemberSet, u64)>, members: MemberSet) -> u64 {
    patterns.filter(|(set, _)| set & members != 0).map(|(_, count)| count).sum()
}
