//! BTF, the kernel's compact type format. It has no alignments and no source positions.

mod declarations;
mod lower;
mod table;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use slabfit_layout::{Form, Record, Type};

use crate::catalog::distinct;
use crate::catalog::{Catalog, Definition, OtherName};
use crate::error::Error;
use crate::object::abi::{Abi, Family};
use crate::object::{self, BtfSections, Bytes};
use crate::reader::Request;
use lower::BtfLowerer;
use table::{Kind, Sections, Table};

/// BTF has no duplicates and is small, so every type is read whatever was asked for.
pub(crate) fn read(
    path: &Path,
    input: &BtfSections,
    request: &Request<'_>,
    catalog: &mut Catalog,
) -> Result<(), Error> {
    let mut found = Found::default();
    let mut rest = read_table(path, input, &input.types, request, &mut found, catalog)?;
    while !rest.is_empty() {
        rest =
            read_table(path, input, rest, request, &mut found, catalog).unwrap_or_else(|error| {
                catalog.report_failure(error);
                &[]
            });
    }
    catalog.definitions = distinct::merged(found.definitions);
    if request.wants_declarations {
        let all = catalog.declarations.take().unwrap_or_default();
        catalog.declarations = Some(crate::catalog::declarations::merged(all));
    }
    Ok(())
}

/// Reads the table at the start of `bytes`, and gives what follows it.
fn read_table<'a>(
    path: &Path,
    input: &BtfSections,
    bytes: &'a [u8],
    request: &Request<'_>,
    found: &mut Found,
    catalog: &mut Catalog,
) -> Result<&'a [u8], Error> {
    let damaged = |cause: &str| Error::damaged(path.display(), cause);
    let misfit = || damaged("its BTF header does not fit it");
    let own = Sections::parse(bytes).ok_or_else(misfit)?;
    let base = match &input.base {
        None if own.needs_base() => Some(find_base(path, request)?),
        base => base.clone(),
    };
    let mut table = Table::default();
    if let Some(base) = &base {
        table
            .extend(&Sections::parse(base).ok_or_else(misfit)?)
            .map_err(|cause| damaged(&cause))?;
    }
    let first_own = table.types.len() as u32 + 1;
    table.extend(&own).map_err(|cause| damaged(&cause))?;

    let abi = input.abi.unwrap_or_else(|| guess_abi(&table, &own));
    let mut lowerer = BtfLowerer::new(&table, abi.target());
    // A module's list is of its own types, but a name is looked up in its kernel too.
    let first = if request.queries.is_some() { 1 } else { first_own };
    for (id, raw) in (1..).zip(&table.types).skip(first as usize - 1) {
        let is_nameable = matches!(
            raw.kind,
            Kind::Struct | Kind::Union | Kind::Typedef | Kind::Forward | Kind::Enum | Kind::Enum64
        );
        if raw.name != 0 && is_nameable {
            match table.name(raw.name).and_then(|name| Ok((name, lowerer.lower(id, true)?))) {
                Ok((name, ty)) => found.add(name.unwrap_or_default(), &ty, catalog),
                Err(cause) => catalog.report_loss(format!(
                    "{} has a damaged BTF type {id}: {cause}",
                    path.display()
                )),
            }
        }
    }
    if request.wants_declarations {
        for &raw in table.types.iter().skip(first as usize - 1) {
            match declarations::declared_by(raw, &table, &mut lowerer) {
                Ok(declared) => catalog.declarations.get_or_insert_default().extend(declared),
                Err(cause) => catalog.report_failure(damaged(&cause)),
            }
        }
    }
    Ok(own.rest)
}

#[derive(Default)]
struct Found {
    definitions: Vec<Definition>,
    positions: HashMap<*const Record, usize>,
}

impl Found {
    fn add(&mut self, name: String, ty: &Type, catalog: &mut Catalog) {
        let Some(record) = ty.record() else {
            let what = match ty.underlying().form() {
                Form::Declared { .. } => OtherName::OnlyDeclared,
                Form::Pointer { to, .. } => match to.underlying().form() {
                    Form::Declared { name: Some(name), .. } => OtherName::PointerTo(name.clone()),
                    _ => OtherName::NotARecord,
                },
                _ => OtherName::NotARecord,
            };
            return catalog.other_names.push((name, what));
        };
        let position = *self.positions.entry(Arc::as_ptr(record)).or_insert_with(|| {
            let name = record.name().or(innermost_typedef(ty)).unwrap_or(&name).to_owned();
            self.definitions.push(Definition {
                name,
                record: Arc::clone(record),
                aliases: Vec::new(),
                unit: None,
                position: 0,
                entry_offset: 0,
            });
            self.definitions.len() - 1
        });
        self.definitions[position].aliases.push(name);
    }
}

fn innermost_typedef(ty: &Type) -> Option<&str> {
    match ty.form() {
        Form::Typedef { name, of } => innermost_typedef(of).or(Some(name)),
        Form::Qualified { of, .. } => innermost_typedef(of),
        _ => None,
    }
}

/// A module's BTF means nothing without that of the very kernel that it was built for, and has no
/// id to check. So the base is taken only from beside it, as in sysfs, or from where the user says.
fn find_base(path: &Path, request: &Request<'_>) -> Result<Bytes, Error> {
    let directories = request.debug_dirs.iter().map(PathBuf::as_path).chain(path.parent());
    let places: Vec<PathBuf> = match request.btf_base {
        Some(base) => vec![base.to_owned()],
        None => directories.map(|directory| directory.join("vmlinux")).collect(),
    };
    places.iter().find_map(|place| object::btf_in(place)).ok_or_else(|| {
        let tried: Vec<_> =
            places.iter().map(|place| (place.clone(), "no BTF there".to_owned())).collect();
        Error::missing_companion(path.display(), "the BTF of its kernel, vmlinux", &tried)
    })
}

/// `long` is as wide as a pointer on Linux. Of the 32-bit machines, only i386 puts eight-byte
/// integers at odd multiples of four.
fn guess_abi(table: &Table<'_>, sections: &Sections<'_>) -> Abi {
    let is_named = |offset: u32, names: &[&str]| {
        table.name(offset).ok().flatten().is_some_and(|name| names.contains(&name.as_str()))
    };
    let longs = ["long", "long int", "unsigned long", "long unsigned int"];
    let long =
        table.types.iter().find(|raw| raw.kind == Kind::Integer && is_named(raw.name, &longs));
    let pointer_size = if long.is_some_and(|long| long.size_or_type == 4) { 4 } else { 8 };
    let is_x86 = table
        .types
        .iter()
        .any(|raw| raw.kind == Kind::Struct && is_named(raw.name, &["cpuinfo_x86"]));
    let family = if is_x86 { Family::X86 } else { Family::SomeLinux };
    Abi { family, pointer_size, endian: sections.endian(), is_windows: false }
}
