//! What every fuzz target does with its file.

use std::hint::black_box;
use std::num::NonZeroUsize;

use slabfit_inspect::Reader;

/// Reads the file in both ways, and runs every analysis on what it holds.
pub fn exercise(content: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    let reader = Reader::new().jobs(NonZeroUsize::MIN);
    let Ok(catalog) = reader.read_all(&file) else { return };
    for record in catalog.definitions().iter().map(|definition| definition.record()) {
        let coverage = record.coverage();
        let unknown = coverage.unknown().iter().map(|range| range.size()).sum();
        let all = coverage.always_used() + coverage.sometimes_used() + coverage.padding() + unknown;
        assert_eq!(all.get(), record.size() * 8);
        assert!(record.best_order().is_none_or(|best| best.record().size() <= record.size()));
        for overlay in record.overlays().take(20) {
            black_box(overlay.overlaps().take(100).count());
        }
        for member in record.members() {
            black_box(member.ty().to_string());
        }
    }
    let _ = reader.first_only().read_named(&file, &["grid", "Item"]);
}
