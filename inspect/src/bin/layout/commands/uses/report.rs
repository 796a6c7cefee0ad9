//! Uses in words and as JSON.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;
use slabfit_binary::Catalog;
use slabfit_source::{Use, UseKind, Uses};

use crate::render::text::counted;
use crate::render::{Column, Document, Table};

pub(super) struct Report<'a> {
    name: &'a str,
    catalog: &'a Catalog,
    members: Vec<&'a str>,
    /// The members that a plan puts in a union.
    shared: Vec<&'a str>,
    uses: &'a Uses,
    failures: &'a [String],
    /// The tests and writes of shared members, and then the other uses.
    urgent: Vec<&'a Use>,
    others: Vec<&'a Use>,
}

#[derive(Serialize)]
pub(super) struct Json<'a> {
    incomplete: bool,
    warnings: Vec<&'a String>,
    #[serde(rename = "type")]
    name: &'a str,
    members: &'a [&'a str],
    uses: Vec<Entry<'a>>,
    whole: Vec<Entry<'a>>,
    macros: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    member: &'a str,
    file: Cow<'a, str>,
    line: u32,
    kind: &'static str,
    compiled: bool,
    shares_bytes: bool,
    text: &'a str,
}

impl<'a> Report<'a> {
    pub(super) fn new(
        name: &'a str,
        catalog: &'a Catalog,
        members: Vec<&'a str>,
        shared: Vec<&'a str>,
        uses: &'a Uses,
    ) -> Self {
        let is_urgent = |each: &&Use| {
            matches!(each.kind(), UseKind::Test | UseKind::Write) && shared.contains(&each.member())
        };
        let (urgent, others) = uses.list().iter().partition(is_urgent);
        Self { name, catalog, members, shared, uses, failures: uses.failures(), urgent, others }
    }

    fn all(&self) -> impl Iterator<Item = &'a Use> {
        self.urgent.iter().chain(&self.others).copied()
    }

    pub(super) fn json(&self) -> Json<'_> {
        let entry = |each: &'a Use| Entry {
            member: each.member(),
            file: each.file().to_string_lossy(),
            line: each.line(),
            kind: each.kind().name(),
            compiled: each.is_compiled(),
            shares_bytes: self.shared.contains(&each.member()),
            text: each.text(),
        };
        Json {
            incomplete: !self.failures.is_empty() || !self.catalog.is_complete(),
            warnings: self.catalog.warnings().iter().chain(self.failures).collect(),
            name: self.name,
            members: &self.members,
            uses: self.all().map(entry).collect(),
            whole: self.uses.whole().iter().map(entry).collect(),
            macros: self.uses.macros().iter().map(entry).collect(),
        }
    }

    pub(super) fn document(&self, input: &Path) -> Document {
        let mut document = Document::new(format!("Uses of members of {}", self.name));
        document.input(input.display());
        crate::report::mark_if_incomplete(self.catalog, &mut document);
        let files: BTreeSet<&Path> = self.all().map(Use::file).collect();
        let holds_all = |folder: &&Path| {
            let more = self.uses.whole().iter().chain(self.uses.macros()).map(Use::file);
            files.iter().copied().chain(more).all(|file| file.starts_with(folder))
        };
        let here = Path::new(".").canonicalize().unwrap_or_default();
        let common = files.first().and_then(|file| file.ancestors().skip(1).find(holds_all));
        let root = Some(here.as_path()).filter(holds_all).or(common).unwrap_or(&here);
        document.summary(self.summary(files.len(), (root != here).then_some(root)));
        if self.members.len() > 1 {
            document.table(self.counts());
        }
        if !self.urgent.is_empty() {
            document.heading("Tests and writes of members that now share bytes");
            document.line(
                "Another arm's data can make a test true, and a write destroys that data. Test \
                 which arm is in use first.",
            );
            document.lines(self.listing(&self.urgent, root));
            document.heading("Other uses");
        }
        document.lines(self.listing(&self.others, root));
        for (heading, uses) in [
            ("Copies and clears of the whole object", self.uses.whole()),
            ("Macros of the type's own header", self.uses.macros()),
        ] {
            if !uses.is_empty() {
                document.heading(heading);
                document.lines(self.listing(&uses.iter().collect::<Vec<_>>(), root));
            }
        }
        document
    }

    fn summary(&self, files: usize, root: Option<&Path>) -> Vec<String> {
        let lines = |is_wanted: fn(&&Use) -> bool| {
            let lines: BTreeSet<_> =
                self.all().filter(is_wanted).map(|each| (each.file(), each.line())).collect();
            lines.len() as u64
        };
        let subject = match self.members[..] {
            [member] => format!("{}.{member} is", self.name),
            _ => format!("{} members of {} are", self.members.len(), self.name),
        };
        let (all, files) = (counted(lines(|_| true), "line"), counted(files as u64, "file"));
        let under = root.map(|root| format!(" under {}", root.display())).unwrap_or_default();
        let mut summary = vec![format!("{subject} used on {all} of {files}{under}.")];
        if let left_out @ 1.. = lines(|each| !each.is_compiled()) {
            let lines = counted(left_out, "line");
            summary.push(format!("This build leaves out {lines} of those, matched by name alone and marked \"not compiled\"."));
        }
        if !self.failures.is_empty() {
            let files = counted(self.failures.len() as u64, "file");
            summary.push(format!("The list is incomplete: {files} did not compile."));
        }
        summary
    }

    fn counts(&self) -> Table {
        let kinds = [UseKind::Test, UseKind::Read, UseKind::Write, UseKind::Address];
        let headings = ["Tests", "Reads", "Writes", "Addresses"].map(Column::number);
        let mut table = Table::new([Column::code("Member")].into_iter().chain(headings).collect());
        for &member in &self.members {
            let count = |kind| {
                self.all().filter(|each| each.member() == member && each.kind() == kind).count()
            };
            table.row(
                [member.to_owned()]
                    .into_iter()
                    .chain(kinds.map(|kind| count(kind).to_string()))
                    .collect(),
            );
        }
        table
    }

    /// In the form of a compiler's messages, which editors can follow.
    fn listing(&self, uses: &[&Use], root: &Path) -> Vec<String> {
        let line = |each: &&Use| {
            let file = each.file().strip_prefix(root).unwrap_or(each.file()).display();
            let member = if self.members.len() > 1 && !each.member().is_empty() {
                format!(" of {}", each.member())
            } else {
                String::new()
            };
            let note = if each.is_compiled() { "" } else { ", not compiled" };
            let text = each.text().split_whitespace().collect::<Vec<_>>().join(" ");
            format!("{file}:{}: {}{member}{note}: {text}", each.line(), each.kind().name())
        };
        uses.iter().map(line).collect()
    }
}
