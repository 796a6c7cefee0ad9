//! Compiles a source file or a header on the spot, keeping the types that nothing uses.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use super::compile_commands::{CompileCommand, CompileCommands};
use super::project::{self, Model};
use slabfit_binary::Input;
use slabfit_binary::hooks;
use slabfit_binary::{Error, Remedy};

/// The first errors say what is wrong; the rest mostly follow from them.
const MAX_ERROR_LINES: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    C,
    Cpp,
}

impl Dialect {
    /// `None` if the name is not that of a source file or a header.
    pub(super) fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "c" | "h" | "i" => Some(Self::C),
            "cc" | "cpp" | "cxx" | "c++" | "C" | "ii" | "hh" | "hpp" | "hxx" | "h++" | "H" => {
                Some(Self::Cpp)
            }
            _ => None,
        }
    }
}

/// How to compile.
pub(super) struct Settings {
    pub(super) dialect: Dialect,
    /// The compiler that the flags were written for, in place of `$CC` or `$CXX`.
    pub(super) program: Option<String>,
    pub(super) flags: Vec<OsString>,
}

/// What to compile.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    File(&'a Path),
    Text(&'a str),
}

/// With the user's flags alone.
pub(super) fn compile_alone(
    path: &Path,
    dialect: Dialect,
    flags: &[OsString],
) -> Result<Input, Error> {
    let label = path.display().to_string();
    let attempt = |dialect| {
        compile(
            Source::File(path),
            &Settings { dialect, program: None, flags: flags.to_vec() },
            &label,
        )
    };
    match attempt(dialect) {
        // C++ projects name their headers so too.
        Err(error) if is_plain_header(path) => attempt(Dialect::Cpp).map_err(|_| error),
        result => result,
    }
}

fn is_plain_header(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "h")
}

/// With the flags of the project's own build, and then the user's.
pub(super) fn compile_in_project(
    path: &Path,
    dialect: Dialect,
    user_flags: &[OsString],
    commands: &CompileCommands,
    were_chosen: bool,
) -> Result<Input, Error> {
    let (label, list) = (path.display(), project::shortened(&commands.path));
    let attempt = |source: Source<'_>, command: &CompileCommand| {
        let mut settings = project::settings(command);
        if let (Source::Text(_), Some(folder)) = (source, command.file.parent()) {
            settings.flags.splice(0..0, ["-iquote".into(), project::shortened(folder).into()]);
        }
        settings.flags = with_user_flags(settings.flags, user_flags);
        let label = format!(
            "{label}, with the flags that {} has for {},",
            list.display(),
            project::shortened(&command.file).display()
        );
        compile(source, &settings, &label)
    };
    let is_same_language =
        |command| is_plain_header(path) || project::settings(command).dialect == dialect;
    match Model::find(commands, path, were_chosen) {
        Some(Model::Own(command)) => attempt(Source::File(path), command),
        // What comes before a header can define its macros and the types that it relies on.
        Some(Model::Includer { command, before, rival }) => {
            let includer = project::shortened(&command.file);
            let text =
                format!("#line 1 \"{}\"\n{before}#include \"{label}\"\n", includer.display());
            let mut input = attempt(Source::Text(&text), command)
                .or_else(|error| attempt(Source::File(&includer), command).map_err(|_| error))
                .map(|input| input.hiding(&includer))
                .or_else(|error| attempt(Source::File(path), command).map_err(|_| error))?;
            if let Some(rival) = rival {
                input.warnings.push(format!(
                    "{label} has the flags of {}. {} includes it with others; name that file to \
                     see the types as it does",
                    includer.display(),
                    project::shortened(&rival.file).display()
                ));
            }
            Ok(input)
        }
        Some(Model::Neighbour(command)) if is_same_language(command) => {
            let (list, neighbour) = (list.display(), project::shortened(&command.file));
            let (mut input, warning) = match attempt(Source::File(path), command) {
                Ok(input) => {
                    let neighbour = neighbour.display();
                    (
                        input,
                        format!("{list} does not use {label}, so it has the flags of {neighbour}"),
                    )
                }
                Err(error) => (
                    compile_alone(path, dialect, user_flags).map_err(|_| error)?,
                    format!(
                        "{label} does not compile with the flags in {list}, so it was compiled \
                         without them"
                    ),
                ),
            };
            input.warnings.push(warning);
            Ok(input)
        }
        _ => compile_alone(path, dialect, user_flags),
    }
}

/// The first folder to have a header wins, but the last of most other flags does, so the user's
/// folders go first and the rest last.
pub(super) fn with_user_flags(own: Vec<OsString>, user_flags: &[OsString]) -> Vec<OsString> {
    let folders = project::search_path(user_flags).into_iter();
    let first = folders.flat_map(|folder| ["-I".into(), folder.into()]);
    first.chain(own).chain(user_flags.iter().cloned()).collect()
}

pub(super) fn compile(
    source: Source<'_>,
    settings: &Settings,
    label: &str,
) -> Result<Input, Error> {
    let folder = hooks::temporary_folder()?;
    let object = folder.path().join("types.o");
    let is_cpp = settings.dialect == Dialect::Cpp;
    let compiler = Program::of(settings);
    let mut command = compiler.command();
    // The compiler's own temporary files then go when ours do.
    command.env("TMPDIR", folder.path()).args(["-g", "-fno-eliminate-unused-debug-types", "-w"]);
    if is_cpp {
        // Otherwise a class is described only where its vtable or constructor is compiled.
        let version = compiler.run(compiler.command().arg("--version"))?;
        let is_clang = String::from_utf8_lossy(&version.stdout).contains("clang");
        command.arg(if is_clang { "-fstandalone-debug" } else { "-femit-class-debug-always" });
    }
    command.args(["-x", if is_cpp { "c++" } else { "c" }]).args(&settings.flags);
    command.args(["-fno-lto", "-c"]);
    match source {
        // A compiler would take a leading `-` for a flag, and a leading `@` for a file of flags.
        Source::File(path) if matches!(path.as_os_str().as_encoded_bytes(), [b'-' | b'@', ..]) => {
            command.arg(Path::new(".").join(path))
        }
        Source::File(path) => command.arg(path),
        // On standard input, so that no temporary name gets into the debug info.
        Source::Text(text) => {
            let path = folder.path().join("unit");
            let file = std::fs::write(&path, text).and_then(|()| std::fs::File::open(&path));
            command.arg("-").stdin(file.map_err(|error| Error::io(&path, &error))?)
        }
    };
    let output = compiler.run(command.arg("-o").arg(&object))?;
    if !output.status.success() {
        let said = first_lines(&String::from_utf8_lossy(&output.stderr));
        return Err(Error::tool(format!("{label} does not compile. "))
            .advising(Remedy::CompilerFlags)
            .followed_by(format_args!(". `{}` says:\n{said}", compiler.words.join(" "))));
    }
    Ok(Input::object(&object, folder, label))
}

pub(super) fn first_lines(errors: &str) -> String {
    errors.lines().take(MAX_ERROR_LINES).collect::<Vec<_>>().join("\n")
}

fn is_installed(program: &str) -> bool {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&folders).any(|folder| folder.join(program).is_file())
}

/// `$CC` or `$CXX`, or else the system's compiler, with its own flags.
pub(super) fn usual_program(dialect: Dialect) -> Vec<String> {
    Program::of(&Settings { dialect, program: None, flags: Vec::new() }).words
}

struct Program {
    variable: &'static str,
    /// The program and its own flags, as in `CC="ccache gcc -m32"`.
    words: Vec<String>,
}

impl Program {
    fn of(settings: &Settings) -> Self {
        let (variable, default) =
            if settings.dialect == Dialect::Cpp { ("CXX", "c++") } else { ("CC", "cc") };
        let chosen = std::env::var(variable).ok().filter(|value| !value.trim().is_empty());
        // A build on another machine may name a compiler that is not here. Another could be for
        // another target, so only the user may choose one.
        if let Some(program) = &settings.program
            && (chosen.is_none() || is_installed(program))
        {
            return Self { variable, words: vec![program.clone()] };
        }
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
