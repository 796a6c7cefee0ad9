//! The entries of a snapshot. A file in any format must open in every later release.
//!
//! Each format only adds keys to the one before. That a key is left out says nothing in a format
//! that lacks it.

use serde::{Deserialize, Serialize};
use slabfit_layout::{Language, Origin, Qualifier, RecordKind, Role, Target};

use crate::catalog::Platform;

pub(super) const VERSION: u64 = 3;
/// The first format that has conventions and virtual methods.
pub(crate) const WITH_CONVENTIONS: u64 = 3;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub(super) slabfit_snapshot: u64,
    pub(super) input: Input,
    pub(super) definitions: Vec<DefinitionEntry>,
    pub(super) records: Vec<RecordEntry>,
    pub(super) types: Vec<TypeEntry>,
    /// Left out if they were not read, which is not the same as there being none.
    pub(super) declarations: Option<Vec<DeclarationEntry>>,
}

/// A typedef if it has a `type`, and otherwise an enum.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DeclarationEntry {
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) name: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) r#type: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) size: Option<u64>,
    /// That of a typedef which has its own, and then that of its type.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) align: Option<(u64, u64)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) variable: bool,
    // The writer gives these lines of their own.
    #[serde(default, skip_serializing)]
    pub(super) source: Source,
    #[serde(skip_serializing)]
    pub(super) enumerators: Option<Vec<(String, i128)>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Input {
    /// That of every record which does not give its own.
    pub(super) target: TargetEntry,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) postgres_version: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) postgres_assertions: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) kernel: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) platform: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) incomplete: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) declared_classes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TargetEntry {
    pointer_size: u8,
    scalar_align_limit: u8,
    #[serde(default, skip_serializing_if = "is_default")]
    microsoft_bitfields: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    unaligned_bitfields: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    microsoft_classes: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    cpp11_plain_data: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    unknown_rules: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DefinitionEntry {
    pub(super) name: String,
    pub(super) record: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) aliases: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) unit: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RecordEntry {
    pub(super) id: String,
    pub(super) kind: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) name: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) language: Option<String>,
    pub(super) size: u64,
    /// Only if the compiler states it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) align: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) guess_alignment: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) reusable_tail: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) passed_by_reference: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) passing_in_doubt: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) passed_by: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) target: Option<TargetEntry>,
    // The writer gives these lines of their own.
    #[serde(default, skip_serializing)]
    pub(super) source: Source,
    #[serde(skip_serializing)]
    pub(super) members: Vec<MemberEntry>,
    #[serde(default, skip_serializing)]
    pub(super) virtual_methods: Vec<MethodEntry>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MethodEntry {
    pub(super) name: String,
    pub(super) r#type: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) slot: Option<u64>,
}

/// Kept apart from the layout, because a new comment in the source changes it.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Source {
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) directory: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) file: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) line: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) member_lines: Vec<Option<u32>>,
}

impl Source {
    pub(super) fn origin(&self) -> Option<Origin> {
        let origin = Origin::new(self.file.as_ref()?, self.line);
        Some(match &self.directory {
            Some(directory) => origin.in_directory(directory.as_str()),
            None => origin,
        })
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MemberEntry {
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) name: Option<String>,
    pub(super) r#type: String,
    /// In bytes. Null if unknown, and never left out, so that a lost key is noticed.
    #[serde(deserialize_with = "Option::deserialize")]
    pub(super) offset: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) bit: u8,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) width: Option<u64>,
    /// Left out for data and bitfields.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) role: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) align: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) discriminant: Option<u128>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum FormName {
    #[default]
    Named,
    Enum,
    /// A record whose size or alignment as a member is not its own.
    Record,
    Declared,
    Typedef,
    Qualified,
    Pointer,
    Array,
    Vector,
    Function,
}

#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TypeEntry {
    pub(super) id: String,
    pub(super) form: FormName,
    /// A record's keyword, a qualifier, or a pointer's sigil if that is not `*`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) kind: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) name: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) language: Option<String>,
    /// What it names, qualifies, points to, holds or returns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) of: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) count: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) parameters: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) variadic: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) convention: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) values: Vec<(String, i128)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) size: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) align: Option<u64>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl From<Target> for TargetEntry {
    fn from(target: Target) -> Self {
        Self {
            pointer_size: target.pointer_size() as u8,
            scalar_align_limit: target.scalar_align_limit() as u8,
            microsoft_bitfields: target.has_microsoft_bitfields,
            unaligned_bitfields: target.has_unaligned_bitfields,
            microsoft_classes: target.has_microsoft_classes,
            cpp11_plain_data: target.has_cpp11_plain_data,
            unknown_rules: target.has_unknown_rules,
        }
    }
}

impl From<TargetEntry> for Target {
    fn from(entry: TargetEntry) -> Self {
        let mut target = Self::new(entry.pointer_size, entry.scalar_align_limit);
        target.has_microsoft_bitfields = entry.microsoft_bitfields;
        target.has_unaligned_bitfields = entry.unaligned_bitfields;
        target.has_microsoft_classes = entry.microsoft_classes;
        target.has_cpp11_plain_data = entry.cpp11_plain_data;
        target.has_unknown_rules = entry.unknown_rules;
        target
    }
}

/// An enum of the model that the file spells as a word.
pub(super) trait Word: Copy + 'static {
    const ALL: &[Self];

    fn word(self) -> &'static str;
}

impl Word for RecordKind {
    const ALL: &[Self] = &[Self::Struct, Self::Class, Self::Union, Self::Enum];

    fn word(self) -> &'static str {
        self.keyword()
    }
}

impl Word for Qualifier {
    const ALL: &[Self] = &[Self::Const, Self::Volatile, Self::Restrict, Self::Atomic];

    fn word(self) -> &'static str {
        self.keyword()
    }
}

impl Word for Language {
    const ALL: &[Self] = &[Self::C, Self::Cpp, Self::Rust, Self::Go, Self::Fortran, Self::Other];

    fn word(self) -> &'static str {
        match self {
            Self::Cpp => "c++",
            Self::Rust => "rust",
            Self::Go => "go",
            Self::Fortran => "fortran",
            Self::C => "c",
            _ => "other",
        }
    }
}

impl Word for Platform {
    const ALL: &[Self] = &[Self::Other, Self::MacOs, Self::Windows];

    fn word(self) -> &'static str {
        match self {
            Self::Other => "other",
            Self::MacOs => "macos",
            Self::Windows => "windows",
        }
    }
}

impl Word for Role {
    const ALL: &[Self] = &[
        Self::Data,
        Self::Base,
        Self::VirtualBase,
        Self::Vtable,
        Self::Tag,
        Self::FlexibleArray,
        Self::Variant,
    ];

    fn word(self) -> &'static str {
        self.name()
    }
}
