//! What psql is given, seen by a script that stands in for it.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn no_secret_is_among_psqls_arguments() {
    let folder = tempfile::tempdir().unwrap();
    let psql = folder.path().join("psql");
    let script = "#!/bin/sh\ncd \"${0%/*}\"; echo \"$@\" > arguments\n\
                  { echo \"$PGPASSWORD\"; cat \"${PGSERVICEFILE:-/dev/null}\"; } > secrets; exit 1";
    std::fs::write(&psql, script).unwrap();
    std::fs::set_permissions(&psql, PermissionsExt::from_mode(0o755)).unwrap();
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    for (conninfo, secret) in [
        ("dbname=shop password='a horse'", "a horse\n"),
        ("postgresql://me:a%20horse@/shop", "a horse\n"),
        ("postgresql:///shop?password=horse", "horse\n"),
        ("dbname=shop sslpassword=horse", "sslpassword=horse\n"),
    ] {
        contexts(&["--connect", conninfo, "--psql", psql.to_str().unwrap()])
            .fails_with("psql failed");
        let arguments = read("arguments");
        assert!(arguments.contains("shop") && !arguments.contains("horse"), "{arguments}");
        assert!(read("secrets").contains(secret), "{conninfo}");
    }
}
