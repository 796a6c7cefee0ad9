//! Languages, and the rules in which they differ.

/// The language whose layout rules apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "named after the languages")]
pub enum Language {
    C,
    Cpp,
    Rust,
    Go,
    Fortran,
    /// One whose rules are not known. C's stand in for them, and advice is an estimate.
    Other,
}

impl Language {
    /// Whether the compiler may lay members out in another order than they are declared in.
    pub fn reorders_members(self) -> bool {
        self == Self::Rust
    }

    /// Whether a record's name is a tag, written after its keyword, and in no scope.
    pub fn has_tags(self) -> bool {
        self == Self::C
    }

    /// Whether a type's name includes the namespaces, records and functions around it.
    pub fn has_scopes(self) -> bool {
        matches!(self, Self::Cpp | Self::Rust)
    }

    /// Whether a struct may end in a slice or a trait object, whose size is in each pointer to it.
    pub fn has_unsized_tails(self) -> bool {
        self == Self::Rust
    }

    /// Whether types are declared as in C, so that `struct` may stand before a record's name.
    pub fn has_c_declarations(self) -> bool {
        matches!(self, Self::C | Self::Cpp)
    }

    /// Whether a member can be moved behind a `Box`.
    pub(crate) fn has_boxes(self) -> bool {
        self == Self::Rust
    }

    /// Whether its keywords are spelled `_Bool`, `_Alignas` and `_Static_assert`.
    pub(crate) fn has_underscored_keywords(self) -> bool {
        self == Self::C
    }

    /// Whether members are constructed in the order of their declaration and destroyed in reverse,
    /// so that a new order can change what the program does.
    pub fn initialises_in_order(self) -> bool {
        self == Self::Cpp
    }

    /// Whether a member may lie in the tail padding of a base or of another member.
    pub(crate) fn reuses_tails(self) -> bool {
        self == Self::Cpp
    }

    /// Whether a last member of size zero gets a byte, so that its address is still inside.
    pub(crate) fn pads_empty_last_member(self) -> bool {
        self == Self::Go
    }

    /// Whether code can reach past the end of a last member that is an array of no elements.
    pub(crate) fn has_open_ended_arrays(self) -> bool {
        !matches!(self, Self::Go | Self::Fortran)
    }

    /// Whether a record with no data still takes a byte, which it may share with another member.
    pub(crate) fn has_empty_classes(self) -> bool {
        self == Self::Cpp
    }

    /// Whether the debug info gives every record's alignment, and lists all that it holds.
    pub(crate) fn is_fully_described(self) -> bool {
        self == Self::Rust
    }
}
