//! Mach-O. Offsets between its debug sections are final even in an object, so nothing is relocated.

use gimli::RunTimeEndian;
use goblin::mach::cputype::{
    CPU_SUBTYPE_ARM_V6M, CPU_SUBTYPE_ARM_V7EM, CPU_SUBTYPE_ARM_V7K, CPU_SUBTYPE_ARM_V7M,
    CPU_TYPE_ARM, CPU_TYPE_ARM64, CPU_TYPE_ARM64_32, CPU_TYPE_X86, CPU_TYPE_X86_64,
    get_arch_name_from_types,
};
use goblin::mach::load_command::CommandVariant;
use goblin::mach::{MachO, MultiArch};

use super::bytes::{Bytes, until_nul};
use super::sections::{Binary, Object, SectionKind};
use crate::error::Error;
use crate::object::abi::{Abi, Family};

pub(super) fn parse(label: &str, bytes: &Bytes) -> Result<Binary, Error> {
    let damaged = |cause: goblin::error::Error| Error::damaged(label, cause);
    let file = MachO::parse(bytes, 0).map_err(damaged)?;
    let family = match file.header.cputype {
        CPU_TYPE_ARM if file.header.cpusubtype() == CPU_SUBTYPE_ARM_V7K => Family::AppleWatch32,
        CPU_TYPE_ARM if is_microcontroller(file.header.cpusubtype()) => Family::CortexM,
        CPU_TYPE_ARM => Family::AppleArm32,
        CPU_TYPE_ARM64 => Family::AppleArm64,
        CPU_TYPE_ARM64_32 => Family::AppleWatch64,
        CPU_TYPE_X86 | CPU_TYPE_X86_64 => Family::AppleX86,
        _ => Family::Unknown,
    };
    let endian = if file.little_endian { RunTimeEndian::Little } else { RunTimeEndian::Big };
    let abi =
        Abi { family, pointer_size: if file.is_64 { 8 } else { 4 }, endian, is_windows: false };

    let mut object = Object::new(label, abi);
    let mut binary = Binary::default();
    for section in file.segments.sections().flatten() {
        let (section, _) = section.map_err(damaged)?;
        let content = || {
            let part = bytes.part(section.offset.into(), section.size);
            part.ok_or_else(|| Error::damaged(label, "a section lies past the end of the file"))
        };
        let name = until_nul(&section.sectname);
        if name == b"__cstring" {
            binary.constants = content().unwrap_or_default();
        } else if let Some(kind) = name.strip_prefix(b"__debug_").and_then(SectionKind::named)
            && object.section(kind).is_empty()
        {
            object.sections.push((kind, content()?));
        }
    }
    binary.objects.extend(object.has_units().then_some(object));
    binary.id = file.load_commands.iter().find_map(|command| match command.command {
        CommandVariant::Uuid(command) => Some(command.uuid.to_vec()),
        _ => None,
    });
    Ok(binary)
}

fn is_microcontroller(subtype: u32) -> bool {
    matches!(subtype, CPU_SUBTYPE_ARM_V6M | CPU_SUBTYPE_ARM_V7M | CPU_SUBTYPE_ARM_V7EM)
}

/// The name and the bytes of each architecture in a universal binary.
pub(super) fn slices(label: &str, bytes: &Bytes) -> Result<Vec<(&'static str, Bytes)>, Error> {
    /// Java's class files have the same magic number, and a version where the count is.
    const MAX_ARCHITECTURES: usize = 30;
    let file = MultiArch::new(bytes).map_err(|cause| Error::damaged(label, cause))?;
    if !(1..=MAX_ARCHITECTURES).contains(&file.narches) {
        return Err(super::not_a_binary(label, bytes));
    }
    let slice = |arch: goblin::error::Result<goblin::mach::fat::FatArch>| {
        let arch = arch.ok()?;
        let name = get_arch_name_from_types(arch.cputype(), arch.cpusubtype()).unwrap_or("unknown");
        Some((name, bytes.part(arch.offset.into(), arch.size.into())?))
    };
    let slices: Option<Vec<_>> = file.iter_arches().map(slice).collect();
    slices.ok_or_else(|| Error::damaged(label, "an architecture lies past the end of the file"))
}
