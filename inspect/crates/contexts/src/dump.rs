//! One backend's contexts at one moment, whatever form they were written in.

use std::sync::Arc;

use super::usage::Usage;
use slabfit_binary::{Error, ErrorKind};

/// The root of every PostgreSQL process's tree.
pub(crate) const TOP_CONTEXT: &str = "TopMemoryContext";

/// Every backend has it. It is the last line of a dump, and up to PostgreSQL 17 the view's last row.
pub(crate) const ERROR_CONTEXT: &str = "ErrorContext";

/// One line or row of a dump.
#[derive(Clone, Debug)]
pub struct Context {
    /// What kind of context it is, such as `index info`.
    pub name: Arc<str>,
    /// Which statement, function or index it is for.
    pub ident: Option<Box<str>>,
    /// Without the children.
    pub usage: Usage,
    /// How many contexts the line stands for.
    pub count: u32,
    /// The line sums up children that the server did not print one by one.
    pub hidden: bool,
    pub(super) is_measuring: bool,
}

impl Context {
    pub(super) fn new(name: Arc<str>, usage: Usage) -> Self {
        Self { name, ident: None, usage, count: 1, hidden: false, is_measuring: false }
    }
}

/// Shares the few distinct names among the many contexts.
#[derive(Default)]
pub(crate) struct Names(foldhash::HashSet<Arc<str>>);

impl Names {
    pub(crate) fn share(&mut self, name: &str) -> Arc<str> {
        if let Some(known) = self.0.get(name) {
            return Arc::clone(known);
        }
        let name: Arc<str> = name.into();
        self.0.insert(Arc::clone(&name));
        name
    }
}

/// Each context's parent, by index. Exactly one has none, and there are no cycles.
pub(crate) type Parents = Vec<Option<usize>>;

/// How much of the backend a dump covers, with the evidence where that is not all of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Nothing is known to be missing.
    Whole,
    /// Sound rows that are not all there are, as `LIMIT` or `WHERE` leaves them.
    Partial(String),
    /// Something was lost on the way, so the sums mean nothing.
    CutShort(String),
}

/// Where and when a dump was taken.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The file and line, or the moment of a live reading.
    pub source: String,
    /// The backend's process.
    pub pid: Option<u32>,
    /// As the log gives it, without the time zone.
    pub time: Option<String>,
}

/// One backend's contexts at one moment.
#[derive(Clone, Debug)]
pub struct Dump {
    /// Where and when it was taken.
    pub origin: Origin,
    /// Its lines or rows, in their order.
    pub contexts: Vec<Context>,
    /// The tree, or why it cannot be recovered.
    pub(crate) parents: Result<Parents, &'static str>,
    /// How much of the backend it covers.
    pub extent: Extent,
    /// The sum over `contexts`.
    pub usage: Usage,
    /// What was assumed in reading it.
    pub(crate) notes: Vec<String>,
}

impl Dump {
    pub(crate) fn new(
        origin: Origin,
        contexts: Vec<Context>,
        parents: Result<Parents, &'static str>,
        extent: Extent,
    ) -> Result<Self, Error> {
        contexts
            .iter()
            .try_fold(0_u64, |sum, context| sum.checked_add(context.usage.total))
            .ok_or_else(|| {
                invalid("the sizes add up to more than 64 bits can hold, so the dump is damaged")
            })?;
        let usage = contexts.iter().map(|context| context.usage).sum();
        Ok(Self { origin, contexts, parents, extent, usage, notes: Vec::new() })
    }

    /// The contexts that the dump names.
    pub fn listed_count(&self) -> u64 {
        self.count(false)
    }

    /// The contexts that the server only summed up.
    pub fn hidden_count(&self) -> u64 {
        self.count(true)
    }

    fn count(&self, hidden: bool) -> u64 {
        let chosen = self.contexts.iter().filter(|context| context.hidden == hidden);
        chosen.map(|context| u64::from(context.count)).sum()
    }

    /// Whether its sums mean nothing.
    pub fn is_cut_short(&self) -> bool {
        matches!(self.extent, Extent::CutShort(_))
    }

    /// Such as `PID 27855, server.log:12`.
    pub fn label(&self) -> String {
        match self.origin.pid {
            Some(pid) => format!("PID {pid}, {}", self.origin.source),
            None => self.origin.source.clone(),
        }
    }

    /// What a reader must know before trusting the figures.
    pub fn caveats(&self) -> Vec<String> {
        let extent = match &self.extent {
            Extent::Whole => None,
            Extent::Partial(why) => Some(format!(
                "These rows are an incomplete view of the backend: {why}. The figures cover only them."
            )),
            Extent::CutShort(why) => Some(format!(
                "This dump is incomplete: {why}. The figures cover only what could be read."
            )),
        };
        let tree =
            self.parents.as_ref().err().map(|why| format!("The tree cannot be recovered: {why}."));
        let size = match (self.usage.total(), self.usage.used()) {
            (None, _) => Some("The rows have no total_bytes, so only the used bytes are known."),
            (_, None) => {
                Some("The rows have no used_bytes or free_bytes, so how much is used is unknown.")
            }
            _ => None,
        };
        let notes = size.map(str::to_owned).into_iter().chain(self.notes.iter().cloned());
        extent.into_iter().chain(tree).chain(notes).collect()
    }
}

/// For a dump that says something impossible, or too little.
pub(super) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Damaged, message)
}
