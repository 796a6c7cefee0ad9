//! Runs a unit's own compiler, in ways that write no file.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use crate::compile_commands::CompileCommand;

const CPP_EXTENSIONS: [&str; 7] = ["cc", "cpp", "cxx", "c++", "cp", "C", "CPP"];
/// Flags that would hide a warning, make it an error or change its form, and those that would add
/// to the preprocessor's output.
const DROPPED_PREFIXES: [&str; 9] = [
    "-Werror",
    "-Wfatal-errors",
    "-Wno-deprecated",
    "-pedantic",
    "-fdiagnostics-",
    "-fcolor-diagnostics",
    "-fmessage-length",
    "-fsyntax-only",
    "-g3",
];

fn extension(command: &CompileCommand) -> &str {
    command.file.extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}

fn stated_language(command: &CompileCommand) -> Option<&str> {
    let flags = command.flags();
    let at = flags.iter().position(|flag| flag.starts_with("-x"))?;
    Some(&flags[at][2..]).filter(|joined| !joined.is_empty()).or(flags.get(at + 1).copied())
}

pub(crate) fn is_c_or_cpp(command: &CompileCommand) -> bool {
    match stated_language(command) {
        Some(language) => matches!(language, "c" | "c++"),
        None => extension(command) == "c" || CPP_EXTENSIONS.contains(&extension(command)),
    }
}

pub(crate) fn is_cpp(command: &CompileCommand) -> bool {
    let program = Path::new(command.compiler()).file_name().unwrap_or_default();
    let by_name = || extension(command) != "c" || program.to_string_lossy().contains("++");
    stated_language(command).map_or_else(by_name, |language| language == "c++")
}

fn compiler(command: &CompileCommand, is_preprocessed: bool) -> Command {
    let mut compiler = Command::new(command.compiler());
    compiler.current_dir(&command.directory).env("LC_ALL", "C");
    let mut flags = command.flags().into_iter().peekable();
    while let Some(flag) = flags.next() {
        let is_include = matches!(flag, "-include" | "-imacros" | "-include-pch" | "-Xclang");
        if flag == "-Xclang" && flags.next_if_eq(&"-include-pch").is_some() {
            flags.nth(1);
        } else if is_include && is_preprocessed {
            flags.next();
        } else if flag != "-w" && !DROPPED_PREFIXES.iter().any(|prefix| flag.starts_with(prefix)) {
            compiler.arg(flag);
        }
    }
    compiler
}

/// The unit's text, with line markers.
pub(crate) fn preprocess(command: &CompileCommand) -> Result<String, String> {
    let mut compiler = compiler(command, false);
    let output = compiler.args(["-w", "-E"]).arg(&command.file).stdin(Stdio::null()).output();
    let output = output.map_err(|error| cannot_run(command, &error))?;
    if !output.status.success() {
        return Err(first_error(&String::from_utf8_lossy(&output.stderr)).to_owned());
    }
    let lossy =
        |error: std::string::FromUtf8Error| String::from_utf8_lossy(error.as_bytes()).into_owned();
    Ok(String::from_utf8(output.stdout).unwrap_or_else(lossy))
}

/// Whether preprocessed `text` compiles, and the diagnostics.
pub(crate) fn check(command: &CompileCommand, text: &str) -> Result<(bool, String), String> {
    let language = if is_cpp(command) { "c++-cpp-output" } else { "cpp-output" };
    let mut compiler = compiler(command, true);
    compiler.args(["-Wdeprecated-declarations", "-fsyntax-only", "-x", language, "-"]);
    let run = |compiler: &mut Command| -> std::io::Result<Output> {
        let mut child =
            compiler.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let stdin = child.stdin.take();
        std::thread::scope(|scope| {
            // A compiler that stops reading says why in its diagnostics.
            scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(text.as_bytes())));
            child.wait_with_output()
        })
    };
    let output = run(&mut compiler).map_err(|error| cannot_run(command, &error))?;
    Ok((output.status.success(), String::from_utf8_lossy(&output.stderr).into_owned()))
}

/// Whether the command's own source compiles, and the diagnostics.
pub(crate) fn check_source(command: &CompileCommand) -> Result<(bool, String), String> {
    let mut compiler = compiler(command, false);
    compiler.args(["-fsyntax-only", "-Wformat"]).arg(&command.file);
    let output = compiler.stdin(Stdio::null()).output();
    let output = output.map_err(|error| cannot_run(command, &error))?;
    Ok((output.status.success(), String::from_utf8_lossy(&output.stderr).into_owned()))
}

fn cannot_run(command: &CompileCommand, error: &std::io::Error) -> String {
    format!("cannot run {} in {}: {error}", command.compiler(), command.directory.display())
}

pub(crate) fn first_error(diagnostics: &str) -> &str {
    let mut lines = diagnostics.lines();
    lines
        .clone()
        .find(|line| line.contains("error: "))
        .or(lines.next())
        .unwrap_or("the compiler failed")
}
