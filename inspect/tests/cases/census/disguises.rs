//! Locals that still point to what they no longer own. It prints the true counts, as disguises.c does.

use std::hint::black_box;

#[derive(Clone, Default)]
struct Dropped([u64; 9]);
#[derive(Clone, Default)]
struct Job([u64; 5]);

fn main() {
    let dropped = vec![Dropped::default(); 50];
    black_box(&dropped);
    drop(dropped);
    let reused = Box::into_raw(Box::new([1_u64; 450])).cast::<std::ffi::c_void>();
    let jobs = vec![Job::default(); 60];
    black_box(&jobs);
    let mut rest = jobs.into_iter();
    rest.nth(44);
    black_box((&reused, &rest));
    println!(r#"{{"types": {{}}, "hidden": {{"disguises::Dropped": 0, "disguises::Job": 15}}}}"#);
    std::io::stdin().read_line(&mut String::new()).unwrap();
    black_box((&reused, &rest));
}
