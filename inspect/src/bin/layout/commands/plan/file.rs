//! A plan as the user wrote it.

use std::path::Path;

use anyhow::bail;
use slabfit_layout::Allocator;

use crate::config::toml_file::{self, Entry, Place, Said};

const LATEST_VERSION: u64 = 1;
const LONGEST_MADE_UP_NAME: usize = 52;

/// TOML gives a table's keys no order, so the edits of one step apply in this one.
const EDIT_KEYS: [&str; 8] =
    ["remove", "add", "retype", "bitfields", "move_out", "union", "move", "outline"];

#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) type_name: Option<Said>,
    pub(crate) count: Option<u64>,
    pub(crate) processes: Option<u64>,
    pub(crate) allocators: Vec<Allocator>,
    pub(crate) steps: Vec<Step>,
}

pub(crate) struct Step {
    pub(crate) name: String,
    pub(crate) place: Place,
    pub(crate) edits: Vec<Edit>,
}

pub(crate) enum Edit {
    Remove(Vec<Said>),
    /// Without a `name`, the declaration has one.
    Add {
        name: Option<Said>,
        declaration: Declaration,
    },
    Retype {
        member: Said,
        declaration: Declaration,
    },
    Bitfield {
        member: Said,
        width: u64,
    },
    MoveOut(Vec<Said>),
    /// Each arm's name and members.
    Union(Vec<(Said, Vec<Said>)>),
    Move {
        arm: Said,
        members: Vec<Said>,
    },
    Outline(Outline),
}

pub(crate) struct Outline {
    pub(crate) pointer: Said,
    pub(crate) name: Option<Said>,
    pub(crate) populated: f64,
    pub(crate) members: Vec<Said>,
}

/// A type in the source's own syntax.
pub(crate) struct Declaration {
    pub(crate) source: Said,
    /// Given for a type that the input does not describe.
    pub(crate) size: Option<u64>,
    pub(crate) align: Option<u64>,
}

impl From<Said> for Declaration {
    fn from(source: Said) -> Self {
        Self { source, size: None, align: None }
    }
}

impl Plan {
    pub(crate) fn read(path: &Path) -> anyhow::Result<Self> {
        let root = toml_file::read(path, "plan", LATEST_VERSION)?;
        root.allow_only(&["version", "type", "count", "processes", "allocators", "step"])?;
        let names = root.optional("allocators", Entry::texts)?.unwrap_or_default();
        let steps = root.get("step").map_or(&[][..], Entry::items);
        Ok(Self {
            type_name: root.optional("type", Entry::text)?,
            count: root.optional("count", Entry::number)?,
            processes: root.optional("processes", Entry::positive_number)?,
            allocators: names.iter().map(toml_file::allocator).collect::<Result<_, _>>()?,
            steps: steps.iter().map(step).collect::<Result<_, _>>()?,
        })
    }

    /// Whether a step may name a type, which could be anywhere in the input.
    pub(crate) fn names_types(&self) -> bool {
        let mut edits = self.steps.iter().flat_map(|step| &step.edits);
        edits.any(|edit| matches!(edit, Edit::Add { .. } | Edit::Retype { .. }))
    }
}

impl Step {
    /// A step that is named after its edits.
    pub(crate) fn unnamed(place: Place, edits: Vec<Edit>) -> Self {
        let mut name = String::new();
        for summary in edits.iter().map(Edit::summary) {
            if name.is_empty() {
                name = summary;
            } else if name.len() + summary.len() < LONGEST_MADE_UP_NAME {
                name += &format!("; {summary}");
            } else {
                name += "; ...";
                break;
            }
        }
        Self { name, place, edits }
    }
}

impl Edit {
    fn summary(&self) -> String {
        let few = |names: &[Said]| match names {
            [only] => only.text.clone(),
            [first, second] => format!("{} and {}", first.text, second.text),
            _ => format!("{} members", names.len()),
        };
        match self {
            Self::Remove(members) => format!("Remove {}", few(members)),
            Self::Add { name, declaration } => {
                format!("Add {}", name.as_ref().unwrap_or(&declaration.source).text)
            }
            Self::Retype { member, declaration } => {
                format!("Make {} {}", member.text, declaration.source.text)
            }
            Self::Bitfield { member, width } => format!("Make {}:{width}", member.text),
            Self::MoveOut(members) => format!("Move {} out", few(members)),
            Self::Union(arms) => {
                let names: Vec<&str> = arms.iter().map(|(name, _)| name.text.as_str()).collect();
                format!("Overlay {}", names.join(", "))
            }
            Self::Move { arm, members } => format!("Move {} into {}", few(members), arm.text),
            Self::Outline(outline) => format!("Outline {}", few(&outline.members)),
        }
    }
}

fn step(entry: &Entry) -> anyhow::Result<Step> {
    if !entry.is_table() {
        bail!(entry.error("start each step with `[[step]]`"));
    }
    entry.allow_only(&[&["name"], &EDIT_KEYS[..]].concat())?;
    let mut edits = Vec::new();
    for key in EDIT_KEYS {
        edits.extend(entry.optional(key, |value| edits_under(key, value))?.into_iter().flatten());
    }
    if edits.is_empty() {
        bail!(
            entry.error(format!("this step has no edit. Give it one of {}", EDIT_KEYS.join(", ")))
        );
    }
    let mut step = Step::unnamed(entry.place().clone(), edits);
    if let Some(name) = entry.optional("name", Entry::text)? {
        step.name = name.text;
    }
    Ok(step)
}

fn edits_under(key: &str, value: &Entry) -> anyhow::Result<Vec<Edit>> {
    let each_entry = |edit: fn(&Entry) -> anyhow::Result<Edit>| -> anyhow::Result<Vec<Edit>> {
        value.entries()?.iter().map(edit).collect()
    };
    match key {
        "remove" => Ok(vec![Edit::Remove(value.texts()?)]),
        "add"
            if value.is_table()
                && value.get("type").is_none_or(|_| value.get("size").is_none()) =>
        {
            each_entry(|each| {
                Ok(Edit::Add { name: Some(each.key()), declaration: declaration(each)? })
            })
        }
        "add" => {
            let add = |item| Ok(Edit::Add { name: None, declaration: declaration(item)? });
            value.items().iter().map(add).collect()
        }
        "retype" => each_entry(|each| {
            Ok(Edit::Retype { member: each.key(), declaration: declaration(each)? })
        }),
        "bitfields" if value.is_table() => each_entry(|each| {
            Ok(Edit::Bitfield { member: each.key(), width: each.positive_number()? })
        }),
        "bitfields" => Ok(value
            .texts()?
            .into_iter()
            .map(|member| Edit::Bitfield { member, width: 1 })
            .collect()),
        "move_out" => Ok(vec![Edit::MoveOut(value.texts()?)]),
        "union" => value.items().iter().map(union).collect(),
        "move" => each_entry(|each| Ok(Edit::Move { arm: each.key(), members: each.texts()? })),
        _ => value.items().iter().map(outline).collect(),
    }
}

fn declaration(entry: &Entry) -> anyhow::Result<Declaration> {
    if !entry.is_table() {
        return Ok(entry.text()?.into());
    }
    entry.allow_only(&["type", "size", "align"])?;
    let (size, align) =
        (entry.optional("size", Entry::number)?, entry.optional("align", Entry::number)?);
    match (size, align) {
        (None, None) => {}
        (Some(size), Some(align)) if align.is_power_of_two() && size.is_multiple_of(align) => {}
        _ => {
            bail!(entry.error("give both `size` and `align`, a power of two that divides the size"))
        }
    }
    Ok(Declaration { source: entry.require("type")?.text()?, size, align })
}

fn union(entry: &Entry) -> anyhow::Result<Edit> {
    let arms = entry.entries()?;
    if arms.len() < 2 {
        bail!(entry.error(
            "a union needs at least two arms, as in `union.table = [...]` and \
             `union.index = [...]`. To add to an arm that exists, use `move.ARM`"
        ));
    }
    let arms = arms.iter().map(|arm| Ok((arm.key(), arm.texts()?)));
    Ok(Edit::Union(arms.collect::<anyhow::Result<_>>()?))
}

fn outline(entry: &Entry) -> anyhow::Result<Edit> {
    entry.allow_only(&["pointer", "members", "populated", "name"])?;
    Ok(Edit::Outline(Outline {
        populated: entry.optional("populated", Entry::fraction)?.unwrap_or(1.0),
        pointer: entry.require("pointer")?.text()?,
        name: entry.optional("name", Entry::text)?,
        members: entry.require("members")?.texts()?,
    }))
}
