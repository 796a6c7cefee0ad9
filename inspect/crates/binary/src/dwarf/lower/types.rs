//! Every kind of type but records, with the sizes and alignments that DWARF leaves unsaid.

use slabfit_layout::{Form, Language, Qualifier, Type};

use super::Lowerer;
use crate::dwarf::attributes::{Class, Field};
use crate::dwarf::entry::{Children, Entry, is_record, unsigned};
use crate::dwarf::fingerprint::Use;
use crate::dwarf::navigator::Node;
use crate::dwarf::units::EntryId;
use crate::dwarf::{Fault, MAX_DEPTH};
use crate::object::abi::Alignment;

const MAX_DIMENSIONS: usize = 32;

/// The length of one dimension of an array.
#[derive(Clone, Copy)]
enum Extent {
    Fixed(u64),
    Flexible,
    /// Known only at run time.
    Variable,
}

impl<'a> Lowerer<'a> {
    /// No entry means `void`.
    pub(super) fn lower(&mut self, id: Option<EntryId>, usage: Use) -> Result<Type, Fault> {
        let Some(id) = id else { return Ok(unsized_named("void".to_owned())) };
        let key = self.navigator.fingerprint(id, usage)?;
        if let Some(known) = self.types.get(&key) {
            self.is_assumed |= usage == Use::ByValue && self.assumed.contains(&key);
            return known.clone();
        }
        if self.depth > MAX_DEPTH {
            return Err(Fault::too_deep());
        }
        // Resolving a declaration by name can close a cycle that the fingerprints did not have.
        self.types.insert(key, Err(Fault::new("a type contains itself")));
        let is_outer_assumed = std::mem::take(&mut self.is_assumed);
        self.depth += 1;
        let built = self.navigator.node(id).and_then(|node| self.build(&node, usage));
        self.depth -= 1;
        self.assumed.extend(self.is_assumed.then_some(key));
        self.is_assumed = is_outer_assumed || (self.is_assumed && usage == Use::ByValue);
        let built = built.and_then(|ty| {
            if ty.depth() as usize > MAX_DEPTH { Err(Fault::too_deep()) } else { Ok(ty) }
        });
        self.types.insert(key, built.clone());
        built
    }

    fn noted(&mut self, align: Alignment) -> u64 {
        self.is_assumed |= align.is_assumed;
        align.bytes
    }

    pub(super) fn inner(&mut self, node: &Node<'a>, usage: Use) -> Result<Type, Fault> {
        self.lower(node.reference(Field::Type)?, usage)
    }

    fn build(&mut self, node: &Node<'a>, usage: Use) -> Result<Type, Fault> {
        let entry = &node.entry;
        let (form, size, align) = match entry.tag {
            tag if is_record(tag) => return self.record(node, usage),
            gimli::DW_TAG_array_type => return self.array(node, usage),
            // Go's function values are pointers.
            gimli::DW_TAG_subroutine_type if node.unit.language == Language::Go => {
                self.pointer(node, "*")?
            }
            gimli::DW_TAG_string_type => string(node),
            gimli::DW_TAG_subroutine_type => (self.function(node)?, None, None),
            gimli::DW_TAG_enumeration_type => self.enumeration(node, usage)?,
            gimli::DW_TAG_typedef => {
                let name = self.navigator.qualified_name(node)?.unwrap_or_default();
                if usage == Use::ByName {
                    return Ok(unsized_named(name));
                }
                let of = self.inner(node, usage)?;
                let (size, align) = (of.size(), of.align());
                (Form::Typedef { name, of }, size, align)
            }
            gimli::DW_TAG_const_type => self.qualified(node, usage, Qualifier::Const)?,
            gimli::DW_TAG_volatile_type => self.qualified(node, usage, Qualifier::Volatile)?,
            gimli::DW_TAG_restrict_type => self.qualified(node, usage, Qualifier::Restrict)?,
            gimli::DW_TAG_atomic_type => self.qualified(node, usage, Qualifier::Atomic)?,
            gimli::DW_TAG_pointer_type => self.pointer(node, "*")?,
            gimli::DW_TAG_reference_type => self.pointer(node, "&")?,
            gimli::DW_TAG_rvalue_reference_type => self.pointer(node, "&&")?,
            gimli::DW_TAG_ptr_to_member_type => self.member_pointer(node)?,
            // Wrappers from other languages, and clang's pointer authentication.
            _ if entry.has(Field::Type) && !entry.has(Field::ByteSize) => {
                return self.inner(node, usage);
            }
            _ => self.scalar(node)?,
        };
        let align = entry.number(Field::Alignment).filter(|&align| align > 0).or(align);
        Ok(Type::new(form, size, align).with_convention(convention(node).as_deref()))
    }

    fn qualified(
        &mut self,
        node: &Node<'a>,
        usage: Use,
        qualifier: Qualifier,
    ) -> Result<Parts, Fault> {
        let of = self.inner(node, usage)?;
        let (mut size, mut align) = (of.size(), of.align());
        if let (Qualifier::Atomic, Some(plain_size)) = (qualifier, size) {
            let (atomic_size, least_align) = node.unit.rules().atomic(plain_size);
            let least_align = self.noted(least_align);
            (size, align) = (Some(atomic_size), align.map(|align| align.max(least_align)));
        }
        Ok((Form::Qualified { qualifier, of }, size, align))
    }

    fn pointer(&mut self, node: &Node<'a>, sigil: &str) -> Result<Parts, Fault> {
        let size = node.entry.number(Field::ByteSize).unwrap_or(node.unit.pointer_size());
        let (size, align) = (Some(size), Some(node.unit.target().scalar_align(size)));
        let mut name = node.unit.text(&node.entry, Field::Name)?.map(String::from);
        name = name.filter(|_| node.unit.names_derived_types());
        let to = match name {
            Some(_) => self.lower(None, Use::ByName)?,
            None => self.inner(node, Use::ByName)?,
        };
        if name.is_none() && node.unit.language == Language::Rust {
            name = Some(format!("*const {to}"));
        }
        let pointer = Form::Pointer { sigil: sigil.to_owned(), to };
        Ok(match name {
            Some(name) => {
                (Form::Typedef { name, of: Type::new(pointer, size, align) }, size, align)
            }
            None => (pointer, size, align),
        })
    }

    fn scalar(&mut self, node: &Node<'a>) -> Result<Parts, Fault> {
        const COMPLEX_INTEGER: gimli::DwAte = gimli::DW_ATE_lo_user;
        let unit = &node.unit;
        let mut name = unit.text(&node.entry, Field::Name)?.unwrap_or("?".into()).into_owned();
        let is_null_pointer =
            node.entry.tag == gimli::DW_TAG_unspecified_type && name.contains("nullptr");
        let null_size = is_null_pointer.then(|| unit.pointer_size());
        let Some(size) = node.entry.number(Field::ByteSize).or(null_size) else {
            return Ok((Form::Named(name), None, None));
        };
        let encoding = gimli::DwAte(node.entry.number(Field::Encoding).unwrap_or(0) as u8);
        if encoding == gimli::DW_ATE_complex_float && unit.language.has_c_declarations() {
            // gcc says `complex float` and clang only `complex`. Neither compiles without a header.
            let by_size = ["float", "double"].get((size / 16) as usize).filter(|_| size <= 16);
            let half = name.strip_prefix("complex ").or(by_size.copied()).unwrap_or("long double");
            name = format!("_Complex {half}");
        }
        let is_complex = matches!(encoding, gimli::DW_ATE_complex_float | COMPLEX_INTEGER);
        let part = if is_complex { size / 2 } else { size };
        let align = if encoding == gimli::DW_ATE_decimal_float {
            size.min(unit.rules().largest_plain_align())
        } else if unit.language == Language::Go {
            unit.target().scalar_align(part)
        } else {
            self.noted(unit.rules().scalar(&name, part))
        };
        Ok((Form::Named(name), Some(size), Some(align)))
    }

    pub(super) fn function(&mut self, node: &Node<'a>) -> Result<Form, Fault> {
        let (mut parameters, mut variadic) = (Vec::new(), false);
        let mut children = Children::of(&node.entry);
        while let Some(child) = children.next(&node.unit.entries)? {
            variadic |= child.tag == gimli::DW_TAG_unspecified_parameters;
            if child.tag == gimli::DW_TAG_formal_parameter && !child.flag(Field::Artificial) {
                parameters.push(self.lower(node.unit.reference(child, Field::Type)?, Use::ByName)?);
            }
        }
        Ok(Form::Function { returns: self.inner(node, Use::ByName)?, parameters, variadic })
    }

    fn enumeration(&mut self, node: &Node<'a>, usage: Use) -> Result<Parts, Fault> {
        let name = self.navigator.qualified_name(node)?;
        let (mut values, mut size) = (Vec::new(), None);
        if usage == Use::ByValue {
            size = node.entry.number(Field::ByteSize).or(self.inner(node, usage)?.size());
            if name.is_none() {
                values = enumerators(node)?;
            }
        }
        let align = size.map(|size| node.unit.target().scalar_align(size));
        Ok((Form::Enum { name, language: node.unit.language, values }, size, align))
    }

    fn array(&mut self, node: &Node<'a>, usage: Use) -> Result<Type, Fault> {
        let mut extents = Vec::new();
        let mut children = Children::of(&node.entry);
        while let Some(child) = children.next(&node.unit.entries)? {
            extents.extend((child.tag == gimli::DW_TAG_subrange_type).then(|| extent(child, node)));
        }
        if extents.len() > MAX_DIMENSIONS {
            return Err(Fault::new(format!("an array has more than {MAX_DIMENSIONS} dimensions")));
        }
        let mut ty = self.inner(node, usage)?;
        let stated_size = node.entry.number(Field::ByteSize);
        let stated_align = node.entry.number(Field::Alignment);
        if let (true, &[Extent::Fixed(count)]) =
            (node.entry.flag(Field::Vector), extents.as_slice())
        {
            let size = stated_size.or(ty.size().map(|size| size.saturating_mul(count)));
            // clang states no size for a vector of three, but gives it the room of four.
            let size = size.and_then(u64::checked_next_power_of_two);
            let align = size
                .filter(|_| stated_align.is_none())
                .map(|size| self.noted(node.unit.rules().vector(size)));
            return Ok(Type::new(Form::Vector { of: ty, count }, size, stated_align.or(align)));
        }
        if extents.is_empty() {
            extents.push(Extent::Flexible);
        }
        // Fortran's first index runs fastest.
        if node.unit.language != Language::Fortran {
            extents.reverse();
        }
        let scalar_element = ty.clone();
        for &extent in &extents {
            let element = ty.clone();
            ty = match extent {
                Extent::Fixed(count) => ty.array(Some(count)),
                Extent::Flexible => ty.array(None),
                Extent::Variable => Type::new(Form::Named(format!("{ty}[*]")), None, ty.align()),
            };
            if let (Language::Rust, Extent::Fixed(count)) = (node.unit.language, extent) {
                ty = spelled_as(format!("[{element}; {count}]"), ty);
            }
        }
        match (node.unit.language, node.unit.text(&node.entry, Field::Name)?) {
            (Language::Fortran, _) => ty = spelled_as(fortran_array(&scalar_element, &extents), ty),
            (Language::Go, Some(name)) => ty = spelled_as(name.into_owned(), ty),
            _ => {}
        }
        Ok(match (stated_size, stated_align) {
            (None, None) => ty,
            _ => {
                Type::new(ty.form().clone(), stated_size.or(ty.size()), stated_align.or(ty.align()))
            }
        })
    }
}

pub(super) type Parts = (Form, Option<u64>, Option<u64>);

/// A function's calling convention or a scalar's byte order, unless it is the usual one.
pub(super) fn convention(node: &Node<'_>) -> Option<String> {
    /// LLVM's, which count up from 0xc0.
    const NAMES: [&str; 12] = [
        "vectorcall",
        "ms_abi",
        "sysv_abi",
        "aapcs",
        "aapcs-vfp",
        "intel_ocl_bicc",
        "spir_function",
        "opencl_kernel",
        "swiftcall",
        "preserve_most",
        "preserve_all",
        "regcall",
    ];
    let entry = &node.entry;
    if matches!(entry.tag, gimli::DW_TAG_subroutine_type | gimli::DW_TAG_subprogram) {
        let code = entry.number(Field::CALLING_CONVENTION).filter(|&code| code > 1)?;
        let name = NAMES.get(code.wrapping_sub(0xc0) as usize).map(|name| (*name).to_owned());
        return Some(format!("calling convention {}", name.unwrap_or(format!("{code:#x}"))));
    }
    let is_big = entry.number(Field::BYTE_ORDER).filter(|&order| order > 0)?
        == u64::from(gimli::DW_END_big.0);
    let name = if is_big { "big-endian order" } else { "little-endian order" };
    (is_big != node.unit.entries.is_big_endian).then(|| name.to_owned())
}

pub(super) fn enumerators(node: &Node<'_>) -> Result<Vec<(String, i128)>, Fault> {
    let (entries, mut values) = (&node.unit.entries, Vec::new());
    let mut children = Children::of(&node.entry);
    while let Some(child) = children.next(entries)? {
        let value = match (child.raw(Field::Value), entries.block(child, Field::Value)) {
            ((Class::Signed, bits), _) => i128::from(bits as i64),
            ((Class::Unsigned, value), _) => value.into(),
            (_, Some(wide)) => unsigned(wide, entries.is_big_endian) as i128,
            _ => continue,
        };
        values.extend(node.unit.text(child, Field::Name)?.map(|name| (name.into_owned(), value)));
    }
    Ok(values)
}

fn unsized_named(name: String) -> Type {
    Type::new(Form::Named(name), None, None)
}

/// The type, under the name that its language has for it.
fn spelled_as(name: String, of: Type) -> Type {
    let (size, align) = (of.size(), of.align());
    Type::new(Form::Typedef { name, of }, size, align)
}

fn fortran_array(element: &Type, extents: &[Extent]) -> String {
    let spelled = extents.iter().map(|extent| match extent {
        Extent::Fixed(count) => count.to_string(),
        Extent::Flexible => "*".to_owned(),
        Extent::Variable => ":".to_owned(),
    });
    format!("{element}, dimension({})", spelled.collect::<Vec<_>>().join(","))
}

/// Fortran's `character`. gfortran gives its bytes and not its kind, which is nearly always 1.
fn string(node: &Node<'_>) -> Parts {
    let size = node.entry.number(Field::ByteSize);
    let length = size.map_or(":".to_owned(), |size| size.to_string());
    (Form::Named(format!("character(len={length})")), size, Some(1))
}

fn extent(subrange: &Entry, array: &Node<'_>) -> Extent {
    if let Some(count) = subrange.number(Field::Count) {
        return if count == u64::MAX { Extent::Flexible } else { Extent::Fixed(count) };
    }
    let is_computed = |field: Field| subrange.has(field) && subrange.number(field).is_none();
    if [Field::Count, Field::LowerBound, Field::UpperBound].into_iter().any(is_computed) {
        return Extent::Variable;
    }
    let Some(upper) = subrange.number(Field::UpperBound) else { return Extent::Flexible };
    // An array of no elements ends at -1, which g++ writes at the width of a pointer.
    let pointer_bits = 8 * array.unit.pointer_size();
    if pointer_bits < 64 && upper == (1 << pointer_bits) - 1 {
        return Extent::Fixed(0);
    }
    let lower = subrange.number(Field::LowerBound).unwrap_or(array.unit.default_lower_bound());
    let count = upper.wrapping_add(1).wrapping_sub(lower);
    // Fortran's bounds may cross, which leaves no elements.
    let is_crossed = array.unit.language == Language::Fortran && (count as i64) < 0;
    Extent::Fixed(if is_crossed { 0 } else { count })
}
