//! Stands in for the debug info of a stripped server, with each release's structs as they are in
//! a build without assertions.

use std::ops::RangeInclusive;

use super::VERSIONS;
use crate::walk::Structs;

/// The members that are read, each with its offset and size.
type Members = &'static [(&'static str, u64, u64)];

#[rustfmt::skip]
const STRUCTS: [(&str, RangeInclusive<u32>, u64, Members); 19] = [
    ("MemoryContextData", 15..=19, 80,
        &[("type", 0, 4), ("firstchild", 32, 8), ("nextchild", 48, 8), ("name", 56, 8),
          ("ident", 64, 8)]),
    ("MemoryChunk", 16..=19, 8, &[("hdrmask", 0, 8)]),
    ("AllocChunkData", 15..=15, 16, &[("size", 0, 8), ("aset", 8, 8)]),
    ("AllocSetContext", 15..=16, 224,
        &[("blocks", 80, 8), ("freelist", 88, 88), ("allocChunkLimit", 200, 8)]),
    ("AllocSetContext", 17..=19, 200,
        &[("blocks", 80, 8), ("freelist", 88, 88), ("allocChunkLimit", 188, 4)]),
    ("AllocBlockData", 15..=19, 40,
        &[("aset", 0, 8), ("next", 16, 8), ("freeptr", 24, 8), ("endptr", 32, 8)]),
    ("SlabChunk", 15..=15, 16, &[]),
    ("SlabContext", 15..=15, 128,
        &[("fullChunkSize", 88, 8), ("blockSize", 96, 8), ("headerSize", 104, 8),
          ("chunksPerBlock", 112, 4), ("freelist", 128, 0)]),
    ("SlabContext", 16..=16, 192,
        &[("fullChunkSize", 88, 8), ("blockSize", 96, 8), ("chunksPerBlock", 104, 4),
          ("emptyblocks", 120, 24), ("blocklist", 144, 48)]),
    ("SlabContext", 17..=19, 176,
        &[("fullChunkSize", 84, 4), ("blockSize", 88, 4), ("chunksPerBlock", 92, 4),
          ("emptyblocks", 104, 24), ("blocklist", 128, 48)]),
    ("SlabBlock", 15..=15, 24, &[("node", 0, 16), ("nfree", 16, 4), ("firstFreeChunk", 20, 4)]),
    ("SlabBlock", 16..=19, 48,
        &[("nfree", 8, 4), ("freehead", 16, 8), ("unused", 24, 8), ("node", 32, 16)]),
    ("GenerationChunk", 15..=15, 24, &[("size", 0, 8), ("context", 16, 8)]),
    ("GenerationContext", 15..=16, 152, &[("blocks", 136, 16)]),
    ("GenerationContext", 17..=19, 128, &[("blocks", 112, 16)]),
    ("GenerationBlock", 15..=15, 48,
        &[("node", 0, 16), ("nchunks", 24, 4), ("nfree", 28, 4), ("freeptr", 32, 8),
          ("endptr", 40, 8)]),
    ("GenerationBlock", 16..=19, 56,
        &[("node", 0, 16), ("nchunks", 32, 4), ("nfree", 36, 4), ("freeptr", 40, 8),
          ("endptr", 48, 8)]),
    ("BumpContext", 17..=19, 112, &[("blocks", 96, 16)]),
    ("BumpBlock", 17..=19, 32, &[("node", 0, 16), ("freeptr", 16, 8), ("endptr", 24, 8)]),
];

pub(super) struct Released {
    version: u32,
    /// That of `TopMemoryContext`. The other kinds' tags follow it.
    alloc_set_tag: u64,
}

impl Released {
    pub(super) fn new(version: u32, alloc_set_tag: u64) -> Option<Self> {
        VERSIONS.contains(&version).then_some(Self { version, alloc_set_tag })
    }

    fn find(&self, name: &str) -> Option<(u64, Members)> {
        let mut structs = STRUCTS.iter().filter(|(known, ..)| *known == name);
        let &(_, _, size, members) = structs.find(|entry| entry.1.contains(&self.version))?;
        Some((size, members))
    }
}

impl Structs for Released {
    fn size_of(&self, name: &str) -> Option<u64> {
        Some(self.find(name)?.0)
    }

    fn member(&self, name: &str, member: &str) -> Option<(u64, u64)> {
        let &(_, offset, size) = self.find(name)?.1.iter().find(|(known, ..)| *known == member)?;
        Some((offset, size))
    }

    fn enumerator(&self, name: &str) -> Option<i64> {
        let tags: &[&str] = match self.version {
            15 => &["T_AllocSetContext", "T_SlabContext", "T_GenerationContext"],
            16 => &["T_AllocSetContext", "T_GenerationContext", "T_SlabContext"],
            _ => &["T_AllocSetContext", "T_GenerationContext", "T_SlabContext", "T_BumpContext"],
        };
        Some(self.alloc_set_tag as i64 + tags.iter().position(|tag| *tag == name)? as i64)
    }
}
