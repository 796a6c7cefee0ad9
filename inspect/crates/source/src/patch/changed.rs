//! What a plan's edits do to the code that uses the edited members.

use std::collections::BTreeSet;

use slabfit_layout::edit::{Outcome, Touched};
use slabfit_layout::{Bits, Record};

use super::arrange::{Braces, Entry};
use super::suspects;
use crate::declaration::tokens::{lex, text_at};
use crate::declaration::{Declaration, Refusal, SourceError};
use crate::tree::{Tree, Unit};
use crate::unit::syntax::{before, chain_start, is_unary};
use crate::uses::{Use, UseKind, UseSearch};

const INT: Option<Bits> = Some(Bits::new(32));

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
    /// Those of them that were wider than an `int`, and are not now.
    demoted: Vec<String>,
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
        let is_changed = |each: &Touched, differs: fn(Option<Bits>, Option<Bits>) -> bool| {
            let mut found = arranged.iter().filter_map(|braces| entry_of(braces, each));
            found.any(|(old, new)| {
                new.planned.is_changed() && differs(old.size(), new.planned.member().size())
            })
        };
        Self {
            gone: paths(&|each| entry_of(&arranged[0], each).is_none()),
            resized: paths(&|each| is_changed(each, |old, new| old != new)),
            demoted: paths(&|each| is_changed(each, |old, new| old > INT && new <= INT)),
            shared: paths(&Touched::shares_bytes),
        }
    }

    pub(super) fn has_gone(&self) -> bool {
        !self.gone.is_empty()
    }

    /// The units that may use a member whose size changes.
    pub(super) fn units_of_resized<'t>(
        &self,
        tree: &'t Tree<'_>,
    ) -> Result<Vec<Unit<'t>>, SourceError> {
        if self.resized.is_empty() {
            return Ok(Vec::new());
        }
        units_using(tree, &Vec::from_iter(self.resized.iter().map(String::as_str)))
    }

    /// Refuses to resize a member that code points to, and says how much is left to do by hand.
    pub(super) fn hand_work(
        &self,
        tree: &Tree<'_>,
        name: &str,
        original: &Record,
    ) -> Result<Vec<String>, SourceError> {
        let paths = self.gone.iter().chain(&self.resized).chain(&self.shared).map(String::as_str);
        let paths: Vec<&str> = paths.collect::<BTreeSet<_>>().into_iter().collect();
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let units = units_using(tree, &paths)?;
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
        if let Some(each) = uses.clone().find(|it| is_among(&self.demoted, it) && is_scaled(it)) {
            let message = format!(
                "this multiplies or shifts `{}`, which could then overflow. Cast it to its old type",
                each.member()
            );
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

/// Whether the line has the member as the first factor of a product, or shifts it left, with no
/// cast or `sizeof` to make the result wide.
fn is_scaled(each: &Use) -> bool {
    let (tokens, name) = (&lex(each.text()).tokens[..], each.member().rsplit('.').next());
    (0..tokens.len()).filter(|&at| Some(tokens[at].text) == name).any(|at| {
        let (start, after) = (chain_start(tokens, at), [1, 2].map(|it| text_at(tokens, at + it)));
        match before(tokens, start) {
            ")" => false,
            // A number is an `int`, but any other first factor may be wide.
            "*" if !is_unary(tokens, start - 1) => before(tokens, start - 1).parse::<u32>().is_ok(),
            left => {
                (after[0] == "*" && after[1] != "sizeof") || (after == ["<", "<"] && left != "<")
            }
        }
    })
}

fn units_using<'t>(tree: &'t Tree<'_>, paths: &[&str]) -> Result<Vec<Unit<'t>>, SourceError> {
    let names: Vec<&str> = paths.iter().filter_map(|path| path.rsplit('.').next()).collect();
    let files = if tree.is_small() { Vec::new() } else { suspects::of_members(tree, &names) };
    Ok(tree.units(&files, |_| ())?.into_iter().map(|(unit, ())| unit).collect())
}
