//! The types of one input, and how to find one by name.

pub(crate) mod allocators;
pub(crate) mod declarations;
pub(crate) mod distinct;
pub(crate) mod query;
pub(crate) mod ranking;
pub(crate) mod selection;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};
use slabfit_layout::diff::{Declaration, address};
use slabfit_layout::{Origin, Record};

use crate::catalog::query::Query;
use crate::error::{Error, ErrorKind, Remedy};
use crate::text::printable;

const MAX_CANDIDATES_SHOWN: usize = 20;

/// One distinct definition of a struct, class, union or Rust enum.
#[derive(Clone, Debug)]
pub struct Definition {
    pub(crate) name: String,
    pub(crate) record: Arc<Record>,
    pub(crate) aliases: Vec<String>,
    pub(crate) unit: Option<String>,
    /// A key that sorts the definitions of one catalog in the order of the input.
    pub position: usize,
    /// Of its DWARF entry, within the section. Zero for other inputs.
    pub entry_offset: usize,
}

impl Definition {
    /// The record's qualified name or, if it has none, that of the typedef that declares it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The layout.
    pub fn record(&self) -> &Arc<Record> {
        &self.record
    }

    /// Other names that typedefs give it, sorted. After a read of named types, only those asked for.
    pub fn aliases(&self) -> &[String] {
        &self.aliases
    }

    /// The first compilation unit that has this definition.
    pub fn unit(&self) -> Option<&str> {
        self.unit.as_deref()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        [&self.name].into_iter().chain(&self.aliases).map(String::as_str)
    }
}

/// What was read from one input.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub(crate) definitions: Vec<Definition>,
    pub(crate) declarations: Option<Vec<Declaration>>,
    pub(crate) declared_classes: Vec<String>,
    /// The records that were asked for by their offsets.
    pub(crate) located: Vec<(usize, Arc<Record>)>,
    /// That of the snapshot which it was read from.
    pub(crate) snapshot_format: Option<u64>,
    pub(crate) warnings: Vec<String>,
    /// The errors that some warnings were made from, by index, so that they can be reworded.
    pub(crate) warning_causes: Vec<(usize, Error)>,
    pub(crate) is_incomplete: bool,
    /// The major version, if the input is a PostgreSQL server.
    pub postgres_version: Option<u32>,
    /// Whether that PostgreSQL is built with assertions, which enlarge its chunk headers.
    pub(crate) has_assertions: bool,
    pub(crate) is_kernel: bool,
    pub(crate) platform: Platform,
    pub(crate) is_built_by_rustc: bool,
    /// How many definitions, at the end, are of a Cargo workspace's dependencies.
    pub(crate) foreign_count: usize,
    pub(crate) hides_foreign: bool,
    pub(crate) own_crates: Vec<String>,
    /// The definitions that each [`query::key`] leads to, gathered by the first search.
    pub(crate) index: OnceLock<HashMap<String, Vec<usize>>>,
    /// Names of types that are not among the definitions, for explaining a failed search.
    pub(crate) other_names: Vec<(String, OtherName)>,
}

/// The system that an input is built for, as far as its format tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Platform {
    #[default]
    Other,
    MacOs,
    Windows,
}

/// What a name is, when it is not that of a definition in the catalog.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum OtherName {
    /// A record, or a typedef of one, that was not asked for.
    Record,
    PointerTo(String),
    /// A plain enum, or a typedef of a scalar, an array or a function.
    NotARecord,
    OnlyDeclared,
    /// Of a Rust enum.
    Variant,
}

impl Catalog {
    /// The definitions, sorted by name. Different types can share a name.
    ///
    /// Of a Cargo project these are the workspace's own, though [`find`](Self::find) knows the others.
    pub fn definitions(&self) -> &[Definition] {
        let hidden = if self.hides_foreign { self.foreign_count } else { 0 };
        &self.definitions[..self.definitions.len() - hidden]
    }

    /// The enums without payloads and the typedefs, sorted by name. `None` unless they were
    /// [asked for](crate::Reader::with_declarations) or come from a snapshot that has them.
    pub fn declarations(&self) -> Option<&[Declaration]> {
        self.declarations.as_deref()
    }

    /// The C++ classes that exported functions reach and that the input only declares, sorted, less
    /// the standard library's. Known after a read of all types with their declarations.
    pub fn declared_classes(&self) -> &[String] {
        &self.declared_classes
    }

    /// Whether it was read from a snapshot.
    pub fn is_snapshot(&self) -> bool {
        self.snapshot_format.is_some()
    }

    /// Every definition of the type with this tag or typedef name.
    ///
    /// Scopes and template arguments may be left out where that is not ambiguous, as in
    /// `Option<Reply>` or `std::map<int, int>`. An `async fn` names its future.
    pub fn find(&self, name: &str) -> Result<Vec<&Definition>, Error> {
        let found = self.lookup(name)?;
        if found.is_empty() { Err(self.unknown(&Query::new(name))) } else { Ok(found) }
    }

    /// As [`find`](Self::find), but an unknown name gives no definitions, and no search for near ones.
    pub(crate) fn lookup(&self, name: &str) -> Result<Vec<&Definition>, Error> {
        let query = Query::new(name);
        let mut places: Vec<usize> =
            query.keys().filter_map(|key| self.index().get(key)).flatten().copied().collect();
        places.sort_unstable();
        places.dedup();
        let mut matches = Vec::new();
        for index in places {
            let definition = &self.definitions[index];
            let tiers = definition.names().filter_map(|name| Some((query.tier(name)?, name)));
            // The user's own `Entry` is likelier to be meant than a dependency's.
            let is_foreign = index >= self.definitions.len() - self.foreign_count;
            // Each of std's hash tables is built on one of these with the same name.
            let is_inner = definition.name.starts_with("hashbrown::");
            let ranked = |(tier, name)| ((tier, is_foreign, is_inner), name, definition);
            matches.extend(tiers.min().map(ranked));
        }
        let best = matches.iter().map(|(tier, ..)| *tier).min();
        matches.retain(|(tier, ..)| Some(*tier) == best);

        let mut candidates: Vec<&str> = matches.iter().map(|(_, name, _)| *name).collect();
        candidates.sort_unstable();
        candidates.dedup();
        if candidates.len() > 1 {
            return Err(ambiguous(&query, &candidates));
        }
        Ok(matches.into_iter().map(|(.., definition)| definition).collect())
    }

    /// What the user should know about how the input was read.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Does for the warnings what [`Error::reworded`] does for an error.
    pub fn reword_warnings(&mut self, wording: impl Fn(Remedy) -> Option<&'static str>) {
        for (index, cause) in &self.warning_causes {
            self.warnings[*index] = cause.clone().reworded(&wording).to_string();
        }
    }

    /// False if part of the input is damaged or missing. The [`warnings`](Self::warnings) say which.
    pub fn is_complete(&self) -> bool {
        !self.is_incomplete
    }

    fn index(&self) -> &HashMap<String, Vec<usize>> {
        self.index.get_or_init(|| {
            let mut index: HashMap<String, Vec<usize>> = HashMap::default();
            for (at, definition) in self.definitions.iter().enumerate() {
                for name in definition.names() {
                    index.entry(query::key(name)).or_default().push(at);
                }
            }
            index
        })
    }

    pub(crate) fn keep_first_of_each_name(&mut self) {
        self.definitions.dedup_by(|later, first| later.name == first.name);
        self.index.take();
    }

    /// Drops what one source file of a unit declares, but for the enums and typedefs that the other
    /// types mention. Only the file's name counts, since flags can rewrite its folder.
    pub(crate) fn drop_types_of(&mut self, source: &Path) {
        let is_outside = |origin: Option<&Origin>| {
            origin.is_none_or(|origin| Path::new(origin.file()).file_name() != source.file_name())
        };
        for dropped in self.definitions.extract_if(.., |each| !is_outside(each.record.origin())) {
            self.other_names.retain(|(other, _)| dropped.names().all(|name| name != other));
        }
        self.index.take();

        let mut rest = self.select_all();
        rest.retain(|_| true, |each| is_outside(each.origin()));
        let covered = rest.types().covered_declarations().unwrap_or_default();
        let covered: HashSet<usize> = covered.into_iter().map(address).collect();
        self.declarations = self.declarations().map(|all| {
            all.iter().filter(|each| covered.contains(&address(*each))).cloned().collect()
        });
    }

    /// Puts the types of other crates last.
    pub(crate) fn prefer_crates(&mut self, crates: &[String]) {
        let is_foreign = |definition: &Definition| !is_in_crates(&definition.name, crates);
        self.own_crates = crates.to_vec();
        self.definitions.sort_by_cached_key(is_foreign);
        self.foreign_count = self.definitions.iter().filter(|it| is_foreign(it)).count();
        self.index.take();
    }

    pub(crate) fn no_debug_info(&self, file: impl Display, tried: &[(PathBuf, String)]) -> Error {
        if self.is_built_by_rustc {
            Error::no_rust_debug_info(file, tried)
        } else {
            Error::no_debug_info(file, tried)
        }
    }

    pub(crate) fn report_loss(&mut self, warning: String) {
        self.is_incomplete = true;
        self.warnings.push(warning);
    }

    pub(crate) fn report_failure(&mut self, cause: Error) {
        self.report_loss(cause.to_string());
        self.warning_causes.push((self.warnings.len() - 1, cause));
    }

    fn unknown(&self, query: &Query) -> Error {
        let name = &query.text;
        let others = self.other_names.iter().filter(|(other, _)| query.tier(other).is_some());
        let mut message = match others.map(|(_, what)| what).min() {
            Some(OtherName::Record) => format!("`{name}` is defined, but could not be read"),
            Some(OtherName::PointerTo(record)) => {
                let record = printable(record);
                format!("`{name}` is a pointer to `{record}`; ask for `{record}` instead")
            }
            Some(OtherName::NotARecord) => format!(
                "`{name}` is not a struct, class, union or enum with payloads, so it has no members \
                 to show; ask for a type that holds it"
            ),
            Some(OtherName::OnlyDeclared) => format!(
                "`{name}` is only declared here, never defined; read the header, source or binary \
                 that defines it"
            ),
            Some(OtherName::Variant) => {
                format!("`{name}` is a variant of an enum; ask for the enum, which shows them all")
            }
            None => {
                let records =
                    self.other_names.iter().filter(|(_, what)| *what == OtherName::Record);
                let own = self.definitions.iter().flat_map(Definition::names);
                let near = query.near(own.chain(records.map(|(name, _)| name.as_str())));
                let remedy = match near.as_slice() {
                    [] if !self.own_crates.is_empty() => "`layout list` shows every type. rustc describes \
                        a type only if a function that is not generic uses it, and its feature is on".to_owned(),
                    [] if self.is_built_by_rustc => "`layout list` shows every type. rustc describes only \
                        the types that compiled code uses, and only with debug = true in Cargo's profile".to_owned(),
                    [] => "`layout list` shows every type. Compilers leave unused types out of a \
                           binary, so try the header"
                        .to_owned(),
                    near => format!("did you mean `{}`?", printable(&near.join("`, `"))),
                };
                format!("there is no type named `{name}`; {remedy}")
            }
        };
        if self.is_incomplete {
            message += "\nPart of the input could not be read, and the definition may be there.";
        }
        Error::new(ErrorKind::UnknownType, message)
    }
}

pub(crate) fn is_in_crates(name: &str, crates: &[String]) -> bool {
    let root = name.split("::").next().unwrap_or_default();
    crates.iter().any(|each| each == root)
}

fn ambiguous(query: &Query, candidates: &[&str]) -> Error {
    let mut message = format!("`{}` is ambiguous; name one of these in full:", query.text);
    for candidate in candidates.iter().take(MAX_CANDIDATES_SHOWN) {
        message += &format!("\n  {}", printable(candidate));
    }
    if candidates.len() > MAX_CANDIDATES_SHOWN {
        let hidden = candidates.len() - MAX_CANDIDATES_SHOWN;
        message += &format!("\n  and {hidden} more, which `layout list` shows");
    }
    Error::new(ErrorKind::AmbiguousType, message)
}
