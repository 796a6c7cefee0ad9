//! Enums and typedefs, which a record's members only name.

use foldhash::{HashMap, HashSet};

use crate::model::{Form, Origin, Record, Type};

/// An enum without payloads, or a typedef.
///
/// A [`Type`] has only the name of an enum, or of a typedef behind a pointer. This is the rest.
#[derive(Clone, Debug)]
pub struct Declaration {
    name: String,
    origin: Option<Origin>,
    meaning: Meaning,
}

#[derive(Clone, Debug)]
enum Meaning {
    Enum { size: Option<u64>, enumerators: Vec<(String, i128)>, is_anonymous: bool },
    Typedef { of: Type, alignment: Option<TypedefAlignment>, is_variable: bool },
}

/// The alignment that a typedef asks for, where that is not the one that its type has anyway.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypedefAlignment {
    /// That of the typedef.
    pub own: u64,
    /// That of the type which it stands for.
    pub natural: u64,
}

impl Declaration {
    /// An enum of `size` bytes. Its `name` is its tag or else that of its typedef.
    pub fn enumeration(
        name: Option<String>,
        size: Option<u64>,
        enumerators: Vec<(String, i128)>,
    ) -> Self {
        let is_anonymous = name.is_none();
        let first = enumerators.first().map_or("", |(name, _)| name);
        let name = name.unwrap_or_else(|| format!("{{{first}, ...}}"));
        Self { name, origin: None, meaning: Meaning::Enum { size, enumerators, is_anonymous } }
    }

    /// Another `name` for a type.
    pub fn typedef(name: impl Into<String>, of: Type) -> Self {
        let meaning = Meaning::Typedef { of, alignment: None, is_variable: false };
        Self { name: name.into(), origin: None, meaning }
    }

    /// The type of a global variable, which is all that leads to an unnamed record in it. It counts
    /// as a typedef, so its `name` should be one that no type has, such as `typeof(table)`.
    pub fn variable(name: impl Into<String>, of: Type) -> Self {
        let meaning = Meaning::Typedef { of, alignment: None, is_variable: true };
        Self { name: name.into(), origin: None, meaning }
    }

    /// Sets the alignment of a typedef.
    pub fn with_alignment(mut self, stated: Option<TypedefAlignment>) -> Self {
        if let Meaning::Typedef { alignment, .. } = &mut self.meaning {
            *alignment = stated.filter(|it| it.own != it.natural);
        }
        self
    }

    /// The alignment of a typedef that has one of its own.
    pub fn alignment(&self) -> Option<TypedefAlignment> {
        match self.meaning {
            Meaning::Enum { .. } => None,
            Meaning::Typedef { alignment, .. } => alignment,
        }
    }

    /// Whether it is the type of a [variable](Self::variable).
    pub fn is_variable(&self) -> bool {
        matches!(self.meaning, Meaning::Typedef { is_variable: true, .. })
    }

    /// Sets where it is declared.
    pub fn with_origin(mut self, origin: Option<Origin>) -> Self {
        self.origin = origin;
        self
    }

    /// The qualified name. An anonymous enum goes by its first enumerator, as in `{FIRST, ...}`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is an enum with neither a tag nor a typedef.
    pub fn is_anonymous(&self) -> bool {
        matches!(self.meaning, Meaning::Enum { is_anonymous: true, .. })
    }

    /// Where it is declared.
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    /// The size of an enum, if known.
    pub fn size(&self) -> Option<u64> {
        match self.meaning {
            Meaning::Enum { size, .. } => size,
            Meaning::Typedef { .. } => None,
        }
    }

    /// The names and values, if it is an enum.
    pub fn enumerators(&self) -> Option<&[(String, i128)]> {
        match &self.meaning {
            Meaning::Enum { enumerators, .. } => Some(enumerators),
            Meaning::Typedef { .. } => None,
        }
    }

    /// What it stands for, if it is a typedef.
    pub fn aliased(&self) -> Option<&Type> {
        match &self.meaning {
            Meaning::Enum { .. } => None,
            Meaning::Typedef { of, .. } => Some(of),
        }
    }
}

/// The declarations of one build, by the names that types have for them.
#[derive(Debug, Default)]
pub(crate) struct Glossary<'a> {
    by_name: HashMap<&'a str, Vec<&'a Declaration>>,
    /// Anonymous enums, by their first enumerator less its scopes.
    by_enumerator: HashMap<&'a str, Vec<&'a Declaration>>,
}

impl<'a> Glossary<'a> {
    pub(crate) fn new(declarations: &'a [Declaration]) -> Self {
        let mut glossary = Self::default();
        for each in declarations {
            match each.enumerators().and_then(<[_]>::first) {
                Some((first, _)) if each.is_anonymous() => {
                    let unscoped = crate::names::last_segment(first);
                    glossary.by_enumerator.entry(unscoped).or_default().push(each);
                }
                _ => glossary.by_name.entry(each.name()).or_default().push(each),
            }
        }
        glossary
    }

    /// Different source files can give one name different meanings.
    pub(crate) fn typedefs(&self, name: &str) -> impl Iterator<Item = (&'a Declaration, &'a Type)> {
        let named = self.by_name.get(name).into_iter().flatten();
        named.filter_map(|&each| Some((each, each.aliased()?)))
    }

    /// The alignment that a typedef asks for, or else the first that it stands for.
    pub(crate) fn alignment(&self, mut typedef: &'a Declaration) -> Option<TypedefAlignment> {
        // Typedefs from a file can form a cycle.
        const MAX_STEPS: usize = 64;
        for _ in 0..MAX_STEPS {
            if typedef.alignment().is_some() {
                break;
            }
            let Form::Named(name) = typedef.aliased()?.unqualified().form() else { break };
            typedef = self.typedefs(name).next()?.0;
        }
        typedef.alignment()
    }
}

/// Finds the declarations that types mention, directly or through others. Each is found once.
#[derive(Debug)]
pub(crate) struct Mentions<'a> {
    /// Those that no type has mentioned yet.
    unmentioned: Glossary<'a>,
    seen_types: HashSet<usize>,
    found: HashSet<usize>,
}

impl<'a> Mentions<'a> {
    pub(crate) fn new(declarations: &'a [Declaration]) -> Self {
        let unmentioned = Glossary::new(declarations);
        Self { unmentioned, seen_types: HashSet::default(), found: HashSet::default() }
    }

    /// `declarations`, and all that they and `records` mention, but for what was returned before.
    pub(crate) fn follow(
        &mut self,
        records: impl Iterator<Item = &'a Record>,
        declarations: &[&'a Declaration],
    ) -> Vec<&'a Declaration> {
        let mut types: Vec<&Type> = records.flat_map(member_types).collect();
        let mut mentioned = declarations.to_vec();
        let mut found = Vec::new();
        loop {
            for each in mentioned.drain(..).filter(|each| self.found.insert(address(*each))) {
                types.extend(each.aliased());
                found.push(each);
            }
            let Some(ty) = types.pop() else { return found };
            if self.seen_types.insert(address(ty.form())) {
                mentioned = self.take_named_by(ty).unwrap_or_default();
                push_parts(ty, &mut types);
            }
        }
    }

    fn take_named_by(&mut self, ty: &Type) -> Option<Vec<&'a Declaration>> {
        match ty.form() {
            Form::Named(name)
            | Form::Typedef { name, .. }
            | Form::Enum { name: Some(name), .. } => self.unmentioned.by_name.remove(name.as_str()),
            Form::Enum { values, .. } => {
                self.unmentioned.by_enumerator.remove(values.first()?.0.as_str())
            }
            _ => None,
        }
    }
}

pub(super) fn member_types(record: &Record) -> impl Iterator<Item = &Type> {
    let members = record.members().iter().map(|member| member.ty());
    members.chain(record.virtual_methods().iter().map(|method| method.ty()))
}

fn push_parts<'a>(ty: &'a Type, parts: &mut Vec<&'a Type>) {
    match ty.form() {
        Form::Record(record) => parts.extend(member_types(record)),
        Form::Typedef { of, .. }
        | Form::Qualified { of, .. }
        | Form::Array { of, .. }
        | Form::Vector { of, .. }
        | Form::Pointer { to: of, .. } => parts.push(of),
        Form::Function { returns, parameters, .. } => {
            parts.push(returns);
            parts.extend(parameters);
        }
        Form::Named(_) | Form::Enum { .. } | Form::Declared { .. } => {}
    }
}

/// The names of the records that the callbacks and methods among these types pass by value.
pub(super) fn passed_by_value<'a>(
    mut types: Vec<&'a Type>,
    all: &'a [Declaration],
) -> HashSet<&'a str> {
    let glossary = Glossary::new(all);
    let (mut seen, mut passed) = (HashSet::default(), Vec::new());
    while let Some(ty) = types.pop() {
        if seen.insert(address(ty.form())) {
            push_parts(ty, &mut types);
            if let Form::Function { returns, parameters, .. } = ty.form() {
                passed.extend(parameters.iter().chain([returns]));
            }
        }
    }
    let mut names = HashSet::default();
    while let Some(ty) = passed.pop() {
        match ty.underlying().form() {
            Form::Declared { name: Some(name), .. } => _ = names.insert(name.as_str()),
            Form::Named(name) if names.insert(name.as_str()) => {
                passed.extend(glossary.typedefs(name).map(|(_, ty)| ty));
            }
            _ => {}
        }
    }
    names
}

/// Tells apart equal values that are kept in different places.
pub fn address<T>(value: &T) -> usize {
    std::ptr::from_ref(value).addr()
}
