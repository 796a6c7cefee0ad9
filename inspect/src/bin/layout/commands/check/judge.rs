//! Measures each type against each rule that covers it.

use anyhow::bail;
use slabfit_inspect::{Catalog, Definition};
use slabfit_layout::{BitRange, Bits, Record, Role};

use super::budget::{Budget, Rule};
use crate::commands::diff::change::{Kind, TypeChange};
use crate::commands::diff::leaves::leaves;
use crate::commands::diff::pairing::forerunner;
use crate::config::toml_file::{Place, Said};
use crate::nearest::suggestion;
use crate::render::text::{amount, counted, grouped, listed};
use crate::selection;

/// Of the members behind a type's growth, how many are named.
const MAX_CULPRITS: usize = 5;

#[derive(Default)]
pub(crate) struct Verdict<'a> {
    pub(crate) breaches: Vec<Breach<'a>>,
    /// Each rule counts once for each type that it covers.
    pub(crate) checks: u64,
    pub(crate) types: Vec<&'a Definition>,
    /// What could not be checked in full.
    pub(crate) warnings: Vec<String>,
}

pub(crate) struct Breach<'a> {
    pub(crate) definition: &'a Definition,
    /// The key in the budget file.
    pub(crate) rule: &'static str,
    /// Where the budget says so.
    pub(crate) place: Place,
    /// Goes after the name of the type.
    pub(crate) message: String,
    pub(crate) actual: Option<u64>,
    pub(crate) limit: Option<u64>,
}

pub(crate) fn judge<'a>(
    catalog: &'a Catalog,
    budgets: &[Budget],
    baseline: Option<&Catalog>,
) -> anyhow::Result<Verdict<'a>> {
    let mut verdict = Verdict::default();
    for budget in budgets {
        let Said { text, place } = &budget.types;
        let matched = selection::matching(catalog, text).map_err(|error| place.error(error))?;
        for (rule, place) in &budget.rules {
            verdict.apply(rule, place, &matched)?;
        }
        match (&budget.no_growth, baseline) {
            (Some((true, place)), None) => {
                bail!(place.error("`no_growth` needs a baseline. Give --baseline SNAPSHOT"))
            }
            (None, None) | (Some((false, _)), _) if budget.rules.is_empty() => {
                bail!(
                    place.error(format!("`{text}` has no limit. Give it one, such as `max_size`"))
                )
            }
            (Some((true, place)), Some(baseline)) => {
                verdict.compare(&matched, baseline, place, true)?
            }
            (None, Some(baseline)) => {
                verdict.compare(&matched, baseline, place, budget.rules.is_empty())?
            }
            _ => {}
        }
        verdict.types.extend(matched);
    }
    selection::in_catalog_order(&mut verdict.types);
    Ok(verdict)
}

impl<'a> Verdict<'a> {
    fn apply(
        &mut self,
        rule: &Rule,
        place: &Place,
        types: &[&'a Definition],
    ) -> anyhow::Result<()> {
        if let Rule::Apart(names) = rule {
            return self.keep_apart(names, place, types);
        }
        for &definition in types {
            let (record, size) = (definition.record(), definition.record().size());
            let bytes = counted(size, "byte");
            let (key, actual, limit, finding) = match *rule {
                Rule::Size(most) => ("max_size", Some(size), most, format!("is {bytes}")),
                Rule::Padding(most) => {
                    let padding = self.padding(definition, most);
                    let finding =
                        format!("has {} of padding{}", amount(padding), reorder_hint(record));
                    ("max_padding", Some(padding.bytes_rounded_up()), most, finding)
                }
                Rule::CacheLines { most, line_size } => {
                    let lines = size.div_ceil(line_size);
                    let finding = format!(
                        "is {bytes}, which is {} of {line_size}",
                        counted(lines, "cache line")
                    );
                    ("max_cache_lines", Some(lines), most, finding)
                }
                Rule::ChunkBytes { most, allocator } => {
                    let chunk = allocator.chunk_bytes(size);
                    let takes = chunk.map_or("fits no chunk".to_owned(), |chunk| {
                        format!("takes {}", grouped(chunk))
                    });
                    ("max_bytes", chunk, most, format!("is {bytes} and {takes} under {allocator}"))
                }
                Rule::Apart(_) => continue,
            };
            self.checks += 1;
            if actual.is_none_or(|actual| actual > limit) {
                let message = format!("{finding}; the budget is {}", grouped(limit));
                let (place, limit) = (place.clone(), Some(limit));
                self.breaches.push(Breach { definition, rule: key, place, message, actual, limit });
            }
        }
        Ok(())
    }

    fn padding(&mut self, definition: &Definition, most: u64) -> Bits {
        let coverage = definition.record().coverage();
        let unknown: Bits = coverage.unknown().iter().map(|range| range.size()).sum();
        let limit = Bits::from_bytes(most);
        if coverage.padding() <= limit && coverage.padding() + unknown > limit {
            self.warnings.push(format!(
                "{} may be over its max_padding: the debug info does not say how {} of it are used",
                definition.name(),
                amount(unknown)
            ));
        }
        coverage.padding()
    }

    fn keep_apart(
        &mut self,
        names: &[Said],
        place: &Place,
        types: &[&'a Definition],
    ) -> anyhow::Result<()> {
        let mut is_checked = false;
        let mut first_miss = None;
        for &definition in types {
            let located = names.iter().map(|name| Ok((&name.text, locate(definition, name)?)));
            let located: Vec<_> = match located.collect::<anyhow::Result<_>>() {
                Ok(located) => located,
                Err(miss) => {
                    first_miss.get_or_insert(miss);
                    continue;
                }
            };
            is_checked = true;
            self.checks += 1;
            for (index, (name, range)) in located.iter().enumerate() {
                for (other, other_range) in
                    located[index + 1..].iter().filter(|(_, other)| other.overlaps(*range))
                {
                    let at = grouped(range.start().max(other_range.start()).bytes());
                    let message = format!("has {name} and {other} sharing bytes at offset {at}");
                    let place = place.clone();
                    self.breaches.push(Breach {
                        definition,
                        rule: "no_overlap",
                        place,
                        message,
                        actual: None,
                        limit: None,
                    });
                }
            }
        }
        match first_miss {
            Some(miss) if !is_checked => return Err(miss),
            Some(miss) => self
                .warnings
                .push(format!("{miss} The rule covers only the types that have every member.")),
            None => {}
        }
        Ok(())
    }

    /// If the comparison `is_required`, a baseline that has none of the types is a mistake.
    fn compare(
        &mut self,
        types: &[&'a Definition],
        baseline: &Catalog,
        place: &Place,
        is_required: bool,
    ) -> anyhow::Result<()> {
        let mut newcomers = Vec::new();
        for &definition in types {
            let all = baseline.definitions();
            let first = all.partition_point(|other| other.name() < definition.name());
            let namesakes: Vec<_> =
                all[first..].iter().take_while(|other| other.name() == definition.name()).collect();
            let Some(old) = forerunner(definition, &namesakes) else {
                newcomers.push(definition.name());
                continue;
            };
            self.checks += 1;
            let (was, is) = (old.record().size(), definition.record().size());
            if is > was {
                let message = format!(
                    "grew from {} to {} bytes{}",
                    grouped(was),
                    grouped(is),
                    culprits(old, definition)
                );
                let (place, actual, limit) = (place.clone(), Some(is), Some(was));
                self.breaches.push(Breach {
                    definition,
                    rule: "no_growth",
                    place,
                    message,
                    actual,
                    limit,
                });
            }
        }
        if newcomers.len() == types.len() {
            let fault = format!(
                "the baseline has no `{}`, so its growth is not checked. Take the snapshot again",
                newcomers[0]
            );
            if is_required {
                bail!(place.error(fault));
            }
            self.warnings.push(format!("{place}: {fault}"));
        }
        Ok(())
    }
}

fn reorder_hint(record: &Record) -> String {
    let best = record.best_size().filter(|best| best.size() < record.size());
    best.map(|best| format!(" (reordering frees {})", grouped(record.size() - best.size())))
        .unwrap_or_default()
}

fn culprits(old: &Definition, new: &Definition) -> String {
    let change = TypeChange::new(old, new);
    let members = change.members();
    let grown = members.iter().filter(|member| {
        member.latest().member.size() > member.old.and_then(|old| old.member.size())
    });
    let mut names: Vec<String> = grown
        .map(|member| {
            format!(
                "{} {}",
                member.latest().path,
                if member.kind() == Kind::Added { "is new" } else { "grew" }
            )
        })
        .collect();
    if names.len() > MAX_CULPRITS {
        let rest = names.drain(MAX_CULPRITS - 1..).count();
        names.push(format!("{rest} more"));
    }
    if names.is_empty() { String::new() } else { format!(": {}", listed(&names)) }
}

/// The bits of a member, by its dotted path or by the end of that where it is unique.
fn locate(definition: &Definition, name: &Said) -> anyhow::Result<BitRange> {
    let (record, wanted) = (definition.record(), &name.text);
    let all = leaves(record);
    let suffix = format!(".{wanted}");
    let ending: Vec<_> = all.iter().filter(|leaf| leaf.path.ends_with(&suffix)).collect();
    let range = match (follow(record, wanted), &ending[..]) {
        (Some(range), _) => range,
        (None, [only]) => only.range(),
        (None, []) => {
            let nearest = suggestion(wanted, all.iter().map(|leaf| leaf.path.as_str()));
            bail!(
                name.place
                    .error(format!("{} has no member `{wanted}`.{nearest}", definition.name()))
            )
        }
        (None, several) => {
            let paths: Vec<&str> = several.iter().map(|leaf| leaf.path.as_str()).collect();
            bail!(name.place.error(format!("`{wanted}` is ambiguous among {}.", listed(&paths))))
        }
    };
    range.ok_or_else(|| {
        name.place.error(format!("the debug info does not say where `{wanted}` is."))
    })
}

/// `None` if there is no such member, and `Some(None)` if its place is not known.
fn follow(record: &Record, path: &str) -> Option<Option<BitRange>> {
    let (first, rest) =
        path.split_once('.').map_or((path, None), |(first, rest)| (first, Some(rest)));
    let named = record.members().iter().find(|member| member.name() == Some(first));
    let (member, inside) = match (named, rest) {
        (Some(member), None) => return Some(member.range()),
        (Some(member), Some(rest)) => (member, follow(member.ty().record()?, rest)?),
        (None, _) => {
            let mut in_scope =
                record.members().iter().filter(|member| member.role() != Role::Variant);
            in_scope
                .find_map(|member| Some((member, follow(member.transparent_record()?, path)?)))?
        }
    };
    Some(
        member
            .offset()
            .zip(inside)
            .map(|(offset, range)| BitRange::new(offset + range.start(), range.size())),
    )
}
