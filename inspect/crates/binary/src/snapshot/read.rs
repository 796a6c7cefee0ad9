//! From the text of a snapshot to a catalog.

use std::borrow::Cow;
use std::path::Path;

use foldhash::HashMap;
use serde::Deserialize;
use slabfit_layout::diff::{Declaration, TypedefAlignment};
use slabfit_layout::{Bits, Form, Language, Member, Record, Type, VirtualMethod, names};

use super::format::{
    DeclarationEntry, File, FormName, MemberEntry, RecordEntry, TargetEntry, TypeEntry, VERSION,
    Word,
};
use crate::catalog::query::Query;
use crate::catalog::{Catalog, Definition, OtherName};
use crate::error::{Error, ErrorKind};

/// As deep as the model allows a record to be.
const MAX_DEPTH: u32 = 1025;
const MARK: &str = "\"slabfit_snapshot\"";

/// The text of a file that starts as JSON does, in any encoding that an editor or a shell may have
/// left it in. No kind of binary starts so.
pub(crate) fn text_of(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let is_blank =
        |byte: &&u8| byte.is_ascii_whitespace() || b"\0\xef\xbb\xbf\xfe\xff".contains(byte);
    let head = &bytes[..bytes.len().min(4096)];
    let mut start = head.iter().filter(|byte| !is_blank(byte));
    let is_json = (start.next(), start.next()) == (Some(&b'{'), Some(&b'"'));
    // One with text before it is refused all the same, but as a snapshot and with the line.
    let is_marked = || !head.contains(&0) && memchr::memmem::find(head, MARK.as_bytes()).is_some();
    (is_json || is_marked()).then(|| crate::text::decode(bytes))
}

/// With `queries`, builds only the definitions that answer them.
pub(crate) fn read(path: &Path, text: &str, queries: Option<&[Query]>) -> Result<Catalog, Error> {
    let text = text.trim_end_matches(['\u{1a}', '\0']);
    let parsed = serde_json::from_str::<File>(text);
    let version =
        parsed.as_ref().map(|file| file.slabfit_snapshot).ok().or_else(|| stated_version(text));
    if let Some(version) = version.filter(|version| !(1..=VERSION).contains(version)) {
        let line = line_at(text, text.find(MARK).unwrap_or(0));
        return Err(Error::unsupported(
            format_args!("{}, line {line}:", path.display()),
            format_args!(
                "this snapshot is in format {version}, and this release reads up to format {VERSION}. Upgrade layout"
            ),
        ));
    }
    if !text.contains(MARK) {
        let what = "is JSON, but not a snapshot. Make one with `layout snapshot`";
        return Err(Error::unsupported(path.display(), what));
    }
    let damaged = |line: usize, cause: &str| {
        let path = path.display();
        Error::new(
            ErrorKind::Damaged,
            format!("{path}, line {line}: {cause}. Restore the snapshot, or take it again"),
        )
    };
    let file = parsed.map_err(|error| damaged(error.line(), &syntax_fault(text, &error)))?;
    catalog(&file, queries).map_err(|fault| damaged(line_of_id(text, &fault.id), &fault.cause))
}

fn stated_version(text: &str) -> Option<u64> {
    let after = text.split_once(MARK)?.1.trim_start().strip_prefix(':')?;
    u64::deserialize(&mut serde_json::Deserializer::from_str(after)).ok()
}

fn syntax_fault(text: &str, error: &serde_json::Error) -> String {
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    if line.starts_with("<<<<<<<") {
        return "a merge left a conflict here".to_owned();
    }
    if !text.trim_start().starts_with('{') {
        return "there is other text before the snapshot's opening brace".to_owned();
    }
    if error.is_eof() {
        return "the file ends too soon".to_owned();
    }
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
    // serde quotes the unknown name, and then each that it knows.
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next() {
        Some(wrong) if message.starts_with("unknown ") => unknown("name", wrong, quoted),
        _ => message.to_owned(),
    }
}

fn unknown<'a>(what: &str, wrong: &str, valid: impl Iterator<Item = &'a str>) -> String {
    let nearest = names::nearest(wrong, valid);
    let hint =
        nearest.map(|found| format!(" (the nearest is `{}`)", found.name())).unwrap_or_default();
    format!("unknown {what} `{wrong}`{hint}")
}

fn line_at(text: &str, offset: usize) -> usize {
    text[..offset].matches('\n').count() + 1
}

/// Of the last entry with this id or, if there is none, of its first mention.
fn line_of_id(text: &str, id: &str) -> usize {
    let quoted = serde_json::Value::from(id).to_string();
    let mentions = || text.match_indices(&quoted).map(|(offset, _)| offset);
    let entry = mentions().filter(|&offset| text[..offset].trim_end().ends_with("\"id\":")).last();
    line_at(text, entry.or_else(|| mentions().next()).unwrap_or(0))
}

/// What is wrong, and with which entry.
struct Fault {
    id: String,
    cause: String,
}

fn fault(id: &str, cause: impl Into<String>) -> Fault {
    Fault { id: id.to_owned(), cause: cause.into() }
}

fn catalog(file: &File, queries: Option<&[Query]>) -> Result<Catalog, Fault> {
    let mut builder = Builder::new(file)?;
    let mut catalog = Catalog {
        warnings: file.input.warnings.clone(),
        declared_classes: file.input.declared_classes.clone(),
        is_incomplete: file.input.incomplete,
        postgres_version: file.input.postgres_version,
        has_assertions: file.input.postgres_assertions,
        is_kernel: file.input.kernel,
        platform: word("platform", file.input.platform.as_deref().unwrap_or("other"))?,
        snapshot_format: Some(file.slabfit_snapshot),
        ..Catalog::default()
    };
    let is_wanted = |name: &&String| {
        queries.is_none_or(|queries| queries.iter().any(|query| query.tier(name).is_some()))
    };
    for (position, entry) in file.definitions.iter().enumerate() {
        let aliases: Vec<String> = entry.aliases.iter().filter(is_wanted).cloned().collect();
        let others = entry.aliases.iter().chain([&entry.name]).filter(|name| !is_wanted(name));
        catalog.other_names.extend(others.map(|name| (name.clone(), OtherName::Record)));
        if aliases.is_empty() && !is_wanted(&&entry.name) {
            continue;
        }
        let ty = builder.ty(&entry.record, 0)?;
        let record = ty
            .record()
            .ok_or_else(|| fault(&entry.record, format!("`{}` is not a record", entry.record)))?;
        let (name, unit) = (entry.name.clone(), entry.unit.clone());
        catalog.definitions.push(Definition {
            name,
            record: record.clone(),
            aliases,
            unit,
            position,
            entry_offset: 0,
        });
    }
    catalog.definitions.sort_by(|a, b| a.name.cmp(&b.name));
    if let Some(entries) = &file.declarations {
        let declarations = entries.iter().map(|entry| builder.declaration(entry));
        let mut declarations = declarations.collect::<Result<Vec<_>, _>>()?;
        crate::catalog::declarations::sort(&mut declarations);
        catalog.declarations = Some(declarations);
    }
    Ok(catalog)
}

enum Slot<'a> {
    Record(&'a RecordEntry),
    Type(&'a TypeEntry),
    UnderWay,
    Built(Type),
}

struct Builder<'a> {
    slots: HashMap<&'a str, Slot<'a>>,
    target: TargetEntry,
}

impl<'a> Builder<'a> {
    fn new(file: &'a File) -> Result<Self, Fault> {
        let records = file.records.iter().map(|entry| (entry.id.as_str(), Slot::Record(entry)));
        let types = file.types.iter().map(|entry| (entry.id.as_str(), Slot::Type(entry)));
        let mut slots = HashMap::default();
        for (id, slot) in records.chain(types) {
            if slots.insert(id, slot).is_some() {
                return Err(fault(id, format!("two entries have the id `{id}`")));
            }
        }
        Ok(Self { slots, target: file.input.target })
    }

    fn ty(&mut self, id: &'a str, depth: u32) -> Result<Type, Fault> {
        let too_deep = || fault(id, format!("`{id}` nests more than {MAX_DEPTH} types deep"));
        let slot = match self.slots.get_mut(id) {
            None => return Err(fault(id, unknown("type", id, self.slots.keys().copied()))),
            Some(Slot::Built(ty)) => return Ok(ty.clone()),
            Some(_) if depth > MAX_DEPTH => return Err(too_deep()),
            Some(slot) => std::mem::replace(slot, Slot::UnderWay),
        };
        let ty = match slot {
            Slot::Record(entry) => self.record(entry, depth + 1)?.into(),
            Slot::Type(entry) => Type::new(self.form(entry, depth + 1)?, entry.size, entry.align)
                .with_convention(entry.convention.as_deref()),
            _ => return Err(fault(id, format!("`{id}` contains itself"))),
        };
        if ty.depth() > MAX_DEPTH {
            return Err(too_deep());
        }
        self.slots.insert(id, Slot::Built(ty.clone()));
        Ok(ty)
    }

    fn declaration(&mut self, entry: &'a DeclarationEntry) -> Result<Declaration, Fault> {
        let declaration = match (&entry.name, &entry.r#type, &entry.enumerators) {
            (Some(name), Some(id), None) if entry.variable => {
                Declaration::variable(name, self.ty(id, 0)?)
            }
            (Some(name), Some(id), None) => Declaration::typedef(name, self.ty(id, 0)?)
                .with_alignment(
                    entry.align.map(|(own, natural)| TypedefAlignment { own, natural }),
                ),
            (name, None, Some(values)) => {
                Declaration::enumeration(name.clone(), entry.size, values.clone())
            }
            (name, ..) => {
                let name = name.as_deref().unwrap_or("declarations");
                let cause = format!("`{name}` needs either `enumerators`, or `name` and `type`");
                return Err(fault(name, cause));
            }
        };
        Ok(declaration.with_origin(entry.source.origin()))
    }

    fn record(&mut self, entry: &'a RecordEntry, depth: u32) -> Result<Record, Fault> {
        let RecordEntry { id, source, .. } = entry;
        let mut record =
            Record::builder(word(id, &entry.kind)?, entry.target.unwrap_or(self.target).into())
                .language(language(id, entry.language.as_deref())?)
                .origin(source.origin())
                .stated_align(entry.align)
                .guess_alignment(entry.guess_alignment)
                .reusable_tail(entry.reusable_tail);
        if let Some(name) = &entry.name {
            record = record.name(name);
        }
        for (index, member) in entry.members.iter().enumerate() {
            let line = source.member_lines.get(index).copied().flatten();
            record = record.member(self.member(id, member, depth)?.with_line(line));
        }
        let methods = entry.virtual_methods.iter().map(|method| {
            Ok(VirtualMethod::new(&method.name, self.ty(&method.r#type, depth)?, method.slot))
        });
        record
            .passed_by_reference(entry.passed_by_reference)
            .passing_in_doubt(entry.passing_in_doubt)
            .passed_by(entry.passed_by.as_deref())
            .virtual_methods(methods.collect::<Result<_, _>>()?)
            .build(entry.size)
            .map_err(|error| fault(id, format!("`{id}` is impossible: {error}")))
    }

    fn member(&mut self, owner: &str, entry: &'a MemberEntry, depth: u32) -> Result<Member, Fault> {
        let offset =
            entry.offset.map(|bytes| Bits::from_bytes(bytes) + Bits::new(entry.bit.into()));
        let mut member = Member::maybe_named(entry.name.clone(), self.ty(&entry.r#type, depth)?);
        if let Some(width) = entry.width {
            member = member.with_width(Bits::new(width));
        }
        if let Some(role) = &entry.role {
            member = member.with_role(word(owner, role)?);
        }
        Ok(member.at(offset).with_stated_align(entry.align).with_discriminant(entry.discriminant))
    }

    fn form(&mut self, entry: &'a TypeEntry, depth: u32) -> Result<Form, Fault> {
        let id = &entry.id;
        let needs = |key: &str| fault(id, format!("`{id}` needs the key `{key}`"));
        let name = || entry.name.clone().ok_or_else(|| needs("name"));
        let kind = || entry.kind.as_deref().ok_or_else(|| needs("kind"));
        let mut of = || self.ty(entry.of.as_deref().ok_or_else(|| needs("of"))?, depth);
        let language = language(id, entry.language.as_deref())?;
        Ok(match entry.form {
            FormName::Named => Form::Named(name()?),
            FormName::Enum => {
                Form::Enum { name: entry.name.clone(), language, values: entry.values.clone() }
            }
            FormName::Record => Form::Record(of()?.record().ok_or_else(|| needs("of"))?.clone()),
            FormName::Declared => {
                Form::Declared { kind: word(id, kind()?)?, name: entry.name.clone(), language }
            }
            FormName::Typedef => Form::Typedef { name: name()?, of: of()? },
            FormName::Qualified => Form::Qualified { qualifier: word(id, kind()?)?, of: of()? },
            FormName::Pointer => {
                Form::Pointer { sigil: kind().unwrap_or("*").to_owned(), to: of()? }
            }
            FormName::Array => Form::Array { of: of()?, count: entry.count },
            FormName::Vector => {
                Form::Vector { of: of()?, count: entry.count.ok_or_else(|| needs("count"))? }
            }
            FormName::Function => {
                let returns = of()?;
                let parameters = entry.parameters.iter().map(|each| self.ty(each, depth));
                let parameters = parameters.collect::<Result<_, _>>()?;
                Form::Function { returns, parameters, variadic: entry.variadic }
            }
        })
    }
}

fn word<T: Word>(owner: &str, text: &str) -> Result<T, Fault> {
    let found = T::ALL.iter().copied().find(|each| each.word() == text);
    found.ok_or_else(|| fault(owner, unknown("word", text, T::ALL.iter().map(|each| each.word()))))
}

fn language(owner: &str, text: Option<&str>) -> Result<Language, Fault> {
    text.map_or(Ok(Language::C), |text| word(owner, text))
}
