//! Shortens long generic names, and the paths of holders that are made of them.

use std::borrow::Cow;

const MAX_NAME_LENGTH: usize = 48;
const MAX_PATH_LENGTH: usize = 72;

/// A long name loses the scopes of its arguments, then its deepest arguments, and last its own scope.
pub(crate) fn short_name(name: &str) -> Cow<'_, str> {
    if name.len() <= MAX_NAME_LENGTH || !name.contains('<') {
        return name.into();
    }
    let attempts = [(1, usize::MAX), (0, usize::MAX), (0, 2), (0, 1), (0, 0)];
    let mut shorter = attempts.into_iter().map(|(from, depth)| shortened(name, from, depth));
    shorter.find(|it| it.len() <= MAX_NAME_LENGTH).unwrap_or_else(|| shortened(name, 0, 0)).into()
}

/// Without the scopes of names from one depth on, and without what is deeper than `max_depth`.
fn shortened(name: &str, unscoped_from: usize, max_depth: usize) -> String {
    let (mut short, mut depth, mut previous) = (String::new(), 0_usize, ' ');
    for letter in name.chars() {
        let closes = letter == '>' && previous != '-' && depth > 0;
        depth -= usize::from(closes);
        if depth <= max_depth {
            short.push(letter);
            if let Some(rest) = short.strip_suffix("::").filter(|_| depth >= unscoped_from) {
                let start =
                    rest.trim_end_matches(|it: char| it.is_alphanumeric() || it == '_').len();
                if start < rest.len() {
                    short.truncate(start);
                }
            }
            short += if letter == '<' && depth == max_depth { "..." } else { "" };
        }
        depth += usize::from(letter == '<');
        previous = letter;
    }
    short
}

/// With each step shortened.
pub(super) fn short_steps(path: &str) -> String {
    path.split(" -> ").map(short_name).collect::<Vec<_>>().join(" -> ")
}

/// Its first step, and as many of its last as fit.
pub(crate) fn short_path(path: &str) -> String {
    let mut steps: Vec<_> = path.split(" -> ").map(short_name).collect();
    let mut has_gap = false;
    while steps.len() > 2 && steps.join(" -> ").len() > MAX_PATH_LENGTH {
        steps.remove(1);
        has_gap = true;
    }
    if has_gap {
        steps.insert(1, "...".into());
    }
    steps.join(" -> ")
}

#[cfg(test)]
mod tests {
    use super::short_name;

    #[test]
    fn a_long_name_keeps_what_tells_it_apart() {
        for (long, short) in [
            ("std::vector<int>", "std::vector<int>"),
            (
                "alloc::vec::Vec<shop::orders::Order, alloc::alloc::Global>",
                "alloc::vec::Vec<Order, Global>",
            ),
            (
                "tokio::runtime::task::core::Cell<app::serve::{async_fn_env#0}, alloc::sync::Arc<tokio::Handle, alloc::alloc::Global>>.core",
                "Cell<{async_fn_env#0}, Arc<Handle, Global>>.core",
            ),
            (
                "std::map<std::basic_string<char, std::char_traits<char>, std::allocator<char>>, fn() -> int>::node",
                "map<basic_string<...>, fn() -> int>::node",
            ),
        ] {
            assert_eq!(short_name(long), short);
        }
    }
}
