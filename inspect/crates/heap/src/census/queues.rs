//! The lists and buffers that several members of one variable lead into, as a head and a tail do.
//!
//! Typing gives each such member the nodes that it reached first, and no holder stands for them all.
//! So that the members do not cancel each other's retained bytes, they count as the first of them.

use foldhash::{HashMap, HashSet};

use super::anchors::{Anchor, Rank};
use super::objects::{Labels, Objects};

#[derive(Default)]
pub(super) struct Queues {
    /// For each holder of a part of such a list, the first holder of that list.
    firsts: HashMap<u32, u32>,
    /// The labels of the members that lead into one.
    ends: HashSet<u32>,
}

/// A member of a variable, with what it points to.
struct Member {
    label: u32,
    node: u32,
    holder: u32,
}

impl Queues {
    pub(super) fn find(objects: &Objects<'_, '_>, anchors: &[Anchor], labels: &Labels) -> Self {
        let typing = objects.typing;
        let named = || anchors.iter().filter(|it| matches!(it.rank, Rank::Variable | Rank::Local));
        let mut counts = HashMap::<u32, usize>::default();
        named().for_each(|anchor| *counts.entry(anchor.label).or_default() += 1);

        // The members that are one pointer each, by their variable and the type that they lead to.
        let mut groups = HashMap::<_, Vec<Member>>::default();
        for anchor in named().filter(|anchor| counts[&anchor.label] == 1) {
            let node = objects.target(anchor.pointer);
            let number = objects.claim(node).holder;
            let holder = &typing.holders[number as usize];
            if let Some(variable) = variable_of(labels.text(anchor.label))
                && number != 0
                && holder.parent == 0
                && variable_of(&typing.edges[holder.edge as usize].label) == Some(variable)
            {
                let key = (variable, typing.types[holder.ty].identity);
                groups.entry(key).or_default().push(Member {
                    label: anchor.label,
                    node,
                    holder: number,
                });
            }
        }
        groups.retain(|_, members| members.len() > 1);
        let (mut queues, mut group_of) = (Self::default(), vec![None; typing.holders.len()]);
        for (group, members) in groups.values().enumerate() {
            let mut nodes = HashSet::default();
            for &Member { node, holder, .. } in members {
                group_of[holder as usize] = Some(group);
                if !nodes.insert(node) {
                    queues.join(holder, holder);
                }
            }
        }
        for source in (0..objects.count() as u32).filter(|_| !groups.is_empty()) {
            let from = objects.claim(source).holder;
            let Some(group) = group_of[from as usize] else { continue };
            objects.pointers(source, |_, node| {
                let to = objects.claim(node).holder;
                if node != source && group_of[to as usize] == Some(group) {
                    queues.join(from, to);
                }
            });
        }
        let linked = groups.values().flatten().filter(|it| queues.firsts.contains_key(&it.holder));
        Self { ends: linked.map(|member| member.label).collect(), ..queues }
    }

    /// The holder that stands for this one, which is itself unless it has a later part of a list.
    pub(super) fn first(&self, holder: u32) -> u32 {
        self.firsts.get(&holder).copied().unwrap_or(holder)
    }

    pub(super) fn is_end(&self, anchor: &Anchor) -> bool {
        self.ends.contains(&anchor.label)
    }

    fn join(&mut self, one: u32, other: u32) {
        let [one, other] = [one, other].map(|holder| *self.firsts.entry(holder).or_insert(holder));
        if one != other {
            let later = self.firsts.values_mut().filter(|first| **first == one.max(other));
            later.for_each(|first| *first = one.min(other));
        }
    }
}

fn variable_of(label: &str) -> Option<&str> {
    label.rsplit_once('.').map(|(variable, _)| variable)
}
