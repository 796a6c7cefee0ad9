//! A budget file as the user wrote it.

use std::path::{Path, PathBuf};

use anyhow::bail;
use slabfit_layout::Allocator;

use crate::config::toml_file::{self, Entry, Place, Said};

const LATEST_VERSION: u64 = 1;
const DEFAULT_CACHE_LINE: u64 = 64;
const RULE_KEYS: [&str; 6] =
    ["max_size", "max_padding", "max_cache_lines", "max_bytes", "no_overlap", "no_growth"];

pub(crate) struct BudgetFile {
    pub(crate) baseline: Option<PathBuf>,
    pub(crate) budgets: Vec<Budget>,
}

/// The rules for the types that one name or pattern matches.
pub(crate) struct Budget {
    pub(crate) types: Said,
    pub(crate) rules: Vec<(Rule, Place)>,
    /// If not stated, growth is a breach whenever there is a baseline.
    pub(crate) no_growth: Option<(bool, Place)>,
}

pub(crate) enum Rule {
    Size(u64),
    Padding(u64),
    CacheLines {
        most: u64,
        line_size: u64,
    },
    ChunkBytes {
        most: u64,
        allocator: Allocator,
    },
    /// No two of these members share a bit.
    Apart(Vec<Said>),
}

impl BudgetFile {
    pub(crate) fn read(path: &Path) -> anyhow::Result<Self> {
        let root = toml_file::read(path, "budget", LATEST_VERSION)?;
        root.allow_only(&["version", "baseline", "cache_line", "types"])?;
        let line_size = root.optional("cache_line", Entry::positive_number)?;
        let entries = root.get("types").map(Entry::entries).transpose()?.unwrap_or_default();
        if entries.is_empty() {
            bail!(root.error("there is no budget here. Start one with `[types.NAME]`"));
        }
        let budgets =
            entries.iter().map(|each| budget(each, line_size.unwrap_or(DEFAULT_CACHE_LINE)));
        let folder = path.parent().unwrap_or(Path::new(""));
        Ok(Self {
            baseline: root.optional("baseline", Entry::text)?.map(|name| folder.join(name.text)),
            budgets: budgets.collect::<Result<_, _>>()?,
        })
    }
}

fn budget(entry: &Entry, line_size: u64) -> anyhow::Result<Budget> {
    entry.allow_only(&RULE_KEYS)?;
    let mut budget = Budget { types: entry.key(), rules: Vec::new(), no_growth: None };
    for value in entry.entries()? {
        let mut add = |rule, at: &Entry| budget.rules.push((rule, at.place().clone()));
        match value.key().text.as_str() {
            "max_size" => add(Rule::Size(value.number()?), value),
            "max_padding" => add(Rule::Padding(value.number()?), value),
            "max_cache_lines" => add(Rule::CacheLines { most: value.number()?, line_size }, value),
            "max_bytes" => {
                if value.entries().ok().is_none_or(<[Entry]>::is_empty) {
                    bail!(value.error("name the allocator, as in `max_bytes.pg18-aset = 264`"));
                }
                for limit in value.entries()? {
                    add(
                        Rule::ChunkBytes {
                            most: limit.number()?,
                            allocator: toml_file::allocator(&limit.key())?,
                        },
                        limit,
                    );
                }
            }
            "no_overlap" => {
                let is_nested = value.items().first().is_some_and(Entry::is_list);
                for group in if is_nested { value.items() } else { std::slice::from_ref(value) } {
                    add(apart(group)?, group);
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
    Ok(Rule::Apart(names))
}
