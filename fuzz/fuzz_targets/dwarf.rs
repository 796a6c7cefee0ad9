//! DWARF sections, separated by a marker and wrapped in a sound ELF file, so that no mutation is
//! spent on the container.

#![no_main]

const SEPARATOR: &[u8] = b"@@@@";
const SECTIONS: [&str; 7] = ["info", "abbrev", "str", "str_offsets", "types", "line", "line_str"];

libfuzzer_sys::fuzz_target!(|input: &[u8]| slabfit_fuzz::exercise(&elf(input)));

fn elf(mut input: &[u8]) -> Vec<u8> {
    let mut file = b"\x7fELF\x02\x01\x01".to_vec();
    file.resize(64, 0);
    let (mut names, mut table) = (vec![0_u8], vec![0_u8; 64]);
    for section in SECTIONS {
        let end = input.windows(SEPARATOR.len()).position(|window| window == SEPARATOR);
        let (content, rest) = input.split_at(end.unwrap_or(input.len()));
        input = rest.strip_prefix(SEPARATOR).unwrap_or_default();
        add_section(&mut file, &mut table, names.len(), content);
        names.extend(format!(".debug_{section}\0").bytes());
    }
    add_section(&mut file, &mut table, 0, &names);

    let (table_offset, count) = (file.len() as u64, SECTIONS.len() as u8 + 2);
    // An executable for x86-64.
    (file[16], file[18]) = (2, 62);
    file[40..48].copy_from_slice(&table_offset.to_le_bytes());
    (file[58], file[60], file[62]) = (64, count, count - 1);
    [file, table].concat()
}

fn add_section(file: &mut Vec<u8>, table: &mut Vec<u8>, name: usize, content: &[u8]) {
    const PROGBITS: u64 = 1 << 32;
    let header = [name as u64 | PROGBITS, 0, 0, file.len() as u64, content.len() as u64, 0, 0, 0];
    table.extend(header.into_iter().flat_map(u64::to_le_bytes));
    file.extend(content);
}
