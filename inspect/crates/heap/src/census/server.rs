//! One census of several processes. They are read one after another, and only their sums and
//! hashes are kept, so memory follows the largest.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::Serialize;

use super::duplicates::{self, Content};
use super::objects::{Objects, main_type};
use super::resident::{self, ResidentKind, Split};
use super::result::Census;
use super::selection::Owners;
use super::{Source, sums};
use crate::typing::Typing;
use crate::{Error, Gap};

/// One of several processes, by its own figures.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ProcessCensus {
    /// `None` if its core does not say.
    pub pid: Option<u32>,
    /// The core's path, or `process PID`.
    pub source: String,
    /// Its private resident memory, with the pages that it shares with the others.
    pub resident_bytes: u64,
    /// The free part of that.
    pub resident_free_bytes: u64,
    /// Its heap.
    #[serde(flatten)]
    pub totals: ProcessTotals,
    /// The type with most bytes.
    pub largest_type: Option<String>,
}

/// The fields of a [`Census`] that each process keeps for itself.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of `Census`")]
pub struct ProcessTotals {
    pub program: String,
    pub incomplete: bool,
    pub pause_seconds: Option<f64>,
    pub total_bytes: u64,
    pub chunk_count: u64,
    pub chunk_bytes: u64,
}

/// The chunks that every process has an identical copy of, counted for one process.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Common {
    /// Of them all.
    pub chunk_bytes: u64,
    /// The largest first.
    pub types: Vec<CommonType>,
}

/// The part of [`Common`] that has one type.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CommonType {
    /// `None` for untyped chunks.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// Of chunks, or of objects in a pool.
    pub count: u64,
    /// Of them all.
    pub chunk_bytes: u64,
}

/// A chunk that every process so far has had.
#[derive(Clone, Copy)]
struct Candidate {
    hash: u64,
    bytes: u64,
    /// An index into [`Server::names`].
    name: u32,
}

#[derive(Default)]
pub(super) struct Server {
    sum: Option<Census>,
    processes: Vec<ProcessCensus>,
    /// The source of each, by its id and the random word that the kernel gave it at its start.
    sources: HashMap<(u32, Option<u64>), String>,
    /// Why the processes that could not be read were left out.
    left_out: Vec<Error>,
    /// The hashes of the pages that have been counted, and that another process may share.
    pages: HashSet<u64>,
    /// Sorted by hash.
    common: Vec<Candidate>,
    /// The types of the first process's views, and then none.
    names: Vec<Option<String>>,
}

impl Server {
    pub(super) fn add(
        &mut self,
        source: &Source,
        typing: &Typing<'_>,
        owners: &Owners<'_>,
        mut census: Census,
    ) -> Result<(), Error> {
        let image = typing.image;
        let identity =
            image.pid().map(|pid| (pid, image.first_stack().and_then(|at| image.word(at))));
        if let Some(first) = identity.and_then(|it| self.sources.insert(it, source.to_string())) {
            let what =
                format_args!("is named twice, since {first} is the same process; leave one out");
            return Err(Error::unsupported(source, what));
        }
        self.processes.push(ProcessCensus {
            pid: typing.image.pid(),
            source: source.to_string(),
            resident_bytes: census.resident.total_bytes,
            resident_free_bytes: census.resident.bytes_of(ResidentKind::Free),
            totals: ProcessTotals {
                program: census.program.clone(),
                incomplete: census.incomplete,
                pause_seconds: census.pause_seconds,
                total_bytes: census.total_bytes,
                chunk_count: census.chunk_count,
                chunk_bytes: census.chunk_bytes,
            },
            largest_type: census.types.first().map(|row| row.name.clone()),
        });
        let mut counted = Split::default();
        resident::for_each_inherited(typing, |hash, split| {
            if !self.pages.insert(hash) {
                counted.add(split);
            }
        });
        census.resident.subtract(counted);
        self.keep_common(&Objects::new(typing), owners);

        let name = |gap| Gap::InProcess { sources: vec![source.to_string()], gap: Box::new(gap) };
        census.gaps = census.gaps.into_iter().map(name).collect();
        self.sum = Some(match self.sum.take() {
            Some(sum) => sums::of(sum, census),
            None => census,
        });
        Ok(())
    }

    /// A server's processes come and go, so one that has gone does not spoil the others' report.
    pub(super) fn leave_out(&mut self, cause: Error) {
        self.left_out.push(cause);
    }

    pub(super) fn into_census(self) -> Result<Census, Error> {
        if let (None, Some(first)) = (&self.sum, self.left_out.first()) {
            return Err(first.clone());
        }
        let mut by_name = BTreeMap::<&Option<String>, (u64, u64)>::new();
        for candidate in &self.common {
            let sums = by_name.entry(&self.names[candidate.name as usize]).or_default();
            *sums = (sums.0 + 1, sums.1 + candidate.bytes);
        }
        let row = |(name, (count, chunk_bytes)): (&Option<String>, _)| CommonType {
            type_name: name.clone(),
            count,
            chunk_bytes,
        };
        let mut types: Vec<_> = by_name.into_iter().map(row).collect();
        types.sort_by_key(|row| Reverse(row.chunk_bytes));
        let common = Common { chunk_bytes: types.iter().map(|row| row.chunk_bytes).sum(), types };
        let mut sum = self.sum.unwrap_or_default();
        sum.gaps
            .extend(self.left_out.iter().map(|cause| Gap::LeftOut { cause: cause.to_string() }));
        sum.incomplete |= !self.left_out.is_empty();
        Ok(Census { processes: self.processes, common: Some(common), ..sum })
    }

    fn keep_common(&mut self, objects: &Objects<'_, '_>, owners: &Owners<'_>) {
        let (typing, hasher) = (objects.typing, foldhash::quality::FixedState::default());
        let candidate = |node: u32| {
            // A type's number differs from one process to the next, and its name does not.
            let hash = match duplicates::content(objects, owners, node)? {
                Content::Object(ty, bytes) => {
                    hasher.hash_one((ty.map(|ty| &typing.types[ty].name), bytes))
                }
                text => hasher.hash_one(text),
            };
            let name = objects.claim(node).view().unwrap_or(typing.views.len()) as u32;
            Some(Candidate { hash, bytes: objects.bytes(node), name })
        };
        let found = (0..objects.count() as u32).into_par_iter().filter_map(candidate);
        if self.sum.is_none() {
            self.common = found.collect();
            self.common.par_sort_unstable_by_key(|it| (it.hash, it.bytes, it.name));
            let types = typing.views.iter().map(|view| Some(main_type(&typing.types, view)));
            self.names = types.chain([None]).map(|ty| objects.type_name(ty)).collect();
            return;
        }
        let mut hashes: Vec<u64> = found.map(|it| it.hash).collect();
        hashes.par_sort_unstable();
        let mut hashes = hashes.into_iter().peekable();
        self.common.retain(|known| {
            while hashes.next_if(|&hash| hash < known.hash).is_some() {}
            hashes.next_if_eq(&known.hash).is_some()
        });
        self.common.shrink_to_fit();
    }
}
