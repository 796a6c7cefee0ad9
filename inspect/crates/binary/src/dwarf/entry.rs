//! Decodes and skips the entries of one unit, at any offset and without allocating.

use std::sync::Arc;

use gimli::{DwForm, DwTag, Encoding};

use super::Fault;
use super::attributes::{Class, Coding, Field, storage};
use super::outline::is_type;
use super::shapes::{Shape, Shapes};
use super::templates::is_template_parameter;

/// The attributes of one entry that bear on layout.
#[derive(Clone)]
pub(super) struct Entry {
    /// `DW_TAG_null` ends a list of children.
    pub(super) tag: DwTag,
    pub(super) has_children: bool,
    pub(super) offset: usize,
    /// Where the attributes end, and any children start.
    pub(super) end: usize,
    classes: [Class; Field::COUNT],
    numbers: [u64; Field::COUNT],
}

impl Entry {
    pub(super) const BLANK: Self = Self {
        tag: gimli::DW_TAG_null,
        has_children: false,
        offset: 0,
        end: 0,
        classes: [Class::Absent; Field::COUNT],
        numbers: [0; Field::COUNT],
    };

    #[inline]
    pub(super) fn raw(&self, field: Field) -> (Class, u64) {
        (self.classes[field as usize], self.numbers[field as usize])
    }

    #[inline]
    pub(super) fn has(&self, field: Field) -> bool {
        self.classes[field as usize] != Class::Absent
    }

    /// A constant. A negative one wraps.
    #[inline]
    pub(super) fn number(&self, field: Field) -> Option<u64> {
        let (class, number) = self.raw(field);
        matches!(class, Class::Unsigned | Class::Signed).then_some(number)
    }

    #[inline]
    pub(super) fn flag(&self, field: Field) -> bool {
        self.number(field).is_some_and(|number| number != 0)
    }

    /// Whether this is a struct, class or union with a fixed size, and not just a mention of one.
    pub(super) fn defines_record(&self) -> bool {
        is_record(self.tag)
            && self.number(Field::ByteSize).is_some()
            && !self.flag(Field::Declaration)
    }
}

#[inline]
pub(crate) fn is_record(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type
    )
}

/// A unit's bytes, header included so that offsets index them, with the means to decode them.
pub(super) struct Entries<'a> {
    pub(super) data: &'a [u8],
    pub(super) shapes: Arc<Shapes>,
    pub(super) encoding: Encoding,
    pub(super) is_big_endian: bool,
}

impl<'a> Entries<'a> {
    #[inline]
    pub(super) fn read(&self, offset: usize) -> Result<Entry, Fault> {
        let mut entry = Entry::BLANK;
        self.read_into(offset, &mut entry)?;
        Ok(entry)
    }

    #[inline]
    pub(super) fn read_into(&self, offset: usize, entry: &mut Entry) -> Result<(), Fault> {
        self.decode(offset, entry).ok_or_else(|| unreadable(offset))
    }

    fn decode(&self, offset: usize, entry: &mut Entry) -> Option<()> {
        let (shape, mut at) = self.shape_at(offset)?;
        entry.classes = [Class::Absent; Field::COUNT];
        (entry.tag, entry.has_children) = (gimli::DW_TAG_null, false);
        if let Some(shape) = shape {
            (entry.tag, entry.has_children) = (shape.tag, shape.has_children);
            for step in self.shapes.steps(shape.to_read) {
                at += usize::from(step.gap);
                let (class, number) = match step.coding {
                    Coding::Fixed(size) => (step.class, self.fixed(&mut at, size)?),
                    Coding::Implicit => (step.class, step.implicit as u64),
                    coding => self.variable(&mut at, coding, step.class)?,
                };
                entry.classes[step.field as usize] = class;
                entry.numbers[step.field as usize] = number;
            }
            at += usize::from(shape.to_read.trailing_gap);
        }
        (entry.offset, entry.end) = (offset, at);
        (at <= self.data.len()).then_some(())
    }

    /// The shape of the entry at `offset`, or none for a null entry, and where the entry ends.
    #[inline(always)]
    pub(super) fn skip(&self, offset: usize) -> Result<(Option<&Shape>, usize), Fault> {
        match self.shape_at(offset) {
            Some((None, end)) => Some((None, end)),
            Some((Some(shape), at)) => {
                self.skip_attributes(shape, at).map(|end| (Some(shape), end))
            }
            None => None,
        }
        .ok_or_else(|| unreadable(offset))
    }

    #[inline(always)]
    pub(super) fn skip_attributes(&self, shape: &Shape, mut at: usize) -> Option<usize> {
        for step in self.shapes.steps(shape.to_skip) {
            at += usize::from(step.gap);
            self.variable(&mut at, step.coding, step.class)?;
        }
        Some(at + usize::from(shape.to_skip.trailing_gap))
    }

    /// The next sibling of the entry whose attributes end at `end`, if it says where that is.
    #[inline]
    pub(super) fn stated_sibling(&self, shape: &Shape, end: usize) -> Option<usize> {
        let sibling = shape.ends_with_sibling.then(|| self.fixed(&mut (end - 4), 4))??;
        self.checked_sibling(sibling, end)
    }

    /// Where the entry after `entry` and all its children is.
    #[inline]
    pub(super) fn after(&self, entry: &Entry) -> Result<usize, Fault> {
        if !entry.has_children {
            return Ok(entry.end);
        }
        if let (Class::UnitReference, sibling) = entry.raw(Field::Sibling)
            && let Some(sibling) = self.checked_sibling(sibling, entry.end)
        {
            return Ok(sibling);
        }
        self.after_children(entry.end)
    }

    /// Where the list of children that starts here ends.
    #[inline]
    pub(super) fn after_children(&self, mut at: usize) -> Result<usize, Fault> {
        let mut depth = 1_usize;
        while depth > 0 {
            let (shape, end) = self.skip(at)?;
            depth = shape.map_or(depth - 1, |shape| depth + usize::from(shape.has_children));
            at = end;
        }
        Ok(at)
    }

    /// A sibling comes later, right after the null entry that ends the children.
    #[inline]
    fn checked_sibling(&self, sibling: u64, end: usize) -> Option<usize> {
        let sibling = usize::try_from(sibling).ok()?;
        (sibling > end && self.data.get(sibling - 1) == Some(&0)).then_some(sibling)
    }

    pub(super) fn block(&self, entry: &Entry, field: Field) -> Option<&'a [u8]> {
        let (Class::Block, packed) = entry.raw(field) else { return None };
        self.data.get(packed as u32 as usize..)?.get(..(packed >> 32) as usize)
    }

    /// The shape of the entry at `at`, or none for a null entry, and where its attributes start.
    #[inline(always)]
    pub(super) fn shape_at(&self, mut at: usize) -> Option<(Option<&Shape>, usize)> {
        match self.uleb(&mut at)? {
            0 => Some((None, at)),
            code => Some((Some(self.shapes.get(code)?), at)),
        }
    }

    #[inline(always)]
    fn fixed(&self, at: &mut usize, size: u8) -> Option<u64> {
        let (rest, size) = (self.data.get(*at..)?, usize::from(size));
        *at += size;
        match rest.first_chunk::<8>() {
            // One load and a mask serve every size, with no branch to mispredict.
            Some(word) if !self.is_big_endian => {
                Some(u64::from_le_bytes(*word) & (u64::MAX >> ((64 - 8 * size) % 64)))
            }
            _ => Some(unsigned(rest.get(..size)?, self.is_big_endian) as u64),
        }
    }

    #[inline(always)]
    fn uleb(&self, at: &mut usize) -> Option<u64> {
        let first = *self.data.get(*at)?;
        *at += 1;
        if first < 0x80 {
            return Some(first.into());
        }
        let mut number = u64::from(first & 0x7f);
        // gcc writes 128-bit constants this way too, of which the upper bits are never needed.
        for shift in (7..133).step_by(7) {
            let byte = *self.data.get(*at)?;
            *at += 1;
            number |= u64::from(byte & 0x7f).checked_shl(shift).unwrap_or(0);
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    #[inline(always)]
    fn variable(&self, at: &mut usize, coding: Coding, class: Class) -> Option<(Class, u64)> {
        let start = *at;
        let number = match coding {
            Coding::Uleb => self.uleb(at)?,
            Coding::String => {
                // Compilers inline only very short names.
                *at += self.data.get(start..)?.iter().position(|&byte| byte == 0)? + 1;
                start as u64
            }
            Coding::Block(0) => {
                let length = self.uleb(at)?;
                self.pass_block(at, length)?
            }
            _ => return self.unusual(at, coding, class),
        };
        Some((class, number))
    }

    #[inline(never)]
    fn unusual(&self, at: &mut usize, coding: Coding, class: Class) -> Option<(Class, u64)> {
        let start = *at;
        let number = match coding {
            Coding::Fixed(size) => self.fixed(at, size)?,
            Coding::Implicit => 1,
            Coding::Sleb => {
                let number = self.uleb(at)?;
                let spare_bits = 64_usize.saturating_sub(7 * (*at - start));
                (((number << spare_bits) as i64) >> spare_bits) as u64
            }
            Coding::Block(size @ 1..) => {
                let length = self.fixed(at, size)?;
                self.pass_block(at, length)?
            }
            Coding::SixteenBytes => self.pass_block(at, 16)?,
            Coding::Indirect => {
                let form = DwForm(self.uleb(at)?.try_into().ok()?);
                let (coding, class) = storage(form, self.encoding)?;
                return (coding != Coding::Indirect).then(|| self.unusual(at, coding, class))?;
            }
            Coding::Uleb | Coding::String | Coding::Block(0) => {
                return self.variable(at, coding, class);
            }
        };
        Some((class, number))
    }

    #[inline(always)]
    fn pass_block(&self, at: &mut usize, length: u64) -> Option<u64> {
        let start = *at;
        *at = start.checked_add(length.try_into().ok()?).filter(|&end| end <= self.data.len())?;
        Some(start as u64 | length << 32)
    }
}

/// A number of up to sixteen bytes.
pub(super) fn unsigned(bytes: &[u8], is_big_endian: bool) -> u128 {
    let push = |number: u128, &byte: &u8| number << 8 | u128::from(byte);
    if is_big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rfold(0, push) }
}

#[cold]
fn unreadable(offset: usize) -> Fault {
    Fault::new(format!("the entry {offset:#x} bytes in cannot be decoded"))
}

/// Steps through an entry's direct children.
pub(super) struct Children {
    next: Option<usize>,
    current: Entry,
}

impl Children {
    #[inline]
    pub(super) fn of(parent: &Entry) -> Self {
        Self { next: parent.has_children.then_some(parent.end), current: Entry::BLANK }
    }

    #[inline]
    pub(super) fn next(&mut self, entries: &Entries<'_>) -> Result<Option<&Entry>, Fault> {
        let Some(offset) = self.next.take() else { return Ok(None) };
        entries.read_into(offset, &mut self.current)?;
        if self.current.tag == gimli::DW_TAG_null {
            return Ok(None);
        }
        self.next = Some(entries.after(&self.current)?);
        Ok(Some(&self.current))
    }

    /// Passes over methods and member types, which are most of a class, without decoding them.
    #[inline]
    pub(super) fn next_of_layout(
        &mut self,
        entries: &Entries<'_>,
    ) -> Result<Option<&Entry>, Fault> {
        self.next_with_methods(entries, |_| false)
    }

    /// As [`next_of_layout`](Self::next_of_layout), but stops at the methods of some shapes too.
    #[inline]
    pub(super) fn next_with_methods(
        &mut self,
        entries: &Entries<'_>,
        is_wanted: impl Fn(&Shape) -> bool,
    ) -> Result<Option<&Entry>, Fault> {
        while let Some((Some(shape), at)) = self.next.and_then(|it| entries.shape_at(it))
            && (shape.tag == gimli::DW_TAG_subprogram && !is_wanted(shape)
                || is_type(shape.tag)
                || is_template_parameter(shape.tag))
        {
            let end = entries.skip_attributes(shape, at).ok_or_else(|| unreadable(at))?;
            self.next = Some(match entries.stated_sibling(shape, end) {
                _ if !shape.has_children => end,
                Some(sibling) => sibling,
                None => entries.after_children(end)?,
            });
        }
        self.next(entries)
    }
}
