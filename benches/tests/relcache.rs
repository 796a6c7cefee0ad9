//! The relation cache's behaviours, for both forms on both allocators.

use slabfit_alloc::{Pow2, RcSlab, Usage};
use slabfit_benches::relcache::{
    BTREE, Catalog, CompactRelation, Descriptor, Error, FlatRelation, HASH, KeyChecker, Oid,
    Opening, Relcache, Store,
};

macro_rules! for_every_cache {
    ($($test:ident),* $(,)?) => {$(
        #[test]
        fn $test() {
            cases::$test::<CompactRelation, RcSlab<_>>();
            cases::$test::<CompactRelation, Pow2>();
            cases::$test::<FlatRelation, RcSlab<_>>();
            cases::$test::<FlatRelation, Pow2>();
        }
    )*};
}

for_every_cache!(
    a_pin_survives_invalidation_and_the_cache,
    each_allocation_of_a_first_load_can_fail,
    each_allocation_of_a_rebuild_can_fail,
    reparenting_reaches_the_leaves,
    cached_ancestors_follow_any_moves,
    an_insert_opens_only_what_it_reaches,
    uneven_ranges_are_routed,
    indexes_share_their_access_method,
    scratch_memory_stays_flat,
    bad_requests_are_errors,
);

fn usage_of<D: Descriptor, S: Store<D>>(cache: &Relcache<D, S>, name: &str) -> Usage {
    cache.context().snapshot().rows().iter().find(|row| row.name() == name).unwrap().usage()
}

/// Adds a chain of `N` indexes, each a partition of the one before.
fn index_chain<const N: usize>(catalog: &mut Catalog) -> [Oid; N] {
    let (table, mut parent) = (catalog.create_table("table"), None);
    [(); N].map(|()| *parent.insert(catalog.create_index("index", table, &BTREE, parent).unwrap()))
}

fn ancestors<D: Descriptor, S: Store<D>>(cache: &mut Relcache<D, S>, oid: Oid) -> Vec<Oid> {
    cache.open(oid).unwrap().index().unwrap().ancestors().to_vec()
}

/// Raises the limit a little at a time until `oid` opens, and returns what failed on the way.
fn failures_until_open<D: Descriptor, S: Store<D>>(
    cache: &mut Relcache<D, S>,
    oid: Oid,
    check: impl Fn(&Relcache<D, S>),
) -> Vec<&'static str> {
    let mut failures = Vec::new();
    for limit in (cache.context().usage().total_bytes()..).step_by(64) {
        cache.context().set_limit(Some(limit));
        match cache.open(oid) {
            Ok(_) => break,
            Err(Error::OutOfMemory(part)) => failures.push(part),
            Err(other) => panic!("{other}"),
        }
        check(cache);
    }
    failures.dedup();
    failures
}

mod cases {
    use super::*;

    pub(super) fn a_pin_survives_invalidation_and_the_cache<D: Descriptor, S: Store<D>>() {
        let mut catalog = Catalog::default();
        let [pinned, idle] = ["pinned", "idle"].map(|name| catalog.create_table(name));
        let mut cache = Relcache::<D, S>::new(catalog);
        let old = cache.open(pinned).unwrap();
        cache.open(idle).unwrap();
        cache.set_columns(pinned, 9).unwrap();
        cache.invalidate(idle);
        assert!(cache.peek(idle).is_none());

        let new = cache.open(pinned).unwrap();
        let state = |pin: &S::Pin| (pin.common().is_valid(), pin.common().column_bytes().len());
        assert_eq!((state(&old), state(&new)), ((false, 6), (true, 9)));
        assert_eq!(cache.descriptor_context().usage().live_objects(), 2);

        let context = cache.context().clone();
        drop((cache, new));
        assert_eq!(old.common().name(), "pinned");
        drop(old);
        assert_eq!(context.usage().total_bytes(), 0);
    }

    pub(super) fn each_allocation_of_a_first_load_can_fail<D: Descriptor, S: Store<D>>() {
        let mut catalog = Catalog::default();
        let [.., leaf] = index_chain::<3>(&mut catalog);
        let mut cache = Relcache::<D, S>::new(catalog);
        let failures = failures_until_open(&mut cache, leaf, |cache| {
            assert!(cache.peek(leaf).is_none());
            let live = |usage: Usage| usage.live_objects();
            assert_eq!(live(cache.context().usage()), live(usage_of(cache, "Relcache by OID")));
        });
        assert_eq!(
            failures,
            ["the table of descriptors", "attributes", "ancestors", "a descriptor"]
        );
    }

    pub(super) fn each_allocation_of_a_rebuild_can_fail<D: Descriptor, S: Store<D>>() {
        let mut catalog = Catalog::default();
        let ([root, index], [_, deeper]) = (index_chain(&mut catalog), index_chain(&mut catalog));
        let fillers: Vec<Oid> = (0..200).map(|_| catalog.create_table("filler")).collect();
        let mut cache = Relcache::<D, S>::new(catalog);
        let old = cache.open(index).unwrap();

        // Leave no free slot, and change the index so that its other parts need new blocks too.
        cache.descriptor_context().set_limit(Some(0));
        assert!(fillers.iter().any(|&filler| cache.open(filler).is_err()));
        cache.descriptor_context().set_limit(None);
        cache.set_columns(index, 1600).unwrap();
        cache.reparent(index, deeper).unwrap();

        let live = |cache: &Relcache<D, S>| {
            let usage = cache.context().usage();
            (usage.live_objects(), usage.requested_bytes())
        };
        let before = live(&cache);
        let failures = failures_until_open(&mut cache, index, |cache| {
            assert!(std::ptr::eq(&**cache.peek(index).unwrap(), &*old) && !old.common().is_valid());
            assert_eq!(old.index().unwrap().ancestors(), [root]);
            assert_eq!((old.common().name(), old.common().column_bytes().len()), ("index", 1));
            assert_eq!(live(cache), before);
        });
        // The ancestors' new block stays after the descriptor fails, and crowds out the attributes.
        assert_eq!(failures[..3], ["attributes", "ancestors", "a descriptor"]);
        assert_eq!(cache.open(index).unwrap().common().column_bytes().len(), 1600);
        assert_eq!(ancestors(&mut cache, index).len(), 2);

        let context = cache.context().clone();
        drop((cache, old));
        assert_eq!(context.usage().total_bytes(), 0);
    }

    pub(super) fn reparenting_reaches_the_leaves<D: Descriptor, S: Store<D>>() {
        let mut catalog = Catalog::default();
        let ([r, m, l], [r2]) = (index_chain(&mut catalog), index_chain(&mut catalog));
        let mut cache = Relcache::<D, S>::new(catalog);
        assert_eq!(ancestors(&mut cache, m), [r]);
        assert_eq!(usage_of(&cache, "index ancestors").total_bytes(), 0, "one is kept inline");
        assert_eq!(ancestors(&mut cache, l), [m, r]);
        cache.reparent(m, r2).unwrap();
        assert_eq!(ancestors(&mut cache, l), [m, r2]);
    }

    pub(super) fn cached_ancestors_follow_any_moves<D: Descriptor, S: Store<D>>() {
        let mut catalog = Catalog::default();
        let all = [(); 4].map(|()| index_chain::<4>(&mut catalog)).concat();
        let mut cache = Relcache::<D, S>::new(catalog);
        let (mut random, mut pins) = (fastrand::Rng::with_seed(1), Vec::new());
        for _ in 0..200 {
            let [moved, parent, pinned] = [(); 3].map(|()| all[random.usize(..all.len())]);
            pins.truncate(random.usize(..8));
            pins.push(cache.open(pinned).unwrap());
            assert!([Ok(()), Err(Error::Cycle(moved))].contains(&cache.reparent(moved, parent)));
            for &oid in &all {
                assert_eq!(
                    ancestors(&mut cache, oid),
                    Vec::from_iter(cache.catalog().ancestors(oid))
                );
            }
        }
    }

    pub(super) fn an_insert_opens_only_what_it_reaches<D: Descriptor, S: Store<D>>() {
        let mut catalog = Catalog::default();
        let root = catalog.create_table("root");
        let mut partition =
            |parent, bound| catalog.create_partition("part", parent, bound).unwrap();
        let years: Vec<Oid> = (0..100).rev().map(|year| partition(root, year * 100)).collect();
        let [early, late] = [9900, 9950].map(|bound| partition(years[0], bound));
        let mut cache = Relcache::<D, S>::new(catalog);
        let cached = |cache: &Relcache<D, S>| -> Vec<Oid> {
            cache.catalog().oids().filter(|&oid| cache.peek(oid).is_some()).collect()
        };

        cache.open(root).unwrap();
        assert_eq!(usage_of(&cache, "partition data").total_bytes(), 0);
        cache.context().set_limit(Some(0));
        assert_eq!(cache.route(root, 0).err(), Some(Error::OutOfMemory("partition data")));
        cache.context().set_limit(None);

        assert_eq!(cache.insert_row(root, 9950, Opening::Lazy), Ok(late));
        assert_eq!(cached(&cache), [root, years[0], late]);
        assert_eq!(cache.open(late).unwrap().table().unwrap().rows_inserted(), 1);
        assert_eq!(cache.insert_row(root, 9949, Opening::All), Ok(early));
        assert_eq!(cached(&cache).len(), 103);
        assert!(cached(&cache).iter().all(|&oid| S::pin_count(cache.peek(oid).unwrap()) == 1));

        cache.reparent(late, root).unwrap();
        assert_eq!(cache.insert_row(years[0], 9999, Opening::Lazy), Ok(early));
        assert_eq!(cache.insert_row(root, 9999, Opening::Lazy), Ok(late));
        assert_eq!(cache.insert_row(root, -1, Opening::Lazy), Err(Error::NoPartition(root, -1)));
    }

    pub(super) fn uneven_ranges_are_routed<D: Descriptor, S: Store<D>>() {
        let mut catalog = Catalog::default();
        let root = catalog.create_table("root");
        let bounds = [i64::MIN + 1, -5, 0, 1, 2, 1000, 1 << 40, i64::MAX];
        let oids = bounds.map(|bound| catalog.create_partition("part", root, bound).unwrap());
        let mut cache = Relcache::<D, S>::new(catalog);
        for key in bounds.into_iter().flat_map(|bound| [bound - 1, bound, bound.saturating_add(1)])
        {
            let expected = bounds.iter().rposition(|&bound| bound <= key).map(|at| oids[at]);
            assert_eq!(cache.route(root, key).ok().map(|leaf| leaf.common().oid()), expected);
        }
    }

    pub(super) fn indexes_share_their_access_method<D: Descriptor, S: Store<D>>() {
        let mut cache = Relcache::<D, S>::new(Catalog::sample(64));
        let oids = cache.catalog().oids();
        let method = |oid| Some(std::ptr::from_ref(cache.open(oid).unwrap().index()?.method()));
        let tables: Vec<_> = oids.filter_map(method).collect();
        let users = |table| tables.iter().filter(|&&used| used == table).count();
        assert_eq!((tables.len(), users(&raw const BTREE), users(&raw const HASH)), (32, 28, 4));
    }

    pub(super) fn scratch_memory_stays_flat<D: Descriptor, S: Store<D>>() {
        for batch in [16, 64, 256] {
            let mut catalog = Catalog::default();
            let root = catalog.create_table("root");
            catalog.create_partition("from zero", root, 0).unwrap();
            let mut cache = Relcache::<D, S>::new(catalog);
            let mut checker = KeyChecker::new(cache.context(), root);
            let keys: Vec<i64> = (0..batch).rev().map(|row| row / 2 - 3).collect();
            assert_eq!(checker.check(&mut cache, &keys), Ok(6));
            let first = cache.context().usage();
            for _ in 0..20 {
                assert_eq!(checker.check(&mut cache, &keys), Ok(6));
                assert_eq!(cache.context().usage(), first);
            }
        }
    }

    pub(super) fn bad_requests_are_errors<D: Descriptor, S: Store<D>>() {
        let mut catalog = Catalog::default();
        let [top, below] = index_chain(&mut catalog);
        let table = catalog.create_table(&"é".repeat(40));
        assert_eq!(catalog.create_partition("part", top, 0), Err(Error::WrongKind(top)));
        let mut cache = Relcache::<D, S>::new(catalog);
        assert_eq!(cache.open(1).err(), Some(Error::NoRelation(1)));
        assert_eq!(cache.reparent(top, below), Err(Error::Cycle(top)));
        assert_eq!(cache.reparent(below, table), Err(Error::WrongKind(table)));
        for index in [top, below] {
            assert_eq!(cache.insert_row(index, 0, Opening::Lazy), Err(Error::WrongKind(index)));
        }
        assert_eq!(cache.open(table).unwrap().common().name(), "é".repeat(31));
    }
}
