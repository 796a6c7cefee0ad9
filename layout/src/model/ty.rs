//! The type of a member.

use std::sync::Arc;

use super::language::Language;
use super::record::{Record, RecordKind};

/// A member's type. Cloning shares it. `Display` spells it as C does.
#[derive(Clone, Debug)]
pub struct Type(Arc<Parts>);

#[derive(Clone, Debug)]
struct Parts {
    form: Form,
    size: Option<u64>,
    align: Option<u64>,
    convention: Option<Box<str>>,
    depth: u32,
    spelling_length: u32,
}

/// How a [`Type`] is put together.
///
/// What lies behind a pointer is only named, so types form no cycles. A record with no name cannot
/// be part of one, and is described there too.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text covers its fields")]
pub enum Form {
    /// A scalar, `void`, or a typedef behind a pointer.
    Named(String),
    /// An enumeration without payloads. Only an unnamed one lists its `values`.
    Enum { name: Option<String>, language: Language, values: Vec<(String, i128)> },
    /// A struct, class, union or Rust enum held by value, or one with no name.
    Record(Arc<Record>),
    /// A record behind a pointer, or one whose definition is missing.
    Declared { kind: RecordKind, name: Option<String>, language: Language },
    /// Another `name` for `of`.
    Typedef { name: String, of: Type },
    /// `of` with a `qualifier`.
    Qualified { qualifier: Qualifier, of: Type },
    /// A pointer `to` a type. The `sigil` is `*`, `&`, `&&` or `Class::*`.
    Pointer { sigil: String, to: Type },
    /// `count` elements `of` a type; a flexible array has no count.
    Array { of: Type, count: Option<u64> },
    /// A SIMD vector of `count` elements.
    Vector { of: Type, count: u64 },
    /// A function. One that is `variadic` with no `parameters` has no prototype.
    Function { returns: Type, parameters: Vec<Type>, variadic: bool },
}

/// A C type qualifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "named after their keywords")]
pub enum Qualifier {
    Const,
    Volatile,
    Restrict,
    Atomic,
}

impl Qualifier {
    /// The C keyword.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Const => "const",
            Self::Volatile => "volatile",
            Self::Restrict => "restrict",
            Self::Atomic => "_Atomic",
        }
    }
}

impl Type {
    /// A type of the given size and alignment. `None` means unknown, as does an alignment that is
    /// not a power of two.
    pub fn new(form: Form, size: Option<u64>, align: Option<u64>) -> Self {
        let (text, first, rest): (Option<&str>, Option<&Self>, &[Self]) = match &form {
            Form::Named(name) => (Some(name), None, &[]),
            Form::Enum { name, .. } | Form::Declared { name, .. } => (name.as_deref(), None, &[]),
            Form::Record(record) => (record.name(), None, &[]),
            Form::Typedef { name, of } => (Some(name), Some(of), &[]),
            Form::Pointer { sigil, to } => (Some(sigil), Some(to), &[]),
            Form::Qualified { of, .. } | Form::Array { of, .. } | Form::Vector { of, .. } => {
                (None, Some(of), &[])
            }
            Form::Function { returns, parameters, .. } => (None, Some(returns), parameters),
        };
        let mut depth = if let Form::Record(record) = &form { record.depth } else { 0 };
        let mut spelling_length = u32::try_from(text.map_or(0, str::len) + 8).unwrap_or(u32::MAX);
        for part in first.into_iter().chain(rest) {
            depth = depth.max(part.depth());
            if !matches!(form, Form::Typedef { .. }) {
                spelling_length = spelling_length.saturating_add(part.spelling_length());
            }
        }
        let align = align.filter(|align| align.is_power_of_two());
        Self(Arc::new(Parts {
            form,
            size,
            align,
            convention: None,
            depth: depth + 1,
            spelling_length,
        }))
    }

    /// A type with no parts, such as `int`.
    pub fn scalar(name: impl Into<String>, size: u64, align: u64) -> Self {
        Self::new(Form::Named(name.into()), Some(size), Some(align))
    }

    /// An array of this type; a flexible one if `count` is `None`.
    pub fn array(self, count: Option<u64>) -> Self {
        let size = match count {
            None | Some(0) => Some(0),
            Some(count) => self.size().map(|size| size.saturating_mul(count)),
        };
        let align = self.align();
        Self::new(Form::Array { of: self, count }, size, align)
    }

    /// Sets the [convention](Self::convention).
    pub fn with_convention(mut self, convention: Option<&str>) -> Self {
        if convention != self.convention() {
            Arc::make_mut(&mut self.0).convention = convention.map(Box::from);
        }
        self
    }

    /// A scalar's byte order or a function's calling convention, if that is not the target's own.
    /// The type's spelling leaves it out.
    pub fn convention(&self) -> Option<&str> {
        self.0.convention.as_deref()
    }

    /// How the type is put together.
    pub fn form(&self) -> &Form {
        &self.0.form
    }

    /// `sizeof`, if known.
    pub fn size(&self) -> Option<u64> {
        self.0.size
    }

    /// The alignment as a member of a struct that is not packed, if known.
    pub fn align(&self) -> Option<u64> {
        self.0.align
    }

    /// The type under any typedefs and qualifiers.
    pub fn underlying(&self) -> &Self {
        let mut ty = self;
        while let Form::Typedef { of, .. } | Form::Qualified { of, .. } = ty.form() {
            ty = of;
        }
        ty
    }

    /// The type under any qualifiers.
    pub fn unqualified(&self) -> &Self {
        match self.form() {
            Form::Qualified { of, .. } => of.unqualified(),
            _ => self,
        }
    }

    /// The record that this type is, under any typedefs and qualifiers.
    pub fn record(&self) -> Option<&Arc<Record>> {
        match self.underlying().form() {
            Form::Record(record) => Some(record),
            _ => None,
        }
    }

    /// The record, if it is defined right where it is used and so has no name of any kind.
    pub fn inline_record(&self) -> Option<&Arc<Record>> {
        match self.form() {
            Form::Record(record) if record.name().is_none() => Some(record),
            Form::Qualified { of, .. } => of.inline_record(),
            _ => None,
        }
    }

    /// Whether this is a pointer or an array of them.
    pub fn is_pointer(&self) -> bool {
        matches!(self.element().form(), Form::Pointer { .. })
    }

    /// Whether a pointer is stored anywhere inside.
    pub fn holds_pointer(&self) -> bool {
        self.is_pointer() || self.element().record().is_some_and(|record| record.holds_pointer)
    }

    /// The underlying type with every array dimension removed.
    pub(super) fn element(&self) -> &Self {
        let mut ty = self.underlying();
        while let Form::Array { of, .. } = ty.form() {
            ty = of.underlying();
        }
        ty
    }

    /// Replaces the inline record, keeping its qualifiers.
    pub(crate) fn with_inline_record(&self, record: Arc<Record>) -> Self {
        let Form::Qualified { qualifier, of } = self.form() else {
            return record.into();
        };
        let of = of.with_inline_record(record);
        // `_Atomic` can raise the alignment. Other qualifiers pass on that of the new record.
        let raised = self.align().filter(|_| *qualifier == Qualifier::Atomic);
        let (size, align) = (of.size(), of.align().max(raised));
        Self::new(Form::Qualified { qualifier: *qualifier, of }, size, align)
    }

    /// How many types deep this one nests. Code that builds types from a file should bound it,
    /// because types are spelled and dropped recursively.
    pub fn depth(&self) -> u32 {
        self.0.depth
    }

    pub(super) fn spelling_length(&self) -> u32 {
        self.0.spelling_length
    }
}

impl From<Arc<Record>> for Type {
    fn from(record: Arc<Record>) -> Self {
        let (size, align) = (record.size(), record.align());
        Self::new(Form::Record(record), Some(size), align)
    }
}

impl From<Record> for Type {
    fn from(record: Record) -> Self {
        Arc::new(record).into()
    }
}
