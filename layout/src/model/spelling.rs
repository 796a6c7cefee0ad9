//! C's inside-out declarator syntax.

use std::fmt;

use super::language::Language;
use super::record::RecordKind;
use super::ty::{Form, Qualifier, Type};

/// Shared parts can spell out to exponentially more text than they take to store.
const MAX_SPELLING_LENGTH: u32 = 1 << 20;

impl Type {
    /// A C declaration of `name`, such as `int (*name)[7]`, without the semicolon.
    ///
    /// A type with no name of its own is spelled `struct {...}`.
    pub fn declare(&self, name: &str) -> String {
        self.try_declare(name).unwrap_or_else(|| joined("<type too long to show>", name))
    }

    /// As [`declare`](Self::declare), but `None` in place of a stand-in for a type that would
    /// take over a mebibyte to spell.
    pub(crate) fn try_declare(&self, name: &str) -> Option<String> {
        (self.spelling_length() <= MAX_SPELLING_LENGTH).then(|| self.spell(name.to_owned(), &[]))
    }

    /// `qualifiers` apply to this type, and were found on the way down to it.
    fn spell(&self, declarator: String, qualifiers: &[Qualifier]) -> String {
        let keywords: Vec<&str> = qualifiers.iter().map(|each| each.keyword()).collect();
        let keywords = keywords.join(" ");
        let leaf = |name: &str| joined(&joined(&keywords, name), &declarator);
        match self.form() {
            Form::Named(name) | Form::Typedef { name, .. } => leaf(name),
            Form::Enum { name, language, .. } => {
                leaf(&tagged(RecordKind::Enum, name.as_deref(), *language))
            }
            Form::Declared { kind, name, language } => {
                leaf(&tagged(*kind, name.as_deref(), *language))
            }
            Form::Record(record) => leaf(&tagged(record.kind(), record.name(), record.language())),
            Form::Vector { of, .. } => {
                leaf(&format!("{of} __attribute__((vector_size({})))", self.size().unwrap_or(0)))
            }
            // gcc qualifies both an array and its elements.
            Form::Qualified { qualifier, of } if qualifiers.contains(qualifier) => {
                of.spell(declarator, qualifiers)
            }
            Form::Qualified { qualifier, of } => {
                of.spell(declarator, &[qualifiers, &[*qualifier]].concat())
            }
            Form::Pointer { sigil, to } => {
                let pointer = format!("{sigil}{}", joined(&keywords, &declarator));
                to.spell(if to.binds_tighter() { format!("({pointer})") } else { pointer }, &[])
            }
            Form::Array { of, count } => {
                let count = count.map(|count| count.to_string()).unwrap_or_default();
                of.spell(format!("{declarator}[{count}]"), qualifiers)
            }
            Form::Function { returns, parameters, variadic } => {
                let mut spelled: Vec<String> = parameters.iter().map(Self::to_string).collect();
                match (spelled.is_empty(), variadic) {
                    (true, false) => spelled.push("void".to_owned()),
                    (false, true) => spelled.push("...".to_owned()),
                    _ => {}
                }
                returns.spell(format!("{declarator}({})", spelled.join(", ")), &[])
            }
        }
    }

    /// Whether a pointer to this type needs parentheses.
    fn binds_tighter(&self) -> bool {
        match self.form() {
            Form::Array { .. } | Form::Function { .. } => true,
            Form::Qualified { of, .. } => of.binds_tighter(),
            _ => false,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.declare(""))
    }
}

fn tagged(kind: RecordKind, name: Option<&str>, language: Language) -> String {
    match name {
        Some(name) if !language.has_tags() => name.to_owned(),
        _ => format!("{} {}", kind.keyword(), name.unwrap_or("{...}")),
    }
}

fn joined(left: &str, right: &str) -> String {
    let needs_space = !left.is_empty() && !right.is_empty() && !right.starts_with('[');
    [left, right].join(if needs_space { " " } else { "" })
}
