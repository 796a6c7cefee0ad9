//! The tree cut down to a size that can be read, with remainders so that it still adds up.

use std::cmp::Reverse;

use super::dump::{Dump, Parents};
use super::groups::split_top;
use super::usage::Usage;

/// Levels below this are always summed up. It bounds recursion here and in readers of the JSON.
const MAX_DEPTH: usize = 50;

/// How much of a tree to show. What is left out is summed up.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most branches under each parent.
    pub top: usize,
    /// The most levels below the root, which are never more than 50.
    pub depth: usize,
    /// Makes one branch of the siblings that share a name.
    pub merge_siblings: bool,
}

/// A context, or like siblings together, with what is below.
#[derive(Clone, Debug)]
pub struct Branch<'a> {
    /// `None` for a remainder, which stands for whole subtrees that the limits left out.
    pub name: Option<&'a str>,
    /// The ident, if the branch is one context.
    pub ident: Option<&'a str>,
    /// The server summed these contexts up and did not name them.
    pub hidden: bool,
    /// How many contexts it stands for.
    pub count: u64,
    /// Without the children.
    pub own: Usage,
    /// With them.
    pub subtree: Usage,
    /// The largest first, and any remainder last.
    pub children: Vec<Branch<'a>>,
}

impl Dump {
    /// The tree, or `None` if it cannot be recovered. The [`caveats`](Self::caveats) say why.
    pub fn outline(&self, limits: Limits) -> Option<Branch<'_>> {
        let parents = self.parents.as_ref().ok()?;
        let root = parents.iter().position(Option::is_none)?;
        Some(Tree::new(self, parents, root).branch(&[root], 0, limits))
    }
}

struct Tree<'a> {
    dump: &'a Dump,
    first_child: Vec<Option<usize>>,
    next_sibling: Vec<Option<usize>>,
    subtrees: Vec<Subtree>,
}

#[derive(Clone, Copy)]
struct Subtree {
    usage: Usage,
    count: u64,
}

impl<'a> Tree<'a> {
    fn new(dump: &'a Dump, parents: &Parents, root: usize) -> Self {
        let alone = dump.contexts.iter();
        let mut tree = Self {
            dump,
            first_child: vec![None; parents.len()],
            next_sibling: vec![None; parents.len()],
            subtrees: alone.map(|c| Subtree { usage: c.usage, count: c.count.into() }).collect(),
        };
        for (child, parent) in parents.iter().enumerate().rev() {
            if let Some(parent) = *parent {
                tree.next_sibling[child] = tree.first_child[parent].replace(child);
            }
        }
        let mut parents_first = vec![root];
        let mut visited = 0;
        while let Some(&context) = parents_first.get(visited) {
            parents_first.extend(tree.children(context));
            visited += 1;
        }
        for &child in parents_first.iter().rev() {
            if let Some(parent) = parents[child] {
                let below = tree.subtrees[child];
                tree.subtrees[parent].usage += below.usage;
                tree.subtrees[parent].count += below.count;
            }
        }
        tree
    }

    fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.first_child[parent], |&child| self.next_sibling[child])
    }

    fn subtree_usage(&self, members: &[usize]) -> Usage {
        members.iter().map(|&member| self.subtrees[member].usage).sum()
    }

    /// The branch for `members`, which share a name.
    fn branch(&self, members: &[usize], depth: usize, limits: Limits) -> Branch<'a> {
        let contexts = || members.iter().map(|&member| &self.dump.contexts[member]);
        let first = &self.dump.contexts[members[0]];
        Branch {
            name: Some(&first.name),
            ident: first.ident.as_deref().filter(|_| members.len() == 1),
            hidden: first.hidden,
            count: contexts().map(|context| u64::from(context.count)).sum(),
            own: contexts().map(|context| context.usage).sum(),
            subtree: self.subtree_usage(members),
            children: self.branches_below(members, depth, limits),
        }
    }

    fn branches_below(&self, members: &[usize], depth: usize, limits: Limits) -> Vec<Branch<'a>> {
        let children: Vec<usize> = members.iter().flat_map(|&m| self.children(m)).collect();
        if children.is_empty() {
            return Vec::new();
        }
        if depth >= limits.depth.min(MAX_DEPTH) {
            return vec![self.remainder(children.into_iter())];
        }
        let mut by_name: foldhash::HashMap<&str, Vec<usize>> = foldhash::HashMap::default();
        let sets: Vec<&[usize]> = if limits.merge_siblings {
            for &child in &children {
                by_name.entry(&self.dump.contexts[child].name).or_default().push(child);
            }
            by_name.values().map(Vec::as_slice).collect()
        } else {
            children.chunks(1).collect()
        };
        let mut sets: Vec<_> = sets.into_iter().map(|set| (self.subtree_usage(set), set)).collect();
        let (shown, rest) = split_top(&mut sets, limits.top, |&(usage, set)| {
            (Reverse(usage), &self.dump.contexts[set[0]].name, set[0])
        });
        let mut branches: Vec<Branch> =
            shown.iter().map(|(_, set)| self.branch(set, depth + 1, limits)).collect();
        if !rest.is_empty() {
            branches.push(self.remainder(rest.iter().flat_map(|(_, set)| set.iter().copied())));
        }
        branches
    }

    fn remainder(&self, roots: impl Iterator<Item = usize>) -> Branch<'a> {
        let (mut usage, mut count) = (Usage::default(), 0);
        for root in roots {
            usage += self.subtrees[root].usage;
            count += self.subtrees[root].count;
        }
        let children = Vec::new();
        Branch {
            name: None,
            ident: None,
            hidden: false,
            count,
            own: usage,
            subtree: usage,
            children,
        }
    }
}
