//! `layout contexts`, run as a user runs it.

mod changes;
#[cfg(unix)]
mod live;
mod logs;
mod mangled;
#[path = "../common/run.rs"]
mod run;
#[cfg(unix)]
mod secrets;
mod share;
mod support;
mod totals;
mod views;
