//! Patterns for the names of types.

use aho_corasick::AhoCorasick;
use wildmatch::WildMatch;

use crate::catalog::Definition;

const WILDCARDS: [char; 2] = ['*', '?'];

/// Text in which `*` stands for any text and `?` for any character. It matches a whole name, or
/// one less its leading scopes.
///
/// ```
/// use slabfit_binary::Pattern;
///
/// assert!(Pattern::new("Pg*").matches("db::PgStat"));
/// assert!(!Pattern::new("Pg*").matches("Vec<db::PgStat>"));
/// assert!(Pattern::new("PgStat*").is_narrower_than(&Pattern::new("Pg*")));
/// ```
#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    compiled: WildMatch,
}

impl Pattern {
    /// Text without wildcards matches only itself.
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), compiled: WildMatch::new(text) }
    }

    /// As [`new`](Self::new), but text without wildcards matches any name that contains it.
    pub fn searching(text: &str) -> Self {
        if text.contains(WILDCARDS) { Self::new(text) } else { Self::new(&format!("*{text}*")) }
    }

    /// Whether it has a `*` or a `?`.
    pub fn has_wildcards(&self) -> bool {
        self.text.contains(WILDCARDS)
    }

    /// Whether it matches this qualified name.
    pub fn matches(&self, name: &str) -> bool {
        let scopes = &name[..name.find('<').unwrap_or(name.len())];
        let mut inner = scopes.match_indices("::").map(|(at, _)| &name[at + 2..]);
        self.compiled.matches(name) || inner.any(|name| self.compiled.matches(name))
    }

    /// Whether it matches the definition's name or one of its aliases.
    pub fn picks(&self, definition: &Definition) -> bool {
        definition.names().any(|name| self.matches(name))
    }

    /// Of two that match one type, whether this says more about it. A name is narrower than any
    /// pattern, and a pattern is narrower than one that matches all that it does and more.
    pub fn is_narrower_than(&self, other: &Self) -> bool {
        other.has_wildcards()
            && (!self.has_wildcards() || (other.covers(self) && !self.covers(other)))
    }

    fn covers(&self, other: &Self) -> bool {
        // A `?` here must not stand for a whole `*` there, so each `*` is tried at two lengths.
        self.matches(&other.text) && self.matches(&other.text.replace('*', "**"))
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    /// The text without its wildcards.
    pub(super) fn letters(&self) -> String {
        self.text.replace(WILDCARDS, "")
    }

    /// Text that every matching name contains.
    fn longest_literal(&self) -> &str {
        self.text.split(WILDCARDS).max_by_key(|piece| piece.len()).unwrap_or_default()
    }
}

/// Tries many patterns on a name in about the time of one.
pub(super) struct PatternSet<'a> {
    patterns: &'a [Pattern],
    /// Finds each pattern's longest literal. `None` if there are too many to compile.
    literals: Option<AhoCorasick>,
}

impl<'a> PatternSet<'a> {
    pub(super) fn new(patterns: &'a [Pattern]) -> Self {
        Self {
            patterns,
            literals: AhoCorasick::new(patterns.iter().map(Pattern::longest_literal)).ok(),
        }
    }

    /// The indexes of the patterns that match any of the names.
    pub(super) fn matching<'n>(&self, names: impl Iterator<Item = &'n str>) -> Vec<usize> {
        let mut matching = Vec::new();
        for name in names {
            let mut candidates: Vec<usize> = match &self.literals {
                Some(literals) => {
                    literals.find_overlapping_iter(name).map(|it| it.pattern().as_usize()).collect()
                }
                None => (0..self.patterns.len()).collect(),
            };
            candidates.sort_unstable();
            candidates.dedup();
            matching.extend(candidates.into_iter().filter(|&at| self.patterns[at].matches(name)));
        }
        matching.sort_unstable();
        matching.dedup();
        matching
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_agrees_with_its_patterns_one_by_one() {
        let mut random = fastrand::Rng::with_seed(15);
        let mut text = |pieces: &[&str]| -> String {
            (0..random.usize(1..5)).map(|_| pieces[random.usize(..pieces.len())]).collect()
        };
        let patterns: Vec<_> =
            (0..60).map(|_| Pattern::new(&text(&["a", "b", "*", "?"]))).collect();
        let set = PatternSet::new(&patterns);
        for _ in 0..200 {
            let name = text(&["a", "b", "ab", "::", "<"]);
            let expected: Vec<usize> = (0..60).filter(|&at| patterns[at].matches(&name)).collect();
            assert_eq!(set.matching([name.as_str()].into_iter()), expected, "{name}");
        }
    }

    #[test]
    fn only_a_pattern_that_says_more_is_narrower() {
        let is_narrower = |a, b| Pattern::new(a).is_narrower_than(&Pattern::new(b));
        for (narrow, wide) in [("Big", "B*"), ("Pg*", "*"), ("a?", "a*"), ("db::Pg*", "Pg*")] {
            assert!(is_narrower(narrow, wide) && !is_narrower(wide, narrow), "{narrow}");
        }
        for (a, b) in [("Pg*", "*State"), ("a*", "a**"), ("a", "b")] {
            assert!(!is_narrower(a, b) && !is_narrower(b, a), "{a}");
        }
    }
}
