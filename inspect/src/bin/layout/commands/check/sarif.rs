//! Breaches as SARIF 2.1.0, which code scanning services read.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use slabfit_binary::normalised;
use slabfit_layout::Origin;

use super::judge::{Finding, Outcome};
use super::wording;

/// The key, what a breach of it means, and what to do.
const RULES: [(&str, &str, &str); 7] = [
    (
        "max_size",
        "A type is larger than its budget.",
        "`layout plan` shows what an edit would save.",
    ),
    (
        "max_padding",
        "A type has more padding than its budget.",
        "`layout inspect` shows its holes and the best order of its members.",
    ),
    (
        "max_cache_lines",
        "A type takes more cache lines than its budget.",
        "`layout inspect` shows what each line holds.",
    ),
    (
        "max_bytes",
        "A type takes a larger chunk from an allocator than its budget.",
        "`layout fit` shows the size at which the chunk gets smaller.",
    ),
    (
        "no_overlap",
        "Members that must stay apart share bytes.",
        "Move one of them out of the union, or both into the same arm.",
    ),
    (
        "no_growth",
        "A type is larger than in the baseline.",
        "`layout diff` shows what grew. If that is meant, take the snapshot again.",
    ),
    (
        "abi",
        "Code that was compiled against the baseline would misread a type.",
        "Put a new member in a hole or at the end, and a new enumerator last. Keep the old ones.",
    ),
];

const ESCAPED_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) fn log(outcome: &Outcome) -> Value {
    let repository = Repository::around_here();
    let rules = RULES.map(|(id, meaning, remedy)| {
        json!({
            "id": id,
            "shortDescription": {"text": meaning},
            "fullDescription": {"text": format!("{meaning} The budget's key `{id}` forbids that.")},
            "help": {"text": remedy, "markdown": remedy},
        })
    });
    let results: Vec<Value> = outcome.findings.iter().map(|it| result(it, &repository)).collect();
    let notice = |warning: &String| json!({"level": "warning", "message": message(warning)});
    let notices: Vec<Value> = outcome.warnings.iter().map(notice).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "layout", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": notices}],
            "results": results,
        }],
    })
}

fn result(finding: &Finding, repository: &Repository) -> Value {
    let budget = Origin::new(&*finding.place.source, finding.place.line);
    let source = finding.breach.origin().unwrap_or(&budget);
    let [source, budget] = [source, &budget].map(|origin| repository.location(origin));
    json!({
        "ruleId": finding.rule,
        "level": "error",
        "message": message(&format!("{}.", wording::breach(&finding.breach))),
        "locations": [{"physicalLocation": source}],
        "relatedLocations": [{"id": 1, "physicalLocation": budget, "message": {"text": "The budget."}}],
    })
}

/// Brackets would make a link, and braces a placeholder.
fn message(text: &str) -> Value {
    let text = text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

struct Repository {
    root: PathBuf,
    here: PathBuf,
}

impl Repository {
    /// The checkout that the current folder is in, or else that folder.
    fn around_here() -> Self {
        let here = std::env::current_dir().unwrap_or_default();
        let root = here.ancestors().find(|folder| folder.join(".git").exists());
        Self { root: root.unwrap_or(&here).to_owned(), here }
    }

    fn location(&self, origin: &Origin) -> Value {
        let path = self.relative(origin).unwrap_or_else(|| origin.path().into());
        let text = path.to_string_lossy().replace('\\', "/");
        let mut uri = utf8_percent_encode(&text, ESCAPED_IN_URI).to_string();
        if path.is_absolute() {
            uri = format!("file:///{}", uri.trim_start_matches('/'));
        }
        let mut location = json!({"artifactLocation": {"uri": uri}});
        if let Some(line @ 1..) = origin.line() {
            location["region"] = json!({"startLine": line});
        }
        location
    }

    /// The path from the root, by which a service finds the file. `None` for one outside.
    fn relative(&self, origin: &Origin) -> Option<PathBuf> {
        let path = PathBuf::from(origin.path());
        let from_here = normalised(&self.here.join(&path));
        if let Ok(real) = from_here.canonicalize() {
            let inside = from_here.strip_prefix(&self.root).or(real.strip_prefix(&self.root));
            return inside.ok().map(Path::to_owned);
        }
        // It was built elsewhere, as in a container, so the longest ending that is here will do.
        let mut rest = path.components();
        while !rest.as_path().as_os_str().is_empty() {
            if rest.as_path().is_relative() && self.root.join(rest.as_path()).is_file() {
                return Some(normalised(rest.as_path()));
            }
            rest.next();
        }
        let as_recorded = Some(Path::new(origin.file())).filter(|file| file.is_relative());
        from_here.strip_prefix(&self.root).ok().or(as_recorded).map(Path::to_owned)
    }
}
