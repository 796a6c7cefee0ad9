//! Writes a type's edits as a plan file.

use std::fmt::Write;

use anyhow::Context;
use slabfit_heap::advice::{Advice, Change, Step};
use slabfit_layout::edit::Edit;

use super::wording;
use crate::render;
use crate::render::text::printable;

/// Of the first that a plan can express: one that reorders or edits the members.
pub(super) fn best_of(all: &[Advice]) -> anyhow::Result<String> {
    let is_planned =
        |step: &Step| !step.edits.is_empty() || matches!(step.change, Change::Reorder { .. });
    let advice = all.iter().find(|advice| advice.steps.iter().any(is_planned)).context(
        "there is no plan to write, as no edit to the members is advised; run it without --emit",
    )?;
    if !advice.is_uniform {
        render::warning(
            "a plan gives every object a chunk of its own under one allocator, and these are not \
             all held so; its totals will differ from the advice",
        );
    }
    let mut text = "version = 1\n".to_owned();
    writeln!(text, "type = {}\ncount = {}", quoted(&advice.subject), advice.count)?;
    let slab = advice.steps.iter().find_map(|step| match step.change {
        Change::Slab { to, sizes_vary: false, .. } => Some(to),
        _ => None,
    });
    let allocators: Vec<_> =
        advice.allocator.iter().chain(&slab).map(ToString::to_string).collect();
    for (key, names) in [("allocators", &allocators), ("pin", &advice.pins)] {
        if !names.is_empty() {
            writeln!(text, "{key} = {}", list(names))?;
        }
    }
    for step in &advice.steps {
        let action = wording::action(&step.change);
        if !is_planned(step) {
            writeln!(text, "\n# Advised too, and no edit of this plan: {}.", printable(&action))?;
        } else if !step.edits.is_empty() {
            writeln!(text, "\n[[step]]\nname = {}", quoted(&action))?;
            let evidence = wording::evidence(&step.change).join(" ");
            for line in textwrap::wrap(&printable(&evidence), 98) {
                writeln!(text, "# {line}")?;
            }
            step.edits.iter().try_for_each(|edit| write_edit(&mut text, edit))?;
        }
    }
    Ok(text)
}

fn write_edit(text: &mut String, edit: &Edit) -> anyhow::Result<()> {
    match edit {
        Edit::Retype { member, declaration } => {
            writeln!(text, "retype.{} = {}", key(member), quoted(declaration.text()))?;
        }
        Edit::Bitfield { member, width } => writeln!(text, "bitfields.{} = {width}", key(member))?,
        Edit::Union(arms) => {
            for (arm, members) in arms {
                writeln!(text, "union.{} = {}", key(arm), list(members))?;
            }
        }
        Edit::Outline(outline) => {
            writeln!(text, "outline.pointer = {}", quoted(outline.pointer()))?;
            writeln!(text, "outline.populated = {:?}", outline.populated())?;
            writeln!(text, "outline.members = {}", list(outline.members()))?;
        }
        other => anyhow::bail!("a plan file cannot be written for {other:?}"),
    }
    Ok(())
}

/// Every JSON string is a TOML string too.
fn quoted(text: &str) -> String {
    serde_json::Value::from(printable(text)).to_string()
}

fn key(name: &str) -> String {
    let is_bare = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_bare && !name.is_empty() { name.to_owned() } else { quoted(name) }
}

fn list(names: &[String]) -> String {
    format!("[{}]", names.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", "))
}
