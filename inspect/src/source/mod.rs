//! Source code as an input: compiled on the spot, with the types that nothing uses.
//!
//! ```
//! use slabfit_inspect::Reader;
//! use slabfit_inspect::source::Compiler;
//!
//! let folder = tempfile::tempdir()?;
//! let header = folder.path().join("entry.h");
//! std::fs::write(&header, "struct entry { char tag; KEY key; };")?;
//!
//! let input = Compiler::new().flags(["-DKEY=short"]).compile(&header)?;
//! let catalog = Reader::new().read_all_in(&input)?;
//! assert_eq!(catalog.find("entry")?[0].record().size(), 4);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[allow(dead_code)]
pub(crate) mod compile_commands;
mod compiler;
mod postgres;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::input::Input;

/// Turns what a user names into an [`Input`], with `$CC` or `$CXX` where it is source code.
#[derive(Clone, Debug, Default)]
pub struct Compiler {
    flags: Vec<OsString>,
    pg_config: Option<PathBuf>,
}

impl Compiler {
    /// A compiler with no flags of its own.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds flags for the compiler.
    pub fn flags(mut self, flags: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Sets the `pg_config` that finds PostgreSQL's headers, in place of `$PG_CONFIG` or the one
    /// on the `PATH`.
    pub fn pg_config(mut self, program: impl Into<PathBuf>) -> Self {
        self.pg_config = Some(program.into());
        self
    }

    /// Compiles a C or C++ source file or header, or the installed PostgreSQL headers in a name
    /// such as `pg:utils/rel.h`. Any other path is taken for a file that needs no compiling.
    pub fn compile(&self, input: impl AsRef<Path>) -> Result<Input, Error> {
        let path = input.as_ref();
        if let Some(headers) = path.to_str().and_then(|text| text.strip_prefix("pg:")) {
            return postgres::compile(headers, self.pg_config.as_deref(), &self.flags);
        }
        Ok(compiler::compile_if_source(path, &self.flags)?.unwrap_or_else(|| Input::file(path)))
    }
}
