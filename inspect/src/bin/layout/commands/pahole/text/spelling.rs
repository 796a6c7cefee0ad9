//! Types as pahole spells them, which is not always as C does.

use slabfit_layout::{Form, Language, Qualifier, RecordKind, Type};

use super::{MAX_TEXT_BYTES, printable};

/// Appends the part of a declaration that comes before the name. Dimensions are left out.
pub(super) fn type_name(ty: &Type, out: &mut String) {
    if out.len() > MAX_TEXT_BYTES {
        return;
    }
    match ty.form() {
        Form::Named(name) | Form::Typedef { name, .. } => {
            *out += &printable(name).replace("_Complex ", "complex ");
        }
        Form::Enum { name, language, .. } => tag(RecordKind::Enum, name.as_deref(), *language, out),
        Form::Declared { kind, name, language } => tag(*kind, name.as_deref(), *language, out),
        Form::Record(record) => tag(record.kind(), record.name(), record.language(), out),
        Form::Qualified { qualifier: Qualifier::Restrict, of } => {
            type_name(of, out);
            *out += " restrict";
        }
        Form::Qualified { qualifier, of } => {
            *out += qualifier.keyword();
            out.push(' ');
            type_name(of, out);
            out.push(' ');
        }
        Form::Pointer { sigil, to } => {
            match to.form() {
                Form::Qualified { qualifier: Qualifier::Const, of }
                    if matches!(of.form(), Form::Pointer { .. }) =>
                {
                    type_name(of, out);
                    *out += " const";
                }
                _ => type_name(to, out),
            }
            out.push(' ');
            *out += &printable(sigil);
        }
        Form::Array { of, .. } | Form::Vector { of, .. } => type_name(of, out),
        Form::Function { returns, .. } => {
            type_name(returns, out);
            *out += " ()";
            parameter_list(ty, out);
        }
        _ => *out += &printable(&ty.to_string()),
    }
}

/// If `ty` is a plain pointer to a function: that function, and what it returns.
pub(super) fn pointed_function(ty: &Type) -> Option<(&Type, &Type)> {
    let Form::Pointer { sigil, to } = ty.form() else { return None };
    let Form::Function { returns, .. } = to.form() else { return None };
    (sigil == "*").then_some((to, returns))
}

pub(super) fn parameter_list(function: &Type, out: &mut String) {
    let Form::Function { parameters, variadic, .. } = function.form() else { return };
    if out.len() > MAX_TEXT_BYTES {
        return;
    }
    out.push('(');
    for (index, parameter) in parameters.iter().enumerate() {
        *out += if index > 0 { ", " } else { "" };
        if let Some((function, returns)) = pointed_function(parameter) {
            type_name(returns, out);
            *out += " (*)";
            parameter_list(function, out);
        } else {
            type_name(parameter, out);
        }
    }
    *out += match (parameters.is_empty(), variadic) {
        (true, _) => "void)",
        (false, true) => ", ...)",
        (false, false) => ")",
    };
}

fn tag(kind: RecordKind, name: Option<&str>, language: Language, out: &mut String) {
    if language.has_c_declarations() {
        *out += kind.keyword();
        out.push(' ');
    }
    *out += &printable(name.unwrap_or("{...}"));
}

/// The element type, and the dimensions as C writes them.
pub(super) fn split_array(mut ty: &Type) -> (&Type, String) {
    let mut dimensions = String::new();
    while let Form::Array { of, count } = ty.form() {
        dimensions += &count.map_or("[]".to_owned(), |count| format!("[{count}]"));
        ty = of;
    }
    (ty, dimensions)
}
