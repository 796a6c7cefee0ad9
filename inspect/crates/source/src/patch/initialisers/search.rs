//! Has the compiler tell which lists initialise a shape.
//!
//! In a copy, the shape gets empty members in front, the probes, so that every list which gives it
//! values by position fails to compile. The lists of each failing statement are then marked, a few
//! at a time, with values for the probes, until the statement compiles. One more probe at the end
//! confirms that a list has one value for each member, whatever its macros and braces. So when the
//! unit compiles again, every such list is known, and nothing else is taken for one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use slabfit_layout::{Language, Role};

use super::{Initialiser, Shape, rewrite};
use crate::declaration::lists::{List, Statement, statements};
use crate::declaration::tokens::lex;
use crate::declaration::{Declaration, Refusal, SourceError, SourceFile};
use crate::patch::edits::FileEdits;
use crate::tree::{Fault, Texts, Tree, Unit};

/// Each costs a run of the compiler.
const MAX_TRIALS: usize = 24;
const MAX_GROUPS_COMBINED: usize = 4;

/// Some statements, and the lists in them and in their macros that may be the shape's.
struct Site {
    lines: Vec<(Arc<SourceFile>, RangeInclusive<u32>)>,
    /// Each with the position of its statement.
    candidates: Vec<(usize, Initialiser)>,
    /// Lists such as `{0}`, which mean the same in any order, and are emptied to pass the probes.
    zeros: Vec<Initialiser>,
    /// The sets of candidates that are left to try. The last is on trial.
    trials: Vec<Vec<usize>>,
}

struct Search<'s> {
    shape: &'s Shape<'s, 's>,
    declaration: &'s Declaration,
    tree: &'s Tree<'s>,
    unit: &'s Unit<'s>,
    /// Those whose lists give values by position, and then those with designators.
    sites: Vec<Site>,
}

/// `None` if the unit does not compile, and may be no part of the build.
pub(super) fn in_unit(
    shape: &Shape<'_, '_>,
    declaration: &Declaration,
    tree: &Tree<'_>,
    unit: &Unit<'_>,
) -> Result<Option<Vec<Initialiser>>, SourceError> {
    let mut search = Search { shape, declaration, tree, unit, sites: Vec::new() };
    loop {
        let Some(faults) = search.compile()? else { return Ok(None) };
        if faults.is_empty() {
            break;
        }
        search.try_others(&faults)?;
    }
    let mut found = search.marked();
    let settled = search.sites.len();
    search.sites.extend(search.with_designators()?);
    while search.sites[settled..].iter().any(|site| !site.trials.is_empty()) {
        let faults = search.compile()?.unwrap_or_default();
        if faults.is_empty() {
            found = search.marked();
            break;
        }
        let mut failed = BTreeSet::new();
        for fault in &faults {
            let sites = search.sites.iter().enumerate().skip(settled);
            let mut on_trial = sites.filter(|(_, site)| !site.trials.is_empty()).peekable();
            // A list in a macro fails where the macro is called.
            let in_macro = |(_, site): &(usize, &Site)| site.lines.is_empty();
            let site =
                on_trial.clone().find(|(_, site)| site.has(fault)).or(on_trial.find(in_macro));
            failed.insert(site.ok_or_else(|| search.refusal(fault))?.0);
        }
        failed.into_iter().for_each(|index| drop(search.sites[index].trials.pop()));
    }
    Ok(Some(found))
}

impl Site {
    fn has(&self, fault: &Fault) -> bool {
        let Some((path, line)) = &fault.place else { return false };
        self.lines.iter().any(|(file, lines)| file.path == *path && lines.contains(line))
    }

    fn marked(&self) -> impl Iterator<Item = &Initialiser> {
        self.trials.last().into_iter().flatten().map(|&index| &self.candidates[index].1)
    }

    /// Lists in like places are likely to be of one type, so they are tried together first.
    fn plan_trials(&mut self, full_length: usize) {
        let mut trials: Vec<Vec<usize>> = Vec::new();
        for detail in 0..3 {
            let mut groups = BTreeMap::<_, Vec<usize>>::new();
            for (index, (statement, each)) in self.candidates.iter().enumerate() {
                let (depth, place) = each.list.nesting;
                let key = (statement, depth, [0, place, index][detail]);
                groups.entry(key).or_default().push(index);
            }
            let groups: Vec<Vec<usize>> = groups.into_values().collect();
            let mut sets = groups.clone();
            sets.push(groups.concat());
            for chosen in (1..1 << groups.len().min(MAX_GROUPS_COMBINED)).rev() {
                let is_chosen = |&index: &usize| chosen >> index & 1 == 1;
                let chosen = (0..groups.len().min(MAX_GROUPS_COMBINED)).filter(is_chosen);
                sets.push(chosen.flat_map(|index| groups[index].clone()).collect());
            }
            let is_full = |index: usize| self.candidates[index].1.list.values.len() == full_length;
            let merit = |set: &Vec<usize>| -> isize {
                set.iter().map(|&index| if is_full(index) { 1 } else { -1 }).sum()
            };
            sets.sort_by_cached_key(|set| -merit(set).max(0));
            for mut set in sets {
                set.sort_unstable();
                if !set.is_empty() && !trials.contains(&set) && trials.len() < MAX_TRIALS {
                    trials.push(set);
                }
            }
        }
        trials.reverse();
        trials.extend((!self.zeros.is_empty()).then(Vec::new));
        self.trials = trials;
    }
}

impl Search<'_> {
    fn initialiser(&self, file: &Arc<SourceFile>, list: List) -> Initialiser {
        Initialiser { file: file.clone(), list, is_compiled: true, is_cpp: self.unit.is_cpp() }
    }

    fn marked(&self) -> Vec<Initialiser> {
        self.sites.iter().flat_map(Site::marked).cloned().collect()
    }

    /// The members that come before the last probe.
    fn slot_count(&self) -> usize {
        self.shape.slots().len() - usize::from(self.flexible_array().is_some())
    }

    fn flexible_array(&self) -> Option<usize> {
        let members = self.shape.record.members();
        let index = members.iter().position(|member| member.role() == Role::FlexibleArray)?;
        Some(self.shape.body.items[self.shape.body.item_of_member[index]?].code.start)
    }

    /// What the compiler says with the probes and the marks in place. Nothing moves to another line.
    fn compile(&self) -> Result<Option<Vec<Fault>>, SourceError> {
        let (own, body, is_cpp) = (&self.declaration.file, self.shape.body, self.unit.is_cpp());
        let mut edits = FileEdits::new();
        let (public, access) = if is_cpp { ("public:", body.first_access) } else { ("", "") };
        let probe = |index: usize| format!(" struct slabfit_probe slabfit_{index};");
        let (count, slots) = (self.slot_count().max(1), self.slot_count());
        let brace = lex(&own.text[..body.inside.start]).tokens.last().map_or(0, |last| last.end());
        let declaration = edits.entry(own.path.clone()).or_default();
        let probes: String = (0..=count).map(probe).collect();
        declaration.insert(brace, format!(" {public}{probes} {access} "));
        let last = self.flexible_array().unwrap_or(body.inside.end);
        declaration.insert(last, format!("{public}{} ", probe(count + 1)));

        let (value, filler) = if is_cpp {
            ("::slabfit_probe()", "{}, ")
        } else {
            ("(struct slabfit_probe){}", "{0}, ")
        };
        for Initialiser { file, list, .. } in self.sites.iter().flat_map(Site::marked) {
            let edits = edits.entry(file.path.clone()).or_default();
            if list.has_designators() {
                edits.insert(list.braces.start + 1, " .slabfit_0 = {}, ");
                continue;
            }
            let (bases, end) = (self.shape.bases(), list.values[list.values.len() - 1].whole.end);
            edits.insert(
                list.values[bases].whole.start,
                format!("{}{value}, ", "{}, ".repeat(count)),
            );
            edits.insert(
                end,
                format!(", {}{value}", filler.repeat(slots + bases - list.values.len())),
            );
        }
        for Initialiser { file, list, .. } in self.sites.iter().flat_map(|site| &site.zeros) {
            let inside = list.braces.start + 1..list.braces.end - 1;
            let line_ends =
                file.text[inside.clone()].replace(|each| !matches!(each, '\n' | '\\'), "");
            let parts = vec![crate::patch::edits::Part::New(line_ends)];
            edits.entry(file.path.clone()).or_default().replace(inside, parts);
        }
        let mut texts = Texts::new();
        for (path, edits) in edits {
            let edited = self.tree.source(&path).map(|it| edits.apply(&it.text, 0..it.text.len()));
            texts.extend(edited.map(|text| (path, text)));
        }
        // A defaulted `==` compares the probes too.
        let compares = is_cpp && self.declaration.text(&body.inside).contains("operator");
        let equality =
            "friend constexpr bool operator==(slabfit_probe, slabfit_probe) { return true; }";
        let prelude =
            format!("struct slabfit_probe {{ {} }};\n", if compares { equality } else { "" });
        let mut faults = self.unit.compile(&texts, &prelude)?;
        // In C++ the probes take room.
        faults.retain(|fault| !fault.is_assertion());
        self.unit.new_among(faults)
    }

    /// Moves each site that has a fault on to its next trial.
    fn try_others(&mut self, faults: &[Fault]) -> Result<(), SourceError> {
        let mut moved = BTreeSet::new();
        for fault in faults {
            let index = match self.sites.iter().position(|site| site.has(fault)) {
                Some(index) if moved.contains(&index) => continue,
                Some(index) => {
                    self.sites[index].trials.pop();
                    index
                }
                None => self.add_site(fault).ok_or_else(|| self.refusal(fault))?,
            };
            if self.sites[index].trials.is_empty() {
                return Err(self.refusal(fault));
            }
            moved.insert(index);
        }
        Ok(())
    }

    /// The index of the site that now covers the fault.
    fn add_site(&mut self, fault: &Fault) -> Option<usize> {
        let (path, line) = fault.place.as_ref()?;
        let file = self.tree.source(path)?;
        let lines_of = |it: &Statement<'_>| file.line(it.span().start)..=file.line(it.span().end);
        let mut site = Site {
            lines: Vec::new(),
            candidates: Vec::new(),
            zeros: Vec::new(),
            trials: Vec::new(),
        };
        let mut words = BTreeSet::new();
        let mut add =
            |file: &Arc<SourceFile>, statement: &Statement<'_>, words: &mut BTreeSet<String>| {
                let names = statement.tokens.iter().filter(|token| token.is_word());
                words.extend(names.map(|token| token.text.to_owned()));
                for list in statement.lists() {
                    let (is_zero, fits) = (self.is_zero(file, &list), self.fits(&list));
                    let each = self.initialiser(file, list);
                    if is_zero {
                        site.zeros.push(each);
                    } else if fits {
                        site.candidates.push((statement.span().start, each));
                    }
                }
            };
        // The compiler's lines cannot tell apart the statements that share one.
        let (all, mut lines) = (statements(&file.text), *line..=*line);
        let meets = |lines: &RangeInclusive<u32>, statement: &Statement<'_>| {
            let own = lines_of(statement);
            own.start() <= lines.end() && lines.start() <= own.end()
        };
        for statement in all.iter().chain(all.iter().rev()) {
            if meets(&lines, statement) {
                let own = lines_of(statement);
                lines = *own.start().min(lines.start())..=*own.end().max(lines.end());
            }
        }
        for statement in all.iter().filter(|statement| meets(&lines, statement)) {
            add(&file, statement, &mut words);
        }
        let files: Vec<_> = self.unit.files().filter_map(|path| self.tree.source(path)).collect();
        let (mut expanded, mut asked) = (BTreeSet::<(&Path, usize)>::new(), BTreeSet::new());
        while words.len() > asked.len() {
            let new: BTreeSet<String> = words.difference(&asked).cloned().collect();
            asked = words.clone();
            for file in files.iter().filter(|file| file.may_define(|name| new.contains(name))) {
                for statement in statements(&file.text) {
                    if statement.defines.is_some_and(|name| asked.contains(name))
                        && expanded.insert((&file.path, statement.span().start))
                    {
                        add(file, &statement, &mut words);
                    }
                }
            }
        }
        site.lines = vec![(file.clone(), lines)];

        // Statements that share a macro's list must agree about it.
        let key = |each: &Initialiser| (each.file.path.clone(), each.list.braces.start);
        let shares = |other: &Site| {
            let keys: Vec<_> = other.candidates.iter().map(|(_, each)| key(each)).collect();
            site.candidates.iter().any(|(_, each)| keys.contains(&key(each)))
        };
        let index = self.sites.iter().position(shares).unwrap_or(self.sites.len());
        if let Some(other) = self.sites.get_mut(index) {
            site.lines.append(&mut other.lines);
            site.zeros.append(&mut other.zeros);
            site.candidates.append(&mut other.candidates);
            site.candidates.sort_by_cached_key(|(_, each)| key(each));
            site.candidates.dedup_by_key(|(_, each)| key(each));
        }
        site.plan_trials(self.shape.bases() + self.slot_count());
        self.sites.splice(index..self.sites.len().min(index + 1), [site]);
        Some(index)
    }

    fn fits(&self, list: &List) -> bool {
        let bases = self.shape.bases();
        let lengths = bases + 1..=bases + self.slot_count();
        !list.has_designators() && !list.has_directive && lengths.contains(&list.values.len())
    }

    /// In C++ a zero could override a default, or be passed to a constructor.
    fn is_zero(&self, file: &SourceFile, list: &List) -> bool {
        let is_plain = |index: usize| {
            self.shape.record.members()[index].ty().record().is_none()
                && self.shape.declarator(index).is_none_or(|each| each.initializer.is_none())
        };
        rewrite::is_zero(file, list)
            && (self.declaration.language != Language::Cpp
                || self.shape.slots().into_iter().all(is_plain))
    }

    /// A site for each statement with designators that may be the shape's, and that the patch
    /// would have to change or refuse.
    fn with_designators(&self) -> Result<Vec<Site>, SourceError> {
        let names = self.shape.names();
        let mut sites = Vec::new();
        for file in self.unit.files().filter_map(|path| self.tree.source(path)) {
            if !file.may_designate(|word| names.iter().any(|name| name.text == word)) {
                continue;
            }
            for statement in statements(&file.text) {
                let (span, mut candidates) = (statement.span(), Vec::new());
                for list in statement.lists().into_iter().filter(List::has_designators) {
                    let each = self.initialiser(&file, list);
                    rewrite::check_paths(self.shape, &each)?;
                    if rewrite::is_affected(self.shape, &each) {
                        candidates.push((span.start, each));
                    }
                }
                let lines = (file.clone(), file.line(span.start)..=file.line(span.end));
                let lines = statement.defines.is_none().then_some(lines).into_iter().collect();
                let mut site = Site { lines, candidates, zeros: Vec::new(), trials: Vec::new() };
                site.plan_trials(0);
                // The largest set that compiles has all of the shape's.
                site.trials.sort_by_key(Vec::len);
                sites.extend((!site.trials.is_empty()).then_some(site));
            }
        }
        Ok(sites)
    }

    fn refusal(&self, fault: &Fault) -> SourceError {
        let is_binding = ["structured binding", "decomposes into", "binds to"];
        let message = if is_binding.iter().any(|words| fault.message.contains(words)) {
            "this structured binding takes the members in their order. Bind them by name first"
        } else {
            "this depends on the order of the members, in a way that cannot be rewritten. Give \
             the object braces of its own, or name its members"
        };
        SourceError::new(Refusal::Order, message).at(self.unit.origin(fault))
    }
}
