//! The orders that a planned struct can be put in, and the members that are pinned in them.

use foldhash::HashSet;

use super::draft::Draft;
use super::error::PlanError;
use crate::model::Record;
use crate::reorder::{BestOrder, BestSize};

/// The order to put members in. Where the compiler picks one, that is used instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// Each stays where it is, or where an edit put it.
    Declared,
    /// The smallest that respects pins and signs of intent: see [`Record::careful_order`].
    Careful,
    /// The smallest of all: see [`Record::best_order`].
    Best,
}

impl Order {
    pub(super) fn size_of(self, record: &Record, pins: &[String]) -> u64 {
        let smallest = match self {
            Self::Declared => None,
            Self::Careful => record.careful_size(&as_strs(pins)),
            Self::Best => record.best_size(),
        };
        smallest.map_or(record.size(), BestSize::size)
    }

    /// Finding the order that moves fewest members takes far longer than finding its size.
    pub(super) fn arrange(self, record: &Record, pins: &[String]) -> Record {
        let order = match self {
            Self::Declared => None,
            Self::Careful => record.careful_order(&as_strs(pins)),
            Self::Best => record.best_order(),
        };
        order.as_ref().map_or(record, BestOrder::record).clone()
    }
}

pub(super) fn as_strs(pins: &[String]) -> Vec<&str> {
    pins.iter().map(String::as_str).collect()
}

/// A pin may name a member that a step adds, so each is looked for until it is found.
pub(super) struct Pins<'a> {
    /// With why the unedited type has no such member.
    missing: Vec<(&'a String, Option<PlanError>)>,
    nodes: HashSet<u32>,
}

impl<'a> Pins<'a> {
    pub(super) fn new(words: &'a [String]) -> Self {
        Self { missing: words.iter().map(|word| (word, None)).collect(), nodes: HashSet::default() }
    }

    pub(super) fn look_in(&mut self, draft: &Draft) {
        self.missing.retain_mut(|(word, why)| match draft.find_list(std::slice::from_ref(word)) {
            Ok(found) => {
                self.nodes.extend(found.iter().map(|each| draft.at(&each.path).id));
                false
            }
            Err(error) => {
                why.get_or_insert(error);
                true
            }
        });
    }

    /// The pinned members of one part, as [`Record::walk`] spells them.
    pub(super) fn paths_in(&self, draft: &Draft, part: usize) -> Vec<String> {
        if self.nodes.is_empty() {
            return Vec::new();
        }
        let nodes = draft.nodes_of(part).into_iter();
        let pinned = nodes.filter(|(_, node)| self.nodes.contains(&node.id));
        let spell = |(path, node): (Vec<usize>, &super::draft::Node)| {
            let above =
                (2..path.len()).filter_map(|length| draft.at(&path[..length]).member.name());
            let caption = node.caption();
            above.chain([caption.as_str()]).collect::<Vec<_>>().join(".")
        };
        pinned.map(spell).collect()
    }

    pub(super) fn check_all_found(self) -> Result<(), PlanError> {
        self.missing.into_iter().find_map(|(_, why)| why).map_or(Ok(()), Err)
    }
}
