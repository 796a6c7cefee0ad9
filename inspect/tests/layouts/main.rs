//! `inspect`, `list`, `fit` and `demo`, run as a user runs them and checked against compilers.

mod advice;
mod bad_input;
mod cases;
mod containers;
mod damage;
#[cfg(target_os = "linux")]
mod debuginfod;
mod kernel;
mod languages;
mod names;
mod postgres;
mod projects;
mod random;
mod reports;
#[cfg(target_os = "linux")]
mod signals;
mod support;
mod sweep;
mod targets;
mod unusual;
