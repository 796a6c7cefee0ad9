//! Which types each budget covers, and where a narrower budget overrides it.

use std::collections::{HashMap, HashSet};

use anyhow::{bail, ensure};
use slabfit_binary::{Catalog, Pattern, Selection};
use slabfit_layout::diff::{NamedRecord, TypeSet, address};

use super::budget::{Budget, BudgetFile, Rule};
use crate::selection::{NOTHING_LEFT, PathArgs};

/// One budget with its types.
pub(super) struct Scope<'a, 'b> {
    pub(super) budget: &'b Budget,
    pattern: Pattern,
    /// In the baseline. Empty if there is none.
    old: Selection<'a>,
    new: Selection<'a>,
}

pub(super) struct Scopes<'a, 'b> {
    all: Vec<Scope<'a, 'b>>,
    /// The indexes of the scopes that have each type, of either build.
    covering: HashMap<Address, Vec<usize>>,
}

/// Of a definition or a declaration, since names are not unique.
type Address = usize;

fn addresses(selection: &Selection) -> impl Iterator<Item = Address> {
    let records = selection.definitions().iter().map(|each| address(*each));
    records.chain(selection.declarations().iter().map(|each| address(*each)))
}

impl<'a> Scope<'a, '_> {
    /// In the baseline and in the input.
    pub(super) fn types(&self) -> [TypeSet<'a>; 2] {
        [self.old.types(), self.new.types()]
    }
}

impl<'a, 'b> Scopes<'a, 'b> {
    pub(super) fn new(
        catalog: &'a Catalog,
        baseline: Option<&'a Catalog>,
        file: &'b BudgetFile,
        paths: &PathArgs,
    ) -> anyhow::Result<Self> {
        let catalogs: Vec<&Catalog> = [catalog].into_iter().chain(baseline).collect();
        let in_file = file.paths.filter(&catalogs).map_err(|error| file.place.error(error))?;
        let filters = [paths.filter(&catalogs)?, in_file];
        let patterns: Vec<_> = file.budgets.iter().map(|it| Pattern::new(&it.types.text)).collect();
        let mut olds = baseline.map(|baseline| baseline.select(&patterns).into_iter());
        let news = catalog.select(&patterns);

        let mut scopes = Self { all: Vec::new(), covering: HashMap::new() };
        let mut is_unmatched = Vec::new();
        for ((budget, pattern), new) in file.budgets.iter().zip(patterns).zip(news) {
            let place = &budget.types.place;
            let new = new.map_err(|error| place.error(error))?;
            let old = match olds.as_mut().and_then(Iterator::next) {
                Some(Err(ambiguous)) if budget.is_abi() => bail!(place.error(ambiguous)),
                Some(Ok(old)) => old,
                _ => catalog.select_none(),
            };
            is_unmatched.push(new.definitions().is_empty());
            let own = budget.paths.filter(&catalogs).map_err(|error| place.error(error))?;
            let mut both = [old, new];
            for filter in filters.iter().chain([&own]).filter(|filter| !filter.is_empty()) {
                Selection::retain_paths_of_both(&mut both, filter);
            }
            for ty in both.iter().flat_map(addresses) {
                scopes.covering.entry(ty).or_default().push(scopes.all.len());
            }
            let [old, new] = both;
            scopes.all.push(Scope { budget, pattern, old, new });
        }
        for (scope, is_unmatched) in scopes.all.iter().zip(is_unmatched) {
            scopes.ensure_matched(scope, is_unmatched, catalog, baseline)?;
        }
        Ok(scopes)
    }

    /// A rename must not turn a check off.
    fn ensure_matched(
        &self,
        scope: &Scope,
        is_unmatched: bool,
        catalog: &Catalog,
        baseline: Option<&Catalog>,
    ) -> anyhow::Result<()> {
        let (budget, place) = (scope.budget, &scope.budget.types.place);
        // A type that is held to its ABI and has gone is a breach, and no slip in the budget.
        let has_gone = scope.new.is_empty() && addresses(&scope.old).any(|ty| self.has_abi(ty));
        let takes_enums = budget.abi.is_some() && budget.rules.is_empty();
        let is_lift_only = takes_enums && !scope.old.is_empty();
        if scope.new.definitions().is_empty() && !has_gone && !is_lift_only {
            ensure!(is_unmatched, place.error(NOTHING_LEFT));
            if !takes_enums || scope.new.is_empty() {
                bail!(place.error(catalog.explain_miss(&scope.pattern)));
            }
        }
        if budget.is_abi() && baseline.is_some() && scope.old.is_empty() {
            bail!(place.error(format!(
                "the baseline has no `{}`, so its ABI is not checked. Take the snapshot again",
                budget.types.text
            )));
        }
        Ok(())
    }

    pub(super) fn all(&self) -> &[Scope<'a, 'b>] {
        &self.all
    }

    /// The input's records, and the enums and typedefs that are held to their ABI.
    pub(super) fn type_count(&self) -> usize {
        let mut types = HashSet::new();
        for scope in &self.all {
            types.extend(scope.new.definitions().iter().map(|each| address(*each)));
            if scope.budget.is_abi() {
                // A record's typedef is no further type.
                let records = scope.new.definitions().iter();
                let aliases: HashSet<&str> = records
                    .flat_map(|it| it.aliases().iter().map(String::as_str).chain([it.name()]))
                    .collect();
                let others =
                    scope.new.declarations().iter().filter(|it| !aliases.contains(it.name()));
                types.extend(others.map(|each| address(*each)));
            }
        }
        types.len()
    }

    fn covering(&self, ty: Address) -> impl Iterator<Item = &Scope<'a, 'b>> {
        self.covering.get(&ty).into_iter().flatten().map(|&index| &self.all[index])
    }

    /// Whether a narrower budget that `has_rule` covers the type too.
    fn is_overridden(
        &self,
        scope: &Scope,
        ty: Address,
        has_rule: impl Fn(&Budget) -> bool,
    ) -> bool {
        let mut others = self.covering(ty).filter(|other| has_rule(other.budget));
        scope.pattern.has_wildcards()
            && others.any(|it| it.pattern.is_narrower_than(&scope.pattern))
    }

    pub(super) fn is_inside_another(&self, scope: &Scope) -> bool {
        let types = addresses(&scope.old).chain(addresses(&scope.new));
        let mut others = types.flat_map(|ty| self.covering(ty));
        // An enum is also held to its ABI by a record that mentions it.
        others.any(|other| scope.pattern.is_narrower_than(&other.pattern))
            || (scope.budget.abi.is_some() && self.all.iter().any(|other| other.budget.is_abi()))
    }

    /// The types that a rule holds for, and those that a narrower budget takes out of it.
    pub(super) fn split_by(&self, scope: &Scope<'a, 'b>, rule: &Rule) -> [Vec<NamedRecord<'a>>; 2] {
        let has_rule = |budget: &Budget| budget.rules.iter().any(|other| other.replaces(rule));
        [false, true].map(|is_spared| {
            records(&scope.new, |ty| self.is_overridden(scope, ty, has_rule) == is_spared)
        })
    }

    /// Unless a budget says so, no type may grow, but for one that the file holds to its ABI: that
    /// rule allows additions.
    fn forbids_growth(&self, budget: &Budget, ty: Address) -> Option<bool> {
        let mut stored = self.covering(ty).filter(|scope| !scope.budget.is_from_flag);
        match budget.no_growth() {
            None if stored.any(|scope| self.is_abi_in_force(scope, ty)) => None,
            stated => Some(stated.unwrap_or(true)),
        }
    }

    fn keeps_from_growing(&self, scope: &Scope, ty: Address) -> bool {
        self.forbids_growth(scope.budget, ty) == Some(true)
            && !self.is_overridden(scope, ty, |other| self.forbids_growth(other, ty).is_some())
    }

    /// In the baseline and in the input.
    pub(super) fn kept_from_growing(&self, scope: &Scope<'a, 'b>) -> [Vec<NamedRecord<'a>>; 2] {
        [&scope.old, &scope.new].map(|side| records(side, |ty| self.keeps_from_growing(scope, ty)))
    }

    /// Those that may grow only because a narrower budget says so.
    pub(super) fn let_grow(&self, scope: &Scope<'a, 'b>) -> Vec<NamedRecord<'a>> {
        records(&scope.new, |ty| {
            self.forbids_growth(scope.budget, ty) == Some(true)
                && !self.covering(ty).any(|other| self.keeps_from_growing(other, ty))
        })
    }

    fn is_abi_in_force(&self, scope: &Scope, ty: Address) -> bool {
        scope.budget.is_abi() && !self.is_overridden(scope, ty, |other| other.abi.is_some())
    }

    fn has_abi(&self, ty: Address) -> bool {
        self.covering(ty).any(|scope| self.is_abi_in_force(scope, ty))
    }

    /// Of the baseline's types.
    pub(super) fn held_to_abi(&self, scope: &Scope<'a, 'b>) -> TypeSet<'a> {
        let mut held = scope.old.clone();
        held.retain(
            |record| self.is_abi_in_force(scope, address(record)),
            |declaration| self.is_abi_in_force(scope, address(declaration)),
        );
        held.types()
    }

    /// The names of the types for which `abi = false` has the last word.
    pub(super) fn exempt_from_abi(&self) -> Vec<&'a str> {
        let mut names = Vec::new();
        for scope in self.all.iter().filter(|it| matches!(it.budget.abi, Some((false, _)))) {
            let mut exempt = scope.old.clone();
            exempt.retain(|it| !self.has_abi(address(it)), |it| !self.has_abi(address(it)));
            names.extend(exempt.definitions().iter().map(|each| each.name()));
            names.extend(exempt.declarations().iter().map(|each| each.name()));
        }
        names
    }
}

fn records<'a>(selection: &Selection<'a>, keeps: impl Fn(Address) -> bool) -> Vec<NamedRecord<'a>> {
    let kept = selection.definitions().iter().filter(|each| keeps(address(**each)));
    kept.map(|&each| each.into()).collect()
}
