//! The report of `layout contexts`, for people.

mod changes;
mod detail;
mod share;
mod summary;

use slabfit_inspect::contexts::Usage;

use super::Findings;
use crate::render::text::{grouped, percent};
use crate::render::{Column, Document};

const DEFAULT_TOP: usize = 10;
const DEFAULT_DEPTH: usize = 5;

/// `with_picture` is for HTML, because a picture holds every context and is costly to build.
pub(crate) fn document(findings: &Findings, with_picture: bool) -> anyhow::Result<Document> {
    let top = findings.top.unwrap_or(DEFAULT_TOP);
    let mut document = Document::new("Memory contexts");
    if let Some(method) = findings.method {
        document.line(method);
    } else if findings.dumps.len() > 1 {
        summary::write(&mut document, findings);
    }
    if let Some(comparison) = &findings.comparison {
        changes::write_comparison(&mut document, comparison, top);
    }
    changes::write_trends(&mut document, &findings.trends, top);
    if let Some(dump) = findings.subject {
        detail::write_totals(&mut document, dump);
        if with_picture && !dump.contexts().is_empty() {
            document.figure(super::picture::icicle(dump)?);
        }
        detail::write_tables(&mut document, dump, top, findings.depth.unwrap_or(DEFAULT_DEPTH));
    }
    if let Some(share) = &findings.share {
        share::write(&mut document, share);
    }
    Ok(document)
}

/// Used always stands beside total: a context that was emptied keeps its blocks.
fn usage_columns() -> [Column; 4] {
    ["Total", "Used", "Unused", "Used %"].map(Column::number)
}

fn usage_cells(usage: Usage) -> [String; 4] {
    [
        grouped(usage.total),
        grouped(usage.used),
        grouped(usage.unused()),
        percent(usage.used, usage.total),
    ]
}

/// Such as `(12 more names)`.
fn remainder_label(count: usize, noun: &str) -> String {
    format!("({} more {noun}{})", grouped(count as u64), if count == 1 { "" } else { "s" })
}
