//! The tree: its shape, its limits and its reports.

mod limits;
#[path = "../support/mod.rs"]
mod support;

use slabfit_alloc::{AllocError, Bump, Context, ContextKind, Pow2, Slab};
use support::reconciled;

fn outline(context: &Context) -> Vec<(usize, String)> {
    context.snapshot().rows().iter().map(|row| (row.level(), row.name().to_owned())).collect()
}

#[test]
fn a_context_stays_while_anything_below_it_does() {
    let root = Context::new("root");
    let item = Slab::new_in(&root.child("a"), "slab").alloc(1);
    let b = root.child("b");
    assert_eq!(
        outline(&root),
        [(1, "root"), (2, "a"), (3, "slab"), (2, "b")].map(|(l, n)| (l, n.into()))
    );
    assert_eq!(outline(&b), [(1, "b".into())]);
    drop((item, b));
    assert_eq!(outline(&root).len(), 1);
}

#[test]
fn a_deep_tree_needs_no_deep_stack() {
    let root = Context::new("root");
    let leaf = (0..30_000).fold(root.clone(), |parent, _| parent.child("link"));
    let item = Slab::new_in(&leaf, "slab").alloc(1);
    assert_eq!(root.snapshot().rows().last().unwrap().level(), 30_002);
    drop((leaf, item));
    assert_eq!(outline(&root).len(), 1);
}

#[test]
fn a_limit_covers_its_subtree_and_no_more() {
    let root = Context::new("root");
    let limited = root.child("limited");
    limited.set_limit(Some(20_000));
    let [first, second] = ["first", "second"].map(|name| Slab::<[u64; 34]>::new_in(&limited, name));
    let held = first.alloc([0; 34]);

    let Err(AllocError::LimitReached { context, limit, bytes, .. }) = second.try_alloc([0; 34])
    else {
        panic!("a second block fitted");
    };
    assert_eq!((&*context, limit, bytes), ("limited", 20_000, 16_448));
    assert_eq!(reconciled(second.context()).total_bytes(), 0);
    assert!(Pow2::new_in(&limited, "pow2").try_alloc_rc(0).is_err());
    assert!(Pow2::new_in(&root, "outside").try_alloc_rc(0).is_ok());

    drop(held);
    first.trim();
    assert!(second.try_alloc([0; 34]).is_ok());
    assert_eq!(reconciled(&root).total_bytes(), 16_448);
}

#[test]
fn each_kind_has_postgres_s_line() {
    let root = Context::new("root");
    let (slab, pow2, bump) =
        (Slab::new_in(&root, "slab"), Pow2::new_in(&root, "pow2"), Bump::new_in(&root, "bump"));
    pow2.context().set_ident("t1_pkey");
    let _held = (slab.alloc([0u64; 34]), pow2.alloc_rc([0u64; 32]));
    drop(pow2.alloc_rc(0u64));
    let snapshot = root.snapshot();
    assert_eq!(
        snapshot.to_string(),
        "root: 0 total in 0 blocks; 0 free (0 chunks); 0 used
  slab: 16448 total in 1 blocks; 0 empty blocks; 16048 free (59 chunks); 400 used
  pow2: 8192 total in 1 blocks; 7664 free (1 chunks); 528 used: t1_pkey
  bump: 0 total in 0 blocks; 0 free; 0 used
Grand total: 24640 bytes in 2 blocks; 23712 free (60 chunks); 928 used
"
    );
    assert_eq!(snapshot.total(), reconciled(&root));
    assert_eq!(snapshot.rows()[3].kind(), ContextKind::Bump);
    drop(bump);
}

#[test]
fn no_name_or_ident_can_change_the_dump_s_shape() {
    let root = Context::new("\n  two\nlines\x1b");
    let child = root.child(" ");
    child.set_ident(&format!("a\r\n{}", "é".repeat(60)));
    let figures = "0 total in 0 blocks; 0 free (0 chunks); 0 used";
    let dump = root.snapshot().to_string();
    assert_eq!(
        dump.lines().take(2).collect::<Vec<_>>(),
        [
            format!("two lines : {figures}"),
            format!("  unnamed: {figures}: a  {}...", "é".repeat(48))
        ]
    );
}

#[cfg(feature = "serde")]
#[test]
fn json_has_the_view_s_columns() {
    let root = Context::new("root");
    let slab = Slab::new_in(&root.child("group"), "slab");
    let (_held, _last) = (slab.alloc([0u64; 34]), root.child("last"));
    slab.context().set_ident("a \"b\"");
    let rows = serde_json::to_value(root.snapshot()).unwrap();
    let expected = serde_json::json!({
        "name": "slab", "ident": "a \"b\"", "type": "Slab", "level": 3, "path": [1, 2, 3],
        "total_bytes": 16448, "total_nblocks": 1, "free_bytes": 16048, "free_chunks": 59,
        "used_bytes": 400, "live_objects": 1, "requested_bytes": 272,
    });
    assert_eq!(rows[2], expected);
    assert_eq!(rows[3]["path"], serde_json::json!([1, 4]));
}
