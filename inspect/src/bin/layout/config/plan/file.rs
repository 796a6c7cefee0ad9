//! Reads a plan file.

use std::fs::File;
use std::io::Read as _;
use std::path::Path;

use anyhow::bail;

use super::{PlanFile, Step, WrittenEdit};
use crate::config::toml_file::{self, Entry, PlacedText};

const LATEST_VERSION: u64 = 1;

/// TOML gives a table's keys no order, so the edits of one step apply in this one.
const EDIT_KEYS: [&str; 9] =
    ["remove", "add", "retype", "bitfields", "move_out", "union", "move", "outline", "box"];

impl PlanFile {
    pub(crate) fn read(path: &Path) -> anyhow::Result<Self> {
        toml_file::read(path, "plan", LATEST_VERSION, Self::of)
    }

    fn of(root: &Entry) -> anyhow::Result<Self> {
        root.allow_only(&[
            "version",
            "type",
            "count",
            "processes",
            "allocators",
            "pin",
            "tail",
            "step",
        ])?;
        let names = root.optional("allocators", Entry::texts)?.unwrap_or_default();
        let steps = root.get("step").map(|steps| steps.items()).unwrap_or_default();
        Ok(Self {
            place: Some(root.place().clone()),
            type_name: root.optional("type", Entry::text)?,
            count: root.optional("count", Entry::number)?,
            processes: root.optional("processes", Entry::positive_number)?,
            allocators: names.iter().map(toml_file::allocator).collect::<Result<_, _>>()?,
            pins: root.optional("pin", Entry::texts)?.unwrap_or_default(),
            tail: root.optional("tail", Entry::number)?,
            order: None,
            steps: steps.iter().map(step).collect::<Result<_, _>>()?,
        })
    }
}

/// Whether a word that may be either a plan or the name of a type is a plan.
pub(crate) fn is_plan(word: &Path) -> bool {
    /// Enough to get past any opening comment.
    const SAMPLE_BYTES: u64 = 1 << 16;
    let is_toml = word.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"));
    if is_toml || word == Path::new("-") {
        return true;
    }
    let is_bare = word.extension().is_none() && word.components().count() == 1;
    if !is_bare || !word.is_file() {
        return word.exists() && !word.is_dir();
    }
    // A program is often named after its main type.
    let mut sample = Vec::new();
    if File::open(word).and_then(|file| file.take(SAMPLE_BYTES).read_to_end(&mut sample)).is_err() {
        return false;
    }
    slabfit_binary::text::toml_source(&sample).lines().any(|line| {
        let key = line.split('=').next().unwrap_or_default().trim();
        key.starts_with("[[step]]") || (line.contains('=') && ["type", "step"].contains(&key))
    })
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

fn edits_under(key: &str, value: &Entry) -> anyhow::Result<Vec<WrittenEdit>> {
    type Read = fn(&Entry) -> anyhow::Result<WrittenEdit>;
    let each_entry = |read: Read| value.entries()?.iter().map(read).collect();
    let each_item = |read: Read| value.items().iter().map(read).collect();
    let is_one_declaration = value.get("type").is_some() && value.get("size").is_some();
    match key {
        "remove" => Ok(vec![WrittenEdit::remove(value.texts()?)]),
        "add" if value.is_table() && !is_one_declaration => each_entry(|each| {
            let (ty, layout) = declaration(each)?;
            Ok(WrittenEdit::add(Some(each.key()), ty, layout))
        }),
        "add" => each_item(|each| {
            let (ty, layout) = declaration(each)?;
            Ok(WrittenEdit::add(None, ty, layout))
        }),
        "retype" => each_entry(|each| {
            let (ty, layout) = declaration(each)?;
            Ok(WrittenEdit::retype(each.key(), ty, layout))
        }),
        "bitfields" if value.is_table() => {
            each_entry(|each| Ok(WrittenEdit::bitfield(each.key(), each.positive_number()?)))
        }
        "bitfields" => {
            Ok(value.texts()?.into_iter().map(|member| WrittenEdit::bitfield(member, 1)).collect())
        }
        "move_out" => Ok(vec![WrittenEdit::move_out(value.texts()?)]),
        "union" => each_item(union),
        "move" => each_entry(|each| Ok(WrittenEdit::move_into(each.key(), each.texts()?))),
        "box" if value.is_table() => {
            each_entry(|each| Ok(WrittenEdit::boxed(each.key(), each.fraction()?)))
        }
        "box" => {
            Ok(value.texts()?.into_iter().map(|member| WrittenEdit::boxed(member, 1.0)).collect())
        }
        _ => each_item(outline),
    }
}

/// A type's text, and any size and alignment that are stated for it.
fn declaration(entry: &Entry) -> anyhow::Result<(PlacedText, Option<(u64, u64)>)> {
    if !entry.is_table() {
        return Ok((entry.text()?, None));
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
    Ok((entry.require("type")?.text()?, size.zip(align)))
}

fn union(entry: &Entry) -> anyhow::Result<WrittenEdit> {
    let arms = entry.entries()?;
    if arms.len() < 2 {
        bail!(entry.error(
            "a union needs at least two arms, as in `union.table = [...]` and \
             `union.index = [...]`. To add to an arm that exists, use `move.ARM`"
        ));
    }
    let arms = arms.iter().map(|arm| Ok((arm.key(), arm.texts()?)));
    Ok(WrittenEdit::union(arms.collect::<anyhow::Result<_>>()?))
}

fn outline(entry: &Entry) -> anyhow::Result<WrittenEdit> {
    entry.allow_only(&["pointer", "members", "populated", "name"])?;
    let populated = entry.optional("populated", Entry::fraction)?.unwrap_or(1.0);
    let pointer = entry.require("pointer")?.text()?;
    let name = entry.optional("name", Entry::text)?;
    Ok(WrittenEdit::outline(pointer, entry.require("members")?.texts()?, populated, name))
}
