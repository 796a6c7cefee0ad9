//! Loads the debug info of a process's executable and libraries.

use std::path::PathBuf;

use rayon::prelude::*;
use slabfit_binary::object::{self, LinkedDwarf};
use slabfit_binary::program::Program;

use crate::Gap;
use crate::memory::Image;

/// Each module that has debug info, with its number.
pub(crate) fn load(image: &Image, debug_dirs: &[PathBuf]) -> Vec<(usize, LinkedDwarf)> {
    let modules = image.modules();
    // The C library's own few allocations are not worth decompressing its debug info for.
    let is_system =
        |name: &str| ["libc.so", "libm.so", "ld-linux"].iter().any(|each| name.starts_with(each));
    let load = |(number, module): (usize, &super::memory::Module)| {
        let file = module.file().filter(|_| number == 0 || !is_system(module.file_name()))?;
        Some((number, object::linked_dwarf(&module.path, file, debug_dirs).ok()?))
    };
    modules.par_iter().enumerate().filter_map(load).collect()
}

/// Says whose debug info is missing or was read only in part.
pub(crate) fn gaps(
    image: &Image,
    found: &[(usize, LinkedDwarf)],
    program: &Program<'_>,
) -> Vec<Gap> {
    let modules = image.modules();
    let mut gaps = Vec::new();
    if found.first().is_none_or(|(number, _)| *number != 0) {
        gaps.push(Gap::NoDebugInfo { path: modules[0].path.clone() });
    }
    let partly_read = program.partly_read().iter();
    gaps.extend(
        partly_read.map(|&number| Gap::PartialDebugInfo { path: modules[number].path.clone() }),
    );

    gaps
}
