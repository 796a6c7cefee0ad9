//! This command's own JSON, so that a saved report can be a baseline.

use serde::Deserialize;

use crate::dump::{Context, Dump, Extent, Names, Origin, Parents, invalid};
use crate::usage::Usage;
use slabfit_binary::Error;

#[derive(Deserialize)]
struct Report {
    schema: u32,
    dumps: Vec<SavedDump>,
}

#[derive(Deserialize)]
struct SavedDump {
    pid: Option<u32>,
    time: Option<String>,
    complete: bool,
    #[serde(default)]
    notes: Vec<String>,
    total_bytes: Option<u64>,
    used_bytes: Option<u64>,
    measuring_query: Option<serde::de::IgnoredAny>,
    groups: Vec<Node>,
    tree: Option<Node>,
}

#[derive(Deserialize)]
struct Node {
    name: Option<String>,
    ident: Option<Box<str>>,
    hidden: bool,
    count: u32,
    total_bytes: Option<u64>,
    used_bytes: Option<u64>,
    #[serde(default)]
    children: Vec<Node>,
}

pub(super) fn begins_in(head: &str) -> bool {
    head.trim_start().starts_with('{')
        && head.contains("\"dumps\"")
        && head.contains("\"context_count\"")
}

pub(super) fn read(text: &str, file: &str) -> Result<Vec<Dump>, Error> {
    let report: Report = serde_json::from_str(text)
        .map_err(|cause| invalid(format!("this saved report is damaged or incomplete: {cause}")))?;
    if report.schema != 1 {
        return Err(invalid(format!(
            "this report has schema {}, so it needs a newer layout",
            report.schema
        )));
    }
    let mut names = Names::default();
    let numbered = report.dumps.into_iter().zip(1..);
    numbered.map(|(dump, number)| dump.restore(format!("{file}#{number}"), &mut names)).collect()
}

impl SavedDump {
    fn restore(self, source: String, names: &mut Names) -> Result<Dump, Error> {
        let has_tree = self.tree.is_some();
        let roots = self.tree.map_or(self.groups, |root| vec![root]);
        let mut pending: Vec<_> = roots.into_iter().rev().map(|node| (node, None)).collect();
        let (mut contexts, mut parents) = (Vec::new(), Parents::new());
        while let Some((node, parent)) = pending.pop() {
            let usage = Usage::of_known(node.total_bytes, node.used_bytes)
                .ok_or_else(|| invalid("a context has no size, or uses more bytes than it has"))?;
            pending
                .extend(node.children.into_iter().rev().map(|child| (child, Some(contexts.len()))));
            let name =
                names.share(node.name.as_deref().unwrap_or("(left out of the saved report)"));
            contexts.push(Context {
                ident: node.ident,
                count: node.count,
                hidden: node.hidden,
                ..Context::new(name, usage)
            });
            parents.push(parent);
        }
        // The first note of an incomplete dump has the reason between a colon and its last sentence.
        let reason =
            self.notes.first().and_then(|note| Some(note.split_once(": ")?.1.rsplit_once(". ")?.0));
        let why = || reason.unwrap_or("the saved report says so").to_owned();
        let extent = match (self.complete, self.total_bytes.or(self.used_bytes)) {
            (_, None) => Extent::CutShort(why()),
            (false, _) => Extent::Partial(why()),
            (true, _) => Extent::Whole,
        };
        let parents = if has_tree { Ok(parents) } else { Err("the saved report has none") };
        let origin = Origin { source, pid: self.pid, time: self.time };
        let mut dump = Dump::new(origin, contexts, parents, extent)?;
        if self.measuring_query.is_some() {
            dump.mark_measuring_query();
        }
        Ok(dump)
    }
}
