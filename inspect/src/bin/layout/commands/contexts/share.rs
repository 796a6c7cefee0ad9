//! What one type takes of a context, and what a slab or a smaller size would save.

use anyhow::{Context as _, bail};
use slabfit_layout::{Allocator, Fit, Record};

use super::dump::Dump;
use super::groups::{self, Group};

/// What the user says of the objects. A dump cannot tell what a context holds.
pub(crate) struct Objects<'a> {
    pub(crate) name: &'a str,
    pub(crate) record: &'a Record,
    pub(crate) count: u64,
    pub(crate) allocator: Allocator,
    /// By default, the contexts that use the most.
    pub(crate) context: Option<&'a str>,
    pub(crate) other_sizes: &'a [u64],
}

pub(crate) struct Share<'a> {
    pub(crate) type_name: &'a str,
    pub(crate) count: u64,
    pub(crate) context: Group<'a>,
    pub(crate) dump: &'a Dump,
    pub(crate) now: Placement,
    pub(crate) alternatives: Vec<Placement>,
}

/// All the objects at one size in one allocator.
pub(crate) struct Placement {
    pub(crate) change: String,
    pub(crate) fit: Fit,
    /// What they add to a context's used bytes.
    pub(crate) bytes: u64,
}

impl Placement {
    fn new(change: &str, fit: Fit, count: u64) -> anyhow::Result<Self> {
        // A slab's block headers and leftovers are the objects' own. Other blocks are shared.
        let bytes = match fit.block_bytes() {
            Some(_) => fit.usage(count)?.used_bytes(),
            None => fit.chunk_bytes().checked_mul(count).context("the count is too large")?,
        };
        Ok(Self { change: change.to_owned(), fit, bytes })
    }
}

impl<'a> Share<'a> {
    pub(crate) fn new(dump: &'a Dump, objects: &Objects<'a>) -> anyhow::Result<Self> {
        let &Objects { record, count, allocator, .. } = objects;
        let now = allocator.fit(record.size())?;
        let slab = slab_beside(allocator).filter(|&slab| slab != allocator);

        let best = record.best_size().filter(|best| best.size() < record.size());
        let reordered = best.map(|best| {
            (if best.doubt().is_some() { "reorder (an estimate)" } else { "reorder" }, best.size())
        });
        let next_bucket =
            now.shrink_to().filter(|&size| Some(size) != best.map(|best| best.size()));
        let sizes = reordered
            .into_iter()
            .chain(next_bucket.map(|size| ("shrink to the next bucket", size)))
            .chain(objects.other_sizes.iter().map(|&size| ("resize", size)));

        let mut alternatives = Vec::new();
        // A slab refuses an object that is larger than its blocks, which only rules it out.
        let in_slab =
            |change: &str, size| Some(Placement::new(change, slab?.fit(size).ok()?, count));
        alternatives.extend(in_slab("use a slab", record.size()).transpose()?);
        for (change, size) in sizes {
            alternatives.push(Placement::new(change, allocator.fit(size)?, count)?);
            alternatives.extend(in_slab(&format!("{change}, in a slab"), size).transpose()?);
        }
        Ok(Self {
            type_name: objects.name,
            count,
            context: context(dump, objects.context)?,
            dump,
            now: Placement::new("as it is", now, count)?,
            alternatives,
        })
    }

    /// Negative where the alternative costs more.
    pub(crate) fn saving(&self, alternative: &Placement) -> i128 {
        i128::from(self.now.bytes) - i128::from(alternative.bytes)
    }

    /// Why the figures cannot be right, if they cannot.
    pub(crate) fn contradiction(&self) -> Option<String> {
        (self.now.bytes > self.context.usage.used).then(|| {
            format!(
                "That many objects need more than {} uses, so --count, --context or --allocator is wrong.",
                self.context.name
            )
        })
    }
}

/// The slab that a user of `allocator` has at hand.
fn slab_beside(allocator: Allocator) -> Option<Allocator> {
    match allocator.to_string().split_once('-') {
        Some((version, _)) => Allocator::named(&format!("{version}-slab")),
        None => Allocator::named("slabfit"),
    }
}

fn context<'a>(dump: &'a Dump, name: Option<&str>) -> anyhow::Result<Group<'a>> {
    let groups = groups::by_name(dump);
    let Some(name) = name else {
        let named = groups.into_iter().filter(|group| !group.hidden);
        return named.max_by_key(|group| group.usage.used).context("the dump has no contexts");
    };
    if let Some(group) = groups.iter().find(|group| group.name == name) {
        return Ok(*group);
    }
    match slabfit_layout::names::nearest(name, groups.iter().map(|group| group.name)) {
        Some(found) => bail!("no context is called {name}. The nearest name is {}", found.name()),
        None => bail!("the dump has no contexts"),
    }
}
