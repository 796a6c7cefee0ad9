//! A local vector is dropped, and a lasting slice of another type gets its chunk.
#![allow(dead_code)]
use std::hint::black_box;

struct Old(u64, u64, u64);
struct New(u64, u64, u64);

static KEPT: std::sync::OnceLock<&[New]> = std::sync::OnceLock::new();

fn main() {
    let old: Vec<Old> = (0..100).map(|it| Old(it, it, it)).collect();
    black_box(&old);
    drop(old);
    KEPT.get_or_init(|| Vec::from_iter((0..100).map(|it| New(it + 1, it, it))).leak());
    println!("{{}}");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    black_box(&KEPT);
}
