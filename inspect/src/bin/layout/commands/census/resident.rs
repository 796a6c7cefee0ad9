//! Where the number in `top` comes from.

use std::cmp::Reverse;

use slabfit_heap::{Census, Resident, ResidentKind};

use crate::render::figures::shares::{self, Look, Share};
use crate::render::names::short_name;
use crate::render::text::{grouped, listed, percent, rounded_bytes};
use crate::render::{Document, Figure, Table};

const SHARED_NAMED: usize = 3;
/// Less free memory than this, or than a tenth of all, is not what makes a process big.
const NOTABLE_FREE_BYTES: u64 = 1 << 20;

/// Such as `about 2.4 MiB resident`.
pub(super) fn in_words(resident: &Resident) -> String {
    let about = if resident.estimated { "about " } else { "" };
    format!("{about}{} resident", rounded_bytes(resident.total_bytes))
}

fn name(kind: ResidentKind) -> &'static str {
    match kind {
        ResidentKind::Live => "live chunks",
        ResidentKind::Free => "free",
        ResidentKind::Overhead => "allocator overhead",
        ResidentKind::Stacks => "stacks",
        ResidentKind::Data => "data",
        ResidentKind::Mappings => "other mappings",
    }
}

fn has_much_free(resident: &Resident) -> bool {
    resident.bytes_of(ResidentKind::Free) >= NOTABLE_FREE_BYTES.max(resident.total_bytes / 10)
}

pub(super) fn lines(census: &Census) -> Vec<String> {
    let resident = &census.resident;
    let mut parts = resident.parts.clone();
    parts.sort_by_key(|part| Reverse(part.bytes));
    let parts: Vec<_> =
        parts.iter().map(|it| format!("{} {}", name(it.kind), rounded_bytes(it.bytes))).collect();
    let mut lines = vec![format!("Private memory: {}.", parts.join(", "))];
    if resident.estimated {
        lines.push(
            "That is an estimate from a core: it counts the writable pages that are not all zeros."
                .to_owned(),
        );
    }
    if resident.bytes_of(ResidentKind::Free) > resident.total_bytes / 100 {
        let (whole, pinned) = (rounded_bytes(resident.returnable_bytes), pinned_bytes(resident));
        let rest = resident.pinned.first().map_or(String::new(), |pin| {
            let share = if pin.bytes * 2 > pinned { "mostly" } else { "in part" };
            format!(
                ", and {} is pinned, {share} by {}",
                rounded_bytes(pinned),
                short_name(&pin.type_name)
            )
        });
        lines.push(format!("Of the free memory, {whole} is whole pages that could go back{rest}."));
    }
    let mut apart = Vec::new();
    let mut add = |bytes: Option<u64>, what: &str| {
        apart.extend(bytes.filter(|&it| it > 0).map(|it| format!("{} {what}", rounded_bytes(it))));
    };
    add(resident.file_bytes, "of code and other files");
    add(resident.shared_resident_bytes, "of shared memory");
    if !apart.is_empty() {
        lines.push(format!("top's RES also has {}.", listed(&apart)));
    }
    if let Some(bytes @ 1..) = resident.swapped_bytes {
        lines.push(format!("Another {} is in swap.", rounded_bytes(bytes)));
    }
    if !resident.shared.is_empty() {
        let (named, rest) = resident.shared.split_at(resident.shared.len().min(SHARED_NAMED));
        let mut names: Vec<_> =
            named.iter().map(|it| format!("{} {}", it.name, rounded_bytes(it.bytes))).collect();
        let others = rest.iter().fold(0, |sum: u64, it| sum.saturating_add(it.bytes));
        names.extend(
            (others > 0).then(|| format!("{} more of {}", rest.len(), rounded_bytes(others))),
        );
        lines.push(format!("Shared memory, not counted here: {}.", names.join(", ")));
    }
    lines
}

fn pinned_bytes(resident: &Resident) -> u64 {
    resident.bytes_of(ResidentKind::Free) - resident.returnable_bytes
}

pub(super) fn picture(resident: &Resident) -> Figure {
    let share = |kind, look| Share { name: name(kind), bytes: resident.bytes_of(kind), look };
    let shares = [
        share(ResidentKind::Live, Look::Solid),
        Share { name: "free, pinned", bytes: pinned_bytes(resident), look: Look::Crossed },
        Share {
            name: "free, could go back",
            bytes: resident.returnable_bytes,
            look: Look::Hatched,
        },
        share(ResidentKind::Overhead, Look::Ruled),
        share(ResidentKind::Stacks, Look::Barred),
        share(ResidentKind::Data, Look::Dotted),
        share(ResidentKind::Mappings, Look::Pale),
    ];
    shares::figure(&format!("Private memory: {}", in_words(resident)), &shares)
}

pub(super) fn write_pins(document: &mut Document, resident: &Resident, top: usize) {
    if !has_much_free(resident) || resident.pinned.is_empty() {
        return;
    }
    document.heading("What pins the free memory");
    let mut table = Table::of_types("Type", &["Free bytes beside it", "Of resident"], None);
    let notable =
        resident.pinned.iter().take_while(|pin| pin.bytes >= pinned_bytes(resident) / 1000);
    let (shown, rest) = resident.pinned.split_at(notable.count().min(top));
    for pin in shown {
        table.row(vec![
            pin.type_name.clone(),
            grouped(pin.bytes),
            percent(pin.bytes, resident.total_bytes),
        ]);
    }
    table.add_remainder(1, rest.iter().map(|pin| pin.bytes));
    document.table(table);
    document.line("A page or a slab can go back to the system only when no chunk in it is live.");
}
