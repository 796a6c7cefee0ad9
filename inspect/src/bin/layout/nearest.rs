//! Words for the valid name that a misspelt one is closest to.

use slabfit_layout::{Suggestion, names};

use crate::render::text::printable;

/// ` Did you mean `x`?`, with its leading space, or nothing if there are no names.
pub(crate) fn suggestion<'a>(wrong: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    worded(names::nearest(wrong, valid).as_ref())
}

/// As [`suggestion`], for a name that a library found.
pub(crate) fn worded(nearest: Option<&Suggestion>) -> String {
    match nearest {
        Some(found) if found.is_close() => format!(" Did you mean `{}`?", printable(found.name())),
        Some(found) => format!(" The nearest name is `{}`.", printable(found.name())),
        None => String::new(),
    }
}
