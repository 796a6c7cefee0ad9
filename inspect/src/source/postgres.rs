//! `pg:HEADER`: an installed PostgreSQL's server headers, for when its binary is stripped.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::compiler::{self, Dialect};
use crate::error::{Error, ErrorKind, Remedy};
use crate::input::Input;

const PACKAGES: &str =
    "postgresql-server-dev-NN on Debian and Ubuntu, or postgresqlNN-devel on Red Hat";

/// Compiles the comma-separated headers.
pub(super) fn compile(
    headers: &str,
    pg_config: Option<&Path>,
    user_flags: &[OsString],
) -> Result<Input, Error> {
    let from_environment =
        std::env::var_os("PG_CONFIG").filter(|path| !path.is_empty()).map(PathBuf::from);
    let pg_config = pg_config.or(from_environment.as_deref()).unwrap_or(Path::new("pg_config"));
    let [directory, version, preprocessor_flags, configuration] = ask(pg_config)?;
    let directory = Path::new(&directory);
    if !directory.join("postgres.h").is_file() {
        let message = format!(
            "the server headers of {version} are not in {}. Install them ({PACKAGES}), or ",
            directory.display()
        );
        return Err(Error::new(ErrorKind::Io, message).advising(Remedy::OtherInstallation));
    }

    let mut flags: Vec<OsString> = vec!["-I".into(), directory.into()];
    flags.extend(shlex::Shlex::new(&preprocessor_flags).map(OsString::from));
    // Origins then read as `utils/rel.h`, the same on every machine.
    let mut prefix_map = OsString::from("-fdebug-prefix-map=");
    prefix_map.extend([directory.as_os_str(), "/=".as_ref()]);
    flags.extend((!directory.to_string_lossy().contains('=')).then_some(prefix_map));
    // Every server header assumes that postgres.h came first.
    for header in ["postgres.h"].into_iter().chain(headers.split(',').map(str::trim)) {
        let path = directory.join(header);
        if !path.is_file() {
            let message = format!(
                "there is no header `{header}` in {}; give its path from there, as in pg:utils/rel.h",
                directory.display()
            );
            return Err(Error::new(ErrorKind::Io, message));
        }
        flags.extend(["-include".into(), path.into()]);
    }
    flags.extend_from_slice(user_flags);
    // The compiler's standard input is empty, so the unit is the headers alone.
    let mut input =
        compiler::compile(Dialect::C, Path::new("-"), &flags, &format!("pg:{headers}"))?;
    if let Some(compiled) = &mut input.compiled {
        let digits = version.split(|c: char| !c.is_ascii_digit()).find(|part| !part.is_empty());
        compiled.postgres_version = digits.and_then(|digits| digits.parse().ok());
        if configuration.contains("--enable-cassert") {
            compiled.warnings.push("this PostgreSQL is built with assertions, which enlarge chunk headers; the allocator figures are for a production build".to_owned());
        }
    }
    Ok(input)
}

fn ask(pg_config: &Path) -> Result<[String; 4], Error> {
    let failure = |what: String| {
        Error::tool(format!("{what}. Install PostgreSQL's server headers ({PACKAGES}), or "))
            .advising(Remedy::NamePgConfig)
            .followed_by(" or $PG_CONFIG")
    };
    let program = pg_config.display();
    let output = Command::new(pg_config)
        .args(["--includedir-server", "--version", "--cppflags", "--configure"])
        .stdin(Stdio::null())
        .output()
        .map_err(|error| failure(format!("cannot run `{program}`: {error}")))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(
            failure(format!("`{program}` failed")).followed_by(format_args!(". It says:\n{said}"))
        );
    }
    let lines: Vec<String> =
        String::from_utf8_lossy(&output.stdout).lines().map(str::to_owned).collect();
    lines.try_into().map_err(|_| failure(format!("`{program}` does not answer as pg_config does")))
}
