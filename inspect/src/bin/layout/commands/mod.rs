//! One module per subcommand: its arguments, and the report that it builds.

pub(crate) mod completions;
pub(crate) mod contexts;
pub(crate) mod demo;
pub(crate) mod fit;
pub(crate) mod inspect;
pub(crate) mod list;
pub(crate) mod man;
