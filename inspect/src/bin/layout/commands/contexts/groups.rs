//! Like contexts taken together: thousands of `index info` are one consumer, not thousands.

use std::cmp::Reverse;

use super::dump::{Dump, Usage};

#[derive(Clone, Copy, Default)]
pub(crate) struct Group<'a> {
    pub(crate) name: &'a str,
    /// The server summed these contexts up and did not name them.
    pub(crate) hidden: bool,
    pub(crate) count: u64,
    pub(crate) usage: Usage,
}

/// One group per name, the largest first.
pub(crate) fn by_name(dump: &Dump) -> Vec<Group<'_>> {
    let mut groups: foldhash::HashMap<&str, Group> = foldhash::HashMap::default();
    for context in &dump.contexts {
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

/// The sum of `groups`, under a name of its own.
pub(crate) fn merged<'a>(name: &'a str, groups: &[Group]) -> Group<'a> {
    Group {
        name,
        hidden: false,
        count: groups.iter().map(|group| group.count).sum(),
        usage: groups.iter().map(|group| group.usage).sum(),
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
