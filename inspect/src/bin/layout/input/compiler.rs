//! Compiles a source file or a header on the spot, keeping the types that nothing uses.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, anyhow, bail};
use tempfile::TempDir;

/// The first errors say what is wrong; the rest mostly follow from them.
const MAX_ERROR_LINES: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    C,
    Cpp,
}

/// An object file that is deleted on drop.
pub(super) struct Object(TempDir);

impl Object {
    pub(super) fn path(&self) -> PathBuf {
        self.0.path().join("types.o")
    }
}

/// `None` if the name is not that of a source file.
pub(super) fn compile_if_source(path: &Path, flags: &[OsString]) -> anyhow::Result<Option<Object>> {
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    let dialect = match extension {
        "c" | "h" | "i" => Dialect::C,
        "cc" | "cpp" | "cxx" | "c++" | "C" | "ii" | "hh" | "hpp" | "hxx" | "h++" | "H" => {
            Dialect::Cpp
        }
        "rs" => bail!(
            "{} is Rust source; build it with debug info, and name the binary",
            path.display()
        ),
        _ => return Ok(None),
    };
    if !path.is_file() {
        bail!("cannot read {}: there is no such file; check the path", path.display());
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
) -> anyhow::Result<Object> {
    let directory =
        tempfile::tempdir().context("cannot make a temporary directory; check $TMPDIR")?;
    let object = Object(directory);
    let compiler = Compiler::of(dialect);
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
        compiler.run(command.args(["-fno-lto", "-c"]).arg(source).arg("-o").arg(object.path()))?;
    if !output.status.success() {
        let words = String::from_utf8_lossy(&output.stderr);
        let words: Vec<&str> = words.lines().take(MAX_ERROR_LINES).collect();
        bail!(
            "{label} does not compile. Flags such as -I, -D and -include go after --. `{}` says:\n{}",
            compiler.words.join(" "),
            words.join("\n")
        );
    }
    Ok(object)
}

struct Compiler {
    variable: &'static str,
    /// The program and its own flags, as in `CC="ccache gcc -m32"`.
    words: Vec<String>,
}

impl Compiler {
    fn of(dialect: Dialect) -> Self {
        let (variable, default) =
            if dialect == Dialect::Cpp { ("CXX", "c++") } else { ("CC", "cc") };
        let chosen = std::env::var(variable).ok().filter(|value| !value.trim().is_empty());
        let chosen = chosen.as_deref().unwrap_or(default);
        let has_spaces_in_path = Path::new(chosen).is_file();
        let words = chosen.split(|c: char| c.is_whitespace() && !has_spaces_in_path);
        Self { variable, words: words.filter(|word| !word.is_empty()).map(str::to_owned).collect() }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).stdin(Stdio::null());
        command
    }

    fn run(&self, command: &mut Command) -> anyhow::Result<Output> {
        command.output().map_err(|error| {
            let (program, variable) = (&self.words[0], self.variable);
            let cause = if error.kind() == ErrorKind::NotFound { "it was not found".to_owned() } else { error.to_string() };
            anyhow!("cannot run the compiler `{program}`: {cause}. Install gcc or clang, or set ${variable}")
        })
    }
}
