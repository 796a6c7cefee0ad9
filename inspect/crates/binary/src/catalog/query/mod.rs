//! How a name that a user types is matched against qualified type names.

mod written;

use slabfit_layout::names::{VERY_ALIKE, last_segment, likeness, stem, without_keyword};

use written::Name;

/// How well a name answers a query. Only the names in the best tier count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tier {
    Exact,
    /// The query leaves out leading scopes.
    Short,
    /// The query leaves out inner scopes or default arguments, or spells them another way.
    Written,
    /// The query leaves out other template arguments too.
    Generic,
}

#[derive(Clone, Debug)]
pub(crate) struct Query {
    pub(crate) text: String,
    /// The last identifier, with which a type's own name must start.
    stem: String,
    key: String,
    compact: String,
    is_compound: bool,
    parsed: Option<Name>,
    is_absolute: bool,
    /// What `std::string` and its like stand for, since a binary may lack the typedef.
    meaning: Option<Box<Query>>,
}

impl Query {
    pub(crate) fn new(typed: &str) -> Self {
        let name = without_keyword(typed);
        let text = name.strip_prefix("::").or(name.strip_prefix("crate::")).unwrap_or(name);
        // Rust's turbofish.
        let plain = text.replace("::<", "<");
        Self {
            text: text.to_owned(),
            stem: stem(&plain).to_owned(),
            key: key(&plain),
            parsed: Name::parse(text),
            compact: compact(text),
            is_compound: is_compound(text),
            is_absolute: name.starts_with("::"),
            meaning: written::template_meant_by(text).map(|meant| Box::new(Self::new(meant))),
        }
    }

    /// The [`key`]s of the names that can answer the query.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        [self].into_iter().chain(self.meaning.as_deref()).map(|query| query.key.as_str())
    }

    /// A quick test on an unqualified name. It may run on past a terminating NUL.
    pub(crate) fn might_match(&self, own_name: &[u8]) -> bool {
        let starts_with = |prefix: &str| {
            let rest = own_name.strip_prefix(prefix.as_bytes());
            rest.is_some_and(|rest| matches!(rest.first(), None | Some(0 | b'<')))
        };
        let is_alike_compound = self.is_compound && own_name.starts_with(self.key.as_bytes());
        // rustc puts the scopes of these into the name itself.
        let is_qualified = own_name.starts_with(b"alloc::") || own_name.starts_with(b"dyn ");
        is_alike_compound
            || is_qualified
            || self.meaning.as_ref().is_some_and(|meant| meant.might_match(own_name))
            || starts_with(&self.stem)
            || (self.text.len() > self.stem.len() && starts_with(&self.text))
    }

    pub(crate) fn tier(&self, name: &str) -> Option<Tier> {
        self.own_tier(name).or_else(|| Some(self.meaning.as_ref()?.tier(name)?.max(Tier::Written)))
    }

    fn own_tier(&self, name: &str) -> Option<Tier> {
        if name == self.text {
            return Some(Tier::Exact);
        }
        if !name.contains(&self.key) {
            return None;
        }
        let compacted = compact(name);
        if compacted == self.compact {
            return Some(Tier::Exact);
        }
        if self.is_absolute || key(name) != self.key {
            return None;
        }
        let as_written = || self.parsed.as_ref()?.tier(&Name::parse(name)?);
        // Rust's names for pointers and tuples only end with the name of another type.
        if is_compound(name) {
            return as_written();
        }
        let name = compacted;
        let ends_with_query = |name: &str| {
            let scopes = name.strip_suffix(&self.compact);
            scopes.is_some_and(|scopes| scopes.is_empty() || scopes.ends_with("::"))
        };
        if ends_with_query(&name) {
            return Some(Tier::Short);
        }
        let without_arguments = name.len() - last_segment(&name).len() + stem(&name).len();
        if ends_with_query(&name[..without_arguments]) { Some(Tier::Generic) } else { as_written() }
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

/// The part of a name that no way of writing it leaves out.
pub(crate) fn key(name: &str) -> String {
    if is_compound(name) {
        name[..1].to_owned()
    } else {
        stem(name).split_whitespace().next().unwrap_or_default().to_owned()
    }
}

fn is_compound(name: &str) -> bool {
    name.starts_with(['&', '*', '(', '[']) && !name.starts_with("(anon")
}

/// Compilers and people space template arguments differently.
fn compact(name: &str) -> String {
    name.split_whitespace().collect()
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

    const MAP: &str = "std::map<int, long unsigned int, std::less<int>, \
                       std::allocator<std::pair<int const, long unsigned int> > >";
    const STRINGS: &str = "std::__1::vector<std::__1::basic_string<char, std::__1::char_traits<char>, \
                           std::__1::allocator<char> >, std::__1::allocator<int> >";
    const BYTES: &str = "alloc::vec::Vec<u8, alloc::alloc::Global>";

    #[test]
    fn names_match_as_people_write_them() {
        for (written, recorded) in [
            ("Vec<u8>", BYTES),
            ("std::vec::Vec::<u8>", BYTES),
            ("Option<Reply>", "core::option::Option<app::net::Reply>"),
            ("Option<&'static str>", "core::option::Option<&str>"),
            ("Cow<'a, [u8]>", "alloc::borrow::Cow<[u8]>"),
            ("(u8, String)", "(u8, alloc::string::String)"),
            (
                "Box<dyn Fn(u8) -> Reply>",
                "alloc::boxed::Box<dyn core::ops::Fn(u8) -> a::Reply, alloc::alloc::Global>",
            ),
            ("Option<crate::Reply>", "core::option::Option<app::Reply>"),
            ("Option<NonZeroU32>", "core::option::Option<core::num::nonzero::NonZero<u32>>"),
            ("vector<crate>", "std::vector<crate, std::allocator<crate> >"),
            ("std::map<int,unsigned long>", MAP),
            ("map<std::int32_t, size_t>", MAP),
            ("std::vector<std::string>", STRINGS),
            ("std::array<const char*, 3>", "std::array<char const*, 3UL>"),
            ("nlohmann::json", "nlohmann::json_abi_v3_11_2::json"),
        ] {
            assert_eq!(Query::new(written).tier(recorded), Some(Tier::Written), "{written}");
        }
    }

    #[test]
    fn a_written_name_never_stands_for_another_type() {
        for (written, recorded) in [
            ("Vec<u16>", BYTES),
            ("mine::Vec<u8>", BYTES),
            ("Vec<u8>", "alloc::vec::Vec<u8, bumpalo::Bump>"),
            ("Option<Reply>", "core::option::Option<&app::Reply>"),
            ("std::map<int,long>", MAP),
            ("std::map<int>", MAP),
            ("std::tuple<int>", "std::tuple<int, int>"),
            ("Tag<'a'>", "n::Tag<'b'>"),
            ("Cache::fetch", "app::Store::fetch"),
            ("Vec<u8", BYTES),
        ] {
            assert_eq!(Query::new(written).tier(recorded), None, "{written}");
        }
    }
}
