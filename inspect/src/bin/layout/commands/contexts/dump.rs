//! One backend's contexts at one moment, whatever form they were written in.

use std::iter::Sum;
use std::ops::{Add, AddAssign};
use std::rc::Rc;

use anyhow::Context as _;

/// The root of every PostgreSQL process's tree.
pub(crate) const TOP_CONTEXT: &str = "TopMemoryContext";

/// Bytes taken from the system, and how many of them are in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Usage {
    pub(crate) total: u64,
    /// Never more than `total`.
    pub(crate) used: u64,
}

impl Usage {
    pub(crate) fn unused(self) -> u64 {
        self.total - self.used
    }

    pub(crate) fn checked_add(self, other: Self) -> Option<Self> {
        Some(Self { total: self.total.checked_add(other.total)?, used: self.used + other.used })
    }
}

// Sums within a dump cannot overflow, because `Dump::new` has checked the largest of them.
impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { total: self.total + other.total, used: self.used + other.used }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}

/// One line or row of a dump.
pub(crate) struct Context {
    pub(crate) name: Rc<str>,
    pub(crate) ident: Option<Box<str>>,
    /// Without the children.
    pub(crate) usage: Usage,
    /// How many contexts the line stands for.
    pub(crate) count: u32,
    /// The line sums up children that the server did not print one by one.
    pub(crate) hidden: bool,
}

/// Shares the few distinct names among the many contexts.
#[derive(Default)]
pub(crate) struct Names(foldhash::HashSet<Rc<str>>);

impl Names {
    pub(crate) fn share(&mut self, name: &str) -> Rc<str> {
        if let Some(known) = self.0.get(name) {
            return Rc::clone(known);
        }
        let name: Rc<str> = name.into();
        self.0.insert(Rc::clone(&name));
        name
    }
}

/// Each context's parent, by index. Exactly one has none, and there are no cycles.
pub(crate) type Parents = Vec<Option<usize>>;

/// How much of the backend a dump covers, with the evidence where that is not all of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    Whole,
    /// Sound rows that are not all there are, as `LIMIT` or `WHERE` leaves them.
    Partial(String),
    /// Something was lost on the way, so the sums mean nothing.
    CutShort(String),
}

/// Where and when a dump was taken.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    /// The file and line, or the moment of a live reading.
    pub(crate) source: String,
    pub(crate) pid: Option<u32>,
    pub(crate) time: Option<String>,
}

pub(crate) struct Dump {
    pub(crate) origin: Origin,
    pub(crate) contexts: Vec<Context>,
    /// The tree, or why it cannot be recovered.
    pub(crate) parents: Result<Parents, &'static str>,
    pub(crate) extent: Extent,
    /// The sum over `contexts`.
    pub(crate) usage: Usage,
}

impl Dump {
    pub(crate) fn new(
        origin: Origin,
        contexts: Vec<Context>,
        parents: Result<Parents, &'static str>,
        extent: Extent,
    ) -> anyhow::Result<Self> {
        contexts
            .iter()
            .try_fold(0_u64, |sum, context| sum.checked_add(context.usage.total))
            .context("the sizes add up to more than 64 bits can hold, so the dump is damaged")?;
        let usage = contexts.iter().map(|context| context.usage).sum();
        Ok(Self { origin, contexts, parents, extent, usage })
    }

    pub(crate) fn listed_count(&self) -> u64 {
        self.count(false)
    }

    pub(crate) fn hidden_count(&self) -> u64 {
        self.count(true)
    }

    fn count(&self, hidden: bool) -> u64 {
        let chosen = self.contexts.iter().filter(|context| context.hidden == hidden);
        chosen.map(|context| u64::from(context.count)).sum()
    }

    pub(crate) fn is_cut_short(&self) -> bool {
        matches!(self.extent, Extent::CutShort(_))
    }

    /// Such as `PID 27855, server.log:12`.
    pub(crate) fn label(&self) -> String {
        match self.origin.pid {
            Some(pid) => format!("PID {pid}, {}", self.origin.source),
            None => self.origin.source.clone(),
        }
    }

    /// What a reader must know before trusting the figures.
    pub(crate) fn caveats(&self) -> Vec<String> {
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
        extent.into_iter().chain(tree).collect()
    }
}
