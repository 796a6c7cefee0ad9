//! Each kind of edit, applied to a draft.

use foldhash::{HashMap, HashSet};

use super::draft::{Draft, Group, Node, Part, Path, retyped};
use super::error::{Fault, PlanError};
use super::findings::Caution;
use super::lists::{Found, check_distinct};
use super::step::{Declaration, Edit, Outline};
use super::types::{self, Types};
use crate::bits::Bits;
use crate::model::{Form, Member, RecordKind, Role, Type};

impl Draft {
    /// Applies the step with this index, and returns what the user should look out for.
    pub(super) fn apply(
        &mut self,
        edits: &[Edit],
        step: usize,
        types: &Types,
    ) -> Result<Vec<Caution>, PlanError> {
        let mut cautions = Vec::new();
        for (number, edit) in edits.iter().enumerate() {
            let result = match edit {
                _ if !self.allows(edit) => {
                    Err(Fault::NotForEnums(self.parts[0].name.clone()).into())
                }
                Edit::Remove(members) => self.remove(members, step),
                Edit::Add { name, declaration } => self.add(name.as_deref(), declaration, types),
                Edit::Retype { member, declaration } => self.retype(member, declaration, types),
                Edit::Bitfield { member, width } => self.narrow(member, *width, &mut cautions),
                Edit::MoveOut(members) => self.move_out(members),
                Edit::Union(arms) => self.overlay(arms),
                Edit::Move { arm, members } => self.move_into(arm, members),
                Edit::Outline(outline) => self.outline(outline),
                Edit::Box { member, populated } => self.put_in_box(member, *populated),
            };
            result.map_err(|error| error.in_edit(number))?;
        }
        for (part, _) in self.live_parts() {
            check_scope(&self.parts[part].body, &mut HashSet::default())?;
        }
        Ok(cautions)
    }

    fn allows(&self, edit: &Edit) -> bool {
        match edit {
            Edit::Remove(_) | Edit::Retype { .. } | Edit::Box { .. } => true,
            Edit::Add { .. } if self.variant().is_some() => true,
            _ => !self.parts[0].body.is_enum(),
        }
    }

    fn remove(&mut self, names: &[String], step: usize) -> Result<(), PlanError> {
        let named = |draft: &Self| -> Vec<(u32, String)> {
            let nodes = draft.nodes().into_iter();
            nodes.filter_map(|(_, node)| Some((node.id, node.name()?.to_owned()))).collect()
        };
        let before = named(self);
        let members = self.find_list(names)?;
        check_distinct(&members)?;
        self.take(&members);
        self.sweep();
        let left: HashSet<u32> = named(self).into_iter().map(|(id, _)| id).collect();
        let gone = before.into_iter().filter(|(id, _)| !left.contains(id));
        self.removed.extend(gone.map(|(_, name)| (name, step)));
        Ok(())
    }

    fn add(
        &mut self,
        name: Option<&str>,
        declaration: &Declaration,
        types: &Types,
    ) -> Result<(), PlanError> {
        let declared = types.declared(declaration)?;
        let (name, word) = match (name, &declared.name) {
            (Some(name), None) => (name, name),
            (None, Some(name)) => (name.as_str(), declaration.text()),
            _ => return Err(Fault::NotNamedOnce.at(declaration.text())),
        };
        let member = Member::new(identifier(name, word)?, declared.ty);
        let member = with_width(member, declared.width, name).map_err(|fault| fault.at(word))?;
        let mut node = self.node(member);
        node.history.written_type = Some(declaration.text().into());
        let body = self.group_mut(&self.variant().unwrap_or_else(|| vec![0]));
        let at = if node.is_open_ended() { body.nodes.len() } else { body.end() };
        body.nodes.insert(at, node);
        self.index.take();
        Ok(())
    }

    fn retype(
        &mut self,
        name: &str,
        declaration: &Declaration,
        types: &Types,
    ) -> Result<(), PlanError> {
        let path = self.find(name)?;
        if self.group_around(&path).is_enum() {
            return Err(Fault::RetypedVariant(name.to_owned()).at(name));
        }
        let declared = types.declared(declaration)?;
        // A box stands for its content. A C pointer may get another type and still lead there.
        let is_box = self.language.has_boxes();
        let node = self.at_mut(&path);
        if declared.name.as_deref().is_some_and(|given| Some(given) != node.name()) {
            return Err(Fault::NotATypeAlone(declaration.text().to_owned()).at(name));
        }
        let has_side = node.side.is_some();
        let member = match node.group_name() {
            Some(name) => Member::new(name, declared.ty),
            None => retyped(&node.member, declared.ty),
        };
        (node.twins, node.side) = (None, node.side.filter(|_| !is_box));
        node.member = with_width(member, declared.width, name).map_err(|fault| fault.at(name))?;
        node.history.written_type = Some(declaration.text().into());
        node.history.is_changed = true;
        if node.inner.take().is_some() || has_side {
            self.index.take();
        }
        Ok(())
    }

    fn narrow(
        &mut self,
        members: &String,
        width: u64,
        cautions: &mut Vec<Caution>,
    ) -> Result<(), PlanError> {
        for Found { path, name, word } in self.find_list(std::slice::from_ref(members))? {
            let node = self.at_mut(&path);
            let member = retyped(&node.member, node.member.ty().clone());
            node.member = with_width(member, Some(width), &name).map_err(|fault| fault.at(word))?;
            node.history.is_changed = true;
            if width == 1 && types::is_signed(node.member.ty()) {
                cautions.push(Caution::SignedBit(name.into_owned()));
            }
        }
        Ok(())
    }

    fn move_out(&mut self, names: &[String]) -> Result<(), PlanError> {
        let members = self.find_list(names)?;
        check_distinct(&members)?;
        let mut moved: HashMap<Path, Vec<Node>> = HashMap::default();
        for member in &members {
            let alone = std::slice::from_ref(member);
            self.check_movable(alone)?;
            let union = self.arm_around(&member.path).map(|arm| &arm[..arm.len() - 1]);
            let Some(beside) = union.and_then(|union| self.outermost_union(union)) else {
                return Err(Fault::NoStructToMoveTo(member.name.to_string()).at(member.word));
            };
            moved.entry(beside.to_vec()).or_default().extend(self.take(alone));
        }
        // From the last site to the first, so that the paths of the others hold.
        let mut moved: Vec<_> = moved.into_iter().collect();
        moved.sort_by(|(a, _), (b, _)| b.cmp(a));
        for (site, nodes) in moved {
            self.insert_before(&site, nodes);
        }
        self.sweep();
        Ok(())
    }

    fn overlay(&mut self, arms: &[(String, Vec<String>)]) -> Result<(), PlanError> {
        let (members, lengths) = self.find_arms_members(arms)?;
        self.check_movable(&members)?;
        let first = &members[0];
        let arm_of_first = self.arm_around(&first.path);
        let is_apart = |Found { path, .. }: &&Found| {
            let is_sibling = path[..path.len() - 1] == first.path[..first.path.len() - 1];
            !is_sibling && self.arm_around(path) != arm_of_first
        };
        if let Some(stray) = members.iter().find(is_apart) {
            let (member, other) = (stray.name.to_string(), first.name.to_string());
            return Err(Fault::DifferentArms { member, other }.at(stray.word));
        }

        let site = common_site(&members);
        let parent = self.group_around(&site).planned(RecordKind::Union, None, Vec::new());
        let mut union = parent.clone();
        let mut rest = &members[..];
        for ((arm, _), length) in arms.iter().zip(lengths) {
            let ours = rest.split_off(..length).unwrap_or_default();
            let inner = parent.planned(RecordKind::Struct, None, self.take(ours));
            union.nodes.push(self.enclosing(Some(arm), inner));
        }
        let union = self.enclosing(None, union);
        self.insert_before(&site, vec![union]);
        self.sweep();
        Ok(())
    }

    /// The members of all arms in one list, and how many each arm has.
    fn find_arms_members<'a>(
        &self,
        arms: &'a [(String, Vec<String>)],
    ) -> Result<(Vec<Found<'a>>, Vec<usize>), PlanError> {
        let (mut members, mut lengths) = (Vec::new(), Vec::new());
        let mut arm_of: HashMap<Path, &String> = HashMap::default();
        for (arm, names) in arms {
            let ours = self.find_list(names)?;
            for Found { path, name, word } in &ours {
                let first = *arm_of.entry(path.clone()).or_insert(arm);
                if first != arm {
                    let (first, second) = (first.clone(), arm.clone());
                    let member = name.to_string();
                    return Err(Fault::InTwoArms { member, first, second }.at(word));
                }
            }
            lengths.push(ours.len());
            members.extend(ours);
        }
        if members.is_empty() { Err(Fault::NoMembers.into()) } else { Ok((members, lengths)) }
    }

    fn move_into(&mut self, arm_name: &str, names: &[String]) -> Result<(), PlanError> {
        let site = self.find_arm(arm_name)?;
        let members = self.find_list(names)?;
        self.check_movable(&members)?;
        for Found { path, name, word } in &members {
            let (member, arm) = (name.to_string(), arm_name.to_owned());
            if path[0] != site[0] {
                return Err(Fault::ApartFromArm { member, arm }.at(word));
            } else if path.starts_with(&site) && path.len() <= site.len() + 1 {
                return Err(Fault::AlreadyInArm { member, arm }.at(word));
            } else if site.starts_with(path) {
                return Err(Fault::HoldsArm { member, arm }.at(word));
            }
        }
        let nodes = self.take(&members);
        let target = self.at(&site);
        if target.inner.as_ref().is_none_or(Group::is_union) {
            // An arm of one member becomes a struct.
            let name = target.member.name().map(str::to_owned);
            let union = self.group_around(&site);
            let inner = union.planned(RecordKind::Struct, None, vec![target.clone()]);
            *self.at_mut(&site) = self.enclosing(name.as_deref(), inner);
        }
        let group = self.group_mut(&site);
        let end = group.end();
        group.nodes.splice(end..end, nodes);
        self.sweep();
        Ok(())
    }

    fn outline(&mut self, outline: &Outline) -> Result<(), PlanError> {
        let populated = outline.populated();
        if !(0.0..=1.0).contains(&populated) {
            return Err(Fault::BadFraction(populated).into());
        }
        let members = self.find_list(outline.members())?;
        self.check_movable(&members)?;
        let mut site = common_site(&members);
        let parent = &site[..site.len() - 1];
        // Members of several arms need a pointer that all of those arms can reach.
        if members.len() > 1 && self.group(parent).is_union() {
            site = self.outermost_union(parent).unwrap_or(&site).to_vec();
        }
        let pointer = identifier(outline.pointer(), outline.pointer())?;
        let name = match outline.name() {
            Some(name) => identifier(name, name)?.to_owned(),
            None => format!("{}_{pointer}", types::as_identifier(&self.parts[0].name)),
        };
        if self.parts.iter().any(|part| part.name == name) {
            return Err(Fault::DuplicateStruct(name).at(pointer));
        }
        let nodes = self.take(&members);
        let body = self.parts[0].body.planned(RecordKind::Struct, Some(&name), nodes);
        let (kind, language) = (RecordKind::Struct, body.shell().language());
        let pointee =
            Type::new(Form::Declared { kind, name: Some(name.clone()), language }, None, None);
        let member = Member::new(pointer, types::pointer_to(pointee, body.shell().target()));
        let node = Node { side: Some(self.parts.len()), ..self.node(member) };
        self.parts.push(Part { name, body, populated });
        self.insert_before(&site, vec![node]);
        self.sweep();
        Ok(())
    }

    /// Checks that these are distinct members of one allocation, none of which has to be last.
    pub(super) fn check_movable(&self, members: &[Found]) -> Result<(), PlanError> {
        check_distinct(members)?;
        for Found { path, name, word } in members {
            let member = || name.to_string();
            if self.at(path).is_open_ended() {
                return Err(Fault::OpenEnded(member()).at(word));
            }
            if path[0] != members[0].path[0] {
                let other = members[0].name.to_string();
                return Err(Fault::DifferentAllocations { member: member(), other }.at(word));
            }
        }
        Ok(())
    }

    /// The union itself or, where it is an arm of others, the one that is a member of a struct.
    fn outermost_union<'a>(&self, union: &'a [usize]) -> Option<&'a [usize]> {
        let is_in_struct = |length: &usize| !self.group(&union[..length - 1]).is_union();
        (2..=union.len()).rev().find(is_in_struct).map(|length| &union[..length])
    }

    /// The nodes in the order of their declaration. They leave at the next sweep.
    pub(super) fn take(&mut self, members: &[Found]) -> Vec<Node> {
        let mut paths: Vec<&Path> = members.iter().map(|member| &member.path).collect();
        paths.sort();
        let take = |path: &Path| {
            let is_packed = self.group_around(path).shell().packing().is_some();
            let node = self.at_mut(path);
            let mut taken = node.clone();
            if is_packed || taken.member.align() == taken.member.ty().align() {
                // Forgets the alignment in force, which the packing of its new home decides.
                let stated = taken.member.stated_align().unwrap_or(0);
                taken.member = taken.member.with_stated_align(stated);
            }
            taken.history.is_moved = true;
            node.is_taken = true;
            taken
        };
        paths.into_iter().map(take).collect()
    }

    pub(super) fn insert_before(&mut self, path: &[usize], nodes: Vec<Node>) {
        let at = path[path.len() - 1];
        self.group_mut(&path[..path.len() - 1]).nodes.splice(at..at, nodes);
    }
}

/// The first place, in the innermost braces around them all, that holds one of these members.
fn common_site(members: &[Found]) -> Path {
    let paths = || members.iter().map(|member| &member.path);
    let first = paths().min().expect("an edit names a member");
    let is_shared = |length: &usize| paths().all(|path| path.starts_with(&first[..*length]));
    let shared = (1..first.len()).rev().find(is_shared).unwrap_or(1);
    first[..=shared].to_vec()
}

/// `word` is the part of the edit that has the name in it.
fn identifier<'a>(name: &'a str, word: &str) -> Result<&'a str, PlanError> {
    if types::is_identifier(name) {
        Ok(name)
    } else {
        Err(Fault::BadName(name.to_owned()).at(word))
    }
}

fn with_width(member: Member, width: Option<u64>, name: &str) -> Result<Member, Fault> {
    let Some(width) = width else {
        return Ok(member);
    };
    let (name, ty) = (name.to_owned(), member.ty());
    match types::widest_bitfield(ty) {
        Some(widest) if (1..=widest).contains(&width) => Ok(member.with_width(Bits::new(width))),
        Some(widest) => Err(Fault::BadWidth { member: name, ty: ty.to_string(), width, widest }),
        None => Err(Fault::NotAnInteger { member: name, ty: ty.to_string() }),
    }
}

/// Finds what would stop the declaration from compiling. Anonymous members share their `scope`.
fn check_scope<'a>(group: &'a Group, scope: &mut HashSet<&'a str>) -> Result<(), Fault> {
    for (index, node) in group.nodes.iter().enumerate() {
        let name = node.name().filter(|_| !node.is_label() && !node.is_class_machinery());
        if let Some(name) = name {
            if !scope.insert(name) {
                return Err(Fault::DuplicateMember(name.to_owned()));
            }
            let is_misplaced = index == 0 || index + 1 < group.nodes.len() || group.is_union();
            if node.member.role() == Role::FlexibleArray && is_misplaced {
                return Err(Fault::MisplacedFlexibleArray(name.to_owned()));
            }
        }
        match &node.inner {
            Some(inner) if name.is_some() && node.twins.is_none() => {
                check_scope(inner, &mut HashSet::default())?
            }
            Some(inner) => check_scope(inner, scope)?,
            None => {}
        }
    }
    Ok(())
}
