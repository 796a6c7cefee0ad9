//! Finds the chunks that no root leads to, and the fewest among them that lead to all the rest.

use super::Chunks;
use super::pointers::{Roots, Scanner};
use super::search::Search;

/// Calls `visit` with each unreachable chunk and the root of its leak. That is a chunk which nothing
/// points to, or one chunk of a cycle which nothing else points to.
pub(crate) fn for_each(chunks: &Chunks<'_>, roots: &Roots, mut visit: impl FnMut(u32, u32)) {
    let scanner = Scanner::new(chunks);
    let spread = |search: &mut Search| {
        while let Some(chunk) = search.pop() {
            scanner.scan(chunks.address(chunk), chunks.touched(chunk), |pointer| {
                search.reach(pointer.chunk, Some(chunk));
            });
        }
    };
    let mut search = Search::new(chunks.numbers().len());
    for (_, pointer) in &roots.pointers {
        search.reach(pointer.chunk, None);
    }
    spread(&mut search);
    let reachable_count = search.order().len();

    let mut starts = Vec::new();
    for chunk in chunks.numbers() {
        if search.reach(chunk, None) {
            starts.push(chunk);
            spread(&mut search);
        }
    }
    // No start leads to a later one. So, taken from the last, one that is still new is a root.
    search.truncate(reachable_count);
    for root in starts.into_iter().rev() {
        let first = search.order().len();
        search.reach(root, None);
        spread(&mut search);
        search.order()[first..].iter().for_each(|&chunk| visit(chunk, root));
    }
}
