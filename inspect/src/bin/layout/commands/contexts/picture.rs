//! Hands a dump to the icicle.

use slabfit_contexts::{Branch, Dump, Limits};

use crate::render::Figure;
use crate::render::figures::icicle::{Icicle, Node};

/// `None` unless the dump has contexts, with both of their sizes.
pub(super) fn icicle(dump: &Dump) -> anyhow::Result<Option<Figure>> {
    if dump.contexts.is_empty() || dump.usage.unused().is_none() {
        return Ok(None);
    }
    let mut icicle = Icicle::default();
    match dump.outline(Limits { top: usize::MAX, depth: usize::MAX, merge_siblings: false }) {
        Some(root) => add_branch(&mut icicle, &root, None),
        None => {
            let root = icicle.add(Node { name: "(all rows)", ..Node::default() });
            for context in &dump.contexts {
                icicle.add(Node {
                    parent: Some(root),
                    name: &context.name,
                    ident: context.ident.as_deref(),
                    count: context.count.into(),
                    total: context.usage.total().unwrap_or(0),
                    used: context.usage.used().unwrap_or(0),
                });
            }
        }
    }
    icicle.figure(["used", "unused"]).map(Some)
}

fn add_branch<'a>(icicle: &mut Icicle<'a>, branch: &Branch<'a>, parent: Option<usize>) {
    let added = icicle.add(Node {
        parent,
        name: branch.name.unwrap_or("(deeper contexts)"),
        ident: branch.ident,
        count: branch.count,
        total: branch.own.total().unwrap_or(0),
        used: branch.own.used().unwrap_or(0),
    });
    for child in &branch.children {
        add_branch(icicle, child, Some(added));
    }
}
