//! The memory of the query that read the view, which grows with the rows and is gone afterwards.

use super::dump::{Context, Dump, Parents};
use super::groups::Group;

/// From PostgreSQL 18 reading the view makes this context, below its query's executor.
pub(super) const VIEWS_OWN_CONTEXT: &str = "pg_get_backend_memory_contexts";
/// The executor makes this for any function in a `FROM`, which is what the view is.
const FUNCTION_SCAN: &str = "Table function arguments";
/// A query's contexts are only a few levels deep, which keeps the search linear.
const MAX_LEVELS: usize = 8;
/// Several times what reading the view takes. A query that holds more is doing other work too.
const MAX_FIXED_BYTES: u64 = 2 << 20;
const MAX_BYTES_PER_ROW: u64 = 4 << 10;
const GROUP_NAME: &str = "(the measuring query)";

impl Dump {
    /// The contexts of the query that read the view, if this dump is such a reading and they can be
    /// told from the rest. They are part of its totals and its [`groups`](Self::groups).
    pub fn measuring_query(&self) -> Option<Group<'_>> {
        let mut group = Group { name: GROUP_NAME, ..Group::default() };
        for context in self.contexts.iter().filter(|context| context.is_measuring) {
            group.count += u64::from(context.count);
            group.usage += context.usage;
        }
        (group.count > 0).then_some(group)
    }

    /// For a dump that was read from the view.
    pub(super) fn mark_measuring_query(&mut self) {
        let Ok(parents) = &self.parents else { return };
        let Some(root) = query_root(&self.contexts, parents) else { return };
        let is_below =
            |row: &usize| ancestry(parents, *row).take(MAX_LEVELS).any(|above| above == root);
        let rows: Vec<usize> = (0..self.contexts.len()).filter(is_below).collect();
        let members = || rows.iter().map(|&row| &self.contexts[row]);
        let scans_a_function =
            members().any(|it| [VIEWS_OWN_CONTEXT, FUNCTION_SCAN].contains(&&*it.name));
        let bytes: u64 = members().map(|context| context.usage.total).sum();
        let most = MAX_FIXED_BYTES + MAX_BYTES_PER_ROW * self.contexts.len() as u64;
        if scans_a_function && bytes <= most {
            rows.into_iter().for_each(|row| self.contexts[row].is_measuring = true);
        }
    }
}

fn ancestry(parents: &Parents, row: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(row), |&row| parents[row])
}

fn query_root(contexts: &[Context], parents: &Parents) -> Option<usize> {
    let is = |row: usize, name: &str| &*contexts[row].name == name;
    let rows = || 0..contexts.len();
    let marker = rows().find(|&row| is(row, VIEWS_OWN_CONTEXT));
    let above_marker = |name| ancestry(parents, marker?).find(|&row| is(row, name));
    // When a function reads the view, the portal is its caller's, and holds real work.
    if rows().any(|row| is(row, "SPI Proc")) {
        return above_marker("ExecutorState");
    }
    above_marker("PortalContext").or_else(|| {
        // The named portals are cursors.
        let is_unnamed =
            |row: usize| matches!(contexts[row].ident.as_deref(), None | Some("<unnamed>"));
        let mut portals = rows().filter(|&row| is(row, "PortalContext") && is_unnamed(row));
        portals.next().filter(|_| portals.next().is_none())
    })
}
