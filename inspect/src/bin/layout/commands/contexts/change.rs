//! What changed between dumps. Contexts have no lasting identity, so they are matched by name.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::dump::{Dump, Usage};
use super::groups::{self, Group};

/// Two dumps show a change; it takes a third to show a trend.
const MIN_DUMPS_FOR_TREND: usize = 3;

pub(crate) struct Comparison<'a> {
    pub(crate) before: &'a Dump,
    pub(crate) after: &'a Dump,
    /// Every name whose figures differ, the largest change first.
    pub(crate) changes: Vec<Change<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Change<'a> {
    pub(crate) name: &'a str,
    pub(crate) before: Group<'a>,
    pub(crate) after: Group<'a>,
}

impl<'a> Change<'a> {
    pub(crate) fn count(&self) -> i128 {
        i128::from(self.after.count) - i128::from(self.before.count)
    }

    pub(crate) fn total(&self) -> i128 {
        i128::from(self.after.usage.total) - i128::from(self.before.usage.total)
    }

    pub(crate) fn used(&self) -> i128 {
        i128::from(self.after.usage.used) - i128::from(self.before.usage.used)
    }

    /// The sum of `changes`, under a name of its own.
    pub(crate) fn merged(name: &'a str, changes: &[Change]) -> Self {
        let (before, after): (Vec<Group>, Vec<Group>) =
            changes.iter().map(|change| (change.before, change.after)).unzip();
        Self { name, before: groups::merged(name, &before), after: groups::merged(name, &after) }
    }
}

impl<'a> Comparison<'a> {
    pub(crate) fn new(before: &'a Dump, after: &'a Dump) -> Self {
        let mut changes: Vec<Change> = histories(&[before, after])
            .into_iter()
            .map(|(name, history)| Change { name, before: history[0], after: history[1] })
            .filter(|change| (change.count(), change.total(), change.used()) != (0, 0, 0))
            .collect();
        changes.sort_by_key(|change| Reverse((change.total().abs(), change.used().abs())));
        Self { before, after, changes }
    }

    /// The change in the dumps as wholes.
    pub(crate) fn overall(&self) -> Change<'a> {
        let name = "(all)";
        let whole = |dump: &Dump| Group {
            name,
            hidden: false,
            count: dump.listed_count() + dump.hidden_count(),
            usage: dump.usage,
        };
        Change { name, before: whole(self.before), after: whole(self.after) }
    }

    /// The names that are not among the changes, so that a table of those adds up.
    pub(crate) fn unchanged(&self) -> Change<'a> {
        let (whole, changed) = (self.overall().after, Change::merged("", &self.changes).after);
        let usage = Usage {
            total: whole.usage.total - changed.usage.total,
            used: whole.usage.used - changed.usage.used,
        };
        let rest =
            Group { name: "(unchanged)", count: whole.count - changed.count, usage, ..whole };
        Change { name: rest.name, before: rest, after: rest }
    }
}

/// Each name's figures in each dump, zero where it is absent.
fn histories<'a>(dumps: &[&'a Dump]) -> BTreeMap<&'a str, Vec<Group<'a>>> {
    let mut histories = BTreeMap::new();
    for (index, dump) in dumps.iter().enumerate() {
        for group in groups::by_name(dump) {
            let absent = || vec![Group::default(); dumps.len()];
            histories.entry(group.name).or_insert_with(absent)[index] = group;
        }
    }
    histories
}

/// Whether `dump`, which was read after `other`, better shows how their backend stands now.
pub(crate) fn supersedes(dump: &Dump, other: &Dump) -> bool {
    if dump.is_cut_short() != other.is_cut_short() {
        return other.is_cut_short();
    }
    dump.origin
        .time
        .as_ref()
        .zip(other.origin.time.as_ref())
        .is_none_or(|(this, that)| this >= that)
}

pub(crate) fn latest<'a>(dumps: impl IntoIterator<Item = &'a Dump>) -> Option<&'a Dump> {
    dumps.into_iter().reduce(|best, dump| if supersedes(dump, best) { dump } else { best })
}

pub(crate) fn latest_of_only_backend(dumps: &[Dump]) -> Option<&Dump> {
    latest(dumps).filter(|latest| dumps.iter().all(|dump| dump.origin.pid == latest.origin.pid))
}

/// The sound dumps of each backend, oldest first. Dumps with no PID count as one backend.
fn by_backend(dumps: &[Dump]) -> BTreeMap<Option<u32>, Vec<&Dump>> {
    let mut backends: BTreeMap<_, Vec<&Dump>> = BTreeMap::new();
    for dump in dumps.iter().filter(|dump| !dump.is_cut_short()) {
        backends.entry(dump.origin.pid).or_default().push(dump);
    }
    for series in backends.values_mut() {
        // A shell lists rotated logs newest first.
        if series.iter().all(|dump| dump.origin.time.is_some()) {
            series.sort_by_key(|dump| &dump.origin.time);
        }
    }
    backends
}

/// The contexts of one backend that keep growing.
pub(crate) struct Trend<'a> {
    pub(crate) pid: Option<u32>,
    pub(crate) dump_count: usize,
    /// The fastest first.
    pub(crate) growing: Vec<Growth<'a>>,
}

pub(crate) struct Growth<'a> {
    /// From the first dump to the last.
    pub(crate) change: Change<'a>,
    pub(crate) history: Vec<Group<'a>>,
}

impl Growth<'_> {
    pub(crate) fn bytes(&self) -> i128 {
        self.change.used().max(self.change.total())
    }
}

/// One trend for each backend that has enough dumps.
pub(crate) fn trends(dumps: &[Dump]) -> Vec<Trend<'_>> {
    let backends = by_backend(dumps).into_iter();
    backends
        .filter(|(_, series)| series.len() >= MIN_DUMPS_FOR_TREND)
        .map(|(pid, series)| Trend { pid, dump_count: series.len(), growing: growing(&series) })
        .collect()
}

fn growing<'a>(series: &[&'a Dump]) -> Vec<Growth<'a>> {
    let mut growing = Vec::new();
    for (name, history) in histories(series) {
        let (totals, used): (Vec<u64>, Vec<u64>) =
            history.iter().map(|group| (group.usage.total, group.usage.used)).unzip();
        if keeps_growing(&used) || keeps_growing(&totals) {
            let change = Change { name, before: history[0], after: history[history.len() - 1] };
            growing.push(Growth { change, history });
        }
    }
    growing.sort_by_key(|growth| Reverse(growth.bytes()));
    growing
}

/// A leak rises in most steps, ends at its peak and is still rising late. A cache that warms up
/// and levels off does not, and neither does a context that is reset.
fn keeps_growing(bytes: &[u64]) -> bool {
    let steps = bytes.len() - 1;
    let rises = bytes.windows(2).filter(|pair| pair[1] > pair[0]).count();
    let falls = bytes.windows(2).filter(|pair| pair[1] < pair[0]).count();
    let last = bytes[steps];
    let last_quarter_starts = steps - steps.div_ceil(4);
    2 * rises > steps
        && 4 * falls <= rises
        && bytes.iter().all(|&earlier| earlier <= last)
        && last > bytes[last_quarter_starts]
}

#[cfg(test)]
mod tests {
    use super::keeps_growing;

    #[test]
    fn leaks_are_told_from_warm_caches_and_resets() {
        assert!(keeps_growing(&[1, 2, 3]));
        assert!(keeps_growing(&[1, 2, 2, 3, 4]));
        assert!(keeps_growing(&[10, 20, 19, 30, 40, 50]));
        assert!(!keeps_growing(&[1, 5, 5]));
        assert!(!keeps_growing(&[1, 1, 5]));
        assert!(!keeps_growing(&[1, 2, 3, 4, 4]));
        assert!(!keeps_growing(&[1, 5, 1, 6]));
        assert!(!keeps_growing(&[3, 2, 1]));
    }
}
