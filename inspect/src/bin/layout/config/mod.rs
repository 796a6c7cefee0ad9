//! The TOML files that people write for the command.

pub(crate) mod toml_file;
