//! `pg:HEADER`: an installed PostgreSQL's server headers, for when its binary is stripped.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, anyhow, bail, ensure};

use super::compiler::{self, Dialect, Object};
use crate::render;

const PACKAGES: &str =
    "postgresql-server-dev-NN on Debian and Ubuntu, or postgresqlNN-devel on Red Hat";

/// Compiles the comma-separated headers. Also gives the server's major version.
pub(super) fn compile(
    headers: &str,
    pg_config: Option<&Path>,
    user_flags: &[OsString],
) -> anyhow::Result<(Object, Option<u32>)> {
    let from_environment =
        std::env::var_os("PG_CONFIG").filter(|path| !path.is_empty()).map(PathBuf::from);
    let pg_config = pg_config.or(from_environment.as_deref()).unwrap_or(Path::new("pg_config"));
    let [directory, version, preprocessor_flags, configuration] = ask(pg_config)?;
    let directory = Path::new(&directory);
    ensure!(
        directory.join("postgres.h").is_file(),
        "the server headers of {version} are not in {}. Install them ({PACKAGES}), or choose \
         another installation with --pg-config",
        directory.display()
    );
    if configuration.contains("--enable-cassert") {
        render::warning(
            "this PostgreSQL is built with assertions, which enlarge chunk headers; the allocator figures are for a production build",
        );
    }

    let mut flags: Vec<OsString> = vec!["-I".into(), directory.into()];
    flags.extend(preprocessor_flags.split_whitespace().map(OsString::from));
    // Origins then read as `utils/rel.h`, the same on every machine.
    let mut prefix_map = OsString::from("-fdebug-prefix-map=");
    prefix_map.extend([directory.as_os_str(), "/=".as_ref()]);
    flags.extend((!directory.to_string_lossy().contains('=')).then_some(prefix_map));
    // Every server header assumes that postgres.h came first.
    for header in ["postgres.h"].into_iter().chain(headers.split(',').map(str::trim)) {
        let path = directory.join(header);
        ensure!(
            path.is_file(),
            "there is no header `{header}` in {}; give its path from there, as in pg:utils/rel.h",
            directory.display()
        );
        flags.extend(["-include".into(), path.into()]);
    }
    flags.extend_from_slice(user_flags);
    // The compiler's standard input is empty, so the unit is the headers alone.
    let object = compiler::compile(Dialect::C, Path::new("-"), &flags, &format!("pg:{headers}"))?;
    let digits = version.split(|c: char| !c.is_ascii_digit()).find(|part| !part.is_empty());
    Ok((object, digits.and_then(|digits| digits.parse().ok())))
}

fn ask(pg_config: &Path) -> anyhow::Result<[String; 4]> {
    let remedy = format!(
        "Install PostgreSQL's server headers ({PACKAGES}), or name its pg_config with --pg-config \
         or $PG_CONFIG"
    );
    let program = pg_config.display();
    let output = Command::new(pg_config)
        .args(["--includedir-server", "--version", "--cppflags", "--configure"])
        .stdin(Stdio::null())
        .output()
        .map_err(|error| anyhow!("cannot run `{program}`: {error}. {remedy}"))?;
    if !output.status.success() {
        bail!(
            "`{program}` failed. {remedy}. It says:\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    let lines: Vec<String> =
        String::from_utf8_lossy(&output.stdout).lines().map(str::to_owned).collect();
    lines
        .try_into()
        .ok()
        .with_context(|| format!("`{program}` does not answer as pg_config does. {remedy}"))
}
