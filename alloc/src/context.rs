//! The tree of named contexts: who is charged for a block, and which limits apply.
//!
//! A child keeps its parent alive and a parent only knows of its children, so a context leaves the
//! tree when nothing uses it. Limits are enforced once per block. Everything else is read from the
//! allocators when a snapshot is asked for.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::beacon::Beacon;
use crate::block::pool;
use crate::{AllocError, ContextKind, ContextRow, Snapshot, Usage};

/// An allocator, as the tree sees it.
pub(crate) trait Meter: Send + Sync {
    fn usage(&self) -> Usage;

    /// Releases what blocks it can that hold no object. This may be called on any thread, but never
    /// from within an allocator's own work, so it may take the allocator's locks.
    fn release_unused(&self) {}
}

/// A named node in a tree that accounts for memory and can limit it.
///
/// Every allocator has a context of its own, and [`Context::new`] and [`Context::child`] make
/// contexts that only group others. A context frees nothing: ownership does that. Clones refer to
/// the same node, and any thread may read or limit it.
///
/// ```
/// use slabfit_alloc::{AllocError, Context, Slab};
///
/// let caches = Context::new("caches");
/// let plans = Slab::<[u8; 272]>::new_in(&caches, "plans");
/// caches.set_limit(Some(20_000));
///
/// let held: Vec<_> = std::iter::from_fn(|| plans.try_alloc([0; 272]).ok()).collect();
/// assert!(matches!(plans.try_alloc([0; 272]), Err(AllocError::LimitReached { .. })));
/// assert_eq!(caches.usage().live_objects(), held.len());
/// ```
#[derive(Clone)]
pub struct Context(Arc<Node>);

struct Node {
    name: Arc<str>,
    kind: ContextKind,
    meter: Option<Weak<dyn Meter>>,
    parent: Option<Arc<Node>>,
    /// This node's key among its parent's children.
    birth: u64,
    /// Bytes held by this node and all below it.
    charged: AtomicUsize,
    /// Of those, the bytes charged to this node for memory that is held elsewhere.
    external_bytes: AtomicUsize,
    limit: AtomicUsize,
    details: Mutex<Details>,
    beacon: Box<Beacon>,
}

#[derive(Default)]
struct Details {
    ident: Option<Arc<str>>,
    children: BTreeMap<u64, Weak<Node>>,
    births: u64,
}

const NO_LIMIT: usize = usize::MAX;

impl Context {
    /// Starts a new tree.
    pub fn new(name: &str) -> Self {
        Self::attach(None, name, ContextKind::Group, None)
    }

    /// Adds a context below this one. It stays in the tree while a clone of it, or anything below
    /// it, is alive.
    #[must_use = "a context leaves the tree when it is dropped"]
    pub fn child(&self, name: &str) -> Self {
        Self::attach(Some(self), name, ContextKind::Group, None)
    }

    /// The name that the context was given.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Tells this context from others of the same name, such as by the index that it serves.
    pub fn set_ident(&self, ident: &str) {
        self.0.details().ident = Some(ident.into());
    }

    /// The limit on this context, leaving aside any on those above it.
    pub fn limit(&self) -> Option<usize> {
        Some(self.0.limit.load(Relaxed)).filter(|&limit| limit != NO_LIMIT)
    }

    /// Limits the [total bytes](Usage::total_bytes) of this context and all below it.
    ///
    /// An allocation that needs a block past the limit first takes back the empty blocks that other
    /// allocators under the limit are keeping, and then fails with [`AllocError::LimitReached`].
    /// Blocks in use stay, and their free space can still be used.
    pub fn set_limit(&self, bytes: Option<usize>) {
        self.0.limit.store(bytes.unwrap_or(NO_LIMIT), Relaxed);
    }

    /// The figure that the limit applies to: the [total bytes](Usage::total_bytes) of this context
    /// and all below it. Unlike [`usage`](Self::usage), this is one load.
    #[inline]
    pub fn total_bytes(&self) -> usize {
        self.0.charged.load(Relaxed)
    }

    /// Sums the usage of this context and all below it.
    pub fn usage(&self) -> Usage {
        let mut total = Usage::default();
        self.walk(|node, _| total = total.plus(node.usage()));
        total
    }

    /// Lists this context and all below it, parents first and siblings oldest first.
    ///
    /// Figures for an allocator that another thread is using may be off by the operations in
    /// flight.
    pub fn snapshot(&self) -> Snapshot {
        let mut rows = Vec::new();
        self.walk(|node, level| {
            let ident = node.details().ident.clone();
            let usage = node.usage();
            rows.push(ContextRow { name: node.name.clone(), ident, kind: node.kind, level, usage });
        });
        Snapshot { rows }
    }

    pub(crate) fn attach(
        parent: Option<&Context>,
        name: &str,
        kind: ContextKind,
        meter: Option<Weak<dyn Meter>>,
    ) -> Self {
        let name: Arc<str> = name.into();
        let records = meter.as_ref().map_or(0, |meter| meter.as_ptr().addr());
        let beacon = Beacon::new(&name, kind, records, parent.map(|parent| &*parent.0.beacon));
        let node = |birth: u64| {
            Arc::new(Node {
                name,
                kind,
                meter,
                parent: parent.map(|parent| parent.0.clone()),
                birth,
                charged: AtomicUsize::new(0),
                external_bytes: AtomicUsize::new(0),
                limit: AtomicUsize::new(NO_LIMIT),
                details: Mutex::default(),
                beacon,
            })
        };
        let Some(parent) = parent else { return Self(node(0)) };
        let mut details = parent.0.details();
        details.births += 1;
        let child = node(details.births);
        details.children.insert(child.birth, Arc::downgrade(&child));
        Self(child)
    }

    /// Charges this context and all above it, or none of them. Zero bytes fit under any limit.
    pub(crate) fn charge(&self, bytes: usize) -> Result<(), AllocError> {
        if bytes == 0 {
            return Ok(());
        }
        let total = |held: usize, limit| held.checked_add(bytes).filter(|&total| total <= limit);
        // Checked first, because bytes that are added and then taken back could refuse another thread.
        for node in self.lineage() {
            let limit = node.limit.load(Relaxed);
            total(node.charged.load(Relaxed), limit).ok_or_else(|| node.refusal(limit, bytes))?;
        }
        for (depth, node) in self.lineage().enumerate() {
            let limit = node.limit.load(Relaxed);
            let add = |held| total(held, limit);
            if node.charged.fetch_update(Relaxed, Relaxed, add).is_err() {
                for below in self.lineage().take(depth) {
                    below.charged.fetch_sub(bytes, Relaxed);
                }
                return Err(node.refusal(limit, bytes));
            }
        }
        Ok(())
    }

    pub(crate) fn refund(&self, bytes: usize) {
        for node in self.lineage() {
            node.charged.fetch_sub(bytes, Relaxed);
        }
    }

    /// Charges for `obtain`, and refunds if it fails.
    pub(crate) fn charge_for<T>(
        &self,
        bytes: usize,
        obtain: impl FnOnce() -> Option<T>,
    ) -> Result<T, AllocError> {
        self.charge(bytes)?;
        obtain().ok_or_else(|| {
            self.refund(bytes);
            AllocError::OutOfMemory { bytes }
        })
    }

    /// Charges for memory that no allocator of the tree holds.
    pub(crate) fn charge_external(&self, bytes: usize) -> Result<(), AllocError> {
        self.charge(bytes).or_else(|error| {
            if self.make_room(&error, None) { self.charge(bytes) } else { Err(error) }
        })?;
        self.0.external_bytes.fetch_add(bytes, Relaxed);
        Ok(())
    }

    pub(crate) fn refund_external(&self, bytes: usize) {
        self.0.external_bytes.fetch_sub(bytes, Relaxed);
        self.refund(bytes);
    }

    /// Runs a step of this context's allocator, and once more if it fails and others can make room.
    /// The caller must hold no lock, and be in a state that `attempt` alone changes.
    #[inline]
    pub(crate) fn retry_with_room<T>(
        &self,
        mut attempt: impl FnMut() -> Result<T, AllocError>,
    ) -> Result<T, AllocError> {
        match attempt() {
            Err(error) if self.make_room(&error, Some(&self.0)) => attempt(),
            result => result,
        }
    }

    /// Whether this context or one above it has a limit.
    pub(crate) fn is_limited(&self) -> bool {
        self.lineage().any(|node| node.limit.load(Relaxed) != NO_LIMIT)
    }

    /// Has allocators other than `asking` release what they keep unused. Returns whether the request
    /// that met `error` is worth making again.
    #[cold]
    fn make_room(&self, error: &AllocError, asking: Option<&Node>) -> bool {
        let mut lineage = std::iter::successors(Some(&self.0), |node| node.parent.as_ref());
        match *error {
            AllocError::LimitReached { bytes, .. } => lineage.all(|node| {
                let limit = node.limit.load(Relaxed);
                let Some(most) = limit.checked_sub(bytes) else { return false };
                release_unused(node, asking, || node.charged.load(Relaxed) <= most)
            }),
            AllocError::OutOfMemory { .. } => {
                release_unused(lineage.last().unwrap_or(&self.0), asking, || false);
                pool::trim_all();
                true
            }
            AllocError::TooLarge => false,
        }
    }

    fn lineage(&self) -> impl Iterator<Item = &Node> {
        std::iter::successors(Some(&*self.0), |node| node.parent.as_deref())
    }

    /// Visits the subtree depth first, holding no lock during a visit.
    fn walk(&self, mut visit: impl FnMut(&Node, usize)) {
        let mut pending = vec![(self.0.clone(), 1)];
        while let Some((node, level)) = pending.pop() {
            visit(&node, level);
            let details = node.details();
            let children = details.children.values().rev().filter_map(Weak::upgrade);
            pending.extend(children.map(|child| (child, level + 1)));
        }
    }
}

/// Visits the allocators under `top` until `is_enough`, and returns whether it came to that.
///
/// Memory is short, so this keeps no stack: it finds its way by parents and births.
fn release_unused(top: &Arc<Node>, asking: Option<&Node>, is_enough: impl Fn() -> bool) -> bool {
    let mut node = top.clone();
    while !is_enough() {
        if !asking.is_some_and(|asking| std::ptr::eq(asking, &*node))
            && let Some(meter) = node.meter()
        {
            meter.release_unused();
        }
        let mut next = node.newest_child_before(u64::MAX);
        while next.is_none() && !Arc::ptr_eq(&node, top) {
            let parent = node.parent.clone().expect("a node below the top has a parent");
            next = parent.newest_child_before(node.birth);
            node = parent;
        }
        match next {
            Some(next) => node = next,
            None => return is_enough(),
        }
    }
    true
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("name", &self.name())
            .field("total_bytes", &self.total_bytes())
            .field("limit", &self.limit())
            .finish()
    }
}

// A node is only ever changed by single stores, and no caller's code runs under its lock.
impl std::panic::UnwindSafe for Context {}
impl std::panic::RefUnwindSafe for Context {}

impl Node {
    fn details(&self) -> MutexGuard<'_, Details> {
        self.details.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn refusal(&self, limit: usize, bytes: usize) -> AllocError {
        match limit {
            NO_LIMIT => AllocError::TooLarge,
            _ => AllocError::LimitReached { context: self.name.clone(), limit, bytes },
        }
    }

    fn meter(&self) -> Option<Arc<dyn Meter>> {
        self.meter.as_ref()?.upgrade()
    }

    fn usage(&self) -> Usage {
        let bytes = self.external_bytes.load(Relaxed);
        let external = Usage { total_bytes: bytes, requested_bytes: bytes, ..Usage::default() };
        external.plus(self.meter().map(|meter| meter.usage()).unwrap_or_default())
    }

    fn newest_child_before(&self, birth: u64) -> Option<Arc<Node>> {
        self.details().children.range(..birth).rev().find_map(|(_, child)| child.upgrade())
    }

    fn detach(&mut self) -> Option<Arc<Node>> {
        let parent = self.parent.take()?;
        parent.details().children.remove(&self.birth);
        Some(parent)
    }
}

impl Drop for Node {
    /// Climbs in a loop, because a recursive drop would overflow the stack on a deep tree.
    fn drop(&mut self) {
        let mut above = self.detach();
        while let Some(mut node) = above.and_then(Arc::into_inner) {
            above = node.detach();
        }
    }
}
