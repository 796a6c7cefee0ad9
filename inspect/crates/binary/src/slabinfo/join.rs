//! Finds the type that each cache holds, and ranks the caches by what reordering it gives back.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::price::{self, Filling};
use super::{Cache, Slabinfo, names};
use crate::catalog::ranking::{Appraisal, Assumptions};
use crate::catalog::{Catalog, Definition};
use crate::error::{Error, ErrorKind};
use crate::text::printable;

/// How a cache's type was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MatchedBy {
    /// The caller named it.
    #[serde(rename = "option")]
    Caller,
    /// The cache is in a table of well-known ones.
    Table,
    /// The type is named like the cache, and fills its slots.
    NameAndSize,
}

/// A cache with its type.
#[derive(Clone, Debug)]
pub struct TypedCache<'a> {
    /// The cache.
    pub cache: &'a Cache,
    /// Its type.
    pub appraisal: Appraisal<'a>,
    /// How the type was found.
    pub matched_by: MatchedBy,
    /// Whether the type does not explain the size of the slots. The types may be another kernel's.
    pub size_differs: bool,
    /// What the live objects would give back in the long run, in the advised order. `None` if the
    /// type is too large to be what the cache holds.
    pub saved_bytes: Option<u64>,
    /// Whether it may be less, because the cache is merged or may be aligned to more, or the type
    /// has a flexible tail.
    pub is_upper_bound: bool,
    /// The largest size of the type that saves anything, and the most that it would give back.
    pub next_saving: Option<(u64, u64)>,
}

/// The caches of a machine, sorted out.
#[derive(Clone, Debug)]
pub struct Joined<'a> {
    /// The caches whose type is known, by what they would give back and then by what they reserve.
    pub matched: Vec<TypedCache<'a>>,
    /// The others, by what they reserve.
    pub unmatched: Vec<&'a Cache>,
    /// Caches that every kernel makes, and that the file lacks. The kernel has presumably merged
    /// them into others, whose counts then include their objects. Empty where aliases are known.
    pub absent: Vec<&'static str>,
}

impl Slabinfo {
    /// `named` has pairs of a cache and its type, which take precedence.
    pub fn join<'a>(
        &'a self,
        catalog: &'a Catalog,
        named: &[(String, String)],
        assumptions: Assumptions,
    ) -> Result<Joined<'a>, Error> {
        let listed: HashSet<&str> = self.caches.iter().flat_map(names_of).collect();
        let mut given: HashMap<&str, Vec<&Definition>> = HashMap::default();
        for (cache, ty) in named {
            if !listed.contains(cache.as_str()) {
                let near = slabfit_layout::names::nearest(cache, listed.iter().copied());
                let near =
                    near.map(|near| format!("; the nearest is `{}`", printable(near.name())));
                let message =
                    format!("there is no cache named `{cache}`{}", near.unwrap_or_default());
                return Err(Error::new(ErrorKind::UnknownType, message));
            }
            given.insert(cache, catalog.find(ty)?);
        }

        let (mut matched, mut unmatched) = (Vec::new(), Vec::new());
        for cache in &self.caches {
            match identify(cache, catalog, &given) {
                Some((definition, matched_by)) => {
                    let has_namesake = definitions_named(catalog, definition.name()).len() > 1;
                    let appraisal = Appraisal::new(definition, assumptions, has_namesake);
                    matched.push(self.price(cache, appraisal, matched_by));
                }
                None => unmatched.push(cache),
            }
        }
        matched.sort_by_key(|it| Reverse((it.saved_bytes.unwrap_or(0), it.cache.reserved_bytes())));
        unmatched.sort_by_key(|cache| Reverse(cache.reserved_bytes()));
        let is_absent = |name: &&str| !self.knows_aliases && !listed.contains(name);
        let absent = names::IN_EVERY_KERNEL.into_iter().filter(is_absent).collect();
        Ok(Joined { matched, unmatched, absent })
    }

    fn price<'a>(
        &self,
        cache: &'a Cache,
        appraisal: Appraisal<'a>,
        matched_by: MatchedBy,
    ) -> TypedCache<'a> {
        let record = appraisal.definition.record();
        let mut fillings = price::fillings(cache, record);
        let is_flexible = record.has_flexible_tail();
        let size_differs = fillings.is_empty() && !is_flexible;
        // A tail may take the rest of the slot, even where alignment would explain that too.
        if is_flexible || (fillings.is_empty() && record.size() < cache.slot_bytes) {
            fillings.extend(price::whole_slot(cache, record));
        }
        let saving =
            |filling: &Filling| filling.saving(cache, self.cpus, appraisal.reorder_saving());
        let savings: Vec<u64> = fillings.iter().filter_map(saving).collect();
        let (least, saved_bytes) = (savings.iter().min().copied(), savings.iter().max().copied());
        let next = |filling: &Filling| {
            let cut = filling.least_cut(self.cpus)?;
            Some((record.size().checked_sub(cut)?, filling.saving(cache, self.cpus, cut)?))
        };
        let next_saving = if is_flexible {
            fillings.iter().filter_map(next).max()
        } else {
            fillings.first().and_then(next)
        };
        let is_upper_bound =
            is_flexible || least < saved_bytes || (cache.is_merged() && saved_bytes > Some(0));
        TypedCache {
            cache,
            appraisal,
            matched_by,
            size_differs,
            saved_bytes,
            is_upper_bound,
            next_saving,
        }
    }
}

fn names_of(cache: &Cache) -> impl Iterator<Item = &str> {
    [&cache.name].into_iter().chain(&cache.aliases).map(String::as_str)
}

fn definitions_named<'a>(catalog: &'a Catalog, name: &str) -> &'a [Definition] {
    let all = catalog.definitions();
    let from_first = &all[all.partition_point(|each| each.name() < name)..];
    &from_first[..from_first.partition_point(|each| each.name() == name)]
}

fn identify<'a>(
    cache: &Cache,
    catalog: &'a Catalog,
    given: &HashMap<&str, Vec<&'a Definition>>,
) -> Option<(&'a Definition, MatchedBy)> {
    let fills = |each: &&Definition| !price::fillings(cache, each.record()).is_empty();
    let likeliest = |candidates: Vec<&'a Definition>| {
        candidates.iter().copied().find(fills).or(candidates.first().copied())
    };
    if let Some(candidates) = names_of(cache).find_map(|name| given.get(name)) {
        return Some((likeliest(candidates.clone())?, MatchedBy::Caller));
    }
    // The objects of a general cache have every type, whatever is merged into it.
    if cache.name.contains("kmalloc-") {
        return None;
    }
    names_of(cache).find_map(|name| {
        let known = names::well_known(name).flat_map(|ty| definitions_named(catalog, ty));
        let guess = || {
            let guesses = names::guesses(name);
            guesses.iter().flat_map(|ty| definitions_named(catalog, ty)).find(fills)
        };
        let known = likeliest(known.collect()).map(|found| (found, MatchedBy::Table));
        known.or_else(|| Some((guess()?, MatchedBy::NameAndSize)))
    })
}
