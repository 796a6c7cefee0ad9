//! What a census finds. It serialises to the keys of `layout census --format json`.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::{Common, Duplicates, Gathering, ProcessCensus, Resident};
use crate::{Gap, HintOutcome};

/// A heap, added up in several ways. Every list is sorted by bytes, the largest first.
///
/// Typed and untyped bytes add up to the chunks, and those with the free and the overhead bytes to
/// the total. A chunk's bytes include its header.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Census {
    /// Whether there are any [`gaps`](Self::gaps).
    pub incomplete: bool,
    /// What could not be seen.
    #[serde(rename = "warnings", serialize_with = "as_sentences")]
    pub gaps: Vec<Gap>,
    /// The executable's file name.
    pub program: String,
    /// The executable's build id, in hexadecimal.
    pub build_id: Option<String>,
    /// The name of the contexts that the census is limited to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// How long a running process was stopped. Of several, the longest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause_seconds: Option<f64>,
    /// Of the whole process, even if the census is limited to some contexts.
    pub resident: Resident,
    /// Only for a census of several. The other figures are then their sums.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub processes: Vec<ProcessCensus>,
    /// What each of several processes has an identical copy of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub common: Option<Common>,
    /// PostgreSQL's contexts first. Their blocks are not counted again under malloc.
    pub heaps: Vec<HeapTotals>,
    /// All that the allocators have from the system.
    pub total_bytes: u64,
    /// What they could still hand out.
    pub free_bytes: u64,
    /// The headers of their blocks, contexts and arenas.
    pub overhead_bytes: u64,
    /// Of live chunks.
    pub chunk_count: u64,
    /// Of live chunks.
    pub chunk_bytes: u64,
    /// Of the chunks that have a type.
    pub typed_bytes: u64,
    /// Of the others.
    pub untyped_bytes: u64,
    /// Different types can share a name.
    pub types: Vec<TypeCensus>,
    /// Contexts of one name are taken together, and malloc is one more.
    pub contexts: Vec<ContextCensus>,
    /// Each is followed by those below it.
    pub holders: Vec<HolderCensus>,
    /// Where most memory gathers, if retained bytes were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gatherings: Option<Vec<Gathering>>,
    /// Only if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duplicates: Option<Duplicates>,
    /// The chunks that have no type.
    pub untyped: Vec<UntypedChunks>,
    /// What each of the user's hints did.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hints: Vec<HintOutcome>,
}

/// One allocator's totals. PostgreSQL's are as the server reports them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HeapTotals {
    /// Such as `pg18` or `glibc`.
    pub allocator: String,
    /// PostgreSQL only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_count: Option<u64>,
    /// PostgreSQL only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocks: Option<u64>,
    /// All that it has.
    pub total_bytes: u64,
    /// The total less what is free.
    pub used_bytes: u64,
    /// What it could still hand out.
    pub free_bytes: u64,
    /// Of live chunks.
    pub chunk_count: u64,
    /// Of live chunks.
    pub chunk_bytes: u64,
}

/// The objects of one type.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct TypeCensus {
    /// Qualified.
    pub name: String,
    /// `sizeof`.
    pub size: u64,
    /// The live objects that were found alone in a chunk, or in an array, a container or a pool.
    /// Members of other objects do not count.
    pub count: u64,
    /// There are no fewer than this.
    pub count_min: u64,
    /// There are no more than this. `None` if nothing bounds them.
    pub count_max: Option<u64>,
    /// Whether those two are equal.
    pub count_exact: bool,
    /// Why they are not, such as `untyped_chunks`.
    pub count_reasons: Vec<&'static str>,
    /// The chunks that hold them.
    pub chunk_count: u64,
    /// Of those chunks. Types that share one divide it by their sizes.
    pub chunk_bytes: u64,
    /// What the allocator added to the requests, where those are known.
    pub rounding_bytes: u64,
    /// The chunks whose request is not known, and so neither their rounding nor their spare room.
    pub unmeasured_chunks: u64,
    /// The holes and tail padding of all the objects, if known.
    pub padding_bytes: Option<u64>,
    /// Room in arrays and containers that holds no live object.
    pub spare_bytes: u64,
    /// The chunks by why they have this type, under [`Evidence::name`](crate::Evidence::name).
    pub evidence: BTreeMap<&'static str, u64>,
    /// The evidence for the largest population that was given this type by its contents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inferred: Option<Inferred>,
    /// Only where it was asked for.
    #[serde(flatten)]
    pub detail: Option<TypeDetail>,
}

/// Why a population is taken to have a type that no declaration gives it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inferred {
    /// How many objects were decided together.
    pub objects: u64,
    /// The points that an object's contents earn as this type, on average.
    pub fit: f64,
    /// The next best type, if any other could hold those contents.
    pub runner_up: Option<String>,
    /// The lead over that type, in points.
    pub margin: Option<f64>,
}

/// What the objects of one type hold.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TypeDetail {
    /// How many were looked into. Arrays of unknown length are left out, as they hold stale data.
    pub observed: u64,
    /// In the order of their declaration, with those of bases and anonymous members in place.
    pub members: Vec<MemberCensus>,
    /// Among the objects whose length is known.
    pub copies: CopyCount,
}

/// How one member is used.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MemberCensus {
    /// Its name. A Rust enum has the one member `(variant)`.
    pub name: String,
    /// The name of its type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// What it takes.
    pub bits: u64,
    /// The objects in which any of its bits is set.
    pub nonzero: u64,
    /// What its widest value needs, with a sign if any is negative. Only for integers and the like.
    pub bits_needed: Option<u64>,
    /// Only for an enum, the commonest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<ValueCount>,
}

/// How many objects have one value of an enum.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ValueCount {
    /// The enumerator, or else the number.
    pub name: String,
    /// Of objects.
    pub count: u64,
}

/// Objects compared byte for byte.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct CopyCount {
    /// How many were compared.
    pub compared: u64,
    /// How many would be left if identical ones were shared.
    pub distinct: u64,
}

/// The contexts of one name, without those below them.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ContextCensus {
    /// Or `malloc`.
    pub name: String,
    /// How many have this name.
    pub context_count: u64,
    /// All that they have.
    pub total_bytes: u64,
    /// The total less what is free.
    pub used_bytes: u64,
    /// Of live chunks.
    pub chunk_count: u64,
    /// Of live chunks.
    pub chunk_bytes: u64,
    /// Of the chunks that have a type.
    pub typed_bytes: u64,
    /// What those hold.
    pub types: Vec<TypeShare>,
}

/// The objects of one type in the contexts of one name, counted as a [`TypeCensus`] counts them.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of `TypeCensus`")]
pub struct TypeShare {
    pub name: String,
    pub count: u64,
    pub count_min: u64,
    pub count_max: Option<u64>,
    pub count_exact: bool,
    pub chunk_bytes: u64,
    pub rounding_bytes: u64,
    pub unmeasured_chunks: u64,
    pub padding_bytes: Option<u64>,
    pub spare_bytes: u64,
}

/// The chunks that are reached in one way. A chunk is credited to the shortest, from a global if
/// there is one, and a list or a tree is one holder however deep it goes.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct HolderCensus {
    /// Such as `RelationIdCache -> RelIdCacheEnt.reldesc`.
    pub path: String,
    /// The last step of the path.
    pub label: String,
    /// The index of the holder with the path before that step.
    pub parent: Option<usize>,
    /// The name of the type that it leads to.
    #[serde(rename = "type")]
    pub type_name: String,
    /// The objects that were found.
    pub count: u64,
    /// Its typed chunks hold no fewer than this.
    pub count_min: u64,
    /// And no more than this.
    pub count_max: u64,
    /// The bytes of its own typed chunks.
    pub chunk_bytes: u64,
    /// The rounding and the spare room in them.
    pub unused_bytes: u64,
    /// The bytes of the untyped chunks that it is the last typed step on the way to.
    pub untyped_bytes: u64,
    /// The template that those are inside, if it is a container from a library that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown_container: Option<String>,
    /// Its typed and untyped bytes, and those of all the holders below it.
    pub total_bytes: u64,
    /// The part of those that nothing else leads to, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retained_bytes: Option<u64>,
}

/// Chunks of one size in the contexts of one name.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct UntypedChunks {
    /// Or `malloc`.
    pub context: String,
    /// Of each, with its header.
    pub chunk_size: u64,
    /// How many there are.
    pub count: u64,
    /// Of them all, less the objects that were found in those that are pools.
    pub chunk_bytes: u64,
    /// The last members and variables on the way to them, each with how many chunks it holds.
    pub pointed_to_by: BTreeMap<String, u64>,
}

/// As text, because many readers of JSON round large numbers.
pub(super) fn as_address<S: Serializer>(address: &u64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{address:#x}"))
}

pub(super) fn as_addresses<S: Serializer>(all: &[u64], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(all.iter().map(|address| format!("{address:#x}")))
}

pub(super) fn as_sentences<S: Serializer>(gaps: &[Gap], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(gaps.iter().map(Gap::to_string))
}
