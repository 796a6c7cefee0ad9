//! Resident memory and address space.

use slabfit_alloc::allocator_api2::vec::Vec as VecIn;
use slabfit_alloc::{AllocError, Bump, Context, Pow2, Slab, SlabBox, SyncSlab, SyncSlabBox};

use crate::support::reconciled;
use crate::{MIB, in_own_process};

fn bytes_in(file: &str, field: &str) -> usize {
    let text = std::fs::read_to_string(file).unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    value.trim().trim_end_matches(" kB").parse::<usize>().unwrap() * 1024
}

fn resident() -> usize {
    bytes_in("/proc/self/smaps_rollup", "Anonymous:")
}

fn mapped() -> usize {
    bytes_in("/proc/self/status", "VmSize:")
}

fn memory_goes_back_unasked<const WORDS: usize>(count: usize) {
    let mut held = vec![None; count];
    held.fill(None);
    let before = resident();
    let slab = Slab::<[u64; WORDS]>::new();
    held.fill_with(|| Some(slab.alloc([1; WORDS])));
    let reported = slab.context().usage().total_bytes();
    assert!((resident() - before).abs_diff(reported) < reported / 100, "{WORDS} words");

    fastrand::Rng::with_seed(1).shuffle(&mut held);
    held.clear();
    assert!(resident() <= before + 2 * MIB, "{WORDS} words");
    slab.trim();
    assert!(resident() <= before + MIB / 8, "{WORDS} words");
}

fn set_address_space_limit(bytes: libc::rlim_t) -> libc::rlim_t {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a valid `rlimit`.
    unsafe {
        assert_eq!(libc::getrlimit(libc::RLIMIT_AS, &mut limit), 0);
        let old = std::mem::replace(&mut limit.rlim_cur, bytes);
        assert_eq!(libc::setrlimit(libc::RLIMIT_AS, &limit), 0);
        old
    }
}

fn a_refusal_leaves_everything_intact() {
    let root = Context::new("root");
    let slab = Slab::<[u64; 512]>::new_in(&root, "slab");
    let shared = SyncSlab::<[u64; 512]>::new_in(&root, "shared");
    let (pow2, bump) = (Pow2::new_in(&root, "pow2"), Bump::new_in(&root, "bump"));
    let mut held = Vec::with_capacity(10_000);
    held.push(slab.alloc([7; 512]));

    let old = set_address_space_limit((mapped() + 8 * MIB) as _);
    let reserved = slab.try_reserve(10_000);
    let blocks_after_reserve = root.usage().blocks();
    held.extend(std::iter::from_fn(|| slab.try_alloc([7; 512]).ok()).take(9_999));
    let errors = [reserved.err(), slab.try_alloc([0; 512]).err(), shared.try_alloc([0; 512]).err()];
    let refused = VecIn::<u8, _>::new_in(&pow2).try_reserve(256 * MIB).is_err()
        && VecIn::<u8, _>::new_in(&bump).try_reserve(256 * MIB).is_err();
    set_address_space_limit(old);

    assert!(errors.iter().all(|error| matches!(error, Some(AllocError::OutOfMemory { .. }))));
    assert!(refused && blocks_after_reserve == 1);
    assert!(held.iter().all(|item| **item == [7; 512]));
    assert_eq!(reconciled(&root).live_objects(), held.len());
    assert_eq!((slab.alloc([1; 512])[0], shared.alloc([2; 512])[0], *bump.alloc(3)), (1, 2, 3));
}

#[test]
fn resident_memory_and_refusals() {
    in_own_process(|| {
        memory_goes_back_unasked::<34>(150_000);
        memory_goes_back_unasked::<1>(1_000_000);
        memory_goes_back_unasked::<625>(8_000);
        a_refusal_leaves_everything_intact();
    });
}

#[test]
fn one_pass_of_compaction_gives_back_resident_memory() {
    macro_rules! check {
        ($Slab:ident, $Handle:ident, $words:literal) => {
            let mut held = vec![None; 1_000_000];
            held.fill(None);
            let before = resident();
            let slab = $Slab::<[u64; $words]>::new();
            held.fill_with(|| Some(slab.alloc([1; $words])));
            fastrand::Rng::with_seed(1).shuffle(&mut held);
            held.truncate(100_000);
            held.iter_mut().flatten().for_each(|handle| _ = $Handle::compact(handle));
            slab.trim();
            let ratio = (resident() - before) as f64 / slab.live_bytes() as f64;
            assert!(ratio <= 1.15, "{ratio} at {} words", $words);
        };
    }
    in_own_process(|| {
        check!(Slab, SlabBox, 34);
        check!(SyncSlab, SyncSlabBox, 8);
    });
}

#[test]
fn the_system_can_take_back_all_but_32_mib_of_an_idle_slab() {
    macro_rules! check {
        ($Slab:ident, $words:literal, $count:literal, $is_shuffled:literal) => {
            let mut held = vec![None; $count];
            held.fill(None);
            let firm = || resident() - bytes_in("/proc/self/smaps_rollup", "LazyFree:");
            let before = firm();
            let slab = $Slab::<[u64; $words]>::new();
            // The slab learns to keep its blocks from the second round.
            for round in 0..3 {
                held.fill_with(|| Some(slab.alloc([round; $words])));
                assert!(held.iter().flatten().all(|it| it[0] == round && it[$words - 1] == round));
                if $is_shuffled {
                    fastrand::Rng::with_seed(1).shuffle(&mut held);
                }
                held.fill(None);
                let kept = firm().saturating_sub(before);
                assert!(kept <= 32 * MIB, "{kept} bytes at {} words in round {round}", $words);
            }
            assert!(slab.context().usage().total_bytes() > 16 * MIB, "it kept nothing to test");
            slab.trim();
        };
    }
    in_own_process(|| {
        check!(Slab, 512, 32_000, false);
        check!(Slab, 125, 100_000, true);
        check!(SyncSlab, 512, 32_000, true);
    });
}

#[test]
fn warm_blocks_do_not_keep_regions_mapped() {
    in_own_process(|| {
        let mut held = Vec::with_capacity(100_000);
        let before = mapped();
        let slab = Slab::<[u8; 4096]>::new();
        held.resize_with(100_000, || slab.alloc_uninit());
        fastrand::Rng::with_seed(1).shuffle(&mut held);
        held.clear();
        drop(slab);
        assert!(mapped() <= before + 4 * MIB, "{} MiB stayed", (mapped() - before) / MIB);
    });
}

#[test]
fn slabs_of_many_sizes_start_in_little_address_space() {
    fn first<const SIZE: usize>() -> Result<impl Sized, AllocError> {
        Slab::<[u8; SIZE]>::new().try_alloc([1; SIZE])
    }
    in_own_process(|| {
        let old = set_address_space_limit((mapped() + 12 * MIB) as _);
        let held = (first::<8>(), first::<16>(), first::<32>(), first::<272>(), first::<312>());
        set_address_space_limit(old);
        assert!(held.0.is_ok() && held.1.is_ok() && held.2.is_ok());
        assert!(held.3.is_ok() && held.4.is_ok());
    });
}

#[test]
fn a_refused_mapping_is_tried_again_after_the_pools_are_trimmed() {
    in_own_process(|| {
        let slab = Slab::<[u64; 34]>::new();
        // Each leaves a region that only a warm block keeps.
        drop((Slab::new().alloc([0u8; 8]), Slab::new().alloc([0u8; 16])));
        let old = set_address_space_limit(mapped() as _);
        let object = slab.try_alloc([1; 34]);
        set_address_space_limit(old);
        assert_eq!(*object.unwrap(), [1; 34]);
    });
}
