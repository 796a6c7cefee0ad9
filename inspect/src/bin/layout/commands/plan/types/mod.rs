//! The types that a plan may name: those of the input, and those that every program has.

mod builtin;
mod syntax;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::{anyhow, bail, ensure};
use slabfit_inspect::Catalog;
use slabfit_layout::names::canonical_name;
use slabfit_layout::{Form, Language, Qualifier, Record, RecordKind, Target, Type};

use super::file::Declaration;
use crate::nearest::suggestion;
pub(crate) use builtin::integer_name;
pub(super) use syntax::{Declared, is_identifier};

pub(crate) struct Types {
    /// By spelling, with and without a keyword such as `struct`. Types of one size count once.
    known: BTreeMap<String, Vec<Type>>,
    target: Target,
    language: Language,
}

impl Types {
    /// What `planned` itself uses hides other types of the same name.
    pub(crate) fn new(planned: &Arc<Record>, catalog: &Catalog) -> Self {
        let mut own = Collector::default();
        own.visit(&planned.clone().into());
        let mut others = Collector::default();
        for definition in catalog.definitions() {
            let ty = Type::from(definition.record().clone());
            others.visit(&ty);
            let own_name = Some(definition.name()).filter(|_| definition.record().name().is_none());
            for name in definition.aliases().iter().map(String::as_str).chain(own_name) {
                let form = Form::Typedef { name: name.to_owned(), of: ty.clone() };
                others.note(name.to_owned(), &Type::new(form, ty.size(), ty.align()));
            }
        }
        others.known.extend(own.known);
        Self { known: others.known, target: planned.target(), language: planned.language() }
    }

    pub(super) fn declared(&self, declaration: &Declaration) -> anyhow::Result<Declared> {
        let Declaration { source, size, align } = declaration;
        let stated = size.zip(*align);
        let declared = match self.language {
            Language::Rust => self.rust_field(&source.text, stated),
            _ => syntax::parse(&source.text, self.target, &|name, is_by_value| match stated {
                Some((size, align)) if is_by_value => Ok(Type::scalar(name, size, align)),
                _ => self.named(name, is_by_value),
            }),
        };
        declared.map_err(|error| source.place.error(error))
    }

    fn named(&self, name: &str, is_by_value: bool) -> anyhow::Result<Type> {
        let key = canonical_name(name);
        match self.known.get(&*key).map(Vec::as_slice) {
            Some([only]) => return Ok(only.clone()),
            Some([first, ..]) if !is_by_value => return Ok(first.clone()),
            Some(_) => bail!("the input has types called `{name}` of different sizes. {STATE_IT}"),
            None => {}
        }
        if let Some(ty) = builtin::named(&key, self.target, self.language) {
            return Ok(ty);
        }
        if !is_by_value {
            return Ok(Type::new(Form::Named(name.to_owned()), None, None));
        }
        let as_tag = ["struct", "union", "enum"].map(|keyword| format!("{keyword} {name}"));
        let names = self.known.keys().map(String::as_str).chain(builtin::COMMON);
        let nearest = match as_tag.iter().find(|tagged| self.known.contains_key(*tagged)) {
            Some(tagged) => format!(" Did you mean `{tagged}`?"),
            None => suggestion(name, names),
        };
        Err(anyhow!("the input does not give the size of `{name}`.{nearest} {STATE_IT}"))
    }

    /// `name: Type` or a type alone.
    fn rust_field(&self, text: &str, stated: Option<(u64, u64)>) -> anyhow::Result<Declared> {
        let (name, spelling) = match text.split_once(':') {
            Some((name, rest)) if !rest.starts_with(':') => (Some(name.trim().to_owned()), rest),
            _ => (None, text),
        };
        let ty = match stated {
            Some((size, align)) => Type::scalar(spelling.trim(), size, align),
            None => self.rust_type(spelling.trim(), 0)?,
        };
        Ok(Declared { name, ty, width: None })
    }

    fn rust_type(&self, spelling: &str, depth: u32) -> anyhow::Result<Type> {
        ensure!(depth < syntax::MAX_DEPTH, "this type nests too deeply");
        let inside = spelling.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        if let Some((element, count)) = inside.and_then(|inside| inside.rsplit_once(';'))
            && let Ok(count) = count.trim().parse()
        {
            return Ok(self.rust_type(element.trim(), depth + 1)?.array(Some(count)));
        }
        let short = without_paths(spelling);
        let mut alike = self.known.keys().filter(|name| without_paths(name) == short);
        match (alike.next(), alike.next()) {
            (Some(name), None) => self.named(name, true),
            _ => self.named(spelling, true),
        }
    }
}

const STATE_IT: &str = "To state it, write { type = \"...\", size = N, align = N } in a plan file";

/// `Option<Box<u8>>` for `core::option::Option<alloc::boxed::Box<u8, alloc::alloc::Global>>`.
fn without_paths(name: &str) -> String {
    let pieces = name.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
    let short: String = pieces.filter(|piece| !piece.ends_with(':')).collect();
    short.replace(' ', "").replace(",Global>", ">")
}

#[derive(Default)]
struct Collector {
    known: BTreeMap<String, Vec<Type>>,
    visited: HashSet<*const Record>,
}

impl Collector {
    fn visit(&mut self, ty: &Type) {
        match ty.form() {
            Form::Named(name) => self.note(canonical_name(name).into_owned(), ty),
            Form::Enum { name: Some(name), .. } => self.note_tagged(RecordKind::Enum, name, ty),
            Form::Typedef { name, of } => {
                self.note(name.clone(), ty);
                self.visit(of);
            }
            Form::Qualified { of, .. } | Form::Array { of, .. } => self.visit(of),
            Form::Record(record) if self.visited.insert(Arc::as_ptr(record)) => {
                if let Some(name) = record.name() {
                    self.note_tagged(record.kind(), name, ty);
                }
                record.members().iter().for_each(|member| self.visit(member.ty()));
            }
            _ => {}
        }
    }

    fn note_tagged(&mut self, kind: RecordKind, name: &str, ty: &Type) {
        self.note(format!("{} {name}", kind.keyword()), ty);
        self.note(ty.to_string(), ty);
    }

    fn note(&mut self, name: String, ty: &Type) {
        if ty.size().is_some() && ty.align().is_some() {
            let alike = self.known.entry(name).or_default();
            if !alike.iter().any(|other| (other.size(), other.align()) == (ty.size(), ty.align())) {
                alike.push(ty.clone());
            }
        }
    }
}

pub(super) fn pointer_to(to: Type, target: Target) -> Type {
    let size = target.pointer_size();
    let form = Form::Pointer { sigil: "*".to_owned(), to };
    Type::new(form, Some(size), Some(target.scalar_align(size)))
}

/// The most bits that a bitfield of this type may have, if it may be one at all.
pub(super) fn widest_bitfield(ty: &Type) -> Option<u64> {
    match ty.form() {
        Form::Qualified { qualifier: Qualifier::Atomic, .. } => None,
        Form::Qualified { of, .. } | Form::Typedef { of, .. } => widest_bitfield(of),
        Form::Named(name) if ["_Bool", "bool"].contains(&name.as_str()) => Some(1),
        Form::Named(name) if builtin::is_floating(name) => None,
        Form::Named(_) | Form::Enum { .. } => ty.size()?.checked_mul(8),
        _ => None,
    }
}

pub(super) fn is_signed(ty: &Type) -> bool {
    let signed = ["char", "signed char", "short", "int", "long", "long long"];
    matches!(ty.underlying().form(), Form::Named(name) if signed.contains(&&*canonical_name(name)))
}

/// A name for C, from that of a type which may have a namespace or template arguments.
pub(super) fn as_identifier(name: &str) -> String {
    let plain = name.split('<').next().unwrap_or(name).rsplit("::").next().unwrap_or(name);
    plain.chars().map(|c| if c.is_alphanumeric() || c == '$' { c } else { '_' }).collect()
}
