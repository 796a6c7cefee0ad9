//! An initialiser's new text, which gives each member the value that it had.

use slabfit_layout::{Form, Member};

use super::{Initialiser, Name, Shape};
use crate::declaration::lists::{List, Value};
use crate::declaration::tokens::lex;
use crate::declaration::{Refusal, SourceError, SourceFile};
use crate::patch::dependencies::Need;
use crate::patch::edits::{FileEdits, Item, relisted};
use crate::patch::effects::Effects;
use crate::patch::macros::Macros;
use crate::unit::syntax;

/// The member that a value is for.
#[derive(Clone, Copy)]
struct Target<'a> {
    /// Among the record's members, if the value is given by position.
    index: Option<usize>,
    name: Option<&'a str>,
}

impl Initialiser {
    fn refuse(&self, message: impl Into<String>) -> SourceError {
        self.file.refuse(Refusal::Order, self.list.braces.start, message)
    }

    fn expression(&self, value: &Value) -> &str {
        &self.file.text[value.start..value.whole.end]
    }

    /// One for each value after those of the bases, or `None` if some have no member.
    fn targets<'a>(&'a self, shape: &Shape<'_, 'a>) -> Option<Vec<Target<'a>>> {
        let (members, slots) = (shape.record.members(), shape.slots());
        let skipped = if self.list.has_designators() { 0 } else { shape.bases() };
        let (mut targets, mut next) = (Vec::new(), Some(0));
        for value in self.list.values.get(skipped..)? {
            targets.push(match value.designator.first() {
                Some(name) => {
                    shape.record.locate(name)?;
                    let own = slots.iter().position(|&slot| members[slot].name() == Some(name));
                    next = own.filter(|_| value.designator.len() == 1).map(|own| own + 1);
                    Target { index: None, name: Some(name) }
                }
                None => {
                    let index = *slots.get(next?)?;
                    next = next.map(|next| next + 1);
                    Target { index: Some(index), name: members[index].name() }
                }
            });
        }
        Some(targets)
    }
}

pub(super) fn is_zero(file: &SourceFile, list: &List) -> bool {
    let is_zero = |value: &Value| syntax::is_zero(&lex(&file.text[value.whole.clone()]).tokens);
    list.values.iter().all(is_zero)
}

fn rank(names: &[Name<'_>], name: Option<&str>) -> Option<usize> {
    names.iter().position(|each| Some(each.text) == name)
}

/// Two of the names that now share bytes.
fn overlap<'n>(names: &[Name<'n>], given: &[Option<&str>]) -> Option<[&'n str; 2]> {
    let given: Vec<&Name<'n>> =
        given.iter().filter_map(|&it| Some(&names[rank(names, it)?])).collect();
    let mut pairs = given.iter().flat_map(|first| given.iter().map(move |second| (first, second)));
    pairs.find(|(first, second)| first.overlaps(second)).map(|(a, b)| [a.text, b.text])
}

fn overwriting(each: &Initialiser, [first, second]: [&str; 2]) -> SourceError {
    each.refuse(format!(
        "this sets both `{first}` and `{second}`, and in a union one would overwrite the other"
    ))
}

/// Whether a list with designators would matter to the patch, if it were the shape's.
pub(super) fn is_affected(shape: &Shape<'_, '_>, each: &Initialiser) -> bool {
    let (values, names) = (&each.list.values, shape.names());
    let is_member = |name: &String| shape.record.locate(name).is_some();
    if !values.iter().filter_map(|value| value.designator.first()).all(is_member) {
        return false;
    }
    let given: Vec<_> = values.iter().map(|it| it.designator.first().map(String::as_str)).collect();
    given.contains(&None)
        || overlap(&names, &given).is_some()
        || (each.is_cpp && values.len() > 1)
        || !needs(shape, each, &Macros::default()).is_empty()
}

/// Refuses what a list of another type does to the shape through paths such as `.inner.member`.
/// They are known by their names alone.
pub(super) fn check_paths(shape: &Shape<'_, '_>, each: &Initialiser) -> Result<(), SourceError> {
    let (values, names) = (&each.list.values, shape.names());
    for (index, value) in values.iter().enumerate() {
        let [path @ .., last] = &value.designator[..] else { continue };
        if path.is_empty() || shape.record.locate(last).is_none() {
            continue;
        }
        if values.get(index + 1).is_some_and(|next| next.designator.is_empty()) {
            return Err(
                each.refuse(format!("the value after `.{last}` has no designator. Give it one"))
            );
        }
        let path_text = |value: &Value| {
            each.file.text[value.whole.start..value.start].rsplit_once('.').map(|(path, _)| path)
        };
        let siblings = values.iter().filter(|other| path_text(other) == path_text(value));
        let given: Vec<_> = siblings.map(|it| it.designator.last().map(String::as_str)).collect();
        overlap(&names, &given).map_or(Ok(()), |pair| Err(overwriting(each, pair)))?;
    }
    Ok(())
}

/// Values are computed in the order of their members, which matters if one has an effect.
pub(in crate::patch) fn needs(
    shape: &Shape<'_, '_>,
    each: &Initialiser,
    macros: &Macros<'_>,
) -> Vec<Need> {
    let is_computed = each.list.is_local || each.is_cpp;
    let Some(targets) = each.targets(shape).filter(|_| is_computed) else { return Vec::new() };
    let names = shape.names();
    let values = &each.list.values[each.list.values.len() - targets.len()..];
    let computed = targets.iter().zip(values).filter_map(|(target, value)| {
        let position = match target.index {
            Some(index) => shape.declarator(index)?.whole.start,
            None => names[rank(&names, target.name)?].position?,
        };
        Some((position, Effects::of(&lex(&macros.with_bodies(each.expression(value))).tokens, &[])))
    });
    let why = "the values of this initialiser are computed in the order of the members";
    Effects::needs(&computed.collect::<Vec<_>>(), &each.file.place(each.list.braces.start), why)
}

/// A member that is gone, and that the list gives a value by position. No search for its name
/// finds that.
pub(in crate::patch) fn gone_member<'a>(
    shape: &Shape<'_, 'a>,
    each: &'a Initialiser,
) -> Option<&'a str> {
    let (names, targets) = (shape.names(), each.targets(shape)?);
    let is_gone = |it: &&Target<'_>| it.index.is_some() && rank(&names, it.name).is_none();
    targets.iter().filter(is_gone).find_map(|target| target.name)
}

/// Values stay by position where they can. Otherwise they get designators. Says whether it changed.
pub(in crate::patch) fn rewrite(
    shape: &Shape<'_, '_>,
    each: &Initialiser,
    edits: &mut FileEdits,
) -> Result<bool, SourceError> {
    let (list, members, names) = (&each.list, shape.record.members(), shape.names());
    let is_cpp = each.is_cpp;
    let by_hand = || each.refuse("this initialiser cannot be rewritten. Name its members first");
    let targets = each.targets(shape).ok_or_else(by_hand)?;
    let given: Vec<_> = targets.iter().map(|target| target.name).collect();
    overlap(&names, &given).map_or(Ok(()), |pair| Err(overwriting(each, pair)))?;

    let bases = list.values.len() - targets.len();
    // The compiler has counted the values only of a compiled list with no designators.
    let is_counted = each.is_compiled && !list.has_designators();
    let is_one_value = |(target, value): (&Target<'_>, &Value)| {
        let (text, Some(index)) = (each.expression(value), target.index) else { return true };
        let is_macro = lex(text).tokens.first().is_some_and(|first| first.is_capitals());
        text.starts_with(['{', '"'])
            || (!is_aggregate(&members[index])
                && (!is_macro || targets.len() == shape.slots().len()))
    };
    if !is_counted && !targets.iter().zip(&list.values[bases..]).all(is_one_value) {
        return Err(by_hand());
    }
    let kept = |from: usize, new: String| Item { from: Some(from), new };
    let mut items: Vec<Item> = (0..bases).map(|from| kept(from, String::new())).collect();
    match by_position(shape, &targets, is_cpp).filter(|_| !list.has_designators()) {
        Some(placed) => {
            items.extend(
                placed.into_iter().map(|it| Item { from: it.from.map(|at| at + bases), ..it }),
            );
        }
        None if bases > 0 => return Err(by_hand()),
        None => {
            let mut order: Vec<usize> = (0..targets.len()).collect();
            if is_cpp {
                order.sort_by_key(|&from| rank(&names, targets[from].name));
            }
            for from in order {
                let Target { index, name } = targets[from];
                let designator = index.map(|_| name.map(|name| format!(".{name} = ")));
                items.push(kept(
                    from,
                    designator.unwrap_or(Some(String::new())).ok_or_else(by_hand)?,
                ));
            }
        }
    }
    if items.iter().enumerate().all(|(at, item)| item.from == Some(at) && item.new.is_empty()) {
        return Ok(false);
    }
    if list.has_directive {
        return Err(by_hand());
    }
    let old: Vec<_> = list.values.iter().map(|value| value.whole.clone()).collect();
    let parts = relisted(&each.file.text, list.braces.clone(), &old, &items);
    edits.entry(each.file.path.clone()).or_default().replace(list.braces.clone(), parts);
    Ok(true)
}

/// The values in the new order, with a zero for each member before the last that had none. `None`
/// if a value's member has left these braces, or a zero would override a default.
fn by_position(shape: &Shape<'_, '_>, targets: &[Target<'_>], is_cpp: bool) -> Option<Vec<Item>> {
    let (mut items, mut placed) = (Vec::new(), 0);
    for entry in shape.entries {
        if placed == targets.len() {
            break;
        }
        let index = shape.index_of(entry);
        let from = targets.iter().position(|target| index.is_some() && target.index == index);
        let has_default = index.and_then(|index| shape.declarator(index)?.initializer).is_some();
        let new = match from {
            Some(_) => "",
            None if has_default => return None,
            None if is_cpp => "{}",
            None if is_aggregate(entry.planned.member()) => "{0}",
            None => "0",
        };
        placed += usize::from(from.is_some());
        items.push(Item { from, new: new.to_owned() });
    }
    (placed == targets.len()).then_some(items)
}

fn is_aggregate(member: &Member) -> bool {
    let form = member.ty().underlying().form();
    matches!(form, Form::Array { .. } | Form::Record(_) | Form::Vector { .. })
}
