//! The edits that a step is made of.

/// One change to a struct.
///
/// A member goes by its name or, where that is ambiguous, by a dotted path such as `u.table.rules`.
/// A list of members, and the `member` of a bitfield, may also have ranges such as `first..last`
/// and patterns with `*` and `?`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's text covers its fields")]
pub enum Edit {
    /// Removes members. A side struct goes with its pointer.
    Remove(Vec<String>),
    /// Adds a member at the end, before any flexible array. Without a `name`, the `declaration`
    /// has one.
    Add { name: Option<String>, declaration: Declaration },
    /// Gives a `member` the type in the `declaration`.
    Retype { member: String, declaration: Declaration },
    /// Makes a `member` a bitfield of this `width`.
    Bitfield { member: String, width: u64 },
    /// Moves members out of their arm, to just before its union.
    MoveOut(Vec<String>),
    /// Overlays arms, each a name and its members, where the first of those members was.
    Union(Vec<(String, Vec<String>)>),
    /// Moves `members` to the end of the arm that is called `arm`, or holds a member of that name.
    Move { arm: String, members: Vec<String> },
    /// Moves members to a side struct, behind one pointer.
    Outline(Outline),
    /// Puts a Rust field, or the fields of a variant, in a `Box`. `populated` is the fraction of
    /// objects that then have one: for a variant, those that are this variant.
    Box { member: String, populated: f64 },
}

/// A type in the source's own syntax, such as `int (*hook)(void *)` or `[u8; 4]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration {
    text: String,
    pub(super) size_and_align: Option<(u64, u64)>,
}

impl Declaration {
    /// A declaration of built-in types, pointers and the types that the plan knows.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), size_and_align: None }
    }

    /// States the size and alignment of the type that it names.
    pub fn with_layout(mut self, size: u64, align: u64) -> Self {
        self.size_and_align = Some((size, align));
        self
    }

    /// The text, as it was given.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// Members that move to a side struct.
#[derive(Clone, Debug, PartialEq)]
pub struct Outline {
    pointer: String,
    members: Vec<String>,
    name: Option<String>,
    populated: f64,
}

impl Outline {
    /// Moves `members` behind a new member called `pointer`, which every object sets.
    pub fn new(pointer: impl Into<String>, members: Vec<String>) -> Self {
        Self { pointer: pointer.into(), members, name: None, populated: 1.0 }
    }

    /// Names the side struct, which is otherwise named after the type and the pointer.
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Sets the fraction of objects, from 0 to 1, that need the side struct.
    pub fn with_populated(mut self, fraction: f64) -> Self {
        self.populated = fraction;
        self
    }

    /// The name of the pointer.
    pub fn pointer(&self) -> &str {
        &self.pointer
    }

    /// The members that move.
    pub fn members(&self) -> &[String] {
        &self.members
    }

    /// The name of the side struct, if one was given.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The fraction of objects that need the side struct.
    pub fn populated(&self) -> f64 {
        self.populated
    }
}
