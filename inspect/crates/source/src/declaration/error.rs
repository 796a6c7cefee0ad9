//! Why source code was left alone.

use std::fmt;

use slabfit_layout::Origin;

/// The kind of a [`SourceError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// The declaration is not in the source tree, or several files could hold it.
    NotFound,
    /// The source differs from what the binary was built from.
    Mismatch,
    /// A macro makes a member that would have to change, or to be crossed.
    Macro,
    /// A member would have to cross `#if` or another directive.
    Conditional,
    /// A member would come before something that it needs.
    Dependency,
    /// Code depends on the order of the members, or would not compile once they are patched.
    Order,
    /// The source does not compile, or not to the size that the binary leads to.
    Unproved,
    /// The change cannot be written in this language, or its size cannot be promised.
    Unsupported,
}

/// A declaration that cannot be found, or not changed safely.
#[derive(Clone, Debug)]
pub struct SourceError {
    refusal: Refusal,
    place: Option<Origin>,
    message: String,
}

impl SourceError {
    pub(crate) fn new(refusal: Refusal, message: impl Into<String>) -> Self {
        Self { refusal, place: None, message: message.into() }
    }

    pub(crate) fn at(self, place: Origin) -> Self {
        Self { place: Some(place), ..self }
    }

    /// What kind of obstacle it is.
    pub fn refusal(&self) -> Refusal {
        self.refusal
    }

    /// The line that is in the way, if there is one.
    pub fn place(&self) -> Option<&Origin> {
        self.place.as_ref()
    }
}

impl fmt::Display for SourceError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(formatter, "{place}: ")?;
        }
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for SourceError {}
