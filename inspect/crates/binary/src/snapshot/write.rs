//! From a catalog to the text of a snapshot.

use std::hash::Hash;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;
use slabfit_layout::diff::Declaration;
use slabfit_layout::{
    Bits, Doubt, Form, Language, Member, Origin, Record, Role, Target, Type, VirtualMethod,
};

use super::format::{
    DeclarationEntry, DefinitionEntry, FormName, Input, MemberEntry, MethodEntry, RecordEntry,
    Source, TypeEntry, VERSION, Word,
};
use crate::catalog::Platform;
use crate::catalog::selection::Selection;

/// Templates spell out to pages. An id needs only to be recognisable.
const MAX_ID_CHARACTERS: usize = 160;

impl Selection<'_> {
    /// The text of a snapshot of these types, with all that they hold, mention or pass by value.
    ///
    /// The directories that they were compiled in are stored relative to `root` where they are
    /// below it, so that every checkout of a project gives the same text.
    pub fn to_snapshot(&self, root: Option<&Path>) -> String {
        let whole = self.with_what_is_passed();
        let (catalog, kept) = (self.catalog, &whole.definitions);
        let target = kept.first().map_or(Target::X86_64, |first| first.record.target());
        let mut writer = Writer { target, root, tables: Tables::default() };
        let definitions = kept.iter().map(|definition| {
            let entry = json(&DefinitionEntry {
                name: definition.name.clone(),
                record: writer.record(&definition.record, &definition.name),
                aliases: definition.aliases.clone(),
                unit: definition.unit.clone(),
            });
            (definition.position, entry)
        });
        // The list keeps the order of the input. Numbers would all shift with each new type.
        let mut definitions: Vec<(usize, String)> = definitions.collect();
        definitions.sort_unstable();
        let definitions = list(definitions.into_iter().map(|(_, entry)| entry), "  ");
        let input = json(&Input {
            target: target.into(),
            postgres_version: catalog.postgres_version,
            postgres_assertions: catalog.has_assertions,
            kernel: catalog.is_kernel,
            platform: (catalog.platform != Platform::Other)
                .then(|| catalog.platform.word().to_owned()),
            incomplete: catalog.is_incomplete,
            warnings: catalog.warnings.clone(),
            // They say nothing about a few picked types.
            declared_classes: if kept.len() == catalog.definitions.len() {
                catalog.declared_classes.clone()
            } else {
                Vec::new()
            },
        });
        let declarations = whole.types().covered_declarations().map(|covered| {
            let entries = covered.into_iter().map(|each| writer.declaration_lines(each));
            format!(",\n\"declarations\":{}", list(entries, "  "))
        });
        let declarations = declarations.unwrap_or_default();
        // A copy of an old snapshot has nothing that the old format lacks.
        let version = catalog.snapshot_format.unwrap_or(VERSION);
        let records = by_id(writer.tables.records)
            .map(|(id, entry)| record_lines(RecordEntry { id, ..entry }));
        let types = by_id(writer.tables.types).map(|(id, entry)| json(&TypeEntry { id, ..entry }));
        let (records, types) = (list(records, "  "), list(types, "  "));
        format!(
            "{{\"slabfit_snapshot\":{version},\n\"input\":{input},\n\"definitions\":{definitions},\n\
             \"records\":{records},\n\"types\":{types}{declarations}}}\n"
        )
    }
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("entries have only text keys")
}

fn list(items: impl Iterator<Item = String>, indent: &str) -> String {
    let lines: Vec<String> = items.map(|item| format!("\n{indent}{item}")).collect();
    format!("[{}\n{}]", lines.join(","), &indent[2..])
}

fn by_id<Entry>(entries: HashMap<Entry, String>) -> impl Iterator<Item = (String, Entry)> {
    let mut entries: Vec<_> = entries.into_iter().map(|(entry, id)| (id, entry)).collect();
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    entries.into_iter()
}

fn record_lines(entry: RecordEntry) -> String {
    let mut text = json(&entry);
    text.pop();
    if entry.source != Source::default() {
        text += &format!(",\n   \"source\":{}", json(&entry.source));
    }
    if !entry.virtual_methods.is_empty() {
        let methods = list(entry.virtual_methods.iter().map(json), "    ");
        text += &format!(",\n   \"virtual_methods\":{methods}");
    }
    format!("{text},\n   \"members\":{}}}", list(entry.members.iter().map(json), "    "))
}

struct Writer<'a> {
    target: Target,
    root: Option<&'a Path>,
    tables: Tables,
}

#[derive(Default)]
struct Tables {
    /// Each distinct entry, with its own id blank, and that id.
    records: HashMap<RecordEntry, String>,
    types: HashMap<TypeEntry, String>,
    /// The id of each record and type that has been seen, by its address.
    seen: HashMap<*const (), String>,
    /// How many entries have wanted each id.
    claims: HashMap<String, u32>,
}

impl Writer<'_> {
    fn source(&self, origin: Option<&Origin>) -> Source {
        let directory = origin.and_then(Origin::directory).map(|directory| {
            let below = self.root.and_then(|root| Path::new(directory).strip_prefix(root).ok());
            below.and_then(Path::to_str).unwrap_or(directory).to_owned()
        });
        Source {
            directory: directory.filter(|directory| !directory.is_empty()),
            file: origin.map(|origin| origin.file().to_owned()),
            line: origin.and_then(Origin::line),
            member_lines: Vec::new(),
        }
    }

    fn declaration_lines(&mut self, declaration: &Declaration) -> String {
        let entry = DeclarationEntry {
            name: (!declaration.is_anonymous()).then(|| declaration.name().to_owned()),
            r#type: declaration.aliased().map(|ty| self.ty(ty, shortened(declaration.name()))),
            size: declaration.size(),
            align: declaration.alignment().map(|it| (it.own, it.natural)),
            variable: declaration.is_variable(),
            source: self.source(declaration.origin()),
            enumerators: None,
        };
        // An anonymous enum of unknown size has no key before these.
        let head = json(&entry);
        let mut parts = vec![head[1..head.len() - 1].to_owned()];
        parts.retain(|keys| !keys.is_empty());
        if entry.source != Source::default() {
            parts.push(format!("\"source\":{}", json(&entry.source)));
        }
        if let Some(values) = declaration.enumerators() {
            parts.push(format!("\"enumerators\":{}", list(values.iter().map(json), "    ")));
        }
        format!("{{{}}}", parts.join(",\n   "))
    }

    /// `owner` names the place where it is used, for a record with no name of its own.
    fn record(&mut self, record: &Arc<Record>, owner: &str) -> String {
        let address = Arc::as_ptr(record).cast();
        if let Some(id) = self.tables.seen.get(&address) {
            return id.clone();
        }
        let label = shortened(record.name().unwrap_or(owner));
        let mut member_lines: Vec<_> = record.members().iter().map(Member::line).collect();
        if member_lines.iter().all(Option::is_none) {
            member_lines.clear();
        }
        let entry = RecordEntry {
            id: String::new(),
            kind: record.kind().word().to_owned(),
            name: record.name().map(str::to_owned),
            language: language(record.language()),
            size: record.size(),
            align: record.stated_align(),
            reusable_tail: record.has_reusable_tail(),
            passed_by_reference: record.is_passed_by_reference(),
            passing_in_doubt: record.is_passing_in_doubt(),
            passed_by: record.passed_by().map(str::to_owned),
            guess_alignment: has_guessed_alignment(record),
            target: (record.target() != self.target).then(|| record.target().into()),
            source: Source { member_lines, ..self.source(record.origin()) },
            members: record.members().iter().map(|member| self.member(member, label)).collect(),
            virtual_methods: record
                .virtual_methods()
                .iter()
                .map(|it| self.method(it, label))
                .collect(),
        };
        let wanted = || match record.name() {
            Some(name) => format!("{} {name}", record.kind().word()),
            None => format!("{} of {owner}", record.kind().word()),
        };
        let id = intern(&mut self.tables.records, &mut self.tables.claims, entry, wanted);
        self.tables.seen.insert(address, id.clone());
        id
    }

    fn method(&mut self, method: &VirtualMethod, owner: &str) -> MethodEntry {
        MethodEntry {
            name: method.name().to_owned(),
            r#type: self.ty(method.ty(), owner),
            slot: method.slot(),
        }
    }

    fn member(&mut self, member: &Member, owner: &str) -> MemberEntry {
        let first_inside = || member.transparent_record()?.members().first()?.name();
        let place = format!("{owner}.{}", member.name().or_else(first_inside).unwrap_or("_"));
        let is_flexible =
            matches!(member.ty().underlying().form(), Form::Array { count: None, .. });
        let is_plain =
            member.role() == Role::Bitfield || (member.role() == Role::Data && !is_flexible);
        MemberEntry {
            name: member.name().map(str::to_owned),
            r#type: self.ty(member.ty(), &place),
            offset: member.offset().map(Bits::bytes),
            bit: member.offset().map_or(0, |offset| offset.spare_bits() as u8),
            width: member.size().filter(|_| member.role() == Role::Bitfield).map(Bits::get),
            role: (!is_plain).then(|| member.role().word().to_owned()),
            align: member.stated_align(),
            discriminant: member.discriminant(),
        }
    }

    fn ty(&mut self, ty: &Type, owner: &str) -> String {
        if let Form::Record(record) = ty.form()
            && (ty.size(), ty.align()) == (Some(record.size()), record.align())
        {
            return self.record(record, owner);
        }
        let address = std::ptr::from_ref(ty.form()).cast();
        if let Some(id) = self.tables.seen.get(&address) {
            return id.clone();
        }
        let entry = TypeEntry {
            size: ty.size(),
            align: ty.align(),
            convention: ty.convention().map(str::to_owned),
            ..self.form(ty.form(), owner)
        };
        let wanted = || match (ty.form(), ty.to_string()) {
            (_, spelling) if spelling.contains("{...}") => format!("{spelling} of {owner}"),
            (Form::Declared { .. } | Form::Named(_) | Form::Enum { .. }, spelling)
                if ty.size().is_none() =>
            {
                format!("declared {spelling}")
            }
            (_, spelling) => spelling,
        };
        let id = intern(&mut self.tables.types, &mut self.tables.claims, entry, wanted);
        self.tables.seen.insert(address, id.clone());
        id
    }

    fn form(&mut self, form: &Form, owner: &str) -> TypeEntry {
        let leaf = |form, name: Option<&String>| TypeEntry {
            form,
            name: name.cloned(),
            ..TypeEntry::default()
        };
        let mut around =
            |form, of, owner| TypeEntry { of: Some(self.ty(of, owner)), ..leaf(form, None) };
        match form {
            Form::Named(name) => leaf(FormName::Named, Some(name)),
            Form::Enum { name, language: own, values } => TypeEntry {
                language: language(*own),
                values: values.clone(),
                ..leaf(FormName::Enum, name.as_ref())
            },
            Form::Declared { kind, name, language: own } => TypeEntry {
                kind: Some(kind.word().to_owned()),
                language: language(*own),
                ..leaf(FormName::Declared, name.as_ref())
            },
            Form::Typedef { name, of } => {
                TypeEntry { name: Some(name.clone()), ..around(FormName::Typedef, of, name) }
            }
            Form::Qualified { qualifier, of } => TypeEntry {
                kind: Some(qualifier.word().to_owned()),
                ..around(FormName::Qualified, of, owner)
            },
            Form::Pointer { sigil, to } => TypeEntry {
                kind: (sigil != "*").then(|| sigil.clone()),
                ..around(FormName::Pointer, to, owner)
            },
            Form::Array { of, count } => {
                TypeEntry { count: *count, ..around(FormName::Array, of, owner) }
            }
            Form::Vector { of, count } => {
                TypeEntry { count: Some(*count), ..around(FormName::Vector, of, owner) }
            }
            Form::Function { returns, parameters, variadic } => {
                let entry = around(FormName::Function, returns, owner);
                let parameters = parameters.iter().map(|each| self.ty(each, owner)).collect();
                TypeEntry { parameters, variadic: *variadic, ..entry }
            }
            Form::Record(record) => {
                TypeEntry { of: Some(self.record(record, owner)), ..leaf(FormName::Record, None) }
            }
            _ => unreachable!("slabfit-layout has a form that snapshots do not know"),
        }
    }
}

/// The id of an entry. Different entries that want one id are numbered in the order met.
fn intern<Entry: Eq + Hash>(
    table: &mut HashMap<Entry, String>,
    claims: &mut HashMap<String, u32>,
    entry: Entry,
    wanted: impl FnOnce() -> String,
) -> String {
    let id = table.entry(entry).or_insert_with(|| {
        // With the mark kept out of names, no numbered id can be another's plain one.
        let wanted = shortened(&wanted()).replace(" #", " _");
        match claims.entry(wanted.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => wanted,
            number => format!("{wanted} #{number}"),
        }
    });
    id.clone()
}

fn shortened(text: &str) -> &str {
    text.char_indices().nth(MAX_ID_CHARACTERS).map_or(text, |(end, _)| &text[..end])
}

fn language(language: Language) -> Option<String> {
    (language != Language::C).then(|| language.word().to_owned())
}

/// Whether the record's alignments come out as they are only if gaps are read as alignment.
fn has_guessed_alignment(record: &Record) -> bool {
    if record.doubt() != Some(Doubt::Unexplained) {
        return record.doubt() == Some(Doubt::GuessedAlignment);
    }
    let plain = Record::builder(record.kind(), record.target())
        .language(record.language())
        .stated_align(record.stated_align())
        .members(record.members().iter().cloned())
        .build(record.size());
    let aligns = |record: &Record| {
        (record.align(), record.members().iter().map(Member::align).collect::<Vec<_>>())
    };
    plain.is_ok_and(|plain| aligns(&plain) != aligns(record))
}
