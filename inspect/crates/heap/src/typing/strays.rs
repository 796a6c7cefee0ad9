//! Pointers that have no type: words in untyped chunks, and integers that hold an address.
//!
//! They type nothing. They say what holds an untyped chunk, and cast doubt on a typed one that
//! only a possibly stale pointer vouches for.

use super::claims::{Evidence, Strength};
use super::roots::Roots;
use super::tracer::{RIVALLED, STRAYED, Tracer};
use crate::memory::words_in;

impl Tracer<'_> {
    pub(super) fn note_strays(&mut self, roots: &Roots<'_>) {
        for (edge, bytes) in &roots.integers {
            self.note_words(bytes, *edge, RIVALLED);
        }
        let edge = self.named_edge("(an untyped chunk)");
        for chunk in 0..self.heap.chunks.len() as u32 {
            // A string or a lone number is all that its chunk holds, but a buffer may hold anything.
            let view = self.pass.claims[chunk as usize].view().map(|view| &self.tables.views[view]);
            if view.is_none_or(|view| {
                view.strength == Strength::Scalar && view.kind.evidence != Evidence::Pointer
            }) {
                self.note_words(self.content(chunk), edge, STRAYED);
            }
        }
    }

    fn note_words(&mut self, bytes: &[u8], edge: u32, mark: u8) {
        for chunk in self.targets_in(bytes) {
            self.pass.marks[chunk as usize] |= mark;
            self.note_untyped(chunk, edge);
        }
    }

    /// The chunks whose addresses are among these words.
    pub(super) fn targets_in(&self, bytes: &[u8]) -> Vec<u32> {
        let (Some(first), Some(last)) = (self.heap.chunks.first(), self.heap.chunks.last()) else {
            return Vec::new();
        };
        let range = first.address()..=last.address();
        let words = words_in(bytes);
        words
            .filter(|word| range.contains(word))
            .filter_map(|word| self.map.starting_at(word))
            .collect()
    }
}
