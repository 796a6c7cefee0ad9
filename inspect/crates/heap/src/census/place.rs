//! Says what lies at an address.

use serde::Serialize;

use super::objects::Objects;
use super::result::as_address;
use crate::memory::ranges;
use crate::schema::records;

/// What lies at an address.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// The address that was asked about.
    #[serde(serialize_with = "as_address")]
    pub address: u64,
    /// The kind of memory.
    pub region: Region,
    /// The live chunk that it is in.
    pub chunk: Option<ChunkPlace>,
    /// The type of the object that it is in.
    #[serde(rename = "type")]
    pub type_name: Option<String>,
    /// The offset into that object.
    pub offset: Option<u64>,
    /// The member there, such as `link.next`.
    pub member: Option<String>,
    /// The module, the variable or function in it, or the shared memory that it is in.
    pub name: Option<String>,
}

/// A kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Region {
    /// A live chunk.
    Chunk,
    /// An allocator's free space, a header or another of its records.
    Allocator,
    /// A thread's stack.
    Stack,
    /// The executable or a library.
    Module,
    /// Shared memory.
    Shared,
    /// A mapping of the program's own.
    Mapping,
    /// None that the core or the copy has.
    Unknown,
}

/// A live chunk.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ChunkPlace {
    /// Of its payload.
    #[serde(serialize_with = "as_address")]
    pub address: u64,
    /// With its header.
    pub chunk_bytes: u64,
    /// Or `malloc`.
    pub context: String,
}

pub(super) fn at(objects: &Objects<'_, '_>, address: u64) -> Place {
    let typing = objects.typing;
    let (image, types) = (typing.image, &typing.types);
    let (chunk, type_name, offset, member, name) = Default::default();
    let mut place =
        Place { address, region: Region::Chunk, chunk, type_name, offset, member, name };
    if let Some((number, offset)) = typing.chunks.around(address) {
        let (chunk, node) = (typing.chunks.get(number), objects.at(number, offset));
        let context = typing.heap.owners[chunk.owner() as usize].name.clone();
        place.chunk =
            Some(ChunkPlace { address: chunk.address(), chunk_bytes: chunk.bytes(), context });
        place.type_name = objects.type_name(objects.type_of(node));
        if let Some((ty, offset)) = objects.object_at(node, address) {
            // A flexible array has no size, and any other member ends before the padding after it.
            let members = records::members_at(types, ty, offset).take_while(|(member, rest)| {
                types[member.ty].size == 0 || *rest < types[member.ty].size
            });
            let names: Vec<_> =
                members.map(|(member, _)| &*member.name).filter(|it| !it.is_empty()).collect();
            (place.type_name, place.offset) = (Some(types[ty].name.clone()), Some(offset));
            place.member = (!names.is_empty()).then(|| names.join("."));
        }
    } else if ranges::around(typing.heap.own_memory(), address).is_some() {
        place.region = Region::Allocator;
    } else if let Some((_, module)) = image.module_at(address) {
        let symbol = module.symbol_at(address).map(|(symbol, _)| format!("{symbol} in "));
        place.region = Region::Module;
        place.name = Some(symbol.unwrap_or_default() + module.file_name());
    } else if typing.chunks.stacks.iter().any(|stack| stack.range.contains(&address)) {
        place.region = Region::Stack;
    } else if let Some(shared) = image.shared().iter().find(|it| it.range.contains(&address)) {
        (place.region, place.name) = (Region::Shared, Some(shared.name.clone()));
    } else {
        place.region =
            if image.bytes(address, 1).is_some() { Region::Mapping } else { Region::Unknown };
    }
    place
}
