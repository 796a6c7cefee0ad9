//! One dump of a log: its lines as they arrive, and then what they amount to.

use super::message::Subject;
use crate::dump::{Context, Dump, ERROR_CONTEXT, Extent, Names, Origin, Parents, TOP_CONTEXT};
use crate::read::hierarchy;
use crate::usage::Usage;
use slabfit_binary::Error;
use slabfit_binary::text::grouped;

/// Whose dump a line belongs to.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) enum Writer {
    Backend(u32),
    /// A log whose prefix has no PID.
    #[default]
    Unnamed,
    /// An indented dump, which bypasses the log's format.
    Direct,
}

/// A dump whose lines are still arriving.
#[derive(Default)]
pub(super) struct Draft {
    pub(super) writer: Writer,
    /// The number of its first message.
    pub(super) order: u64,
    pub(super) first_line: u64,
    pub(super) pid: Option<u32>,
    pub(super) time: Option<String>,
    pub(super) grand_total: Option<Usage>,
    /// Its total came first, as in a log viewer that shows the newest line at the top.
    pub(super) is_reversed: bool,
    /// It began with "logging memory contexts", so it is in the usual order.
    pub(super) is_announced: bool,
    /// While it seems reversed only because its root came last: the draft that the root starts if
    /// more lines follow.
    pub(super) successor: Option<Box<Draft>>,
    /// Where its latest line ended, not counting blank lines.
    pub(super) last_line: u64,
    /// Other text lay between its lines, and may stand for some that were cut out.
    pub(super) is_interrupted: bool,
    pub(super) contexts: Vec<Context>,
    pub(super) levels: Vec<u32>,
    /// Of an indented dump: the index and the line number of each later line with no indent.
    pub(super) later_roots: Vec<(usize, u64)>,
}

impl Draft {
    pub(super) fn add(
        &mut self,
        line: u64,
        level: u32,
        subject: Subject,
        usage: Usage,
        names: &mut Names,
    ) {
        if self.writer == Writer::Direct && level == 0 && !self.contexts.is_empty() {
            self.later_roots.push((self.contexts.len(), line));
        }
        self.contexts.push(match subject {
            Subject::Context { name, ident } => {
                Context { ident: ident.map(Box::from), ..Context::new(names.share(name), usage) }
            }
            Subject::Hidden { count } => Context {
                count,
                hidden: true,
                ..Context::new(names.share("(hidden children)"), usage)
            },
        });
        self.levels.push(level);
    }

    pub(super) fn ends_with_root(&self) -> bool {
        self.contexts.last().is_some_and(|context| &*context.name == TOP_CONTEXT)
    }

    /// Whether a root at `level` could end this, as a reversed dump that has lost its total.
    pub(super) fn could_end_with_root(&self, level: u32) -> bool {
        !self.is_announced
            && !self.is_reversed
            && !self.levels.is_empty()
            && self.levels.iter().all(|&earlier| earlier > level)
    }

    /// Gives the root to the successor, if there is one, and returns that.
    pub(super) fn give_up_root(&mut self) -> Option<Draft> {
        let mut successor = *self.successor.take()?;
        successor.contexts.extend(self.contexts.pop());
        successor.levels.extend(self.levels.pop());
        successor.last_line = self.last_line;
        self.later_roots.clear();
        self.is_reversed = false;
        Some(successor)
    }

    /// Several, if lines with no indent turn out to be the roots of dumps that lack their totals.
    pub(super) fn finish(mut self, file: &str, names: &mut Names) -> Result<Vec<Dump>, Error> {
        let is_indented = self.levels.iter().any(|&level| level > 0);
        let mut drafts = Vec::new();
        if !self.is_reversed && is_indented && self.sum() != self.grand_total {
            while let Some((start, first_line)) = self.later_roots.pop() {
                drafts.push(Self {
                    writer: self.writer,
                    first_line,
                    grand_total: self.grand_total.take(),
                    contexts: self.contexts.split_off(start),
                    levels: self.levels.split_off(start),
                    ..Self::default()
                });
            }
        }
        drafts.push(self);
        drafts.into_iter().rev().map(|draft| draft.into_dump(file, names)).collect()
    }

    fn sum(&self) -> Option<Usage> {
        self.contexts
            .iter()
            .try_fold(Usage::default(), |sum, context| sum.checked_add(context.usage))
    }

    fn into_dump(mut self, file: &str, names: &mut Names) -> Result<Dump, Error> {
        if self.is_reversed {
            self.contexts.reverse();
            self.levels.reverse();
        }
        let is_old = self.grand_total.is_none() && self.is_whole_dump_of_old_server();
        let extent = if is_old { Extent::Whole } else { self.extent() };
        let enclosing = enclosing_rows(&self.levels);
        for (row, parent) in enclosing.iter().enumerate() {
            if let Some(parent) = parent.filter(|_| self.contexts[row].hidden) {
                let name = format!("(hidden children of {})", self.contexts[parent].name);
                self.contexts[row].name = names.share(&name);
            }
        }
        let root_count = enclosing.iter().filter(|parent| parent.is_none()).count();
        let parents = match hierarchy::depth_first(&self.levels) {
            Some(parents) => Ok(parents),
            None if self.writer != Writer::Direct && extent == Extent::Whole => {
                Err("its lines are out of order")
            }
            // No line is missing, so a level that is skipped is only a wider indent.
            None if extent == Extent::Whole && root_count == 1 => Ok(enclosing),
            None if extent == Extent::Whole
                || self.levels.iter().all(|&level| level == 0) && root_count > 1 =>
            {
                Err("its lines have lost their indentation")
            }
            None => Err("some of its lines are missing"),
        };
        let source = format!("{file}:{}", self.first_line);
        let origin = Origin { source, pid: self.pid, time: self.time };
        self.contexts.shrink_to_fit();
        let mut dump = Dump::new(origin, self.contexts, parents, extent)?;
        if is_old {
            dump.notes.push(
                "Servers this old print no \"Grand total\" to check the sums against.".to_owned(),
            );
        }
        Ok(dump)
    }

    /// The total came with PostgreSQL 9.6. The root's oldest child is printed last.
    fn is_whole_dump_of_old_server(&self) -> bool {
        let is_newer = |context: &Context| {
            context.hidden || context.ident.is_some() || &*context.name == "TopPortalContext"
        };
        let name = |context: Option<&Context>, name| context.is_some_and(|it| &*it.name == name);
        self.writer == Writer::Direct
            && !self.is_interrupted
            && name(self.contexts.first(), TOP_CONTEXT)
            && name(self.contexts.last(), ERROR_CONTEXT)
            && !self.contexts.iter().any(is_newer)
    }

    fn extent(&self) -> Extent {
        let Some(stated) = self.grand_total else {
            let ends_properly =
                self.contexts.last().is_some_and(|last| &*last.name == ERROR_CONTEXT);
            let why = if ends_properly {
                "its \"Grand total\" is missing, so lost lines would not show"
            } else {
                "it ends before its \"Grand total\""
            };
            return Extent::CutShort(why.to_owned());
        };
        let sum = self.sum().unwrap_or_default();
        if sum == stated {
            return Extent::Whole;
        }
        let lacks_root = self.levels.first().is_some_and(|&first| {
            first > 1 || self.levels[1..].iter().any(|&level| level <= first && first > 0)
        });
        let cause = match self.writer {
            _ if self.contexts.is_empty() => "Only that line is there",
            _ if lacks_root && self.pid.is_some() => "Its first lines are missing",
            Writer::Direct if lacks_root => "Its first lines are missing",
            Writer::Unnamed => {
                "Lines were lost, or backends that wrote at once cannot be told apart without %p in \
                 log_line_prefix"
            }
            _ if sum.total > stated.total => "Lines are repeated, or are from another dump",
            _ => "Lines were lost or damaged",
        };
        Extent::CutShort(format!(
            "its lines add up to {} bytes ({} used) but its \"Grand total\" is {} ({} used). {cause}",
            grouped(sum.total),
            grouped(sum.used),
            grouped(stated.total),
            grouped(stated.used),
        ))
    }
}

/// For each row, the nearest one above it that has a lower level.
fn enclosing_rows(levels: &[u32]) -> Parents {
    let mut ancestors: Vec<usize> = Vec::new();
    let enclosing = |(row, &level): (usize, &u32)| {
        while ancestors.pop_if(|above| levels[*above] >= level).is_some() {}
        let parent = ancestors.last().copied();
        ancestors.push(row);
        parent
    };
    levels.iter().enumerate().map(enclosing).collect()
}
