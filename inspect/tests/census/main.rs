//! `layout census` and `layout advise`, on running programs and their cores.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod advice;
mod allocators;
mod bad_input;
mod builds;
mod counts;
mod leaks;
mod malloc;
mod owners;
mod postgres;
mod process;
mod programs;
mod random;
mod real;
mod report;
mod resident;
#[path = "../common/run.rs"]
mod run;
mod support;
mod systems;
mod typing;
mod walk_through;
