//! Where the allocators keep what, as the server's debug info says.

use super::{Kind, MAX_ALIGN};
use crate::walk::Structs;

/// No struct of an allocator's is this large, so damaged debug info cannot cause an overflow.
const MAX_STRUCT_SIZE: u64 = 1 << 16;

#[derive(Clone, Copy)]
pub(super) struct Field {
    pub(super) offset: u64,
    pub(super) size: u64,
}

pub(super) struct Layouts {
    pub(super) context: Context,
    pub(super) alloc_set: AllocSet,
    pub(super) slab: Slab,
    pub(super) generation: Generation,
    pub(super) bump: Option<Bump>,
}

pub(super) struct Context {
    pub(super) tag: Field,
    pub(super) first_child: Field,
    pub(super) next_sibling: Field,
    pub(super) name: Field,
    pub(super) ident: Field,
    /// By `NodeTag`.
    pub(super) kinds: Vec<(u64, Kind)>,
}

#[derive(Clone, Copy)]
pub(super) struct ChunkHeader {
    pub(super) size: u64,
    pub(super) format: HeaderFormat,
}

#[derive(Clone, Copy)]
pub(super) enum HeaderFormat {
    /// Up to version 15. A free chunk does not point to its context.
    Plain { size: Field, context: Field },
    /// One word has the allocator's id, a flag for a chunk with a block of its own, and a value.
    /// Only a build with assertions has `requested`, which is all ones in a free chunk.
    Packed { word: Field, id_bits: u32, requested: Option<Field> },
}

pub(super) struct AllocSet {
    pub(super) size: u64,
    pub(super) blocks: Field,
    pub(super) free_lists: Field,
    pub(super) chunk_limit: Field,
    pub(super) block: Block,
    pub(super) block_context: Field,
    pub(super) block_next: Field,
    pub(super) header: ChunkHeader,
}

/// A block whose chunks are cut from its start.
pub(super) struct Block {
    pub(super) header_size: u64,
    pub(super) free_start: Field,
    pub(super) end: Field,
}

pub(super) struct Slab {
    pub(super) size: u64,
    pub(super) stride: Field,
    pub(super) block_size: Field,
    pub(super) chunks_per_block: Field,
    pub(super) block_header_size: u64,
    pub(super) block_node: Field,
    pub(super) block_free_count: Field,
    pub(super) header_size: u64,
    pub(super) lists: SlabLists,
}

pub(super) enum SlabLists {
    /// Up to version 15: a list of blocks for each count of free chunks, which link by index.
    ByFreeCount { lists: Field, struct_size: Field, first_free: Field },
    /// A few lists, and one of empty blocks. Free chunks link by address; some were never used.
    Banded { lists: Field, empty: Field, first_free: Field, unused: Field, has_flags: bool },
}

pub(super) struct Generation {
    pub(super) size: u64,
    pub(super) blocks: Field,
    pub(super) block: Block,
    pub(super) block_node: Field,
    pub(super) block_chunk_count: Field,
    pub(super) block_free_count: Field,
    pub(super) header: ChunkHeader,
}

pub(super) struct Bump {
    pub(super) size: u64,
    pub(super) blocks: Field,
    pub(super) block: Block,
    pub(super) block_node: Field,
}

/// The error names the struct or the member that is lacking.
type Found<T> = Result<T, String>;

/// One struct in the debug info.
struct Struct<'a> {
    structs: &'a dyn Structs,
    name: &'a str,
    size: u64,
}

impl<'a> Struct<'a> {
    fn find(structs: &'a dyn Structs, name: &'a str) -> Found<Self> {
        let size =
            structs.size_of(name).filter(|size| (1..MAX_STRUCT_SIZE).contains(size)).ok_or(name)?;
        Ok(Self { structs, name, size: size.next_multiple_of(MAX_ALIGN) })
    }

    fn field(&self, name: &str) -> Found<Field> {
        let found =
            self.structs.member(self.name, name).map(|(offset, size)| Field { offset, size });
        let inside = found.filter(|field| field.offset.saturating_add(field.size) <= self.size);
        inside.ok_or_else(|| format!("{}.{name}", self.name))
    }

    fn as_block(&self) -> Found<Block> {
        let (free_start, end) = (self.field("freeptr")?, self.field("endptr")?);
        Ok(Block { header_size: self.size, free_start, end })
    }
}

impl Layouts {
    pub(super) fn read(structs: &dyn Structs) -> Found<Self> {
        Ok(Self {
            context: context(structs)?,
            alloc_set: alloc_set(structs)?,
            slab: slab(structs)?,
            generation: generation(structs)?,
            bump: structs.enumerator("T_BumpContext").map(|_| bump(structs)).transpose()?,
        })
    }

    /// Whether it is built with assertions, and so puts a byte after each request before it rounds.
    pub(super) fn has_sentinels(&self) -> bool {
        matches!(self.alloc_set.header.format, HeaderFormat::Packed { requested: Some(_), .. })
    }

    /// The header of a chunk in an AllocSet or a Generation context.
    pub(super) fn header(&self, kind: Kind) -> &ChunkHeader {
        if kind == Kind::AllocSet { &self.alloc_set.header } else { &self.generation.header }
    }
}

fn context(structs: &dyn Structs) -> Found<Context> {
    let context = Struct::find(structs, "MemoryContextData")?;
    let names = [
        ("T_AllocSetContext", Kind::AllocSet),
        ("T_SlabContext", Kind::Slab),
        ("T_GenerationContext", Kind::Generation),
        ("T_BumpContext", Kind::Bump),
    ];
    let kind = |(name, kind)| Some((structs.enumerator(name)?.cast_unsigned(), kind));
    let kinds: Vec<_> = names.into_iter().filter_map(kind).collect();
    Ok(Context {
        tag: context.field("type")?,
        first_child: context.field("firstchild")?,
        next_sibling: context.field("nextchild")?,
        name: context.field("name")?,
        ident: context.field("ident")?,
        kinds: Some(kinds).filter(|kinds| !kinds.is_empty()).ok_or("T_AllocSetContext")?,
    })
}

fn packed_header(structs: &dyn Structs) -> Found<ChunkHeader> {
    let chunk = Struct::find(structs, "MemoryChunk")?;
    // The id grew by a bit to make room for Bump.
    let id_bits = if structs.enumerator("T_BumpContext").is_some() { 4 } else { 3 };
    let (word, requested) = (chunk.field("hdrmask")?, chunk.field("requested_size").ok());
    Ok(ChunkHeader { size: chunk.size, format: HeaderFormat::Packed { word, id_bits, requested } })
}

fn plain_header(structs: &dyn Structs, name: &str, context: &str) -> Found<ChunkHeader> {
    let chunk = Struct::find(structs, name)?;
    let format = HeaderFormat::Plain { size: chunk.field("size")?, context: chunk.field(context)? };
    Ok(ChunkHeader { size: chunk.size, format })
}

fn alloc_set(structs: &dyn Structs) -> Found<AllocSet> {
    let set = Struct::find(structs, "AllocSetContext")?;
    let block = Struct::find(structs, "AllocBlockData")?;
    Ok(AllocSet {
        size: set.size,
        blocks: set.field("blocks")?,
        free_lists: set.field("freelist")?,
        chunk_limit: set.field("allocChunkLimit")?,
        block: block.as_block()?,
        block_context: block.field("aset")?,
        block_next: block.field("next")?,
        header: packed_header(structs)
            .or_else(|lacking| plain_header(structs, "AllocChunkData", "aset").or(Err(lacking)))?,
    })
}

fn slab(structs: &dyn Structs) -> Found<Slab> {
    let slab = Struct::find(structs, "SlabContext")?;
    let block = Struct::find(structs, "SlabBlock")?;
    let (header_size, lists) = match slab.field("blocklist") {
        Ok(lists) => (
            packed_header(structs)?.size,
            SlabLists::Banded {
                lists,
                empty: slab.field("emptyblocks")?,
                first_free: block.field("freehead")?,
                unused: block.field("unused")?,
                has_flags: slab.field("isChunkFree").is_ok(),
            },
        ),
        Err(_) => (
            Struct::find(structs, "SlabChunk")?.size,
            SlabLists::ByFreeCount {
                lists: slab.field("freelist")?,
                struct_size: slab.field("headerSize")?,
                first_free: block.field("firstFreeChunk")?,
            },
        ),
    };
    Ok(Slab {
        size: slab.size,
        stride: slab.field("fullChunkSize")?,
        block_size: slab.field("blockSize")?,
        chunks_per_block: slab.field("chunksPerBlock")?,
        block_header_size: block.size,
        block_node: block.field("node")?,
        block_free_count: block.field("nfree")?,
        header_size,
        lists,
    })
}

fn generation(structs: &dyn Structs) -> Found<Generation> {
    let context = Struct::find(structs, "GenerationContext")?;
    let block = Struct::find(structs, "GenerationBlock")?;
    Ok(Generation {
        size: context.size,
        blocks: context.field("blocks")?,
        block: block.as_block()?,
        block_node: block.field("node")?,
        block_chunk_count: block.field("nchunks")?,
        block_free_count: block.field("nfree")?,
        header: packed_header(structs).or_else(|lacking| {
            plain_header(structs, "GenerationChunk", "context").or(Err(lacking))
        })?,
    })
}

fn bump(structs: &dyn Structs) -> Found<Bump> {
    let context = Struct::find(structs, "BumpContext")?;
    let block = Struct::find(structs, "BumpBlock")?;
    Ok(Bump {
        size: context.size,
        blocks: context.field("blocks")?,
        block: block.as_block()?,
        block_node: block.field("node")?,
    })
}
