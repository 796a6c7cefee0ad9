//! Finds each thread's blocks of thread-local variables, as glibc lays them out.

use crate::memory::{Image, Machine};

const MAX_LIBRARIES: usize = 10_000;
/// In a `struct link_map`.
const NEXT_LIBRARY: u64 = 24;
const VECTOR_ENTRY_SIZE: u64 = 16;

pub(super) struct Block {
    pub(super) module: usize,
    pub(super) address: u64,
}

pub(super) fn local_blocks(image: &Image) -> Vec<Block> {
    let with_locals = modules_with_locals(image);
    let mut blocks = Vec::new();
    for pointer in
        image.threads().iter().map(|thread| thread.thread_pointer).filter(|&pointer| pointer != 0)
    {
        // The thread's vector has a block for each such module, counted from 1, after its length.
        let vector = image.word(pointer.wrapping_add(if image.machine() == Machine::X86_64 {
            8
        } else {
            0
        }));
        let Some(vector) = vector.filter(|&vector| image.word(vector).is_some()) else { continue };
        let length = image.word(vector.wrapping_sub(VECTOR_ENTRY_SIZE)).unwrap_or(0);
        for (number, &module) in (1..=length).zip(&with_locals) {
            let address = image.word(vector + number * VECTOR_ENTRY_SIZE);
            let address = address.filter(|&address| address != 0 && address != u64::MAX);
            blocks.extend(address.map(|address| Block { module, address }));
        }
    }
    blocks
}

/// In the order in which they were loaded, which is the order of their numbers.
fn modules_with_locals(image: &Image) -> Vec<usize> {
    let modules = image.modules();
    let loader = modules.iter().find(|module| module.file_name().starts_with("ld-"));
    let mut library = loader.and_then(|loader| image.word(loader.symbol("_r_debug")? + 8));
    let mut loaded = vec![0];
    for _ in 0..MAX_LIBRARIES {
        library = library.and_then(|previous| image.word(previous.checked_add(NEXT_LIBRARY)?));
        let Some(bias) = library.and_then(|library| image.word(library)) else { break };
        loaded.extend(modules.iter().position(|module| module.bias == bias));
    }
    loaded.retain(|&module| modules[module].has_thread_locals());
    loaded
}
