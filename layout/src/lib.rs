//! A model of struct layouts and its analyses.
