//! The immutable description of a type that every analysis reads.
//!
//! A C union and a Rust enum are both a [`Record`] whose members are arms over the same bytes. An
//! anonymous struct or union is a member with no name. Types share their parts, so a model is no
//! larger than the debug info that it came from.

pub(crate) mod bases;
mod builder;
mod group;
mod infer;
mod language;
mod member;
mod method;
mod origin;
mod record;
mod spelling;
mod target;
mod ty;

pub use builder::{ModelError, RecordBuilder};
pub use group::StructGroup;
pub use language::Language;
pub use member::{Member, Role};
pub use method::VirtualMethod;
pub use origin::Origin;
pub use record::{Doubt, Record, RecordKind};
pub use target::Target;
pub use ty::{Form, Qualifier, Type};
