//! What whoever applies a patch has to know about its declaration.

use slabfit_layout::Language;

use super::write::Written;
use crate::declaration::{Declaration, SourceFile, has_word};

pub(super) fn of(declaration: &Declaration, name: &str, written: &Written) -> Vec<String> {
    let mut cautions = Vec::new();
    if declaration.language == Language::Rust && !written.order.is_sorted() {
        cautions.push(format!("Foreign code that shares {name} needs the same change."));
        if has_word(declaration.text(&declaration.head), "Debug") {
            cautions.push("The derived Debug prints the fields in the new order.".to_owned());
        }
    }
    if name.contains('<') {
        cautions.push(format!("The patch changes every instance of the type, and suits {name}."));
    }
    if written.has_renumbered {
        cautions.push("The FIELDNO_ macros are renumbered to match.".to_owned());
    }
    cautions.extend(written.stale_field_numbers.iter().map(|&at| {
        format!(
            "{}: this FIELDNO_ macro may no longer give the member's index.",
            declaration.file.place(at)
        )
    }));
    cautions
}

/// A new type replaces the whole of the old one, qualifiers included.
pub(super) fn lost_qualifiers(file: &SourceFile, patched: &str) -> Option<String> {
    let is_lost = |word: &&str| patched.matches(word).count() < file.text.matches(word).count();
    let word = ["volatile", "_Atomic", "atomic_"].into_iter().find(is_lost)?;
    Some(format!("The patch drops a `{word}`. If that member is retyped, put it in the new type."))
}
