//! Why a plan cannot be carried out, and which of its words is to blame.

use crate::model::ModelError;
use crate::names::Suggestion;

/// A [`Fault`], and where in the plan it lies.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{fault}")]
pub struct PlanError {
    fault: Box<Fault>,
    step: Option<usize>,
    edit: Option<usize>,
    word: Option<String>,
}

impl PlanError {
    /// What is wrong.
    pub fn fault(&self) -> &Fault {
        &self.fault
    }

    /// The index of the step, unless the type or a pin is at fault.
    pub fn step(&self) -> Option<usize> {
        self.step
    }

    /// The index of the edit within its step, unless the step as a whole is at fault.
    pub fn edit(&self) -> Option<usize> {
        self.edit
    }

    /// The name or declaration at fault, exactly as the plan has it.
    pub fn word(&self) -> Option<&str> {
        self.word.as_deref()
    }

    pub(super) fn at(self, word: &str) -> Self {
        Self { word: Some(word.to_owned()), ..self }
    }

    pub(super) fn in_step(self, step: usize) -> Self {
        Self { step: Some(step), ..self }
    }

    pub(super) fn in_edit(self, edit: usize) -> Self {
        Self { edit: Some(edit), ..self }
    }
}

impl From<Fault> for PlanError {
    fn from(fault: Fault) -> Self {
        Self { fault: Box::new(fault), step: None, edit: None, word: None }
    }
}

/// What is wrong with a plan.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant and fields")]
pub enum Fault {
    #[error("{0} is a future, whose states share fields in ways that a plan cannot predict")]
    Future(String),
    #[error("{0} is a Rust enum, which this edit does not apply to")]
    NotForEnums(String),
    #[error("{owner} has no variant `{variant}`")]
    UnknownVariant { owner: String, variant: String, nearest: Option<Suggestion> },
    #[error("`{0}` is a variant, which has fields and no type")]
    RetypedVariant(String),
    #[error("only Rust has boxes")]
    NoBoxes,
    #[error("`{0}` holds nothing to box")]
    NothingToBox(String),
    #[error("cannot plan {owner}: {cause}")]
    Unplannable { owner: String, cause: ModelError },
    #[error("cannot lay out {owner}: {cause}")]
    Unplaceable { owner: String, cause: ModelError },
    #[error("after this step, two members are called `{0}`")]
    DuplicateMember(String),
    #[error("after this step, the flexible array `{0}` is not the last of several members")]
    MisplacedFlexibleArray(String),

    #[error("{owner} has no member `{member}`")]
    UnknownMember { owner: String, member: String, nearest: Option<Suggestion> },
    #[error("`{member}` is ambiguous")]
    AmbiguousMember { member: String, paths: Vec<String> },
    #[error("`{member}` was already removed, in step {}", step + 1)]
    AlreadyRemoved { member: String, step: usize },
    #[error("`{member}` belongs to `{owner}`, which is declared elsewhere")]
    DeclaredElsewhere { member: String, owner: String },
    #[error("`{0}` is named twice")]
    NamedTwice(String),
    #[error("one of `{member}` and `{other}` is inside the other")]
    Nested { member: String, other: String },
    #[error("no member of {owner} matches `{pattern}`")]
    NoMatch { owner: String, pattern: String },
    #[error("`{first}` is declared after `{last}`")]
    BackwardRange { first: String, last: String },
    #[error("the edit names no member")]
    NoMembers,

    #[error("`{0}` is not a name that C allows")]
    BadName(String),
    #[error("name the new member once")]
    NotNamedOnce,
    #[error("`{0}` is not a type alone")]
    NotATypeAlone(String),
    #[error(transparent)]
    Type(TypeFault),
    #[error(
        "`{member}` cannot have a width of {width}: a bitfield of `{ty}` has from 1 to {widest}"
    )]
    BadWidth { member: String, ty: String, width: u64, widest: u64 },
    #[error("`{member}` cannot be a bitfield, because `{ty}` is not a plain integer")]
    NotAnInteger { member: String, ty: String },

    #[error("`{0}` has a variable length, so it cannot move")]
    OpenEnded(String),
    #[error("`{member}` and `{other}` are in different allocations")]
    DifferentAllocations { member: String, other: String },
    #[error("`{0}` is not in a union")]
    NotInUnion(String),
    #[error("`{0}` is not in a union within a struct")]
    NoStructToMoveTo(String),
    #[error("`{member}` is in both the `{first}` and `{second}` arms")]
    InTwoArms { member: String, first: String, second: String },
    #[error("`{member}` and `{other}` are not in the same arm of the unions that exist")]
    DifferentArms { member: String, other: String },
    #[error("`{member}` is in another allocation than the arm `{arm}`")]
    ApartFromArm { member: String, arm: String },
    #[error("`{member}` is already in the arm `{arm}`")]
    AlreadyInArm { member: String, arm: String },
    #[error("`{member}` holds the arm `{arm}`")]
    HoldsArm { member: String, arm: String },
    #[error("there is already a struct `{0}`")]
    DuplicateStruct(String),
    #[error("{0} is not a fraction from 0 to 1")]
    BadFraction(f64),
}

impl Fault {
    pub(super) fn at(self, word: &str) -> PlanError {
        PlanError::from(self).at(word)
    }
}

/// Why a [`Declaration`](super::Declaration) gives no type for a member.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant and fields")]
pub enum TypeFault {
    #[error("cannot read `{text}` as C: expected {expected}, and found {found}")]
    Syntax { text: String, expected: String, found: String },
    #[error("this declaration is too long")]
    TooLong,
    #[error("this type nests too deeply")]
    TooDeep,
    #[error("C has no arrays of `{0}`")]
    BadElement(String),
    #[error("`{0}` has no size, so a member cannot be one")]
    Unsized(String),
    #[error("the input does not give the size of `{name}`")]
    Unknown { name: String, nearest: Option<Suggestion> },
    #[error("the input has types called `{0}` of different sizes")]
    Ambiguous(String),
}
