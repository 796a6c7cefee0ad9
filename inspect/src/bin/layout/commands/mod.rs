//! One module per subcommand: its arguments, and the report that it builds.

pub(crate) mod advise;
pub(crate) mod census;
pub(crate) mod check;
pub(crate) mod completions;
pub(crate) mod contexts;
pub(crate) mod demo;
pub(crate) mod diff;
pub(crate) mod fit;
pub(crate) mod inspect;
pub(crate) mod leaks;
pub(crate) mod list;
pub(crate) mod man;
pub(crate) mod pahole;
pub(crate) mod plan;
pub(crate) mod snapshot;
pub(crate) mod uses;
pub(crate) mod why;
