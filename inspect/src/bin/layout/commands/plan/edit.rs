//! Each kind of edit, applied to a draft.

use std::collections::HashSet;

use anyhow::bail;
use slabfit_layout::{Bits, Form, Member, RecordKind, Role, Type};

use super::draft::{Draft, Group, Node, Part, Path, retyped};
use super::file::{Declaration, Edit, Outline, Step};
use super::types::{self, Types};
use crate::config::toml_file::Said;

impl Draft {
    /// Applies the step with this number, and returns what the user should look out for.
    pub(super) fn apply(
        &mut self,
        step: &Step,
        number: usize,
        types: &Types,
    ) -> anyhow::Result<Vec<String>> {
        let mut cautions = Vec::new();
        for edit in &step.edits {
            match edit {
                Edit::Remove(members) => self.remove(members, number)?,
                Edit::Add { name, declaration } => self.add(name.as_ref(), declaration, types)?,
                Edit::Retype { member, declaration } => self.retype(member, declaration, types)?,
                Edit::Bitfield { member, width } => cautions.extend(self.narrow(member, *width)?),
                Edit::MoveOut(members) => self.move_out(members)?,
                Edit::Union(arms) => self.overlay(arms)?,
                Edit::Move { arm, members } => self.move_into(arm, members)?,
                Edit::Outline(outline) => self.outline(outline)?,
            }
            self.sweep();
        }
        for (part, _) in self.live_parts() {
            check_scope(&self.parts[part].body, &mut HashSet::new())
                .map_err(|fault| step.place.error(format!("after this step, {fault}")))?;
        }
        Ok(cautions)
    }

    fn remove(&mut self, names: &[Said], step: usize) -> anyhow::Result<()> {
        let named = |draft: &Self| -> Vec<(u32, String)> {
            let nodes = draft.nodes().into_iter();
            nodes.filter_map(|(_, node)| Some((node.id, node.member.name()?.to_owned()))).collect()
        };
        let before = named(self);
        let paths = self.find_all(&names.iter().collect::<Vec<_>>())?;
        self.take(&paths);
        self.sweep();
        let left: HashSet<u32> = named(self).into_iter().map(|(id, _)| id).collect();
        let gone = before.into_iter().filter(|(id, _)| !left.contains(id));
        self.removed.extend(gone.map(|(_, name)| (name, step)));
        Ok(())
    }

    fn add(
        &mut self,
        name: Option<&Said>,
        source: &Declaration,
        types: &Types,
    ) -> anyhow::Result<()> {
        let declared = types.declared(source)?;
        let place = &source.source.place;
        let name = match (name, &declared.name) {
            (Some(name), None) => name.clone(),
            (None, Some(name)) => place.says(name),
            _ => bail!(place.error(
                "name the new member once: `add = [\"int count\"]` or `add.count = \"int\"`"
            )),
        };
        let member = Member::new(identifier(&name)?, declared.ty);
        let node = self.node(with_width(member, declared.width, &name)?);
        let body = &mut self.parts[0].body;
        let at = if node.is_open_ended() { body.nodes.len() } else { body.end() };
        body.nodes.insert(at, node);
        Ok(())
    }

    fn retype(&mut self, name: &Said, source: &Declaration, types: &Types) -> anyhow::Result<()> {
        let path = self.find(name)?;
        let declared = types.declared(source)?;
        let node = self.at_mut(&path);
        if declared.name.as_deref().is_some_and(|given| Some(given) != node.member.name()) {
            let text = &source.source.text;
            bail!(name.place.error(format!("`{text}` is not a type alone. Leave the name out")));
        }
        node.member = with_width(retyped(&node.member, declared.ty), declared.width, name)?;
        node.inner = None;
        Ok(())
    }

    fn narrow(&mut self, name: &Said, width: u64) -> anyhow::Result<Option<String>> {
        let path = self.find(name)?;
        let node = self.at_mut(&path);
        let member = retyped(&node.member, node.member.ty().clone());
        node.member = with_width(member, Some(width), name)?;
        Ok((width == 1 && types::is_signed(node.member.ty())).then(|| {
            format!("{} is signed, so one bit holds 0 or -1. Retype it as unsigned.", name.text)
        }))
    }

    fn move_out(&mut self, names: &[Said]) -> anyhow::Result<()> {
        self.find_all(&names.iter().collect::<Vec<_>>())?;
        for name in names {
            let path = self.find_movable(&[name])?.swap_remove(0);
            let union = self.arm_around(&path).map(|arm| &arm[..arm.len() - 1]);
            let Some(beside) = union.and_then(|union| self.outermost_union(union)) else {
                let text = &name.text;
                bail!(name.place.error(format!("`{text}` is not in a union within a struct")));
            };
            let node = self.take(std::slice::from_ref(&path)).swap_remove(0);
            self.insert_before(beside, node);
            self.sweep();
        }
        Ok(())
    }

    fn overlay(&mut self, arms: &[(Said, Vec<Said>)]) -> anyhow::Result<()> {
        let mut seen: Vec<(Path, &Said)> = Vec::new();
        for (arm, members) in arms {
            for name in members {
                let path = self.find(name)?;
                let other =
                    seen.iter().find(|(each, other)| *each == path && other.text != arm.text);
                if let Some((_, other)) = other {
                    bail!(name.place.error(format!(
                        "`{}` is in both the `{}` and `{}` arms. A member that both need stays \
                         outside the union",
                        name.text, other.text, arm.text
                    )));
                }
                seen.push((path, arm));
            }
        }
        let names: Vec<&Said> = arms.iter().flat_map(|(_, members)| members).collect();
        let paths = self.find_movable(&names)?;
        let arm_of_first = self.arm_around(&paths[0]);
        let is_apart = |path: &Path| {
            let is_sibling = path[..path.len() - 1] == paths[0][..paths[0].len() - 1];
            !is_sibling && self.arm_around(path) != arm_of_first
        };
        if let Some(stray) = paths.iter().position(is_apart) {
            bail!(names[stray].place.error(format!(
                "`{}` and `{}` are not in the same arm of the unions that exist. Move one first",
                names[stray].text, names[0].text
            )));
        }

        let site = common_site(&paths);
        let parent =
            self.group(&site[..site.len() - 1]).planned(RecordKind::Union, None, Vec::new());
        let mut union = parent.clone();
        let mut rest = &paths[..];
        for (arm, members) in arms {
            let ours = rest.split_off(..members.len()).unwrap_or_default();
            let inner = parent.planned(RecordKind::Struct, None, self.take(ours));
            union.nodes.push(self.enclosing(Some(&arm.text), inner));
        }
        let union = self.enclosing(None, union);
        self.insert_before(&site, union);
        Ok(())
    }

    fn move_into(&mut self, arm_name: &Said, names: &[Said]) -> anyhow::Result<()> {
        let arm = self.find_arm(arm_name)?;
        let paths = self.find_movable(&names.iter().collect::<Vec<_>>())?;
        for (path, name) in paths.iter().zip(names) {
            let fault = match () {
                () if path[0] != arm[0] => "is in another allocation than",
                () if path.starts_with(&arm) && path.len() <= arm.len() + 1 => "is already in",
                () if arm.starts_with(path) => "holds",
                () => continue,
            };
            bail!(name.place.error(format!("`{}` {fault} the arm `{}`", name.text, arm_name.text)));
        }
        let nodes = self.take(&paths);
        let target = self.at(&arm);
        if target.inner.as_ref().is_none_or(Group::is_union) {
            // An arm of one member becomes a struct.
            let name = target.member.name().map(str::to_owned);
            let union = self.group(&arm[..arm.len() - 1]);
            let inner = union.planned(RecordKind::Struct, None, vec![target.clone()]);
            *self.at_mut(&arm) = self.enclosing(name.as_deref(), inner);
        }
        let group = self.group_mut(&arm);
        let end = group.end();
        group.nodes.splice(end..end, nodes);
        Ok(())
    }

    fn outline(&mut self, outline: &Outline) -> anyhow::Result<()> {
        let paths = self.find_movable(&outline.members.iter().collect::<Vec<_>>())?;
        let mut site = common_site(&paths);
        let parent = &site[..site.len() - 1];
        // Members of several arms need a pointer that all of those arms can reach.
        if paths.len() > 1 && self.group(parent).is_union() {
            site = self.outermost_union(parent).unwrap_or(&site).to_vec();
        }
        let pointer = identifier(&outline.pointer)?;
        let name = match &outline.name {
            Some(name) => identifier(name)?.to_owned(),
            None => format!("{}_{pointer}", types::as_identifier(&self.parts[0].name)),
        };
        if self.parts.iter().any(|part| part.name == name) {
            let fault = format!("there is already a struct `{name}`. Set `outline.name`");
            bail!(outline.pointer.place.error(fault));
        }
        let nodes = self.take(&paths);
        let body = self.parts[0].body.planned(RecordKind::Struct, Some(&name), nodes);
        let (kind, language) = (RecordKind::Struct, body.shell().language());
        let pointee =
            Type::new(Form::Declared { kind, name: Some(name.clone()), language }, None, None);
        let member = Member::new(pointer, types::pointer_to(pointee, body.shell().target()));
        let node = Node { side: Some(self.parts.len()), ..self.node(member) };
        self.parts.push(Part { name, body, populated: outline.populated });
        self.insert_before(&site, node);
        Ok(())
    }

    /// Members of one allocation, none of which has to be last.
    fn find_movable(&self, names: &[&Said]) -> anyhow::Result<Vec<Path>> {
        let paths = self.find_all(names)?;
        for (path, name) in paths.iter().zip(names) {
            let (text, first) = (&name.text, &names[0].text);
            if self.at(path).is_open_ended() {
                bail!(
                    name.place.error(format!("`{text}` has a variable length, so it cannot move"))
                );
            }
            if path[0] != paths[0][0] {
                bail!(
                    name.place
                        .error(format!("`{text}` and `{first}` are in different allocations"))
                );
            }
        }
        Ok(paths)
    }

    /// The union itself or, where it is an arm of others, the one that is a member of a struct.
    fn outermost_union<'a>(&self, union: &'a [usize]) -> Option<&'a [usize]> {
        let is_in_struct = |length: &usize| !self.group(&union[..length - 1]).is_union();
        (2..=union.len()).rev().find(is_in_struct).map(|length| &union[..length])
    }

    /// The nodes in the order of their declaration. They leave at the next sweep.
    fn take(&mut self, paths: &[Path]) -> Vec<Node> {
        let mut paths = paths.to_vec();
        paths.sort();
        let take = |path: &Path| {
            let is_packed = self.group(&path[..path.len() - 1]).shell().packing().is_some();
            let node = self.at_mut(path);
            let mut taken = node.clone();
            if is_packed || taken.member.align() == taken.member.ty().align() {
                // Forgets the alignment in force, which the packing of its new home decides.
                let stated = taken.member.stated_align().unwrap_or(0);
                taken.member = taken.member.with_stated_align(stated);
            }
            node.is_taken = true;
            taken
        };
        paths.iter().map(take).collect()
    }

    fn insert_before(&mut self, path: &[usize], node: Node) {
        self.group_mut(&path[..path.len() - 1]).nodes.insert(path[path.len() - 1], node);
    }
}

/// The first place, in the innermost braces around them all, that holds one of these members.
fn common_site(paths: &[Path]) -> Path {
    let first = paths.iter().min().expect("an edit names a member");
    let is_shared = |length: &usize| paths.iter().all(|path| path.starts_with(&first[..*length]));
    let shared = (1..first.len()).rev().find(is_shared).unwrap_or(1);
    first[..=shared].to_vec()
}

fn identifier(name: &Said) -> anyhow::Result<&str> {
    if !types::is_identifier(&name.text) {
        bail!(name.place.error(format!("`{}` is not a name that C allows", name.text)));
    }
    Ok(&name.text)
}

fn with_width(member: Member, width: Option<u64>, name: &Said) -> anyhow::Result<Member> {
    let Some(width) = width else {
        return Ok(member);
    };
    let (text, ty) = (&name.text, member.ty());
    match types::widest_bitfield(ty) {
        Some(widest) if (1..=widest).contains(&width) => Ok(member.with_width(Bits::new(width))),
        Some(widest) => bail!(name.place.error(format!(
            "`{text}` cannot have a width of {width}: a bitfield of `{ty}` has from 1 to {widest}"
        ))),
        None => bail!(name.place.error(format!(
            "`{text}` cannot be a bitfield, because `{ty}` is not a plain integer. Retype it first"
        ))),
    }
}

/// Finds what would stop the declaration from compiling. Anonymous members share their `scope`.
fn check_scope<'a>(group: &'a Group, scope: &mut HashSet<&'a str>) -> Result<(), String> {
    for (index, node) in group.nodes.iter().enumerate() {
        let name = node.member.name().filter(|_| !node.is_label() && !node.is_class_machinery());
        if let Some(name) = name {
            if !scope.insert(name) {
                return Err(format!("two members are called `{name}`"));
            }
            let is_misplaced = index == 0 || index + 1 < group.nodes.len() || group.is_union();
            if node.member.role() == Role::FlexibleArray && is_misplaced {
                return Err(format!(
                    "the flexible array `{name}` is not the last of several members"
                ));
            }
        }
        match &node.inner {
            Some(inner) if name.is_some() => check_scope(inner, &mut HashSet::new())?,
            Some(inner) => check_scope(inner, scope)?,
            None => {}
        }
    }
    Ok(())
}
