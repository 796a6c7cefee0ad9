//! Gives each rule of a budget file its types, and ties what is found to the rule's line.

use anyhow::bail;
use slabfit_inspect::{Catalog, Definition};
use slabfit_layout::budget::{Baseline, Breach, Caveat, Verdict};
use slabfit_layout::diff::{NamedRecord, TypeSet};

use super::budget::{Budget, Rule};
use super::wording;
use crate::config::toml_file::{Place, Said};
use crate::selection;

#[derive(Default)]
pub(super) struct Outcome<'a> {
    pub(super) findings: Vec<Finding<'a>>,
    /// Each rule counts once for each type that it covers.
    pub(super) checks: u64,
    pub(super) types: Vec<&'a Definition>,
    /// What could not be checked in full.
    pub(super) warnings: Vec<String>,
}

pub(super) struct Finding<'a> {
    pub(super) breach: Breach<'a>,
    /// The key in the budget file.
    pub(super) rule: &'static str,
    /// Where the budget says so.
    pub(super) place: Place,
}

pub(super) fn judge<'a>(
    catalog: &'a Catalog,
    budgets: &[Budget],
    baseline: Option<&'a Catalog>,
) -> anyhow::Result<Outcome<'a>> {
    let baseline = baseline.map(|old| Baseline::new(&old.definitions().iter().collect()));
    let mut outcome = Outcome::default();
    for budget in budgets {
        let Said { text, place } = &budget.types;
        let matched = selection::matching(catalog, text).map_err(|error| place.error(error))?;
        let types: TypeSet = matched.iter().copied().collect();
        for rule in &budget.rules {
            outcome.apply(rule, types.records())?;
        }
        match (&budget.no_growth, &baseline) {
            (Some((true, place)), None) => {
                bail!(place.error("`no_growth` needs a baseline. Give --baseline SNAPSHOT"))
            }
            (None, None) | (Some((false, _)), _) if budget.rules.is_empty() => {
                bail!(
                    place.error(format!("`{text}` has no limit. Give it one, such as `max_size`"))
                )
            }
            (Some((true, place)), Some(baseline)) => {
                outcome.compare(types.records(), baseline, place, true)?
            }
            (None, Some(baseline)) => {
                outcome.compare(types.records(), baseline, place, budget.rules.is_empty())?
            }
            _ => {}
        }
        outcome.types.extend(matched);
    }
    selection::in_catalog_order(&mut outcome.types);
    Ok(outcome)
}

impl<'a> Outcome<'a> {
    fn add(&mut self, verdict: &Verdict<'a>, rule: &'static str, place: &Place) {
        self.checks += verdict.check_count();
        for breach in verdict.breaches() {
            self.findings.push(Finding { breach: breach.clone(), rule, place: place.clone() });
        }
    }

    fn apply(&mut self, rule: &Rule, types: &[NamedRecord<'a>]) -> anyhow::Result<()> {
        let verdict = rule.limit.judge(types);
        let verdict =
            verdict.map_err(|miss| rule.place_of(miss.member()).error(wording::error(&miss)))?;
        self.add(&verdict, rule.key, &rule.place);
        for caveat in verdict.caveats() {
            let text = wording::caveat(caveat);
            self.warnings.push(match caveat {
                Caveat::PassedOver(miss) => format!("{}: {text}", rule.place_of(miss.member())),
                _ => text,
            });
        }
        Ok(())
    }

    /// If the comparison `is_required`, a baseline that has none of the types is a mistake.
    fn compare(
        &mut self,
        types: &[NamedRecord<'a>],
        baseline: &Baseline<'a>,
        place: &Place,
        is_required: bool,
    ) -> anyhow::Result<()> {
        let verdict = baseline.judge_growth(types);
        self.add(&verdict, "no_growth", place);
        if let (0, Some(first)) = (verdict.check_count(), types.first()) {
            let fault = format!(
                "the baseline has no `{}`, so its growth is not checked. Take the snapshot again",
                first.name()
            );
            if is_required {
                bail!(place.error(fault));
            }
            self.warnings.push(format!("{place}: {fault}"));
        }
        Ok(())
    }
}
