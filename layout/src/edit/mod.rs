//! What a series of edits would do to a struct, worked out without a compiler.
//!
//! A [`Plan`] is a record and steps of [`Edit`]s. Running it gives an [`Outcome`], with a [`Stage`]
//! for the unedited type and one for each step, which any allocator can [price](Stage::price).
//!
//! ```
//! use slabfit_layout::edit::{Declaration, Edit, Outline, Plan};
//! use slabfit_layout::{Member, Record, RecordKind, Target, Type};
//!
//! let long = Type::scalar("long", 8, 8);
//! let entry = Record::builder(RecordKind::Struct, Target::X86_64)
//!     .member(Member::new("references", long.clone()))
//!     .member(Member::new("statistics", long.array(Some(12))))
//!     .member(Member::new("kind", Type::scalar("int", 4, 4)))
//!     .place()?;
//!
//! let narrow = Edit::Retype { member: "references".into(), declaration: Declaration::new("int") };
//! let rarely_set = Outline::new("cold", vec!["statistics".into()]).with_populated(0.25);
//! let outcome = Plan::new("entry", &entry.into())
//!     .step(vec![narrow])
//!     .step(vec![Edit::Outline(rarely_set)])
//!     .run()?;
//!
//! let sizes: Vec<u64> = outcome.stages().iter().map(|stage| stage.best_size()).collect();
//! assert_eq!(sizes, [112, 104, 16]);
//! let price = outcome.last().price("jemalloc".parse()?)?;
//! assert_eq!(price.per_object(), 16.0 + 0.25 * 96.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod apply;
mod boxing;
mod c_source;
mod draft;
mod error;
mod findings;
mod lists;
mod lookup;
mod order;
mod outcome;
mod plan;
mod planned;
mod price;
pub(crate) mod rust;
mod sharing;
mod step;
#[cfg(test)]
mod tests;
mod types;

pub use c_source::EmitError;
pub use error::{Fault, PlanError, TypeFault};
pub use findings::{Caution, TagCost, UnionChange};
pub use order::Order;
pub use outcome::{Caveat, Outcome, Side, Stage};
pub use plan::Plan;
pub use planned::{PlannedMember, PlannedStruct};
pub use price::Price;
pub use sharing::Touched;
pub use step::{Declaration, Edit, Outline};
pub use types::is_signed;
