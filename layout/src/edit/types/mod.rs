//! The types that a plan may name: those of the input, and those that every program has.

mod builtin;
mod syntax;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::error::{Fault, PlanError, TypeFault};
use super::rust::Spelling;
use super::step::Declaration;
use crate::model::{Form, Language, Qualifier, Record, RecordKind, Target, Type};
use crate::names::{Suggestion, canonical_name, nearest};
pub(super) use syntax::{Declared, is_identifier};

type Find<'a> = &'a dyn Fn(&str) -> Option<Type>;

/// What one plan's declarations are read against.
pub(super) struct Types<'a> {
    /// What the planned type itself uses hides other types of the same name.
    own: KnownTypes,
    others: &'a KnownTypes,
    find: Find<'a>,
    /// What `find` has answered, because it may look through every type of the input.
    found: RefCell<HashMap<String, Option<Type>>>,
    /// The full names that each Rust name without its paths can stand for.
    by_short_name: OnceCell<HashMap<String, Vec<String>>>,
    target: Target,
    language: Language,
}

impl<'a> Types<'a> {
    pub(super) fn new(planned: &Arc<Record>, others: &'a KnownTypes, find: Find<'a>) -> Self {
        Self {
            own: KnownTypes::collect([planned.clone().into()]),
            others,
            find,
            found: RefCell::default(),
            by_short_name: OnceCell::new(),
            target: planned.target(),
            language: planned.language(),
        }
    }

    pub(super) fn declared(&self, declaration: &Declaration) -> Result<Declared, PlanError> {
        let (text, stated) = (declaration.text(), declaration.size_and_align);
        let declared = if self.language.has_c_declarations() {
            syntax::parse(text, self.target, &|name, is_by_value| match stated {
                Some((size, align)) if is_by_value => Ok(Type::scalar(name, size, align)),
                _ => self.named(name, is_by_value),
            })
        } else {
            self.rust_field(text, stated)
        };
        declared.map_err(|fault| Fault::Type(fault).at(text))
    }

    fn known(&self, name: &str) -> Option<&[Type]> {
        self.own.0.get(name).or(self.others.0.get(name)).map(Vec::as_slice)
    }

    fn found(&self, name: &str) -> Option<Type> {
        if !self.language.has_scopes() {
            return None;
        }
        let mut found = self.found.borrow_mut();
        found.entry(name.to_owned()).or_insert_with(|| (self.find)(name)).clone()
    }

    fn known_names(&self) -> impl Iterator<Item = &str> {
        let others = self.others.0.keys().filter(|name| !self.own.0.contains_key(*name));
        self.own.0.keys().chain(others).map(String::as_str)
    }

    fn named(&self, name: &str, is_by_value: bool) -> Result<Type, TypeFault> {
        let key = canonical_name(name);
        match self.known(&key) {
            Some([only]) => return Ok(only.clone()),
            Some([first, ..]) if !is_by_value => return Ok(first.clone()),
            Some(_) => return Err(TypeFault::Ambiguous(name.to_owned())),
            None => {}
        }
        if let Some(ty) = builtin::named(&key, self.target, self.language) {
            return Ok(ty);
        }
        if !is_by_value {
            return Ok(Type::new(Form::Named(name.to_owned()), None, None));
        }
        if let Some(ty) = self.found(name) {
            return Ok(ty);
        }
        let as_tag = ["struct", "union", "enum"].map(|keyword| format!("{keyword} {name}"));
        let nearest = match as_tag.into_iter().find(|tagged| self.known(tagged).is_some()) {
            Some(tagged) => Some(Suggestion::close(tagged)),
            None => nearest(name, self.known_names().chain(builtin::COMMON)),
        };
        Err(TypeFault::Unknown { name: name.to_owned(), nearest })
    }

    /// `name: Type` or a type alone.
    fn rust_field(&self, text: &str, stated: Option<(u64, u64)>) -> Result<Declared, TypeFault> {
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

    fn rust_type(&self, spelling: &str, depth: u32) -> Result<Type, TypeFault> {
        if depth >= syntax::MAX_DEPTH {
            return Err(TypeFault::TooDeep);
        }
        let by_short_name = self.by_short_name.get_or_init(|| {
            let mut names: HashMap<String, Vec<String>> = HashMap::default();
            for name in self.known_names() {
                names.entry(without_paths(name)).or_default().push(name.to_owned());
            }
            names
        });
        if let Some([only]) = by_short_name.get(&without_paths(spelling)).map(Vec::as_slice) {
            return self.named(only, true);
        }
        if let Some([only]) = self.known(spelling) {
            return Ok(only.clone());
        }
        let part = |part: &str| self.rust_type(part, depth + 1);
        let built = match Spelling::of(spelling, self.target) {
            Spelling::Array { element, count } => Some(part(element)?.array(Some(count))),
            Spelling::Option(inner) => Spelling::option(spelling, part(inner)?, self.target),
            Spelling::Tuple(fields) => {
                let fields = fields.into_iter().map(part).collect::<Result<_, _>>()?;
                Spelling::structure(spelling, fields, self.target)
            }
            Spelling::Fixed(ty) => Some(ty),
            Spelling::Other => None,
        };
        built.map_or_else(|| self.named(spelling, true), Ok)
    }
}

/// `Option<Box<u8>>` for `core::option::Option<alloc::boxed::Box<u8, alloc::alloc::Global>>`.
fn without_paths(name: &str) -> String {
    let pieces = name.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
    let short: String = pieces.filter(|piece| !piece.ends_with(':')).collect();
    short.replace(' ', "").replace(",Global>", ">")
}

/// By spelling, with and without a keyword such as `struct`. Types of one size count once.
#[derive(Debug, Default)]
pub(super) struct KnownTypes(BTreeMap<String, Vec<Type>>);

impl KnownTypes {
    /// These types and all that they hold.
    pub(super) fn collect(types: impl IntoIterator<Item = Type>) -> Self {
        // Kept until the end, because records are told apart by their addresses.
        let types: Vec<Type> = types.into_iter().collect();
        let mut collector = Collector::default();
        types.iter().for_each(|ty| collector.visit(ty));
        Self(collector.known)
    }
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

/// Whether it is one of C's signed integers.
pub fn is_signed(ty: &Type) -> bool {
    let signed = ["char", "signed char", "short", "int", "long", "long long"];
    matches!(ty.underlying().form(), Form::Named(name) if signed.contains(&&*canonical_name(name)))
}

/// A name for C, from that of a type which may have a namespace or template arguments.
pub(super) fn as_identifier(name: &str) -> String {
    let plain = crate::names::stem(name);
    as_word(plain)
}

/// With an underscore for each character that C does not allow in a name.
pub(super) fn as_word(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric() && c != '$', "_")
}
