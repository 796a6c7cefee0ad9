//! The TOML files that people write for the command.

pub(crate) mod plan;
pub(crate) mod toml_file;
