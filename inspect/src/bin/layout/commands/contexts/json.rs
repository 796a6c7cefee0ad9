//! The JSON document of `layout contexts`.

use serde::Serialize;
use slabfit_contexts::{
    Branch, Change, Comparison, Dump, Extent, Group, Limits, Placement, Share, Trend, Usage,
};

use super::Findings;

#[derive(Serialize)]
pub(crate) struct Report<'a> {
    dumps: Vec<DumpEntry<'a>>,
    method: Option<&'a str>,
    comparison: Option<ComparisonEntry<'a>>,
    growth: Vec<TrendEntry<'a>>,
    type_share: Option<ShareEntry<'a>>,
    warnings: Vec<String>,
}

impl<'a> Report<'a> {
    /// Everything is listed unless the user set a limit.
    pub(crate) fn new(findings: &Findings<'a>) -> Self {
        let top = findings.top.unwrap_or(usize::MAX);
        let limits =
            Limits { top, depth: findings.depth.unwrap_or(usize::MAX), merge_siblings: false };
        Self {
            dumps: findings.dumps.iter().map(|dump| DumpEntry::new(dump, top, limits)).collect(),
            method: findings.method,
            comparison: findings.comparison.as_ref().map(ComparisonEntry::new),
            growth: findings.trends.iter().map(TrendEntry::new).collect(),
            type_share: findings.share.as_ref().map(ShareEntry::new),
            warnings: findings.warnings.clone(),
        }
    }
}

#[derive(Serialize)]
struct DumpEntry<'a> {
    source: &'a str,
    pid: Option<u32>,
    time: Option<&'a str>,
    complete: bool,
    notes: Vec<String>,
    context_count: u64,
    hidden_contexts: u64,
    total_bytes: Option<u64>,
    used_bytes: Option<u64>,
    measuring_query: Option<GroupEntry<'a>>,
    groups: Vec<GroupEntry<'a>>,
    tree: Option<Node<'a>>,
}

impl<'a> DumpEntry<'a> {
    fn new(dump: &'a Dump, top: usize, limits: Limits) -> Self {
        let groups = dump.groups();
        let (shown, rest) = groups.split_at(top.min(groups.len()));
        let mut entries: Vec<_> = shown.iter().map(|group| GroupEntry::new(*group)).collect();
        if !rest.is_empty() {
            entries.push(GroupEntry { name: None, ..GroupEntry::new(Group::merged("", rest)) });
        }
        let usage = Some(dump.usage).filter(|_| !dump.is_cut_short());
        Self {
            source: &dump.origin.source,
            pid: dump.origin.pid,
            time: dump.origin.time.as_deref(),
            complete: dump.extent == Extent::Whole,
            notes: dump.caveats(),
            context_count: dump.listed_count(),
            hidden_contexts: dump.hidden_count(),
            total_bytes: usage.and_then(Usage::total),
            used_bytes: usage.and_then(Usage::used),
            measuring_query: dump.measuring_query().map(GroupEntry::new),
            groups: entries,
            tree: dump.outline(limits).map(Node::new),
        }
    }
}

#[derive(Serialize)]
struct GroupEntry<'a> {
    /// `None` for the remainder.
    name: Option<&'a str>,
    hidden: bool,
    count: u64,
    total_bytes: Option<u64>,
    used_bytes: Option<u64>,
}

impl<'a> GroupEntry<'a> {
    fn new(Group { name, hidden, count, usage, .. }: Group<'a>) -> Self {
        Self {
            name: Some(name),
            hidden,
            count,
            total_bytes: usage.total(),
            used_bytes: usage.used(),
        }
    }
}

#[derive(Serialize)]
struct Node<'a> {
    name: Option<&'a str>,
    ident: Option<&'a str>,
    hidden: bool,
    count: u64,
    total_bytes: Option<u64>,
    used_bytes: Option<u64>,
    subtree_total_bytes: Option<u64>,
    subtree_used_bytes: Option<u64>,
    children: Vec<Node<'a>>,
}

impl<'a> Node<'a> {
    fn new(branch: Branch<'a>) -> Self {
        Self {
            name: branch.name,
            ident: branch.ident,
            hidden: branch.hidden,
            count: branch.count,
            total_bytes: branch.own.total(),
            used_bytes: branch.own.used(),
            subtree_total_bytes: branch.subtree.total(),
            subtree_used_bytes: branch.subtree.used(),
            children: branch.children.into_iter().map(Self::new).collect(),
        }
    }
}

#[derive(Serialize)]
struct ComparisonEntry<'a> {
    old_source: &'a str,
    new_source: &'a str,
    #[serde(flatten)]
    overall: Figures,
    groups: Vec<ChangeEntry<'a>>,
}

#[derive(Serialize)]
struct ChangeEntry<'a> {
    name: &'a str,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize)]
struct Figures {
    old_count: u64,
    new_count: u64,
    old_total_bytes: Option<u64>,
    new_total_bytes: Option<u64>,
    total_bytes_change: Option<i128>,
    old_used_bytes: Option<u64>,
    new_used_bytes: Option<u64>,
    used_bytes_change: Option<i128>,
}

impl<'a> ComparisonEntry<'a> {
    fn new(comparison: &Comparison<'a>) -> Self {
        let entry =
            |change: &Change<'a>| ChangeEntry { name: change.name, figures: Figures::new(change) };
        Self {
            old_source: &comparison.before.origin.source,
            new_source: &comparison.after.origin.source,
            overall: Figures::new(&comparison.overall()),
            groups: comparison.changes.iter().map(entry).collect(),
        }
    }
}

impl Figures {
    fn new(change: &Change) -> Self {
        Self {
            old_count: change.before.count,
            new_count: change.after.count,
            old_total_bytes: change.before.usage.total(),
            new_total_bytes: change.after.usage.total(),
            total_bytes_change: change.total(),
            old_used_bytes: change.before.usage.used(),
            new_used_bytes: change.after.usage.used(),
            used_bytes_change: change.used(),
        }
    }
}

#[derive(Serialize)]
struct TrendEntry<'a> {
    pid: Option<u32>,
    dump_count: usize,
    growing: Vec<GrowthEntry<'a>>,
}

/// One figure per dump, oldest first.
#[derive(Serialize)]
struct GrowthEntry<'a> {
    name: &'a str,
    total_bytes: Vec<Option<u64>>,
    used_bytes: Vec<Option<u64>>,
}

impl<'a> TrendEntry<'a> {
    fn new(trend: &Trend<'a>) -> Self {
        let growing = trend.growing.iter().map(|growth| GrowthEntry {
            name: growth.change.name,
            total_bytes: growth.history.iter().map(|group| group.usage.total()).collect(),
            used_bytes: growth.history.iter().map(|group| group.usage.used()).collect(),
        });
        Self { pid: trend.pid, dump_count: trend.dump_count, growing: growing.collect() }
    }
}

#[derive(Serialize)]
struct ShareEntry<'a> {
    name: &'a str,
    count: u64,
    context: GroupEntry<'a>,
    fits_in_context: bool,
    current: PlacementEntry,
    alternatives: Vec<PlacementEntry>,
}

#[derive(Serialize)]
struct PlacementEntry {
    change: String,
    allocator: String,
    size: u64,
    chunk_bytes: u64,
    used_bytes: u64,
    saved_bytes: i128,
}

impl<'a> ShareEntry<'a> {
    fn new(share: &Share<'a>) -> Self {
        let entry = |placement: &Placement| PlacementEntry {
            change: placement.change.clone(),
            allocator: placement.fit.allocator().to_string(),
            size: placement.fit.size(),
            chunk_bytes: placement.fit.chunk_bytes(),
            used_bytes: placement.bytes,
            saved_bytes: share.saving(placement),
        };
        Self {
            name: share.type_name,
            count: share.count,
            context: GroupEntry::new(share.context),
            fits_in_context: share.fits_in_context(),
            current: entry(&share.now),
            alternatives: share.alternatives.iter().map(entry).collect(),
        }
    }
}
