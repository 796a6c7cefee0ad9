//! A Cargo project, built with debug info in a target folder of our own.
//!
//! The project's own target folder is left as it is, because other settings would make its next
//! build start afresh.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Message, Metadata, MetadataCommand, Target};

use super::compiler::first_lines;
use slabfit_binary::Input;
use slabfit_binary::{Error, ErrorKind};

const MANIFEST: &str = "Cargo.toml";
/// Within the project's target folder, so that it is ignored and cleaned with the rest.
const TARGET_FOLDER: &str = "slabfit";

/// The manifest, if `path` is one or is a folder that has one.
pub(super) fn manifest(path: &Path) -> Option<PathBuf> {
    if path.is_dir() {
        return Some(path.join(MANIFEST)).filter(|manifest| manifest.is_file());
    }
    (path.file_name()? == MANIFEST).then(|| path.to_owned())
}

/// `flags` are for `cargo build`. Unless `all_types`, only the workspace's types will be listed.
pub(super) fn build(
    label: &Path,
    manifest: &Path,
    flags: &[OsString],
    all_types: bool,
) -> Result<Input, Error> {
    let manifest = manifest.canonicalize().map_err(|error| Error::io(manifest, &error))?;
    let project = Project::open(label, manifest)?;
    let wrapper = project.dead_code_wrapper();
    let mut built = project.build(flags, wrapper.as_deref())?;
    // Code that nothing calls may need symbols that nothing defines.
    if wrapper.is_some() && built.failure.as_ref().is_some_and(|said| said.contains("linking with"))
    {
        built = project.build(flags, None)?;
    }
    if let Some(said) = built.failure {
        let label = label.display();
        return Err(Error::tool(format!("{label} does not build. Cargo says:\n{said}")));
    }
    let left_out = project.left_out(&built);
    if built.files.is_empty() {
        let why = if left_out.is_empty() {
            "Procedural macros and build scripts are not read".to_owned()
        } else {
            left_out.join("; ")
        };
        return Err(Error::tool(format!(
            "{} builds no program or library. {why}",
            label.display()
        )));
    }
    let crates = built.targets.iter().map(|target| target.name.replace('-', "_"));
    let mut input = Input::cargo(label, built.files, (!all_types).then(|| crates.collect()));
    input.warnings = left_out;
    Ok(input)
}

/// Whether the target is part of the program, rather than of its build.
fn is_program(target: &Target) -> bool {
    !target.is_custom_build() && !target.is_proc_macro()
}

struct Project {
    manifest: PathBuf,
    metadata: Metadata,
}

struct Built {
    files: Vec<PathBuf>,
    /// The workspace's own.
    targets: Vec<Target>,
    /// What Cargo said, if it failed.
    failure: Option<String>,
}

impl Project {
    fn open(label: &Path, manifest: PathBuf) -> Result<Self, Error> {
        let output = run(cargo(&manifest, "metadata").args(["--no-deps", "--format-version=1"]))?;
        let metadata = MetadataCommand::parse(String::from_utf8_lossy(&output.stdout));
        let metadata = metadata.map_err(|_| {
            let said = first_lines(&String::from_utf8_lossy(&output.stderr));
            Error::tool(format!("Cargo cannot read {}. It says:\n{said}", label.display()))
        })?;
        Ok(Self { manifest, metadata })
    }

    fn target_folder(&self) -> PathBuf {
        self.metadata.target_directory.join(TARGET_FOLDER).into()
    }

    fn build(&self, flags: &[OsString], wrapper: Option<&Path>) -> Result<Built, Error> {
        let mut command = cargo(&self.manifest, "build");
        command.arg("--message-format=json").arg("--target-dir").arg(self.target_folder());
        let root = self.metadata.workspace_root.as_std_path().canonicalize().ok();
        let picks_packages = flags.iter().filter_map(|flag| flag.to_str()).any(|flag| {
            flag.starts_with("-p") || flag.starts_with("--package") || flag == "--workspace"
        });
        if root.as_deref() == self.manifest.parent() && !picks_packages {
            command.arg("--workspace");
        }
        for setting in self.debug_settings(profile(flags)) {
            command.arg("--config").arg(setting);
        }
        if let Some(wrapper) = wrapper {
            command.env("RUSTC_WORKSPACE_WRAPPER", wrapper);
        }
        // A first build can take minutes, so someone who is watching gets Cargo's progress.
        if io::stderr().is_terminal() {
            command.stderr(Stdio::inherit());
        }
        Ok(self.outcome(&run(command.args(flags))?))
    }

    fn debug_settings(&self, profile: &str) -> Vec<String> {
        // Apple's linker leaves debug info in the objects, unless it is packed into a dSYM.
        let split = if cfg!(target_vendor = "apple") { "packed" } else { "off" };
        let mut tables =
            vec![format!("profile.{profile}"), format!("profile.{profile}.package.\"*\"")];
        let members = self.metadata.workspace_packages().into_iter();
        tables
            .extend(members.map(|member| format!("profile.{profile}.package.\"{}\"", member.name)));
        let mut settings = vec![format!("profile.{profile}.lto=\"off\"")];
        for table in tables {
            settings.push(format!("{table}.debug=2"));
            settings.push(format!("{table}.strip=false"));
            settings.push(format!("{table}.split-debuginfo=\"{split}\""));
        }
        settings
    }

    /// rustc describes only the types that compiled code uses, so the workspace's crates are made to
    /// compile all their functions. A wrapper reaches those alone, and keeps the project's own flags.
    fn dead_code_wrapper(&self) -> Option<PathBuf> {
        #[cfg(unix)]
        if std::env::var_os("RUSTC_WORKSPACE_WRAPPER").is_none_or(|chosen| chosen.is_empty()) {
            use std::os::unix::fs::PermissionsExt;
            let path = self.target_folder().join("rustc-with-dead-code");
            if !path.is_file() {
                std::fs::create_dir_all(self.target_folder()).ok()?;
                let create = || tempfile::NamedTempFile::new_in(self.target_folder());
                let draft = slabfit_binary::hooks::temporary(create).ok()?;
                std::fs::write(&draft, "#!/bin/sh\nexec \"$@\" -Clink-dead-code\n").ok()?;
                std::fs::set_permissions(&draft, PermissionsExt::from_mode(0o755)).ok()?;
                draft.into_temp_path().persist(&path).ok()?;
            }
            return Some(path);
        }
        None
    }

    fn outcome(&self, output: &Output) -> Built {
        let (mut files, mut targets, mut errors) = (Vec::new(), Vec::new(), String::new());
        for message in Message::parse_stream(output.stdout.as_slice()).flatten() {
            match message {
                Message::CompilerArtifact(artifact)
                    if self.metadata.workspace_members.contains(&artifact.package_id)
                        && is_program(&artifact.target) =>
                {
                    let is_library = |file: &&cargo_metadata::camino::Utf8PathBuf| {
                        matches!(file.extension(), Some("rlib" | "so" | "dylib" | "dll" | "a"))
                    };
                    let library = artifact.filenames.iter().find(is_library);
                    files.extend(artifact.executable.as_ref().or(library).map(PathBuf::from));
                    targets.push(artifact.target);
                }
                Message::CompilerMessage(said) if said.message.level == DiagnosticLevel::Error => {
                    errors.extend(said.message.rendered);
                }
                _ => {}
            }
        }
        // Cargo reports them as they finish, and their order decides which definition comes first.
        files.sort();
        files.dedup();
        let failure = (!output.status.success()).then(|| {
            let log = String::from_utf8_lossy(&output.stderr);
            match log.find("error") {
                _ if !errors.is_empty() => first_lines(&errors),
                Some(start) => first_lines(&log[start..]),
                None => output.status.to_string(),
            }
        });
        Built { files, targets, failure }
    }

    /// A sentence for each program that Cargo passed over because its features are off.
    fn left_out(&self, built: &Built) -> Vec<String> {
        let folder = self.manifest.parent().unwrap_or(&self.manifest);
        let packages = self.metadata.workspace_packages().into_iter();
        let inside = packages.filter(|package| package.manifest_path.starts_with(folder));
        let is_left_out = |target: &&Target| {
            target.is_bin()
                && !target.required_features.is_empty()
                && built.targets.iter().all(|other| other.src_path != target.src_path)
        };
        let sentence = |target: &Target| {
            let features = target.required_features.join(",");
            format!("`{}` is built only with Cargo's `--features {features}`", target.name)
        };
        inside.flat_map(|package| &package.targets).filter(is_left_out).map(sentence).collect()
    }
}

fn profile(flags: &[OsString]) -> &str {
    let mut words = flags.iter().filter_map(|flag| flag.to_str());
    while let Some(word) = words.next() {
        match word.strip_prefix("--profile") {
            Some("") => return words.next().unwrap_or("dev"),
            Some(joined) => return joined.trim_start_matches('='),
            None if word == "--release" || has_short_release(word) => return "release",
            None => {}
        }
    }
    "dev"
}

/// `-r`, alone or among other short flags as in `-qr`.
fn has_short_release(word: &str) -> bool {
    word.strip_prefix('-')
        .is_some_and(|flags| flags.trim_start_matches(['q', 'v']).starts_with('r'))
}

/// Runs in the project's folder, from which Cargo and rustup find its settings and toolchain.
fn cargo(manifest: &Path, subcommand: &str) -> Command {
    let program = std::env::var_os("CARGO").filter(|program| !program.is_empty());
    let mut command = Command::new(program.unwrap_or("cargo".into()));
    command.current_dir(manifest.parent().unwrap_or(manifest)).stdin(Stdio::null());
    command.arg(subcommand).arg("--manifest-path").arg(manifest);
    command
}

fn run(command: &mut Command) -> Result<Output, Error> {
    command.output().map_err(|error| {
        let program = command.get_program().display();
        let message = format!("cannot run `{program}`: {error}. Install Rust, or set $CARGO");
        Error::new(ErrorKind::Tool, message)
    })
}
