//! The members that a list means, where it has ranges and patterns as well as names.

use std::borrow::Cow;
use std::collections::BTreeMap;

use wildmatch::WildMatch;

use super::draft::{Draft, Path};
use super::error::{Fault, PlanError};

/// A member that an edit names.
pub(super) struct Found<'a> {
    pub(super) path: Path,
    /// For messages.
    pub(super) name: Cow<'a, str>,
    /// The name, range or pattern, as the edit has it.
    pub(super) word: &'a str,
}

impl Draft {
    /// The members in one list, which must not be empty.
    pub(super) fn find_list<'a>(&self, words: &'a [String]) -> Result<Vec<Found<'a>>, PlanError> {
        let mut found = Vec::with_capacity(words.len());
        let mut has_sets = false;
        for word in words {
            let paths = if let Some((first, last)) = word.split_once("..") {
                self.range(first.trim(), last.trim()).map_err(|error| error.at(word))?
            } else if word.contains(['*', '?']) {
                self.matching(word)?
            } else {
                found.push(Found { path: self.find(word)?, name: word.into(), word });
                continue;
            };
            has_sets = true;
            let named = |path: Path| Found { name: self.at(&path).caption().into(), path, word };
            found.extend(paths.into_iter().map(named));
        }
        if has_sets {
            // Sets may overlap, so a member that they name twice is no mistake.
            found.sort_by(|a, b| a.path.cmp(&b.path));
            found.dedup_by(|later, earlier| later.path.starts_with(&earlier.path));
        }
        if found.is_empty() { Err(Fault::NoMembers.into()) } else { Ok(found) }
    }

    /// All that is declared from one member to another. Braces that lie wholly within count as one.
    fn range(&self, first: &str, last: &str) -> Result<Vec<Path>, PlanError> {
        let (start, end) = (self.find(first)?, self.find(last)?);
        let (member, other) = (first.to_owned(), last.to_owned());
        if start[0] != end[0] {
            return Err(Fault::DifferentAllocations { member, other }.into());
        } else if start == end {
            return Ok(vec![start]);
        } else if start.starts_with(&end) || end.starts_with(&start) {
            return Err(Fault::Nested { member, other }.into());
        } else if end < start {
            return Err(Fault::BackwardRange { first: member, last: other }.into());
        }
        let shared = start.iter().zip(&end).take_while(|(a, b)| a == b).count();
        let mut paths = Vec::new();
        self.collect_between(&start[..shared], &start[shared..], &end[shared..], &mut paths);
        paths.retain(|path| !self.at(path).history.is_filler);
        Ok(paths)
    }

    /// `start` and `end` lead on from the braces at `path`. An empty one is their edge.
    fn collect_between(
        &self,
        path: &[usize],
        start: &[usize],
        end: &[usize],
        found: &mut Vec<Path>,
    ) {
        let first = start.first().copied().unwrap_or(0);
        let last = end.first().copied().unwrap_or(self.group(path).nodes.len() - 1);
        for index in first..=last {
            let inner = [path, &[index]].concat();
            let start = start.strip_prefix(&[index]).unwrap_or_default();
            let end = end.strip_prefix(&[index]).unwrap_or_default();
            if start.iter().all(|&index| index == 0) && self.leads_to_last(&inner, end) {
                found.push(inner);
            } else {
                self.collect_between(&inner, start, end, found);
            }
        }
    }

    fn leads_to_last(&self, path: &[usize], rest: &[usize]) -> bool {
        let Some((&index, rest)) = rest.split_first() else { return true };
        index + 1 == self.group(path).nodes.len()
            && self.leads_to_last(&[path, &[index]].concat(), rest)
    }

    /// A pattern with a dot is matched against paths, and any other against names.
    fn matching(&self, word: &str) -> Result<Vec<Path>, PlanError> {
        let wanted = word.replace("->", ".");
        let (whole, ending) = (WildMatch::new(&wanted), WildMatch::new(&format!("*.{wanted}")));
        let mut paths = Vec::new();
        for each in self.candidates().iter().filter(|each| !each.is_label) {
            let node = self.at(&each.path);
            let is_match = if wanted.contains('.') {
                let names = [&each.in_source, &each.in_full];
                names.iter().any(|name| whole.matches(name) || ending.matches(name))
            } else {
                node.name().is_some_and(|name| whole.matches(name))
            };
            if is_match && !node.history.is_filler {
                paths.push(each.path.clone());
            }
        }
        if paths.is_empty() {
            let owner = self.parts[0].name.clone();
            return Err(Fault::NoMatch { owner, pattern: word.to_owned() }.at(word));
        }
        Ok(paths)
    }
}

/// Checks that no member is named twice, or is inside another.
pub(super) fn check_distinct(members: &[Found]) -> Result<(), PlanError> {
    let mut earlier: BTreeMap<&[usize], &str> = BTreeMap::new();
    for Found { path, name, word } in members {
        // Paths sort with each one just before those inside it.
        let around = earlier.range(..&path[..]).next_back();
        let around = around.filter(|(other, _)| path.starts_with(other));
        let inside = earlier.range(&path[..]..).next().filter(|(other, _)| other.starts_with(path));
        let member = || name.to_string();
        match around.or(inside) {
            Some((other, _)) if other == path => return Err(Fault::NamedTwice(member()).at(word)),
            Some((_, &other)) => {
                return Err(Fault::Nested { member: member(), other: other.to_owned() }.at(word));
            }
            None => earlier.insert(path, name),
        };
    }
    Ok(())
}
