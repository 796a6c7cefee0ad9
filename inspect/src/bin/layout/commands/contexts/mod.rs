//! Memory-context dumps: reading them, and working out where the memory went.
//!
//! Every input form ends in `read` as the same [`Dump`](dump::Dump). The analyses take dumps and
//! return values, and `report` and `json` only format those.

pub(crate) mod change;
mod command;
pub(crate) mod dump;
pub(crate) mod groups;
pub(crate) mod json;
pub(crate) mod live;
pub(crate) mod outline;
mod picture;
pub(crate) mod read;
pub(crate) mod report;
pub(crate) mod secrets;
pub(crate) mod share;

pub(crate) use command::{Args, run};

/// Everything that one run reports.
pub(crate) struct Findings<'a> {
    pub(crate) dumps: &'a [dump::Dump],
    /// The dump to show in full. There is none where the dumps are of several backends.
    pub(crate) subject: Option<&'a dump::Dump>,
    pub(crate) comparison: Option<change::Comparison<'a>>,
    pub(crate) trends: Vec<change::Trend<'a>>,
    pub(crate) share: Option<share::Share<'a>>,
    /// How the dumps were taken, where that limits what they show.
    pub(crate) method: Option<&'static str>,
    /// `None` unless the user set it, because each format has its own default.
    pub(crate) top: Option<usize>,
    pub(crate) depth: Option<usize>,
}
