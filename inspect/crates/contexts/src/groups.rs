//! Like contexts taken together: thousands of `index info` are one consumer, not thousands.

use std::cmp::Reverse;

use super::dump::{Context, Dump};
use super::usage::Usage;

/// The contexts that share a name.
#[derive(Clone, Copy, Debug, Default)]
pub struct Group<'a> {
    /// Their name.
    pub name: &'a str,
    /// The server summed these contexts up and did not name them.
    pub hidden: bool,
    /// How many there are.
    pub count: u64,
    /// Their sum, without their children.
    pub usage: Usage,
}

impl Dump {
    /// One group per name, the largest first.
    pub fn groups(&self) -> Vec<Group<'_>> {
        self.groups_of(|_| true)
    }

    /// As [`groups`](Self::groups), without the [`measuring_query`](Self::measuring_query).
    pub fn lasting_groups(&self) -> Vec<Group<'_>> {
        self.groups_of(|context| !context.is_measuring)
    }

    fn groups_of(&self, is_wanted: fn(&Context) -> bool) -> Vec<Group<'_>> {
        let mut groups: foldhash::HashMap<&str, Group> = foldhash::HashMap::default();
        for context in self.contexts.iter().filter(|context| is_wanted(context)) {
            let name = &*context.name;
            let group = groups.entry(name).or_insert(Group {
                name,
                hidden: context.hidden,
                ..Group::default()
            });
            group.count += u64::from(context.count);
            group.usage += context.usage;
        }
        let mut groups: Vec<Group> = groups.into_values().collect();
        groups.sort_unstable_by_key(|group| (Reverse(group.usage), group.name));
        groups
    }

    /// The `top` largest lasting contexts that have an ident, which grouping loses.
    pub fn largest_with_ident(&self, top: usize) -> Vec<&Context> {
        let numbered = self.contexts.iter().enumerate();
        let mut named: Vec<_> = numbered
            .filter(|(_, context)| context.ident.is_some() && !context.is_measuring)
            .collect();
        let (shown, _) = split_top(&mut named, top, |&(at, context)| (Reverse(context.usage), at));
        shown.iter().map(|&(_, context)| context).collect()
    }
}

impl<'a> Group<'a> {
    /// The sum of `groups` of one dump, under a name of its own.
    pub fn merged(name: &'a str, groups: &[Group]) -> Self {
        Self {
            name,
            hidden: false,
            count: groups.iter().map(|group| group.count).sum(),
            usage: groups.iter().map(|group| group.usage).sum(),
        }
    }
}

/// Moves the `top` first items by `key` to the front, in order, and returns them and the rest.
pub(crate) fn split_top<T, K: Ord>(
    items: &mut [T],
    top: usize,
    key: impl Fn(&T) -> K,
) -> (&[T], &[T]) {
    if top < items.len() {
        items.select_nth_unstable_by_key(top, &key);
    }
    let (shown, rest) = items.split_at_mut(top.min(items.len()));
    shown.sort_unstable_by_key(key);
    (shown, rest)
}
