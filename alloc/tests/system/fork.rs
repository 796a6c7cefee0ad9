//! A child of `fork` has the locks that its parent's other threads held, and not those threads.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use slabfit_alloc::{Slab, SyncSlab};

use crate::in_own_process;

fn use_the_pool() {
    let slab = Slab::<[u8; 4096]>::new();
    drop((0..400).map(|_| slab.alloc_uninit()).collect::<Vec<_>>());
    slab.trim();
}

fn child_finishes() -> bool {
    let mut status = 0;
    // SAFETY: the child uses malloc, which glibc keeps usable, and leaves without unwinding.
    unsafe {
        match libc::fork() {
            0 => {
                // Ends a child that is stuck.
                libc::alarm(20);
                use_the_pool();
                drop(SyncSlab::new().alloc(1));
                libc::_exit(0)
            }
            child => child > 0 && libc::waitpid(child, &mut status, 0) == child && status == 0,
        }
    }
}

#[test]
fn a_child_can_allocate_whatever_other_threads_were_doing() {
    in_own_process(|| {
        let is_done = AtomicBool::new(false);
        let all_finished = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    use_the_pool();
                }
            });
            let all_finished = (0..100).all(|_| child_finishes());
            is_done.store(true, Relaxed);
            all_finished
        });
        assert!(all_finished);
    });
}
