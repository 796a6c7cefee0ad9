//! What a patch can break outside the declaration.

use foldhash::HashMap;
use slabfit_layout::Language;

use super::constructors::Constructor;
use super::write::Written;
use crate::declaration::{Declaration, SourceFile};

pub(super) fn of(
    declaration: &Declaration,
    name: &str,
    written: &Written,
    constructors: &[Constructor],
) -> Vec<String> {
    if written.text == declaration.file.text {
        return Vec::new();
    }
    let mut cautions = Vec::new();
    let is_reordered = !written.order.is_sorted();
    if declaration.language != Language::Rust {
        cautions.push(format!(
            "Positional initialisers of {name} may break without a word from the compiler, and so \
             may code that copies or clears a range of its members, and data that is stored or \
             shared in the old layout."
        ));
    } else if is_reordered {
        cautions.push(format!(
            "The fields of {name} will be dropped, and compared by derived traits, in the new \
             order. Foreign code that shares it needs the same change."
        ));
    }
    if declaration.language == Language::Cpp && is_reordered {
        cautions.push(format!(
            "The members of {name} will be initialised, destroyed and taken by structured bindings in the new order."
        ));
        cautions.extend(reordered_constructors(declaration, written, constructors, name));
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

fn reordered_constructors(
    declaration: &Declaration,
    written: &Written,
    constructors: &[Constructor],
    name: &str,
) -> Vec<String> {
    let items = declaration.body.all_items();
    let declarators = items.iter().flat_map(|item| item.declarators());
    let positions: HashMap<&str, usize> =
        declarators.map(|each| (declaration.text(&each.name), each.whole.start)).collect();
    let is_affected = |constructor: &&Constructor| {
        let own = constructor
            .initializers
            .iter()
            .filter_map(|(member, _)| positions.get(member.as_str()));
        let own: Vec<&usize> = own.collect();
        !written.order.iter().filter(|position| own.contains(position)).is_sorted()
    };
    let caution = |constructor: &Constructor| {
        format!(
            "{}: this constructor of {name} will initialise its members in another order. Reorder its list too.",
            constructor.place
        )
    };
    constructors.iter().filter(is_affected).map(caution).collect()
}
