//! A budget file as the user wrote it.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use anyhow::bail;
use slabfit_layout::budget::Limit;

use crate::config::toml_file::{self, Entry, Place, Said};

const LATEST_VERSION: u64 = 1;
const DEFAULT_CACHE_LINE: NonZeroU64 = NonZeroU64::new(64).unwrap();
const RULE_KEYS: [&str; 6] =
    ["max_size", "max_padding", "max_cache_lines", "max_bytes", "no_overlap", "no_growth"];

pub(super) struct BudgetFile {
    pub(super) baseline: Option<PathBuf>,
    pub(super) budgets: Vec<Budget>,
}

/// The rules for the types that one name or pattern matches.
pub(super) struct Budget {
    pub(super) types: Said,
    pub(super) rules: Vec<Rule>,
    /// If not stated, growth is a breach whenever there is a baseline.
    pub(super) no_growth: Option<(bool, Place)>,
}

pub(super) struct Rule {
    pub(super) key: &'static str,
    pub(super) limit: Limit,
    pub(super) place: Place,
    /// The members that it names, which may have lines of their own.
    members: Vec<Said>,
}

impl Rule {
    pub(super) fn place_of(&self, member: &str) -> &Place {
        let named = self.members.iter().find(|each| each.text == member);
        named.map_or(&self.place, |each| &each.place)
    }
}

impl BudgetFile {
    pub(super) fn read(path: &Path) -> anyhow::Result<Self> {
        let root = toml_file::read(path, "budget", LATEST_VERSION)?;
        root.allow_only(&["version", "baseline", "cache_line", "types"])?;
        let line_size = root.optional("cache_line", Entry::positive_number)?;
        let line_size = line_size.and_then(NonZeroU64::new).unwrap_or(DEFAULT_CACHE_LINE);
        let entries = root.get("types").map(Entry::entries).transpose()?.unwrap_or_default();
        if entries.is_empty() {
            bail!(root.error("there is no budget here. Start one with `[types.NAME]`"));
        }
        let budgets = entries.iter().map(|each| budget(each, line_size));
        let folder = path.parent().unwrap_or(Path::new(""));
        Ok(Self {
            baseline: root.optional("baseline", Entry::text)?.map(|name| folder.join(name.text)),
            budgets: budgets.collect::<Result<_, _>>()?,
        })
    }
}

fn budget(entry: &Entry, line_size: NonZeroU64) -> anyhow::Result<Budget> {
    entry.allow_only(&RULE_KEYS)?;
    let mut budget = Budget { types: entry.key(), rules: Vec::new(), no_growth: None };
    for value in entry.entries()? {
        let mut add = |key, limit, at: &Entry| {
            budget.rules.push(Rule { key, limit, place: at.place().clone(), members: Vec::new() });
        };
        match value.key().text.as_str() {
            "max_size" => add("max_size", Limit::MaxSize(value.number()?), value),
            "max_padding" => add("max_padding", Limit::MaxPadding(value.number()?), value),
            "max_cache_lines" => {
                let most = value.number()?;
                add("max_cache_lines", Limit::MaxCacheLines { most, line_size }, value);
            }
            "max_bytes" => {
                if value.entries().ok().is_none_or(<[Entry]>::is_empty) {
                    bail!(value.error("name the allocator, as in `max_bytes.pg18-aset = 264`"));
                }
                for limit in value.entries()? {
                    let (most, allocator) = (limit.number()?, toml_file::allocator(&limit.key())?);
                    add("max_bytes", Limit::MaxChunkBytes { most, allocator }, limit);
                }
            }
            "no_overlap" => {
                let is_nested = value.items().first().is_some_and(Entry::is_list);
                for group in if is_nested { value.items() } else { std::slice::from_ref(value) } {
                    budget.rules.push(apart(group)?);
                }
            }
            _ => budget.no_growth = Some((value.flag()?, value.place().clone())),
        }
    }
    Ok(budget)
}

fn apart(group: &Entry) -> anyhow::Result<Rule> {
    let names = group.texts()?;
    if names.len() < 2 {
        bail!(group.error("`no_overlap` needs at least two members, as in `[\"a\", \"b\"]`"));
    }
    let limit = Limit::NoOverlap(names.iter().map(|name| name.text.clone()).collect());
    Ok(Rule { key: "no_overlap", limit, place: group.place().clone(), members: names })
}
