//! `layout contexts`: where a backend's memory went.

mod command;
mod json;
mod picture;
mod report;

use slabfit_contexts::{Comparison, Dump, Share, Trend};

pub(crate) use command::{Args, run};

/// Everything that one run reports.
pub(crate) struct Findings<'a> {
    pub(crate) inputs: Vec<String>,
    pub(crate) dumps: &'a [Dump],
    /// The dump to show in full. There is none where the dumps are of several backends.
    pub(crate) subject: Option<&'a Dump>,
    pub(crate) comparison: Option<Comparison<'a>>,
    pub(crate) trends: Vec<Trend<'a>>,
    pub(crate) share: Option<Share<'a>>,
    /// Why the allocator's figures in the share may not hold.
    pub(crate) warnings: Vec<String>,
    /// How the dumps were taken, where that limits what they show.
    pub(crate) method: Option<&'static str>,
    /// `None` unless the user set it, because each format has its own default.
    pub(crate) top: Option<usize>,
    pub(crate) depth: Option<usize>,
}
