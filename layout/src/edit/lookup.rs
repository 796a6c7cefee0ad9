//! Finds the member that a plan means by a name.

use std::sync::Arc;

use foldhash::HashMap;

use super::draft::{Draft, Path};
use super::error::{Fault, PlanError};
use crate::names::nearest;

/// Every name in a draft, so that finding one does not take a walk over all members.
#[derive(Debug, Default)]
pub(super) struct Index {
    all: Vec<Candidate>,
    by_last_name: HashMap<String, Vec<usize>>,
}

/// One node and the names that it goes by.
#[derive(Debug)]
pub(super) struct Candidate {
    pub(super) path: Path,
    /// It names a set of members, which the source reaches without it.
    pub(super) is_label: bool,
    /// As C spells it, from the planned type.
    pub(super) in_source: String,
    /// With the arms that the plan made, and the names of groups.
    pub(super) in_full: String,
}

impl Draft {
    /// A member, by its name or, where that is ambiguous, by its dotted path.
    pub(super) fn find(&self, name: &str) -> Result<Path, PlanError> {
        self.find_preferring(name, |each| !each.is_label)
    }

    /// The arm of a union with this name, or else the innermost one that holds this member.
    pub(super) fn find_arm(&self, name: &str) -> Result<Path, PlanError> {
        let is_arm = |each: &Candidate| self.group_around(&each.path).is_union();
        let path = self.find_preferring(name, is_arm)?;
        match self.arm_around(&path) {
            Some(arm) => Ok(arm.to_vec()),
            None => Err(Fault::NotInUnion(name.to_owned()).at(name)),
        }
    }

    /// The innermost arm that is or holds this node.
    pub(super) fn arm_around<'a>(&self, path: &'a [usize]) -> Option<&'a [usize]> {
        let union = (1..path.len()).rev().find(|&length| self.group(&path[..length]).is_union())?;
        Some(&path[..=union])
    }

    pub(super) fn candidates(&self) -> &[Candidate] {
        &self.index().all
    }

    fn find_preferring(
        &self,
        name: &str,
        is_preferred: impl Fn(&Candidate) -> bool,
    ) -> Result<Path, PlanError> {
        let index = self.index();
        let wanted = self.as_path(name);
        let suffix = format!(".{wanted}");
        let is_exact = |each: &Candidate| each.in_source == wanted || each.in_full == wanted;
        let namesakes = index.by_last_name.get(last_name(&wanted)).into_iter().flatten();
        let mut found: Vec<&Candidate> = namesakes.map(|&number| &index.all[number]).collect();
        found.retain(|each| {
            is_exact(each) || each.in_full.ends_with(&suffix) || each.in_source.ends_with(&suffix)
        });
        let mut narrow = |test: &dyn Fn(&Candidate) -> bool| {
            if found.iter().any(|each| test(each)) {
                found.retain(|each| test(each));
            }
        };
        if let Some(variant) = self.variant() {
            narrow(&|each| each.path.starts_with(&variant));
        }
        narrow(&is_preferred);
        narrow(&is_exact);
        match found[..] {
            [only] => Ok(only.path.clone()),
            [] => Err(self.why_missing(wanted).at(name)),
            _ => {
                let paths = found.iter().map(|each| each.in_full.clone()).collect();
                Err(Fault::AmbiguousMember { member: wanted, paths }.at(name))
            }
        }
    }

    /// Rust writes a variant after `::` and a tuple's field as a number, which debug info has as `__0`.
    fn as_path(&self, name: &str) -> String {
        let path = name.replace("->", ".");
        if self.language.has_c_declarations() {
            return path;
        }
        let path = crate::names::last_segment(&path);
        let segment = |name: &str| match name.parse::<u32>() {
            Ok(number) => format!("__{number}"),
            Err(_) => name.to_owned(),
        };
        path.split('.').map(segment).collect::<Vec<_>>().join(".")
    }

    fn why_missing(&self, member: String) -> Fault {
        let (first, last) = (member.split('.').next(), last_name(&member));
        if let Some(&(_, step)) = self.removed.iter().rfind(|(name, _)| name == last) {
            return Fault::AlreadyRemoved { member, step };
        }
        for (_, node) in self.nodes().into_iter().filter(|(_, node)| node.inner.is_none()) {
            let is_entered =
                node.member.name() == first || node.member.transparent_record().is_some();
            let owner = node.member.ty();
            if is_entered && owner.record().is_some_and(|record| record.locate(last).is_some()) {
                return Fault::DeclaredElsewhere { member, owner: owner.to_string() };
            }
        }
        let names = self.index().all.iter().filter_map(|each| match member.contains('.') {
            true => Some(each.in_full.as_str()),
            false => self.at(&each.path).name(),
        });
        let nearest = nearest(&member, names);
        Fault::UnknownMember { owner: self.parts[0].name.clone(), member, nearest }
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| Arc::new(self.build_index()))
    }

    fn build_index(&self) -> Index {
        let mut index = Index::default();
        // Of each part that has been reached, the path of its pointer.
        let mut prefixes = vec![(String::new(), String::new()); self.parts.len()];
        for (path, node) in self.nodes() {
            if node.name().is_none() || node.is_class_machinery() {
                continue;
            }
            let (mut in_source, mut in_full) = prefixes[path[0]].clone();
            for length in 2..=path.len() {
                let above = self.at(&path[..length]);
                let Some(name) = above.name() else { continue };
                in_full.extend([name, "."]);
                if !above.is_skipped_in_source() || length == path.len() {
                    in_source.extend([name, "."]);
                }
            }
            if let Some(side) = node.side {
                prefixes[side] = (in_source.clone(), in_full.clone());
            }
            in_source.pop();
            in_full.pop();
            let namesakes = index.by_last_name.entry(last_name(&in_full).to_owned()).or_default();
            namesakes.push(index.all.len());
            let is_label = node.is_skipped_in_source();
            index.all.push(Candidate { path, is_label, in_source, in_full });
        }
        index
    }
}

fn last_name(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}
