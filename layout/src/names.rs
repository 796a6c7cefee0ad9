//! Names: their parts, which spellings are one type, and which name a misspelling meant.

use std::borrow::Cow;

/// The words that C's own arithmetic types are spelled with.
pub const ARITHMETIC_WORDS: [&str; 11] = [
    "signed", "unsigned", "char", "short", "int", "long", "__int128", "float", "double", "_Bool",
    "_Complex",
];

/// One spelling for the many of an arithmetic type: `unsigned long` for `long unsigned int`.
pub fn canonical_name(name: &str) -> Cow<'_, str> {
    let words = || name.split(' ');
    let is_arithmetic = words().all(|word| ARITHMETIC_WORDS.contains(&word) || word == "complex");
    if !is_arithmetic || name == "complex" {
        return name.into();
    }
    let count = |wanted: &str| words().filter(|word| *word == wanted).count();
    let mut spelled = Vec::new();
    spelled.extend((count("_Complex") + count("complex") > 0).then_some("_Complex"));
    spelled.extend((count("signed") > 0 && count("char") > 0).then_some("signed"));
    for word in ["unsigned", "short", "long", "char", "__int128", "float", "double", "_Bool"] {
        spelled.extend(std::iter::repeat_n(word, count(word)));
    }
    if matches!(spelled[..], [] | ["unsigned"]) {
        spelled.push("int");
    }
    spelled.join(" ").into()
}

/// Equal for two names of one scalar type. Unlike [`canonical_name`] it is not for writing code,
/// because it also takes C's `_Bool` for the `bool` of C23 and C++.
pub fn scalar_identity(name: &str) -> Cow<'_, str> {
    if name == "_Bool" { "bool".into() } else { canonical_name(name) }
}

/// Whether a C++ class is in `std`, or in a namespace that is reserved for the compiler's libraries.
pub fn is_standard_class(name: &str) -> bool {
    let namespace = name.split_once("::").map_or("", |(first, _)| first);
    namespace == "std" || (namespace.starts_with("__") && !namespace.contains('<'))
}

/// Whether a class or a function is an instance of one of the standard library's templates.
pub fn is_standard_template(name: &str) -> bool {
    is_standard_class(name) && name.contains('<')
}

/// `struct page` as `page`.
pub fn without_keyword(name: &str) -> &str {
    let (name, keywords) = (name.trim(), ["struct ", "union ", "class ", "enum "]);
    keywords.iter().find_map(|keyword| name.strip_prefix(keyword)).unwrap_or(name).trim()
}

/// A qualified name without its scopes: `ns::map<int, ns::key>` as `map<int, ns::key>`.
pub fn last_segment(name: &str) -> &str {
    // From the end, because an earlier scope such as `operator<<` need not balance its brackets.
    let (bytes, mut depth) = (name.as_bytes(), 0_usize);
    for index in (1..bytes.len()).rev() {
        match (bytes[index - 1], bytes[index]) {
            (b'-', b'>') => {}
            (_, b'>' | b')' | b']') => depth += 1,
            (_, b'<' | b'(' | b'[') => depth = depth.saturating_sub(1),
            (b':', b':') if depth == 0 => return &name[index + 1..],
            _ => {}
        }
    }
    name
}

/// The [`last_segment`] without its template arguments: `ns::map<int, ns::key>` as `map`.
pub fn stem(name: &str) -> &str {
    last_segment(name).split('<').next().unwrap_or_default().trim_end()
}

/// Splits at the commas that are in no brackets.
pub fn split_arguments(list: &str) -> Vec<&str> {
    let (mut depth, mut previous) = (0_u32, ' ');
    let is_separator = |character: char| {
        match character {
            '>' if previous == '-' => {}
            '<' | '(' | '[' => depth += 1,
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        previous = character;
        character == ',' && depth == 0
    };
    list.split(is_separator).map(str::trim).filter(|each| !each.is_empty()).collect()
}

/// The [`likeness`] of a name that holds the wrong one whole is at least this.
pub const VERY_ALIKE: f64 = 0.7;
const ALIKE: f64 = 0.5;

/// From 0 to 1, by the edits between the names, whatever their case.
pub fn likeness(wrong: &str, name: &str) -> f64 {
    let (wrong, name) = (wrong.to_lowercase(), name.to_lowercase());
    let longer = wrong.len().max(name.len()).max(1) as f64;
    if wrong.len() > 2 && name.contains(&wrong) {
        return VERY_ALIKE + (1.0 - VERY_ALIKE) * wrong.len() as f64 / longer;
    }
    1.0 - strsim::osa_distance(&wrong, &name) as f64 / longer
}

/// The valid name that is most like `wrong`, unless there are none.
pub fn nearest<'a>(wrong: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<Suggestion> {
    let scored = valid.into_iter().map(|name| (likeness(wrong, name), name));
    let (score, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1)))?;
    Some(Suggestion { name: name.to_owned(), is_close: score >= ALIKE })
}

/// The valid name that is most like one that was not found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suggestion {
    name: String,
    is_close: bool,
}

impl Suggestion {
    /// A name that was surely meant.
    pub(crate) fn close(name: String) -> Self {
        Self { name, is_close: true }
    }

    /// The valid name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is so alike that it was probably meant.
    pub fn is_close(&self) -> bool {
        self.is_close
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_scalar_are_identical() {
        let same = [
            ("long unsigned int", "unsigned long"),
            ("signed int", "int"),
            ("_Bool", "bool"),
            ("complex float", "float _Complex"),
        ];
        for (a, b) in same {
            assert_eq!(scalar_identity(a), scalar_identity(b));
        }
        for (a, b) in [("signed char", "char"), ("long", "long long"), ("dyn A + B", "A + dyn B")] {
            assert_ne!(scalar_identity(a), scalar_identity(b));
        }
    }

    #[test]
    fn a_stem_is_the_last_name_outside_any_arguments() {
        assert_eq!(stem("std::map<a::b, c<d>>::iterator"), "iterator");
        assert_eq!(stem("std::LazyLock<a::T, fn() -> a::T<u8>>"), "LazyLock");
        assert_eq!(stem("(anonymous namespace)::operator<<::Guard<a::B>"), "Guard");
    }

    #[test]
    fn the_nearest_name_allows_for_case_swaps_and_parts() {
        let valid = ["rd_index", "rd_indextuple", "CacheMemoryContext", "ErrorContext", "size"];
        let meant = |wrong| nearest(wrong, valid).map(|found| (found.name, found.is_close));
        assert_eq!(meant("RD_INDEX"), Some(("rd_index".into(), true)));
        assert_eq!(meant("szie"), Some(("size".into(), true)));
        assert_eq!(meant("cache"), Some(("CacheMemoryContext".into(), true)));
        assert!(!meant("qqq").unwrap().1);
        assert_eq!(nearest("size", []), None);
    }
}
