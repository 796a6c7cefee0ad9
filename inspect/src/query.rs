//! How a name that a user types is matched against qualified type names.

use slabfit_layout::names::{VERY_ALIKE, likeness};

/// How well a name answers a query. Only the names in the best tier count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tier {
    Exact,
    /// The query leaves out leading scopes.
    Short,
    /// The query leaves out the template arguments too.
    Generic,
}

#[derive(Clone, Debug)]
pub(crate) struct Query {
    pub(crate) text: String,
    /// The last identifier, with which a type's own name must start.
    stem: String,
    compact: String,
    is_absolute: bool,
}

impl Query {
    pub(crate) fn new(typed: &str) -> Self {
        let typed = typed.trim();
        let keywords = ["struct ", "union ", "class ", "enum "];
        let name =
            keywords.iter().find_map(|word| typed.strip_prefix(word)).unwrap_or(typed).trim();
        let text = name.strip_prefix("::").unwrap_or(name);
        Self {
            text: text.to_owned(),
            stem: stem(text).to_owned(),
            compact: compact(text),
            is_absolute: text.len() < name.len(),
        }
    }

    /// A quick test on an unqualified name. It may run on past a terminating NUL.
    pub(crate) fn might_match(&self, own_name: &[u8]) -> bool {
        let starts_with = |prefix: &str| {
            let rest = own_name.strip_prefix(prefix.as_bytes());
            rest.is_some_and(|rest| matches!(rest.first(), None | Some(0 | b'<')))
        };
        starts_with(&self.stem) || (self.text.len() > self.stem.len() && starts_with(&self.text))
    }

    pub(crate) fn tier(&self, name: &str) -> Option<Tier> {
        if name == self.text {
            return Some(Tier::Exact);
        }
        if !name.contains(&self.stem) {
            return None;
        }
        let name = compact(name);
        if name == self.compact {
            return Some(Tier::Exact);
        }
        // Rust's names for pointers and tuples only end with the name of another type.
        if self.is_absolute
            || (name.starts_with(['&', '*', '(', '[']) && !name.starts_with("(anon"))
        {
            return None;
        }
        let ends_with_query = |name: &str| {
            let scopes = name.strip_suffix(&self.compact);
            scopes.is_some_and(|scopes| scopes.is_empty() || scopes.ends_with("::"))
        };
        if ends_with_query(&name) {
            return Some(Tier::Short);
        }
        let without_arguments = last_segment_start(&name) + stem(&name).len();
        ends_with_query(&name[..without_arguments]).then_some(Tier::Generic)
    }

    /// Up to five of `names` that the user may have meant, the nearest first.
    pub(crate) fn near<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
        let wanted = self.stem.to_lowercase();
        let score = |name: &str| {
            // The part that was typed may be a scope or a template argument.
            let compared = if name.to_lowercase().contains(&wanted) { name } else { stem(name) };
            likeness(&wanted, compared).max(likeness(&wanted, stem(name)))
        };
        let scored = names.map(|name| (score(name), name));
        let mut near: Vec<(f64, &str)> = scored.filter(|(score, _)| *score >= VERY_ALIKE).collect();
        near.sort_by(|a, b| b.0.total_cmp(&a.0).then((a.1.len(), a.1).cmp(&(b.1.len(), b.1))));
        near.dedup();
        near.into_iter().take(5).map(|(_, name)| name).collect()
    }
}

/// Compilers and people space template arguments differently.
fn compact(name: &str) -> String {
    name.split_whitespace().collect()
}

fn stem(name: &str) -> &str {
    let last = &name[last_segment_start(name)..];
    last.split('<').next().unwrap_or(last).trim_end()
}

/// Scans from the end, because an earlier scope such as `operator<<` need not balance its brackets.
fn last_segment_start(name: &str) -> usize {
    let bytes = name.as_bytes();
    let mut depth = 0_usize;
    for index in (1..bytes.len()).rev() {
        match (bytes[index - 1], bytes[index]) {
            (b'-', b'>') => {}
            (_, b'>' | b')' | b']') => depth += 1,
            (_, b'<' | b'(' | b'[') => depth = depth.saturating_sub(1),
            (b':', b':') if depth == 0 => return index + 1,
            _ => {}
        }
    }
    0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_by_tier() {
        let tier = |query, name| Query::new(query).tier(name);
        assert_eq!(tier("struct page", "page"), Some(Tier::Exact));
        assert_eq!(tier("a::Pair<u8,u128>", "a::Pair<u8, u128>"), Some(Tier::Exact));
        assert_eq!(tier("Item", "net::Item"), Some(Tier::Short));
        assert_eq!(tier("Pair", "a::Pair<b::C, fn() -> d::E>"), Some(Tier::Generic));
        for scope in ["std::operator<< <char>", "operator>", "a::operator()", "operator->"] {
            assert!(Query::new(&format!("{scope}::Guard<a::B>")).might_match(b"Guard<a::B>\0"));
        }
        assert_eq!(tier("::Item", "net::Item"), None);
        assert_eq!(tier("Item", "net::BigItem"), None);
        assert_eq!(tier("Item", "Vec<net::Item>"), None);
        assert_eq!(tier("Path", "&std::path::Path"), None);
    }
}
