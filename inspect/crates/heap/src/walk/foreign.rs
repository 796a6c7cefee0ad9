//! Recognises the allocators whose chunks cannot be listed.

use memchr::memmem;

use crate::memory::{Image, Module};

struct Foreign {
    name: &'static str,
    /// How the names of its libraries begin.
    libraries: &'static [&'static str],
    /// Defined by a program that it is linked into.
    symbols: &'static [&'static str],
    /// Text that survives stripping.
    marker: Option<&'static str>,
}

const KNOWN: [Foreign; 9] = [
    Foreign {
        name: "jemalloc",
        libraries: &["libjemalloc"],
        symbols: &["mallctl", "je_mallctl", "_rjem_malloc", "_rjem_mallocx"],
        marker: Some("<jemalloc>: "),
    },
    Foreign {
        name: "tcmalloc",
        libraries: &["libtcmalloc"],
        symbols: &["tc_malloc", "TCMallocInternalMalloc"],
        marker: Some("TCMALLOC_"),
    },
    Foreign {
        name: "mimalloc",
        libraries: &["libmimalloc"],
        symbols: &["mi_malloc", "mi_malloc_aligned"],
        marker: Some("mimalloc: "),
    },
    Foreign {
        name: "a sanitizer's allocator",
        libraries: &["libasan", "liblsan", "libtsan", "libhwasan", "libclang_rt."],
        symbols: &["__sanitizer_get_allocated_size"],
        marker: None,
    },
    Foreign {
        name: "musl's malloc",
        libraries: &["ld-musl", "libc.musl"],
        symbols: &[],
        marker: None,
    },
    Foreign { name: "Boehm's collector", libraries: &["libgc.so"], symbols: &[], marker: None },
    Foreign { name: "Java's heap", libraries: &["libjvm.so"], symbols: &[], marker: None },
    Foreign {
        name: "Go's heap",
        libraries: &[],
        symbols: &["runtime.mallocgc"],
        marker: Some("runtime.mallocgc"),
    },
    Foreign {
        name: "Python's pymalloc",
        libraries: &["libpython3"],
        symbols: &["PyObject_Malloc"],
        marker: None,
    },
];

/// Beside another allocator, glibc's serves only itself and stays smaller than this.
const IDLE_MALLOC_BYTES: u64 = 1 << 20;

/// `malloc_bytes` is the size of glibc's heap, if it has one.
pub(super) fn allocators(image: &Image, malloc_bytes: Option<u64>) -> Vec<String> {
    let modules = image.modules();
    let program = &modules[0];
    // Text alone is weak evidence: a program may merely mention an allocator.
    let is_malloc_idle = malloc_bytes.is_none_or(|bytes| bytes < IDLE_MALLOC_BYTES);
    let mentions = |text: &str| {
        program.read_only_data().any(|data| memmem::find(data, text.as_bytes()).is_some())
    };
    let is_used = |foreign: &&Foreign| {
        let is_its_library =
            |module: &Module| foreign.libraries.iter().any(|it| module.file_name().starts_with(it));
        modules[1..].iter().any(is_its_library)
            || foreign.symbols.iter().any(|name| program.symbol(name).is_some())
            || is_malloc_idle && foreign.marker.is_some_and(mentions)
    };
    let mut names: Vec<_> = KNOWN.iter().filter(is_used).map(|it| it.name.to_owned()).collect();
    if names.is_empty() && malloc_bytes.is_none() {
        let replaces_malloc = |module: &&Module| {
            module.symbol("malloc").is_some() && module.symbol("__libc_malloc").is_none()
        };
        let replacement = modules.iter().find(replaces_malloc);
        names.extend(replacement.map(|module| format!("the malloc in {}", module.file_name())));
    }
    names
}
