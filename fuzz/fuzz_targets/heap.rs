//! Changes to a real core, which `fuzz/seed` takes. A core is too large to be an input itself.
//!
//! Each change is 12 bytes: which of the core's nonzero words, and what to make of it.

#![no_main]

use std::sync::LazyLock;

use slabfit_heap::{CensusTaker, Source};

/// Each core, and the offsets of its nonzero words.
static CORES: LazyLock<Vec<(Vec<u8>, Vec<usize>)>> = LazyLock::new(|| {
    let load = |name: &str| {
        let path = format!("{}/corpus/cores/{name}.core", env!("CARGO_MANIFEST_DIR"));
        let core = std::fs::read(path).expect("run fuzz/seed first");
        let words = (0..core.len() - 7).step_by(8).filter(|&at| word(&core, at) != 0).collect();
        (core, words)
    };
    ["inventory", "scene", "library"].map(load).into()
});

fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(*bytes[at..].first_chunk().unwrap())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, changes)) = input.split_first() else { return };
    let (original, words) = &CORES[usize::from(choice) % CORES.len()];
    let mut core = original.clone();
    for change in changes.chunks_exact(12) {
        let (place, value) = (word(change, 0) as u32 as usize, word(change, 4));
        let at = words[(place >> 2) % words.len()];
        let new = match place & 3 {
            0 => value,
            1 => word(original, at) ^ 1 << (value % 64),
            2 => word(original, at).wrapping_add_signed((value as i16).into()),
            _ => word(original, words[value as usize % words.len()]),
        };
        core[at..at + 8].copy_from_slice(&new.to_le_bytes());
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, core).unwrap();

    let source = Source::Core(file.path().to_owned());
    let Ok((census, snapshot)) = CensusTaker::new().observe(&source) else { return };
    assert_eq!(census.typed_bytes + census.untyped_bytes, census.chunk_bytes);
    assert_eq!(census.chunk_bytes + census.free_bytes + census.overhead_bytes, census.total_bytes);
    assert_eq!(census.holders.iter().map(|it| it.chunk_bytes).sum::<u64>(), census.typed_bytes);
    slabfit_heap::advice::advise(&[snapshot]);
});
