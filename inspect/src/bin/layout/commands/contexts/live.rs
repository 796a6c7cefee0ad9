//! Reads a running server through `psql`, so that password files, services and TLS just work.
//!
//! The view shows only the backend that reads it. The script and both readings therefore go through
//! one `psql` process, and each reading records its PID to prove that they met the same backend.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context as _, bail, ensure};

use super::dump::Dump;
use super::{read, secrets};
use crate::render;

const QUERY: &str =
    "SELECT pg_catalog.pg_backend_pid() AS pid, * FROM pg_catalog.pg_backend_memory_contexts";

/// One dump, or with a script one from before it and one from after.
pub(crate) fn read(
    psql: &Path,
    conninfo: &str,
    script: Option<&Path>,
) -> anyhow::Result<Vec<Dump>> {
    let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
    let [warm_up, before, after] = ["warm-up", "before", "after"].map(|f| folder.path().join(f));

    let mut command = Command::new(psql);
    command.args(["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"]);
    // Longer errors quote the failing statement, which may set a password.
    command.arg("--set=VERBOSITY=terse").arg(format!("--dbname={conninfo}"));
    // The first reading fills caches of its own, which must not count as the script's doing.
    command.arg(save_view(&warm_up)).arg(save_view(&before));
    if let Some(script) = script {
        ensure!(script.exists(), "cannot read the script {}: no such file", script.display());
        command.arg("--file").arg(script).arg(save_view(&after));
    }
    run(command, conninfo)?;

    let Some(script) = script else {
        return Ok(vec![reading(&before, "a new connection".to_owned())?]);
    };
    let before = reading(&before, format!("before {}", script.display()))?;
    let after = reading(&after, format!("after {}", script.display()))?;
    ensure!(
        before.origin.pid == after.origin.pid,
        "the two readings reached different backends, so they cannot be compared. Connect directly \
         instead of through a transaction pooler, and keep \\connect out of the script"
    );
    Ok(vec![before, after])
}

/// What a reader of a live report must know about it.
pub(crate) fn method(ran_script: bool) -> &'static str {
    if ran_script {
        "The view shows only the connected backend, so it was read before and after the script, all \
         over one connection. The contexts under TopPortalContext include the reading itself, which \
         grows with the number of contexts."
    } else {
        "The view shows only the connected backend, which is new and has done no work. Give it some \
         with --run, or dump another backend to the log with pg_log_backend_memory_contexts(pid)."
    }
}

/// `\copy` writes the same file whatever output settings the script leaves behind.
fn save_view(file: &Path) -> String {
    let file = file.display().to_string().replace('\'', "''");
    format!("--command=\\copy ({QUERY}) TO '{file}' WITH (FORMAT csv, HEADER)")
}

fn run(mut command: Command, conninfo: &str) -> anyhow::Result<()> {
    let output = match command.stdin(Stdio::null()).stdout(Stdio::null()).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => bail!(
            "cannot find {}. Install PostgreSQL's client, or name it with --psql",
            command.get_program().display()
        ),
        result => result.context("cannot run psql")?,
    };
    let said = String::from_utf8_lossy(&output.stderr);
    let remedy = remedy(&said);
    let said = secrets::masked(said.trim(), conninfo);
    ensure!(output.status.success(), "psql failed:\n{said}{remedy}");
    if !said.is_empty() {
        render::warning(&format!("psql said:\n{said}"));
    }
    Ok(())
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

fn reading(file: &Path, source: String) -> anyhow::Result<Dump> {
    let mut dumps = read::file(file, None).with_context(|| format!("no reading from {source}"))?;
    let mut dump = dumps.pop().context("the server returned no contexts")?;
    dump.origin.source = source;
    Ok(dump)
}
