//! The format of a hints file.

use serde::Deserialize;
use toml::Spanned;

use super::restraints::Frozen;
use super::syntax::Syntax;
use crate::{Error, ErrorKind};

/// The newest version. Every older one must still be read.
const FORMAT: u32 = 1;

/// Facts about a program's heap that its debug info does not have.
///
/// ```
/// let text = r#"
///     format = 1
///
///     [[pointer]]
///     at = "bucket.entries"
///     type = "entry"
///     count = "mask + 1"
/// "#;
/// slabfit_heap::Hints::parse("hints.toml", text.as_bytes())?;
/// # Ok::<(), slabfit_heap::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Hints {
    pub(super) label: String,
    pub(super) all: Vec<Hint>,
    /// Each with its line.
    pub(super) frozen: Vec<(usize, Frozen)>,
    pub(super) lasting: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Hint {
    pub(super) line: usize,
    /// A member such as `Type.member`, a variable, or for a whole object a type.
    pub(super) at: String,
    pub(super) when: Option<Syntax>,
    /// The source file that tells one of several types with the same name.
    pub(super) file: Option<String>,
    pub(super) says: Says,
}

#[derive(Clone, Debug)]
pub(super) enum Says {
    Pointer {
        ty: Option<String>,
        count: Option<Syntax>,
        is_interior: bool,
        under: Option<String>,
        member: Option<String>,
        mask: u64,
    },
    /// Untyped chunks of a size in the contexts of a name hold the type.
    Root {
        context: Option<String>,
        size: Option<u64>,
    },
    Holds(String),
    Arm(String),
    Bytes(Syntax),
    Is(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "format")]
    _format: u32,
    #[serde(default)]
    frozen: Vec<Spanned<Frozen>>,
    #[serde(default)]
    lasting: Vec<String>,
    #[serde(default)]
    pointer: Vec<PointerTable>,
    #[serde(default)]
    container: Vec<ContainerTable>,
    #[serde(default)]
    union: Vec<UnionTable>,
    #[serde(default)]
    object: Vec<ObjectTable>,
    #[serde(default)]
    root: Vec<RootTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PointerTable {
    at: Spanned<String>,
    r#type: Option<String>,
    count: Option<Spanned<Expression>>,
    when: Option<Spanned<Expression>>,
    #[serde(default)]
    interior: bool,
    under: Option<String>,
    member: Option<String>,
    mask: Option<i64>,
    file: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RootTable {
    r#type: Spanned<String>,
    context: Option<String>,
    size: Option<u64>,
    file: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ContainerTable {
    at: Spanned<String>,
    holds: String,
    file: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UnionTable {
    at: Spanned<String>,
    arm: String,
    file: Option<String>,
    when: Option<Spanned<Expression>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ObjectTable {
    r#type: Spanned<String>,
    bytes: Option<Spanned<Expression>>,
    is: Option<String>,
    file: Option<String>,
    when: Option<Spanned<Expression>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a number, or a formula in quotes")]
enum Expression {
    Number(u64),
    Text(String),
}

impl Hints {
    /// Reads a hints file. `label` names it in messages.
    pub fn parse(label: &str, bytes: &[u8]) -> Result<Self, Error> {
        let text = &slabfit_binary::text::toml_source(bytes);
        let line_at = |offset: usize| {
            text.as_bytes().iter().take(offset).filter(|&&byte| byte == b'\n').count() + 1
        };
        let failed = |error: toml::de::Error| {
            error_at(label, line_at(error.span().map_or(0, |span| span.start)), error.message())
        };
        let table = toml::de::DeTable::parse(text).map_err(failed)?;
        let Some(format) = table.get_ref().get("format") else {
            let message = format!("a hints file starts with `format = {FORMAT}`; add that line");
            return Err(error_at(label, 1, message));
        };
        let fault = match text[format.span()].parse::<u32>() {
            Ok(FORMAT) => None,
            Ok(later @ 2..) => Some(format!(
                "it has format {later}, and this release reads up to {FORMAT}; upgrade slabfit"
            )),
            _ => Some(format!("write `format = {FORMAT}`, with a whole number and no quotes")),
        };
        if let Some(fault) = fault {
            return Err(error_at(label, line_at(format.span().start), fault));
        }
        let file: File = toml::from_str(text).map_err(failed)?;

        let formula = |expression: Spanned<Expression>| match expression.get_ref() {
            Expression::Number(number) => Ok(Syntax::Number(*number)),
            Expression::Text(text) => Syntax::parse(text)
                .map_err(|cause| error_at(label, line_at(expression.span().start), cause)),
        };
        let hint = |at: Spanned<String>,
                    when: Option<Spanned<Expression>>,
                    file: Option<String>,
                    says: Says| {
            let line = line_at(at.span().start);
            Ok::<_, Error>(Hint {
                line,
                at: at.into_inner().trim().to_owned(),
                when: when.map(formula).transpose()?,
                file,
                says,
            })
        };
        let mut all = Vec::new();
        for table in file.pointer {
            let count = table.count.map(formula).transpose()?;
            all.push(hint(
                table.at,
                table.when,
                table.file,
                Says::Pointer {
                    ty: table.r#type,
                    count,
                    is_interior: table.interior,
                    under: table.under,
                    member: table.member,
                    mask: table.mask.unwrap_or(-1).cast_unsigned(),
                },
            )?);
        }
        for table in file.container {
            all.push(hint(table.at, None, table.file, Says::Holds(table.holds))?);
        }
        for table in file.root {
            all.push(hint(
                table.r#type,
                None,
                table.file,
                Says::Root { context: table.context, size: table.size },
            )?);
        }
        for table in file.union {
            all.push(hint(table.at, table.when, table.file, Says::Arm(table.arm))?);
        }
        for table in file.object {
            let says = match (table.bytes, table.is) {
                (Some(bytes), None) => Says::Bytes(formula(bytes)?),
                (None, Some(name)) => Says::Is(name),
                _ => {
                    let line = line_at(table.r#type.span().start);
                    return Err(error_at(
                        label,
                        line,
                        "an [[object]] says one thing; give it either `bytes` or `is`",
                    ));
                }
            };
            all.push(hint(table.r#type, table.when, table.file, says)?);
        }
        let frozen = file.frozen.into_iter().map(|it| (line_at(it.span().start), it.into_inner()));
        Ok(Self { label: label.to_owned(), all, frozen: frozen.collect(), lasting: file.lasting })
    }
}

pub(super) fn error_at(label: &str, line: usize, message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Hints, format!("{label}:{line}: {message}"))
}
