//! The TOML files that people write, plans and budgets, with a line for every complaint.

use std::fmt;
use std::io::Read as _;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context as _, anyhow, bail};
use serde::de::DeserializeOwned;
use slabfit_layout::{Allocator, FitError};
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use crate::input::standard_input;
use crate::nearest::suggestion;
use crate::render::text::listed;

/// Where something was said: a line of a file, or a flag.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) source: Rc<str>,
    pub(crate) line: Option<u32>,
}

impl Place {
    pub(crate) fn without_line(source: &str) -> Self {
        Self { source: source.into(), line: None }
    }

    pub(crate) fn error(&self, message: impl fmt::Display) -> anyhow::Error {
        anyhow!("{self}: {message:#}")
    }

    /// `line_starts` has the offsets of the second line and those after it.
    fn at(&self, offset: usize, line_starts: &[usize]) -> Self {
        let line = line_starts.partition_point(|&start| start <= offset) + 1;
        Self { source: self.source.clone(), line: u32::try_from(line).ok() }
    }

    pub(crate) fn says(&self, text: &str) -> PlacedText {
        PlacedText { text: text.trim().to_owned(), place: self.clone() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(formatter, "{}, line {line}", self.source),
            None => formatter.write_str(&self.source),
        }
    }
}

/// A name or other text, and where the user wrote it.
#[derive(Clone)]
pub(crate) struct PlacedText {
    pub(crate) text: String,
    pub(crate) place: Place,
}

/// A key with its value in the parser's tree. An item of a list has the key of the list.
#[derive(Clone)]
pub(crate) struct Entry<'a> {
    key: &'a str,
    place: Place,
    value: &'a Spanned<DeValue<'a>>,
    line_starts: &'a [usize],
}

/// Gives `convert` the root of a file whose `version` is at most `latest`. `what` is the kind of
/// file, such as `plan`. The path `-` is standard input.
pub(crate) fn read<T>(
    path: &Path,
    what: &str,
    latest: u64,
    convert: impl FnOnce(&Entry) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let (name, bytes) = if path == Path::new("-") {
        let mut bytes = Vec::new();
        ("standard input".to_owned(), standard_input()?.read_to_end(&mut bytes).map(|_| bytes))
    } else {
        (path.display().to_string(), std::fs::read(path))
    };
    let bytes = bytes.with_context(|| format!("cannot read the {what} {name}"))?;
    let text = slabfit_binary::text::toml_source(&bytes);
    let line_starts: &[usize] = &Vec::from_iter(text.match_indices('\n').map(|(at, _)| at + 1));
    let place = Place::without_line(&name);
    let value = &DeTable::parse(&text)
        .map_err(|error| {
            let place = place.at(error.span().map_or(0, |span| span.start), line_starts);
            let line = text.lines().nth(place.line.map_or(0, |line| line as usize - 1));
            place.error(syntax_error(error.message(), line.unwrap_or_default(), what))
        })
        .map(|table| Spanned::new(table.span(), DeValue::Table(table.into_inner())))?;
    let root = Entry { key: what, place, value, line_starts };
    // Before any key is called unknown, because a later version may well know it.
    if let Some(entry) = root.get("version") {
        match entry.number()? {
            0 => bail!(entry.error("versions start at 1")),
            version if version > latest => bail!(entry.error(format!(
                "this {what} is in format {version}, and this release reads up to format {latest}. \
                 Upgrade layout"
            ))),
            _ => {}
        }
    }
    convert(&root)
}

pub(crate) fn allocator(name: &PlacedText) -> anyhow::Result<Allocator> {
    name.text.parse().map_err(|error: FitError| {
        let kinds = ["aset", "slab", "generation", "bump"];
        let postgres = Allocator::POSTGRES_VERSIONS
            .flat_map(|version| kinds.map(|kind| format!("pg{version}-{kind}")));
        let others = [
            "glibc",
            "jemalloc",
            "jemalloc-5.3.1",
            "mimalloc",
            "tcmalloc",
            "musl",
            "go",
            "kmalloc",
            "kmem_cache",
            "slabfit",
        ]
        .map(str::to_owned);
        let names: Vec<String> = postgres.chain(others).collect();
        let valid =
            names.iter().map(String::as_str).filter(|each| Allocator::named(each).is_some());
        name.place.error(format!("{error}.{}", suggestion(&name.text, valid)))
    })
}

fn syntax_error(message: &str, line: &str, what: &str) -> String {
    if line.contains('\0') {
        return format!("this is not text. A {what} is a TOML file");
    }
    let shown: String = line.trim().chars().take(80).collect();
    let curly = ['\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}'];
    let remedy = if line.contains(curly) { ". Use straight quotes" } else { "" };
    format!("this is not valid TOML: {message}, in `{shown}`{remedy}")
}

impl<'a> Entry<'a> {
    fn child(&self, key: &'a str, offset: usize, value: &'a Spanned<DeValue<'a>>) -> Self {
        Self { key, value, place: self.place.at(offset, self.line_starts), ..*self }
    }

    fn value<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(ValueDeserializer::from(self.value.clone())).ok()
    }

    pub(crate) fn key(&self) -> PlacedText {
        self.place.says(self.key)
    }

    pub(crate) fn place(&self) -> &Place {
        &self.place
    }

    pub(crate) fn error(&self, message: impl fmt::Display) -> anyhow::Error {
        self.place.error(message)
    }

    fn must_be(&self, wanted: &str) -> anyhow::Error {
        self.error(format!("`{}` must be {wanted}", self.key))
    }

    pub(crate) fn is_table(&self) -> bool {
        self.value.get_ref().is_table()
    }

    pub(crate) fn is_list(&self) -> bool {
        self.value.get_ref().is_array()
    }

    /// The entries of a table, in the order of the file.
    pub(crate) fn entries(&self) -> anyhow::Result<Vec<Self>> {
        let wanted = || self.must_be(&format!("a table, as in `{}.NAME = ...`", self.key));
        let mut pairs = Vec::from_iter(self.value.get_ref().as_table().ok_or_else(wanted)?);
        pairs.sort_by_key(|(key, _)| key.span().start);
        Ok(pairs.iter().map(|(key, it)| self.child(key.get_ref(), key.span().start, it)).collect())
    }

    /// Checks that this is a table with no keys but these.
    pub(crate) fn allow_only(&self, keys: &[&str]) -> anyhow::Result<()> {
        match self.entries()?.iter().find(|entry| !keys.contains(&entry.key)) {
            None => Ok(()),
            Some(entry) => Err(entry.error(format!(
                "unknown key `{}`.{} The keys here are {}",
                entry.key,
                suggestion(entry.key, keys.iter().copied()),
                listed(keys)
            ))),
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<Self> {
        self.entries().ok()?.into_iter().find(|entry| entry.key == key)
    }

    pub(crate) fn require(&self, key: &str) -> anyhow::Result<Self> {
        self.get(key).ok_or_else(|| self.error(format!("`{}` needs the key `{key}`", self.key)))
    }

    /// The value under `key`, if there is one, as `convert` reads it.
    pub(crate) fn optional<T>(
        &self,
        key: &str,
        convert: impl FnOnce(&Self) -> anyhow::Result<T>,
    ) -> anyhow::Result<Option<T>> {
        self.get(key).as_ref().map(convert).transpose()
    }

    /// The items of a list. One value alone is a list of one.
    pub(crate) fn items(&self) -> Vec<Self> {
        match self.value.get_ref().as_array() {
            Some(items) => {
                items.iter().map(|it| self.child(self.key, it.span().start, it)).collect()
            }
            None => vec![self.clone()],
        }
    }

    pub(crate) fn text(&self) -> anyhow::Result<PlacedText> {
        let text = self.value::<String>().filter(|text| !text.trim().is_empty());
        Ok(self.place.says(&text.ok_or_else(|| self.must_be("text in quotes, and not empty"))?))
    }

    /// A list of at least one name.
    pub(crate) fn texts(&self) -> anyhow::Result<Vec<PlacedText>> {
        if self.items().is_empty() {
            return Err(self.must_be("a list of at least one name"));
        }
        self.items().iter().map(Self::text).collect()
    }

    pub(crate) fn number(&self) -> anyhow::Result<u64> {
        let is_whole = |number: &f64| number.fract() == 0.0 && (0.0..9e15).contains(number);
        let number = self.value().or_else(|| Some(self.value().filter(is_whole)? as u64));
        number.ok_or_else(|| self.must_be("a whole number, not negative and without quotes"))
    }

    pub(crate) fn positive_number(&self) -> anyhow::Result<u64> {
        Some(self.number()?).filter(|&number| number > 0).ok_or_else(|| self.must_be("at least 1"))
    }

    pub(crate) fn fraction(&self) -> anyhow::Result<f64> {
        let fraction = self.value().filter(|number| (0.0..=1.0).contains(number)).map(f64::abs);
        fraction.ok_or_else(|| self.must_be("a fraction from 0 to 1, such as 0.05 for 5%"))
    }

    pub(crate) fn flag(&self) -> anyhow::Result<bool> {
        self.value().ok_or_else(|| self.must_be("true or false, without quotes"))
    }
}
