//! Whole files of every format, snapshots included.

#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| slabfit_fuzz::exercise(file));
