//! Finds the member that a plan means by a name.

use anyhow::bail;

use super::draft::{Draft, Node, Path};
use crate::config::toml_file::Said;
use crate::nearest::suggestion;
use crate::render::text::listed;

/// One node and the names that it goes by.
struct Candidate<'a> {
    path: Path,
    node: &'a Node,
    /// As C spells it, from the planned type.
    in_source: String,
    /// With the arms that the plan made.
    in_full: String,
}

impl Draft {
    /// A member, by its name or, where that is ambiguous, by its dotted path.
    pub(super) fn find(&self, name: &Said) -> anyhow::Result<Path> {
        self.find_preferring(name, |path, node| path.len() > 1 && !node.is_label())
    }

    /// The arm of a union with this name, or else the innermost one that holds this member.
    pub(super) fn find_arm(&self, name: &Said) -> anyhow::Result<Path> {
        let is_arm = |path: &[usize]| self.group(&path[..path.len() - 1]).is_union();
        let path = self.find_preferring(name, |path, _| is_arm(path))?;
        match self.arm_around(&path) {
            Some(arm) => Ok(arm.to_vec()),
            None => bail!(name.place.error(format!("`{}` is not in a union", name.text))),
        }
    }

    /// The innermost arm that is or holds this node.
    pub(super) fn arm_around<'a>(&self, path: &'a [usize]) -> Option<&'a [usize]> {
        let union = (1..path.len()).rev().find(|&length| self.group(&path[..length]).is_union())?;
        Some(&path[..=union])
    }

    /// Members that one edit names. None may be named twice, or be inside another.
    pub(super) fn find_all(&self, names: &[&Said]) -> anyhow::Result<Vec<Path>> {
        let mut paths: Vec<Path> = Vec::with_capacity(names.len());
        for name in names {
            let path = self.find(name)?;
            let clashes = |other: &Path| other.starts_with(&path) || path.starts_with(other);
            if let Some(earlier) = paths.iter().position(clashes) {
                let (text, other) = (&name.text, &names[earlier].text);
                bail!(name.place.error(if paths[earlier] == path {
                    format!("`{text}` is named twice. Keep one")
                } else {
                    format!("one of `{text}` and `{other}` is inside the other. Keep one")
                }));
            }
            paths.push(path);
        }
        Ok(paths)
    }

    fn find_preferring(
        &self,
        name: &Said,
        is_preferred: impl Fn(&[usize], &Node) -> bool,
    ) -> anyhow::Result<Path> {
        let all = self.candidates();
        let wanted = name.text.replace("->", ".");
        let suffix = format!(".{wanted}");
        let is_exact = |each: &Candidate| each.in_source == wanted || each.in_full == wanted;
        let mut found: Vec<&Candidate> = all
            .iter()
            .filter(|each| {
                is_exact(each)
                    || each.in_full.ends_with(&suffix)
                    || each.in_source.ends_with(&suffix)
            })
            .collect();
        let mut narrow = |test: &dyn Fn(&Candidate) -> bool| {
            if found.iter().any(|each| test(each)) {
                found.retain(|each| test(each));
            }
        };
        narrow(&|each| is_preferred(&each.path, each.node));
        narrow(&is_exact);
        match found[..] {
            [only] => Ok(only.path.clone()),
            [] => Err(name.place.error(self.why_missing(&wanted, &all))),
            _ => {
                let paths: Vec<String> =
                    found.iter().map(|each| format!("`{}`", each.in_full)).collect();
                bail!(name.place.error(format!(
                    "`{wanted}` is ambiguous among {}. Give its dotted path, or for an arm, the \
                     name of a member in it",
                    listed(&paths)
                )))
            }
        }
    }

    fn why_missing(&self, wanted: &str, all: &[Candidate]) -> String {
        let (first, last) = (wanted.split('.').next(), wanted.rsplit('.').next());
        if let Some((_, step)) = self.removed.iter().rfind(|(name, _)| Some(name.as_str()) == last)
        {
            return format!("`{wanted}` was already removed, in step {step}");
        }
        for (_, node) in self.nodes().into_iter().filter(|(_, node)| node.inner.is_none()) {
            let is_entered =
                node.member.name() == first || node.member.transparent_record().is_some();
            let has_it =
                node.member.ty().record().is_some_and(|record| {
                    record.members().iter().any(|member| member.name() == last)
                });
            if is_entered && has_it {
                let owner = node.member.ty();
                return format!(
                    "`{wanted}` belongs to `{owner}`, which is declared elsewhere. Plan that type"
                );
            }
        }
        let names = all.iter().filter_map(|each| match wanted.contains('.') {
            true => Some(each.in_full.as_str()),
            false => each.node.member.name(),
        });
        format!("{} has no member `{wanted}`.{}", self.parts[0].name, suggestion(wanted, names))
    }

    fn candidates(&self) -> Vec<Candidate<'_>> {
        let mut all = Vec::new();
        // Of each part that has been reached, the path of its pointer.
        let mut prefixes = vec![(String::new(), String::new()); self.parts.len()];
        for (path, node) in self.nodes() {
            if node.member.name().is_none() || node.is_class_machinery() {
                continue;
            }
            let (mut in_source, mut in_full) = prefixes[path[0]].clone();
            for length in 2..=path.len() {
                let above = self.at(&path[..length]);
                let Some(name) = above.member.name() else { continue };
                in_full.extend([name, "."]);
                if !above.is_label() || length == path.len() {
                    in_source.extend([name, "."]);
                }
            }
            if let Some(side) = node.side {
                prefixes[side] = (in_source.clone(), in_full.clone());
            }
            in_source.pop();
            in_full.pop();
            all.push(Candidate { path, node, in_source, in_full });
        }
        all
    }
}
