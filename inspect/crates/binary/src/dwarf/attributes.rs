//! Which attributes bear on layout, and how each form stores its value.

use gimli::{DwAt, DwForm, Encoding};

/// The attributes that are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Name,
    /// Also the unit that is imported.
    Type,
    ByteSize,
    Location,
    BitSize,
    BitOffset,
    DataBitOffset,
    Alignment,
    Declaration,
    Artificial,
    Count,
    LowerBound,
    UpperBound,
    /// Whether a base type is signed, a float, and so on.
    Encoding,
    /// Marks an array as a SIMD vector.
    Vector,
    /// Marks a base class or a method as virtual.
    Virtuality,
    /// Marks a C function type as having a list of parameters.
    Prototyped,
    /// Of an enumerator or a template's argument.
    Value,
    /// The tag value that selects a variant.
    Discriminant,
    /// Whether a member is public.
    Accessibility,
    /// Says where a method is `= default`.
    Defaulted,
    /// The class of a member pointer.
    Class,
    /// The entry that this one completes or stands in for.
    Counterpart,
    Signature,
    File,
    Line,
    Sibling,
    /// Decoded only to get past it.
    Ignored,
}

/// A unit's root has attributes of its own, kept in the fields of those that it cannot have.
impl Field {
    pub(super) const LANGUAGE: Self = Self::Encoding;
    pub(super) const PRODUCER: Self = Self::Class;
    pub(super) const DIRECTORY: Self = Self::File;
    pub(super) const LINE_TABLE: Self = Self::Line;
    pub(super) const STRING_BASE: Self = Self::LowerBound;
    pub(super) const SPLIT_NAME: Self = Self::Counterpart;
    pub(super) const SPLIT_ID: Self = Self::Signature;

    // So are these, which keeps every decoded entry small.
    pub(super) const DELETED: Self = Self::Vector;
    pub(super) const CALLING_CONVENTION: Self = Self::Encoding;
    pub(super) const BYTE_ORDER: Self = Self::LowerBound;
    pub(super) const VTABLE_SLOT: Self = Self::Location;
    pub(super) const EXTERNAL: Self = Self::Discriminant;
    pub(super) const LINKAGE_NAME: Self = Self::Count;
    /// These mark a method as `&` or `&&`.
    pub(super) const FOR_LVALUES: Self = Self::BitSize;
    pub(super) const FOR_RVALUES: Self = Self::BitOffset;

    pub(super) const COUNT: usize = Self::Ignored as usize + 1;

    /// An entry of a type has at most one of these, as a rule.
    pub(super) const AMOUNTS: [Self; 4] =
        [Self::Location, Self::ByteSize, Self::UpperBound, Self::Count];
    /// Likewise, of these.
    pub(super) const TRAITS: [Self; 4] =
        [Self::Encoding, Self::Vector, Self::Prototyped, Self::Value];
    pub(super) const RARE: [Self; 5] =
        [Self::BitSize, Self::BitOffset, Self::DataBitOffset, Self::Alignment, Self::LowerBound];

    #[inline]
    pub(super) fn of(attribute: DwAt) -> Self {
        const COMMON: [Field; 256] = {
            let mut fields = [Field::Ignored; 256];
            let mut code = 0;
            while code < fields.len() {
                fields[code] = Field::classify(DwAt(code as u16));
                code += 1;
            }
            fields
        };
        COMMON.get(usize::from(attribute.0)).copied().unwrap_or_else(|| Self::classify(attribute))
    }

    const fn classify(attribute: DwAt) -> Self {
        match attribute {
            gimli::DW_AT_name => Self::Name,
            gimli::DW_AT_type | gimli::DW_AT_import => Self::Type,
            gimli::DW_AT_byte_size => Self::ByteSize,
            gimli::DW_AT_data_member_location => Self::Location,
            gimli::DW_AT_bit_size => Self::BitSize,
            gimli::DW_AT_bit_offset => Self::BitOffset,
            gimli::DW_AT_data_bit_offset => Self::DataBitOffset,
            gimli::DW_AT_alignment => Self::Alignment,
            gimli::DW_AT_declaration => Self::Declaration,
            gimli::DW_AT_artificial => Self::Artificial,
            gimli::DW_AT_count => Self::Count,
            gimli::DW_AT_lower_bound => Self::LowerBound,
            gimli::DW_AT_upper_bound => Self::UpperBound,
            gimli::DW_AT_encoding => Self::Encoding,
            gimli::DW_AT_GNU_vector => Self::Vector,
            gimli::DW_AT_virtuality => Self::Virtuality,
            gimli::DW_AT_prototyped => Self::Prototyped,
            gimli::DW_AT_const_value | gimli::DW_AT_GNU_template_name => Self::Value,
            gimli::DW_AT_discr_value => Self::Discriminant,
            gimli::DW_AT_accessibility => Self::Accessibility,
            gimli::DW_AT_defaulted => Self::Defaulted,
            gimli::DW_AT_deleted => Self::DELETED,
            gimli::DW_AT_calling_convention => Self::CALLING_CONVENTION,
            gimli::DW_AT_endianity => Self::BYTE_ORDER,
            gimli::DW_AT_vtable_elem_location => Self::VTABLE_SLOT,
            gimli::DW_AT_external => Self::EXTERNAL,
            gimli::DW_AT_linkage_name | gimli::DW_AT_MIPS_linkage_name => Self::LINKAGE_NAME,
            gimli::DW_AT_reference => Self::FOR_LVALUES,
            gimli::DW_AT_rvalue_reference => Self::FOR_RVALUES,
            gimli::DW_AT_containing_type => Self::Class,
            gimli::DW_AT_specification | gimli::DW_AT_abstract_origin => Self::Counterpart,
            gimli::DW_AT_signature => Self::Signature,
            gimli::DW_AT_decl_file => Self::File,
            gimli::DW_AT_decl_line => Self::Line,
            gimli::DW_AT_sibling => Self::Sibling,
            gimli::DW_AT_language => Self::LANGUAGE,
            gimli::DW_AT_producer => Self::PRODUCER,
            gimli::DW_AT_comp_dir => Self::DIRECTORY,
            gimli::DW_AT_stmt_list => Self::LINE_TABLE,
            gimli::DW_AT_str_offsets_base => Self::STRING_BASE,
            gimli::DW_AT_dwo_name | gimli::DW_AT_GNU_dwo_name => Self::SPLIT_NAME,
            gimli::DW_AT_GNU_dwo_id => Self::SPLIT_ID,
            _ => Self::Ignored,
        }
    }
}

/// What a decoded number stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Absent,
    Unsigned,
    Signed,
    /// The number is the position in the unit, with the length in its upper half.
    Block,
    /// The number is the position in the unit.
    InlineString,
    StringOffset,
    StringIndex,
    LineString,
    SupplementString,
    UnitReference,
    SectionReference,
    SupplementReference,
    Signature,
    /// An address or a list, which is never needed.
    Other,
}

/// How a value is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Coding {
    /// A number of up to eight bytes.
    Fixed(u8),
    Uleb,
    Sleb,
    /// In the abbreviation.
    Implicit,
    String,
    /// Preceded by a length of this many bytes, or a LEB128 one if 0.
    Block(u8),
    SixteenBytes,
    /// Preceded by its form.
    Indirect,
}

/// `None` for a form that is not known.
pub(super) fn storage(form: DwForm, encoding: Encoding) -> Option<(Coding, Class)> {
    use Coding::{Block, Fixed, Uleb};
    let offset = Fixed(encoding.format.word_size());
    let address = Fixed(encoding.address_size.min(8));
    Some(match form {
        gimli::DW_FORM_data1 | gimli::DW_FORM_flag => (Fixed(1), Class::Unsigned),
        gimli::DW_FORM_data2 => (Fixed(2), Class::Unsigned),
        gimli::DW_FORM_data4 => (Fixed(4), Class::Unsigned),
        gimli::DW_FORM_data8 => (Fixed(8), Class::Unsigned),
        gimli::DW_FORM_data16 => (Coding::SixteenBytes, Class::Block),
        gimli::DW_FORM_udata => (Uleb, Class::Unsigned),
        gimli::DW_FORM_sdata => (Coding::Sleb, Class::Signed),
        gimli::DW_FORM_implicit_const | gimli::DW_FORM_flag_present => {
            (Coding::Implicit, Class::Signed)
        }
        gimli::DW_FORM_sec_offset => (offset, Class::Unsigned),
        gimli::DW_FORM_block | gimli::DW_FORM_exprloc => (Block(0), Class::Block),
        gimli::DW_FORM_block1 => (Block(1), Class::Block),
        gimli::DW_FORM_block2 => (Block(2), Class::Block),
        gimli::DW_FORM_block4 => (Block(4), Class::Block),
        gimli::DW_FORM_string => (Coding::String, Class::InlineString),
        gimli::DW_FORM_strp => (offset, Class::StringOffset),
        gimli::DW_FORM_line_strp => (offset, Class::LineString),
        gimli::DW_FORM_strp_sup | gimli::DW_FORM_GNU_strp_alt => (offset, Class::SupplementString),
        gimli::DW_FORM_strx | gimli::DW_FORM_GNU_str_index => (Uleb, Class::StringIndex),
        gimli::DW_FORM_strx1 => (Fixed(1), Class::StringIndex),
        gimli::DW_FORM_strx2 => (Fixed(2), Class::StringIndex),
        gimli::DW_FORM_strx3 => (Fixed(3), Class::StringIndex),
        gimli::DW_FORM_strx4 => (Fixed(4), Class::StringIndex),
        gimli::DW_FORM_ref1 => (Fixed(1), Class::UnitReference),
        gimli::DW_FORM_ref2 => (Fixed(2), Class::UnitReference),
        gimli::DW_FORM_ref4 => (Fixed(4), Class::UnitReference),
        gimli::DW_FORM_ref8 => (Fixed(8), Class::UnitReference),
        gimli::DW_FORM_ref_udata => (Uleb, Class::UnitReference),
        gimli::DW_FORM_ref_addr if encoding.version == 2 => (address, Class::SectionReference),
        gimli::DW_FORM_ref_addr => (offset, Class::SectionReference),
        gimli::DW_FORM_GNU_ref_alt => (offset, Class::SupplementReference),
        gimli::DW_FORM_ref_sup4 => (Fixed(4), Class::SupplementReference),
        gimli::DW_FORM_ref_sup8 => (Fixed(8), Class::SupplementReference),
        gimli::DW_FORM_ref_sig8 => (Fixed(8), Class::Signature),
        gimli::DW_FORM_addr => (address, Class::Other),
        gimli::DW_FORM_addrx1 => (Fixed(1), Class::Other),
        gimli::DW_FORM_addrx2 => (Fixed(2), Class::Other),
        gimli::DW_FORM_addrx3 => (Fixed(3), Class::Other),
        gimli::DW_FORM_addrx4 => (Fixed(4), Class::Other),
        gimli::DW_FORM_addrx
        | gimli::DW_FORM_GNU_addr_index
        | gimli::DW_FORM_loclistx
        | gimli::DW_FORM_rnglistx => (Uleb, Class::Other),
        gimli::DW_FORM_indirect => (Coding::Indirect, Class::Other),
        _ => return None,
    })
}
