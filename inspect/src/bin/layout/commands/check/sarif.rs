//! Breaches as SARIF 2.1.0, which code scanning services read.

use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};

use super::judge::{Finding, Outcome};
use super::wording;

const RULES: [(&str, &str); 6] = [
    ("max_size", "A type is larger than its budget."),
    ("max_padding", "A type has more padding than its budget."),
    ("max_cache_lines", "A type takes more cache lines than its budget."),
    ("max_bytes", "A type takes a larger chunk from an allocator than its budget."),
    ("no_overlap", "Members that must stay apart share bytes."),
    ("no_growth", "A type is larger than in the baseline."),
];

pub(super) fn log(outcome: &Outcome) -> Value {
    let root = std::env::current_dir().unwrap_or_default();
    let rules = RULES.map(|(id, text)| json!({"id": id, "shortDescription": {"text": text}}));
    let results: Vec<Value> =
        outcome.findings.iter().map(|finding| result(finding, &root)).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "layout", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "results": results,
        }],
    })
}

fn result(finding: &Finding, root: &Path) -> Value {
    let budget = location(&finding.place.source, finding.place.line, root);
    let origin = finding.breach.origin();
    let source = origin.map(|origin| location(origin.file(), origin.line(), root));
    // In a message, brackets make a link.
    let text = wording::breach(&finding.breach)
        .replace('\\', "\\\\")
        .replace('[', "\\[")
        .replace(']', "\\]");
    json!({
        "ruleId": finding.rule,
        "level": "error",
        "message": {"text": format!("{text}.")},
        "locations": [{"physicalLocation": source.as_ref().unwrap_or(&budget)}],
        "relatedLocations": [{"id": 1, "physicalLocation": budget, "message": {"text": "The budget."}}],
    })
}

fn location(file: &str, line: Option<u32>, root: &Path) -> Value {
    let mut location = json!({"artifactLocation": {"uri": uri(file, root)}});
    if let Some(line @ 1..) = line {
        location["region"] = json!({"startLine": line});
    }
    location
}

/// Relative where the file is under `root`, so that a service can find it in the repository.
fn uri(file: &str, root: &Path) -> String {
    let mut path = PathBuf::new();
    for component in Path::new(file).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if path.file_name().is_some() => drop(path.pop()),
            other => path.push(other),
        }
    }
    let path = path.strip_prefix(root).unwrap_or(&path);
    let escaped =
        path.to_string_lossy().replace('\\', "/").bytes().fold(String::new(), |mut uri, byte| {
            match byte {
                _ if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) => {
                    uri.push(byte.into())
                }
                _ => uri += &format!("%{byte:02X}"),
            }
            uri
        });
    if path.is_absolute() {
        format!("file:///{}", escaped.trim_start_matches('/'))
    } else {
        escaped
    }
}
