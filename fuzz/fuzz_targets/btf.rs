//! Raw BTF, after its magic number and version.

#![no_main]

libfuzzer_sys::fuzz_target!(|rest: &[u8]| slabfit_fuzz::exercise(
    &[b"\x9f\xeb\x01\0", rest].concat()
));
