//! What one type takes of a context, and what a slab or a smaller size would save.

use slabfit_layout::{Allocator, Fit, Record};

use super::dump::Dump;
use super::groups::Group;
use slabfit_binary::{Error, ErrorKind};

/// What the user says of the objects. A dump cannot tell what a context holds.
#[derive(Clone, Copy, Debug)]
pub struct Objects<'a> {
    /// The name of their type.
    pub name: &'a str,
    /// Its layout.
    pub record: &'a Record,
    /// How many there are.
    pub count: u64,
    /// What allocates them.
    pub allocator: Allocator,
    /// The name of the contexts that hold them, unless it is those that use the most.
    pub context: Option<&'a str>,
    /// Other sizes to price them at.
    pub other_sizes: &'a [u64],
}

/// What some objects take of a context, and what they could take instead.
#[derive(Clone, Debug)]
pub struct Share<'a> {
    /// The objects' type.
    pub type_name: &'a str,
    /// How many there are.
    pub count: u64,
    /// The contexts that hold them.
    pub context: Group<'a>,
    /// The dump that those are in.
    pub dump: &'a Dump,
    /// The objects as they are.
    pub now: Placement,
    /// In a slab, reordered, or smaller.
    pub alternatives: Vec<Placement>,
}

/// All the objects at one size in one allocator.
#[derive(Clone, Debug)]
pub struct Placement {
    /// What would have to change, in a few words.
    pub change: String,
    /// What one object takes.
    pub fit: Fit,
    /// What they add to a context's used bytes.
    pub bytes: u64,
}

impl Placement {
    fn new(change: &str, fit: Fit, count: u64) -> Result<Self, Error> {
        // A slab's block headers and leftovers are the objects' own. Other blocks are shared.
        let bytes = match fit.block_bytes() {
            Some(_) => fit.usage(count).map_err(unfit)?.used_bytes,
            None => fit
                .chunk_bytes()
                .checked_mul(count)
                .ok_or_else(|| unfit("the count is too large"))?,
        };
        Ok(Self { change: change.to_owned(), fit, bytes })
    }
}

impl<'a> Share<'a> {
    /// Prices the objects, and finds their context in the dump.
    pub fn new(dump: &'a Dump, objects: &Objects<'a>) -> Result<Self, Error> {
        let &Objects { record, count, allocator, .. } = objects;
        if dump.usage.used().is_none() {
            return Err(unfit(
                "a type's share is of the used bytes, and the rows have no used_bytes column",
            ));
        }
        let now = allocator.fit(record.size()).map_err(unfit)?;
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
            alternatives.push(Placement::new(change, allocator.fit(size).map_err(unfit)?, count)?);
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
    pub fn saving(&self, alternative: &Placement) -> i128 {
        i128::from(self.now.bytes) - i128::from(alternative.bytes)
    }

    /// False if the objects need more than the context uses, so that something said of them is wrong.
    pub fn fits_in_context(&self) -> bool {
        self.now.bytes <= self.context.usage.used
    }
}

fn unfit(cause: impl ToString) -> Error {
    Error::new(ErrorKind::Unsupported, cause.to_string())
}

/// The slab that a user of `allocator` has at hand.
fn slab_beside(allocator: Allocator) -> Option<Allocator> {
    match allocator.to_string().split_once('-') {
        Some((version, _)) => Allocator::named(&format!("{version}-slab")),
        None => Allocator::named("slabfit"),
    }
}

fn context<'a>(dump: &'a Dump, name: Option<&str>) -> Result<Group<'a>, Error> {
    let groups = if name.is_some() { dump.groups() } else { dump.lasting_groups() };
    let empty = || Error::new(ErrorKind::UnknownContext, "the dump has no contexts");
    let Some(name) = name else {
        let named = groups.into_iter().filter(|group| !group.hidden);
        return named.max_by_key(|group| group.usage.used).ok_or_else(empty);
    };
    if let Some(group) = groups.iter().find(|group| group.name == name) {
        return Ok(*group);
    }
    let nearest = slabfit_layout::names::nearest(name, groups.iter().map(|group| group.name))
        .ok_or_else(empty)?;
    let message = format!("no context is called {name}. The nearest name is {}", nearest.name());
    Err(Error::new(ErrorKind::UnknownContext, message))
}
