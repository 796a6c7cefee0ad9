//! Loads the debug info of a process's executable and libraries.

use rayon::prelude::*;
use slabfit_binary::ErrorKind;
use slabfit_binary::object::{self, LinkedDwarf};
use slabfit_binary::program::Program;

use crate::Gap;
use crate::memory::{Image, Module};

/// Each module that has debug info, with its number, and what kept any from being loaded.
pub(crate) fn load(image: &Image) -> (Vec<(usize, LinkedDwarf)>, Vec<Gap>) {
    // The C library's own few allocations are not worth decompressing its debug info for.
    let is_system =
        |name: &str| ["libc.so", "libm.so", "ld-linux"].iter().any(|each| name.starts_with(each));
    let load = |(number, module): (usize, &Module)| {
        let file = module.file().filter(|_| number == 0 || !is_system(module.file_name()))?;
        Some((number, object::linked_dwarf(&module.path, file, image.debug_dirs())))
    };
    let outcomes: Vec<_> = image.modules().par_iter().enumerate().filter_map(load).collect();
    let unreadable =
        |error: &slabfit_binary::Error| Gap::UnreadableDebugInfo { cause: error.to_string() };
    let (mut found, mut gaps) = (Vec::new(), Vec::new());
    for (number, outcome) in outcomes {
        match outcome {
            Ok(dwarf) => {
                // A build's `.dwo` files go missing together, and one of them tells the story.
                gaps.extend(dwarf.missing.first().map(unreadable));
                found.push((number, dwarf));
            }
            Err(error) if error.kind() != ErrorKind::NoDebugInfo || error.is_of_companion() => {
                gaps.push(unreadable(&error));
            }
            Err(_) if number == 0 => {
                gaps.push(Gap::NoDebugInfo { path: image.modules()[0].path.clone() });
            }
            Err(_) => {}
        }
    }
    (found, gaps)
}

/// Says whose debug info was read only in part.
pub(crate) fn damage(image: &Image, program: &Program<'_>) -> impl Iterator<Item = Gap> {
    let path = |&number: &usize| image.modules()[number].path.clone();
    program.partly_read().iter().map(path).map(|path| Gap::PartialDebugInfo { path })
}
