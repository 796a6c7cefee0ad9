//! What a plan's edits do to the code that uses the edited members.

use std::collections::{BTreeMap, BTreeSet};

use slabfit_layout::Record;
use slabfit_layout::edit::{Outcome, Touched};

use super::arithmetic::Retyped;
use super::arrange::{Braces, Entry};
use super::suspects;
use crate::declaration::tokens::{Token, lex};
use crate::declaration::{Declaration, Refusal, SourceError};
use crate::tree::{Tree, Unit};
use crate::unit::Preprocessed;
use crate::uses::{Use, UseKind, UseSearch};

fn all_entries<'b, 'a>(braces: &'b Braces<'a>) -> Vec<&'b Entry<'a>> {
    let with_inner = |entry: &'b Entry<'a>| entry.inner.iter().flat_map(all_entries).chain([entry]);
    braces.entries.iter().flat_map(with_inner).collect()
}

pub(super) fn check_signed_bits(
    declaration: &Declaration,
    arranged: &[Braces<'_>],
) -> Result<(), SourceError> {
    let mut entries = arranged.iter().flat_map(all_entries);
    let is_new = |entry: &Entry<'_>| entry.planned.is_changed() || entry.source.is_none();
    let Some(entry) = entries.find(|entry| is_new(entry) && entry.planned.is_signed_bit()) else {
        return Ok(());
    };
    let name = entry.planned.member().name().unwrap_or_default();
    let message =
        format!("`{name}` is signed, so in one bit a 1 would read as -1. Retype it as unsigned");
    let at = entry.source.map_or(declaration.head.start, |source| source.position());
    Err(declaration.file.refuse(Refusal::Unsupported, at, message))
}

/// The members that a plan edits, by path.
pub(super) struct Changed {
    /// Removed, or moved to a side struct.
    gone: Vec<String>,
    resized: Vec<String>,
    retyped: Vec<Retyped>,
    shared: Vec<String>,
}

impl Changed {
    pub(super) fn new(outcome: &Outcome, original: &Record, arranged: &[Braces<'_>]) -> Self {
        let touched = outcome.touched();
        let entry_of = |braces, each: &Touched| {
            let member = original.locate(each.path())?.member();
            let is_it =
                |entry: &&Entry<'_>| entry.source.is_some_and(|it| std::ptr::eq(it.member, member));
            Some((member, *all_entries(braces).iter().find(|entry| is_it(entry))?))
        };
        let paths = |is_wanted: &dyn Fn(&Touched) -> bool| {
            touched
                .iter()
                .filter(|each| is_wanted(each))
                .map(|each| each.path().to_owned())
                .collect()
        };
        let change_of = |each: &Touched| {
            let mut found = arranged.iter().filter_map(|braces| entry_of(braces, each));
            let (old, new) = found.find(|(_, new)| new.planned.is_changed())?;
            Some((old, new.planned.member()))
        };
        let retyped = |each: &Touched| {
            let (old, new) = change_of(each)?;
            Retyped::new(each.path(), old, new)
        };
        Self {
            gone: paths(&|each| entry_of(&arranged[0], each).is_none()),
            resized: paths(&|each| {
                change_of(each).is_some_and(|(old, new)| old.size() != new.size())
            }),
            retyped: touched.iter().filter_map(retyped).collect(),
            shared: paths(&Touched::shares_bytes),
        }
    }

    pub(super) fn has_gone(&self) -> bool {
        !self.gone.is_empty()
    }

    /// The units that may use a member whose type changes.
    pub(super) fn units_of_retyped<'t>(
        &self,
        tree: &'t Tree<'_>,
    ) -> Result<Vec<Unit<'t>>, SourceError> {
        if self.retyped.is_empty() {
            return Ok(Vec::new());
        }
        let paths = Vec::from_iter(self.retyped.iter().map(|each| each.path.as_str()));
        Ok(units_using(tree, &paths, |_| ())?.0)
    }

    /// Each mention in these tokens whose expression may change: its position, member and refusal.
    fn harms(&self, tokens: &[Token<'_>]) -> Vec<(usize, &str, String)> {
        let mentions = self.retyped.iter().flat_map(|each| {
            (0..tokens.len()).filter(|&at| tokens[at].text == each.name()).map(move |at| (each, at))
        });
        let harm = |(each, at): (&'_ Retyped, usize)| each.harm(tokens, at, &self.retyped);
        mentions
            .filter_map(|it| Some((tokens[it.1].start, it.0.path.as_str(), harm(it)?)))
            .collect()
    }

    /// Refuses to resize a member that code points to, and says how much is left to do by hand.
    pub(super) fn hand_work(
        &self,
        tree: &Tree<'_>,
        name: &str,
        original: &Record,
    ) -> Result<Vec<String>, SourceError> {
        let retyped = self.retyped.iter().map(|each| &each.path);
        let paths = self.gone.iter().chain(retyped).chain(&self.shared).map(String::as_str);
        let paths: Vec<&str> = paths.collect::<BTreeSet<_>>().into_iter().collect();
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let (units, harms) = units_using(tree, &paths, |unit| {
            let tokens = if self.retyped.is_empty() { Vec::new() } else { unit.own_tokens() };
            let placed = self.harms(&tokens).into_iter().map(|(position, member, message)| {
                let (file, line) = unit.place(position);
                ((file.to_path_buf(), line, member), message)
            });
            placed.collect::<Vec<_>>()
        })?;
        let harms: BTreeMap<_, _> = harms.into_iter().flatten().collect();
        let commands: Vec<_> = units.iter().map(|unit| &unit.command).collect();
        let unproved = |cause: String| SourceError::new(Refusal::Unproved, cause);
        let uses = UseSearch::new(name, original).find_in(&paths, &commands, "the build");
        let uses = uses.map_err(|error| unproved(error.to_string()))?;
        for unit in &units {
            let prefix = format!("{}: ", unit.command.file.display());
            let failure = uses.failures().iter().find(|failure| failure.starts_with(&prefix));
            if let Some(failure) = failure.filter(|_| unit.is_required) {
                return Err(unproved(format!(
                    "the uses of the members cannot be found: {failure}"
                )));
            }
        }
        // The search also matches names in files that cannot see the type.
        let uses = uses.list().iter().filter(|it| it.is_compiled() || tree.can_see(it.file()));
        let is_among =
            |paths: &[String], each: &Use| paths.iter().any(|path| path == each.member());
        let is_pointed_to =
            |each: &&Use| each.kind() == UseKind::Address && is_among(&self.resized, each);
        if let Some(each) = uses.clone().find(is_pointed_to) {
            let message = format!(
                "this takes the address of `{}`, and would go on using it at its old size",
                each.member()
            );
            let place = tree.origin(each.file(), Some(each.line()));
            return Err(SourceError::new(Refusal::Unsupported, message).at(place));
        }
        let harm_of = |each: &Use| {
            if each.is_compiled() {
                return harms.get(&(each.file().to_owned(), each.line(), each.member())).cloned();
            }
            let mut harms = self.harms(&lex(each.text()).tokens).into_iter();
            harms.find_map(|(_, member, message)| (member == each.member()).then_some(message))
        };
        if let Some((each, message)) = uses.clone().find_map(|it| Some((it, harm_of(it)?))) {
            let place = tree.origin(each.file(), Some(each.line()));
            return Err(SourceError::new(Refusal::Unsupported, message).at(place));
        }
        let count = |is_wanted: &dyn Fn(&Use) -> bool, what: &str| {
            let lines =
                uses.clone().filter(|each| is_wanted(each)).map(|it| (it.file(), it.line()));
            let lines: BTreeSet<_> = lines.collect();
            let files: BTreeSet<_> = lines.iter().map(|(file, _)| file).collect();
            let counted = |count: usize, noun| slabfit_binary::text::counted(count as u64, noun);
            let (amount, files) = (counted(lines.len(), "line"), counted(files.len(), "file"));
            (!lines.is_empty())
                .then(|| format!("{what}: {amount} in {files}. `layout uses` lists them."))
        };
        let is_risky = |each: &Use| {
            matches!(each.kind(), UseKind::Test | UseKind::Write)
                && is_among(&self.shared, each)
                && !is_among(&self.gone, each)
        };
        let gone = count(
            &|each| is_among(&self.gone, each),
            "Adapt by hand the uses of members that are gone",
        );
        let shared =
            count(&is_risky, "Check by hand the tests and writes of members that now share bytes");
        Ok(gone.into_iter().chain(shared).collect())
    }
}

/// With what `examine` makes of each.
fn units_using<'t, T: Send>(
    tree: &'t Tree<'_>,
    paths: &[&str],
    examine: impl Fn(&Preprocessed<'_>) -> T + Sync,
) -> Result<(Vec<Unit<'t>>, Vec<T>), SourceError> {
    let names: Vec<&str> = paths.iter().filter_map(|path| path.rsplit('.').next()).collect();
    let files = if tree.is_small() { Vec::new() } else { suspects::of_members(tree, &names) };
    Ok(tree.units(&files, examine)?.into_iter().unzip())
}
