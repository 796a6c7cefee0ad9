//! PostgreSQL's RelationData, against sizes that gcc gave.

use serde_json::{Value, json};

use crate::support::{Folder, column, corpus, number};

const PLAN: &str = "plan relationdata-pg18.v1.snapshot relationdata-pg18.toml";

#[test]
fn the_plan_gives_the_compilers_sizes() {
    let steps = &Folder::new().json(&format!("{PLAN} --allocator pg18-aset"))["steps"];
    assert_eq!(column(steps, "best_size"), [440, 312, 304, 248, 240, 240]);
    assert_eq!(column(steps, "size")[..2], [488, 376]);
    let chunks: Vec<Value> =
        column(steps, "fit").iter().map(|fit| fit[0]["chunk_bytes"].clone()).collect();
    assert_eq!(chunks, [520, 520, 520, 264, 264, 264]);
    for (step, arms) in [(1, [208, 128]), (3, [152, 128]), (4, [144, 128]), (5, [144, 120])] {
        assert_eq!(column(&steps[step]["unions"][0]["arms"], "size"), arms);
    }
    assert_eq!(steps[3]["side_structs"][0]["size"], 72);
    // The side struct takes a chunk of 128 + 8 in one relation out of 100.
    assert_eq!(steps[3]["cost"][0]["bytes_per_object"], 265.36);
    assert!(column(&steps[1]["unions"][0]["new_overlaps"], "a").contains(&json!("table.rd_rules")));
}

#[test]
fn a_pair_that_only_a_later_step_makes_is_in_the_final_overlaps() {
    let folder = Folder::new();
    let union = "union.table = 'rd_rules..rd_rsdesc'\nunion.index = 'rd_index..rd_opcintype'";
    let plan = format!("type = 'RelationData'\n[[step]]\n{union}\n[[step]]\nremove = 'rd_index'");
    folder.write("plan.toml", plan);
    let report = folder.json("plan relationdata-pg18.v1.snapshot plan.toml");
    let pair = json!({"a": "table.rd_rules", "b": "index.rd_indextuple"});
    let has_it = |pairs: &Value| pairs.as_array().unwrap().contains(&pair);
    assert!(!has_it(&report["steps"][1]["unions"][0]["new_overlaps"]));
    assert!(has_it(&report["overlaps"]) && has_it(&report["declared_overlaps"]));
}

#[test]
fn the_report_reads_well() {
    insta::assert_snapshot!(Folder::new().run(PLAN).text());
}

#[test]
fn each_steps_saving_adds_up_across_processes() {
    let report = Folder::new().json(&format!("{PLAN} --processes 200"));
    assert_eq!(report["current"][0]["total_bytes"], 520 * 8731 * 200);
    for allocator in 0..2 {
        let costs: Vec<Value> =
            column(&report["steps"], "cost").iter().map(|cost| cost[allocator].clone()).collect();
        let saved: u64 = costs.iter().map(|cost| number(cost, "saved_bytes")).sum();
        assert_eq!(
            number(&report["current"][allocator], "total_bytes") - saved,
            number(&costs[5], "total_bytes")
        );
    }
}

fn emitted_c_compiles(pg_config: &str, edits: &str) -> String {
    let folder = Folder::new();
    let emitted = folder
        .run(&format!("plan pg:utils/rel.h {edits} --pg-config '{pg_config}' --emit c"))
        .text();
    let headers = folder.tool(pg_config, &["--includedir-server"]);
    let source = format!("#include \"postgres.h\"\n#include \"utils/rel.h\"\n{emitted}");
    folder.compile("planned.o", &source, &["-I", headers.trim()]);
    emitted
}

const PG_CONFIG_15: &str = "/usr/lib/postgresql/15/bin/pg_config";

#[test]
#[ignore = "needs the corpus"]
fn emitted_c_compiles_against_the_corpus_headers() {
    let emitted = emitted_c_compiles(&corpus("pg18/bin/pg_config"), "relationdata-pg18.toml");
    assert!(emitted.contains("sizeof(struct RelationData_planned) == 240"));
}

#[test]
#[ignore = "needs postgresql-server-dev-15"]
fn emitted_c_compiles_against_postgres_15() {
    let edits = "RelationData --retype rd_refcnt=int16 --bitfields rd_isvalid,rd_isnailed \
        --union table=rd_rules,trigdesc --union index=rd_index,rd_indam --outline rd_partkey,rd_partdesc";
    assert!(emitted_c_compiles(PG_CONFIG_15, edits).contains("int16 rd_refcnt;"));
}

#[test]
#[ignore = "needs postgresql-server-dev-15"]
fn postgres_15_against_18_is_explained_member_by_member() {
    let line = format!(
        "diff pg:utils/rel.h relationdata-pg18.v1.snapshot RelationData --pg-config {PG_CONFIG_15}"
    );
    insta::assert_snapshot!(Folder::new().run(&line).text());
}
