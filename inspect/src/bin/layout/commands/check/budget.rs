//! A budget file as the user wrote it.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use anyhow::bail;
use slabfit_layout::budget::Limit;

use crate::config::toml_file::{self, Entry, Place, PlacedText};
use crate::selection::PathArgs;

const LATEST_VERSION: u64 = 1;
const DEFAULT_CACHE_LINE: NonZeroU64 = NonZeroU64::new(64).unwrap();
const FILE_KEYS: [&str; 7] =
    ["version", "baseline", "cache_line", "abi", "path", "exclude_path", "types"];
const TYPE_KEYS: [&str; 11] = [
    "max_size",
    "max_padding",
    "max_cache_lines",
    "max_bytes",
    "tail",
    "no_overlap",
    "no_growth",
    "abi",
    "abi_exempt",
    "path",
    "exclude_path",
];

pub(super) struct BudgetFile {
    pub(super) place: Place,
    pub(super) baseline: Option<PathBuf>,
    /// They narrow every budget.
    pub(super) paths: PathArgs,
    pub(super) budgets: Vec<Budget>,
}

/// The rules for the types that one name or pattern matches.
pub(super) struct Budget {
    pub(super) types: PlacedText,
    pub(super) paths: PathArgs,
    pub(super) rules: Vec<Rule>,
    /// If not stated, growth is a breach whenever there is a baseline and no ABI to keep.
    pub(super) no_growth: Option<(bool, Place)>,
    pub(super) abi: Option<(bool, Place)>,
    /// The members, methods and enumerators that may change although the types keep their ABI.
    pub(super) abi_exempt: Vec<PlacedText>,
    /// Whether `--abi` added it. It then lifts nothing that the file's budgets imply.
    pub(super) is_from_flag: bool,
}

impl Budget {
    /// For every type, with no rule but the one that a baseline implies.
    pub(super) fn for_all(place: &Place) -> Self {
        let (paths, rules) = (PathArgs::default(), Vec::new());
        Self {
            types: place.says("*"),
            paths,
            rules,
            no_growth: None,
            abi: None,
            abi_exempt: Vec::new(),
            is_from_flag: false,
        }
    }

    /// Holds every type to its ABI, and to nothing else.
    pub(super) fn abi_for_all(place: &Place) -> Self {
        let stated = |value| Some((value, place.clone()));
        Self { abi: stated(true), no_growth: stated(false), ..Self::for_all(place) }
    }

    pub(super) fn is_abi(&self) -> bool {
        matches!(self.abi, Some((true, _)))
    }

    /// As stated. A budget that only lifts the ABI rule sets no other.
    pub(super) fn no_growth(&self) -> Option<bool> {
        let only_lifts_abi = self.rules.is_empty() && matches!(self.abi, Some((false, _)));
        self.no_growth.as_ref().map(|(value, _)| *value).or(only_lifts_abi.then_some(false))
    }
}

pub(super) struct Rule {
    pub(super) key: &'static str,
    pub(super) limit: Limit,
    pub(super) place: Place,
    /// The members that it names, which may have lines of their own.
    members: Vec<PlacedText>,
}

impl Rule {
    /// Whether, in a narrower budget, this takes the place of `other`.
    pub(super) fn replaces(&self, other: &Self) -> bool {
        match (&self.limit, &other.limit) {
            (
                Limit::MaxChunkBytes { allocator: a, .. },
                Limit::MaxChunkBytes { allocator: b, .. },
            ) => a == b,
            (Limit::NoOverlap(_), _) => false,
            _ => self.key == other.key,
        }
    }

    pub(super) fn place_of(&self, member: &str) -> &Place {
        let named = self.members.iter().find(|each| each.text == member);
        named.map_or(&self.place, |each| &each.place)
    }
}

impl BudgetFile {
    /// `tail` is for the budgets that give none.
    pub(super) fn read(path: &Path, tail: Option<u64>) -> anyhow::Result<Self> {
        toml_file::read(path, "budget", LATEST_VERSION, |root| Self::of(root, path, tail))
    }

    fn of(root: &Entry, path: &Path, tail: Option<u64>) -> anyhow::Result<Self> {
        root.allow_only(&FILE_KEYS)?;
        let line_size = root.optional("cache_line", Entry::positive_number)?;
        let line_size = line_size.and_then(NonZeroU64::new).unwrap_or(DEFAULT_CACHE_LINE);
        let entries = root.optional("types", Entry::entries)?.unwrap_or_default();
        let budgets = entries.iter().map(|each| budget(each, line_size, tail));
        let mut budgets = budgets.collect::<Result<Vec<_>, _>>()?;
        if let Some((true, place)) = root.optional("abi", switch)? {
            budgets.push(Budget::abi_for_all(&place));
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        Ok(Self {
            baseline: root.optional("baseline", Entry::text)?.map(|name| folder.join(name.text)),
            place: root.place().clone(),
            paths: paths(root)?,
            budgets,
        })
    }
}

fn switch(entry: &Entry) -> anyhow::Result<(bool, Place)> {
    Ok((entry.flag()?, entry.place().clone()))
}

fn paths(table: &Entry) -> anyhow::Result<PathArgs> {
    let globs = |key| -> anyhow::Result<Vec<String>> {
        let listed = table.optional(key, Entry::texts)?.unwrap_or_default();
        Ok(listed.into_iter().map(|glob| glob.text).collect())
    };
    Ok(PathArgs { path: globs("path")?, exclude_path: globs("exclude_path")? })
}

fn budget(entry: &Entry, line_size: NonZeroU64, tail: Option<u64>) -> anyhow::Result<Budget> {
    entry.allow_only(&TYPE_KEYS)?;
    if let (Some(tail), None) = (entry.get("tail"), entry.get("max_bytes")) {
        bail!(tail.error("`tail` counts only towards `max_bytes`, which this budget lacks"));
    }
    let tail = entry.optional("tail", Entry::number)?.or(tail);
    let abi_exempt = entry.optional("abi_exempt", Entry::texts)?.unwrap_or_default();
    let mut budget = Budget {
        types: entry.key(),
        paths: paths(entry)?,
        rules: Vec::new(),
        no_growth: entry.optional("no_growth", switch)?,
        // Only a type that is held to its ABI can have a part that is not.
        abi: entry
            .optional("abi", switch)?
            .or(abi_exempt.first().map(|it| (true, it.place.clone()))),
        abi_exempt,
        is_from_flag: false,
    };
    for value in &entry.entries()? {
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
                if value.entries().ok().is_none_or(|limits| limits.is_empty()) {
                    bail!(value.error("name the allocator, as in `max_bytes.pg18-aset = 264`"));
                }
                for limit in &value.entries()? {
                    let (most, allocator) = (limit.number()?, toml_file::allocator(&limit.key())?);
                    add("max_bytes", Limit::MaxChunkBytes { most, allocator, tail }, limit);
                }
            }
            "no_overlap" => {
                let is_nested = value.items().first().is_some_and(Entry::is_list);
                for group in if is_nested { value.items() } else { vec![value.clone()] } {
                    budget.rules.push(apart(&group)?);
                }
            }
            _ => {}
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
