//! Agreement on real programs. `--nocapture` shows the figures that `docs/benchmarks.md` quotes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use slabfit_inspect::{Catalog, Reader};
use slabfit_layout::{Allocator, Record};

const LAYOUT: &str = env!("CARGO_BIN_EXE_layout");

fn corpus(file: &str) -> PathBuf {
    let default = || std::env::home_dir().unwrap().join(".cache/slabfit-corpus");
    std::env::var_os("SLABFIT_CORPUS").map_or_else(default, PathBuf::from).join(file)
}

fn read(path: &Path) -> Catalog {
    let catalog = Reader::new().read_all(path).unwrap();
    assert!(catalog.is_complete(), "{:?}", catalog.warnings());
    catalog
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The text of each type, which ends with the only kind of line that starts with a brace.
fn declarations(text: &str) -> Vec<String> {
    let lines: Vec<&str> = text.lines().collect();
    lines.split_inclusive(|line| line.starts_with('}')).map(|lines| lines.join("\n")).collect()
}

/// The name of a type that pahole printed, and the bit offset of each of its own members.
fn name_and_offsets(declaration: &str) -> (&str, Vec<u64>) {
    let own = declaration.lines().filter(|line| !line.starts_with("\t\t"));
    let offsets = own.filter_map(|line| {
        let numbers = line.split_once(';')?.1.trim_start().strip_prefix("/*")?;
        let first = |text: &str| text.split_whitespace().next().unwrap().parse::<u64>().unwrap();
        Some(match numbers.split_once(':') {
            Some((bytes, bits)) => first(bytes) * 8 + first(bits),
            None => first(numbers) * 8,
        })
    });
    (declaration.split(' ').nth(1).unwrap(), offsets.collect())
}

fn offsets(record: &Record) -> Vec<u64> {
    record.members().iter().map(|member| member.offset().unwrap().get()).collect()
}

fn agrees_with_pahole(file: &str) {
    let path = corpus(file);
    let pahole = |flag| output(Command::new("pahole").args(["-Fdwarf", "-c64", flag]).arg(&path));
    let catalog = read(&path);
    let records = catalog.definitions().iter().map(|each| (each.name(), each.record()));
    let ours: HashSet<_> = records.map(|(name, each)| (name, each.size(), offsets(each))).collect();

    let (sizes, plain) = (pahole("--sizes"), declarations(&pahole("-c64")));
    assert!(plain.len() > 900 && plain.len() == sizes.lines().count());
    let mut members = 0;
    for (row, declaration) in sizes.lines().zip(&plain) {
        let (name, offsets) = name_and_offsets(declaration);
        let size = row.strip_prefix(name).unwrap().split('\t').nth(1).unwrap().parse().unwrap();
        members += offsets.len();
        assert!(ours.contains(&(name, size, offsets)), "{row}\n{declaration}");
    }
    println!("{file}: {} sizes and {members} offsets agree", plain.len());

    let all = catalog.definitions().len();
    let placed =
        catalog.definitions().iter().filter(|each| each.record().doubt().is_none()).count();
    println!("{file}: placement reproduces {placed} of {all}");
    assert!(placed * 100 >= all * 99);

    for flag in ["-c64", "-E", "--hex"] {
        let theirs = if flag == "-c64" { plain.clone() } else { declarations(&pahole(flag)) };
        let ours = declarations(&output(Command::new(LAYOUT).args(["pahole", flag]).arg(&path)));
        let ours: HashSet<String> = ours.into_iter().collect();
        let same = theirs.iter().filter(|text| ours.contains(*text)).count();
        println!("{file} {flag}: {same} of {} are identical", theirs.len());
        assert!(same * 100 >= theirs.len() * 99);
    }
}

#[test]
#[ignore = "needs the corpus and pahole"]
fn corpus_postgres_agrees_with_pahole() {
    agrees_with_pahole("pg18/bin/postgres");
}

#[test]
#[ignore = "needs the corpus and pahole"]
fn corpus_vmlinux_agrees_with_pahole() {
    agrees_with_pahole("vmlinux");
}

#[test]
#[ignore = "needs the corpus and pahole"]
fn corpus_xfs_agrees_with_pahole() {
    agrees_with_pahole("xfs.ko");
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_libstdcxx_has_no_hole_larger_than_its_type() {
    let catalog = read(&corpus("libstdc++.so"));
    assert!(catalog.definitions().len() > 1000);
    for definition in catalog.definitions() {
        let (coverage, bits) = (definition.record().coverage(), definition.record().size() * 8);
        let fits = coverage.holes().iter().all(|hole| hole.end().get() <= bits);
        assert!(fits && coverage.padding().get() <= bits, "{}", definition.name());
    }
    println!("libstdc++: {} types", catalog.definitions().len());
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_relation_data_is_the_same_from_the_binary_and_the_header() {
    let folder = tempfile::tempdir().unwrap();
    let header = folder.path().join("header.snapshot");
    let mut command = Command::new(LAYOUT);
    command.args(["snapshot", "pg:utils/rel.h", "RelationData", "-o"]).arg(&header);
    output(command.arg("--pg-config").arg(corpus("pg18/bin/pg_config")));
    let aset: Allocator = "pg18-aset".parse().unwrap();
    for input in [corpus("pg18/bin/postgres"), header] {
        let catalog = Reader::new().read_named(input, &["RelationData"]).unwrap();
        let [definition] = catalog.find("RelationData").unwrap()[..] else { panic!("not one") };
        let record = definition.record();
        let (coverage, best) = (record.coverage(), record.best_size().unwrap().size());
        assert_eq!((record.size(), record.members().len(), best), (488, 69, 440));
        assert_eq!((coverage.holes().len(), coverage.padding().get()), (11, 50 * 8));
        assert_eq!([488, best].map(|size| aset.fit(size).unwrap().chunk_bytes()), [520, 520]);
    }
}

#[test]
#[ignore = "needs the corpus and objcopy"]
fn corpus_btf_agrees_with_dwarf() {
    let folder = tempfile::tempdir().unwrap();
    let btf = folder.path().join("btf");
    let mut command = Command::new("objcopy");
    output(command.args(["-O", "binary", "--only-section=.BTF"]).arg(corpus("vmlinux")).arg(&btf));
    let (btf, dwarf) = (read(&btf), read(&corpus("vmlinux")));
    assert!(btf.definitions().len() > 7000);
    let shape = |record: &Record| {
        let members = record.members().iter().map(|each| (each.name(), each.range()));
        format!("{} {:?}", record.size(), members.collect::<Vec<_>>())
    };
    for (one, other) in [(&btf, &dwarf), (&dwarf, &btf)] {
        // BTF merges unnamed structs that are alike, which leaves their typedefs as aliases.
        let mut known = HashSet::new();
        for each in other.definitions() {
            let names = each.aliases().iter().map(String::as_str).chain([each.name()]);
            known.extend(names.map(|name| (name, shape(each.record()))));
        }
        for each in one.definitions() {
            assert!(known.contains(&(each.name(), shape(each.record()))), "{}", each.name());
        }
    }
    println!("vmlinux: BTF agrees on {} types", dwarf.definitions().len());
}
