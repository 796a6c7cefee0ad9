//! ELF notes, which linker scripts gather into sections of any name.

use gimli::{EndianSlice, Reader as _, RunTimeEndian};
use goblin::elf::note::NT_GNU_BUILD_ID;

/// The build id among the notes of one section or segment, which has the alignment `align`.
pub(super) fn build_id(notes: &[u8], align: u64, endian: RunTimeEndian) -> Option<Vec<u8>> {
    let align = if align == 8 { 8 } else { 4 };
    let mut input = EndianSlice::new(notes, endian);
    let padded = |input: &mut EndianSlice<'_, _>, size: u32| {
        let field = input.split(size as usize).ok()?.to_vec();
        let at = notes.len() - input.len();
        input.skip((at.next_multiple_of(align) - at).min(input.len())).ok()?;
        Some(field)
    };
    loop {
        let [name_size, size, kind] = [(); 3].map(|()| input.read_u32().ok());
        let (name, content) = (padded(&mut input, name_size?)?, padded(&mut input, size?)?);
        if kind == Some(NT_GNU_BUILD_ID) && name == b"GNU\0" && !content.is_empty() {
            return Some(content);
        }
    }
}
