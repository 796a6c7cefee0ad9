//! The commonest edits as flags. Each is a step of its own.

use anyhow::{Context as _, ensure};

use crate::config::plan::{Step, WrittenEdit};
use crate::config::toml_file::{Place, PlacedText};

/// Steps apply in the order of these fields, after those of any plan file.
#[derive(clap::Args)]
#[command(next_help_heading = "Edits")]
pub(crate) struct EditArgs {
    /// Remove these members
    #[arg(long, value_name = "MEMBER,...")]
    remove: Vec<String>,
    /// Add a member, as in 'uint16 flags'
    #[arg(long, value_name = "DECLARATION")]
    add: Vec<String>,
    /// Give a member another type, as in refcount=int16
    #[arg(long, value_name = "MEMBER=TYPE")]
    retype: Vec<String>,
    /// Make these members bitfields, of one bit unless a width follows
    #[arg(long, value_name = "MEMBER[:BITS],...", alias = "bitfield")]
    bitfields: Vec<String>,
    /// One arm of a new union; give it once for each arm
    #[arg(long, value_name = "ARM=MEMBER,...")]
    union: Vec<String>,
    /// Move these members into a side struct, behind one pointer
    #[arg(long, value_name = "[POINTER=]MEMBER,...", group = "side")]
    outline: Option<String>,
    /// Put these Rust variants or fields in a Box
    #[arg(long = "box", value_name = "MEMBER,...", group = "side")]
    boxed: Option<String>,
    /// The fraction of objects that need the side struct, or each box [default: 1]
    #[arg(long, value_name = "FRACTION", requires = "side", allow_negative_numbers = true)]
    populated: Option<f64>,
}

type ReadFlag<'a> = &'a dyn Fn(PlacedText) -> anyhow::Result<Vec<WrittenEdit>>;

impl EditArgs {
    pub(crate) fn steps(&self) -> anyhow::Result<Vec<Step>> {
        let mut steps = Vec::new();
        let mut each = |flag: &str, values: &[String], edits: ReadFlag| {
            let place = Place::without_line(flag);
            values.iter().try_for_each(|value| {
                let edits = edits(place.says(value)).map_err(|error| place.error(error))?;
                steps.push(Step::unnamed(place.clone(), edits));
                anyhow::Ok(())
            })
        };
        each("--remove", &self.remove, &|value| Ok(vec![WrittenEdit::remove(names(&value)?)]))?;
        each("--add", &self.add, &|value| Ok(vec![WrittenEdit::add(None, value, None)]))?;
        each("--retype", &self.retype, &|value| {
            let (member, ty) =
                split(&value, '=').context("write MEMBER=TYPE, as in refcount=int16")?;
            Ok(vec![WrittenEdit::retype(member, ty, None)])
        })?;
        each("--bitfields", &self.bitfields, &|value| {
            names(&value)?.into_iter().map(bitfield).collect()
        })?;
        each("--union", self.union.get(..1).unwrap_or_default(), &|first| {
            ensure!(self.union.len() > 1, "a union needs two arms: --union a=x,y --union b=z");
            let arms = self.union.iter().map(|arm| {
                let (name, members) =
                    split(&first.place.says(arm), '=').context("write ARM=MEMBER,...")?;
                Ok((name, names(&members)?))
            });
            Ok(vec![WrittenEdit::union(arms.collect::<anyhow::Result<_>>()?)])
        })?;
        each("--outline", self.outline.as_slice(), &|value| {
            let populated = self.populated()?;
            let (pointer, members) =
                split(&value, '=').unwrap_or((value.place.says("extra"), value));
            Ok(vec![WrittenEdit::outline(pointer, names(&members)?, populated, None)])
        })?;
        each("--box", self.boxed.as_slice(), &|value| {
            let populated = self.populated()?;
            Ok(names(&value)?.into_iter().map(|name| WrittenEdit::boxed(name, populated)).collect())
        })?;
        Ok(steps)
    }

    fn populated(&self) -> anyhow::Result<f64> {
        let populated = self.populated.unwrap_or(1.0);
        ensure!((0.0..=1.0).contains(&populated), "--populated must be a fraction from 0 to 1");
        Ok(populated)
    }
}

fn split(value: &PlacedText, separator: char) -> Option<(PlacedText, PlacedText)> {
    let (before, after) = value.text.split_once(separator)?;
    Some((value.place.says(before), value.place.says(after)))
}

pub(super) fn names(list: &PlacedText) -> anyhow::Result<Vec<PlacedText>> {
    let mut names: Vec<PlacedText> =
        list.text.split(',').map(|name| list.place.says(name)).collect();
    names.retain(|name| !name.text.is_empty());
    ensure!(!names.is_empty(), "name at least one member");
    Ok(names)
}

fn bitfield(value: PlacedText) -> anyhow::Result<WrittenEdit> {
    let Some((member, width)) = split(&value, ':') else {
        return Ok(WrittenEdit::bitfield(value, 1));
    };
    let width = width
        .text
        .parse()
        .ok()
        .with_context(|| format!("`{}` is not a number of bits", width.text))?;
    Ok(WrittenEdit::bitfield(member, width))
}
