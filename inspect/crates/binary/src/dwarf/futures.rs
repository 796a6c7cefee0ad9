//! An `async fn` is what people call its future by, so it counts as an alias, as a typedef does.

use slabfit_layout::{Form, Record};

use super::Fault;
use super::attributes::Field;
use super::navigator::{Navigator, Node};

/// The future of `function`, if that is an `async fn`.
pub(super) fn future_of<'a>(
    navigator: &mut Navigator<'a>,
    function: &Node<'a>,
) -> Result<Option<Node<'a>>, Fault> {
    let Some(returned) = function.reference(Field::Type)? else { return Ok(None) };
    let future = navigator.node(returned)?;
    let name = future.unit.unterminated(&future.entry, Field::Name)?;
    if !name.is_some_and(|name| name.starts_with(b"{async_fn_env#"))
        || !future.entry.defines_record()
    {
        return Ok(None);
    }
    // Generic functions such as `into_future` return it too, but only one has it in its scope.
    let Some(scope) = future.scope() else { return Ok(None) };
    let scope = navigator.node(scope)?;
    let own_name = function.unit.bytes(&function.entry, Field::Name)?;
    let own_name = own_name.and_then(|name| name.split(|&byte| byte == b'<').next());
    Ok((own_name == scope.unit.bytes(&scope.entry, Field::Name)?).then_some(future))
}

/// rustc puts a trait's method in `{impl#3}` and not in its type, which only `self` reveals.
pub(super) fn with_self_type(function: String, future: &Record) -> String {
    let path = function.split('<').next().unwrap_or_default();
    match path.rsplit_once("}::") {
        Some((scope, name)) if !name.contains("::") && scope.contains("{impl#") => {
            match self_type(future) {
                Some(owner) => format!("{owner}{}", &function[scope.len() + 1..]),
                None => function,
            }
        }
        _ => function,
    }
}

fn self_type(future: &Record) -> Option<String> {
    let states = future.members().iter().filter_map(|member| member.ty().record());
    let this =
        states.flat_map(|state| state.members()).find(|member| member.name() == Some("self"))?;
    Some(match this.ty().form() {
        Form::Pointer { to, .. } => to.to_string(),
        _ => this.ty().to_string().trim_start_matches("&mut ").trim_start_matches('&').to_owned(),
    })
}
