//! The report of `layout contexts`, for people.

mod changes;
mod detail;
mod share;
mod summary;

use slabfit_contexts::{Dump, Usage};

use super::Findings;
use crate::render::Document;
use crate::render::text::{counted, grouped, percent};

const DEFAULT_TOP: usize = 10;
const DEFAULT_DEPTH: usize = 5;
/// Beyond this many, and beyond `--top`, backends get only their row in the summary.
const BACKENDS_IN_DETAIL: usize = 20;

/// `is_page` is for HTML, which has room for more, and for pictures that hold every context.
pub(crate) fn document(findings: &Findings, is_page: bool) -> anyhow::Result<Document> {
    let top = findings.top.unwrap_or(DEFAULT_TOP);
    let mut document = Document::new("Memory contexts");
    findings.inputs.iter().for_each(|input| document.input(input));
    if let Some(method) = findings.method {
        document.line(method);
    } else if findings.dumps.len() > 1 {
        summary::write(&mut document, findings);
    }
    if let Some(comparison) = &findings.comparison {
        changes::write_comparison(&mut document, comparison, top);
    }
    changes::write_trends(&mut document, &findings.trends, top);

    let is_alone = findings.subject.is_some();
    let dumps: Vec<&Dump> = match findings.subject {
        Some(dump) => vec![dump],
        None => {
            summary::ranked_backends(findings.dumps).iter().map(|backend| backend.latest).collect()
        }
    };
    let (shown, rest) = dumps.split_at(top.max(BACKENDS_IN_DETAIL).min(dumps.len()));
    for dump in shown {
        detail::write_totals(&mut document, dump, is_alone && findings.comparison.is_none());
        if is_page && let Some(picture) = super::picture::icicle(dump)? {
            document.figure(picture);
        }
        detail::write_consumers(&mut document, dump, top);
        if is_page || is_alone {
            detail::write_others(&mut document, dump, top, findings.depth.unwrap_or(DEFAULT_DEPTH));
        }
    }
    if !rest.is_empty() {
        let others = counted(rest.len() as u64, "smaller backend");
        document.line(format!("A higher --top adds the breakdowns of {others}."));
    }
    if let Some(share) = &findings.share {
        share::write(&mut document, share, &findings.warnings);
    }
    Ok(document)
}

/// A size, or a dash where the dump does not give it.
fn bytes_cell(bytes: Option<u64>) -> String {
    bytes.map_or("-".to_owned(), grouped)
}

fn percent_cell(part: Option<u64>, whole: Option<u64>) -> String {
    part.zip(whole).map_or("-".to_owned(), |(part, whole)| percent(part, whole))
}

/// Used always stands beside total: a context that was emptied keeps its blocks.
fn usage_cells(usage: Usage) -> [String; 2] {
    [usage.total(), usage.used()].map(bytes_cell)
}

/// Such as `(12 more names)`.
fn remainder_label(count: usize, noun: &str) -> String {
    format!("({} more {noun}{})", grouped(count as u64), if count == 1 { "" } else { "s" })
}
