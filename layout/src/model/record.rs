//! A struct, class, union or Rust enum.

use std::fmt;

use super::builder::{ModelError, RecordBuilder};
use super::group::StructGroup;
use super::language::Language;
use super::member::Member;
use super::method::VirtualMethod;
use super::origin::Origin;
use super::target::Target;
use crate::bits::Bits;

/// The keyword that a record was declared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum RecordKind {
    /// A struct in any language.
    Struct,
    /// A C++ class.
    Class,
    /// A union: every member is an arm.
    Union,
    /// A Rust enum with payloads, or an async state machine: every variant is an arm.
    Enum,
}

impl RecordKind {
    /// `struct`, `class`, `union` or `enum`.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Struct => "struct",
            Self::Class => "class",
            Self::Union => "union",
            Self::Enum => "enum",
        }
    }

    /// Whether the members are arms over the same bytes.
    pub fn is_overlay(self) -> bool {
        matches!(self, Self::Union | Self::Enum)
    }
}

/// Why the target's rules do not reproduce a record, which makes advice on it an estimate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Doubt {
    /// A member's size, alignment or offset is not known.
    IncompleteMember,
    /// Virtual bases are placed at run time.
    VirtualBase,
    /// The offsets or the size differ from what the rules give.
    Unexplained,
    /// The rules hold only with alignments that were guessed from the gaps.
    GuessedAlignment,
    /// The rules of the machine or the compiler are not known, at least for one of the members.
    UnknownTarget,
    /// The rules of the language are not known.
    UnknownLanguage,
    /// The offsets fit only Microsoft's rule for bitfields, which nothing says is in force.
    GuessedBitfieldRule,
    /// Several kinds of packing give the same offsets, and may differ in another order.
    AmbiguousPacking,
    /// The size depends on whether a base's tail padding may be used, which is not recorded.
    BaseTail,
    /// Two objects of one empty class could meet at an address, which C++ prevents with padding.
    RepeatedEmptyClass,
}

impl fmt::Display for Doubt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::IncompleteMember => "the debug info does not describe every member",
            Self::VirtualBase => "virtual bases are placed at run time",
            Self::Unexplained => {
                "the target's rules do not give the compiler's offsets, perhaps because of unnamed \
                 bitfields or attributes that debug info leaves out"
            }
            Self::GuessedAlignment => "alignments are not recorded, and were guessed from the gaps",
            Self::UnknownTarget => {
                "this target's alignments are not known, or depend on the compiler's options"
            }
            Self::UnknownLanguage => "this language's rules are not known, so C's were used",
            Self::GuessedBitfieldRule => {
                "the offsets fit Microsoft's rule for bitfields (ms_struct), which was assumed, but \
                 unnamed bitfields would give them too"
            }
            Self::AmbiguousPacking => "packing is not recorded, and more than one kind fits",
            Self::BaseTail => {
                "the debug info does not show whether a base's tail padding may be used"
            }
            Self::RepeatedEmptyClass => {
                "an empty class occurs twice, and the two may not share an address"
            }
        })
    }
}

/// The layout of a struct, class, union or Rust enum.
#[derive(Clone, Debug)]
pub struct Record {
    pub(super) name: Option<String>,
    pub(super) kind: RecordKind,
    pub(super) language: Language,
    pub(super) target: Target,
    pub(super) origin: Option<Origin>,
    pub(crate) members: Vec<Member>,
    pub(crate) size: u64,
    pub(crate) align: Option<u64>,
    pub(super) stated_align: Option<u64>,
    pub(super) packing: Option<u64>,
    pub(super) doubt: Option<Doubt>,
    /// A doubt that leaves this layout as it is, and applies to any other of the same members.
    pub(crate) doubt_if_changed: Option<Doubt>,
    pub(super) has_guessed_microsoft_bitfields: bool,
    pub(super) has_reusable_tail: bool,
    pub(super) is_passed_by_reference: bool,
    pub(super) is_passing_in_doubt: bool,
    pub(super) passed_by: Option<Box<str>>,
    pub(super) virtual_methods: Vec<VirtualMethod>,
    /// An alignment that the record asks for itself, beyond what its members need.
    pub(crate) own_align: u64,
    /// Where members may start, after the bases and the vtable pointer.
    pub(crate) first_free: Bits,
    // Summaries of what is nested inside, so that no question needs a walk over all of it.
    pub(super) depth: u32,
    pub(crate) inline_members: u64,
    pub(super) holds_pointer: bool,
    pub(crate) holds_union: bool,
    pub(crate) has_virtual_base: bool,
    pub(crate) has_vtable: bool,
    /// Known not to be plain old data, as stated or by its members.
    pub(crate) is_never_plain: bool,
    pub(crate) holds_empty_class: bool,
    pub(crate) has_flexible_tail: bool,
    /// Nothing inside but empty classes.
    pub(crate) is_hollow: bool,
    /// A plan made it. Such an arm has a name in the plan, and none in C.
    pub(crate) is_planned: bool,
}

impl Record {
    /// Starts a record with no name, in C.
    pub fn builder(kind: RecordKind, target: Target) -> RecordBuilder {
        RecordBuilder::new(kind, target)
    }

    /// The record that the compiler would make from this declaration with other members, in the
    /// order given. Its packing and its own alignment carry over, and bases stay where they are.
    pub fn with_members(&self, members: Vec<Member>) -> Result<Self, ModelError> {
        RecordBuilder::editing(self, members).place()
    }

    /// The qualified name, without a keyword.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The keyword that it was declared with.
    pub fn kind(&self) -> RecordKind {
        self.kind
    }

    /// The language whose rules apply.
    pub fn language(&self) -> Language {
        self.language
    }

    /// What it was compiled for.
    pub fn target(&self) -> Target {
        self.target
    }

    /// Where it is declared.
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    /// The members in the order of their declaration, which need not be their order in memory.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// `sizeof`.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The alignment, stated or inferred. It is unknown if that of a member is.
    pub fn align(&self) -> Option<u64> {
        self.align
    }

    /// The alignment, if the compiler recorded it.
    pub fn stated_align(&self) -> Option<u64> {
        self.stated_align
    }

    /// The `N` of `#pragma pack(N)`, or 1 for a packed record. Compilers never record it, so it is
    /// inferred, and it is `None` where packing made no difference.
    pub fn packing(&self) -> Option<u64> {
        self.packing
    }

    /// Why laying the members out again does not give the compiler's offsets, if it does not.
    pub fn doubt(&self) -> Option<Doubt> {
        self.doubt
    }

    /// Whether its bitfields follow Microsoft's rule: the target's, or one that the offsets show.
    pub fn has_microsoft_bitfields(&self) -> bool {
        self.target.has_microsoft_bitfields || self.has_guessed_microsoft_bitfields
    }

    /// Whether it was built with a [reusable tail](RecordBuilder::reusable_tail).
    pub fn has_reusable_tail(&self) -> bool {
        self.has_reusable_tail
    }

    /// Whether C++ passes and returns it through a hidden pointer, as it does a class that has a
    /// destructor, a copy constructor or a virtual table.
    pub fn is_passed_by_reference(&self) -> bool {
        self.is_passed_by_reference
    }

    /// Whether it may be passed by reference although nothing shows so: a constructor, here or in a
    /// member, is a copy constructor if its further parameters have defaults, which are not recorded.
    pub fn is_passing_in_doubt(&self) -> bool {
        self.is_passing_in_doubt
    }

    /// An exported function that takes or returns it by value, alone or inside another record.
    /// Readers look for one only when they read enums and typedefs too.
    pub fn passed_by(&self) -> Option<&str> {
        self.passed_by.as_deref()
    }

    /// The virtual methods that it declares itself, in that order.
    pub fn virtual_methods(&self) -> &[VirtualMethod] {
        &self.virtual_methods
    }

    /// Whether it ends, at any depth, in a flexible array or one of length zero. An allocation is
    /// then larger than [`size`](Self::size), by an amount that the type does not tell.
    pub fn has_flexible_tail(&self) -> bool {
        self.has_flexible_tail
    }

    /// The group that this union is, if it is one.
    pub fn struct_group(&self) -> Option<StructGroup<'_>> {
        StructGroup::of(self)
    }

    /// Whether this is the state of an async function or block, which rustc lays out as an enum.
    pub(crate) fn is_future(&self) -> bool {
        let has = |name| self.members().iter().any(|member| member.name() == Some(name));
        self.kind() == RecordKind::Enum
            && ["Unresumed", "Returned", "Panicked"].into_iter().all(has)
    }

    /// Whether it has a size but no members to explain it, as a transparent union or a struct of
    /// unnamed bitfields does.
    pub(crate) fn is_opaque(&self) -> bool {
        self.members.is_empty()
            && self.size > 0
            && !self.language.is_fully_described()
            && !self.is_hollow
    }

    /// Where the last member that has a known place ends.
    pub(crate) fn data_end(&self) -> Bits {
        let ends = self.members.iter().filter_map(|member| match member.size {
            Some(Bits::ZERO) => None,
            _ => Some(member.range()?.end()),
        });
        ends.max().unwrap_or_default()
    }
}
