//! Random edits, made to the C text and given as a plan's edit.

use fastrand::Rng;
use slabfit_layout::edit::{Declaration, Edit, Outline};

use super::source::{Field, Item, Struct};

/// Leaves a gap that [`prune`] closes, so that indexes hold until then.
const GAP: Item = Item::Struct(Vec::new());

pub(super) fn apply_random(subject: &mut Struct, random: &mut Rng) -> Edit {
    loop {
        let fields = subject.all_fields();
        let (path, field) = fields[random.usize(..fields.len())].clone();
        let step = match random.u8(..12) {
            0 if fields.len() > 2 => {
                take(subject, &path);
                Some(Edit::Remove(vec![field.name]))
            }
            1 => {
                let added = Field::random(subject.fresh_name(), random);
                subject.items.push(Item::Field(added.clone()));
                let declaration = Declaration::new(added.declare(&added.name));
                Some(Edit::Add { name: None, declaration })
            }
            2 if !field.is_aligned && !field.name.starts_with("side") => {
                let retyped = Field::random(field.name, random);
                *at(subject, &path) = Item::Field(retyped.clone());
                let declaration = Declaration::new(retyped.declare(""));
                Some(Edit::Retype { member: retyped.name, declaration })
            }
            3 | 4 if field.widest > 0 => {
                let width = random.u32(1..=field.widest.min(9));
                *at(subject, &path) = Item::Field(Field { width: Some(width), ..field.clone() });
                Some(Edit::Bitfield { member: field.name, width: width.into() })
            }
            5 | 6 => overlay(subject, &path, random),
            7 => outline(subject, &path, random),
            8 | 9 => move_in(subject, &path, &field, &fields[random.usize(..fields.len())]),
            10 | 11 => move_out(subject, &path, &field),
            _ => None,
        };
        if let Some(step) = step {
            prune(&mut subject.items);
            return step;
        }
    }
}

fn overlay(subject: &mut Struct, path: &[usize], random: &mut Rng) -> Option<Edit> {
    let (site, fields) = take_siblings(subject, path, random)?;
    let count = random.usize(2..=fields.len().min(3));
    let arms: Vec<Vec<Field>> =
        (0..count).map(|arm| fields[arm..].iter().step_by(count).cloned().collect()).collect();
    let structs =
        arms.iter().map(|arm| Item::Struct(arm.iter().cloned().map(Item::Field).collect()));
    *at(subject, &site) = Item::Union(structs.collect());
    let named = arms.iter().enumerate().map(|(number, arm)| (format!("arm{number}"), names(arm)));
    Some(Edit::Union(named.collect()))
}

fn outline(subject: &mut Struct, path: &[usize], random: &mut Rng) -> Option<Edit> {
    let (site, fields) = take_siblings(subject, path, random)?;
    let pointer = format!("side_{}", subject.fresh_name());
    *at(subject, &site) = Item::Field(Field::plain(pointer.clone(), "void *@"));
    Some(Edit::Outline(Outline::new(pointer, names(&fields)).with_populated(0.5)))
}

fn move_in(
    subject: &mut Struct,
    path: &[usize],
    field: &Field,
    (inside, neighbour): &(Vec<usize>, Field),
) -> Option<Edit> {
    let arm = arm_around(subject, inside).filter(|arm| !path.starts_with(arm))?;
    let moved = take(subject, path);
    match at(subject, &arm) {
        Item::Struct(items) => items.push(moved),
        alone => *alone = Item::Struct(vec![alone.clone(), moved]),
    }
    Some(Edit::Move { arm: neighbour.name.clone(), members: vec![field.name.clone()] })
}

fn move_out(subject: &mut Struct, path: &[usize], field: &Field) -> Option<Edit> {
    let arm = arm_around(subject, path)?;
    let moved = take(subject, path);
    subject.braces(&arm[..arm.len() - 2]).0.insert(arm[arm.len() - 2], moved);
    Some(Edit::MoveOut(vec![field.name.clone()]))
}

fn arm_around(subject: &mut Struct, path: &[usize]) -> Option<Vec<usize>> {
    let union = (1..path.len()).rev().find(|&length| subject.braces(&path[..length]).1)?;
    Some(path[..=union].to_vec())
}

/// At least two fields of the struct that `path` is in, and where the first was.
fn take_siblings(
    subject: &mut Struct,
    path: &[usize],
    random: &mut Rng,
) -> Option<(Vec<usize>, Vec<Field>)> {
    let parent = &path[..path.len() - 1];
    let mut chosen = subject.all_fields();
    chosen.retain(|(other, _)| other[..other.len() - 1] == *parent && random.u8(..5) < 3);
    if chosen.len() < 2 || subject.braces(parent).1 {
        return None;
    }
    for (path, _) in &chosen {
        take(subject, path);
    }
    Some((chosen[0].0.clone(), chosen.into_iter().map(|(_, field)| field).collect()))
}

fn names(fields: &[Field]) -> Vec<String> {
    fields.iter().map(|field| field.name.clone()).collect()
}

fn at<'a>(subject: &'a mut Struct, path: &[usize]) -> &'a mut Item {
    &mut subject.braces(&path[..path.len() - 1]).0[path[path.len() - 1]]
}

fn take(subject: &mut Struct, path: &[usize]) -> Item {
    std::mem::replace(at(subject, path), GAP)
}

fn prune(items: &mut Vec<Item>) {
    items.retain_mut(|item| match item {
        Item::Field(_) => true,
        Item::Struct(inner) | Item::Union(inner) => {
            prune(inner);
            !inner.is_empty()
        }
    });
}
