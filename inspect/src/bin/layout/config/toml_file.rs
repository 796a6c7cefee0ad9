//! The TOML files that people write, plans and budgets, with a line for every complaint.

use std::fmt;
use std::io::Read as _;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context as _, anyhow, bail};
use slabfit_layout::{Allocator, FitError};
use toml::de::{DeTable, DeValue};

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

/// A key with its value. An item of a list has the key of the list.
pub(crate) struct Entry {
    key: String,
    place: Place,
    value: Value,
}

enum Value {
    Text(String),
    Integer(Option<u64>),
    Float(f64),
    Flag(bool),
    List(Vec<Entry>),
    Table(Vec<Entry>),
    Date,
}

/// Reads a file whose `version` is at most `latest`. `what` is the kind of file, such as `plan`.
/// The path `-` is standard input.
pub(crate) fn read(path: &Path, what: &str, latest: u64) -> anyhow::Result<Entry> {
    let (name, bytes) = if path == Path::new("-") {
        let mut bytes = Vec::new();
        ("standard input".to_owned(), standard_input()?.read_to_end(&mut bytes).map(|_| bytes))
    } else {
        (path.display().to_string(), std::fs::read(path))
    };
    let bytes = bytes.with_context(|| format!("cannot read the {what} {name}"))?;
    let text = decode(bytes);
    let line_starts = text.match_indices('\n').map(|(at, _)| at + 1).collect();
    let file = File { name: name.into(), line_starts };
    let table = DeTable::parse(&text).map_err(|error| {
        let place = file.place(error.span().map_or(0, |span| span.start));
        let line = text.lines().nth(place.line.map_or(0, |line| line as usize - 1));
        place.error(syntax_error(error.message(), line.unwrap_or_default(), what))
    })?;
    let root = Entry {
        key: what.to_owned(),
        place: Place::without_line(&file.name),
        value: file.table(table.get_ref()),
    };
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
    Ok(root)
}

pub(crate) fn allocator(name: &PlacedText) -> anyhow::Result<Allocator> {
    name.text.parse().map_err(|error: FitError| {
        let kinds = ["aset", "slab", "generation", "bump"];
        let postgres =
            (14..=18).flat_map(|version| kinds.map(|kind| format!("pg{version}-{kind}")));
        let others = ["glibc", "jemalloc", "mimalloc", "go", "kmalloc", "kmem_cache", "slabfit"]
            .map(str::to_owned);
        let names: Vec<String> = postgres.chain(others).collect();
        let valid =
            names.iter().map(String::as_str).filter(|each| Allocator::named(each).is_some());
        name.place.error(format!("{error}.{}", suggestion(&name.text, valid)))
    })
}

/// Undoes what editors and web pages do: byte-order marks, UTF-16, line endings, hard spaces.
fn decode(bytes: Vec<u8>) -> String {
    let text = slabfit_binary::text::decode(bytes);
    // The fences of a Markdown block become blank lines, so that the others keep their numbers.
    let lines = text.split('\n').map(|line| if line.starts_with("```") { "" } else { line });
    lines.collect::<Vec<_>>().join("\n")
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

struct File {
    name: Rc<str>,
    /// Of the second line and those after it.
    line_starts: Vec<usize>,
}

impl File {
    fn place(&self, offset: usize) -> Place {
        let line = self.line_starts.partition_point(|&start| start <= offset) + 1;
        Place { source: self.name.clone(), line: u32::try_from(line).ok() }
    }

    fn table(&self, table: &DeTable<'_>) -> Value {
        let mut pairs: Vec<_> = table.iter().collect();
        pairs.sort_by_key(|(key, _)| key.span().start);
        let entries = pairs.into_iter();
        let entries =
            entries.map(|(key, value)| self.entry(key.get_ref(), key.span().start, value));
        Value::Table(entries.collect())
    }

    fn entry(&self, key: &str, offset: usize, value: &toml::Spanned<DeValue<'_>>) -> Entry {
        let value = match value.get_ref() {
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Integer(number) => {
                Value::Integer(u64::from_str_radix(number.as_str(), number.radix()).ok())
            }
            DeValue::Float(number) => Value::Float(number.as_str().parse().unwrap_or(f64::NAN)),
            DeValue::Boolean(flag) => Value::Flag(*flag),
            DeValue::Datetime(_) => Value::Date,
            DeValue::Array(items) => Value::List(
                items.iter().map(|item| self.entry(key, item.span().start, item)).collect(),
            ),
            DeValue::Table(table) => self.table(table),
        };
        Entry { key: key.to_owned(), place: self.place(offset), value }
    }
}

impl Entry {
    pub(crate) fn key(&self) -> PlacedText {
        self.place.says(&self.key)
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
        matches!(self.value, Value::Table(_))
    }

    pub(crate) fn is_list(&self) -> bool {
        matches!(self.value, Value::List(_))
    }

    /// The entries of a table, in the order of the file.
    pub(crate) fn entries(&self) -> anyhow::Result<&[Self]> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.must_be(&format!("a table, as in `{}.NAME = ...`", self.key))),
        }
    }

    /// Checks that this is a table with no keys but these.
    pub(crate) fn allow_only(&self, keys: &[&str]) -> anyhow::Result<()> {
        match self.entries()?.iter().find(|entry| !keys.contains(&entry.key.as_str())) {
            None => Ok(()),
            Some(entry) => Err(entry.error(format!(
                "unknown key `{}`.{} The keys here are {}",
                entry.key,
                suggestion(&entry.key, keys.iter().copied()),
                listed(keys)
            ))),
        }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        self.entries().ok()?.iter().find(|entry| entry.key == key)
    }

    pub(crate) fn require(&self, key: &str) -> anyhow::Result<&Self> {
        self.get(key).ok_or_else(|| self.error(format!("`{}` needs the key `{key}`", self.key)))
    }

    /// The value under `key`, if there is one, as `convert` reads it.
    pub(crate) fn optional<T>(
        &self,
        key: &str,
        convert: impl FnOnce(&Self) -> anyhow::Result<T>,
    ) -> anyhow::Result<Option<T>> {
        self.get(key).map(convert).transpose()
    }

    /// The items of a list. One value alone is a list of one.
    pub(crate) fn items(&self) -> &[Self] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub(crate) fn text(&self) -> anyhow::Result<PlacedText> {
        match &self.value {
            Value::Text(text) if !text.trim().is_empty() => Ok(self.place.says(text)),
            _ => Err(self.must_be("text in quotes, and not empty")),
        }
    }

    /// A list of at least one name.
    pub(crate) fn texts(&self) -> anyhow::Result<Vec<PlacedText>> {
        if self.items().is_empty() {
            return Err(self.must_be("a list of at least one name"));
        }
        self.items().iter().map(Self::text).collect()
    }

    pub(crate) fn number(&self) -> anyhow::Result<u64> {
        match self.value {
            Value::Integer(Some(number)) => Ok(number),
            Value::Float(number) if number.fract() == 0.0 && (0.0..9e15).contains(&number) => {
                Ok(number as u64)
            }
            _ => Err(self.must_be("a whole number, not negative and without quotes")),
        }
    }

    pub(crate) fn positive_number(&self) -> anyhow::Result<u64> {
        Some(self.number()?).filter(|&number| number > 0).ok_or_else(|| self.must_be("at least 1"))
    }

    pub(crate) fn fraction(&self) -> anyhow::Result<f64> {
        match self.value {
            Value::Integer(Some(number @ 0..=1)) => Ok(number as f64),
            Value::Float(number) if (0.0..=1.0).contains(&number) => Ok(number.abs()),
            _ => Err(self.must_be("a fraction from 0 to 1, such as 0.05 for 5%")),
        }
    }

    pub(crate) fn flag(&self) -> anyhow::Result<bool> {
        match self.value {
            Value::Flag(flag) => Ok(flag),
            _ => Err(self.must_be("true or false, without quotes")),
        }
    }
}
