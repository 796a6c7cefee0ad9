//! The valid name that a misspelt one is closest to.

/// ` Did you mean `x`?`, with its leading space, or nothing if there are no names.
pub(crate) fn suggestion<'a>(wrong: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let wrong = wrong.to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let is_part = wrong.len() > 2 && name.contains(&wrong);
        strsim::normalized_damerau_levenshtein(&wrong, &name) + if is_part { 0.3 } else { 0.0 }
    };
    let scored = valid.into_iter().map(|name| (likeness(name), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1))) {
        Some((0.5.., name)) => format!(" Did you mean `{name}`?"),
        Some((_, name)) => format!(" The nearest name is `{name}`."),
        None => String::new(),
    }
}
