//! Source code as an input: compiled on the spot, with the types that nothing uses.
//!
//! ```
//! use slabfit_binary::Reader;
//! use slabfit_source::Compiler;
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

mod cargo;
pub(crate) mod compile_commands;
mod compiler;
mod declaration;
mod includes;
mod patch;
mod postgres;
mod project;
mod tree;
mod unit;
mod uses;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use self::compile_commands::CompileCommands;
use self::compiler::Dialect;
pub use declaration::{Refusal, SourceError};
pub use patch::{Patch, Patcher};
use slabfit_binary::Error;
use slabfit_binary::Input;
pub use uses::{Use, UseKind, UseSearch, Uses};

/// Turns what a user names into an [`Input`], with `$CC`, `$CXX` or Cargo where it is source code.
#[derive(Clone, Debug, Default)]
pub struct Compiler {
    flags: Vec<OsString>,
    pg_config: Option<PathBuf>,
    commands: Commands,
    lists_all_types: bool,
}

/// Which `compile_commands.json` to take flags from.
#[derive(Clone, Debug, Default)]
enum Commands {
    #[default]
    None,
    Nearest,
    At(PathBuf),
}

impl Compiler {
    /// A compiler with no flags of its own.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds flags for the compiler or, for a Cargo project, for `cargo build`.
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

    /// Takes the compiler and its flags from this `compile_commands.json`, or the one in this folder.
    pub fn compile_commands(mut self, path: impl Into<PathBuf>) -> Self {
        self.commands = Commands::At(path.into());
        self
    }

    /// Takes them from the nearest `compile_commands.json` above each source file, if there is one.
    pub fn nearest_compile_commands(mut self) -> Self {
        self.commands = Commands::Nearest;
        self
    }

    /// Lists the types of a Cargo project's dependencies too, and not only the workspace's.
    pub fn all_types(mut self) -> Self {
        self.lists_all_types = true;
        self
    }

    /// Compiles a C or C++ source file or header, a Cargo project given by its folder or its
    /// `Cargo.toml`, or the installed PostgreSQL headers in a name such as `pg:utils/rel.h`. Any other
    /// path is taken for a file that needs no compiling.
    ///
    /// Building a Cargo project runs its build scripts, and shows Cargo's progress if standard error
    /// is a terminal.
    pub fn compile(&self, input: impl AsRef<Path>) -> Result<Input, Error> {
        let path = input.as_ref();
        if let Some(headers) = path.to_str().and_then(|text| text.strip_prefix("pg:")) {
            return postgres::compile(headers, self.pg_config.as_deref(), &self.flags);
        }
        if let Some(manifest) = cargo::manifest(path) {
            return cargo::build(path, &manifest, &self.flags, self.lists_all_types);
        }
        if path.extension().is_some_and(|extension| extension == "rs") {
            let what = "is Rust source; name its Cargo project's folder, or build it with debug info and name the binary";
            return Err(Error::unsupported(path.display(), what));
        }
        let Some(dialect) = Dialect::of(path) else { return Ok(Input::file(path)) };
        if !path.is_file() {
            return Err(Error::io(path, &std::io::ErrorKind::NotFound.into()));
        }
        let commands = match &self.commands {
            Commands::None => None,
            Commands::Nearest => project::find_commands(path),
            Commands::At(commands) => Some(commands.clone()),
        };
        match commands {
            Some(commands) => compiler::compile_in_project(
                path,
                dialect,
                &self.flags,
                &CompileCommands::read(&commands)?,
                matches!(self.commands, Commands::At(_)),
            ),
            None => compiler::compile_alone(path, dialect, &self.flags),
        }
    }
}
