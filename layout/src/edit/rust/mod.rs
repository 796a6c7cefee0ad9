//! rustc's layout rules, as far as a plan needs them. They are not promised to stay as they are, so
//! each rule is used only on a type whose present layout it reproduces.

mod enums;
mod niche;
mod well_known;

pub(crate) use enums::EnumRules;
pub(super) use well_known::Spelling;
pub(crate) use well_known::boxed;
