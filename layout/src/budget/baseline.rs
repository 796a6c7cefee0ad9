//! The rule that no type is larger than it was.

use foldhash::{HashMap, HashSet};

use super::verdict::{Verdict, Violation};
use crate::diff::declaration::address;
use crate::diff::pairing::{self, Pairs};
use crate::diff::spelling::stable_name;
use crate::diff::{ChangeKind, NamedRecord, TypeChange, TypeSet};

/// An earlier build, paired with the present one.
#[derive(Debug)]
pub struct Baseline<'a> {
    /// By the address of the new record.
    forerunners: HashMap<usize, NamedRecord<'a>>,
    vanished: HashSet<usize>,
}

impl<'a> Baseline<'a> {
    /// Pairs the types of two builds, as a [`Diff`](crate::diff::Diff) does.
    pub fn new(old: &TypeSet<'a>, new: &TypeSet<'a>) -> Self {
        let Pairs { kept, changed, added, removed, .. } =
            pairing::pair(old.records(), new.records());
        let paired = kept.into_iter().chain(changed.into_iter().map(|(old, new)| (new, old)));
        let all = paired.chain(further_variants(old.records(), &added));
        Self {
            forerunners: all.map(|(new, old)| (address(new.record()), old)).collect(),
            vanished: removed.iter().map(|old| address(old.record())).collect(),
        }
    }

    /// None of `types`, which are among the new, may be larger than it was. One that the baseline
    /// lacks is not checked.
    pub fn judge_growth(&self, types: &[NamedRecord<'a>]) -> Verdict<'a> {
        let mut verdict = Verdict::default();
        for &new in types {
            let Some(&old) = self.forerunners.get(&address(new.record())) else { continue };
            verdict.checks += 1;
            let (old_size, size) = (old.record().size(), new.record().size());
            if size > old_size {
                let culprits = culprits(&TypeChange::new(old, new));
                verdict.add_breach(new, Violation::Growth { old_size, size, culprits });
            }
        }
        verdict
    }

    /// Whether this old type has no counterpart among the new, so that its growth would go unseen.
    pub fn has_vanished(&self, old: NamedRecord<'a>) -> bool {
        self.vanished.contains(&address(old.record()))
    }
}

/// A new `#ifdef` variant must not escape the rule, so each added type that has old namesakes is
/// held to the most alike of them, or else the largest. A further closure is simply new.
fn further_variants<'a>(
    old: &[NamedRecord<'a>],
    added: &[NamedRecord<'a>],
) -> Vec<(NamedRecord<'a>, NamedRecord<'a>)> {
    let mut by_name: HashMap<&str, Vec<NamedRecord>> = HashMap::default();
    for &each in old.iter().filter(|each| stable_name(each.name()) == each.name()) {
        by_name.entry(each.name()).or_default().push(each);
    }
    let mut pairs = Vec::new();
    for newcomers in added.chunk_by(|a, b| a.name() == b.name()) {
        let Some(namesakes) = by_name.get(newcomers[0].name()) else { continue };
        let largest = namesakes.iter().copied().max_by_key(|each| each.record().size());
        let mut forerunners = vec![largest; newcomers.len()];
        for (from, to) in pairing::candidates(namesakes, newcomers).into_iter().rev() {
            forerunners[to] = Some(namesakes[from]);
        }
        pairs.extend(newcomers.iter().copied().zip(forerunners.into_iter().flatten()));
    }
    pairs
}

fn culprits(change: &TypeChange) -> Vec<(String, ChangeKind)> {
    let grown = change.members().into_iter().filter(|member| {
        member.latest().member().size() > member.before().and_then(|old| old.member().size())
    });
    grown.map(|member| (member.latest().path().to_owned(), member.kind())).collect()
}
