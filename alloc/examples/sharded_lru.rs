//! A sharded LRU cache of `String`s whose limit holds for the process's resident memory.
//!
//! ```text
//! cargo run --release -p slabfit-alloc --example sharded_lru
//! ```
//!
//! - The shards share one slab, so evicting any entry makes room for any other.
//! - Each `String` has a `Charge` and each index a `CountingAllocator`, so the limit covers them.
//! - A refused insert gets its value back, evicts with no lock held, and tries again.
//! - To shrink, it evicts by live bytes, compacts, and trims.
//!
//! It exits with a failure if resident growth passes 1.25 times the limit. The measurement needs
//! Linux, and the two calls that steer malloc are glibc's.

use std::hash::{BuildHasher, RandomState};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use hashbrown::HashMap;
use slabfit_alloc::{Charge, Context, CountingAllocator, SyncSlab, SyncSlabBox};

type Key = u64;
type Index = HashMap<Key, SyncSlabBox<Entry>, RandomState, CountingAllocator>;

const SHARDS: usize = 16;
/// About what malloc adds to each `String`.
const MALLOC_OVERHEAD: usize = 16;

/// The order of use is linked by keys and not by pointers, which leaves entries free to move.
struct Entry {
    value: String,
    _charge: Charge,
    older: Option<Key>,
    newer: Option<Key>,
}

struct Shard {
    slab: SyncSlab<Entry>,
    index: Index,
    oldest: Option<Key>,
    newest: Option<Key>,
}

impl Shard {
    fn entry(&mut self, key: Key) -> &mut Entry {
        self.index.get_mut(&key).expect("every link leads to an entry")
    }

    fn link_as_newest(&mut self, key: Key) {
        let older = self.newest.replace(key);
        let entry = self.entry(key);
        (entry.older, entry.newer) = (older, None);
        match older {
            Some(older) => self.entry(older).newer = Some(key),
            None => self.oldest = Some(key),
        }
    }

    /// Joins the neighbours of an entry that is leaving its place.
    fn join(&mut self, older: Option<Key>, newer: Option<Key>) {
        match older {
            Some(older) => self.entry(older).newer = newer,
            None => self.oldest = newer,
        }
        match newer {
            Some(newer) => self.entry(newer).older = older,
            None => self.newest = older,
        }
    }

    fn get(&mut self, key: Key) -> Option<String> {
        let Entry { older, newer, .. } = **self.index.get(&key)?;
        self.join(older, newer);
        self.link_as_newest(key);
        Some(self.entry(key).value.clone())
    }

    fn remove(&mut self, key: Key) {
        if let Some(entry) = self.index.remove(&key) {
            self.join(entry.older, entry.newer);
        }
    }

    fn evict(&mut self) -> bool {
        let Some(key) = self.oldest else { return false };
        self.remove(key);
        true
    }

    /// Hands the value back if the index, the value or the entry does not fit.
    fn try_insert(&mut self, key: Key, value: String, values: &Context) -> Result<(), String> {
        self.remove(key);
        // `insert` alone would abort at the limit.
        if self.index.try_reserve(1).is_err() {
            return Err(value);
        }
        let Ok(charge) = values.try_charge(value.capacity() + MALLOC_OVERHEAD) else {
            return Err(value);
        };
        let entry = Entry { value, _charge: charge, older: None, newer: None };
        let handle = self.slab.try_alloc_or_return(entry).map_err(|(entry, _)| entry.value)?;
        self.index.insert(key, handle);
        self.link_as_newest(key);
        Ok(())
    }

    fn compact(&mut self) {
        for handle in self.index.values_mut() {
            SyncSlabBox::compact(handle);
        }
        // A hash table shrinks by allocating another, which a limit may refuse.
        let mut smaller = Index::with_hasher_in(RandomState::new(), self.index.allocator().clone());
        if smaller.try_reserve(self.index.len()).is_ok() {
            smaller.extend(self.index.drain());
            self.index = smaller;
        }
    }
}

struct Cache {
    shards: [Mutex<Shard>; SHARDS],
    hasher: RandomState,
    /// Shards take turns to evict, so that a busy one cannot starve the others, or itself.
    next_to_evict: AtomicUsize,
    slab: SyncSlab<Entry>,
    values: Context,
    context: Context,
}

impl Cache {
    fn new(limit: usize) -> Self {
        let context = Context::new("cache");
        context.set_limit(Some(limit));
        let slab = SyncSlab::new_in(&context, "entries");
        let indexes = CountingAllocator::new_in(&context, "indexes");
        let shards = std::array::from_fn(|_| {
            let index = Index::with_hasher_in(RandomState::new(), indexes.clone());
            Mutex::new(Shard { slab: slab.clone(), index, oldest: None, newest: None })
        });
        let (hasher, next_to_evict) = (RandomState::new(), AtomicUsize::new(0));
        Self { shards, hasher, next_to_evict, slab, values: context.child("values"), context }
    }

    fn lock(&self, shard: usize) -> MutexGuard<'_, Shard> {
        self.shards[shard % SHARDS].lock().expect("no thread panics in a shard")
    }

    fn shard_for(&self, key: Key) -> MutexGuard<'_, Shard> {
        self.lock(self.hasher.hash_one(key) as usize)
    }

    fn get(&self, key: Key) -> Option<String> {
        self.shard_for(key).get(key)
    }

    /// Returns whether the value fits in the cache at all.
    fn insert(&self, key: Key, mut value: String) -> bool {
        // A value near the limit would evict everything, and still not fit beside the indexes.
        if self.context.limit().is_some_and(|limit| value.capacity() > limit / 2) {
            return false;
        }
        loop {
            let attempt = self.shard_for(key).try_insert(key, value, &self.values);
            let Err(refused) = attempt else { return true };
            value = refused;
            let first = self.next_to_evict.fetch_add(1, Relaxed) % SHARDS;
            if !(first..first + SHARDS).any(|shard| self.lock(shard).evict()) {
                return false;
            }
        }
    }

    fn set_limit(&self, limit: usize) {
        let mut shards: Vec<_> = (0..SHARDS).map(|shard| self.lock(shard)).collect();
        // The total falls only as whole blocks empty. Evicting by it now would empty the cache.
        evict_while(&mut shards, || self.slab.live_bytes() + self.values.total_bytes() > limit);
        shards.iter_mut().for_each(|shard| shard.compact());
        self.slab.trim();
        self.context.set_limit(Some(limit));
        evict_while(&mut shards, || self.context.total_bytes() > limit);
        repack_values(&mut shards);
    }
}

fn evict_while(shards: &mut [MutexGuard<'_, Shard>], is_over: impl Fn() -> bool) {
    while is_over() && shards.iter().any(|shard| shard.oldest.is_some()) {
        shards.iter_mut().for_each(|shard| _ = shard.evict());
    }
}

/// Does for the `String`s what compaction did for the entries. The survivors lie all over malloc's
/// heap, and only when all are freed at once can it lay them out side by side.
fn repack_values(shards: &mut [MutexGuard<'_, Shard>]) {
    let entries = shards.iter_mut().flat_map(|shard| shard.index.values_mut());
    let mut values: Vec<&mut String> = entries.map(|entry| &mut entry.value).collect();
    let mut text = String::with_capacity(values.iter().map(|value| value.len()).sum());
    let mut ranges = Vec::with_capacity(values.len());
    for value in &mut values {
        let start = text.len();
        text.push_str(&std::mem::take(*value));
        ranges.push(start..text.len());
    }
    for (value, range) in values.into_iter().zip(ranges) {
        *value = text[range].to_owned();
    }
    drop(text);
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` has no preconditions.
    unsafe {
        libc::malloc_trim(0);
    }
}

const MIB: usize = 1 << 20;
const LIMIT: usize = 256 * MIB;
const TOLERANCE: f64 = 1.25;
const THREADS: u64 = 4;
const LOOKUPS: usize = 200_000;
const KEYS: Key = 2_000_000;

fn load(key: Key) -> String {
    let len = fastrand::Rng::with_seed(key).usize(16..2000);
    char::from(b'a' + (key % 26) as u8).to_string().repeat(len)
}

fn resident_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").expect("this needs Linux");
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"));
    let kib = line.and_then(|line| line.split_whitespace().next()?.parse::<usize>().ok());
    kib.expect("the status has a line for resident memory") * 1024
}

/// Looks up random keys on several threads, and returns the most memory that was resident.
fn churn(cache: &Cache, seed: u64) -> usize {
    let peak = AtomicUsize::new(0);
    let work = |mut random: fastrand::Rng| {
        for lookup in 1..=LOOKUPS {
            let key = random.u64(..KEYS);
            match cache.get(key) {
                Some(value) => assert!(value == load(key)),
                None => assert!(cache.insert(key, load(key))),
            }
            if lookup % 2000 == 0 {
                peak.fetch_max(resident_bytes(), Relaxed);
            }
        }
    };
    std::thread::scope(|scope| {
        for thread in 0..THREADS {
            scope.spawn(move || work(fastrand::Rng::with_seed(seed * THREADS + thread)));
        }
    });
    peak.into_inner()
}

fn main() -> ExitCode {
    // With an arena for each thread, what one thread's evictions free is of no use to the others.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: no other thread is running yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
    let before = resident_bytes();
    let cache = Cache::new(LIMIT);
    let mut is_within = true;
    let mut report = |phase: &str, limit: usize, resident: usize| {
        let ratio = resident.saturating_sub(before) as f64 / limit as f64;
        let (entries, limit) = (cache.slab.len(), limit as f64 / MIB as f64);
        println!("{phase:<18} {entries:>7} entries, resident {ratio:.2} x limit of {limit:.1} MiB");
        is_within &= ratio <= TOLERANCE;
    };
    report("peak under churn", LIMIT, churn(&cache, 0));
    cache.set_limit(LIMIT / 10);
    report("limit cut by 90%", LIMIT / 10, resident_bytes());
    report("peak under churn", LIMIT / 10, churn(&cache, 1));
    print!("\n{}", cache.context.snapshot());
    if is_within { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
