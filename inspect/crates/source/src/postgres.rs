//! `pg:HEADER`: an installed PostgreSQL's server headers, for when its binary is stripped.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::compiler::{self, Dialect, Settings, Source};
use super::project;
use slabfit_binary::{Error, ErrorKind, Remedy};
use slabfit_binary::{Input, Origin};

const PACKAGES: &str =
    "postgresql-server-dev-NN on Debian and Ubuntu, or postgresqlNN-devel on Red Hat";

/// The unit that follows the headers. It leaves a mark in the object if they ask for checks, which
/// only they can tell: Meson records no configure options.
const PROBE: &str = "#if defined(USE_ASSERT_CHECKING) || defined(MEMORY_CONTEXT_CHECKING)
const char slabfit_has_assertions[] = \"slabfit: has assertions\";
#endif
";
const PROBE_MARK: &[u8] = b"slabfit: has assertions";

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
    let mut folders = project::search_path(user_flags);
    folders.push(directory.to_owned());
    // Every server header assumes that postgres.h came first.
    for header in ["postgres.h"].into_iter().chain(headers.split(',').map(str::trim)) {
        let Some(path) =
            folders.iter().map(|folder| folder.join(header)).find(|path| path.is_file())
        else {
            let message = format!(
                "there is no header `{header}` in {}; give its path from there, as in pg:utils/rel.h",
                directory.display()
            );
            return Err(Error::new(ErrorKind::Io, message));
        };
        flags.extend(["-include".into(), path.into()]);
    }
    let flags = compiler::with_user_flags(flags, user_flags);
    let settings = Settings { dialect: Dialect::C, program: None, flags };
    let mut input = compiler::compile(Source::Text(PROBE), &settings, &format!("pg:{headers}"))?;
    let is_marked = memchr::memmem::find(&input.open()?.1, PROBE_MARK).is_some();
    if let Origin::Compiled(compiled) = &mut input.origin {
        let digits = version.split(|c: char| !c.is_ascii_digit()).find(|part| !part.is_empty());
        compiled.postgres_version = digits.and_then(|digits| digits.parse().ok());
        compiled.has_assertions = is_marked || configuration.contains("--enable-cassert");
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
