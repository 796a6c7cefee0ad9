//! Holds types to the limits in a budget file.
//!
//! [`budget`] reads the file, [`judge`] finds the breaches, and [`report`] and [`sarif`] print them.

pub(crate) mod budget;
pub(crate) mod judge;
pub(crate) mod report;
pub(crate) mod sarif;
