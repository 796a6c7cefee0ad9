//! Finds repeated strings and identical objects. Only their sizes leave this module.

use std::cmp::Reverse;
use std::hash::BuildHasher;

use rayon::prelude::*;
use serde::Serialize;
use slabfit_binary::program::{Shape, TypeId};

use super::objects::Objects;
use super::result::HolderCensus;
use super::selection::Owners;
use crate::graph::Chunks;
use crate::typing::Evidence;

/// Shorter text in an untyped chunk may be the first member of a struct, or a number.
const LEAST_TELLING_TEXT: usize = 24;

/// The chunks that repeat another's content, all but the first copy of each.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Duplicates {
    /// Of the chunks that hold a repeated string, with their headers.
    pub string_bytes: u64,
    /// Of those that equal another of their type, or another untyped one, byte for byte.
    pub object_bytes: u64,
    /// Those that hold any, the largest first.
    pub holders: Vec<HolderDuplicates>,
}

/// The copies among one holder's own chunks. Their originals can be under any holder.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of `Duplicates` and `HolderCensus`")]
pub struct HolderDuplicates {
    pub path: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub copies: u64,
    pub string_bytes: u64,
    pub object_bytes: u64,
}

/// What two nodes must have in common to be copies.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Content<'a> {
    Text(&'a [u8]),
    /// With the size of the chunk, if it has no type.
    Object(Result<TypeId, u64>, &'a [u8]),
}

impl Duplicates {
    pub(super) fn from_holders(mut holders: Vec<HolderDuplicates>) -> Self {
        holders.retain(|holder| holder.copies > 0);
        holders.sort_by_key(|holder| Reverse(holder.string_bytes + holder.object_bytes));
        Self {
            string_bytes: holders.iter().map(|holder| holder.string_bytes).sum(),
            object_bytes: holders.iter().map(|holder| holder.object_bytes).sum(),
            holders,
        }
    }
}

/// `row_of` has the index in `rows` of each of typing's holders.
pub(super) fn find(
    objects: &Objects<'_, '_>,
    owners: &Owners<'_>,
    rows: &[HolderCensus],
    row_of: &[Option<usize>],
) -> Duplicates {
    let hasher = foldhash::quality::FixedState::default();
    let hashed = |node| Some((hasher.hash_one(content(objects, owners, node)?), node));
    let mut nodes: Vec<(u64, u32)> =
        (0..objects.count() as u32).into_par_iter().filter_map(hashed).collect();
    nodes.par_sort_unstable();

    let blank = |row: &HolderCensus| HolderDuplicates {
        path: row.path.clone(),
        type_name: row.type_name.clone(),
        ..HolderDuplicates::default()
    };
    let mut holders: Vec<_> = rows.iter().map(blank).collect();
    for alike in nodes.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1) {
        let first = content(objects, owners, alike[0].1);
        for &(_, node) in alike[1..].iter().filter(|it| content(objects, owners, it.1) == first) {
            let Some(row) = row_of[objects.claim(node).holder as usize] else { continue };
            holders[row].copies += 1;
            match first {
                Some(Content::Text(_)) => holders[row].string_bytes += objects.bytes(node),
                _ => holders[row].object_bytes += objects.bytes(node),
            }
        }
    }
    Duplicates::from_holders(holders)
}

/// `None` for a node that does not count, or that is not known to be one live thing.
pub(super) fn content<'a>(
    objects: &Objects<'_, 'a>,
    owners: &Owners<'_>,
    node: u32,
) -> Option<Content<'a>> {
    let (typing, chunk) = (objects.typing, objects.typing.chunks.get(objects.chunk(node)));
    owners.group_of[chunk.owner() as usize]?;
    let (bytes, claim) = (objects.content(node), objects.claim(node));
    let is_doubted = objects.part(node).is_some_and(|part| part.doubt.is_some());
    if bytes.is_empty() || is_doubted || objects.is_pool(node) || typing.heap.may_be_free(chunk) {
        return None;
    }
    let Some(view) = objects.view(node) else {
        let text = c_string(typing.chunks, node, bytes, false);
        return Some(text.map_or(Content::Object(Err(chunk.capacity()), bytes), Content::Text));
    };
    let (placement, ty) = (view.kind.objects, &typing.types[view.kind.objects.ty]);
    let from_first = bytes.get(placement.offset as usize..).unwrap_or_default();
    let in_use = &from_first
        [..from_first.len().min((placement.stride.saturating_mul(claim.count.into())) as usize)];
    let text = match view.kind.evidence {
        _ if ty.size != 1 || !matches!(ty.shape, Shape::Integer { .. }) => None,
        Evidence::Text | Evidence::Container | Evidence::Length | Evidence::Hint => {
            Some(in_use.strip_suffix(&[0]).unwrap_or(in_use)).filter(|text| is_text(text))
        }
        _ if objects.part(node).is_some() => Some(in_use).filter(|text| is_text(text)),
        _ => c_string(typing.chunks, node, from_first, true),
    };
    Some(text.map_or(Content::Object(Ok(ty.identity), bytes), Content::Text))
}

/// The string in a chunk that holds nothing else. Stale bytes can follow it in one that was reused.
fn c_string<'a>(
    chunks: &Chunks<'_>,
    chunk: u32,
    bytes: &'a [u8],
    is_declared: bool,
) -> Option<&'a [u8]> {
    let (text, rest) = bytes.split_at(memchr::memchr(0, bytes)?);
    let fills = || chunks.fills(chunk, text.len() as u64 + 1);
    // In a chunk of glibc's, the last word can be the size that it had when it was free.
    let size = chunks.get(chunk).bytes().to_le_bytes();
    let is_alone = || rest.strip_suffix(&size).unwrap_or(rest).iter().all(|&byte| byte == 0);
    let is_string = match text.len() {
        _ if is_declared => fills() || is_alone(),
        ..4 => false,
        4..LEAST_TELLING_TEXT => is_alone(),
        _ => chunks.is_usual(chunk, text.len() as u64 + 1) || is_alone(),
    };
    (is_string && is_text(text)).then_some(text)
}

fn is_text(bytes: &[u8]) -> bool {
    let is_printable = |letter: char| !letter.is_control() || letter.is_ascii_whitespace();
    !bytes.is_empty() && std::str::from_utf8(bytes).is_ok_and(|text| text.chars().all(is_printable))
}
