//! The planned struct as C that compiles after the original header.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::draft::Draft;
use super::order::Order;
use super::outcome::Outcome;
use super::types::{as_identifier, as_word, is_identifier};
use crate::model::{Doubt, Form, Member, ModelError, Record, Role, Target, Type};
use crate::names::canonical_name;

const INDENT: &str = "    ";

/// Why a planned type cannot be written as C.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EmitError {
    /// The type is not one of C or C++.
    #[error("the type is not one of C or C++")]
    Language,
    /// Shared parts of a member's type multiply into too much text.
    #[error("a member has a type too long to write")]
    TooLong,
    /// A struct that is declared inside it cannot be laid out again.
    #[error(transparent)]
    Unplaceable(#[from] ModelError),
}

impl Outcome {
    /// The side structs and then `struct NAME_planned`, each with its size asserted, as C or C++
    /// that compiles after the original header.
    pub fn c_source(&self, order: Order) -> Result<String, EmitError> {
        if !self.language().has_c_declarations() {
            return Err(EmitError::Language);
        }
        let is_c = self.language().has_underscored_keywords();
        let assert = if is_c { "_Static_assert" } else { "static_assert" };
        let (mut definitions, mut nested) = (Vec::new(), BTreeSet::new());
        for (number, planned) in self.structs(order).iter().enumerate().rev() {
            let name = match number {
                0 => format!("{}_planned", as_identifier(planned.name())),
                _ => planned.name().to_owned(),
            };
            let record = planned.record();
            nested_names(record, false, &mut nested);
            let (keyword, size) = (keyword(record), record.size());
            definitions.push(format!(
                "{};\n{assert}(sizeof({keyword} {name}) == {size}, \"{name} is {size} bytes\");\n",
                definition(record, Some(&name), 0)?
            ));
        }
        Ok(shielded(&definitions.join("\n"), &nested))
    }
}

/// Collects the names of the members that are reached through a named struct or union.
fn nested_names(record: &Record, is_nested: bool, names: &mut BTreeSet<String>) {
    for member in record.members() {
        let inner = member.ty().inline_record();
        let name = member.name().filter(|_| !inner.is_some_and(|inner| inner.is_planned));
        names.extend(name.filter(|name| is_nested && is_identifier(name)).map(str::to_owned));
        inner.into_iter().for_each(|inner| nested_names(inner, is_nested || name.is_some(), names));
    }
}

/// Headers often go on to define such a name as a macro for its path, as with `sa_handler`.
fn shielded(source: &str, names: &BTreeSet<String>) -> String {
    if names.is_empty() {
        return source.to_owned();
    }
    let push: String = names
        .iter()
        .map(|name| format!("#pragma push_macro(\"{name}\")\n#undef {name}\n"))
        .collect();
    let pop: String = names.iter().map(|name| format!("#pragma pop_macro(\"{name}\")\n")).collect();
    format!(
        "/* In case the header has macros with these members' names. */\n{push}\n{source}\n{pop}"
    )
}

/// A class becomes a struct, so that its members stay within reach.
fn keyword(record: &Record) -> &'static str {
    if record.kind().is_overlay() { "union" } else { "struct" }
}

fn definition(record: &Record, name: Option<&str>, depth: usize) -> Result<String, EmitError> {
    let adapted;
    let record = if record.doubt() == Some(Doubt::Unexplained) {
        adapted = Draft::new("", &Arc::new(record.clone()))?.parts[0].body.lay_out()?;
        &adapted
    } else if let Some(group) = record.struct_group() {
        // The original header has defined a tagged twin, with the members that it had.
        let mut untagged = record.clone();
        untagged.members[1].ty = group.record().clone().into();
        adapted = untagged;
        &adapted
    } else {
        record
    };
    let mut text = keyword(record).to_owned();
    text.extend(name.map(|name| format!(" {name}")));
    let bases = record.members().iter().filter(|member| member.role() == Role::Base);
    for (index, base) in bases.enumerate() {
        text += if index == 0 { " : " } else { ", " };
        text += &inert(&spelled(base.ty(), "")?);
    }
    text.push_str(" {\n");
    for member in record.members().iter().filter(|member| member.role() != Role::Base) {
        text += &INDENT.repeat(depth + 1);
        text += &declaration(member, record, depth + 1)?;
        text.push('\n');
    }
    Ok(format!("{text}{}}}{}", INDENT.repeat(depth), record_attributes(record)))
}

/// Packing is spelled with attributes, because a pragma would reach the records nested inside.
fn record_attributes(record: &Record) -> String {
    let is_packed = record.packing().is_some();
    let counted =
        record.members().iter().filter(|member| !is_packed || member.role() != Role::Bitfield);
    let implied = counted.filter_map(Member::align).max().unwrap_or(1);
    let text = attributes(is_packed, record.align().filter(|&align| align > implied));
    let needs_rule = record.has_microsoft_bitfields() && !record.target().has_microsoft_bitfields;
    if needs_rule { text + " __attribute__((ms_struct))" } else { text }
}

fn member_attributes(member: &Member, record: &Record) -> String {
    if record.packing().is_some() && member.role() == Role::Bitfield {
        return attributes(false, member.stated_align());
    }
    let natural = if record.packing().is_some() { Some(1) } else { member.ty().align() };
    let is_lowered = member.align() < natural;
    let is_stated = member.align() > natural || (is_lowered && member.align() > Some(1));
    attributes(is_lowered, member.align().filter(|_| is_stated))
}

fn attributes(is_packed: bool, align: Option<u64>) -> String {
    match (is_packed, align) {
        (false, None) => String::new(),
        (true, None) => " __attribute__((packed))".to_owned(),
        (false, Some(align)) => format!(" __attribute__((aligned({align})))"),
        (true, Some(align)) => format!(" __attribute__((packed, aligned({align})))"),
    }
}

fn declaration(member: &Member, record: &Record, depth: usize) -> Result<String, EmitError> {
    if member.role() == Role::Vtable {
        return Ok("virtual void holds_the_vtable_pointer();".to_owned());
    }
    // An arm stays anonymous, so that the code which uses its members compiles as it is.
    let is_label = member.ty().inline_record().is_some_and(|inner| inner.is_planned);
    let name = as_word(member.name().filter(|_| !is_label).unwrap_or_default());
    let mut text = spelled(&writable(member.ty(), record.target(), depth)?, &name)?;
    if let Some(label) = member.name().filter(|_| is_label) {
        let label = inert(label).replace('*', "_");
        text = text.replacen('{', &format!("{{ /* {label} */"), 1);
    }
    match member.size() {
        Some(width) if member.role() == Role::Bitfield => text += &format!(" : {}", width.get()),
        Some(size) if member.role() == Role::Data && Some(size.bytes()) < member.ty().size() => {
            text.insert_str(0, "[[no_unique_address]] ")
        }
        _ => {}
    }
    let attributes = member_attributes(member, record);
    if name.is_empty() && member.align() > Some(1) && !attributes.is_empty() {
        // After the brace of an anonymous member, an attribute would change its type instead.
        let keyword =
            if record.language().has_underscored_keywords() { "_Alignas" } else { "alignas" };
        return Ok(format!(
            "{keyword}({}) {text};",
            member.align().unwrap_or(1).max(member.ty().align().unwrap_or(1))
        ));
    }
    Ok(format!("{text}{attributes};"))
}

fn spelled(ty: &Type, name: &str) -> Result<String, EmitError> {
    ty.try_declare(name).ok_or(EmitError::TooLong)
}

/// A name from a file, without whatever could end a line, a comment or a declaration.
fn inert(name: &str) -> String {
    name.replace(|c: char| c.is_control() || "/;{}#\"\\".contains(c), "_")
}

/// The same type, with whatever has no name to call it by written out or replaced.
fn writable(ty: &Type, target: Target, depth: usize) -> Result<Type, EmitError> {
    // Bounds the work below, which shared parts of a type could otherwise multiply.
    spelled(ty, "")?;
    let part = |part: &Type| writable(part, target, depth);
    let form = match ty.form() {
        Form::Named(name) if name == "complex" => Form::Named(match ty.size() {
            Some(8) => "_Complex float".to_owned(),
            Some(16) => "_Complex double".to_owned(),
            _ => "_Complex long double".to_owned(),
        }),
        Form::Named(name) => Form::Named(inert(&canonical_name(name))),
        Form::Record(record) if record.name().is_none() => {
            Form::Named(definition(record, None, depth)?)
        }
        // The original header has declared its constants, and they cannot be declared twice.
        Form::Enum { name: None, values, .. } => {
            let is_signed = values.iter().any(|(_, value)| *value < 0);
            let integer = target.integer_name(ty.size().unwrap_or(4), is_signed);
            Form::Named(format!("{} /* enum */", integer.as_deref().unwrap_or("int")))
        }
        Form::Declared { kind, name: None, .. } => {
            Form::Named(format!("char /* {} */", kind.keyword()))
        }
        Form::Qualified { qualifier, of } => {
            Form::Qualified { qualifier: *qualifier, of: part(of)? }
        }
        Form::Pointer { sigil, to } => Form::Pointer { sigil: inert(sigil), to: part(to)? },
        Form::Array { of, count } => Form::Array { of: part(of)?, count: *count },
        Form::Function { returns, parameters, variadic } => Form::Function {
            returns: part(returns)?,
            parameters: parameters.iter().map(part).collect::<Result<_, _>>()?,
            variadic: *variadic,
        },
        _ => Form::Named(inert(&ty.to_string())),
    };
    Ok(Type::new(form, ty.size(), ty.align()))
}
