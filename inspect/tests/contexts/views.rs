//! Saved rows of the view, as people and their tools leave them.

use crate::support::*;

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

/// The view of PostgreSQL 14 has no quoted fields here, so its fields can be handled as text.
fn each_row(change: impl Fn(Vec<String>) -> String) -> String {
    each_line(&case("pg14-view.csv"), |line| change(line.split(',').map(str::to_owned).collect()))
}

fn with_marks(field: &str, mark: &str) -> String {
    match field.parse::<u64>() {
        Ok(1000..) => {
            let (high, low) = field.split_at(field.len() - 3);
            format!("{}{mark}{low}", with_marks(high, mark))
        }
        _ => field.to_owned(),
    }
}

#[test]
fn every_form_gives_the_same_tree() {
    let families = [
        ("pg15-view.csv", ["pg15-aligned.txt", "pg15-unaligned.txt", "pg15-json-agg.json"]),
        ("pg18-view.csv", ["pg18-expanded.txt", "pg18-copy.tsv", "pg18-sorted.csv"]),
    ];
    for (csv, others) in families {
        let clean = dumps_of(case(csv));
        for other in others {
            let dumps = dumps_of(case(other));
            assert_eq!(shape(&dumps[0]), shape(&clean[0]), "{other}");
            assert!(
                dumps[0].to_string().contains(r#"'a | b, \"c\" ''d''\n<script>é日本\\"#),
                "{other}"
            );
        }
    }
}

#[test]
fn encodings_titles_and_blank_lines_change_nothing() {
    let query = "Backend memory, Monday\nshop=# select level,\nname, total_bytes, used_bytes, ident\n\
                 from pg_backend_memory_contexts where a || b;\n\n";
    for file in [
        "pg15-aligned.txt",
        "pg15-unaligned.txt",
        "pg15-json-agg.json",
        "pg18-view.csv",
        "pg18-copy.tsv",
        "pg18-expanded.txt",
        "pg18-csvlog.csv",
        "pg18-oom.log",
    ] {
        let text = case(file);
        let clean = dumps_of(&text);
        let utf16 = |bytes: fn(u16) -> [u8; 2]| {
            format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
        };
        let variants: [Vec<u8>; 6] = [
            format!("\u{feff}{text}").into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
            text.replace('\n', "\r\n").into(),
            format!("{query}{text}\nTime: 1.234 ms\nshop=# ").into(),
            format!("\n\n{}", text.replace("\nindex info", "\n\nindex info").trim_end()).into(),
        ];
        for (index, variant) in variants.iter().enumerate() {
            assert!(dumps_of(variant) == clean, "{file}, variant {index}");
        }
    }
}

#[test]
fn spreadsheet_habits_change_nothing() {
    let text = case("pg14-view.csv");
    let clean = dumps_of(&text);
    let (header, rows) = text.split_once('\n').unwrap();
    let without = |column| each_row(|mut row| (row.remove(column), row.join(",")).1);
    let variants = [
        each_row(|row| row.iter().map(|f| with_marks(f, ".")).collect::<Vec<_>>().join(";")),
        each_row(|row| {
            row.iter().map(|f| format!("\"{}\"", with_marks(f, ","))).collect::<Vec<_>>().join(",")
        }),
        each_row(|row| row.into_iter().rev().collect::<Vec<_>>().join("\t")),
        each_row(|row| format!("x,{},,", row.join(","))),
        format!("{}\n{rows}", header.to_uppercase().replace('_', " ")),
        format!("{text},,,,,,,,\nTotal,,,,1940672,,791272,,1149400\n"),
        rows.to_owned(),
        without(2),
        without(4),
        without(6),
        without(8),
    ];
    for (index, variant) in variants.iter().enumerate() {
        assert!(dumps_of(variant) == clean, "variant {index}");
    }
}

#[test]
fn copy_text_needs_no_header() {
    let text = case("pg18-copy.tsv");
    assert!(dumps_of(text.split_once('\n').unwrap().1) == dumps_of(&text));
}

#[test]
fn what_cannot_be_read_is_named() {
    let header = "name,total_bytes,free_bytes,used_bytes\na,10,4,6\n";
    for (text, cause) in [
        ("", "empty"),
        ("hello\n", "no memory-context dump"),
        ("name,free_bytes\na,1\n", "neither a total_bytes nor a used_bytes column"),
        ("name,level,total_bytes\na,0,8,192\n", "quotes around any value"),
        ("total_bytes,used_bytes\n2,1\n", "no name column"),
        ("name,total_bytes,used_bytes,used_bytes\na,3,2,1\n", "two columns are called used_bytes"),
        (&format!("{header}b,1024 kB,4,6\n"), "line 3: total_bytes \"1024 kB\" has a unit"),
        (&format!("{header}b,1.05E+06,4,6\n"), "scientific notation"),
        (&format!("{header}b,10,4,7\n"), "do not add up"),
        (&format!("{header}b,10,,6\n"), "free_bytes is empty"),
        (&format!("{header}b,18446744073709551615,18446744073709551615,0\n"), "more than 64 bits"),
        (
            &each_row(|row| row.iter().map(|f| with_marks(f, ",")).collect::<Vec<_>>().join(",")),
            "is not quoted",
        ),
    ] {
        contexts_of(text, &[]).fails_with(cause);
    }
    contexts(&["absent.csv"]).fails_with("cannot open absent.csv");
}

#[test]
fn a_file_cut_anywhere_is_never_whole() {
    let mut random = fastrand::Rng::with_seed(6);
    for file in [
        "pg15-aligned.txt",
        "pg15-unaligned.txt",
        "pg15-json-agg.json",
        "pg15-view.csv",
        "pg18-view.csv",
        "pg18-copy.tsv",
        "pg18-expanded.txt",
        "pg18-log-truncated.log",
    ] {
        let text = case(file).into_bytes();
        let whole = dumps_of(&text)[0]["total_bytes"].clone();
        for round in 0..16 {
            let from = if round < 10 { 1 } else { text.len() - 200 };
            let mut end = random.usize(from..text.len());
            if round % 2 == 0 {
                end = text[..end].iter().rposition(|&byte| byte == b'\n').map_or(end, |at| at + 1);
            }
            let run = contexts_of(&text[..end], JSON);
            if run.code != 2 {
                let said_so = run.stderr.contains("incomplete");
                let dump = &run.json()["dumps"][0];
                assert!(
                    dump["total_bytes"] == whole || (dump["complete"] == false && said_so),
                    "{file} at {end}"
                );
            }
        }
    }
}

#[test]
fn a_row_lost_in_the_middle_is_noticed() {
    let aligned = each_line(&case("pg15-aligned.txt"), |line| {
        if line.contains("Timezones") { "" } else { line }.to_owned()
    });
    let dump = &dumps_of(aligned)[0];
    assert!(dump["total_bytes"].is_null());
    assert!(dump["notes"][0].as_str().unwrap().contains("counts 162 rows but there are 161"));
    let csv = case("pg14-view.csv").replace("104120,2,2616,0,101504", "104");
    assert!(dumps_of(csv)[0]["total_bytes"].is_null());
}

#[test]
fn without_a_tree_there_are_still_groups() {
    let two_parents =
        case("pg15-sorted.csv") + "CachedPlanSource,,CacheMemoryContext,2,8,1,0,0,8\n";
    for text in [two_parents, case("pg18-top10-unicode.txt")] {
        let report = contexts_of(text, &[]).text();
        assert!(report.contains("The tree cannot be recovered"), "{report}");
        assert!(report.contains("CacheMemoryContext"), "{report}");
    }
    assert_eq!(
        dumps_of(case("pg15-sorted.csv"))[0]["groups"],
        dumps_of(case("pg15-view.csv"))[0]["groups"]
    );
}

#[test]
fn each_table_in_a_file_is_a_dump() {
    for file in ["pg15-aligned.txt", "pg18-view.csv", "pg18-expanded.txt", "pg15-json-agg.json"] {
        let text = case(file);
        let clean = dumps_of(&text).remove(0);
        assert!(dumps_of(text.repeat(2)) == [clean.clone(), clean], "{file}");
    }
}
