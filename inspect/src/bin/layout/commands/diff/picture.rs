//! How types grew and shrank between two builds.

use slabfit_layout::Record;
use slabfit_layout::diff::TypeChange;

use super::Setting;
use crate::render::Figure;
use crate::render::figures::bars::{self, Bar, Panel};
use crate::render::figures::byte_map;

const MAX_BARS: usize = 12;
/// A diff of more types is about which changed. Naming some brings their maps back.
const MAX_MAPPED_TYPES: usize = 10;
const LINE_BYTES: u64 = 64;

/// `changes` has the largest first.
pub(super) fn sizes(changes: &[TypeChange], setting: &Setting) -> Figure {
    let panel = |title: String, measure: &dyn Fn(&Record) -> Option<f64>| {
        let bar = |change: &TypeChange| {
            let [before, after] =
                [change.before(), change.after()].map(|each| measure(each.record()));
            Some(Bar { label: change.name().to_owned(), before: before?, after: after? })
        };
        Panel { title, bars: changes.iter().take(MAX_BARS).filter_map(bar).collect() }
    };
    let which = if changes.len() > MAX_BARS {
        format!(", for the {MAX_BARS} largest changes")
    } else {
        String::new()
    };
    let mut panels = vec![panel(format!("Size{which}"), &|record| Some(record.size() as f64))];
    for allocator in &setting.allocators {
        let cost = |record: &Record| {
            let tail = if record.has_flexible_tail() { setting.tail? } else { 0 };
            Some(allocator.fit(record.size().checked_add(tail)?).ok()?.cost().per_object())
        };
        panels.push(panel(format!("Bytes per object under {allocator}"), &cost));
    }
    bars::figure(&panels)
}

/// The old and new byte maps of one of `changed_types`, for a browser only.
pub(super) fn maps(change: &TypeChange, changed_types: usize) -> Figure {
    if changed_types > MAX_MAPPED_TYPES {
        return Figure { html: String::new(), text: None };
    }
    byte_map::compared(change, LINE_BYTES)
}
