//! Compiles a source file or a header on the spot, keeping the types that nothing uses.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use crate::error::{Error, ErrorKind, Remedy};
use crate::input::Input;

/// The first errors say what is wrong; the rest mostly follow from them.
const MAX_ERROR_LINES: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    C,
    Cpp,
}

/// `None` if the name is not that of a source file.
pub(super) fn compile_if_source(path: &Path, flags: &[OsString]) -> Result<Option<Input>, Error> {
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    let dialect = match extension {
        "c" | "h" | "i" => Dialect::C,
        "cc" | "cpp" | "cxx" | "c++" | "C" | "ii" | "hh" | "hpp" | "hxx" | "h++" | "H" => {
            Dialect::Cpp
        }
        "rs" => {
            let what = "is Rust source; build it with debug info, and name the binary";
            return Err(Error::unsupported(path.display(), what));
        }
        _ => return Ok(None),
    };
    if !path.is_file() {
        return Err(Error::io(path, &io::ErrorKind::NotFound.into()));
    }
    // A compiler would take a leading `-` for a flag, and a leading `@` for a file of flags.
    let is_plain = !path.as_os_str().as_encoded_bytes().starts_with(b"-")
        && !path.as_os_str().as_encoded_bytes().starts_with(b"@");
    let source = if is_plain { path.to_owned() } else { Path::new(".").join(path) };
    let label = path.display().to_string();
    let compiled = compile(dialect, &source, flags, &label).or_else(|c_error| match extension {
        // C++ projects name their headers so too.
        "h" => compile(Dialect::Cpp, &source, flags, &label).map_err(|_| c_error),
        _ => Err(c_error),
    });
    compiled.map(Some)
}

pub(super) fn compile(
    dialect: Dialect,
    source: &Path,
    flags: &[OsString],
    label: &str,
) -> Result<Input, Error> {
    let folder = tempfile::tempdir().map_err(|error| {
        let message = format!("cannot make a temporary directory; check $TMPDIR: {error}");
        Error::new(ErrorKind::Io, message)
    })?;
    let object = folder.path().join("types.o");
    let compiler = Program::of(dialect);
    let mut command = compiler.command();
    command.args(["-g", "-fno-eliminate-unused-debug-types", "-w"]);
    if dialect == Dialect::Cpp {
        // Otherwise a class is described only where its vtable or constructor is compiled.
        let version = compiler.run(compiler.command().arg("--version"))?;
        let is_clang = String::from_utf8_lossy(&version.stdout).contains("clang");
        command.arg(if is_clang { "-fstandalone-debug" } else { "-femit-class-debug-always" });
    }
    command.args(["-x", if dialect == Dialect::Cpp { "c++" } else { "c" }]).args(flags);
    let output =
        compiler.run(command.args(["-fno-lto", "-c"]).arg(source).arg("-o").arg(&object))?;
    if !output.status.success() {
        let words = String::from_utf8_lossy(&output.stderr);
        let words: Vec<&str> = words.lines().take(MAX_ERROR_LINES).collect();
        return Err(Error::tool(format!("{label} does not compile. "))
            .advising(Remedy::CompilerFlags)
            .followed_by(format_args!(
                ". `{}` says:\n{}",
                compiler.words.join(" "),
                words.join("\n")
            )));
    }
    Ok(Input::object(&object, folder, label))
}

struct Program {
    variable: &'static str,
    /// The program and its own flags, as in `CC="ccache gcc -m32"`.
    words: Vec<String>,
}

impl Program {
    fn of(dialect: Dialect) -> Self {
        let (variable, default) =
            if dialect == Dialect::Cpp { ("CXX", "c++") } else { ("CC", "cc") };
        let chosen = std::env::var(variable).ok().filter(|value| !value.trim().is_empty());
        let chosen = chosen.as_deref().unwrap_or(default);
        // A path may have spaces or backslashes of its own.
        let words =
            shlex::split(chosen).filter(|words| !words.is_empty() && !Path::new(chosen).is_file());
        Self { variable, words: words.unwrap_or_else(|| vec![chosen.to_owned()]) }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).stdin(Stdio::null());
        command
    }

    fn run(&self, command: &mut Command) -> Result<Output, Error> {
        command.output().map_err(|error| {
            let (program, variable) = (&self.words[0], self.variable);
            let cause = match error.kind() {
                io::ErrorKind::NotFound => "it was not found".to_owned(),
                _ => error.to_string(),
            };
            Error::tool(format!(
                "cannot run the compiler `{program}`: {cause}. Install gcc or clang, or set ${variable}"
            ))
        })
    }
}
