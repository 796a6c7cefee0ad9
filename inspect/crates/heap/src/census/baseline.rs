//! A saved census, and what has grown since.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::result::Census;
use crate::{Error, ErrorKind};

/// The version of the JSON. Keys may be added under it, never changed.
const SCHEMA: u64 = 1;

/// What a comparison needs of a census that was saved as JSON.
#[derive(Clone, Debug, Deserialize)]
pub struct Baseline {
    #[serde(skip)]
    label: String,
    #[serde(default)]
    incomplete: bool,
    context: Option<String>,
    chunk_bytes: u64,
    typed_bytes: u64,
    types: Vec<SavedType>,
    #[serde(default)]
    holders: Vec<SavedHolder>,
    #[serde(default)]
    untyped: Vec<SavedUntyped>,
}

#[derive(Clone, Debug, Deserialize)]
struct SavedUntyped {
    context: String,
    chunk_size: u64,
    count: u64,
    chunk_bytes: u64,
    #[serde(default)]
    pointed_to_by: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Deserialize)]
struct SavedType {
    name: String,
    count: u64,
    count_exact: bool,
    chunk_bytes: u64,
}

#[derive(Clone, Debug, Deserialize)]
struct SavedHolder {
    path: String,
    #[serde(rename = "type")]
    type_name: String,
    chunk_bytes: u64,
}

/// How a heap differs from a [`Baseline`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Growth {
    /// Whether the baseline was incomplete, so that growth may only be what it missed.
    pub baseline_incomplete: bool,
    /// Of all live chunks.
    pub chunk_bytes: Change,
    /// Of those that have no type.
    pub untyped_bytes: Change,
    /// Those that changed, from the greatest growth to the greatest fall.
    pub types: Vec<TypeGrowth>,
    /// The groups of untyped chunks that changed, in the same order.
    pub untyped: Vec<UntypedGrowth>,
}

/// How the untyped chunks of one holder, context and size have changed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UntypedGrowth {
    /// The last member or variable on the way to them. `None` if the baseline does not say.
    pub holder: Option<String>,
    /// Or `malloc`.
    pub context: String,
    /// Of each, with its header.
    pub chunk_size: u64,
    /// Of chunks.
    pub count: Change,
    /// Of them all.
    pub chunk_bytes: Change,
}

/// How the objects with one type's name have changed. The type's size may have changed too.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct TypeGrowth {
    /// Qualified.
    pub name: String,
    /// Of objects.
    pub count: Change,
    /// False if either count is only a bound.
    pub count_exact: bool,
    /// Of their chunks.
    pub chunk_bytes: Change,
    /// The bytes under each holder that changed, by its path.
    pub holders: BTreeMap<String, Change>,
}

/// A figure, then and now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// In the baseline.
    pub before: u64,
    /// Now.
    pub after: u64,
}

impl Change {
    /// Negative for a fall.
    pub fn growth(self) -> i128 {
        i128::from(self.after) - i128::from(self.before)
    }

    fn add(&mut self, before: u64, after: u64) {
        self.before = self.before.saturating_add(before);
        self.after = self.after.saturating_add(after);
    }
}

impl Baseline {
    /// Reads what `layout census` printed as JSON, in any common encoding. `label` names it in
    /// messages.
    pub fn parse(label: &str, bytes: &[u8]) -> Result<Self, Error> {
        let invalid = |cause: &dyn std::fmt::Display| {
            let message = format!("{label} is not a whole census in JSON ({cause}); save it again");
            Error::new(ErrorKind::Baseline, message)
        };
        let text = slabfit_binary::text::decode(bytes);
        let document: serde_json::Value = serde_json::from_str(&text).map_err(|it| invalid(&it))?;
        match document["schema"].as_u64() {
            Some(SCHEMA) => {}
            Some(newer @ 2..) => {
                let message =
                    format!("{label} has schema {newer}, from a later release; upgrade slabfit");
                return Err(Error::new(ErrorKind::Baseline, message));
            }
            _ => return Err(invalid(&"it has no schema")),
        }
        let baseline = Self::deserialize(document).map_err(|it| invalid(&it))?;
        Ok(Self { label: label.to_owned(), ..baseline })
    }

    /// Fails unless both are of the whole heap, or of the same contexts.
    pub fn compare(&self, now: &Census) -> Result<Growth, Error> {
        if self.context != now.context {
            let scope = |context: &Option<String>| match context {
                Some(name) => format!("the context `{name}`"),
                None => "the whole heap".to_owned(),
            };
            let (then, now) = (scope(&self.context), scope(&now.context));
            let message =
                format!("{} is of {then}, and this census of {now}; take both alike", self.label);
            return Err(Error::new(ErrorKind::Baseline, message));
        }
        let mut types = BTreeMap::new();
        for saved in &self.types {
            let row = row_for(&mut types, &saved.name);
            row.count.add(saved.count, 0);
            row.chunk_bytes.add(saved.chunk_bytes, 0);
            row.count_exact &= saved.count_exact;
        }
        for found in &now.types {
            let row = row_for(&mut types, &found.name);
            row.count.add(0, found.count);
            row.chunk_bytes.add(0, found.chunk_bytes);
            row.count_exact &= found.count_exact;
        }
        let before = self.holders.iter().map(|it| (&it.type_name, &it.path, it.chunk_bytes, 0));
        let after = now.holders.iter().map(|it| (&it.type_name, &it.path, 0, it.chunk_bytes));
        for (name, path, before, after) in before.chain(after) {
            row_for(&mut types, name).holders.entry(path.clone()).or_default().add(before, after);
        }

        let mut types: Vec<_> = types.into_values().collect();
        types.retain(|row| row.count.growth() != 0 || row.chunk_bytes.growth() != 0);
        types.iter_mut().for_each(|row| row.holders.retain(|_, change| change.growth() != 0));
        types.sort_by_key(|row| Reverse(row.chunk_bytes.growth()));
        let untyped = self.chunk_bytes.saturating_sub(self.typed_bytes);
        Ok(Growth {
            baseline_incomplete: self.incomplete,
            chunk_bytes: Change { before: self.chunk_bytes, after: now.chunk_bytes },
            untyped_bytes: Change { before: untyped, after: now.untyped_bytes },
            types,
            untyped: self.compare_untyped(now),
        })
    }

    fn compare_untyped(&self, now: &Census) -> Vec<UntypedGrowth> {
        // Earlier releases named the holders of only some chunks.
        let is_vague = |row: &&SavedUntyped| {
            row.pointed_to_by.values().try_fold(0_u64, |sum, &it| sum.checked_add(it))
                != Some(row.count)
        };
        let vague: BTreeSet<_> = self
            .untyped
            .iter()
            .filter(is_vague)
            .map(|row| (&row.context, row.chunk_size))
            .collect();
        let saved = self.untyped.iter().map(|it| {
            (&it.context, it.chunk_size, it.count, it.chunk_bytes, &it.pointed_to_by, false)
        });
        let found = now.untyped.iter().map(|it| {
            (&it.context, it.chunk_size, it.count, it.chunk_bytes, &it.pointed_to_by, true)
        });
        let mut changes = BTreeMap::<_, [Change; 2]>::new();
        for (context, size, mut count, mut bytes, holders, is_now) in saved.chain(found) {
            let shares: Vec<_> = match vague.contains(&(context, size)) {
                true => vec![(None, count)],
                false => holders.iter().map(|(holder, &chunks)| (Some(holder), chunks)).collect(),
            };
            for (holder, chunks) in shares {
                // Pools of one size differ in how much of them is untyped, which a row does not keep.
                let share =
                    (u128::from(bytes) * u128::from(chunks) / u128::from(count.max(1))) as u64;
                (count, bytes) = (count - chunks, bytes - share);
                let pair = changes.entry((holder, context, size)).or_default();
                for (change, figure) in pair.iter_mut().zip([chunks, share]) {
                    if is_now { change.add(0, figure) } else { change.add(figure, 0) }
                }
            }
        }
        let mut rows = Vec::new();
        for ((holder, context, chunk_size), [count, chunk_bytes]) in changes {
            let (holder, context) = (holder.cloned(), context.clone());
            rows.push(UntypedGrowth { holder, context, chunk_size, count, chunk_bytes });
        }
        rows.retain(|row| row.chunk_bytes.growth() != 0);
        rows.sort_by_key(|row| Reverse(row.chunk_bytes.growth()));
        rows
    }
}

fn row_for<'a, 'n>(
    rows: &'a mut BTreeMap<&'n str, TypeGrowth>,
    name: &'n str,
) -> &'a mut TypeGrowth {
    let blank = || TypeGrowth { name: name.to_owned(), count_exact: true, ..TypeGrowth::default() };
    rows.entry(name).or_insert_with(blank)
}
