//! `pg:` against a real installation.

use crate::support::{Scratch, assert_says, items};

const PG_CONFIG: &str = "/usr/lib/postgresql/15/bin/pg_config";

#[test]
#[ignore = "needs postgresql-server-dev-15"]
fn relation_data_of_version_15() {
    let scratch = Scratch::new();
    let document =
        scratch.json(&["inspect", "pg:utils/rel.h", "RelationData", "--pg-config", PG_CONFIG]);
    let entry = &document["types"][0];
    assert_eq!(entry["file"], "utils/rel.h");
    assert_eq!(entry["size"], 464);
    assert_eq!((items(&entry["members"]).len(), items(&entry["holes"]).len()), (66, 8));
    assert_eq!(entry["padding_bits"], 36 * 8);
    assert_eq!(entry["best_order"]["size"], 432);
    assert_eq!(entry["best_order"]["members"][0], "rd_node");
    assert_eq!(entry["fit"][0]["allocator"], "pg15-aset");
    assert_eq!(entry["fit"][0]["chunk_bytes"], 528);

    let missing = scratch.refusal(&["list", "pg:rel.h", "--pg-config", PG_CONFIG]);
    assert_says(&missing, &["no header `rel.h`", "pg:utils/rel.h"]);
}
