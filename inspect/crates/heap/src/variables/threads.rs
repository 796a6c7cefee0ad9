//! Finds each thread's blocks of thread-local variables, as glibc or musl lays them out.

use crate::memory::{Image, Machine};

const VECTOR_ENTRY_SIZE: u64 = 16;

pub(crate) struct Block {
    pub(crate) module: usize,
    pub(crate) address: u64,
    /// The address of its thread's vector of blocks.
    pub(crate) vector: u64,
}

pub(crate) fn local_blocks(image: &Image) -> Vec<Block> {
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
        // musl's has the length first and entries of one word, where glibc's has a counter and a zero.
        let (length, entry_size) = match image.word(vector + 8) {
            Some(0) => (image.word(vector.wrapping_sub(VECTOR_ENTRY_SIZE)), VECTOR_ENTRY_SIZE),
            _ => (image.word(vector), 8),
        };
        for (number, &module) in (1..=length.unwrap_or(0)).zip(&with_locals) {
            let address = match module {
                0 => program_block(image, pointer),
                _ => image.word(vector + number * entry_size),
            };
            let address = address.filter(|&address| address != 0 && address != u64::MAX);
            blocks.extend(address.map(|address| Block { module, address, vector }));
        }
    }
    blocks
}

/// The ABI puts the executable's block beside the thread pointer. An old glibc lists it only on demand.
fn program_block(image: &Image, pointer: u64) -> Option<u64> {
    let segment = image.modules()[0].thread_locals()?;
    let aligned = |size: u64| size.checked_next_multiple_of(segment.p_align.max(1));
    match image.machine() {
        Machine::X86_64 => pointer.checked_sub(aligned(segment.p_memsz)?),
        Machine::Aarch64 => pointer.checked_add(aligned(16)?),
    }
}

/// In the order in which they were loaded, which is the order of their numbers.
fn modules_with_locals(image: &Image) -> Vec<usize> {
    let modules = image.modules();
    let libraries = image.load_order().skip(1);
    let mut loaded = vec![0];
    loaded.extend(libraries.filter_map(|bias| modules.iter().position(|it| it.bias == bias)));
    loaded.retain(|&module| modules[module].thread_locals().is_some());
    loaded
}
