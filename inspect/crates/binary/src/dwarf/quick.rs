//! Fingerprints every type of a plain C unit in one pass.
//!
//! Listing a kernel means fingerprinting ten million entries, and [`super::fingerprint`] pays for a
//! random access and a hash lookup on each. Here the entries are read in order, from fixed offsets
//! and almost without branches, into a table that fits the cache. The fingerprints cover the same
//! facts, and so group types alike, but are different numbers. That is harmless: equal types that
//! are told apart are merged later. Anything unusual, damage included, sends the whole unit down the
//! general path.

use slabfit_layout::Language;

use super::MAX_DEPTH;
use super::attributes::{Class, Field};
use super::entry::{Entry, is_record};
use super::fingerprint::{Hash, Use};
use super::outline::{check_end, may_declare_c_types};
use super::shapes::{Part, Shape, is_known_by_line};
use super::unit::{Unit, terminated};

/// An offset that no entry has, for a reference to `void`.
const VOID: u32 = 0;
const UNKNOWN: u64 = 0;
const UNFINISHED: u64 = 1;

pub(super) fn suits(unit: &Unit<'_>) -> bool {
    unit.language == Language::C && !unit.entries.is_big_endian && unit.dialect().is_none()
}

/// A named record, a typedef of a record, or on request any enum or typedef.
pub(super) enum Finding {
    /// `offset` is that of the record, or of the typedef that names it.
    Definition {
        offset: u32,
        key: u64,
    },
    Alias {
        offset: u32,
        key: u64,
        definition: u64,
    },
    Declaration {
        offset: u32,
        key: u64,
    },
    AliasOfDeclared {
        offset: u32,
        key: u64,
        record: u32,
    },
}

#[derive(Clone, Copy)]
struct TypeSlot {
    offset: u32,
    tag: gimli::DwTag,
    has_name: bool,
    is_definition: bool,
    inner: u32,
    /// The range of [`Table::child_types`].
    children: (u32, u32),
    /// Of the tag and the name.
    name: u64,
    /// Of all else that is in the entry and its children, but the types that they refer to.
    content: Hash,
    /// By [`Use`].
    fingerprints: [u64; 2],
}

/// What one entry adds to a fingerprint.
#[derive(Clone, Copy)]
struct EntryDigest {
    name_key: u64,
    content: u64,
    inner: u32,
    end: usize,
}

impl EntryDigest {
    #[inline(always)]
    fn add_to(self, parent: &mut Hash) {
        parent.add(self.name_key ^ self.content);
    }
}

/// Reused from unit to unit.
#[derive(Default)]
pub(super) struct Table {
    types: Vec<TypeSlot>,
    child_types: Vec<u32>,
    /// From an offset to an index into `types`. Stale values are told by the slot's own offset.
    indexes: Vec<u32>,
    /// For each open entry, the type that its children belong to.
    open: Vec<Option<u32>>,
}

impl Table {
    /// `None` if the unit needs the general path, in which case nothing has been reported.
    pub(super) fn findings(&mut self, unit: &Unit<'_>, findings: &mut Vec<Finding>) -> Option<()> {
        self.read(unit)?;
        for index in 0..self.types.len() {
            let slot = &self.types[index];
            let offset = slot.offset;
            if slot.tag == gimli::DW_TAG_typedef {
                self.typedef_findings(unit, index, findings)?;
            } else if slot.is_definition && slot.has_name {
                findings.push(Finding::Definition {
                    offset,
                    key: self.fingerprint(unit, offset, Use::ByValue, 0)?,
                });
            }
        }
        Some(())
    }

    /// Adds every enum and typedef of the unit whose [`findings`](Self::findings) were just taken.
    pub(super) fn declarations(
        &mut self,
        unit: &Unit<'_>,
        findings: &mut Vec<Finding>,
    ) -> Option<()> {
        for index in 0..self.types.len() {
            let TypeSlot { offset, tag, inner, name, .. } = self.types[index];
            let mut hash = Hash(name);
            hash.add(self.types[index].content.0);
            if tag == gimli::DW_TAG_enumeration_type {
                hash.add(enumerators(unit, offset)?);
            } else if tag == gimli::DW_TAG_typedef {
                // The typedef is the name of an enum that has none, and so stands for its values.
                let is_of_unnamed_enum = self.index_of(inner).is_some_and(|aliased| {
                    let aliased = &self.types[aliased];
                    aliased.tag == gimli::DW_TAG_enumeration_type && !aliased.has_name
                });
                let usage = if is_of_unnamed_enum { Use::ByValue } else { Use::ByName };
                hash.add(self.fingerprint(unit, inner, usage, 0)?);
            } else {
                continue;
            }
            findings.push(Finding::Declaration { offset, key: hash.0 });
        }
        Some(())
    }

    pub(super) fn has_types(&self) -> bool {
        self.types.iter().any(|slot| slot.has_name && super::outline::is_type(slot.tag))
    }

    fn typedef_findings(
        &mut self,
        unit: &Unit<'_>,
        index: usize,
        findings: &mut Vec<Finding>,
    ) -> Option<()> {
        let offset = self.types[index].offset;
        let (mut target, mut last_typedef) = (index, offset);
        for _ in 0..MAX_DEPTH {
            let slot = &self.types[target];
            match slot.tag {
                gimli::DW_TAG_typedef => last_typedef = slot.offset,
                gimli::DW_TAG_const_type | gimli::DW_TAG_volatile_type => {}
                _ => break,
            }
            if slot.inner == VOID {
                return Some(());
            }
            target = self.index_of(slot.inner)?;
        }
        let record = self.types[target];
        if !is_record(record.tag) {
            return (record.tag != gimli::DW_TAG_typedef).then_some(());
        }
        let key = self.fingerprint(unit, offset, Use::ByValue, 0)?;
        if record.is_definition {
            let named = if record.has_name { record.offset } else { last_typedef };
            let definition = self.fingerprint(unit, named, Use::ByValue, 0)?;
            findings.extend((named == offset).then_some(Finding::Definition { offset, key }));
            findings.push(Finding::Alias { offset, key, definition });
        } else if record.has_name {
            findings.push(Finding::AliasOfDeclared { offset, key, record: record.offset });
        }
        Some(())
    }

    #[inline(always)]
    fn index_of(&self, offset: u32) -> Option<usize> {
        let index = *self.indexes.get(offset as usize)? as usize;
        (self.types.get(index)?.offset == offset).then_some(index)
    }

    #[inline(always)]
    fn fingerprint(
        &mut self,
        unit: &Unit<'_>,
        offset: u32,
        usage: Use,
        depth: usize,
    ) -> Option<u64> {
        if offset == VOID {
            return Some(UNKNOWN);
        }
        let index = self.index_of(offset)?;
        match self.types[index].fingerprints[usage as usize] {
            UNKNOWN => self.compute(unit, index, usage, depth + 1),
            UNFINISHED => None,
            known => Some(known),
        }
    }

    fn compute(&mut self, unit: &Unit<'_>, index: usize, usage: Use, depth: usize) -> Option<u64> {
        if depth > MAX_DEPTH {
            return None;
        }
        let slot = &mut self.types[index];
        slot.fingerprints[usage as usize] = UNFINISHED;
        let (mut hash, inner, (first, end)) = (Hash(slot.name), slot.inner, slot.children);
        let is_indirect =
            matches!(slot.tag, gimli::DW_TAG_pointer_type | gimli::DW_TAG_subroutine_type);
        let usage_within = if is_indirect { Use::ByName } else { usage };
        hash.add(slot.content.0);
        if slot.tag == gimli::DW_TAG_enumeration_type && !slot.has_name {
            hash.add(enumerators(unit, slot.offset)?);
        }
        hash.add(self.fingerprint(unit, inner, usage_within, depth)?);
        for child in first..end {
            hash.add(self.fingerprint(
                unit,
                self.child_types[child as usize],
                usage_within,
                depth,
            )?);
        }
        let fingerprint = hash.0.max(UNFINISHED + 1);
        self.types[index].fingerprints[usage as usize] = fingerprint;
        Some(fingerprint)
    }

    #[inline(never)]
    fn read(&mut self, unit: &Unit<'_>) -> Option<()> {
        let entries = &unit.entries;
        self.types.clear();
        self.child_types.clear();
        self.open.clear();
        if self.indexes.len() < entries.data.len() {
            self.indexes = vec![0; entries.data.len().next_power_of_two()];
        }
        // The innermost open entry is kept apart from the stack.
        let (mut at, mut parent) = (unit.root.end, None::<u32>);
        let mut depth = usize::from(unit.root.has_children);
        while at < entries.data.len() && depth > 0 {
            let offset = at;
            let (shape, attributes) = entries.shape_at(at)?;
            let Some(shape) = shape else {
                if let Some(parent) = parent {
                    self.types[parent as usize].children.1 = self.child_types.len() as u32;
                }
                (at, parent, depth) = (attributes, self.open.pop().flatten(), depth - 1);
                continue;
            };
            let mut owner = None;
            match (shape.part, parent) {
                (Part::Child, Some(parent)) => {
                    let digest = digest(unit, shape, offset, attributes)?;
                    digest.add_to(&mut self.types[parent as usize].content);
                    self.child_types.push(digest.inner);
                    at = digest.end;
                }
                (Part::Type, _) => {
                    let digest = digest(unit, shape, offset, attributes)?;
                    let is_enum = shape.tag == gimli::DW_TAG_enumeration_type;
                    owner = (!is_enum).then_some(self.types.len() as u32);
                    self.add_type(shape, offset as u32, digest);
                    at = digest.end;
                }
                _ => at = entries.skip_attributes(shape, attributes)?,
            }
            if shape.has_children {
                let is_needed = may_declare_c_types(shape.tag) || owner.is_some();
                match entries.stated_sibling(shape, at).filter(|_| !is_needed) {
                    Some(sibling) => at = sibling,
                    None if depth > MAX_DEPTH => return None,
                    None => {
                        self.open.push(std::mem::replace(&mut parent, owner));
                        depth += 1;
                    }
                }
            }
        }
        check_end(entries, at, depth).ok()
    }

    #[inline(always)]
    fn add_type(&mut self, shape: &Shape, offset: u32, digest: EntryDigest) {
        let mut name = Hash(digest.name_key);
        name.add(u64::from(shape.tag.0) << 48);
        // Behind a pointer these count by their name alone.
        let is_named =
            super::outline::is_type(shape.tag) && (shape.has_name || !shape.defines_record);
        let by_name = if is_named { name.0.max(UNFINISHED + 1) } else { UNKNOWN };
        let first_child = self.child_types.len() as u32;
        self.indexes[offset as usize] = self.types.len() as u32;
        self.types.push(TypeSlot {
            offset,
            tag: shape.tag,
            has_name: shape.has_name,
            is_definition: shape.defines_record,
            inner: digest.inner,
            children: (first_child, first_child),
            name: name.0,
            content: Hash(digest.content),
            fingerprints: [UNKNOWN, by_name],
        });
    }
}

/// A kernel has a million enumerators without a named type, and few are those of a member. So
/// they are read only on demand.
#[inline(never)]
fn enumerators(unit: &Unit<'_>, offset: u32) -> Option<u64> {
    let (entries, mut hash) = (&unit.entries, Hash(0));
    let (shape, mut at) = entries.skip(offset as usize).ok()?;
    if !shape?.has_children {
        return Some(hash.0);
    }
    while let (Some(shape), attributes) = entries.shape_at(at)? {
        if shape.has_children {
            return None;
        }
        let digest = digest(unit, shape, at, attributes)?;
        digest.add_to(&mut hash);
        at = digest.end;
    }
    Some(hash.0)
}

/// Both ways of reading an entry must give the same numbers, since a compiler may describe one
/// type with either kind of abbreviation.
#[inline(always)]
fn digest(unit: &Unit<'_>, shape: &Shape, offset: usize, attributes: usize) -> Option<EntryDigest> {
    let (name, numbers, inner, end) = match fixed_offsets(unit, shape, attributes) {
        Some(values) => values,
        None => any_offsets(unit, offset)?,
    };
    let [amount, trait_value, rare] = numbers;
    let mut content = Hash(shape.seed ^ amount);
    // The rotation keeps the small numbers clear of each other, and of a line.
    content.add(trait_value.rotate_left(52) ^ rare);
    Some(EntryDigest { name_key: name, content: content.0, inner, end })
}

/// The name's key; the amount, the trait and a hash of rarer numbers; the type; the end.
type Values = (u64, [u64; 3], u32, usize);

#[inline(always)]
fn fixed_offsets(unit: &Unit<'_>, shape: &Shape, mut at: usize) -> Option<Values> {
    let direct = shape.direct.as_ref()?;
    let data = unit.entries.data;
    let mut name = 0;
    if direct.name_class == Class::InlineString {
        let word = u64::from_le_bytes(*data.get(at..)?.first_chunk()?);
        let length = first_zero_byte(word)?;
        (name, at) = (short_name_key(word, length), at + length + 1);
    }
    let window = data.get(at..)?.first_chunk()?;
    if direct.name_class != Class::InlineString {
        name = name_key(unit, direct.name_class, direct.name.read(window))?;
    }
    let line = direct.line.read(window);
    let numbers = [direct.amount.read(window), direct.trait_value.read(window), line << 32];
    Some((name, numbers, direct.inner.read(window) as u32, at + usize::from(direct.size)))
}

#[inline(never)]
fn any_offsets(unit: &Unit<'_>, offset: usize) -> Option<Values> {
    let mut entry = Entry::BLANK;
    unit.entries.read_into(offset, &mut entry).ok()?;
    let is_odd_record =
        is_record(entry.tag) && entry.has(Field::ByteSize) != entry.defines_record();
    if is_odd_record || entry.has(Field::Counterpart) || entry.has(Field::Signature) {
        return None;
    }
    let inner = match entry.raw(Field::Type) {
        (Class::Absent, _) => VOID,
        (Class::UnitReference, offset) => {
            u32::try_from(offset).ok().filter(|&offset| offset != VOID)?
        }
        _ => return None,
    };
    let (class, number) = entry.raw(Field::Name);
    let name = name_key(unit, class, number)?;

    let mut amounts = Field::AMOUNTS.into_iter().filter_map(|field| entry.number(field));
    let (amount, mut rare) = (amounts.next().unwrap_or(0), Hash(0));
    amounts.for_each(|number| rare.add(number));
    rare.add_fields(unit, &entry, &Field::RARE);
    if entry.has(Field::Location) && entry.number(Field::Location).is_none() {
        rare.add_fields(unit, &entry, &[Field::Location]);
    }
    if is_known_by_line(entry.has(Field::Name), entry.tag) {
        rare.0 ^= entry.number(Field::Line).unwrap_or(0) << 32;
    }
    let trait_value = Field::TRAITS.into_iter().find_map(|field| entry.number(field));
    Some((name, [amount, trait_value.unwrap_or(0), rare.0], inner, entry.end))
}

#[inline(always)]
fn name_key(unit: &Unit<'_>, class: Class, number: u64) -> Option<u64> {
    match class {
        Class::Absent => Some(u64::MAX),
        Class::StringOffset if unit.info.object.has_merged_strings => Some(number),
        _ => name_key_from_text(unit, class, number),
    }
}

fn name_key_from_text(unit: &Unit<'_>, class: Class, number: u64) -> Option<u64> {
    let text = terminated(unit.string_at(class, number)?)?;
    let mut word = [0; 8];
    match word.get_mut(..text.len()).filter(|_| text.len() < 8) {
        Some(start) => start.copy_from_slice(text),
        None => return Some(Hash::of_text(text)),
    }
    Some(short_name_key(u64::from_le_bytes(word), text.len()))
}

/// The letters themselves, marked so that they cannot equal an offset.
#[inline(always)]
fn short_name_key(word: u64, length: usize) -> u64 {
    word & ((1 << (8 * length)) - 1) | 1 << 63
}

#[inline(always)]
fn first_zero_byte(word: u64) -> Option<usize> {
    let zeros = word.wrapping_sub(0x0101_0101_0101_0101) & !word & 0x8080_8080_8080_8080;
    (zeros != 0).then_some(zeros.trailing_zeros() as usize / 8)
}
