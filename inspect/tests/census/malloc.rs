//! The walk of glibc's heap, against malloc's own totals and the program's count of chunks.

use crate::support::*;

/// Stripped, so that nothing but the walk is at work.
fn walk_agrees_with_malloc(link_flag: &str, states: &str) {
    let scratch = Scratch::new();
    scratch.build(&format!("cc -O2 -s -pthread {link_flag}"), "churn.c", "churn");
    let idle = scratch.start(&format!("exec ./churn none {states}"));
    let of_libc = number(&scratch.census(&["--pid", &idle.pid]), "chunk_count");
    assert!(of_libc < 20, "{of_libc}");

    let target = scratch.start(&format!("exec ./churn {states}"));
    let census = scratch.census(&["--pid", &target.pid]);
    assert_eq!(census["total_bytes"], target.truth["total_bytes"]);
    assert_eq!(number(&census, "chunk_count"), number(&target.truth, "chunks") + of_libc);
    assert_eq!(census["typed_bytes"], 0);
    assert!(items(&census, "untyped").len() > 50);
    assert!(!census["warnings"].to_string().contains("corrupt"), "{}", census["warnings"]);
}

#[test]
fn one_arena_with_aligned_and_mapped_chunks() {
    walk_agrees_with_malloc("", "");
}

#[test]
fn arenas_with_several_heaps_and_a_foreign_break() {
    walk_agrees_with_malloc("", "threads sbrk");
}

#[test]
fn a_main_arena_that_is_not_contiguous() {
    walk_agrees_with_malloc("", "threads blocked");
}

#[test]
fn a_static_program_without_symbols() {
    walk_agrees_with_malloc("-static", "threads");
}
