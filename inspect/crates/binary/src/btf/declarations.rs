//! BTF's enums and typedefs.

use slabfit_layout::diff::Declaration;

use super::lower::BtfLowerer;
use super::table::{Kind, Raw, Table};

/// What `raw` declares. A typedef that names an enum without a tag declares both.
pub(super) fn declared_by(
    raw: Raw<'_>,
    table: &Table<'_>,
    lowerer: &mut BtfLowerer<'_>,
) -> Result<Vec<Declaration>, String> {
    let is_enum = |raw: &Raw| matches!(raw.kind, Kind::Enum | Kind::Enum64);
    let mut found = Vec::new();
    let enumeration = if raw.kind == Kind::Typedef {
        let name = table.name(raw.name)?.unwrap_or_default();
        found.push(Declaration::typedef(name, lowerer.lower(raw.size_or_type, false)?));
        table.get(raw.size_or_type).filter(|aliased| aliased.name == 0)
    } else {
        Some(raw)
    };
    if let Some(enumeration) = enumeration.filter(is_enum) {
        let (size, values) = (enumeration.size_or_type.into(), lowerer.enumerators(enumeration)?);
        if !values.is_empty() {
            found.push(Declaration::enumeration(table.name(raw.name)?, Some(size), values));
        }
    }
    Ok(found)
}
