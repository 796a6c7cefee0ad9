//! A record's declaration as its source file has it, matched member by member with the binary.
//!
//! Real headers are full of annotation macros and `#if`, which no grammar for C parses without a
//! preprocessor. But the binary says which names to expect, so C and C++ are cut into declarations
//! by their tokens, and whatever the binary does not confirm is left alone or refused. Rust has no
//! such trouble, and is parsed by tree-sitter.
//!
//! Every position here is a byte offset into the file's text.

mod agreement;
mod c;
mod comments;
mod error;
mod fields;
mod file;
pub(crate) mod lists;
mod members;
mod rust;
pub(crate) mod tokens;

use std::ops::Range;
use std::path::Path;

pub(crate) use comments::Margins;
pub use error::{Refusal, SourceError};
pub(crate) use file::{SourceFile, files_under, is_c_or_cpp_source};
pub(crate) use members::declarators_named;
use slabfit_layout::names::stem;
use slabfit_layout::{Language, Record};

pub(crate) struct Declaration {
    pub(crate) file: SourceFile,
    pub(crate) language: Language,
    /// From the keyword, or Rust's first attribute, to the opening brace.
    pub(crate) head: Range<usize>,
    pub(crate) body: Body,
    /// The end of the statement that holds it.
    pub(crate) end: usize,
    /// Whether it is a template or generic, or declared inside another record.
    pub(crate) has_outer_scope: bool,
}

/// What is between a pair of braces.
pub(crate) struct Body {
    /// From after the opening brace and the comments on its line, to the closing brace.
    pub(crate) inside: Range<usize>,
    pub(crate) items: Vec<Item>,
    /// The C++ label that is in force before any is written.
    pub(crate) first_access: &'static str,
    /// For each of the record's members, the index of its item. A base or a vtable has none.
    pub(crate) item_of_member: Vec<Option<usize>>,
}

/// A declaration, a label or a directive.
pub(crate) struct Item {
    pub(crate) kind: ItemKind,
    pub(crate) code: Range<usize>,
    pub(crate) margins: Margins,
    /// The C++ label in force, such as `public:`.
    pub(crate) access: String,
    /// Whether an `#if` of this body is open after it.
    pub(crate) is_conditional: bool,
    /// The types, constants and macros that it declares.
    pub(crate) provides: Vec<String>,
    /// The words in it that have to be declared first.
    pub(crate) mentions: Vec<String>,
    /// Those of them that could be members: the ones in initialisers and in macros' arguments.
    pub(crate) evaluates: Vec<String>,
}

pub(crate) enum ItemKind {
    Fields(Fields),
    /// Code that has to stay as it is, and which no member may cross.
    Fixed(Refusal),
    /// `#if` and its relatives, and other directives that change what follows them.
    Directive,
    Define,
    Label,
    /// It takes room, but is not in the debug info.
    UnnamedBitfield,
    /// A method, a nested type, or a member that this build leaves out.
    Other,
}

/// A declaration of one or more members, such as `int a, *b;`.
pub(crate) struct Fields {
    /// The type that all share, after any leading attributes.
    pub(crate) specifier: Range<usize>,
    /// An enum or a tagged record that the specifier defines, and other code may use.
    pub(crate) definition: Option<Range<usize>>,
    pub(crate) inner: Option<Body>,
    pub(crate) declarators: Vec<Declarator>,
}

pub(crate) struct Declarator {
    /// The index among the record's members.
    pub(crate) member: usize,
    /// Empty for an anonymous member.
    pub(crate) name: Range<usize>,
    /// All of it, up to the comma or the semicolon.
    pub(crate) whole: Range<usize>,
    /// The end of the name and its dimensions or parameters. Attributes follow.
    pub(crate) type_end: usize,
    /// From the colon to the end of the number.
    pub(crate) width: Option<Range<usize>>,
    pub(crate) initializer: Option<usize>,
}

impl Declaration {
    /// Finds the declaration of `record`, whose name or typedef is `name`, in the tree at `root`.
    pub(crate) fn find(
        name: &str,
        record: &Record,
        root: Option<&Path>,
    ) -> Result<Self, SourceError> {
        if record.language() == Language::Rust {
            file::search(name, record, root, rust::declaration)
        } else if record.language().has_c_declarations() {
            file::search(name, record, root, c::declaration)
        } else {
            let message = format!("{name} is not written in C, C++ or Rust");
            Err(SourceError::new(Refusal::Unsupported, message))
        }
    }

    pub(crate) fn text(&self, range: &Range<usize>) -> &str {
        &self.file.text[range.clone()]
    }
}

impl Body {
    /// Every item, with those in the braces of members.
    pub(crate) fn all_items(&self) -> Vec<&Item> {
        let mut items = Vec::new();
        for item in &self.items {
            items.push(item);
            items.extend(item.inner().map(Self::all_items).unwrap_or_default());
        }
        items
    }
}

impl Item {
    fn new(kind: ItemKind, code: Range<usize>) -> Self {
        Self {
            kind,
            code,
            margins: Margins::default(),
            access: String::new(),
            is_conditional: false,
            provides: Vec::new(),
            mentions: Vec::new(),
            evaluates: Vec::new(),
        }
    }

    pub(crate) fn fields(&self) -> Option<&Fields> {
        match &self.kind {
            ItemKind::Fields(fields) => Some(fields),
            _ => None,
        }
    }

    pub(crate) fn declarators(&self) -> &[Declarator] {
        self.fields().map_or(&[], |fields| &fields.declarators)
    }

    pub(crate) fn inner(&self) -> Option<&Body> {
        self.fields()?.inner.as_ref()
    }
}

/// The words that source code has for a type: the name that it was found by, and its tag.
pub(crate) fn type_names<'a>(name: &'a str, record: &'a Record) -> Vec<&'a str> {
    let mut names: Vec<&str> = [name].into_iter().chain(record.name()).map(stem).collect();
    names.dedup();
    names
}

/// Whether `word` is in `text`, and not as part of a longer one.
pub(crate) fn has_word(text: &str, word: &str) -> bool {
    let is_part = |character: char| character.is_alphanumeric() || character == '_';
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(is_part) && !text[at + word.len()..].starts_with(is_part)
    })
}
