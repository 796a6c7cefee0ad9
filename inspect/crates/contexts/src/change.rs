//! What changed between dumps. Contexts have no lasting identity, so they are matched by name.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::dump::Dump;
use super::groups::Group;
use super::usage::Usage;

/// Two dumps show a change; it takes a third to show a trend.
const MIN_DUMPS_FOR_TREND: usize = 3;

/// Two dumps, compared name by name.
#[derive(Clone, Debug)]
pub struct Comparison<'a> {
    /// The earlier dump.
    pub before: &'a Dump,
    /// The later dump.
    pub after: &'a Dump,
    /// Every name whose figures differ, the largest change first.
    pub changes: Vec<Change<'a>>,
    /// The measuring query, if it is set apart from the names and either dump has one.
    pub measuring_query: Option<Change<'a>>,
}

/// The contexts of one name in two dumps.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    /// Their name.
    pub name: &'a str,
    /// Zero if the earlier dump has none.
    pub before: Group<'a>,
    /// Zero if the later dump has none.
    pub after: Group<'a>,
}

impl<'a> Change<'a> {
    /// The change in the number of contexts.
    pub fn count(&self) -> i128 {
        i128::from(self.after.count) - i128::from(self.before.count)
    }

    /// The change in total bytes, if both dumps give them.
    pub fn total(&self) -> Option<i128> {
        Some(i128::from(self.after.usage.total()?) - i128::from(self.before.usage.total()?))
    }

    /// The change in used bytes, if both dumps give them.
    pub fn used(&self) -> Option<i128> {
        Some(i128::from(self.after.usage.used()?) - i128::from(self.before.usage.used()?))
    }

    /// Judged by the total bytes, then by the used bytes, then by the count.
    pub fn is_growth(&self) -> bool {
        self.figures() > (0, 0, 0)
    }

    fn figures(&self) -> (i128, i128, i128) {
        (self.total().unwrap_or(0), self.used().unwrap_or(0), self.count())
    }

    /// The sum of `changes`, under a name of its own.
    pub fn merged(name: &'a str, changes: &[Change]) -> Self {
        let (before, after): (Vec<Group>, Vec<Group>) =
            changes.iter().map(|change| (change.before, change.after)).unzip();
        Self { name, before: Group::merged(name, &before), after: Group::merged(name, &after) }
    }
}

impl<'a> Comparison<'a> {
    /// Compares two dumps, which should not be [cut short](Dump::is_cut_short).
    pub fn new(before: &'a Dump, after: &'a Dump) -> Self {
        Self::of_groups(before, after, Dump::groups)
    }

    /// As [`new`](Self::new), with the measuring query's contexts kept out of the names.
    pub fn of_lasting(before: &'a Dump, after: &'a Dump) -> Self {
        let (old, new) = (before.measuring_query(), after.measuring_query());
        let measuring_query = old.or(new).map(|Group { name, .. }| Change {
            name,
            before: old.unwrap_or_default(),
            after: new.unwrap_or_default(),
        });
        Self { measuring_query, ..Self::of_groups(before, after, Dump::lasting_groups) }
    }

    fn of_groups(before: &'a Dump, after: &'a Dump, groups: GroupsOf) -> Self {
        let mut changes: Vec<Change> = histories(&[before, after], groups, 1)
            .map(|(name, history)| Change { name, before: history[0], after: history[1] })
            .filter(|change| change.figures() != (0, 0, 0))
            .collect();
        changes.sort_by_key(|change| {
            let (total, used, _) = change.figures();
            Reverse((total.abs(), used.abs()))
        });
        Self { before, after, changes, measuring_query: None }
    }

    /// The change in the dumps as wholes.
    pub fn overall(&self) -> Change<'a> {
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
    pub fn unchanged(&self) -> Change<'a> {
        let mut rest = Group { name: "(unchanged)", ..self.overall().after };
        for change in self.changes.iter().chain(&self.measuring_query) {
            rest.count -= change.after.count;
            rest.usage = rest.usage.without(change.after.usage);
        }
        Change { name: rest.name, before: rest, after: rest }
    }
}

type GroupsOf = fn(&Dump) -> Vec<Group<'_>>;

/// The figures in each dump, zero where it is absent, of each name that is in `min_dumps` of them.
fn histories<'a>(
    dumps: &[&'a Dump],
    groups: GroupsOf,
    min_dumps: usize,
) -> impl Iterator<Item = (&'a str, Vec<Group<'a>>)> {
    // Only where a name is present, because a log can have as many names as dumps.
    let mut sightings: BTreeMap<&str, Vec<(usize, Group)>> = BTreeMap::new();
    for (index, dump) in dumps.iter().enumerate() {
        for group in groups(dump) {
            sightings
                .entry(group.name)
                .or_insert_with(|| Vec::with_capacity(1))
                .push((index, group));
        }
    }
    let dump_count = dumps.len();
    sightings.into_iter().filter(move |(_, seen)| seen.len() >= min_dumps).map(
        move |(name, seen)| {
            let mut history = vec![Group::default(); dump_count];
            seen.into_iter().for_each(|(index, group)| history[index] = group);
            (name, history)
        },
    )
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
#[derive(Clone, Debug)]
pub struct Trend<'a> {
    /// `None` for the dumps that state none.
    pub pid: Option<u32>,
    /// How many dumps were judged.
    pub dump_count: usize,
    /// The fastest first.
    pub growing: Vec<Growth<'a>>,
}

/// A name that grows as a leak does.
#[derive(Clone, Debug)]
pub struct Growth<'a> {
    /// From the first dump to the last.
    pub change: Change<'a>,
    /// Its figures in each dump, oldest first.
    pub history: Vec<Group<'a>>,
}

impl Growth<'_> {
    /// The growth in used or in total bytes, whichever is more.
    pub fn bytes(&self) -> i128 {
        self.change.used().max(self.change.total()).unwrap_or(0)
    }
}

/// One trend for each backend that has enough dumps.
pub fn trends(dumps: &[Dump]) -> Vec<Trend<'_>> {
    let backends = by_backend(dumps).into_iter();
    backends
        .filter(|(_, series)| series.len() >= MIN_DUMPS_FOR_TREND)
        .map(|(pid, series)| Trend { pid, dump_count: series.len(), growing: growing(&series) })
        .collect()
}

fn growing<'a>(series: &[&'a Dump]) -> Vec<Growth<'a>> {
    let mut growing = Vec::new();
    // A name that rises in most steps is in at least half of the dumps.
    for (name, history) in histories(series, Dump::lasting_groups, series.len() / 2) {
        let grows_in = |size: fn(Usage) -> Option<u64>| {
            let bytes: Option<Vec<u64>> = history.iter().map(|group| size(group.usage)).collect();
            bytes.is_some_and(|bytes| keeps_growing(&bytes))
        };
        if grows_in(Usage::used) || grows_in(Usage::total) {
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
