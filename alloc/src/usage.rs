//! What a context holds, and the two forms in which `layout contexts` reads it.

use std::fmt::{self, Write};
use std::sync::Arc;

/// The memory held by one context, or the sum over several.
///
/// `total_bytes` is `used_bytes` plus `free_bytes`. What `used_bytes` has over `requested_bytes`
/// is waste: rounding, headers and the unusable ends of blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub(crate) total_bytes: usize,
    pub(crate) blocks: usize,
    pub(crate) empty_blocks: usize,
    pub(crate) free_bytes: usize,
    pub(crate) free_chunks: usize,
    pub(crate) live_objects: usize,
    pub(crate) requested_bytes: usize,
}

impl Usage {
    /// The bytes of all blocks held, with their headers, and of all [charges](crate::Charge). This
    /// is what a limit applies to.
    pub fn total_bytes(&self) -> usize {
        self.total_bytes
    }

    /// The number of blocks held, empty ones included.
    pub fn blocks(&self) -> usize {
        self.blocks
    }

    /// The slab blocks that are kept for reuse. All their bytes count as free.
    pub fn empty_blocks(&self) -> usize {
        self.empty_blocks
    }

    /// The bytes that are held but available for new objects.
    pub fn free_bytes(&self) -> usize {
        self.free_bytes
    }

    /// The number of free slots in slabs and of chunks on free lists.
    pub fn free_chunks(&self) -> usize {
        self.free_chunks
    }

    /// The bytes that are held and not free.
    pub fn used_bytes(&self) -> usize {
        self.total_bytes.saturating_sub(self.free_bytes)
    }

    /// The number of objects allocated and not yet freed.
    pub fn live_objects(&self) -> usize {
        self.live_objects
    }

    /// The sum of the live objects' own sizes, and of all charges.
    pub fn requested_bytes(&self) -> usize {
        self.requested_bytes
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            total_bytes: self.total_bytes + other.total_bytes,
            blocks: self.blocks + other.blocks,
            empty_blocks: self.empty_blocks + other.empty_blocks,
            free_bytes: self.free_bytes + other.free_bytes,
            free_chunks: self.free_chunks + other.free_chunks,
            live_objects: self.live_objects + other.live_objects,
            requested_bytes: self.requested_bytes + other.requested_bytes,
        }
    }
}

/// What allocates in a context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ContextKind {
    /// Nothing: the context only groups others.
    Group,
    /// Any of the slabs.
    Slab,
    /// A [`Pow2`](crate::Pow2).
    Pow2,
    /// A [`Bump`](crate::Bump).
    Bump,
    /// A [`CountingAllocator`](crate::CountingAllocator).
    Counting,
}

/// One context in a [`Snapshot`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContextRow {
    pub(crate) name: Arc<str>,
    pub(crate) ident: Option<Arc<str>>,
    pub(crate) kind: ContextKind,
    pub(crate) level: usize,
    pub(crate) usage: Usage,
}

impl ContextRow {
    /// The context's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text given to [`Context::set_ident`](crate::Context::set_ident).
    pub fn ident(&self) -> Option<&str> {
        self.ident.as_deref()
    }

    /// What allocates in the context.
    pub fn kind(&self) -> ContextKind {
        self.kind
    }

    /// The depth in the tree, from 1 for the context whose snapshot this is.
    pub fn level(&self) -> usize {
        self.level
    }

    /// The context's own usage, without that of its children.
    pub fn usage(&self) -> Usage {
        self.usage
    }
}

/// The usage of a tree of contexts at one moment.
///
/// `Display` writes PostgreSQL's memory-context dump. With the `serde` feature, a snapshot
/// serializes as an array of rows with the columns of PostgreSQL 18's `pg_backend_memory_contexts`,
/// plus `live_objects` and `requested_bytes`. `layout contexts` reads both.
///
/// ```
/// use slabfit_alloc::{Context, Slab};
///
/// let caches = Context::new("caches");
/// let plans = Slab::<[u8; 272]>::new_in(&caches, "plans");
/// let _plan = plans.alloc([0; 272]);
/// assert_eq!(
///     caches.snapshot().to_string(),
///     "caches: 0 total in 0 blocks; 0 free (0 chunks); 0 used
///   plans: 16448 total in 1 blocks; 0 empty blocks; 16048 free (59 chunks); 400 used
/// Grand total: 16448 bytes in 1 blocks; 16048 free (59 chunks); 400 used
/// "
/// );
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub(crate) rows: Vec<ContextRow>,
}

impl Snapshot {
    /// The contexts, depth first.
    pub fn rows(&self) -> &[ContextRow] {
        &self.rows
    }

    /// The sum over all rows.
    pub fn total(&self) -> Usage {
        self.rows.iter().fold(Usage::default(), |total, row| total.plus(row.usage))
    }
}

/// Where PostgreSQL clips an ident in a dump.
const IDENT_BYTES: usize = 100;

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for row in &self.rows {
            write_row(f, row)?;
        }
        let total = self.total();
        let Usage { total_bytes, blocks, free_bytes, free_chunks, .. } = total;
        writeln!(
            f,
            "Grand total: {total_bytes} bytes in {blocks} blocks; \
             {free_bytes} free ({free_chunks} chunks); {} used",
            total.used_bytes()
        )
    }
}

fn write_row(f: &mut fmt::Formatter<'_>, row: &ContextRow) -> fmt::Result {
    let Usage { total_bytes, blocks, empty_blocks, free_bytes, free_chunks, .. } = row.usage;
    for _ in 1..row.level {
        f.write_str("  ")?;
    }
    // Leading blanks would read as a deeper level.
    match row.name.trim_start_matches(|c: char| c.is_whitespace() || c.is_control()) {
        "" => f.write_str("unnamed")?,
        name => write_on_one_line(f, name)?,
    }
    write!(f, ": {total_bytes} total in {blocks} blocks; ")?;
    if row.kind == ContextKind::Slab {
        write!(f, "{empty_blocks} empty blocks; ")?;
    }
    write!(f, "{free_bytes} free")?;
    if row.kind != ContextKind::Bump {
        write!(f, " ({free_chunks} chunks)")?;
    }
    write!(f, "; {} used", row.usage.used_bytes())?;
    if let Some(ident) = row.ident() {
        let end = (0..=IDENT_BYTES).rfind(|&end| ident.is_char_boundary(end)).unwrap_or(0);
        f.write_str(": ")?;
        write_on_one_line(f, &ident[..end])?;
        if end < ident.len() {
            f.write_str("...")?;
        }
    }
    f.write_char('\n')
}

fn write_on_one_line(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    text.chars().try_for_each(|c| f.write_char(if c.is_control() { ' ' } else { c }))
}

#[cfg(feature = "serde")]
mod serialize {
    use serde::ser::{Serialize, SerializeSeq, SerializeStruct, Serializer};

    use super::{ContextKind, ContextRow, Snapshot};

    /// A row with the numbers of the rows that lead to it, from 1.
    struct ViewRow<'a> {
        row: &'a ContextRow,
        path: &'a [usize],
    }

    impl Serialize for Snapshot {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let mut rows = serializer.serialize_seq(Some(self.rows.len()))?;
            let mut path = Vec::new();
            for (index, row) in self.rows.iter().enumerate() {
                path.truncate(row.level - 1);
                path.push(index + 1);
                rows.serialize_element(&ViewRow { row, path: &path })?;
            }
            rows.end()
        }
    }

    impl Serialize for ViewRow<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let usage = self.row.usage;
            let kind = match self.row.kind {
                ContextKind::Group => "Group",
                ContextKind::Slab => "Slab",
                ContextKind::Pow2 => "Pow2",
                ContextKind::Bump => "Bump",
                ContextKind::Counting => "Counting",
            };
            let mut columns = serializer.serialize_struct("ContextRow", 12)?;
            columns.serialize_field("name", self.row.name())?;
            columns.serialize_field("ident", &self.row.ident())?;
            columns.serialize_field("type", kind)?;
            columns.serialize_field("level", &self.row.level)?;
            columns.serialize_field("path", self.path)?;
            columns.serialize_field("total_bytes", &usage.total_bytes)?;
            columns.serialize_field("total_nblocks", &usage.blocks)?;
            columns.serialize_field("free_bytes", &usage.free_bytes)?;
            columns.serialize_field("free_chunks", &usage.free_chunks)?;
            columns.serialize_field("used_bytes", &usage.used_bytes())?;
            columns.serialize_field("live_objects", &usage.live_objects)?;
            columns.serialize_field("requested_bytes", &usage.requested_bytes)?;
            columns.end()
        }
    }
}
