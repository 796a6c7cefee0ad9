//! `layout list --slabinfo`: a kernel's caches, by what reordering their types would give back.

use std::path::Path;

use serde::Serialize;
use slabfit_binary::slabinfo::{Cache, Joined, MatchedBy, Slabinfo, TypedCache};
use slabfit_binary::{Catalog, PathFilter, Pattern};

use super::{Args, json, report};
use crate::allocators;
use crate::json::Types;
use crate::render::text::{counted, grouped, listed, rounded_bytes};
use crate::render::{self, Column, Document, Table};

pub(super) fn print(
    args: &Args,
    catalog: &Catalog,
    path: &Path,
    pattern: Option<&Pattern>,
    paths: &PathFilter,
) -> anyhow::Result<()> {
    let mut slabinfo = Slabinfo::read(path)?;
    let (allocator, cpus) = args.allocators.kmem_cache_alone()?;
    slabinfo.cpus = cpus.unwrap_or(slabinfo.cpus);
    let joined = slabinfo.join(catalog, &args.cache, args.assumptions())?;
    let is_wanted = |each: &&TypedCache<'_>| {
        let (cache, definition) = (each.cache, each.appraisal.definition);
        let is_named = |pattern: &Pattern| {
            pattern.picks(definition)
                || pattern.matches(&cache.name)
                || cache.aliases.iter().any(|alias| pattern.matches(alias))
        };
        pattern.is_none_or(is_named) && paths.accepts(definition.record().origin())
    };
    let matched: Vec<&TypedCache<'_>> = joined.matched.iter().filter(is_wanted).collect();
    anyhow::ensure!(
        !matched.is_empty() || (pattern.is_none() && paths.is_empty()),
        "no cache of a known type matches; leave out the pattern and the paths to see them all"
    );

    let mut warnings = allocators::warn(catalog, &[allocator]);
    let differing = joined.matched.iter().filter(|each| each.size_differs).count();
    // Even in the right kernel, a few caches add room of their own to each object.
    if differing * 10 > joined.matched.len() {
        let warning = format!(
            "For {}, the size of the type does not explain that of the objects. Are these the \
             types of that kernel? The running kernel's are in /sys/kernel/btf/vmlinux.",
            counted(differing as u64, "cache")
        );
        render::warning(&warning);
        warnings.push(warning);
    }

    let document = || {
        let mut document = args.document("Slab caches", catalog, &warnings);
        document.input(path.display());
        document.summary(vec![summary(&slabinfo, &joined, &matched)]);
        write_matched(args, &matched, &mut document);
        write_others(args, &slabinfo, &joined, &mut document);
        Ok(document)
    };
    let json = || {
        let types = args.shown(&matched).iter().map(|each| Entry::new(each)).collect();
        let merged = slabinfo.caches.iter().filter(|cache| cache.is_merged());
        Ok(Json {
            types: Types::new(catalog, &warnings, types),
            cpus: slabinfo.cpus,
            merged: merged.map(CacheEntry::new).collect(),
            presumed_merged: &joined.absent,
            unmatched: joined.unmatched.iter().copied().map(CacheEntry::new).collect(),
        })
    };
    args.output.format.print(document, json)
}

fn summary(slabinfo: &Slabinfo, joined: &Joined<'_>, matched: &[&TypedCache<'_>]) -> String {
    let sum =
        |bytes: &mut dyn Iterator<Item = u64>| rounded_bytes(bytes.fold(0, u64::saturating_add));
    let is_bound = matched.iter().any(|each| each.is_upper_bound || each.size_differs);
    format!(
        "{} reserve {}. The {} with a known type reserve {}, and reordering {} would give back \
         {}{} in the long run.",
        counted(slabinfo.caches.len() as u64, "cache"),
        sum(&mut slabinfo.caches.iter().map(Cache::reserved_bytes)),
        grouped(joined.matched.len() as u64),
        sum(&mut joined.matched.iter().map(|each| each.cache.reserved_bytes())),
        if matched.len() < joined.matched.len() { "the types asked for" } else { "those types" },
        if is_bound { "up to " } else { "" },
        sum(&mut matched.iter().filter_map(|each| each.saved_bytes)),
    )
}

fn write_matched(args: &Args, matched: &[&TypedCache<'_>], document: &mut Document) {
    let headings = ["Gives back", "Objects", "Size", "Best", "Next at", "Next gives"];
    let mut columns = Vec::from(headings.map(Column::number));
    columns.push(Column::code("Type, and cache"));
    columns.extend(args.files.then(|| Column::code("File")));
    let mut table = Table::new(columns).sortable();
    let mut has_brackets = false;
    for each in args.shown(matched) {
        let (cache, appraisal) = (each.cache, &each.appraisal);
        let record = appraisal.definition.record();
        let mark = match (each.size_differs, each.is_upper_bound) {
            (true, _) => "~",
            (false, true) => "<=",
            (false, false) => "",
        };
        let mut name = report::name(appraisal, !args.files, true);
        has_brackets |= name.ends_with(']');
        if cache.name != appraisal.definition.name() {
            name += &format!(" in {}", cache.name);
        }
        name.extend(cache.is_merged().then_some(" (merged)"));
        name.extend(each.size_differs.then(|| format!(" (of {}-byte objects)", cache.slot_bytes)));
        let next = each.next_saving;
        let mut cells = vec![
            each.saved_bytes.map_or("?".to_owned(), |bytes| format!("{mark}{}", grouped(bytes))),
            grouped(cache.active_objects),
            grouped(record.size()),
            grouped(record.size() - appraisal.reorder_saving()),
            next.map_or("-".to_owned(), |(size, _)| grouped(size)),
            next.map_or("-".to_owned(), |(_, bytes)| grouped(bytes)),
            name,
        ];
        cells.extend(record.origin().filter(|_| args.files).map(ToString::to_string));
        table.row(cells);
    }
    report::add_remainder(&mut table, matched.len() - args.shown(matched).len());
    document.table(table);
    let legend = "Gives back: the bytes that the live objects would free at the Best size. Next at: the \
         largest size that frees any, and Next gives: the most that it would. <= marks a cache \
         that is merged, may be aligned to more or holds a flexible array, and ~ one whose \
         objects differ in size from the type.";
    let brackets = " [Brackets] mark a flexible array, or say what holds members in place; see \
                    --ignore-intent.";
    document.line([legend, if has_brackets { brackets } else { "" }].concat());
}

fn write_others(args: &Args, slabinfo: &Slabinfo, joined: &Joined<'_>, document: &mut Document) {
    document.heading("Merged caches");
    let merged = slabinfo.caches.iter().filter(|cache| cache.is_merged());
    let mut lines: Vec<String> = merged
        .map(|cache| match &cache.aliases[..] {
            [] => format!("{} holds the objects of several caches.", cache.name),
            aliases => format!("{} also holds {}.", cache.name, listed(aliases)),
        })
        .collect();
    if !joined.absent.is_empty() {
        lines.push(format!(
            "Not listed, and so presumably merged into others and counted there: {}.",
            listed(&joined.absent)
        ));
    }
    if !slabinfo.knows_aliases {
        let note = "A copy of the file does not say what is merged. Name /proc/slabinfo itself, \
                    or boot with slab_nomerge.";
        lines.push(note.to_owned());
    }
    document.lines(if lines.is_empty() { vec!["None.".to_owned()] } else { lines });

    if !joined.unmatched.is_empty() {
        document.heading("Unmatched caches (--cache CACHE=TYPE names a type)");
        let numbers = ["Reserved", "Objects", "Size"].map(Column::number);
        let mut table = Table::new(numbers.into_iter().chain([Column::code("Cache")]).collect());
        let shown = args.shown(&joined.unmatched);
        for cache in shown {
            let numbers = [cache.reserved_bytes(), cache.active_objects, cache.slot_bytes];
            table.row(numbers.map(grouped).into_iter().chain([cache.name.clone()]).collect());
        }
        report::add_remainder(&mut table, joined.unmatched.len() - shown.len());
        document.table(table);
    }
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    types: Types<'a, Entry<'a>>,
    cpus: u32,
    merged: Vec<CacheEntry<'a>>,
    presumed_merged: &'a [&'a str],
    unmatched: Vec<CacheEntry<'a>>,
}

#[derive(Serialize)]
struct CacheEntry<'a> {
    name: &'a str,
    active_objects: u64,
    slot_bytes: u64,
    reserved_bytes: u64,
    merged: bool,
    aliases: &'a [String],
}

impl<'a> CacheEntry<'a> {
    fn new(cache: &'a Cache) -> Self {
        Self {
            name: &cache.name,
            active_objects: cache.active_objects,
            slot_bytes: cache.slot_bytes,
            reserved_bytes: cache.reserved_bytes(),
            merged: cache.is_merged(),
            aliases: &cache.aliases,
        }
    }
}

#[derive(Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    ty: json::Entry<'a>,
    cache: CacheEntry<'a>,
    matched_by: MatchedBy,
    size_differs: bool,
    saved_bytes: Option<u64>,
    saved_is_upper_bound: bool,
    shrink_to: Option<u64>,
    shrink_saved_bytes: Option<u64>,
}

impl<'a> Entry<'a> {
    fn new(each: &TypedCache<'a>) -> Self {
        Self {
            ty: json::Entry::new(&each.appraisal, &[]),
            cache: CacheEntry::new(each.cache),
            matched_by: each.matched_by,
            size_differs: each.size_differs,
            saved_bytes: each.saved_bytes,
            saved_is_upper_bound: each.is_upper_bound,
            shrink_to: each.next_saving.map(|(size, _)| size),
            shrink_saved_bytes: each.next_saving.map(|(_, bytes)| bytes),
        }
    }
}
