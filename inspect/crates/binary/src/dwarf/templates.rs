//! Puts back the template arguments that clang's `-gsimple-template-names` leaves out of names.
//!
//! They are spelled as clang spells them without that flag, so a name is the same either way.

use std::rc::Rc;

use foldhash::HashMap;
use gimli::DwTag;
use slabfit_layout::Language;

use super::attributes::{Class, Field};
use super::entry::{Children, Entry, is_record};
use super::navigator::{MAX_QUALIFIED_LENGTH, Navigator, Node};
use super::units::EntryId;
use super::{Fault, MAX_DEPTH};

#[derive(Default)]
pub(super) struct TemplateNames {
    /// An argument is often used many times over, at each level of nesting.
    known: HashMap<EntryId, Result<Rc<str>, Fault>>,
    depth: usize,
    /// How many types the name being spelled has taken so far.
    steps: usize,
}

pub(crate) fn is_template_parameter(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_template_type_parameter
            | gimli::DW_TAG_template_value_parameter
            | gimli::DW_TAG_GNU_template_template_param
            | gimli::DW_TAG_GNU_template_parameter_pack
    )
}

/// clang lists a class's parameters before its other children, but not a function's.
fn has_parameters(node: &Node<'_>) -> Result<bool, Fault> {
    let entries = &node.unit.entries;
    if !node.entry.has_children {
        return Ok(false);
    }
    if is_record(node.entry.tag) {
        return Ok(entries
            .skip(node.entry.end)?
            .0
            .is_some_and(|first| is_template_parameter(first.tag)));
    }
    let mut children = Children::of(&node.entry);
    while let Some(child) = children.next(entries)? {
        if is_template_parameter(child.tag) {
            return Ok(true);
        }
    }
    Ok(false)
}

impl<'a> Navigator<'a> {
    /// The unqualified name of `node`, if the one that `named` has for it lacks its arguments.
    #[inline]
    pub(super) fn name_with_arguments(
        &mut self,
        named: &Node<'a>,
        node: &Node<'a>,
    ) -> Result<Option<Rc<str>>, Fault> {
        let may_be_template =
            is_record(node.entry.tag) || node.entry.tag == gimli::DW_TAG_subprogram;
        if !may_be_template
            || node.unit.language != Language::Cpp
            || !node.unit.rules().build.is_clang()
        {
            return Ok(None);
        }
        let Some(name) = named.unit.bytes(&named.entry, Field::Name)? else { return Ok(None) };
        if name.contains(&b'<') {
            return Ok(None);
        }
        for holder in [node, named] {
            if has_parameters(holder)? {
                return self.remembered_name(&String::from_utf8_lossy(name), holder).map(Some);
            }
        }
        Ok(None)
    }

    fn remembered_name(&mut self, name: &str, node: &Node<'a>) -> Result<Rc<str>, Fault> {
        if let Some(known) = self.template_names.known.get(&node.id()) {
            return known.clone();
        }
        let cycle = Fault::new("a template is its own argument");
        self.template_names.known.insert(node.id(), Err(cycle));
        let outer_steps = std::mem::take(&mut self.template_names.steps);
        let mut arguments = Vec::new();
        let spelled = self.add_arguments(node, &node.entry, &mut arguments).map(|()| {
            let list = arguments.join(", ");
            let space = if list.ends_with('>') { " " } else { "" };
            Rc::from(format!("{name}<{list}{space}>"))
        });
        self.template_names.steps = outer_steps;
        self.template_names.known.insert(node.id(), spelled.clone());
        spelled
    }

    fn add_arguments(
        &mut self,
        owner: &Node<'a>,
        parent: &Entry,
        arguments: &mut Vec<String>,
    ) -> Result<(), Fault> {
        let unit = &owner.unit;
        let mut children = Children::of(parent);
        let mut length = 0;
        while let Some(child) = children.next(&unit.entries)? {
            let ty = || unit.reference(child, Field::Type);
            let argument = match child.tag {
                gimli::DW_TAG_template_type_parameter => self.spelled(ty()?, String::new())?,
                gimli::DW_TAG_template_value_parameter => self.value(ty()?, child)?,
                gimli::DW_TAG_GNU_template_template_param => {
                    unit.text(child, Field::Value)?.unwrap_or_default().into_owned()
                }
                // Packs do not nest.
                gimli::DW_TAG_GNU_template_parameter_pack if !is_template_parameter(parent.tag) => {
                    self.add_arguments(owner, child, arguments)?;
                    continue;
                }
                _ => continue,
            };
            length += argument.len();
            if length > MAX_QUALIFIED_LENGTH {
                return Err(Fault::name_too_long());
            }
            arguments.push(argument);
        }
        Ok(())
    }

    /// clang shortens a name only if its values are integers.
    fn value(&mut self, ty: Option<EntryId>, parameter: &Entry) -> Result<String, Fault> {
        let ty = self.spelled(ty, String::new())?;
        let number = match parameter.raw(Field::Value) {
            (Class::Signed, bits) => i128::from(bits as i64),
            (Class::Unsigned, number) => number.into(),
            _ => return Ok(format!("({ty})?")),
        };
        Ok(match ty.as_str() {
            "bool" => (number != 0).to_string(),
            "int" => number.to_string(),
            "long" => format!("{number}L"),
            "long long" => format!("{number}LL"),
            "unsigned int" => format!("{number}U"),
            "unsigned long" => format!("{number}UL"),
            "unsigned long long" => format!("{number}ULL"),
            "char" => character(number as u8),
            "signed char" | "unsigned char" => format!("({ty}){}", character(number as u8)),
            _ => format!("({ty}){number}"),
        })
    }

    /// A C++ type around an abstract declarator, such as `*` or `[3]`.
    fn spelled(&mut self, id: Option<EntryId>, declarator: String) -> Result<String, Fault> {
        let Some(id) = id else { return Ok(joined("void", &declarator)) };
        let names = &mut self.template_names;
        names.steps += 1;
        if names.depth > MAX_DEPTH {
            return Err(Fault::too_deep());
        }
        if names.steps.max(declarator.len()) > MAX_QUALIFIED_LENGTH {
            return Err(Fault::name_too_long());
        }
        names.depth += 1;
        let spelled = self.node(id).and_then(|node| self.spelled_node(node, declarator));
        self.template_names.depth -= 1;
        spelled
    }

    fn spelled_node(&mut self, node: Node<'a>, declarator: String) -> Result<String, Fault> {
        let (node, qualifiers) = self.unqualified(node)?;
        let Some(node) = node else { return Ok(joined(&joined(&qualifiers, "void"), &declarator)) };
        let inner = node.reference(Field::Type)?;
        let sigil = match node.entry.tag {
            gimli::DW_TAG_pointer_type => "*".to_owned(),
            gimli::DW_TAG_reference_type => "&".to_owned(),
            gimli::DW_TAG_rvalue_reference_type => "&&".to_owned(),
            gimli::DW_TAG_ptr_to_member_type => {
                self.spelled(node.reference(Field::Class)?, String::new())? + "::*"
            }
            gimli::DW_TAG_array_type => {
                let array = self.spelled(inner, parenthesised(declarator) + &extents(&node)?)?;
                return Ok(joined(&qualifiers, &array));
            }
            gimli::DW_TAG_subroutine_type => {
                let parameters = self.parameter_list(&node)?;
                return self.spelled(inner, parenthesised(declarator) + &parameters);
            }
            _ => {
                let name = self.qualified_name(&node)?.unwrap_or_default();
                let name = if name == "decltype(nullptr)" { "std::nullptr_t" } else { &name };
                return Ok(joined(&joined(&qualifiers, name), &declarator));
            }
        };
        self.spelled(inner, sigil + &joined(&qualifiers, &declarator))
    }

    /// The type under any `const` and `volatile`, which may be `void`, and those words.
    fn unqualified(&mut self, mut node: Node<'a>) -> Result<(Option<Node<'a>>, String), Fault> {
        let (mut constant, mut volatile) = ("", "");
        for _ in 0..MAX_DEPTH {
            match node.entry.tag {
                gimli::DW_TAG_const_type => constant = "const",
                gimli::DW_TAG_volatile_type => volatile = "volatile",
                _ => return Ok((Some(node), joined(constant, volatile))),
            }
            match node.reference(Field::Type)? {
                Some(id) => node = self.node(id)?,
                None => return Ok((None, joined(constant, volatile))),
            }
        }
        Err(Fault::too_deep())
    }

    fn parameter_list(&mut self, function: &Node<'a>) -> Result<String, Fault> {
        let (mut list, mut qualifiers) = (String::new(), String::new());
        let mut children = Children::of(&function.entry);
        while let Some(child) = children.next(&function.unit.entries)? {
            let ty = function.unit.reference(child, Field::Type)?;
            let parameter = match (child.tag, ty) {
                (gimli::DW_TAG_unspecified_parameters, _) => "...".to_owned(),
                // A method is qualified as what `this` points to.
                (_, Some(this)) if child.flag(Field::Artificial) => {
                    if let Some(class) = self.node(this)?.reference(Field::Type)? {
                        let class = self.node(class)?;
                        qualifiers = self.unqualified(class)?.1;
                    }
                    continue;
                }
                _ => self.spelled(ty, String::new())?,
            };
            list += if list.is_empty() { "" } else { ", " };
            list += &parameter;
            if list.len() > MAX_QUALIFIED_LENGTH {
                return Err(Fault::name_too_long());
            }
        }
        Ok(joined(&format!("({list})"), &qualifiers))
    }
}

fn extents(array: &Node<'_>) -> Result<String, Fault> {
    let mut text = String::new();
    let mut children = Children::of(&array.entry);
    while let Some(child) = children.next(&array.unit.entries)? {
        let count = child.number(Field::Count).map(|count| count.to_string());
        text += &format!("[{}]", count.unwrap_or_default());
    }
    Ok(text)
}

/// A pointer to an array or a function needs parentheses.
fn parenthesised(declarator: String) -> String {
    let is_bound = declarator.is_empty() || declarator.starts_with(['[', '(']);
    if is_bound { declarator } else { format!("({declarator})") }
}

fn joined(left: &str, right: &str) -> String {
    let needs_space = !left.is_empty() && !right.is_empty() && !right.starts_with('[');
    [left, right].join(if needs_space { " " } else { "" })
}

fn character(byte: u8) -> String {
    const NAMED: [(u8, char); 9] = [
        (b'\\', '\\'),
        (b'\'', '\''),
        (7, 'a'),
        (8, 'b'),
        (9, 't'),
        (10, 'n'),
        (11, 'v'),
        (12, 'f'),
        (13, 'r'),
    ];
    match NAMED.iter().find(|(named, _)| *named == byte) {
        Some((_, letter)) => format!("'\\{letter}'"),
        None if (b' '..=b'~').contains(&byte) => format!("'{}'", char::from(byte)),
        None => format!("'\\x{byte:02x}'"),
    }
}
