//! Splits BTF into its type records, without interpreting them.

use gimli::{EndianSlice, Endianity, Reader as _, RunTimeEndian};

use crate::object::until_nul;

const MAX_NAME_LENGTH: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Integer,
    Pointer,
    Array,
    Struct,
    Union,
    Enum,
    Forward,
    Typedef,
    Volatile,
    Const,
    Restrict,
    Prototype,
    Float,
    TypeTag,
    Enum64,
    /// A function, variable, data section or declaration tag.
    NotAType,
}

#[derive(Clone, Copy)]
pub(super) struct Raw<'a> {
    pub(super) kind: Kind,
    pub(super) name: u32,
    pub(super) flag: bool,
    pub(super) size_or_type: u32,
    /// The words that follow, whose meaning depends on the kind.
    rest: EndianSlice<'a, RunTimeEndian>,
}

impl Raw<'_> {
    /// The following words, in groups of `N`.
    pub(super) fn groups<const N: usize>(&self) -> impl Iterator<Item = [u32; N]> {
        let endian = self.rest.endian();
        let words =
            move |group: &[u8]| std::array::from_fn(|index| endian.read_u32(&group[4 * index..]));
        self.rest.slice().chunks_exact(4 * N).map(words)
    }
}

/// The types of a base and then of a module, which continues the base's ids and string offsets.
#[derive(Default)]
pub(super) struct Table<'a> {
    /// The type with id 1 comes first; id 0 is `void`.
    pub(super) types: Vec<Raw<'a>>,
    strings: Vec<&'a [u8]>,
}

pub(super) struct Sections<'a> {
    types: EndianSlice<'a, RunTimeEndian>,
    strings: &'a [u8],
    /// What follows this table. Linkers that know nothing of BTF put each object's after the last.
    pub(super) rest: &'a [u8],
}

impl<'a> Sections<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let endian = match bytes {
            [0x9f, 0xeb, 1, ..] => RunTimeEndian::Little,
            [0xeb, 0x9f, 1, ..] => RunTimeEndian::Big,
            _ => return None,
        };
        let word = |index: usize| Some(endian.read_u32(bytes.get(4 * index..)?.get(..4)?) as usize);
        let body = bytes.get(word(1)?..)?;
        let types = EndianSlice::new(body.get(word(2)?..)?.get(..word(3)?)?, endian);
        let strings = body.get(word(4)?..)?.get(..word(5)?)?;
        let mut end = (word(2)? + types.len()).max(word(4)? + strings.len());
        // A longer header locates a third part, which describes the kinds.
        if word(1)? >= 32 {
            end = end.max(word(6)?.checked_add(word(7)?)?);
        }
        let after = body.get(end..)?;
        let padding = after.iter().take_while(|&&byte| byte == 0).count();
        Some(Self { types, strings, rest: &after[padding..] })
    }

    /// Whether this continues another table. Only a whole one starts with the empty string.
    pub(super) fn needs_base(&self) -> bool {
        self.strings.first() != Some(&0)
    }

    pub(super) fn endian(&self) -> RunTimeEndian {
        self.types.endian()
    }
}

impl<'a> Table<'a> {
    pub(super) fn extend(&mut self, sections: &Sections<'a>) -> Result<(), String> {
        let cut_short = |_| "its BTF ends within a type".to_owned();
        let mut input = sections.types;
        while !input.is_empty() {
            let [name, info, size_or_type] = [input.read_u32(), input.read_u32(), input.read_u32()];
            let info = info.map_err(cut_short)?;
            let count = (info & 0xffff) as usize;
            let (kind, words) = match info >> 24 & 0x1f {
                1 => (Kind::Integer, 1),
                2 => (Kind::Pointer, 0),
                3 => (Kind::Array, 3),
                4 => (Kind::Struct, 3 * count),
                5 => (Kind::Union, 3 * count),
                6 => (Kind::Enum, 2 * count),
                7 => (Kind::Forward, 0),
                8 => (Kind::Typedef, 0),
                9 => (Kind::Volatile, 0),
                10 => (Kind::Const, 0),
                11 => (Kind::Restrict, 0),
                12 => (Kind::NotAType, 0),
                13 => (Kind::Prototype, 2 * count),
                14 | 17 => (Kind::NotAType, 1),
                15 => (Kind::NotAType, 3 * count),
                16 => (Kind::Float, 0),
                18 => (Kind::TypeTag, 0),
                19 => (Kind::Enum64, 3 * count),
                other => return Err(format!("its BTF has a type of the unknown kind {other}")),
            };
            self.types.push(Raw {
                kind,
                name: name.map_err(cut_short)?,
                flag: info >> 31 == 1,
                size_or_type: size_or_type.map_err(cut_short)?,
                rest: input.split(4 * words).map_err(cut_short)?,
            });
        }
        self.strings.push(sections.strings);
        Ok(())
    }

    pub(super) fn get(&self, id: u32) -> Option<Raw<'a>> {
        self.types.get(id.checked_sub(1)? as usize).copied()
    }

    /// `Ok(None)` for no name.
    pub(super) fn name(&self, offset: u32) -> Result<Option<String>, String> {
        let mut offset = offset as usize;
        for strings in &self.strings {
            if let Some(rest) = strings.get(offset..).filter(|rest| !rest.is_empty()) {
                let name = until_nul(&rest[..rest.len().min(MAX_NAME_LENGTH + 1)]);
                if name.len() > MAX_NAME_LENGTH {
                    return Err("a name is longer than the limit of 4 KiB".to_owned());
                }
                return Ok((!name.is_empty()).then(|| String::from_utf8_lossy(name).into_owned()));
            }
            offset -= strings.len();
        }
        Err("a name lies outside the string table".to_owned())
    }
}
