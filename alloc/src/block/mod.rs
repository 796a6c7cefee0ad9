//! Blocks: the unit in which slabs get memory and give it back.
//!
//! Memory is mapped in aligned regions, each cut into blocks of one power-of-two size. The headers
//! of a region's blocks form a table at its start, so a pointer finds its header by masking and
//! shifting. Headers inside the blocks would all fall into the same few cache sets, and would take
//! a whole slot from any size that divides the block.
//!
//! ```text
//! region:  | header table | block | block | block | ...
//! block:   | slot | slot | slot | ... | tail |
//! ```

#[cfg(all(unix, not(any(miri, target_os = "emscripten"))))]
mod fork;
mod geometry;
mod header;
mod os;
pub(crate) mod pool;
mod region;
mod retention;

pub(crate) use geometry::{BlockSize, Geometry};
pub(crate) use header::{BITMAP_WORDS, Block, WORD_BITS};
pub(crate) use os::{can_offer, could_map, offer};
pub(crate) use retention::{EPOCH, Retention};
