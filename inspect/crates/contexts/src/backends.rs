//! Which dump stands for a backend, when there are many.

use std::collections::BTreeMap;

use super::dump::Dump;

/// The dumps of one backend.
#[derive(Clone, Copy, Debug)]
pub struct Backend<'a> {
    /// How many there are.
    pub dump_count: u64,
    /// The one that best shows how the backend stands now.
    pub latest: &'a Dump,
    /// Where that one is among all the dumps.
    pub index: usize,
}

/// Each backend, by PID. Nothing ties a dump with no PID to a backend, so each stands alone.
pub fn backends(dumps: &[Dump]) -> Vec<Backend<'_>> {
    let mut backends = BTreeMap::new();
    for (index, dump) in dumps.iter().enumerate() {
        let first = Backend { dump_count: 0, latest: dump, index };
        let backend = backends.entry(dump.origin.pid.ok_or(index)).or_insert(first);
        backend.dump_count += 1;
        if supersedes(dump, backend.latest) {
            (backend.latest, backend.index) = (dump, index);
        }
    }
    backends.into_values().collect()
}

/// The last dump to be taken, passing over those that are cut short if others are not.
pub fn latest<'a>(dumps: impl IntoIterator<Item = &'a Dump>) -> Option<&'a Dump> {
    dumps.into_iter().reduce(|best, dump| if supersedes(dump, best) { dump } else { best })
}

/// The [`latest`] dump, unless the dumps differ in their PIDs.
pub fn latest_of_only_backend(dumps: &[Dump]) -> Option<&Dump> {
    latest(dumps).filter(|latest| dumps.iter().all(|dump| dump.origin.pid == latest.origin.pid))
}

/// Whether `dump`, which was read after `other`, better shows how their backend stands now.
fn supersedes(dump: &Dump, other: &Dump) -> bool {
    if dump.is_cut_short() != other.is_cut_short() {
        return other.is_cut_short();
    }
    let times = dump.origin.time.as_ref().zip(other.origin.time.as_ref());
    times.is_none_or(|(this, that)| this >= that)
}
