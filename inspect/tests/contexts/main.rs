//! `layout contexts`, run as a user runs it.

mod changes;
#[cfg(unix)]
mod live;
mod logs;
#[path = "../common/run.rs"]
mod run;
mod share;
mod support;
mod totals;
mod views;
