//! What the layout and the ABI of a C++ class depend on besides its members.

use slabfit_layout::{Form, Member, Role, Type, VirtualMethod};

use super::Lowerer;
use super::records::constant_location;
use super::types::{Parts, convention};
use crate::dwarf::attributes::Field;
use crate::dwarf::entry::{Children, Entry};
use crate::dwarf::fingerprint::Use;
use crate::dwarf::navigator::Node;
use crate::dwarf::unit::Mangling;
use crate::dwarf::units::EntryId;
use crate::dwarf::{Fault, MAX_DEPTH};
use crate::object::abi::Compiler;

/// What a method takes, besides `this`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Parameters {
    None,
    Copied,
    Moved,
    /// A reference to its own class and then more, which may have defaults.
    CopiedWithMore,
    Other,
}

impl Parameters {
    fn are_ordinary(self) -> bool {
        matches!(self, Self::CopiedWithMore | Self::Other)
    }
}

/// How calls pass a class.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Passing {
    ByValue,
    InDoubt,
    ByReference,
}

/// Under MSVC this decides how many offsets a pointer to a member needs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Inheritance {
    Single,
    Multiple,
    Virtual,
}

impl<'a> Lowerer<'a> {
    /// Whether a class's access or methods show that it is not plain old data.
    pub(super) fn is_never_plain(&mut self, class: &Node<'a>) -> Result<bool, Fault> {
        // C++03 wants every member public, and C++11 only wants them alike.
        let is_cpp11 = class.unit.target().has_cpp11_plain_data;
        let mut common_access = Some(gimli::DW_ACCESS_public).filter(|_| !is_cpp11);
        let mut children = Children::of(&class.entry);
        while let Some(child) = children.next_with_methods(&class.unit.entries, |_| true)? {
            let rules_it_out = match child.tag {
                gimli::DW_TAG_member if !child.flag(Field::Declaration) => {
                    let access = access(class, child);
                    *common_access.get_or_insert(access) != access
                }
                gimli::DW_TAG_subprogram => self.is_special_method(class, child, is_cpp11)?,
                _ => false,
            };
            if rules_it_out {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether it is a constructor, destructor or copy assignment that does something.
    fn is_special_method(
        &mut self,
        class: &Node<'a>,
        method: &Entry,
        is_cpp11: bool,
    ) -> Result<bool, Fault> {
        let unit = &class.unit;
        let Some(name) = stem(unit.bytes(method, Field::Name)?) else { return Ok(false) };
        let is_constructor = Some(name) == stem(unit.bytes(&class.entry, Field::Name)?);
        let is_assignment = name == b"operator=";
        if !is_constructor && !is_assignment && !name.starts_with(b"~") {
            return Ok(false);
        }
        let parameters = self.parameters(class, method)?;
        if is_assignment && parameters != Parameters::Copied {
            return Ok(false);
        }
        let build = unit.rules().build;
        if method.flag(Field::Artificial) {
            // The compiler writes a constructor for default initialisers. Before version 12, gcc
            // could take such a class for plain all the same.
            let counts = !matches!(build.compiler, Compiler::Gcc(..12));
            return Ok(is_constructor && parameters == Parameters::None && counts);
        }
        Ok(match build.compiler {
            _ if is_cpp11 && parameters.are_ordinary() => false,
            _ if method.flag(Field::Defaulted) || method.flag(Field::DELETED) => {
                is_constructor && build.is_cpp20
            }
            Compiler::Gcc(7..) => true,
            // Others do not mark `= default`, but have no code for a method that does nothing.
            _ => {
                (is_constructor && parameters.are_ordinary())
                    || unit.defines_method(unit.id(method))
            }
        })
    }

    /// Only clang says outright whether a class is trivial for the purpose of calls.
    pub(super) fn passing(
        &mut self,
        class: &Node<'a>,
        members: &[Member],
    ) -> Result<Passing, Fault> {
        if let Some(convention) = class.entry.number(Field::CALLING_CONVENTION) {
            let is_by_reference = convention == u64::from(gimli::DW_CC_pass_by_reference.0);
            return Ok(if is_by_reference { Passing::ByReference } else { Passing::ByValue });
        }
        let inherited = members.iter().map(passing_of_member).max().unwrap_or(Passing::ByValue);
        if inherited == Passing::ByReference {
            return Ok(inherited);
        }
        let unit = &class.unit;
        let class_name = stem(unit.bytes(&class.entry, Field::Name)?);
        let (mut has_deleted_copy, mut has_copy, mut may_copy) = (false, false, false);
        let mut children = Children::of(&class.entry);
        while let Some(method) = children.next_with_methods(&unit.entries, |_| true)? {
            if method.tag != gimli::DW_TAG_subprogram || method.flag(Field::Artificial) {
                continue;
            }
            // A template's instance has its arguments in its name, and is no copy constructor.
            let name = unit.bytes(method, Field::Name)?.unwrap_or_default();
            let is_constructor = Some(name) == class_name;
            let parameters = is_constructor.then(|| self.parameters(class, method)).transpose()?;
            let copies = matches!(parameters, Some(Parameters::Copied | Parameters::Moved));
            let is_deleted = method.flag(Field::DELETED);
            let is_defaulted =
                method.number(Field::Defaulted) == Some(gimli::DW_DEFAULTED_in_class.0.into());
            if (copies || name.starts_with(b"~")) && !is_deleted && !is_defaulted {
                return Ok(Passing::ByReference);
            }
            has_deleted_copy |= copies && is_deleted;
            has_copy |= copies && !is_deleted;
            may_copy |= parameters == Some(Parameters::CopiedWithMore);
        }
        // Beside a true copy constructor, defaults would make every copy ambiguous.
        Ok(match has_copy {
            false if has_deleted_copy => Passing::ByReference,
            false if may_copy => Passing::InDoubt,
            _ => inherited,
        })
    }

    /// `None` unless the program declares the method, and it is virtual.
    pub(super) fn virtual_method(
        &mut self,
        class: &Node<'a>,
        method: &Entry,
    ) -> Result<Option<VirtualMethod>, Fault> {
        if !method.flag(Field::Virtuality) || method.flag(Field::Artificial) {
            return Ok(None);
        }
        let unit = &class.unit;
        let mut name = unit.text(method, Field::Name)?.unwrap_or_default().into_owned();
        let slot = unit.entries.block(method, Field::VTABLE_SLOT).and_then(constant_location);
        let slot = slot.filter(|_| !name.starts_with('~'));
        let mut children = Children::of(method);
        if let Some(this) = children.next(&unit.entries)? {
            let this = self.lower(unit.reference(this, Field::Type)?, Use::ByName)?;
            if let Form::Pointer { to, .. } = this.unqualified().form()
                && let Form::Qualified { qualifier, .. } = to.form()
            {
                name = format!("{name} {}", qualifier.keyword());
            }
        }
        for (field, sigil) in [(Field::FOR_LVALUES, " &"), (Field::FOR_RVALUES, " &&")] {
            name.extend(method.flag(field).then_some(sigil));
        }
        let node = Node { unit: unit.clone(), entry: method.clone() };
        let ty = Type::new(self.function(&node)?, None, None);
        Ok(Some(VirtualMethod::new(name, ty.with_convention(convention(&node).as_deref()), slot)))
    }

    fn parameters(&mut self, class: &Node<'a>, method: &Entry) -> Result<Parameters, Fault> {
        let mut found = Parameters::None;
        let mut children = Children::of(method);
        while let Some(child) = children.next(&class.unit.entries)? {
            if child.tag != gimli::DW_TAG_formal_parameter || child.flag(Field::Artificial) {
                continue;
            }
            if found != Parameters::None {
                return Ok(Parameters::CopiedWithMore);
            }
            let Some(ty) = self.resolved(class.unit.reference(child, Field::Type)?)? else {
                return Ok(Parameters::Other);
            };
            let referred = self.resolved(ty.reference(Field::Type)?)?;
            let is_own_class = referred.is_some_and(|referred| referred.id() == class.id());
            found = match ty.entry.tag {
                gimli::DW_TAG_reference_type if is_own_class => Parameters::Copied,
                gimli::DW_TAG_rvalue_reference_type if is_own_class => Parameters::Moved,
                _ => return Ok(Parameters::Other),
            };
        }
        Ok(found)
    }

    fn resolved(&mut self, id: Option<EntryId>) -> Result<Option<Node<'a>>, Fault> {
        let Some(id) = id else { return Ok(None) };
        Ok(self.navigator.resolve(id)?.map(|resolved| resolved.target))
    }

    /// DWARF gives no size. A pointer to a method also holds an adjustment to `this`, except that
    /// MSVC leaves out what the class cannot need.
    pub(super) fn member_pointer(&mut self, node: &Node<'a>) -> Result<Parts, Fault> {
        let class = node.reference(Field::Class)?;
        let sigil = format!("{}::*", self.lower(class, Use::ByName)?);
        let form = Form::Pointer { sigil, to: self.inner(node, Use::ByName)? };
        let pointee = self.resolved(node.reference(Field::Type)?)?;
        let is_method = pointee.is_some_and(|to| to.entry.tag == gimli::DW_TAG_subroutine_type);
        let word = node.unit.pointer_size();
        let room = match node.unit.mangling() {
            Some(Mangling::Itanium) => {
                let size = if is_method { 2 * word } else { word };
                Some((size, node.unit.target().scalar_align(word)))
            }
            Some(Mangling::Microsoft) => {
                let inheritance = self.inheritance(class, &mut { MAX_DEPTH })?;
                inheritance.map(|inheritance| microsoft_room(inheritance, is_method, word))
            }
            None => None,
        };
        let (size, align) = room.unzip();
        Ok((form, node.entry.number(Field::ByteSize).or(size), align))
    }

    /// `None` if a class on the way is only declared, or there are more than `budget` of them.
    fn inheritance(
        &mut self,
        class: Option<EntryId>,
        budget: &mut usize,
    ) -> Result<Option<Inheritance>, Fault> {
        let Some(mut class) = self.resolved(class)?.filter(|_| *budget > 0) else {
            return Ok(None);
        };
        *budget -= 1;
        if !class.entry.defines_record() {
            let key = self.navigator.fingerprint(class.id(), Use::ByText)?;
            let Some(&definition) = self.sightings.classes.get(&key) else {
                self.lacks_a_class = true;
                return Ok(None);
            };
            class = self.navigator.node(definition)?;
        }
        let (mut found, mut part_count) = (Inheritance::Single, 0);
        let mut children = Children::of(&class.entry);
        while let Some(child) = children.next(&class.unit.entries)? {
            match child.tag {
                gimli::DW_TAG_inheritance if child.flag(Field::Virtuality) => {
                    return Ok(Some(Inheritance::Virtual));
                }
                gimli::DW_TAG_inheritance => {
                    let base = class.unit.reference(child, Field::Type)?;
                    let Some(of_base) = self.inheritance(base, budget)? else { return Ok(None) };
                    (found, part_count) = (found.max(of_base), part_count + 1);
                }
                // A vtable pointer of its own moves a single base away from the start.
                gimli::DW_TAG_member if child.flag(Field::Artificial) => part_count += 1,
                _ => {}
            }
        }
        Ok(Some(if part_count > 1 { found.max(Inheritance::Multiple) } else { found }))
    }
}

/// What a member makes of the class that holds it.
fn passing_of_member(member: &Member) -> Passing {
    let mut ty = member.ty().underlying();
    while let Form::Array { of, .. } = ty.form() {
        ty = of.underlying();
    }
    match ty.form() {
        _ if matches!(member.role(), Role::Vtable | Role::VirtualBase) => Passing::ByReference,
        // gcc leaves out only the classes that have a virtual table.
        Form::Declared { .. } => Passing::ByReference,
        Form::Record(inner) if inner.is_passed_by_reference() => Passing::ByReference,
        Form::Record(inner) if inner.is_passing_in_doubt() => Passing::InDoubt,
        _ => Passing::ByValue,
    }
}

fn stem(name: Option<&[u8]>) -> Option<&[u8]> {
    name?.split(|&byte| byte == b'<').next()
}

fn access(class: &Node<'_>, member: &Entry) -> gimli::DwAccess {
    // In DWARF 2, gcc marks every private member.
    let has_private_default = class.entry.tag == gimli::DW_TAG_class_type
        && (class.unit.info.encoding.version > 2 || class.unit.rules().build.is_clang());
    let default =
        if has_private_default { gimli::DW_ACCESS_private } else { gimli::DW_ACCESS_public };
    member.number(Field::Accessibility).map_or(default, |code| gimli::DwAccess(code as u8))
}

/// The size and alignment of a pointer to a member: an address or an offset, and then more offsets.
fn microsoft_room(inheritance: Inheritance, is_method: bool, word: u64) -> (u64, u64) {
    const OFFSET: u64 = 4;
    let extra_offsets = match inheritance {
        Inheritance::Single => 0,
        Inheritance::Multiple => u64::from(is_method),
        Inheritance::Virtual => u64::from(is_method) + 1,
    };
    let first = if is_method { word } else { OFFSET };
    let size = first + OFFSET * extra_offsets;
    if word == 4 && extra_offsets > 0 { (size, 8) } else { (size.next_multiple_of(first), first) }
}
