//! Gives each rule of a budget file its types, and ties what is found to the rule's line.

use anyhow::{bail, ensure};
use slabfit_binary::Catalog;
use slabfit_layout::budget::{AbiGate, Baseline, Breach, Caveat, Limit, Verdict};
use slabfit_layout::diff::{NamedRecord, TypeSet, address};

use super::budget::{Budget, BudgetFile, Rule};
use super::scope::{Scope, Scopes};
use super::wording;
use crate::allocators;
use crate::config::toml_file::Place;
use crate::render;
use crate::selection::PathArgs;

#[derive(Default)]
pub(super) struct Outcome<'a> {
    pub(super) findings: Vec<Finding<'a>>,
    /// Each rule counts once for each type that it covers.
    pub(super) checks: u64,
    pub(super) type_count: usize,
    /// The baseline's types that may not grow, and that the input no longer has.
    pub(super) vanished: Vec<NamedRecord<'a>>,
    /// What could not be checked in full, or was overridden. They have been printed.
    pub(super) warnings: Vec<String>,
}

pub(super) struct Finding<'a> {
    pub(super) breach: Breach<'a>,
    /// The key in the budget file.
    pub(super) rule: &'static str,
    /// Where the budget says so.
    pub(super) place: Place,
}

/// If the input `is_baseline_itself`, even what cannot be compared is as it was.
pub(super) fn judge<'a>(
    catalog: &'a Catalog,
    baseline: Option<&'a Catalog>,
    is_baseline_itself: bool,
    file: &BudgetFile,
    paths: &PathArgs,
) -> anyhow::Result<Outcome<'a>> {
    let scopes = Scopes::new(catalog, baseline, file, paths)?;
    let builds = baseline.map(|old| [old, catalog].map(Catalog::types));
    let growth = builds.as_ref().map(|[old, new]| Baseline::new(old, new));
    let (mut gate, mut uncompared) = (None, Vec::new());
    let mut outcome = Outcome { type_count: scopes.type_count(), ..Outcome::default() };
    for scope in scopes.all() {
        let budget = scope.budget;
        ensure_meaningful(&scopes, scope, baseline.is_some())?;
        for rule in &budget.rules {
            let [limited, spared] = scopes.split_by(scope, rule);
            outcome.apply(rule, &limited)?;
            if let Ok(verdict) = rule.limit.judge(&spared) {
                outcome.note_overridden(&verdict, rule.key, &rule.place);
            }
        }
        if let Some(growth) = &growth {
            let [old, new] = scopes.kept_from_growing(scope);
            outcome.compare(growth, &new, budget)?;
            let spared = growth.judge_growth(&scopes.let_grow(scope));
            outcome.note_overridden(&spared, "no_growth", &budget.types.place);
            outcome.vanished.extend(old.into_iter().filter(|old| growth.has_vanished(*old)));
        }
        if let (Some((true, place)), Some([old, new])) = (&budget.abi, &builds) {
            let gate = match &mut gate {
                Some(gate) => gate,
                None => gate.insert(abi_gate(old, new, &scopes)?),
            };
            let verdict = gate.judge(&scopes.held_to_abi(scope));
            outcome.add(&verdict, "abi", place);
            for caveat in verdict.caveats() {
                match caveat {
                    Caveat::UnseenRecords { .. } | Caveat::UndescribedClasses { .. } => {
                        uncompared.push(wording::caveat(caveat));
                    }
                    _ => outcome.warn(wording::caveat(caveat)),
                }
            }
        }
    }
    // A breach is a verdict whatever else is unknown, but a pass is none.
    let has_verdict = uncompared.is_empty() || is_baseline_itself || !outcome.findings.is_empty();
    ensure!(has_verdict, uncompared.join("\n"));
    uncompared.into_iter().for_each(|warning| outcome.warn(warning));
    if let (Some(_), Some(names @ [_, ..])) = (gate, baseline.map(Catalog::declared_classes)) {
        outcome.warn(wording::declared_classes(names));
    }
    outcome.warn_of_vanished();
    let rules = file.budgets.iter().flat_map(|budget| &budget.rules);
    let priced = rules.filter_map(|rule| match rule.limit {
        Limit::MaxChunkBytes { allocator, .. } => Some(allocator),
        _ => None,
    });
    outcome.warnings.extend(allocators::warn(catalog, &priced.collect::<Vec<_>>()));
    Ok(outcome)
}

fn abi_gate<'a>(
    old: &TypeSet<'a>,
    new: &TypeSet<'a>,
    scopes: &Scopes<'a, '_>,
) -> anyhow::Result<AbiGate<'a>> {
    let mut gate = AbiGate::new(old, new);
    scopes.exempt_from_abi().into_iter().for_each(|name| gate.exempt(name));
    for scope in scopes.all() {
        for part in &scope.budget.abi_exempt {
            if scope.types().map(|types| gate.exempt_parts(&types, &part.text)) == [false; 2] {
                let (types, name) = (&scope.budget.types.text, &part.text);
                bail!(part.place.error(format!(
                    "`{types}` has no member, virtual method or enumerator `{name}`"
                )));
            }
        }
    }
    Ok(gate)
}

/// A budget that cannot fail is a mistake, unless it is there to lift another.
fn ensure_meaningful(scopes: &Scopes, scope: &Scope, has_baseline: bool) -> anyhow::Result<()> {
    let budget = scope.budget;
    for (key, switch) in [("no_growth", &budget.no_growth), ("abi", &budget.abi)] {
        if let (Some((true, place)), false) = (switch, has_baseline) {
            bail!(place.error(format!("`{key}` needs a baseline. Give --baseline SNAPSHOT")));
        }
    }
    let is_compared = has_baseline && (budget.no_growth() != Some(false) || budget.is_abi());
    let lifts = budget.no_growth.is_some() || budget.abi.is_some();
    if budget.rules.is_empty() && !is_compared && !(lifts && scopes.is_inside_another(scope)) {
        let fault =
            format!("`{}` has no limit. Give it one, such as `max_size`", budget.types.text);
        bail!(budget.types.place.error(fault));
    }
    Ok(())
}

impl<'a> Outcome<'a> {
    fn add(&mut self, verdict: &Verdict<'a>, rule: &'static str, place: &Place) {
        self.checks += verdict.check_count();
        for breach in verdict.breaches() {
            self.findings.push(Finding { breach: breach.clone(), rule, place: place.clone() });
        }
    }

    fn warn(&mut self, warning: String) {
        render::warning(&warning);
        self.warnings.push(warning);
    }

    /// Releases in which every matching budget held failed here, so the pass is not left unsaid.
    fn note_overridden(&mut self, verdict: &Verdict, key: &str, place: &Place) {
        for breach in verdict.breaches() {
            let breach = wording::breach(breach);
            let note =
                format!("{place}: a narrower budget overrides this `{key}`, under which {breach}");
            self.warn(note);
        }
    }

    fn apply(&mut self, rule: &Rule, types: &[NamedRecord<'a>]) -> anyhow::Result<()> {
        let verdict = rule.limit.judge(types);
        let verdict =
            verdict.map_err(|miss| rule.place_of(miss.member()).error(wording::error(&miss)))?;
        self.add(&verdict, rule.key, &rule.place);
        for caveat in verdict.caveats() {
            let text = wording::caveat(caveat);
            self.warn(match caveat {
                Caveat::PassedOver(miss) => format!("{}: {text}", rule.place_of(miss.member())),
                _ => text,
            });
        }
        Ok(())
    }

    /// A baseline that has none of the types is a mistake, unless the budget has other business.
    fn compare(
        &mut self,
        baseline: &Baseline<'a>,
        types: &[NamedRecord<'a>],
        budget: &Budget,
    ) -> anyhow::Result<()> {
        let place = budget.no_growth.as_ref().map_or(&budget.types.place, |(_, place)| place);
        let verdict = baseline.judge_growth(types);
        self.add(&verdict, "no_growth", place);
        if let (0, Some(first)) = (verdict.check_count(), types.first()) {
            let fault = format!(
                "the baseline has no `{}`, so its growth is not checked. Take the snapshot again",
                first.name()
            );
            if budget.no_growth.is_some() || budget.rules.is_empty() {
                bail!(place.error(fault));
            }
            self.warn(format!("{place}: {fault}"));
        }
        Ok(())
    }

    fn warn_of_vanished(&mut self) {
        self.vanished.sort_by_key(|old| (old.name(), address(old.record())));
        self.vanished.dedup_by_key(|old| address(old.record()));
        if !self.vanished.is_empty() {
            self.warn(wording::vanished(&self.vanished));
        }
    }
}
