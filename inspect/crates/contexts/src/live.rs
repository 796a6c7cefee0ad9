//! Reads a running server through `psql`, so that password files, services and TLS just work.
//!
//! The view shows only the backend that reads it. The script and both readings therefore go through
//! one `psql` process, and each reading records its PID to prove that they met the same backend.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use super::conninfo::Conninfo;
use super::dump::Dump;
use super::read::{Reading, read_file};
use super::secrets;
use slabfit_binary::{Error, ErrorKind, Remedy};

const QUERY: &str =
    "SELECT pg_catalog.pg_backend_pid() AS pid, * FROM pg_catalog.pg_backend_memory_contexts";

/// A running PostgreSQL server.
///
/// ```no_run
/// let (psql, script) = ("psql".as_ref(), Some("warm.sql".as_ref()));
/// let reading = slabfit_contexts::Server { conninfo: "service=shop", psql, script }.read()?;
/// let [before, after] = &reading.dumps[..] else { unreachable!() };
/// # Ok::<(), slabfit_binary::Error>(())
/// ```
pub struct Server<'a> {
    /// A libpq connection string or address.
    pub conninfo: &'a str,
    /// The `psql` to connect with.
    pub psql: &'a Path,
    /// A file of SQL to run between two readings.
    pub script: Option<&'a Path>,
}

impl Server<'_> {
    /// One dump of a new backend, or with a script one from before it and one from after.
    pub fn read(&self) -> Result<Reading, Error> {
        let conninfo = Conninfo::parse(self.conninfo)?;
        let folder = slabfit_binary::hooks::temporary_folder()?;
        let [warm_up, before, after] =
            ["warm-up", "before", "after"].map(|f| folder.path().join(f));

        let mut command = Command::new(self.psql);
        command.args(["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"]);
        // Longer errors quote the failing statement, which may set a password.
        command.arg("--set=VERBOSITY=terse").arg(format!("--dbname={}", conninfo.public));
        pass_secrets(&conninfo, folder.path(), &mut command)?;
        // The first reading fills caches of its own, which must not count as the script's doing.
        command.arg(save_view(&warm_up)).arg(save_view(&before));
        if let Some(script) = self.script {
            if !script.exists() {
                let message = format!("cannot read the script {}: no such file", script.display());
                return Err(Error::new(ErrorKind::Io, message));
            }
            command.arg("--file").arg(script).arg(save_view(&after));
        }
        let warnings = run(command, &conninfo)?.into_iter().collect();

        let Some(script) = self.script else {
            let dumps = vec![saved_dump(&before, "a new connection".to_owned())?];
            return Ok(Reading { dumps, warnings });
        };
        let before = saved_dump(&before, format!("before {}", script.display()))?;
        let after = saved_dump(&after, format!("after {}", script.display()))?;
        if before.origin.pid != after.origin.pid {
            return Err(Error::tool(
                "the two readings reached different backends, so they cannot be compared. Connect \
                 directly instead of through a transaction pooler, and keep \\connect out of the script",
            ));
        }
        Ok(Reading { dumps: vec![before, after], warnings })
    }
}

/// By ways that other users cannot see: the environment, or a service file in a private folder.
fn pass_secrets(conninfo: &Conninfo, folder: &Path, command: &mut Command) -> Result<(), Error> {
    const SERVICE: &str = "slabfit";
    let mut entries = String::new();
    for (keyword, secret) in &conninfo.secrets {
        if keyword == "password" {
            command.env("PGPASSWORD", secret);
        } else if conninfo.names_a_service
            || std::env::var_os("PGSERVICE").is_some()
            || secret.contains('\n')
        {
            let message = format!(
                "{keyword} cannot be kept out of psql's arguments here. Put it in the service's own entry"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        } else {
            entries += &format!("{keyword}={secret}\n");
        }
    }
    if !entries.is_empty() {
        // A temporary file is made for its owner alone to read.
        let write = || {
            let file = tempfile::NamedTempFile::new_in(folder)?;
            std::fs::write(&file, format!("[{SERVICE}]\n{entries}"))?;
            Ok(file.into_temp_path().keep()?)
        };
        let file = write().map_err(|error| Error::io(folder, &error))?;
        command.env("PGSERVICEFILE", file).env("PGSERVICE", SERVICE);
    }
    Ok(())
}

/// `\copy` writes the same file whatever output settings the script leaves behind.
fn save_view(file: &Path) -> String {
    let file = file.display().to_string().replace('\'', "''");
    format!("--command=\\copy ({QUERY}) TO '{file}' WITH (FORMAT csv, HEADER)")
}

/// Gives what psql had to say, if anything.
fn run(mut command: Command, conninfo: &Conninfo) -> Result<Option<String>, Error> {
    let output = command.stdin(Stdio::null()).stdout(Stdio::null()).output().map_err(|error| {
        let program = command.get_program().display();
        match error.kind() {
            io::ErrorKind::NotFound => {
                Error::tool(format!("cannot find {program}. Install PostgreSQL's client, or "))
                    .advising(Remedy::NamePsql)
            }
            _ => Error::tool(format!("cannot run psql: {error}")),
        }
    })?;
    let said = String::from_utf8_lossy(&output.stderr);
    let remedy = remedy(&said);
    let mut said = said.trim().to_owned();
    let given = conninfo.secrets.iter().map(|(_, secret)| secret.clone());
    for secret in given.chain(std::env::var("PGPASSWORD")) {
        said = secrets::without_parts(&said, &secret);
    }
    if !output.status.success() {
        return Err(Error::tool(format!("psql failed:\n{said}{remedy}")));
    }
    Ok((!said.is_empty()).then(|| format!("psql said:\n{said}")))
}

fn remedy(complaint: &str) -> &'static str {
    if !complaint.contains("backend_memory_contexts") {
        ""
    } else if complaint.contains("does not exist") {
        "\nThe view needs PostgreSQL 14 or later."
    } else {
        "\nReading the view takes a superuser or, from PostgreSQL 15, the role pg_read_all_stats."
    }
}

fn saved_dump(file: &Path, source: String) -> Result<Dump, Error> {
    let mut reading = read_file(file, None)
        .map_err(|error| error.within(format_args!("no reading from {source}")))?;
    let mut dump =
        reading.dumps.pop().ok_or_else(|| Error::tool("the server returned no contexts"))?;
    dump.origin.source = source;
    Ok(dump)
}
