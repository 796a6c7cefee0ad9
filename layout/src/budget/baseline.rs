//! The rules that compare a type with what it was.

use foldhash::HashMap;

use super::verdict::{Verdict, Violation};
use crate::diff::pairing::forerunner;
use crate::diff::{ChangeKind, NamedRecord, TypeChange, TypeSet};

/// The types of an earlier build.
#[derive(Debug)]
pub struct Baseline<'a> {
    by_name: HashMap<&'a str, Vec<NamedRecord<'a>>>,
}

impl<'a> Baseline<'a> {
    /// Indexes the earlier types.
    pub fn new(old: &TypeSet<'a>) -> Self {
        let mut by_name: HashMap<&str, Vec<NamedRecord>> = HashMap::default();
        for &record in old.records() {
            by_name.entry(record.name()).or_default().push(record);
        }
        Self { by_name }
    }

    /// None of `types` may be larger than it was. One that the baseline lacks is not checked.
    pub fn judge_growth(&self, types: &[NamedRecord<'a>]) -> Verdict<'a> {
        let mut verdict = Verdict::default();
        for &new in types {
            let namesakes = self.by_name.get(new.name());
            let Some(old) = namesakes.and_then(|namesakes| forerunner(new, namesakes)) else {
                continue;
            };
            verdict.checks += 1;
            let (old_size, size) = (old.record().size(), new.record().size());
            if size > old_size {
                let culprits = culprits(&TypeChange::new(old, new));
                verdict.add_breach(new, Violation::Growth { old_size, size, culprits });
            }
        }
        verdict
    }
}

fn culprits(change: &TypeChange) -> Vec<(String, ChangeKind)> {
    let grown = change.members().into_iter().filter(|member| {
        member.latest().member().size() > member.before().and_then(|old| old.member().size())
    });
    grown.map(|member| (member.latest().path().to_owned(), member.kind())).collect()
}
