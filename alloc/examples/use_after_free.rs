//! A planted bug, to show that valgrind sees inside the pools:
//!
//! ```text
//! cargo build -p slabfit-alloc --features poison --example use_after_free
//! valgrind target/debug/examples/use_after_free slab
//! ```

use std::ops::Deref;
use std::process::ExitCode;

use slabfit_alloc::{ArcSlab, Pow2, RcSlab, Slab, SyncSlab};

fn read_after_drop(handle: impl Deref<Target = [u64; 34]>) {
    let stale = &raw const handle[20];
    drop(handle);
    // SAFETY: there is none. This is the bug.
    println!("read {:#x}", unsafe { stale.read_volatile() });
}

fn main() -> ExitCode {
    let (slab, sync, pow2) = (Slab::new(), SyncSlab::new(), Pow2::new());
    let (rc, arc) = (RcSlab::new(), ArcSlab::new());
    match std::env::args().nth(1).as_deref() {
        Some("slab") => read_after_drop(slab.alloc([1; 34])),
        Some("sync") => read_after_drop(sync.alloc([1; 34])),
        Some("rc") => read_after_drop(rc.alloc([1; 34])),
        Some("arc") => read_after_drop(arc.alloc([1; 34])),
        Some("pow2") => read_after_drop(pow2.alloc_rc([1; 34])),
        _ => {
            eprintln!("usage: use_after_free slab|sync|rc|arc|pow2");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}
