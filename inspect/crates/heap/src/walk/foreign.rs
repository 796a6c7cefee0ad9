//! Tells by its files that a process has an allocator, and names those that were not walked.

use crate::Gap;
use crate::memory::{Image, Module};

pub(super) struct Signature {
    pub(super) name: &'static str,
    /// How the names of its libraries begin.
    pub(super) libraries: &'static [&'static str],
    /// Defined by a program that it is linked into.
    pub(super) symbols: &'static [&'static str],
    /// Text that survives stripping.
    pub(super) marker: Option<&'static str>,
}

/// These have no walker.
const FOREIGN: [Signature; 5] = [
    Signature {
        name: "a sanitizer's allocator",
        libraries: &["libasan", "liblsan", "libtsan", "libhwasan", "libclang_rt."],
        symbols: &["__sanitizer_get_allocated_size"],
        marker: None,
    },
    Signature { name: "Boehm's collector", libraries: &["libgc.so"], symbols: &[], marker: None },
    Signature { name: "Java's heap", libraries: &["libjvm.so"], symbols: &[], marker: None },
    Signature {
        name: "Go's heap",
        libraries: &[],
        symbols: &["runtime.mallocgc"],
        marker: Some("runtime.mallocgc"),
    },
    Signature {
        name: "Python's pymalloc",
        libraries: &["libpython3"],
        symbols: &["PyObject_Malloc"],
        marker: None,
    },
];

/// Beside another allocator, a malloc serves only the C library and stays smaller than this.
const IDLE_MALLOC_BYTES: u64 = 1 << 20;

impl Signature {
    /// The modules that may have its variables. An executable that is missing cannot be ruled out.
    pub(super) fn homes<'a>(&self, image: &'a Image) -> impl Iterator<Item = &'a Module> {
        let program = &image.modules()[0];
        let is_home = || {
            program.file().is_none() || self.is_defined_in(program) || self.is_mentioned_in(program)
        };
        self.libraries_in(image).chain(std::iter::once(program).filter(move |_| is_home()))
    }

    fn libraries_in<'a>(&self, image: &'a Image) -> impl Iterator<Item = &'a Module> {
        let is_ours =
            |it: &&Module| self.libraries.iter().any(|name| it.file_name().starts_with(name));
        image.modules()[1..].iter().filter(is_ours)
    }

    fn is_defined_in(&self, program: &Module) -> bool {
        self.symbols.iter().any(|name| program.symbol(name).is_some())
    }

    fn is_mentioned_in(&self, program: &Module) -> bool {
        self.marker.is_some_and(|text| program.address_of_text(text).is_some())
    }
}

/// `unwalked` are of the walkers that found nothing. `malloc_bytes` is the size of the mallocs'
/// heaps, if one was found.
pub(super) fn gaps(image: &Image, unwalked: &[&Signature], malloc_bytes: Option<u64>) -> Vec<Gap> {
    let program = &image.modules()[0];
    // Text alone is weak evidence: a program may merely mention an allocator.
    let is_malloc_idle = malloc_bytes.is_none_or(|bytes| bytes < IDLE_MALLOC_BYTES);
    let name_if_used = |it: &Signature| {
        let is_used = it.libraries_in(image).next().is_some()
            || it.is_defined_in(program)
            || is_malloc_idle && it.is_mentioned_in(program);
        is_used.then(|| it.name.to_owned())
    };
    let refused = unwalked.iter().copied().filter_map(name_if_used);
    let mut gaps: Vec<_> = refused.map(|name| Gap::UnknownVersion { name }).collect();
    gaps.extend(FOREIGN.iter().filter_map(name_if_used).map(|name| Gap::ForeignAllocator { name }));
    if gaps.is_empty() && malloc_bytes.is_none() {
        let replaces_malloc = |module: &&Module| {
            module.symbol("malloc").is_some() && module.symbol("__libc_malloc").is_none()
        };
        gaps.push(image.modules().iter().find(replaces_malloc).map_or(
            Gap::NoAllocator,
            |module| Gap::ForeignAllocator {
                name: format!("the malloc in {}", module.file_name()),
            },
        ));
    }
    gaps
}
