//! The JSON of one listed type.

use serde::Serialize;
use slabfit_binary::Appraisal;
use slabfit_layout::{Allocator, BestSize};

use crate::json::Summary;

#[derive(Serialize)]
pub(super) struct Entry<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    savings: Vec<Saving>,
}

#[derive(Serialize)]
struct Saving {
    allocator: String,
    bytes_per_object: Option<f64>,
    careful_bytes_per_object: Option<f64>,
}

impl<'a> Entry<'a> {
    pub(super) fn new(each: &Appraisal<'a>, allocators: &[Allocator]) -> Self {
        let (best, careful) = (each.best_size, each.careful_size);
        let saving = |&allocator: &Allocator| {
            let at = |size: Option<BestSize>| each.saving_under(allocator, size?);
            Saving {
                allocator: allocator.to_string(),
                bytes_per_object: at(best),
                careful_bytes_per_object: at(careful),
            }
        };
        Self {
            summary: Summary::new(each.definition, &each.coverage, [best, careful], &[]),
            savings: allocators.iter().map(saving).collect(),
        }
    }
}
