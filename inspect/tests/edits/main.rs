//! `layout plan`, `diff`, `snapshot` and `check`, run as a user runs them.

mod abi;
mod abidiff;
mod check;
mod conventions;
mod diff;
mod gates;
mod patch;
mod plan;
mod plan_errors;
mod random;
mod random_enums;
mod relation;
#[path = "../common/run.rs"]
mod run;
mod rust;
mod snapshot;
mod support;
mod uses;
