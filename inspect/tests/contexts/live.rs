//! A real server, in a throwaway cluster that listens only on a socket in its own folder.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

/// The server refuses to run as root.
const NOBODY: u32 = 65534;
const PASSWORD: &str = "right-horse-7";

struct Cluster {
    folder: TempDir,
    programs: PathBuf,
    is_root: bool,
}

/// `$PG_CONFIG` picks the server. Debian keeps its programs off the `PATH`.
fn server_programs() -> PathBuf {
    let pg_config = std::env::var_os("PG_CONFIG").unwrap_or("pg_config".into());
    let stated = Command::new(pg_config).arg("--bindir").output().ok();
    let stated = stated.map(|output| PathBuf::from(String::from_utf8_lossy(&output.stdout).trim()));
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let mut folders =
        stated.into_iter().chain(debian.map(|entry| entry.unwrap().path().join("bin")));
    folders
        .find(|folder| folder.join("initdb").exists())
        .expect("PostgreSQL's server is not installed")
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

impl Cluster {
    fn start(settings: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        if is_root {
            chown(folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let cluster = Self { folder, programs: server_programs(), is_root };
        let initdb = "-D data -U admin -A trust -E UTF8 --no-locale --no-sync".split(' ');
        output_of(cluster.program("initdb").args(initdb));
        let socket = cluster.path("");
        let private =
            format!("listen_addresses = ''\nunix_socket_directories = '{socket}'\nport = 5432\n");
        fs::write(cluster.path("data/postgresql.auto.conf"), private + "fsync = off\n" + settings)
            .unwrap();
        fs::write(
            cluster.path("data/pg_hba.conf"),
            "local all admin trust\nlocal all all scram-sha-256\n",
        )
        .unwrap();
        output_of(cluster.program("pg_ctl").args([
            "start",
            "-w",
            "-D",
            "data",
            "-l",
            "server.log",
        ]));
        cluster
    }

    fn program(&self, name: &str) -> Command {
        let mut command = Command::new(self.programs.join(name));
        command.current_dir(self.folder.path());
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().to_owned()
    }

    fn conninfo(&self, user: &str) -> String {
        format!("host={} port=5432 dbname=postgres user={user}", self.path(""))
    }

    fn script(&self, sql: &str) -> String {
        fs::write(self.path("script.sql"), sql).unwrap();
        self.path("script.sql")
    }

    fn psql(&self, sql: &str) -> String {
        let mut psql = Command::new("psql");
        psql.env("PGCLIENTENCODING", "UTF8").args([
            "-XqAt",
            "-vON_ERROR_STOP=1",
            "-f",
            &self.script(sql),
        ]);
        output_of(psql.arg(self.conninfo("admin")))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.program("pg_ctl").args(["stop", "-D", "data", "-m", "immediate"]).output();
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_script_runs_between_two_readings_of_one_backend() {
    let cluster = Cluster::start("");
    let connect =
        |extra: &[&str]| contexts(&[&["--connect", &cluster.conninfo("admin")], extra].concat());
    assert!(connect(&[]).text().contains("only the connected backend"));

    let prepares: String = (0..40).map(|n| format!("prepare q{n} as select {n};\n")).collect();
    let script = cluster.script(&format!("\\pset format html\n{prepares}select 'noise'"));
    let report = connect(&["--run", &script, "--format", "json"]).json();
    let [before, after] = &report["dumps"].as_array().unwrap()[..] else { panic!("{report}") };
    assert!(before["pid"].is_u64() && before["pid"] == after["pid"]);
    assert!(before["complete"] == true && after["complete"] == true);
    let plans = named(&report["comparison"]["groups"], "CachedPlanSource");
    assert_eq!((number(plans, "old_count"), number(plans, "new_count")), (0, 40));
    assert!(number(&after["measuring_query"], "total_bytes") > 0);
    assert!(connect(&["--run", &script]).text().contains("over one connection"));

    connect(&["--run", &cluster.script("select 1/0")]).fails_with("division by zero");
    connect(&["--run", &cluster.script("\\connect")]).fails_with("different backends");
    connect(&["--run", "absent.sql"]).fails_with("absent.sql");
    connect(&["--psql", &cluster.path("absent")]).fails_with("--psql");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn passwords_work_and_are_never_printed() {
    let cluster = Cluster::start("");
    cluster.psql(&format!("create role app login password '{PASSWORD}'"));
    let app = cluster.conninfo("app");
    let connect = |conninfo: &str| {
        let run = contexts(&["--connect", conninfo]);
        assert!(!format!("{}{}", run.stdout, run.stderr).contains("horse"), "{}", run.stderr);
        run
    };
    connect(&format!("{app} password={PASSWORD}")).fails_with("pg_read_all_stats");
    connect(&format!("{app} password=wrong-horse")).fails_with("authentication failed");
    connect(&format!("{app} password=two horses")).fails_with("is not valid");
    connect(&format!("postgresql://app:%zzhorse@/postgres?host={}", cluster.path("")))
        .fails_with("is not valid");
    cluster.psql("alter role app superuser");
    let address = format!(
        "postgresql://app:right%2Dhorse-7@/postgres?host={}&sslpassword=x",
        cluster.path("")
    );
    assert!(connect(&address).text().contains("CacheMemoryContext"));
    // The server cuts the name, and with it the password, at 63 bytes.
    let name = format!("{}{PASSWORD}", "x".repeat(52));
    connect(&format!("{app} password={PASSWORD} dbname={name}")).fails_with("does not exist");
    assert!(connect(&format!("{app} password={PASSWORD}")).text().contains("CacheMemoryContext"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_way_that_psql_prints_the_view_gives_the_servers_sums() {
    let cluster = Cluster::start("");
    let sums = cluster.psql(
        "prepare q as select 'a | b, \"c\" ''d'' {1} [2]\n\n<b>é日本\\\t; name|x', 1 || 'x',\n 2 as a_long_name;
         create table saved as select * from pg_backend_memory_contexts;
         select count(*), sum(total_bytes), sum(used_bytes) from saved",
    );
    let mut scripts = Vec::new();
    for expanded in ["off", "on"] {
        let mut settings: Vec<String> = [
            "format csv",
            "format csv \\pset csv_fieldsep ;",
            "format unaligned",
            "format unaligned \\f ,",
            "format unaligned \\f '\\t'",
            "null (null)",
            "footer off",
            "t on",
            "format unaligned \\t on",
            "format wrapped \\pset columns 130",
        ]
        .map(str::to_owned)
        .into();
        for style in ["ascii", "old-ascii", "unicode"] {
            settings
                .extend((0..3).map(|border| format!("border {border} \\pset linestyle {style}")));
        }
        scripts.extend(
            settings.iter().map(|setting| format!("\\x {expanded} \\pset {setting}\ntable saved")),
        );
    }
    for query in [
        "select json_agg(saved) from saved",
        "select row_to_json(saved) from saved",
        "select jsonb_pretty(jsonb_agg(saved)) from saved",
    ] {
        let settings = ["border 1", "border 2", "format unaligned", "format csv", "expanded on"];
        scripts.extend(settings.map(|setting| format!("\\pset {setting}\n{query}")));
        scripts.push(format!("copy ({query}) to stdout"));
    }
    scripts.extend(
        ["", "csv", "csv header force quote *"]
            .map(|options| format!("copy saved to stdout {options}")),
    );

    let clean = shape(&dumps_of(cluster.psql("copy saved to stdout csv header"))[0]);
    let is_right = |script: &String| {
        let run = contexts_of(cluster.psql(&format!("\\a \\t off\n{script}")), JSON);
        let dump = &serde_json::from_str::<Value>(&run.stdout).unwrap_or_default()["dumps"][0];
        let found = ["context_count", "total_bytes", "used_bytes"].map(|key| dump[key].to_string());
        found.join("|") == sums.trim()
            && dump["complete"] == true
            && dump["tree"].is_object()
            && shape(dump) == clean
    };
    let wrong: Vec<_> = scripts.iter().filter(|script| !is_right(script)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_leak_shows_in_the_servers_logs() {
    let cluster = Cluster::start(
        "logging_collector = on\nlog_destination = 'stderr,csvlog'\nlog_filename = 'pg.log'\n\
         log_line_prefix = '%a|%l|%c|%n '\nlog_statement = all\n",
    );
    let batch = |n| {
        format!(
            "prepare q{n} as select {n}; select from pg_log_backend_memory_contexts(pg_backend_pid());\n\
             select from pg_sleep(0.05);\n"
        )
    };
    let pid = cluster.psql(&((0..4).map(batch).collect::<String>() + "select pg_backend_pid()"));
    for file in ["data/log/pg.log", "data/log/pg.csv"].map(|name| cluster.path(name)) {
        // The collector writes in its own time.
        let is_written = || fs::read_to_string(&file).unwrap().matches("Grand total").count() == 4;
        (0..100)
            .take_while(|_| !is_written())
            .for_each(|_| std::thread::sleep(Duration::from_millis(100)));
        let report = contexts(&[&file, "--format", "json"]).json();
        let trend = &report["growth"][0];
        assert_eq!(
            (trend["pid"].to_string().as_str(), number(trend, "dump_count")),
            (pid.trim(), 4)
        );
        assert_eq!(
            named(&trend["growing"], "CachedPlanSource")["used_bytes"].as_array().unwrap().len(),
            4
        );
    }
}
