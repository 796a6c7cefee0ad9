//! `inspect`, `list`, `fit` and `demo`, run as a user runs them and checked against compilers.

mod bad_input;
mod cases;
mod containers;
mod damage;
mod languages;
mod names;
mod postgres;
mod random;
mod reports;
mod support;
